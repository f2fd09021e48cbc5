"""A bar appears only where someone is watching, and only for slow work."""

import io
import sys
from types import SimpleNamespace

import pytest
from tqdm import tqdm

from stieltjes import progress


@pytest.mark.parametrize(
    ("terminal", "notebook", "delay", "shown"),
    [(True, False, 0, True), (False, True, 0, True), (False, False, 0, False), (True, True, 3, False)],
)
def test_the_bar_needs_a_watcher_and_a_wait(terminal, notebook, delay, shown, monkeypatch):
    screen = io.StringIO()
    screen.isatty = lambda: terminal
    shell = SimpleNamespace(kernel=None) if notebook else None
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    monkeypatch.setattr(progress, "_DELAY", delay)
    monkeypatch.setattr(tqdm, "monitor_interval", 0)  # Leave no thread behind.
    assert list(progress.progress(range(3), description="Working")) == [0, 1, 2]
    assert ("Working" in screen.getvalue()) == shown
