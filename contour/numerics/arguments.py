"""The one place that validates each kind of argument.

Parameters are kept as exact fractions and rounded only when a computation knows its precision.
"""

import math
import numbers
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from typing import Any, TypeAlias

import mpmath
import numpy as np

from contour.numerics.arithmetic import Array

Real: TypeAlias = Any
"""A float, int, Fraction, mpmath number or decimal string."""
Point: TypeAlias = tuple[Fraction, Fraction]
"""The exact real and imaginary parts of a complex number."""

MAX_EXPONENT = 5000
"""Parameters lie between 10 to the minus and to the plus this power, or are 0."""


def exact(name: str, x: Real, *, above: Real = None, least: Real = None, infinite: bool = False) -> Any:
    """The real number x as a Fraction, or as ±inf where `infinite` allows that."""
    value = _fraction(name, x)
    if isinstance(value, float) and (math.isnan(value) or not infinite):
        raise ValueError(f"{name} must be {'a number' if infinite else 'finite'}, not {x}")
    if above is not None and not value > above:
        raise ValueError(f"{name} must be greater than {above}, not {x}")
    if least is not None and not value >= least:
        raise ValueError(f"{name} must be at least {least}, not {x}")
    return value


def _fraction(name: str, x: Real) -> Fraction | float:
    if type(x) in (int, Fraction):
        return Fraction(x) if type(x) is int else x
    if isinstance(x, float | np.floating):
        return Fraction(*x.as_integer_ratio()) if math.isfinite(x) else float(x)
    if isinstance(x, np.ndarray) and x.ndim == 0:
        return _fraction(name, x.item())
    if isinstance(x, numbers.Rational) and not isinstance(x, bool):
        return Fraction(int(x.numerator), int(x.denominator))
    if isinstance(x, str | Decimal):
        try:
            x = Decimal(x)
        except InvalidOperation:
            raise ValueError(f"{name} must be a decimal number, not {x!r}") from None
        if not x.is_finite():
            return float(x)
        _check_exponent(name, x.adjusted())
        return Fraction(x)
    if hasattr(x, "_mpf_"):
        if not mpmath.isfinite(x):
            return float(x)
        sign, mantissa, exponent, length = x._mpf_
        _check_exponent(name, (exponent + length) * 3 // 10)
        return Fraction(-int(mantissa) if sign else int(mantissa)) * Fraction(2) ** int(exponent)
    raise TypeError(f"{name} must be a real number, not {type(x).__name__}")


def _check_exponent(name: str, exponent: int) -> None:
    if abs(exponent) > MAX_EXPONENT:
        raise ValueError(f"{name} must lie between 1e-{MAX_EXPONENT} and 1e{MAX_EXPONENT} in size")


def point(name: str, z: Any) -> Point:
    """A finite complex number, given as one or as the pair of its parts."""
    if isinstance(z, tuple) and len(z) == 2:
        return exact(name, z[0]), exact(name, z[1])
    if _is_complex(z):
        return exact(name, z.real), exact(name, z.imag)
    return exact(name, z), Fraction(0)


def _is_complex(z: Any) -> bool:
    return isinstance(z, complex | np.complexfloating) or hasattr(z, "_mpc_")


def array(
    name: str, x: Any, *, least: Real = None, most: Real = None, infinite: bool = False, real: bool = True
) -> Array:
    """A copy of x with no digit lost: float64 or complex128 if x is, and otherwise an array of objects."""
    try:
        values = np.asarray(x)
    except ValueError as ragged:
        raise ValueError(f"{name} must be a rectangular array of numbers") from ragged
    if values.dtype.kind in "OU":
        entries = np.asarray(x, dtype=object)
        kept = [
            v if not real and _is_complex(v) and point(name, v) else exact(name, v, infinite=infinite)
            for v in entries.flat
        ]
        values = np.array(kept, dtype=object).reshape(entries.shape)
    elif values.dtype.kind in ("biuf" if real else "biufc"):
        values = values.astype(complex if values.dtype.kind == "c" else float)
        if np.isnan(values).any() if infinite else not np.isfinite(values).all():
            raise ValueError(f"{name} must not contain NaN{'' if infinite else ' or infinity'}")
    else:
        raise TypeError(f"{name} must hold {'real ' if real else ''}numbers, not {values.dtype}")
    if least is not None and values.size and values.min() < least:
        raise ValueError(f"{name} must be at least {least}, not {values.min()}")
    if most is not None and values.size and values.max() > most:
        raise ValueError(f"{name} must be at most {most}, not {values.max()}")
    return values


def integer(name: str, n: Any, *, least: int = 0, most: int | None = None) -> int:
    """A whole number within limits."""
    if isinstance(n, bool) or not isinstance(n, numbers.Integral):
        raise TypeError(f"{name} must be an integer, not {n!r}")
    if int(n) < least:
        raise ValueError(f"{name} must be at least {least}, not {n}")
    if most is not None and int(n) > most:
        raise ValueError(f"{name} must be at most {most}, not {n}")
    return int(n)


def choice(name: str, value: Any, options: Sequence[str]) -> str:
    """One of a few words."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")
    return value


def sequence(name: str, values: Any) -> list[Any]:
    """The entries of anything iterable but a string."""
    if isinstance(values, str) or not np.iterable(values):
        raise TypeError(f"{name} must be a sequence of numbers, not {type(values).__name__}")
    return list(values)


def interval(name: str, ends: Any, *, infinite: bool = False) -> tuple[Any, Any]:
    """A pair lo < hi, each as `exact` gives it."""
    if isinstance(ends, str) or not hasattr(ends, "__len__") or len(ends) != 2:
        raise TypeError(f"{name} must be a pair (lo, hi)")
    lo, hi = (exact(name, end, infinite=infinite) for end in ends)
    if not lo < hi:
        raise ValueError(f"{name} must have lo < hi, not ({show(lo)}, {show(hi)})")
    return lo, hi


def instance(name: str, value: Any, kind: type) -> None:
    """An object of a given class."""
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be a {kind.__name__}, not {type(value).__name__}")


def store(frozen: Any, **fields: Any) -> None:
    """Set the fields of a frozen dataclass, from its constructor."""
    vars(frozen).update(fields)


def show(x: Any) -> str:
    """A stored parameter as its owner would write it."""
    if isinstance(x, tuple):
        return show(x[0]) if x[1] == 0 else f"({show(x[0])}{'+' if x[1] > 0 else '-'}{show(abs(x[1]))}j)"
    if isinstance(x, Fraction) and (x == 0 or 1e-300 < abs(x) < 1e300):
        return repr(float(x)).removesuffix(".0")
    return str(mpmath.mpmathify(x)) if isinstance(x, Fraction) else repr(x)


class Parameters:
    """Prints a dataclass of exact parameters readably."""

    def __repr__(self) -> str:
        names = getattr(self, "__dataclass_fields__", ())
        return f"{type(self).__name__}({', '.join(f'{n}={show(getattr(self, n))}' for n in names)})"
