"""Fitting a contour to a function and to a set on the real line.

A rule with nodes z and weights w turns Cauchy's formula into a rational function,

    r(x) = Σ w·f(z) / (x − z),

and applied to the Stieltjes transform of any measure it returns exactly the integral of r. So the quadrature
error is the integral of f − r, and sampling f − r settles the path and the number of nodes before the
transform is evaluated once. A pole or cut of f inside the path, growth of f along it, and a part of the set
left outside all show up in the same way.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from contour.numerics.arithmetic import FLOAT64, Arithmetic, Array, Scalar
from contour.numerics.clearance import Values, bend, margins, rows
from contour.numerics.precision import Breakdown, NotAnalytic, brief
from contour.quadrature.band import FAR, Band, band
from contour.quadrature.integrals import RESOLUTION
from contour.quadrature.paths import Circle, MappedEllipse, Path

Interval: TypeAlias = tuple[Scalar, Scalar]

NODES_PER_DIGIT = 600
"""The search for a path gives up beyond this many nodes in the upper half-plane, for each digit sought."""


class Fit(NamedTuple):
    """A rule for −(1/2πi)∮ f(z)·m(z) dz, which is Σ w·f(z)·m(z)."""

    path: Path
    z: Array
    w: Array
    values: Sequence[Array]
    """f at the nodes."""
    real: bool
    """Whether f is real, so that only the real part of the sum counts."""
    mirrored: bool
    """Whether the nodes are those of the upper half alone, with doubled weights."""
    x: Array
    """Rising sample points on the real line."""
    miss: Array
    """|f − r| at those points, with a row for each integrand and a last row for the constant 1."""
    ripple: Array
    """The part of the miss that is not rounding. Only that can oscillate faster than the path can see."""


class Target(NamedTuple):
    """What a path must go round, and what it must leave out."""

    inside: Sequence[Interval]
    """Rising intervals, which may be points."""
    outside: Sequence[Interval] = ()
    between: tuple[Scalar | None, Scalar | None] = (None, None)
    """The path crosses the axis between these limits, where they are given."""


class Tolerance(NamedTuple):
    """|f − r| may be 10^−digits times max|f|, plus `floor`: one number, or one for each integrand."""

    digits: float
    floor: Array = 0


def fit(
    f: Values,
    target: Target,
    tolerance: Tolerance,
    ar: Arithmetic,
    *,
    path: Path | None = None,
    tame: bool = False,
) -> Fit:
    """A rule with few nodes for which |f − r| is within the tolerance, or as near to it as rounding allows.

    Args:
        path: Keep to this path, and choose only the number of nodes.
        tame: f is bounded between the target's limits, so there is no need to survey it.

    Raises:
        Breakdown: If there is no such rule.
    """
    hull = _hull(f, target, ar, tame)

    def attempt(tolerance: Tolerance, shrink: float, count: int) -> tuple[Fit, float] | None:
        candidate, n = _candidate(path, hull, tolerance.digits, shrink, ar)
        if n > min(NODES_PER_DIGIT * max(tolerance.digits, 4), 50_000) or shrink < 1e-4:
            return None
        x = _samples(None if tame else f, hull, n, count, target, ar)
        return _try(f, candidate, n, x, target, tolerance, ar, mirror=path is None)

    def search(tolerance: Tolerance) -> Fit | None:
        digits, shrink, step, least = tolerance.digits, 1.0, 0.97, math.inf
        noise = 9 + digits - ar.digits  # An excess below this may be rounding within f.
        while tried := attempt(tolerance, shrink, 4):  # A few samples reject most candidates at little cost.
            if tried[1] <= max(noise, 0):
                tried = attempt(tolerance, shrink, RESOLUTION) or tried
            found, excess = tried
            if excess <= 0 or least - 0.3 <= excess <= noise:
                return found
            # A near miss tells where the obstacle is, and a few more nodes will do. Further ones do not.
            shrink *= max(step - excess / (1.5 * digits), 0.7 if len(found.z) < 20 * digits else 0.4)
            step, least = step - 0.12, min(least, excess)
        return None

    # At many digits, a search for few finds out sooner that there is no path.
    hopeful = tame or tolerance.digits < 17 or search(tolerance._replace(digits=4))
    if hopeful and (found := search(tolerance)):
        return found
    tight = attempt(Tolerance(min(tolerance.digits, 14)), 0.2, RESOLUTION)
    raise _no_fit(tight[0] if tight else None, path, ar)


def _no_fit(tight: Fit | None, path: Path | None, ar: Arithmetic) -> Breakdown:
    """Why there is no rule. On a tight path the miss peaks at the obstacle."""
    where = ""
    if tight:
        miss = np.nan_to_num(ar.log10(tight.miss if path else tight.miss[:-1]))
        where = f" near {brief(tight.x[miss.max(axis=0).argmax()])}"
    if path:
        return Breakdown(
            f"Cauchy's formula on this path fails to reproduce f{where}. The path misses part of the"
            " spectrum, runs clockwise or too close to it, or encloses a pole or cut of f. Omit path=, or"
            " use over=.",
            final=True,
        )
    finding = f"No contour round the spectrum reproduces f{where}"
    return NotAnalytic(f"{finding}: f is not analytic there, or has a singularity too close.", final=True)


def _hull(f: Values, target: Target, ar: Arithmetic, tame: bool) -> Band:
    """The interval to go round, with the clearances that its surroundings and f allow."""
    lo, hi = target.inside[0][0], target.inside[-1][1]
    scale = next(x for x in (hi - lo, abs(lo), ar.number(1)) if x > 0)
    left = [lo - x for x in (target.between[0], *(x for _, x in target.outside if x < lo)) if x is not None]
    right = [x - hi for x in (target.between[1], *(x for x, _ in target.outside if x > hi)) if x is not None]
    if not tame and hi > lo:
        outwards = margins(f, lo, hi, ar)
        left.append(bend(f, lo, scale, ar) if outwards[0] is None else outwards[0])
        right.append(outwards[1])
    gaps = (
        min([gap for gap in side if gap is not None and gap > 0] + [scale * FAR]) for side in (left, right)
    )
    return Band(lo, ar.mid(hi - lo), *gaps)


def _candidate(
    path: Path | None, hull: Band, digits: float, shrink: float, ar: Arithmetic
) -> tuple[Path, int]:
    """A path and its upper nodes. As `shrink` falls from 1 they grow, and a path of our own tightens."""
    if path:
        return path, math.ceil(digits / shrink) * len(path.pieces(ar))
    if not ar.finite(hull.left + hull.right):
        raise OverflowError("The spectrum is too wide for float64.")
    if not hull.width > 0:
        radius = min(hull.left, hull.right, max(abs(hull.lo), ar.number(1))) * (shrink**6 / 4)
        return Circle(ar.export(hull.lo), ar.export(radius)), math.ceil(digits * 1.2) + 2
    eta = min(hull.rate(math.pi / 2) / 2, 1.5) * shrink
    lo, hi, left, right = (ar.export(x) for x in (hull.lo, hull.hi, hull.left, hull.right))
    nodes = math.ceil((digits + 0.5) * math.log(10) / (2 * eta))
    return MappedEllipse(lo, hi, left=left, right=right, eta=eta), nodes


def _samples(f: Values | None, hull: Band, n: int, count: int, target: Target, ar: Arithmetic) -> Array:
    """Points of the target: its ends, an even grid, and where the errors of an ellipse and of any f peak."""
    ends = np.array([x for interval in target.inside for x in interval])
    x = [ends[:: 1 + len(ends) // (4 * count)], ends[-1:]]
    if hull.width > 0:
        peaks = ar.number(np.unique(np.arange(1, count) * 2 * n // count)) / (2 * n)
        grid = np.concatenate(
            [band(*hull).at(peaks, ar)[0].x, ar.number(np.arange(1, count)) * (hull.width / count) + hull.lo]
        )
        if f and n > 2 * RESOLUTION:  # On so tight a path, f − r has peaks that fall between the others.
            fine = band(*hull).at(ar.number(np.arange(1, n // 2)) / (n // 2), ar)[0].x
            grid = np.concatenate(
                [grid, _roughest(f, fine[np.searchsorted(ends, ar.mid(fine)) % 2 == 1], ar)]
            )
        x.append(grid[np.searchsorted(ends, ar.mid(grid)) % 2 == 1])
    return np.unique(ar.mid(np.concatenate([*x, *map(np.array, target.outside)])))


def _roughest(f: Values, x: Array, ar: Arithmetic) -> Array:
    """The few points at which f has its largest sixth differences."""
    if len(x) < 7:
        return x
    values = ar.or_zero(rows(f(x)))
    bumps = ar.abs(np.diff(values, 6)) / (ar.abs(values).max(axis=1, keepdims=True) + ar.tiny)
    return x[3 + np.argsort(ar.mid(bumps).max(axis=0))[-6:]]


def _try(
    f: Values,
    path: Path,
    n: int,
    x: Array,
    target: Target,
    tolerance: Tolerance,
    ar: Arithmetic,
    *,
    mirror: bool,
) -> tuple[Fit, float]:
    """The rule with 2n nodes, and log₁₀ of its largest miss over what is acceptable."""
    z, w = path.nodes(2 * n, ar)
    w = w * ar.complex(ar.number(0), 1 / (2 * ar.pi))
    x, wanted = _wanted(f, x, target, z, ar)
    real = not ar.is_complex(wanted)
    if mirrored := real and mirror:
        z, w = z[:n], 2 * w[:n]
    values, gaps = f(z), x - z[:, None]
    terms, cauchy = np.vstack([rows(values), np.full(len(z), ar.number(1))]), w[:, None] / gaps
    r = ar.matmul(terms, cauchy)
    miss, size = ar.abs((ar.real(r) if real else r) - wanted), ar.abs(wanted).max(axis=1, keepdims=True)
    # Rounding excuses a miss, but not one that comes of f being far larger on the path than on the target.
    # The estimate is of ratios, which float64 holds at any precision.
    reach, unit = abs(cauchy.astype(complex)), size + ar.tiny
    blur = np.minimum(FLOAT64.number(ar.abs(z / w)), 1e290)[:, None] * reach + 8
    rounding = np.fmin(FLOAT64.number(ar.abs(terms) / unit) @ (blur * reach), 30 * blur.max())
    rounding = ar.mid(ar.number(rounding) * (size * ar.eps))
    aim = size * ar.number(10) ** ar.number(-tolerance.digits)
    allowed = rounding + aim + ar.tiny / ar.eps
    allowed[:-1] += np.reshape(tolerance.floor, (-1, 1))
    excess = float(ar.log10((miss / allowed).max())) if ar.finite(miss).all() else math.inf
    ripple = np.minimum(miss, np.maximum(ar.mid(miss - rounding), ar.mid(2 * aim)))
    return Fit(path, z, w, values, real, mirrored, x, miss, ripple), excess


def _wanted(f: Values, x: Array, target: Target, z: Array, ar: Arithmetic) -> tuple[Array, Array]:
    """The samples, and what r should be there: f inside the path and 0 outside, with a last row for f = 1."""
    inside = (x >= target.inside[0][0]) & (x <= target.inside[-1][1])
    values = rows(f(x[inside]))
    failed = ~ar.finite(values).all(axis=0)
    if failed.sum() == 1:
        # Perhaps 0/0, as in (1 − exp(−z))/z. Then f settles on the way there, unlike a pole or a logarithm.
        at = np.flatnonzero(inside)[failed]
        nearby = ar.mid(x[at] + ar.abs(z - x[at]).min() / ar.number([16, 64, 256]))
        far, middle, near = rows(f(nearby)).T
        if not np.any(ar.abs(near - middle) > 0.9 * ar.abs(middle - far) + 1e-3 * ar.abs(middle)):
            x = x.copy()
            x[at] = nearby[0]
            values = rows(f(x[inside]))
            failed = ~ar.finite(values).all(axis=0)
    if failed.any():
        raise Breakdown(f"f is not finite at {brief(x[inside][failed][0])}, which a contour must enclose.")
    values = ar.narrow(np.vstack([values, np.full(inside.sum(), ar.number(1))]))
    wanted = np.full((len(values), len(x)), 0 * values[-1, 0], dtype=values.dtype)
    wanted[:, inside] = values
    return x, wanted
