"""Single-particle electron microscopy. docs/python.md shows how to use these names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from napari_spem.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    # On first use, so that `spem --help` and napari's start do not wait for SciPy and numba.
    if name in _API_NAMES:
        return getattr(import_module("napari_spem.api"), name)
    raise AttributeError(f"module 'napari_spem' has no attribute {name!r}")


def __dir__() -> list[str]:
    return _API_NAMES


__all__ = _API_NAMES = [
    "Classes",
    "InitialModel",
    "InputError",
    "Micrograph",
    "Particles",
    "Picks",
    "Reconstruction",
    "Stack",
    "Volume",
    "align2d",
    "assign",
    "classify2d",
    "cluster",
    "compare",
    "convert",
    "correct_ctf",
    "denoise",
    "estimate_ctf",
    "extract",
    "info",
    "initial_model",
    "pick",
    "read_image",
    "read_particles",
    "read_picks",
    "reconstruct",
    "refine",
    "score",
    "segment",
    "simulate_map",
    "simulate_micrographs",
    "simulate_particles",
    "write_image",
    "write_particles",
    "write_picks",
]
