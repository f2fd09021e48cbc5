"""Residues and Taylor coefficients, as Cauchy integrals on a circle chosen for them.

The integral of f/(z − c)^(n+1) cancels least on the circle where max|f| grows like r^n (Bornemann 2011).
Circles are tried from the inside outwards, up to that one or to the first sign of a singularity. On each,
one Fourier transform is the trapezoid rule for every n at once, which is what shows those signs. The circle
chosen then goes to `adapt`.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from contour.numerics import arguments
from contour.numerics.arguments import Real
from contour.numerics.arithmetic import FLOAT64, Arithmetic, Array, Scalar, with_digits
from contour.numerics.functions import Function
from contour.numerics.precision import Breakdown, Estimate, Goal, LimitedPrecision, Settings, brief, certify
from contour.numerics.result import Result
from contour.quadrature.adaptive import adapt
from contour.quadrature.hankel import turning_point
from contour.quadrature.panels import Arc, Samples
from contour.quadrature.paths import Circle, working

MAX_ORDER = 10_000
MAX_GROWTH = 200
"""The circle round an essential singularity shrinks until |f| grows like this power of 1/r."""
SPARE_DIGITS = 50
"""With no radius to go by, so many more digits are used to look for faint singularities."""

_TILT = 0.00965
"""Every circle is sampled from this odd fraction of a turn, because singularities favour the axes."""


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
    growth: float
    """d log max|f| / d log radius, which rises with the radius."""
    size: Array
    powers: Array = None
    terms: Array = None
    """The terms of the series at the first node, with a row for each integrand. None if f is not finite."""
    noise: Array = None
    """The error in each term, through aliasing and rounding."""
    resolved: bool = False

    def visible(self, ar: Arithmetic) -> Array:
        """The powers whose terms stand clear of the noise."""
        return self.powers[np.any(ar.abs(self.terms) > 30 * self.noise[:, None], axis=0)]


class _Choice(NamedTuple):
    """A circle, and a forecast of what the coefficient will cost on it."""

    radius: Fraction
    offset: int
    """How far the coefficient lies from the largest terms."""
    decay: float
    """The digits by which each term is smaller than the one before."""
    bound: float
    """log₁₀ of Cauchy's bound, to which the rounding error is proportional."""
    spare: float
    """The digits to add, or 0 for a circle that was fitted to float64."""


class Laurent:
    """Attempts at the coefficient of (z − center)^n, for `certify`. For n ≥ 0, f must be analytic there.

    Args:
        blur: The error in the centre. No circle is smaller.
    """

    def __init__(
        self, f: Callable[[Array, Arithmetic], Array], center: Any, n: int, radius: Real, blur: Real = 0
    ) -> None:
        self.f, self.center, self.n = f, arguments.point("center", center), n
        self.blur = arguments.exact("blur", blur)
        self.limit = None if radius is None else arguments.exact("radius", radius, above=0, infinite=True)
        self.choices: dict[bool, _Choice] = {}

    def __call__(self, goal: Goal) -> Estimate:
        self.evaluations = 0
        if (kind := goal.ar is FLOAT64) not in self.choices:
            self.choices[kind] = self._choose(goal)
        choice = self.choices[kind]
        # A later attempt must not lose on its circle the digits that it was given.
        first = self.choices.get(True, choice)
        spare = max(choice.spare, first.spare + choice.bound - first.bound)
        ar = with_digits(goal.ar.digits + spare) if spare else goal.ar
        with ar.active():
            found = self._coefficient(choice, Goal(ar, ar.number(goal.rtol), ar.number(goal.atol)))
            value, error = found.value, ar.mid(found.error + ar.abs(found.value) * ar.number(goal.ar.eps) / 2)
            if goal.ar is FLOAT64 and ar is not FLOAT64:
                value, error = FLOAT64.number(value), FLOAT64.number(error)
        return found._replace(value=value, error=error, evaluations=self.evaluations)

    def _coefficient(self, choice: _Choice, goal: Goal) -> Estimate:
        """The mean of f·u⁻ⁿ round the circle z = center + radius·u, over radiusⁿ."""
        ar, n = goal.ar, self.n
        center, radius = working(self.center, ar), ar.number(choice.radius)

        def sample(s: Array) -> Samples:
            u = _direction(s, ar)
            z = u * radius + center
            return Samples(z, self.f(z, ar).reshape(1, -1, len(s)), u[None, None] ** -n)

        terms = choice.offset + min((goal.digits + 2) / choice.decay, 1000 + 30 * n)
        arc = Arc(sample, "periodic", 14 * math.ceil(terms / 6 + 1), uniform=True)
        found = adapt([arc], goal._replace(atol=goal.atol * radius**n))
        self.evaluations += found.evaluations
        value, error = found.value, found.error
        if np.all(ar.abs(ar.imag(value)) <= error):
            value, error = ar.real(value), error + ar.abs(ar.imag(value))
        for power in (n // 2, n - n // 2):  # Neither factor overflows unless the coefficient nearly does.
            value, error = value * radius**-power, error * radius**-power
        error, unknown = error + ar.abs(value) * ar.eps * (abs(n) + 2), np.any(ar.abs(value) <= error)
        return Estimate(
            ar.mid(value).reshape(self.shape),
            ar.mid(error).reshape(self.shape),
            path=Circle(self.center, choice.radius),
            trouble=found.trouble and f"{self._singular()} Or else f is noisy.",
            magnitude=self._magnitude(radius, ar) if unknown else math.inf,
        )

    def _magnitude(self, radius: Scalar, ar: Arithmetic) -> float:
        """log₁₀ of the least Cauchy bound, which is about the coefficient if f is entire."""
        center, u = working(self.center, ar), ar.number(np.exp(0.77j * np.arange(8)))
        bounds: list[float] = []
        while len(bounds) < 30 and (len(bounds) < 2 or bounds[-1] < bounds[-2]):
            values = self.f(u * radius + center, ar)
            size = ar.log10(values).max() if ar.finite(values).all() else math.inf
            bounds.append(size - self.n * ar.log10(radius))
            radius = radius * 2
        return turning_point(np.array(bounds))

    def _choose(self, goal: Goal) -> _Choice:
        distance = abs(self.center[0]) + abs(self.center[1])
        top = Fraction(min(self.limit or math.inf, 10**12 * (distance + 1)))
        bottom = min(top, distance + 1) / 1000
        trusted = self.limit and 1e-100 < bottom < 1e100
        if trusted and (choice := self._search(bottom, top, FLOAT64, goal.ar is FLOAT64)):
            return choice
        bottom = min(distance / 10**14 or Fraction(1, 10**30), top / 1000)
        try:
            choice = self._search(bottom, top, with_digits(goal.ar.digits + SPARE_DIGITS), False)
        except LimitedPrecision:
            choice = self._search(min((distance + 1) / 10**6, top / 1000), top, FLOAT64, True)
        if not choice:
            raise self._singular()
        return choice

    def _search(self, bottom: Fraction, top: Fraction, ar: Arithmetic, closely: bool) -> _Choice | None:
        """The best circle that encloses nothing more than the smallest one on which f can be resolved.

        Float64 has to follow it `closely`. Otherwise digits are cheaper than nodes.
        """
        with ar.active():
            radius, highest = ar.number(max(bottom, min(self.blur, top / 2))), ar.number(top)
            step = 4.0 if ar is FLOAT64 else 16.0
            # Circles that failed. One may slip between poles, so a residue needs them all explained.
            inner: list[_Spectrum] = []
            while not (held := self._resolve(radius, 1024, ar)).resolved:
                if not radius < highest * 0.9:
                    return None
                inner = [*inner[-1 if self.n >= 0 else 0 :], held]
                radius = min(ar.mid(radius * step), ar.mid(highest * 0.95))
            singular = self.n >= 0 and any(held.visible(ar) < 0)
            if singular or not all(_explained(seen, held) for seen in inner):
                return None
            essential = inner and any(held.visible(ar) < min(held.growth, 0) - 8)
            if essential and not (self.limit or closely):
                return self._innermost(held, ar.number(bottom), ar)
            return self._forecast(self._climb(held, step, highest, ar, closely), ar, closely)

    def _climb(self, held: _Spectrum, step: float, top: Scalar, ar: Arithmetic, closely: bool) -> _Spectrum:
        """Go outwards while the cancellation falls and the series stays the same."""
        most = max(1024, 200 * self.n) if closely else 256 if self.n < 0 else max(64, 3 * self.n)
        if self.n >= 0 and ar is not FLOAT64:
            step = 2.0**30  # Any singularity that is skipped shows as negative powers.
        enough = 0.5 if closely else 70
        # Stop where a further step could save few digits. Float64 also prefers larger circles at no gain.
        while max(self.n - held.growth, closely) * math.log(step) > enough:
            # No leap goes far beyond the unit circle, where mpmath may need minutes for exp(exp(z)).
            step = min(step, max(16.0, 10 ** min(-float(ar.log10(held.radius)), 30)))
            radius = ar.mid(held.radius * step)
            outer = self._resolve(radius, most, ar, len(held.powers)) if radius < top else None
            if outer and outer.resolved and outer.growth < self.n + 0.5 and _agree(held, outer, ar):
                held = outer
            else:
                step, top = math.sqrt(step), min(top, ar.mid(radius * 0.999))
        return held

    def _innermost(self, held: _Spectrum, bottom: Scalar, ar: Arithmetic) -> _Choice:
        """An essential singularity would hide a pole from `_agree`, so keep close and pay with digits."""
        radii = (held.radius / 1.5**k for k in range(14, 0, -1))
        circles = (
            self._resolve(r, 1024, ar, 1024) for r in radii if self._spectrum(r, 16, ar).growth > -MAX_GROWTH
        )
        held = next((seen for seen in circles if seen.resolved), held)
        self._refuse_poles(bottom, held.radius * 1.2, ar)
        choice = self._forecast(held, ar, False)
        return choice._replace(spare=max(choice.spare, choice.bound + 10))

    def _refuse_poles(self, bottom: Scalar, top: Scalar, ar: Arithmetic) -> None:
        """By Jensen's formula the mean of log|f| is convex in log r, unless a pole takes 1 from its slope.

        The mean is easy to find where f is far too wild to resolve, unless zeros crowd in.
        """
        depths = np.append(0, np.geomspace(0.05, max(ar.log10(top / bottom) * math.log(10), 1), 8))
        radii, slopes = top * np.exp(-ar.number(depths)), []
        for count in (59, 61):
            u = _direction(ar.number(np.arange(count)) / count + _TILT, ar)
            values = self.f(np.outer(radii, u).ravel() + working(self.center, ar), ar)
            logs = np.log(ar.abs(values)).reshape(-1, len(radii), count)
            slopes.append(FLOAT64.number(np.diff(logs.sum(axis=-1) / count)) / np.diff(depths))
        doubt = 3 * abs(slopes[0] - slopes[1]) + FLOAT64.number(ar.abs(logs).sum(axis=-1) * ar.eps)[:, 1:]
        if np.any(slopes[0] + doubt < np.maximum.accumulate(slopes[0] - doubt, axis=1) - 0.5):
            raise Breakdown(
                f"f has a pole within {brief(top)} of its essential singularity, which hides it. Give its"
                " distance as radius, or go round both with integrate.",
                final=True,
            )

    def _forecast(self, held: _Spectrum, ar: Arithmetic, closely: bool) -> _Choice:
        offset = math.ceil(abs(self.n - held.growth))
        fall = np.clip(-ar.log10((held.noise / (held.size + ar.tiny)).max()), 1, ar.digits)
        # A lone term tells nothing of the rate: the next may be far along a series with gaps.
        seen = np.abs(held.visible(ar) - held.growth)
        decay = float(fall / (seen.max() + 1 if len(seen) > 1 else len(held.powers) * 3 / 8))
        spare = min(1.1 * decay * offset, 3000) + 1
        if ar is not FLOAT64:  # On a tiny circle, f may cancel as 1 − cos(z²) does.
            spare += SPARE_DIGITS / 2 + 4 * max(0, -float(ar.log10(held.radius)))
        bound = float(ar.log10(held.size.max()) - self.n * ar.log10(held.radius))
        radius = arguments.exact("radius", ar.export(held.radius))
        return _Choice(radius, offset, decay, bound, 0 if closely else spare)

    def _resolve(self, radius: Scalar, most: int, ar: Arithmetic, count: int = 16) -> _Spectrum:
        """f on a circle, with as many nodes as it needs, up to `most`."""
        count = max(count, 64 if ar is FLOAT64 else 16)
        while not (seen := self._spectrum(radius, count, ar)).resolved and seen.terms is not None:
            if 4 * count > most:
                break
            count *= 4
        return seen

    def _spectrum(self, radius: Scalar, count: int, ar: Arithmetic) -> _Spectrum:
        """The series from `count` nodes. Its error shows in the last terms, and at a probe off the circle."""
        center, turn = working(self.center, ar), ar.complex(ar.number(0), 2 * ar.pi / count)
        probe, first = ar.number(0.2258 + 0.125j), _direction(ar.number(_TILT), ar) * radius
        u = ar.mid(np.exp(np.append(ar.number(np.arange(count)), probe) * turn) * first)
        values = ar.complex(self.f(u + center, ar))
        self.shape, values = values.shape[:-1], values.reshape(-1, count + 1)
        sizes, self.evaluations = ar.abs(values), self.evaluations + count + 2
        size, peak = sizes.max(axis=1), sizes.max(axis=0).argmax()
        beside = ar.abs(self.f(u[[peak]] * (1 + 2.0**-14) + center, ar)).max()
        growth = float(ar.log10((beside + ar.tiny) / (size.max() + ar.tiny))) / math.log10(1 + 2.0**-14)
        if not (ar.finite(values).all() and abs(growth) < 1e5):
            return _Spectrum(radius, growth, size)
        # The window of powers follows the growth, so that a pole of high order is not aliased.
        offsets = np.arange(count) - count // 2
        powers = offsets + round(growth)
        terms = np.array([ar.fft(row[:-1])[powers % count] for row in values]) / count
        miss = ar.abs(terms @ np.exp(turn * probe * powers) - values[:, -1]) / math.sqrt(count)
        noise = np.maximum(ar.abs(terms[:, np.abs(offsets) >= 3 * count // 8]).max(axis=1), ar.mid(miss))
        rounding = sizes.sum(axis=1) * (ar.eps * (4 + abs(growth)) * (1 + ar.abs(center) / radius) / count)
        floor = np.minimum(np.maximum(size * ar.eps**0.6, rounding), size * 1e-6)
        return _Spectrum(radius, growth, size, powers, terms, noise + rounding, all(noise <= floor))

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


def _direction(turns: Array, ar: Arithmetic) -> Array:
    return ar.mid(ar.exp_i_pi(2 * turns))


def _agree(inner: _Spectrum, outer: _Spectrum, ar: Arithmetic) -> bool:
    """Whether two circles see the same Laurent series. A term beyond a window is at most the noise."""
    powers = np.union1d(inner.powers, outer.powers)
    powers = powers[np.abs(powers - inner.growth) < (200 if ar is FLOAT64 else 16)]
    ratio = (inner.radius / outer.radius) ** ar.number(np.abs(powers))
    one = ar.number(1)
    scales = np.where(powers < 0, ratio, one), np.where(powers < 0, one, ratio)
    terms, doubt = [], 0
    for seen, scale in zip((inner, outer), scales, strict=True):
        index = np.clip(powers - seen.powers[0], 0, len(seen.powers) - 1)
        terms.append(seen.terms[:, index] * np.where(seen.powers[index] == powers, scale, 0 * one))
        doubt = doubt + seen.noise[:, None] * scale
    return bool(np.all(ar.abs(terms[0] - terms[1]) <= 30 * doubt))


def _explained(inner: _Spectrum, outer: _Spectrum) -> bool:
    """Whether the inner circle was spoilt by rounding or an essential singularity, not by cuts or poles."""
    if inner.terms is None:
        return True
    return not np.any((inner.noise > inner.size * 1e-4) & (inner.size < outer.size * 1e6))
