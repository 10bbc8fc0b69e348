"""Maps as layers that show in 3D, and layers as maps."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from napari_spem.algorithms.maps.display import Mesh
from napari_spem.data import Volume
from napari_spem.plugin.images import (
    METADATA,
    full_pixels,
    image_layers,
    image_to_layer,
    layer_pixel_size,
)

_COLOUR = "#9ecae1"
_SHARE_OF_CANVAS = 0.9
# The 2D layers that a viewer's maps have hidden. Whichever map shows last brings them all back.
_hidden_layers: WeakKeyDictionary[Any, list[Any]] = WeakKeyDictionary()


def map_layers(viewer: Any) -> list[Any]:
    """3D images of any reader that are not known to be stacks."""
    return [it for it in image_layers(viewer) if it.ndim == 3 and METADATA not in it.metadata]


def layer_to_volume(layer: Any) -> Volume:
    return Volume(full_pixels(layer), layer_pixel_size(layer), layer.name)


class MapLayers:
    """One step's map: a surface for the 3D view, and an image to slice, save and use elsewhere.

    napari's own isosurface takes seconds a frame where OpenGL runs on the CPU, as it does on most
    remote desktops. What would hide the surface is hidden until the view is 2D again.
    """

    def __init__(self, viewer: Any, name: str) -> None:
        self._viewer, self.name = viewer, name
        self.image: Any = None
        self.surface: Any = None
        self._hidden = _hidden_layers.setdefault(viewer, [])
        viewer.dims.events.ndisplay.connect(self._follow_view)

    def show(self, volume: Volume, mesh: Mesh, reveal: bool) -> None:
        """With `reveal`, also turn the viewer to it."""
        viewer, (voxels, options, _) = self._viewer, image_to_layer(volume)
        if self.image not in list(viewer.layers):
            self.image = viewer.add_image(voxels, **options | {"name": self.name, "visible": False})
        self.image.data, self.image.scale = voxels, options["scale"]
        self.image.contrast_limits = self.image.contrast_limits_range = options["contrast_limits"]
        if self.surface not in list(viewer.layers):
            look = {"shading": "smooth", "colormap": _COLOUR, "contrast_limits": (0, 1)}
            self.surface = viewer.add_surface(
                mesh, name=f"{self.name} surface", units=options["units"], **look
            )
            reveal = True
        self.surface.scale = options["scale"]
        self.show_mesh(mesh)
        if reveal:
            self.reveal()

    def reveal(self) -> None:
        """Turn the viewer to this map alone, if it has one."""
        viewer, surface = self._viewer, self.surface
        if surface not in list(viewer.layers):
            return
        box_px = len(self.image.data)
        others = [it for it in viewer.layers if it.visible and it is not surface]
        for each in others:
            each.visible = False
        self._hidden += [it for it in others if it.ndim == 2]
        surface.visible, viewer.dims.ndisplay = True, 3
        # Not `reset_view`, which would make room for the hidden micrograph too.
        radii = np.linalg.norm(surface.vertices - box_px / 2, axis=1)
        radius_px = np.clip(radii.max(initial=0), box_px / 4, box_px / 2)
        camera, pixel_size = viewer.scene.camera, surface.scale[-1]
        camera.center = (pixel_size * box_px / 2,) * 3
        camera.zoom = _SHARE_OF_CANVAS * min(viewer.canvas.size) / (2 * radius_px * pixel_size)

    def show_mesh(self, mesh: Mesh) -> None:
        self.surface.data = mesh

    def _follow_view(self) -> None:
        if self._viewer.dims.ndisplay == 3 or self.surface is None or not self.surface.visible:
            return
        for layer in self._hidden or [self.image]:
            layer.visible = True
        self._hidden.clear()
        self.surface.visible = False
        self._viewer.reset_view()
