"""Train the picking network on simulated grids, and write the weights that the package ships.

    pip install torch onnx
    python scripts/train_network.py

Only this script needs PyTorch. It reads no real image.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor, nn
from torch.nn import functional

from napari_spem.algorithms.picking import network
from napari_spem.algorithms.picking.network.inputs import (
    CELL_PX,
    CENTRE_SIGMA_PX,
    DIAMETER_PX,
    network_inputs,
)
from napari_spem.algorithms.picking.whitening import whiten
from napari_spem.algorithms.picking.working_image import WorkingImage
from napari_spem.algorithms.resampling import bin_mean
from napari_spem.algorithms.simulate.grids.conditions import random_conditions, random_hard_case
from napari_spem.algorithms.simulate.grids.grid import simulate_grid

FIELD_PX, TILE_PX = 320, 192
BATCH, NEW_FIELDS_PER_STEP, KEPT_FIELDS = 16, 2, 3000


def layer(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    padding = (kernel - stride + 1) // 2
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


class Network(nn.Module):
    """A U-Net on cells of 4, 8 and 16 pixels, whose decoder also hears the whole image's mean.

    That mean tells it what kind of specimen and noise it is looking at.
    """

    def __init__(self) -> None:
        super().__init__()
        self.detail, self.mix, self.overview = layer(1, 64, 8, 4), layer(64, 32, 1), layer(3, 32)
        self.fine = layer(32, 32)
        self.middle = nn.ModuleList([layer(32, 48, 3, 2), layer(48, 48), layer(48, 48)])
        self.coarse = nn.ModuleList([layer(48, 64, 3, 2), layer(64, 64), layer(64, 64)])
        self.context = nn.Sequential(nn.Conv2d(112, 48, 1), nn.ReLU(), nn.Conv2d(48, 128, 1))
        self.from_coarse, self.middle_up = layer(64, 48, 1), layer(48, 48)
        self.from_middle = layer(48, 32, 1)
        self.fine_up = nn.ModuleList([layer(32, 32), layer(32, 32)])
        self.head = nn.Conv2d(32, 10, 1)
        self.head.bias.data[:5] = -2.5

    def forward(self, detail: Tensor, overview: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs (n, 10, rows, columns) of each cell, and the 32 features that they come from.

        They are the logits of a centre in each quarter of the cell and of junk; the logarithms of
        the major axis, minor axis and longest dimension, in diameters; and the major axis's
        doubled angle, as x and y.
        """
        fine = (self.mix(self.detail(detail).relu()) + self.overview(overview)).relu()
        fine = (fine + self.fine(fine)).relu()
        middle = self._level(self.middle, fine)
        coarse = self._level(self.coarse, middle)
        means = [functional.adaptive_avg_pool2d(it, 1) for it in (middle, coarse)]
        gain, bias, fine_gain = self.context(torch.cat(means, 1)).split([48, 48, 32], 1)
        middle = (middle * (1 + gain) + bias + self._doubled(self.from_coarse(coarse))).relu()
        middle = (middle + self.middle_up(middle)).relu()
        fine = (fine * (1 + fine_gain) + self._doubled(self.from_middle(middle))).relu()
        for each in self.fine_up:
            fine = (fine + each(fine)).relu()
        return self.head(fine), fine

    @staticmethod
    def _level(layers: nn.ModuleList, finer: Tensor) -> Tensor:
        features = layers[0](finer).relu()
        for each in layers[1:]:
            features = (features + each(features)).relu()
        return features

    @staticmethod
    def _doubled(features: Tensor) -> Tensor:
        return functional.interpolate(features, scale_factor=2.0)


def simulate_field(rng: np.random.Generator, hard: bool) -> list[np.ndarray]:
    """The detail, the overview, the centres at half the sampling, and each cell's other truths."""
    conditions, molecule = random_hard_case(rng) if hard else (random_conditions(rng), None)
    grid = simulate_grid(conditions, FIELD_PX, DIAMETER_PX, rng, molecule)
    inputs = network_inputs(grid.pixels, whiten(WorkingImage(grid.pixels, DIAMETER_PX, 1)))
    xy = grid.particles.centre_xy
    along = np.exp(
        -((np.arange(0.5, FIELD_PX, 2) - xy.T[..., None]) ** 2) / (2 * CENTRE_SIGMA_PX**2)
    )
    centres = np.minimum(along[1].T @ along[0], 1)[None]

    cells = np.indices((FIELD_PX // CELL_PX,) * 2)[::-1].T.swapaxes(0, 1) * CELL_PX + 1.5
    _, nearest = KDTree(xy).query(cells, distance_upper_bound=DIAMETER_PX / 5)
    major, minor = np.log(grid.particles.axes_px.T / DIAMETER_PX)
    turn = (major - minor) * np.exp(2j * np.radians(grid.particles.angle_deg))
    length = np.full(len(xy), np.log(conditions.length))
    shapes = np.pad(
        [np.ones(len(xy)), major, minor, length, turn.real, turn.imag], [(0, 0), (0, 1)]
    )
    others = np.concatenate(
        [[bin_mean(it, CELL_PX) for it in (grid.junk, grid.film)], shapes[:, nearest]]
    )
    return [it.astype(np.float16) for it in (*inputs, centres, others)]


def draw_tile(field: list[np.ndarray], rng: np.random.Generator) -> list[np.ndarray]:
    """A random part of a field, flipped and transposed at random."""
    top, left = rng.integers((FIELD_PX - TILE_PX) // CELL_PX + 1, size=2) * CELL_PX
    flip_y, flip_x, transpose = rng.choice([1, -1], 3)
    tiles = []
    for array in field:
        step = FIELD_PX // array.shape[1]
        tile = array[:, top // step :, left // step :][:, : TILE_PX // step, : TILE_PX // step]
        tile = tile[:, ::flip_y, ::flip_x].astype(np.float32)
        tiles.append(tile.swapaxes(1, 2) if transpose < 0 else tile)
    tiles[-1][-2] *= transpose
    tiles[-1][-1] *= flip_x * flip_y
    return tiles


def losses(outputs: Tensor, centres: Tensor, others: Tensor) -> Tensor:
    """Of the centres, the junk and the shapes."""
    cross_entropy = functional.binary_cross_entropy_with_logits
    junk, film, near, shapes = others.split([1, 1, 1, 5], 1)
    # Film covers so much that it would drown the grains of frost.
    weight = 1 + junk - 1.4 * film
    errors = functional.smooth_l1_loss(outputs[:, 5:], shapes, reduction="none", beta=0.05)
    return torch.stack(
        [
            10 * cross_entropy(functional.pixel_shuffle(outputs[:, :4], 2), centres),
            1.2 * cross_entropy(outputs[:, 4:5], junk, weight),
            4 * (errors * near).sum(1).mean(),
        ]
    )


def orthogonal_step(weight: Tensor, momentum: Tensor, rate: float) -> None:
    """Muon (Jordan et al. 2024), which needs far fewer steps than Adam for convolutions."""
    momentum.lerp_(weight.grad, 0.1)
    direction = weight.grad.lerp(momentum, 0.9).flatten(1)
    values, vectors = torch.linalg.eigh(direction @ direction.T)
    scales = (values.clamp(min=0) + 1e-4 * values[-1] + 1e-20).rsqrt()
    weight.mul_(1 - 0.02 * rate)
    weight.sub_(((vectors * scales) @ vectors.T @ direction).view(weight.shape), alpha=rate)


def train(model: Network, steps: int, seed: int, hard: bool) -> None:
    """One course, on usual grids, or at a lower rate on those with more hard cases."""
    rng = np.random.default_rng(seed)
    model.to(memory_format=torch.channels_last)
    hidden = {it[0].weight for it in model.modules() if isinstance(it, nn.Sequential)}
    momenta = {it: torch.zeros_like(it) for it in model.parameters() if it in hidden}
    adam = torch.optim.Adam(
        [it for it in model.parameters() if it not in hidden], betas=(0.9, 0.99)
    )
    fields = [simulate_field(rng, hard) for _ in range(8 * BATCH)]
    started, history = time.monotonic(), []
    for step in range(steps):
        fields += [simulate_field(rng, hard) for _ in range(NEW_FIELDS_PER_STEP)]
        del fields[:-KEPT_FIELDS]
        tiles = [draw_tile(fields[index], rng) for index in rng.integers(len(fields), size=BATCH)]
        detail, overview, centres, others = (
            torch.from_numpy(np.stack(it)).contiguous(memory_format=torch.channels_last)
            for it in zip(*tiles, strict=True)
        )
        model.zero_grad()
        parts = losses(model(detail, overview)[0], centres, others)
        parts.sum().backward()
        nn.utils.clip_grad_norm_(model.parameters(), 2)
        schedule = min((step + 1) / 30, 1, (steps - step) / (0.85 * steps)) * (0.4 if hard else 1)
        adam.param_groups[0]["lr"] = 3e-3 * schedule
        adam.step()
        with torch.no_grad():
            for weight, momentum in momenta.items():
                orthogonal_step(weight, momentum, 0.012 * schedule)
        history.append(parts.detach().numpy())
        if (step + 1) % 100 == 0:
            means = np.mean(history[-100:], 0).round(3)
            print(
                f"step {step + 1}, {time.monotonic() - started:.0f} s, losses {means}", flush=True
            )


def export(model: Network, path: Path) -> None:
    names = ["detail", "overview", "outputs", "features"]
    torch.onnx.export(
        model.eval().to(memory_format=torch.contiguous_format),
        (torch.zeros(1, 1, 64, 64), torch.zeros(1, 3, 16, 16)),
        path,
        input_names=names[:2],
        output_names=names[2:],
        dynamic_axes={name: {2: f"{name}_rows", 3: f"{name}_columns"} for name in names},
        opset_version=17,
        dynamo=False,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=9000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--out", type=Path, default=Path(network.__file__).with_name("weights.onnx")
    )
    arguments = parser.parse_args()
    torch.set_num_threads(1)  # so that the result does not depend on the machine's cores
    torch.set_flush_denormal(True)
    torch.manual_seed(arguments.seed)
    trained = Network()
    train(trained, arguments.steps, arguments.seed, hard=False)
    train(trained, arguments.steps * 3 // 10, arguments.seed + 1, hard=True)
    export(trained, arguments.out)
