"""Pieces of a web page. Whatever a person has named stays text in them."""

import base64
from collections.abc import Callable
from html import escape
from io import BytesIO
from typing import Any

from matplotlib.figure import Figure

from napari_spem.previews import figures


def image(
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


def captioned(image: str, caption: str, style: str = "") -> str:
    return f'<figure class="{style}">{image}<figcaption>{escape(caption)}</figcaption></figure>'


def fault(message: object) -> str:
    return f'<p class="fault">{escape(str(message))}</p>'
