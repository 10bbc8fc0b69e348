"""A run's micrographs, their measures and verdicts, and which one is on screen. No widgets here."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd
from qtpy.QtCore import QObject, Signal

from napari_spem.data import Picks
from napari_spem.errors import InputError
from napari_spem.io.sources import Source
from napari_spem.plugin.tasks import Task
from napari_spem.plugin.workflow.micrograph_view import MicrographView, PicksHome, Prefetcher, load
from napari_spem.steps.edits import without_deleted
from napari_spem.steps.pick_parameters import PickParameters
from napari_spem.steps.select import SelectParameters
from napari_spem.sweeps.inputs import Subject
from napari_spem.workflow.edits import read_with_edits
from napari_spem.workflow.folder import RunFolder
from napari_spem.workflow.measures import (
    PICK_MEASURES,
    listed_measures,
    measures_of,
    spanning_defocus,
)
from napari_spem.workflow.plan import Plan
from napari_spem.workflow.recipe import Entry

_PREFETCHED = (0, 1, 2, -1)  # places from the present one
_SAMPLE = 3


class Browser(QObject):
    changed = Signal()  # the rows, their order, their measures or their verdicts
    moved = Signal()
    shown = Signal()  # the micrograph that it moved to is on screen
    failed = Signal(str)
    run: RunFolder

    def __init__(self, viewer: Any, parent: QObject) -> None:
        super().__init__(parent)
        self.sources: list[Source] = []
        self.measures, self.accepted = listed_measures([]), np.empty(0, bool)
        self.order, self.current = np.empty(0, int), -1  # indices into `sources`
        self.verdicts: dict[str, bool] = {}
        self._near: str | None = None  # the entry as of which picks and CTFs are shown
        self._sorting: tuple[str | None, bool] = None, False
        self.view, self._prefetcher = MicrographView(viewer, self._count), Prefetcher()
        self.loading, self.measuring = Task(self), Task(self)
        self.loading.failed.connect(self._show_nothing)
        self.measuring.failed.connect(self.failed)

    @property
    def place(self) -> int:
        return int(np.argmax(self.order == self.current))

    @property
    def plan(self) -> Plan:
        return self.run.plan(self.sources)

    @property
    def selection(self) -> Entry:
        """The recipe's entry that has the thresholds, or else the one that would."""
        selections = (it for it in self.run.recipe.entries if it.key == "select")
        return next(selections, Entry("select", "select"))

    def show_as_of(self, name: str | None) -> None:
        """Show the picks and CTFs that this entry of the recipe makes or takes."""
        plan, before, self._near = self.plan, self._near, name
        if any(folder(name) != folder(before) for folder in (plan.picks_folder, plan.fits_folder)):
            self.reload()

    def open(self, run: RunFolder, sources: Sequence[Source]) -> None:
        self.run, self.sources, self.current, self._near = run, [], -1, None
        self.measures = listed_measures([])
        self.loading.cancel()
        self.view.clear()
        self.show_list(sources)

    def show_list(self, sources: Sequence[Source]) -> None:
        """Stay on the same micrograph. The files of the run are then measured in the background."""
        shown, self.sources = self.sources[self.current : self.current + 1], [*sources]
        self.current = self.sources.index(shown[0]) if shown and shown[0] in self.sources else -1
        listed = listed_measures(sources)
        self._take(self.measures.reindex(listed.index).fillna(listed))
        if self.current < 0 and sources:
            self.go_to(int(self.order[0]))
        self.measuring.start(partial(self.plan.measures, self._near), self._take)

    def reload(self) -> None:
        """After a step has written new results."""
        self.show_list(self.sources)
        if self.sources:
            self.go_to(self.current)

    def go_to(self, index: int) -> None:
        self.current, source = index, self.sources[index]
        near = self.order[np.add(self.place, _PREFETCHED) % len(self.order)]
        future = self._prefetcher.want([self.sources[it] for it in near])
        plan, near, picked_with = self.plan, self._near, None
        if (entry := plan.nearest("pick", near)).name in plan.recipe.names:
            with suppress(InputError):
                picked_with = cast(PickParameters, plan.settled_parameters(entry)).outlining
        home = PicksHome(self.run, plan.picks_folder(near), picked_with)

        def show(loaded: Any) -> None:
            self.view.show(home, source, loaded)
            self.shown.emit()

        self.loading.start(lambda _: load(plan, near, source, future), show)
        self.moved.emit()

    def step(self, places: int) -> None:
        if self.sources and 0 <= self.place + places < len(self.order):
            self.go_to(int(self.order[self.place + places]))

    def judge(self, accept: bool | None, indices: Sequence[int] | None = None) -> None:
        """Those micrographs, or else this one and then on. None leaves it to the thresholds."""
        if not self.sources:
            return
        names = {self.sources[it].name for it in ([self.current] if indices is None else indices)}
        self._saving(
            lambda: self.run.change_review(lambda it: it.judge(self.sources, names, accept))
        )
        if indices is None:
            self.step(1)

    def set_thresholds(self, thresholds: SelectParameters) -> None:
        options = thresholds.model_dump(exclude_none=True)
        if self.sources and options != self.selection.options:
            self._saving(partial(self.run.set_entry, replace(self.selection, options=options)))

    def sort(self, measure: str | None, descending: bool) -> None:
        """None is by name. What has not been measured comes last."""
        self._sorting = measure, descending
        self._take(self.measures)

    def sample(self) -> list[Subject]:
        """A few accepted micrographs from across the defocus range, with their picks."""
        rows = np.flatnonzero(self.accepted)
        if not len(rows):
            raise InputError("accept at least one micrograph")
        chosen = rows[spanning_defocus(self.measures.iloc[rows], _SAMPLE)]
        return [self._subject(self.sources[it]) for it in chosen]

    def _subject(self, source: Source) -> Subject:
        plan, near = self.plan, self._near
        picks = without_deleted(read_with_edits(plan.picks_folder(near), source.name))
        return Subject(plan.micrograph(source, near), picks=picks)

    def _judge_all(self) -> None:
        plan = self.plan
        self.accepted, self.verdicts = plan.accepted(self.measures), plan.verdicts

    def _take(self, measures: pd.DataFrame) -> None:
        self.measures = measures
        self._judge_all()
        measure, descending = self._sorting
        keys = measures[measure].to_numpy() if measure else np.arange(len(measures))
        self.order = np.argsort(-keys if descending else keys, kind="stable")
        self.changed.emit()

    def _saving(self, save: Callable[[], None]) -> None:
        try:
            save()
        except InputError as error:
            self.failed.emit(str(error))
        self._judge_all()
        self.changed.emit()

    def _count(self, name: str, picks: Picks) -> None:
        self.measures.loc[name, PICK_MEASURES] = np.array(measures_of(picks), float)
        self._judge_all()
        self.changed.emit()

    def _show_nothing(self, message: str) -> None:
        """The last micrograph must not stay on screen under this one's name."""
        self.view.clear()
        self.failed.emit(message)
