"""Picking and outlining whole data sets."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from napari_spem.errors import InputError
from napari_spem.io.files import spare_inputs
from napari_spem.io.images import read_stack, write_image
from napari_spem.io.picks import read_picks, write_picks
from napari_spem.io.sources import Micrographs, Source, find_micrographs
from napari_spem.jobs.edits import edits_path
from napari_spem.jobs.journal import job_key
from napari_spem.jobs.pick_files import PickFiles
from napari_spem.jobs.runner import Report, Run
from napari_spem.runtime.progress import Progress, part_of, silent
from napari_spem.steps import pick, segment
from napari_spem.steps.edits import CLEARANCE, with_edits, without_deleted
from napari_spem.steps.pick import Picker, PickParameters
from napari_spem.steps.segment import Prepared, SegmentParameters


def pick_files(
    inputs: Micrographs,
    out: Path,
    parameters: PickParameters,
    progress: Progress = silent,
) -> Report:
    """Write `<name>.star` for each micrograph, and the learnt templates as `templates.mrcs`."""
    sources = find_micrographs(inputs, skip=out)
    own_files = [parameters.templates] if parameters.templates else []
    own = read_stack(parameters.templates) if parameters.templates else None

    def job_of(source: Source) -> str:
        edits = filter(Path.exists, [edits_path(out, source.name)])
        return job_key(parameters, [source.path, *own_files, *edits], source.pixel_size)

    run = Run(sources, out, "{}.star", job_of)
    if not run.to_do:
        return run.report
    # Learning from all the inputs, not those left to do, makes a resumed run match a whole one.
    picker = pick.learn(_readable(sources, parameters), parameters, own, part_of(progress, 0, 0.1))
    report = run.finish(partial(_pick_file, picker, out), part_of(progress, 0.1, 1))
    if picker.templates and not own:
        run.summarise("templates.mrcs", partial(write_image, image=picker.templates))
    if picker.remark and report.written:
        report.remarks.append(f"no picks: {picker.remark}")
    return report


def segment_files(
    inputs: Micrographs,
    picks: Path,
    out: Path,
    parameters: SegmentParameters,
    progress: Progress = silent,
) -> Report:
    """Write each micrograph's picks again as `<name>.star`, with their ellipses."""
    sources = find_micrographs(inputs, skip=out)
    pick_files = PickFiles(picks, sources)

    def job_of(source: Source) -> str:
        given = pick_files.of(source)
        spare_inputs(out / f"{source.name}.star", [given])
        return job_key(parameters, [source.path, given], source.pixel_size)

    def outline(source: Source, target: Path) -> None:
        found = pick_files.read(source)
        write_picks(target, segment.run(source.read(), found, parameters))

    report = Run(sources, out, "{}.star", job_of).finish(outline, progress)
    report.failures += pick_files.without_micrograph()
    return report


def _readable(sources: list[Source], parameters: PickParameters) -> Iterator[Prepared]:
    for index in pick.training_order(len(sources)):
        with suppress(InputError):  # it is reported when its turn to be picked comes
            yield pick.prepare(sources[index].read(), parameters)


def _pick_file(picker: Picker, out: Path, source: Source, target: Path) -> None:
    picks = picker.pick(source.read())
    edits = source.reach(edits_path(out, source.name))
    if edits.exists():
        clearance_px = CLEARANCE * picker.parameters.diameter / (picks.pixel_size or 1)
        picks = without_deleted(with_edits(picks, read_picks(edits), clearance_px))
    write_picks(target, picks)
