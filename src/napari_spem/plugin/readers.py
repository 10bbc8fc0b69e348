"""What napari calls when a file is opened or dropped."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import napari
import numpy as np

from napari_spem.algorithms.resampling import count_bad_pixels
from napari_spem.data import Micrograph
from napari_spem.errors import InputError
from napari_spem.io.files import IMAGE_SUFFIXES, naming_errors, split_suffix
from napari_spem.io.images import read_image
from napari_spem.io.particles import holds_particles
from napari_spem.io.tables import TABLE_SUFFIXES
from napari_spem.plugin.images import image_to_layer, show_scale_bar
from napari_spem.plugin.messages import report, tell

Paths = str | list[str]
_HEAD_BYTES, _LARGEST_OVERLAID_BYTES = 2**18, 2**25
_NO_LAYERS = [(None,)]  # how a reader tells napari that it has dealt with the file


def get_reader(path: Paths) -> Callable[[Paths], list[Any]] | None:
    if all(map(_run_folder_of, _as_list(path))):
        return read
    suffixes = {split_suffix(file)[1] for file in _as_list(path)}
    return read if suffixes <= {*IMAGE_SUFFIXES, *TABLE_SUFFIXES} else None


def read(paths: Paths) -> list[Any]:
    """The layers of each file. A bad one is reported in a line, and the rest still open."""
    layers = []
    for path in _as_list(paths):
        try:
            layers += _read_one(path)
        except InputError as error:
            report(str(error))
    return layers or _NO_LAYERS


def _run_folder_of(path: Path) -> Path | None:
    folder = path.parent if path.suffix.lower() == ".toml" else path
    return folder if (folder / "review.toml").is_file() else None


def _dock(title: str, path: Path) -> Any:
    viewer = napari.current_viewer()
    if not hasattr(viewer, "window"):
        raise InputError(f"{path}: opens in a dock, so it needs a window")
    dock, widget = viewer.window.add_plugin_dock_widget("napari-spem", title, tabify=True)
    dock.show()
    dock.raise_()
    return widget


def _read_one(path: Path) -> list[Any]:
    if folder := _run_folder_of(path):
        _dock("Workflow", path).open(folder)
        return []
    if path.suffix.lower() in TABLE_SUFFIXES:
        return _read_table(path)
    layer = image_to_layer(image := read_image(path))
    if isinstance(image, Micrograph):
        pixels = layer[0][0] if layer[1]["multiscale"] else layer[0]
        if bad := count_bad_pixels(np.asarray(pixels)):
            tell(f"{path.name}: {bad:,} pixels are hot, dead or not numbers, and will be replaced")
    show_scale_bar()
    return [layer]


def _read_table(path: Path) -> list[Any]:
    # Imported here so that opening an image does not wait for numba.
    from napari_spem.plugin.picks.opening import open_picks

    # The labels are enough to tell, and a large table is then read off this thread.
    with naming_errors(path), path.open("rb") as file:
        head = file.read(_HEAD_BYTES).lower()
    particles = holds_particles(path)
    placed = b"coordinate" in head or b"location/center" in head
    if particles:
        _dock("Particle gallery", path).open(path)
        if not placed or path.stat().st_size > _LARGEST_OVERLAID_BYTES:
            return []
    elif b"_rlnmicrographname" in head and not placed:
        _dock("Workflow", path).open(path)
        return []
    return [
        it for picks in open_picks(path, napari.current_viewer(), particles) for it in picks.layers
    ]


def _as_list(paths: Paths) -> list[Path]:
    return [Path(path) for path in (paths if isinstance(paths, list) else [paths])]
