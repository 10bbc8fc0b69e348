"""Hand edits in a folder of picks. `<name>.star` has them applied; `.edits/` has them alone."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from napari_spem.data import Junk, Picks
from napari_spem.io.files import drafting, exists
from napari_spem.io.identity import digest
from napari_spem.io.junk import read_junk, read_painting, write_painting
from napari_spem.io.picks import read_picks, write_picks
from napari_spem.jobs.folder import OutputFolder
from napari_spem.jobs.history import stored_section
from napari_spem.jobs.records import Record
from napari_spem.kinds.inputs import edits_path, painting_path
from napari_spem.kinds.micrograph_outputs import JUNK_FILES
from napari_spem.steps.edits import SAME_PLACE_PX, marked, with_edits
from napari_spem.steps.junk import is_hidden


def read_with_edits(folder: Path, name: str) -> Picks:
    """A micrograph's picks, if it has any, and those that a person deleted."""
    path = folder / f"{name}.star"
    picks = read_picks(path) if path.exists() else Picks.from_columns({}, None)
    edits = edits_path(folder, name)
    return with_edits(picks, read_picks(edits), SAME_PLACE_PX) if edits.exists() else picks


def stored_junk(folder: Path, name: str, shape: tuple[int, ...] | None = None) -> Junk | None:
    """The mask that a micrograph was picked with, and its painting.

    Where there is none, it is a blank one if the micrograph's (height, width) is given.
    """
    junk, file = Junk.blank(shape) if shape else None, folder / JUNK_FILES.file_of(name)
    if exists(file) and exists(folder / f"{name}.star"):
        found = read_junk(file)
        # That of a micrograph which has since been replaced would lie askew.
        if not junk or found.found.pixels.shape == junk.found.pixels.shape:
            junk = found
    if junk and exists(painting := painting_path(folder, name)):
        return junk.with_painting(read_painting(painting), name)
    return junk


def read_for_editing(folder: Path, name: str, shape: tuple[int, ...]) -> Picks:
    """As `read_with_edits`, with the junk and the picks that it hides."""
    picks, junk = read_with_edits(folder, name), stored_junk(folder, name, shape)
    assert junk
    rows = picks.table
    # A pick that lies on junk and is still in the file was put there by a person.
    by_hand = marked(rows, "by_hand") | (is_hidden(rows, junk) & ~marked(rows, "deleted"))
    rows = rows.assign(by_hand=by_hand)
    if len(junk.hidden):
        rows = pd.concat([rows, junk.hidden.assign(by_hand=False)], ignore_index=True)
    return replace(picks, table=rows, junk=junk)


def save_edits(folder: Path, name: str, edits: Picks, picks: Picks) -> None:
    """Save both, even while a step runs. The edits go first: picking again mends the rest.

    The `junk` of `picks` has the painting.
    """
    write_picks(edits_path(folder, name), edits)
    if picks.junk:
        write_painting(painting_path(folder, name), picks.junk.painted)
        JUNK_FILES.store(folder, name, JUNK_FILES.content_of(picks))
    output, file = OutputFolder(folder), f"{name}.star"
    record, edited = output.journal.origin(file) if exists(folder / file) else (None, False)
    if edited:
        write_picks(folder / file, picks)  # it has edits that only it records, so it stays guarded
        return
    if record is None or record.released_job:
        record = Record("pick", stored_section(folder, "pick") if record else {})
    with drafting(folder / file) as scratch:
        write_picks(scratch, picks)
        output.adopt(replace(record, by_hand=True), {file: digest(scratch)})
