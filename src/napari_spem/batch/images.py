"""Denoising, CTF estimation and CTF correction of whole data sets."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from napari_spem.algorithms.progress import Progress, silent
from napari_spem.batch.journal import job_key
from napari_spem.batch.runner import Report, Run
from napari_spem.batch.sources import Micrographs, Source, find_micrographs
from napari_spem.data import DerivedImages
from napari_spem.io.files import path_for_relion, split_suffix
from napari_spem.io.images import read_micrograph_or_stack, write_image
from napari_spem.io.particles import (
    as_stack,
    named_in,
    read_particles,
    stack_paths,
    write_particle_table,
)
from napari_spem.io.star import read_rows, read_star, write_rows, write_star
from napari_spem.steps import correct, ctf, denoise
from napari_spem.steps.optics import correction_columns
from napari_spem.steps.parameters import Parameters, known_pixel_size


def denoise_files(
    inputs: Micrographs,
    out: Path,
    parameters: denoise.DenoiseParameters,
    progress: Progress = silent,
) -> Report:
    """Write `<name>.mrc` for each micrograph, and `<name>.mrcs` for each stack."""
    sources = find_micrographs(inputs, out, also=(".mrcs",))
    run = Run(sources, out, _same_kind_of_file, partial(_job, parameters))
    return run.finish(partial(_denoise_file, parameters), progress)


def ctf_files(
    inputs: Micrographs, out: Path, parameters: ctf.CtfParameters, progress: Progress = silent
) -> Report:
    """Write `micrographs.star`, with a row for each micrograph that has rings."""
    run = Run(find_micrographs(inputs, out), out, "fits/{}.star", partial(_job, parameters))
    report = run.finish(partial(_estimate_file, parameters), progress)
    rows = []
    for source in run.finished:
        (fit,) = read_rows(run.path_of(source), "rlnDefocusU").to_dict("records")
        # An earlier estimate's phase shift does not belong to this one.
        known = {label: value for label, value in source.row.items() if label != "rlnPhaseShift"}
        rows.append(known | {"rlnMicrographName": path_for_relion(source.path)} | fit)
    if faint := [row["rlnMicrographName"] for row in rows if ctf.is_faint(row)]:
        others = f" and {len(faint) - 1:,} more" if faint[1:] else ""
        report.remarks.append(f"{faint[0]}{others}: the rings are faint, so look at the fit")
    _list_micrographs(run, rows)
    return report


def correct_files(
    star: Path, out: Path, parameters: correct.CorrectParameters, progress: Progress = silent
) -> Report:
    """Write corrected images, and `particles.star` or `micrographs.star` to match the input."""
    if any("rlnImageName" in table for table in read_star(star).values()):
        return _correct_particles(star, out, parameters, progress)
    run = Run(
        find_micrographs([star]), out, "{}.mrc", partial(_job, parameters), "micrographs.star"
    )
    report = run.finish(partial(_correct_file, parameters), progress)
    rows = [
        {
            **source.row,
            "rlnMicrographName": path_for_relion(run.path_of(source)),
            "rlnMicrographPixelSize": known_pixel_size(source.read(), parameters.pixel_size),
            **correction_columns(parameters.method),
        }
        for source in run.finished
    ]
    _list_micrographs(run, rows)
    return report


def _correct_particles(
    star: Path, out: Path, parameters: correct.CorrectParameters, progress: Progress
) -> Report:
    given = read_particles(star)
    corrected = correct.correct_particles(given, parameters)
    inputs = [star, *stack_paths(given)]
    run = Run(
        [Source(star, "particles")],
        out,
        "{}.mrcs",
        lambda _: job_key(parameters, inputs),
        "particles.star",
    )
    images = DerivedImages.watched(corrected.images, progress)
    report = run.finish(
        lambda _, target: write_image(target, as_stack(replace(corrected, images=images))), silent
    )
    for source in run.finished:
        run.summarise(
            "particles.star",
            partial(write_particle_table, particles=named_in(corrected, run.path_of(source))),
        )
    return report


def _job(parameters: Parameters, source: Source) -> str:
    return job_key(parameters, [source.path], sorted(source.row.items()))


def _list_micrographs(run: Run, rows: list[dict[str, object]]) -> None:
    if rows:
        table = pd.DataFrame(rows)
        run.summarise("micrographs.star", partial(write_rows, block="micrographs", rows=table))


def _same_kind_of_file(source: Source) -> str:
    return source.name + (".mrcs" if split_suffix(source.path)[1] == ".mrcs" else ".mrc")


def _denoise_file(parameters: denoise.DenoiseParameters, source: Source, target: Path) -> None:
    image = read_micrograph_or_stack(source.reach(source.path))
    image = replace(image, pixel_size=source.pixel_size or image.pixel_size)
    write_image(target, denoise.run(image, parameters))


def _estimate_file(parameters: ctf.CtfParameters, source: Source, target: Path) -> None:
    write_star(target, {"ctf": pd.DataFrame([ctf.run(source.read(), parameters).metadata])})


def _correct_file(parameters: correct.CorrectParameters, source: Source, target: Path) -> None:
    write_image(target, correct.correct_micrograph(source.read(), parameters))
