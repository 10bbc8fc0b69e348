"""Estimating the CTF of whole data sets."""

from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from napari_spem.errors import InputError
from napari_spem.io.files import path_for_relion, spare_inputs
from napari_spem.io.labels import NAME
from napari_spem.io.sources import Micrographs, Source, find_micrographs
from napari_spem.io.star import read_rows, write_rows, write_star
from napari_spem.jobs.runner import Report, Run, micrograph_key
from napari_spem.runtime.progress import Progress, silent
from napari_spem.steps import ctf
from napari_spem.steps.ctf import CtfParameters

FITS_FOLDER = "fits"
_LIST = "micrographs.star"


def ctf_files(
    inputs: Micrographs, out: Path, parameters: CtfParameters, progress: Progress = silent
) -> Report:
    """Write `micrographs.star`, with a row for each micrograph that has rings."""
    spare_inputs(out / _LIST, [each for each in inputs if isinstance(each, Path)])
    sources = find_micrographs(inputs, skip=out)
    run = Run(sources, out, FITS_FOLDER + "/{}.star", partial(micrograph_key, parameters))
    report = run.finish(partial(_estimate_file, parameters), progress)
    rows = []
    for source in run.finished:
        try:
            rows.append(_row_of(source, read_fit(run.path_of(source))))
        except InputError as error:
            report.failures.append(str(error))
    if faint := [row[NAME] for row in rows if ctf.is_faint(row)]:
        others = f" and {len(faint) - 1:,} more" if len(faint) > 1 else ""
        report.remarks.append(f"{faint[0]}{others}: the rings are faint, so look at the fit")
    if rows:
        run.summarise(_LIST, partial(write_rows, block="micrographs", rows=pd.DataFrame(rows)))
    return report


def read_fit(path: Path) -> dict[str, Any]:
    """One micrograph's file in `fits/`, which a person may have edited."""
    rows = read_rows(path, "rlnDefocusU")
    if len(rows) != 1:
        raise InputError(f"{path}: has {len(rows)} rows, not one; delete it to fit again")
    return rows.iloc[0].to_dict()


def _estimate_file(parameters: CtfParameters, source: Source, target: Path) -> None:
    write_star(target, {"ctf": pd.DataFrame([ctf.run(source.read(), parameters).metadata])})


def _row_of(source: Source, fit: dict[str, Any]) -> dict[str, Any]:
    # An earlier estimate's phase shift does not belong to this one.
    known = {label: value for label, value in source.row.items() if label != "rlnPhaseShift"}
    return known | {NAME: path_for_relion(source.path)} | fit
