"""`spem denoise`, `spem ctf`, `spem correct` and `spem extract`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from napari_spem.cli.running import (
    FLATTENED,
    Micrographs,
    Out,
    PicksPath,
    Scheduler,
    Threads,
    run_and_report,
)
from napari_spem.jobs.correction import correct_files
from napari_spem.jobs.ctf import ctf_files
from napari_spem.jobs.denoising import denoise_files
from napari_spem.jobs.extraction import extract_files
from napari_spem.steps.correct import CorrectParameters
from napari_spem.steps.ctf import CtfParameters
from napari_spem.steps.denoise import DenoiseParameters
from napari_spem.steps.extract import ExtractParameters


def denoise(
    micrographs: Micrographs,
    /,
    *,
    out: Out,
    parameters: Annotated[DenoiseParameters, FLATTENED] = DenoiseParameters(),
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> int:
    return run_and_report(
        "Denoising", out, threads, partial(denoise_files, micrographs, out, parameters), scheduler
    )


def ctf(
    micrographs: Micrographs,
    /,
    *,
    out: Out,
    parameters: Annotated[CtfParameters, FLATTENED] = CtfParameters(),
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> int:
    return run_and_report(
        "Fitting rings", out, threads, partial(ctf_files, micrographs, out, parameters), scheduler
    )


def correct(
    star: Annotated[Path, Parameter(help="A micrographs or particles STAR file that has CTFs.")],
    /,
    *,
    out: Out,
    parameters: Annotated[CorrectParameters, FLATTENED] = CorrectParameters(),
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> int:
    return run_and_report(
        "Correcting", out, threads, partial(correct_files, star, out, parameters), scheduler
    )


def extract(
    micrographs: Micrographs,
    /,
    *,
    picks: PicksPath,
    out: Out,
    ctf: Annotated[Path | None, Parameter(help="A micrographs STAR file with their CTFs.")] = None,
    parameters: Annotated[ExtractParameters, FLATTENED],
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> int:
    work = partial(extract_files, micrographs, picks, ctf, out, parameters)
    return run_and_report("Extracting", out, threads, work, scheduler)
