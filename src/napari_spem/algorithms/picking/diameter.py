"""The particle's size, from the scale at which the network sees it most clearly."""

from collections.abc import Iterable
from itertools import islice

import numpy as np

from napari_spem.algorithms.picking.network.centres import likely_centres
from napari_spem.algorithms.picking.network.inputs import DIAMETER_PX
from napari_spem.algorithms.picking.network.survey import survey
from napari_spem.algorithms.picking.working_image import WorkingImage, make_working_image
from napari_spem.runtime.progress import Progress, silent


def estimate_diameter(
    micrographs: Iterable[tuple[np.ndarray, float]], dark: bool, progress: Progress = silent
) -> float | None:
    """Estimate the particle's longest dimension in Å, or None if there is no clear particle."""
    some = list(islice(micrographs, 3))
    best = (0.2, None)
    for diameter in 70 * 1.3 ** np.arange(10):
        progress(0, 1)
        images = [
            make_working_image(
                pixels[: int(20 * diameter / size), : int(20 * diameter / size)],
                diameter / size,
                DIAMETER_PX,
                dark,
            )
            for pixels, size in some
            if 8 <= diameter / size <= min(pixels.shape) / 3
        ]
        if not images:
            continue
        found = [likely_centres(it) for it in images]
        chance = np.concatenate([it[1] for it in found])
        length = np.concatenate([survey(it).lengths_px(xy) for it, (xy, _) in zip(images, found)])
        if (chance > 0.5).sum() < 5:
            continue
        ratio = np.median(length[chance > 0.5]) / DIAMETER_PX
        clarity = (chance**3).sum() / chance.sum()
        if 0.85 < ratio < 1.2 and clarity > best[0]:
            best = clarity, float(round(diameter * ratio))
    return best[1]
