"""Progress bars for long work."""

import sys
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")

_DELAY = 3.0
"""Seconds of work before a bar appears."""


def progress(iterable: Iterable[T], total: int | None = None, description: str = "") -> Iterable[T]:
    """The same items, with a bar on a terminal or in a notebook once they have taken a few seconds.

    >>> sum(progress(range(5), description="Adding"))
    10
    """
    if not _watched():
        return iterable
    from tqdm import tqdm  # The text bar needs no widgets, so it works in every notebook.

    return tqdm(iterable, desc=description, total=total, delay=_DELAY, leave=False)


def _watched() -> bool:
    """Whether standard error goes to a terminal or a Jupyter kernel, and not to a log."""
    ipython = sys.modules.get("IPython")
    return hasattr(ipython and ipython.get_ipython(), "kernel") or bool(sys.stderr and sys.stderr.isatty())
