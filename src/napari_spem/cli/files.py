"""`spem info` and `spem convert`."""

from json import dumps
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from napari_spem.cli.running import FLATTENED, Json, print_report
from napari_spem.errors import InputError
from napari_spem.jobs import conversion
from napari_spem.jobs.conversion import ConvertParameters
from napari_spem.jobs.job import Report


def info(
    files: Annotated[list[Path], Parameter(help="Images, maps, picks or particles.")],
    /,
    *,
    json: Json = False,
) -> int:
    report, described = Report(), []
    for path in files:
        try:
            described.append(conversion.describe(path))
        except InputError as error:
            report.failures.append(str(error))
    if json or described:
        print(dumps(described, indent=2) if json else "\n".join(map(_as_line, described)))
    return print_report(report)


def convert(
    source: Annotated[Path, Parameter(help="An image or a table.")],
    target: Annotated[Path, Parameter(help="Its extension gives the format.")],
    /,
    *,
    parameters: Annotated[ConvertParameters, FLATTENED] = ConvertParameters(),
) -> int:
    conversion.convert(source, target, parameters)
    return 0


def _as_line(facts: dict[str, Any]) -> str:
    parts = [facts["kind"]]
    if "shape" in facts:
        size = facts["pixel_size"]
        parts += [
            " × ".join(map(str, facts["shape"][::-1])),
            f"{size:g} Å a pixel" if size else "pixel size unknown",
        ]
    counted = ("rows", "micrographs", "optics_groups", "bad_pixels")
    parts += [
        f"{name.replace('_', ' ')}: {facts[name]:,}"
        for name in counted
        if facts.get(name) or (name == "rows" and name in facts)
    ]
    return f"{facts['file']}: {', '.join(parts)}"
