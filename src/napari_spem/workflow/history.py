"""Listing a run's results, present and earlier, and deleting the earlier ones when asked."""

import shutil
from pathlib import Path
from typing import Any

import pandas as pd

from napari_spem.catalogue import STEPS
from napari_spem.io.files import absolute, exists, naming_errors, relative_path
from napari_spem.io.particles import read_particles, stack_paths
from napari_spem.io.toml import read_toml
from napari_spem.jobs.folder import OutputFolder
from napari_spem.jobs.history import HISTORY_FOLDER, SETTINGS_NAME, earlier_results
from napari_spem.kinds.outputs import KEPT_FILE, PARTICLES_FILE
from napari_spem.steps.parameters import as_text
from napari_spem.workflow.plan import Plan

HEADINGS = ["Folder", "State", "Finished", "Changed", "Result"]


def stored_record(folder: Path) -> dict[str, Any]:
    """A result's `parameters.toml`, with its step's section as `settings`."""
    values = read_toml(folder / SETTINGS_NAME) if exists(folder / SETTINGS_NAME) else {}
    return values | {"settings": next((values[key] for key in STEPS if key in values), {})}


def list_results(plan: Plan, current: list[str]) -> pd.DataFrame:
    """A row for each result, under `HEADINGS`, with the settings that changed for it."""
    states = {
        entry.folder: "current" if entry.name in current else "out of date"
        for entry in plan.writing_entries
    }
    others = sorted(it.name for it in _result_folders(plan.path) if it.name not in states)
    rows = []
    for name, state in (states | dict.fromkeys(others, "not in the recipe")).items():
        folder, before = plan.path / name, None
        for result in [*earlier_results(folder), *[folder] * exists(folder / SETTINGS_NAME)]:
            record = stored_record(result)
            settings, finished = record["settings"], record.get("finished")
            rows.append(
                [
                    relative_path(result, plan.path),
                    state if result is folder else "earlier",
                    str(finished or "")[:16],
                    "" if before is None else _changes(before, settings),
                    str(record.get("summary", "")),
                ]
            )
            before = settings
    return pd.DataFrame(rows, columns=HEADINGS)


def clear_history(run: Path) -> int:
    """Delete the earlier results, and the stacks that only they name. Return the bytes freed."""
    folders = _result_folders(run)
    tables = filter(exists, (it / name for it in folders for name in (PARTICLES_FILE, KEPT_FILE)))
    in_use = {path.resolve() for table in tables for path in stack_paths(read_particles(table))}
    unused = [it for folder in folders for it in _own_stacks(folder) if it.resolve() not in in_use]
    earlier = [result for folder in folders for result in earlier_results(folder)]
    with naming_errors(run):
        files = [file for result in earlier for file in result.rglob("*") if file.is_file()]
        freed = sum(file.stat().st_size for file in files + unused)
        for result in earlier:
            shutil.rmtree(result)
        for stack in unused:
            stack.unlink()
    return freed


def _result_folders(run: Path) -> list[Path]:
    found = (it.parent for it in run.glob(f"*/{SETTINGS_NAME}"))
    return [absolute(folder) for folder in found if folder.name != HISTORY_FOLDER]


def _own_stacks(folder: Path) -> list[Path]:
    """Those that a step wrote, and no one has edited."""
    output = OutputFolder(folder)
    stacks = [*folder.glob("particles*.mrcs"), *folder.glob("particles*/**/*.mrcs")]
    return [it for it in stacks if not output.is_edited(it.relative_to(folder).as_posix())]


def _changes(before: dict[str, Any], after: dict[str, Any]) -> str:
    names = [name for name in before | after if before.get(name) != after.get(name)]
    changes = (f"{name} {as_text(after.get(name)) or 'unset'}" for name in names)
    return ", ".join(changes) or "its inputs"
