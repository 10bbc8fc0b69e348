"""Compare picks with reference picks."""

from collections.abc import Iterable
from typing import Annotated

import numpy as np
import pandas as pd

from napari_spem.algorithms.picking.agreement import pair_points
from napari_spem.data import UNKNOWN_VIEW, Picks
from napari_spem.errors import InputError
from napari_spem.steps.parameters import UNKNOWN_PIXEL_SIZE, Diameter, Parameters, PixelSize, option

AMBIGUOUS_VIEW = "ambiguous"
_HEADINGS = {"centre_error": "centre error, Å", "angle_error": "angle error, °", "f1": "F1"}


class ScoreParameters(Parameters):
    diameter: Diameter
    pixel_size: PixelSize = None
    tolerance: Annotated[
        float, option("Tolerance", "How far off a hit may be, in diameters.", gt=0, le=1)
    ] = 0.25


def run(pairs: Iterable[tuple[Picks, Picks]], parameters: ScoreParameters) -> pd.DataFrame:
    """Agreement of each micrograph's (picks, reference), pooled: a row for `all` and each view.

    A view's recall is over the references of that view, and its precision over the picks of it.
    Errors are medians over hits. A reference whose view is `ambiguous` counts neither way.
    """
    rows = pd.concat([_pair(picks, reference, parameters) for picks, reference in pairs])
    views = sorted(set(rows.true_view.dropna()) - {UNKNOWN_VIEW})
    summary = {"all": _summarise(rows[rows.true_view.notna()], rows[rows.view.notna()])}
    for view in views:
        summary[view] = _summarise(rows[rows.true_view == view], rows[rows.view == view])
    return pd.DataFrame.from_dict(summary, orient="index")


def with_headings(scores: pd.DataFrame) -> pd.DataFrame:
    """The table of `run`, with its columns named for a person."""
    return scores.rename(columns=lambda name: _HEADINGS.get(name, name.replace("_", " ")))


def _pair(picks: Picks, reference: Picks, parameters: ScoreParameters) -> pd.DataFrame:
    """A row for each hit, false pick and miss."""
    pixel_size = parameters.pixel_size or picks.pixel_size or reference.pixel_size
    if pixel_size is None and len(picks) and len(reference):
        raise InputError(UNKNOWN_PIXEL_SIZE)
    pixel_size = pixel_size or 1.0  # one side is empty, so no distance is measured
    reach_px = parameters.tolerance * parameters.diameter / pixel_size
    found, true = pair_points(picks.xy, reference.xy, reach_px).T
    hit, truth = picks.table.iloc[found], reference.table.iloc[true]
    turn = hit.axis_angle.to_numpy() - truth.axis_angle.to_numpy()
    hits = {
        "view": hit.view.to_numpy(),
        "true_view": truth.view.to_numpy(),
        "centre_error": np.hypot(*(picks.xy[found] - reference.xy[true]).T) * pixel_size,
        "angle_error": np.where(truth.view == "side", np.abs((turn + 90) % 180 - 90), np.nan),
    }
    false = {"view": np.delete(picks.table.view.to_numpy(), found)}
    missed = {"true_view": np.delete(reference.table.view.to_numpy(), true)}
    rows = pd.concat([pd.DataFrame(part) for part in (hits, false, missed)])
    return rows[rows.true_view != AMBIGUOUS_VIEW]


def _summarise(references: pd.DataFrame, picks: pd.DataFrame) -> dict[str, float]:
    hits = references[references.view.notna()]
    labelled = hits[(hits.true_view != UNKNOWN_VIEW) & (hits.view != UNKNOWN_VIEW)]
    recall, precision = references.view.notna().mean(), picks.true_view.notna().mean()
    return {
        "reference": len(references),
        "picked": len(picks),
        "recall": recall,
        "precision": precision,
        "f1": 2 * recall * precision / (recall + precision) if recall > 0 < precision else 0.0,
        "view_accuracy": (labelled.view == labelled.true_view).mean(),
        "centre_error": hits.centre_error.dropna().median(),
        "angle_error": hits.angle_error.dropna().median(),
    }
