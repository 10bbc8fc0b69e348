"""One dock that leads from micrographs to a map. What it runs is what `spem run` runs."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtCore import QTimer, QUrl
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
from napari_spem.jobs.history import is_run_folder
from napari_spem.jobs.job import Report
from napari_spem.kinds.micrograph_outputs import PARTICLE_STACKS
from napari_spem.plugin.images import unwrapped
from napari_spem.plugin.tasks import Task
from napari_spem.plugin.widgets.classes import ClassesWidget
from napari_spem.plugin.widgets.map_display import MapWidget
from napari_spem.plugin.workflow.browser import Browser
from napari_spem.plugin.workflow.controls import RunBar, StepButtons, Watcher
from napari_spem.plugin.workflow.navigator import Navigator
from napari_spem.plugin.workflow.overview import Overview
from napari_spem.plugin.workflow.pages import ANY_MICROGRAPHS, page_entries
from napari_spem.plugin.workflow.pick_page import PickPage
from napari_spem.plugin.workflow.step_page import StepPage
from napari_spem.runtime.progress import Progress
from napari_spem.workflow.folder import RunFolder
from napari_spem.workflow.recipe import Entry, read_recipe
from napari_spem.workflow.starts import MICROGRAPHS

BROWSE = "select"
_REST_MS = 300  # before asking which steps are up to date, which reads their files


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
        self.buttons, self._stack = StepButtons(), QStackedWidget()
        self.entries = {it.name: it for it in page_entries(ANY_MICROGRAPHS)}  # of the pages
        self.pages: dict[str, StepPage] = {}  # each is made when it is first wanted
        self._added: list[tuple[str, Entry]] = []
        self.finished: list[str] = []  # the names of the entries that are up to date
        self.checking, self._resting = Task(self), QTimer(self, singleShot=True, interval=_REST_MS)
        self._stack.addWidget(self.overview)

        layout, top = QVBoxLayout(self), QHBoxLayout()
        layout.setContentsMargins(4, 4, 4, 4)
        for text, tooltip, action in (
            ("Folder…", "Open a folder of micrographs, or a run folder", self._ask_for_folder),
            ("STAR…", "Open a STAR file of micrographs or particles", self._ask_for_star),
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
        self.buttons.added.connect(lambda key: self.bar.attempt(partial(self.add_step, key)))
        self._resting.timeout.connect(self._check)
        self.bar.started.connect(partial(self.bar.attempt, self.run_on_all))
        self.bar.stopped.connect(self._show_stopped)
        self._reporting.failed.connect(self.bar.show_error)
        self.browser.failed.connect(self.bar.show_error)
        self.browser.changed.connect(self.refresh)
        self.browser.moved.connect(self.bar.forget_error)
        self.browser.shown.connect(self._follow_browser)
        self.watcher.arrived.connect(self._take_arrivals)
        self.bar.say("Open a folder of micrographs to begin.")
        self._show_state()

    def open(self, path: Path, out: Path | None = None) -> None:
        """Open a run folder; or micrographs or particles, whose run is `out` or beside them."""
        inputs = [] if is_run_folder(path) else [path]
        folder = out or (_usual_run_folder(path) if inputs else path)

        def find(_: Progress) -> tuple[RunFolder, Sequence[Source]]:
            run = RunFolder(folder, inputs)
            empty = path.is_dir() and not any(path.iterdir())  # the microscope may not have begun
            return run, [] if empty else run.sources()

        self.bar.task.start(find, lambda found: self._take(*found))

    def page(self, name: str) -> Any:
        """The widget of an entry of the recipe, or of a step that could become one."""
        if name == BROWSE:
            return self.overview
        if name not in self.pages:
            entry = self.entries[name]
            self.pages[name] = (PickPage if entry.key == "pick" else StepPage)(self, entry)
            self._stack.addWidget(self.pages[name].widget)
        return self.pages[name].widget

    def show_step(self, name: str) -> None:
        self.step, widget = name, self.page(name)
        self._stack.setCurrentWidget(widget)
        for page in self.pages.values():
            if isinstance(page.widget, ClassesWidget):
                page.widget.marks.enabled = page.widget is widget  # they do not follow the browser
                page.widget.show_choice()
        if isinstance(widget, MapWidget) and widget.result is not None:
            widget.map.reveal()
        else:  # another page's map would pass for this one's
            self.viewer.dims.ndisplay = 2
        if self.run:
            self.browser.show_as_of(None if name == BROWSE else name)
            if name != BROWSE:
                self.bar.attempt(self.pages[name].fill)
        self._show_state()

    def add_step(self, key: str) -> None:
        """Give a step a page after the one that shows. It joins the recipe when it is run."""
        entry = Entry(self.required().recipe.unused_name(key, [*self.entries]), key)
        self._added.append((self.step, entry))
        self.refresh()
        self.show_step(entry.name)

    def run_on_all(self) -> None:
        """Run the step that shows, with its page's settings, on the whole data set."""
        page = self.pages[self.step]
        job = page.record(page.widget.form.parameters())
        self.bar.task.start(lambda progress: job(progress, None), partial(self._show_report, page))

    def refresh(self) -> None:
        """Follow a change to the recipe, the verdicts or the results."""
        if self.run:
            entries = page_entries(self.run.plan([]).wiring, self._added)
            self.entries = {entry.name: entry for entry in entries}
            self.checking.cancel()
            self._resting.start()
        self._show_state()

    def results_changed(self, but: StepPage | None = None) -> None:
        """Any step before the one that was run may have a new result too."""
        for page in self.pages.values():
            page.has_shown_result &= page is but
        self.browser.reload()

    def required(self) -> RunFolder:
        if self.run is None:
            raise InputError("open a folder of micrographs first")
        return self.run

    def picker(self) -> tuple[Any, Path]:
        """The page that picks with the kept classes, and a folder for them."""
        names = list(self.entries)
        later = [it for it in names[names.index(self.step) :] if self.entries[it].key == "pick"]
        earlier = [it for it in names if self.entries[it].key == "pick"]
        if not earlier:
            raise InputError("this run has no micrographs to pick")
        self.show_step(name := later[0] if later else earlier[-1])
        return self.page(name), self.required().path

    def _take(self, run: RunFolder, sources: Sequence[Source]) -> None:
        self.run, self._added, self.finished, self.step = run, [], [], BROWSE
        self.watcher.follow(run)
        self.browser.open(run, sources)
        self.overview.form.reset()
        self.overview.form.set_values(**self.browser.selection.options)
        for name, page in list(self.pages.items()):
            page.reset()  # another data set's pixel size would pass unseen
            if name not in self.entries or self.entries[name].key != page.entry.key:
                self.pages.pop(name).widget.deleteLater()
        has_micrographs = MICROGRAPHS in run.starts
        self.show_step(BROWSE if has_micrographs else next(iter(self.entries), BROWSE))
        self.bar.say(f"Results go to {run.path}")

    def _follow_browser(self) -> None:
        if isinstance(page := self.pages.get(self.step), PickPage):
            self.bar.attempt(page.follow_browser)

    def _check(self) -> None:
        def show(finished: list[str]) -> None:
            self.finished = finished
            self._show_state()

        self.checking.start(self.browser.plan.current_entries, show)

    def _show_report(self, page: StepPage, report: Report) -> None:
        self.bar.show_report(page.title, report)
        self.results_changed()

    def _show_stopped(self) -> None:
        self.bar.say("Stopped. What was finished is kept.")
        if self.run:
            self.results_changed()

    def _take_arrivals(self, sources: list[Source]) -> None:
        run = self.required()
        self.browser.show_list(sources)

        def show(report: Report) -> None:
            self.bar.show_report("Watch", report)
            self.browser.show_list(sources)
            if not len(self.browser.view.picks.table.shown):
                self.browser.go_to(self.browser.current)

        if names := run.live_entries():
            self.bar.task.start(partial(run.run_up_to, names, sources), show)

    def _show_state(self) -> None:
        browser, page = self.browser, self.pages.get(self.step)
        titles = {name: entry.titled(entry.step.title) for name, entry in self.entries.items()}
        if not self.run or MICROGRAPHS in self.run.starts:
            titles = {BROWSE: self.overview.title} | titles
        self.buttons.show_state(titles, self.step, self.finished)
        on_micrographs = page is None or not page.widget.is_whole_set
        self.navigator.setVisible(bool(browser.sources) and on_micrographs)
        offer = f"Run on all {len(browser.sources):,} micrographs"
        if page and page.entry.step.output is PARTICLE_STACKS:
            offer = f"Run on all {browser.accepted.sum():,} accepted micrographs"
        elif page and page.entry.step.for_particles:
            offer = "Run on all"
        self.bar.offer(offer if page and on_micrographs else "")

    def _ask_for_folder(self) -> None:
        if name := QFileDialog.getExistingDirectory(self, "Micrographs, or a run folder"):
            self._open_writable(Path(name))

    def _ask_for_star(self) -> None:
        if name := QFileDialog.getOpenFileName(self, "Open", "", "Tables (*.star *.cs)")[0]:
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
        run = self.required()
        if name := QFileDialog.getOpenFileName(self, "Recipe", "", "Recipe (*.toml)")[0]:
            run.set_recipe(read_recipe(Path(name)))
            self._take(run, self.browser.sources)

    def _report(self) -> None:
        from napari_spem.workflow.report import page_path, write_report

        run = self.required()
        page = page_path(run.path)

        def show(_: object) -> None:
            self.bar.say(f"The report is {page}")  # there may be no browser to open it
            QDesktopServices.openUrl(QUrl.fromLocalFile(str(page.absolute())))

        self.bar.say("Writing the report…")
        self._reporting.start(partial(write_report, run, page), show)
