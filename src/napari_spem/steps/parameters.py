"""The base of every step's parameters. Forms, flags and reference docs all derive from these."""

from collections.abc import Callable
from difflib import get_close_matches
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from napari_spem.data import Image
from napari_spem.errors import InputError
from napari_spem.tables import numbers

UNKNOWN_PIXEL_SIZE = "the pixel size is unknown; give it in Å (--pixel-size)"


def option(
    title: str, description: str, *, basic: bool = False, when: str = "", **limits: Any
) -> Any:
    """Describe a field. A form shows `basic` ones first, and one with `when="a=b|c"` only then."""
    extra: dict[str, Any] = {"basic": basic, "when": when}
    return Field(title=title, description=description, json_schema_extra=extra, **limits)


Diameter = Annotated[
    float,
    option("Diameter (Å)", "The particle's longest dimension, in Å.", basic=True, gt=0, le=1e5),
]
PixelSize = Annotated[
    float | None,
    option(
        "Pixel size (Å)", "Å per pixel, in place of the file's own.", basic=True, ge=0.05, le=1e5
    ),
]
Polarity = Annotated[
    Literal["dark", "bright"],
    option("Particles are", "Protein is dark in cryo-EM and bright in negative stain."),
]
Seed = Annotated[int, option("Seed", "The same seed gives the same result.", ge=0, le=2**31 - 1)]


class Parameters(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def checked(cls, **values: Any) -> Self:
        """Build the model, or raise `InputError` with one line."""
        try:
            return cls(**values)
        except ValidationError as error:
            raise InputError(explain(error.errors(), list(cls.model_fields))) from None

    def uses(self, name: str) -> bool:
        """Whether that option has any effect, given the others."""
        return holds(condition_of(type(self).model_fields[name]), partial(getattr, self))


def explain(faults: list[ErrorDetails], known: list[str]) -> str:
    """The first fault as one plain line. A misspelt name comes before the one that it lacks."""
    fault = min(faults, key=lambda fault: fault["type"] != "extra_forbidden")
    name = str(fault["loc"][0]) if fault["loc"] else ""
    if fault["type"] == "extra_forbidden":
        return no_such("option", name, known)
    if fault["type"] == "missing" or fault["input"] is None:
        return f"{name.replace('_', ' ')} is needed"
    if fault["type"] == "value_error":
        return str(fault["ctx"]["error"])
    return f"{fault['msg'].replace('Input', name.replace('_', ' '), 1)}, not {fault['input']!r}"


def no_such(kind: str, name: str, known: list[str]) -> str:
    guesses = get_close_matches(name, known, 1)
    return f"there is no {kind} {name}" + (f"; did you mean {guesses[0]}?" if guesses else "")


def as_text(value: Any) -> str:
    """A parameter's value as a person would type it."""
    return "" if value is None else str(value).removesuffix(".0")


def condition_of(field: FieldInfo) -> str:
    """An option's `when`: the other option that decides whether this one counts."""
    extra: Any = field.json_schema_extra
    return extra["when"]


def known_pixel_size(image: Image, given: float | None) -> float:
    """The size that the person gave, or else the image's own. It is never guessed."""
    if size := given or image.pixel_size:
        return size
    raise InputError(f"{image.name}: {UNKNOWN_PIXEL_SIZE}")


def known_pixel_sizes(rows: pd.DataFrame, source: str) -> np.ndarray:
    """(n,) of particles' rows that carry their optics."""
    sizes = numbers(rows, "rlnImagePixelSize", source)
    if not (sizes > 0).all():
        raise InputError(f"{source}: {UNKNOWN_PIXEL_SIZE}")
    return sizes


def holds(condition: str, value_of: Callable[[str], Any]) -> bool:
    """Whether a `when`, such as "a=b|c", is met. An empty one always is."""
    other, _, values = condition.partition("=")
    return not other or value_of(other) in values.split("|")
