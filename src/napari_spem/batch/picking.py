"""Picking, outlining and scoring whole data sets."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from napari_spem.algorithms.progress import Progress, part_of, silent
from napari_spem.batch.edits import edits_path
from napari_spem.batch.journal import job_key
from napari_spem.batch.runner import Report, Run
from napari_spem.batch.sources import Micrographs, Source, files_below, find_micrographs, name_below
from napari_spem.data import Picks
from napari_spem.errors import InputError
from napari_spem.io.images import read_stack, write_image
from napari_spem.io.picks import read_picks, write_picks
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
        return job_key(parameters, [source.path, pick_files.of(source)], source.pixel_size)

    def outline(source: Source, target: Path) -> None:
        found = read_picks(source.reach(pick_files.of(source)))
        write_picks(target, segment.run(source.read(), found, parameters))

    report = Run(sources, out, "{}.star", job_of).finish(outline, progress)
    report.failures += pick_files.without_micrograph()
    return report


class PickFiles:
    """The STAR file of each micrograph, by its exact name, with or without RELION's suffixes."""

    _SUFFIXES = ("", "_autopick", "_manualpick")

    def __init__(self, path: Path, sources: Sequence[Source]) -> None:
        self._path, self._names = path, [source.name for source in sources]
        if path.is_file() and len(sources) > 1:
            raise InputError(f"{path}: one picks file cannot serve {len(sources)} micrographs")
        self._files = {self._names[0]: path} if path.is_file() else star_files_by_name(path)

    def has(self, source: Source) -> bool:
        return any(source.name + suffix in self._files for suffix in self._SUFFIXES)

    def of(self, source: Source) -> Path:
        for suffix in self._SUFFIXES:
            if file := self._files.get(source.name + suffix):
                return file
        raise InputError(f"{source.path}: has no picks file {self._path / source.name}.star")

    def without_micrograph(self) -> list[str]:
        """A line for each file that has coordinates and belongs to no micrograph given."""
        used = {name + suffix for name in self._names for suffix in self._SUFFIXES}
        lines = []
        for name in sorted(self._files.keys() - used):
            with suppress(InputError):
                read_picks(self._files[name])
                lines.append(f"{self._files[name]}: no micrograph named {name} was given")
        return lines


def star_files_by_name(folder: Path) -> dict[str, Path]:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such file or folder")
    return {name_below(folder, file): file for file in files_below(folder, (".star",))}


def paired_picks(picks: Path, reference: Path, report: Report) -> list[tuple[Picks, Picks]]:
    """Two files, or the files of two folders that share a name. The rest go in `report`."""
    if picks.is_file() or reference.is_file():
        return [(read_picks(picks), read_picks(reference))]
    found, true = star_files_by_name(picks), star_files_by_name(reference)
    if not found.keys() & true.keys():
        raise InputError(f"no STAR file has the same name in {picks} and {reference}")
    pairs = []
    for name, file in true.items():
        try:
            if name not in found:
                raise InputError(f"{file}: has no picks of that name in {picks}")
            pairs.append((read_picks(found[name]), read_picks(file)))
        except InputError as error:
            report.failures.append(str(error))
    if unscored := len(found.keys() - true.keys()):
        report.remarks.append(f"{unscored} picks files have no reference and were not scored")
    return pairs


def _readable(sources: list[Source], parameters: PickParameters) -> Iterator[Prepared]:
    for index in pick.training_order(len(sources)):
        with suppress(InputError):  # it is reported when its turn to be picked comes
            yield pick.prepare(sources[index].read(), parameters)


def _pick_file(picker: Picker, out: Path, source: Source, target: Path) -> None:
    picks = picker.pick(source.read())
    if (edits := source.reach(edits_path(out, source.name))).exists():
        clearance_px = CLEARANCE * picker.parameters.diameter / (picks.pixel_size or 1)
        picks = without_deleted(with_edits(picks, read_picks(edits), clearance_px))
    write_picks(target, picks)
