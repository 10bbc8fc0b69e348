"""One HTML page about a run, with its pictures inside it."""

from collections.abc import Iterator
from html import escape
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

from napari_spem.errors import InputError
from napari_spem.io.files import exists, read_text, replacing
from napari_spem.jobs.history import SETTINGS_NAME
from napari_spem.jobs.records import changed_options
from napari_spem.previews import figures
from napari_spem.runtime.progress import Progress, silent
from napari_spem.steps.select import MEASURES
from napari_spem.workflow.folder import RECIPE_NAME, RunFolder
from napari_spem.workflow.history import list_results, stored_record
from napari_spem.workflow.html import fault, image
from napari_spem.workflow.measures import spanning_defocus
from napari_spem.workflow.plan import Plan
from napari_spem.workflow.recipe import Entry
from napari_spem.workflow.report_sections import SECTIONS, StoredResult

_EXAMPLES, _MOST_LISTED = 6, 500
_STYLE = """
body {font: 15px/1.4 system-ui, sans-serif; color: #222; max-width: 1100px; margin: 2em auto}
h2 {border-bottom: 1px solid #ccc; margin-top: 1.6em} img {vertical-align: top; max-width: 100%}
figure {display: inline-block; margin: 0 8px 12px 0; vertical-align: top}
figcaption {font-size: 13px; color: #555; overflow-wrap: anywhere; width: 0; min-width: 100%}
.rejected img {opacity: 0.3} td, th {padding: 1px 10px; text-align: right} .fault {color: #b00}
.history td, .history th {text-align: left}
"""


def page_path(out: Path) -> Path:
    """`out` itself if it names a page, and else `report.html` in that folder."""
    return out if out.suffix.lower() in (".html", ".htm") else out / "report.html"


def write_report(run: RunFolder, path: Path, progress: Progress = silent) -> None:
    """A part that cannot be read is named on the page, and the rest is still shown."""
    title, sections = escape(run.path.absolute().name), {}
    try:
        plan = run.plan()
    except InputError as error:  # the micrographs are out of reach, but the results are not
        plan, sections["Micrographs"] = run.plan([]), iter([fault(error)])
    measures, current = plan.measures(), plan.current_entries()
    if plan.sources:
        sections["Micrographs"] = _micrographs(measures, plan.accepted(measures))
    examples = [plan.sources[at] for at in spanning_defocus(measures, _EXAMPLES)]
    for entry in plan.writing_entries:
        if exists(run.path / entry.folder / SETTINGS_NAME):
            result = _result(StoredResult(plan, entry, examples), entry.name in current)
            sections[entry.titled(entry.step.heading)] = result
    sections |= {"History": _history(plan, current), "Recipe": _recipe(run)}

    parts = [f'<!DOCTYPE html><html lang="en"><meta charset="utf-8"><title>{title}</title>']
    parts += [f"<style>{_STYLE}</style><h1>{title}</h1><p>napari-spem {version('napari-spem')}"]
    for done, (heading, section) in enumerate(sections.items()):
        progress(done, len(sections))
        parts.append(f"<h2>{escape(heading)}</h2>")
        try:
            for part in section:  # one by one, so that a fault keeps those before it
                parts.append(part)
        except InputError as error:
            parts.append(fault(error))
    with replacing(path) as scratch:
        scratch.write_bytes("\n".join(parts).encode("utf-8", "replace"))


def _micrographs(measures: pd.DataFrame, accepted: np.ndarray) -> Iterator[str]:
    any_picked = measures.picks.notna().any()
    picks = f", with {measures.picks[accepted].sum():,.0f} picks" if any_picked else ""
    yield f"<p>{accepted.sum():,} of {len(measures):,} are accepted{picks}.</p>"
    for name, label in MEASURES.items():
        if measures[name].notna().any():
            values = measures[name].to_numpy()
            yield image(label, (2.15, 1.7), figures.draw_histogram, label, values, accepted)
    listed = measures.assign(Verdict=np.where(accepted, "", "rejected")).rename(columns=MEASURES)
    listed = listed.iloc[np.argsort(accepted, kind="stable")[:_MOST_LISTED]]
    table = listed.to_html(border=0, float_format="{:.5g}".format, na_rep="–")
    yield f"<details><summary>{len(listed):,} of them, rejected first</summary>{table}</details>"


def _result(stored: StoredResult, is_current: bool) -> Iterator[str]:
    if not is_current:
        yield fault(_why_out_of_date(stored.plan, stored.entry))
    if section := SECTIONS.get(stored.plan.wiring.step_of(stored.entry).output):
        yield from section(stored)
    else:
        yield f"<p>{escape(str(stored_record(stored.folder).get('summary', '')))}</p>"


def _why_out_of_date(plan: Plan, entry: Entry) -> str:
    stored = stored_record(plan.path / entry.folder)["settings"]
    if changed := sorted(changed_options(plan.parameters(entry), stored)):
        return f"This is out of date: the recipe now has another {', '.join(changed)}."
    return "This is out of date: what it was made from has changed, or cannot be found."


def _history(plan: Plan, current: list[str]) -> Iterator[str]:
    yield list_results(plan, current).to_html(border=0, index=False, classes="history")


def _recipe(run: RunFolder) -> Iterator[str]:
    text = read_text(run.path / RECIPE_NAME) if run.recipe.entries else "None."
    yield f"<pre>{escape(text)}</pre>"
