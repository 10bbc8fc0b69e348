"""The kinds of input: how each is read, which files it depends on, and its Python form."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd

from napari_spem.data import Edits, Micrograph, Particles, PickerModel, Picks, Stack, Volume
from napari_spem.errors import InputError
from napari_spem.io.files import exists
from napari_spem.io.images import (
    read_micrograph,
    read_micrograph_or_stack,
    read_stack,
    read_volume,
)
from napari_spem.io.junk import read_painting
from napari_spem.io.particles import read_particles, stack_paths
from napari_spem.io.pick_files import PickFiles
from napari_spem.io.picks import read_picks
from napari_spem.io.sources import Source
from napari_spem.io.star import read_rows
from napari_spem.kinds.models import read_model
from napari_spem.results import UNRESOLVED, HalfMaps
from napari_spem.tables import numbers

EDITS_FOLDER = ".edits"


class Paired(Protocol):
    """An input that has a part for each micrograph."""

    def has(self, source: Source) -> bool: ...
    def files(self, source: Source) -> list[Path]: ...
    def read(self, source: Source) -> Any: ...
    def without_micrograph(self) -> list[str]: ...


@dataclass(frozen=True, eq=False)
class Kind:
    """A kind of input. Micrographs are read from a `Source`, and the others from paths."""

    name: str
    python_type: str  # as the public functions annotate it
    python_help: str
    accept: Callable[[Any], Any]  # what such a function was given -> what the step takes
    read: Callable[..., Any] = lambda *_: None
    named_files: Callable[[Any], list[Path]] | None = None  # those that what was read names
    pair: Callable[[Path, Sequence[Source]], Paired] | None = None  # in place of `read`
    path_count: int | None = 1  # None is any number
    from_nearest_step: bool = True  # in a recipe, unless the recipe names another


class _EditFiles:
    """A person's edits to picks and to the junk mask, which lie in the picks' own folder."""

    def __init__(self, folder: Path, _: Sequence[Source]) -> None:
        self._folder = folder

    def has(self, source: Source) -> bool:
        return True

    def files(self, source: Source) -> list[Path]:
        paths = edits_path(self._folder, source.name), painting_path(self._folder, source.name)
        return [path for path in paths if exists(source.reach(path))]

    def read(self, source: Source) -> Edits:
        return read_edits(source.reach(self._folder), source.name)

    def without_micrograph(self) -> list[str]:
        return []


def edits_path(folder: Path, name: str) -> Path:
    return folder / EDITS_FOLDER / f"{name}.star"


def painting_path(folder: Path, name: str) -> Path:
    return folder / EDITS_FOLDER / f"{name}.npz"


def read_edits(folder: Path, name: str) -> Edits:
    """Read a micrograph's edits from a folder of picks."""
    picks, painting = edits_path(folder, name), painting_path(folder, name)
    return Edits(
        read_picks(picks) if exists(picks) else None,
        read_painting(painting) if exists(painting) else None,
    )


def _is_path(given: Any) -> bool:
    return isinstance(given, str | PathLike)


def _accept_micrograph(given: Any) -> Micrograph:
    if _is_path(given):
        return read_micrograph(given)
    if isinstance(given, np.ndarray) and given.ndim == 2:
        return Micrograph(given, None)
    if isinstance(given, Micrograph):
        return given
    raise InputError(f"a micrograph is one 2D image or its path, not this {type(given).__name__}")


def _accept_image(given: Any) -> Micrograph | Stack:
    if _is_path(given):
        return read_micrograph_or_stack(given)
    if isinstance(given, np.ndarray) and given.ndim == 3:
        return Stack(given, None)
    return given if isinstance(given, Stack) else _accept_micrograph(given)


def _read_image(source: Source) -> Micrograph | Stack:
    image = read_micrograph_or_stack(source.reach(source.path))
    return replace(image, pixel_size=source.pixel_size or image.pixel_size)


def _accept_picks(given: Any) -> Picks:
    if _is_path(given):
        return read_picks(given)
    if isinstance(given, Picks):
        return given
    return Picks.from_columns(pd.DataFrame(given, columns=["x", "y"]), None)


def _accepting(what: str, own_type: type, read: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def accept(given: Any) -> Any:
        if isinstance(given, own_type):
            return given
        if not _is_path(given):
            wanted = f"a {own_type.__name__} or its path"
            raise InputError(f"{what} is {wanted}, not this {type(given).__name__}")
        return read(given)

    return accept


_accept_map = _accepting("a map", Volume, read_volume)


def _accept_half_maps(given: Any) -> HalfMaps:
    if hasattr(given, "halves"):
        return HalfMaps(given.halves, given.map)
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise InputError("give two half maps, or the result of refine or reconstruct")
    first, second = (_read_half(it) if _is_path(it) else _accept_map(it) for it in given)
    return HalfMaps((first, second))


def read_half_maps(first: Path, second: Path, whole: Path | None = None) -> HalfMaps:
    return HalfMaps((_read_half(first), _read_half(second)), read_volume(whole) if whole else None)


def _read_half(path: str | PathLike[str]) -> Volume:
    half, fsc = read_volume(path), Path(path).with_name("fsc.star")
    # Version 0.3.0 did not mark its half maps, but said there if they had gained nothing.
    if half.shared_resolution is None and Path(path).name in ("half1.mrc", "half2.mrc"):
        label = "rlnFinalResolution"
        with suppress(InputError):
            if (numbers(read_rows(fsc, label), label, fsc) >= UNRESOLVED).any():
                return replace(half, shared_resolution=0)
    return half


MICROGRAPHS = Kind(
    "micrographs",
    "MicrographLike",
    "A micrograph, its path, or a (y, x) array together with `pixel_size`.",
    _accept_micrograph,
    Source.read,
    path_count=None,
)
IMAGES = Kind(
    "images",
    "MicrographLike | Stack",
    "A micrograph or a stack, its path, or a (y, x) or (n, y, x) array.",
    _accept_image,
    _read_image,
    path_count=None,
)
# Not `MICROGRAPHS`, because a CTF must not be fitted to them, nor particles cut from them.
DENOISED = replace(MICROGRAPHS, name="denoised micrographs")
# A step never sees these: each micrograph comes with its row as metadata.
CTFS = Kind(
    "CTFs",
    "CtfEstimate | SimulatedMicrograph",
    "The micrograph's CTF, as `estimate_ctf` gives it.",
    lambda given: given.metadata,
)
PICKS = Kind(
    "picks",
    "Picks | np.ndarray | PathLike",
    "Picks, their file, or (n, 2) points as (x, y) in pixels.",
    _accept_picks,
    pair=PickFiles,
)
EDITS = replace(PICKS, name="edits", pair=_EditFiles, from_nearest_step=False)
TEMPLATES = Kind(
    "templates",
    "Stack | PathLike",
    "Centred, protein-bright templates of any box and pixel size, in place of learnt ones.",
    _accepting("a set of templates", Stack, read_stack),
    read_stack,
    from_nearest_step=False,
)
MODEL = Kind(
    "model",
    "PickerModel | PathLike",
    "A taught picker from `train`, or its file.",
    _accepting("a model", PickerModel, read_model),
    read_model,
)
PARTICLES = Kind(
    "particles",
    "Particles | PathLike",
    "Protein-bright particles, or their STAR or cryoSPARC file, or a bare stack.",
    _accepting("a set of particles", Particles, read_particles),
    read_particles,
    stack_paths,
)
MAP = Kind(
    "map", "Volume | PathLike", "A map, of any box and pixel size.", _accept_map, read_volume
)
MASK = replace(
    MAP,
    name="mask",
    python_help="A soft mask from 0 to 1, in place of the automatic one.",
    from_nearest_step=False,
)
HALF_MAPS = Kind(
    "half maps",
    "Reconstruction | tuple[Volume | PathLike, Volume | PathLike]",
    "What `refine` or `reconstruct` gave, or two unmasked, unfiltered half maps.",
    _accept_half_maps,
    read_half_maps,
    path_count=2,
)
