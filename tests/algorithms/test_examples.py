"""The examples in the algorithms' docstrings give what they show."""

import doctest
from importlib import import_module
from pathlib import Path

import pytest

from napari_spem import algorithms

FOLDER = Path(algorithms.__file__).parent
WITH_EXAMPLES = sorted(
    ".".join(file.relative_to(FOLDER).with_suffix("").parts)
    for file in FOLDER.rglob("*.py")
    if ">>> " in file.read_text(encoding="utf-8")
)


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_examples(name):
    failed, attempted = doctest.testmod(import_module(f"{algorithms.__name__}.{name}"))
    assert attempted and not failed
