"""Reports that print as a table, in a terminal or a notebook."""

from abc import ABC, abstractmethod
from html import escape
from typing import Any, NamedTuple

import mpmath

from contour.numerics.result import KeepsDigits


class Table(NamedTuple):
    """Plain text: cells under a header, and sentences to follow them."""

    cells: list[list[str]]
    notes: list[str]


class Report(KeepsDigits, ABC):
    """Something with a table for readers and records for programs."""

    @abstractmethod
    def table(self) -> Table:
        """The text that is printed."""

    @abstractmethod
    def records(self) -> list[dict[str, Any]]:
        """One dict of unrounded values for each row, as `pandas.DataFrame` takes them."""

    def __repr__(self) -> str:
        cells, notes = self.table()
        return "\n".join([as_text(cells), *notes])

    def _repr_html_(self) -> str:
        cells, notes = self.table()
        return as_html(cells, type(self).__name__) + "".join(f"<p>{escape(note)}</p>" for note in notes)


def scientific(error: Any) -> str:
    """An error to two digits, whether or not a float can hold it."""
    if error != error:
        return "-"
    return f"{float(error):.1e}" if 1e-300 < error < 1e300 else str(mpmath.nstr(mpmath.mpf(error), 2))


def as_text(table: list[list[str]]) -> str:
    """Cells in left-aligned columns, so that leading digits stand under each other."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)


def as_html(table: list[list[str]], caption: str) -> str:
    """Cells as a table for a notebook."""

    def line(row: list[str], tag: str) -> str:
        return "<tr>" + "".join(f'<{tag} style="text-align:left">{escape(x)}</{tag}>' for x in row) + "</tr>"

    head, body = line(table[0], "th"), "".join(line(row, "td") for row in table[1:])
    return f"<table><caption>{escape(caption)}</caption><thead>{head}</thead><tbody>{body}</tbody></table>"
