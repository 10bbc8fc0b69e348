"""Values that are estimated for options that a person left unset, such as the diameter."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from napari_spem.errors import InputError
from napari_spem.io.files import exists
from napari_spem.jobs.folder import OutputFolder
from napari_spem.jobs.job import Job
from napari_spem.jobs.listing import Member
from napari_spem.jobs.micrograph_inputs import MicrographInputs
from napari_spem.runtime.progress import Progress
from napari_spem.steps.computing import estimate
from napari_spem.steps.parameters import as_text


def recorded_estimates(
    job: Job, inputs: MicrographInputs, folder: OutputFolder, members: Iterable[Member]
) -> dict[str, Any]:
    """Those of the first result that still holds, but for cheap options and a person's edits.

    So a data set is picked with one diameter, however it grows and however often it is resumed.
    """
    for member in members if job.step.unset(job.parameters) else ():
        record = folder.journal.latest(member.name)
        if record and record.estimated and exists(folder.path / member.name):
            with suppress(InputError):
                is_met = member.request.is_met_but_for_edits(record, job.step.cheap)
                if is_met and inputs.still_has_sample_of(record):
                    return dict(record.estimated)
    return {}


def new_estimates(job: Job, inputs: MicrographInputs, progress: Progress) -> dict[str, Any]:
    """Raises if the micrographs do not tell."""
    offered = inputs.shared | {"progress": progress}
    return estimate(job.step, inputs.learning_sample, job.parameters, **offered)


def describe_estimates(estimates: Mapping[str, Any]) -> list[str]:
    """A line for each of these lengths."""
    items = estimates.items()
    return [f"no {name} was given; it is taken to be {as_text(it)} Å" for name, it in items]
