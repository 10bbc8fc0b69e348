"""Progress and cancellation without Qt."""

from collections.abc import Callable

Progress = Callable[[float, float], None]
"""Called with (done, total). It may raise, which cancels the work."""


def silent(done: float, total: float) -> None:
    """Report nothing and never cancel."""


def part_of(progress: Progress, start: float, stop: float) -> Progress:
    """Progress for a stage that fills the share from `start` to `stop` of the whole."""
    return lambda done, total: progress(start + (stop - start) * done / total, 1.0)
