"""Opening a file as the kind of image that a step needs."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from napari_spem.data import Image, Micrograph, Stack, Volume
from napari_spem.errors import InputError
from napari_spem.io.mrc import write_mrc
from napari_spem.io.pictures import PICTURE_SUFFIXES, read_picture
from napari_spem.io.raw import read_raw
from napari_spem.lazy_arrays import StackOfOne


def read_image(path: str | PathLike[str]) -> Image:
    """Open a micrograph, a stack or a map. Its pixels are read when they are used.

    Parameters
    ----------
    path : PathLike
        An MRC, TIFF, PNG, JPEG, SPIDER or DM file.

    Returns
    -------
    Micrograph | Stack | Volume
        With `pixels` as (y, x), (n, y, x) or (z, y, x), and `pixel_size` in Å or None.

    Examples
    --------
    >>> import napari_spem as spem
    >>> spem.write_image("barrel.mrc", spem.simulate_map())
    >>> spem.read_image("barrel.mrc").pixels[32].shape
    (64, 64)
    """
    path = Path(path)
    return read_picture(path) if path.suffix.lower() in PICTURE_SUFFIXES else read_raw(path)


def write_image(path: str | PathLike[str], image: Image) -> None:
    """Write an image as float32 MRC, whole or not at all.

    Parameters
    ----------
    path : PathLike
        Name a stack `.mrcs`.
    image : Micrograph | Stack | Volume
        Its pixel size, in Å, goes in the header.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_spem as spem
    >>> spem.write_image("flat.mrc", spem.Micrograph(np.zeros((20, 30)), 1.5))
    >>> spem.read_image("flat.mrc").pixel_size
    1.5
    """
    write_mrc(Path(path), image)


def read_micrograph(path: str | PathLike[str]) -> Micrograph:
    """One 2D image, named by its path in any later message."""
    image = read_image(path)
    if isinstance(image, Micrograph):
        return replace(image, name=str(path))
    if len(image.pixels) == 1:
        return Micrograph(image.pixels[0], image.pixel_size, str(path), _metadata(image))
    if isinstance(image, Volume):
        raise InputError(f"{path}: this is a 3D map, not a micrograph")
    raise InputError(
        f"{path}: this is a movie or stack of {len(image.pixels):,} images, not a micrograph; "
        "a movie needs motion correction first"
    )


def read_stack(path: str | PathLike[str]) -> Stack:
    """Any number of 2D images, whatever the header calls them."""
    image = read_image(path)
    pixels = StackOfOne(image.pixels) if isinstance(image, Micrograph) else image.pixels
    return Stack(pixels, image.pixel_size, str(path), _metadata(image))


def read_micrograph_or_stack(path: str | PathLike[str]) -> Micrograph | Stack:
    image = read_image(path)
    if isinstance(image, Volume):
        raise InputError(f"{path}: this is a 3D map; if it is a stack, name it .mrcs")
    return replace(image, name=str(path))


def read_volume(path: str | PathLike[str]) -> Volume:
    """A map. A cube counts as one whatever the header calls it."""
    image = read_image(path)
    if isinstance(image, Volume):
        return replace(image, name=str(path))
    if isinstance(image, Stack) and len(set(image.pixels.shape)) == 1:
        return Volume(image.pixels, image.pixel_size, str(path))
    raise InputError(f"{path}: this is not a 3D map; its shape is {image.pixels.shape}")


def _metadata(image: Image) -> Mapping[str, Any]:
    return {} if isinstance(image, Volume) else image.metadata
