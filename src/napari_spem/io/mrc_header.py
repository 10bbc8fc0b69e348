"""What an MRC header says, checked before any data is read."""

import re
from math import prod

import numpy as np
from mrcfile.dtypes import HEADER_DTYPE

from napari_spem.errors import InputError
from napari_spem.io.layout import Layout, plausible_pixel_size

HEADER_BYTES = 1024
FOUR_BIT_MODE = 101
CORRECTION_NOTE = "napari-spem CTF correction: "  # how a header label starts
SHARED_NOTE = "napari-spem halves shared a reference to (A): "
_DTYPES = {0: "i1", 1: "i2", 2: "f4", 6: "u2", 12: "f2", FOUR_BIT_MODE: "u1"}
_OTHER_MODES = {3: "a Fourier transform", 4: "a Fourier transform", 16: "a colour image"}
_IMOD_STAMP, _IMOD_OFFSET = 1146047817, 152


def parse_header(raw: bytes) -> Layout:
    """Read the first 1,024 bytes. The format ID and machine stamp are often wrong, so go unused."""
    if len(raw) < HEADER_BYTES:
        raise InputError(f"not an MRC file: it has {len(raw):,} bytes, and a header takes 1,024")
    fields, end = _in_own_byte_order(raw)
    mode = int(fields["mode"])
    if mode in _OTHER_MODES:
        raise InputError(f"MRC mode {mode} is {_OTHER_MODES[mode]}, which cannot be opened")
    stamp, flags = np.frombuffer(raw, f"{end}i4", 2, _IMOD_OFFSET)
    unsigned = mode == 0 and stamp == _IMOD_STAMP and not flags & 1

    order = [int(fields[name]) for name in ("maps", "mapr", "mapc")]
    if sorted(order) != [1, 2, 3]:
        order = [3, 2, 1]
    axes = order.index(3), order.index(2), order.index(1)
    pixel_size = plausible_pixel_size(float(fields["cella"]["x"]) / (int(fields["mx"]) or np.inf))
    noted = re.search(CORRECTION_NOTE.encode() + rb"([a-z-]+)", raw)
    shared = re.search(re.escape(SHARED_NOTE).encode() + rb"(\d+\.?\d*)", raw)
    return Layout(
        stored_shape=_sizes(fields),
        axes=axes,
        dtype=np.dtype(end + ("u1" if unsigned else _DTYPES[mode])),
        four_bit=mode == FOUR_BIT_MODE,
        data_offset=HEADER_BYTES + int(fields["nsymbt"]),
        pixel_size=pixel_size,
        origin=_origin(fields, axes, pixel_size),
        is_map=_looks_like_map(fields, axes, pixel_size),
        correction=noted[1].decode() if noted else None,
        shared_resolution=float(shared[1]) if shared else None,
    )


def _in_own_byte_order(raw: bytes) -> tuple[np.void, str]:
    """The header's fields, and `<` or `>`."""
    plausible = []
    for end in "<>":
        (fields,) = np.frombuffer(raw, HEADER_DTYPE.newbyteorder(end), 1)
        known_mode = fields["mode"] in _DTYPES | _OTHER_MODES
        if known_mode and min(_sizes(fields)) > 0 and fields["nsymbt"] >= 0:
            plausible.append((fields, end))
    if not plausible:
        raise InputError("not an MRC file: its header has no valid size and mode")
    # Mode 0 reads alike in both byte orders, but the wrong one gives vast sizes.
    return min(plausible, key=lambda reading: prod(_sizes(reading[0])))


def _origin(
    fields: np.void, axes: tuple[int, ...], pixel_size: float | None
) -> tuple[float, float, float]:
    """From the origin field, or else from the indices of the first voxel, as CCP4 gives it."""
    origin = np.nan_to_num([float(fields["origin"][axis]) for axis in "zyx"], posinf=0, neginf=0)
    if pixel_size and not origin.any():
        starts = [int(fields[name]) for name in ("nzstart", "nystart", "nxstart")]
        origin = np.array([starts[axis] * pixel_size for axis in axes])
    return tuple(origin.tolist())


def _looks_like_map(fields: np.void, axes: tuple[int, ...], pixel_size: float | None) -> bool:
    """RELION marks its maps as stacks, and many programs mark their stacks as maps."""
    depth, height, width = (_sizes(fields)[axis] for axis in axes)
    marked = int(fields["ispg"]) != 0
    if depth == height == width:
        return marked or int(fields["mz"]) == depth
    return marked and bool(pixel_size) and height != width and depth > 0.1 * min(height, width)


def _sizes(fields: np.void) -> tuple[int, int, int]:
    return int(fields["nz"]), int(fields["ny"]), int(fields["nx"])
