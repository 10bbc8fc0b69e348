"""The results of steps that write a file for each micrograph."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from napari_spem.errors import InputError
from napari_spem.io.files import naming_errors, path_for_relion, replacing, split_suffix
from napari_spem.io.images import write_image
from napari_spem.io.junk import pack_junk
from napari_spem.io.labels import NAME
from napari_spem.io.particles import as_stack, image_names
from napari_spem.io.picks import write_picks
from napari_spem.io.sources import Source
from napari_spem.io.star import read_rows, write_star
from napari_spem.kinds import inputs
from napari_spem.kinds.inputs import Kind
from napari_spem.kinds.outputs import OFFERS_OF_PARTICLES, PARTICLES_FILE, read_own_particles

MICROGRAPHS_FILE, TEMPLATES_FILE, FITS_FOLDER = "micrographs.star", "templates.mrcs", "fits"


class Listing(NamedTuple):
    """The STAR file that lists every micrograph's result."""

    file: str
    block: str
    # (a micrograph, its result's file, what the step's `describe` gave) -> a row, or a table
    rows: Callable[[Source, Path, Any], dict[str, Any] | pd.DataFrame]


class Companion(NamedTuple):
    """A hidden file that is replaced together with each result's. A result may have none."""

    file_of: Callable[[str], str]  # by the micrograph's name
    content_of: Callable[[Any], bytes | None]

    def store(self, folder: Path, name: str, content: bytes | None) -> None:
        path = folder / self.file_of(name)
        if content is None:
            with naming_errors(path):
                path.unlink(missing_ok=True)
            return
        with replacing(path) as scratch:
            scratch.write_bytes(content)


@dataclass(frozen=True, eq=False)
class MicrographOutput:
    """A result that has a file for each micrograph."""

    file_of: Callable[[Source], str]
    write: Callable[[Path, Any], None]
    offers: Mapping[Kind, Sequence[str]]  # what a later step takes as each kind; "" is the folder
    listing: Listing | None = None
    are_stacks: bool = False  # which other results' tables will point into
    read: Callable[[Path, Any], Any] | None = None  # as `Output` has it, if it makes one whole
    only_by_name: Collection[Kind] = ()
    companion: Companion | None = None


JUNK_FILES = Companion(
    lambda name: f".junk/{name}.npz",
    lambda picks: pack_junk(picks.junk) if picks.junk and picks.junk.is_known else None,
)


def read_fit(path: Path) -> dict[str, Any]:
    """One micrograph's file in `fits/`, which a person may have edited."""
    rows = read_rows(path, "rlnDefocusU")
    if len(rows) != 1:
        raise InputError(f"{path}: has {len(rows)} rows, not one; delete it to fit again")
    return rows.iloc[0].to_dict()


def _row_with_fit(source: Source, fit: Path, _: object) -> dict[str, Any]:
    # An earlier estimate's phase shift does not belong to this one.
    known = {label: value for label, value in source.row.items() if label != "rlnPhaseShift"}
    return known | {NAME: path_for_relion(source.path)} | read_fit(fit)


def _row_of_image(source: Source, image: Path, columns: Mapping[str, Any]) -> dict[str, Any]:
    return {**source.row, NAME: path_for_relion(image), **columns}


def _rows_of_stack(_: Source, stack: Path, rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(rlnImageName=image_names(stack, len(rows)))


def _same_kind_of_image(source: Source) -> str:
    return source.name + (".mrcs" if split_suffix(source.path)[1] == ".mrcs" else ".mrc")


DENOISED_IMAGES = MicrographOutput(_same_kind_of_image, write_image, {inputs.DENOISED: [""]})
CORRECTED_MICROGRAPHS = MicrographOutput(
    lambda source: f"{source.name}.mrc",
    write_image,
    {inputs.MICROGRAPHS: [""], inputs.CTFS: [MICROGRAPHS_FILE]},
    Listing(MICROGRAPHS_FILE, "micrographs", _row_of_image),
)
CTF_FITS = MicrographOutput(
    lambda source: f"{FITS_FOLDER}/{source.name}.star",
    lambda path, estimate: write_star(path, {"ctf": pd.DataFrame([estimate.metadata])}),
    {inputs.CTFS: [MICROGRAPHS_FILE]},
    Listing(MICROGRAPHS_FILE, "micrographs", _row_with_fit),
)
PICKS_FILES = MicrographOutput(
    lambda source: f"{source.name}.star",
    write_picks,
    {inputs.PICKS: [""], inputs.TEMPLATES: [TEMPLATES_FILE]},
    companion=JUNK_FILES,
)
PARTICLE_STACKS = MicrographOutput(
    lambda source: f"particles/{source.name}.mrcs",
    lambda path, particles: write_image(path, as_stack(particles)),
    OFFERS_OF_PARTICLES,
    Listing(PARTICLES_FILE, "particles", _rows_of_stack),
    are_stacks=True,
    read=read_own_particles,
)
