"""Particles as RELION keeps them: a STAR file that points into stacks."""

from pathlib import Path

from napari_spem.data import Particles, Stack
from napari_spem.io.files import path_for_relion
from napari_spem.io.mrc import write_mrc
from napari_spem.io.star import write_star


def write_particles(path: Path, particles: Particles) -> None:
    """Write the STAR file `path`, and the images as one stack beside it."""
    stack = path.with_suffix(".mrcs")
    write_mrc(stack, Stack(particles.images, particles.pixel_size))
    table = particles.table.assign(rlnImageName=image_names(stack, len(particles)))
    write_star(path, {"optics": particles.optics, "particles": table})


def image_names(stack: Path, count: int) -> list[str]:
    name = path_for_relion(stack)
    return [f"{number:06d}@{name}" for number in range(1, count + 1)]
