"""One micrograph's candidates, their filters, and a person's edits, with undo. No napari here."""

from collections import deque
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from napari_spem.data import ELLIPSE_COLUMNS, Junk, Picks
from napari_spem.steps.edits import clear_of, marked, with_edits
from napari_spem.steps.junk import is_hidden, off_junk
from napari_spem.steps.pick_parameters import EllipseLimits

MOST_UNDO_STEPS = 200
_BOOKKEEPING = ["deleted", "needs_outline"]
_State = tuple[pd.DataFrame, float, Junk | None]  # the rows, the threshold and the junk
_OUTLINE_COLUMNS = ["score", *ELLIPSE_COLUMNS, "view"]


class PickTable:
    """Rows are indexed by an ID that is never used twice.

    A row placed or changed by hand passes any threshold, limits and junk. A deleted row stays,
    unseen, so that picking again does not bring that particle back.
    """

    def __init__(self, picks: Picks, threshold: float = -np.inf) -> None:
        self.pixel_size, self.threshold = picks.pixel_size, threshold
        self.junk, self.limits = picks.junk, EllipseLimits()
        self._next_id = 0
        self._rows = self._first_rows = self._new_rows(picks.table)
        self._undo: deque[_State] = deque(maxlen=MOST_UNDO_STEPS)
        self._redo: deque[_State] = deque()

    @classmethod
    def all_by_hand(cls, picks: Picks) -> "PickTable":
        """Each has a deleted twin, which marks where it began if it is moved."""
        twins = picks.table.assign(by_hand=False, deleted=True)
        rows = pd.concat([picks.table.assign(by_hand=True, deleted=False), twins])
        return cls(Picks.from_columns(rows, picks.pixel_size))

    @property
    def shown(self) -> pd.DataFrame:
        rows = self._filtered(self.limits)
        return rows[~is_hidden(rows, self.junk)]

    @property
    def before_limits(self) -> pd.DataFrame:
        """What would show with no limits on the ellipses."""
        rows = self._filtered(EllipseLimits())
        return rows[~is_hidden(rows, self.junk)]

    @property
    def picks(self) -> Picks:
        """Those that show. Their `junk` has those that it hides."""
        return off_junk(Picks.from_columns(self._filtered(self.limits), self.pixel_size), self.junk)

    @property
    def picks_to_store(self) -> Picks:
        """`picks`, for the file that the table began with.

        Until it is picked again, the threshold and limits are a preview, and drop no stored pick.
        """
        if not _same_candidates(self._rows, self._first_rows):
            return self.picks
        rows = self._rows[~self._rows.deleted].drop(columns=_BOOKKEEPING)
        return off_junk(Picks.from_columns(rows, self.pixel_size), self.junk)

    @property
    def lesson(self) -> Picks:
        """Those that show, and those that were deleted, as `steps.train` takes them."""
        rows = self._rows[self._rows.index.isin(self.shown.index) | self._rows.deleted]
        return Picks.from_columns(rows[["x", "y", "deleted"]], self.pixel_size)

    @property
    def painted(self) -> np.ndarray | None:
        return self.junk.painted if self.junk else None

    @property
    def edits(self) -> Picks:
        """As `steps.edits` has them."""
        rows = self._rows[self._rows.by_hand | self._rows.deleted]
        return Picks.from_columns(rows.drop(columns="needs_outline"), self.pixel_size)

    @property
    def scores(self) -> np.ndarray:
        """Of the rows that the threshold decides."""
        rows = self._rows
        is_decided = rows.by_hand | rows.deleted | is_hidden(rows, self.junk)
        return rows.score[~is_decided].dropna().to_numpy()

    @property
    def awaiting_outline(self) -> pd.DataFrame:
        return self._rows[self._rows.needs_outline & ~self._rows.deleted]

    @property
    def can_undo(self) -> bool:
        return bool(self._undo)

    @property
    def can_redo(self) -> bool:
        return bool(self._redo)

    def edit(self, deleted: Iterable[int], changed: pd.DataFrame, added: pd.DataFrame) -> None:
        """One step of undo. Rows given as `x` and `y` alone are then outlined afresh."""
        self._remember()
        rows = self._rows
        parts = [rows]
        rows.loc[list(deleted), "deleted"] = True
        if len(changed):
            old = rows.loc[changed.index]
            parts.append(self._new_rows(old[~old.by_hand]).assign(deleted=True))
            rows.loc[changed.index, changed.columns] = changed
            rows.loc[changed.index, ["by_hand", "needs_outline"]] = True, "view" not in changed
        if len(added):
            new = self._new_rows(Picks.from_columns(added, None).table)
            parts.append(new.assign(by_hand=True, needs_outline="view" not in added))
        self._rows = pd.concat(parts)

    def paint(self, pixels: np.ndarray) -> None:
        """Make the junk mask those pixels, as one step of undo."""
        assert self.junk
        changes = pixels.astype(np.int8) - self.junk.mask.pixels
        self.set_painting(
            changes if self.painted is None else np.where(changes, changes, self.painted)
        )

    def set_painting(self, painted: np.ndarray) -> None:
        """One step of undo."""
        assert self.junk
        junk = self.junk.with_painting(painted, "the micrograph")
        self._remember()
        self.junk = junk

    def replace_candidates(self, candidates: Picks, threshold: float, clearance_px: float) -> None:
        """Take a new picking, except within `clearance_px` of what a person placed or deleted."""
        self._remember()
        edited = self._rows[self._rows.by_hand | self._rows.deleted]
        clear = clear_of(candidates, edited[["x", "y"]].to_numpy(float), clearance_px)
        if self.pixel_size and candidates.pixel_size:
            ratio = candidates.pixel_size / self.pixel_size
            edited = edited.assign(
                major_axis=edited.major_axis * ratio, minor_axis=edited.minor_axis * ratio
            )
        self._rows = pd.concat([self._new_rows(clear.table), edited])
        self.pixel_size, self.threshold = candidates.pixel_size, threshold
        if candidates.junk:
            self.junk = replace(candidates.junk, painted=self.painted)

    def restore(self, edits: Picks, clearance_px: float, merge: bool) -> None:
        """Take up earlier `edits`, as one step of undo. They replace its own, unless `merge`."""
        self._remember()
        if merge:
            own = clear_of(self.edits, edits.xy, clearance_px)
            edits = Picks.from_columns(pd.concat([own.table, edits.table]), edits.pixel_size)
        present = Picks.from_columns(self._rows.drop(columns="needs_outline"), self.pixel_size)
        self._rows = self._new_rows(with_edits(present, edits, clearance_px).table)

    def set_outlines(self, outlined: Picks, ids: pd.Index, undoable: bool = False) -> None:
        """Store the ellipses of those rows, unless they have moved since they were measured."""
        if undoable:
            self._remember()
        new = outlined.table.set_axis(ids)
        new = new[(self._rows.reindex(ids)[["x", "y"]] == new[["x", "y"]]).all(axis=1)]
        self._rows.loc[new.index, _OUTLINE_COLUMNS] = new[_OUTLINE_COLUMNS]
        self._rows.loc[new.index, "needs_outline"] = False
        self.pixel_size = outlined.pixel_size

    def undo(self) -> None:
        self._step(self._undo, self._redo)

    def redo(self) -> None:
        self._step(self._redo, self._undo)

    def _filtered(self, limits: EllipseLimits) -> pd.DataFrame:
        rows = self._rows
        passes = ~(rows.score.to_numpy() < self.threshold) & limits.passes(rows)
        kept = (rows.by_hand.to_numpy() | passes) & ~rows.deleted.to_numpy()
        return rows[kept].drop(columns=_BOOKKEEPING)

    def _step(self, source: deque[_State], sink: deque[_State]) -> None:
        if source:
            sink.append((self._rows, self.threshold, self.junk))
            rows, threshold, self.junk = source.pop()
            # Another picking has scores of its own; an edit leaves the slider where it is.
            if not _same_candidates(rows, self._rows):
                self.threshold = threshold
            self._rows = rows

    def _remember(self) -> None:
        self._undo.append((self._rows, self.threshold, self.junk))
        self._redo.clear()
        self._rows = self._rows.copy()

    def _new_rows(self, rows: pd.DataFrame) -> pd.DataFrame:
        first, self._next_id = self._next_id, self._next_id + len(rows)
        marks = {name: marked(rows, name) for name in ("by_hand", "deleted")}
        rows = rows.assign(**marks, needs_outline=False)
        return rows.set_axis(np.arange(first, self._next_id))


def _same_candidates(first: pd.DataFrame, second: pd.DataFrame) -> bool:
    return bool(first.index[~(first.by_hand | first.deleted)].isin(second.index).all())
