"""Outlining the picks that a person places or moves, in the background."""

from collections.abc import Callable
from dataclasses import dataclass

from napari_spem.data import Micrograph, Picks
from napari_spem.plugin.messages import report
from napari_spem.plugin.picks.table import PickTable
from napari_spem.plugin.tasks import Task
from napari_spem.steps import segment
from napari_spem.steps.segment import Prepared, SegmentParameters


@dataclass
class _Source:
    micrograph: Micrograph
    parameters: SegmentParameters | None
    prepared: Prepared | None = None


class Outliner:
    def __init__(self, table: PickTable, on_outlined: Callable[[], None]) -> None:
        self._table, self._on_outlined = table, on_outlined
        self._source: _Source | None = None
        self.task = Task()
        self.task.failed.connect(report)

    def use(self, micrograph: Micrograph, parameters: SegmentParameters | None) -> None:
        """Without parameters, they are worked out from the ellipses that the table has."""
        self._source = _Source(micrograph, parameters)

    def update(self) -> None:
        rows, source = self._table.awaiting_outline, self._source
        if source is None or rows.empty:
            return
        waiting, known = Picks.from_columns(rows, None), self._table.picks

        def outline(_: object) -> Picks | None:
            if source.prepared is None:
                chosen = source.parameters or segment.parameters_like(source.micrograph, known)
                if chosen is None:
                    return None
                source.prepared = segment.prepare(source.micrograph, chosen)
            return segment.outline(source.prepared, waiting)

        def store(outlined: Picks | None) -> None:
            if outlined is not None:
                self._table.set_outlines(outlined, rows.index)
                self._on_outlined()

        self.task.start(outline, store)
