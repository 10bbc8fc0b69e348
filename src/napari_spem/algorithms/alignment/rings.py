"""Images as Fourier samples on polar rings, where a shift and a rotation are both phases.

`samples` are complex (n, rings, angles / 2): half of each ring, which is all that a real image has.
`harmonics` are complex (n, rings, angles / 2): the Fourier series round each full ring of Re + Im,
scaled so that the inner product of two images is the real part of that of their harmonics.
"""

import numpy as np
from scipy import fft, sparse

from napari_spem.algorithms.fourier import centred_axis, unit_phases

_OVERSAMPLING = 2
_KERNEL_WIDTH = 4


def _gridding_kernel(offset: np.ndarray) -> np.ndarray:
    """The exponential of a semicircle (Barnett et al. 2019), good to 1e-3 at this width."""
    semicircle = np.sqrt(np.clip(1 - (2 * offset / _KERNEL_WIDTH) ** 2, 0, None))
    return np.exp(2.3 * _KERNEL_WIDTH * (semicircle - 1))


class Rings:
    """The polar grid for square images of `box_px`, out to `max_frequency` cycles per pixel."""

    def __init__(self, box_px: int, max_frequency: float = 0.5) -> None:
        self.box_px = box_px
        self.frequencies = (np.arange(int(max_frequency * box_px)) + 0.5) / box_px
        self.angle_count = 2 * fft.next_fast_len(int(np.pi * max_frequency * box_px))
        theta = np.arange(self.angle_count // 2) * 2 * np.pi / self.angle_count
        self.kx = np.outer(self.frequencies, np.cos(theta)).astype(np.float32)
        self.ky = np.outer(self.frequencies, np.sin(theta)).astype(np.float32)

        ring_area = 2 * np.pi * self.frequencies / box_px
        ring_area[0] *= 11 / 12  # the midpoint rule's end correction at the origin
        self.sample_area = (ring_area / self.angle_count).astype(np.float32)[:, None]
        # Harmonics above 0 stand for their negative twins too.
        twins = np.where(np.arange(self.angle_count // 2), 2, 1)
        self._harmonic_scale = np.sqrt(self.sample_area * twins / self.angle_count, dtype="f4")

        self._grid_px = _OVERSAMPLING * box_px
        self._wrapped = centred_axis(box_px).astype(int) % self._grid_px
        self._interpolation = self._interpolation_matrix()
        offsets = (np.arange(64) + 0.5) / 64 * _KERNEL_WIDTH - _KERNEL_WIDTH / 2
        waves = np.cos(2 * np.pi * np.outer(centred_axis(box_px), offsets) / self._grid_px)
        taper = waves @ _gridding_kernel(offsets) * _KERNEL_WIDTH / 64
        self._untaper = (1 / np.outer(taper, taper)).astype(np.float32)

    def _interpolation_matrix(self) -> sparse.csr_array:
        """(ring samples, oversampled grid points)."""
        cells, weights = [], []
        for frequency in self.ky, self.kx:
            position = frequency.reshape(-1, 1).astype(float) * self._grid_px
            near = np.ceil(position - _KERNEL_WIDTH / 2) + np.arange(_KERNEL_WIDTH)
            cells.append(near.astype(int) % self._grid_px)
            weights.append(_gridding_kernel(near - position))
        columns = cells[0][:, :, None] * self._grid_px + cells[1][:, None]
        values = (weights[0][:, :, None] * weights[1][:, None]).astype(np.float32)
        starts = np.arange(self.kx.size + 1) * _KERNEL_WIDTH**2
        return sparse.csr_array(
            (values.ravel(), columns.ravel(), starts), shape=(self.kx.size, self._grid_px**2)
        )

    def images_to_samples(self, images: np.ndarray) -> np.ndarray:
        """(n, box, box) -> samples, with phases relative to the centre of the box."""
        padded = np.zeros((self._grid_px, self._grid_px, len(images)), np.float32)
        padded[np.ix_(self._wrapped, self._wrapped)] = np.moveaxis(images * self._untaper, 0, -1)
        spectra = fft.fft2(padded, axes=(0, 1)).reshape(self._grid_px**2, -1)
        samples = (self._interpolation @ spectra.view(np.float32)).view(np.complex64)
        return np.ascontiguousarray(samples.T).reshape(-1, *self.kx.shape)

    def samples_to_images(self, samples: np.ndarray) -> np.ndarray:
        """Samples -> (n, box, box). It is the inverse within the circle that the box holds."""
        weighted = (samples * (2 * self.sample_area)).reshape(len(samples), -1)
        columns = np.ascontiguousarray(weighted.T, np.complex64).view(np.float32)
        spectra = (self._interpolation.T @ columns).view(np.complex64)
        grid = spectra.reshape(self._grid_px, self._grid_px, -1)
        padded = fft.ifft2(grid, axes=(0, 1), norm="forward").real
        return np.moveaxis(padded[np.ix_(self._wrapped, self._wrapped)], -1, 0) * self._untaper

    def samples_to_harmonics(self, samples: np.ndarray) -> np.ndarray:
        """Samples -> harmonics, with any leading axes."""
        ring = np.concatenate([samples.real + samples.imag, samples.real - samples.imag], -1)
        return fft.rfft(ring)[..., :-1] * self._harmonic_scale

    def harmonics_to_samples(self, harmonics: np.ndarray) -> np.ndarray:
        """Harmonics -> samples, with any leading axes."""
        ring = fft.irfft(harmonics / self._harmonic_scale, self.angle_count)
        first, second = np.split(ring, 2, axis=-1)
        return ((first + second) + np.complex64(1j) * (first - second)) / 2

    def images_to_harmonics(self, images: np.ndarray) -> np.ndarray:
        """(n, box, box) -> harmonics."""
        return self.samples_to_harmonics(self.images_to_samples(images))

    def harmonics_to_images(self, harmonics: np.ndarray) -> np.ndarray:
        """Harmonics -> (n, box, box)."""
        return self.samples_to_images(self.harmonics_to_samples(harmonics))

    def shift_phases(self, shifts_px: np.ndarray) -> np.ndarray:
        """(n, 2) as (x, y) -> factors on samples that move an image's content by that much."""
        x, y = np.asarray(shifts_px, np.float32).T[:, :, None, None]
        return unit_phases(np.float32(-2 * np.pi) * (x * self.kx + y * self.ky))

    def rotation_phases(self, psi_deg: np.ndarray) -> np.ndarray:
        """(n,) -> factors on harmonics that turn a reference by RELION's psi: +x towards -y."""
        orders = np.arange(self.angle_count // 2, dtype=np.float32)
        return unit_phases(np.radians(psi_deg, dtype=np.float32)[:, None, None] * orders)
