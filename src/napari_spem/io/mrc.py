"""Writing MRC2014."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from pathlib import Path

import numpy as np
import xxhash
from mrcfile.dtypes import HEADER_DTYPE

from napari_spem.data import CORRECTION_LABEL, Image, Pixels, Stack, Volume
from napari_spem.io.files import replacing
from napari_spem.io.mrc_header import CORRECTION_NOTE, HEADER_BYTES, SHARED_NOTE

MRC_SUFFIXES = (".mrc", ".mrcs", ".map")
_BLOCK_VALUES = 2**19
_CONTENT_NOTE = "napari-spem pixel hash: "


def write_mrc(path: Path, image: Image) -> None:
    """Write float32, whole or not at all. A stack is read and written a block at a time."""
    header = _header_for(image)
    statistics, content = _Statistics(), xxhash.xxh3_64()
    with replacing(path) as scratch, scratch.open("wb") as file, np.errstate(invalid="ignore"):
        file.seek(HEADER_BYTES)
        for block in _blocks(image.pixels):
            values = np.ascontiguousarray(block, "<f4").ravel()
            file.write(values.data)
            statistics.add(values)
            if isinstance(image, Stack):
                content.update(values.data)
        if isinstance(image, Stack):  # so that its `fingerprint` covers every pixel
            _add_label(header, _CONTENT_NOTE + content.hexdigest())
        header["dmin"], header["dmax"], header["dmean"], header["rms"] = statistics.for_header()
        file.seek(0)
        file.write(header.tobytes())


def agrees_with_header(path: Path, pixels: Pixels) -> bool:
    """Whether the statistics that `write_mrc` put in a file's header are still its pixels'."""
    statistics = _Statistics()
    with np.errstate(invalid="ignore"):
        for block in _blocks(pixels):
            statistics.add(np.ascontiguousarray(block, "<f4").ravel())
    (header,) = np.fromfile(path, HEADER_DTYPE.newbyteorder("<"), 1)
    stated = [header[name] for name in ("dmin", "dmax", "dmean", "rms")]
    return np.allclose(statistics.for_header(), stated, 1e-6, 1e-6 * abs(header["rms"]))


@dataclass
class _Statistics:
    low: float = np.inf
    high: float = -np.inf
    count: int = 0
    total: float = 0.0
    squares: float = 0.0

    def add(self, values: np.ndarray) -> None:
        self.low = np.minimum(self.low, values.min())
        self.high = np.maximum(self.high, values.max())
        mean = values.mean()
        variance = np.square(values - mean).mean()
        self.count += values.size
        self.total += float(mean) * values.size
        self.squares += (float(variance) + float(mean) ** 2) * values.size

    def for_header(self) -> tuple[float, float, float, float]:
        """The least, the greatest, the mean and the standard deviation."""
        mean = self.total / self.count
        deviation = np.sqrt(max(self.squares / self.count - mean**2, 0))
        found = self.low, self.high, mean, deviation
        # MRC2014 marks statistics that are not known by an impossible order.
        return found if np.isfinite(found).all() else (0, -1, -2, -1)


def _blocks(pixels: Pixels) -> Iterator[np.ndarray]:
    if len(pixels.shape) == 2:
        pixels = np.asarray(pixels)  # decoded once, if it must be
    step = max(1, _BLOCK_VALUES // prod(pixels.shape[1:]))
    for start in range(0, len(pixels), step):
        yield pixels[start : start + step]


def _header_for(image: Image) -> np.ndarray:
    header = np.zeros((), HEADER_DTYPE.newbyteorder("<"))
    sizes = (*image.pixels.shape[::-1], 1)[:3]
    intervals = sizes if isinstance(image, Volume) else (*sizes[:2], 1)
    header["nx"], header["ny"], header["nz"] = sizes
    header["mx"], header["my"], header["mz"] = intervals
    header["cella"] = tuple(count * (image.pixel_size or 0.0) for count in intervals)
    header["cellb"] = 90, 90, 90
    header["mode"] = 2
    header["nversion"] = 20141
    header["mapc"], header["mapr"], header["maps"] = 1, 2, 3
    header["map"] = b"MAP "
    header["machst"] = 0x44, 0x44, 0, 0
    if isinstance(image, Volume):
        header["ispg"] = 1
        header["origin"] = image.origin[::-1]
        if image.shared_resolution is not None:
            _add_label(header, f"{SHARED_NOTE}{image.shared_resolution:.6g}")
    elif correction := image.metadata.get(CORRECTION_LABEL):
        _add_label(header, CORRECTION_NOTE + correction)
    return header


def _add_label(header: np.ndarray, text: str) -> None:
    header["label"][header["nlabl"]] = text.ljust(80)
    header["nlabl"] += 1
