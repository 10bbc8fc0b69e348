"""`spem pick`, `spem segment` and `spem score`."""

from functools import partial
from typing import Annotated

from napari_spem.cli.running import (
    FLATTENED,
    Json,
    Micrographs,
    Out,
    PicksPath,
    Scheduler,
    Threads,
    print_report,
    run_and_report,
)
from napari_spem.jobs.pick_files import paired_picks
from napari_spem.jobs.picking import pick_files, segment_files
from napari_spem.jobs.runner import Report
from napari_spem.steps import score as score_step
from napari_spem.steps.pick import PickParameters
from napari_spem.steps.score import ScoreParameters
from napari_spem.steps.segment import SegmentParameters


def pick(
    micrographs: Micrographs,
    /,
    *,
    out: Out,
    parameters: Annotated[PickParameters, FLATTENED],
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> int:
    work = partial(pick_files, micrographs, out, parameters)
    return run_and_report("Picking", out, threads, work, scheduler)


def segment(
    micrographs: Micrographs,
    /,
    *,
    picks: PicksPath,
    out: Out,
    parameters: Annotated[SegmentParameters, FLATTENED],
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> int:
    work = partial(segment_files, micrographs, picks, out, parameters)
    return run_and_report("Outlining", out, threads, work, scheduler)


def score(
    picks: PicksPath,
    reference: PicksPath,
    /,
    *,
    parameters: Annotated[ScoreParameters, FLATTENED],
    json: Json = False,
) -> int:
    report = Report()
    if pairs := paired_picks(picks, reference, report):
        scores = score_step.run(pairs, parameters)
        table = score_step.with_headings(scores)
        text = table.to_string(float_format="{:.3f}".format, na_rep="-")
        print(scores.to_json(orient="index", indent=2) if json else text)
    return print_report(report)
