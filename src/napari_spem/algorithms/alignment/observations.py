"""Particles on polar rings, whitened and multiplied by their CTF, ready to be searched."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_spem.algorithms.alignment.reference_frame import undo_poses
from napari_spem.algorithms.alignment.rings import Rings
from napari_spem.algorithms.alignment.source import ParticleSource
from napari_spem.algorithms.fourier import fourier_resize, soft_disc
from napari_spem.runtime.device import to_device
from napari_spem.runtime.parallel import parallel_map

WORKING_DIAMETER_PX = 57  # larger particles are shrunk to this for the search
_LARGEST_WORKING_BOX_PX = 72
_NOISE_SAMPLE = 600


@dataclass(frozen=True)
class Observations:
    """Particles as (n, rings, angles / 2) samples, weighted by their CTF and noise."""

    samples: np.ndarray  # CTF × image / noise variance
    # (n, rings) CTF² / noise variance. Its mean round the ring serves, as the CTF itself is exact.
    weights: np.ndarray

    def __getitem__(self, index: np.ndarray | slice) -> "Observations":
        return Observations(self.samples[index], self.weights[index])


class PolarWorkspace:
    """The particles on polar Fourier rings, at one scale and resolution.

    Lengths are in its own working pixels.

    Parameters
    ----------
    source : ParticleSource
        The n particles and their CTFs.
    max_frequency : float
        The outermost ring, in cycles per working pixel.
    full_size : bool, optional
        Keep the source's pixels and box, however large.
    shrink : float, optional
        Make the working pixels that many times wider than is usual.
    """

    def __init__(
        self,
        source: ParticleSource,
        max_frequency: float,
        full_size: bool = False,
        shrink: float = 1.0,
    ) -> None:
        self.source, self.device = source, source.device
        self._even_px = source.box_px // 2 * 2
        zoom = 1 if full_size else min(1, WORKING_DIAMETER_PX / source.diameter_px) / shrink
        self._resized_px = 2 * round(self._even_px * zoom / 2)
        largest_px = 2 * round(_LARGEST_WORKING_BOX_PX / shrink / 2)
        self.box_px = self._resized_px if full_size else min(self._resized_px, largest_px)
        self.scale = self._even_px / self._resized_px  # source pixels to one of these
        self.rings = Rings(self.box_px, max_frequency)
        self.radius_px = min(source.diameter_px / self.scale, self.box_px) / 2
        self.mask = soft_disc(self.box_px, 0.93 * self.radius_px, 1.07 * self.radius_px)
        self._edge = soft_disc(self.box_px, 0.455 * self.box_px, 0.5 * self.box_px)
        area = (2 * np.pi * self.rings.frequencies / self.box_px).astype(np.float32)
        # How many independent values a ring of a masked average has.
        self.freedom = area * (self.mask**2).sum()
        self._white_power = area * (self._edge**2).sum()

        blocks = parallel_map(self._ring_power, self.blocks(source.sample(_NOISE_SAMPLE)))
        # The signal is a few per cent of a particle's power, so it is left in.
        power = np.concatenate(list(blocks)).mean(0) / self._white_power
        self.noise = np.maximum(power, 1e-3 * power.max() + 1e-20)  # (rings,) variance

    def blocks(self, indices: np.ndarray) -> list[np.ndarray]:
        return self.source.blocks(indices, self.device.batch)

    def observe(self, indices: np.ndarray) -> Observations:
        """Read (n,) particles onto the rings."""
        parts = list(parallel_map(self._observe_block, self.blocks(indices)))
        if len(parts) == 1:
            return Observations(*parts[0])
        return Observations(*map(np.concatenate, zip(*parts, strict=True)))

    def align_to_reference(
        self, observations: Observations, psi_deg: np.ndarray, origin_px: np.ndarray
    ) -> np.ndarray:
        """Undo (n,) psi and (n, 2) origins in the source's pixels, and return harmonics."""
        poses = psi_deg, origin_px / self.scale
        return self.device.run(undo_poses, self.rings, observations.samples, *poses)

    def _observe_block(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        def weigh(images: np.ndarray, k: np.ndarray, noise: np.ndarray) -> tuple[Any, Any]:
            samples, ctf = self._sample(images), self.source.ctf(indices, *k)
            samples *= ctf / noise[:, None]
            return samples, (ctf**2).mean(2) / noise

        k = np.stack([self.rings.kx, self.rings.ky]) / np.float32(self.scale)
        return self.device.run(weigh, self.source.read(indices), k, self.noise)

    def _ring_power(self, indices: np.ndarray) -> np.ndarray:
        def power(images: np.ndarray) -> np.ndarray:
            return (np.abs(self.rings.samples_to_harmonics(self._sample(images))) ** 2).sum(2)

        return self.device.run(power, self.source.read(indices))

    def _sample(self, images: np.ndarray) -> np.ndarray:
        images = images[:, : self._even_px, : self._even_px] / images.std((1, 2), keepdims=True)
        kept = slice((self._resized_px - self.box_px) // 2, (self._resized_px + self.box_px) // 2)
        small = fourier_resize(images, self._resized_px)[:, kept, kept]
        return self.rings.images_to_samples(small * to_device(self._edge, like=small))
