import numpy as np
import PIL.Image
import pytest

import napari_spem as spem
from napari_spem.io.images import read_stack
from napari_spem.lazy_arrays import DerivedImages

IMAGES = np.arange(48, dtype=np.float32).reshape(3, 4, 4)


def test_every_lazy_array_answers_as_numpy_does(tmp_path):
    spem.write_image(tmp_path / "a.mrcs", spem.Stack(IMAGES, 1))
    spem.write_image(tmp_path / "a.mrc", spem.Micrograph(IMAGES[0], 1))
    PIL.Image.fromarray(IMAGES[0]).save(tmp_path / "a.tif")
    for lazy, plain in [
        (read_stack(tmp_path / "a.mrcs").pixels, IMAGES),
        (read_stack(tmp_path / "a.mrc").pixels, IMAGES[:1]),
        (read_stack(tmp_path / "a.tif").pixels, IMAGES[:1]),
        (spem.read_image(tmp_path / "a.tif").pixels, IMAGES[0]),
        (spem.read_particles(tmp_path / "a.mrcs").images, IMAGES),
        (DerivedImages(IMAGES, lambda images, _: -images), -IMAGES),
    ]:
        for name in "shape", "ndim", "size", "dtype":
            assert getattr(lazy, name) == getattr(plain, name)
        assert len(lazy) == len(plain) and np.array_equal(lazy, plain)
        for key in -1, slice(1), np.array([0, 0]):
            assert np.array_equal(lazy[key], plain[key])
        with pytest.raises(IndexError):
            lazy[len(plain)]
