"""Extracting the particles of a whole data set."""

from collections.abc import Container
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from napari_spem.data import Stack
from napari_spem.errors import InputError
from napari_spem.io.files import spare_inputs
from napari_spem.io.images import write_image
from napari_spem.io.particles import image_names
from napari_spem.io.sources import Micrographs, RowsByMicrograph, Source, find_micrographs
from napari_spem.io.star import write_rows
from napari_spem.jobs.journal import job_key
from napari_spem.jobs.pick_files import PickFiles
from napari_spem.jobs.runner import Report, Run
from napari_spem.runtime.progress import Progress, silent
from napari_spem.steps import extract
from napari_spem.steps.extract import ExtractParameters

_LIST = "particles.star"


def extract_files(
    inputs: Micrographs,
    picks: Path,
    ctf: Path | None,
    out: Path,
    parameters: ExtractParameters,
    progress: Progress = silent,
    only: Container[str] | None = None,
) -> Report:
    """Write `particles/<name>.mrcs` for each micrograph with particles, and `particles.star`."""
    spare_inputs(out / _LIST, filter(None, [picks, ctf]))
    sources = find_micrographs(inputs, skip=out)
    pick_files = PickFiles(picks, sources)
    ctf_rows = RowsByMicrograph(ctf) if ctf else None
    failures = pick_files.without_micrograph()
    if only is not None:
        sources = [source for source in sources if source.name in only]

    # Only headers are read here, and pixels only for the stacks that are still to be made.
    rows: dict[Source, pd.DataFrame] = {}
    skipped = 0
    for source in sources:
        try:
            if ctf_rows:
                source = replace(source, row=ctf_rows.of(source.path))
            found = pick_files.read(source)
            described = extract.describe(source.read(), found, parameters)
        except InputError as error:
            failures.append(str(error))
            continue
        skipped += len(found) - len(described)
        if len(described):
            rows[source] = described

    def job_of(source: Source) -> str:
        return job_key(parameters, [source.path, pick_files.of(source)], source.pixel_size)

    def cut(source: Source, target: Path) -> None:
        micrograph = source.read()
        images = extract.cut(micrograph, rows[source], parameters)
        pixel_size = rows[source].rlnImagePixelSize.iloc[0]
        write_image(target, Stack(images, pixel_size, metadata=micrograph.metadata))

    run = Run(rows, out, "particles/{}.mrcs", job_of, index=_LIST)
    report = run.finish(cut, progress)
    report.failures += failures
    tables = [
        rows[source].assign(rlnImageName=image_names(run.path_of(source), len(rows[source])))
        for source in run.finished
    ]
    if tables:
        run.summarise(_LIST, partial(write_rows, block="particles", rows=pd.concat(tables)))
        at_edge = f"; {skipped:,} more too near the edge" if skipped else ""
        report.remarks.append(f"{sum(map(len, tables)):,} particles{at_edge}")
    elif not report.failures:
        report.failures.append(f"{picks}: none of its {skipped:,} picks has room for the box")
    return report
