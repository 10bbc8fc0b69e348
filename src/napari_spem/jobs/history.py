"""A run folder's earlier results, which lie in `history/<step's folder>/<number>`."""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from napari_spem.errors import InputError
from napari_spem.io.files import JOURNAL_NAME, exists, naming_errors, relative_path
from napari_spem.io.particles import image_names, repoint_table
from napari_spem.io.star import read_star, write_star
from napari_spem.io.toml import read_toml, write_toml
from napari_spem.jobs.job import Job
from napari_spem.kinds.outputs import AVERAGES_FILE, CLASSES_FILE, KEPT_FILE, PARTICLES_FILE

HISTORY_FOLDER, SETTINGS_NAME, REVIEW_NAME = "history", "parameters.toml", "review.toml"
_PARTICLE_TABLES = (PARTICLES_FILE, KEPT_FILE)
TABLES_WITH_PATHS = (*_PARTICLE_TABLES, CLASSES_FILE)


def is_run_folder(path: Path) -> bool:
    return (path / REVIEW_NAME).is_file()


def is_result_of_run(folder: Path) -> bool:
    return exists(folder / SETTINGS_NAME) and is_run_folder(folder.absolute().parent)


def earlier_results(folder: Path) -> list[Path]:
    """The folders of what a step of a run gave before, the oldest first."""
    numbered = (it for it in _history_of(folder).glob("*") if it.name.isdecimal())
    return sorted(numbered, key=lambda it: int(it.name))


def write_settings(job: Job, summary: str, estimated: Mapping[str, Any] | None = None) -> None:
    """Say, for people, what the result in a step's folder is."""
    paths = {
        name: [relative_path(it, job.out.parent) for it in given]
        for name, given in job.inputs.items()
        if isinstance(given[0], Path)
    }
    values: dict[str, Any] = {
        "napari_spem": version("napari-spem"),
        "finished": datetime.now().astimezone().replace(microsecond=0),
        "summary": summary,
        job.step.key: job.parameters.model_dump(mode="json", exclude_none=True),
    }
    tables = {"estimated": estimated, "inputs": paths}
    write_toml(job.out / SETTINGS_NAME, values | {name: it for name, it in tables.items() if it})


def stored_estimates(folder: Path) -> dict[str, Any]:
    """The values that a step of a run found for the options that were left unset."""
    return stored_section(folder, "estimated")


def stored_section(folder: Path, name: str) -> dict[str, Any]:
    """One table of what `write_settings` wrote; empty if it cannot be read."""
    with suppress(InputError):
        if isinstance(found := read_toml(folder / SETTINGS_NAME).get(name), dict):
            return found
    return {}


def repoint(path: Path, target: Path | None = None) -> None:
    """Make one of `TABLES_WITH_PATHS` name its images from the working folder, in `target`."""
    if path.name in _PARTICLE_TABLES:
        repoint_table(path, target)
        return
    blocks, label = read_star(path), "rlnReferenceImage"
    for table in (it for it in blocks.values() if label in it):
        names = image_names((target or path).with_name(AVERAGES_FILE), len(table))
        if target or names != table[label].tolist():
            table[label] = names
            write_star(target or path, blocks)


class Archive:
    """Where one job moves the files of the result that it replaces."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._place: Path | None = None

    @property
    def is_used(self) -> bool:
        return self._place is not None

    def take(self, name: str, edited: bool) -> None:
        """Move a file there. A table goes on naming the same stacks, which never move."""
        path = self._folder / name
        with naming_errors(path):
            if self._place is None or exists(self._place / name):
                self._place = self._open(name)
            target = self._place / name
            target.parent.mkdir(parents=True, exist_ok=True)
            if name in TABLES_WITH_PATHS and not edited:
                with suppress(InputError):
                    repoint(path, target)
            if exists(target):
                path.unlink()
            else:
                shutil.move(path, target)

    def _open(self, name: str) -> Path:
        """The last earlier result if an interrupted job left it unfinished, and else a new one."""
        earlier = earlier_results(self._folder)
        same = earlier and _settings_in(earlier[-1]) == _settings_in(self._folder)
        if same and not exists(earlier[-1] / name):
            return earlier[-1]
        place = _history_of(self._folder) / str(int(earlier[-1].name) + 1 if earlier else 1)
        place.mkdir(parents=True)
        for record in SETTINGS_NAME, JOURNAL_NAME:
            with suppress(FileNotFoundError):
                shutil.copy2(self._folder / record, place)
        return place


def _history_of(folder: Path) -> Path:
    named = folder if folder.name not in ("", "..") else folder.resolve()
    return named.parent / HISTORY_FOLDER / named.name


def _settings_in(folder: Path) -> bytes | None:
    return (folder / SETTINGS_NAME).read_bytes() if exists(folder / SETTINGS_NAME) else None
