"""DigitalMicrograph's DM3 and DM4: a tree of tags, one of which is the image."""

import struct
from typing import BinaryIO

import numpy as np

from napari_spem.errors import InputError
from napari_spem.io.layout import Layout, plausible_pixel_size

GATAN_SUFFIXES = (".dm3", ".dm4")
_TYPES = dict(enumerate(["i2", "i4", "u2", "u4", "f4", "f8", "u1", "i1", "u1", "i8", "u8"], 2))
_GROUP = 20  # the kind of tag that holds others
_STRUCT, _STRING, _ARRAY = 15, 18, 20  # the types of value that are not in `_TYPES`
_UTF16_UNIT = 4  # in `_TYPES`
_IMAGE_TYPES = {1: "i2", 2: "f4", 6: "u1", 7: "i4", 9: "i1", 10: "u2", 11: "u4", 12: "f8"}
_ANGSTROMS = {"Å": 1, "nm": 10, "µm": 1e4}
_MOST_INFO = 1000
Tags = dict[str, tuple[str, int, int]]  # by path: type, count, offset


def parse_gatan(file: BinaryIO) -> Layout:
    """Of the last image, as the first is a thumbnail."""
    try:
        (version,) = struct.unpack(">I", file.read(4))
        number = struct.Struct({3: ">I", 4: ">Q"}[version])
        file.seek(number.size, 1)
        (little_endian,) = struct.unpack(">I", file.read(4))
        end = "<" if little_endian else ">"
        tags: Tags = {}
        _read_group(file, number, "", tags)
        data = [
            it for it in tags if it.startswith("/ImageList/") and it.endswith("/ImageData/Data")
        ]
        image = data[-1].removesuffix("Data")

        def values(name: str) -> list[float]:
            kind, count, offset = tags.get(image + name, ("u1", 0, 0))
            file.seek(offset)
            return np.frombuffer(file.read(min(count, 8) * int(kind[1])), end + kind).tolist()

        sizes = [int(it) for axis in range(4) for it in values(f"Dimensions/{axis}")]
        unit = "".join(chr(int(it)) for it in values("Calibrations/Dimension/0/Units"))
        size = sum(values("Calibrations/Dimension/0/Scale")) * _ANGSTROMS.get(unit, 0)
        kind = _IMAGE_TYPES.get(int(values("DataType")[0]))
    except (struct.error, LookupError, OverflowError, RecursionError, ValueError, OSError):
        raise InputError("not a DM3 or DM4 file, or one that is cut short") from None
    if kind is None or len(sizes) not in (2, 3) or min(sizes) < 1:
        raise InputError("holds a spectrum, a colour image or complex numbers")
    width, height = sizes[:2]
    depth = sizes[2] if len(sizes) == 3 else 1
    _, _, offset = tags[data[-1]]
    return Layout((depth, height, width), np.dtype(end + kind), offset, plausible_pixel_size(size))


def _read_group(file: BinaryIO, number: struct.Struct, path: str, tags: Tags) -> None:
    def read() -> int:
        return number.unpack(file.read(number.size))[0]

    file.seek(2, 1)
    for index in range(read()):
        kind, length = struct.unpack(">BH", file.read(3))
        name = f"{path}/{file.read(length).decode('latin-1') or index}"
        if number.size == 8:
            file.seek(8, 1)  # DM4 gives each tag's size
        if kind == _GROUP:
            _read_group(file, number, name, tags)
            continue
        if file.read(4) != b"%%%%":
            raise ValueError("not a tag")
        info = [read() for _ in range(min(read(), _MOST_INFO))]
        count = 1
        if info[0] == _ARRAY:
            _, *info, count = info
        elif info[0] == _STRING:
            count = info[1]
            info = [_UTF16_UNIT]
        # After its own three numbers, a struct has a name's length and a type for each field.
        types = info[4::2] if info[0] == _STRUCT else info[:1]
        fields = [_TYPES[it] for it in types]
        tags[name] = fields[0], count, file.tell()
        file.seek(count * sum(int(it[1]) for it in fields), 1)
