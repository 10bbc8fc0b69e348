"""How long a person waits in a real window. Without a screen, run it under `xvfb-run -a`."""

from collections.abc import Callable
from statistics import median
from time import perf_counter

import mrcfile
import napari
from measure import row, scratch_folder, spem, table
from qtpy.QtCore import QEventLoop, QTimer
from qtpy.QtWidgets import QApplication


def wait(busy: Callable[[], bool]) -> None:
    """In a real event loop, as napari does.

    `processEvents` alone never deletes the progress bar of a file that was opened, so napari's
    spinner goes on redrawing the window, which takes a core where OpenGL has no GPU.
    """
    loop, timer = QEventLoop(), QTimer()
    timer.timeout.connect(lambda: busy() or loop.quit())
    timer.start(5 if busy() else 0)
    loop.exec()
    timer.stop()
    QApplication.processEvents()


def seconds(action: Callable[[], object], busy: Callable[[], bool] = lambda: False) -> float:
    """From the action until the window has drawn its result."""
    wait(lambda: False)
    start = perf_counter()
    action()
    wait(busy)
    return perf_counter() - start


def main() -> None:
    spem("simulate --specimen asymmetric --size 4096 --pixel-size 2 --count 5 --out made", False)
    files = [f"made/micrographs/simulated_00{number}.mrc" for number in range(1, 6)]
    viewer = napari.Viewer()
    viewer.window.resize(1366, 800)
    _, widget = viewer.window.add_plugin_dock_widget("napari-spem", "Pick particles")

    def opening(open_file: Callable[[str], object]) -> list[float]:
        times = []
        for file in files:
            viewer.layers.clear()
            QApplication.processEvents()
            times.append(seconds(lambda: open_file(file)))  # noqa: B023
        return times

    first, *ours = opening(lambda file: viewer.open(file, plugin="napari-spem"))
    plain = opening(lambda file: viewer.add_image(mrcfile.read(file)))
    table("4096² in the viewer", "Seconds")
    row("On screen, median", median(ours))
    row("The same with `mrcfile` and `add_image`", median(plain))
    row("The first image of a new window", first)

    viewer.layers.clear()
    viewer.open(files[0], plugin="napari-spem")
    for method in "blob", "border", "templates":
        widget.form.set_values(diameter=230, method=method)
        waits = [
            seconds(widget.start, lambda: widget.task.busy or widget.panel.picks.busy) for _ in "12"
        ]
        row(f"Picked and outlined, {method}", min(waits))

    picks, slider = widget.panel.picks, widget.panel.threshold.slider
    moves = []
    for step in range(0, 1000, 25):
        QApplication.processEvents()
        start = perf_counter()
        slider.setValue(step)
        moves.append(perf_counter() - start)
    row(f"Slowest threshold move, {len(picks.table.scores):,} candidates", max(moves))
    viewer.close()


if __name__ == "__main__":
    with scratch_folder():
        main()
