"""What the steps on particles share: their checks, and how images and CTFs are read."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np

from napari_spem.algorithms.alignment.source import ParticleSource, no_ctf
from napari_spem.algorithms.ctf.model import Ctf
from napari_spem.algorithms.fourier import zoom_about_centre
from napari_spem.data import ORIGIN_LABELS, Particles, Pixels
from napari_spem.errors import InputError
from napari_spem.runtime.device import CPU, Gpu, to_device
from napari_spem.steps.optics import correction_of, ctf_of_rows
from napari_spem.steps.parameters import (
    Diameter,
    Parameters,
    PixelSize,
    Seed,
    known_pixel_sizes,
    option,
)
from napari_spem.tables import numbers

_SMALLEST_DIAMETER_PX = 12
_FEWEST_PARTICLES = 8


class StackParameters(Parameters):
    diameter: Diameter
    pixel_size: PixelSize = None
    seed: Seed = 0


class AligningParameters(StackParameters):
    gpu: Annotated[
        bool, option("Use the GPU", "Search on an NVIDIA GPU, which needs the gpu extra.")
    ] = False


@dataclass(frozen=True)
class _Reader:
    """It has no table, so it is light enough to send to another machine."""

    images: Pixels
    name: str
    zooms: np.ndarray
    pixel_size: float
    ctf: Ctf | None
    scales: np.ndarray
    correction: str | None

    def read(self, indices: np.ndarray) -> np.ndarray:
        """Each image at zero at its edge, whatever program made it."""
        images = np.asarray(self.images[indices], np.float32)
        edges = images[:, :2], images[:, -2:], images[:, :, :2], images[:, :, -2:]
        level = sum(np.einsum("nij->n", edge) for edge in edges) / (8 * images.shape[1])
        flat = images.reshape(len(images), -1)
        span = flat.max(1) - flat.min(1)
        if len(bad := np.flatnonzero(~np.isfinite(span) | (span == 0))):
            raise InputError(
                f"{self.name}: particle {indices[bad[0]] + 1:,} is blank or not a number"
            )
        images, zooms = images - level[:, None, None], self.zooms[indices]
        for zoom in np.unique(zooms[zooms != 1]):
            images[zooms == zoom] = zoom_about_centre(
                images[zooms == zoom], zoom, len(images[0]), 2
            )
        return images

    def ctf_at(self, indices: np.ndarray, kx: np.ndarray, ky: np.ndarray) -> np.ndarray:
        assert self.ctf
        values = self.ctf.select(indices).evaluate(kx / self.pixel_size, ky / self.pixel_size)
        values *= to_device(self.scales[indices, None, None], values)
        if self.correction == "premultiplied":
            return values**2
        return np.abs(values) if self.correction else values


class PreparedParticles:
    """Particles that were checked for a step, with the poses that they came with."""

    def __init__(
        self,
        particles: Particles,
        pixel_size: float | None,
        diameter: float | None,
        gpu: bool = False,
    ) -> None:
        """Optics groups of other pixel sizes are resampled to the first row's as they are read."""
        particles = particles.with_pixel_size(pixel_size)
        self.particles, name, rows = particles, particles.name, particles.rows
        if len(particles) < _FEWEST_PARTICLES:
            raise InputError(f"{name}: {len(particles)} particles are too few")
        sizes = known_pixel_sizes(rows, name)
        self.pixel_size, box = float(sizes[0]), particles.images.shape[-1]
        zooms = (sizes / self.pixel_size).round(4)
        diameter_px = diameter / self.pixel_size if diameter else box
        if diameter and not _SMALLEST_DIAMETER_PX <= diameter_px <= 1.02 * box:
            raise InputError(
                f"{name}: a diameter of {diameter:g} Å does not suit boxes of {box} "
                f"pixels, which take {_SMALLEST_DIAMETER_PX * self.pixel_size:.0f} to "
                f"{box * self.pixel_size:.0f} Å"
            )
        self.psi_deg = numbers(rows, "rlnAnglePsi", name, default=0)

        def origins_px(label: str) -> np.ndarray:
            if label in rows:
                return numbers(rows, label, name) / self.pixel_size
            return numbers(rows, label.removesuffix("Angst"), name, 0) * zooms  # RELION 3.0's

        self.origin_px = np.stack([origins_px(label) for label in ORIGIN_LABELS], 1)
        correction = correction_of(rows, name)
        ctf = ctf_of_rows(rows, name) if "rlnDefocusU" in rows and correction != "wiener" else None
        scales = numbers(rows, "rlnCtfScalefactor", name, 1).astype(np.float32)
        reader = _Reader(particles.images, name, zooms, self.pixel_size, ctf, scales, correction)
        ctf_at, device = reader.ctf_at if ctf else no_ctf, Gpu.checked() if gpu else CPU
        self.source = ParticleSource(reader.read, ctf_at, len(rows), box, diameter_px, device)

    def with_columns(self, origins_px: np.ndarray | None = None, **columns: Any) -> Particles:
        """The particles with those columns added or replaced, and with new origins."""
        table = self.particles.table.assign(**columns)
        if origins_px is not None:
            origins = dict(zip(ORIGIN_LABELS, origins_px.T * self.pixel_size, strict=True))
            table = table.drop(columns=["rlnOriginX", "rlnOriginY"], errors="ignore").assign(
                **origins
            )
        return replace(self.particles, table=table)
