"""Remake the public functions and the options page from the steps: `python scripts/generate.py`."""

import inspect
import subprocess
import sys
import textwrap
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from napari_spem.api import tools
from napari_spem.catalogue import STEPS, command_of
from napari_spem.jobs.conversion import ConvertParameters
from napari_spem.kinds import inputs as kinds
from napari_spem.steps.compare import CompareParameters
from napari_spem.steps.declaration import Input, Step, load_step
from napari_spem.steps.parameters import Parameters, as_text, condition_of
from napari_spem.steps.score import ScoreParameters
from napari_spem.steps.simulate import SimulateParameters

ROOT = Path(__file__).parents[1]
FUNCTIONS, OPTIONS = ROOT / "src/napari_spem/api/functions.py", ROOT / "docs/options.md"
# Those of `api/tools.py`, with the options that each one sets itself.
TOOLS: dict[str, dict[str, Any]] = {
    "score": {},
    "compare": {},
    "convert": {},
    "simulate_map": {},
    "simulate_micrographs": {"kind": "micrographs"},
    "simulate_particles": {"kind": "particles"},
}
TOOL_MODELS = {
    "score": ScoreParameters,
    "compare": CompareParameters,
    "simulate": SimulateParameters,
    "convert": ConvertParameters,
}
HEAD = '''"""The public functions. Do not edit: scripts/generate.py makes them from the steps."""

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
'''
INTRODUCTION = """# Options

Each is a flag of its command, a field of its widget, and, with underscores, a key in a recipe and
a keyword of its function. Steps also take `--pixel-size`, in place of the file's own, and `--seed`.
In a recipe, one marked † can take [its value from earlier steps](recipes.md#values-that-pass-on).
"""
_WIDTH = 100


def options_page() -> str:
    lines = [INTRODUCTION]
    for key in STEPS:
        step = load_step(key)
        lines += _table(command_of(key), step.parameters, step)
    for name, model in TOOL_MODELS.items():
        lines += _table(name, model, None)
    return "\n".join(lines)


def functions_module() -> str:
    steps = [_step_function(load_step(key)) for key, listed in STEPS.items() if listed.function]
    source = "\n\n".join([HEAD, *steps, *map(_tool_function, TOOLS)])
    for line in "check --fix-only --quiet", "format":
        command = [sys.executable, "-m", "ruff", *line.split(), "--stdin-filename", str(FUNCTIONS)]
        done = subprocess.run(
            command, input=source, capture_output=True, encoding="utf-8", check=True
        )
        source = done.stdout
    return source


def _table(name: str, model: type[Parameters], step: Step | None) -> list[str]:
    lines = [f"## {name}", "", "| Option | Default | Meaning |", "|---|---|---|"]
    for given in step.given_inputs[1:] if step and step.output else []:
        default = "needed" if given.required else ""
        lines.append(f"| `--{given.name}` | {default} | {given.help}{_when(given.when)} |")
    for key, field in model.model_fields.items():
        if key in ("pixel_size", "seed") and name != "simulate":
            continue
        default = "needed" if field.is_required() else as_text(field.default)
        meaning, mark = str(field.description), " †" * bool(step and key in step.suggests)
        if get_origin(field.annotation) is Literal:
            meaning += f" One of {', '.join(f'`{it}`' for it in get_args(field.annotation))}."
        meaning += _when(condition_of(field))
        lines.append(f"| `--{command_of(key)}`{mark} | {default} | {meaning} |")
    return [*lines, ""]


def _when(condition: str) -> str:
    other, _, values = condition.partition("=")
    return f" With {other} {' or '.join(values.split('|'))}." if other else ""


def _step_function(step: Step) -> str:
    name, (first, *others) = STEPS[step.key].function, step.given_inputs
    sections = textwrap.dedent(step.doc).strip()
    returned = sections.splitlines()[2]
    own = first.kind.python_type + " | Particles" * bool(step.for_particles)
    several = " | list[Any]" * bool(step.gather)
    own += several
    # A micrograph's CTF comes straight after it and its picks.
    by_place = [it for it in others if it.required or it.kind is kinds.CTFS]
    rest = [*(_declared(it) + several for it in by_place), "*"]
    rest += [_declared(it) for it in others if it not in by_place]
    rest += _keywords(step.parameters.model_fields)

    def head(kind: str, result: str) -> str:
        return f"def {name}({first.argument or first.name}: {kind}, {', '.join(rest)}) -> {result}:"

    source = head(own, returned)
    if step.learn:
        forms = head(own, returned), head("list[Any] | tuple[Any, ...]", f"list[{returned}]")
        source = "".join(f"@overload\n{it} ...\n" for it in forms) + head("Any", "Any")
        own += " | list"
    entries = [_entry(f"{first.argument or first.name} : {own}", first.kind.python_help)]
    for given in others:
        kind = given.kind.python_type + several + ", optional" * (not given.required)
        entries.append(_entry(f"{given.name} : {kind}", given.kind.python_help + _when(given.when)))
    entries += _option_entries(step.parameters.model_fields)
    text = f"{STEPS[step.key].summary}\n\nParameters\n----------\n{''.join(entries)}\n{sections}"
    return f'{source}\n{_docstring(text)}\n    return run_step("{step.key}", locals())\n'


def _tool_function(name: str) -> str:
    tool = getattr(tools, name)
    *inputs, (_, parameters) = inspect.signature(tool).parameters.items()
    model, fixed = parameters.annotation, TOOLS[name]
    fields = {key: field for key, field in model.model_fields.items() if key not in fixed}
    arguments = [*(f"{key}: {it.annotation}" for key, it in inputs), "*", *_keywords(fields)]
    summary, _, sections = inspect.cleandoc(tool.__doc__).partition("\n\n")
    if not inputs:
        sections = f"Parameters\n----------\n\n{sections}"
    described, _, later = sections.partition("\n\n")
    text = f"{summary}\n\n{described}\n{''.join(_option_entries(fields))}\n{later}"
    options = [f"{key}={value!r}" for key, value in fixed.items()] + [f"{it}={it}" for it in fields]
    given = [*(key for key, _ in inputs), "parameters"]
    return (
        f"def {name}({', '.join(arguments)}) -> {tool.__annotations__['return']}:\n"
        f"{_docstring(text)}\n    parameters = {model.__name__}.checked({', '.join(options)})\n"
        f"    return tools.{name}({', '.join(given)})\n"
    )


def _declared(given: Input) -> str:
    return f"{given.name}: {given.kind.python_type}" + " | None = None" * (not given.required)


def _keywords(fields: dict[str, FieldInfo]) -> list[str]:
    return [
        f"{key}: {_type_of(field.annotation)}" + f" = {field.default!r}" * (not field.is_required())
        for key, field in fields.items()
    ]


def _type_of(annotation: Any) -> str:
    if get_origin(annotation) in (Union, UnionType):
        return " | ".join(map(_type_of, get_args(annotation)))
    if get_origin(annotation) is Literal:
        return f"Literal[{', '.join(map(repr, get_args(annotation)))}]"
    return {NoneType: "None", Path: "PathLike"}.get(annotation) or annotation.__name__


def _option_entries(fields: dict[str, FieldInfo]) -> list[str]:
    entries = []
    for key, field in fields.items():
        kind = _type_of(field.annotation).removesuffix(" | None")
        kind = kind.replace("Literal[", "{").replace("]", "}")
        if not field.is_required():
            kind += ", optional" if field.default is None else f", default {field.default!r}"
        entries.append(
            _entry(f"{key} : {kind}", f"{field.description}{_when(condition_of(field))}")
        )
    return entries


def _entry(head: str, text: str) -> str:
    return f"{head}\n{textwrap.indent(textwrap.fill(text, _WIDTH - 8), '    ')}\n"


def _docstring(text: str) -> str:
    text = text.replace(
        "Examples\n--------\n", "Examples\n--------\n>>> import napari_spem as spem\n"
    )
    return textwrap.indent(f'"""{text}\n"""', "    ")


if __name__ == "__main__":
    FUNCTIONS.write_text(functions_module(), "utf-8", newline="\n")
    OPTIONS.write_text(options_page(), "utf-8", newline="\n")
