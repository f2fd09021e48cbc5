"""Columns of numbers with their errors, laid out for people and for programs."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from html import escape
from typing import Any, NamedTuple

import mpmath

from contour.arguments import show
from contour.result import trusted

FLOAT_DIGITS = 6
"""A table shows at most so many digits of a float64, unless it is told otherwise."""


class Column(NamedTuple):
    """Values under a name. Those with neither kind of error are exact, or are words."""

    name: str
    values: Any
    numerical_error: Any = None
    standard_error: Any = None

    def cell(self, row: int, digits: int | None = None) -> str:
        """One value, to as many of `digits` as its error leaves trustworthy.

        >>> Column("mean", [0.041592], standard_error=[0.00123]).cell(0)
        '0.0416 ± 0.0012'
        """
        value = self.values[row]
        if value is None or isinstance(value, str):
            return value or ""
        if isinstance(value, Fraction):
            return show(value)
        if self.numerical_error is None and self.standard_error is None:
            return (
                str(mpmath.nstr(mpmath.mpmathify(value), digits or FLOAT_DIGITS))
                .removesuffix(".0")
                .lstrip("+")
            )
        digits = digits or (FLOAT_DIGITS if isinstance(value, float | complex) else None)
        least = abs(value) * mpmath.mpf(10) ** -(digits + 0.5) if digits else 0
        if self.standard_error is None:
            return trusted(value, max(self.numerical_error[row], least))
        if not (spread := self.standard_error[row]) > least:  # NaN for a single run.
            return trusted(value, least)
        return f"{trusted(value, spread / 100)} ± {spread:#.2g}"


def flat(columns: Iterable[Column], errors: bool = True) -> dict[str, Any]:
    """The values by name, each followed by its errors under NAME_numerical_error or NAME_standard_error."""
    table = {}
    for column in columns:
        table[column.name] = column.values
        for kind in ("numerical_error", "standard_error"):
            if errors and getattr(column, kind) is not None:
                table[f"{column.name}_{kind}"] = getattr(column, kind)
    return table


def cells(columns: Sequence[Column], digits: int | None = None, most: int | None = None) -> list[list[str]]:
    """A header and the rows. If there are more than `most`, that many are taken evenly, with both ends."""
    count = len(columns[0].values)
    rows = (
        range(count)
        if most is None or count <= most
        else [i * (count - 1) // (most - 1) for i in range(most)]
    )
    return [[c.name for c in columns], *([c.cell(row, digits) for c in columns] for row in rows)]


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
