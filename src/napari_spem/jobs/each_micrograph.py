"""Running a step on each micrograph. One bad file never stops the rest."""

from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from napari_spem.errors import InputError
from napari_spem.io.files import drafting, exists, scratch_for, spare_inputs
from napari_spem.io.identity import digest, remember, remembered
from napari_spem.io.images import write_image
from napari_spem.io.sources import Source
from napari_spem.jobs import released
from napari_spem.jobs.estimates import describe_estimates, new_estimates, recorded_estimates
from napari_spem.jobs.folder import IsWanted, OutputFolder
from napari_spem.jobs.history import SETTINGS_NAME, stored_estimates, write_settings
from napari_spem.jobs.job import Job, Report
from napari_spem.jobs.journal import NO_RESULT
from napari_spem.jobs.listing import ListingWriter, Member
from napari_spem.jobs.micrograph_inputs import MicrographInputs
from napari_spem.jobs.older_results import is_corrected_by_hand, remarks_on_older
from napari_spem.jobs.records import Record, Request
from napari_spem.kinds.inputs import Paired
from napari_spem.kinds.micrograph_outputs import MicrographOutput
from napari_spem.runtime.parallel import distributed_futures
from napari_spem.runtime.progress import Progress, part_of, silent
from napari_spem.steps.declaration import Step, call
from napari_spem.steps.iterating import Watch

_ESTIMATING_SHARE, _LEARNING_SHARE = 0.05, 0.1  # of the progress bar, by the end of each


@dataclass(frozen=True)
class _Made:
    """What a worker says of the scratch file that it has written."""

    identities: list[tuple[str, str]]  # of the inputs, from before they were read
    content: str
    digests: dict[str, str]  # for `remember`
    companion: bytes | None  # the content of the result's companion, which is small


class MicrographRunner:
    def __init__(self, job: Job) -> None:
        assert isinstance(job.step.output, MicrographOutput)
        self._job, self._step, self._output = job, job.step, job.step.output
        if listing := self._output.listing:
            given = [it for paths in job.inputs.values() for it in paths if isinstance(it, Path)]
            spare_inputs(job.out / listing.file, given)
        self._inputs = MicrographInputs(job)
        self._report = Report()
        self._estimates: Mapping[str, Any] = {}

    def is_finished(self, progress: Progress = silent) -> bool:
        """Whether there are results, and every other micrograph has been tried as it now is."""
        folder = OutputFolder(self._job.out, self._job.in_run)
        # Version 0.3.0 did not record its failures.
        is_released, finished = folder.journal.is_of_release, []
        for member in self._members(folder):
            progress(0, 1)
            with suppress(InputError):  # nothing can be made from an input that is not there
                if folder.is_finished(member.name, partial(self._is_settled, member.request)):
                    finished.append(member)
                    continue
                has_failed = is_released and not exists(folder.path / member.name)
                if not (has_failed or self._was_tried(folder, member)):
                    return False
        if not finished or not self._output.listing:
            return bool(finished)
        return self._listing(folder).is_finished(finished)

    def upgrade(self) -> None:
        """Record the finished results of version 0.3.0 in full."""
        with OutputFolder.held(self._job.out, self._job.in_run) as folder:
            is_of_release = folder.journal.is_of_release
            finished, to_do = self._plan(folder)
            if finished and is_of_release:  # it did not record its failures
                self._note_unmade(folder, [it for it in to_do if not exists(folder.path / it.name)])
            if finished and self._output.listing:
                self._listing(folder).upgrade(finished)

    def estimates(self, progress: Progress) -> Mapping[str, Any]:
        """The values that `run` would use for the options that are unset."""
        folder = OutputFolder(self._job.out, self._job.in_run)
        recorded = recorded_estimates(self._job, self._inputs, folder, self._members(folder))
        return recorded or new_estimates(self._job, self._inputs, progress)

    def run(self, progress: Progress, watch: Watch | None = None) -> Report:
        job, report = self._job, self._report
        with OutputFolder.held(job.out, job.in_run) as folder:
            listing = self._listing(folder) if self._output.listing else None
            finished, to_do = self._plan(folder)
            wanted, left_out = self._described(to_do)
            if listing and wanted:
                listing.check_replaceable()
            report.skipped = len(finished)
            records = [folder.journal.latest(it.name) for it in finished]
            report.remarks += remarks_on_older(job, records)
            estimating = part_of(progress, 0, _ESTIMATING_SHARE)
            is_settled = self._settle(folder, finished + wanted, bool(wanted), estimating)
            made = self._make(folder, wanted, progress) if wanted and is_settled else []
            if folder.archive:
                names = {it.name for it in made}
                self._note_unmade(folder, [it for it in to_do if it.name not in names])
            if listing:
                members = sorted(finished + made, key=lambda member: member.source.name)
                listing.write(members, left_out, report)
            is_new = report.written or (listing and listing.was_written)
            if folder.archive and report.has_results and (is_new or not self._has_settings()):
                count = report.written + report.skipped
                summary = "; ".join([f"{count:,} micrographs", *report.remarks])
                write_settings(job, summary, self._estimates)
        return report

    def _has_settings(self) -> bool:
        out = self._job.out
        return exists(out / SETTINGS_NAME) and stored_estimates(out) == self._estimates

    def _settle(
        self, folder: OutputFolder, members: list[Member], may_estimate: bool, progress: Progress
    ) -> bool:
        """Find values for the options that are unset, or else report why there are none."""
        job, report = self._job, self._report
        self._estimates = recorded_estimates(job, self._inputs, folder, members)
        if may_estimate and not self._estimates:
            try:
                self._estimates = new_estimates(job, self._inputs, progress)
            except InputError as error:
                report.failures.append(str(error))
                return False
        report.remarks += describe_estimates(self._estimates)
        return True

    def _listing(self, folder: OutputFolder) -> ListingWriter:
        return ListingWriter(self._job, folder, self._describe)

    def _members(self, folder: OutputFolder) -> list[Member]:
        members = []
        for source, request in self._inputs.requests(self._report.failures):
            name = self._output.file_of(source)
            if self._output.are_stacks:
                with suppress(InputError):  # a missing input, which the next look at it reports
                    name = folder.stack_name(name, self._is_wanted(request))
            members.append(Member(source, request, name))
        return members

    def _is_wanted(self, request: Request) -> IsWanted:
        return lambda it: (
            (request.is_met_by(it) and self._inputs.still_has_sample_of(it))
            or is_corrected_by_hand(self._job, request, it)
        )

    def _is_settled(self, request: Request, record: Record) -> bool:
        """As `_is_wanted`, but picks that the dock saved have the latest edits already."""
        if record.released_job == released.EDITED_JOB or (record.by_hand and not record.settings):
            return True  # nothing says what they were picked with
        if record.by_hand and record.inputs:
            return request.is_met_but_for_edits(record)
        return self._is_wanted(request)(record)

    def _was_tried(self, folder: OutputFolder, member: Member) -> bool:
        tried = folder.journal.tried(member.name)
        return tried is not None and member.request.is_met_by(tried)

    def _plan(self, folder: OutputFolder) -> tuple[list[Member], list[Member]]:
        """The members that are finished, and the others."""
        finished, to_do = [], []
        for member in self._members(folder):
            request = member.request
            folder.note_read(request)
            try:
                spare_inputs(folder.path / member.name, [path for _, path in request.files])
                if folder.is_finished(member.name, self._is_wanted(request)):
                    folder.upgrade([member.name], partial(request.record, folder.path))
                    finished.append(member)
                else:
                    folder.check_replaceable(member.name, self._step.key)
                    to_do.append(member)
            except InputError as error:
                self._report.failures.append(str(error))
                to_do.append(replace(member, failed=True))
        return finished, to_do

    def _describe(self, member: Member) -> Any:
        """Only headers are read here."""
        if not self._step.describe or member.described is not None:
            return member.described
        paired = {name: it.read(member.source) for name, it in self._inputs.paired.items()}
        micrograph = self._step.inputs[0].kind.read(member.source)
        return call(self._step.describe, micrograph, **paired, parameters=self._job.parameters)

    def _described(self, members: list[Member]) -> tuple[list[Member], list[pd.DataFrame]]:
        """Those that will have a result, and the empty tables of those that will not."""
        wanted, empty = [], []
        for member in (it for it in members if not it.failed):
            try:
                described = self._describe(member)
            except InputError as error:
                self._report.failures.append(str(error))
                continue
            if isinstance(described, pd.DataFrame) and described.empty:
                empty.append(described)
            else:
                wanted.append(replace(member, described=described))
        return wanted, empty

    def _make(
        self, folder: OutputFolder, members: list[Member], progress: Progress
    ) -> list[Member]:
        step, inputs = self._step, self._inputs
        parameters = self._job.parameters.model_copy(update=self._estimates)
        shared = inputs.shared | {"parameters": parameters}
        if step.learn:
            sample = inputs.learning_sample()
            learning = part_of(progress, _ESTIMATING_SHARE, _LEARNING_SHARE)
            shared["learnt"] = call(step.learn, sample, **shared, progress=learning)
            progress = part_of(progress, _LEARNING_SHARE, 1)
        make = partial(_make_file, step, shared, inputs.paired)
        tasks = [(member, scratch_for(folder.path / member.name)) for member in members]
        made = []
        progress(0, len(tasks))
        with closing(distributed_futures(make, tasks)) as futures:
            for done, (member, future) in enumerate(zip(members, futures, strict=True), 1):
                try:
                    with drafting(folder.path / member.name):
                        self._adopt(folder, member, future.result())
                    made.append(member)
                except InputError as error:
                    self._report.failures.append(str(error))
                except Exception as error:
                    path = member.source.path
                    self._report.failures.append(f"{path}: failed unexpectedly with {error!r}")
                progress(done, len(tasks))
        self._report.written = len(made)
        if step.learn and made:
            self._keep_what_was_learnt(folder, shared["learnt"])
        return made

    def _adopt(self, folder: OutputFolder, member: Member, made: _Made) -> None:
        remember(made.digests)
        found = {"learnt_from": self._inputs.sampled, "estimated": self._estimates}
        record = member.request.record(folder.path, made.identities, **found)
        if exists(folder.path / member.name):
            # Asked again, because a person may have saved this file while the job ran.
            folder.journal.catch_up()
            folder.check_replaceable(member.name, self._step.key)
            if folder.archive and self._is_worth_keeping(folder, member, made):
                folder.retire(member.name)
            elif not folder.archive and self._output.listing:
                folder.retire(self._output.listing.file)  # it must not outlive what it lists
        if companion := self._output.companion:
            companion.store(folder.path, member.source.name, made.companion)
        folder.adopt(record, {member.name: made.content})

    def _is_worth_keeping(self, folder: OutputFolder, member: Member, made: _Made) -> bool:
        """Picks that the dock saved are the same result again, if only the edits have changed."""
        old, _ = folder.journal.origin(member.name)
        assert old
        if old.by_hand and member.request.is_met_but_for_edits(old):
            return False
        is_same = digest(folder.path / member.name) == made.content
        return not (is_same and member.request.has_settings_of(old))

    def _note_unmade(self, folder: OutputFolder, members: list[Member]) -> None:
        """Record that they were tried. Older results of them must not pass for new ones."""
        for member in members:
            with suppress(InputError):
                is_there = exists(folder.path / member.name)
                if is_there and self._report.has_results and not folder.is_edited(member.name):
                    folder.retire(member.name)
                if not self._was_tried(folder, member):
                    record = member.request.record(folder.path)
                    folder.journal.add(record, {member.name: NO_RESULT})

    def _keep_what_was_learnt(self, folder: OutputFolder, learnt: Any) -> None:
        step = self._step
        record = Request(step.key, self._job.parameters, []).record(
            folder.path, learnt_from=self._inputs.sampled
        )
        for name, stack in step.by_products(learnt).items():
            try:
                folder.check_replaceable(name, step.key)
                with drafting(folder.path / name) as scratch:
                    write_image(scratch, stack)
                    if folder.archive and folder.archive.is_used:
                        folder.retire(name)
                    folder.adopt(record, {name: digest(scratch)})
            except InputError as error:
                self._report.failures.append(str(error))
        if step.remark and (remark := step.remark(learnt)):
            self._report.remarks.append(remark)


def _make_file(
    step: Step, shared: Mapping[str, Any], paired: Mapping[str, Paired], task: tuple[Member, Path]
) -> _Made:
    """Write one micrograph's result to a scratch file, perhaps on another machine."""
    member, scratch = task
    source: Source = member.source
    identities = member.request.identities()
    own = {name: it.read(source) for name, it in paired.items()}
    micrograph = step.inputs[0].kind.read(source)
    result = call(step.function, micrograph, **shared, **own, described=member.described)
    assert isinstance(step.output, MicrographOutput)
    step.output.write(scratch, result)
    files = [source.reach(path) for _, path in member.request.files]
    companion = step.output.companion and step.output.companion.content_of(result)
    return _Made(identities, digest(scratch), remembered(files), companion)
