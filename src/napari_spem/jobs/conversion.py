"""Describing any file, and writing it in another format."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd

from napari_spem.algorithms.resampling import count_bad_pixels
from napari_spem.data import PICK_LABELS, Micrograph, Stack, Volume
from napari_spem.errors import InputError
from napari_spem.io.files import same_file, split_suffix
from napari_spem.io.images import read_image, read_micrograph, write_image
from napari_spem.io.labels import BOX_LABEL, NAME, PIXEL_SIZE_LABEL, X, Y
from napari_spem.io.mrc import MRC_SUFFIXES
from napari_spem.io.stack_files import carried_bindings
from napari_spem.io.star import write_star
from napari_spem.io.tables import (
    TABLE_SUFFIXES,
    WRITTEN_SUFFIXES,
    kind_of,
    main_block,
    read_table,
    write_table,
)
from napari_spem.steps.parameters import PixelSize, option
from napari_spem.steps.place import PlaceParameters
from napari_spem.tables import numbers

_IMAGE_KINDS = {Micrograph: "micrograph", Stack: "stack", Volume: "map"}


class ConvertParameters(PlaceParameters):
    pixel_size: PixelSize = None
    box: Annotated[
        int | None,
        option("Box (px)", "Of a .box file, in pixels; by the picks' size if unset.", ge=1),
    ] = None
    micrograph: Annotated[
        Path | None,
        option("Micrograph", "The picks' micrograph: for flips, and its name for Topaz."),
    ] = None
    overwrite: Annotated[bool, option("Overwrite", "Replace the output if it is there.")] = False

    @property
    def moves(self) -> bool:
        return self.scale != 1 or self.flip_x or self.flip_y or self.swap


def is_table(path: Path) -> bool:
    return path.suffix.lower() in TABLE_SUFFIXES


def describe(path: Path) -> dict[str, Any]:
    """Its `kind`, and an image's `shape` and `pixel_size` or a table's `rows` and `columns`."""
    facts = _describe_table(path) if is_table(path) else _describe_image(path)
    return {"file": str(path), **facts}


def convert(source: Path, target: Path, parameters: ConvertParameters) -> None:
    if same_file(target, source):
        raise InputError(f"{target}: is the input too")
    if target.exists() and not parameters.overwrite:
        raise InputError(f"{target}: is there already; choose another name, or --overwrite")
    suffixes = WRITTEN_SUFFIXES if is_table(source) else MRC_SUFFIXES
    if target.suffix.lower() not in suffixes:
        raise InputError(f"{target}: {source.name} can be written as {', '.join(suffixes)}")
    if is_table(source):
        _convert_table(source, target, parameters)
    elif parameters.moves:
        raise InputError(f"{source}: flips and binning are for picks, not images")
    else:
        image = read_image(source)
        write_image(target, replace(image, pixel_size=parameters.pixel_size or image.pixel_size))


def _describe_image(path: Path) -> dict[str, Any]:
    image = read_image(path)
    facts = {
        "kind": _IMAGE_KINDS[type(image)],
        "shape": list(image.pixels.shape),
        "pixel_size": image.pixel_size,
    }
    # Counting would unpack the whole file, and no detector gives more pixels than this.
    if isinstance(image, Micrograph) and np.prod(image.pixels.shape) <= 16_384**2:
        facts["bad_pixels"] = count_bad_pixels(np.asarray(image.pixels))
    return facts


def _describe_table(path: Path) -> dict[str, Any]:
    blocks = read_table(path)
    rows = main_block(blocks, path)
    facts = {"kind": kind_of(rows), "rows": len(rows), "columns": list(rows)}
    if X in rows:
        _coordinates(rows, path)  # refuses any that is not a number
    if NAME in rows:
        facts["micrographs"] = rows[NAME].nunique()
    if "optics" in blocks:
        facts["optics_groups"] = len(blocks["optics"])
    return facts


def _convert_table(source: Path, target: Path, parameters: ConvertParameters) -> None:
    blocks = read_table(source)
    rows = main_block(blocks, source)  # changed in place, and so in `blocks` too
    suffix = target.suffix.lower()
    if parameters.moves:
        _move(rows, source, parameters)
    elif X in rows or suffix in (".box", ".txt"):
        _coordinates(rows, source)  # so that a fault in them is laid at the source
    if parameters.pixel_size:
        if kind_of(rows) != "picks":
            raise InputError(f"{source}: only images and picks take a pixel size")
        rows[PIXEL_SIZE_LABEL] = parameters.pixel_size
    if suffix == ".txt" and NAME not in rows:
        rows[NAME], _ = split_suffix(parameters.micrograph or source)
    if suffix == ".star":
        write_star(target, blocks, carried_bindings(source, target))
    else:
        write_table(target, blocks, parameters.box)


def _move(rows: pd.DataFrame, source: Path, parameters: ConvertParameters) -> None:
    xy = _coordinates(rows, source)
    shape = read_micrograph(parameters.micrograph).pixels.shape if parameters.micrograph else None
    rows[[X, Y]] = parameters.move(xy, shape)
    changes = {
        PICK_LABELS["axis_angle"]: parameters.turn,
        BOX_LABEL: lambda sizes: sizes * parameters.scale,
        PIXEL_SIZE_LABEL: lambda sizes: sizes / parameters.scale,
    }
    for label, change in changes.items():
        if label in rows:
            rows[label] = change(numbers(rows, label, source))


def _coordinates(rows: pd.DataFrame, path: Path) -> np.ndarray:
    return np.column_stack([numbers(rows, X, path), numbers(rows, Y, path)])
