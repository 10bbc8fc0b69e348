"""What an MRC header says, checked before any data is read."""

import re
from dataclasses import dataclass
from math import prod

import numpy as np
from mrcfile.dtypes import HEADER_DTYPE

from napari_spem.errors import InputError

HEADER_BYTES = 1024
FOUR_BIT_MODE = 101
CORRECTION_NOTE = "napari-spem CTF correction: "  # how a header label starts
_DTYPES = {0: "i1", 1: "i2", 2: "f4", 6: "u2", 12: "f2", FOUR_BIT_MODE: "u1"}
_OTHER_MODES = {3: "a Fourier transform", 4: "a Fourier transform", 16: "a colour image"}
_IMOD_STAMP, _IMOD_OFFSET = 1146047817, 152
_PLAUSIBLE_PIXEL_SIZES = (0.05, 1e5)  # Å


@dataclass(frozen=True)
class MrcHeader:
    stored_shape: tuple[int, int, int]  # sections, rows, columns
    axes: tuple[int, int, int]  # the stored axes that are z, y and x
    dtype: np.dtype
    four_bit: bool
    data_offset: int
    pixel_size: float | None
    origin: tuple[float, float, float]  # Å as (z, y, x)
    space_group: int
    z_intervals: int
    correction: str | None  # of the CTF

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.stored_shape[axis] for axis in self.axes)

    @property
    def packed_shape(self) -> tuple[int, int, int]:
        sections, rows, columns = self.stored_shape
        return sections, rows, (columns + 1) // 2 if self.four_bit else columns

    @property
    def file_bytes(self) -> int:
        return self.data_offset + prod(self.packed_shape) * self.dtype.itemsize


def parse_header(raw: bytes) -> MrcHeader:
    """Read the first 1,024 bytes. The format ID and machine stamp are often wrong, so go unused."""
    if len(raw) < HEADER_BYTES:
        raise InputError(f"not an MRC file: it has {len(raw):,} bytes, and a header takes 1,024")
    readings = [(np.frombuffer(raw, HEADER_DTYPE.newbyteorder(end), 1)[0], end) for end in "<>"]
    plausible = [
        (fields, end)
        for fields, end in readings
        if fields["mode"] in _DTYPES | _OTHER_MODES and min(_sizes(fields)) > 0 <= fields["nsymbt"]
    ]
    if not plausible:
        raise InputError("not an MRC file: its header has no valid size and mode")
    # Mode 0 reads alike in both byte orders, but the wrong one gives vast sizes.
    fields, end = min(plausible, key=lambda reading: prod(_sizes(reading[0])))
    mode = int(fields["mode"])
    if mode in _OTHER_MODES:
        raise InputError(f"MRC mode {mode} is {_OTHER_MODES[mode]}, which cannot be opened")
    stamp, flags = np.frombuffer(raw, f"{end}i4", 2, _IMOD_OFFSET)
    unsigned = mode == 0 and stamp == _IMOD_STAMP and not flags & 1

    order = [int(fields[name]) for name in ("maps", "mapr", "mapc")]
    order = order if sorted(order) == [1, 2, 3] else [3, 2, 1]
    axes = order.index(3), order.index(2), order.index(1)
    pixel_size = float(f"{float(fields['cella']['x']) / fields['mx']:.6g}") if fields["mx"] else 0.0
    known = _PLAUSIBLE_PIXEL_SIZES[0] <= pixel_size <= _PLAUSIBLE_PIXEL_SIZES[1]
    origin = np.nan_to_num([float(fields["origin"][axis]) for axis in "zyx"], posinf=0, neginf=0)
    if known and not origin.any():
        starts = [int(fields[name]) for name in ("nzstart", "nystart", "nxstart")]
        origin = np.array([starts[axis] * pixel_size for axis in axes])
    noted = re.search(CORRECTION_NOTE.encode() + rb"([a-z-]+)", raw)
    return MrcHeader(
        stored_shape=_sizes(fields),
        axes=axes,
        dtype=np.dtype(end + ("u1" if unsigned else _DTYPES[mode])),
        four_bit=mode == FOUR_BIT_MODE,
        data_offset=HEADER_BYTES + int(fields["nsymbt"]),
        pixel_size=pixel_size if known else None,
        origin=tuple(origin.tolist()),
        space_group=int(fields["ispg"]),
        z_intervals=int(fields["mz"]),
        correction=noted[1].decode() if noted else None,
    )


def _sizes(fields: np.void) -> tuple[int, int, int]:
    return int(fields["nz"]), int(fields["ny"]), int(fields["nx"])
