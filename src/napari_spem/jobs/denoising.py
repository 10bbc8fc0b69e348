"""Denoising whole data sets."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from napari_spem.io.files import split_suffix
from napari_spem.io.images import read_micrograph_or_stack, write_image
from napari_spem.io.sources import Micrographs, Source, find_micrographs
from napari_spem.jobs.runner import Report, Run, micrograph_key
from napari_spem.runtime.progress import Progress, silent
from napari_spem.steps import denoise
from napari_spem.steps.denoise import DenoiseParameters


def denoise_files(
    inputs: Micrographs, out: Path, parameters: DenoiseParameters, progress: Progress = silent
) -> Report:
    """Write `<name>.mrc` for each micrograph, and `<name>.mrcs` for each stack."""
    sources = find_micrographs(inputs, skip=out, also=(".mrcs",))
    run = Run(sources, out, _same_kind_of_file, partial(micrograph_key, parameters))
    return run.finish(partial(_denoise_file, parameters), progress)


def _same_kind_of_file(source: Source) -> str:
    _, suffix = split_suffix(source.path)
    return source.name + (".mrcs" if suffix == ".mrcs" else ".mrc")


def _denoise_file(parameters: DenoiseParameters, source: Source, target: Path) -> None:
    image = read_micrograph_or_stack(source.reach(source.path))
    image = replace(image, pixel_size=source.pixel_size or image.pixel_size)
    write_image(target, denoise.run(image, parameters))
