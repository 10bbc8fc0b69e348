"""Follow tutorial.md, and remake its pictures: `xvfb-run -a python docs/make_screenshots.py`."""

import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

import napari
from PIL import Image
from qtpy.QtWidgets import QApplication, QWidget

from napari_spem.cli import main

IMAGES = Path(__file__).absolute().with_name("images")
SIMULATE = "simulate --specimen asymmetric --count 12 --pixel-size 2.5 --out tutorial"


def wait(busy: Callable[[], bool]) -> None:
    """And a little longer, for what is drawn once the window is idle."""
    idle_at = time.monotonic()
    while time.monotonic() < idle_at + 1:
        QApplication.processEvents()
        time.sleep(0.01)
        idle_at = time.monotonic() if busy() else idle_at


def follow_tutorial(viewer: napari.Viewer) -> None:
    _, dock = viewer.window.add_plugin_dock_widget("napari-spem", "Workflow")

    def save(name: str, window: QWidget | None = None) -> None:
        path = IMAGES / f"{name}.png"
        if window:
            window.grab().save(str(path))
        else:
            viewer.window.screenshot(str(path), canvas_only=False, flash=False)
        Image.open(path).convert("RGB").save(path.with_suffix(".jpg"), quality=85)
        path.unlink()

    def run(step: str, **values: object) -> None:
        dock.show_step(step)
        page = dock.page(step)
        page.form.set_values(**values)
        for button in (dock.bar.button, page.button)[0 if dock.bar.button.isVisible() else 1 :]:
            button.click()
            wait(lambda: dock.bar.task.busy or page.task.busy or dock.browser.view.picks.busy)
        print(step, page.status.text(), dock.bar.status.text())

    dock.open(Path("tutorial/micrographs"))
    wait(lambda: dock.bar.task.busy or dock.browser.loading.busy)
    run("ctf", voltage=120, cs=2, amplitude_contrast=0.1)
    run("pick", diameter=230)
    save("pick")
    dock.page("pick").open_sweep()
    sweep = dock.page("pick").sweep_window
    sweep.grid.zoom = 2
    sweep.start()
    wait(lambda: sweep.task.busy)
    save("sweep", sweep)
    sweep.close()
    dock.show_step("select")
    dock.browser.judge(False)
    wait(lambda: dock.browser.loading.busy or dock.browser.view.picks.busy)
    save("browse")
    run("extract")
    run("classify2d")
    save("classes")
    run("initial_model")
    run("refine")
    save("map")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        main(SIMULATE.split())
        window = napari.Viewer()
        window.window.resize(1366, 740)
        follow_tutorial(window)
        window.close()
