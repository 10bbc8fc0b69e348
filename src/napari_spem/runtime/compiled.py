"""Loops that numba compiles."""

from collections.abc import Callable
from typing import Any

from numba import njit


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile a function with those options of `njit`, to run without the GIL.

    The code is kept in `NUMBA_CACHE_DIR`, beside the source, or in the user's cache folder. If none
    can be written, each process compiles anew: others could plant code in a temporary folder.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return njit(nogil=True, cache=True, **options)(function)
        except RuntimeError:  # numba found no folder to write to
            return njit(nogil=True, **options)(function)

    return decorate
