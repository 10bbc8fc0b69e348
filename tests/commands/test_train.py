"""Teaching the picker from files, and picking with what it learnt."""

import pickle
from dataclasses import replace
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pandas as pd
import pytest

import napari_spem as spem
from napari_spem.algorithms.picking import teaching
from napari_spem.io.star import write_star
from napari_spem.workflow.edits import save_edits

TRAIN = "train grid --picks lesson --diameter 350 --out taught"


@pytest.fixture
def grid(run, two_views):
    made, tops = two_views
    for name, each in zip("ab", made, strict=True):
        spem.write_image(f"grid/{name}.mrc", each.micrograph)
    Path("lesson").mkdir()
    tops[0].table[["x", "y"]].to_csv("lesson/a.csv", index=False)


@pytest.fixture(scope="module")
def model(two_views):
    made, tops = two_views
    return spem.train(made[0].micrograph, tops[0], diameter=350)


@pytest.fixture
def lessons(monkeypatch):
    """What the algorithm is next taught, with the picks in the micrograph's pixels."""
    seen, teach = [], teaching.teach

    def note(lessons, *rest):
        for it in lessons:
            xy, rejected_xy = map(it.image.to_micrograph, (it.xy, it.rejected_xy))
            seen.append(replace(it, xy=xy, rejected_xy=rejected_xy))
        return teach(lessons, *rest)

    monkeypatch.setattr(teaching, "teach", note)
    return seen


def f1(path, truth):
    return spem.score(spem.read_picks(path), truth, diameter=350).f1["all"]


def test_one_micrographs_picks_teach_the_picks_of_another(run, grid, two_views):
    made, tops = two_views
    status, (said, _) = run(TRAIN)
    assert status == 0 and f"learnt from {len(tops[0])} picks on 1 micrograph:" in said
    assert run(TRAIN) == (0, ["spem: taught: 1 already done"])
    run("pick grid/b.mrc --diameter 350 --out untaught")
    status, lines = run("pick grid/b.mrc --model taught/model.npz --out out")
    assert status == 0 and "taken to be 350 Å" in lines[0]
    assert f1("out/b.star", tops[1]) > 0.9 > 0.8 > f1("untaught/b.star", tops[1])
    in_python = spem.pick(made[1].micrograph, model=spem.train("grid", "lesson", diameter=350))
    assert in_python.xy == pytest.approx(spem.read_picks("out/b.star").xy, abs=0.01)

    made[0].truth.table[["x", "y"]].to_csv("lesson/a.csv", index=False)
    assert run(TRAIN)[1][-1] == "spem: taught: 1 written"
    assert run("pick grid/b.mrc --model taught/model.npz --out out")[1][-1].endswith("1 written")
    assert f1("out/b.star", made[1].truth) > 0.9


def test_a_lesson_that_does_not_help_says_so_and_changes_nothing(run, grid, two_views):
    run("pick grid/a.mrc --diameter 350 --out untaught")
    own = spem.read_picks("untaught/a.star")
    own.table[["x", "y"]].to_csv("lesson/a.csv", index=False)
    status, (said, _) = run(TRAIN)
    model = spem.read_model("taught/model.npz")
    assert (status, model.helps, "did not help" in said) == (0, False, True)
    assert f"{model.f1_before:.2f} untaught and {model.f1_after:.2f} taught" in said
    _, lines = run("pick grid/a.mrc --model taught/model.npz --out out")
    assert f1("out/a.star", own) == 1 and "did not help" in str(lines)


def test_kept_classes_are_recentred_and_the_rejected_are_examples(run, grid, two_views, lessons):
    truth = two_views[0][0].truth.table
    truth = truth[(np.abs(truth[["x", "y"]] - 600) < 520).all(axis=1)]
    is_top = (truth.view == "top").to_numpy()
    # Boxes that were cut 11 pixels to the right of the particles, which alignment found.
    rows = pd.DataFrame({"rlnCoordinateX": truth.x + 11, "rlnCoordinateY": truth.y}).assign(
        rlnMicrographName="grid/a.mrc", rlnOriginXAngst=11 * 5.5, rlnOriginYAngst=0
    )
    write_star(Path("classes/particles.star"), {"particles": rows})
    write_star(Path("classes/kept.star"), {"particles": rows[is_top]})
    assert run(TRAIN.replace("lesson", "classes/kept.star"))[0] == 0
    (lesson,) = lessons
    assert lesson.xy == pytest.approx(truth[is_top][["x", "y"]].to_numpy(), abs=1e-3)
    assert len(lesson.rejected_xy) == (~is_top).sum()
    assert lesson.region[len(lesson.region) // 2].tolist()[:20] == [False] * 19 + [True]


def test_of_a_runs_picks_only_the_corrected_ones_teach(run, grid, lessons):
    run("pick grid --diameter 350 --out picks")
    picks = spem.read_picks("picks/b.star")
    is_side = picks.table.view == "side"
    deleted = replace(picks, table=picks.table[is_side].assign(deleted=True))
    save_edits(Path("picks"), "b", deleted, replace(picks, table=picks.table[~is_side]))
    assert run(TRAIN.replace("lesson", "picks"))[0] == 0
    (lesson,) = lessons
    assert lesson.xy == pytest.approx(picks.xy[~is_side])
    assert lesson.rejected_xy == pytest.approx(deleted.xy)


def test_a_recipe_picks_with_an_earlier_steps_model_or_a_files(run, grid, two_views, model):
    Path("recipe.toml").write_text(
        "version = 2\n[train]\npicks = 'lesson'\ndiameter = 350\n[pick]\nmodel = 'train'\n"
    )
    assert run("run recipe.toml grid --out run")[0] == run("report run")[0] == 0
    assert f1("run/picks/b.star", two_views[1][1]) > 0.9
    page = Path("run/report.html").read_text()
    assert "learnt from" in page and 'fault">' not in page

    spem.write_model("mine/model.npz", model)
    Path("recipe.toml").write_text("version = 2\n[pick]\nmodel = 'mine/model.npz'\n")
    assert run("run recipe.toml grid --out mine")[0] == 0
    Path("mine").rename("moved")
    assert run("run moved/recipe.toml")[1][-1] == "spem: moved/picks: 2 already done"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda: Path("lesson/a.csv").rename("lesson/c.csv"), "the picks of none of the 2"),
        (lambda: Path("lesson/a.csv").write_text("x,y\n100,100\n"), "pick"),
        (lambda: Path("lesson/a.csv").write_text("x,y\n" + "9000,9000\n" * 40), "lie outside"),
    ],
)
def test_an_unusable_lesson_gets_one_line(run, grid, change, cause):
    change()
    status, (said,) = run(TRAIN)
    assert (status, cause in said, Path("taught").exists()) == (1, True, False)


def rewrite(**changes):
    with np.load("model.npz") as file:
        arrays = dict(file) | changes
    np.savez("model.npz", **{name: it for name, it in arrays.items() if it is not None})


def write_huge():
    with ZipFile("model.npz", "w", ZIP_DEFLATED) as archive:
        archive.writestr("weights.npy", bytes(65 * 2**20))


def drop_an_array():
    with np.load("model.npz") as file:
        name = next(it for it in file if it.startswith("picker."))
    rewrite(**{name: None})


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda: Path("model.npz").unlink(), "No such file"),
        (lambda: Path("model.npz").write_bytes(b""), "cut short"),
        (lambda: Path("model.npz").write_bytes(Path("model.npz").read_bytes()[:-40]), "cut short"),
        (lambda: Path("model.npz").write_bytes(pickle.dumps({"diameter": 1})), "is not a model"),
        (lambda: rewrite(diameter=np.array({"a": 1}, object)), "is not a model"),
        (lambda: np.savez("model.npz", weights=np.ones(3)), "is not a model"),
        (write_huge, "over 64 MiB"),
        (lambda: rewrite(spem_model_format=2), "needs a newer"),
        (lambda: rewrite(diameter=np.nan), "diameter is not a number"),
        (lambda: rewrite(diameter=-3), "diameter is -3"),
        (drop_an_array, "cannot be used"),
    ],
)
def test_a_bad_model_gets_one_line(run, grid, model, spoil, cause):
    spem.write_model("model.npz", model)
    spoil()
    status, (said,) = run("pick grid --model model.npz --out out")
    assert (status, said[:16], cause in said) == (1, "spem: model.npz:", True), said
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"diameter": 250}, "taught with a diameter of 350 Å, not 250"),
        ({"method": "blob"}, "for the method templates"),
        ({"templates": spem.Stack(np.ones((1, 9, 9)), 5)}, "one or the other"),
    ],
)
def test_a_model_is_never_silently_left_out_or_rescaled(two_views, model, options, cause):
    with pytest.raises(spem.InputError, match=cause):
        spem.pick(two_views[0][0].micrograph, model=model, **options)


def test_a_model_that_version_0_4_0_stored_still_picks_what_it_was_taught(two_views):
    """It is the `model` fixture, as written then. New weights alone would make it unreadable."""
    made, tops = two_views
    stored = spem.read_model(Path(__file__).parents[1] / "data/model_0.4.0.npz")
    picks = spem.pick(made[1].micrograph, model=stored)
    assert spem.score(picks, tops[1], diameter=350).f1["all"] > 0.9
