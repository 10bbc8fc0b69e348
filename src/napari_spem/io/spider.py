"""SPIDER images, volumes and stacks, which Xmipp writes too."""

import numpy as np

from napari_spem.errors import InputError
from napari_spem.io.layout import Layout, plausible_pixel_size

SPIDER_SUFFIXES = (".spi", ".stk", ".vol", ".xmp")
# Positions among the header's floats, counted from 1 as SPIDER's manual counts them.
_POSITIONS = {
    "depth": 1,
    "height": 2,
    "form": 5,
    "width": 12,
    "header_rows": 13,
    "header_bytes": 22,
    "stack": 24,
    "images": 26,
    "pixel_size": 38,
}
_REAL_FORMS = (1, 3)  # an image and a volume


def parse_spider(raw: bytes) -> Layout:
    """From the first 1,024 bytes, in either byte order."""
    for end in "<>":
        fields = _fields(raw, end)
        if _is_valid(fields):
            break
    else:
        raise InputError("not a SPIDER file: its header has no valid size")
    width, height, depth, images, header_rows = map(int, _counts(fields))
    stack = fields["stack"]
    if fields["form"] not in _REAL_FORMS or stack < 0 or (stack and depth > 1):
        raise InputError("is a Fourier transform, an indexed stack or a stack of maps")
    between = header_rows if stack else 0  # each image of a stack has a header too
    return Layout(
        (images * depth, between + height, width),
        np.dtype(f"{end}f4"),
        int(fields["header_bytes"]),
        plausible_pixel_size(fields["pixel_size"]),
        is_map=depth > 1,
        skipped_rows=between,
    )


def _fields(raw: bytes, end: str) -> dict[str, float]:
    count = max(_POSITIONS.values())
    words = np.frombuffer(raw.ljust(4 * count, b"\0"), f"{end}f4", count).tolist()
    return {name: words[position - 1] for name, position in _POSITIONS.items()}


def _counts(fields: dict[str, float]) -> list[float]:
    images = fields["images"] if fields["stack"] > 0 else 1.0
    return [fields["width"], fields["height"], abs(fields["depth"]), images, fields["header_rows"]]


def _is_valid(fields: dict[str, float]) -> bool:
    whole = all(0 < count < 2**31 and count.is_integer() for count in _counts(fields))
    return whole and fields["header_bytes"] == 4 * fields["width"] * fields["header_rows"]
