"""Sharing a step's early stages among the settings of a sweep."""

from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass
from typing import TypeVar

from napari_spem.runtime.cache import SharedCache
from napari_spem.steps.parameters import Parameters

Result = TypeVar("Result")


@dataclass(frozen=True)
class StageCache:
    shared: SharedCache | None = None  # None keeps nothing

    def get(
        self,
        stage: Hashable,
        parameters: Parameters,
        compute: Callable[[], Result],
        ignoring: Collection[str] = (),
    ) -> Result:
        """Compute once for all the settings that differ only in the options `ignoring`.

        So an option that nobody has thought about redoes every stage.
        """
        if self.shared is None:
            return compute()
        return self.shared.get((stage, parameters.model_dump_json(exclude=set(ignoring))), compute)


NO_CACHE = StageCache()
