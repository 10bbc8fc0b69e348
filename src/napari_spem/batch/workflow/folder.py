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

from napari_spem.algorithms.progress import Progress, part_of, silent
from napari_spem.batch import maps
from napari_spem.batch.classification import classify_file, keep_classes
from napari_spem.batch.ctf import FITS_FOLDER, ctf_files, read_fit
from napari_spem.batch.edits import EDITS_FOLDER
from napari_spem.batch.extraction import extract_files
from napari_spem.batch.picking import pick_files
from napari_spem.batch.runner import Report
from napari_spem.batch.sources import Source, find_micrographs
from napari_spem.batch.workflow.measures import read_measures
from napari_spem.batch.workflow.recipe import Recipe, read_recipe, write_recipe
from napari_spem.batch.workflow.review import Review, read_review, write_review
from napari_spem.data import Micrograph
from napari_spem.errors import InputError
from napari_spem.io.files import absolute, naming_errors
from napari_spem.io.toml import write_toml
from napari_spem.steps.iterating import Watch
from napari_spem.steps.select import SelectParameters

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


def is_run_folder(path: Path) -> bool:
    return (path / REVIEW_NAME).is_file()


class RunFolder:
    """Nothing is written until there is something to keep."""

    def __init__(self, path: Path, micrographs: Sequence[Path] = ()) -> None:
        self.path, self._running = path, Lock()
        self.review = read_review(path / REVIEW_NAME) if is_run_folder(path) else Review()
        self.recipe = read_recipe(path / RECIPE_NAME) if (path / RECIPE_NAME).exists() else Recipe()
        given, own = [absolute(it) for it in micrographs], self.review.micrographs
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
        for step, parameters in recipe.steps.items():
            if parameters != self.recipe.steps.get(step):
                self._outdate("extract" if step == "select" else step)
        self.recipe = recipe

    def save_review(self, outdates: str | None = None) -> None:
        """`outdates` is the first step that has yet to take the change into account."""
        write_review(self.path / REVIEW_NAME, self.review)
        if outdates:
            self._outdate(outdates)

    def inherit_hand_work(self, other: Path) -> None:
        """Start from the verdicts and edits of `other`, if it is a run of the same micrographs."""
        if is_run_folder(self.path) or not is_run_folder(other):
            return
        theirs, edits = read_review(other / REVIEW_NAME), Path(FOLDERS["pick"][0], EDITS_FOLDER)
        if set(theirs.micrographs) == set(self.review.micrographs):
            self.review = theirs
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
        verdicts = self.review.verdicts
        return np.array(
            [verdicts.get(*each) for each in zip(measures.index, passes, strict=True)], bool
        )

    def steps_up_to(self, last: str = "refine") -> list[str]:
        names = list(FOLDERS)
        return [it for it in names[: names.index(last) + 1] if it in self.recipe.steps]

    def has_run(self, step: str) -> bool:
        return (self / step / _RECORD_NAME).exists()

    def is_current(self, step: str) -> bool:
        """Whether it has run since its settings, or anything that it takes, last changed."""
        chain = (
            [step] if step == "pick" or step not in self.recipe.steps else self.steps_up_to(step)
        )
        if not all(map(self.has_run, chain)):
            return False
        times = [(self / it / _RECORD_NAME).stat().st_mtime_ns for it in chain]
        in_order = (
            it in ("ctf", "pick") or times[at] == max(times[: at + 1])
            for at, it in enumerate(chain)
        )
        return min(times) > 0 and all(in_order)

    def particles_for(self, step: str) -> Path:
        classified = step != "classify2d" and "classify2d" in self.recipe.steps
        return (
            self / "classify2d" / "kept.star" if classified else self / "extract" / "particles.star"
        )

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
        before = self.steps_up_to(step)[:-1] if every or step != "pick" else []
        for done, name in enumerate([*before, step]):
            start, stop = (
                (0.1 * done / len(before), 0.1 * (done + 1) / len(before))
                if name != step
                else (0.1 * bool(before), 1)
            )
            report = self.run(
                name, sources, part_of(progress, start, stop), watch if name == step else None
            )
            if not (report.written or report.skipped):
                raise InputError(
                    report.failures[0] if report.failures else "there are no micrographs"
                )
        return report

    def _run(
        self, step: str, sources: Sequence[Source], progress: Progress, watch: Watch | None
    ) -> Report:
        recipe, out, particles = self.recipe, self / step, self.particles_for(step)
        parameters = recipe.steps[step]
        if not sources:
            return Report()
        if step in ("ctf", "pick"):
            return (ctf_files if step == "ctf" else pick_files)(sources, out, parameters, progress)
        if step == "extract":
            return self._extract(sources, progress)
        if step == "classify2d":
            report = classify_file(particles, out, parameters, progress, watch)
            if not keep_classes(out, self.review.rejected_among) and self.review.rejected_classes:
                report.remarks.append(
                    "these are not the classes that were chosen among, so all are kept"
                )
            return report
        if step == "initial_model":
            return maps.initial_model_file(particles, out, parameters, progress, watch)
        reference = recipe.reference or self / "initial_model" / "map.mrc"
        return maps.refine_file(particles, reference, recipe.mask, out, parameters, progress, watch)

    def _outdate(self, step: str) -> None:
        with suppress(OSError):
            os.utime(self / step / _RECORD_NAME, (0, 0))

    def _extract(self, sources: Sequence[Source], progress: Progress) -> Report:
        measures, fitted = self.measures(sources), "ctf" in self.recipe.steps
        # Those that the steps before could not do have been reported there.
        usable = measures.picks.notna() & (measures.defocus.notna() | (not fitted))
        wanted = set(measures.index[self.accepted(measures) & usable])
        if not wanted:
            raise InputError(
                f"{self.path}: no accepted micrograph has picks{' and a CTF' * fitted}"
            )
        ctf = self / "ctf" / "micrographs.star" if fitted else None
        parameters = self.recipe.steps["extract"]
        return extract_files(
            sources, self / "pick", ctf, self / "extract", parameters, progress, wanted
        )
