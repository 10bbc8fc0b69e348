"""Changing an image's pixel size in real space.

Edges stay put: pixel centre `i` of an image shrunk by `factor` lies at
`(i + 0.5) * factor - 0.5` in the original.
"""

from typing import Literal, NamedTuple

import numpy as np
from PIL import Image

from napari_spem.algorithms.statistics import subsample

Kernel = Literal["bilinear", "bicubic", "lanczos"]

_STRIP_ROWS = 16  # stays in the cache


def bin_mean(image: np.ndarray, factor: int) -> np.ndarray:
    """Average blocks of (h, w), of any real type, into float32 (h // factor, w // factor)."""
    height, width = (size // factor for size in image.shape)
    blocks = np.asarray(image)[: height * factor, : width * factor]
    binned = np.empty((height, width), np.float32)
    mean_of_columns = np.full(factor, 1 / factor**2, np.float32)
    with np.errstate(invalid="ignore", over="ignore"):
        for top in range(0, height, _STRIP_ROWS):
            strip = blocks[top * factor : (top + _STRIP_ROWS) * factor]
            rows = strip[::factor].astype(np.float32)
            for row in range(1, factor):
                rows += strip[row::factor]
            means = rows.reshape(-1, factor).dot(mean_of_columns)
            binned[top : top + _STRIP_ROWS] = means.reshape(-1, width)
    return binned


class UsualRange(NamedTuple):
    low: float
    median: float
    high: float


def usual_range(image: np.ndarray) -> UsualRange:
    """Bounds that only hot and dead pixels cross: 9 sigmas of normal noise; safe for counts."""
    finite = subsample(image)
    low, median, high = (
        np.percentile(finite, [0.1, 50, 99.9]).tolist() if finite.size else [0.0] * 3
    )
    # In a clean drawing, the few pixels that differ are the picture.
    span = high - low or float(np.finfo(np.float32).max) / 2
    return UsualRange(low - span, median, high + span)


def count_bad_pixels(image: np.ndarray) -> int:
    """Count the pixels of (h, w) that every step replaces."""
    low, _, high = usual_range(image)
    strips = (image[top : top + 4 * _STRIP_ROWS] for top in range(0, len(image), 4 * _STRIP_ROWS))
    return image.size - sum(int(np.count_nonzero((it >= low) & (it <= high))) for it in strips)


def replace_bad_pixels(pixels: np.ndarray, usual: UsualRange) -> None:
    """Set NaN, infinite and hot pixels of a float32 array to the median. In place."""
    if not usual.low <= pixels.min() <= pixels.max() <= usual.high:
        pixels[~((pixels >= usual.low) & (pixels <= usual.high))] = usual.median


def about_median(pixels: np.ndarray, usual: UsualRange) -> np.ndarray:
    """A float32 copy without bad pixels or its level, which would swamp the sums' precision."""
    copy = np.empty(pixels.shape, np.float32)
    with np.errstate(invalid="ignore", over="ignore"):
        np.subtract(pixels, np.float32(usual.median), out=copy)
    replace_bad_pixels(copy, UsualRange(usual.low - usual.median, 0, usual.high - usual.median))
    return copy


def without_bad_pixels(image: np.ndarray) -> np.ndarray:
    """A float32 copy that is safe to filter."""
    copy = np.array(image, np.float32)
    replace_bad_pixels(copy, usual_range(copy))
    return copy


def bin_without_bad_pixels(image: np.ndarray, factor: int) -> np.ndarray:
    """Bin as `bin_mean` does, with NaN, infinity and hot pixels replaced by the median."""
    binned = bin_mean(image, factor)
    if not np.isfinite(binned).all():
        binned = bin_mean(without_bad_pixels(image), factor)
    replace_bad_pixels(binned, usual_range(binned))
    return binned


def resize(
    image: np.ndarray,
    shape: tuple[int, int],
    kernel: Kernel,
    region: tuple[float, float, float, float] | None = None,
) -> np.ndarray:
    """Antialiased resampling of `region` (left, top, right, bottom; default all) to `shape`."""
    source = Image.fromarray(np.asarray(image, np.float32))
    return np.array(source.resize(shape[::-1], Image.Resampling[kernel.upper()], region))


def shrink(image: np.ndarray, factor: float) -> np.ndarray:
    """Resample (h, w) to float32 pixels exactly `factor` times as wide, none of them bad."""
    # Block means are far cheaper than the Lanczos kernel, and alias little this far from the end.
    block = max(1, int(factor / 1.5))
    binned, rest = bin_without_bad_pixels(image, block), factor / block
    height, width = (int(size / rest) for size in binned.shape)
    return resize(binned, (height, width), "lanczos", (0, 0, width * rest, height * rest))
