"""The public functions. Do not edit: scripts/generate.py makes them from the steps."""

from collections.abc import Sequence
from typing import Any, Literal, overload

import numpy as np
import pandas as pd

from napari_spem.api import tools
from napari_spem.api.calling import MicrographLike, PathLike, run_step
from napari_spem.data import Micrograph, Particles, PickerModel, Picks, Stack, Volume
from napari_spem.jobs.conversion import ConvertParameters
from napari_spem.results import Classes, InitialModel, Reconstruction, SharpenedMap
from napari_spem.steps.compare import CompareParameters
from napari_spem.steps.ctf import CtfEstimate
from napari_spem.steps.score import ScoreParameters
from napari_spem.steps.simulate import SimulatedMicrograph, SimulateParameters


def denoise(
    image: MicrographLike | Stack,
    *,
    method: Literal["wavelet", "low-pass", "band-pass", "diffusion"] = "wavelet",
    resolution: float = 20,
    coarsest: float = 1000,
    max_snr: float = 0.1,
    min_snr: float = 0.001,
    wavelet: str = "sym4",
    steps: int = 30,
    edge: float = 3.0,
    pixel_size: float | None = None,
    seed: int = 0,
) -> Micrograph | Stack:
    """Remove noise from micrographs or stacks.

    Parameters
    ----------
    image : MicrographLike | Stack
        A micrograph or a stack, its path, or a (y, x) or (n, y, x) array.
    method : {'wavelet', 'low-pass', 'band-pass', 'diffusion'}, default 'wavelet'
        wavelet sets itself from the image; diffusion keeps sharp edges.
    resolution : float, default 20
        Finer detail is removed. With method low-pass or band-pass.
    coarsest : float, default 1000
        Coarser variation is removed. With method band-pass.
    max_snr : float, default 0.1
        The most signal power allowed, over noise power; less smooths more. With method wavelet.
    min_snr : float, default 0.001
        The least signal power allowed, over noise power. With method wavelet.
    wavelet : str, default 'sym4'
        An orthogonal wavelet of PyWavelets, by name. With method wavelet.
    steps : int, default 30
        More smooths further. With method diffusion.
    edge : float, default 3.0
        Steps between neighbours of more than this many noise sigmas are kept. With method
        diffusion.
    pixel_size : float, optional
        Å per pixel, in place of the file's own.
    seed : int, default 0
        The same seed gives the same result.

    Returns
    -------
    Micrograph | Stack
        The same kind of image, at the same mean level. A 3D array counts as a stack.

    References
    ----------
    .. [1] C. O. S. Sorzano et al., "Optimization problems in electron microscopy of single
           particles", Annals of Operations Research 148, 133-165 (2006).

    Examples
    --------
    >>> import napari_spem as spem
    >>> (made,) = spem.simulate_micrographs(count=1, size=768, pixel_size=5, snr=0.2)
    >>> smooth = spem.denoise(made.micrograph, method="low-pass", resolution=40)
    >>> bool(smooth.pixels.std() < made.micrograph.pixels.std() / 2)
    True
    """
    return run_step("denoise", locals())


def estimate_ctf(
    micrograph: MicrographLike,
    *,
    voltage: float | None = None,
    cs: float | None = None,
    amplitude_contrast: float | None = None,
    pixel_size: float | None = None,
    spectrum: bool = False,
    phase_shift: bool = False,
    low_resolution: float = 30,
    high_resolution: float = 4,
    min_defocus: float = 2500,
    max_defocus: float = 60000,
    seed: int = 0,
) -> CtfEstimate:
    """Fit the CTF to a micrograph's Thon rings.

    Parameters
    ----------
    micrograph : MicrographLike
        A micrograph, its path, or a (y, x) array together with `pixel_size`.
    voltage : float, optional
        Accelerating voltage, in kV.
    cs : float, optional
        Spherical aberration, in mm.
    amplitude_contrast : float, optional
        A fraction: about 0.1 in ice, 0.3 in stain.
    pixel_size : float, optional
        Å per pixel, in place of the file's own.
    spectrum : bool, default False
        The inputs are centred amplitude spectra, not micrographs.
    phase_shift : bool, default False
        Also fit a phase shift.
    low_resolution : float, default 30
        The lowest resolution fitted, in Å.
    high_resolution : float, default 4
        The highest resolution fitted, in Å.
    min_defocus : float, default 2500
        The lowest defocus searched, in Å.
    max_defocus : float, default 60000
        The highest defocus searched, in Å.
    seed : int, default 0
        The same seed gives the same result.

    Returns
    -------
    CtfEstimate
        Its `ctf`, with defoci in Å; the fit's `score`, from 0 to 1; and the `resolution` in Å out
        to which the spectrum follows the rings.

    References
    ----------
    .. [1] C. O. S. Sorzano et al., "Optimization problems in electron microscopy of single
           particles", Annals of Operations Research 148, 133-165 (2006).

    Examples
    --------
    >>> import napari_spem as spem
    >>> (made,) = spem.simulate_micrographs(count=1, size=768, pixel_size=5, snr=0.2)
    >>> fit = spem.estimate_ctf(made.micrograph, voltage=120, cs=2, amplitude_contrast=0.1)
    >>> bool(abs(fit.ctf.defocus_u - made.ctf.defocus_u) < 300)
    True
    """
    return run_step("ctf", locals())


def correct_ctf(
    image: MicrographLike | Particles,
    ctf: CtfEstimate | SimulatedMicrograph | None = None,
    *,
    method: Literal["phase-flip", "wiener"] = "phase-flip",
    snr: float = 5.0,
    pixel_size: float | None = None,
    seed: int = 0,
) -> Micrograph | Particles:
    """Correct micrographs or particles for their CTF.

    Parameters
    ----------
    image : MicrographLike | Particles
        A micrograph, its path, or a (y, x) array together with `pixel_size`.
    ctf : CtfEstimate | SimulatedMicrograph, optional
        The micrograph's CTF, as `estimate_ctf` gives it.
    method : {'phase-flip', 'wiener'}, default 'phase-flip'
        phase-flip restores the signs; wiener also evens out the amplitudes.
    snr : float, default 5.0
        Signal over noise power for the Wiener filter; more restores more, with more noise. With
        method wiener.
    pixel_size : float, optional
        Å per pixel, in place of the file's own.
    seed : int, default 0
        The same seed gives the same result.

    Returns
    -------
    Micrograph | Particles
        A micrograph corrected by `ctf`, or particles, each by the CTF in its row.

    References
    ----------
    .. [1] C. O. S. Sorzano et al., "Optimization problems in electron microscopy of single
           particles", Annals of Operations Research 148, 133-165 (2006).

    Examples
    --------
    >>> import napari_spem as spem
    >>> flipped = spem.correct_ctf(spem.simulate_particles(count=10))
    >>> flipped.optics.spemCtfCorrection.tolist()
    ['phase-flip']
    """
    return run_step("correct", locals())


@overload
def pick(
    micrographs: MicrographLike,
    *,
    templates: Stack | PathLike | None = None,
    model: PickerModel | PathLike | None = None,
    diameter: float | None = None,
    pixel_size: float | None = None,
    polarity: Literal["dark", "bright"] = "dark",
    seed: int = 0,
    method: Literal["templates", "border", "blob"] = "templates",
    threshold: float | None = None,
    junk_mask: bool = True,
    shape: Literal["auto", "hollow", "solid"] = "auto",
    closed_rim: bool = True,
    variant: Literal["robust", "paper"] = "robust",
    divergence: Literal["frobenius", "kullback-leibler", "itakura-saito"] = "frobenius",
    min_major_axis: float | None = None,
    max_major_axis: float | None = None,
    min_minor_axis: float | None = None,
    max_minor_axis: float | None = None,
    view: Literal["all", "top", "side"] = "all",
) -> Picks: ...
@overload
def pick(
    micrographs: list[Any] | tuple[Any, ...],
    *,
    templates: Stack | PathLike | None = None,
    model: PickerModel | PathLike | None = None,
    diameter: float | None = None,
    pixel_size: float | None = None,
    polarity: Literal["dark", "bright"] = "dark",
    seed: int = 0,
    method: Literal["templates", "border", "blob"] = "templates",
    threshold: float | None = None,
    junk_mask: bool = True,
    shape: Literal["auto", "hollow", "solid"] = "auto",
    closed_rim: bool = True,
    variant: Literal["robust", "paper"] = "robust",
    divergence: Literal["frobenius", "kullback-leibler", "itakura-saito"] = "frobenius",
    min_major_axis: float | None = None,
    max_major_axis: float | None = None,
    min_minor_axis: float | None = None,
    max_minor_axis: float | None = None,
    view: Literal["all", "top", "side"] = "all",
) -> list[Picks]: ...
def pick(
    micrographs: Any,
    *,
    templates: Stack | PathLike | None = None,
    model: PickerModel | PathLike | None = None,
    diameter: float | None = None,
    pixel_size: float | None = None,
    polarity: Literal["dark", "bright"] = "dark",
    seed: int = 0,
    method: Literal["templates", "border", "blob"] = "templates",
    threshold: float | None = None,
    junk_mask: bool = True,
    shape: Literal["auto", "hollow", "solid"] = "auto",
    closed_rim: bool = True,
    variant: Literal["robust", "paper"] = "robust",
    divergence: Literal["frobenius", "kullback-leibler", "itakura-saito"] = "frobenius",
    min_major_axis: float | None = None,
    max_major_axis: float | None = None,
    min_minor_axis: float | None = None,
    max_minor_axis: float | None = None,
    view: Literal["all", "top", "side"] = "all",
) -> Any:
    """Find and outline particles.

    Parameters
    ----------
    micrographs : MicrographLike | list
        A micrograph, its path, or a (y, x) array together with `pixel_size`.
    templates : Stack | PathLike, optional
        Centred, protein-bright templates of any box and pixel size, in place of learnt ones. With
        method templates.
    model : PickerModel | PathLike, optional
        A taught picker from `train`, or its file. With method templates.
    diameter : float, optional
        The particle's longest dimension, in Å; the model's, or else estimated, if unset.
    pixel_size : float, optional
        Å per pixel, in place of the file's own.
    polarity : {'dark', 'bright'}, default 'dark'
        Protein is dark in cryo-EM and bright in negative stain.
    seed : int, default 0
        The same seed gives the same result.
    method : {'templates', 'border', 'blob'}, default 'templates'
        templates learns from the images; border finds hollow particles; blob is quickest.
    threshold : float, optional
        The lowest score kept, in place of the method's own.
    junk_mask : bool, default True
        Drop picks on carbon, foil, frost and aggregates.
    shape : {'auto', 'hollow', 'solid'}, default 'auto'
        Seed templates with the network's centres (auto), closed borders (hollow) or blobs. With
        method templates.
    closed_rim : bool, default True
        Score down matches that lack part of their rim, such as pieces of longer stacks. With method
        templates.
    variant : {'robust', 'paper'}, default 'robust'
        paper follows the printed steps, for comparison. With method border.
    divergence : {'frobenius', 'kullback-leibler', 'itakura-saito'}, default 'frobenius'
        What the non-negative factorisation minimises. With method border.
    min_major_axis : float, optional
        Drop shorter picks, in Å.
    max_major_axis : float, optional
        Drop longer picks, in Å.
    min_minor_axis : float, optional
        Drop narrower picks, in Å.
    max_minor_axis : float, optional
        Drop wider picks, in Å.
    view : {'all', 'top', 'side'}, default 'all'
        top keeps only round outlines, and side only elongated ones.

    Returns
    -------
    Picks
        Centres in pixels, scores, and ellipses in Å, the best first. A list of micrographs gives a
        list, picked with a diameter and templates learnt from them all. `junk.mask` is the junk.

    References
    ----------
    .. [1] M. Carrasco, P. Toledo and N. D. Tischler, "Macromolecule particle picking and
           segmentation of a KLH database by unsupervised cryo-EM image processing",
           Biomolecules 9, 809 (2019).

    Examples
    --------
    >>> import napari_spem as spem
    >>> (made,) = spem.simulate_micrographs(count=1, size=768, pixel_size=5, snr=0.2)
    >>> picks = spem.pick(made.micrograph, diameter=350, method="border")
    >>> bool(spem.score(picks, made.truth, diameter=350).f1["all"] > 0.9)
    True
    """
    return run_step("pick", locals())


def segment(
    micrograph: MicrographLike,
    picks: Picks | np.ndarray | PathLike,
    *,
    diameter: float,
    pixel_size: float | None = None,
    polarity: Literal["dark", "bright"] = "dark",
    seed: int = 0,
) -> Picks:
    """Outline particles that were picked elsewhere.

    Parameters
    ----------
    micrograph : MicrographLike
        A micrograph, its path, or a (y, x) array together with `pixel_size`.
    picks : Picks | np.ndarray | PathLike
        Picks, their file, or (n, 2) points as (x, y) in pixels.
    diameter : float
        The particle's longest dimension, in Å.
    pixel_size : float, optional
        Å per pixel, in place of the file's own.
    polarity : {'dark', 'bright'}, default 'dark'
        Protein is dark in cryo-EM and bright in negative stain.
    seed : int, default 0
        The same seed gives the same result.

    Returns
    -------
    Picks
        The same picks at the same places, each with its ellipse in Å and its view.

    References
    ----------
    .. [1] M. Carrasco, P. Toledo and N. D. Tischler, "Macromolecule particle picking and
           segmentation of a KLH database by unsupervised cryo-EM image processing",
           Biomolecules 9, 809 (2019).

    Examples
    --------
    >>> import napari_spem as spem
    >>> (made,) = spem.simulate_micrographs(count=1, size=768, pixel_size=5, snr=0.2)
    >>> outlined = spem.segment(made.micrograph, made.truth.xy, diameter=350)
    >>> bool(300 < outlined.table.major_axis.median() < 450)
    True
    """
    return run_step("segment", locals())


def train(
    micrographs: MicrographLike | list[Any],
    picks: Picks | np.ndarray | PathLike | list[Any],
    *,
    diameter: float,
    pixel_size: float | None = None,
    polarity: Literal["dark", "bright"] = "dark",
    seed: int = 0,
) -> PickerModel:
    """Teach the picker from picks or kept particles.

    Parameters
    ----------
    micrographs : MicrographLike | list[Any]
        A micrograph, its path, or a (y, x) array together with `pixel_size`.
    picks : Picks | np.ndarray | PathLike | list[Any]
        Picks, their file, or (n, 2) points as (x, y) in pixels.
    diameter : float
        The particle's longest dimension, in Å.
    pixel_size : float, optional
        Å per pixel, in place of the file's own.
    polarity : {'dark', 'bright'}, default 'dark'
        Protein is dark in cryo-EM and bright in negative stain.
    seed : int, default 0
        The same seed gives the same result.

    Returns
    -------
    PickerModel
        What `pick` takes as `model`. Its `summary` says whether the lesson `helps`. For a list of
        micrographs give a list of picks; for their paths, a folder or a particles file will do.

    Examples
    --------
    >>> import napari_spem as spem
    >>> first, second = spem.simulate_micrographs(count=2, size=1024, pixel_size=5, snr=0.2)
    >>> model = spem.train(first.micrograph, first.truth, diameter=350)
    >>> picks = spem.pick(second.micrograph, model=model)
    >>> bool(spem.score(picks, second.truth, diameter=350).f1["all"] > 0.9)
    True
    """
    return run_step("train", locals())


def extract(
    micrograph: MicrographLike,
    picks: Picks | np.ndarray | PathLike,
    ctf: CtfEstimate | SimulatedMicrograph | None = None,
    *,
    voltage: float | None = None,
    cs: float | None = None,
    amplitude_contrast: float | None = None,
    box: int,
    rescale: int | None = None,
    diameter: float | None = None,
    edges: Literal["skip", "pad"] = "skip",
    pixel_size: float | None = None,
    polarity: Literal["dark", "bright"] = "dark",
    seed: int = 0,
) -> Particles:
    """Cut picked particles out of micrographs.

    Parameters
    ----------
    micrograph : MicrographLike
        A micrograph, its path, or a (y, x) array together with `pixel_size`.
    picks : Picks | np.ndarray | PathLike
        Picks, their file, or (n, 2) points as (x, y) in pixels.
    ctf : CtfEstimate | SimulatedMicrograph, optional
        The micrograph's CTF, as `estimate_ctf` gives it.
    voltage : float, optional
        Accelerating voltage, in kV.
    cs : float, optional
        Spherical aberration, in mm.
    amplitude_contrast : float, optional
        A fraction: about 0.1 in ice, 0.3 in stain.
    box : int
        The side of the box cut, in the micrograph's pixels.
    rescale : int, optional
        A smaller side for the particles, in pixels.
    diameter : float, optional
        Outside this is background; three quarters of the box if unset.
    edges : {'skip', 'pad'}, default 'skip'
        What to do with a box that is not wholly inside the micrograph.
    pixel_size : float, optional
        Å per pixel, in place of the file's own.
    polarity : {'dark', 'bright'}, default 'dark'
        Protein is dark in cryo-EM and bright in negative stain.
    seed : int, default 0
        The same seed gives the same result.

    Returns
    -------
    Particles
        Protein-bright boxes with a background of mean 0 and standard deviation 1. Without `ctf`,
        give `voltage`, `cs` and `amplitude_contrast`.

    Examples
    --------
    >>> import napari_spem as spem
    >>> (made,) = spem.simulate_micrographs(count=1, size=768, pixel_size=5, snr=0.2)
    >>> particles = spem.extract(made.micrograph, made.truth, made, box=96, rescale=48)
    >>> particles.images.shape[1:], particles.pixel_size
    ((48, 48), 10.0)
    """
    return run_step("extract", locals())


def align2d(
    particles: Particles | PathLike,
    *,
    diameter: float,
    pixel_size: float | None = None,
    seed: int = 0,
    gpu: bool = False,
    method: Literal["likelihood", "correlation"] = "likelihood",
) -> Classes:
    """Align particles of one view to their average.

    Parameters
    ----------
    particles : Particles | PathLike
        Protein-bright particles, or their STAR or cryoSPARC file, or a bare stack.
    diameter : float
        The particle's longest dimension, in Å.
    pixel_size : float, optional
        Å per pixel, in place of the file's own.
    seed : int, default 0
        The same seed gives the same result.
    gpu : bool, default False
        Search on an NVIDIA GPU, which needs the gpu extra.
    method : {'likelihood', 'correlation'}, default 'likelihood'
        likelihood weighs every pose; correlation takes only the best.

    Returns
    -------
    Classes
        One class: the particles with their psi and origins, and their average.

    References
    ----------
    .. [1] C. O. S. Sorzano et al., "Optimization problems in electron microscopy of single
           particles", Annals of Operations Research 148, 133-165 (2006).

    Examples
    --------
    >>> import napari_spem as spem
    >>> particles = spem.simulate_particles(count=40, box=32, snr=1)
    >>> spem.align2d(particles, diameter=460).table.spemParticleCount.tolist()
    [40]
    """
    return run_step("align2d", locals())


def classify2d(
    particles: Particles | PathLike,
    *,
    diameter: float,
    pixel_size: float | None = None,
    seed: int = 0,
    gpu: bool = False,
    classes: int,
) -> Classes:
    """Sort particles into aligned class averages.

    Parameters
    ----------
    particles : Particles | PathLike
        Protein-bright particles, or their STAR or cryoSPARC file, or a bare stack.
    diameter : float
        The particle's longest dimension, in Å.
    pixel_size : float, optional
        Å per pixel, in place of the file's own.
    seed : int, default 0
        The same seed gives the same result.
    gpu : bool, default False
        Search on an NVIDIA GPU, which needs the gpu extra.
    classes : int
        How many; about one to a hundred particles.

    Returns
    -------
    Classes
        The particles with their classes, psi and origins, and each class's average.

    References
    ----------
    .. [1] C. O. S. Sorzano et al., "Optimization problems in electron microscopy of single
           particles", Annals of Operations Research 148, 133-165 (2006).

    Examples
    --------
    >>> import napari_spem as spem
    >>> particles = spem.simulate_particles(count=40, box=32, snr=1)
    >>> spem.classify2d(particles, classes=2, diameter=460).averages.pixels.shape
    (2, 32, 32)
    """
    return run_step("classify2d", locals())


def cluster(
    particles: Particles | PathLike,
    *,
    diameter: float,
    pixel_size: float | None = None,
    seed: int = 0,
    method: Literal["ward", "cmeans", "fuzzy-cmeans", "som", "fuzzy-som", "kerdensom"] = "ward",
    classes: int | None = None,
    rows: int = 4,
    columns: int = 4,
    components: int = 10,
    first_stage: int | None = None,
    fuzziness: float = 1.3,
    smoothness: float = 0.05,
) -> Classes:
    """Group particles that are already aligned.

    Parameters
    ----------
    particles : Particles | PathLike
        Protein-bright particles, or their STAR or cryoSPARC file, or a bare stack.
    diameter : float
        The particle's longest dimension, in Å.
    pixel_size : float, optional
        Å per pixel, in place of the file's own.
    seed : int, default 0
        The same seed gives the same result.
    method : {'ward', 'cmeans', 'fuzzy-cmeans', 'som', 'fuzzy-som', 'kerdensom'}, default 'ward'
        ward builds a tree; the last three lay classes on a grid.
    classes : int, optional
        How many; ward can choose. With method ward or cmeans or fuzzy-cmeans.
    rows : int, default 4
        Of the grid. With method som or fuzzy-som or kerdensom.
    columns : int, default 4
        Of the grid. With method som or fuzzy-som or kerdensom.
    components : int, default 10
        How many principal components describe an image.
    first_stage : int, optional
        Run C-means with this many classes before ward. With method ward.
    fuzziness : float, default 1.3
        The paper's m; near 1 is crisp. With method fuzzy-cmeans or fuzzy-som.
    smoothness : float, default 0.05
        The paper's κ, in particles per class. With method fuzzy-som.

    Returns
    -------
    Classes
        The particles with their classes, and each class's average. Their poses are unchanged.

    References
    ----------
    .. [1] C. O. S. Sorzano et al., "Optimization problems in electron microscopy of single
           particles", Annals of Operations Research 148, 133-165 (2006).

    Examples
    --------
    >>> import napari_spem as spem
    >>> particles = spem.simulate_particles(count=40, box=32, snr=1)
    >>> len(spem.cluster(particles, diameter=460, method="som", rows=2, columns=2).table)
    4
    """
    return run_step("cluster", locals())


def initial_model(
    particles: Particles | PathLike,
    *,
    diameter: float,
    pixel_size: float | None = None,
    seed: int = 0,
    gpu: bool = False,
    symmetry: str = "C1",
    max_shift: float | None = None,
    starts: int = 8,
) -> InitialModel:
    """Find a first map from particles alone.

    Parameters
    ----------
    particles : Particles | PathLike
        Protein-bright particles, or their STAR or cryoSPARC file, or a bare stack.
    diameter : float
        The particle's longest dimension, in Å.
    pixel_size : float, optional
        Å per pixel, in place of the file's own.
    seed : int, default 0
        The same seed gives the same result.
    gpu : bool, default False
        Search on an NVIDIA GPU, which needs the gpu extra.
    symmetry : str, default 'C1'
        Cn, Dn, T, O or I, with the axes where RELION has them.
    max_shift : float, optional
        How far a particle may move from its origin, in Å; a fifth of the diameter if unset.
    starts : int, default 8
        At most this many random starts; the best is kept.

    Returns
    -------
    InitialModel
        A map of either hand, the particles with their poses, and whether two starts found it.

    Examples
    --------
    >>> import napari_spem as spem
    >>> particles = spem.simulate_particles(specimen="asymmetric", count=60, box=24, snr=2)
    >>> spem.initial_model(particles, diameter=260, starts=1).map.pixels.shape
    (24, 24, 24)
    """
    return run_step("initial_model", locals())


def refine(
    particles: Particles | PathLike,
    reference: Volume | PathLike,
    *,
    mask: Volume | PathLike | None = None,
    diameter: float,
    pixel_size: float | None = None,
    seed: int = 0,
    gpu: bool = False,
    symmetry: str = "C1",
    max_shift: float | None = None,
    initial_resolution: float | None = None,
    b_factor: float | None = None,
) -> Reconstruction:
    """Refine a map and its particles' poses together.

    Parameters
    ----------
    particles : Particles | PathLike
        Protein-bright particles, or their STAR or cryoSPARC file, or a bare stack.
    reference : Volume | PathLike
        A map, of any box and pixel size.
    mask : Volume | PathLike, optional
        A soft mask from 0 to 1, in place of the automatic one.
    diameter : float
        The particle's longest dimension, in Å.
    pixel_size : float, optional
        Å per pixel, in place of the file's own.
    seed : int, default 0
        The same seed gives the same result.
    gpu : bool, default False
        Search on an NVIDIA GPU, which needs the gpu extra.
    symmetry : str, default 'C1'
        Cn, Dn, T, O or I, with the axes where RELION has them.
    max_shift : float, optional
        How far a particle may move from its origin, in Å; a fifth of the diameter if unset.
    initial_resolution : float, optional
        The reference is blurred to this, in Å; a sixth of the diameter if unset.
    b_factor : float, optional
        Of the map for viewing, in Å²: negative sharpens. Fitted if unset.

    Returns
    -------
    Reconstruction
        The map and its halves, their FSC and resolution in Å, and the particles with their poses.

    References
    ----------
    .. [1] C. O. S. Sorzano et al., "Optimization problems in electron microscopy of single
           particles", Annals of Operations Research 148, 133-165 (2006).

    Examples
    --------
    >>> import napari_spem as spem
    >>> particles = spem.simulate_particles(specimen="asymmetric", count=60, box=24, snr=2)
    >>> truth = spem.simulate_map(specimen="asymmetric")
    >>> refined = spem.refine(particles, truth, diameter=260)
    >>> bool(spem.compare(refined.filtered, truth).correlation.iloc[0] > 0.9)
    True
    """
    return run_step("refine", locals())


def assign(
    particles: Particles | PathLike,
    reference: Volume | PathLike,
    *,
    diameter: float,
    pixel_size: float | None = None,
    seed: int = 0,
    gpu: bool = False,
    symmetry: str = "C1",
    max_shift: float | None = None,
    method: Literal["projection", "radon", "wavelet", "continuous"] = "continuous",
    max_angle: float | None = None,
    step: float = 2.0,
    resolution: float | None = None,
) -> Particles:
    """Find each particle's pose against a map.

    Parameters
    ----------
    particles : Particles | PathLike
        Protein-bright particles, or their STAR or cryoSPARC file, or a bare stack.
    reference : Volume | PathLike
        A map, of any box and pixel size.
    diameter : float
        The particle's longest dimension, in Å.
    pixel_size : float, optional
        Å per pixel, in place of the file's own.
    seed : int, default 0
        The same seed gives the same result.
    gpu : bool, default False
        Search on an NVIDIA GPU, which needs the gpu extra.
    symmetry : str, default 'C1'
        Cn, Dn, T, O or I, with the axes where RELION has them.
    max_shift : float, optional
        How far a particle may move from its origin, in Å; a fifth of the diameter if unset.
    method : {'projection', 'radon', 'wavelet', 'continuous'}, default 'continuous'
        continuous climbs to the exact best pose. The others search grids, comparing projections,
        Radon transforms or wavelets.
    max_angle : float, optional
        How far a particle may turn from its present pose, in degrees; any if unset.
    step : float, default 2.0
        Of the finest grid, in degrees. With method projection or radon or wavelet.
    resolution : float, optional
        Finer detail of the map is not used, in Å.

    Returns
    -------
    Particles
        With the angles, in degrees, and origins, in Å, at which each best matches `reference`.

    References
    ----------
    .. [1] C. O. S. Sorzano et al., "Optimization problems in electron microscopy of single
           particles", Annals of Operations Research 148, 133-165 (2006).

    Examples
    --------
    >>> import napari_spem as spem
    >>> particles = spem.simulate_particles(specimen="asymmetric", count=60, box=24, snr=2)
    >>> truth = spem.simulate_map(specimen="asymmetric")
    >>> posed = spem.assign(particles, truth, diameter=260)
    >>> bool((posed.table.rlnAngleTilt - particles.table.rlnAngleTilt).abs().median() < 5)
    True
    """
    return run_step("assign", locals())


def reconstruct(
    particles: Particles | PathLike,
    *,
    mask: Volume | PathLike | None = None,
    method: Literal["fourier", "wbp", "art", "sirt"] = "fourier",
    symmetry: str = "C1",
    ctf: Literal["weighted", "idr", "phase-flip", "none"] = "weighted",
    iterations: int | None = None,
    relaxation: float | None = None,
    blocks: int = 8,
    positive: bool = False,
    confined: bool = False,
    diameter: float | None = None,
    idr_iterations: int = 4,
    idr_relaxation: float = 1.5,
    b_factor: float | None = None,
    pixel_size: float | None = None,
    seed: int = 0,
) -> Reconstruction:
    """Make a map from particles that have poses.

    Parameters
    ----------
    particles : Particles | PathLike
        Protein-bright particles, or their STAR or cryoSPARC file, or a bare stack.
    mask : Volume | PathLike, optional
        A soft mask from 0 to 1, in place of the automatic one.
    method : {'fourier', 'wbp', 'art', 'sirt'}, default 'fourier'
        Direct Fourier inversion, weighted back-projection, block ART or SIRT.
    symmetry : str, default 'C1'
        Cn, Dn, T, O or I, with the axes where RELION has them.
    ctf : {'weighted', 'idr', 'phase-flip', 'none'}, default 'weighted'
        weighted divides by the sum of CTF²; idr is iterative data refinement.
    iterations : int, optional
        Passes over the particles; 3 for ART and 10 for SIRT if unset. With method art or sirt.
    relaxation : float, optional
        The share of each correction that is applied; 1.5 over the number of blocks if unset. With
        method art or sirt.
    blocks : int, default 8
        The map is corrected after each. With method art.
    positive : bool, default False
        Keep the density from going below zero. With method art or sirt.
    confined : bool, default False
        Keep the density within the mask, or else the diameter. With method art or sirt.
    diameter : float, optional
        Of the ball that confines the density, in Å; the box's if unset. With method art or sirt.
    idr_iterations : int, default 4
        Each remakes the map. With ctf idr.
    idr_relaxation : float, default 1.5
        μ, the weight of the measurement. With ctf idr.
    b_factor : float, optional
        Of the map for viewing, in Å²: negative sharpens. Fitted if unset.
    pixel_size : float, optional
        Å per pixel, in place of the file's own.
    seed : int, default 0
        The same seed gives the same result.

    Returns
    -------
    Reconstruction
        The map and its halves, their FSC, and the resolution in Å.

    References
    ----------
    .. [1] C. O. S. Sorzano et al., "Optimization problems in electron microscopy of single
           particles", Annals of Operations Research 148, 133-165 (2006).

    Examples
    --------
    >>> import napari_spem as spem
    >>> particles = spem.simulate_particles(specimen="asymmetric", count=60, box=24, snr=2)
    >>> truth = spem.simulate_map(specimen="asymmetric")
    >>> bool(spem.compare(spem.reconstruct(particles).filtered, truth).correlation.iloc[0] > 0.9)
    True
    """
    return run_step("reconstruct", locals())


def postprocess(
    half_maps: Reconstruction | tuple[Volume | PathLike, Volume | PathLike],
    *,
    mask: Volume | PathLike | None = None,
    b_factor: float | None = None,
    pixel_size: float | None = None,
) -> SharpenedMap:
    """Mask half maps, measure their FSC, and sharpen.

    Parameters
    ----------
    half_maps : Reconstruction | tuple[Volume | PathLike, Volume | PathLike]
        What `refine` or `reconstruct` gave, or two unmasked, unfiltered half maps.
    mask : Volume | PathLike, optional
        A soft mask from 0 to 1, in place of the automatic one.
    b_factor : float, optional
        Of the map for viewing, in Å²: negative sharpens. Fitted if unset.
    pixel_size : float, optional
        Å per pixel, in place of the file's own.

    Returns
    -------
    SharpenedMap
        The `filtered` map, its `mask`, the `fsc`, the `resolution` in Å, and the `b_factor` in Å².

    References
    ----------
    .. [1] P. B. Rosenthal and R. Henderson, "Optimal determination of particle orientation,
           absolute hand, and contrast loss in single-particle electron cryomicroscopy", Journal of
           Molecular Biology 333, 721-745 (2003).

    Examples
    --------
    >>> import napari_spem as spem
    >>> particles = spem.simulate_particles(specimen="asymmetric", count=60, box=24, snr=2)
    >>> maps = spem.reconstruct(particles)
    >>> sharper = spem.postprocess(maps, b_factor=-500)
    >>> bool(sharper.filtered.pixels.std() > maps.filtered.pixels.std())
    True
    """
    return run_step("postprocess", locals())


def score(
    picks: Picks | Sequence[Picks],
    reference: Picks | Sequence[Picks],
    *,
    diameter: float,
    pixel_size: float | None = None,
    tolerance: float = 0.25,
) -> pd.DataFrame:
    """Compare picks with reference picks.

    Parameters
    ----------
    picks, reference : Picks | Sequence[Picks]
        Of one micrograph, or of several in the same order.
    diameter : float
        The particle's longest dimension, in Å.
    pixel_size : float, optional
        Å per pixel, in place of the file's own.
    tolerance : float, default 0.25
        How far off a hit may be, in diameters.

    Returns
    -------
    pd.DataFrame
        Recall, precision, F1, and errors in Å and degrees, with a row for `all` and for each view.

    Examples
    --------
    >>> import napari_spem as spem
    >>> true = spem.Picks.from_columns({"x": [100, 300], "y": [50, 50]}, 2.0)
    >>> found = spem.Picks.from_columns({"x": [103], "y": [50]}, 2.0)
    >>> spem.score(found, true, diameter=100).loc["all", ["recall", "centre_error"]].tolist()
    [0.5, 6.0]
    """
    parameters = ScoreParameters.checked(
        diameter=diameter, pixel_size=pixel_size, tolerance=tolerance
    )
    return tools.score(picks, reference, parameters)


def compare(
    maps: Volume | PathLike | list[Volume | PathLike],
    truth: Volume | PathLike,
    *,
    diameter: float | None = None,
    pixel_size: float | None = None,
) -> pd.DataFrame:
    """Measure maps against a known one.

    Parameters
    ----------
    maps : Volume | PathLike | list[Volume | PathLike]
        The maps to judge.
    truth : Volume | PathLike
        In the same frame, of any box and pixel size.
    diameter : float, optional
        Of the ball that is compared, in Å; nearly the box's if unset.
    pixel_size : float, optional
        Å per pixel, in place of the file's own.

    Returns
    -------
    pd.DataFrame
        For each map, its correlation, errors, mean FSC, and the resolution at 0.5 in Å.

    Examples
    --------
    >>> import napari_spem as spem
    >>> truth = spem.simulate_map()
    >>> round(float(spem.compare(truth, truth).correlation.iloc[0]), 3)
    1.0
    """
    parameters = CompareParameters.checked(diameter=diameter, pixel_size=pixel_size)
    return tools.compare(maps, truth, parameters)


def convert(
    source: PathLike,
    target: PathLike,
    *,
    scale: float = 1,
    flip_y: bool = False,
    flip_x: bool = False,
    swap: bool = False,
    pixel_size: float | None = None,
    box: int | None = None,
    micrograph: PathLike | None = None,
    overwrite: bool = False,
) -> None:
    """Write an image or a table in another format.

    Parameters
    ----------
    source : PathLike
        An image or a table.
    target : PathLike
        Its extension gives the format.
    scale : float, default 1
        Micrograph pixels to one of those that were picked on.
    flip_y : bool, default False
        Count rows from the other edge.
    flip_x : bool, default False
        Count columns from the other edge.
    swap : bool, default False
        Before any flip.
    pixel_size : float, optional
        Å per pixel, in place of the file's own.
    box : int, optional
        Of a .box file, in pixels; by the picks' size if unset.
    micrograph : PathLike, optional
        The picks' micrograph: for flips, and its name for Topaz.
    overwrite : bool, default False
        Replace the output if it is there.

    Examples
    --------
    >>> import napari_spem as spem
    >>> spem.write_picks("picks.star", spem.Picks.from_columns({"x": [42], "y": [52]}, None))
    >>> spem.convert("picks.star", "picks.box", box=64)
    >>> spem.read_picks("picks.box").xy.tolist()
    [[42.0, 52.0]]
    """
    parameters = ConvertParameters.checked(
        scale=scale,
        flip_y=flip_y,
        flip_x=flip_x,
        swap=swap,
        pixel_size=pixel_size,
        box=box,
        micrograph=micrograph,
        overwrite=overwrite,
    )
    return tools.convert(source, target, parameters)


def simulate_map(
    *,
    kind: Literal["micrographs", "particles"] = "micrographs",
    specimen: Literal["klh", "asymmetric"] = "klh",
    map: PathLike | None = None,
    count: int | None = None,
    size: int = 2048,
    box: int = 64,
    pixel_size: float | None = None,
    snr: float = 0.05,
    ice_noise: float = 1.0,
    defocus: float = 25000,
    voltage: float = 120,
    cs: float = 2.0,
    amplitude_contrast: float = 0.1,
    b_factor: float = 300,
    coverage: float = 0.2,
    contaminants: bool = True,
    seed: int = 0,
) -> Volume:
    """Make the specimen that the other two simulations show, given the same options.

    Parameters
    ----------
    kind : {'micrographs', 'particles'}, default 'micrographs'
        Whole micrographs, or a stack of boxed particles.
    specimen : {'klh', 'asymmetric'}, default 'klh'
        A hollow barrel of 350 Å, or a solid particle of 230 Å.
    map : PathLike, optional
        A 3D map, in place of the specimen.
    count : int, optional
        How many; 4 micrographs or 1,000 particles if unset.
    size : int, default 2048
        A micrograph's side, in pixels. With kind micrographs.
    box : int, default 64
        A particle's box, in pixels. With kind particles.
    pixel_size : float, optional
        Å per pixel; if unset, 2.2, or what fits the box.
    snr : float, default 0.05
        Signal variance within a particle over noise variance.
    ice_noise : float, default 1.0
        Noise variance before the CTF over that after it.
    defocus : float, default 25000
        Mean underfocus, in Å; images vary by 25%.
    voltage : float, default 120
        Accelerating voltage, in kV.
    cs : float, default 2.0
        Spherical aberration, in mm.
    amplitude_contrast : float, default 0.1
        A fraction: about 0.1 in ice, 0.3 in stain.
    b_factor : float, default 300
        The envelope's decay.
    coverage : float, default 0.2
        The share of the area that particles take. With kind micrographs.
    contaminants : bool, default True
        Add frost, a filament, uneven ice and stacked barrels. With kind micrographs.
    seed : int, default 0
        The same seed gives the same result.

    Returns
    -------
    Volume
        Protein is bright.

    Examples
    --------
    >>> import napari_spem as spem
    >>> spem.simulate_map(specimen="asymmetric").pixel_size
    5.0
    """
    parameters = SimulateParameters.checked(
        kind=kind,
        specimen=specimen,
        map=map,
        count=count,
        size=size,
        box=box,
        pixel_size=pixel_size,
        snr=snr,
        ice_noise=ice_noise,
        defocus=defocus,
        voltage=voltage,
        cs=cs,
        amplitude_contrast=amplitude_contrast,
        b_factor=b_factor,
        coverage=coverage,
        contaminants=contaminants,
        seed=seed,
    )
    return tools.simulate_map(parameters)


def simulate_micrographs(
    *,
    specimen: Literal["klh", "asymmetric"] = "klh",
    map: PathLike | None = None,
    count: int | None = None,
    size: int = 2048,
    box: int = 64,
    pixel_size: float | None = None,
    snr: float = 0.05,
    ice_noise: float = 1.0,
    defocus: float = 25000,
    voltage: float = 120,
    cs: float = 2.0,
    amplitude_contrast: float = 0.1,
    b_factor: float = 300,
    coverage: float = 0.2,
    contaminants: bool = True,
    seed: int = 0,
) -> list[SimulatedMicrograph]:
    """Make micrographs whose truth is known.

    Parameters
    ----------
    specimen : {'klh', 'asymmetric'}, default 'klh'
        A hollow barrel of 350 Å, or a solid particle of 230 Å.
    map : PathLike, optional
        A 3D map, in place of the specimen.
    count : int, optional
        How many; 4 micrographs or 1,000 particles if unset.
    size : int, default 2048
        A micrograph's side, in pixels. With kind micrographs.
    box : int, default 64
        A particle's box, in pixels. With kind particles.
    pixel_size : float, optional
        Å per pixel; if unset, 2.2, or what fits the box.
    snr : float, default 0.05
        Signal variance within a particle over noise variance.
    ice_noise : float, default 1.0
        Noise variance before the CTF over that after it.
    defocus : float, default 25000
        Mean underfocus, in Å; images vary by 25%.
    voltage : float, default 120
        Accelerating voltage, in kV.
    cs : float, default 2.0
        Spherical aberration, in mm.
    amplitude_contrast : float, default 0.1
        A fraction: about 0.1 in ice, 0.3 in stain.
    b_factor : float, default 300
        The envelope's decay.
    coverage : float, default 0.2
        The share of the area that particles take. With kind micrographs.
    contaminants : bool, default True
        Add frost, a filament, uneven ice and stacked barrels. With kind micrographs.
    seed : int, default 0
        The same seed gives the same result.

    Returns
    -------
    list[SimulatedMicrograph]
        Each has a protein-dark `micrograph`, its `truth` as picks, and its `ctf`.

    Examples
    --------
    >>> import napari_spem as spem
    >>> (made,) = spem.simulate_micrographs(count=1, size=512, pixel_size=5)
    >>> made.micrograph.pixels.shape
    (512, 512)
    """
    parameters = SimulateParameters.checked(
        kind="micrographs",
        specimen=specimen,
        map=map,
        count=count,
        size=size,
        box=box,
        pixel_size=pixel_size,
        snr=snr,
        ice_noise=ice_noise,
        defocus=defocus,
        voltage=voltage,
        cs=cs,
        amplitude_contrast=amplitude_contrast,
        b_factor=b_factor,
        coverage=coverage,
        contaminants=contaminants,
        seed=seed,
    )
    return tools.simulate_micrographs(parameters)


def simulate_particles(
    *,
    specimen: Literal["klh", "asymmetric"] = "klh",
    map: PathLike | None = None,
    count: int | None = None,
    size: int = 2048,
    box: int = 64,
    pixel_size: float | None = None,
    snr: float = 0.05,
    ice_noise: float = 1.0,
    defocus: float = 25000,
    voltage: float = 120,
    cs: float = 2.0,
    amplitude_contrast: float = 0.1,
    b_factor: float = 300,
    coverage: float = 0.2,
    contaminants: bool = True,
    seed: int = 0,
) -> Particles:
    """Make boxed particles whose truth is known.

    Parameters
    ----------
    specimen : {'klh', 'asymmetric'}, default 'klh'
        A hollow barrel of 350 Å, or a solid particle of 230 Å.
    map : PathLike, optional
        A 3D map, in place of the specimen.
    count : int, optional
        How many; 4 micrographs or 1,000 particles if unset.
    size : int, default 2048
        A micrograph's side, in pixels. With kind micrographs.
    box : int, default 64
        A particle's box, in pixels. With kind particles.
    pixel_size : float, optional
        Å per pixel; if unset, 2.2, or what fits the box.
    snr : float, default 0.05
        Signal variance within a particle over noise variance.
    ice_noise : float, default 1.0
        Noise variance before the CTF over that after it.
    defocus : float, default 25000
        Mean underfocus, in Å; images vary by 25%.
    voltage : float, default 120
        Accelerating voltage, in kV.
    cs : float, default 2.0
        Spherical aberration, in mm.
    amplitude_contrast : float, default 0.1
        A fraction: about 0.1 in ice, 0.3 in stain.
    b_factor : float, default 300
        The envelope's decay.
    coverage : float, default 0.2
        The share of the area that particles take. With kind micrographs.
    contaminants : bool, default True
        Add frost, a filament, uneven ice and stacked barrels. With kind micrographs.
    seed : int, default 0
        The same seed gives the same result.

    Returns
    -------
    Particles
        Protein-bright images, with their true poses and CTFs in the table.

    Examples
    --------
    >>> import napari_spem as spem
    >>> spem.simulate_particles(count=10, box=32).images.shape
    (10, 32, 32)
    """
    parameters = SimulateParameters.checked(
        kind="particles",
        specimen=specimen,
        map=map,
        count=count,
        size=size,
        box=box,
        pixel_size=pixel_size,
        snr=snr,
        ice_noise=ice_noise,
        defocus=defocus,
        voltage=voltage,
        cs=cs,
        amplitude_contrast=amplitude_contrast,
        b_factor=b_factor,
        coverage=coverage,
        contaminants=contaminants,
        seed=seed,
    )
    return tools.simulate_particles(parameters)
