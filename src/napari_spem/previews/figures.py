"""Plots that the viewer and the report share. Each draws on matplotlib axes."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba

from napari_spem.algorithms.maps.resolution import GOLD_STANDARD
from napari_spem.data import Picks, Volume
from napari_spem.previews.pictures import Picture, outlines
from napari_spem.steps.ctf import CtfEstimate
from napari_spem.steps.parameters import as_text

BLUE, ORANGE, GREY = "#56b4e9", "#e69f00", "#909090"
GAINED, LOST = "#00e676", "#ff5252"
FONT_POINTS = 8
_MOST_DOTS = 12


def clear(axes: Any, x_label: str, y_label: str) -> None:
    """In greys that suit both dark and light backgrounds."""
    axes.clear()
    axes.set_facecolor("none")
    axes.spines[:].set_color(GREY)
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(which="both", colors=GREY, labelsize=FONT_POINTS)
    axes.set_xlabel(x_label, color=GREY, fontsize=FONT_POINTS)
    axes.set_ylabel(y_label, color=GREY, fontsize=FONT_POINTS)


def draw_curves(
    axes: Any,
    x_label: str,
    y_label: str,
    curves: dict[str, tuple[np.ndarray, np.ndarray]],
    logarithmic: bool = False,
) -> None:
    """One or two named (x, y) curves: data, and then its model or its noise."""
    clear(axes, x_label, y_label)
    draw = axes.loglog if logarithmic else axes.plot
    for (name, (x, y)), colour in zip(curves.items(), (BLUE, ORANGE), strict=False):
        draw(x, y, ".-" if len(x) <= _MOST_DOTS else "-", color=colour, label=name, linewidth=1)
    axes.legend(frameon=False, labelcolor=GREY, fontsize=FONT_POINTS)


def label_as_resolution(axes: Any, highest: float) -> None:
    """Mark an axis of frequencies up to `highest`, in 1/Å, with round resolutions."""
    ticks: list[float] = []
    for resolution in 80, 50, 30, 20, 15, 12, 10, 8, 6, 5, 4, 3.5, 3, 2.5, 2:
        if (ticks[-1] if ticks else 0) + highest / 9 < 1 / resolution <= highest:
            ticks.append(1 / resolution)
    axes.set_xticks(ticks, [f"{1 / tick:.2g}" for tick in ticks])


def draw_rings(axes: Any, estimate: CtfEstimate) -> None:
    fit = estimate.fit
    k = fit.frequencies[shown := fit.frequencies <= estimate.shown_to]
    curves = {"spectrum": (k, fit.observed[shown]), "fit": (k, fit.model[shown])}
    draw_curves(axes, "Resolution (Å)", "Rings", curves)
    axes.set(ylim=np.array([-1.4, 1.4]) * fit.model.max(), yticks=[])
    label_as_resolution(axes, estimate.shown_to)


def draw_histogram(axes: Any, label: str, values: np.ndarray, accepted: np.ndarray) -> None:
    clear(axes, label, "Micrographs")
    parts = [values[np.isfinite(values) & rows] for rows in (accepted, ~accepted)]
    axes.hist(parts, 20, stacked=True, color=[BLUE, GREY])
    axes.locator_params(nbins=3, integer=label == "Picks")


def draw_picture(
    axes: Any,
    picture: Picture,
    picks: Picks | None = None,
    gained: np.ndarray | None = None,
    lost: Picks | None = None,
) -> None:
    axes.imshow(picture.grey, "gray", vmin=0, vmax=1, extent=picture.extent)
    axes.set_axis_off()
    axes.set_autoscale_on(False)
    if picks is not None:
        colours = BLUE if gained is None else np.where(gained, GAINED, BLUE)
        axes.add_collection(
            PolyCollection(
                list(outlines(picks)), facecolors="none", edgecolors=colours, linewidths=0.7
            )
        )
    if lost is not None:
        axes.plot(*lost.xy.T, "x", color=LOST, markersize=4)


def draw_picks_and_junk(axes: Any, picture: Picture, picks: Picks) -> None:
    """The junk is a red tint."""
    draw_picture(axes, picture, picks)
    if picks.junk:
        mask = picks.junk.mask
        tint = np.where(mask.pixels[..., None], to_rgba(LOST, 0.3), 0)
        axes.imshow(tint, extent=Picture(mask.pixels, scale=mask.binning).extent)


def draw_sweep(axes: Any, table: pd.DataFrame, names: list[str], measure: str | None) -> None:
    """The measure against the last of the options, with a line for each value of the other."""
    clear(axes, names[-1].replace("_", " "), measure or "")
    if measure is None:
        return
    lines = table.groupby(names[0], sort=False) if names[1:] else [(None, table)]
    for value, rows in lines:
        x = rows[names[-1]] if rows[names[-1]].dtype.kind in "if" else rows[names[-1]].astype(str)
        axes.plot(x, rows[measure], ".-", linewidth=1, label=f"{names[0]} {as_text(value)}")
    if names[1:]:
        axes.legend(frameon=False, labelcolor=GREY, fontsize=FONT_POINTS)


def draw_fsc(axes: Any, curves: dict[str, np.ndarray], volume: Volume) -> None:
    """A value for each shell of that map's box."""
    box_width = len(volume.pixels) * (volume.pixel_size or 1)
    nyquist = len(volume.pixels) / 2 / box_width
    draw_curves(
        axes,
        "Resolution (Å)",
        "FSC",
        {name: (np.arange(len(y)) / box_width, y) for name, y in curves.items()},
    )
    axes.axhline(GOLD_STANDARD, color=GREY, linewidth=0.6, linestyle="--")
    label_as_resolution(axes, nyquist)
    axes.set(xlim=(0, nyquist), ylim=(-0.1, 1.05))


def draw_views(axes: Any, counts: np.ndarray) -> None:
    clear(axes, f"Rot (°); up to {counts.max():.0f} particles a patch", "Tilt (°)")
    axes.imshow(counts, "magma", vmin=0, aspect="auto", extent=(-180, 180, -1, 1))
    tilts = [0, 60, 90, 120, 180]
    axes.set_yticks(np.cos(np.radians(tilts)), tilts)
    axes.set_xticks(range(-180, 181, 90))
