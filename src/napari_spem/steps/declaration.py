"""What a step declares, from which its command, function, form, sweep and pages all derive."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from inspect import signature
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from napari_spem.catalogue import STEPS
from napari_spem.data import Stack
from napari_spem.errors import InputError
from napari_spem.kinds import inputs as kinds
from napari_spem.kinds.inputs import Kind
from napari_spem.kinds.micrograph_outputs import MicrographOutput
from napari_spem.kinds.outputs import Output
from napari_spem.steps.parameters import Parameters, no_such
from napari_spem.steps.suggestions import Suggestion


@dataclass(frozen=True)
class Input:
    """Something that a step takes. `name` is its flag, its key in a recipe, and its keyword."""

    name: str
    kind: Kind
    help: str
    required: bool = True
    also: tuple[Kind, ...] = ()  # other kinds that an earlier step of a recipe may give for it
    argument: str = ""  # its name in the public function, if that is another
    when: str = ""  # as an option has it


class Gathered(NamedTuple):
    """Inputs that can only be read together, such as micrographs and their picks."""

    values: dict[str, Any]  # by input
    files: list[tuple[str, Path]]  # every file that they come from, under its input's name
    identities: dict[str, str]  # digests of what is no file


@dataclass(frozen=True, eq=False)
class Step:
    """One step of the workflow.

    `function` and the other callables get the first input by position. By name they get those that
    they ask for of: the other inputs, `parameters`, `learnt`, `progress` and `cache`. With a
    `MicrographOutput` the function runs on each micrograph, and else once on the whole set. It may
    return an `IterativeRun`, which can then be watched, stopped and resumed.
    """

    key: str  # stored in recipes and journals, so it never changes
    parameters: type[Parameters]
    inputs: tuple[Input, ...]
    output: Output | MicrographOutput | None
    function: Callable[..., Any]
    title: str  # of its page in the dock
    doing: str = ""  # beside its progress bar
    heading: str = ""  # of its section in a report
    folder: str = ""  # in a run folder
    doc: str = ""  # the public function's numpydoc sections, from Returns on
    swept_first: tuple[str, ...] = ()  # the options that a sweep begins with

    # Values for options that a recipe leaves out, and the findings that its own options become.
    suggests: Mapping[str, Suggestion] = field(default_factory=dict)
    hands_on: Mapping[str, str] = field(default_factory=dict)

    # For options left unset, functions that find their values from a sample of the micrographs.
    estimates: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    # Options whose default earlier versions did not have, and what their results then lack.
    newer_defaults: Mapping[str, str] = field(default_factory=dict)

    # Options and inputs that cost next to nothing to change; `adjust` applies them to a result.
    cheap: tuple[str, ...] = ()
    adjust: Callable[..., Any] | None = None

    # From a sample of the micrographs, what `function` gets as `learnt`; and files to keep of that.
    learn: Callable[..., Any] | None = None
    by_products: Callable[[Any], Mapping[str, Stack]] = lambda _: {}
    reads_whole_row: bool = True  # of a micrograph's row, or else only the pixel size
    describe: Callable[..., Any] | None = None  # a micrograph's rows of the listing, without pixels
    in_region: Callable[..., Any] | None = None  # `function`, for only the part that a sweep shows
    remark: Callable[..., str | None] | None = None  # from the listing's rows, or what was learnt
    gather: Callable[[Mapping[str, Sequence[Any]]], Gathered] | None = None  # from inputs' paths
    for_particles: "Step | None" = None  # the same step, where its first input is particles

    @property
    def on_each_micrograph(self) -> bool:
        return isinstance(self.output, MicrographOutput)

    @property
    def given_inputs(self) -> list[Input]:
        """Those that a person gives. Edits are found beside the results."""
        return [it for it in self.inputs if it.kind is not kinds.EDITS]

    def unset(self, parameters: Parameters) -> list[str]:
        """The options that have yet to be estimated."""
        return [name for name in self.estimates if getattr(parameters, name) is None]

    def takes(self, kind: Kind) -> Input | None:
        return next((it for it in self.inputs if it.kind is kind), None)

    def __reduce__(self) -> tuple[Any, ...]:
        return load_step, (self.key,)  # a worker has its own


def load_step(key: str) -> Step:
    """The declaration of a step of the catalogue, with hyphens or underscores."""
    if (name := key.replace("-", "_")) not in STEPS:
        raise InputError(no_such("step", key, list(STEPS)))
    return import_module(f"napari_spem.steps.{name}").STEP


def call(function: Callable[..., Any], first: Any, /, **offered: Any) -> Any:
    """Call one of a step's functions with those of `offered` that it has a parameter for."""
    wanted = _parameter_names(function)
    return function(first, **{name: value for name, value in offered.items() if name in wanted})


def spread_order(count: int) -> list[int]:
    """Indices whose every beginning is spread over the data set, whose ice and defocus drift."""
    golden_ratio = (5**0.5 - 1) / 2
    return np.argsort(np.arange(count) * golden_ratio % 1).tolist()


@cache
def _parameter_names(function: Callable[..., Any]) -> list[str]:
    return list(signature(function).parameters)[1:]


_MICROGRAPHS_HELP = "Files, folders (searched recursively) or a micrographs STAR file."
MICROGRAPHS = Input("micrographs", kinds.MICROGRAPHS, _MICROGRAPHS_HELP, argument="micrograph")
PICKS = Input("picks", kinds.PICKS, "A folder with a picks file for each micrograph, or one file.")
CTFS = Input("ctf", kinds.CTFS, "A micrographs STAR file with their CTFs.", required=False)
PARTICLES = Input(
    "particles", kinds.PARTICLES, "A particles STAR or cryoSPARC file, or a bare stack."
)
REFERENCE = Input("reference", kinds.MAP, "A map, of any box and pixel size.")
MASK = Input("mask", kinds.MASK, "A soft mask from 0 to 1; automatic if unset.", required=False)
