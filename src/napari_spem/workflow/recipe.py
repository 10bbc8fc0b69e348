"""Recipes: the parameters of each step, in a file that suits any micrographs."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from napari_spem.errors import InputError
from napari_spem.io.files import absolute
from napari_spem.io.toml import read_toml, write_toml
from napari_spem.steps.classify2d import Classify2dParameters
from napari_spem.steps.ctf import CtfParameters
from napari_spem.steps.extract import ExtractParameters
from napari_spem.steps.parameters import Parameters, no_such
from napari_spem.steps.pick import PickParameters
from napari_spem.steps.refine import InitialModelParameters, RefineParameters
from napari_spem.steps.select import SelectParameters

VERSION = 1
STEPS: dict[str, type[Parameters]] = {
    "ctf": CtfParameters,
    "pick": PickParameters,
    "select": SelectParameters,
    "extract": ExtractParameters,
    "classify2d": Classify2dParameters,
    "initial_model": InitialModelParameters,
    "refine": RefineParameters,
}
_NEEDS = {"extract": "pick"} | dict.fromkeys(["classify2d", "initial_model", "refine"], "extract")
_MAPS = ("reference", "mask")  # keys of [refine] that are its inputs, not its parameters


@dataclass(frozen=True)
class Recipe:
    steps: dict[str, Any] = field(default_factory=dict)  # by name, the `Parameters` of `STEPS`
    reference: Path | None = None  # for refinement, in place of the first map
    mask: Path | None = None

    def with_step(self, name: str, parameters: Parameters) -> "Recipe":
        steps = self.steps | {name: parameters}
        return replace(self, steps={it: steps[it] for it in STEPS if it in steps})

    def lacks(self, name: str) -> str | None:
        """The step that must come before this one, if the recipe does not have it."""
        needs = [_NEEDS[name]] if name in _NEEDS else []
        if name == "refine" and not self.reference:
            needs.append("initial_model")
        return next((it for it in needs if it not in self.steps), None)

    def section(self, name: str) -> dict[str, Any]:
        """With the defaults too, so that a release with other defaults repeats it."""
        values = self.steps[name].model_dump(mode="json", exclude_none=True)
        paths = {"templates": values.get("templates")}
        if name == "refine":
            paths |= {"reference": self.reference, "mask": self.mask}
        return values | {
            key: absolute(Path(path)).as_posix() for key, path in paths.items() if path
        }


def read_recipe(path: Path) -> Recipe:
    """Neither case nor `-` for `_` counts in a key. Paths are from the recipe's folder."""
    sections = _plain_keys(read_toml(path), path)
    version = sections.pop("version", None)
    if version != VERSION:
        newer = isinstance(version, int) and version > VERSION
        cause = "needs a newer napari-spem" if newer else f"should begin with version = {VERSION}"
        raise InputError(f"{path}: {cause}")
    recipe = Recipe()
    for name, section in sections.items():
        if name not in STEPS:
            raise InputError(f"{path}: {no_such('step', name, list(STEPS))}")
        if not isinstance(section, dict):
            raise InputError(f"{path}: {name} should be a section, [{name}]")
        values = _plain_keys(section, path)
        try:
            recipe = _with_section(recipe, name, values, path.parent)
        except InputError as error:
            raise InputError(f"{path}: in [{name}], {error}") from None
    for name in recipe.steps:
        if missing := recipe.lacks(name):
            either = " or a reference" if missing == "initial_model" else ""
            raise InputError(f"{path}: [{name}] needs [{missing}]{either}")
    return recipe


def write_recipe(path: Path, recipe: Recipe) -> None:
    write_toml(path, {"version": VERSION} | {name: recipe.section(name) for name in recipe.steps})


def _with_section(recipe: Recipe, name: str, values: dict[str, Any], folder: Path) -> Recipe:
    model = STEPS[name]
    maps = _MAPS if name == "refine" else ()
    known = [*model.model_fields, *maps]
    if unknown := [key for key in values if key not in known]:
        raise InputError(no_such("option", unknown[0], known))
    for key in {"templates", *maps} & values.keys():
        values[key] = absolute(folder / str(values[key]).replace("\\", "/"))
    given_maps = {key: values.pop(key) for key in maps if key in values}
    return replace(recipe, **given_maps).with_step(name, model.checked(**values))


def _plain_keys(table: dict[str, Any], path: Path) -> dict[str, Any]:
    plain = {key.lower().replace("-", "_"): value for key, value in table.items()}
    if len(plain) < len(table):
        raise InputError(f"{path}: a key is there twice, in two spellings")
    return plain
