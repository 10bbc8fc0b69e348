"""The record, in each output folder, of what made each of its files."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, fields
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from napari_spem.errors import InputError
from napari_spem.io.files import JOURNAL_NAME, check_output_folder, exists, naming_errors, replacing
from napari_spem.io.identity import digest, remember, remembered
from napari_spem.jobs import released
from napari_spem.jobs.records import Record

NO_RESULT = "none"  # in place of a file's digest: the job was tried, and gave no file
_FORMAT = 2
_DIGESTS_NAME = ".spem-digests.json"
_RECORD_FIELDS = [it.name for it in fields(Record)]


class Origin(NamedTuple):
    record: Record | None  # None for a file that something else made
    edited: bool


class Journal:
    """One line is appended before each file takes its name, so a kill at any moment is safe."""

    def __init__(self, folder: Path) -> None:
        check_output_folder(folder)
        self.folder, self._path = folder, folder / JOURNAL_NAME
        self._records: dict[str, dict[str, Record]] = {}  # by file and its digest, the latest last
        self._tried: dict[str, Record] = {}
        self._released_jobs: dict[str, list[str]] = {}  # the files of each key
        self.names_of_release: set[str] = set()  # those that 0.3.0 wrote, and nothing has replaced
        self._has_own_entries = False
        self._bytes_read = 0
        self._digests: dict[str, str] = {}
        with suppress(OSError, ValueError, TypeError):
            self._digests = dict(json.loads((folder / _DIGESTS_NAME).read_bytes()))
        remember(self._digests)
        self.catch_up()

    def catch_up(self) -> None:
        """Read what was appended since, as the dock does when a person edits picks."""
        lines = []
        with naming_errors(self._path), suppress(FileNotFoundError), self._path.open("rb") as file:
            file.seek(self._bytes_read)
            lines = file.read().splitlines()
            self._bytes_read = file.tell()
        for line in filter(None, lines):
            try:
                self._take(json.loads(line))
            except InputError:
                raise
            except (ValueError, KeyError, TypeError, AttributeError):
                continue  # a kill can tear a line

    def origin(self, name: str) -> Origin:
        """What made a file that is there, or else what made it before a person edited it."""
        path, records = self.folder / name, self._records.get(name, {})
        ages = {bool(record.released_job) for record in records.values()}
        for is_released, identify in (False, digest), (True, released.content_digest):
            if is_released in ages and (record := records.get(identify(path))):
                return Origin(record, False)
        return Origin(self.latest(name), True)

    def latest(self, name: str) -> Record | None:
        return next(reversed(self._records.get(name, {}).values()), None)

    def tried(self, name: str) -> Record | None:
        """The last job that should have given this file and did not."""
        return self._tried.get(name)

    @property
    def is_of_release(self) -> bool:
        """Whether version 0.3.0 wrote all of it."""
        return bool(self._released_jobs) and not self._has_own_entries

    def possible_steps(self, name: str, record: Record) -> list[str]:
        """Those that may have made the file; empty if nothing says."""
        if not record.released_job:
            return [record.step]
        keyless = record.released_job in (released.SUMMARY_JOB, released.EDITED_JOB)
        if name.endswith(".star") and record.released_job == released.EDITED_JOB:
            return ["pick"]
        together = list(self._records) if keyless else self._released_jobs[record.released_job]
        return released.possible_steps(name, together)

    def add(self, record: Record, contents: Mapping[str, str], upgrade: bool = False) -> None:
        """Record files by name and digest. An `upgrade` replaces what 0.3.0 said of them."""
        entry = {name: value for name, value in asdict(record).items() if value}
        entry |= {"files": contents, "format": _FORMAT, "version": _version()}
        line = json.dumps(entry | ({"upgrade": True} if upgrade else {}))
        with naming_errors(self._path):
            self.folder.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab", buffering=0) as journal:
                journal.write(b"\n" + line.encode())
        self.catch_up()

    def keep_digests(self, paths: set[Path]) -> None:
        """Spare the next command reading these files through again."""
        known = remembered(paths)
        if exists(self._path) and not known.items() <= self._digests.items():
            with suppress(InputError), replacing(self.folder / _DIGESTS_NAME) as scratch:
                scratch.write_bytes(json.dumps(known, sort_keys=True).encode())

    def _take(self, entry: dict[str, Any]) -> None:
        if "format" not in entry:
            record = Record("", {}, released_job=entry["job"])
            self._released_jobs.setdefault(entry["job"], []).append(entry["file"])
            self._note(entry["file"], entry["content"], record)
            self.names_of_release.add(entry["file"])
            return
        if entry["format"] > _FORMAT:
            raise InputError(f"{self.folder}: was written by a newer napari-spem")
        self._has_own_entries |= not entry.get("by_hand")
        values: dict[str, Any] = {name: entry[name] for name in _RECORD_FIELDS if name in entry}
        record = Record(values.pop("step"), values.pop("settings", {}), **values)
        for name, content in entry["files"].items():
            if entry.get("upgrade"):
                self._records.pop(name, None)
            else:
                self.names_of_release.discard(name)
            self._note(name, content, record)

    def _note(self, name: str, content: str, record: Record) -> None:
        if content == NO_RESULT:
            self._tried[name] = record
            return
        records = self._records.setdefault(name, {})
        records.pop(content, None)
        records[content] = record


@cache
def _version() -> str:
    return version("napari-spem")
