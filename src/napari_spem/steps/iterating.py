"""Steps that go by iterations, and can be watched, stopped and carried on."""

from collections.abc import Callable, Iterator
from typing import Any, Generic, Protocol, TypeVar

from napari_spem.runtime.progress import Progress, part_of, silent

Result = TypeVar("Result")
Watch = Callable[["IterativeRun[Any]", Any], None]  # (the run, its latest iteration)


class Schedule(Protocol):
    def first_state(self) -> Any: ...
    def iterate(self, state: Any, progress: Progress) -> Iterator[Any]: ...


class IterativeRun(Generic[Result]):
    """`state` is a dataclass of arrays and numbers, and each iteration has the new one."""

    def __init__(self, schedule: Schedule) -> None:
        self._schedule, self.state = schedule, schedule.first_state()

    def finish(self, progress: Progress = silent, watch: Watch | None = None) -> Result:
        """Carry on from `state`. `watch` sees each iteration."""
        for iteration in self._schedule.iterate(self.state, part_of(progress, 0, 0.9)):
            self.state = iteration.state
            if watch:
                watch(self, iteration)
        return self.result(part_of(progress, 0.9, 1))

    @property
    def has_result(self) -> bool:
        """Whether `state` amounts to one."""
        return True

    def result(self, progress: Progress = silent) -> Result:
        """What `state` amounts to."""
        raise NotImplementedError
