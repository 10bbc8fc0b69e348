"""RELION's tables in memory: their numbers and optics groups. `source` names one in errors."""

import numpy as np
import pandas as pd

from napari_spem.errors import InputError

OPTICS_GROUP_LABELS = [
    "rlnOpticsGroup",
    "rlnOpticsGroupName",
    "rlnMtfFileName",
    "rlnVoltage",
    "rlnSphericalAberration",
    "rlnAmplitudeContrast",
    "rlnMicrographOriginalPixelSize",
    "rlnMicrographPixelSize",
    "rlnImagePixelSize",
    "rlnImageSize",
    "rlnImageDimensionality",
    "rlnBeamTiltX",
    "rlnBeamTiltY",
    "rlnOddZernike",
    "rlnEvenZernike",
    "rlnMagMat00",
    "rlnMagMat01",
    "rlnMagMat10",
    "rlnMagMat11",
    "rlnCtfDataArePhaseFlipped",
    "rlnCtfDataAreCtfPremultiplied",
    "spemCtfCorrection",
]


def numbers(
    table: pd.DataFrame, label: str, source: object, default: float | None = None
) -> np.ndarray:
    """A column as finite float64."""
    if label not in table and default is not None:
        return np.full(len(table), float(default))
    if label not in table:
        raise InputError(f"{source}: has no column {label}")
    try:
        values = table[label].to_numpy(float, copy=True)
    except (ValueError, TypeError):  # only to find the row
        values = pd.to_numeric(table[label], errors="coerce").to_numpy(float)
    bad = np.flatnonzero(~np.isfinite(values))
    if len(bad):
        value = table[label].iloc[bad[0]]
        raise InputError(f"{source}: {label} in row {bad[0] + 1} is {value!r}, not a number")
    return values


def with_optics(rows: pd.DataFrame, optics: pd.DataFrame | None, source: object) -> pd.DataFrame:
    """Each row with the columns of its optics group, which are joined by number."""
    if optics is None or "rlnOpticsGroup" not in rows:
        return rows
    groups = numbers(optics, "rlnOpticsGroup", source)
    wanted = numbers(rows, "rlnOpticsGroup", source)
    if len(set(groups)) < len(groups):
        raise InputError(f"{source}: two optics groups have the same number")
    missing = np.setdiff1d(wanted, groups)
    if len(missing):
        raise InputError(f"{source}: optics group {missing[0]:g} is used but not defined")
    own = optics.iloc[pd.Index(groups).get_indexer(wanted)].set_axis(rows.index)
    return rows.join(own[own.columns.difference(rows.columns, sort=False)])


def split_optics(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The inverse of `with_optics`: rows, and optics. Groups keep their numbers if they can."""
    labels = [label for label in OPTICS_GROUP_LABELS if label in rows]
    group = rows.groupby(labels, sort=False, dropna=False).ngroup().to_numpy()
    _, first_rows = np.unique(group, return_index=True)
    optics = rows[labels].iloc[first_rows].reset_index(drop=True)
    if "rlnOpticsGroup" not in optics or optics.rlnOpticsGroup.dropna().nunique() < len(optics):
        optics = optics.drop(columns="rlnOpticsGroupName", errors="ignore")
        optics["rlnOpticsGroup"] = np.arange(1, len(optics) + 1)
    if "rlnOpticsGroupName" not in optics:
        optics["rlnOpticsGroupName"] = [f"opticsGroup{number}" for number in optics.rlnOpticsGroup]
    rows = rows.drop(columns=labels).assign(rlnOpticsGroup=optics.rlnOpticsGroup.to_numpy()[group])
    return rows.reset_index(drop=True), optics.filter(OPTICS_GROUP_LABELS)
