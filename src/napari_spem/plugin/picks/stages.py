"""A picker's intermediate results as layers."""

from typing import Any

import numpy as np

from napari_spem.algorithms.statistics import subsample
from napari_spem.plugin.images import DERIVED, contrast_limits, placement_on
from napari_spem.steps.pick import PickResult


def stage_names(result: PickResult) -> list[str]:
    return ["working image", *result.stages.stage_images, *result.stages.stage_polygons]


def stage_layer(result: PickResult, name: str, micrograph: Any) -> tuple[Any, dict[str, Any], str]:
    """Layer data that lies exactly over the micrograph."""
    working, stages = result.prepared.image, result.stages
    options = {"name": f"{micrograph.name}: {name}", "metadata": {DERIVED: True}}
    if name in stages.stage_polygons:
        # As line segments, which draw a hundred times faster than shapes.
        polygons = stages.stage_polygons[name][stages.score >= result.threshold]
        yx = working.to_micrograph(polygons)[..., ::-1]
        segments = np.stack([yx, np.roll(yx, -1, 1) - yx], 2).reshape(-1, 2, 2)
        look = {"vector_style": "line", "edge_color": "lime", "edge_width": working.scale}
        return segments, options | look | placement_on(micrograph), "vectors"
    pixels = stages.stage_images.get(name, working.pixels).astype(np.float32)
    zoom = working.scale * np.divide(working.pixels.shape, pixels.shape)
    limits = {"contrast_limits": contrast_limits(subsample(pixels))}
    return pixels, options | limits | placement_on(micrograph, zoom), "image"
