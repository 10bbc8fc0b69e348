"""Remove noise from a micrograph or a stack."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self, TypeVar

import numpy as np
import pywt
from pydantic import model_validator

from napari_spem.algorithms.denoise import linear, wavelet
from napari_spem.algorithms.denoise.variances import split_variances
from napari_spem.algorithms.resampling import UsualRange, about_median, usual_range
from napari_spem.algorithms.statistics import robust_sigma, subsample
from napari_spem.data import Micrograph, Stack
from napari_spem.errors import InputError
from napari_spem.kinds import inputs, micrograph_outputs
from napari_spem.lazy_arrays import DerivedImages
from napari_spem.runtime.progress import Progress, silent
from napari_spem.steps import suggestions
from napari_spem.steps.declaration import MICROGRAPHS, Step
from napari_spem.steps.parameters import Parameters, PixelSize, Seed, known_pixel_size, option
from napari_spem.steps.references import SORZANO
from napari_spem.steps.stage_cache import NO_CACHE, StageCache

SMALLEST_IMAGE_PX = 8
_SAMPLED_PIXELS = 2**23  # of a stack, to measure it
AnyImage = TypeVar("AnyImage", bound=Micrograph | Stack)


class DenoiseParameters(Parameters):
    method: Annotated[
        Literal["wavelet", "low-pass", "band-pass", "diffusion"],
        option(
            "Method", "wavelet sets itself from the image; diffusion keeps sharp edges.", basic=True
        ),
    ] = "wavelet"
    resolution: Annotated[
        float,
        option(
            "Finest kept (Å)",
            "Finer detail is removed.",
            basic=True,
            when="method=low-pass|band-pass",
            gt=0,
            le=1e5,
        ),
    ] = 20
    coarsest: Annotated[
        float,
        option(
            "Coarsest kept (Å)",
            "Coarser variation is removed.",
            basic=True,
            when="method=band-pass",
            gt=0,
            le=1e6,
        ),
    ] = 1000
    max_snr: Annotated[
        float,
        option(
            "Highest SNR",
            "The most signal power allowed, over noise power; less smooths more.",
            basic=True,
            when="method=wavelet",
            gt=0,
            le=1e4,
        ),
    ] = 0.1
    min_snr: Annotated[
        float,
        option(
            "Lowest SNR",
            "The least signal power allowed, over noise power.",
            when="method=wavelet",
            ge=0,
        ),
    ] = 0.001
    wavelet: Annotated[
        str,
        option("Wavelet", "An orthogonal wavelet of PyWavelets, by name.", when="method=wavelet"),
    ] = "sym4"
    steps: Annotated[
        int,
        option(
            "Steps", "More smooths further.", basic=True, when="method=diffusion", ge=1, le=10_000
        ),
    ] = 30
    edge: Annotated[
        float,
        option(
            "Edge (σ)",
            "Steps between neighbours of more than this many noise sigmas are kept.",
            basic=True,
            when="method=diffusion",
            gt=0,
            le=1e3,
        ),
    ] = 3.0
    pixel_size: PixelSize = None
    seed: Seed = 0

    @model_validator(mode="after")
    def _values_fit_together(self) -> Self:
        if (
            self.wavelet not in pywt.wavelist(kind="discrete")
            or not pywt.Wavelet(self.wavelet).orthogonal
        ):
            raise ValueError(
                f"wavelet should be orthogonal, such as haar, db4 or sym4, not {self.wavelet!r}"
            )
        if self.min_snr > self.max_snr:
            raise ValueError("min snr should not exceed max snr")
        if self.method == "band-pass" and self.coarsest <= self.resolution:
            raise ValueError("coarsest should be more Å than resolution")
        return self


@dataclass(frozen=True)
class Denoiser:
    """Parameters, and what was measured on the whole image, so that any part filters alike."""

    parameters: DenoiseParameters
    pixel_size: float | None
    usual: UsualRange
    signal: np.ndarray  # variance at each wavelet scale, fine to coarse; empty for other methods
    noise: np.ndarray  # the same; for diffusion, the one variance of a pixel's noise

    def apply(self, images: np.ndarray, progress: Progress = silent) -> np.ndarray:
        """(n, h, w) -> float32 (n, h, w)."""
        chosen = self.parameters
        if chosen.method == "wavelet":
            return self.shrink(linear.to_cosines(images, self.usual))
        if chosen.method == "diffusion":
            return self._diffuse(images, progress)
        assert self.pixel_size
        low = self.pixel_size / chosen.coarsest if chosen.method == "band-pass" else 0
        return linear.band_pass(images, self.usual, low, self.pixel_size / chosen.resolution)

    def shrink(self, cosines: np.ndarray) -> np.ndarray:
        """The wavelet method, from the images' cosine transform, which is overwritten."""
        gains = self.signal / np.maximum(self.signal + self.noise, 1e-300)
        wavelet.shrink(cosines, gains, self.parameters.wavelet)
        return linear.from_cosines(cosines, self.usual, cosines.shape[2])

    def _diffuse(self, images: np.ndarray, progress: Progress) -> np.ndarray:
        # Here, because the other methods would wait for numba longer than they work.
        from napari_spem.algorithms.denoise.diffusion import perona_malik

        contrast = self.parameters.edge * float(np.sqrt(self.noise[0])) or 1.0
        result = about_median(images, self.usual)
        for image in result:
            diffused = perona_malik(image, self.parameters.steps, contrast, progress)
            np.add(diffused, np.float32(self.usual.median), out=image)
        return result


def run(image: AnyImage, parameters: DenoiseParameters, progress: Progress = silent) -> AnyImage:
    """A stack's images share one filter, and are filtered as they are read."""
    denoiser, cosines = measure(image, parameters)
    pixels: np.ndarray | DerivedImages
    if isinstance(image, Stack):
        pixels = DerivedImages(image.pixels, lambda images, _: denoiser.apply(images))
    elif cosines is None:
        pixels = denoiser.apply(np.asarray(image.pixels)[None], progress)[0]
    else:
        pixels = denoiser.shrink(cosines)[0]
    return replace(image, pixels=pixels, pixel_size=denoiser.pixel_size)


def run_in_region(
    micrograph: Micrograph,
    parameters: DenoiseParameters,
    region: tuple[slice, slice],
    cache: StageCache = NO_CACHE,
) -> Micrograph:
    """Only those rows and columns, with the filter of the whole image."""
    survey = cache.get(
        ("survey", id(micrograph)),
        parameters,
        lambda: _survey(micrograph, parameters)[0],
        ignoring=("resolution", "coarsest", "max_snr", "min_snr", "steps", "edge"),
    )
    part = np.asarray(micrograph.pixels)[region][None]
    return replace(micrograph, pixels=denoiser_for(micrograph, survey, parameters).apply(part)[0])


@dataclass(frozen=True)
class Survey:
    """What is measured on the whole image. It depends on the method and the wavelet alone."""

    usual: UsualRange
    pixel_variance: float = 0.0
    scale_powers: tuple[np.ndarray, np.ndarray, float] = (np.empty(0), np.empty(0), 0)


def measure(
    image: Micrograph | Stack, parameters: DenoiseParameters
) -> tuple[Denoiser, np.ndarray | None]:
    """The denoiser for this image, and its cosine transform if that had to be made."""
    survey, cosines = _survey(image, parameters)
    return denoiser_for(image, survey, parameters), cosines


def denoiser_for(
    image: Micrograph | Stack, survey: Survey, parameters: DenoiseParameters
) -> Denoiser:
    pixel_size, signal = parameters.pixel_size or image.pixel_size, np.empty(0)
    noise = np.array([survey.pixel_variance]) if parameters.method == "diffusion" else signal
    if parameters.method == "wavelet":
        signal, noise = split_variances(
            *survey.scale_powers, (parameters.min_snr, parameters.max_snr)
        )
    elif parameters.method != "diffusion":
        pixel_size = known_pixel_size(image, parameters.pixel_size)
        if parameters.resolution < 2 * pixel_size:
            raise InputError(
                f"{image.name}: {parameters.resolution:g} Å is finer "
                f"than pixels of {pixel_size:g} Å hold"
            )
    return Denoiser(parameters, pixel_size, survey.usual, signal, noise)


def _survey(
    image: Micrograph | Stack, parameters: DenoiseParameters
) -> tuple[Survey, np.ndarray | None]:
    sample = sample_images(image)
    usual = usual_range(sample if len(sample) > 1 else sample[0])
    if parameters.method == "diffusion":
        rows = sample.reshape(-1, sample.shape[2])[:: max(1, sample.size // 2**16)]
        steps = np.diff(about_median(rows, usual))
        return Survey(usual, (robust_sigma(subsample(steps)) or float(steps.std())) ** 2 / 2), None
    if parameters.method != "wavelet":
        return Survey(usual), None
    cosines = linear.to_cosines(sample, usual)
    return Survey(usual, 0, wavelet.scale_powers(cosines, parameters.wavelet)), cosines


def power_spectrum(image: Micrograph | Stack) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies in cycles per pixel, and the radial mean power at each."""
    sample = sample_images(image)
    return linear.radial_power(linear.to_cosines(sample, usual_range(sample[0])))


def sample_images(image: Micrograph | Stack) -> np.ndarray:
    """(n, h, w): the micrograph, or images from all through the stack."""
    height, width = image.pixels.shape[-2:]
    if min(height, width) < SMALLEST_IMAGE_PX:
        raise InputError(
            f"{image.name}: denoising needs at least {SMALLEST_IMAGE_PX} pixels a side"
        )
    if isinstance(image, Micrograph):
        return np.asarray(image.pixels)[None]
    return np.asarray(image.pixels[:: -(-len(image.pixels) * height * width // _SAMPLED_PIXELS)])


STEP = Step(
    "denoise",
    DenoiseParameters,
    (replace(MICROGRAPHS, kind=inputs.IMAGES, also=(inputs.MICROGRAPHS,), argument="image"),),
    micrograph_outputs.DENOISED_IMAGES,
    run,
    title="Denoise",
    doing="Denoising",
    heading="Denoised micrographs",
    folder="denoised",
    swept_first=("max_snr",),
    in_region=run_in_region,
    suggests=suggestions.handed_on("pixel_size"),
    hands_on=suggestions.same_names("pixel_size"),
    doc=f"""
    Returns
    -------
    Micrograph | Stack
        The same kind of image, at the same mean level. A 3D array counts as a stack.
    {SORZANO}
    Examples
    --------
    >>> (made,) = spem.simulate_micrographs(count=1, size=768, pixel_size=5, snr=0.2)
    >>> smooth = spem.denoise(made.micrograph, method="low-pass", resolution=40)
    >>> bool(smooth.pixels.std() < made.micrograph.pixels.std() / 2)
    True
    """,
)
