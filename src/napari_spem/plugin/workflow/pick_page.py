"""The dock's picking page, whose diameter and model belong to the whole run."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from napari_spem.io.files import relative_path
from napari_spem.jobs.execute import settled_parameters
from napari_spem.jobs.history import stored_estimates, stored_section
from napari_spem.plugin.workflow.step_page import StepPage
from napari_spem.steps.parameters import Parameters
from napari_spem.workflow.recipe import Entry

if TYPE_CHECKING:
    from napari_spem.plugin.workflow.dock import WorkflowWidget

MODELS_FOLDER = "models"


class PickPage(StepPage):
    def __init__(self, dock: "WorkflowWidget", entry: Entry) -> None:
        super().__init__(dock, entry)
        widget = self.widget
        widget.sources = lambda: dock.browser.sources
        widget.run_settler = self._settler
        widget.teaching.folder = lambda: dock.required().path / MODELS_FOLDER
        widget.teaching.changed.connect(partial(dock.bar.attempt, self._record_model))

    def reset(self) -> None:
        super().reset()
        self.widget.teaching.reset()
        self.widget.show_diameter(None)

    def fill(self) -> None:
        super().fill()
        self.widget.teaching.show_state()
        if not self._dock.browser.loading.busy:
            self.follow_browser()

    def follow_browser(self) -> None:
        """Apply the form's limits to the picks that show, or pick anew if the model is another."""
        run, widget = self._dock.required(), self.widget
        if self._dock.browser.view.image is None:
            return
        folder, model = run.path / self.entry.folder, widget.teaching.model_path
        stored = stored_section(folder, "inputs").get("model")
        if stored != (model and [relative_path(model, run.path)]):
            widget.start()
            return
        picks, limits = self._dock.browser.view.picks, widget.form.parameters().limits
        if limits != picks.table.limits:
            picks.table.limits = limits
            picks.refresh()
        is_blank = "diameter" not in widget.form.values()
        estimated = stored_estimates(folder).get("diameter") if is_blank else None
        if estimated != widget.estimated:  # a new layer for each micrograph would slow stepping
            widget.show_diameter(estimated)

    def _settler(self, parameters: Parameters) -> Any:
        """What finds, on any thread, the diameter that Run on all would use."""
        plan, entry = self._planned(parameters)
        return lambda _, progress: settled_parameters(plan.job(entry), progress)

    def _record_model(self) -> None:
        run = self._dock.required()
        entry = run.recipe.get(self._name)
        if entry and self.widget.teaching.model_path is None:  # it may be an earlier step's
            bindings = {name: it for name, it in entry.bindings.items() if name != "model"}
            run.set_entry(replace(entry, bindings=bindings))
        self.record(self.widget.form.parameters())
        self._dock.bar.say("Each micrograph is picked anew as it shows. Run on all keeps that.")
