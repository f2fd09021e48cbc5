"""Options that several commands share, and the numbers, lists and ranges that users type."""

import math
from decimal import Context, Decimal
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from contour.numerics.arguments import exact, integer
from contour.numerics.precision import MAX_DIGITS

MAX_POINTS = 1_000_000
"""The most numbers in one list."""

Digits = Annotated[
    int | None,
    Option(min=1, max=MAX_DIGITS, metavar="N", help="Compute N significant digits, in place of float64."),
]
Method = Annotated[
    Literal["auto", "contour", "residues"],
    Option(metavar="ROUTE", help="contour goes round the spectrum, residues along it; auto chooses."),
]
Seed = Annotated[int, Option(min=0, metavar="N", help="Seed of the random draws.")]
Plot = Annotated[Path | None, Option(metavar="FILE", help="Draw a picture: .png, .pdf, .svg, ...")]
Output = Annotated[Path | None, Option(metavar="FILE", help="Write the results here: .csv, .json or text.")]
Format = Annotated[
    Literal["table", "csv", "json"] | None,
    Option(metavar="KIND", help="table (the default), or csv or json with every digit and error."),
]


def text(help: str, metavar: str = "X") -> Any:
    """An option that stays text, so that no digit of it is lost to a float."""
    return Option(metavar=metavar, help=help)


def number(name: str, word: str) -> Any:
    """A decimal or a ratio of two as a Fraction, or ±inf.

    >>> number("c", "0.1"), number("c", "1/3")
    (Fraction(1, 10), Fraction(1, 3))
    """
    top, ratio, bottom = word.partition("/")
    if ratio:
        return exact(name, top) / exact(f"the denominator of {name}", bottom, above=0)
    return exact(name, word, infinite=True)


def numbers(name: str, words: str) -> list[Any]:
    """Numbers and ranges between commas. A range is FIRST:LAST:COUNT, or FIRST:LAST:COUNT:log.

    >>> [float(x) for x in numbers("t", "0:1:3,10:1000:3:log,inf")]
    [0.0, 0.5, 1.0, 10.0, 100.0, 1000.0, inf]
    """
    found: list[Any] = []
    for word in words.split(","):
        match word.strip().split(":"):
            case [single]:
                found.append(number(name, single))
            case [first, last, count, *scale] if count.isdecimal() and scale in ([], ["log"]):
                size = integer(f"the count in {name}", int(count), least=2, most=MAX_POINTS - len(found))
                ends = (exact(name, number(name, end), above=0 if scale else None) for end in (first, last))
                found += (geometric if scale else linear)(next(ends), next(ends), size)
            case _:
                raise ValueError(
                    f"a range in {name} is FIRST:LAST:COUNT or FIRST:LAST:COUNT:log, not {word!r}"
                )
    return found


def whole(name: str, words: str) -> list[Any]:
    """The same for counts: ranges are rounded, and a single fraction is refused."""
    found = []
    for word in words.split(","):
        for x in numbers(name, word):
            if ":" not in word and x % 1 > 0:
                raise ValueError(f"{name} must be whole, not {word}")
            found.append(x if abs(x) == math.inf else round(x))
    return found


def linear(first: Fraction, last: Fraction, count: int) -> list[Fraction]:
    step = (last - first) / (count - 1)
    return [first + step * k for k in range(count)]


def geometric(first: Fraction, last: Fraction, count: int) -> list[Fraction]:
    """The inner points are rounded to a few digits, so that the numbers printed are those that were used."""
    lo, hi = (math.log10(x.numerator) - math.log10(x.denominator) for x in (first, last))
    step = (hi - lo) / (count - 1)
    short = Context(prec=max(4, 2 - math.floor(math.log10(abs(step) or 1e-12))))
    return [first, *(Fraction(short.power(10, Decimal(lo + step * k))) for k in range(1, count - 1)), last]


def refuse(reason: str, **options: Any) -> None:
    """Refuse whichever of these options were given, where they would otherwise be quietly ignored."""
    for name, value in options.items():
        if value is not None and value is not False:
            raise ValueError(f"--{name} has no use {reason}")


def require(reason: str, **options: Any) -> None:
    for name, value in options.items():
        if value is None:
            raise ValueError(f"--{name} is needed {reason}")
