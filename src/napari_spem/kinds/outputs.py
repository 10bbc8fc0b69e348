"""The results of steps on a whole set of particles or on maps, as the files of one folder."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from napari_spem.data import Particles
from napari_spem.io.files import absolute, scratch_for
from napari_spem.io.images import read_stack, read_volume, write_image
from napari_spem.io.particles import (
    as_stack,
    image_names,
    named_in,
    read_particles,
    write_particle_table,
    write_rows_of_stacks,
)
from napari_spem.io.stack_files import StackFile
from napari_spem.io.star import find_block, read_star, write_star
from napari_spem.kinds import inputs
from napari_spem.kinds.inputs import Kind
from napari_spem.kinds.models import MODEL_FILE, read_model, write_model
from napari_spem.results import (
    CLASS_LABELS,
    UNRESOLVED,
    Classes,
    InitialModel,
    Reconstruction,
    Selection,
    SharpenedMap,
)
from napari_spem.tables import numbers

PARTICLES_FILE, KEPT_FILE = "particles.star", "kept.star"
AVERAGES_FILE, CLASSES_FILE = "classes.mrcs", "classes.star"
_STACK, _FSC = "particles.mrcs", "fsc.star"
_HALVES, _SHARPENED = ("half1.mrc", "half2.mrc"), ("mask.mrc", "filtered.mrc", _FSC)

Writer = Callable[[Path], None]
Paths = Mapping[str, Path]  # by each of an output's `files`, where it lies


@dataclass(frozen=True, eq=False)
class Output:
    """A result whose files belong together."""

    files: tuple[str, ...]  # in the order of writing
    writers: Callable[[Any, Paths], Mapping[str, Writer]]
    # (its folder, a function that gives the particles that the step took) -> the result
    read: Callable[[Path, Callable[[], Particles]], Any]
    offers: Mapping[Kind, Sequence[str]]  # the files that a later step takes as each kind
    only_by_name: Collection[Kind] = ()  # those of them that a recipe must ask for
    stack: str | None = None  # the file that other results' tables will point into
    is_selection: bool = False  # of another result, in whose folder it lies


def _table_of(result: Any) -> dict[str, Writer]:
    return {PARTICLES_FILE: partial(write_rows_of_stacks, particles=result.particles)}


def _maps_of(*volumes: Any) -> dict[str, Writer]:
    return {f"{it.name}.mrc": partial(write_image, image=it) for it in volumes}


def _write_stack(particles: Particles, paths: Paths) -> dict[str, Writer]:
    def write_table(path: Path) -> None:
        stack = replace(StackFile.of(scratch_for(paths[_STACK])), path=absolute(paths[_STACK]))
        write_particle_table(path, named_in(particles, stack.path), [stack])

    return {_STACK: partial(write_image, image=as_stack(particles)), PARTICLES_FILE: write_table}


def _write_classes(classes: Classes, paths: Paths) -> dict[str, Writer]:
    names = image_names(paths[AVERAGES_FILE], len(classes.table))
    blocks = {"classes": classes.table.assign(rlnReferenceImage=names)}
    return _table_of(classes) | {
        AVERAGES_FILE: partial(write_image, image=classes.averages),
        CLASSES_FILE: partial(write_star, blocks=blocks),
    }


def _write_sharpened(result: SharpenedMap, _: Paths) -> dict[str, Writer]:
    general = {
        "rlnFinalResolution": [result.resolution or UNRESOLVED],
        "rlnBfactorUsedForSharpening": [result.b_factor],
    }
    blocks = {"general": pd.DataFrame(general), "fsc": result.fsc.round(6)}
    return _maps_of(result.filtered, result.mask) | {_FSC: partial(write_star, blocks=blocks)}


def _write_reconstruction(result: Reconstruction, paths: Paths) -> dict[str, Writer]:
    maps = _maps_of(result.map, *result.halves)
    return _write_sharpened(result, paths) | maps | _table_of(result)


def _write_selection(selection: Selection, _: Paths) -> dict[str, Writer]:
    rows = partial(write_rows_of_stacks, particles=selection.particles, kept=selection.kept)
    return {KEPT_FILE: rows}


def read_own_particles(folder: Path, _: object = None) -> Particles:
    return read_particles(folder / PARTICLES_FILE)


def _read_map(folder: Path, name: str) -> Any:
    return replace(read_volume(folder / f"{name}.mrc"), name=name)


def _read_classes(folder: Path, _: object) -> Classes:
    star = folder / CLASSES_FILE
    table = _as_numbers(find_block(read_star(star), "rlnClassNumber", star), CLASS_LABELS, star)
    table = table.astype({"rlnClassNumber": int, "spemParticleCount": int})
    resolutions = table.rlnEstimatedResolution  # 0 in the file where there is none
    table = table.assign(rlnEstimatedResolution=resolutions.where(resolutions > 0))
    return Classes(read_own_particles(folder), read_stack(folder / AVERAGES_FILE), table)


def _read_first_map(folder: Path, _: object) -> InitialModel:
    maps = _read_map(folder, "map"), _read_map(folder, "filtered")
    return InitialModel(read_own_particles(folder), *maps, None)


def _read_sharpened(folder: Path, _: object = None) -> SharpenedMap:
    star = folder / _FSC
    blocks = read_star(star)
    fsc = find_block(blocks, "rlnSpectralIndex", star)
    general = find_block(blocks, "rlnFinalResolution", star)
    resolution = numbers(general, "rlnFinalResolution", star)[0]
    return SharpenedMap(
        _read_map(folder, "filtered"),
        _read_map(folder, "mask"),
        _as_numbers(fsc, list(fsc), star),
        resolution if resolution < UNRESOLVED else None,
        numbers(general, "rlnBfactorUsedForSharpening", star)[0],
    )


def _read_reconstruction(folder: Path, particles: Callable[[], Particles]) -> Reconstruction:
    first, second = inputs.read_half_maps(folder / _HALVES[0], folder / _HALVES[1]).halves
    return Reconstruction(
        **vars(_read_sharpened(folder)),
        particles=particles(),
        map=_read_map(folder, "map"),
        halves=(replace(first, name="half1"), replace(second, name="half2")),
    )


def _as_numbers(block: pd.DataFrame, labels: list[str], path: Path) -> pd.DataFrame:
    return pd.DataFrame({label: numbers(block, label, path) for label in labels})


# A table of particles says where they were picked, too.
OFFERS_OF_PARTICLES = {inputs.PARTICLES: [PARTICLES_FILE], inputs.PICKS: [PARTICLES_FILE]}
_OFFERS_OF_MAPS = {
    inputs.MAP: ["map.mrc"],
    inputs.MASK: ["mask.mrc"],
    inputs.HALF_MAPS: [*_HALVES, "map.mrc"],
}

MODEL = Output(
    (MODEL_FILE,),
    lambda model, _: {MODEL_FILE: partial(write_model, model=model)},
    lambda folder, _: read_model(folder / MODEL_FILE),
    {inputs.MODEL: [MODEL_FILE]},
)
STACK = Output(
    (_STACK, PARTICLES_FILE), _write_stack, read_own_particles, OFFERS_OF_PARTICLES, stack=_STACK
)
POSES = Output(
    (PARTICLES_FILE,),
    lambda posed, _: {PARTICLES_FILE: partial(write_rows_of_stacks, particles=posed)},
    read_own_particles,
    OFFERS_OF_PARTICLES,
)
CLASSES = Output(
    (AVERAGES_FILE, CLASSES_FILE, PARTICLES_FILE),
    _write_classes,
    _read_classes,
    OFFERS_OF_PARTICLES,
)
KEPT = Output(
    (KEPT_FILE,),
    _write_selection,
    lambda folder, _: read_particles(folder / KEPT_FILE),
    dict.fromkeys(OFFERS_OF_PARTICLES, (KEPT_FILE,)),
    is_selection=True,
)
FIRST_MAP = Output(
    ("map.mrc", "filtered.mrc", PARTICLES_FILE),
    lambda model, _: _maps_of(model.map, model.filtered) | _table_of(model),
    _read_first_map,
    OFFERS_OF_PARTICLES | {inputs.MAP: ["map.mrc"]},
    only_by_name=OFFERS_OF_PARTICLES,  # both halves' origins are fitted to this one map
)
SHARPENED_MAP = Output(_SHARPENED, _write_sharpened, _read_sharpened, {inputs.MASK: ["mask.mrc"]})
MAPS = Output(
    (*_HALVES, *_SHARPENED, "map.mrc"), _write_reconstruction, _read_reconstruction, _OFFERS_OF_MAPS
)
REFINED_MAPS = Output(
    (*MAPS.files, PARTICLES_FILE),
    _write_reconstruction,
    lambda folder, _: _read_reconstruction(folder, partial(read_own_particles, folder)),
    OFFERS_OF_PARTICLES | _OFFERS_OF_MAPS,
)
