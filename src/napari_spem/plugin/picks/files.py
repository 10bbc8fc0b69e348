"""Points layers as picks, and saving them."""

from typing import Any

import napari
import numpy as np
import pandas as pd
from napari.layers import Layer, Points

from napari_spem.data import Picks
from napari_spem.errors import InputError
from napari_spem.io.picks import write_picks
from napari_spem.plugin.images import DERIVED, layer_pixel_size, micrograph_beneath, path_of_layer
from napari_spem.plugin.messages import report
from napari_spem.plugin.picks.layers import PIXEL_SIZE_KEY, PickLayers


def points_layers(viewer: Any) -> list[Any]:
    """Those of any origin that could be picks, topmost first."""
    layers = reversed(viewer.layers)
    return [it for it in layers if isinstance(it, Points) and DERIVED not in it.metadata]


def points_to_picks(points: Any, micrograph: Any) -> Picks:
    """The shown points of any 2D layer. Those not ours go by where they appear on `micrograph`."""
    if points.ndim != 2:
        raise InputError(
            f"{points.name}: picks belong to one micrograph, and these points are {points.ndim}D"
        )
    yx, features = np.asarray(points.data, float), pd.DataFrame(points.features)
    if PIXEL_SIZE_KEY in points.metadata:
        pixel_size, features = points.metadata[PIXEL_SIZE_KEY], features.drop(columns="id")
    elif micrograph is None:
        pixel_size = layer_pixel_size(points)
    else:
        pixel_size = layer_pixel_size(micrograph)
        yx = np.reshape([micrograph.world_to_data(points.data_to_world(at)) for at in yx], (-1, 2))
    table = features.reindex(range(len(yx))).assign(x=yx[:, 1], y=yx[:, 0])
    return Picks.from_columns(table[np.asarray(points.shown, bool)], pixel_size)


def write_layers(path: str, layers: list[Any]) -> list[str]:
    """napari's writer, for a Points layer alone or with its ellipses."""
    points = Layer.create(*next(layer for layer in layers if layer[2] == "points"))
    viewer = napari.current_viewer()
    try:
        ours = None
        if viewer and points.name in viewer.layers:
            ours = PickLayers.of(viewer, viewer.layers[points.name])
        image = ours.micrograph if ours else viewer and micrograph_beneath(viewer)
        name = None if image is None else path_of_layer(image).name
        write_picks(path, points_to_picks(points, image), micrograph=name)
        if ours:
            ours.note_saved(path)
    except InputError as error:
        report(str(error))
        return []
    return [path]
