"""A run's results, read back as the steps gave them."""

from pathlib import Path

import pandas as pd

from napari_spem.batch.workflow.folder import RunFolder
from napari_spem.data import Particles
from napari_spem.io.images import read_stack, read_volume
from napari_spem.io.particles import read_particles
from napari_spem.io.star import find_block, read_star
from napari_spem.steps.classes import CLASS_LABELS, Classes
from napari_spem.steps.maps import UNRESOLVED, Reconstruction
from napari_spem.steps.refine import InitialModel
from napari_spem.tables import numbers


def read_result(run: RunFolder, step: str) -> Particles | Classes | InitialModel | Reconstruction:
    """Of extraction or a later step."""
    folder = run / step
    particles = read_particles(folder / "particles.star")
    if step == "extract":
        return particles
    if step == "classify2d":
        table = _numbers(folder / "classes.star", "rlnClassNumber", CLASS_LABELS)
        table = table.astype(dict.fromkeys(CLASS_LABELS[:2], int))
        table[CLASS_LABELS[2]] = table[CLASS_LABELS[2]].where(table[CLASS_LABELS[2]] > 0)
        return Classes(particles, read_stack(folder / "classes.mrcs"), table)
    whole, filtered = (read_volume(folder / f"{name}.mrc") for name in ("map", "filtered"))
    if step == "initial_model":
        return InitialModel(particles, whole, filtered, None)
    first, second, mask = (read_volume(folder / f"{it}.mrc") for it in ("half1", "half2", "mask"))
    general = _numbers(folder / "fsc.star", "rlnFinalResolution").iloc[0]
    return Reconstruction(
        particles,
        whole,
        (first, second),
        filtered,
        mask,
        _numbers(folder / "fsc.star", "rlnSpectralIndex"),
        general.rlnFinalResolution if general.rlnFinalResolution < UNRESOLVED else None,
        general.rlnBfactorUsedForSharpening,
    )


def _numbers(path: Path, having: str, labels: list[str] | None = None) -> pd.DataFrame:
    block = find_block(read_star(path), having, path)
    return pd.DataFrame({label: numbers(block, label, path) for label in labels or block})
