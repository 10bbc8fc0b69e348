"""Micrographs as the microscope writes them."""

import time
from collections.abc import Iterator
from contextlib import suppress

from napari_spem.errors import InputError
from napari_spem.io.sources import Source
from napari_spem.workflow.folder import RunFolder

POLL_SECONDS = 2.0
Stamp = tuple[int, int]  # a file's size and date


class Arrivals:
    """A file has arrived once it is whole by its header and is the same at two looks in a row."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._stamps: dict[Source, Stamp] = {}
        self._whole: dict[Source, Stamp] = {}
        self.changed_at = time.monotonic()

    def look(self) -> list[Source] | None:
        """All that have arrived, if any has since the last look."""
        stamps = self._look_at_files()
        whole = {it: stamp for it, stamp in stamps.items() if self._has_arrived(it, stamp)}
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

    def _look_at_files(self) -> dict[Source, Stamp]:
        stamps = {}
        with suppress(InputError):  # an empty folder
            for source in self._folder.sources():
                with suppress(OSError):
                    status = source.path.stat()
                    stamps[source] = status.st_size, status.st_mtime_ns
        return stamps

    def _has_arrived(self, source: Source, stamp: Stamp) -> bool:
        if stamp == self._whole.get(source):
            return True
        if stamp != self._stamps.get(source):
            return False
        try:
            source.read()
        except InputError:
            return False
        return True
