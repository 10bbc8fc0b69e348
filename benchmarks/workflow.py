"""The browser, a sweep, and a recipe's memory. Without a screen, run it under `xvfb-run -a`."""

from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter

import napari
from measure import repeat_files, row, scratch_folder, spem, table
from viewer import seconds

RECIPE = """version = 1
[ctf]
voltage = 120
cs = 2
amplitude_contrast = 0.1
[pick]
diameter = 350
[extract]
box = 360
rescale = 64
"""


def pause(duration: float) -> None:
    end = perf_counter() + duration
    seconds(lambda: None, lambda: perf_counter() < end)


def in_the_viewer() -> None:
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    _, dock = viewer.window.add_plugin_dock_widget("napari-spem", "Workflow")
    browser = dock.browser

    def loading() -> bool:
        return dock.bar.task.busy or browser.loading.busy

    seconds(partial(dock.open, Path("run100")), loading)
    table("4096² in the workflow dock", "Seconds")
    steps = []
    for _ in range(15):
        pause(1)
        steps.append(seconds(partial(browser.step, 1), loading))
    row("The next micrograph and its picks, median", median(steps))

    dock.show_step("pick")
    dock.page("pick").open_sweep()
    window = dock.page("pick").sweep_window
    for method in "templates", "blob":
        dock.page("pick").form.set_values(method=method)
        window.axes[1].suggest()
        pause(0.5)
        row(
            f"3 diameters × 3 thresholds, {method}", seconds(window.start, lambda: window.task.busy)
        )
    row(
        "Opening 10,000, to the first on screen", seconds(partial(dock.open, Path("many")), loading)
    )
    viewer.close()


if __name__ == "__main__":
    with scratch_folder():
        spem("simulate --size 4096 --pixel-size 1.5 --snr 0.02 --count 5 --out made", False)
        Path("recipe.toml").write_text(RECIPE)
        table("`spem run`: CTF, picks and particles", "Wall s", "Peak MB")
        for count in 100, 1000:
            repeat_files("made/micrographs", f"first{count}", count)
            cost = spem(f"run recipe.toml first{count} --out run{count}", False)
            row(f"{count:,} × 4096²", cost.wall_s, cost.peak_mb)
        repeat_files("made/micrographs", "many", 10_000)
        in_the_viewer()
