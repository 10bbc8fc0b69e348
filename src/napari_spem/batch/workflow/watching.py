"""Micrographs as the microscope writes them."""

import time
from collections.abc import Iterator
from contextlib import suppress

from napari_spem.batch.sources import Source
from napari_spem.batch.workflow.folder import RunFolder
from napari_spem.errors import InputError

POLL_SECONDS = 2.0


class Arrivals:
    """A file has arrived once it is whole by its header and is the same at two looks in a row."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._stamps: dict[Source, tuple[int, int]] = {}
        self._whole: dict[Source, tuple[int, int]] = {}
        self.changed_at = time.monotonic()

    def look(self) -> list[Source] | None:
        """All that have arrived, if any has since the last look."""
        stamps, whole = {}, {}
        with suppress(InputError):  # an empty folder
            for source in self._folder.sources():
                with suppress(OSError, InputError):
                    status = source.path.stat()
                    stamps[source] = stamp = status.st_size, status.st_mtime_ns
                    if stamp == self._whole.get(source) or (
                        stamp == self._stamps.get(source) and source.read()
                    ):
                        whole[source] = stamp
        new = whole.items() - self._whole.items()
        if new or stamps != self._stamps:
            self.changed_at = time.monotonic()
        self._stamps, self._whole = stamps, whole
        return list(whole) if new else None

    def until_quiet(self, seconds: float) -> Iterator[list[Source]]:
        """Each result of `look`, until nothing has changed for that long."""
        while True:
            if arrived := self.look():
                yield arrived
            elif time.monotonic() - self.changed_at > max(seconds, POLL_SECONDS / 2):
                return
            time.sleep(POLL_SECONDS)
