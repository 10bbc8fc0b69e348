"""The jobs that a recipe amounts to, on one run's data and with its verdicts."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_spem.data import Micrograph
from napari_spem.errors import InputError
from napari_spem.io.files import exists, naming_errors
from napari_spem.io.particles import read_particles
from napari_spem.io.sources import Source, find_micrographs
from napari_spem.io.star import read_rows
from napari_spem.jobs.execute import is_finished
from napari_spem.jobs.history import stored_estimates
from napari_spem.jobs.job import Job
from napari_spem.kinds import inputs as kinds
from napari_spem.kinds import micrograph_outputs, outputs
from napari_spem.kinds.micrograph_outputs import FITS_FOLDER, MicrographOutput, read_fit
from napari_spem.runtime.progress import Progress, silent
from napari_spem.steps import keep_classes, select
from napari_spem.steps.declaration import Input
from napari_spem.steps.parameters import Parameters
from napari_spem.steps.suggestions import Findings
from napari_spem.tables import numbers
from napari_spem.workflow.measures import read_measures
from napari_spem.workflow.recipe import Entry
from napari_spem.workflow.review import Review
from napari_spem.workflow.wiring import Supplier, Wiring

_PER_MICROGRAPH = (kinds.MICROGRAPHS, kinds.IMAGES)


class Plan:
    """It reads results, but holds nothing that changes, so any thread may use it."""

    def __init__(
        self, path: Path, wiring: Wiring, review: Review, sources: Sequence[Source]
    ) -> None:
        self.path, self.wiring, self.review, self.sources = path, wiring, review, sources
        self.recipe = wiring.recipe

    @property
    def writing_entries(self) -> list[Entry]:
        return [entry for entry in self.recipe.entries if entry.step.output]

    def check(self) -> None:
        """Raise if any step lacks an input or an option, so that the others need not run first."""
        self.wiring.check()
        for entry in self.recipe.entries:
            if self.wiring.step_of(entry).unset(self.parameters(entry)):
                break  # the later steps' values follow from what this one will estimate

    def job(self, entry: Entry) -> Job:
        step, suppliers = self.wiring.step_of(entry), self.wiring.suppliers(entry)
        return Job(
            step,
            self.parameters(entry),
            self.inputs(entry),
            self.path / entry.folder,
            in_run=True,
            only=self._accepted_names(entry),
            from_steps=[name for name, it in suppliers.items() if self._may_be_partial(it)],
        )

    def inputs(self, entry: Entry) -> dict[str, Sequence[Any]]:
        suppliers = self.wiring.suppliers(entry)
        return {
            given.name: self._files(given, suppliers[given.name])
            for given in self.wiring.step_of(entry).given_inputs
            if given.name in suppliers
        }

    def parameters(self, entry: Entry) -> Parameters:
        try:
            return entry.step.parameters.checked(**self.options(entry))
        except InputError as error:
            raise InputError(f"in [{entry.name}], {error}") from None

    def options(self, entry: Entry) -> dict[str, Any]:
        """Its own, and those that the entries before it suggest."""
        handed_on: dict[str, Any] = {}
        for earlier in self.recipe.before(entry):
            hands_on = earlier.step.hands_on
            values = self._options(earlier, handed_on, hands_on)
            if earlier.step.estimates.keys() - values.keys():
                values = stored_estimates(self.path / earlier.folder) | values
            handed_on |= {hands_on[name]: values[name] for name in hands_on if name in values}
        return self._options(entry, handed_on, entry.step.suggests)

    def settled_parameters(self, entry: Entry) -> Parameters:
        """Its parameters, with what it last estimated for those that are unset."""
        parameters, folder = self.parameters(entry), self.path / entry.folder
        found = {name: stored_estimates(folder).get(name) for name in entry.step.unset(parameters)}
        return parameters.model_copy(update=found)

    def class_selection(self, entry: Entry) -> Job | None:
        """The job that leaves out the rejected classes of an entry that gives classes."""
        if entry.step.output is not outputs.CLASSES:
            return None
        folder, choice, rejected = self.path / entry.folder, self.review.classes.get(entry.name), []
        if (choice and choice.rejected) or self.review.earlier_classes:
            rejected = self.review.rejected_among(entry.name, self.class_labels(entry))
            count = len(read_rows(folder / outputs.CLASSES_FILE, "rlnClassNumber"))
            if odd := [number for number in rejected if not 1 <= number <= count]:
                raise InputError(f"{folder}: class {odd[0]} is rejected, but there are {count}")
        parameters = keep_classes.KeepClassesParameters(rejected=tuple(sorted(set(rejected))))
        particles = {"particles": [folder / outputs.PARTICLES_FILE]}
        return Job(keep_classes.STEP, parameters, particles, folder, in_run=True)

    def class_labels(self, entry: Entry) -> np.ndarray:
        table = self.path / entry.folder / outputs.PARTICLES_FILE
        return numbers(read_rows(table, "rlnClassNumber"), "rlnClassNumber", table)

    def read_result(self, entry: Entry) -> Any:
        """What the step's function gave, from its files. Not for a file for each micrograph."""
        output = self.wiring.step_of(entry).output
        assert output and output.read
        particles = lambda: read_particles(*self.inputs(entry)["particles"])  # noqa: E731
        return output.read(self.path / entry.folder, particles)

    def current_entries(self, progress: Progress = silent) -> list[str]:
        """The names of those whose results are what the recipe and the verdicts call for."""
        current: list[str] = []
        handed_over: set[str] = set()  # those whose kept classes are current too
        for entry in self.writing_entries:
            progress(0, 1)
            with suppress(InputError):
                is_ready = all(it.name in handed_over for it in self.wiring.needs(entry))
                has_run = exists(self.path / entry.folder)
                if is_ready and has_run and is_finished(self.job(entry), progress):
                    current.append(entry.name)
                    selection = self.class_selection(entry)
                    if selection is None or is_finished(selection):
                        handed_over.add(entry.name)
        return current

    def nearest(self, key: str, near: str | None = None) -> Entry:
        """The last entry of a step, as of the entry `near` or else of the first extraction.

        If there is none, it is the one that would be added.
        """
        entries = self.recipe.entries
        stops = [
            at + 1
            for at, it in enumerate(entries)
            if (it.name == near if near else it.step.output is micrograph_outputs.PARTICLE_STACKS)
        ]
        earlier = [it for it in entries[: min(stops, default=None)] if it.key == key]
        return earlier[-1] if earlier else Entry(key, key)

    def fits_folder(self, near: str | None = None) -> Path:
        return self.path / self.nearest("ctf", near).folder / FITS_FOLDER

    def picks_folder(self, near: str | None = None) -> Path:
        return self.path / self.nearest("pick", near).folder

    def micrograph(self, source: Source, near: str | None = None) -> Micrograph:
        """With the CTF that this run has fitted to it."""
        fit = self.fits_folder(near) / f"{source.name}.star"
        return source.read().with_metadata(read_fit(fit) if exists(fit) else {})

    def measures(self, near: str | None = None, progress: Progress = silent) -> pd.DataFrame:
        """A row for each micrograph, from its CTF and picks as of that entry."""
        return read_measures(
            self.sources, self.fits_folder(near), self.picks_folder(near), progress
        )

    def accepted(self, measures: pd.DataFrame, selection: Entry | None = None) -> np.ndarray:
        """(n,): by a person's verdict, or else by the thresholds of that or the first selection."""
        selections = (it for it in self.recipe.entries if it.step.output is None)
        entry = selection or next(selections, None)
        thresholds = select.SelectParameters.checked(**(entry.options if entry else {}))
        return select.run(measures, self.verdicts, thresholds)

    @cached_property
    def verdicts(self) -> dict[str, bool]:
        """By the micrographs' own names."""
        return self.review.verdicts_on(self.sources)

    def _accepted_names(self, entry: Entry) -> set[str] | None:
        """Verdicts count from a selection on, and always for extraction."""
        selections = self.wiring.selections(entry)
        extracts = self.wiring.step_of(entry).output is micrograph_outputs.PARTICLE_STACKS
        own_micrographs = isinstance(entry.bindings.get(entry.step.inputs[0].name), tuple)
        if not (selections or extracts) or own_micrographs:
            return None
        kept = np.array([self.verdicts.get(it.name, True) for it in self.sources], bool)
        for selection in (it for it in selections if it.options):
            kept &= self.accepted(self.measures(selection.name), selection)
        if not kept.any():
            raise InputError(f"{self.path}: no micrograph is accepted")
        return {it.name for it, is_kept in zip(self.sources, kept, strict=True) if is_kept}

    def _may_be_partial(self, supplier: Supplier) -> bool:
        """Whether an input may rightly leave micrographs out."""
        particles = tuple(self.wiring.starts.get(kinds.PARTICLES, ()))
        return isinstance(supplier, Entry) or supplier == particles

    def _files(self, given: Input, supplier: Supplier) -> Sequence[Any]:
        if not isinstance(supplier, Entry):
            is_own = supplier == tuple(self.wiring.starts.get(kinds.MICROGRAPHS, ()))
            return self.sources if is_own else supplier
        output, folder = self.wiring.step_of(supplier).output, self.path / supplier.folder
        if given.kind in _PER_MICROGRAPH:
            assert isinstance(output, MicrographOutput)
            before = find_micrographs(self.inputs(supplier)[supplier.step.inputs[0].name])
            made = (replace(it, path=folder / output.file_of(it)) for it in before)
            return [source for source in made if exists(source.path)]
        assert output
        offers = (outputs.KEPT if output is outputs.CLASSES else output).offers
        return [folder / name for name in offers[given.kind]]

    def _options(
        self, entry: Entry, handed_on: dict[str, Any], wanted: Collection[str]
    ) -> dict[str, Any]:
        found = Findings(handed_on, self._header_pixel_size, partial(self._particle_count, entry))
        names = [it for it in self.recipe.suggested_options(entry.step) if it in wanted]
        suggested = {
            name: entry.step.suggests[name](found, entry.options)
            for name in names
            if name not in entry.options
        }
        return {name: it for name, it in suggested.items() if it is not None} | dict(entry.options)

    def _header_pixel_size(self) -> float | None:
        for source in self.sources:
            with suppress(InputError):
                return source.read().pixel_size
        return None

    def _particle_count(self, entry: Entry) -> int:
        """Those that the entry will take; 0 until there are some."""
        with suppress(InputError):
            (table,) = self.inputs(entry)["particles"]
            if table.suffix != ".star":
                return len(read_particles(table))
            with naming_errors(table):
                return len(re.findall(rb"@[^\n]*", table.read_bytes()))  # parsing takes longer
        return 0
