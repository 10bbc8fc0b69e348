"""The `spem` command. Each verb is imported only when it runs, which keeps `--help` quick."""

import gc
import sys
from collections.abc import Sequence
from importlib.metadata import version

from cyclopts import App, CycloptsError, Parameter

from napari_spem.catalogue import STEPS, command_of
from napari_spem.errors import InputError
from napari_spem.runtime.streams import tolerate_any_encoding

_COMMANDS = {
    "demo": ("demo:demo", "Open napari on a simulated micrograph, picked and outlined."),
    "simulate": ("simulate:simulate", "Make micrographs or particles with known truth."),
    **{
        command_of(key): (f"steps:{key}", listed.summary)
        for key, listed in STEPS.items()
        if listed.function
    },
    "score": ("measuring:score", "Compare picks with reference picks."),
    "compare": ("measuring:compare", "Measure maps against a known one."),
    "sweep": ("sweep:sweep", "Run a step over a grid of settings, and compare them."),
    "run": ("workflow:run", "Run the steps of a recipe in one folder."),
    "report": ("workflow:report", "Write one HTML page about a run."),
    "history": ("workflow:history", "List a run's results, present and earlier."),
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
        suppress_keyboard_interrupt=False,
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
    except MemoryError:
        print("spem: there is not enough memory; try fewer --threads", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("spem: stopped; the same command carries on", file=sys.stderr)
        return 130


def _usage_message(error: CycloptsError) -> str:
    from pydantic import ValidationError

    from napari_spem.steps.parameters import explain

    if isinstance(error.__cause__, ValidationError):
        return explain(error.__cause__.errors(), [])
    return " ".join(str(error).split())
