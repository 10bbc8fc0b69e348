"""What is not a particle: frost, specks, aggregates, filaments, and the film round the hole."""

import numpy as np
from scipy import ndimage
from skimage.draw import disk

from napari_spem.algorithms.simulate.grids.chance import log_uniform, smooth_noise


class Junk:
    """Gathers junk in a square field.

    `density` is the projected density that stands out well, per particle diameter of thickness.
    """

    def __init__(
        self, size_px: int, diameter_px: float, density: float, rng: np.random.Generator
    ) -> None:
        self.projection = np.zeros((size_px, size_px), np.float32)
        self.graininess = np.zeros_like(self.projection)  # further noise before the CTF, in sigmas
        self.film = np.zeros(self.projection.shape, bool)  # particles may lie on it
        self.solid = np.zeros_like(self.film)  # they cannot be told apart in it
        self.taken = np.zeros_like(self.film)  # no place for particles, but no junk to mask
        self._size_px, self._diameter_px, self._rng = size_px, diameter_px, rng
        self._density = density

    def add_frost(self) -> None:
        """Smooth, dense grains of many sizes, alone or in chains."""
        rng = self._rng
        density = self._density * log_uniform(rng, 0.7, 5)
        usual_px = self._diameter_px * log_uniform(rng, 0.17, 0.75)
        for _ in range(int(log_uniform(rng, 2, 25))):
            xy = rng.uniform(0, self._size_px, 2)
            for _ in range(1 if rng.random() < 0.75 else rng.integers(2, 7)):
                radius_px = usual_px * np.exp(rng.normal(0, 0.4))
                self._add_grain(xy, radius_px, density * rng.uniform(0.7, 1.4), masked=True)
                xy = xy + rng.normal(0, radius_px, 2)

    def add_specks(self) -> None:
        """Grains far smaller than a particle. They are no reason to mask the ice round them."""
        rng = self._rng
        density = self._density * log_uniform(rng, 1, 6)
        for _ in range(int(log_uniform(rng, 2, 40))):
            radius_px = self._diameter_px * rng.uniform(0.04, 0.14)
            self._add_grain(rng.uniform(0, self._size_px, 2), radius_px, density, masked=False)

    def add_crumbs(self) -> None:
        """Ragged bits of denatured protein, up to a particle's size. No two are alike."""
        rng = self._rng
        density = self._density * log_uniform(rng, 0.5, 2)
        for _ in range(int(log_uniform(rng, 3, 30))):
            radius_px = self._diameter_px * rng.uniform(0.05, 0.13)
            steps = rng.normal(0, radius_px, (int(log_uniform(rng, 2, 12)), 2))
            for xy in rng.uniform(0, self._size_px, 2) + steps.cumsum(0):
                self._add_grain(xy, radius_px, density * rng.uniform(0.5, 1.5), masked=False)

    def _add_grain(self, xy: np.ndarray, radius_px: float, density: float, masked: bool) -> None:
        rng = self._rng
        low, high = (np.clip(xy + by * radius_px, 0, self._size_px).astype(int) for by in (-2, 2))
        near = np.s_[low[1] : high[1], low[0] : high[0]]
        y, x = np.ogrid[near]
        offset = x - xy[0] + 1j * (y - xy[1])
        wobble = rng.normal(0, rng.uniform(0, 0.2), 4) / np.arange(1, 5)
        turns = np.angle(offset)[..., None] * np.arange(2, 6) + rng.uniform(0, 7, 4)
        inside = np.maximum(1 - (abs(offset) / radius_px / (1 + np.cos(turns) @ wobble)) ** 2, 0)
        # A flat grain is as dark as a round one of a particle's size.
        thickness = np.clip(2 * radius_px / self._diameter_px, 0.35, rng.uniform(1, 3))
        self.projection[near] += density * thickness * inside ** rng.uniform(0.2, 0.55)
        if masked:
            self.solid[near] |= inside > 0

    def add_sponge(self) -> None:
        """A mass of denatured protein or leopard ice, ragged and full of holes."""
        rng, size_px = self._rng, self._size_px
        scale_px = self._diameter_px * log_uniform(rng, 0.5, 2.5)
        shape, fine = smooth_noise(rng, size_px, scale_px), smooth_noise(rng, size_px, scale_px / 4)
        shape += rng.uniform(0.1, 0.5) * fine
        if rng.random() < 0.5:  # strands
            shape = smooth_noise(rng, size_px, 2 * scale_px) / 2 - abs(shape)
        depth = shape - np.quantile(shape[::4, ::4], 1 - log_uniform(rng, 0.02, 0.35))
        lumps = smooth_noise(rng, size_px, self._diameter_px * log_uniform(rng, 0.06, 0.4))
        thickness = np.clip(depth * rng.uniform(2, 8), 0, rng.uniform(1, 2)) ** 0.5
        thickness *= np.maximum(1 + rng.uniform(0.05, 0.45) * lumps, 0)
        self.projection += self._density * log_uniform(rng, 0.45, 3) * thickness
        self.graininess += (depth > 0) * np.float32(rng.uniform(0, 1))
        self.solid |= depth > 0

    def add_filaments(self) -> None:
        """Rods and tubes, bare or striped, straight or bent."""
        rng = self._rng
        radius_px = self._diameter_px * log_uniform(rng, 0.1, 0.7)
        hollow, stripes = rng.uniform(0, 0.8) * rng.integers(2), rng.uniform(0, 0.5) ** 2
        pitch_px, density = rng.uniform(3, 16), self._density * log_uniform(rng, 0.4, 2.5)
        for _ in range(rng.integers(1, 5)):
            across, along = self._beside_curve(rng.normal(0, 0.02) * rng.integers(2), 0.4)
            chords = [
                np.maximum(r**2 - across**2, 0) ** 0.5 for r in (radius_px, hollow * radius_px)
            ]
            reach = along < rng.uniform(0, self._size_px)
            thickness = (chords[0] - chords[1]) * reach / max(radius_px, self._diameter_px / 3)
            self.projection += (
                density * thickness * (1 + stripes * np.cos(along * (6.28 / pitch_px)))
            )
            self.solid |= reach & (chords[0] > 0)

    def add_film(self) -> None:
        """The edge of a hole, with grainy carbon or dark foil beyond it."""
        rng, size_px, diameter_px = self._rng, self._size_px, self._diameter_px
        beyond, _ = self._beside_curve(log_uniform(rng, 0.01, 0.12), 0.45)
        beyond += smooth_noise(rng, size_px, diameter_px * rng.uniform(0.2, 1.5)) * np.float32(
            diameter_px * log_uniform(rng, 0.01, 0.25)
        )
        if rng.random() < 0.15:  # a strand of lacey carbon
            beyond = np.minimum(beyond, diameter_px * rng.uniform(1.5, 6) - beyond)
        film = np.clip(beyond / log_uniform(rng, 0.7, 6), 0, 1)
        if rng.random() < 0.3:
            grains = smooth_noise(rng, size_px, diameter_px * log_uniform(rng, 0.2, 1.2))
            grains = np.tanh(grains * log_uniform(rng, 0.5, 5)) * np.float32(rng.uniform(0, 0.25))
            self.projection += film * (1 + grains) * (self._density * log_uniform(rng, 5, 100))
            self.solid |= beyond > 0
        else:
            self.projection += film * (self._density * log_uniform(rng, 0.04, 3))
            self.graininess += film * log_uniform(rng, 0.8, 7)
        # Most holes have a thick rim, and dirt gathers just inside it.
        rim_px, dirt_px = (
            diameter_px * log_uniform(rng, 0.06, 0.4),
            diameter_px * rng.uniform(0, 1.2),
        )
        rim = np.exp(-np.minimum((beyond / rim_px) ** 2, 20))
        self.projection += rim * (self._density * log_uniform(rng, 0.2, 5))
        self.film |= beyond > -rim_px
        if rng.random() < 0.5:
            lumps = smooth_noise(rng, size_px, diameter_px * rng.uniform(0.08, 0.3))
            dirt = (beyond > dirt_px * (0.3 * lumps - 1)) & (beyond < 0)
            self.projection += dirt * (1 + lumps / 2) * (self._density * log_uniform(rng, 0.4, 2))
            self.solid |= dirt

    def add_tear(self) -> None:
        """Broken ice, with nothing beyond it. The ice must not be taken for film."""
        beyond, _ = self._beside_curve(log_uniform(self._rng, 0.01, 0.12), 0.45)
        ice = np.clip(-beyond / log_uniform(self._rng, 1, 20), 0, 1)
        self.projection += ice * (self._density * log_uniform(self._rng, 0.2, 3))
        self.taken |= beyond > 0

    def add_aggregate(self, projection: np.ndarray) -> None:
        """Particles in a heap."""
        smooth = ndimage.uniform_filter(projection, int(self._diameter_px / 3))
        self.projection += projection
        self.solid |= smooth > 0.1 * smooth.max()

    def add_impurity(self, projection: np.ndarray, xy: np.ndarray) -> None:
        """Other molecules, at (n, 2) centres."""
        self.projection += projection
        reach_px = 0.7 * self._diameter_px
        for centre in xy:
            self.taken[disk(centre[::-1], reach_px, shape=self.taken.shape)] = True

    def _beside_curve(self, bend: float, spread: float) -> tuple[np.ndarray, np.ndarray]:
        """Each pixel's distance across and along a random arc of `bend` radians to a diameter."""
        turn = self._rng.uniform(0, 2 * np.pi)
        cos, sin = float(np.cos(turn)), float(np.sin(turn))
        axis = np.arange(self._size_px, dtype=np.float32) - self._size_px / 2
        across, along = axis * cos + axis[:, None] * sin, axis[:, None] * cos - axis * sin
        across += self._size_px * self._rng.uniform(-spread, spread)
        return across + along**2 * float(bend / self._diameter_px / 2), along
