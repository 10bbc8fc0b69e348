"""Writing MRC2014."""

from math import prod
from pathlib import Path

import numpy as np
from mrcfile.dtypes import HEADER_DTYPE

from napari_spem.data import CORRECTION_LABEL, Image, Volume
from napari_spem.io.files import replacing
from napari_spem.io.mrc_header import CORRECTION_NOTE, HEADER_BYTES

MRC_SUFFIXES = (".mrc", ".mrcs", ".map")
_BLOCK_VALUES = 2**19


def write_mrc(path: Path, image: Image) -> None:
    """Write float32, whole or not at all. A stack is read and written a block at a time."""
    pixels, shape = image.pixels, image.pixels.shape
    step = max(1, _BLOCK_VALUES // prod(shape[1:]))
    pixels = np.asarray(pixels) if len(shape) == 2 else pixels  # decoded once, if it must be
    blocks = (pixels[start : start + step] for start in range(0, shape[0], step))
    header = _header_for(image)
    low, high, total, squares = np.inf, -np.inf, 0.0, 0.0
    with replacing(path) as scratch, scratch.open("wb") as file, np.errstate(invalid="ignore"):
        file.seek(HEADER_BYTES)
        for block in blocks:
            values = np.ascontiguousarray(block, "<f4").ravel()
            file.write(values.data)
            low, high, mean = (
                np.minimum(low, values.min()),
                np.maximum(high, values.max()),
                values.mean(),
            )
            total += float(mean) * values.size
            squares += (float(np.square(values - mean).mean()) + float(mean) ** 2) * values.size
        mean = total / prod(shape)
        statistics = low, high, mean, np.sqrt(max(squares / prod(shape) - mean**2, 0))
        # MRC2014 marks statistics that are not known by an impossible order.
        known = statistics if np.isfinite(statistics).all() else (0, -1, -2, -1)
        header["dmin"], header["dmax"], header["dmean"], header["rms"] = known
        file.seek(0)
        file.write(header.tobytes())


def _header_for(image: Image) -> np.ndarray:
    header = np.zeros((), HEADER_DTYPE.newbyteorder("<"))
    sizes = (*image.pixels.shape[::-1], 1)[:3]
    intervals = sizes if isinstance(image, Volume) else (*sizes[:2], 1)
    header["nx"], header["ny"], header["nz"] = sizes
    header["mx"], header["my"], header["mz"] = intervals
    header["cella"] = tuple(count * (image.pixel_size or 0.0) for count in intervals)
    header["cellb"], header["mode"], header["nversion"] = (90, 90, 90), 2, 20141
    header["mapc"], header["mapr"], header["maps"] = 1, 2, 3
    header["map"], header["machst"] = b"MAP ", (0x44, 0x44, 0, 0)
    if isinstance(image, Volume):
        header["ispg"], header["origin"] = 1, image.origin[::-1]
    elif correction := image.metadata.get(CORRECTION_LABEL):
        header["nlabl"], header["label"][0] = 1, (CORRECTION_NOTE + correction).ljust(80)
    return header
