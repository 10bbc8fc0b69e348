import bz2
import gzip
import io
import struct
import tracemalloc

import mrcfile
import numpy as np
import pytest

from napari_spem import InputError, Micrograph, Stack, Volume, read_image, write_image
from napari_spem.io.images import read_micrograph, read_volume

IMAGE = (np.random.default_rng(0).integers(0, 16, (20, 31)) * 16).astype(np.float32)


@pytest.fixture
def raw(tmp_path):
    mrcfile.write(tmp_path / "clean.mrc", IMAGE, voxel_size=1.1)
    return (tmp_path / "clean.mrc").read_bytes()


def patched(raw, offset, layout, *values):
    new = struct.pack(layout, *values)
    return raw[:offset] + new + raw[offset + len(new) :]


def in_mode(raw, mode, data):
    return patched(raw[:1024], 12, "<i", mode) + data.tobytes()


def four_bit(raw):
    nibbles = np.pad(IMAGE // 16, [(0, 0), (0, 1)]).astype("u1")
    return in_mode(raw, 101, nibbles[:, ::2] | nibbles[:, 1::2] << 4)


def big_endian(raw):
    head = np.frombuffer(raw[:208], "<u4").byteswap().tobytes()
    return head + raw[208:1024] + IMAGE.astype(">f4").tobytes()


ORDINARY = {
    "UPPER.MRC": lambda raw: raw,
    "a.mrc.gz": gzip.compress,
    "a.mrc.bz2": bz2.compress,
    "no_id_or_stamp.mrc": lambda raw: patched(raw, 208, "<2i", 0, 0),
    "trailing.mrc": lambda raw: raw + bytes(99),
    "zero_axes.mrc": lambda raw: patched(raw, 64, "<3i", 0, 0, 0),
    "extended.mrc": lambda raw: patched(raw[:1024], 92, "<i", 77) + bytes(77) + raw[1024:],
    "big_endian.mrc": big_endian,
    "half.mrc": lambda raw: in_mode(raw, 12, IMAGE.astype("f2")),
    "imod.mrc": lambda raw: patched(in_mode(raw, 0, IMAGE.astype("u1")), 152, "<2i", 1146047817, 0),
    "four_bit.mrc": four_bit,
}


@pytest.mark.parametrize("name", ORDINARY)
def test_opens_like_a_clean_file(tmp_path, raw, name):
    (tmp_path / name).write_bytes(ORDINARY[name](raw))
    image, expected = read_image(tmp_path / name), IMAGE / (16 if name == "four_bit.mrc" else 1)
    assert (type(image), image.pixel_size) == (Micrograph, 1.1)
    assert np.array_equal(image.pixels, expected)
    assert np.array_equal(image.pixels[3:9, 4:], expected[3:9, 4:])


@pytest.mark.parametrize(
    ("name", "spoil", "cause"),
    [
        ("cut.mrc", lambda raw: raw[:2000], "calls for 3,504 bytes, and it has 2,000"),
        ("empty.mrc", lambda raw: b"", "not an MRC"),
        ("page.mrc", lambda raw: b"<html>404</html>" * 99, "not an MRC"),
        ("huge.mrc", lambda raw: patched(raw, 0, "<3i", 2**30, 2**30, 9), "cut short"),
        ("complex.mrc", lambda raw: patched(raw, 12, "<i", 4), "Fourier transform"),
        ("cut.mrc.gz", lambda raw: gzip.compress(raw)[:-100], "cut short or damaged"),
        ("plain.mrc.gz", lambda raw: raw, "gzip"),
        ("bomb.mrc.gz", lambda raw: gzip.compress(patched(raw, 0, "<2i", 2**20, 2**20)), "limit"),
    ],
)
def test_bad_file_gets_one_line_with_its_name_and_cause(tmp_path, raw, name, spoil, cause):
    (tmp_path / name).write_bytes(spoil(raw))
    with pytest.raises(InputError, match=rf"^\S*{name}: [^\n]*{cause}[^\n]*$"):
        np.asarray(read_image(tmp_path / name).pixels)


@pytest.mark.parametrize("cell", [0, -31, np.nan, np.inf, 0.0062])
def test_absurd_pixel_size_is_unknown(tmp_path, raw, cell):
    (tmp_path / "a.mrc").write_bytes(patched(raw, 40, "<f", cell))
    assert read_image(tmp_path / "a.mrc").pixel_size is None


def test_axis_order_and_start_are_honoured(tmp_path):
    zyx = np.random.default_rng(0).random((4, 5, 6), np.float32)
    with mrcfile.new(tmp_path / "a.map", np.ascontiguousarray(zyx.transpose(1, 2, 0))) as mrc:
        mrc.header.mapc, mrc.header.mapr, mrc.header.maps = 3, 1, 2
        mrc.header.nxstart, mrc.header.nystart, mrc.header.nzstart = 1, 2, 3
        mrc.voxel_size = 2
    volume = read_image(tmp_path / "a.map")
    assert np.array_equal(volume.pixels, zyx)
    assert volume.origin == (2, 6, 4)


def test_a_stack_of_4_gib_opens_without_being_read(tmp_path, raw):
    with (tmp_path / "big.mrcs").open("wb") as file:
        file.write(patched(raw[:1024], 0, "<3i", 256, 256, 2**14))
        file.truncate(1024 + 2**32)
    tracemalloc.start()
    last = read_image(tmp_path / "big.mrcs").pixels[-1]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert last.shape == (256, 256)
    assert peak < 2**22


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("a.mrc", Micrograph(IMAGE, None)),
        ("one.mrcs", Stack(IMAGE[None], 2.5)),
        ("cubic.mrc", Stack(np.ones((8, 8, 8)), 2.5)),
        ("cube.mrc", Volume(np.ones((8, 8, 8)), 0.85, origin=(1, 2, 3))),
    ],
)
def test_written_files_are_valid_and_come_back_as_they_were(tmp_path, name, image):
    write_image(tmp_path / name, image)
    back = read_image(tmp_path / name)
    assert mrcfile.validate(tmp_path / name, io.StringIO())
    assert (type(back), back.pixel_size) == (type(image), image.pixel_size)
    assert getattr(back, "origin", None) == getattr(image, "origin", None)
    assert np.array_equal(back.pixels, image.pixels)


def test_the_wrong_kind_of_image_is_named(tmp_path):
    mrcfile.write(tmp_path / "movie.mrc", np.zeros((5, 64, 96), np.float32))
    with pytest.raises(InputError, match="movie or stack of 5 images"):
        read_micrograph(tmp_path / "movie.mrc")
    with pytest.raises(InputError, match="not a 3D map"):
        read_volume(tmp_path / "movie.mrc")


def test_a_four_bit_movie_unpacks_only_the_frames_that_are_asked_for(tmp_path, raw):
    frames = np.random.default_rng(0).integers(0, 16, (50, 100, 102), "u1")
    header = patched(raw[:1024], 0, "<4i", 101, 100, 50, 101)
    packed = frames[..., ::2] | frames[..., 1::2] << 4
    (tmp_path / "movie.mrc").write_bytes(header + packed.tobytes())
    pixels, frames = read_image(tmp_path / "movie.mrc").pixels, frames[..., :101]

    tracemalloc.start()
    one = pixels[7]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert np.array_equal(one, frames[7]) and peak < frames.nbytes / 5
    for key in np.s_[2:5, 3:], np.s_[-1, :, 4], np.array([9, 1]), np.s_[:0], np.s_[..., 3]:
        assert np.array_equal(pixels[key], frames[key])
