import numpy as np
import pytest

import napari_spem as spem
from napari_spem.plugin.picks.layers import PickLayers
from napari_spem.plugin.picks.table import PickTable


def make_picks(x, score):
    ellipse = {"major_axis": 80, "minor_axis": 40, "axis_angle": 30, "view": "side"}
    return spem.Picks.from_columns({"x": x, "y": 50, "score": score} | ellipse, 2.0)


@pytest.fixture
def picks(viewer):
    picks = PickLayers(PickTable(make_picks([100, 200, 300, 400], [4, 3, 2, 1]), 1.5), "a")
    picks.add_to(viewer)
    return picks


@pytest.fixture
def shown(qtbot, picks):
    """The x of each pick, having checked that the table and both layers agree on it."""

    def shown():
        qtbot.waitUntil(lambda: not picks.busy)
        x = sorted(picks.table.shown.x)
        assert sorted(picks.points.data[:, 1]) == pytest.approx(x)
        assert sorted(box[:, 1].mean() for box in picks.shapes.data) == pytest.approx(x, abs=1e-3)
        assert picks.shapes.visible
        return np.round(x, 2).tolist()

    return shown


def test_ellipses_have_the_size_and_direction_of_their_picks(picks, shown):
    shown()
    corner, across, _, along = picks.shapes.data[0]
    sides = sorted([along - corner, across - corner], key=np.linalg.norm)
    assert np.linalg.norm(sides, axis=1) == pytest.approx([20, 40], abs=1e-3)
    assert np.degrees(np.arctan2(*sides[1])) % 180 == pytest.approx(30, abs=0.01)


def test_threshold_filters_but_spares_hand_edits(picks, shown):
    assert shown() == [100, 200, 300]
    picks.points.data = picks.points.data + [[0, 0], [0, 0], [0, 7]]
    picks.points.remove([0])
    picks.set_threshold(3.5)
    assert shown() == [307]
    picks.set_threshold(0)
    assert shown() == [200, 307, 400]


def test_editing_ellipses_edits_the_picks(picks, shown):
    shown()
    picks.shapes.remove([1])
    assert shown() == [100, 300]
    picks.shapes.add_ellipses(np.array([[70, 500], [10, 10]]))
    assert shown() == [100, 300, 500]
    assert picks.table.shown.iloc[-1][["major_axis", "view"]].tolist() == [pytest.approx(40), "top"]
    first, *rest = picks.shapes.data
    picks.shapes.data = [(first - first.mean(0)) * 2 + [50, 110], *rest]
    assert shown() == [110, 300, 500]
    geometry = picks.table.shown.iloc[0][["major_axis", "minor_axis", "axis_angle"]]
    assert geometry.tolist() == pytest.approx([160, 80, 30], abs=0.01)


@pytest.mark.parametrize("index", [0, 1])
def test_what_is_pasted_becomes_a_pick_of_its_own(picks, shown, qtbot, index):
    shown()
    layer = picks.layers[index]
    layer.mode, layer.selected_data = "select", {0}
    layer._copy_data()
    layer._paste_data()
    qtbot.waitUntil(lambda: len(picks.table.shown) == 4)
    assert picks.table.shown.x.tolist() == pytest.approx([100, 200, 300, 100])


@pytest.mark.parametrize("seed", range(3))
def test_any_run_of_edits_undoes_and_redoes_exactly(picks, shown, seed):
    rng, history = np.random.default_rng(seed), [shown()]
    for _ in range(8):
        action, count = rng.integers(4), len(history[-1])
        if action == 0 or count == 0:
            picks.shapes.add_ellipses(np.array([rng.uniform(0, 500, 2), [9, 12]]))
        elif action == 1:
            picks.points.data = picks.points.data + rng.uniform(1, 9, (count, 2))
        else:
            picks.layers[action - 2].remove([rng.integers(count)])
        history.append(shown())
    for expected in history[-2::-1]:
        picks.undo()
        assert shown() == expected
    assert not picks.table.can_undo
    for expected in history[1:]:
        picks.redo()
        assert shown() == expected


def test_picking_again_keeps_what_a_person_did(picks, shown):
    picks.points.remove([0])
    picks.points.data = picks.points.data + [[0, 50], [0, 0]]
    picks.table.replace_candidates(make_picks([101, 201, 251, 301, 600], 0.9), 0.8, 10)
    picks.refresh()
    assert shown() == [250, 301, 600]
    picks.undo()
    assert (shown(), picks.table.threshold) == ([250, 300], 1.5)


def test_colours_follow_the_score(picks):
    picks.set_colour_by("score")
    brightness = picks.points.face_color[:, :3].sum(1)
    assert brightness[0] > brightness[1] > brightness[2]
