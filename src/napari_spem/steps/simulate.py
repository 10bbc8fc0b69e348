"""Make micrographs and particles whose truth is known."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd

from napari_spem.algorithms.ctf.model import Ctf
from napari_spem.algorithms.fourier import radius_grid
from napari_spem.algorithms.simulate import phantoms
from napari_spem.algorithms.simulate.field import make_field
from napari_spem.algorithms.simulate.imaging import apply_ctf, form_images
from napari_spem.algorithms.simulate.specimen import Specimen
from napari_spem.data import ANGLE_LABELS, ORIGIN_LABELS, Micrograph, Particles, Picks, Volume
from napari_spem.errors import InputError
from napari_spem.runtime.parallel import parallel_map
from napari_spem.runtime.progress import Progress, silent
from napari_spem.steps.optics import AmplitudeContrast, Cs, Voltage, ctf_columns, image_columns
from napari_spem.steps.parameters import Parameters, Seed, option
from napari_spem.steps.segment import ellipse_columns
from napari_spem.tables import split_optics

KLH_DIAMETER = 350.0  # Å, to pick the built-in barrel with
LARGEST_MAP_PX = 400
LARGEST_STACK_BYTES = 8 * 2**30
_DEFAULT_COUNTS = {"micrographs": 4, "particles": 1000}
_ELECTRONS_PER_PIXEL = 50
_PIXELS_PER_BLOCK = 2**20


class SimulateParameters(Parameters):
    kind: Annotated[
        Literal["micrographs", "particles"],
        option("Make", "Whole micrographs, or a stack of boxed particles.", basic=True),
    ] = "micrographs"
    specimen: Annotated[
        Literal["klh", "asymmetric"],
        option("Specimen", "A hollow barrel of 350 Å, or a solid particle of 230 Å.", basic=True),
    ] = "klh"
    map: Annotated[Path | None, option("Own map", "A 3D map, in place of the specimen.")] = None
    count: Annotated[
        int | None,
        option("Count", "How many; 4 micrographs or 1,000 particles if unset.", ge=1, le=10**6),
    ] = None
    size: Annotated[
        int,
        option(
            "Size (px)",
            "A micrograph's side, in pixels.",
            when="kind=micrographs",
            ge=64,
            le=13_000,
        ),
    ] = 2048
    box: Annotated[
        int,
        option("Box (px)", "A particle's box, in pixels.", when="kind=particles", ge=16, le=1024),
    ] = 64
    pixel_size: Annotated[
        float | None,
        option(
            "Pixel size (Å)", "Å per pixel; if unset, 2.2, or what fits the box.", ge=0.3, le=100
        ),
    ] = None
    snr: Annotated[
        float,
        option(
            "SNR",
            "Signal variance within a particle over noise variance.",
            basic=True,
            gt=0,
            le=1e6,
        ),
    ] = 0.05
    ice_noise: Annotated[
        float,
        option("Ice noise", "Noise variance before the CTF over that after it.", ge=0, le=100),
    ] = 1.0
    defocus: Annotated[
        float, option("Defocus (Å)", "Mean underfocus, in Å; images vary by 25%.", ge=0, le=2e5)
    ] = 25_000
    voltage: Voltage = 120
    cs: Cs = 2.0
    amplitude_contrast: AmplitudeContrast = 0.1
    b_factor: Annotated[float, option("B factor (Å²)", "The envelope's decay.", ge=0, le=1e4)] = 300
    coverage: Annotated[
        float,
        option(
            "Coverage",
            "The share of the area that particles take.",
            when="kind=micrographs",
            ge=0,
            le=0.6,
        ),
    ] = 0.2
    contaminants: Annotated[
        bool,
        option(
            "Contaminants",
            "Add frost, a filament, uneven ice and stacked barrels.",
            when="kind=micrographs",
        ),
    ] = True
    seed: Seed = 0


@dataclass(frozen=True)
class SimulatedMicrograph:
    micrograph: Micrograph
    truth: Picks  # with each particle's Euler angles too
    ctf: Ctf

    @property
    def metadata(self) -> dict[str, Any]:
        """The true CTF as a row of a micrographs STAR file, as an estimate's `metadata` is."""
        return ctf_columns(self.ctf) | {"rlnMicrographPixelSize": self.micrograph.pixel_size}


class Simulator:
    """Images of the parameters' specimen, or of `volume`. Each has a seed of its own."""

    def __init__(self, parameters: SimulateParameters, volume: Volume | None = None) -> None:
        self.parameters = parameters
        self.count = parameters.count or _DEFAULT_COUNTS[parameters.kind]
        self._specimen = _built_in(parameters.specimen) if volume is None else _from_map(volume)
        self._width = len(self._specimen.volume) * self._specimen.voxel_size
        boxed = parameters.kind == "particles"
        self.pixel_size = parameters.pixel_size or (self._width / parameters.box if boxed else 2.2)
        field = self.pixel_size * (parameters.box if boxed else parameters.size)
        if field < 2 * self._specimen.radius:
            raise InputError(
                f"the specimen is {2 * self._specimen.radius:.0f} Å wide, "
                f"and the image only {field:.0f} Å"
            )
        if self._specimen.radius < 4 * self.pixel_size:
            raise InputError(f"the specimen spans under 8 pixels of {self.pixel_size:g} Å")

    @property
    def phantom(self) -> Volume:
        return Volume(self._specimen.volume, self._specimen.voxel_size, "phantom")

    def micrograph(self, index: int) -> SimulatedMicrograph:
        """Protein is dark, as in cryo-EM."""
        chosen, rng = self.parameters, np.random.default_rng([self.parameters.seed, index])
        shape, ctf = (chosen.size, chosen.size), self._draw_ctf(rng, None)
        field = make_field(
            self._specimen, shape, self.pixel_size, chosen.coverage, chosen.contaminants, rng
        )
        image = form_images(
            -self._gain * field.projection, ctf, self.pixel_size, chosen.ice_noise, rng
        )
        if chosen.contaminants:
            across, down = np.outer(rng.normal(0, 0.1, 2), np.linspace(-1, 1, chosen.size))
            image += (across + down[:, None]).astype(np.float32)
        counts = _ELECTRONS_PER_PIXEL + _ELECTRONS_PER_PIXEL**0.5 * image

        major_px, minor_px, angle_deg = field.silhouettes.T
        columns = dict(zip("xy", field.xy.T, strict=True))
        columns |= ellipse_columns(
            major_px * self.pixel_size, minor_px * self.pixel_size, angle_deg
        )
        if self._specimen.barrel:
            columns["view"] = np.where(field.angles_deg[:, 1] < 45, "top", "side")
        columns |= zip(ANGLE_LABELS, field.angles_deg.T, strict=True)
        micrograph = Micrograph(counts, self.pixel_size, f"simulated_{index + 1:03d}")
        return SimulatedMicrograph(micrograph, Picks.from_columns(columns, self.pixel_size), ctf)

    def particles(self, progress: Progress = silent) -> Particles:
        """Protein is bright and the noise has unit variance. The table holds the true poses."""
        box = self.parameters.box
        if self.count * box**2 * 4 > LARGEST_STACK_BYTES:
            raise InputError(
                f"{self.count:,} particles of {box} pixels are over the limit of 8 GiB"
            )
        images, tables = np.empty((self.count, box, box), np.float32), []
        blocks = np.array_split(images, -(-images.size // _PIXELS_PER_BLOCK))
        for table in parallel_map(lambda block: self._fill(*block), enumerate(blocks)):
            tables.append(table)
            progress(len(tables), len(blocks))
        rows = pd.concat(tables).assign(**image_columns(self.pixel_size, box))
        return Particles(images, *split_optics(rows))

    def _fill(self, index: int, images: np.ndarray) -> pd.DataFrame:
        chosen, rng = self.parameters, np.random.default_rng([self.parameters.seed, index])
        angles = self._specimen.draw_angles(len(images), rng)
        origins = rng.normal(0, 0.05 * self._specimen.radius, (len(images), 2))
        ctf = self._draw_ctf(rng, (len(images), 1, 1))
        clean = self._gain * self._specimen.project(angles, origins, chosen.box, self.pixel_size)
        images[:] = form_images(clean, ctf, self.pixel_size, chosen.ice_noise, rng)
        poses = pd.DataFrame(np.c_[angles, origins], columns=ANGLE_LABELS + ORIGIN_LABELS)
        return poses.assign(**ctf_columns(ctf))

    def _draw_ctf(self, rng: np.random.Generator, shape: tuple[int, ...] | None) -> Ctf:
        chosen = self.parameters
        mean, half = chosen.defocus * rng.uniform(0.75, 1.25, shape), rng.uniform(0, 300, shape)
        optics = chosen.voltage, chosen.cs, chosen.amplitude_contrast
        return Ctf(
            mean + half, mean - half, rng.uniform(0, 180, shape), *optics, 0, chosen.b_factor
        )

    @cached_property
    def _gain(self) -> np.float32:
        """What brings projections to the wanted SNR, over its views at the mean defocus."""
        rng, defocus = np.random.default_rng(0), self.parameters.defocus
        box = 2 * int(self._width / self.pixel_size / 2 + 1)
        ctf = replace(self._draw_ctf(rng, None), defocus_u=defocus, defocus_v=defocus)
        clean = self._specimen.project(
            self._specimen.draw_angles(40, rng), np.zeros((40, 2)), box, self.pixel_size
        )
        within = radius_grid(box) * self.pixel_size <= self._specimen.radius
        signal = apply_ctf(clean, ctf, self.pixel_size)[:, within].var(1).mean()
        return np.float32(np.sqrt(self.parameters.snr / signal))


def _built_in(name: str) -> Specimen:
    if name == "klh":
        return Specimen(
            phantoms.beads_to_volume(phantoms.barrel_beads(), 64, 9.0), 9.0, barrel=True
        )
    return Specimen(phantoms.beads_to_volume(phantoms.asymmetric_beads(), 64, 5.0), 5.0)


def _from_map(volume: Volume) -> Specimen:
    if volume.pixel_size is None:
        raise InputError(f"{volume.name}: the map's header has no pixel size")
    side = max(volume.pixels.shape)
    if side > LARGEST_MAP_PX:
        raise InputError(
            f"{volume.name}: the map is {side} voxels wide; the limit is {LARGEST_MAP_PX}"
        )
    density = np.nan_to_num(np.asarray(volume.pixels, np.float32))
    density -= np.median(density)
    if not density.max() > 0:
        raise InputError(f"{volume.name}: the map has no positive density")
    padding = [(side // 2 - n // 2, side - n - (side // 2 - n // 2)) for n in density.shape]
    return Specimen(np.pad(density, padding), volume.pixel_size)
