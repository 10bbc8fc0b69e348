"""A model as plain arrays, which a file can hold without a pickle."""

from collections.abc import Mapping

import numpy as np
import xxhash

from napari_spem.algorithms.picking.network.survey import weights
from napari_spem.algorithms.picking.templates import scoring
from napari_spem.algorithms.picking.templates.bank import Bank
from napari_spem.algorithms.picking.templates.correction import INPUT_COUNT, Correction
from napari_spem.algorithms.picking.templates.matching import MEASURES
from napari_spem.algorithms.picking.templates.patches import BOX_PX
from napari_spem.algorithms.picking.templates.picker import TemplateModel
from napari_spem.runtime.parallel import repeatable

_MOST_TEMPLATES = 100


def to_arrays(model: TemplateModel) -> dict[str, np.ndarray]:
    correction = model.correction or Correction(np.zeros(INPUT_COUNT, np.float32), 0, 0, 0)
    return {
        "network": _fingerprint(),
        "templates": model.bank.images,
        "shares": model.bank.shares,
        "typical": model.typical.overall,
        "spreads": model.typical.spreads,
        "typical_by_template": model.typical.by_template,
        "cut": np.array(model.cut),
        "correction": correction.weights,
        "correction_limits": np.array(
            [correction.most_lift, correction.level, correction.levelling]
        ),
    }


@repeatable()
def from_arrays(arrays: Mapping[str, np.ndarray]) -> TemplateModel:
    """The inverse of `to_arrays`. It raises `ValueError` with the cause for anything else."""

    def checked(name: str, *shape: int) -> np.ndarray:
        if name not in arrays:
            raise ValueError(f"it lacks the array {name}")
        array = np.asarray(arrays[name])
        if array.shape != shape or array.dtype.kind not in "fiu" or not np.isfinite(array).all():
            raise ValueError(f"its array {name} is damaged")
        return array.astype(np.float32) if name in ("templates", "correction") else array

    if not np.array_equal(checked("network", 8), _fingerprint()):
        raise ValueError("it was taught with another version's network; teach it again")
    count = min(np.size(arrays.get("shares", 1)), _MOST_TEMPLATES)
    templates, shares = checked("templates", count, BOX_PX, BOX_PX), checked("shares", count)
    if not (count and (shares > 0).all() and np.allclose((templates**2).sum((1, 2)), 1, 0.01)):
        raise ValueError("its templates are damaged")
    typical = scoring.Typical(
        checked("typical_by_template", count, len(MEASURES)),
        np.maximum(checked("spreads", len(MEASURES)), 1e-3),
        checked("typical", len(MEASURES) + 2),
    )
    correction = Correction(
        checked("correction", INPUT_COUNT), *checked("correction_limits", 3).tolist()
    )
    return TemplateModel(
        Bank(templates, shares),
        typical,
        float(checked("cut")),
        correction if correction.weights.any() else None,
    )


def _fingerprint() -> np.ndarray:
    """Of the shipped weights, without which a correction means nothing."""
    content = b"".join([weights(), *(layer.tobytes() for layer in scoring.layers())])
    return np.frombuffer(xxhash.xxh64_digest(content), np.uint8)
