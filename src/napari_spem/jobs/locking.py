"""One writer in a folder at a time."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from napari_spem.errors import InputError
from napari_spem.io.files import check_output_folder, exists, naming_errors

LOCK_NAME = ".spem-lock"


@contextmanager
def holding(folder: Path, lock_name: str = LOCK_NAME, wait_seconds: float = 0) -> Iterator[None]:
    """Be the only writer in a folder, or raise. The system lets go if the process is killed.

    Folders that this had to make are removed again if nothing was written in them.
    """
    check_output_folder(folder)
    new = [it for it in (folder, *folder.parents) if not exists(it)]
    lock = FileLock(folder / lock_name)
    with naming_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(wait_seconds)
        except Timeout:
            raise InputError(
                f"{folder}: another command or window is writing in it; "
                "wait for that, or choose another folder"
            ) from None
    try:
        yield
    finally:
        lock.release()
        with suppress(OSError):
            if new and {it.name for it in folder.iterdir()} <= {lock_name}:
                (folder / lock_name).unlink(missing_ok=True)
                for each in new:
                    each.rmdir()
