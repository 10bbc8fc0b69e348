"""Running the network on a micrograph, and reading what it saw."""

import os
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from scipy import ndimage

from napari_spem.algorithms.fourier import blur
from napari_spem.algorithms.picking.ellipses import Ellipses
from napari_spem.algorithms.picking.network.inputs import (
    CELL_PX,
    CENTRE_SIGMA_PX,
    DIAMETER_PX,
    network_inputs,
)
from napari_spem.algorithms.picking.whitening import whiten
from napari_spem.algorithms.picking.working_image import WorkingImage
from napari_spem.algorithms.resampling import resize


@dataclass(frozen=True)
class Survey:
    """What the network makes of a working image. Cells are `CELL_PX` pixels wide."""

    whitened: np.ndarray  # (h, w)
    centres: np.ndarray  # (h, w), at its peaks about the chance that a particle lies there
    junk: np.ndarray  # (rows, columns) probability
    shapes: np.ndarray  # (5, rows, columns), read by `ellipses` and `lengths_px`
    features: np.ndarray  # (32, rows, columns) of its last layer

    def ellipses(self, xy: np.ndarray) -> Ellipses:
        """The outlines of the particles at (n, 2) points."""
        major, minor, _, along_x, along_y = at_points(self.shapes, xy)
        axes_px = np.sort(np.exp([major, minor]).T)[:, ::-1] * DIAMETER_PX
        return Ellipses(xy, axes_px, np.degrees(np.arctan2(along_y, along_x)) / 2 % 180)

    def lengths_px(self, xy: np.ndarray) -> np.ndarray:
        """The (n,) longest dimensions, in any view, of the molecules at those points."""
        return np.exp(at_points(self.shapes[2:3], xy)[0]) * DIAMETER_PX


def survey(image: WorkingImage) -> Survey:
    """Run the network, once for each image. A particle must span `DIAMETER_PX`."""
    return image.derived.get("survey", lambda: _run(image))


def at_points(maps: np.ndarray, xy: np.ndarray, cell_px: int = CELL_PX) -> np.ndarray:
    """Interpolate (k, rows, columns) maps of cells at (n, 2) pixels, into (k, n)."""
    at = ((xy + 0.5) / cell_px - 0.5).T[::-1]
    return np.array([ndimage.map_coordinates(it, at, order=1, mode="nearest") for it in maps])


def _run(image: WorkingImage) -> Survey:
    whitened = whiten(image)
    detail, overview = network_inputs(image.pixels, whitened)
    (outputs,), (features,) = _session().run(
        None, {"detail": detail[None], "overview": overview[None]}
    )
    chances = (1 + np.tanh(outputs[:5] / 2)) / 2
    _, rows, columns = outputs.shape
    centres = chances[:4].reshape(2, 2, rows, columns).transpose(2, 0, 3, 1)
    # An uncertain centre is drawn lower and wider, so its sum says more than its height.
    centres = 2 * blur(centres.reshape(2 * rows, -1), CENTRE_SIGMA_PX / 2)
    height, width = whitened.shape
    centres = resize(centres, (height, width), "bicubic", (0, 0, width / 2, height / 2))
    return Survey(whitened, np.maximum(centres, 0), chances[4], outputs[5:], features)


@cache
def weights() -> bytes:
    """The network as an ONNX file, which `scripts/train_network.py` makes."""
    return (files(__package__) / "weights.onnx").read_bytes()


@cache
def _session() -> Any:
    # Unless told before it is imported, ONNX Runtime reports its use to its makers.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # each core takes a micrograph
    return onnxruntime.InferenceSession(weights(), options, ["CPUExecutionProvider"])
