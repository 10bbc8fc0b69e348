from pathlib import Path

import mrcfile
import numpy as np
import pytest

import napari_spem as spem
from napari_spem.algorithms.fourier import soft_disc
from napari_spem.algorithms.maps import resolution
from napari_spem.algorithms.maps.shells import Shells
from napari_spem.io.star import read_star
from napari_spem.steps import refine

REFINE = "refine in.star --reference start.mrc --diameter 260 --out out"


def general(folder):
    return read_star(Path(folder, "fsc.star"))["general"].iloc[0].astype(float).tolist()


@pytest.fixture
def halves(run):
    """A ball of white signal out to 10 cycles of a 96 Å box, with noise of their own."""
    rng, shells = np.random.default_rng(0), Shells(48)
    atoms = rng.standard_normal((48,) * 3) * soft_disc(48, 12, 14, 3)
    signal = 6 * shells.filtered(atoms, (np.arange(shells.count) <= 10) * 1.0)
    for number in 1, 2:
        half = spem.Volume(signal + rng.standard_normal(signal.shape), 2.0, origin=(4, 6, 8))
        spem.write_image(f"half{number}.mrc", half)


def test_the_resolution_is_where_the_signal_ends_and_the_b_factor_is_applied(run, halves):
    spem.write_image("wide.mrc", spem.Volume(soft_disc(48, 15, 23, 3), 2.0))
    for name, b_factor in ("plain", 0), ("sharp", -400):
        line = f"postprocess half1.mrc half2.mrc --mask wide.mrc --b-factor {b_factor} --out {name}"
        assert run(line)[0] == 0
    reached, used = general("sharp")
    assert (10.5 < 96 / reached < 12.5, used) == (True, -400)  # a mask spreads it over two shells
    shells = Shells(48)
    plain, sharp = (
        shells.spectrum(mrcfile.read(f"{it}/filtered.mrc")) for it in ("plain", "sharp")
    )
    gain = np.sqrt(shells.products(sharp, sharp) / shells.products(plain, plain))[2:9]
    assert gain == pytest.approx(np.exp(100 * (np.arange(2, 9) / 96) ** 2), rel=0.03)
    assert spem.read_image("sharp/filtered.mrc").origin == (4, 6, 8)


@pytest.mark.parametrize("option", ["", "--b-factor -400"])
def test_a_new_b_factor_gives_a_fresh_run_s_map_without_measuring_again(
    run, halves, monkeypatch, option
):
    line = "postprocess half1.mrc half2.mrc --out"
    run(f"{line} fresh {option}"), run(f"{line} out --b-factor -50")
    monkeypatch.delattr(resolution, "half_map_curves")
    assert run(f"{line} out {option}")[0] == 0
    assert general("out") == pytest.approx(general("fresh"))
    again, fresh = (spem.read_image(f"{it}/filtered.mrc") for it in ("out", "fresh"))
    assert np.abs(again.pixels[:] - fresh.pixels[:]).max() < 1e-4 * fresh.pixels[:].std()
    assert again.origin == spem.read_image("out/mask.mrc").origin == (4, 6, 8)


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (lambda first: first, "are the same map"),
        (lambda first: spem.Volume(first.pixels[:40, :40, :40], 2), "cubes of one size"),
        (lambda first: spem.Volume(first.pixels, 2.5), "pixels of 2 and 2.5 Å"),
        (lambda first: spem.Volume(first.pixels, None), "pixel size is unknown"),
        (lambda first: spem.Volume(first.pixels[:] * np.nan, 2), "not numbers"),
    ],
)
def test_maps_that_are_not_two_halves_get_their_cause(run, halves, second, cause):
    spem.write_image("other.mrc", second(spem.read_image("half1.mrc")))
    status, (line,) = run("postprocess half1.mrc other.mrc --out out")
    assert (status, cause in line, Path("out").exists()) == (1, True, False)


def test_a_new_b_factor_or_mask_does_not_refine_again(run, specimen, monkeypatch):
    made = specimen(count=60, contrast=2)
    spem.write_particles("in.star", made.unposed)
    spem.write_image("start.mrc", made.map)
    spem.write_image("ball.mrc", spem.Volume(soft_disc(40, 14, 18, 3), 8))
    options = "--b-factor -900 --mask ball.mrc"
    run(REFINE), run(f"{REFINE}_whole {options}")
    monkeypatch.delattr(refine, "Refiner")
    assert run(f"{REFINE} {options}")[1][-1] == "spem: out: 1 written"
    for name in "filtered.mrc", "mask.mrc", "half1.mrc", "fsc.star", "particles.star":
        assert Path("out", name).read_bytes() == Path("out_whole", name).read_bytes()


def test_halves_that_share_only_their_reference_show_no_resolution_here_either(run, specimen):
    noise = specimen(count=60, contrast=0)
    spem.write_particles("in.star", noise.unposed)
    spem.write_image("start.mrc", noise.map)
    run(f"{REFINE} --initial-resolution 24")
    for number in 1, 2:
        Path(f"out/half{number}.mrc").rename(f"{number}.mrc")
    assert run("postprocess 1.mrc 2.mrc --out again")[0] == 0
    assert general("out")[0] == general("again")[0] == 999
    bare = [spem.Volume(spem.read_image(f"{it}.mrc").pixels, 8) for it in (1, 2)]
    assert spem.postprocess(bare).resolution is not None
