"""A step's own widget as a page of the dock, tied to one entry of the recipe."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_spem.errors import InputError
from napari_spem.io.files import absolute, exists
from napari_spem.jobs.history import SETTINGS_NAME, earlier_results
from napari_spem.jobs.job import Report
from napari_spem.plugin.widgets.classes import ClassesWidget
from napari_spem.plugin.widgets.map_display import MapWidget
from napari_spem.plugin.widgets.train import TrainWidget
from napari_spem.plugin.workflow.pages import check_ready, make_page
from napari_spem.runtime.progress import Progress
from napari_spem.steps.iterating import Watch
from napari_spem.steps.parameters import Parameters
from napari_spem.workflow.plan import Plan
from napari_spem.workflow.recipe import VERSION, Entry

if TYPE_CHECKING:
    from napari_spem.plugin.workflow.dock import WorkflowWidget


class StepPage:
    def __init__(self, dock: "WorkflowWidget", entry: Entry) -> None:
        self._dock, self._name = dock, entry.name
        self.entry, self.title = entry, entry.titled(entry.step.title)
        self.widget = widget = make_page(entry, dock.viewer)
        self._has_settings = self.has_shown_result = False
        if isinstance(widget, MapWidget):
            widget.map.name = entry.titled(widget.map.name)
        widget.sample = dock.browser.sample
        widget.join_workflow(self._run if widget.is_whole_set else None)
        widget.task.failed.connect(dock.refresh)
        if isinstance(widget, ClassesWidget):
            widget.grid.toggled.connect(partial(dock.bar.attempt, self._keep_classes))
            widget.picker = dock.picker
        if isinstance(widget, TrainWidget):
            widget.picker = lambda: dock.picker()[0]

    def reset(self) -> None:
        """Forget the settings and the result, which belong to another run."""
        self.widget.form.reset()
        self._has_settings = self.has_shown_result = False
        if self.widget.is_whole_set:
            self.widget.clear()

    def fill(self) -> None:
        """Show the recipe's settings and the run's result, or else suggest settings."""
        run, widget = self._dock.required(), self.widget
        recorded = run.recipe.get(self._name)
        entry = recorded or Entry(self._name, self.entry.key)
        recipe = run.recipe.with_entry(entry, list(self._dock.entries))
        plan = run.plan(
            self._dock.browser.sources, recipe if recorded else replace(recipe, version=VERSION)
        )
        self._bind(plan, entry)
        if not recorded:
            widget.form.suggest(plan.options(entry))
            return
        if not self._has_settings:
            own = {name: it[0] for name, it in entry.bindings.items() if isinstance(it, tuple)}
            widget.form.reset()
            widget.form.set_values(**plan.options(entry), **own)
            self._has_settings = True
        has_result = widget.is_whole_set and exists(run.path / entry.folder / SETTINGS_NAME)
        if has_result and not self.has_shown_result and not widget.task.busy:
            widget.follow(lambda *_: plan.read_result(entry), self._show_result)

    def record(self, parameters: Parameters) -> Callable[[Progress, Watch | None], Report]:
        """Put the step in the recipe, and return the job that brings the run up to it."""
        run = self._dock.required()
        run.reload()
        plan, entry = self._planned(parameters)
        run.set_recipe(plan.recipe)
        self._has_settings = True
        self._bind(plan, entry)
        self._dock.refresh()
        return partial(run.run_up_to, [self._name], plan.sources)

    def _planned(self, parameters: Parameters) -> tuple[Plan, Entry]:
        """The run's plan and this page's entry, with these settings and its form's files."""
        run, form, order = self._dock.required(), self.widget.form, list(self._dock.entries)
        entry = run.recipe.get(self._name) or Entry(self._name, self.entry.key)
        bindings = {
            name: binding
            for name, binding in entry.bindings.items()
            if isinstance(binding, str) or name not in form.file_fields
        }
        bindings |= {name: tuple(map(absolute, paths)) for name, paths in form.files().items()}
        options = parameters.model_dump(mode="json", exclude_none=True)
        entry = replace(entry, options=options, bindings=bindings)
        plan = run.plan(self._dock.browser.sources, run.recipe.with_entry(entry, order))
        check_ready(plan.wiring, entry)
        return plan, entry

    def _bind(self, plan: Plan, entry: Entry) -> None:
        """Tell the widget where its inputs are, for sweeps, and say so in their blank fields."""
        self.widget.bound = {}
        with suppress(InputError):  # a step before it has yet to be run
            suppliers = plan.wiring.suppliers(entry)
            for name, files in plan.inputs(entry).items():
                is_file = name in self.widget.form.file_fields
                if is_file and isinstance(supplier := suppliers[name], Entry):
                    self.widget.form.set_hint(name, f"from {supplier.titled(supplier.step.title)}")
                # A file that the form shows is the form's to give, or to leave out.
                if not (is_file and isinstance(entry.bindings.get(name), tuple)):
                    paths = [it for it in files if isinstance(it, Path)]
                    self.widget.bound[name] = files if entry.step.gather else paths

    def _run(self, parameters: Parameters) -> None:
        job, run, reports = self.record(parameters), self._dock.required(), []
        entry, sources = run.recipe.get(self._name), self._dock.browser.sources
        assert entry
        folder = run.path / entry.folder
        before = earlier_results(folder)

        def work(progress: Progress, watch: Watch) -> Any:
            reports.append(job(progress, watch))
            return run.plan(sources).read_result(entry)

        def show() -> None:
            self._show_result()
            moved = [f"the one before in {it}" for it in earlier_results(folder)[len(before) :]]
            self._dock.bar.say(
                "; ".join([f"The result is in {folder}", *moved, *reports[0].remarks])
            )
            self._dock.results_changed(but=self)

        self.widget.follow(work, show)

    def _show_result(self) -> None:
        self.has_shown_result, widget = True, self.widget
        if isinstance(widget, ClassesWidget) and widget.result:
            review = self._dock.required().review
            widget.grid.set_rejected(review.rejected_among(self._name, widget.result.labels))
            widget.show_choice()

    def _keep_classes(self) -> None:
        if result := self.widget.result:
            rejected = (np.flatnonzero(~self.widget.grid.kept) + 1).tolist()
            self._dock.required().change_review(
                lambda review: review.choose_classes(self._name, result.labels, rejected)
            )
            self._dock.bar.say("Your choice is saved. There is no need to classify again.")
            self._dock.refresh()
