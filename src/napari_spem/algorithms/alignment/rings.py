"""Images as Fourier samples on polar rings, where a shift and a rotation are both phases.

`samples` are complex (n, rings, angles / 2): half of each ring, which is all that a real image has.
`harmonics` are complex (n, rings, angles / 2): the Fourier series round each full ring of Re + Im,
scaled so that the inner product of two images is the real part of that of their harmonics.
Every result lies where the argument does, on the CPU or the GPU.
"""

from typing import Any

import numpy as np
from scipy import fft, sparse

from napari_spem.algorithms.fourier import centred_axis, unit_phases
from napari_spem.runtime.cache import SharedCache
from napari_spem.runtime.device import CPU, array_namespace, device_of, fft_namespace, to_device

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
        scale = np.sqrt(self.sample_area * twins / self.angle_count)
        # Complex, because NumPy would convert them again for every product.
        self._harmonic_scale = scale.astype(np.complex64)
        self._series_scale = (0.5 / scale).astype(np.complex64)
        self._radians_per_px = np.float32(-2 * np.pi) * np.stack([self.kx.ravel(), self.ky.ravel()])

        rows, row_weights, down = self._axis(self.ky)
        columns, column_weights, self._across = self._axis(self.kx)
        self._down = down.T.copy().view(np.float32)  # (box, 2 * cells), as images are real
        cells = rows[:, :, None] + columns[:, None] * len(down)
        weights = (row_weights[:, :, None] * column_weights[:, None]).astype(np.float32)
        starts = np.arange(self.kx.size + 1) * _KERNEL_WIDTH**2
        self._interpolation = sparse.csr_array(  # (ring samples, oversampled grid points)
            (weights.ravel(), cells.ravel(), starts),
            shape=(self.kx.size, len(down) * len(self._across)),
        )
        self._on_devices = SharedCache()

    def _axis(self, frequency: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each sample's cells and weights, and the (cells, box) transform that fills them.

        The rings touch so little of the oversampled grid that this matrix beats an FFT.
        """
        grid_px, pixels = _OVERSAMPLING * self.box_px, centred_axis(self.box_px)
        position = frequency.reshape(-1, 1).astype(float) * grid_px
        near = np.ceil(position - _KERNEL_WIDTH / 2).astype(int) + np.arange(_KERNEL_WIDTH)
        offsets = (np.arange(64) + 0.5) / 64 * _KERNEL_WIDTH - _KERNEL_WIDTH / 2
        waves = np.cos(2 * np.pi * np.outer(pixels, offsets) / grid_px)
        taper = waves @ _gridding_kernel(offsets) * _KERNEL_WIDTH / 64
        turns = np.outer(np.arange(near.min(), near.max() + 1), pixels) / grid_px
        transform = (np.exp(-2j * np.pi * turns) / taper).astype(np.complex64)
        return near - near.min(), _gridding_kernel(near - position), transform

    def _matrices_like(self, array: np.ndarray) -> list[Any]:
        def copy() -> list[Any]:
            matrices = self._down, self._across, self._interpolation, self._interpolation.T
            return [to_device(matrix, like=array) for matrix in matrices]

        return self._on_devices.get(device_of(array) is CPU, copy)

    def images_to_samples(self, images: np.ndarray) -> np.ndarray:
        """Sample the transforms of (n, box, box) images, with phases about the box's centre."""
        count, box, packed = len(images), self.box_px, array_namespace(images).ascontiguousarray
        down, across, interpolation, _ = self._matrices_like(images)
        half_done = (packed(images, np.float32).swapaxes(1, 2) @ down).view(np.complex64)
        # With the images last, the next two steps are one product each.
        by_column = packed(half_done.reshape(count, -1).T).reshape(box, -1)
        cells = (across @ by_column).reshape(-1, count)
        samples = packed(interpolation @ cells.view(np.float32)).view(np.complex64)
        return packed(samples.T).reshape(-1, *self.kx.shape)

    def samples_to_images(self, samples: np.ndarray) -> np.ndarray:
        """Turn samples into (n, box, box): the inverse within the circle that the box holds."""
        count, box, packed = len(samples), self.box_px, array_namespace(samples).ascontiguousarray
        down, across, _, spreading = self._matrices_like(samples)
        area = to_device(2 * self.sample_area, like=samples)
        columns = packed((samples * area).reshape(count, -1).T, np.complex64).view(np.float32)
        cells = packed(spreading @ columns).view(np.complex64).reshape(len(across), -1)
        by_column = (across.conj().T @ cells).reshape(-1, count)
        half_done = packed(by_column.T).view(np.float32).reshape(count, box, -1)
        return down @ half_done.swapaxes(1, 2)

    def samples_to_harmonics(self, samples: np.ndarray) -> np.ndarray:
        """Turn samples into harmonics, with any leading axes."""
        half = self.angle_count // 2
        ring = array_namespace(samples).empty((*samples.shape[:-1], self.angle_count), np.float32)
        np.add(samples.real, samples.imag, out=ring[..., :half])
        np.subtract(samples.real, samples.imag, out=ring[..., half:])
        scale = to_device(self._harmonic_scale, like=ring)
        return fft_namespace(ring).rfft(ring)[..., :half] * scale

    def harmonics_to_samples(self, harmonics: np.ndarray) -> np.ndarray:
        """Turn harmonics into samples, with any leading axes."""
        half, empty = self.angle_count // 2, array_namespace(harmonics).empty
        series = empty((*harmonics.shape[:-1], half + 1), np.complex64)
        np.multiply(harmonics, to_device(self._series_scale, like=series), out=series[..., :half])
        series[..., half] = 0
        ring, samples = fft_namespace(series).irfft(series), empty(harmonics.shape, np.complex64)
        np.add(ring[..., :half], ring[..., half:], out=samples.real)
        np.subtract(ring[..., :half], ring[..., half:], out=samples.imag)
        return samples

    def images_to_harmonics(self, images: np.ndarray) -> np.ndarray:
        """Turn (n, box, box) images into harmonics."""
        return self.samples_to_harmonics(self.images_to_samples(images))

    def harmonics_to_images(self, harmonics: np.ndarray) -> np.ndarray:
        """Turn harmonics into (n, box, box) images."""
        return self.samples_to_images(self.harmonics_to_samples(harmonics))

    def shift_phases(self, shifts_px: np.ndarray) -> np.ndarray:
        """The factors on samples that move images' content by (n, 2) shifts, as (x, y)."""
        radians = shifts_px.astype(np.float32) @ to_device(self._radians_per_px, like=shifts_px)
        return unit_phases(radians).reshape(-1, *self.kx.shape)

    def rotation_phases(self, psi_deg: np.ndarray) -> np.ndarray:
        """The factors on harmonics that turn references by (n,) of RELION's psi: +x to -y."""
        orders = array_namespace(psi_deg).arange(self.angle_count // 2, dtype=np.float32)
        return unit_phases(np.radians(psi_deg.astype(np.float32))[:, None, None] * orders)
