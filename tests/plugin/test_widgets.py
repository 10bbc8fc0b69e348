import threading

import numpy as np
import pytest

import napari_spem as spem
from napari_spem.plugin.tasks import Task
from napari_spem.plugin.widgets.form import Form
from napari_spem.plugin.widgets.pick import PickWidget
from napari_spem.plugin.widgets.score import ScoreWidget
from napari_spem.plugin.widgets.segment import SegmentWidget
from napari_spem.plugin.widgets.simulate import SimulateWidget
from napari_spem.steps.pick import PickParameters
from napari_spem.steps.simulate import SimulateParameters


def test_form_keeps_defaults_and_exact_numbers(qapp):
    form = Form(SimulateParameters)
    assert form.parameters() == SimulateParameters()
    form.set_values(snr=0.0005, defocus=31234.5)
    assert form.parameters() == SimulateParameters(snr=0.0005, defocus=31234.5)


def test_form_ignores_the_options_of_other_methods(qapp):
    form = Form(PickParameters)
    form.set_values(diameter=100, variant="paper")
    assert form.parameters().variant == "robust"
    form.set_values(method="border")
    assert form.parameters().variant == "paper"


def test_a_layer_of_another_reader_needs_its_pixel_size(viewer, klh, finish, capsys):
    viewer.add_image(klh[0].micrograph.pixels, scale=(3, 3), translate=(10, 20))
    widget = PickWidget(viewer)
    assert finish(widget, diameter=350) is None
    assert widget.status.text().endswith("the pixel size is unknown; give it in Å")
    assert len(capsys.readouterr().err.splitlines()) == len(viewer.layers) == 1

    picks = finish(widget, pixel_size=4.4)
    as_function = spem.pick(klh[0].micrograph, diameter=350)
    assert np.sort(picks.table.picks.xy, 0) == pytest.approx(np.sort(as_function.xy, 0))
    assert picks.points.data_to_world((1, 1)) == (13, 23)


def test_a_typed_pixel_size_does_not_carry_over_to_an_image_that_has_one(viewer, klh_file):
    viewer.add_image(np.eye(9))
    widget = PickWidget(viewer)
    widget.form.set_values(diameter=350, pixel_size=1)
    viewer.open(klh_file, plugin="napari-spem")
    assert (widget.micrograph.layer.name, widget.form.parameters().pixel_size) == ("klh", None)


def test_a_corrected_pixel_size_outlasts_a_moment_with_no_image(viewer, klh_file):
    viewer.open(klh_file, plugin="napari-spem")
    widget = PickWidget(viewer)
    widget.form.set_values(diameter=350, pixel_size=4.2)
    viewer.layers.clear()  # as the browser does between micrographs of different shapes
    viewer.open(klh_file, plugin="napari-spem")
    assert widget.form.parameters().pixel_size == 4.2


def test_bad_input_keeps_the_earlier_picks(viewer, klh_file, finish):
    viewer.open(klh_file, plugin="napari-spem")
    widget = PickWidget(viewer)
    before = finish(widget, diameter=350, method="border").points.data.copy()
    for diameter, cause in (
        (9000, "does not fit"),
        ("3,5", "valid number"),
        ("-1", "greater than 0"),
    ):
        assert np.array_equal(finish(widget, diameter=diameter).points.data, before)
        assert cause in widget.status.text()


@pytest.mark.parametrize("variant", ["robust", "paper"])
def test_every_stage_lies_over_the_micrograph(viewer, klh_file, finish, variant):
    (micrograph,) = viewer.open(klh_file, plugin="napari-spem")
    widget = PickWidget(viewer)
    finish(widget, diameter=350, method="border", variant=variant)
    for index in range(1, widget.stages.count()):
        widget.stages.activated.emit(index)
    assert len(viewer.layers) == 3 + widget.stages.count() > 10
    assert widget.micrograph.layer is micrograph
    for name in "diffused", "walls":
        stage = viewer.layers[f"klh: {name}"]
        assert stage.data_to_world((-0.5, -0.5)) == pytest.approx((-2.2, -2.2))
        assert stage.data_to_world(np.subtract(stage.data.shape, 0.5)) == pytest.approx(
            (4503, 4503), abs=9
        )


def test_hand_placed_points_are_outlined(viewer, klh, klh_file, finish):
    viewer.open(klh_file, plugin="napari-spem")
    viewer.add_points(klh[0].truth.xy[:, ::-1] * 4.4, units="angstrom")
    picks = finish(SegmentWidget(viewer), diameter=350)
    assert picks.table.picks.xy == pytest.approx(klh[0].truth.xy, abs=1e-3)
    assert picks.shapes.nshapes == len(klh[0].truth)
    assert (picks.table.picks.table.view == klh[0].truth.table.view).mean() > 0.9


def test_edits_to_outlined_points_are_there_after_napari_is_closed(
    viewer, klh, klh_file, finish, qtbot
):
    def begin(yx=None):
        viewer.layers.clear()
        viewer.open(klh_file, plugin="napari-spem")
        if yx is None:
            return finish(PickWidget(viewer), diameter=350, method="blob", threshold=1e6)
        viewer.add_points(yx, scale=(4.4, 4.4), units="angstrom")
        return finish(SegmentWidget(viewer), diameter=350)

    def places(yx):
        return sorted(np.round(yx, 2).tolist())

    given, another = np.split(klh[0].truth.xy[:5, ::-1].round(), [4])
    picks = begin(given)
    picks.points.remove([0])
    picks.points.data = picks.points.data + [[60, 0], [0, 0], [0, 0]]
    qtbot.waitUntil(lambda: not picks.busy, timeout=60_000)
    edited = places(picks.points.data)
    assert places(begin(given).points.data) == places(begin().points.data) == edited
    again = begin(another)
    assert places(again.points.data) == places([*edited, *another])
    again.undo()
    assert places(begin(given).points.data) == places(given)


def test_simulate_pick_and_score(viewer, finish):
    finish(SimulateWidget(viewer), size=900, pixel_size=4.4, snr=0.2, contaminants=False)
    score = ScoreWidget(viewer)
    finish(PickWidget(viewer), diameter=350)
    finish(score, diameter=350)
    assert (score.picks.layer.name, score.reference.layer.name) == (
        "simulated_001 picks",
        "simulated_001 true picks",
    )
    assert "<th>precision</th><td>1</td>" in "".join(score.table.text().split())


def test_a_task_runs_off_the_gui_thread_and_a_cancelled_one_stops_unheard(qtbot):
    task, results, started = Task(), [], threading.Event()

    def endless(progress):
        started.set()
        while True:
            progress(1, 2)

    task.start(endless, results.append)
    assert started.wait(10)
    task.start(lambda _: threading.current_thread(), results.append)
    qtbot.waitUntil(lambda: not task.busy)
    assert len(results) == 1
    assert results[0] is not threading.main_thread()
