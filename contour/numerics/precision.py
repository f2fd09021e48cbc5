"""Right, or it raises: run a computation at rising precision until it meets its tolerance."""

import math
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import mpmath
import numpy as np

from contour.numerics import arguments
from contour.numerics.arguments import Real
from contour.numerics.arithmetic import FLOAT64, Arithmetic, Array, Scalar, with_digits
from contour.numerics.result import AccuracyError, Result

MAX_DIGITS = 10_000
GUARD_DIGITS = 8
ZERO_DIGITS = 100
"""A value that so many extra digits cannot tell from zero is returned as it is."""
MAX_EXTRA_DIGITS = 1000
UNDERFLOW = 1e-300
"""Float64 results are not held to errors smaller than this."""

_DEFAULT_RTOL = Fraction(1, 10**12)


class Goal(NamedTuple):
    """One attempt: the arithmetic to work in and the tolerances to aim for."""

    ar: Arithmetic
    rtol: Scalar
    atol: Array
    patience: float = 1
    """The share of the limit on nodes that may be spent."""

    def allowed(self, value: Array) -> Array:
        """The largest acceptable error in each entry."""
        return np.maximum(self.rtol * self.ar.abs(value), self.atol)

    @property
    def digits(self) -> float:
        """The significant digits sought, which the arithmetic caps."""
        return min(max(-float(self.ar.log10(self.rtol)), 3), self.ar.digits)


class Estimate(NamedTuple):
    """What an attempt found, in working numbers."""

    value: Array
    error: Array
    evaluations: int = 0
    path: Any = None
    scale: Array = None
    """Entries smaller than this are held to `rtol` times it."""
    trouble: str = ""
    """The likely cause and a remedy, should the error be too large for a reason other than cancellation."""
    magnitude: float = math.inf
    """log₁₀ of a size that the value may have without being 0."""

    def size(self, ar: Arithmetic) -> Array:
        """What `rtol` is relative to."""
        return ar.abs(self.value) if self.scale is None else np.maximum(ar.abs(self.value), self.scale)


class Breakdown(Exception):
    """An attempt found no value. More digits might help, as after an overflow, unless it is `final`.

    If it is known that they will, `digits` says how many more to try.
    """

    def __init__(self, message: str, *, final: bool = False, digits: int = 0) -> None:
        super().__init__(message)
        self.final, self.digits = final, digits


class NotAnalytic(Breakdown):
    """No contour suits f. What to try instead is for the caller to say."""


def require_resolved(width: Scalar, where: Scalar, ar: Arithmetic) -> None:
    """Nodes that round to the same few numbers make any function look constant."""
    if ar.mid(width) < ar.abs(where) * (10_000 * ar.eps) + ar.tiny / ar.eps:
        message = f"The path or spectrum near {brief(where)} is too narrow for the working precision."
        raise Breakdown(message, digits=math.ceil(ar.digits))


class LimitedPrecision(Exception):
    """Something can be computed in float64 only. The message says what, and what to do about it."""


class Settings(NamedTuple):
    """The caller's `rtol`, `atol` and `digits`."""

    rtol: Fraction
    atol: Fraction
    digits: int | None

    @staticmethod
    def of(rtol: Real, atol: Real, digits: int | None, *, default: Fraction = _DEFAULT_RTOL) -> "Settings":
        """The settings once they are validated."""
        if digits is not None:
            digits = arguments.integer("digits", digits, least=1, most=MAX_DIGITS)
            default = Fraction(1, 10**digits)
        rtol = default if rtol is None else arguments.exact("rtol", rtol, least=0)
        atol = arguments.exact("atol", atol, least=0)
        if rtol is not default:
            if rtol == 0 == atol:
                raise ValueError("rtol and atol must not both be 0")
            if digits is None and atol == 0 and rtol < 2.0**-52:
                raise ValueError(
                    f"rtol={float(rtol):.1g} is more than float64 can hold: pass digits= instead"
                )
        return Settings(rtol, atol, digits)

    def goal(self, extra: int = 0, patience: float = 1) -> Goal:
        """The goal of an attempt with `extra` more digits than were asked for."""
        if not extra and not self.digits:
            return Goal(FLOAT64, *self._tolerances(FLOAT64))
        asked = math.log10(self.rtol.denominator) - math.log10(self.rtol.numerator or 1)
        ar = with_digits(max(self.digits or 16, asked) + GUARD_DIGITS + extra)
        with ar.active():
            return Goal(ar, ar.number(self.rtol / 10**extra), ar.number(self.atol / 10**extra), patience)

    def _tolerances(self, ar: Arithmetic) -> tuple[Scalar, Scalar]:
        if self.digits:
            return ar.number(self.rtol), ar.number(self.atol)
        return ar.number(_clipped(self.rtol)), ar.number(max(_clipped(self.atol), UNDERFLOW))

    def export(self, x: Array, ar: Arithmetic) -> Any:
        """Working numbers of `ar` in the form that the caller asked for."""
        if self.digits:
            return with_digits(self.digits).export(x)
        return FLOAT64.export(
            x if ar is FLOAT64 else np.asarray(x).astype(complex if ar.is_complex(x) else float)
        )

    def result(self, found: Estimate, ar: Arithmetic, evaluations: int) -> Result:
        value, error = self.export(found.value, ar), self.export(found.error, ar)
        if ar is not FLOAT64 and not self.digits:
            error = error + FLOAT64.export(np.where(np.isinf(value), 0, 2.0**-53 * np.abs(value)))
        return Result(value, error, evaluations, found.path)

    def unmet(self, found: Estimate, ar: Arithmetic) -> Array:
        """Which entries miss the tolerance."""
        rtol, atol = self._tolerances(ar)
        return ~np.asarray((found.error < rtol * found.size(ar)) | (found.error <= atol), dtype=bool)

    def allowed(self, found: Estimate, ar: Arithmetic) -> Array:
        """The error allowed in each entry."""
        rtol, atol = self._tolerances(ar)
        return np.maximum(rtol * found.size(ar), atol)


def _clipped(x: Fraction) -> float:
    n, d = x.as_integer_ratio()
    return n / d if n.bit_length() - d.bit_length() < 1000 else 1e300


def certify(compute: Callable[[Goal], Estimate], settings: Settings) -> Result:
    """Call `compute` with more and more digits until its error is within the tolerance.

    Extra digits go both to the arithmetic and to the tolerance aimed for, so they mend cancellation within
    a sum and between sums alike. They are added for as long as they make the error fall.

    Raises:
        AccuracyError: If they stop doing so, or cannot be had.
    """
    extra, evaluations, previous, broken = 0, 0, math.inf, False
    best, cause, remedy, patience = None, "", "", 1.0
    while extra <= MAX_EXTRA_DIGITS:
        goal = settings.goal(extra, patience)
        ar = goal.ar
        with ar.active():
            try:
                found = compute(goal)
                if not ar.finite(found.error).all():
                    raise Breakdown("The computation overflowed or met a singularity.")
            except (Breakdown, OverflowError) as breakdown:
                cause = str(breakdown)
                if needed := getattr(breakdown, "digits", 0):
                    extra += needed
                elif broken or getattr(breakdown, "final", False):
                    break
                else:
                    broken, extra = True, extra + 16
                continue
            except LimitedPrecision as limit:
                remedy = str(limit)
                break
            evaluations += found.evaluations
            result, unmet = settings.result(found, ar, evaluations), settings.unmet(found, ar)
            if not unmet.any():
                return _representable(result, found, ar, settings)
            value, error, allowed = (
                ar.log10(np.asarray(x)[unmet])
                for x in (found.value, found.error, settings.allowed(found, ar))
            )
        if patience == 1 or not found.trouble:
            cause = found.trouble or _cancellation(value, error, allowed)
        zero = value <= error
        if not error.max() < previous - 1:
            break
        # More digits mend trouble only if it came of rounding, and then they need few nodes.
        best, patience = result, 0.25 if found.trouble else 1.0
        previous, step = error.max(), (error - allowed)[~zero].max(initial=0) + 4
        if zero.any():
            # The error must be small in itself too: terms of size 1e200 can hide a 1 for 100 more digits.
            small = min(found.magnitude, 0) - (settings.digits or 16) - 30
            lacking = max(ZERO_DIGITS - extra, error[zero].max() - small)
            if lacking <= 0 and zero.all() and not found.trouble:
                return best
            step = max(step, lacking + 4 if extra else 20)
        extra += math.ceil(min(step, 20) if found.trouble else step)
    if remedy and best is None and settings.digits:
        return _in_float64(compute, settings, remedy)
    raise AccuracyError(f"{cause} {remedy}".strip(), best)


def _cancellation(value: Array, error: Array, allowed: Array) -> str:
    worst = np.argmax(error - allowed)
    if value[worst] <= error[worst]:
        return f"Rounding errors near 1e{error[worst]:.0f} hide the value. If it may be zero, pass atol."
    left, asked = value[worst] - error[worst], value[worst] - allowed[worst]
    return (
        f"Rounding leaves {math.floor(left)} digits of the {asked:.0f} requested. A looser rtol would pass."
    )


def _representable(result: Result, found: Estimate, ar: Arithmetic, settings: Settings) -> Result:
    if ar is not FLOAT64 and not settings.digits and np.any(np.isinf(result.value) & ar.finite(found.value)):
        raise AccuracyError(
            "The value overflows float64. Pass digits=15 to get it as an mpmath number.", result
        )
    return result


def _in_float64(compute: Callable[[Goal], Estimate], settings: Settings, limit: str) -> Result:
    """Digits were asked of something limited to float64, which is enough if they are few."""
    try:
        rough = certify(compute, Settings(max(settings.rtol, _DEFAULT_RTOL), settings.atol, None))
    except AccuracyError as failure:
        raise AccuracyError(limit, failure.result) from None
    if np.any(rough.error > np.maximum(float(settings.rtol) * np.abs(rough.value), float(settings.atol))):
        raise AccuracyError(limit, rough)
    return replace(
        rough, value=settings.export(rough.value, FLOAT64), error=settings.export(rough.error, FLOAT64)
    )


def pointwise(compute: Callable[[Array, Goal], Estimate], x: Array, settings: Settings) -> Result:
    """`certify` for a function of each entry of x, whose values have those entries on their last axis.

    Only the entries that miss the tolerance, such as those next to a branch point, are computed again.
    """
    goal = settings.goal()
    with goal.ar.active():
        try:
            found = compute(x, goal)
        except (Breakdown, LimitedPrecision, OverflowError):
            return certify(partial(compute, x), settings)
        first, unmet = settings.result(found, goal.ar, found.evaluations), settings.unmet(found, goal.ar)
    if not unmet.any():
        return first
    hard = unmet.reshape(-1, len(x)).any(axis=0)

    def merged(again: Result) -> Result:
        if not np.ndim(again.value):  # That attempt reached nothing.
            return first
        value, error = first.value.astype(np.result_type(first.value, again.value)), first.error.copy()
        value[..., hard], error[..., hard] = again.value, again.error
        return Result(value, error, first.evaluations + again.evaluations)

    try:
        return merged(certify(partial(compute, x[hard]), settings))
    except AccuracyError as failure:
        raise AccuracyError(str(failure), merged(failure.result)) from None


def brief(z: Scalar) -> str:
    """A working number to six digits, for messages."""
    return str(mpmath.nstr(mpmath.chop(with_digits(16).export(z), 1e-300), 6))
