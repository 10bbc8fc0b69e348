"""A sweep from files to files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from napari_spem.batch.job import Job
from napari_spem.batch.journal import Writer
from napari_spem.batch.pick_files import PickFiles
from napari_spem.batch.sources import find_micrographs
from napari_spem.batch.sweeps.sweep import Sweep, changes
from napari_spem.batch.sweeps.trial import Inputs, Subject
from napari_spem.batch.workflow.measures import listed_measures, spanning_defocus
from napari_spem.errors import InputError
from napari_spem.io.csv import write_csv
from napari_spem.io.files import replacing
from napari_spem.io.images import read_volume
from napari_spem.io.particles import read_particles
from napari_spem.steps import figures

_CELL_INCHES = 3.2


def read_inputs(
    sweep: Sweep,
    paths: Sequence[Path],
    sample: int,
    picks: Path | None,
    reference: Path | None,
    truth: Path | None,
) -> Inputs:
    takes = sweep.trial.takes
    if takes in (given := {"picks": picks, "reference": reference}) and not given[takes]:
        raise InputError(f"this step needs --{takes}")
    if takes in ("particles", "reference"):
        if len(paths) != 1:
            raise InputError("this step takes one particles file")
        start, known = (read_volume(it) if it else None for it in (reference, truth))
        return Inputs((), read_particles(paths[0]), start, known)
    sources = find_micrographs(paths)
    files = [PickFiles(it, sources) if it else None for it in (picks, truth)]
    if files[1]:
        sources = [it for it in sources if files[1].has(it)] or sources
    subjects = []
    for at in spanning_defocus(listed_measures(sources), sample):
        own, true = (it.read(sources[at]) if it else None for it in files)
        subjects.append(Subject(sources[at].read(), picks=own, truth=true))
    return Inputs(subjects)


def names_for(inputs: Inputs) -> list[str]:
    grids = [f"grid{number}.png" for number in range(1, max(len(inputs.subjects), 1) + 1)]
    return [*grids, "plot.png", "sweep.csv"]


def write_sweep(sweep: Sweep, inputs: Inputs, job: Job) -> None:
    def saver(figure: Figure) -> Writer:
        def save(path: Path) -> None:
            with replacing(path) as scratch:
                figure.savefig(scratch, format="png", dpi=130)

        return save

    *grids, plot, table = names_for(inputs)
    figure = Figure((5, 3.2), layout="constrained")
    figures.draw_sweep(figure.add_subplot(), sweep.table(), sweep.names, sweep.telling_measure())
    pictures = {name: _grid(sweep, inputs, at) for at, name in enumerate(grids)} | {plot: figure}
    writers = {name: saver(it) for name, it in pictures.items()}
    job.write(writers | {table: lambda path: write_csv(path, sweep.table())})


def _grid(sweep: Sweep, inputs: Inputs, subject: int) -> Figure:
    """Picks are compared with those of the best setting, or else the middle one."""
    figure = Figure(_CELL_INCHES * np.array(sweep.shape[::-1]) + [0, 0.4], layout="constrained")
    figure.suptitle(
        inputs.subjects[subject].micrograph.name if inputs.subjects else "", parse_math=False
    )
    anchor = sweep.best() if sweep.best() is not None else len(sweep.settings) // 2
    compared = sweep.outcomes[anchor or 0].picks
    for index, axes in enumerate(figure.subplots(*sweep.shape, squeeze=False).flat):
        outcome = sweep.outcomes[index]
        shown: list[Any] = []
        if outcome.picks:
            shown = [picks := outcome.picks[subject]]
            if compared:
                shown += changes(picks, compared[subject], sweep.settings[index].diameter)
        if outcome.pictures:
            figures.draw_picture(axes, outcome.pictures[subject], *shown)
        axes.set_axis_off()
        note = " (failed)" if outcome.error else " (best)" * (index == sweep.best())
        axes.set_title(sweep.caption(index) + note, fontsize=9, parse_math=False)
    return figure
