"""TIFF, PNG and JPEG, through Pillow. Rows keep the file's order."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

from napari_spem.data import Micrograph, Stack
from napari_spem.errors import InputError
from napari_spem.io.files import naming_errors
from napari_spem.io.layout import plausible_pixel_size
from napari_spem.lazy_arrays import LazyArray, index_images

PICTURE_SUFFIXES = (".tif", ".tiff", ".png", ".jpg", ".jpeg")
_X_RESOLUTION, _RESOLUTION_UNIT = 282, 296  # TIFF tags
_ANGSTROMS_PER_UNIT = {2: 2.54e8, 3: 1e8}
_COARSEST_PIXEL_SIZE = 1000  # Å; anything coarser is a printer's


class PicturePixels(LazyArray):
    """(y, x), or (frames, y, x), in float32, decoded when it is indexed. Colours are averaged."""

    def __init__(self, path: Path, shape: tuple[int, ...]) -> None:
        super().__init__(shape)
        self.path = path.absolute()

    def __getitem__(self, key: Any) -> np.ndarray:
        with _opened(self.path) as image:
            if self.ndim == 2:
                return self._frame(image, 0)[key]
            return index_images(key, len(self), partial(self._frames, image))

    def _frames(self, image: Any, indices: np.ndarray) -> np.ndarray:
        return np.array([self._frame(image, index) for index in indices.tolist()])

    def _frame(self, image: Any, index: int) -> np.ndarray:
        image.seek(index)
        if image.size[::-1] != self.shape[-2:]:
            raise ValueError("its images differ in size")
        if image.mode == "P" or len(image.getbands()) > 1:
            return np.asarray(image.convert("RGB")).mean(2, np.float32)
        return np.asarray(image, np.float32)


def read_picture(path: Path) -> Micrograph | Stack:
    with _opened(path) as image:
        shape = image.size[::-1]
        frames = image.n_frames if image.format == "TIFF" else 1
        pixel_size = _pixel_size(getattr(image, "tag_v2", {}))
    if frames == 1:
        return Micrograph(PicturePixels(path, shape), pixel_size, path.stem)
    return Stack(PicturePixels(path, (frames, *shape)), pixel_size, path.stem)


def _pixel_size(tags: Mapping[int, Any]) -> float | None:
    unit = _ANGSTROMS_PER_UNIT.get(tags.get(_RESOLUTION_UNIT, 2), 0)
    per_unit = float(tags.get(_X_RESOLUTION, 0))
    return plausible_pixel_size(unit / per_unit, _COARSEST_PIXEL_SIZE) if per_unit else None


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with naming_errors(path), path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of sizes that detectors really have, and of odd tags
        try:
            yield PIL.Image.open(file, formats=["TIFF", "PNG", "JPEG"])
        except PIL.UnidentifiedImageError:
            raise InputError(
                f"{path}: not a TIFF, PNG or JPEG of 8 to 32 bits, or its header is damaged"
            ) from None
        except PIL.Image.DecompressionBombError:
            limit = 2 * (PIL.Image.MAX_IMAGE_PIXELS or 0)
            raise InputError(f"{path}: has more than the limit of {limit:,} pixels") from None
        except MemoryError:
            raise InputError(f"{path}: there is not enough memory to unpack it") from None
        except IndexError:
            raise
        except Exception as error:  # decoders raise all kinds
            raise InputError(f"{path}: is cut short or damaged: {error}") from None
