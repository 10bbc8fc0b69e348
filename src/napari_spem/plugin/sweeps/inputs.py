"""What a step's widget has chosen, as the inputs of a sweep."""

from collections.abc import Callable
from typing import Any

import numpy as np

from napari_spem.data import Picks
from napari_spem.errors import InputError
from napari_spem.kinds.inputs import PICKS
from napari_spem.kinds.micrograph_outputs import PICKS_FILES
from napari_spem.plugin.images import layer_to_micrograph
from napari_spem.plugin.map_layers import layer_to_volume, map_layers
from napari_spem.plugin.picks.files import points_layers, points_to_picks
from napari_spem.plugin.picks.layers import PickLayers
from napari_spem.plugin.preview import visible_part
from napari_spem.sweeps.inputs import Inputs, Subject
from napari_spem.sweeps.outcomes import MAP_OUTPUTS, among

FEWEST_HAND_PICKS = 10


def truths(widget: Any) -> dict[str, Callable[[], Any]]:
    """What could serve as the truth, by name. Hand picks come before "None", so are the default."""
    viewer, found = widget.viewer, {"None": lambda: None}
    if widget.step.output in MAP_OUTPUTS:
        return found | {it.name: lambda it=it: layer_to_volume(it) for it in map_layers(viewer)}
    if widget.step.output is not PICKS_FILES or (image := widget.micrograph.layer) is None:
        return found
    found |= {it.name: lambda it=it: points_to_picks(it, image) for it in points_layers(viewer)}
    ours = PickLayers.of(viewer, image)
    if ours and (count := int(ours.table.shown.by_hand.sum())) >= FEWEST_HAND_PICKS:
        return {f"My {count} hand picks": lambda: _among_hand_picks(ours.table.picks)} | found
    return found


def gather(widget: Any, sampled: bool, truth: Any) -> Callable[[], Inputs]:
    """The layers are looked at now, and files are read when the result is called."""
    read = widget.input_reader()
    if widget.is_whole_set:
        return lambda: Inputs((), read(), truth)
    if sampled:
        return lambda: Inputs(widget.sample(), read())
    layer = widget.micrograph.required()
    if layer.ndim != 2:
        raise InputError(f"{layer.name}: a sweep takes a micrograph, not a stack")
    picks = points_to_picks(widget.points.required(), layer) if widget.step.takes(PICKS) else None
    subject = Subject(
        layer_to_micrograph(layer), visible_part(widget.viewer, layer)[1], picks, truth
    )
    return lambda: Inputs([subject], read())


def _among_hand_picks(picks: Picks) -> Picks:
    """With the automatic picks that the person left standing between them."""
    return among(picks, picks.xy[np.asarray(picks.table.by_hand, bool)], 1)
