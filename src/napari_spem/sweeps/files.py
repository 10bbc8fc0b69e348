"""A sweep from files to files."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from matplotlib.figure import Figure

from napari_spem.errors import InputError
from napari_spem.io.csv import write_csv
from napari_spem.io.files import replacing
from napari_spem.io.images import read_volume
from napari_spem.io.pick_files import PickFiles
from napari_spem.io.sources import find_micrographs
from napari_spem.jobs.folder import OutputFolder
from napari_spem.jobs.records import Request
from napari_spem.jobs.whole_set import write_together
from napari_spem.kinds import inputs as kinds
from napari_spem.kinds.outputs import Writer
from napari_spem.previews import figures
from napari_spem.steps.declaration import Step
from napari_spem.sweeps.inputs import Inputs, Subject
from napari_spem.sweeps.sweep import Sweep, changes
from napari_spem.workflow.measures import listed_measures, spanning_defocus

_STEP_NAME = "sweep"  # in the journal
_CELL_INCHES, _TITLE_INCHES = 3.2, 0.4


def read_inputs(
    step: Step, paths: Mapping[str, Sequence[Path]], sample: int, truth: Path | None
) -> Inputs:
    """`paths` are the step's inputs by name. Of micrographs, only a `sample` is read."""
    values, picks = {}, None
    for given in step.given_inputs:
        own, count = paths.get(given.name, ()), given.kind.path_count
        if not own and given.required:
            raise InputError(f"this step needs --{given.name}")
        if own and len(own) != (count or len(own)):
            raise InputError(
                f"this step takes {count} file{'s' * (count != 1)} of {given.kind.name}"
            )
        if step.gather:
            continue
        if own and given.kind is kinds.PICKS:
            picks = own[0]
        elif own and count:
            values[given.name] = given.kind.read(*own)
    if step.gather:
        return Inputs((), step.gather(paths).values)
    if step.on_each_micrograph:
        return Inputs(_read_subjects(paths[step.inputs[0].name], sample, picks, truth), values)
    return Inputs((), values, read_volume(truth) if truth else None)


def _read_subjects(
    paths: Sequence[Path], sample: int, picks: Path | None, truth: Path | None
) -> list[Subject]:
    sources = find_micrographs(paths)
    given = PickFiles(picks, sources) if picks else None
    true = PickFiles(truth, sources) if truth else None
    if true:
        sources = [source for source in sources if true.has(source)] or sources
    chosen = [sources[at] for at in spanning_defocus(listed_measures(sources), sample)]
    return [
        Subject(
            source.read(),
            picks=given.read(source) if given else None,
            truth=true.read(source) if true else None,
        )
        for source in chosen
    ]


def check_replaceable(inputs: Inputs, folder: OutputFolder) -> None:
    for name in _file_names(inputs):
        folder.check_replaceable(name, _STEP_NAME)


def _file_names(inputs: Inputs) -> list[str]:
    grids = [f"grid{number}.png" for number in range(1, max(len(inputs.subjects), 1) + 1)]
    return [*grids, "plot.png", "sweep.csv"]


def write_sweep(sweep: Sweep, inputs: Inputs, folder: OutputFolder) -> None:
    *grids, plot, table = _file_names(inputs)
    drawn = {name: _grid(sweep, inputs, at) for at, name in enumerate(grids)} | {plot: _plot(sweep)}
    writers: dict[str, Writer] = {name: partial(_save, figure) for name, figure in drawn.items()}
    writers[table] = partial(write_csv, table=sweep.table())
    request = Request(_STEP_NAME, sweep.settings[0], [], {"sweep": uuid4().hex})  # never finished
    write_together(folder, request, request.record(folder.path), writers)


def _save(figure: Figure, path: Path) -> None:
    with replacing(path) as scratch:
        figure.savefig(scratch, format="png", dpi=130)


def _plot(sweep: Sweep) -> Figure:
    figure = Figure((5, 3.2), layout="constrained")
    figures.draw_sweep(figure.add_subplot(), sweep.table(), sweep.names, sweep.telling_measure())
    return figure


def _grid(sweep: Sweep, inputs: Inputs, subject: int) -> Figure:
    """Picks are compared with those of the best setting, or else the middle one."""
    rows, columns = sweep.shape
    size = _CELL_INCHES * columns, _CELL_INCHES * rows + _TITLE_INCHES
    figure = Figure(size, layout="constrained")
    title = inputs.subjects[subject].micrograph.name if inputs.subjects else ""
    figure.suptitle(title, parse_math=False)
    best = sweep.best()
    compared = sweep.outcomes[len(sweep.settings) // 2 if best is None else best].picks
    for index, axes in enumerate(figure.subplots(rows, columns, squeeze=False).flat):
        outcome = sweep.outcomes[index]
        shown: list[Any] = []
        if outcome.picks:
            picks = outcome.picks[subject]
            shown.append(picks)
            if compared:
                shown += changes(picks, compared[subject], outcome.diameter)
        if outcome.pictures:
            figures.draw_picture(axes, outcome.pictures[subject], *shown)
        axes.set_axis_off()
        caption = sweep.caption(index)
        if outcome.error:
            caption += " (failed)"
        elif index == best:
            caption += " (best)"
        axes.set_title(caption, fontsize=9, parse_math=False)
    return figure
