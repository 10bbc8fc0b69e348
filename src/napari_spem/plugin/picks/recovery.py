"""Hand edits that have not been saved, kept so that closing napari does not lose them."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_data_path

from napari_spem.errors import InputError
from napari_spem.io.junk import read_painting, write_painting
from napari_spem.io.picks import read_picks, write_picks
from napari_spem.plugin.images import path_of_layer
from napari_spem.plugin.messages import report, tell
from napari_spem.plugin.picks.layers import PickLayers
from napari_spem.steps.edits import CLEARANCE, SAME_PLACE_PX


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


def keep_painting(picks: PickLayers, micrograph: Any) -> None:
    """Bring back the junk painted on that layer's file, and record any from now on.

    A picks file has no place for it, so saving the picks does not end this.
    """
    origin = path_of_layer(micrograph)
    if (path := _recovery_path(origin, "", ".npz")) is None:
        return
    with suppress(InputError):
        picks.table.set_painting(read_painting(path))
        tell(f"{origin.name}: the junk that you painted is back; Undo drops it")
    recorded = picks.table.painted

    def record() -> None:
        nonlocal recorded
        if picks.table.painted is not recorded:
            recorded = picks.table.painted
            try:
                write_painting(path, recorded)
            except InputError as error:
                report(f"The painted junk could not be kept: {error}")

    picks.changed.connect(record)


def _recovery_path(origin: Path, part: str, suffix: str) -> Path | None:
    """None if there is no such file. Once it has changed, the edits are to something else."""
    try:
        stamp = origin.resolve(), origin.stat().st_size, origin.stat().st_mtime_ns, part
    except OSError:
        return None
    key = hashlib.sha256(repr(stamp).encode()).hexdigest()[:16]
    return recovery_folder() / f"{origin.stem[:80]}-{key}{suffix}"


def _keep_edits(
    picks: PickLayers, origin: Path, part: str, clearance_px: float, merge: bool
) -> None:
    """Bring back those recorded for the file `origin`, and record any from now on."""
    if (path := _recovery_path(origin, part, ".star")) is None:
        return
    recorded = picks.table.edits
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
