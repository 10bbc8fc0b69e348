import numpy as np
import pytest

import napari_spem as spem

HEAD = "data_optics\nloop_\n_rlnOpticsGroup\n_rlnImagePixelSize\n5 2.0\n2 3.0\n"
HEAD += "data_particles\nloop_\n_rlnImageName\n_rlnOpticsGroup\n_myNote\n"
IMAGES = np.arange(5 * 64, dtype=np.float32).reshape(5, 8, 8)


@pytest.fixture
def star(tmp_path):
    """Writes a STAR file two folders below a project that has two stacks."""
    spem.write_image(tmp_path / "Extract/a.mrcs", spem.Stack(IMAGES[:3], 2))
    spem.write_image(tmp_path / "Extract/b.mrcs", spem.Stack(IMAGES[3:], 3))
    spem.write_image(tmp_path / "Extract/wide.mrcs", spem.Stack(np.zeros((1, 10, 10)), 3))
    (tmp_path / "Select/job").mkdir(parents=True)

    def star(rows, head=HEAD):
        (tmp_path / "Select/job/particles.star").write_text(head + rows)
        return tmp_path / "Select/job/particles.star"

    return star


def test_images_follow_the_rows_and_the_tables_survive_a_round_trip(star, tmp_path):
    rows = "2@Extract/b.mrcs 2 007\n000003@Extract/a.mrcs 5 x\n1@Extract/a.mrcs 5 1e-7\n"
    particles = spem.read_particles(star(rows))
    assert np.array_equal(particles.images[1], IMAGES[2])
    assert particles.rows.rlnImagePixelSize.tolist() == ["3.0", "2.0", "2.0"]
    spem.write_particles(tmp_path / "new.star", particles)
    back = spem.read_particles(tmp_path / "new.star")
    assert np.array_equal(back.images, IMAGES[[4, 2, 0]])
    assert back.optics.equals(particles.optics)
    assert back.table.myNote.tolist() == ["007", "x", "1e-7"]
    with pytest.raises(spem.InputError, match="are read from it"):
        spem.write_particles(tmp_path / "new.star", back)


def test_relion_3_0_gives_its_pixel_size_by_the_magnification(star):
    head = "data_\nloop_\n_rlnImageName\n_rlnMagnification\n_rlnDetectorPixelSize\n"
    assert spem.read_particles(star("1@Extract/a.mrcs 50000 14\n", head)).pixel_size == 2.8


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("", "lists no particles"),
        ("1@Extract/gone.mrcs 5 x\n", "cannot find the stack Extract/gone.mrcs"),
        ("4@Extract/a.mrcs 5 x\n", "not among that stack's 3 images"),
        ("1@Extract/a.mrcs 5 x\n1@Extract/wide.mrcs 2 x\n", "8 × 8 and 10 × 10"),
        ("1@Extract/a.mrcs 9 x\n", "optics group 9"),
    ],
)
def test_bad_particles_get_their_cause(star, rows, cause):
    with pytest.raises(spem.InputError, match=cause):
        spem.read_particles(star(rows))


def test_the_table_is_not_written_over_its_own_stack(star, tmp_path):
    particles = spem.read_particles(star("1@Extract/a.mrcs 5 x\n"))
    with pytest.raises(spem.InputError, match="name of the stack"):
        spem.write_particles(tmp_path / "new.mrcs", particles)
    assert not (tmp_path / "new.mrcs").exists()
