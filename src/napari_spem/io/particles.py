"""Particles as RELION keeps them: a STAR file that points into stacks."""

import re
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_spem.data import CORRECTION_LABEL, Particles, Stack
from napari_spem.errors import InputError
from napari_spem.io.files import (
    IMAGE_SUFFIXES,
    JOURNAL_NAME,
    exists,
    naming_errors,
    path_for_relion,
    same_file,
    split_suffix,
)
from napari_spem.io.images import read_stack
from napari_spem.io.mrc import write_mrc
from napari_spem.io.stack_files import StackFile, binding_lines, find_stacks, read_bindings
from napari_spem.io.star import find_block, read_star, write_star
from napari_spem.io.tables import Blocks, read_table
from napari_spem.lazy_arrays import DerivedImages, LazyArray
from napari_spem.tables import numbers, split_optics

_IMAGE_NAME = re.compile(r"^(?:(\d{1,9})@)?(.*)$", re.MULTILINE)
_HEAD_BYTES = 2**18
_PLACE_LABELS = ["rlnCoordinateX", "rlnCoordinateY"]


class StackedImages(LazyArray):
    """(n, box, box) images that lie in several stacks, read only when they are indexed."""

    def __init__(
        self,
        stacks: list[Stack],
        files: list[StackFile],
        stack_of: np.ndarray,
        index_in: np.ndarray,
    ) -> None:
        self.files = files
        self.stacks, self._stack_of, self._index_in = stacks, stack_of, index_in
        super().__init__((len(stack_of), *stacks[0].pixels.shape[1:]))

    def __getitem__(self, key: Any) -> np.ndarray:
        """One image, or several by a slice, indices or a mask."""
        stack_of, index_in = np.atleast_1d(self._stack_of[key], self._index_in[key])
        used = np.unique(stack_of)
        for stack in used:
            self.files[stack].check_unchanged()
        if len(used) == 1:
            images = np.asarray(self.stacks[used[0]].pixels[index_in], np.float32)
        else:
            images = np.empty((len(stack_of), *self.shape[1:]), np.float32)
            for stack in used:
                images[stack_of == stack] = self.stacks[stack].pixels[index_in[stack_of == stack]]
        return images[0] if np.isscalar(key) else images

    def names(self) -> list[str]:
        paths = [path_for_relion(file.path) for file in self.files]
        rows = zip(self._index_in.tolist(), self._stack_of.tolist(), strict=True)
        return [f"{index + 1:06d}@{paths[stack]}" for index, stack in rows]


def read_particles(path: str | PathLike[str]) -> Particles:
    """Open particles. The stacks' headers are checked now, and images are read on demand.

    Parameters
    ----------
    path : PathLike
        A STAR or cryoSPARC table, or a bare stack.

    Returns
    -------
    Particles
        `images` as (n, box, box), and RELION's `table` and `optics`, whose values stay text.

    Examples
    --------
    >>> import napari_spem as spem
    >>> spem.write_particles("made.star", spem.simulate_particles(count=10, box=32))
    >>> spem.read_particles("made.star").images[:3].shape
    (3, 32, 32)
    """
    path = Path(path)
    if split_suffix(path)[1] not in IMAGE_SUFFIXES:
        return particles_in(read_table(path), path)
    names = image_names(path, len(read_stack(path).pixels))
    return particles_in({"": pd.DataFrame({"rlnImageName": names})}, path)


def particles_in(blocks: Blocks, path: Path) -> Particles:
    """Those of a table that has been read from `path`."""
    table = find_block(blocks, "rlnImageName", path)
    if table.empty:
        raise InputError(f"{path}: lists no particles")
    images = _open_images(table.rlnImageName, path)
    if exists(path.with_name(JOURNAL_NAME)) and not read_bindings(path):
        _check_against_extraction(table, images, path)
    optics = blocks.get("optics")
    if optics is None or "rlnOpticsGroup" not in table:
        table, optics = split_optics(table.assign(**_older_optics(table, images, path)))
    noted = {stack.metadata.get(CORRECTION_LABEL) for stack in images.stacks} - {None}
    if noted and CORRECTION_LABEL not in optics:
        optics = optics.assign(**{CORRECTION_LABEL: noted.pop()})
    particles = Particles(images, table, optics, str(path))
    numbers(particles.rows, "rlnImagePixelSize", path)  # 0 where it is unknown
    return particles


def write_particles(path: str | PathLike[str], particles: Particles) -> None:
    """Write particles as a STAR file, and one stack of the same name beside it.

    Parameters
    ----------
    path : PathLike
        The table. It names the stack from the working folder, as RELION expects.
    particles : Particles
        Every column is kept.

    Examples
    --------
    >>> import napari_spem as spem
    >>> spem.write_particles("made.star", spem.simulate_particles(count=10, box=32))
    >>> spem.read_particles("made.star").table.rlnImageName[0]
    '000001@made.mrcs'
    """
    stack = Path(path).with_suffix(".mrcs")
    if Path(path).suffix.lower() == stack.suffix:
        raise InputError(f"{path}: that is the name of the stack; name the table .star")
    if any(same_file(stack, source) for source in stack_paths(particles)):
        raise InputError(f"{stack}: these particles are read from it; choose another name")
    write_mrc(stack, as_stack(particles))
    write_particle_table(Path(path), named_in(particles, stack), [StackFile.of(stack)])


def write_particle_table(path: Path, particles: Particles, stacks: Sequence[StackFile]) -> None:
    """Write the tables as they are, bound to the stacks that their rows name."""
    blocks = {"optics": particles.optics, "particles": particles.table}
    write_star(path, blocks, binding_lines(path, stacks))


def write_rows_of_stacks(path: Path, particles: Particles, kept: Any = slice(None)) -> None:
    """Write the `kept` rows of particles that were read from stacks, which are not copied."""
    assert isinstance(particles.images, StackedImages)
    table = particles.table.assign(rlnImageName=particles.images.names())[kept]
    write_particle_table(path, replace(particles, table=table), particles.images.files)


def repoint_table(path: Path, target: Path | None = None) -> None:
    """Make a table name its stacks from the working folder, as RELION expects.

    It is written only if that changes it, or else to `target`. Its `digest` stays the same.
    """
    bound = list(read_bindings(path))
    if bound and not target and bound == [_name(it) for it in find_stacks(bound, path)]:
        return
    blocks = read_star(path)
    table = find_block(blocks, "rlnImageName", path)
    images = _open_images(table.rlnImageName, path)
    names = images.names()
    if target or names != table.rlnImageName.tolist():
        table["rlnImageName"] = names
        write_star(target or path, blocks, binding_lines(target or path, images.files))


def holds_particles(path: Path) -> bool:
    """Whether a table lists particles, by its labels alone."""
    with naming_errors(path), path.open("rb") as file:
        head = file.read(_HEAD_BYTES).lower()
    return b"rlnimagename" in head or b"'blob/path'" in head


def stack_paths(particles: Particles) -> list[Path]:
    """The files that the images are read from."""
    images = particles.images
    while isinstance(images, DerivedImages):
        images = images.source
    return [file.path for file in images.files] if isinstance(images, StackedImages) else []


def as_stack(particles: Particles) -> Stack:
    """The images, marked with the CTF correction that they have had."""
    noted = particles.optics.filter([CORRECTION_LABEL]).iloc[0].to_dict()
    return Stack(particles.images, particles.pixel_size, particles.name, noted)


def named_in(particles: Particles, stack: Path) -> Particles:
    """The same rows, pointing at the images of `stack` in order."""
    names = image_names(stack, len(particles))
    return replace(particles, table=particles.table.assign(rlnImageName=names))


def image_names(stack: Path, count: int) -> list[str]:
    name = path_for_relion(stack)
    return [f"{number:06d}@{name}" for number in range(1, count + 1)]


def _open_images(names: pd.Series, star: Path) -> StackedImages:
    parts = _IMAGE_NAME.findall("\n".join(names.str.replace("\n", " ")))
    stack_of, stack_names = pd.factorize(np.array([file for _, file in parts], object))
    index_in = np.array([int(number or 1) for number, _ in parts]) - 1
    files = find_stacks(stack_names.tolist(), star)
    stacks = [read_stack(_name(file)) for file in files]
    boxes = sorted({stack.pixels.shape[1:] for stack in stacks})
    if len(boxes) > 1 or boxes[0][0] != boxes[0][1]:
        listed = " and ".join(f"{width} × {height}" for height, width in boxes)
        raise InputError(f"{star}: particles must share one square box, and these are {listed}")
    lengths = np.array([len(stack.pixels) for stack in stacks])[stack_of]
    beyond = np.flatnonzero((index_in < 0) | (index_in >= lengths))
    if len(beyond):
        row = beyond[0]
        raise InputError(
            f"{star}: {names.iloc[row]} is not among that stack's {lengths[row]:,} images"
        )
    return StackedImages(stacks, files, stack_of, index_in)


def _name(file: StackFile) -> str:
    return path_for_relion(file.path)


def _older_optics(table: pd.DataFrame, images: StackedImages, path: Path) -> dict[str, Any]:
    """Before version 3.1, RELION gave the pixel size by the detector's and the magnification."""
    pixel_size: Any = numbers(table, "rlnImagePixelSize", path, images.stacks[0].pixel_size or 0)
    if {"rlnDetectorPixelSize", "rlnMagnification"} <= set(table):
        magnification = np.maximum(numbers(table, "rlnMagnification", path), 1)
        pixel_size = 1e4 * numbers(table, "rlnDetectorPixelSize", path) / magnification
    return {
        "rlnImagePixelSize": pixel_size,
        "rlnImageSize": images.shape[1],
        "rlnImageDimensionality": 2,
    }


def _check_against_extraction(table: pd.DataFrame, images: StackedImages, path: Path) -> None:
    """Refuse a step's unbound table whose stacks `extract` has since filled with other particles.

    Version 0.3.0 bound no table. But extraction lists where it cut each image, and that list is
    replaced along with the stacks.
    """
    folders = (it.parent for it in images.files[0].path.parents if it.name == "particles")
    lists = (it / "particles.star" for it in folders if exists(it / JOURNAL_NAME))
    extraction = next(filter(exists, lists), path)
    if path.name != "particles.star" or same_file(extraction, path):
        return
    if not set(_PLACE_LABELS) <= set(table):
        return
    try:
        rows = find_block(read_star(extraction), "rlnImageName", extraction)
        own_names = _open_images(rows.rlnImageName, extraction).names()
        cut_at = np.column_stack([numbers(rows, label, extraction) for label in _PLACE_LABELS])
    except InputError:  # then it says nothing of these stacks
        return
    places = pd.DataFrame(cut_at, own_names).groupby(level=0).first().reindex(images.names())
    listed = np.column_stack([numbers(table, label, path) for label in _PLACE_LABELS])
    if len(moved := np.flatnonzero((np.abs(places.to_numpy() - listed) > 1).any(1))):
        raise InputError(
            f"{path}: {table.rlnImageName.iloc[moved[0]]} is another particle in {extraction}, so "
            "that stack was extracted again since; make this table again"
        )
