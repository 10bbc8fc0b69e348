"""The command of each step, made from its declaration when it is first asked for."""

from collections.abc import Callable
from inspect import Parameter as Argument
from inspect import Signature
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from napari_spem.catalogue import STEPS
from napari_spem.cli.running import FLATTENED, Out, Scheduler, Threads, run_and_report
from napari_spem.jobs.execute import execute
from napari_spem.jobs.job import job_for
from napari_spem.steps.declaration import Input, Step, load_step
from napari_spem.steps.parameters import Parameters


def __getattr__(key: str) -> Callable[..., int]:
    if key not in STEPS:
        raise AttributeError(key)
    return command_for(load_step(key))


def command_for(step: Step) -> Callable[..., int]:
    """A function whose signature cyclopts reads: the first input, then flags."""
    first, *others = step.given_inputs

    def command(
        given: Any,
        /,
        *,
        out: Path,
        parameters: Parameters | None = None,
        threads: int | None = None,
        scheduler: str | None = None,
        **flags: Any,
    ) -> int:
        paths = {first.name: given, **flags}
        inputs = {name: [it] if isinstance(it, Path) else it for name, it in paths.items() if it}
        job = job_for(step, parameters or step.parameters(), inputs, out)
        return run_and_report(step.doing, out, threads, lambda it: execute(job, it), scheduler)

    needs_options = any(it.is_required() for it in step.parameters.model_fields.values())
    options = Annotated[step.parameters, FLATTENED]  # type: ignore[name-defined]
    arguments = [
        Argument(first.name, Argument.POSITIONAL_ONLY, annotation=_annotation(first)),
        *(_flag(it.name, _annotation(it), None, it.required) for it in others),
        _flag("out", Out, None, True),
        _flag("parameters", options, None if needs_options else step.parameters(), needs_options),
        _flag("threads", Threads),
        _flag("scheduler", Scheduler),
    ]
    command.__signature__ = Signature(arguments)  # type: ignore[attr-defined]
    command.__annotations__ = {it.name: it.annotation for it in arguments}
    return command


def _flag(name: str, annotation: Any, default: Any = None, required: bool = False) -> Argument:
    default = Argument.empty if required else default
    return Argument(name, Argument.KEYWORD_ONLY, annotation=annotation, default=default)


def _annotation(given: Input) -> Any:
    paths: Any = {None: list[Path], 1: Path, 2: tuple[Path, Path]}[given.kind.path_count]
    return Annotated[paths if given.required else paths | None, Parameter(help=given.help)]
