"""Junk, limits on the axes and the estimated diameter, in the picking widget."""

import numpy as np
import pytest
from qtpy.QtCore import QPoint, Qt

import napari_spem as spem
from napari_spem.plugin.widgets.pick import PickWidget


@pytest.fixture
def begin(viewer, tmp_path, with_carbon):
    """Opens the micrograph in an empty viewer, as after a restart, and gives a new widget."""
    spem.write_image(tmp_path / "carbon.mrc", with_carbon.micrograph)

    def begin():
        viewer.layers.clear()
        viewer.open(tmp_path / "carbon.mrc", plugin="napari-spem")
        return PickWidget(viewer)

    return begin


@pytest.fixture
def brush(qtbot):
    def brush(picks, xy, label):
        layer = picks.junk
        layer.paint(layer.world_to_data(picks.points.data_to_world(xy[::-1])), label)
        qtbot.waitUntil(lambda: not picks.busy)

    return brush


def has(picks, xy):
    return bool(np.hypot(*(picks.table.picks.xy - xy).T).min() < 8)


def test_painting_and_erasing_filter_at_once_and_outlast_everything(begin, finish, brush, viewer):
    widget = begin()
    picks = finish(widget, diameter=230, method="blob")
    assert [it.name for it in viewer.layers] == [
        "carbon",
        "carbon junk",
        "carbon ellipses",
        "carbon picks",
    ]
    assert picks.junk.data_to_world((-0.5, -0.5)) == pytest.approx((-2.5, -2.5))
    assert picks.junk.data_to_world(np.subtract(picks.junk.data.shape, 0.5)) == pytest.approx(
        (3837.5, 3837.5)
    )
    before, clean = len(picks.points.data), min(picks.table.picks.xy, key=lambda xy: xy[0])
    hidden = picks.table.picks.junk.hidden.query("x > 620 and y > 100")[["x", "y"]].to_numpy()[0]

    brush(picks, clean, 1)
    assert (has(picks, clean), len(picks.points.data)) == (False, before - 1)
    brush(picks, hidden, 0)
    assert has(picks, hidden)
    picks.undo()
    assert not has(picks, hidden) and picks.junk.data[*(hidden[::-1] // 2).astype(int)] == 1
    picks.redo()
    picks.points.add([30, 700])
    assert has(picks, [700, 30]) and picks.table.junk.mask.covers(np.array([700, 30]))

    assert not has(finish(widget, diameter=210, method="templates"), clean)
    assert not has(finish(widget, junk_mask=False), clean)
    again = finish(begin(), diameter=230, method="blob")
    assert [has(again, it) for it in (clean, hidden, [700, 30])] == [False, True, True]
    again.undo()
    assert has(finish(begin(), diameter=230, method="blob"), clean)


def test_the_axes_histogram_filters_as_the_step_then_does(viewer, klh, klh_file, finish, qtbot):
    viewer.open(klh_file, plugin="napari-spem")
    widget = PickWidget(viewer)
    picks = finish(widget, diameter=350, method="border")
    axes, every = widget.panel.axes, picks.table.picks.table

    def agrees(kept):
        shown = picks.table.picks
        assert kept.sum() > 0 and shown.xy.tolist() == every[kept][["x", "y"]].values.tolist()
        assert spem.pick(klh[0].micrograph, **widget.form.values()).xy == pytest.approx(
            shown.xy, abs=0.01
        )
        major = every.major_axis[kept].to_numpy()
        assert axes.figures.text().startswith(f"Major {major.mean():.0f} ± {major.std():.0f} Å")

    def drag(start, stop):
        qtbot.mousePress(axes.histogram, Qt.MouseButton.LeftButton, pos=QPoint(start, 20))
        qtbot.mouseMove(axes.histogram, QPoint(stop, 20))
        qtbot.mouseRelease(axes.histogram, Qt.MouseButton.LeftButton, pos=QPoint(stop, 20))

    middle = round(axes.histogram.x_of(every.major_axis.median()))
    drag(10, middle)
    least = widget.form.parameters().min_major_axis
    assert least == pytest.approx(every.major_axis.median(), abs=1)
    agrees(every.major_axis >= least)
    drag(middle, 0)
    assert widget.form.parameters().min_major_axis is None
    axes.view.activated.emit(1)
    agrees(every.view == "top")
    assert (finish(widget).table.shown.view == "top").all()


def test_a_blank_diameter_is_estimated_and_drawn_to_scale(begin, finish, viewer, with_carbon):
    widget = begin()
    picks = finish(widget)
    assert picks.table.picks.xy == pytest.approx(spem.pick(with_carbon.micrograph).xy, abs=0.01)
    circle = viewer.layers[-1]
    diameter = circle.size[0] * circle.scale[0]
    assert diameter == pytest.approx(230, rel=0.25) and circle.name == f"diameter {diameter:g} Å"
    assert widget.form.fields["diameter"].native.placeholderText() == f"{diameter:g}, estimated"
    assert has(picks, circle.data[0, ::-1]) and viewer.layers.selection.active is picks.points
    finish(widget, diameter=230)
    assert circle not in viewer.layers


def test_learning_repicks_every_open_micrograph_and_a_useless_lesson_says_so(
    viewer, two_views, finish, qtbot
):
    (made, tops), widget, both = two_views, PickWidget(viewer), []
    for each in made[::-1]:
        viewer.add_image(each.micrograph.pixels, scale=(5.5, 5.5), units="angstrom")
        both.insert(0, finish(widget, diameter=350))

    def press(button):
        button.click()
        qtbot.waitUntil(lambda: not widget.teaching.task.busy, timeout=60_000)
        qtbot.waitUntil(lambda: not widget.task.busy, timeout=60_000)
        return spem.score(both[1].table.picks, tops[1], diameter=350).f1["all"]

    untaught = press(widget.teaching.learn)
    assert "did not help" in widget.teaching.status.text() and not widget.form.files()
    both[0].points.remove(np.flatnonzero(both[0].table.shown.view == "side").tolist())
    assert press(widget.teaching.learn) > 0.9 > 0.8 > untaught
    assert spem.read_model(*widget.form.files()["model"]).helps
    assert press(widget.teaching.forget) == untaught
