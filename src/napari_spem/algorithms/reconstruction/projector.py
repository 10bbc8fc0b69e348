"""Projections as central sections of a map's Fourier transform."""

import numpy as np
from scipy import fft, ndimage

from napari_spem.algorithms.fourier import centred_axis, frequency_grid

_OVERSAMPLING = 2


class Projector:
    """Projects a cube (z, y, x) whose voxels are `voxel_size` Å wide."""

    def __init__(self, volume: np.ndarray, voxel_size: float) -> None:
        self._voxel_size, self._grid = voxel_size, _OVERSAMPLING * len(volume)
        # Linear interpolation in Fourier space dims the map's edge by sinc² along each axis.
        boost = 1 / np.sinc(centred_axis(len(volume)) / self._grid) ** 2
        wrapped = centred_axis(len(volume)).astype(int) % self._grid
        padded = np.zeros((self._grid,) * 3, np.float32)
        padded[np.ix_(*[wrapped] * 3)] = volume * boost[:, None, None] * boost[:, None] * boost
        self._spectrum = fft.fftshift(fft.rfftn(padded), (0, 1))

    def project(
        self, matrices: np.ndarray, origins: np.ndarray, box_px: int, pixel_size: float
    ) -> np.ndarray:
        """(n, 3, 3) rotations and (n, 2) origins in Å -> (n, box, box) sums along the beam."""
        kx, ky = np.broadcast_arrays(*frequency_grid((box_px, box_px), pixel_size))
        within = np.hypot(kx, ky) < 0.5 / max(self._voxel_size, pixel_size)
        plane = np.stack([kx[within], ky[within]], 1)
        xyz = plane @ matrices[:, :2] * (self._grid * self._voxel_size)
        mirrored = xyz[..., 0] < 0
        xyz[mirrored] *= -1
        index = np.moveaxis(xyz[..., ::-1] + [self._grid // 2, self._grid // 2, 0], -1, 0)
        values = ndimage.map_coordinates(self._spectrum, index, order=1)
        values[mirrored] = values[mirrored].conj()
        spectra = np.zeros((len(matrices), *kx.shape), np.complex64)
        spectra[:, within] = values * np.exp(2j * np.pi * origins @ plane.T)
        images = fft.fftshift(fft.irfft2(spectra, (box_px, box_px)), (1, 2))
        return images * np.float32((self._voxel_size / pixel_size) ** 2)
