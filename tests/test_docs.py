import doctest
import inspect
import re
import runpy
from pathlib import Path

import pytest

import napari_spem as spem

ROOT = Path(__file__).parents[1]


def test_the_python_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(
        "".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)),
        names,
    )
    assert set(names["outlined"].table.view) == {"top", "side"}


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_generated_files_are_those_of_the_steps():
    script = runpy.run_path(str(ROOT / "scripts/generate.py"))
    assert script["OPTIONS"].read_text("utf-8") == script["options_page"]()
    assert script["FUNCTIONS"].read_text("utf-8") == script["functions_module"]()


FUNCTIONS = [name for name in spem.__all__ if inspect.isfunction(getattr(spem, name))]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_public_function_documents_each_typed_keyword_and_its_example_runs(
    name, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    function = getattr(spem, name)
    documented = ", ".join(re.findall(r"^(\w[\w, ]*) : ", inspect.getdoc(function), re.M)).split(
        ", "
    )
    parameters = inspect.signature(function).parameters
    assert sorted(documented) == sorted(parameters)
    assert all(it.annotation is not it.empty for it in parameters.values())
    assert all(it.kind is not it.VAR_KEYWORD for it in parameters.values())
    (example,) = doctest.DocTestFinder().find(function, globs={})
    failed, attempted = doctest.DocTestRunner().run(example)
    assert (failed, attempted > 1) == (0, True)
