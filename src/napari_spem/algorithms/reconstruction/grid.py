"""A map's oversampled Fourier transform. Frequencies in 3D are in cycles per box."""

import numpy as np
from scipy import fft

from napari_spem.algorithms.fourier import centred_axis
from napari_spem.runtime.parallel import thread_count

_LARGEST_DOUBLED_PX = 160  # larger boxes are oversampled by half, to spare memory


class Grid:
    """The transform between a cube of `box_px` and `rfftn` of that cube padded to `side`."""

    def __init__(self, box_px: int) -> None:
        self.box_px = box_px
        padded = max(2 * min(box_px, _LARGEST_DOUBLED_PX), 1.5 * box_px)
        self.side = 2 * fft.next_fast_len(int(np.ceil(padded / 2)), real=True)
        self.shape = (self.side, self.side, self.side // 2 + 1)
        self.cells_per_cycle = np.float32(self.side / box_px)
        self._wrapped = centred_axis(box_px).astype(int) % self.side
        self._dimming = np.sinc(centred_axis(box_px) / self.side) ** 2

    @property
    def taper(self) -> np.ndarray:
        """The (box, box, box) factor by which interpolating between cells dims a map's edge."""
        along = self._dimming
        return along[:, None, None] * along[:, None] * along

    def radii(self, planes: slice) -> np.ndarray:
        """The frequency of each cell of those planes."""
        squares = fft.fftfreq(self.side, 1 / self.box_px).astype(np.float32) ** 2
        return np.sqrt(squares[planes, None, None] + squares[:, None] + squares[: self.shape[2]])

    def to_spectrum(self, volume: np.ndarray) -> np.ndarray:
        """Transform a (box, box, box) map into a spectrum of `shape`.

        Each axis is padded only when its turn comes, which halves the work.
        """
        data = np.asarray(volume / self.taper, np.float32)
        for axis, transform in (2, fft.rfft), (1, fft.fft), (0, fft.fft):
            padded = np.zeros((*data.shape[:axis], self.side, *data.shape[axis + 1 :]), data.dtype)
            padded[(slice(None),) * axis + (self._wrapped,)] = data
            data = transform(padded, axis=axis, overwrite_x=True, workers=thread_count())
        return data

    def to_volume(self, spectrum: np.ndarray) -> np.ndarray:
        """The adjoint of `to_spectrum`, over `side`³. It overwrites `spectrum`."""
        data = spectrum
        for axis, transform in (0, fft.ifft), (1, fft.ifft), (2, fft.irfft):
            data = transform(data, axis=axis, overwrite_x=True, workers=thread_count())
            data = data.take(self._wrapped, axis)
        return data / self.taper
