"""What a person would write with the usual libraries: python peers.py NAME INPUT.

Each imports only what it needs, because starting up is part of what is timed.
"""

import sys
from collections.abc import Callable

import mrcfile
import numpy as np

CLASSES = 9


def wavelet(path: str) -> np.ndarray:
    from skimage.restoration import denoise_wavelet

    return denoise_wavelet(mrcfile.read(path), wavelet="sym4")


def low_pass(path: str) -> np.ndarray:
    from skimage.filters import butterworth

    return butterworth(mrcfile.read(path), 0.055, high_pass=False)


def band_pass(path: str) -> np.ndarray:
    from skimage.filters import butterworth

    return butterworth(low_pass(path), 0.001)


def diffusion(path: str) -> np.ndarray:
    image = mrcfile.read(path)
    for _ in range(30):
        steps = np.diff(image, axis=0), np.diff(image, axis=1)
        down, right = (0.2 * step * np.exp(step * step / -400) for step in steps)
        image[:-1] += down
        image[1:] -= down
        image[:, :-1] += right
        image[:, 1:] -= right
    return image


def phase_flip(path: str) -> np.ndarray:
    return _corrected(path, np.sign)


def wiener(path: str) -> np.ndarray:
    return _corrected(path, lambda ctf: ctf / (ctf**2 + 0.2))


def ward(path: str) -> np.ndarray:
    from scipy.cluster import hierarchy

    return _averages(path, lambda it: hierarchy.fcluster(hierarchy.ward(it), CLASSES, "maxclust"))


def cmeans(path: str) -> np.ndarray:
    from sklearn.cluster import KMeans

    return _averages(path, KMeans(CLASSES, n_init=10).fit_predict)


def _corrected(path: str, gain: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """For a CTF that is like the true one, since its values do not change the time."""
    from scipy import fft

    image = mrcfile.read(path)
    kx = fft.rfftfreq(image.shape[1]).astype(np.float32)
    ky = fft.fftfreq(image.shape[0]).astype(np.float32)[:, None]
    ctf = np.sin(2200 * kx**2 + 2150 * ky**2 + 20 * kx * ky - 800 * (kx**2 + ky**2) ** 2 + 0.1)
    return fft.irfft2(fft.rfft2(image, workers=-1) * gain(ctf), image.shape, workers=-1)


def _averages(path: str, label: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Align, find ten components, and average the classes. Unlike ours, it ignores the CTF."""
    from gemmi import cif
    from scipy import ndimage
    from sklearn.decomposition import PCA

    columns = ["_rlnAnglePsi", "_rlnOriginXAngst", "_rlnOriginYAngst"]
    poses = np.array([list(row) for row in cif.read(path)["particles"].find(columns)], float)
    with mrcfile.open(path.replace(".star", ".mrcs")) as stack:
        images, pixel_size = stack.data.copy(), float(stack.voxel_size.x)
    centre = np.array(images.shape[1:]) // 2
    for image, (psi_deg, x, y) in zip(images, poses, strict=True):
        cos, sin = np.cos(np.radians(psi_deg)), np.sin(np.radians(psi_deg))
        turn = np.array([[cos, -sin], [sin, cos]])
        offset = centre - np.array([y, x]) / pixel_size - turn @ centre
        image[:] = ndimage.affine_transform(image, turn, offset, order=1)
    labels = label(PCA(10).fit_transform(images.reshape(len(images), -1)))
    return np.stack([images[labels == it].mean(0) for it in np.unique(labels)])


if __name__ == "__main__":
    name, given = sys.argv[1:]
    result = globals()[name.replace("-", "_")](given)
    mrcfile.write("peer.mrc", result.astype(np.float32, copy=False), overwrite=True)
