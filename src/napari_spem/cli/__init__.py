"""The `spem` command. Each verb is imported only when it runs, which keeps `--help` quick."""

import gc
import sys
from collections.abc import Sequence
from importlib.metadata import version

from cyclopts import App, CycloptsError, Parameter

from napari_spem.errors import InputError
from napari_spem.runtime.streams import tolerate_any_encoding

_COMMANDS = {
    "demo": ("demo:demo", "Open napari on a simulated micrograph, picked and outlined."),
    "simulate": ("simulate:simulate", "Make micrographs or particles with known truth."),
    "pick": ("picking:pick", "Find and outline particles."),
    "segment": ("picking:segment", "Outline particles that were picked elsewhere."),
    "score": ("picking:score", "Compare picks with reference picks."),
    "denoise": ("images:denoise", "Remove noise from micrographs or stacks."),
    "ctf": ("images:ctf", "Estimate each micrograph's contrast transfer function."),
    "correct": ("images:correct", "Correct micrographs or particles for their CTF."),
    "extract": ("images:extract", "Cut picked particles out of micrographs."),
    "align2d": ("classification:align2d", "Align particles of one view to their average."),
    "classify2d": ("classification:classify2d", "Sort particles into aligned class averages."),
    "cluster": ("classification:cluster", "Group particles that are already aligned."),
    "initial-model": ("maps:initial_model", "Find a first map from particles alone."),
    "refine": ("maps:refine", "Refine a map and its particles' poses together."),
    "assign": ("maps:assign", "Find each particle's pose against a map."),
    "reconstruct": ("maps:reconstruct", "Make a map from particles that have poses."),
    "compare": ("maps:compare", "Measure maps against a known one."),
    "sweep": ("sweep:sweep", "Run a step over a grid of settings, and compare them."),
    "run": ("workflow:run", "Repeat a recipe, from micrographs to a map."),
    "report": ("workflow:report", "Write one HTML page about a run."),
    "info": ("files:info", "Describe images and tables."),
    "convert": ("files:convert", "Write an image or a table in another format."),
}


def start() -> int:
    """The installed command. Libraries make so many objects that looking through them for garbage,
    while they load and again at exit, would take a third of a second."""
    gc.set_threshold(100_000)
    tolerate_any_encoding()
    try:
        return main()
    finally:
        gc.freeze()


def main(arguments: Sequence[str] | None = None) -> int:
    """Return 0 if all went well, 1 if some input failed, and 2 for wrong usage."""
    app = App(
        name="spem",
        help="Single-particle electron microscopy. Lengths are in Å unless they say pixels.",
        version=lambda: version("napari-spem"),
        default_parameter=Parameter(negative_iterable=(), negative_none=()),
        result_action="return_value",
    )
    for order, (name, (target, summary)) in enumerate(_COMMANDS.items()):
        app.command(f"napari_spem.cli.{target}", name=name, help=summary, sort_key=order)
    try:
        return app(arguments, exit_on_error=False, print_error=False) or 0
    except CycloptsError as error:
        print(f"spem: {_usage_message(error)}", file=sys.stderr)
        return 2
    except InputError as error:
        print(f"spem: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("spem: stopped; the same command carries on", file=sys.stderr)
        return 130


def _usage_message(error: CycloptsError) -> str:
    from pydantic import ValidationError

    from napari_spem.steps.parameters import explain

    if isinstance(error.__cause__, ValidationError):
        return explain(error.__cause__, [])
    return " ".join(str(error).split())
