"""Every Python example in the README, the manual and the docstrings runs, and prints what it shows."""

import doctest
import importlib
import pkgutil
import re
from pathlib import Path

import matplotlib
import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MODULES = [
    module.name
    for package in ("contour", "stieltjes")
    for module in pkgutil.walk_packages([ROOT / package], f"{package}.")
    if not module.name.endswith("__main__")
]


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    yield
    importlib.import_module("matplotlib.pyplot").close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page):
    text = page.read_text(encoding="utf-8")
    assert "```python" not in text, "write it as a pycon block, so that it runs"
    example = doctest.DocTestParser().get_doctest(
        re.sub(r"(?m)^```$", "", text), {"__name__": "__main__"}, page.name, None, 0
    )
    assert not doctest.DocTestRunner().run(example).failed


def test_docstrings():
    results = [doctest.testmod(importlib.import_module(name)) for name in MODULES]
    assert sum(result.attempted for result in results) > 0
    assert not sum(result.failed for result in results)
