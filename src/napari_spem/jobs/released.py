"""Reading the journals of version 0.3.0, whose folders must stay finished.

That version recorded one key for each file: a hash of the step's options, and of its inputs' names,
sizes and dates. Nothing here may change.
"""

import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic_core import to_json

from napari_spem.errors import InputError
from napari_spem.io.files import naming_errors
from napari_spem.io.images import read_image
from napari_spem.io.mrc import agrees_with_header
from napari_spem.io.sources import Source
from napari_spem.io.star import format_star, read_star
from napari_spem.steps.parameters import Parameters

SUMMARY_JOB = "summary"  # in place of a key, for a list that each run wrote afresh
EDITED_JOB = "edited"  # the same, for picks that the dock saved

_OPTICS = "voltage cs amplitude_contrast"
_ON_MICROGRAPHS = "diameter pixel_size polarity seed"
_ON_PARTICLES = "diameter pixel_size seed"
_SEARCH = f"{_ON_PARTICLES} symmetry max_shift"
_OPTIONS = {
    "denoise": "method resolution coarsest max_snr min_snr wavelet steps edge pixel_size seed",
    "ctf": f"{_OPTICS} pixel_size spectrum phase_shift low_resolution high_resolution "
    "min_defocus max_defocus seed",
    "correct": "method snr pixel_size seed",
    "pick": f"{_ON_MICROGRAPHS} method threshold templates shape closed_rim variant divergence",
    "segment": _ON_MICROGRAPHS,
    "extract": f"{_OPTICS} box rescale diameter edges pixel_size polarity seed",
    "align2d": f"{_ON_PARTICLES} method",
    "classify2d": f"{_ON_PARTICLES} classes",
    "cluster": f"{_ON_PARTICLES} method classes rows columns components first_stage fuzziness "
    "smoothness",
    "initial_model": f"{_SEARCH} starts",
    "refine": f"{_SEARCH} initial_resolution b_factor",
    "assign": f"{_SEARCH} method max_angle step resolution",
    "reconstruct": "method symmetry ctf iterations relaxation blocks positive confined diameter "
    "idr_iterations idr_relaxation b_factor pixel_size seed",
}
_INPUTS = ("micrographs", "particles", "templates", "picks", "edits", "reference", "mask")
_KEYED_BY_PIXEL_SIZE = ("pick", "segment", "extract")  # the others by the micrograph's whole row
# The first of these that a job wrote tells which steps it may have been.
_STEPS_BY_FILE = {
    "particles/": ["extract"],
    "fits/": ["ctf"],
    "particles.mrcs": ["correct"],
    "classes.mrcs": ["classify2d", "align2d", "cluster"],
    "sweep.csv": ["sweep"],
}
_DIGESTED_BYTES = 2**18


def job_key(
    step: str, parameters: Parameters, files: Sequence[tuple[str, Path]], source: Source | None
) -> str | None:
    """The key that 0.3.0 would give this job today; None if it could not have run it."""
    names, fields = _OPTIONS.get(step, "").split(), type(parameters).model_fields
    values = json.loads(parameters.model_dump_json(exclude={"gpu"}))
    newer = (name for name in values if name not in names)
    if not names or any(values[name] != fields[name].default for name in newer):
        return None
    if any(name not in _INPUTS for name, _ in files):
        return None
    values["templates"] = next((str(path) for name, path in files if name == "templates"), None)
    stamps = []
    for _, path in sorted(files, key=lambda file: _INPUTS.index(file[0])):
        with naming_errors(path):
            status = path.stat()
        stamps.append((path.name, status.st_size, status.st_mtime_ns))
    extra: object = None
    if source:
        extra = source.pixel_size if step in _KEYED_BY_PIXEL_SIZE else sorted(source.row.items())
    model = "".join(word.capitalize() for word in step.split("_")) + "Parameters"
    settings = to_json({name: values[name] for name in names}).decode()
    return _digest(json.dumps([model, settings, stamps, repr(extra)]).encode())


def own_settings(step: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a step's settings that 0.3.0 had. Its results owe nothing to the others."""
    names = _OPTIONS[step].split() if step in _OPTIONS else settings
    return {name: value for name, value in settings.items() if name in names}


def content_digest(path: Path) -> str:
    """How it knew its own files: a table whole, and an image by its start."""
    with naming_errors(path), path.open("rb") as file:
        content = file.read() if ".star" in path.suffixes else file.read(_DIGESTED_BYTES)
        return _digest(b"%d " % path.stat().st_size + content)


def is_intact(path: Path) -> bool:
    """Whether a file that has its `content_digest` is also unedited beyond its start."""
    if path.suffix not in (".mrc", ".mrcs") or path.stat().st_size <= _DIGESTED_BYTES:
        return True
    return agrees_with_header(path, read_image(path).pixels)


def possible_steps(name: str, files: Collection[str]) -> list[str]:
    """Which steps may have written the file `name` together with `files`; empty if any."""
    if name in ("kept.star", "templates.mrcs"):
        return []
    for mark, steps in _STEPS_BY_FILE.items():
        if any(file.startswith(mark) for file in files):
            return steps
    if "map.mrc" in files and "filtered.mrc" in files:
        with_poses = "refine" if "fsc.star" in files else "initial_model"
        return [with_poses if "particles.star" in files else "reconstruct"]
    if name == "particles.star":
        return ["assign"]
    if name == "micrographs.star":
        return ["correct"]
    return ["pick", "segment"] if name.endswith(".star") else ["denoise", "correct"]


def lists_the_same(path: Path, blocks: Mapping[str, pd.DataFrame], any_paths: bool) -> bool:
    """Whether a summary has these blocks; with `any_paths`, from whatever working folder."""

    def text(tables: Mapping[str, pd.DataFrame]) -> str:
        if any_paths:
            tables = {name: _with_file_names(table) for name, table in tables.items()}
        return format_star(tables)

    try:
        return text(read_star(path)) == text(blocks)
    except InputError:
        return False


def _with_file_names(table: pd.DataFrame) -> pd.DataFrame:
    labels = [it for it in ("rlnImageName", "rlnMicrographName") if it in table]
    return table.assign(**{it: table[it].str.replace("[^@]*/", "", regex=True) for it in labels})


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]
