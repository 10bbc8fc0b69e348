"""What a report shows of each kind of output."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from napari_spem.errors import InputError
from napari_spem.io.images import read_micrograph
from napari_spem.io.sources import Source, find_micrographs
from napari_spem.jobs.estimates import describe_estimates
from napari_spem.jobs.history import stored_estimates
from napari_spem.kinds import micrograph_outputs, outputs
from napari_spem.previews import figures, pictures
from napari_spem.previews.map_views import view_of_result, views_of
from napari_spem.steps import ctf
from napari_spem.steps.edits import without_deleted
from napari_spem.workflow.edits import read_with_edits, stored_junk
from napari_spem.workflow.history import stored_record
from napari_spem.workflow.html import captioned, fault, image
from napari_spem.workflow.measures import measures_of
from napari_spem.workflow.plan import Plan
from napari_spem.workflow.recipe import Entry


@dataclass(frozen=True)
class StoredResult:
    """The result that a section is about."""

    plan: Plan
    entry: Entry
    examples: list[Source]  # a few micrographs from across the data set

    @property
    def folder(self) -> Path:
        return self.plan.path / self.entry.folder

    @property
    def settings(self) -> dict[str, Any]:
        """Those that made it, whatever the recipe now says."""
        return stored_record(self.folder)["settings"]

    def read(self) -> Any:
        return self.plan.read_result(self.entry)


def _each(
    show: Callable[[StoredResult, Source], tuple[str, str]], stored: StoredResult
) -> Iterator[str]:
    """The step's own input for each of the examples, which another step may have filtered."""
    names, first = [it.name for it in stored.examples], stored.entry.step.inputs[0].name
    own = {it.name: it for it in find_micrographs(stored.plan.inputs(stored.entry)[first])}
    sources = [own[name] for name in names if name in own]
    yield f"<p>{len(sources)} micrographs from across the data set.</p>"
    for source in sources:
        try:
            picture, caption = show(stored, source)
            yield captioned(picture, f"{source.name}: {caption}".removesuffix(": "))
        except InputError as error:
            yield fault(error)


def _ctf_fit(stored: StoredResult, source: Source) -> tuple[str, str]:
    estimate = ctf.run(source.read(), ctf.CtfParameters.checked(**stored.settings))
    picture = pictures.Picture(estimate.picture(340))
    images = image("Spectrum", (3.5, 3.5), figures.draw_picture, picture, kind="jpeg")
    images += "<br>" + image("Profile", (3.5, 1.6), figures.draw_rings, estimate)
    defocus = (estimate.ctf.defocus_u + estimate.ctf.defocus_v) / 2e4
    return images, f"{defocus:.2f} µm, rings to {estimate.resolution:.1f} Å"


def _picks(stored: StoredResult, source: Source) -> tuple[str, str]:
    picks = without_deleted(read_with_edits(stored.folder, source.name))
    pixels = source.read().pixels
    picks = replace(picks, junk=stored_junk(stored.folder, source.name, pixels.shape))
    _, _, share = measures_of(picks)
    caption = f"{len(picks)} picks" + ("" if share is None else f", {share:.0f}% junk")
    return _micrograph("Picks", pixels, figures.draw_picks_and_junk, picks), caption


def _picks_and_estimates(stored: StoredResult) -> Iterator[str]:
    for line in describe_estimates(stored_estimates(stored.folder)):
        yield f"<p>{escape(line[0].upper() + line[1:])}.</p>"
    yield from _each(_picks, stored)


def _filtered(stored: StoredResult, source: Source) -> tuple[str, str]:
    pixels = read_micrograph(stored.folder / f"{source.name}.mrc").pixels
    return _micrograph("Micrograph", pixels, figures.draw_picture), ""


def _micrograph(name: str, pixels: Any, draw: Callable[..., None], *picks: Any) -> str:
    picture = pictures.picture_of_part(np.asarray(pixels), most_px=700)
    size = 3.5, 3.5 * np.clip(np.divide(*picture.grey.shape), 0.3, 2)
    return image(name, size, draw, picture, *picks, kind="jpeg")


def _particles(stored: StoredResult) -> Iterator[str]:
    particles = stored.read()
    box = particles.images.shape[-1]
    yield f"<p>{len(particles):,} particles, in {box} pixels of {particles.pixel_size:.3g} Å.</p>"
    picture = pictures.Picture(pictures.sheet_of_particles(particles, 20, 10))
    size = 7.0, 7 * np.divide(*picture.grey.shape)
    yield image("Particles", size, figures.draw_picture, picture, kind="jpeg")


def _classes(stored: StoredResult) -> Iterator[str]:
    classes = stored.read()
    rejected = stored.plan.review.rejected_among(stored.entry.name, classes.labels)
    averages = np.asarray(classes.averages.pixels)
    kept = np.isin(classes.labels, rejected, invert=True)
    yield f"<p>{kept.sum():,} of {len(kept):,} particles are kept.</p>"
    for at in np.argsort(-classes.table.spemParticleCount.to_numpy(), kind="stable"):
        picture = pictures.Picture(pictures.sheet(averages[at : at + 1]))
        tile = image(f"Class {at + 1}", (1.0, 1.0), figures.draw_picture, picture, kind="jpeg")
        yield captioned(tile, classes.captions[at], "rejected" if at + 1 in rejected else "")


def _poses(stored: StoredResult) -> Iterator[str]:
    particles = stored.read()
    yield f"<p>{len(particles):,} particles.</p>"
    views = views_of(particles, stored.settings.get("symmetry", "C1"))
    yield image("Views", (3.6, 2.4), figures.draw_views, views)


def _map(stored: StoredResult) -> Iterator[str]:
    result = stored.read()
    view = view_of_result(result, stored.settings.get("symmetry", "C1"))
    count = f"; {len(result.particles):,} particles" if hasattr(result, "particles") else ""
    yield f"<p>{escape(view.note)}{count}.</p>"
    picture = pictures.Picture(pictures.sums_and_sections(np.asarray(view.volume.pixels)))
    sections = image("Map", (3.6, 2.4), figures.draw_picture, picture, kind="jpeg")
    yield captioned(sections, "Sums along z, y and x, above the central sections")
    if view.curves:
        yield image("FSC", (3.6, 2.4), figures.draw_fsc, view.curves, view.volume)
    if view.views is not None:
        yield image("Views", (3.6, 2.4), figures.draw_views, view.views)


SECTIONS: dict[object, Callable[[StoredResult], Iterator[str]]] = {
    micrograph_outputs.DENOISED_IMAGES: partial(_each, _filtered),
    micrograph_outputs.CORRECTED_MICROGRAPHS: partial(_each, _filtered),
    micrograph_outputs.CTF_FITS: partial(_each, _ctf_fit),
    micrograph_outputs.PICKS_FILES: _picks_and_estimates,
    micrograph_outputs.PARTICLE_STACKS: _particles,
    outputs.STACK: _particles,
    outputs.CLASSES: _classes,
    outputs.POSES: _poses,
    **dict.fromkeys(
        [outputs.FIRST_MAP, outputs.MAPS, outputs.REFINED_MAPS, outputs.SHARPENED_MAP], _map
    ),
}
