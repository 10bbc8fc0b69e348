"""Recipes: a list of steps with their settings, in a file that suits any data."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from napari_spem.catalogue import STEPS
from napari_spem.errors import InputError
from napari_spem.io.files import absolute
from napari_spem.io.toml import checked_version, read_toml, with_plain_keys, write_toml
from napari_spem.jobs.history import HISTORY_FOLDER
from napari_spem.steps.declaration import Input, Step, load_step
from napari_spem.steps.parameters import explain, no_such

VERSION = 2
# Version 1 ran these in this order however they were written, and had no others.
_VERSION_1_STEPS = ["ctf", "pick", "select", "extract", "classify2d", "initial_model", "refine"]
# There an option that was left out had its default. These had none, or one that spoilt the result.
_VERSION_1_SUGGESTED = ("diameter", "polarity", "rescale")
_COMMAND = "command"  # the key that says which step a section with a name of its own runs
_NAME = re.compile(r"[a-z0-9][a-z0-9_]{0,63}")
_NUMBER = re.compile(r"_\d+$")

Binding = str | tuple[Path, ...]  # an earlier entry's name, or files


@dataclass(frozen=True)
class Entry:
    """One use of a step. Options that it lacks are suggested by the entries before it."""

    name: str
    key: str  # of its step
    options: Mapping[str, Any] = field(default_factory=dict)
    bindings: Mapping[str, Binding] = field(default_factory=dict)  # by input, if not the nearest

    @property
    def step(self) -> Step:
        return load_step(self.key)

    @property
    def number(self) -> str | None:
        """What follows the step's key in the name, such as `_2`; None for a name of its own."""
        return self.name[len(self.key) :] if _NUMBER.sub("", self.name) == self.key else None

    @property
    def folder(self) -> str:
        return self.name if self.number is None else self.step.folder + self.number

    def titled(self, title: str) -> str:
        """A step's title or heading, told apart from that of its other entries."""
        return (
            f"{title} ({self.name})"
            if self.number is None
            else title + self.number.replace("_", " ")
        )


@dataclass(frozen=True)
class Recipe:
    entries: tuple[Entry, ...] = ()
    version: int = VERSION

    @property
    def names(self) -> list[str]:
        return [entry.name for entry in self.entries]

    def get(self, name: str) -> Entry | None:
        return next((entry for entry in self.entries if entry.name == name), None)

    def before(self, entry: Entry) -> tuple[Entry, ...]:
        return self.entries[: self.names.index(entry.name)]

    def with_entry(self, entry: Entry, order: Sequence[str] = ()) -> "Recipe":
        """With that entry replaced, or else added at its place in `order` or the catalogue."""
        entries = list(self.entries)
        if entry.name in self.names:
            entries[self.names.index(entry.name)] = entry
            return replace(self, entries=tuple(entries))
        if entry.name in order:
            later = set(order[order.index(entry.name) :])
            follows = [it.name in later for it in entries]
        else:
            follows = [_rank(it) > _rank(entry) for it in entries]
        entries.insert([*follows, True].index(True), entry)
        return replace(self, entries=tuple(entries))

    def suggested_options(self, step: Step) -> list[str]:
        """Those that take a value from earlier steps, if this recipe leaves them out."""
        fields = step.parameters.model_fields
        return [
            name
            for name in step.suggests
            if self.version > 1 or fields[name].is_required() or name in _VERSION_1_SUGGESTED
        ]

    def unused_name(self, key: str, taken: Sequence[str] = ()) -> str:
        """The step's key, numbered if the recipe or `taken` has that."""
        used = {*self.names, *taken}
        names = (key if number == 1 else f"{key}_{number}" for number in range(1, len(used) + 2))
        return next(name for name in names if name not in used)


def read_recipe(path: Path) -> Recipe:
    """Neither case nor `-` for `_` counts in a key. Paths are from the recipe's folder."""
    sections = with_plain_keys(read_toml(path), path)
    version = checked_version(sections.pop("version", None), VERSION, path)
    if version == 1 and sections.keys() <= set(_VERSION_1_STEPS):
        sections = {name: sections[name] for name in _VERSION_1_STEPS if name in sections}
    recipe = Recipe((), version)
    for name, section in sections.items():
        if not isinstance(section, dict):
            raise InputError(f"{path}: {name} should be a section, [{name}]")
        try:
            entry = _entry(name, with_plain_keys(section, path), recipe, [*sections], path.parent)
        except InputError as error:
            raise InputError(f"{path}: in [{name}], {error}") from None
        recipe = replace(recipe, entries=(*recipe.entries, entry))
    return recipe


def write_recipe(path: Path, recipe: Recipe) -> None:
    sections = {}
    for entry in recipe.entries:
        section = {_COMMAND: entry.key} if entry.number is None else {}
        bindings = {
            name: _as_text(binding, path.parent) for name, binding in entry.bindings.items()
        }
        sections[entry.name] = section | bindings | dict(entry.options)
    write_toml(path, {"version": recipe.version} | sections)


def _rank(entry: Entry) -> int:
    return list(STEPS).index(entry.key)


def _as_text(binding: Binding, folder: Path) -> Any:
    if isinstance(binding, str):
        return binding
    # Files inside a run folder, such as a model, move with it.
    paths, home = [absolute(path) for path in binding], absolute(folder)
    texts = [
        f"./{it.relative_to(home).as_posix()}" if it.is_relative_to(home) else it.as_posix()
        for it in paths
    ]
    return texts if len(texts) > 1 else texts[0]


def _entry(
    name: str, values: dict[str, Any], earlier: Recipe, names: list[str], folder: Path
) -> Entry:
    step = load_step(_plain(str(values.pop(_COMMAND, _NUMBER.sub("", name)))))
    inputs = {it.name: it for it in _all_inputs(step)}
    known = [*step.parameters.model_fields, *inputs, _COMMAND]
    if unknown := [key for key in values if key not in known]:
        raise InputError(no_such("option", unknown[0], known))
    bindings = {
        key: _binding(given, values.pop(key), earlier, names, folder)
        for key, given in inputs.items()
        if key in values
    }
    entry = Entry(name, step.key, _options(step, values, earlier.suggested_options(step)), bindings)
    if not _NAME.fullmatch(name):
        raise InputError("a name may have only letters, digits and underscores")
    taken = {HISTORY_FOLDER, *(it.folder for it in earlier.entries)}
    if step.output and entry.folder in taken:
        raise InputError(f"the folder {entry.folder} is taken; choose another name")
    return entry


def _all_inputs(step: Step) -> list[Input]:
    return step.given_inputs + (step.for_particles.given_inputs if step.for_particles else [])


def _plain(name: str) -> str:
    return name.lower().replace("-", "_")


def _binding(given: Input, value: Any, earlier: Recipe, names: list[str], folder: Path) -> Binding:
    if isinstance(value, str) and _plain(value) in earlier.names:
        return _plain(value)
    if isinstance(value, str) and _plain(value) in names:
        raise InputError(f"{given.name} must come from an earlier step, which [{value}] is not")
    texts = value if isinstance(value, list) else [value]
    count = given.kind.path_count
    if not texts or len(texts) != (count or len(texts)):
        files = "a file" if count == 1 else f"a list of {count or 'some'} files"
        raise InputError(f"{given.name} should be an earlier step, or {files}")
    return tuple(absolute(folder / str(text).replace("\\", "/")) for text in texts)


def _options(step: Step, given: dict[str, Any], suggested: list[str]) -> dict[str, Any]:
    """With the defaults too, so that a release with other defaults repeats it."""
    model = step.parameters
    left_out = set(suggested) - given.keys()
    try:
        return model(**given).model_dump(mode="json", exclude_none=True, exclude=left_out)
    except ValidationError as error:
        faults = [
            it for it in error.errors() if it["type"] != "missing" or it["loc"][0] not in left_out
        ]
        if faults:
            raise InputError(explain(faults, list(model.model_fields))) from None
    fields = model.model_fields.items()
    defaults = {name: it.default for name, it in fields if name not in left_out | given.keys()}
    return {name: value for name, value in (defaults | given).items() if value is not None}
