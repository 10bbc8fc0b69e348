"""The particle's size, from the scale at which the network sees it clearly and at that size."""

from collections.abc import Iterable
from functools import partial
from itertools import islice

import numpy as np

from napari_spem.algorithms.picking.network.centres import likely_centres
from napari_spem.algorithms.picking.network.inputs import DIAMETER_PX
from napari_spem.algorithms.picking.network.survey import survey
from napari_spem.algorithms.picking.working_image import make_working_image
from napari_spem.runtime.parallel import parallel_map, repeatable
from napari_spem.runtime.progress import Progress, silent

_LADDER = 60 * 1.3 ** np.arange(13)  # Å, up to 1400
_FEWEST_PIXELS_ACROSS = 10
_FIELD_DIAMETERS = 4, 16  # the narrowest field worth a look, and the most of one that is used
_MICROGRAPHS_PER_TRY, _TRIES = 3, 3
_LEAST_CLARITY = 0.13
_LOG_LENGTH_SIGMA = 0.15  # how far from the scale tried a length is still measured well


@repeatable()
def estimate_diameter(
    micrographs: Iterable[tuple[np.ndarray, float]], dark: bool, progress: Progress = silent
) -> float | None:
    """Estimate the particle's longest dimension.

    The network looks at a few micrographs at a ladder of scales. It measures lengths well only
    near the scale that it is shown, so the scales where the two agree decide.

    Parameters
    ----------
    micrographs : iterable of ((h, w) ndarray, float)
        Pixels, and the pixel size in Å. Only the first few are read.
    dark : bool
        Whether protein is dark.
    progress : callable, optional
        Called with `(done, total)`. It cancels by raising.

    Returns
    -------
    diameter : float or None
        In whole Å, or None if no particle is clear at any scale.
    """
    remaining = iter(micrographs)
    for _ in range(_TRIES):
        some = list(islice(remaining, _MICROGRAPHS_PER_TRY))
        rungs = []
        for rung in parallel_map(partial(_look, some, dark), _LADDER):
            rungs.append(rung)
            progress(len(rungs), len(_LADDER))
        clarity, log_ratio = np.transpose(rungs)
        weights = clarity * np.exp(-((log_ratio / _LOG_LENGTH_SIGMA) ** 2) / 2)
        if weights.max() >= _LEAST_CLARITY:
            near = np.s_[max(weights.argmax() - 1, 0) : weights.argmax() + 2]
            log_lengths = np.log(_LADDER) + log_ratio
            return float(np.exp(np.average(log_lengths[near], weights=weights[near])).round())
    return None


def _look(
    micrographs: list[tuple[np.ndarray, float]], dark: bool, diameter: float
) -> tuple[float, float]:
    """How clear the particles are, from 0 to about 1, and the log of their length in diameters."""
    chances, log_ratios = [np.zeros(1)], [np.zeros(1)]
    for pixels, pixel_size in micrographs:
        diameter_px = diameter / pixel_size
        if not _FEWEST_PIXELS_ACROSS <= diameter_px <= min(pixels.shape) / _FIELD_DIAMETERS[0]:
            continue
        width = int(_FIELD_DIAMETERS[1] * diameter_px)
        top, left = (max(size - width, 0) // 2 for size in pixels.shape)
        middle = pixels[top : top + width, left : left + width]
        image = make_working_image(middle, diameter_px, DIAMETER_PX, dark)
        xy, chance = likely_centres(image)
        chances.append(chance)
        log_ratios.append(np.log(survey(image).lengths_px(xy) / DIAMETER_PX))
    chance = np.concatenate(chances)
    # The 2 keeps one or two stray specks from counting as clear.
    clarity = (chance**3).sum() / (chance.sum() + 2)
    return clarity, np.average(np.concatenate(log_ratios), weights=chance**4 + 1e-12)
