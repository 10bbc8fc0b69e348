"""One job whose files belong together, which a kill does not set back."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4
from zipfile import BadZipFile

import numpy as np

from napari_spem.data import Particles
from napari_spem.io.files import drafting, replacing, spare_inputs
from napari_spem.io.particles import with_paths_from_here, write_particle_table
from napari_spem.jobs.journal import Journal, State, Writer, job_key
from napari_spem.jobs.runner import Report
from napari_spem.runtime.progress import Progress
from napari_spem.steps.iterating import IterativeRun, Watch
from napari_spem.steps.parameters import Parameters

Result = TypeVar("Result")
_CHECKPOINT_NAME = ".spem-checkpoint.npz"
# Absent, damaged by a power cut, or of another version: the job then starts from the beginning.
_UNUSABLE_CHECKPOINT = (OSError, EOFError, ValueError, BadZipFile, KeyError, TypeError)


class Job:
    """The files `names` in `out`. The last is written last, and so marks the job as finished."""

    def __init__(
        self,
        out: Path,
        names: Sequence[str],
        parameters: Parameters,
        inputs: Iterable[Path],
        again: bool = False,
    ) -> None:
        """With `again` it is never finished, for a job that has more to it than its key."""
        inputs = list(inputs)
        self._journal = Journal(out)
        self._key = job_key(parameters, inputs, uuid4() if again else None)
        self._names = names
        for name in names:
            spare_inputs(out / name, inputs)
        all_there = all((out / name).exists() for name in names)
        self.finished = names[-1] in self._written_already() and all_there

    def resume(
        self, run: IterativeRun[Result], progress: Progress, watch: Watch | None = None
    ) -> Result:
        """From the last iteration that this same job saved."""
        checkpoint = self._journal.folder / _CHECKPOINT_NAME
        with suppress(*_UNUSABLE_CHECKPOINT), np.load(checkpoint) as saved:
            if saved["job"] == self._key:
                run.state = type(run.state)(**{it: saved[it][()] for it in saved if it != "job"})

        def save(_: IterativeRun[Any], iteration: Any) -> None:
            with replacing(checkpoint) as scratch, scratch.open("wb") as file:
                np.savez(file, job=self._key, **vars(iteration.state))
            if watch:
                watch(run, iteration)

        return run.finish(progress, save)

    def write(self, writers: Mapping[str, Writer], remarks: Iterable[str] = ()) -> Report:
        """The old files stay until every new one is whole."""
        folder = self._journal.folder
        with ExitStack() as stack:
            scratches = {name: stack.enter_context(drafting(folder / name)) for name in self._names}
            for name, scratch in scratches.items():
                writers[name](scratch)
            # Asked again, because a person may have saved one of them while the job ran.
            kept = self._written_already()
            if self._names[-1] not in kept:
                (folder / self._names[-1]).unlink(missing_ok=True)
            for name, scratch in scratches.items():
                if name not in kept:
                    self._journal.adopt(name, scratch, self._key)
        (folder / _CHECKPOINT_NAME).unlink(missing_ok=True)
        return Report(written=1, remarks=list(remarks))

    def _written_already(self) -> list[str]:
        """This very job's files, edited or not. Raises if any other may not be replaced."""
        states = {name: self._journal.replaceable(name, self._key) for name in self._names}
        return [name for name, state in states.items() if state is State.FINISHED]


def table_writer(particles: Particles) -> Writer:
    return lambda path: write_particle_table(path, with_paths_from_here(particles))
