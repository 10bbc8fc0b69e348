"""One step with its files, and how running it went."""

from collections.abc import Collection, Container, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from napari_spem.io.particles import holds_particles
from napari_spem.steps.declaration import Step
from napari_spem.steps.parameters import Parameters


@dataclass(frozen=True)
class Job:
    """A step with its settings, the files that it takes, and the folder for what it gives."""

    step: Step
    parameters: Parameters
    inputs: Mapping[str, Sequence[Any]]  # by name, paths; micrographs may be `Source`s already
    out: Path
    in_run: bool = False  # a run folder keeps the results that new ones replace
    only: Container[str] | None = None  # the micrographs to do, by name; None is all
    # Inputs that earlier steps made. Those steps have reported any micrograph that they left out.
    from_steps: Collection[str] = ()


@dataclass
class Report:
    """How a job went. Each failure and remark is one line for a person."""

    written: int = 0
    skipped: int = 0
    failures: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    @property
    def has_results(self) -> bool:
        return bool(self.written or self.skipped)

    @property
    def counts(self) -> str:
        counts = {
            "written": self.written,
            "already done": self.skipped,
            "failed": len(self.failures),
        }
        return ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)


def job_for(step: Step, parameters: Parameters, inputs: dict[str, Any], out: Path) -> Job:
    """The job of the step, or of its twin for particles if the first input is a table of those."""
    path, *others = inputs[step.inputs[0].name]
    twin = step.for_particles
    if twin and not others and path.suffix.lower() in (".star", ".cs") and holds_particles(path):
        return Job(twin, parameters, {twin.inputs[0].name: [path]}, out)
    return Job(step, parameters, inputs, out)
