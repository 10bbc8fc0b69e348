"""Which pages the dock has, and the widget of each."""

from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Any

import npe2

from napari_spem.catalogue import STEPS
from napari_spem.errors import InputError
from napari_spem.kinds.inputs import MICROGRAPHS
from napari_spem.workflow.recipe import Entry, Recipe
from napari_spem.workflow.wiring import Wiring, usual_giver

ANY_MICROGRAPHS = Wiring(Recipe(), {MICROGRAPHS: ()})  # until a run is open


def page_entries(wiring: Wiring, added: Sequence[tuple[str, Entry]] = ()) -> list[Entry]:
    """The recipe's steps; the usual ones that it lacks and could run; and those `added`.

    Each of those comes with the name of the page that it follows.
    """
    recipe = wiring.recipe
    for key in (key for key, listed in STEPS.items() if listed.usual):
        if all(entry.key != key for entry in recipe.entries):
            entry = Entry(recipe.unused_name(key), key)
            longer = recipe.with_entry(entry)
            if not _lacking(Wiring(longer, wiring.starts), entry):
                recipe = longer
    entries = [entry for entry in recipe.entries if entry.step.output]
    for after, entry in added:
        if entry.name not in (names := [it.name for it in entries]):
            entries.insert(names.index(after) + 1 if after in names else 0, entry)
    return entries


def check_ready(wiring: Wiring, entry: Entry) -> None:
    """Raise if a page that comes before this one has yet to be run."""
    for given in _lacking(wiring, entry):
        giver = usual_giver(given.kind)
        raise InputError(f"run {giver.title} first" if giver else f"open {given.kind.name} first")


def make_page(entry: Entry, viewer: Any) -> Any:
    """The step's own widget, which `napari.yaml` names under the step's key."""
    command = npe2.PluginManager.instance().get_command(f"napari-spem.{entry.key}")
    return resolve_name(str(command.python_name))(viewer)


def _lacking(wiring: Wiring, entry: Entry) -> list[Any]:
    needed = (it for it in wiring.step_of(entry).given_inputs if it.required)
    return [given for given in needed if wiring.supplier(entry, given) is None]
