"""Which micrographs are good enough to extract particles from."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated

import numpy as np
import pandas as pd

from napari_spem.steps.declaration import CTFS, MICROGRAPHS, PICKS, Step
from napari_spem.steps.parameters import Parameters, option

MEASURES = {
    "defocus": "Defocus (Å)",
    "astigmatism": "Astigmatism (Å)",
    "resolution": "Fit resolution (Å)",
    "picks": "Picks",
    "score": "Mean score",
    "junk": "Junk (%)",
}


class SelectParameters(Parameters):
    max_resolution: Annotated[
        float | None,
        option("Fit at worst (Å)", "Reject where the rings end sooner, in Å.", basic=True, gt=0),
    ] = None
    min_picks: Annotated[
        int | None, option("Fewest picks", "Reject micrographs with fewer.", basic=True, ge=0)
    ] = None
    max_junk: Annotated[
        float | None,
        option(
            "Most junk (%)", "Reject where junk covers more, in percent.", basic=True, ge=0, le=100
        ),
    ] = None
    min_defocus: Annotated[
        float | None, option("Least defocus (Å)", "Reject below this, in Å.", ge=0)
    ] = None
    max_defocus: Annotated[
        float | None, option("Most defocus (Å)", "Reject above this, in Å.", gt=0)
    ] = None
    max_astigmatism: Annotated[
        float | None, option("Most astigmatism (Å)", "Reject above this, in Å.", ge=0)
    ] = None
    min_score: Annotated[
        float | None, option("Least mean score", "Reject where the picks score less on average.")
    ] = None

    def passes(self, measures: pd.DataFrame) -> np.ndarray:
        """(n,) for a table of `MEASURES`. What has not been measured passes."""
        kept = np.ones(len(measures), bool)
        for name, limit in self.model_dump(exclude_none=True).items():
            values = measures[name[4:]].to_numpy(float)
            kept &= ~(values < limit if name.startswith("min") else values > limit)
        return kept


def run(
    measures: pd.DataFrame, verdicts: Mapping[str, bool], parameters: SelectParameters
) -> np.ndarray:
    """Which rows of `measures` are accepted: by a person's verdict, or else by the thresholds."""
    by_thresholds = zip(measures.index, parameters.passes(measures), strict=True)
    return np.array([verdicts.get(name, passes) for name, passes in by_thresholds], bool)


# It writes nothing: the steps after it in a recipe leave out what it rejects.
STEP = Step(
    "select",
    SelectParameters,
    (MICROGRAPHS, CTFS, replace(PICKS, required=False)),
    None,
    run,
    title="Browse",
)
