"""Each micrograph's CTF, picks and junk as one table, without reading every file every time."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_spem.data import Picks
from napari_spem.errors import InputError
from napari_spem.io.files import replacing
from napari_spem.io.picks import read_picks
from napari_spem.io.sources import Source
from napari_spem.kinds.micrograph_outputs import read_fit
from napari_spem.runtime.progress import Progress, part_of, silent
from napari_spem.steps.select import MEASURES
from napari_spem.workflow.edits import stored_junk

_CACHE_NAME = ".spem-measures.json"
PICK_MEASURES = ["picks", "score", "junk"]
_CTF_LABELS = ["rlnDefocusU", "rlnDefocusV", "rlnCtfMaxResolution"]


def listed_measures(sources: Sequence[Source]) -> pd.DataFrame:
    """`MEASURES` by name, from the STAR file that listed the micrographs alone."""
    return _table(sources, {}, {})


def read_measures(
    sources: Sequence[Source], fits: Path, picks: Path, progress: Progress = silent
) -> pd.DataFrame:
    """With what the two folders have. A file that cannot be read counts as absent."""
    names = [source.name for source in sources]
    return _table(
        sources,
        _summaries(fits, names, _summarise_fit, part_of(progress, 0, 0.5)),
        _summaries(picks, names, partial(_summarise_picks, picks), part_of(progress, 0.5, 1)),
    )


def measures_of(picks: Picks) -> list[Any]:
    """`PICK_MEASURES`. Without a junk mask its share is unknown, which is not 0."""
    share = 100 * picks.junk.mask.share if picks.junk and picks.junk.is_known else None
    return [len(picks), float(picks.table.score.mean()), share]


def spanning_defocus(measures: pd.DataFrame, count: int) -> list[int]:
    """Rows from the lowest defocus to the highest, or else from first to last."""
    known = np.flatnonzero(measures.defocus.notna())
    order = known[np.argsort(measures.defocus.to_numpy()[known])]
    if not len(order):
        order = np.arange(len(measures))
    places = np.linspace(0, len(order) - 1, min(count, len(order)))
    return order[places.round().astype(int)].tolist()


def _table(
    sources: Sequence[Source], fits: Mapping[str, Any], picks: Mapping[str, Any]
) -> pd.DataFrame:
    ctfs = [fits.get(it.name) or [it.row.get(label) for label in _CTF_LABELS] for it in sources]
    u, v, resolution = (
        pd.to_numeric(column, errors="coerce").to_numpy(float)
        for _, column in pd.DataFrame(ctfs, columns=_CTF_LABELS).items()
    )
    # A summary that an earlier version kept has fewer.
    count = len(PICK_MEASURES)
    of_picks = np.array(
        [[*picks.get(it.name, []), *[None] * count][:count] for it in sources], float
    )
    values = np.c_[(u + v) / 2, abs(u - v), resolution, of_picks.reshape(-1, count)]
    return pd.DataFrame(values, [source.name for source in sources], list(MEASURES))


def _summaries(
    folder: Path, names: list[str], summarise: Callable[[Path], list[Any]], progress: Progress
) -> dict[str, list[Any]]:
    if not folder.is_dir():
        return {}
    cache: dict[str, Any] = {}  # by name: the file's stamp, and its summary
    with suppress(OSError, ValueError):
        cache = json.loads((folder / _CACHE_NAME).read_bytes())
    summaries = {}
    changed = False
    for done, name in enumerate(names):
        progress(done, len(names))
        path = folder / f"{name}.star"
        with suppress(OSError, InputError):
            status = path.stat()
            stamp = [status.st_size, status.st_mtime_ns]
            cached_stamp, summary = cache.get(name, (None, None))
            if cached_stamp != stamp:
                summary = summarise(path)
                cache[name] = stamp, summary
                changed = True
            summaries[name] = summary
    if changed:
        with suppress(InputError), replacing(folder / _CACHE_NAME) as scratch:
            scratch.write_bytes(json.dumps(cache).encode())
    return summaries


def _summarise_fit(path: Path) -> list[Any]:
    return list(map(read_fit(path).get, _CTF_LABELS))


def _summarise_picks(folder: Path, path: Path) -> list[Any]:
    """Whatever changes the junk writes the picks afterwards, so their stamp stands for both."""
    picks, name = read_picks(path), path.relative_to(folder).as_posix().removesuffix(".star")
    with suppress(InputError):
        picks = replace(picks, junk=stored_junk(folder, name))
    return measures_of(picks)
