"""The file of a taught picker."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from napari_spem.data import PickerModel
from napari_spem.errors import InputError
from napari_spem.io.arrays import pack_arrays, read_arrays, write_arrays

MODEL_FILE = "model.npz"
_FORMAT_NAME, _FORMAT = "spem_model_format", 1
_FIGURES = (
    "diameter",
    "f1_before",
    "f1_after",
    "helps",
    "pick_count",
    "micrograph_count",
    "kept_share",
)
_PREFIX = "picker."  # of the names of the algorithm's own arrays
_WHAT = "a model from spem train"


def read_model(path: str | PathLike[str]) -> PickerModel:
    """Read a taught picker. The file is only data, so nothing in it is ever run.

    Parameters
    ----------
    path : PathLike
        A file from `write_model`, `spem train` or the Learn button.

    Returns
    -------
    PickerModel
        What `pick` takes as `model`.

    Examples
    --------
    >>> from pathlib import Path
    >>> import napari_spem as spem
    >>> _ = Path("notes.npz").write_text("no model")
    >>> spem.read_model("notes.npz")  # doctest: +IGNORE_EXCEPTION_DETAIL
    Traceback (most recent call last):
    InputError: notes.npz: is not a model from spem train, or is damaged or cut short
    """
    from napari_spem.algorithms.picking.templates.model_file import from_arrays

    arrays = read_arrays(Path(path), _WHAT)
    if not _is_number(arrays.get(_FORMAT_NAME)):
        raise InputError(f"{path}: is not {_WHAT}")
    if arrays[_FORMAT_NAME] > _FORMAT:
        raise InputError(f"{path}: needs a newer napari-spem")
    if odd := [name for name in _FIGURES if not _is_number(arrays.get(name))]:
        raise InputError(f"{path}: is damaged: its {odd[0]} is not a number")
    if not 0 < arrays["diameter"] <= 1e5:
        raise InputError(f"{path}: is damaged: its diameter is {arrays['diameter']:g} Å")
    own = {
        name.removeprefix(_PREFIX): it for name, it in arrays.items() if name.startswith(_PREFIX)
    }
    try:
        templates = from_arrays(own)
    except ValueError as error:
        raise InputError(f"{path}: cannot be used: {error}") from None
    return PickerModel(templates, **{it: arrays[it].item() for it in _FIGURES}, name=str(path))


def write_model(path: str | PathLike[str], model: PickerModel) -> None:
    """Write a taught picker, as plain arrays.

    Parameters
    ----------
    path : PathLike
        The file, usually `model.npz`.
    model : PickerModel
        What `train` gave.

    Examples
    --------
    >>> import napari_spem as spem
    >>> (made,) = spem.simulate_micrographs(count=1, size=1024, pixel_size=5, snr=0.2)
    >>> spem.write_model("model.npz", spem.train(made.micrograph, made.truth, diameter=350))
    >>> spem.read_model("model.npz").diameter
    350.0
    """
    write_arrays(Path(path), _as_arrays(model))


def keep_model(folder: Path, model: PickerModel) -> Path:
    """Write it under a name of its own, because earlier picks were made with earlier models."""
    arrays = _as_arrays(model)
    path = folder / f"model_{xxhash.xxh32_hexdigest(pack_arrays(arrays))}.npz"
    write_arrays(path, arrays)
    return path


def _as_arrays(model: PickerModel) -> dict[str, Any]:
    from napari_spem.algorithms.picking.templates.model_file import to_arrays

    own = {_PREFIX + name: array for name, array in to_arrays(model.templates).items()}
    figures = {name: getattr(model, name) for name in _FIGURES}
    return {_FORMAT_NAME: _FORMAT} | figures | own


def _is_number(array: np.ndarray | None) -> bool:
    is_scalar = array is not None and array.shape == () and array.dtype.kind in "biuf"
    return is_scalar and bool(np.isfinite(array))  # type: ignore[arg-type]
