"""A run's results, read back as the steps gave them."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from napari_spem.data import Particles
from napari_spem.io.images import read_stack, read_volume
from napari_spem.io.particles import read_particles
from napari_spem.io.star import find_block, read_star
from napari_spem.steps.classes import CLASS_LABELS, Classes
from napari_spem.steps.maps import UNRESOLVED, Reconstruction
from napari_spem.steps.refine import InitialModel
from napari_spem.tables import numbers
from napari_spem.workflow.folder import RunFolder


def read_result(run: RunFolder, step: str) -> Particles | Classes | InitialModel | Reconstruction:
    """Of extraction or a later step."""
    folder = run / step
    particles = read_particles(folder / "particles.star")
    if step == "extract":
        return particles
    if step == "classify2d":
        return _classes(folder, particles)
    if step == "initial_model":
        whole, filtered = read_volume(folder / "map.mrc"), read_volume(folder / "filtered.mrc")
        return InitialModel(particles, whole, filtered, None)
    return _reconstruction(folder, particles)


def _classes(folder: Path, particles: Particles) -> Classes:
    star = folder / "classes.star"
    block = find_block(read_star(star), "rlnClassNumber", star)
    table = _as_numbers(block, CLASS_LABELS, star)
    table = table.astype({"rlnClassNumber": int, "spemParticleCount": int})
    resolutions = table.rlnEstimatedResolution  # 0 in the file where there is none
    table = table.assign(rlnEstimatedResolution=resolutions.where(resolutions > 0))
    return Classes(particles, read_stack(folder / "classes.mrcs"), table)


def _reconstruction(folder: Path, particles: Particles) -> Reconstruction:
    star = folder / "fsc.star"
    blocks = read_star(star)
    fsc = find_block(blocks, "rlnSpectralIndex", star)
    general = find_block(blocks, "rlnFinalResolution", star)
    resolution = numbers(general, "rlnFinalResolution", star)[0]
    return Reconstruction(
        particles,
        read_volume(folder / "map.mrc"),
        (read_volume(folder / "half1.mrc"), read_volume(folder / "half2.mrc")),
        read_volume(folder / "filtered.mrc"),
        read_volume(folder / "mask.mrc"),
        _as_numbers(fsc, fsc.columns, star),
        resolution if resolution < UNRESOLVED else None,
        numbers(general, "rlnBfactorUsedForSharpening", star)[0],
    )


def _as_numbers(block: pd.DataFrame, labels: Iterable[str], path: Path) -> pd.DataFrame:
    return pd.DataFrame({label: numbers(block, label, path) for label in labels})
