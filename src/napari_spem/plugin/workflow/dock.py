"""One dock that leads from micrographs to a map. What it runs is what `spem run` runs."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import (
    QFileDialog,
    QHBoxLayout,
    QPushButton,
    QStackedWidget,
    QVBoxLayout,
    QWidget,
)

from napari_spem.errors import InputError
from napari_spem.io.sources import Source
from napari_spem.jobs.runner import Report
from napari_spem.plugin.images import layer_pixel_size, unwrapped
from napari_spem.plugin.tasks import Task
from napari_spem.plugin.workflow.browser import Browser
from napari_spem.plugin.workflow.controls import RunBar, StepButtons, Watcher
from napari_spem.plugin.workflow.navigator import Navigator
from napari_spem.plugin.workflow.overview import Overview
from napari_spem.plugin.workflow.pages import PAGES, suggestions, with_maps_of
from napari_spem.runtime.progress import Progress
from napari_spem.steps.iterating import Watch
from napari_spem.workflow.folder import MICROGRAPH_STEPS, RunFolder, is_run_folder
from napari_spem.workflow.recipe import STEPS, read_recipe
from napari_spem.workflow.results import read_result
from napari_spem.workflow.review import fingerprint

BROWSE = "select"
_PARTICLE_STEPS = [it for it in PAGES if it not in MICROGRAPH_STEPS]


def _usual_run_folder(micrographs: Path) -> Path:
    path = micrographs if micrographs.name else micrographs.absolute()
    return path.with_name(f"{path.stem if path.is_file() else path.name}_run")


class WorkflowWidget(QWidget):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        self.viewer, self.step = unwrapped(napari_viewer), BROWSE
        self.run: RunFolder | None = None
        self.browser, self.bar = Browser(self.viewer, self), RunBar()
        self.overview, self.watcher = Overview(self.browser), Watcher(self.bar.task)
        self._reporting = Task(self)  # the bar's own would cancel a run to make room
        self.navigator = Navigator(self.browser, lambda: self.overview.table.selected)
        self.buttons = StepButtons(
            {BROWSE: "Browse"} | {it: title for it, (title, _) in PAGES.items()}
        )
        self.pages: dict[str, Any] = {BROWSE: self.overview}
        self._stack, self._filled = QStackedWidget(), {BROWSE}
        self._stack.addWidget(self.overview)

        layout, top = QVBoxLayout(self), QHBoxLayout()
        layout.setContentsMargins(4, 4, 4, 4)
        for text, tooltip, action in (
            ("Folder…", "Open a folder of micrographs, or a run folder", self._ask_for_folder),
            ("STAR…", "Open a micrographs STAR file", self._ask_for_star),
            ("Recipe…", "Take the settings of a recipe from other data", self._ask_for_recipe),
            ("Report", "Write one HTML page about this run, and open it", self._report),
        ):
            button = QPushButton(text, toolTip=tooltip)
            button.clicked.connect(partial(self.bar.attempt, action))
            top.addWidget(button)
        top.addWidget(self.watcher)
        layout.addLayout(top)
        for widget in self.buttons, self.navigator, self._stack, self.bar:
            layout.addWidget(widget, widget is self._stack)
        self.setMinimumWidth(400)

        self.buttons.chosen.connect(self.show_step)
        self.bar.started.connect(partial(self.bar.attempt, self.run_on_all))
        self.bar.stopped.connect(self._show_stopped)
        self._reporting.failed.connect(self.bar.show_error)
        self.browser.failed.connect(self.bar.show_error)
        self.browser.changed.connect(self._show_state)
        self.browser.moved.connect(self.bar.forget_error)
        self.watcher.arrived.connect(self._take_arrivals)
        self.bar.say("Open a folder of micrographs to begin.")
        self._show_state()

    def open(self, path: Path, out: Path | None = None) -> None:
        """A run folder; or micrographs, whose run folder is `out` or else beside them."""
        inputs = [] if is_run_folder(path) else [path]
        folder = out or (_usual_run_folder(path) if inputs else path)

        def find(_: Progress) -> tuple[RunFolder, Sequence[Source]]:
            run = RunFolder(folder, inputs)
            empty = path.is_dir() and not any(path.iterdir())  # the microscope may not have begun
            return run, [] if empty else run.sources()

        self.bar.task.start(find, lambda found: self._take(*found))

    def page(self, step: str) -> Any:
        """Made when it is first wanted, because each takes a moment."""
        if step not in self.pages:
            self.pages[step] = page = PAGES[step][1](self.viewer)
            self._stack.addWidget(page)
            page.sample = self.browser.sample
            page.join_workflow(
                None if step in MICROGRAPH_STEPS else partial(self._run_on_particles, step)
            )
            if step == "classify2d":
                page.grid.toggled.connect(partial(self.bar.attempt, self._keep_classes))
                page.picker = self._picker
        return self.pages[step]

    def show_step(self, step: str) -> None:
        self.step, page = step, self.page(step)
        self._stack.setCurrentWidget(page)
        if classes := self.pages.get("classify2d"):
            classes.marks.enabled = step == "classify2d"  # they would not follow the browser
            classes.show_choice()
        if step not in ("initial_model", "refine"):
            self.viewer.dims.ndisplay = 2
        if self.run:
            self.bar.attempt(partial(self._fill, self.run, step, page))
        self._show_state()

    def run_on_all(self) -> None:
        """The step that shows, with its page's settings, on every micrograph."""
        step = self.step
        job = self._record(step, self.page(step).form.parameters())
        self.bar.task.start(lambda progress: job(progress, None), partial(self._show_report, step))

    def _take(self, run: RunFolder, sources: Sequence[Source]) -> None:
        for step, page in self.pages.items():
            page.form.reset()  # another data set's pixel size would pass unseen
            if step in _PARTICLE_STEPS:
                page.clear()
        self.run, self._filled = run, set()
        self.watcher.follow(run)
        self.browser.open(run, sources)
        self.show_step(BROWSE)
        self.bar.say(f"Results go to {run.path}")

    def _fill(self, run: RunFolder, step: str, page: Any) -> None:
        """Show the recipe's settings and the run's result, or else suggest settings."""
        if step in self._filled:
            return
        if step in _PARTICLE_STEPS:
            page.file.value = run.particles_for(step)
        if step in run.recipe.steps or step == BROWSE:
            self._filled.add(step)
            page.form.set_values(**dict(run.recipe.steps.get(step) or STEPS[step]()))
        else:
            image, picks = self.browser.view.image, self.browser.measures.picks.sum()
            page.form.fill_untouched(
                suggestions(run, step, image and layer_pixel_size(image), picks)
            )
        if step == "refine":
            page.mask.value, own = run.recipe.mask, run.recipe.reference
            page.reference.setPlaceholderText(own.name if own else "the first map")
        if step in _PARTICLE_STEPS and run.has_run(step) and not page.task.busy:
            page.follow(lambda *_: read_result(run, step), partial(self._show_result, step))

    def _record(self, step: str, parameters: Any) -> Any:
        """Put the step in the recipe, and return the job that brings the run up to it."""
        run, sources = self._required(), self.browser.sources
        recipe = run.recipe.with_step(step, parameters)
        if step == "refine":
            recipe = with_maps_of(recipe, self.page(step), self.page("initial_model"))
        if missing := recipe.lacks(step):
            raise InputError(f"run {PAGES[missing][0]} first")
        run.set_recipe(recipe)
        self._filled.add(step)
        return partial(run.run_up_to, step, sources)

    def _run_on_particles(self, step: str, parameters: Any) -> None:
        job, run, page = self._record(step, parameters), self._required(), self.page(step)
        page.file.value, reports = run.particles_for(step), []

        def work(progress: Progress, watch: Watch) -> Any:
            reports.append(job(progress, watch))
            return read_result(run, step)

        def show() -> None:
            self._show_result(step)
            self.bar.say("; ".join([f"The results are in {run / step}", *reports[0].remarks]))

        page.follow(work, show)

    def _show_result(self, step: str) -> None:
        if step == "classify2d":
            page = self.page(step)
            page.grid.set_rejected(self._required().review.rejected_among(page.result.labels))
            page.show_choice()
        self._show_state()

    def _show_report(self, step: str, report: Report) -> None:
        self.bar.show_report(PAGES[step][0], report)
        self.browser.reload()

    def _show_stopped(self) -> None:
        self.bar.say("Stopped. What was finished is kept.")
        if self.run:
            self.browser.reload()

    def _keep_classes(self) -> None:
        run, page = self._required(), self.page("classify2d")
        if page.result:
            run.review.rejected_classes = (np.flatnonzero(~page.grid.kept) + 1).tolist()
            run.review.classification = fingerprint(page.result.labels)
            run.save_review(outdates="classify2d")
            self.bar.say("Your choice is saved. There is no need to classify again.")
            self._show_state()

    def _picker(self) -> tuple[Any, Path]:
        self.show_step("pick")
        return self.page("pick"), self._required().path

    def _take_arrivals(self, sources: list[Source]) -> None:
        run = self._required()
        self.browser.show_list(sources)

        def show(report: Report) -> None:
            self.bar.show_report("Watch", report)
            self.browser.show_list(sources)
            if not len(self.browser.view.picks.table.shown):
                self.browser.go_to(self.browser.current)

        if steps := run.steps_up_to("pick"):
            self.bar.task.start(partial(run.run_up_to, steps[-1], sources, every=True), show)

    def _show_state(self) -> None:
        run, browser = self.run, self.browser
        self.buttons.show_state(self.step, [it for it in PAGES if run and run.is_current(it)])
        self.navigator.setVisible(bool(browser.sources) and self.step not in _PARTICLE_STEPS)
        count = browser.accepted.sum() if self.step == "extract" else len(browser.sources)
        noun = "accepted micrographs" if self.step == "extract" else "micrographs"
        self.bar.offer(f"Run on all {count:,} {noun}" if self.step in MICROGRAPH_STEPS else "")

    def _required(self) -> RunFolder:
        if self.run is None:
            raise InputError("open a folder of micrographs first")
        return self.run

    def _ask_for_folder(self) -> None:
        if name := QFileDialog.getExistingDirectory(self, "Micrographs, or a run folder"):
            self._open_writable(Path(name))

    def _ask_for_star(self) -> None:
        if name := QFileDialog.getOpenFileName(self, "Micrographs", "", "STAR (*.star)")[0]:
            self._open_writable(Path(name))

    def _open_writable(self, path: Path) -> None:
        if is_run_folder(path):
            self.open(path)
        elif out := QFileDialog.getSaveFileName(
            self,
            "Name a folder for the results",
            str(_usual_run_folder(path)),
            options=QFileDialog.Option.DontConfirmOverwrite,
        )[0]:
            self.open(path, Path(out))

    def _ask_for_recipe(self) -> None:
        run = self._required()
        if name := QFileDialog.getOpenFileName(self, "Recipe", "", "Recipe (*.toml)")[0]:
            run.set_recipe(read_recipe(Path(name)))
            self._take(run, self.browser.sources)

    def _report(self) -> None:
        from napari_spem.workflow.report import page_path, write_report

        run = self._required()
        page = page_path(run.path)

        def show(_: object) -> None:
            self.bar.say(f"The report is {page}")  # there may be no browser to open it
            QDesktopServices.openUrl(QUrl.fromLocalFile(str(page.absolute())))

        self.bar.say("Writing the report…")
        self._reporting.start(partial(write_report, run, page), show)
