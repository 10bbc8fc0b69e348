"""`spem score` and `spem compare`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from napari_spem.cli.running import FLATTENED, Json, print_report
from napari_spem.io.images import read_volume
from napari_spem.io.pick_files import paired_picks
from napari_spem.jobs.job import Report
from napari_spem.steps import compare as compare_step
from napari_spem.steps import score as score_step
from napari_spem.steps.compare import CompareParameters
from napari_spem.steps.declaration import PICKS, REFERENCE
from napari_spem.steps.score import ScoreParameters

PicksPath = Annotated[Path, Parameter(help=PICKS.help)]


def score(
    picks: PicksPath,
    reference: PicksPath,
    /,
    *,
    parameters: Annotated[ScoreParameters, FLATTENED],
    json: Json = False,
) -> int:
    report = Report()
    if pairs := paired_picks(picks, reference, report.failures, report.remarks):
        scores = score_step.run(pairs, parameters)
        table = score_step.with_headings(scores)
        text = table.to_string(float_format="{:.3f}".format, na_rep="-")
        print(scores.to_json(orient="index", indent=2) if json else text)
    return print_report(report)


def compare(
    files: Annotated[list[Path], Parameter(help="The maps to judge.")],
    /,
    *,
    truth: Annotated[Path, Parameter(help=REFERENCE.help)],
    parameters: Annotated[CompareParameters, FLATTENED] = CompareParameters(),
    json: Json = False,
) -> int:
    table = compare_step.run(map(read_volume, files), read_volume(truth), parameters)
    text = table.rename(columns=compare_step.HEADINGS).to_string(float_format="{:.3f}".format)
    print(table.reset_index().to_json(orient="records", indent=2) if json else text)
    return 0
