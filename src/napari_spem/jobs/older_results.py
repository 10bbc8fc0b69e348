"""Results from before a step had an option that is now on by default. They stay finished."""

from collections.abc import Sequence

from napari_spem.jobs.history import stored_section
from napari_spem.jobs.job import Job
from napari_spem.jobs.records import Record, Request
from napari_spem.jobs.released import EDITED_JOB


def is_corrected_by_hand(job: Job, request: Request, record: Record) -> bool:
    """Whether these are an earlier version's picks for this request, with edits from the dock.

    Picking again would apply the edits to other picks, which the person has not seen.
    """
    if record.released_job == EDITED_JOB:
        record = Record(job.step.key, stored_section(job.out, job.step.key))
    elif not record.by_hand:
        return False
    if not record.settings or job.step.newer_defaults.keys() <= record.settings.keys():
        return False
    if record.inputs:
        return request.is_met_but_for_edits(record)
    # Version 0.3.0 recorded no inputs, but named any templates among its settings.
    given = {name for name, _ in request.files} - {job.step.inputs[0].name, "edits"}
    return request.has_settings_of(record) and given == record.settings.keys() & {"templates"}


def remarks_on_older(job: Job, records: Sequence[Record | None]) -> list[str]:
    """Lines that keep such results from passing for the new option's work."""
    return [
        f"{count:,} kept as an earlier version made them, without {what}; "
        "to use one, choose another output folder"
        for name, what in job.step.newer_defaults.items()
        if getattr(job.parameters, name)
        and (count := sum(1 for it in records if it and name not in it.settings))
    ]
