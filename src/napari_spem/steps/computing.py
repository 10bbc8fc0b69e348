"""Running a step on values in memory, as its public function and a sweep do."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from napari_spem.runtime.parallel import parallel_map
from napari_spem.runtime.progress import Progress, silent
from napari_spem.steps.declaration import Step, call, spread_order
from napari_spem.steps.iterating import IterativeRun, Watch
from napari_spem.steps.parameters import Parameters


def compute(
    step: Step,
    inputs: Mapping[str, Any],
    parameters: Parameters,
    progress: Progress = silent,
    watch: Watch | None = None,
    **context: Any,
) -> Any:
    """The result of a step on a whole set."""
    first = inputs[step.inputs[0].name]
    made = call(step.function, first, **inputs, parameters=parameters, progress=progress, **context)
    return made.finish(progress, watch) if isinstance(made, IterativeRun) else made


def estimate(
    step: Step, sample: Callable[[], Iterable[Any]], parameters: Parameters, **offered: Any
) -> dict[str, Any]:
    """Values for the options that were left unset. `sample` gives micrographs, as many as asked."""
    return {
        name: call(step.estimates[name], sample(), parameters=parameters, **offered)
        for name in step.unset(parameters)
    }


def spread(micrographs: Sequence[Any]) -> Iterator[Any]:
    """All of them, in an order whose every beginning is a sample of the whole."""
    return (micrographs[at] for at in spread_order(len(micrographs)))


def compute_each(
    step: Step,
    micrographs: Sequence[Any],
    inputs: Sequence[Mapping[str, Any]],
    parameters: Parameters,
    **context: Any,
) -> list[Any]:
    """The results of a step on micrographs, which it learns from together. Each has its inputs."""
    if not micrographs:
        return []
    estimates = estimate(step, lambda: spread(micrographs), parameters, **inputs[0])
    context["parameters"] = parameters.model_copy(update=estimates)
    if step.learn:
        context["learnt"] = call(step.learn, spread(micrographs), **inputs[0], **context)

    def run(at: int) -> Any:
        return call(step.function, micrographs[at], **inputs[at], **context)

    indices = range(len(micrographs))
    return list(map(run, indices) if len(indices) == 1 else parallel_map(run, indices))
