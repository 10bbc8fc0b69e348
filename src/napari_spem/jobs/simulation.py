"""Writing a simulated data set with its truth."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_spem.errors import InputError
from napari_spem.io.files import exists, naming_errors, path_for_relion, replacing
from napari_spem.io.images import read_volume, write_image
from napari_spem.io.particles import write_particles
from napari_spem.io.picks import write_picks
from napari_spem.io.star import write_rows
from napari_spem.jobs.job import Report
from napari_spem.jobs.locking import LOCK_NAME, holding
from napari_spem.runtime.parallel import parallel_map
from napari_spem.runtime.progress import Progress, silent
from napari_spem.steps.simulate import SimulateParameters, Simulator

_RECORD_NAME, _PHANTOM = "simulation.json", "phantom.map"


def make_simulator(parameters: SimulateParameters) -> Simulator:
    return Simulator(parameters, read_volume(parameters.map) if parameters.map else None)


def simulate_files(
    out: Path, parameters: SimulateParameters, progress: Progress = silent
) -> Report:
    """Write `phantom.map`, and either `particles.star` or `micrographs/` with `truth/`."""
    simulator = make_simulator(parameters)
    with holding(out):
        _claim(out, parameters)
        return _write_simulation(out, simulator, progress)


def _write_simulation(out: Path, simulator: Simulator, progress: Progress) -> Report:
    """Files that this same simulation has written are left, since a person may have edited them."""

    def write(name: str, writer: Callable[..., None], *contents: Any) -> None:
        if not exists(out / name):
            writer(out / name, *contents)

    write(_PHANTOM, write_image, simulator.phantom)
    if not np.array_equal(read_volume(out / _PHANTOM).pixels[:], simulator.phantom.pixels[:]):
        raise InputError(f"{out / _PHANTOM}: is edited, or of another map; choose a new folder")
    if simulator.parameters.kind == "particles":
        write("particles.star", write_particles, simulator.particles(progress))
        return Report(written=simulator.count)

    rows = []
    for made in parallel_map(simulator.micrograph, range(simulator.count)):
        name = f"micrographs/{made.micrograph.name}.mrc"
        write(name, write_image, made.micrograph)
        write(f"truth/{made.micrograph.name}.star", write_picks, made.truth)
        rows.append({"rlnMicrographName": path_for_relion(out / name), **made.metadata})
        progress(len(rows), simulator.count)
    write("micrographs.star", write_rows, "micrographs", pd.DataFrame(rows))
    return Report(written=simulator.count)


def _claim(out: Path, parameters: SimulateParameters) -> None:
    """The names are those of real data too, so only an empty folder or this same run will do."""
    record = out / _RECORD_NAME
    text = parameters.model_dump_json(indent=2).encode()
    with naming_errors(out):
        same_run = record.exists() and record.read_bytes() == text
        if not same_run and any(it.name != LOCK_NAME for it in out.iterdir()):
            raise InputError(f"{out}: holds other files or another simulation; choose a new folder")
    with replacing(record) as scratch:
        scratch.write_bytes(text)
