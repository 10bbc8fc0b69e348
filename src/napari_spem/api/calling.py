"""Running a step on what its public function was given."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from napari_spem.data import Micrograph, Particles
from napari_spem.kinds import inputs as kinds
from napari_spem.steps.computing import compute, compute_each
from napari_spem.steps.declaration import Step, load_step

PathLike = str | os.PathLike[str]
MicrographLike = Micrograph | np.ndarray | PathLike


def run_step(key: str, arguments: dict[str, Any]) -> Any:
    """`arguments` are all the function's own, by name."""
    step, options = load_step(key), dict(arguments)
    first, *others = (options.pop(it.argument or it.name) for it in step.given_inputs)
    parameters = step.parameters.checked(**options)
    if step.for_particles and isinstance(first, Particles):
        return compute(step.for_particles, {step.for_particles.inputs[0].name: first}, parameters)
    if step.gather:
        return compute(step, _gathered(step, [first, *others]), parameters)
    inputs = {
        given.name: given.kind.accept(value)
        for given, value in zip(step.given_inputs[1:], others, strict=True)
        if value is not None or given.required
    }
    accept = step.inputs[0].kind.accept
    if not step.on_each_micrograph:
        return compute(step, {step.inputs[0].name: accept(first), **inputs}, parameters)
    several = bool(step.learn) and isinstance(first, list | tuple)
    micrographs = [accept(each) for each in (first if several else [first])]
    if (ctf := step.takes(kinds.CTFS)) and ctf.name in inputs:
        micrographs = [each.with_metadata(inputs[ctf.name]) for each in micrographs]
    results = compute_each(step, micrographs, [inputs] * len(micrographs), parameters)
    return results if several else results[0]


def _gathered(step: Step, given: list[Any]) -> dict[str, Any]:
    """Read inputs that are each one thing or a list. Paths are paired as by the command."""
    assert step.gather
    lists = {
        it: list(value) if isinstance(value, list | tuple) else [value]
        for it, value in zip(step.given_inputs, given, strict=True)
    }
    are_paths = all(isinstance(each, str | os.PathLike) for it in lists.values() for each in it)
    if are_paths and all(it.kind.path_count in (None, len(own)) for it, own in lists.items()):
        return step.gather({it.name: [*map(Path, own)] for it, own in lists.items()}).values
    return {it.name: [*map(it.kind.accept, own)] for it, own in lists.items()}
