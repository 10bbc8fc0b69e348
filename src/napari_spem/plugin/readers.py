"""What napari calls when a file is opened or dropped."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import napari

from napari_spem.errors import InputError
from napari_spem.io.files import split_suffix
from napari_spem.io.images import read_image
from napari_spem.io.mrc import MRC_SUFFIXES
from napari_spem.plugin.images import image_to_layer, show_scale_bar
from napari_spem.plugin.messages import report

Paths = str | list[str]
_NO_LAYERS = [(None,)]  # how a reader tells napari that it has dealt with the file


def get_reader(path: Paths) -> Callable[[Paths], list[Any]] | None:
    if all(map(_run_folder_of, _as_list(path))):
        return read
    suffixes = {split_suffix(file)[1] for file in _as_list(path)}
    return read if suffixes <= {*MRC_SUFFIXES, ".star"} else None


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
    if split_suffix(path)[1] == ".star":
        # Imported here so that opening an image does not wait for numba.
        from napari_spem.plugin.picks.files import open_picks

        return open_picks(path, napari.current_viewer()).layers
    layer = image_to_layer(read_image(path))
    show_scale_bar()
    return [layer]


def _as_list(paths: Paths) -> list[Path]:
    return [Path(path) for path in (paths if isinstance(paths, list) else [paths])]
