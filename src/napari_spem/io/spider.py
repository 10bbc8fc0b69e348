"""SPIDER images, volumes and stacks, which Xmipp writes too."""

import numpy as np

from napari_spem.errors import InputError
from napari_spem.io.layout import Layout, plausible_pixel_size

SPIDER_SUFFIXES = (".spi", ".stk", ".vol", ".xmp")
# Positions among the header's floats, counted from 1 as SPIDER's manual counts them.
_NZ, _NY, _FORM, _NX, _HEADER_ROWS, _HEADER_BYTES, _STACK, _IMAGES, _PIXEL = (
    1,
    2,
    5,
    12,
    13,
    22,
    24,
    26,
    38,
)


def parse_spider(raw: bytes) -> Layout:
    """From the first 1,024 bytes, in either byte order."""
    for end in "<>":
        words = [0.0, *np.frombuffer(raw.ljust(4 * _PIXEL, b"\0"), f"{end}f4", _PIXEL).tolist()]
        sizes = [words[it] for it in (_NX, _NY, _HEADER_ROWS)]
        counts = [abs(words[_NZ]), words[_IMAGES] if words[_STACK] > 0 else 1.0]
        whole = all(0 < it < 2**31 and it.is_integer() for it in sizes + counts)
        if whole and words[_HEADER_BYTES] == 4 * sizes[0] * sizes[2]:
            break
    else:
        raise InputError("not a SPIDER file: its header has no valid size")
    (width, height, header_rows), (depth, images) = map(int, sizes), map(int, counts)
    if words[_FORM] not in (1, 3) or words[_STACK] < 0 or (words[_STACK] and depth > 1):
        raise InputError("is a Fourier transform, an indexed stack or a stack of maps")
    between = header_rows if words[_STACK] else 0  # each image of a stack has a header too
    return Layout(
        (images * depth, between + height, width),
        np.dtype(f"{end}f4"),
        int(words[_HEADER_BYTES]),
        plausible_pixel_size(words[_PIXEL]),
        is_map=depth > 1,
        skipped_rows=between,
    )
