"""Hand edits that have not been saved, kept so that closing napari does not lose them."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_data_path

from napari_spem.errors import InputError
from napari_spem.io.picks import read_picks, write_picks
from napari_spem.plugin.images import path_of_layer
from napari_spem.plugin.messages import report, tell
from napari_spem.plugin.picks.layers import PickLayers
from napari_spem.steps.edits import CLEARANCE

SAME_PLACE_PX = 0.01


def recovery_folder() -> Path:
    return user_data_path("napari-spem", appauthor=False) / "unsaved edits"


def keep_edits_of_file(picks: PickLayers, path: Path, part: str) -> None:
    """For the picks of a file. `part` names one micrograph of a file that has many."""
    _keep_edits(picks, path, part, SAME_PLACE_PX, merge=False)


def keep_edits_on_micrograph(
    picks: PickLayers, micrograph: Any, diameter_px: float, part: str = ""
) -> None:
    """For picks that were made on that layer. `part` tells a second set from the first."""
    _keep_edits(picks, path_of_layer(micrograph), part, CLEARANCE * diameter_px, merge=True)


def _keep_edits(
    picks: PickLayers, origin: Path, part: str, clearance_px: float, merge: bool
) -> None:
    """Bring back those recorded for the file `origin`, and record any from now on.

    Once that file has changed, the edits are to something else.
    """
    try:
        stamp = origin.resolve(), origin.stat().st_size, origin.stat().st_mtime_ns, part
    except OSError:
        return
    key = hashlib.sha256(repr(stamp).encode()).hexdigest()[:16]
    path, recorded = recovery_folder() / f"{origin.stem[:80]}-{key}.star", picks.table.edits
    untouched = recorded.table

    def record() -> None:
        nonlocal recorded
        edits = picks.table.edits
        if edits.table.equals(recorded.table):
            return
        recorded = edits
        try:
            if edits.table.equals(untouched):
                forget()
            else:
                write_picks(path, edits)
        except InputError as error:
            report(f"Save these picks, as the edits could not be kept: {error}")

    def forget() -> None:
        with suppress(OSError):
            path.unlink()

    picks.changed.connect(record)
    picks.saved.connect(forget)
    with suppress(InputError):
        picks.table.restore(read_picks(path), clearance_px, merge)
        picks.refresh()
        tell(f"{origin.name}: your unsaved edits are back; Undo drops them")
