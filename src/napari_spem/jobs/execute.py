"""Running any step from files to files."""

from napari_spem.errors import InputError
from napari_spem.jobs.each_micrograph import MicrographRunner
from napari_spem.jobs.job import Job, Report
from napari_spem.jobs.whole_set import WholeSetRunner
from napari_spem.runtime.progress import Progress, silent
from napari_spem.steps.iterating import Watch


def execute(job: Job, progress: Progress = silent, watch: Watch | None = None) -> Report:
    """Identify the inputs, skip or resume what is there, run the rest, and write it."""
    return _runner(job).run(progress, watch)


def is_finished(job: Job, progress: Progress = silent) -> bool:
    """Whether `execute` would have nothing to do. Nothing is written."""
    try:
        return _runner(job).is_finished(progress)
    except InputError:
        return False


def upgrade(job: Job) -> None:
    """Record in full what version 0.3.0 finished of the job, so that dates no longer count."""
    _runner(job).upgrade()


def _runner(job: Job) -> MicrographRunner | WholeSetRunner:
    return MicrographRunner(job) if job.step.on_each_micrograph else WholeSetRunner(job)
