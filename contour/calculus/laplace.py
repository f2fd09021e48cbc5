"""Inverse Laplace transforms, by the trapezoid rule on a hyperbola.

One hyperbola z = σ + μ·sin(iu − α) serves all the times within a fixed ratio (Weideman and Trefethen 2007).
Its step is uniform on purpose: panels would converge across a cut of F, and hide that the path crossed it.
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
from contour.numerics.arithmetic import FLOAT64, Arithmetic, Array, Multiprecision, with_digits
from contour.numerics.functions import Function
from contour.numerics.precision import (
    GUARD_DIGITS,
    Breakdown,
    Estimate,
    Goal,
    LimitedPrecision,
    Settings,
    brief,
    certify,
)
from contour.numerics.result import AccuracyError, Result
from contour.quadrature.adaptive import MAX_NODES

Integrand = Callable[[Array, Arithmetic], Array]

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
    parts, failure = [], None
    while len(rising):
        start = max(rising.searchsorted(rising[-1] / WINDOW), len(rising) - BATCH)
        sound = _vetted(function, shift, height, Fraction(rising[-1]))
        try:
            parts.append(certify(partial(_bromwich, sound, rising[start:], shift, height), settings))
        except AccuracyError as unmet:
            if not np.ndim(unmet.result.value):
                raise
            parts, failure = [*parts, unmet.result], unmet
        rising = rising[:start]
    value, error = (
        np.concatenate([getattr(part, field) for part in parts[::-1]], axis=-1)[
            ..., position.reshape(times.shape)
        ]
        for field in ("value", "error")
    )
    value, error = (x if np.ndim(x) else np.asarray(x).item() for x in (value, error))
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
        beta = math.atan(sigma / (1.4 * height + sigma / 4))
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


def _bromwich(F: Integrand, times: Array, shift: Fraction, height: Fraction, goal: Goal) -> Estimate:
    """One attempt at rising times."""
    if goal.ar is FLOAT64:
        return _trapezoid(F, times, shift, height, goal, (goal.digits + 1.5) * math.log(10), 4)
    # A path farther out needs fewer nodes, and the digits that it cancels cost less than they do.
    accuracy = (goal.digits + GUARD_DIGITS) * math.log(10)
    fine = with_digits(goal.ar.digits + accuracy / 6)
    with fine.active():
        return _trapezoid(F, times, shift, height, goal._replace(ar=fine), accuracy, accuracy / 2)


def _trapezoid(
    F: Integrand, times: Array, shift: Fraction, height: Fraction, goal: Goal, accuracy: float, sigma: float
) -> Estimate:
    """The path is lengthened until its ends are negligible, and then refined."""
    ar, t = goal.ar, goal.ar.number(times)
    last = t[-1]
    path = _Hyperbola.design(float(ar.number(height) * last), accuracy, sigma)
    step, reach = path.step / 2, path.reach((accuracy + 6) * float(last / t[0]))
    lift, evaluations, previous = np.exp(t * ar.number(shift)), 0, math.inf
    for _ in range(24):
        count = math.ceil(reach / step)
        k = np.arange(-count, count + 1)
        z, dz = path.at(ar.number(k[count:]) * step, ar)
        z, dz = (ar.mid(np.concatenate([ar.conj(x[:0:-1]), x])) for x in (z, dz * (step / last)))
        values = ar.complex(F(z / last + ar.number(shift), ar))
        evaluations, shape = evaluations + len(z), (*values.shape[:-1], len(t))
        if not (finite := ar.finite(values).reshape(-1, len(z)).all(axis=0)).all():
            raise Breakdown(f"F is not finite at z = {brief(z[finite.argmin()] / last + ar.number(shift))}.")
        blur = float(abs(ar.number(shift) * last))
        rows = [_sums(z, g, t / last, step, blur, goal) for g in values.reshape(-1, len(z)) * dz]
        value, aliasing, tail, rounding = (np.array(part) * lift for part in zip(*rows, strict=True))
        rounding = rounding + ar.abs(value) * ar.eps * blur
        room = np.maximum(goal.allowed(value) - rounding, rounding) / 2
        error, trouble = aliasing + tail + rounding, ""
        if np.any(tail > room):
            early = t[(tail > room).any(axis=0).argmax()]
            trouble = (
                f"exp(zt)·F(z) does not decay to the left at t = {brief(early)}."
                " If F has a delay exp(−τz), invert that term without it, at t − τ."
            )
            growth = float(ar.log10(tail / lift).max())
            if (
                growth > max(previous, float(ar.log10(rounding / lift / ar.eps).max()) - 0.5) + 0.3
                or reach > 40
            ):
                raise Breakdown(trouble, final=True)
            reach, previous = reach + 0.5, growth
        elif np.any(aliasing > room):
            trouble = f"The sum does not converge. {_BOUNDS}"
            # Halving the step squares the error, unless F is noisy or the path crosses a cut.
            level = float(ar.log10((aliasing / (rounding + ar.tiny)).max() * ar.eps))
            if (
                step < path.step / 30
                or 4 * count > MAX_NODES
                or (step < path.step / 6 and level < -ar.digits / 2)
            ):
                break
            step /= 2
        else:
            break
    return Estimate(ar.mid(value).reshape(shape), ar.mid(error).reshape(shape), evaluations, trouble=trouble)


def _sums(z: Array, g: Array, t: Array, step: float, blur: float, goal: Goal) -> tuple[Array, ...]:
    """Σ g·exp(zt) for each t, with its errors from the step, from the ends and from rounding."""
    ar, middle = goal.ar, len(z) // 2
    rough, k = FLOAT64.number(z), np.arange(len(z)) - middle
    logs = ar.log10(g) + np.outer(FLOAT64.number(t), rough.real) / math.log(10)
    peak = logs.max(axis=1)
    sizes, unit = 10 ** (logs - peak[:, None]), ar.number(10) ** ar.number(peak)
    tail = ar.number(10) ** ar.number(logs[:, [0, 1, -2, -1]].max(axis=1) + 1)
    rounding = (sizes * (8 + (np.abs(rough) + blur) * FLOAT64.number(t)[:, None])).sum(axis=1) * unit * ar.eps
    needed = logs > peak[:, None] - ar.digits - 3
    if real := bool(np.all(ar.abs(g[middle:] - ar.conj(g[middle::-1])) <= ar.abs(g[middle:]) * (4 * ar.eps))):
        z, g, k, needed = z[middle:], g[middle:] * np.where(k[middle:], 2, 1), k[middle:], needed[:, middle:]
    row, column = np.nonzero(needed)
    products = np.exp(z[column] * t[row]) * g[column]
    terms = np.full(needed.shape, ar.number(0) if real else ar.complex(ar.number(0)))
    terms[row, column] = ar.real(products) if real else products
    # An alternating sum is the error at twice the step. Its neighbours in frequency keep noise from hiding.
    waves = np.cos(ar.number(k[:, None] * [0, 1, 2]) * step) * (-1) ** (k[:, None] % 2)
    sums = ar.matmul(terms, np.column_stack([np.full(len(k), ar.number(1)), waves]))
    return sums[:, 0], 4 * ar.abs(sums[:, 1:]).max(axis=1), tail, rounding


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
            ours, wide = (_bromwich(F, t, near, height + extra / last, goal) for extra in (0, 2000))
            outside = np.any(abs(ours.value - wide.value) > 10 * (ours.error + wide.error))
    return bool(outside)
