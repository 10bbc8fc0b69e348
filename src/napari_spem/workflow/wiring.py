"""Where each input of a recipe's steps comes from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from napari_spem.catalogue import STEPS
from napari_spem.errors import InputError
from napari_spem.kinds import inputs as kinds
from napari_spem.kinds.inputs import Kind
from napari_spem.steps.declaration import Input, Step, load_step
from napari_spem.workflow.recipe import Entry, Recipe

Supplier = Entry | tuple[Path, ...]  # an earlier entry, or files


@dataclass(frozen=True)
class Wiring:
    """An input comes from where the recipe says; else from the nearest earlier step that gives its
    kind; else from what the run was started with."""

    recipe: Recipe
    starts: Mapping[Kind, Sequence[Path]]

    def step_of(self, entry: Entry) -> Step:
        """Its step, or that step's twin for particles if those are nearer than micrographs."""
        step, twin = entry.step, entry.step.for_particles
        if twin is None or step.inputs[0].name in entry.bindings:
            return step
        after_particles = self._nearest(entry, [kinds.PARTICLES]) is not None
        only_particles = kinds.PARTICLES in self.starts and kinds.MICROGRAPHS not in self.starts
        named = twin.inputs[0].name in entry.bindings
        return twin if named or after_particles or only_particles else step

    def suppliers(self, entry: Entry) -> dict[str, Supplier]:
        """By input. Raises if one that is needed has none."""
        found = {}
        for given in self.step_of(entry).given_inputs:
            if (supplier := self.supplier(entry, given)) is not None:
                found[given.name] = supplier
            elif given.required:
                raise InputError(f"[{entry.name}] needs {_what_gives(given)}")
        return found

    def supplier(self, entry: Entry, given: Input) -> Supplier | None:
        wanted, binding = [given.kind, *given.also], entry.bindings.get(given.name)
        if isinstance(binding, str):
            named = self.recipe.get(binding)
            if named is None or not self._offers(named, wanted, True):
                raise InputError(f"in [{entry.name}], [{binding}] gives no {given.kind.name}")
            return named
        if binding or not given.kind.from_nearest_step:
            return binding
        if given.kind is kinds.IMAGES:
            wanted.append(kinds.DENOISED)
        own = next((tuple(self.starts[kind]) for kind in wanted if kind in self.starts), None)
        nearest = self._nearest(entry, wanted)
        return own if nearest is None else nearest

    def selections(self, entry: Entry) -> list[Entry]:
        """The entries that choose which micrographs this one runs on."""
        if not self.step_of(entry).on_each_micrograph:
            return []
        return [it for it in self.recipe.before(entry) if it.step.output is None]

    def needs(self, entry: Entry) -> list[Entry]:
        """Every earlier entry that writes what this one depends on, in the recipe's order."""
        wanted = {entry.name}
        for each in reversed([*self.recipe.before(entry), entry]):
            if each.name in wanted:
                direct = [*self.suppliers(each).values(), *self.selections(each)]
                wanted |= {it.name for it in direct if isinstance(it, Entry)}
        return [it for it in self.recipe.before(entry) if it.name in wanted and it.step.output]

    def check(self) -> None:
        """Raise if any step lacks an input."""
        for entry in self.recipe.entries:
            self.suppliers(entry)

    def _nearest(self, entry: Entry, wanted: Sequence[Kind]) -> Entry | None:
        earlier = reversed(self.recipe.before(entry))
        return next((it for it in earlier if self._offers(it, wanted, False)), None)

    def _offers(self, entry: Entry, wanted: Sequence[Kind], by_name: bool) -> bool:
        output = self.step_of(entry).output
        if output is None:
            return False
        return any(
            it in output.offers and (by_name or it not in output.only_by_name) for it in wanted
        )


def usual_giver(kind: Kind) -> Step | None:
    """The first of the dock's usual steps that gives this kind."""
    steps = (load_step(key) for key, listed in STEPS.items() if listed.usual)
    return next((step for step in steps if step.output and kind in step.output.offers), None)


def _what_gives(given: Input) -> str:
    giver = usual_giver(given.kind)
    if giver is None:
        return f"{given.name.replace('_', ' ')}; give them to the run"
    noun = given.name.replace("_", " ")
    return f"[{giver.key}] or {noun if noun.endswith('s') else f'a {noun}'} from a file"
