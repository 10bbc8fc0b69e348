"""`spem demo`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from napari_spem.cli.measuring import score
from napari_spem.cli.simulate import simulate
from napari_spem.cli.steps import command_for
from napari_spem.steps.pick import STEP, PickParameters
from napari_spem.steps.score import ScoreParameters
from napari_spem.steps.simulate import KLH_DIAMETER


def demo(
    *,
    out: Annotated[
        Path | None, Parameter(help="Use no screen: simulate, pick and score in this folder.")
    ] = None,
    screenshot: Annotated[
        Path | None, Parameter(help="Save a picture of the window to this file, and close it.")
    ] = None,
) -> int:
    if out is None:
        from napari_spem.plugin.demo import show_demo

        show_demo(screenshot)
        return 0
    pick, picking = command_for(STEP), PickParameters(diameter=KLH_DIAMETER)
    return (
        simulate(out=out)
        or pick([out / "micrographs"], out=out / "picks", parameters=picking)
        or score(out / "picks", out / "truth", parameters=ScoreParameters(diameter=KLH_DIAMETER))
    )
