"""Running any step from files to files."""

from napari_spem.errors import InputError
from napari_spem.jobs.each_micrograph import MicrographRunner
from napari_spem.jobs.job import Job, Report
from napari_spem.jobs.whole_set import WholeSetRunner
from napari_spem.runtime.progress import Progress, silent
from napari_spem.steps.iterating import Watch
from napari_spem.steps.parameters import Parameters


def execute(job: Job, progress: Progress = silent, watch: Watch | None = None) -> Report:
    """Identify the inputs, skip or resume what is there, run the rest, and write it."""
    return _runner(job).run(progress, watch)


def is_finished(job: Job, progress: Progress = silent) -> bool:
    """Whether `execute` would have nothing to do. Nothing is written."""
    try:
        return _runner(job).is_finished(progress)
    except InputError:
        return False


def settled_parameters(job: Job, progress: Progress = silent) -> Parameters:
    """The job's, with the estimates that `execute` would use. Nothing is written."""
    if not job.step.unset(job.parameters):
        return job.parameters
    return job.parameters.model_copy(update=MicrographRunner(job).estimates(progress))


def upgrade(job: Job) -> None:
    """Record in full what version 0.3.0 finished of the job, so that dates no longer count."""
    _runner(job).upgrade()


def _runner(job: Job) -> MicrographRunner | WholeSetRunner:
    return MicrographRunner(job) if job.step.on_each_micrograph else WholeSetRunner(job)
