"""Particles as RELION keeps them: a STAR file that points into stacks."""

import re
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
    exists,
    locate,
    path_for_relion,
    same_file,
    split_suffix,
)
from napari_spem.io.images import read_stack
from napari_spem.io.mrc import write_mrc
from napari_spem.io.star import find_block, write_star
from napari_spem.io.tables import Blocks, read_table
from napari_spem.lazy_arrays import DerivedImages, LazyArray
from napari_spem.tables import numbers, split_optics

_IMAGE_NAME = re.compile(r"^(?:(\d{1,9})@)?(.*)$", re.MULTILINE)


class StackedImages(LazyArray):
    """(n, box, box) images that lie in several stacks, read only when they are indexed."""

    def __init__(self, stacks: list[Stack], stack_of: np.ndarray, index_in: np.ndarray) -> None:
        self.stacks, self._stack_of, self._index_in = stacks, stack_of, index_in
        super().__init__((len(stack_of), *stacks[0].pixels.shape[1:]))

    def __getitem__(self, key: Any) -> np.ndarray:
        """One image, or several by a slice, indices or a mask."""
        stack_of, index_in = np.atleast_1d(self._stack_of[key], self._index_in[key])
        used = np.unique(stack_of)
        if len(used) == 1:
            images = np.asarray(self.stacks[used[0]].pixels[index_in], np.float32)
        else:
            images = np.empty((len(stack_of), *self.shape[1:]), np.float32)
            for stack in used:
                images[stack_of == stack] = self.stacks[stack].pixels[index_in[stack_of == stack]]
        return images[0] if np.isscalar(key) else images

    def names(self) -> list[str]:
        paths = [path_for_relion(Path(stack.name)) for stack in self.stacks]
        rows = zip(self._index_in.tolist(), self._stack_of.tolist(), strict=True)
        return [f"{index + 1:06d}@{paths[stack]}" for index, stack in rows]


def read_particles(path: str | PathLike[str]) -> Particles:
    """A table or a bare stack. Headers are checked now, and images read on demand."""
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
    """Write the STAR file `path`, and the images as one stack of the same name beside it."""
    stack = Path(path).with_suffix(".mrcs")
    if Path(path).suffix.lower() == stack.suffix:
        raise InputError(f"{path}: that is the name of the stack; name the table .star")
    if any(same_file(stack, source) for source in stack_paths(particles)):
        raise InputError(f"{stack}: these particles are read from it; choose another name")
    write_mrc(stack, as_stack(particles))
    write_particle_table(Path(path), named_in(particles, stack))


def write_particle_table(path: Path, particles: Particles) -> None:
    write_star(path, {"optics": particles.optics, "particles": particles.table})


def stack_paths(particles: Particles) -> list[Path]:
    """The files that the images are read from."""
    images = particles.images
    while isinstance(images, DerivedImages):
        images = images.source
    if not isinstance(images, StackedImages):
        return []
    return [Path(stack.name) for stack in images.stacks]


def with_paths_from_here(particles: Particles) -> Particles:
    """The same rows, naming their stacks from the working folder, as RELION expects."""
    if not isinstance(particles.images, StackedImages):
        return particles
    return replace(particles, table=particles.table.assign(rlnImageName=particles.images.names()))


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
    stack_of, files = pd.factorize(np.array([file for _, file in parts], object))
    index_in = np.array([int(number or 1) for number, _ in parts]) - 1
    paths = [locate(file, star) for file in files]
    if missing := [path for path in paths if not exists(path)]:
        others = f" and {len(missing) - 1:,} more" if len(missing) > 1 else ""
        raise InputError(f"{star}: cannot find the stack {missing[0]}{others}")
    stacks = [read_stack(path) for path in paths]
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
    return StackedImages(stacks, stack_of, index_in)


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
