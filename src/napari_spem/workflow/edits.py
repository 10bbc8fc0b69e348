"""Hand edits in a folder of picks. `<name>.star` has them applied; `.edits/` has them alone."""

from dataclasses import replace
from pathlib import Path

from napari_spem.data import Picks
from napari_spem.io.files import drafting, exists
from napari_spem.io.identity import digest
from napari_spem.io.picks import read_picks, write_picks
from napari_spem.jobs.folder import OutputFolder
from napari_spem.jobs.records import Record
from napari_spem.kinds.inputs import edits_path
from napari_spem.steps.edits import with_edits

_SAME_PLACE_PX = 0.01


def read_with_edits(folder: Path, name: str) -> Picks:
    """A micrograph's picks, if it has any, and those that a person deleted."""
    path = folder / f"{name}.star"
    picks = read_picks(path) if path.exists() else Picks.from_columns({}, None)
    edits = edits_path(folder, name)
    return with_edits(picks, read_picks(edits), _SAME_PLACE_PX) if edits.exists() else picks


def save_edits(folder: Path, name: str, edits: Picks, picks: Picks) -> None:
    """Save both, even while a step runs. The edits go first: picking again mends the rest."""
    write_picks(edits_path(folder, name), edits)
    output, file = OutputFolder(folder), f"{name}.star"
    record, edited = output.journal.origin(file) if exists(folder / file) else (None, False)
    if edited:
        write_picks(folder / file, picks)  # it has edits that only it records, so it stays guarded
        return
    if record is None or record.released_job:
        record = Record("pick", {})
    with drafting(folder / file) as scratch:
        write_picks(scratch, picks)
        output.adopt(replace(record, by_hand=True), {file: digest(scratch)})
