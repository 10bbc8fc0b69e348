"""Other programs' files, each built here from its format's description."""

import io
import struct
import warnings

import numpy as np
import pandas as pd
import PIL.Image
import pytest
from scipy.spatial.transform import Rotation

import napari_spem as spem
from napari_spem.algorithms.conventions import euler_to_matrices
from napari_spem.data import ANGLE_LABELS, ORIGIN_LABELS

IMAGE = np.random.default_rng(0).integers(0, 200, (12, 20))
XY = [[42.5, 52], [27, 300]]


def picture(array, kind, **options):
    PIL.Image.fromarray(array).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def spider(array, end="<", stack=False):
    def header(depth, count):
        words, rows = np.zeros(-(-256 // 20) * 20, f"{end}f4"), -(-256 // 20)
        words[[0, 1, 4, 11, 12, 21, 22]] = depth, 12, 3 if depth > 1 else 1, 20, rows, 80 * rows, 80
        words[[23, 25, 37]] = 2 * bool(count), count, 1.5
        return words.tobytes()

    if stack:
        return header(1, len(array)) + b"".join(spider(each, end) for each in array)
    return header(array.size // 240, 0) + array.astype(f"{end}f4").tobytes()


def gatan(version):
    number = ">I" if version == 3 else ">Q"

    def tag(name, value):
        if isinstance(value, dict):
            body = group(value)
        else:
            code = {"u2": 4, "u4": 5, "f4": 6}[value.dtype.str[1:]]
            info = [20, code, value.size] if value.ndim else [code]
            body = (
                b"%%%%"
                + b"".join(struct.pack(number, it) for it in [len(info), *info])
                + value.tobytes()
            )
        name = name if isinstance(name, str) else ""
        size = struct.pack(number, len(body)) * (version == 4)
        return (
            struct.pack(">BH", 21 - isinstance(value, dict), len(name))
            + name.encode()
            + size
            + body
        )

    def group(tags):
        return b"\1\0" + struct.pack(number, len(tags)) + b"".join(tag(*it) for it in tags.items())

    scale = {"Scale": np.float32(0.15), "Units": np.array([*b"nm"], "u2")}
    data = {
        "Calibrations": {"Dimension": {0: scale, 1: scale}},
        "Data": IMAGE.astype("u2"),
        "DataType": np.uint32(10),
        "Dimensions": {0: np.uint32(20), 1: np.uint32(12)},
    }
    thumbnail = data | {"Data": np.zeros(240, "u4"), "DataType": np.uint32(23)}
    body = group({"ImageList": {0: {"ImageData": thumbnail}, 1: {"ImageData": data}}})
    return struct.pack(">I", version) + struct.pack(number, len(body)) + struct.pack(">I", 1) + body


def cryosparc():
    fields = {
        "uid": np.array([2**63 + 1, 7], "u8"),
        "blob/path": np.array([b">J1/a.mrc"] * 2),
        "blob/idx": np.array([1, 0], "u4"),
        "blob/shape": np.array([[8, 8]] * 2, "u4"),
        "blob/psize_A": np.array([4, 4], "f4"),
        "location/micrograph_path": np.array([b"J2/000090334788266266069_m.mrc"] * 2),
        "location/micrograph_shape": np.array([[400, 100]] * 2, "u4"),
        "location/center_x_frac": np.array([0.425, 0.27], "f4"),
        "location/center_y_frac": np.array([0.13, 0.75], "f4"),
        "ctf/df_angle_rad": np.array([np.pi / 2, 0], "f4"),
        "alignments3D/pose": np.array([[0.3, -1, 0.5], [1, 2, 0]], "f4"),
        "alignments3D/shift": np.array([[1, -2], [0, 0]], "f4"),
        "alignments3D/psize_A": np.array([2, 2], "f4"),
    }
    records = np.zeros(2, [(name, it.dtype, it.shape[1:]) for name, it in fields.items()])
    for name, values in fields.items():
        records[name] = values
    np.save(file := io.BytesIO(), records)
    return file.getvalue()


PER_CM = {"resolution": 1e8 / 1.5, "resolution_unit": 3}
IMAGES = {
    "grey.png": (picture(IMAGE.astype("u1"), "PNG"), None),
    "deep.PNG": (picture(IMAGE.astype("u2"), "PNG"), None),
    "grey_as_colour.png": (picture(np.dstack([IMAGE] * 3).astype("u1"), "PNG"), None),
    "printers.tif": (picture(IMAGE.astype("f4"), "TIFF", dpi=(300, 300)), None),
    "packed.tiff": (picture(IMAGE.astype("u2"), "TIFF", compression="tiff_lzw", **PER_CM), 1.5),
    "photo.jpg": (picture(IMAGE.astype("u1"), "JPEG", quality=100), None),
    "little.spi": (spider(IMAGE), 1.5),
    "big.xmp": (spider(IMAGE, ">"), 1.5),
    "pillows.spi": (picture(IMAGE.astype("f4"), "SPIDER"), None),
    "a.dm3": (gatan(3), 1.5),
    "a.dm4": (gatan(4), 1.5),
}
CBOX = "_CoordinateX\n_CoordinateY\n_CoordinateZ\n_Width\n_Height\n_Confidence\n"
PICKS = {
    "eman.box": "10.5\t20\t64\t64\t-3\n-5  268  64  64 -3\n",
    "old.cbox": "10.5 20 64 64 0.9 60 60\n-5 268 64 64 0.4 61 59\n",
    "new.cbox": f"data_global\n_cbox_format_version 1.0\ndata_cryolo\nloop_\n{CBOX}"
    "10.5 20 <NA> 64 64 0.9\n-5 268 <NA> 64 64 0.4\ndata_cryolo_include\nloop_\n_slice_index #1\n",
    "xmipp.pos": "# XMIPP_STAR_1 *\ndata_particles\nloop_\n _xcoor\n _ycoor\n 42.5 52\n"
    "data_particles_auto\nloop_\n _Xcoor\n _Ycoor\n _enabled\n 9 9 -1\n 27 300 1\n",
    "old.pos": "# <X position> <Y position>\n42.5 52\n27 300\n",
    "bare.coord": " 42.5  52\r\n\r\n27\t300 \r\n",
    "topaz.txt": "image_name\tx_coord\ty_coord\tscore\nmy grid\t42.5\t52\t1\nmy grid\t27\t300\t2\n",
    "napari.csv": "index,axis-0,axis-1\n0,52,42.5\n1,300,27\n",
    "excel.CSV": '\ufeffsep=;\r\nPicks;;\r\nY (px);"X";n\r\n52;42,5;"a;b"\r\n;;\r\n300;27;\r\n',
    "no_header.csv": "42.5, 52,\n27, 300,\n",
    "upper.star": "DATA_\nLOOP_\n_RLNCOORDINATEX\n_rlncoordinatey\n42.5 52\n27 300",
    "binned.star": "data_optics\nloop_\n_rlnOpticsGroup\n_rlnImagePixelSize\n1 8\ndata_particles\n"
    "loop_\n_rlnCoordinateX\n_rlnCoordinateY\n_rlnImageName\n_rlnOpticsGroup\n"
    "42.5 52 1@a.mrcs 1\n27 300 2@a.mrcs 1\n",
}
TABLES = {name: text.encode() for name, text in PICKS.items()} | {"exported.cs": cryosparc()}


@pytest.mark.parametrize("name", IMAGES)
def test_images_have_their_pixels_in_the_files_order_and_their_size(tmp_path, name):
    (tmp_path / name).write_bytes(IMAGES[name][0])
    image = spem.read_image(tmp_path / name)
    assert isinstance(image, spem.Micrograph) and image.pixel_size == IMAGES[name][1]
    assert np.asarray(image.pixels) == pytest.approx(IMAGE, abs=2 * name.endswith("jpg"))


def test_stacks_stay_stacks_and_volumes_are_maps(tmp_path):
    three = np.stack([IMAGE, IMAGE + 1, IMAGE + 2])
    more = {
        "save_all": True,
        "append_images": [PIL.Image.fromarray(it) for it in three[1:].astype("u1")],
    }
    files = {
        "a.stk": spider(three, stack=True),
        "a.vol": spider(three),
        "a.tif": picture(IMAGE.astype("u1"), "TIFF", **more),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
        image = spem.read_image(tmp_path / name)
        assert isinstance(image, spem.Volume if name == "a.vol" else spem.Stack)
        assert np.array_equal(image.pixels, three) and np.array_equal(
            image.pixels[2, 3:], three[2, 3:]
        )


@pytest.mark.parametrize("name", TABLES)
def test_picks_are_centres_in_the_micrographs_pixels(tmp_path, name):
    (tmp_path / name).write_bytes(TABLES[name])
    picks = spem.read_picks(tmp_path / name)
    assert (picks.xy.tolist(), picks.pixel_size) == (XY, None)
    assert picks.table.score.notna().all() == (name.endswith("cbox") or name == "topaz.txt")


@pytest.mark.parametrize("name", ["a.box", "a.coord", "a.txt", "a.csv"])
@pytest.mark.parametrize("text", ["", "\n", "x\ty\n"])
def test_a_file_with_no_rows_is_no_picks(tmp_path, name, text):
    (tmp_path / name).write_text(text.replace("y", "y\twidth\theight"))
    assert len(spem.read_picks(tmp_path / name)) == 0


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.box", b"10 20 64 64\n10 20 6", "line 2 has 3 values, not 4"),
        ("a.box", b"10 20\n", "four numbers"),
        ("a.csv", b"row,col\n1,2\n", "no columns x and y"),
        ("a.csv", b"x,y\n42,5,52\n", "line 2 has 3 values"),
        ("a.csv", b"x;y\n1.234;5,5\n", "decimals or thousands"),
        ("a.txt", b"x\ty\n1,234\t2,000\n", "decimals or thousands"),
        ("a.csv", b"x,y\n1,\n", "in row 1 is ''"),
        ("a.csv", b"index,axis-0,axis-1,axis-2\n0,1,2,3\n", "3D points"),
        ("a.csv", "x,y\n1,2\n".encode("utf-16"), "UTF-16"),
        ("a.star", 2 * b"data_\nloop_\n_rlnCoordinateX\n_rlnCoordinateY\n1 2\n", "twice"),
        ("a.cs", cryosparc().replace(b"(2,), }     ", b"(9999999,), }"[:12]), "cut short"),
        ("a.dm4", gatan(4)[:-300], "cut short"),
        ("a.spi", spider(IMAGE)[:-9], "calls for 2,000 bytes, and it has 1,991"),
        ("a.png", IMAGES["grey.png"][0][:-90], "cut short"),
        ("a.tif", b"<html>", "not a TIFF"),
    ],
)
def test_what_is_ambiguous_or_broken_names_its_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(spem.InputError, match=f"{name}: .*{cause}"):
        spem.info(tmp_path / name)


def test_cryosparc_particles_have_relions_poses_and_find_their_stack(tmp_path):
    (path := tmp_path / "exported.cs").write_bytes(cryosparc())
    images = np.random.default_rng(0).standard_normal((2, 8, 8), "f4")
    spem.write_image(tmp_path / "J1/a.mrc", spem.Stack(images, 4))
    spem.convert(path, tmp_path / "a.star")
    for particles in map(spem.read_particles, [path, tmp_path / "a.star"]):
        row = particles.table.iloc[0]
        matrix = euler_to_matrices(row[ANGLE_LABELS].to_numpy(float))
        assert matrix == pytest.approx(Rotation.from_rotvec([0.3, -1, 0.5]).as_matrix().T, abs=1e-5)
        assert row[[*ORIGIN_LABELS, "rlnDefocusAngle"]].astype(float).tolist() == [2, -4, 90]
        assert np.array_equal(particles.images, images[::-1]) and str(row.cs_uid) == str(2**63 + 1)
    assert len(spem.read_picks(path, "grid/m.mrc")) == 2


@pytest.mark.parametrize("suffix", [".star", ".csv", ".txt", ".box"])
@pytest.mark.parametrize("seed", range(3))
def test_random_picks_round_trip(tmp_path, suffix, seed):
    rng, count = np.random.default_rng(seed), 20 * seed
    notes = ["".join(rng.choice([*"=+-@'\",; a1é#", "007"], 3)).strip() for _ in range(count)]
    table = pd.DataFrame(rng.uniform(-50, 6000, (count, 3)).round(3), columns=["x", "y", "score"])
    notes = [it.replace('"', "") if suffix == ".star" else it for it in notes]
    picks = spem.Picks.from_columns(table.assign(note=notes), None)
    spem.write_picks(path := tmp_path / f"a{suffix}", picks, box=65)
    back = spem.read_picks(path)
    assert back.xy == pytest.approx(picks.xy, abs=1e-6) and b"\r" not in path.read_bytes()
    if suffix != ".box":
        assert back.table.score.tolist() == picks.table.score.tolist()
    if suffix in (".star", ".csv"):
        assert back.table.note.tolist() == notes


def test_cells_as_people_type_them(tmp_path):
    text = 'x,y,view,by hand,note\n1,2,Top,TRUE,"two\nlines"\n3,4,,,one\n'
    (tmp_path / "a.csv").write_text(text)
    table = spem.read_picks(tmp_path / "a.csv").table
    assert table[["view", "by_hand", "note"]].to_numpy().tolist() == [
        ["top", 1, "two\nlines"],
        ["unknown", 0, "one"],
    ]


def test_a_comma_after_a_whole_number_is_a_separator(tmp_path):
    (tmp_path / "a.csv").write_text("27, 300\n42.5, 52\n")
    assert spem.read_picks(tmp_path / "a.csv").xy.tolist() == [[27, 300], [42.5, 52]]


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    picks = spem.Picks.from_columns(
        {"x": [-1.5], "y": [2], "=heading": ["=cmd()"], "b": "-x"}, None
    )
    spem.write_picks(tmp_path / "a.csv", picks)
    heading, row = (line.split(",") for line in (tmp_path / "a.csv").read_text().splitlines())
    assert (heading[-2], row[0], row[-2:]) == ("'=heading", "-1.5", ["'=cmd()", "'-x"])


@pytest.mark.parametrize("name", [*IMAGES, *TABLES, "a.mrc", "a.mrcs"])
def test_a_mutated_file_gives_a_result_or_one_clear_line(tmp_path, name):
    path, rng = tmp_path / name, np.random.default_rng(len(name))
    if name.startswith("a.mrc"):
        spem.write_image(
            path, spem.Stack(IMAGE.reshape(-1, 4, 20) if "s" in name else IMAGE[None], 1)
        )
    clean = TABLES.get(name) or IMAGES.get(name, [None])[0] or path.read_bytes()
    pieces = [
        b"",
        b"\0",
        b"\xff\xff\xff\x7f",
        b"\n",
        b" ",
        b",",
        b"'",
        b'"',
        b"nan",
        b"-",
        b"_",
        b"1e999",
    ]
    refused = 0
    for _ in range(60):
        content = bytearray(clean)
        for _ in range(rng.integers(1, 4)):
            at, piece = rng.integers(min(len(clean), 400)), pieces[rng.integers(len(pieces))]
            content[at : at + (len(piece) or rng.choice([1, 9, 9999]))] = piece
        path.write_bytes(content)
        try:
            with warnings.catch_warnings(action="ignore"):
                spem.info(path)
                for suffix in (".star", ".csv") if name in TABLES else (".mrc",):
                    spem.convert(path, tmp_path / f"out{suffix}", overwrite=True)
                if name in TABLES:
                    assert np.isfinite(spem.read_picks(path).xy).all()
        except spem.InputError as error:
            refused += 1
            assert name in str(error) or "out." in str(error)
            assert "\n" not in str(error)
    assert refused
