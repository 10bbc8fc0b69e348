"""Describing any file, and writing it in another format."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from napari_spem.algorithms.resampling import count_bad_pixels
from napari_spem.data import PICK_LABELS, Micrograph, Stack
from napari_spem.errors import InputError
from napari_spem.io.files import split_suffix
from napari_spem.io.images import read_image, read_micrograph, write_image
from napari_spem.io.labels import BOX_LABEL, PIXEL_SIZE_LABEL
from napari_spem.io.mrc import MRC_SUFFIXES
from napari_spem.io.tables import (
    NAME,
    TABLE_SUFFIXES,
    WRITTEN_SUFFIXES,
    X,
    Y,
    kind_of,
    main_block,
    read_table,
    write_table,
)
from napari_spem.steps.parameters import PixelSize, option
from napari_spem.steps.place import PlaceParameters
from napari_spem.tables import numbers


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
    if not is_table(path):
        image = read_image(path)
        kind = (
            "micrograph"
            if isinstance(image, Micrograph)
            else "stack"
            if isinstance(image, Stack)
            else "map"
        )
        facts = {"kind": kind, "shape": list(image.pixels.shape), "pixel_size": image.pixel_size}
        if kind == "micrograph":
            facts["bad_pixels"] = count_bad_pixels(np.asarray(image.pixels))
        return {"file": str(path), **facts}
    blocks = read_table(path)
    rows = main_block(blocks, path)
    facts = {"kind": kind_of(rows), "rows": len(rows), "columns": list(rows)}
    if X in rows:
        numbers(rows, X, path), numbers(rows, Y, path)
    if NAME in rows:
        facts["micrographs"] = rows[NAME].nunique()
    if "optics" in blocks:
        facts["optics_groups"] = len(blocks["optics"])
    return {"file": str(path), **facts}


def convert(source: Path, target: Path, parameters: ConvertParameters) -> None:
    if target.exists() and source.exists() and target.samefile(source):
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


def _convert_table(source: Path, target: Path, p: ConvertParameters) -> None:
    blocks = read_table(source)
    rows = main_block(blocks, source)
    if X in rows or p.moves or target.suffix.lower() in (".box", ".txt"):
        xy = np.stack([numbers(rows, label, source) for label in (X, Y)], 1)
        if p.moves:
            rows[[X, Y]] = p.move(
                xy, read_micrograph(p.micrograph).pixels.shape if p.micrograph else None
            )
            changes = {
                PICK_LABELS["axis_angle"]: p.turn,
                BOX_LABEL: lambda sizes: sizes * p.scale,
                PIXEL_SIZE_LABEL: lambda sizes: sizes / p.scale,
            }
            for label in changes.keys() & set(rows):
                rows[label] = changes[label](numbers(rows, label, source))
    if p.pixel_size and kind_of(rows) != "picks":
        raise InputError(f"{source}: only images and picks take a pixel size")
    if p.pixel_size:
        rows[PIXEL_SIZE_LABEL] = p.pixel_size
    if target.suffix.lower() == ".txt" and NAME not in rows:
        rows[NAME] = split_suffix(p.micrograph or source)[0]
    write_table(target, blocks, p.box)
