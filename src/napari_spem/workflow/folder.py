"""A run folder: a recipe, a review, and a subfolder of results for each step."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from pathlib import Path
from threading import Lock

from napari_spem.errors import InputError
from napari_spem.io.files import exists, naming_errors
from napari_spem.io.sources import Source, find_micrographs
from napari_spem.jobs.execute import execute, upgrade
from napari_spem.jobs.history import (
    REVIEW_NAME,
    TABLES_WITH_PATHS,
    earlier_results,
    is_run_folder,
    repoint,
)
from napari_spem.jobs.job import Report
from napari_spem.jobs.journal import Journal
from napari_spem.jobs.locking import holding
from napari_spem.kinds import micrograph_outputs
from napari_spem.kinds.inputs import EDITS_FOLDER
from napari_spem.runtime.progress import Progress, part_of, silent
from napari_spem.steps.iterating import Watch
from napari_spem.steps.parameters import no_such
from napari_spem.workflow.plan import Plan
from napari_spem.workflow.recipe import Entry, Recipe, read_recipe, write_recipe
from napari_spem.workflow.review import Review, name_finder, plain_name, read_review, write_review
from napari_spem.workflow.starts import (
    MICROGRAPHS,
    Places,
    by_kind,
    find_starts,
    sort_into_groups,
)
from napari_spem.workflow.wiring import Wiring

RECIPE_NAME = "recipe.toml"
# Verdicts are saved while a step runs, and so have a lock of their own, held for a moment.
_REVIEW_LOCK, _REVIEW_WAIT_SECONDS = ".spem-review-lock", 10
_EARLIER_SHARE = 0.1  # of the progress bar, for the steps before the one that was asked for


class RunFolder:
    """Nothing is written until there is something to keep."""

    def __init__(self, path: Path, inputs: Sequence[Path] = ()) -> None:
        self.path = path
        self._running = Lock()
        self.review, self.recipe = Review(), Recipe()
        self.reload()
        self.starts = find_starts(path, self.review.starts, sort_into_groups(inputs))
        self._has_saved_starts = False

    def reload(self) -> None:
        """Take up what another window, or a person with an editor, has saved."""
        if is_run_folder(self.path):
            self.review = read_review(self.path / REVIEW_NAME)
        if exists(self.path / RECIPE_NAME):
            self.recipe = read_recipe(self.path / RECIPE_NAME)

    def sources(self) -> list[Source]:
        """Its micrographs, if it was started with any."""
        paths = self.starts.get(MICROGRAPHS)
        return find_micrographs(paths, skip=self.path) if paths else []

    def plan(self, sources: Sequence[Source] | None = None, recipe: Recipe | None = None) -> Plan:
        wiring = Wiring(recipe or self.recipe, by_kind(self.starts))
        return Plan(self.path, wiring, self.review, self.sources() if sources is None else sources)

    def set_recipe(self, recipe: Recipe) -> None:
        self.plan([], recipe).wiring.check()
        if self.recipe.entries and recipe != self.recipe and not is_run_folder(self.path):
            raise InputError(f"{self.path}: has another {RECIPE_NAME}; choose another folder")
        self.change_review(lambda _: None)
        if recipe != self.recipe or not exists(self.path / RECIPE_NAME):
            write_recipe(self.path / RECIPE_NAME, recipe)
        self.recipe = recipe

    def set_entry(self, entry: Entry, order: Sequence[str] = ()) -> None:
        """Put one entry in the recipe as it now is on disk."""
        self.reload()
        self.set_recipe(self.recipe.with_entry(entry, order))

    def change_review(self, change: Callable[[Review], object]) -> None:
        """Apply a change to the review as it now is on disk, so that no one else's is lost."""
        with holding(self.path, _REVIEW_LOCK, _REVIEW_WAIT_SECONDS):
            is_there = is_run_folder(self.path)
            before = read_review(self.path / REVIEW_NAME) if is_there else self.review
            review = deepcopy(before)
            change(review)
            if not self._has_saved_starts:
                review.starts = {it: self._places(it, review) for it in self.starts}
            if review != before or not is_there:
                write_review(self.path / REVIEW_NAME, review)
        self.review = review
        self._has_saved_starts = all(places.marks for places in review.starts.values())

    def inherit_hand_work(self, other: Path) -> None:
        """Start from the verdicts and edits of `other`, if it is a run of the same data."""
        if is_run_folder(self.path) or not is_run_folder(other):
            return
        theirs = RunFolder(other)
        if {it: set(paths) for it, paths in theirs.starts.items()} == {
            it: set(paths) for it, paths in self.starts.items()
        }:
            self.review = theirs.review
            for edits in other.glob(f"*/{EDITS_FOLDER}"):
                with naming_errors(self.path):
                    shutil.copytree(edits, self.path / edits.relative_to(other), dirs_exist_ok=True)

    @contextmanager
    def held(self) -> Iterator[None]:
        """Be the only one that runs steps here. A task of our own that is ending is waited for."""
        with self._running, holding(self.path):
            yield

    def run(
        self,
        name: str,
        sources: Sequence[Source],
        progress: Progress = silent,
        watch: Watch | None = None,
    ) -> Report:
        """Bring one step up to date with the results before it. The folder must be `held`."""
        self.review = read_review(self.path / REVIEW_NAME)
        plan, entry = self.plan(sources), self.recipe.get(name)
        assert entry
        if entry.step.output is micrograph_outputs.PARTICLE_STACKS:
            self._check_verdicts(plan)
        report = execute(plan.job(entry), progress, watch)
        if plan.class_selection(entry):
            self._keep_classes(entry, sources, report)
        for earlier in earlier_results(self.path / entry.folder):
            for table in filter(exists, (earlier / it for it in TABLES_WITH_PATHS)):
                with suppress(InputError):
                    repoint(table)
        return report

    def upgrade(self, sources: Sequence[Source]) -> None:
        """Record in full what version 0.3.0 finished, before anything changes a date it went by."""
        plan = self.plan(sources)
        for entry in plan.writing_entries:
            with suppress(InputError):
                if Journal(self.path / entry.folder).is_of_release:
                    upgrade(plan.job(entry))
                    if selection := plan.class_selection(entry):
                        upgrade(selection)

    def run_up_to(
        self,
        names: Sequence[str],
        sources: Sequence[Source],
        progress: Progress,
        watch: Watch | None = None,
    ) -> Report:
        """Run those entries and what they need; return the report of the last."""
        wiring, entries = self.plan(sources).wiring, self.recipe.entries
        needed = {it.name for each in entries if each.name in names for it in wiring.needs(each)}
        *before, last = [it for it in self.recipe.names if it in names or it in needed]
        share = _EARLIER_SHARE if before else 0
        with self.held():
            self.upgrade(sources)
            for done, name in enumerate(before):
                start, stop = share * done / len(before), share * (done + 1) / len(before)
                _require_results(self.run(name, sources, part_of(progress, start, stop)))
            report = self.run(last, sources, part_of(progress, share, 1), watch)
        _require_results(report)
        return report

    def live_entries(self) -> list[str]:
        """The steps at the top of the recipe that take in each micrograph as it arrives."""
        names = []
        for entry in self.recipe.entries:
            step = entry.step
            if not step.on_each_micrograph or step.output is micrograph_outputs.PARTICLE_STACKS:
                if step.output:
                    break
            else:
                names.append(entry.name)
        return names

    def _places(self, group: str, review: Review) -> Places:
        """Where a group's files are. If they are out of reach, where they were."""
        places, before = Places.of(group, self.starts[group], self.path), review.starts.get(group)
        return before if before and before.marks and not places.marks else places

    def _keep_classes(self, entry: Entry, sources: Sequence[Source], report: Report) -> None:
        labels, before = self.plan(sources).class_labels(entry), self.review.classes.get(entry.name)
        self.change_review(
            lambda it: it.choose_classes(entry.name, labels, it.rejected_among(entry.name, labels))
        )
        if before and before.rejected and not self.review.classes[entry.name].rejected:
            report.remarks.append(
                "these are not the classes that were chosen among, so all are kept"
            )
        selection = self.plan(sources).class_selection(entry)
        assert selection
        execute(selection)

    def _check_verdicts(self, plan: Plan) -> None:
        """Raise for a name that fits no micrograph, now or in any result: it is mistyped."""
        name_of, names = name_finder(plan.sources), [source.name for source in plan.sources]
        for typed in (it for it in self.review.verdicts if not name_of(it)):
            if not _was_once_there(plain_name(typed), plan):
                twins = [it for it in names if it.endswith(f"/{plain_name(typed)}")]
                cause = no_such("micrograph", typed, names)
                if twins[1:]:
                    cause = f"{typed} could be {twins[0]} or {twins[1]}"
                raise InputError(f"{self.path / REVIEW_NAME}: correct or remove this name: {cause}")


def _was_once_there(name: str, plan: Plan) -> bool:
    """Whether a step has met a micrograph whose name is an ending of this one."""
    parts, picks = name.strip("/").split("/"), plan.picks_folder()
    files = ["/".join(parts[at:]) + ".star" for at in range(len(parts))]
    if any(exists(folder / it) for folder in (picks, plan.fits_folder()) for it in files):
        return True
    return any(map(Journal(picks).tried, files))


def _require_results(report: Report) -> None:
    if not report.has_results:
        raise InputError(report.failures[0] if report.failures else "there are no micrographs")
