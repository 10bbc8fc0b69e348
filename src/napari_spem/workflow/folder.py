"""A run folder: a recipe, a review, and a subfolder of results for each step."""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from threading import Lock

import numpy as np
import pandas as pd

from napari_spem.data import Micrograph
from napari_spem.errors import InputError
from napari_spem.io.files import absolute, naming_errors
from napari_spem.io.sources import Source, find_micrographs
from napari_spem.io.toml import write_toml
from napari_spem.jobs import maps
from napari_spem.jobs.classification import KEPT_NAME, classify_file, keep_classes
from napari_spem.jobs.ctf import FITS_FOLDER, ctf_files, read_fit
from napari_spem.jobs.edits import EDITS_FOLDER
from napari_spem.jobs.extraction import extract_files
from napari_spem.jobs.picking import pick_files
from napari_spem.jobs.runner import Report
from napari_spem.runtime.progress import Progress, part_of, silent
from napari_spem.steps.iterating import Watch
from napari_spem.steps.select import SelectParameters
from napari_spem.workflow.measures import read_measures
from napari_spem.workflow.recipe import STEPS, Recipe, read_recipe, write_recipe
from napari_spem.workflow.review import Review, read_review, write_review

RECIPE_NAME, REVIEW_NAME, _RECORD_NAME = "recipe.toml", "review.toml", "parameters.toml"
# Each step that writes: its folder, and what it does.
FOLDERS = {
    "ctf": ("ctf", "Fitting rings"),
    "pick": ("picks", "Picking"),
    "extract": ("extracted", "Extracting"),
    "classify2d": ("classes", "Classifying"),
    "initial_model": ("first_map", "Searching for a map"),
    "refine": ("refined", "Refining"),
}
MICROGRAPH_STEPS = ("ctf", "pick", "extract")
_INDEPENDENT = ("ctf", "pick")  # they take the micrographs, and no other step's results
_EARLIER_SHARE = 0.1  # of the progress bar, for the steps before the one that was asked for


def is_run_folder(path: Path) -> bool:
    return (path / REVIEW_NAME).is_file()


class RunFolder:
    """Nothing is written until there is something to keep."""

    def __init__(self, path: Path, micrographs: Sequence[Path] = ()) -> None:
        self.path = path
        self._running = Lock()
        self.review = read_review(path / REVIEW_NAME) if is_run_folder(path) else Review()
        self.recipe = read_recipe(path / RECIPE_NAME) if (path / RECIPE_NAME).exists() else Recipe()
        given = [absolute(it) for it in micrographs]
        own = self.review.micrographs
        if given and own and set(given) != set(own) and all(it.exists() for it in own):
            raise InputError(f"{path}: is the run of {own[0]}; choose another folder")
        self.review.micrographs = given or own
        if not self.review.micrographs:
            raise InputError(f"{path}: is not a run folder, and no micrographs were given")

    def __truediv__(self, step: str) -> Path:
        return self.path / FOLDERS[step][0]

    def set_recipe(self, recipe: Recipe) -> None:
        if self.recipe.steps and recipe != self.recipe and not is_run_folder(self.path):
            raise InputError(f"{self.path}: has another {RECIPE_NAME}; choose another folder")
        self.save_review()
        if recipe != self.recipe or not (self.path / RECIPE_NAME).exists():
            write_recipe(self.path / RECIPE_NAME, recipe)
        for step in STEPS:
            if recipe.steps.get(step) != self.recipe.steps.get(step):
                self._outdate(_first_to_notice(step, recipe))
        if (recipe.reference, recipe.mask) != (self.recipe.reference, self.recipe.mask):
            self._outdate("refine")
        self.recipe = recipe

    def save_review(self, outdates: str | None = None) -> None:
        """`outdates` is the first step that has yet to take the change into account."""
        write_review(self.path / REVIEW_NAME, self.review)
        self._outdate(outdates)

    def inherit_hand_work(self, other: Path) -> None:
        """Start from the verdicts and edits of `other`, if it is a run of the same micrographs."""
        if is_run_folder(self.path) or not is_run_folder(other):
            return
        theirs = read_review(other / REVIEW_NAME)
        if set(theirs.micrographs) == set(self.review.micrographs):
            self.review = theirs
            edits = (self / "pick").relative_to(self.path) / EDITS_FOLDER
            if (other / edits).is_dir():
                with naming_errors(self.path):
                    shutil.copytree(other / edits, self.path / edits, dirs_exist_ok=True)

    def sources(self) -> list[Source]:
        return find_micrographs(self.review.micrographs, skip=self.path)

    def micrograph(self, source: Source) -> Micrograph:
        """With the CTF that this run has fitted to it."""
        fit = self / "ctf" / FITS_FOLDER / f"{source.name}.star"
        return source.read().with_metadata(read_fit(fit) if fit.exists() else {})

    def measures(self, sources: Sequence[Source], progress: Progress = silent) -> pd.DataFrame:
        return read_measures(sources, self / "ctf" / FITS_FOLDER, self / "pick", progress)

    def accepted(self, measures: pd.DataFrame) -> np.ndarray:
        """(n,): by a person's verdict, or else by the recipe's thresholds."""
        passes = self.recipe.steps.get("select", SelectParameters()).passes(measures)
        by_thresholds = zip(measures.index, passes, strict=True)
        return np.array([self.review.verdicts.get(name, ok) for name, ok in by_thresholds], bool)

    def steps_up_to(self, last: str = "refine") -> list[str]:
        names = list(FOLDERS)
        return [it for it in names[: names.index(last) + 1] if it in self.recipe.steps]

    def has_run(self, step: str) -> bool:
        return (self / step / _RECORD_NAME).exists()

    def is_current(self, step: str) -> bool:
        """Whether it has run since its settings, or anything that it takes, last changed."""
        alone = step in _INDEPENDENT or step not in self.recipe.steps
        latest = 0
        for name in [step] if alone else self.steps_up_to(step):
            ran_at = self._ran_at(name)
            if not ran_at or (ran_at < latest and name not in _INDEPENDENT):
                return False
            latest = max(latest, ran_at)
        return True

    def particles_for(self, step: str) -> Path:
        if step != "classify2d" and "classify2d" in self.recipe.steps:
            return self / "classify2d" / KEPT_NAME
        return self / "extract" / "particles.star"

    def run(
        self,
        step: str,
        sources: Sequence[Source],
        progress: Progress = silent,
        watch: Watch | None = None,
    ) -> Report:
        """Bring one step up to date with the results before it. What is finished is skipped."""
        with self._running:
            report = self._run(step, sources, progress, watch)
            if report.written or (report.skipped and not self.is_current(step)):
                record = {"napari_spem": version("napari-spem"), step: self.recipe.section(step)}
                write_toml(self / step / _RECORD_NAME, record)
        return report

    def run_up_to(
        self,
        step: str,
        sources: Sequence[Source],
        progress: Progress,
        watch: Watch | None = None,
        every: bool = False,
    ) -> Report:
        """`run` what this step needs, or `every` step before it, then the step itself."""
        before = self.steps_up_to(step)[:-1] if every or step not in _INDEPENDENT else []
        share = _EARLIER_SHARE if before else 0
        for done, name in enumerate(before):
            start, stop = share * done / len(before), share * (done + 1) / len(before)
            _require_results(self.run(name, sources, part_of(progress, start, stop)))
        report = self.run(step, sources, part_of(progress, share, 1), watch)
        _require_results(report)
        return report

    def _run(
        self, step: str, sources: Sequence[Source], progress: Progress, watch: Watch | None
    ) -> Report:
        out = self / step
        parameters = self.recipe.steps[step]
        if not sources:
            return Report()
        if step == "ctf":
            return ctf_files(sources, out, parameters, progress)
        if step == "pick":
            return pick_files(sources, out, parameters, progress)
        if step == "extract":
            return self._extract(sources, progress)
        particles = self.particles_for(step)
        if step == "classify2d":
            report = classify_file(particles, out, parameters, progress, watch)
            left_out = keep_classes(out, self.review.rejected_among)
            if self.review.rejected_classes and not left_out:
                report.remarks.append(
                    "these are not the classes that were chosen among, so all are kept"
                )
            return report
        if step == "initial_model":
            return maps.initial_model_file(particles, out, parameters, progress, watch)
        reference = self.recipe.reference or self / "initial_model" / "map.mrc"
        mask = self.recipe.mask
        return maps.refine_file(particles, reference, mask, out, parameters, progress, watch)

    def _ran_at(self, step: str) -> int:
        """The date of its record in ns; 0 if it has none, or has been outdated."""
        return (self / step / _RECORD_NAME).stat().st_mtime_ns if self.has_run(step) else 0

    def _outdate(self, step: str | None) -> None:
        if step:
            with suppress(OSError):
                os.utime(self / step / _RECORD_NAME, (0, 0))

    def _extract(self, sources: Sequence[Source], progress: Progress) -> Report:
        measures = self.measures(sources)
        ctf = self / "ctf" / "micrographs.star" if "ctf" in self.recipe.steps else None
        # Those that the steps before could not do have been reported there.
        usable = measures.picks.notna()
        if ctf:
            usable &= measures.defocus.notna()
        wanted = set(measures.index[self.accepted(measures) & usable])
        if not wanted:
            needed = "picks and a CTF" if ctf else "picks"
            raise InputError(f"{self.path}: no accepted micrograph has {needed}")
        parameters = self.recipe.steps["extract"]
        return extract_files(
            sources, self / "pick", ctf, self / "extract", parameters, progress, wanted
        )


def _first_to_notice(changed: str, recipe: Recipe) -> str | None:
    """The step itself if it writes and is still in the recipe, or else the next that needs it."""
    if changed in FOLDERS and changed in recipe.steps:
        return changed
    names = list(STEPS)
    later = [it for it in names[names.index(changed) + 1 :] if it in recipe.steps]
    return next((it for it in later if it in FOLDERS and it not in _INDEPENDENT), None)


def _require_results(report: Report) -> None:
    if not (report.written or report.skipped):
        raise InputError(report.failures[0] if report.failures else "there are no micrographs")
