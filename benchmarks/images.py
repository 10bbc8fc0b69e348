"""Denoising, CTF estimation, correction and extraction of 4096² micrographs, beside their peers."""

from pathlib import Path

import numpy as np
import pandas as pd
from measure import best_seconds, repeat_files, row, run, scratch_folder, spem, table
from scipy import fft
from skimage.restoration import denoise_wavelet

import napari_spem
from napari_spem.algorithms.parallel import limit_threads
from napari_spem.io.star import read_rows, write_rows

SIMULATE = "simulate --specimen asymmetric --size 4096 --pixel-size 1.1 --snr 0.02 --count 2"
OPTICS = {"voltage": 120, "cs": 2, "amplitude_contrast": 0.1}
RELION = (
    "relion_preprocess --i list.star --coord_dir picks/ --coord_suffix .star --extract "
    "--extract_size 256 --scale 64 --norm --bg_radius 24 --white_dust 9 --black_dust 9 "
    "--invert_contrast --part_dir out/ --part_star out/particles.star"
)
STEPS = 30


def numpy_diffusion(image: np.ndarray, edge: float) -> np.ndarray:
    image = image.copy()
    for _ in range(STEPS):
        down, right = (
            0.2 * d * np.exp(d * d / -(edge**2)) for d in (np.diff(image, axis=0), np.diff(image))
        )
        image[:-1] += down
        image[1:] -= down
        image[:, :-1] += right
        image[:, 1:] -= right
    return image


def functions() -> None:
    pixels = np.array(napari_spem.read_image("set/0000.mrc").pixels)
    image = napari_spem.Micrograph(pixels, 1.1)
    estimate = napari_spem.estimate_ctf(image, **OPTICS)
    one_fft = "One `rfft2`", best_seconds(lambda: fft.rfft2(pixels))
    skimage = "scikit-image", best_seconds(lambda: denoise_wavelet(pixels, wavelet="sym4"))
    plain = "Plain NumPy", best_seconds(lambda: numpy_diffusion(pixels, 20), repeats=1)
    table(
        "One 4096², as a function",
        "Seconds, one thread",
        "All cores",
        "Peer",
        "Times the peer, one thread",
    )
    for name, call, (peer, peer_s) in (
        ("Wavelet", lambda: napari_spem.denoise(image), skimage),
        (
            f"Diffusion, {STEPS} steps",
            lambda: napari_spem.denoise(image, method="diffusion", steps=STEPS),
            plain,
        ),
        ("Low-pass", lambda: napari_spem.denoise(image, method="low-pass"), one_fft),
        ("CTF estimation", lambda: napari_spem.estimate_ctf(image, **OPTICS), one_fft),
        ("Phase flipping", lambda: napari_spem.correct_ctf(image, estimate), one_fft),
    ):
        with limit_threads(1):
            alone = best_seconds(call)
        row(name, alone, best_seconds(call), peer, peer_s / alone)


def commands() -> None:
    table("As a command", "CPU s, one thread", "Wall s, all cores", "Peak MB")
    relion = run(*RELION.split())
    row("`relion_preprocess`, 64 micrographs", relion.cpu_s, "", relion.peak_mb)
    for name, line in {
        "`extract`, the same": "extract list.star --picks picks/set --box 256 --rescale 64",
        "`ctf`, 64 micrographs": "ctf list.star",
        "`denoise`, 8 micrographs": "denoise few",
        "`denoise --method diffusion`, 8": "denoise few --method diffusion",
    }.items():
        alone, together = spem(f"{line} --out out"), spem(f"{line} --out out", one_thread=False)
        row(name, alone.cpu_s, together.wall_s, together.peak_mb)


if __name__ == "__main__":
    with scratch_folder():
        spem(f"{SIMULATE} --coverage 0.4 --out made", one_thread=False)
        Path("picks").mkdir()
        for source, target, count in (
            ("micrographs", "set", 64),
            ("truth", "picks/set", 64),
            ("micrographs", "few", 8),
        ):
            repeat_files(f"made/{source}", target, count)
        made = read_rows(Path("made/micrographs.star"), "rlnMicrographName")
        rows = pd.concat([made] * 32).assign(rlnMicrographName=sorted(Path("set").iterdir()))
        write_rows(Path("list.star"), "micrographs", rows)
        print(len(napari_spem.read_picks("picks/set/0000.star")), "picks on the first micrograph")
        functions()
        commands()
