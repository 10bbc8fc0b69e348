"""One micrograph of a run at a time, with its picks, in layers that are used again."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from napari_spem.data import Picks
from napari_spem.errors import InputError
from napari_spem.io.sources import Source
from napari_spem.jobs.history import is_run_folder
from napari_spem.plugin.images import DERIVED, METADATA, full_pixels, image_to_layer, show_scale_bar
from napari_spem.plugin.messages import report
from napari_spem.plugin.picks.layers import PickLayers
from napari_spem.plugin.picks.table import PickTable
from napari_spem.steps.segment import SegmentParameters
from napari_spem.workflow.edits import read_for_editing, save_edits
from napari_spem.workflow.folder import RunFolder
from napari_spem.workflow.plan import Plan


class Prefetcher:
    """Reads and bins the micrographs that are likely to be wanted next."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(1)
        self._futures: dict[Source, Future[Any]] = {}

    def want(self, sources: list[Source]) -> Future[Any]:
        """The layer data of the first. Any others that are not among these are dropped."""
        for source in self._futures.keys() - set(sources):
            self._futures.pop(source).cancel()
        for source in sources:
            known = self._futures.get(source)
            if known is None or (known.done() and known.exception()):
                self._futures[source] = self._pool.submit(_layer_data, source)
        return self._futures[sources[0]]


def _layer_data(source: Source) -> tuple[Any, dict[str, Any], str]:
    return image_to_layer(source.read())


def load(
    plan: Plan, near: str | None, source: Source, prefetched: Future[Any]
) -> tuple[Any, dict[str, Any]]:
    """A layer's data and options. The CTF is read now, as it may be newer than the pixels."""
    data, options, _ = prefetched.result()
    metadata = {METADATA: dict(plan.micrograph(source, near).metadata)}
    return data, options | {"name": source.name, "metadata": metadata}


@dataclass(frozen=True)
class PicksHome:
    """Where the picks that show come from, and where edits to them go."""

    run: RunFolder
    folder: Path
    parameters: SegmentParameters | None  # that they were picked with


class MicrographView:
    """A micrograph and its picks. Its layers are used again.

    A new layer takes longer to make than a micrograph does to read.
    """

    def __init__(self, viewer: Any, on_saved: Callable[[str, Picks], None]) -> None:
        self._viewer, self._on_saved = viewer, on_saved
        self.image: Any = None
        self.picks = PickLayers(PickTable(Picks.from_columns({}, None)), "")
        # Where to, and the edits and the painting that are there.
        self._saving: tuple[PicksHome, str, Picks, Any] | None = None
        self.picks.changed.connect(self._save)

    def show(self, home: PicksHome, source: Source, loaded: tuple[Any, dict[str, Any]]) -> None:
        """`loaded` is what `load` gave."""
        viewer, (data, options) = self._viewer, loaded
        if self._suits(data, options):
            image = self.image
            if image.name != source.name:
                self._remove_overlays()
            image.contrast_limits_range = image.contrast_limits = options["contrast_limits"]
            image.metadata, image.data, image.name = options["metadata"], data, source.name
        else:
            self.clear()
            self.image = viewer.add_image(data, **options)
            show_scale_bar(viewer)
            viewer.reset_view()
        self._show_picks(home, source)

    def _show_picks(self, home: PicksHome, source: Source) -> None:
        self._saving, table = None, PickTable(Picks.from_columns({}, None))
        try:
            shape = full_pixels(self.image).shape
            table = PickTable(read_for_editing(home.folder, source.name, shape))
            saving = home, source.name, table.edits, table.painted
        except InputError as error:
            report(f"{error}; edits to these picks will not be saved")
            saving = None
        self.picks.show_table(table, self.image, home.parameters)
        self._saving = saving
        if self.picks.points not in self._viewer.layers:
            self.picks.add_to(self._viewer)

    def clear(self) -> None:
        self._saving = None
        self._remove_overlays()
        for layer in self.image, *self.picks.all_layers:
            with suppress(ValueError):
                self._viewer.layers.remove(layer)
        self.image = None

    def _remove_overlays(self) -> None:
        """A picker's stage or a particle's box would pass for the next micrograph's."""
        for layer in [it for it in self._viewer.layers if DERIVED in it.metadata]:
            self._viewer.layers.remove(layer)

    def _suits(self, data: Any, options: dict[str, Any]) -> bool:
        layer, multiscale = self.image, options["multiscale"]
        return (
            layer in list(self._viewer.layers)
            and layer.multiscale == multiscale
            and layer.data.shape == (data[0] if multiscale else data).shape
            and tuple(layer.scale) == options.get("scale", (1, 1))
        )

    def _save(self) -> None:
        if self._saving is None:
            return
        (home, name, saved, saved_painting), edits = self._saving, self.picks.table.edits
        painted = self.picks.table.painted
        if edits.table.equals(saved.table) and painted is saved_painting:
            return
        picks = self.picks.table.picks_to_store
        try:
            if not is_run_folder(home.run.path):
                home.run.change_review(lambda _: None)
            save_edits(home.folder, name, edits, picks)
        except InputError as error:
            report(f"The edit was not saved: {error}")
            return
        self._saving = home, name, edits, painted
        self._on_saved(name, picks)
