"""What made each file in an output folder, so that a run can carry on and spare people's edits."""

import hashlib
import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from enum import Enum, auto
from importlib.metadata import version
from pathlib import Path

from napari_spem.errors import InputError
from napari_spem.io.files import drafting, exists, naming_errors
from napari_spem.steps.parameters import Parameters

JOURNAL_NAME = ".spem-journal.jsonl"
_DIGESTED_BYTES = 2**18
_NO_JOB = "any"  # the key of no job, so that no file counts as finished for it

Writer = Callable[[Path], None]


class State(Enum):
    TO_DO = auto()  # absent, or as we wrote it for another input or other parameters
    FINISHED = auto()  # written for this job, whether or not a person has edited it since
    NOT_OURS = auto()  # edited, or made by something else, and not for this job


def job_key(parameters: Parameters, inputs: Iterable[Path], extra: object = None) -> str:
    """Changes when the parameters or any input file do."""
    stamps = []
    for path in inputs:
        with naming_errors(path):
            status = path.stat()
        stamps.append((path.name, status.st_size, status.st_mtime_ns))
    settings = parameters.model_dump_json(exclude={"gpu"})  # where it ran changes nothing
    described = [type(parameters).__name__, settings, stamps, repr(extra)]
    return _digest(json.dumps(described).encode())


class Journal:
    """One line is appended before each file takes its name, so a kill at any moment is safe."""

    def __init__(self, folder: Path) -> None:
        if folder.is_file():
            raise InputError(f"{folder}: the output must be a folder, and this is a file")
        self.folder, self._path = folder, folder / JOURNAL_NAME
        self._jobs: dict[str, dict[str, str]] = {}  # file -> content digest -> job, latest last
        self._version = version("napari-spem")
        with naming_errors(self._path), suppress(FileNotFoundError):
            for line in self._path.read_bytes().splitlines():
                with suppress(ValueError, KeyError, TypeError):  # a kill can tear the last line
                    entry = json.loads(line)
                    self._remember(entry["file"], entry["content"], entry["job"])

    def state(self, name: str, job: str = _NO_JOB) -> State:
        path = self.folder / name
        if not exists(path):
            return State.TO_DO
        jobs = self._jobs.get(name, {})
        with naming_errors(path):
            made_by = jobs.get(_file_digest(path))
        if made_by is not None:
            return State.FINISHED if made_by == job else State.TO_DO
        latest = next(reversed(jobs.values()), None)
        return State.FINISHED if latest == job else State.NOT_OURS

    def replaceable(self, name: str, job: str = _NO_JOB) -> State:
        """`state`, for a file that is about to be written."""
        state = self.state(name, job)
        if state is State.NOT_OURS:
            raise InputError(
                f"{self.folder / name}: kept, because it was edited or made elsewhere; "
                "delete it or choose another output folder"
            )
        return state

    def write(self, name: str, write: Writer, job: str) -> None:
        """Write one file and record it, whatever is there."""
        with drafting(self.folder / name) as scratch:
            write(scratch)
            self.adopt(name, scratch, job)

    def summarise(self, name: str, write: Writer) -> None:
        """Write a file that is cheap enough to write every time, unless a person has changed it."""
        self.replaceable(name)
        self.write(name, write, "summary")

    def adopt(self, name: str, scratch: Path, job: str) -> None:
        """Record a finished scratch file, and give it its name."""
        path = self.folder / name
        with naming_errors(path):
            content = _file_digest(scratch)
            # A table that is the same keeps its date, so the steps after it are still finished.
            same = name.endswith(".star") and path.exists() and _file_digest(path) == content
            if same and self._jobs.get(name, {}).get(content) == job:
                return
            entry = {"file": name, "content": content, "job": job, "version": self._version}
            with self._path.open("a") as journal:
                journal.write("\n" + json.dumps(entry))
            if not same:
                scratch.replace(path)
        self._remember(name, content, job)

    def _remember(self, name: str, content: str, job: str) -> None:
        jobs = self._jobs.setdefault(name, {})
        jobs.pop(content, None)
        jobs[content] = job


def _file_digest(path: Path) -> str:
    """Of an image, only the start: its header has the data's statistics."""
    with path.open("rb") as file:
        content = file.read() if ".star" in path.suffixes else file.read(_DIGESTED_BYTES)
    return _digest(b"%d " % path.stat().st_size + content)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]
