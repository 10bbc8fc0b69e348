"""Hand edits that have not been saved, kept so that closing napari does not lose them."""

import hashlib
from contextlib import suppress
from pathlib import Path

from platformdirs import user_data_path

from napari_spem.errors import InputError
from napari_spem.io.picks import read_picks, write_picks
from napari_spem.plugin.messages import report, tell
from napari_spem.plugin.picks.layers import PickLayers


def recovery_folder() -> Path:
    return user_data_path("napari-spem", appauthor=False) / "unsaved edits"


def keep_unsaved_edits(
    picks: PickLayers, origin: Path, clearance_px: float, part: str = ""
) -> None:
    """Bring back those made to the picks of `origin`, and record any from now on.

    `origin` is the picks file, or the micrograph that was picked. Once it has changed, the edits
    are to something else. `part` names one micrograph of a file that has many.
    """
    try:
        stamp = origin.resolve(), origin.stat().st_size, origin.stat().st_mtime_ns, part
    except OSError:
        return
    key = hashlib.sha256(repr(stamp).encode()).hexdigest()[:16]
    path, recorded = recovery_folder() / f"{origin.stem[:80]}-{key}.star", picks.table.edits
    in_file = recorded.table

    def record() -> None:
        nonlocal recorded
        if not (edits := picks.table.edits).table.equals(recorded.table):
            recorded = edits
            try:
                forget() if edits.table.equals(in_file) else write_picks(path, edits)
            except InputError as error:
                report(f"Save these picks, as the edits could not be kept: {error}")

    def forget() -> None:
        with suppress(OSError):
            path.unlink()

    picks.changed.connect(record)
    picks.saved.connect(forget)
    with suppress(InputError):
        picks.table.restore(read_picks(path), clearance_px)
        picks.refresh()
        tell(f"{origin.name}: your unsaved edits are back; Undo drops them")
