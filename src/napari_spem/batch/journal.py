"""What made each file in an output folder, so that a run can carry on and spare people's edits."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from enum import Enum, auto
from importlib.metadata import version
from pathlib import Path

from napari_spem.io.files import naming_errors, replacing
from napari_spem.steps.parameters import Parameters

JOURNAL_NAME = ".spem-journal.jsonl"


class State(Enum):
    TO_DO = auto()  # absent, or as we wrote it for another input or other parameters
    FINISHED = auto()  # written for this job, whether or not a person has edited it since
    NOT_OURS = auto()  # edited, or made by something else, and not for this job


def job_key(parameters: Parameters, inputs: Iterable[Path], extra: object = None) -> str:
    """Changes when the parameters or any input file do."""
    stamps = []
    for path in inputs:
        with naming_errors(path):
            stamps.append((path.name, path.stat().st_size, path.stat().st_mtime_ns))
    described = [type(parameters).__name__, parameters.model_dump_json(), stamps, repr(extra)]
    return _digest(json.dumps(described).encode())


class Journal:
    """One line is appended before each file takes its name, so a kill at any moment is safe."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._path = folder, folder / JOURNAL_NAME
        self._jobs: dict[str, dict[str, str]] = {}  # file -> content digest -> job, latest last
        self._version = version("napari-spem")
        with naming_errors(self._path), suppress(FileNotFoundError):
            for line in self._path.read_bytes().splitlines():
                with suppress(ValueError, KeyError, TypeError):  # a kill can tear the last line
                    entry = json.loads(line)
                    self._remember(entry["file"], entry["content"], entry["job"])

    def state(self, name: str, job: str) -> State:
        path, jobs = self.folder / name, self._jobs.get(name, {})
        if not path.exists():
            return State.TO_DO
        with naming_errors(path):
            made_by = jobs.get(_digest(path.read_bytes()))
        if made_by is not None:
            return State.FINISHED if made_by == job else State.TO_DO
        return State.FINISHED if list(jobs.values())[-1:] == [job] else State.NOT_OURS

    def write(self, name: str, content: bytes, job: str) -> None:
        entry = {"file": name, "content": _digest(content), "job": job, "version": self._version}
        with replacing(self.folder / name) as scratch:
            scratch.write_bytes(content)
            with self._path.open("a") as journal:
                journal.write("\n" + json.dumps(entry))
        self._remember(name, entry["content"], job)

    def _remember(self, name: str, content: str, job: str) -> None:
        jobs = self._jobs.setdefault(name, {})
        jobs.pop(content, None)
        jobs[content] = job


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]
