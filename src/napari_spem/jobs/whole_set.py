"""Running a step whose files belong together. A kill sets it back one iteration at most."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from napari_spem.data import Particles
from napari_spem.errors import InputError
from napari_spem.io.files import absolute, drafting, exists, replacing, spare_inputs
from napari_spem.io.identity import digest
from napari_spem.jobs import released
from napari_spem.jobs.folder import IsWanted, OutputFolder
from napari_spem.jobs.history import write_settings
from napari_spem.jobs.job import Job, Report
from napari_spem.jobs.records import Record, Request
from napari_spem.kinds.outputs import Output, Writer
from napari_spem.lazy_arrays import DerivedImages
from napari_spem.runtime.progress import Progress, silent
from napari_spem.steps.declaration import Gathered, Input, call
from napari_spem.steps.iterating import IterativeRun, Watch

_CHECKPOINT_NAME = ".spem-checkpoint.npz"
# Absent, damaged by a power cut, or of another version: the job then starts from the beginning.
_UNUSABLE_CHECKPOINT = (OSError, EOFError, ValueError, BadZipFile, KeyError, TypeError)
# By a table's path and digest, so that asking whether a job is finished need not parse it again.
_named_files: dict[tuple[Path, str], list[Path]] = {}


class WholeSetRunner:
    def __init__(self, job: Job) -> None:
        assert isinstance(job.step.output, Output)
        self._job, self._step, self._output = job, job.step, job.step.output
        self._inputs = [it for it in job.step.inputs if it.name in job.inputs]

    def is_finished(self, progress: Progress = silent) -> bool:
        folder = OutputFolder(self._job.out, self._job.in_run)
        return self._has_all(folder, self._request(quickly=True))

    def upgrade(self) -> None:
        """Record a finished result of version 0.3.0 in full."""
        request = self._request()
        with OutputFolder.held(self._job.out, self._job.in_run) as folder:
            if self._has_all(folder, request):
                self._upgrade(folder, request)

    def run(self, progress: Progress, watch: Watch | None) -> Report:
        job, request = self._job, self._request()
        for name in self._output.files:
            spare_inputs(job.out / name, [path for _, path in request.files])
        with OutputFolder.held(job.out, job.in_run) as folder:
            folder.note_read(request)
            if self._has_all(folder, request):
                self._upgrade(folder, request)
                for name in self._output.files:
                    folder.repoint(name)
                return Report(skipped=1)
            names = self._names(folder, request)
            if self._output.is_selection:
                folder.check_replaceable(self._output.files[0], self._step.key)
            elif not folder.archive:
                _files_to_keep(folder, list(names.values()), request)  # to refuse before the work
            record = request.record(job.out)  # now, in case an input changes while the job runs
            result = self._adjusted(folder, request) or self._compute(request, progress, watch)
            paths = {name: job.out / own for name, own in names.items()}
            writers = self._output.writers(result, paths)
            aside = bool(folder.archive) and not self._output.is_selection
            write_together(folder, request, record, {names[it]: writers[it] for it in names}, aside)
            (job.out / _CHECKPOINT_NAME).unlink(missing_ok=True)
            summary = getattr(result, "summary", "")
            if aside:
                write_settings(job, summary)
        return Report(written=1, remarks=[summary] if summary else [])

    @cached_property
    def _gathered(self) -> Gathered | None:
        return self._step.gather(self._job.inputs) if self._step.gather else None

    @cached_property
    def _values(self) -> dict[str, Any]:
        if self._gathered:
            return self._gathered.values
        return {it.name: it.kind.read(*self._job.inputs[it.name]) for it in self._inputs}

    def _request(self, quickly: bool = False) -> Request:
        if found := self._gathered:
            return Request(self._step.key, self._job.parameters, found.files, found.identities)
        files = [(it.name, path) for it in self._inputs for path in self._files_of(it, quickly)]
        return Request(self._step.key, self._job.parameters, files)

    def _files_of(self, given: Input, quickly: bool) -> list[Path]:
        """Its own, and those that it names. Unless `quickly`, any fault in them is raised."""
        paths = list(self._job.inputs[given.name])
        if not given.kind.named_files:
            return paths
        key = absolute(paths[0]), digest(paths[0])
        if not quickly or key not in _named_files:
            _named_files[key] = given.kind.named_files(self._values[given.name])
        return paths + _named_files[key]

    def _is_wanted(self, request: Request) -> IsWanted:
        def is_wanted(record: Record) -> bool:
            if record.released_job != released.SUMMARY_JOB:
                return request.is_met_by(record)
            # Any other summary is of a stack, which has a key of its own.
            return not self._output.is_selection or self._is_released_selection()

        return is_wanted

    def _is_released_selection(self) -> bool:
        selection = self._call(silent)
        rows = selection.particles.table[selection.kept]
        blocks = {"optics": selection.particles.optics, "particles": rows}
        return released.lists_the_same(self._job.out / self._output.files[0], blocks, True)

    def _names(self, folder: OutputFolder, request: Request) -> dict[str, str]:
        """For each of the output's files, its name in this folder."""
        names = {name: name for name in self._output.files}
        if stack := self._output.stack:
            names[stack] = folder.stack_name(stack, request.is_met_by)
        return names

    def _has_all(self, folder: OutputFolder, request: Request) -> bool:
        is_wanted = _once_for_each(self._is_wanted(request))
        return all(
            folder.is_finished(it, is_wanted) for it in self._names(folder, request).values()
        )

    def _upgrade(self, folder: OutputFolder, request: Request) -> None:
        names = list(self._names(folder, request).values())
        folder.upgrade(names, lambda: request.record(folder.path))

    def _adjusted(self, folder: OutputFolder, request: Request) -> Any:
        """The stored result with the step's cheap options applied, if nothing else has changed."""
        step, names = self._step, self._output.files
        differs_cheaply = _once_for_each(lambda record: request.is_met_by(record, step.cheap))
        if not step.adjust or not all(folder.is_finished(it, differs_cheaply) for it in names):
            return None
        if any(map(folder.is_edited, names)):
            return None
        stored = self._output.read(folder.path, lambda: self._values[step.inputs[0].name])
        return call(step.adjust, stored, **self._values, parameters=self._job.parameters)

    def _call(self, progress: Progress) -> Any:
        first, parameters = self._values[self._step.inputs[0].name], self._job.parameters
        offered = self._values | {"parameters": parameters, "progress": progress}
        return call(self._step.function, first, **offered)

    def _compute(self, request: Request, progress: Progress, watch: Watch | None) -> Any:
        made = self._call(progress)
        if isinstance(made, IterativeRun):
            return _resume(made, self._job.out / _CHECKPOINT_NAME, request.key(), progress, watch)
        if isinstance(made, Particles) and isinstance(made.images, DerivedImages):
            # They are computed as they are written.
            return replace(made, images=DerivedImages.watched(made.images, progress))
        return made


def write_together(
    folder: OutputFolder,
    request: Request,
    record: Record,
    writers: Mapping[str, Writer],
    set_aside: bool = False,
) -> None:
    """Write files by name. The old ones stay until every new one is whole."""
    with ExitStack() as stack:
        scratches = {name: stack.enter_context(drafting(folder.path / name)) for name in writers}
        for name, scratch in scratches.items():
            writers[name](scratch)
        contents = {name: digest(scratch) for name, scratch in scratches.items()}
        if set_aside:
            kept = []
            for path in sorted(folder.path.glob("[!.]*")):
                is_own = path.name in writers or folder.journal.latest(path.name)
                if is_own and not _is_stack(path):
                    folder.retire(path.name)
        else:
            # Asked again, because a person may have saved one of them while the job ran.
            kept = _files_to_keep(folder, list(writers), request)
            # Without its last file, a result that a kill leaves half replaced is not whole.
            if (last := [*writers][-1]) not in kept:
                (folder.path / last).unlink(missing_ok=True)
        folder.adopt(record, {name: it for name, it in contents.items() if name not in kept})


def _is_stack(path: Path) -> bool:
    """Those of particles stay where they are, because earlier results' tables point into them."""
    return path.name.startswith("particles") and path.suffix == ".mrcs"


def _files_to_keep(folder: OutputFolder, names: list[str], request: Request) -> list[str]:
    """This very job's files that a person has edited. Raises if any other may not be replaced."""
    kept = []
    for name in (it for it in names if exists(folder.path / it)):
        if not folder.is_finished(name, request.is_met_by):
            folder.check_replaceable(name, request.step)
        elif folder.is_edited(name):
            kept.append(name)
    return kept


def _once_for_each(is_wanted: IsWanted) -> IsWanted:
    """The files of a result share one record, which may name thousands of stacks."""
    answers: dict[object, bool] = {}

    def answer(record: Record) -> bool:
        key = record.released_job or id(record)
        if key not in answers:
            answers[key] = is_wanted(record)
        return answers[key]

    return answer


def _resume(
    run: IterativeRun[Any], checkpoint: Path, key: str, progress: Progress, watch: Watch | None
) -> Any:
    """Finish the run, from the last iteration that this same job saved."""
    with suppress(*_UNUSABLE_CHECKPOINT), np.load(checkpoint) as saved:
        if saved["job"] == key:
            run.state = type(run.state)(**{it: saved[it][()] for it in saved if it != "job"})

    def save(_: IterativeRun[Any], iteration: Any) -> None:
        with replacing(checkpoint) as scratch, scratch.open("wb") as file:
            np.savez(file, job=key, **vars(iteration.state))
        if watch:
            watch(run, iteration)

    return run.finish(progress, save)


def save_result(output: Output, result: Any, out: Path) -> None:
    """Write a result as its command would, in a folder that has none of those files."""
    paths = {name: out / name for name in output.files}
    if taken := [name for name, path in paths.items() if exists(path)]:
        raise InputError(f"{out}: already has a {taken[0]}; choose another folder")
    writers: Mapping[str, Callable[[Path], None]] = output.writers(result, paths)
    for name, path in paths.items():
        writers[name](path)
