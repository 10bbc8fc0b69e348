"""The steps that can use a GPU, with it and without, on a few cores and on all."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import perf_counter

import cupy
import numpy as np
import pandas as pd
from measure import row, scratch_folder, table

import napari_spem as spem
from napari_spem.algorithms.conventions import euler_to_matrices
from napari_spem.algorithms.reconstruction.symmetry import angles_between, point_group
from napari_spem.data import ANGLE_LABELS, ORIGIN_LABELS
from napari_spem.runtime.parallel import limit_threads, thread_count

SPECIMEN = {"specimen": "asymmetric", "seed": 2027}
LAPTOP_CORES = 4


def simulate(count: int) -> tuple[spem.Particles, np.ndarray]:
    """Particles on disk with no poses, and their true rotations."""
    made = spem.simulate_particles(count=count, snr=0.1, **SPECIMEN)
    unposed = replace(made, table=made.table.drop(columns=ANGLE_LABELS + ORIGIN_LABELS))
    spem.write_particles(f"{count}.star", unposed)
    return spem.read_particles(f"{count}.star"), rotations(made)


def rotations(particles: spem.Particles) -> np.ndarray:
    return euler_to_matrices(particles.table[ANGLE_LABELS].to_numpy(float))


def error_deg(result: object, truth: np.ndarray) -> float:
    """The median error of poses, or the median angle between the views of two classmates."""
    if isinstance(result, spem.Classes):
        axes = pd.DataFrame(truth[:, 2])
        mates = axes.groupby(result.labels).shift().to_numpy()
        return float(np.nanmedian(np.degrees(np.arccos((axes.to_numpy() * mates).sum(1)))))
    found = rotations(getattr(result, "particles", result))
    return float(np.median(angles_between(found, truth, point_group("C1"))))


def compare(name: str, step: partial, particles: spem.Particles, truth: np.ndarray) -> None:
    seconds, errors = [], []
    for cores in LAPTOP_CORES, None:
        for gpu in False, True:
            with limit_threads(cores):
                start = perf_counter()
                result = step(particles, diameter=260, gpu=gpu)
                seconds.append(perf_counter() - start)
            errors.append(error_deg(result, truth))
    row(name, f"{len(particles):,}", *seconds, *errors[:2])


if __name__ == "__main__":
    with scratch_folder():
        os.environ["CUPY_CACHE_DIR"] = str(Path("kernels").absolute())  # as after a fresh install
        few, many = simulate(2000), simulate(10_000)
        phantom = spem.simulate_map(kind="particles", **SPECIMEN)
        classify = partial(spem.classify2d, classes=20)
        assign, refine = (partial(it, reference=phantom) for it in (spem.assign, spem.refine))

        start = perf_counter()
        classify(few[0], diameter=260, gpu=True)
        print(f"The first classification on the GPU took {perf_counter() - start:.1f} s")
        classify(few[0], diameter=260)
        refine(few[0], diameter=260, gpu=True)

        cores = [f"{count} cores" for count in (LAPTOP_CORES, thread_count())]
        times = [heading for each in cores for heading in (f"{each}, s", "With the GPU")]
        table("Step", "Particles", *times, "Error, °", "With the GPU")
        compare("classify2d, 20 classes", classify, *few)
        compare("classify2d, 50 classes", partial(classify, classes=50), *many)
        compare("assign", assign, *many)
        compare("refine", refine, *many)
        held_mb = cupy.get_default_memory_pool().total_bytes() / 1e6
        print(f"\nAt most {held_mb:,.0f} MB of the GPU's memory was held")
