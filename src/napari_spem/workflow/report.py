"""One HTML page about a run, with its pictures inside it."""

import base64
from collections.abc import Callable, Iterator
from html import escape
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from napari_spem.errors import InputError
from napari_spem.io.files import read_text, replacing
from napari_spem.io.sources import Source
from napari_spem.jobs.edits import read_with_edits
from napari_spem.previews import figures, pictures
from napari_spem.previews.map_views import view_of_result
from napari_spem.runtime.progress import Progress, silent
from napari_spem.steps import ctf
from napari_spem.steps.edits import without_deleted
from napari_spem.steps.select import MEASURES
from napari_spem.workflow.folder import RECIPE_NAME, RunFolder
from napari_spem.workflow.measures import spanning_defocus
from napari_spem.workflow.results import read_result

_EXAMPLES, _MOST_LISTED = 6, 500
_STYLE = """
body {font: 15px/1.4 system-ui, sans-serif; color: #222; max-width: 1100px; margin: 2em auto}
h2 {border-bottom: 1px solid #ccc; margin-top: 1.6em} img {vertical-align: top; max-width: 100%}
figure {display: inline-block; margin: 0 8px 12px 0; vertical-align: top}
figcaption {font-size: 13px; color: #555; overflow-wrap: anywhere; width: 0; min-width: 100%}
.rejected img {opacity: 0.3} td, th {padding: 1px 10px; text-align: right} .fault {color: #b00}
"""


def page_path(out: Path) -> Path:
    """`out` itself if it names a page, and else `report.html` in that folder."""
    return out if out.suffix.lower() in (".html", ".htm") else out / "report.html"


def write_report(run: RunFolder, path: Path, progress: Progress = silent) -> None:
    """A part that cannot be read is named on the page, and the rest is still shown."""
    sources = run.sources()
    measures = run.measures(sources)
    examples = [sources[at] for at in spanning_defocus(measures, _EXAMPLES)]
    sections: dict[str, tuple[str | None, Iterator[str]]] = {
        "Micrographs": (None, _micrographs(measures, run.accepted(measures))),
        "CTF fits": ("ctf", _each(examples, lambda it: _ctf_fit(run, it))),
        "Picks": ("pick", _each(examples, lambda it: _overlay(run, it))),
        "Class averages": ("classify2d", _classes(run)),
        "First map": ("initial_model", _map(run, "initial_model")),
        "Refined map": ("refine", _map(run, "refine")),
        "Recipe": (None, _recipe(run)),
    }
    title = escape(run.path.absolute().name)
    parts = [f'<!DOCTYPE html><html lang="en"><meta charset="utf-8"><title>{title}</title>']
    parts += [f"<style>{_STYLE}</style><h1>{title}</h1><p>napari-spem {version('napari-spem')}"]
    for done, (heading, (step, section)) in enumerate(sections.items()):
        progress(done, len(sections))
        if step is None or (step in run.recipe.steps and run.has_run(step)):
            parts.append(f"<h2>{heading}</h2>")
            if step and not run.is_current(step):
                parts.append(_fault("An earlier step has run again since this one."))
            try:
                parts += section
            except InputError as error:
                parts.append(_fault(error))
    with replacing(path) as scratch:
        scratch.write_bytes("\n".join(parts).encode("utf-8", "replace"))


def _micrographs(measures: pd.DataFrame, accepted: np.ndarray) -> Iterator[str]:
    any_picked = measures.picks.notna().any()
    picks = f", with {measures.picks[accepted].sum():,.0f} picks" if any_picked else ""
    yield f"<p>{accepted.sum():,} of {len(measures):,} are accepted{picks}.</p>"
    for name, label in MEASURES.items():
        if measures[name].notna().any():
            values = measures[name].to_numpy()
            yield _image(label, (2.15, 1.7), figures.draw_histogram, label, values, accepted)
    listed = measures.assign(Verdict=np.where(accepted, "", "rejected")).rename(columns=MEASURES)
    listed = listed.iloc[np.argsort(accepted, kind="stable")[:_MOST_LISTED]]
    table = listed.to_html(border=0, float_format="{:.5g}".format, na_rep="–")
    yield f"<details><summary>{len(listed):,} of them, rejected first</summary>{table}</details>"


def _each(examples: list[Source], show: Callable[[Source], tuple[str, str]]) -> Iterator[str]:
    yield f"<p>{len(examples)} micrographs from across the data set.</p>"
    for source in examples:
        try:
            image, caption = show(source)
            yield _figure(image, f"{source.name}: {caption}")
        except InputError as error:
            yield _fault(error)


def _ctf_fit(run: RunFolder, source: Source) -> tuple[str, str]:
    estimate = ctf.run(source.read(), run.recipe.steps["ctf"])
    picture = pictures.Picture(estimate.picture(340))
    images = _image("Spectrum", (3.5, 3.5), figures.draw_picture, picture, kind="jpeg")
    images += "<br>" + _image("Profile", (3.5, 1.6), figures.draw_rings, estimate)
    defocus = (estimate.ctf.defocus_u + estimate.ctf.defocus_v) / 2e4
    return images, f"{defocus:.2f} µm, rings to {estimate.resolution:.1f} Å"


def _overlay(run: RunFolder, source: Source) -> tuple[str, str]:
    picks = without_deleted(read_with_edits(run / "pick", source.name))
    picture = pictures.picture_of_part(np.asarray(source.read().pixels), most_px=700)
    size = 3.5, 3.5 * np.clip(np.divide(*picture.grey.shape), 0.3, 2)
    image = _image("Picks", size, figures.draw_picture, picture, picks, kind="jpeg")
    return image, f"{len(picks)} picks"


def _classes(run: RunFolder) -> Iterator[str]:
    classes: Any = read_result(run, "classify2d")
    rejected = run.review.rejected_among(classes.labels)
    images = np.asarray(classes.averages.pixels)
    kept = np.isin(classes.labels, rejected, invert=True)
    yield f"<p>{kept.sum():,} of {len(kept):,} particles are kept.</p>"
    for at in np.argsort(-classes.table.spemParticleCount.to_numpy(), kind="stable"):
        picture = pictures.Picture(pictures.sheet(images[at : at + 1]))
        image = _image(f"Class {at + 1}", (1.0, 1.0), figures.draw_picture, picture, kind="jpeg")
        yield _figure(image, classes.captions[at], "rejected" if at + 1 in rejected else "")


def _map(run: RunFolder, step: str) -> Iterator[str]:
    result: Any = read_result(run, step)
    view = view_of_result(result, run.recipe.steps[step].symmetry)
    voxels = np.asarray(view.volume.pixels)
    yield f"<p>{escape(view.note)}; {len(result.particles):,} particles.</p>"
    picture = pictures.Picture(pictures.sums_and_sections(voxels))
    image = _image("Map", (3.6, 2.4), figures.draw_picture, picture, kind="jpeg")
    yield _figure(image, "Sums along z, y and x, above the central sections")
    if view.curves:
        yield _image("FSC", (3.6, 2.4), figures.draw_fsc, view.curves, view.volume)
    yield _image("Views", (3.6, 2.4), figures.draw_views, view.views)


def _recipe(run: RunFolder) -> Iterator[str]:
    yield f"<pre>{escape(read_text(run.path / RECIPE_NAME))}</pre>" if run.recipe.steps else "None."


def _image(
    name: str, inches: tuple[float, float], draw: Callable[..., None], *data: Any, kind: str = "png"
) -> str:
    figure = Figure(inches, dpi=200)
    if draw is figures.draw_picture:
        draw(figure.add_axes((0, 0, 1, 1)), *data)
    else:
        figure.set_layout_engine("constrained")
        draw(figure.add_subplot(), *data)
    file = BytesIO()
    figure.savefig(file, format=kind)
    source = f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
    return f'<img alt="{escape(name)}" width="{100 * inches[0]:.0f}" src="{source}">'


def _figure(image: str, caption: str, style: str = "") -> str:
    return f'<figure class="{style}">{image}<figcaption>{escape(caption)}</figcaption></figure>'


def _fault(message: object) -> str:
    return f'<p class="fault">{escape(str(message))}</p>'
