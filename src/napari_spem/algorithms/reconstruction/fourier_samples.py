"""An image's independent Fourier samples, as a list from low frequency to high."""

import numpy as np
from scipy import fft

from napari_spem.algorithms.fourier import unit_phases


class FourierSamples:
    """The half of the samples with `kx >= 0` below `radius` cycles per box, and below Nyquist."""

    def __init__(self, box_px: int, radius: float = np.inf) -> None:
        self.box_px, self.radius = box_px, min(radius, box_px / 2)
        self._kx = np.arange(int(np.ceil(self.radius)), dtype=np.float32)
        self._ky = fft.fftfreq(box_px, 1 / box_px).round().astype(np.float32)
        kx, ky = (k.ravel() for k in np.meshgrid(self._kx, self._ky))
        radii = np.hypot(kx, ky)
        kept = np.flatnonzero((radii < self.radius) & ((kx > 0) | (ky >= 0)))
        # Round each ring in turn, so that samples which follow each other touch nearby cells.
        self._index = kept[np.lexsort([np.arctan2(ky, kx)[kept], radii[kept].astype(int)])]
        self.k = np.stack([kx[self._index], ky[self._index]], 1)  # (samples, 2)
        self.frequencies = self.k.T[:, None] / np.float32(box_px)  # (2, 1, samples) per pixel
        self.radii = radii[self._index]
        self.shells = self.radii.round().astype(int)

    def __len__(self) -> int:
        return len(self.k)

    def count_below(self, radius: float) -> int:
        """Count the samples in the whole rings that it takes to reach `radius`."""
        return int(np.searchsorted(self.radii.astype(int), radius))

    def shell_means(self, values: np.ndarray) -> np.ndarray:
        """Average (samples,) values within each shell, into (shells,)."""
        return np.bincount(self.shells, values) / np.bincount(self.shells)

    def images_to_samples(self, images: np.ndarray, origins_px: np.ndarray) -> np.ndarray:
        """Transform (n, box, box) into (n, samples), moving centre - origin to the centre."""
        along_x, along_y = self._phases(origins_px)
        columns = fft.rfft(images)[..., : len(self._kx)] * along_x
        spectra = fft.fft(columns, axis=1, overwrite_x=True)
        spectra *= along_y
        return spectra.reshape(len(images), -1).take(self._index, 1)

    def samples_to_images(self, samples: np.ndarray, origins_px: np.ndarray) -> np.ndarray:
        """The inverse of `images_to_samples`."""
        spectra = np.zeros((len(samples), self.box_px, len(self._kx)), np.complex64)
        spectra.reshape(len(samples), -1)[:, self._index] = samples
        spectra[:, 1:, 0] += spectra[:, :0:-1, 0].conj()
        along_x, along_y = self._phases(origins_px)
        return fft.irfft2(spectra * along_x.conj() * along_y.conj(), (self.box_px,) * 2)

    def _phases(self, origins_px: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        turns = (2 * np.pi / self.box_px * (self.box_px // 2 - origins_px)).astype(np.float32)
        x, y = turns.T[:, :, None, None]
        return unit_phases(x * self._kx), unit_phases(y * self._ky[:, None])
