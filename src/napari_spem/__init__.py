"""Single-particle electron microscopy. docs/python.md shows how to use these names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from napari_spem.catalogue import STEPS as _STEPS

if TYPE_CHECKING:
    from napari_spem.api import *


def __getattr__(name: str) -> Any:
    # On first use, so that `spem --help` and napari's start do not wait for SciPy and numba.
    if name in _API_NAMES:
        return getattr(import_module("napari_spem.api"), name)
    raise AttributeError(f"module 'napari_spem' has no attribute {name!r}")


def __dir__() -> list[str]:
    return _API_NAMES


_API_NAMES = [
    *("Micrograph", "Stack", "Volume", "Picks", "Particles", "PickerModel", "InputError"),
    *("Classes", "InitialModel", "Reconstruction", "SharpenedMap"),
    *(
        "read_image",
        "read_model",
        "read_particles",
        "read_picks",
        "write_image",
        "write_model",
        "write_particles",
        "write_picks",
    ),
    *("simulate_map", "simulate_micrographs", "simulate_particles"),
    *("compare", "convert", "info", "score"),
    *(listed.function for listed in _STEPS.values() if listed.function),
]
__all__ = _API_NAMES
