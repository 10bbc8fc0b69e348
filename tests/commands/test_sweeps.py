from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import napari_spem as spem
from napari_spem.catalogue import STEPS, command_of
from napari_spem.kinds.inputs import HALF_MAPS
from napari_spem.steps import pick
from napari_spem.sweeps.inputs import Inputs, Subject
from napari_spem.sweeps.sweep import Sweep, changes

OPTICS = {"voltage": 120, "cs": 2, "amplitude_contrast": 0.1}


def swept(step, inputs, base, **axes):
    sweep = Sweep(step, base, axes)
    list(sweep.run(inputs))
    return sweep


def test_each_setting_equals_its_own_run_and_shared_stages_run_once(solid, monkeypatch):
    learnt, learn = [], pick.learn
    monkeypatch.setattr(pick, "learn", lambda *given: learnt.append(1) or learn(*given))
    image = solid[0].micrograph
    sweep = swept(
        "pick", Inputs([Subject(image)]), {}, diameter=[200, 230], threshold=[0.6, 1, 1.5]
    )
    assert len(learnt) == 2
    alone = spem.pick(image, diameter=230, threshold=1.5)
    assert sweep.outcomes[5].picks[0].xy == pytest.approx(alone.xy, abs=0.01)
    strict, usual = (sweep.outcomes[it].picks[0] for it in (5, 4))
    gained, lost = changes(strict, usual, 230)
    assert (gained.sum(), len(lost)) == (0, len(usual) - len(strict)) and len(lost)


def test_hand_picks_in_one_region_find_the_best_threshold_for_the_whole(solid):
    made, thresholds = solid[0], [0.5, 1, 1.9, 3]
    corner = spem.Picks(made.truth.table[made.truth.table.x < 400][["x", "y"]], 5)
    subject = Subject(made.micrograph, truth=spem.Picks.from_columns(corner.table, 5))
    sweep = swept("pick", Inputs([subject]), {"diameter": 230}, threshold=thresholds)
    whole = [
        spem.score(sweep.outcomes[it].picks[0], made.truth, diameter=230).f1["all"]
        for it in range(4)
    ]
    assert whole[sweep.best()] > max(whole) - 0.02 > min(whole)
    assert sweep.table().F1.max() > 0.9


CASES = {
    "pick": ({"diameter": 350}, {"method": ["blob", "border"]}),
    "segment": ({}, {"diameter": [250, 350]}),
    "train": ({}, {"diameter": [250, 350]}),
    "denoise": ({"method": "low-pass"}, {"resolution": [20, 60]}),
    "ctf": (OPTICS, {"low_resolution": [30, 40]}),
    "correct": ({"method": "wiener"}, {"snr": [1, 30]}),
    "extract": ({}, {"box": [100, 300]}),
    "align2d": ({"diameter": 260}, {"diameter": [150, 260]}),
    "classify2d": ({"diameter": 260}, {"classes": [1, 2]}),
    "cluster": ({"diameter": 260}, {"classes": [2, 3]}),
    "initial-model": ({"starts": 1}, {"diameter": [230, 260]}),
    "refine": ({}, {"diameter": [230, 260]}),
    "assign": ({"diameter": 260}, {"resolution": [30, 60]}),
    "reconstruct": ({"method": "art"}, {"relaxation": [0.1, 1.9]}),
    "postprocess": ({}, {"b_factor": [0, -2000]}),
}


@pytest.mark.parametrize("step", [command_of(key) for key, it in STEPS.items() if it.function])
def test_every_step_sweeps_and_its_measures_follow_the_setting(step, klh, specimen):
    made, (base, axes) = specimen(count=40, contrast=1), CASES[step]
    subjects = [Subject(klh[0].micrograph.with_metadata(klh[0].metadata), picks=klh[0].truth)]
    values = {"particles": made.posed, "reference": made.map}
    if step == "train":
        values = {"micrographs": [klh[0].micrograph], "picks": [klh[0].truth]}
    if step == "postprocess":
        values["half_maps"] = HALF_MAPS.accept(spem.reconstruct(made.posed))
    sweep = swept(step, Inputs(subjects, values, made.map), base, **axes)
    first, second = sweep.outcomes.values()
    assert (first.error, second.error) == ("", "") and first.measures != second.measures
    assert 0 <= first.pictures[0].grey.min() < first.pictures[0].grey.max() <= 1


def test_the_command_writes_a_table_and_pictures_and_goes_on_past_a_bad_setting(run, solid):
    spem.write_image("grid/a.mrc", solid[0].micrograph)
    spem.write_picks("truth/a.star", solid[0].truth)
    line = "sweep --vary diameter=230,9000 --vary threshold=1:9:3 --set method=blob"
    status, lines = run(f"{line} --truth truth --out out", "pick", "grid")
    table = pd.read_csv("out/sweep.csv")
    assert (status, len(lines), table.threshold.tolist()) == (1, 4, [1, 5, 9] * 2)
    assert (
        np.isnan(table.F1[3:]).all()
        and f"threshold {table.threshold[table.F1.idxmax()]:g}" in lines[-1]
    )
    assert {it.name for it in Path("out").glob("*.png")} == {"grid1.png", "plot.png"}
    assert (
        "did you mean diameter" in run("sweep --vary diametr=1,2 --out out", "pick", "grid")[1][0]
    )
    assert "no effect" in run("sweep --vary steps=1,2 --out out", "denoise", "grid")[1][0]
