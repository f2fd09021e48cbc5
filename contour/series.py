"""Residues and Taylor coefficients, as Cauchy integrals on a circle chosen for them.

The integral of f/(z − c)^(n+1) cancels least on the circle where max|f| grows like r^n (Bornemann 2011).
Circles are tried from the inside outwards, up to that one or to the first sign of a singularity.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from contour import arguments
from contour.arguments import Real
from contour.arithmetic import FLOAT64, Arithmetic, Array, Scalar, with_digits
from contour.functions import Function
from contour.integrals import line_integral
from contour.paths import Circle, working
from contour.precision import Breakdown, Estimate, Goal, LimitedPrecision, Settings, brief, certify
from contour.result import Result

MAX_ORDER = 10_000
SPARE_DIGITS = 50
"""With no radius to go by, so many more digits are used to look for faint singularities."""


def residue(
    f: Callable[[Any], Any],
    z0: Any,
    *,
    radius: Real = None,
    rtol: Real = None,
    atol: Real = 0,
    digits: int | None = None,
) -> Result:
    """The residue of f at a pole of any order, or at an essential singularity.

    Args:
        z0: A singularity within 1e-14·|z0| counts as being at z0, so `np.pi` will do for π.
        radius: No other singularity is nearer than this. It saves a search with more digits.

    Raises:
        AccuracyError: If z0 is a branch point, lies on a cut, or is a limit of poles.

    >>> print(f"{residue(lambda z: np.exp(z + 1 / z), 0).value:.10f}")  # I₁(2)
    1.5906368546
    """
    settings = Settings.of(rtol, atol, digits)
    return certify(Laurent(Function(f), arguments.point("z0", z0), -1, radius), settings)


def taylor(
    f: Callable[[Any], Any],
    order: int,
    *,
    at: Any = 0,
    radius: Real = None,
    rtol: Real = None,
    atol: Real = 0,
    digits: int | None = None,
) -> Result:
    """The coefficient of (z − at)^order in the Taylor series of f: the derivative over order!.

    Args:
        radius: The radius of convergence or less, which may be inf. It saves a search with more digits.

    Raises:
        AccuracyError: If f is not analytic at the point. A removable singularity will do.

    >>> print(f"{taylor(np.exp, 100).value * math.factorial(100):.10f}")
    1.0000000000
    """
    settings, order = Settings.of(rtol, atol, digits), arguments.integer("order", order, most=MAX_ORDER)
    return certify(Laurent(Function(f), arguments.point("at", at), order, radius), settings)


class _Spectrum(NamedTuple):
    """The Laurent series of each integrand on one circle, as far as some nodes resolve it."""

    radius: Scalar
    powers: Array
    terms: Array
    """The coefficients times radius^power, with a row for each integrand."""
    noise: Array
    size: Array
    growth: float
    """d log max|f| / d log radius, which rises with the radius."""
    resolved: bool


class Laurent:
    """Attempts at the coefficient of (z − center)^n, for `certify`. For n ≥ 0, f must be analytic at the centre."""

    def __init__(self, f: Callable[[Array, Arithmetic], Array], center: Any, n: int, radius: Real) -> None:
        self.f, self.center, self.n = f, arguments.point("center", center), n
        self.limit = None if radius is None else arguments.exact("radius", radius, above=0, infinite=True)
        self.circle: tuple[Fraction, bool] | None = None

    def __call__(self, goal: Goal) -> Estimate:
        self.evaluations = 0
        self.circle = self.circle or self._choose(goal)
        radius, searched = self.circle
        spare = SPARE_DIGITS if searched else 0
        if self.n > 0 and (searched or goal.ar is not FLOAT64):
            # Digits are cheaper than nodes here, and a smaller circle needs fewer nodes.
            shrink = min(0.6, 40 / self.n)
            radius, spare = radius * Fraction(10**-shrink), spare + shrink * self.n
        ar = with_digits(goal.ar.digits + spare) if spare else goal.ar
        with ar.active():
            fine = Goal(ar, ar.number(goal.rtol), ar.number(goal.atol))
            found = self._integral(radius, fine)
            if searched:
                # A branch point too weak for the search to see makes the integral depend on the circle.
                other = self._integral(radius * Fraction(7, 8), fine)
                gap = ar.abs(found.value - other.value)
                if np.any(gap > 10 * (found.error + other.error)):
                    raise self._singular()
            value, error = ar.narrow(found.value), found.error
            if goal.ar is FLOAT64 and ar is not FLOAT64:
                value, error = FLOAT64.number(value), FLOAT64.number(error + ar.abs(value) * 2.0**-53)
        return found._replace(value=value, error=error, evaluations=self.evaluations)

    def _integral(self, radius: Fraction, goal: Goal) -> Estimate:
        ar, n = goal.ar, self.n
        center, r = working(self.center, ar), ar.number(radius)
        # In two factors, of which neither overflows unless the coefficient nearly does.
        scale = r ** -((n + 1) // 2), r ** -((n + 2) // 2) / (2 * ar.pi)

        def integrand(z: Array, ar: Arithmetic) -> Array:
            return self.f(z, ar) * scale[0] * (r / (z - center)) ** (n + 1) * scale[1]

        found = line_integral(integrand, Circle(self.center, radius), goal)
        self.evaluations += found.evaluations
        value = ar.complex(ar.imag(found.value), -ar.real(found.value))
        return found._replace(value=value, error=found.error + ar.abs(value) * ar.eps * (n + 2))

    def _choose(self, goal: Goal) -> tuple[Fraction, bool]:
        """A radius, and whether finding it took more digits."""
        distance = abs(self.center[0]) + abs(self.center[1])
        top = min(self.limit or math.inf, 10**12 * (distance + 1))
        if self.limit:
            bottom = min(top, distance + 1) / Fraction(1000)
            if 1e-100 < bottom < 1e100 and (radius := self._climb(bottom, top, FLOAT64, goal.ar is FLOAT64)):
                return radius, False
        bottom = min(distance / 10**14 or Fraction(1, 10**30), top / Fraction(1000))
        try:
            ar = with_digits(goal.ar.digits + SPARE_DIGITS)
            radius, searched = self._climb(bottom, top, ar, False), True
        except LimitedPrecision:
            bottom = min((distance + 1) / 10**6, top / Fraction(1000))
            radius, searched = self._climb(bottom, top, FLOAT64, True), False
        if not radius:
            raise self._singular()
        return radius, searched

    def _climb(self, bottom: Fraction, top: Fraction, ar: Arithmetic, closely: bool) -> Fraction | None:
        """The best circle that encloses nothing more than the smallest one on which f can be resolved."""
        most = max(1024, 64 * self.n) if closely else max(512, 8 * math.isqrt(abs(self.n)))
        with ar.active():
            radius, highest = ar.number(bottom), ar.number(top)
            step, inner = 4.0 if ar is FLOAT64 else 16.0, None
            while not (held := self._spectrum(radius, 2048, ar)).resolved:
                if not radius < highest * 0.9:
                    return None
                inner, radius = held, min(ar.mid(radius * step), ar.mid(highest * 0.95))
            if not self._regular(held, ar) or (inner and not _explained(inner, held, ar)):
                return None
            while max(self.n - held.growth, 1) * math.log(step) > 0.5 and (closely or step > 1.3):
                radius = ar.mid(held.radius * step)
                outer = self._spectrum(radius, most, ar) if radius < highest else None
                if outer and outer.resolved and outer.growth < self.n + 0.5 and _agree(held, outer, ar):
                    held = outer
                else:
                    step = math.sqrt(step)
            radius = arguments.exact("radius", ar.export(held.radius))
        assert isinstance(radius, Fraction)
        return radius

    def _spectrum(self, radius: Scalar, most: int, ar: Arithmetic) -> _Spectrum:
        """f on a circle, with up to `most` nodes. They resolve it once its terms fall off, or are rounding."""
        center, count = working(self.center, ar), 64 if ar is FLOAT64 else 16
        while True:
            sine, cosine = ar.sin_cos_pi(ar.number(np.arange(count) * 2 + 0.3) / count)
            u = ar.complex(cosine, sine) * radius
            values = ar.complex(self.f(u + center, ar)).reshape(-1, count)
            sizes = ar.log10(values)
            peak = sizes.max(axis=0).argmax()
            beside = ar.log10(self.f(u[[peak]] * (1 + 2.0**-14) + center, ar)).max()
            growth = (beside - sizes[:, peak].max()) / math.log10(1 + 2.0**-14)
            self.evaluations += count + 1
            size = ar.abs(values).max(axis=1)
            if not (ar.finite(values).all() and abs(growth) < 1e6):
                return _Spectrum(radius, None, None, size, size, growth, False)
            # The window of powers follows the growth, so that a pole of high order is not aliased.
            powers = np.arange(count) - count // 2 + round(growth)
            sine, cosine = ar.sin_cos_pi(ar.number(powers) * -0.3 / count)
            terms = (
                np.array([ar.fft(row)[powers % count] for row in values]) * ar.complex(cosine, sine) / count
            )
            offset, heights = np.abs(np.arange(count) - count // 2), ar.abs(terms)
            noise, middle = (heights[:, offset >= k * count // 8].max(axis=1) for k in (3, 1))
            rounding = size * ar.eps * (8 + abs(growth)) * (1 + ar.abs(center) / radius)
            floor = np.minimum(np.maximum(size * ar.eps**0.6, rounding), size * 1e-6)
            resolved = bool(np.all((noise <= floor) | ((noise < middle * 1e-3) & (noise < size * 1e-6))))
            if resolved or 4 * count > most or np.ptp(sizes, axis=1).min() > most / 4:
                return _Spectrum(radius, powers, terms, noise + rounding, size, growth, resolved)
            count *= 4

    def _regular(self, seen: _Spectrum, ar: Arithmetic) -> bool:
        """Whether f is analytic inside a circle, if it has to be."""
        return self.n < 0 or bool(np.all(ar.abs(seen.terms[:, seen.powers < 0]) <= 30 * seen.noise[:, None]))

    def _singular(self) -> Breakdown:
        where = brief(working(self.center, with_digits(16)))
        if self.n >= 0:
            return Breakdown(
                f"f is not analytic at z = {where}, so it has no Taylor series there.", final=True
            )
        return Breakdown(
            f"f has no isolated singularity at z = {where}: a cut or other poles meet every circle tried."
            " To go round them all, use integrate.",
            final=True,
        )


def _agree(inner: _Spectrum, outer: _Spectrum, ar: Arithmetic) -> bool:
    """Whether two circles see the same Laurent series. A term beyond a window is at most the noise."""
    powers = np.union1d(inner.powers, outer.powers)
    powers = powers[np.abs(powers - inner.growth) < 200]
    ratio = (inner.radius / outer.radius) ** ar.number(np.abs(powers))
    one = ar.number(1)
    scales = np.where(powers < 0, ratio, one), np.where(powers < 0, one, ratio)
    terms, doubt = [], 0
    for seen, scale in zip((inner, outer), scales, strict=True):
        index = np.clip(powers - seen.powers[0], 0, len(seen.powers) - 1)
        terms.append(seen.terms[:, index] * np.where(seen.powers[index] == powers, scale, 0 * one))
        doubt = doubt + seen.noise[:, None] * scale
    return bool(np.all(ar.abs(terms[0] - terms[1]) <= 30 * doubt))


def _explained(inner: _Spectrum, outer: _Spectrum, ar: Arithmetic) -> bool:
    """Whether rounding or an essential singularity, and not a cut or a swarm of poles, spoilt the inner circle."""
    spoilt = (inner.noise > inner.size * 1e-4) & (inner.size < outer.size * 1e6)
    return ar is FLOAT64 or inner.terms is None or not spoilt.any()
