"""Putting a file's picks on the micrographs that they belong to."""

from pathlib import Path
from typing import Any

from napari_spem.data import Picks
from napari_spem.errors import InputError
from napari_spem.io.files import IMAGE_SUFFIXES, exists, split_suffix
from napari_spem.io.locating import locate_one
from napari_spem.io.pairing import without_picks_ending
from napari_spem.io.picks import PickSet
from napari_spem.plugin.images import (
    micrograph_beneath,
    micrograph_layers,
    open_micrograph,
    path_of_layer,
)
from napari_spem.plugin.messages import tell
from napari_spem.plugin.picks.layers import PickLayers
from napari_spem.plugin.picks.recovery import keep_edits_of_file
from napari_spem.plugin.picks.table import PickTable


def open_picks(path: Path, viewer: Any, only_if_open: bool = False) -> list[PickLayers]:
    """Layers for each open micrograph that the file names; or else for its own, which is opened."""
    found = PickSet(path)
    layers = {path_of_layer(it): it for it in reversed(micrograph_layers(viewer))} if viewer else {}
    if paired := found.pair_with(list(layers)):
        return [
            _laid_on(layers[image], found.of(name), path, found) for image, name in paired.items()
        ]
    if only_if_open:
        return []
    name, stem = found.names[0], without_picks_ending(path).stem
    namesakes = [it for it in layers if split_suffix(it)[0] == stem and not name]
    own = _own_micrograph(path, name, stem)
    if viewer and own and not namesakes:
        return [_laid_on(open_micrograph(viewer, own), found.of(name), path, found)]
    if len(found.names) > 1:
        raise InputError(
            f"{path}: open one of its {len(found.names):,} micrographs, such as {name}, first"
        )
    picks = _laid_on(None, found.of(name), path, found)

    def find_micrograph() -> None:
        if picks.micrograph is None and (layer := micrograph_beneath(viewer, path)) is not None:
            viewer.layers.events.inserted.disconnect(find_micrograph)
            picks.lay_on(layer)
            if split_suffix(path_of_layer(layer))[0] != stem:
                tell(f"{path.name}: no micrograph has its name, so it is on {layer.name}")

    if viewer is not None:
        viewer.layers.events.inserted.connect(find_micrograph)
        find_micrograph()
    return [picks]


def _own_micrograph(path: Path, name: str, stem: str) -> Path | None:
    """The image that the picks file names, or else its namesake beside it."""
    for suffix in "", *IMAGE_SUFFIXES:
        place = locate_one(name + suffix, path) if name else path.with_name(stem + suffix)
        if exists(place) and place.suffix.lower() in IMAGE_SUFFIXES:
            return place
    return None


def _laid_on(layer: Any, given: Picks, path: Path, found: PickSet) -> PickLayers:
    several = len(found.names) > 1
    picks = PickLayers(PickTable(given), layer.name if several else path.stem)
    if layer is not None:
        picks.lay_on(layer)
    keep_edits_of_file(picks, path, layer.name if several else "")
    return picks
