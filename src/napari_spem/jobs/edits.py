"""Hand edits in a folder of picks. `<name>.star` has them applied; `.edits/` has them alone."""

from functools import partial
from pathlib import Path

from napari_spem.data import Picks
from napari_spem.io.picks import read_picks, write_picks
from napari_spem.jobs.journal import Journal, State
from napari_spem.steps.edits import with_edits

EDITS_FOLDER = ".edits"
_SAME_PLACE_PX = 0.01


def edits_path(folder: Path, name: str) -> Path:
    return folder / EDITS_FOLDER / f"{name}.star"


def read_with_edits(folder: Path, name: str) -> Picks:
    """A micrograph's picks, if it has any, and those that a person deleted."""
    path = folder / f"{name}.star"
    picks = read_picks(path) if path.exists() else Picks.from_columns({}, None)
    edits = edits_path(folder, name)
    return with_edits(picks, read_picks(edits), _SAME_PLACE_PX) if edits.exists() else picks


def save_edits(folder: Path, name: str, edits: Picks, picks: Picks) -> None:
    """The edits go first: from them the picks can be mended after a crash."""
    write_picks(edits_path(folder, name), edits)
    journal = Journal(folder)
    file = f"{name}.star"
    if journal.state(file) is State.NOT_OURS:
        write_picks(folder / file, picks)  # it has edits that only it records, so it stays guarded
    else:
        journal.write(file, partial(write_picks, picks=picks), "edited")
