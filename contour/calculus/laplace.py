"""Inverse Laplace transforms, by the trapezoid rule on a hyperbola.

One hyperbola z = σ + μ·sin(iu − α) serves all the times within a fixed ratio (Weideman and Trefethen 2007).
"""

import math
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from contour.numerics import arguments
from contour.numerics.arguments import Real
from contour.numerics.arithmetic import FLOAT64, Arithmetic, Array, Multiprecision, Scalar, with_digits
from contour.numerics.functions import Function
from contour.numerics.precision import (
    GUARD_DIGITS,
    Breakdown,
    Estimate,
    Goal,
    LimitedPrecision,
    Settings,
    brief,
    pointwise,
)
from contour.numerics.result import AccuracyError, Result
from contour.quadrature.adaptive import MAX_NODES, adapt
from contour.quadrature.panels import Arc, Samples
from contour.quadrature.rules import PROBES

Integrand = Callable[[Array, Arithmetic], Array]

_PROBES = (0.0071067812, 0.0236067977, *PROBES)
"""Two more, near the axis: an F such as exp(−100√z) leaves nothing of the integrand at the others."""

WINDOW = 12
"""Times within this ratio share their nodes."""
BATCH = 500
"""The most times that are summed at once."""

_BOUNDS = "Check that every pole and cut of F has Re z ≤ abscissa and |Im z| ≤ max_imag."


def invert_laplace(
    F: Callable[[Any], Any],
    t: Any,
    *,
    abscissa: Real = 0,
    max_imag: Real = 0,
    rtol: Real = None,
    atol: Real = 0,
    digits: int | None = None,
) -> Result:
    """f(t) = (1/2πi)∫ exp(zt)·F(z) dz along Bromwich's line, for positive times of any shape.

    Args:
        F: A factor exp(−τz), which is a delay, is allowed for t > τ.
        abscissa: No pole or cut of F has a larger real part. The least such number is the fastest.
        max_imag: Nor has any a larger imaginary part in size. The cost grows with max_imag·t.

    Raises:
        AccuracyError: If F is seen to break those bounds, or t is within a delay.

    >>> invert_laplace(lambda z: 1 / (z**2 + 1), [np.pi / 6, 50], max_imag=1).value.round(10)
    array([ 0.5       , -0.26237485])
    """
    function, settings = Function(F, "F"), Settings.of(rtol, atol, digits)
    shift, height = arguments.exact("abscissa", abscissa), arguments.exact("max_imag", max_imag, least=0)
    times = arguments.array("t", t, least=0)
    if not times.size or times.min() == 0:
        raise ValueError("t must hold at least one time, and only positive ones")
    if height * Fraction(times.max()) > MAX_NODES // 20:
        raise ValueError(f"max_imag·t must be at most {MAX_NODES // 20}")
    rising, position = np.unique(times, return_inverse=True)
    parts: list[Result] = []
    failure = None
    while len(rising):
        start = max(rising.searchsorted(rising[-1] / WINDOW), len(rising) - BATCH)
        sound = _vetted(function, shift, height, Fraction(rising[-1]))
        try:
            parts.insert(0, pointwise(partial(_bromwich, sound, shift, height), rising[start:], settings))
        except AccuracyError as unmet:
            if not np.ndim(unmet.result.value):
                raise
            parts, failure = [unmet.result, *parts], unmet
        rising = rising[:start]
    value, error = (
        FLOAT64.export(np.concatenate(field, axis=-1)[..., position.reshape(times.shape)])
        for field in ([part.value for part in parts], [part.error for part in parts])
    )
    result = Result(value, error, sum(part.evaluations for part in parts))
    if failure:
        raise AccuracyError(str(failure), result)
    return result


class _Hyperbola(NamedTuple):
    """A path for times up to 1, round the half-strip Re z ≤ 0, |Im z| ≤ height."""

    sigma: float
    mu: float
    alpha: float
    step: float

    @staticmethod
    def design(height: float, accuracy: float, sigma: float) -> "_Hyperbola":
        """Balance the two errors of the trapezoid rule at exp(−accuracy).

        As α falls to 0 the hyperbola becomes the line Re z = σ, where exp(z) is largest. As α rises to β it
        meets the corners of the half-strip. The rule converges at a rate set by the distance to each.
        """
        beta = math.atan(sigma / (1.4 * height + 1))
        mu = math.sqrt((sigma / math.sin(beta)) ** 2 - (height / math.cos(beta)) ** 2)
        share = beta / (2 * accuracy + sigma)
        return _Hyperbola(sigma, mu, share * (accuracy + sigma), math.tau * share)

    def reach(self, depth: float) -> float:
        """The u at which Re z = −depth."""
        return math.acosh((depth + self.sigma) / (self.mu * math.sin(self.alpha)))

    def at(self, u: Array, ar: Arithmetic) -> tuple[Array, Array]:
        """z and dz/(2πi·du)."""
        a, b = (ar.number(self.mu * part(self.alpha)) for part in (math.sin, math.cos))
        cosh, sinh = np.cosh(u), np.sinh(u)
        return ar.complex(self.sigma - cosh * a, sinh * b), ar.complex(cosh * b, sinh * a) / (2 * ar.pi)


def _bromwich(F: Integrand, shift: Fraction, height: Fraction, times: Array, goal: Goal) -> Estimate:
    """One attempt at rising times."""
    ar, accuracy, sigma = goal.ar, (goal.digits + 3) * math.log(10), 4.0
    if ar is not FLOAT64:  # A path farther out needs fewer nodes, which cost more than the digits it cancels.
        accuracy = (goal.digits + GUARD_DIGITS) * math.log(10)
        ar, sigma = with_digits(ar.digits + accuracy / 6), accuracy / 2
    with ar.active():
        t, origin = ar.number(times), ar.number(shift)
        path = _Hyperbola.design(float(ar.number(height) * t[-1]), accuracy, sigma)
        window, lift = _Window(F, t, origin, path, ar), np.exp(t * origin)
        reach, tail = window.reach(accuracy + 6, goal.digits + 3)
        nodes = 8 * math.ceil(0.28 * reach / path.step)
        arc = Arc(partial(window.sample, reach), "even", nodes, tame=True, uniform=True, probes=_PROBES)
        found = adapt([arc], Goal(ar, goal.rtol / 2, np.broadcast_to(goal.atol / lift, tail.shape).ravel()))
        value, error = found.value.reshape(tail.shape), found.error.reshape(tail.shape)
        error = error + tail + ar.abs(value * t * origin) * ar.eps
        trouble = found.trouble and f"The sum does not converge. {_BOUNDS}"
        return Estimate(ar.mid(value * lift), ar.mid(error * lift), 2 * found.evaluations, trouble=trouble)


class _Window(NamedTuple):
    """exp(zt − origin·t)·F(z) dz for rising times t, along z = origin + w/t[-1] for w on a hyperbola."""

    F: Integrand
    t: Array
    origin: Scalar
    path: _Hyperbola
    ar: Arithmetic

    def factors(self, u: Array) -> tuple[Array, Array, Array]:
        """z − origin; F·dz at u and its conjugate at −u; and log₁₀ of the integrand at each time."""
        ar = self.ar
        w, dw = (ar.mid(x / self.t[-1]) for x in self.path.at(u, ar))
        z = np.concatenate([w, ar.conj(w)]) + self.origin
        values = ar.complex(self.F(z, ar))
        if not (finite := ar.finite(values).reshape(-1, len(z)).all(axis=0)).all():
            raise Breakdown(f"F is not finite at z = {brief(z[finite.argmin()])}.")
        halves = np.array([values[..., : len(u)], ar.conj(values[..., len(u) :])]) * dw
        decay = np.outer(FLOAT64.number(self.t / self.t[-1]), FLOAT64.number(ar.real(w) * self.t[-1]))
        return w, halves, ar.log10(halves).max(axis=0)[..., None, :] + decay / math.log(10)

    def reach(self, depth: float, digits: float) -> tuple[float, Array]:
        """The u at which the integrand has fallen by so many digits, and its size there.

        It is first sought where exp(zt) has fallen by exp(−depth). A delay puts it farther out.
        """
        reach, before = self.path.reach(depth * float(self.t[-1] / self.t[0])), np.inf
        while True:
            logs = self.factors(self.ar.number([0, 0.5, 0.99, 1]) * reach)[2]
            peak, tail = logs[..., :2].max(axis=-1), logs[..., 2:].max(axis=-1)
            if not (short := tail > peak - digits).any():
                return reach, self.ar.number(10) ** self.ar.number(tail)
            if reach > 40 or np.any(tail > np.maximum(before + 0.3, peak)):
                raise Breakdown(
                    f"exp(zt)·F(z) does not decay to the left at t = {brief(self.t[short.nonzero()[-1][0]])}."
                    " If F has a delay exp(−τz), invert that term without it, at t − τ.",
                    final=True,
                )
            reach, before = reach + 0.5, tail

    def sample(self, reach: float, s: Array) -> Samples:
        """The integrand at u = reach·s plus that at −u. Terms that rounding would hide are not computed."""
        ar = self.ar
        w, (upper, lower), logs = self.factors(s * reach)
        *entry, time, node = needed = np.nonzero(logs > logs.max(axis=-1, keepdims=True) - ar.digits - 3)
        waves, (real, imag) = np.exp(w[node] * self.t[time]), np.full((2, *logs.shape), ar.number(0))
        real[needed] = ar.real(waves * (upper + lower)[(*entry, node)])
        if lopsided := np.any(ar.abs(upper - lower) > ar.abs(upper) * (4 * ar.eps)):
            imag[needed] = ar.imag(waves * (upper - lower)[(*entry, node)])
        z, speed = w + self.origin, np.full((1, 1, len(s)), ar.number(reach))
        slack = speed * (ar.abs(w) + abs(self.origin)) * (self.t[-1] * ar.eps / 2)  # The rounding of zt.
        values = ar.complex(real, imag) if lopsided else real
        return Samples(z, values.reshape(1, -1, len(s)), speed, slack)


def _vetted(F: Function, shift: Fraction, height: Fraction, last: Fraction) -> Integrand:
    """F, refused if it breaks its bounds, and with more digits if it only seems to.

    For a large z, rounding leaves just the imaginary part of log(1 + 1/z), and nothing of 1/z − 1/(z + 1).
    """
    if not 1e-250 < last < 1e250 or abs(shift) > 1e250:
        return F

    def sharper(z: Array, ar: Arithmetic) -> Array:
        with (fine := Multiprecision(ar.bits + 200 + 3 * abs(round(math.log2(last))))).active():
            return ar.number(F(fine.number(z), fine))

    with FLOAT64.active():
        z = (4 + 3j) * np.array([1, 1e4, 1e9]) / float(last) + float(shift)
        rough, outside = F(z, FLOAT64), _outside(F, shift, height, last)
        with suppress(LimitedPrecision):
            cancels = (outside or not rough[..., 0].all()) and not np.allclose(
                rough, sharper(z, FLOAT64), 1e-12, 0
            )
            if cancels and not _outside(sharper, shift, height, last):
                return sharper
    if outside:
        raise AccuracyError(f"F is singular outside the region given. {_BOUNDS}")
    return F


def _outside(F: Integrand, shift: Fraction, height: Fraction, last: Fraction) -> bool:
    """Whether F has singularities that the path would leave out.

    Without any, F·p²/(z + p)³ integrates to 0 along a hyperbola for every p > 0, which sets the scale seen.
    Where that gives no verdict, as when a delay grows to the left, a far wider path must agree with ours.
    """
    path = _Hyperbola.design(float(height * last), 30, 4)
    count = min(math.ceil(72 / path.step), 5000)
    u = np.linspace(-1, 1, 2 * count + 1)
    u[1::2] -= 0.236 / count  # Two rules, out of step. With even spacing they could agree on an alias.
    # Nodes are dense only near the vertex, where the corners of the half-strip are close.
    slope = min(count * path.step / 2, 36)
    z, dz = path.at(slope * u + (36 - slope) * u**5, FLOAT64)
    dz *= slope + 5 * (36 - slope) * u**4
    p = (path.mu + 4) * 1e3 ** np.arange(4)[:, None]
    terms = F(z / float(last) + float(shift), FLOAT64)[..., None, :] * (dz * p**2 / (z + p) ** 3)
    terms[~np.isfinite(terms)] = 0
    doubt = abs(terms[..., ::2].sum(-1) - terms[..., 1::2].sum(-1)) + abs(terms[..., [0, -1]]).sum(-1) * count
    slack = abs(terms).sum(-1) * 1e-12 * (1 + abs(float(shift * last)))
    outside = np.any(abs(terms.sum(-1)) > 30 * doubt + slack)
    if not outside and not np.all(doubt <= 1000 * slack):
        goal, t = Goal(FLOAT64, np.float64(1e-12), 0), np.array([float(last)])
        near = shift if abs(shift) > 1e-290 else Fraction(0)  # Float64 refuses a smaller parameter.
        with suppress(Breakdown):
            ours, wide = (_bromwich(F, near, height + extra / last, t, goal) for extra in (0, 2000))
            outside = np.any(abs(ours.value - wide.value) > 10 * (ours.error + wide.error))
    return bool(outside)
