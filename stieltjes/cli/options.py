"""Options that several commands share, and the numbers, lists and ranges that users type."""

import math
from collections.abc import Callable
from dataclasses import is_dataclass
from decimal import Context, Decimal
from fractions import Fraction
from functools import wraps
from inspect import Parameter, Signature, signature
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


def grouped(command: Callable[..., None]) -> Any:
    """A command for Typer, in which each field of a parameter that is a dataclass is an option of its own."""
    own = signature(command).parameters
    groups: dict[str, Any] = {name: p.annotation for name, p in own.items() if is_dataclass(p.annotation)}
    fields = {name: signature(group).parameters for name, group in groups.items()}

    @wraps(command)
    def flat(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field: given.pop(field) for field in fields[name]})
        command(**given)

    options = [p for name in own for p in fields.get(name, {name: own[name]}).values()]
    vars(flat)["__signature__"] = Signature([p.replace(kind=Parameter.KEYWORD_ONLY) for p in options])
    flat.__annotations__ = {p.name: p.annotation for p in options}
    return flat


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
                a, b = (exact(name, number(name, end), above=0 if scale else None) for end in (first, last))
                step = (b - a) / (size - 1)
                found += geometric(a, b, size) if scale else [a + step * k for k in range(size)]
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
