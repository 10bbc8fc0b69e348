"""What the steps on particles share: their checks, and the tables and averages that they return."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from napari_spem.algorithms.alignment.averages import average_classes
from napari_spem.algorithms.alignment.observations import Frame, ParticleSource
from napari_spem.algorithms.progress import Progress, silent
from napari_spem.data import ORIGIN_LABELS, Particles, Stack
from napari_spem.errors import InputError
from napari_spem.steps.optics import correction_of, ctf_of_rows
from napari_spem.steps.parameters import Diameter, Parameters, PixelSize, Seed, known_pixel_sizes
from napari_spem.tables import numbers

MOST_CLASSES = 400
_SMALLEST_DIAMETER_PX = 12
_FEWEST_PARTICLES = 8


class StackParameters(Parameters):
    diameter: Diameter
    pixel_size: PixelSize = None
    seed: Seed = 0


@dataclass(frozen=True)
class Classes:
    """Class k, from 1, is image k - 1 of `averages`, in the frame of its members' poses."""

    particles: Particles
    averages: Stack
    table: pd.DataFrame  # rlnClassNumber, spemParticleCount, and rlnEstimatedResolution in Å

    @property
    def labels(self) -> np.ndarray:
        return self.particles.table.rlnClassNumber.to_numpy()


class Posed:
    """Particles that were checked for a step, with the poses that they came with."""

    def __init__(self, particles: Particles, parameters: StackParameters, classes: int) -> None:
        particles = particles.with_pixel_size(parameters.pixel_size)
        self.particles, name, rows = particles, particles.name, particles.rows
        sizes = known_pixel_sizes(rows, name)
        self.pixel_size, box = float(sizes[0]), particles.images.shape[-1]
        if np.ptp(sizes) > 0.01 * self.pixel_size:
            raise InputError(
                f"{name}: mixes pixels of {sizes.min():g} and {sizes.max():g} Å; "
                "extract them to one size"
            )
        if len(particles) < max(classes, _FEWEST_PARTICLES):
            raise InputError(
                f"{name}: {len(particles)} particles are too few for {classes} classes"
            )
        diameter_px = parameters.diameter / self.pixel_size
        if not _SMALLEST_DIAMETER_PX <= diameter_px <= 1.02 * box:
            raise InputError(
                f"{name}: a diameter of {parameters.diameter:g} Å does not suit boxes of {box} "
                f"pixels, which take {_SMALLEST_DIAMETER_PX * self.pixel_size:.0f} to "
                f"{box * self.pixel_size:.0f} Å"
            )
        self.psi_deg = numbers(rows, "rlnAnglePsi", name, default=0)
        # RELION 3.0 gave origins in pixels.
        self.origin_px = np.stack(
            [
                numbers(rows, it, name, 0) / sizes
                if it in rows
                else numbers(rows, it[:-5], name, 0)
                for it in ORIGIN_LABELS
            ],
            1,
        )
        self._correction = correction_of(rows, name)
        self._ctf = (
            ctf_of_rows(rows, name)
            if "rlnDefocusU" in rows and self._correction != "wiener"
            else None
        )
        self.source = ParticleSource(
            self._read, self._transfer if self._ctf else None, len(rows), box, diameter_px
        )

    def with_classes(
        self, labels: np.ndarray, poses: tuple[np.ndarray, np.ndarray] | None = None
    ) -> Particles:
        """The particles with labels that count from 0, and with new psi and origins in pixels."""
        table = self.particles.table.assign(rlnClassNumber=labels + 1)
        if poses:
            origins = dict(zip(ORIGIN_LABELS, poses[1].T * self.pixel_size, strict=True))
            table = table.drop(columns=["rlnOriginX", "rlnOriginY"], errors="ignore")
            table = table.assign(rlnAnglePsi=(poses[0] + 180) % 360 - 180, **origins)
        return replace(self.particles, table=table)

    def classes(
        self,
        labels: np.ndarray,
        count: int,
        poses: tuple[np.ndarray, np.ndarray] | None = None,
        progress: Progress = silent,
    ) -> Classes:
        """`with_classes`, and the averages at the particles' full size."""
        psi_deg, origin_px = poses or (self.psi_deg, self.origin_px)
        found = average_classes(
            Frame(self.source, 0.5, full_size=True), labels, psi_deg, origin_px, count, progress
        )
        columns = {"rlnClassNumber": np.arange(1, count + 1), "spemParticleCount": found.counts}
        table = pd.DataFrame(
            columns | {"rlnEstimatedResolution": found.resolution_px * self.pixel_size}
        )
        return Classes(
            self.with_classes(labels, poses), Stack(found.images, self.pixel_size, "classes"), table
        )

    def _read(self, indices: np.ndarray) -> np.ndarray:
        """Each image at unit variance, and zero at its edge, whatever program made it."""
        images = np.asarray(self.particles.images[indices], np.float32)
        rim = np.concatenate(
            [
                images[:, :2],
                images[:, -2:],
                images[:, :, :2].swapaxes(1, 2),
                images[:, :, -2:].swapaxes(1, 2),
            ],
            1,
        )
        sigma = images.std((1, 2), keepdims=True)
        if len(bad := np.flatnonzero(~(sigma > 0))):
            raise InputError(
                f"{self.particles.name}: particle {indices[bad[0]] + 1:,} is blank or not a number"
            )
        return (images - rim.mean((1, 2), keepdims=True)) / sigma

    def _transfer(self, indices: np.ndarray, kx: np.ndarray, ky: np.ndarray) -> np.ndarray:
        assert self._ctf
        values = self._ctf.select(indices).evaluate(kx / self.pixel_size, ky / self.pixel_size)
        if self._correction == "premultiplied":
            return values**2
        return np.abs(values) if self._correction else values
