"""Columns of numbers with their errors, laid out for people and for programs."""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import mpmath

from contour.numerics.arguments import show
from contour.numerics.result import trusted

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
        if self.numerical_error is None and self.standard_error is None:
            return rounded(value, digits)
        digits = digits or (FLOAT_DIGITS if isinstance(value, float) else None)
        least = abs(value) * mpmath.mpf(10) ** -(digits + 0.5) if digits else 0
        if self.standard_error is None:
            return trusted(value, max(self.numerical_error[row], least))
        if not (spread := self.standard_error[row]) > least:  # NaN for a single run.
            return trusted(value, least)
        places = max(0, 1 - math.floor(math.log10(spread)))
        return f"{value:.{places}f} ± {spread:.{places}f}" if places < 10 else f"{value:.3e} ± {spread:.1e}"


def rounded(value: Any, digits: int | None = None) -> str:
    """A value that is known to be right to `digits`. Exact numbers and words are left as they are."""
    if value is None or isinstance(value, str | int):
        return "" if value is None else str(value)
    if isinstance(value, Fraction) or not mpmath.isfinite(value):
        return show(value if isinstance(value, Fraction) else float(value))
    short, padded = (
        mpmath.nstr(mpmath.mpmathify(value), digits or FLOAT_DIGITS, strip_zeros=k) for k in (True, False)
    )
    return str(short.removesuffix(".0") if float(short) == value else padded)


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
