"""Finding, among files, the micrographs and picks that teach the picker."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from napari_spem.algorithms.picking.teaching import MOST_LESSONS
from napari_spem.data import PICK_LABELS, Particles, Picks
from napari_spem.errors import InputError
from napari_spem.io.files import absolute, exists
from napari_spem.io.identity import digest_of
from napari_spem.io.labels import NAME, X
from napari_spem.io.locating import locate_one
from napari_spem.io.pick_files import PickFiles
from napari_spem.io.picks import read_picks
from napari_spem.io.sources import Source, find_micrographs
from napari_spem.io.star import write_rows
from napari_spem.kinds.inputs import edits_path
from napari_spem.kinds.outputs import KEPT_FILE, PARTICLES_FILE
from napari_spem.steps.computing import spread
from napari_spem.steps.declaration import Gathered
from napari_spem.steps.edits import SAME_PLACE_PX, clear_of, marked


def gather_lessons(paths: Mapping[str, Sequence[Any]]) -> Gathered:
    """A few micrographs that have picks, and those picks, with the unwanted ones as `deleted`.

    Unwanted are those that a person deleted in the dock, and those of the rejected classes.
    """
    sources, (path,) = find_micrographs(paths["micrographs"]), paths["picks"]
    given, classified = (
        PickFiles(path, sources),
        path.with_name(PARTICLES_FILE) if path.name else path,
    )
    before = (
        PickFiles(classified, sources) if path.name == KEPT_FILE and exists(classified) else None
    )
    picked = [source for source in sources if given.has(source)]
    if not picked:
        raise InputError(f"{path}: has the picks of none of the {len(sources):,} micrographs")
    # Beside corrected picks, the picker's own would only teach it its mistakes.
    corrected = [source for source in picked if exists(edits_path(path, source.name))]
    corrected = [it for it in corrected if len(read_picks(edits_path(path, it.name)))]
    chosen: list[Source] = [*spread(corrected or picked)][:MOST_LESSONS]

    files, lessons = [], []
    for source in chosen:
        picks, own = given.read(source), given.files(source)
        if corrected:
            own.append(edits_path(path, source.name))
            edits = read_picks(own[-1]).table
            picks = _with_unwanted(picks, edits[marked(edits, "deleted")])
        elif before and before.has(source):
            own.append(classified)
            picks = _with_unwanted(
                picks, clear_of(before.read(source), picks.xy, SAME_PLACE_PX).table
            )
        files += [("micrographs", source.path), *(("picks", file) for file in own)]
        lessons.append(picks)
    values = {"micrographs": [source.read() for source in chosen], "picks": lessons}
    pixel_sizes = {"pixel sizes": digest_of([source.pixel_size for source in chosen])}
    return Gathered(values, list(dict.fromkeys(files)), pixel_sizes)


def lessons_of_classes(
    particles: Particles, kept: np.ndarray, sources: Sequence[Source] = ()
) -> dict[str, Any]:
    """As `gather_lessons` gives them, with (n,) `kept` particles wanted and the others not.

    Without `sources`, the micrographs are those that the particles name.
    """
    rows = particles.rows.assign(**{PICK_LABELS["deleted"]: ~kept})
    if NAME not in rows or X not in rows:
        raise InputError(f"{particles.name}: does not say where its particles were picked")
    if not sources:
        paths = {name: locate_one(name, Path(particles.name)) for name in rows[NAME].unique()}
        rows[NAME] = rows[NAME].map(lambda name: absolute(paths[name]).as_posix())
        sizes = rows.drop_duplicates(NAME).filter([NAME, "rlnMicrographPixelSize"])
        listed = (Source(Path(it[NAME]), it[NAME], it) for it in sizes.to_dict("records"))
        if not (sources := [it for it in listed if exists(it.path)]):
            first = next(iter(paths))
            raise InputError(f"{particles.name}: its micrographs, such as {first}, are not there")
    with TemporaryDirectory() as folder:
        write_rows(table := Path(folder, PARTICLES_FILE), "particles", rows)
        return gather_lessons({"micrographs": sources, "picks": [table]}).values


def _with_unwanted(picks: Picks, unwanted: pd.DataFrame) -> Picks:
    own = picks.table.assign(deleted=marked(picks.table, "deleted"))
    rows = pd.concat([own, unwanted.assign(deleted=True)], ignore_index=True)
    return replace(picks, table=rows)
