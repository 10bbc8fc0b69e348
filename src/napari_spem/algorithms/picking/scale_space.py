"""Phase I of Carrasco et al. 2019: differences of Gaussians over a Perona–Malik scale space."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from napari_spem.algorithms.denoise.diffusion import perona_malik
from napari_spem.algorithms.fourier import blur
from napari_spem.algorithms.resampling import resize
from napari_spem.algorithms.statistics import subsample
from napari_spem.runtime.parallel import parallel_map
from napari_spem.runtime.progress import Progress, silent

_EDGE_CONTRAST = 0.05  # the paper's K, for an image that spans 0 to 1
_SIGMAS_PX = (1.0, 1.6, 2.56, 4.1)


@dataclass(frozen=True)
class ScaleSpace:
    """The paper's matrix M. Channels run from fine to coarse, and each stays at its own size."""

    shape: tuple[int, int]
    diffused: list[np.ndarray]
    differences: list[np.ndarray]

    def rows(self, start: int, stop: int) -> np.ndarray:
        """Those rows as (channels, stop - start, w) at full size, with negatives set to zero."""
        strips = []
        for channel in self.differences:
            ratio = len(channel) / self.shape[0]
            region = (0, start * ratio, channel.shape[1], min(stop * ratio, len(channel)))
            strips.append(resize(channel, (stop - start, self.shape[1]), "bilinear", region))
        return np.maximum(np.stack(strips), 0)

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """The (channels, count) values of `rows` at random places."""
        places = rng.random((2, count))
        values = [
            ndimage.map_coordinates(
                channel, places * np.array(channel.shape)[:, None] - 0.5, order=1, mode="nearest"
            )
            for channel in self.differences
        ]
        return np.maximum(np.stack(values), 0)

    def negated(self) -> "ScaleSpace":
        """The same for the opposite contrast."""
        return ScaleSpace(self.shape, self.diffused, [-channel for channel in self.differences])


def build_scale_space(image: np.ndarray, scales: int, progress: Progress = silent) -> ScaleSpace:
    """Shrink (h, w) `scales` times, diffuse each copy more, and take three differences of it."""
    low, high = np.percentile(subsample(image), [0.1, 99.9]).tolist()
    unit = np.clip((image - low) / (high - low or 1), 0, 1)

    def at_level(level: int) -> tuple[np.ndarray, list[np.ndarray]]:
        height, width = (max(2, round(n * (2 ** (-level / scales) - 1 / 3))) for n in image.shape)
        small = resize(unit, (height, width), "bicubic")
        smooth = perona_malik(small, 2 * level + 1, _EDGE_CONTRAST)
        *finer, coarsest = (blur(smooth, sigma) for sigma in _SIGMAS_PX)
        return smooth, [blurred - coarsest for blurred in finer]

    diffused, differences = [], []
    for smooth, bands in parallel_map(at_level, range(scales)):
        diffused.append(smooth)
        differences += bands
        progress(len(diffused), scales)
    return ScaleSpace((image.shape[0], image.shape[1]), diffused, differences)
