"""The functions that are no step of a workflow.

Each public twin in `functions` has the options of `parameters` as keywords, and this docstring.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from napari_spem.api.calling import PathLike
from napari_spem.data import Particles, Picks, Volume
from napari_spem.errors import InputError
from napari_spem.jobs import conversion
from napari_spem.jobs.conversion import ConvertParameters
from napari_spem.jobs.simulation import make_simulator
from napari_spem.kinds.inputs import MAP
from napari_spem.runtime.parallel import parallel_map
from napari_spem.steps import compare as _compare
from napari_spem.steps import score as _score
from napari_spem.steps.compare import CompareParameters
from napari_spem.steps.score import ScoreParameters
from napari_spem.steps.simulate import SimulatedMicrograph, SimulateParameters


def score(
    picks: "Picks | Sequence[Picks]",
    reference: "Picks | Sequence[Picks]",
    parameters: ScoreParameters,
) -> "pd.DataFrame":
    """Compare picks with reference picks.

    Parameters
    ----------
    picks, reference : Picks | Sequence[Picks]
        Of one micrograph, or of several in the same order.

    Returns
    -------
    pd.DataFrame
        Recall, precision, F1, and errors in Å and degrees, with a row for `all` and for each view.

    Examples
    --------
    >>> true = spem.Picks.from_columns({"x": [100, 300], "y": [50, 50]}, 2.0)
    >>> found = spem.Picks.from_columns({"x": [103], "y": [50]}, 2.0)
    >>> spem.score(found, true, diameter=100).loc["all", ["recall", "centre_error"]].tolist()
    [0.5, 6.0]
    """
    found, true = ([each] if isinstance(each, Picks) else each for each in (picks, reference))
    if len(found) != len(true) or not found:
        raise InputError(
            f"there are picks of {len(found)} micrographs and references of {len(true)}"
        )
    return _score.run(zip(found, true, strict=True), parameters)


def compare(
    maps: "Volume | PathLike | list[Volume | PathLike]",
    truth: "Volume | PathLike",
    parameters: CompareParameters,
) -> "pd.DataFrame":
    """Measure maps against a known one.

    Parameters
    ----------
    maps : Volume | PathLike | list[Volume | PathLike]
        The maps to judge.
    truth : Volume | PathLike
        In the same frame, of any box and pixel size.

    Returns
    -------
    pd.DataFrame
        For each map, its correlation, errors, mean FSC, and the resolution at 0.5 in Å.

    Examples
    --------
    >>> truth = spem.simulate_map()
    >>> round(float(spem.compare(truth, truth).correlation.iloc[0]), 3)
    1.0
    """
    volumes = map(MAP.accept, maps if isinstance(maps, list) else [maps])
    return _compare.run(volumes, MAP.accept(truth), parameters)


def info(path: PathLike) -> dict[str, Any]:
    """Describe an image or a table, as `spem info --json` does.

    Parameters
    ----------
    path : PathLike
        A file of any format that is read.

    Returns
    -------
    dict
        Its `kind`; and an image's `shape` and `pixel_size` in Å, or a table's `rows` and `columns`.

    Examples
    --------
    >>> import napari_spem as spem
    >>> spem.write_image("barrel.mrc", spem.simulate_map())
    >>> spem.info("barrel.mrc")["shape"]
    [64, 64, 64]
    """
    return conversion.describe(Path(path))


def convert(source: "PathLike", target: "PathLike", parameters: ConvertParameters) -> "None":
    """Write an image or a table in another format.

    Parameters
    ----------
    source : PathLike
        An image or a table.
    target : PathLike
        Its extension gives the format.

    Examples
    --------
    >>> spem.write_picks("picks.star", spem.Picks.from_columns({"x": [42], "y": [52]}, None))
    >>> spem.convert("picks.star", "picks.box", box=64)
    >>> spem.read_picks("picks.box").xy.tolist()
    [[42.0, 52.0]]
    """
    conversion.convert(Path(source), Path(target), parameters)


def simulate_map(parameters: SimulateParameters) -> "Volume":
    """Make the specimen that the other two simulations show, given the same options.

    Returns
    -------
    Volume
        Protein is bright.

    Examples
    --------
    >>> spem.simulate_map(specimen="asymmetric").pixel_size
    5.0
    """
    return make_simulator(parameters).phantom


def simulate_micrographs(parameters: SimulateParameters) -> "list[SimulatedMicrograph]":
    """Make micrographs whose truth is known.

    Returns
    -------
    list[SimulatedMicrograph]
        Each has a protein-dark `micrograph`, its `truth` as picks, and its `ctf`.

    Examples
    --------
    >>> (made,) = spem.simulate_micrographs(count=1, size=512, pixel_size=5)
    >>> made.micrograph.pixels.shape
    (512, 512)
    """
    simulator = make_simulator(parameters)
    return list(parallel_map(simulator.micrograph, range(simulator.count)))


def simulate_particles(parameters: SimulateParameters) -> "Particles":
    """Make boxed particles whose truth is known.

    Returns
    -------
    Particles
        Protein-bright images, with their true poses and CTFs in the table.

    Examples
    --------
    >>> spem.simulate_particles(count=10, box=32).images.shape
    (10, 32, 32)
    """
    return make_simulator(parameters).particles()
