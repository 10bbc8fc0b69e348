"""Plots that the viewer and the report share. Each draws on matplotlib axes."""

from typing import Any

import numpy as np

from napari_spem.algorithms.maps.resolution import GOLD_STANDARD

BLUE, ORANGE, GREY = "#56b4e9", "#e69f00", "#909090"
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


def draw_fsc(axes: Any, curves: dict[str, np.ndarray], box_width: float, nyquist: float) -> None:
    """A value for each shell of a box that is so many Å wide, on an axis up to `nyquist` in 1/Å."""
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
