"""One micrograph of a run at a time, with its picks, in layers that are used again."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from napari_spem.batch.edits import read_with_edits, save_edits
from napari_spem.batch.sources import Source
from napari_spem.batch.workflow.folder import RunFolder
from napari_spem.data import Picks
from napari_spem.errors import InputError
from napari_spem.plugin.images import METADATA, image_to_layer, show_scale_bar
from napari_spem.plugin.messages import report
from napari_spem.plugin.picks.layers import PickLayers
from napari_spem.plugin.picks.table import PickTable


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
                self._futures[source] = self._pool.submit(
                    lambda it: image_to_layer(it.read()), source
                )
        return self._futures[sources[0]]


class Stage:
    """A new layer takes longer to make than a micrograph does to read."""

    def __init__(self, viewer: Any, on_saved: Any) -> None:
        self._viewer, self._on_saved = viewer, on_saved
        self.image: Any = None
        self.picks = PickLayers(PickTable(Picks.from_columns({}, None)), "")
        self.picks.points.name, self.picks.shapes.name = "picks", "ellipses"
        self._saving: tuple[RunFolder, str, Picks] | None = None  # where to, and what is there
        self.picks.changed.connect(self._save)

    def show(
        self, run: RunFolder, source: Source, layer_data: tuple[Any, dict[str, Any], str]
    ) -> None:
        viewer, (data, options, _) = self._viewer, layer_data
        options = options | {
            "name": source.name,
            "metadata": {METADATA: dict(run.micrograph(source).metadata)},
        }
        if self._suits(data, options):
            self.image.contrast_limits_range = options["contrast_limits"]
            self.image.contrast_limits = options["contrast_limits"]
            self.image.metadata, self.image.data, self.image.name = (
                options["metadata"],
                data,
                source.name,
            )
        else:
            self.clear()
            self.image = viewer.add_image(data, **options)
            show_scale_bar(viewer)
            viewer.reset_view()
        self.show_picks(run, source)

    def show_picks(self, run: RunFolder, source: Source) -> None:
        self._saving, table = None, PickTable(Picks.from_columns({}, None))
        try:
            table = PickTable(read_with_edits(run / "pick", source.name))
            saving = run, source.name, table.edits
        except InputError as error:
            report(f"{error}; edits to these picks will not be saved")
            saving = None
        self.picks.show_table(table, self.image, run.recipe.steps.get("pick"))
        self._saving = saving
        if self.picks.points not in self._viewer.layers:
            self.picks.add_to(self._viewer)

    def clear(self) -> None:
        self._saving = None
        for layer in self.image, *self.picks.layers:
            with suppress(ValueError):
                self._viewer.layers.remove(layer)
        self.image = None

    def _suits(self, data: Any, options: dict[str, Any]) -> bool:
        layer, shape = self.image, (data[0] if options["multiscale"] else data).shape
        if (
            layer is None
            or layer not in self._viewer.layers
            or layer.multiscale != options["multiscale"]
        ):
            return False
        return layer.data.shape == shape and tuple(layer.scale) == options.get("scale", (1, 1))

    def _save(self) -> None:
        if self._saving is None:
            return
        (run, name, saved), table = self._saving, self.picks.table
        if not table.edits.table.equals(saved.table):
            try:
                run.save_review(outdates="extract")
                save_edits(run / "pick", name, table.edits, table.picks)
                self._saving = run, name, table.edits
                self._on_saved(name, table.picks)
            except InputError as error:
                report(f"The edit was not saved: {error}")
