"""Remake options.md from the steps' own parameters: `python docs/make_options.py`."""

from pathlib import Path
from typing import Literal, get_args, get_origin

from napari_spem.jobs.conversion import ConvertParameters
from napari_spem.steps.compare import CompareParameters
from napari_spem.steps.parameters import as_text, condition_of
from napari_spem.steps.score import ScoreParameters
from napari_spem.steps.simulate import SimulateParameters
from napari_spem.sweeps.sweep import TRIALS

MODELS = {name: trial.model for name, trial in TRIALS.items()} | {
    "score": ScoreParameters,
    "compare": CompareParameters,
    "simulate": SimulateParameters,
    "convert": ConvertParameters,
}
INTRODUCTION = """# Options

Each is a flag of its command, a field of its widget, and, with underscores, a key in a recipe and
a keyword of its function. Steps also take `--pixel-size`, in place of the file's own, and `--seed`.
"""


def page() -> str:
    lines = [INTRODUCTION]
    for name, model in MODELS.items():
        lines += [f"## {name}", "", "| Option | Default | Meaning |", "|---|---|---|"]
        for key, field in model.model_fields.items():
            if key in ("pixel_size", "seed") and name != "simulate":
                continue
            default = "needed" if field.is_required() else as_text(field.default)
            meaning, (other, values) = field.description, condition_of(field)
            if get_origin(field.annotation) is Literal:
                meaning += f" One of {', '.join(f'`{it}`' for it in get_args(field.annotation))}."
            if other:
                meaning += f" With {other} {' or '.join(values)}."
            lines.append(f"| `--{key.replace('_', '-')}` | {default} | {meaning} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    Path(__file__).with_name("options.md").write_text(page(), "utf-8")
