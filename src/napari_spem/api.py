"""The steps as functions. Options are those of the `spem` command, with underscores."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, overload

import numpy as np
import pandas as pd

from napari_spem.data import Micrograph, Particles, Picks, Stack, Volume
from napari_spem.errors import InputError
from napari_spem.io.images import (
    read_image,
    read_micrograph,
    read_micrograph_or_stack,
    read_stack,
    read_volume,
    write_image,
)
from napari_spem.io.particles import read_particles, write_particles
from napari_spem.io.picks import read_picks, write_picks
from napari_spem.jobs import conversion
from napari_spem.jobs.simulation import make_simulator
from napari_spem.runtime.parallel import parallel_map
from napari_spem.steps import cluster as _cluster
from napari_spem.steps import compare as _compare
from napari_spem.steps import correct as _correct
from napari_spem.steps import ctf as _ctf
from napari_spem.steps import denoise as _denoise
from napari_spem.steps import extract as _extract
from napari_spem.steps import pick as _pick
from napari_spem.steps import reconstruct as _reconstruct
from napari_spem.steps import score as _score
from napari_spem.steps import segment as _segment
from napari_spem.steps.assign import AssignParameters, PoseAssignment
from napari_spem.steps.classes import Classes
from napari_spem.steps.classify2d import Align2dParameters, Classification2d, Classify2dParameters
from napari_spem.steps.maps import Reconstruction
from napari_spem.steps.refine import (
    InitialModel,
    InitialModelParameters,
    InitialModelSearch,
    Refinement,
    RefineParameters,
)
from napari_spem.steps.simulate import SimulatedMicrograph, SimulateParameters

ParticlesLike = Particles | str | PathLike[str]
VolumeLike = Volume | str | PathLike[str]
MicrographLike = Micrograph | np.ndarray | str | PathLike[str]


@overload
def pick(
    micrographs: MicrographLike, *, diameter: float, templates: Any = None, **options: Any
) -> Picks: ...
@overload
def pick(
    micrographs: list[Any] | tuple[Any, ...],
    *,
    diameter: float,
    templates: Any = None,
    **options: Any,
) -> list[Picks]: ...
def pick(micrographs: Any, *, diameter: float, templates: Any = None, **options: Any) -> Any:
    """Pick and outline one micrograph, or a list of them with templates learnt from all.

    A micrograph is a `Micrograph`, a path, or a (y, x) array with the option `pixel_size`.
    `diameter` is the particle's longest dimension in Å. `templates` is a `Stack` or a path.
    """
    parameters = _pick.PickParameters.checked(diameter=diameter, **options)
    several = isinstance(micrographs, list | tuple)
    images = [_as_micrograph(each) for each in (micrographs if several else [micrographs])]
    own = templates if templates is None or isinstance(templates, Stack) else read_stack(templates)
    sample = (_pick.prepare(images[i], parameters) for i in _pick.training_order(len(images)))
    picker = _pick.learn(sample, parameters, own)
    picks = list(parallel_map(picker.pick, images))
    return picks if several else picks[0]


def segment(
    micrograph: MicrographLike, picks: Picks | np.ndarray, *, diameter: float, **options: Any
) -> Picks:
    """Give each of `picks`, or of (n, 2) points as (x, y) in pixels, its ellipse and view."""
    parameters = _segment.SegmentParameters.checked(diameter=diameter, **options)
    if not isinstance(picks, Picks):
        picks = Picks.from_columns(pd.DataFrame(picks, columns=["x", "y"]), None)
    return _segment.run(_as_micrograph(micrograph), picks, parameters)


def score(
    picks: Picks | Sequence[Picks],
    reference: Picks | Sequence[Picks],
    *,
    diameter: float,
    **options: Any,
) -> pd.DataFrame:
    """Recall, precision, F1 and errors, with a row for `all` and for each view of the reference."""
    found, true = ([each] if isinstance(each, Picks) else each for each in (picks, reference))
    if len(found) != len(true) or not found:
        raise InputError(
            f"there are picks of {len(found)} micrographs and references of {len(true)}"
        )
    parameters = _score.ScoreParameters.checked(diameter=diameter, **options)
    return _score.run(zip(found, true, strict=True), parameters)


def denoise(image: MicrographLike | Stack, **options: Any) -> Micrograph | Stack:
    """A micrograph or a stack with less noise. A 3D array is a stack."""
    parameters = _denoise.DenoiseParameters.checked(**options)
    if isinstance(image, str | PathLike):
        image = read_micrograph_or_stack(image)
    elif isinstance(image, np.ndarray) and image.ndim == 3:
        image = Stack(image, None)
    return _denoise.run(image if isinstance(image, Stack) else _as_micrograph(image), parameters)


def estimate_ctf(micrograph: MicrographLike, **options: Any) -> _ctf.CtfEstimate:
    """Its `ctf`, `score` and `resolution`. It needs `voltage`, `cs` and `amplitude_contrast`."""
    return _ctf.run(_as_micrograph(micrograph), _ctf.CtfParameters.checked(**options))


def correct_ctf(image: MicrographLike | Particles, ctf: Any = None, **options: Any) -> Any:
    """A micrograph corrected by `ctf`, from `estimate_ctf`; or particles, by their table's CTFs."""
    parameters = _correct.CorrectParameters.checked(**options)
    if isinstance(image, Particles):
        return _correct.correct_particles(image, parameters)
    return _correct.correct_micrograph(_as_micrograph(image, ctf), parameters)


def extract(
    micrograph: MicrographLike, picks: Picks, ctf: Any = None, *, box: int, **options: Any
) -> Particles:
    """Normalised boxes of `box` pixels. Give `ctf`, from `estimate_ctf`, or else the optics."""
    parameters = _extract.ExtractParameters.checked(box=box, **options)
    return _extract.run(_as_micrograph(micrograph, ctf), picks, parameters)


def align2d(particles: ParticlesLike, *, diameter: float, **options: Any) -> Classes:
    """Align particles of one view to their average. They are `Particles`, or a file of them."""
    parameters = Align2dParameters.checked(diameter=diameter, **options)
    return Classification2d(_as_particles(particles), parameters).finish()


def classify2d(
    particles: ParticlesLike, *, classes: int, diameter: float, **options: Any
) -> Classes:
    """Sort particles into aligned classes, from no reference."""
    parameters = Classify2dParameters.checked(classes=classes, diameter=diameter, **options)
    return Classification2d(_as_particles(particles), parameters).finish()


def cluster(particles: ParticlesLike, *, diameter: float, **options: Any) -> Classes:
    """Group particles by their principal components, under the psi and origins that they have."""
    parameters = _cluster.ClusterParameters.checked(diameter=diameter, **options)
    return _cluster.run(_as_particles(particles), parameters).classes()


def initial_model(particles: ParticlesLike, *, diameter: float, **options: Any) -> InitialModel:
    """A first map, and poses, from the particles alone."""
    parameters = InitialModelParameters.checked(diameter=diameter, **options)
    return InitialModelSearch(_as_particles(particles), parameters).finish()


def refine(
    particles: ParticlesLike,
    reference: VolumeLike,
    *,
    diameter: float,
    mask: VolumeLike | None = None,
    **options: Any,
) -> Reconstruction:
    """Refine poses and map together, on independent halves. A map is a `Volume` or a path."""
    parameters = RefineParameters.checked(diameter=diameter, **options)
    maps = _as_volume(reference), _as_volume(mask) if mask else None
    return Refinement(_as_particles(particles), parameters, *maps).finish()


def assign(
    particles: ParticlesLike, reference: VolumeLike, *, diameter: float, **options: Any
) -> Particles:
    """The particles with the poses at which they best match `reference`."""
    parameters = AssignParameters.checked(diameter=diameter, **options)
    return PoseAssignment(_as_particles(particles), parameters, _as_volume(reference)).finish()


def reconstruct(
    particles: ParticlesLike, *, mask: VolumeLike | None = None, **options: Any
) -> Reconstruction:
    """A map, its halves and their FSC, from particles that have poses."""
    parameters = _reconstruct.ReconstructParameters.checked(**options)
    return _reconstruct.run(
        _as_particles(particles), parameters, _as_volume(mask) if mask else None
    )


def compare(maps: VolumeLike | list[VolumeLike], truth: VolumeLike, **options: Any) -> pd.DataFrame:
    """Figures of merit against a known map, with a row for each of `maps`."""
    volumes = map(_as_volume, maps if isinstance(maps, list) else [maps])
    return _compare.run(volumes, _as_volume(truth), _compare.CompareParameters.checked(**options))


def info(path: str | PathLike[str]) -> dict[str, Any]:
    """What `spem info --json` says of an image or a table."""
    return conversion.describe(Path(path))


def convert(source: str | PathLike[str], target: str | PathLike[str], **options: Any) -> None:
    """Write an image or a table in the format of `target`'s extension."""
    conversion.convert(Path(source), Path(target), conversion.ConvertParameters.checked(**options))


def simulate_map(**options: Any) -> Volume:
    """The specimen that the other two simulations show, given the same options."""
    return make_simulator(SimulateParameters.checked(**options)).phantom


def simulate_micrographs(**options: Any) -> list[SimulatedMicrograph]:
    """Each has a `micrograph`, its `truth` as picks, and its `ctf`."""
    simulator = make_simulator(SimulateParameters.checked(kind="micrographs", **options))
    return list(parallel_map(simulator.micrograph, range(simulator.count)))


def simulate_particles(**options: Any) -> Particles:
    """Boxed particles, with their true poses and CTFs in the table."""
    return make_simulator(SimulateParameters.checked(kind="particles", **options)).particles()


def _as_particles(given: ParticlesLike) -> Particles:
    return given if isinstance(given, Particles) else read_particles(given)


def _as_volume(given: VolumeLike) -> Volume:
    if not isinstance(given, Volume | str | PathLike):
        raise InputError(f"a map is a Volume or its path, not this {type(given).__name__}")
    return given if isinstance(given, Volume) else read_volume(given)


def _as_micrograph(given: Any, ctf: Any = None) -> Micrograph:
    if ctf is not None:
        return _as_micrograph(given).with_metadata(ctf.metadata)
    if isinstance(given, str | PathLike):
        return read_micrograph(given)
    if isinstance(given, np.ndarray) and given.ndim == 2:
        return Micrograph(given, None)
    if isinstance(given, Micrograph):
        return given
    raise InputError(f"a micrograph is one 2D image or its path, not this {type(given).__name__}")
