"""The two routes to ∫ f dμ = −(1/2πi)∮ f(z) m(z) dz: round a contour, or collapsed onto the spectrum."""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import add
from typing import NamedTuple

import numpy as np

from contour.numerics.arithmetic import Array, Scalar
from contour.numerics.clearance import Values, bend, noise, rows
from contour.numerics.precision import Breakdown, Estimate, Goal, brief
from contour.quadrature.adaptive import adapt
from contour.quadrature.band import Band
from contour.quadrature.cauchy import Fit, Interval, Target, Tolerance, fit
from contour.quadrature.integrals import RESOLUTION
from contour.quadrature.panels import Arc, Samples
from contour.quadrature.paths import Path
from contour.quadrature.rules import Kind
from stieltjes.measures.measure import Atoms, Measure

METHODS = ("auto", "contour", "residues")
Limits = tuple[Scalar | None, Scalar | None]


class Integrand(NamedTuple):
    """What to integrate, and over which part of the spectrum."""

    values: Values
    """An array for each row of the measure, all of one shape."""
    domain: Limits | None = None
    """If known: f is analytic and bounded in the disc between these two real points. None is infinity."""
    points: Sequence[Scalar] = ()
    """Kinks and narrow peaks."""
    over: Limits = (None, None)
    proven: bool = False
    """Whether `domain` is a theorem rather than a guide, which halves the nodes of the collapsed route."""


def spectral_integral(
    f: Integrand, measure: Measure, goal: Goal, method: str = "auto", path: Path | None = None
) -> Estimate:
    """The integrals of each array of f against its row of the measure, stacked on the first axis."""
    routes: dict[str, Callable[[Integrand, Measure, Goal], Estimate]]
    routes = {"residues": collapsed, "contour": partial(around, path=path)}
    if method != "auto" or path is not None:
        return routes["contour" if path else method](f, measure, goal)
    try:
        return routes.pop(measure.prefers)(f, measure, goal)
    except Breakdown as first:
        try:
            return routes.popitem()[1](f, measure, goal)
        except Breakdown as second:
            raise first if measure.prefers == "residues" else second from None


def selected(part: Interval, over: Limits) -> bool:
    """Whether a band or an atom lies in `over`, whose ends must be in gaps."""
    for end in over:
        if end is not None and part[0] <= end <= part[1]:
            raise ValueError(f"over must have both ends in gaps, but {brief(end)} lies in the spectrum")
    return (over[0] is None or over[0] < part[0]) and (over[1] is None or part[1] < over[1])


def _check_mass(measure: Measure, found: Array, error: Array, goal: Goal) -> None:
    """Convergence does not prove that all of the spectrum was taken in. A known mass does."""
    ar = goal.ar
    allowed = 4 * error + measure.variation * (10 * goal.rtol + 1000 * ar.eps)
    if not np.all(ar.abs(found - measure.mass) <= allowed):
        raise Breakdown(
            f"Part of the spectrum was missed: its mass is off by {brief((measure.mass - found)[0])}."
            " Check the law's bounds, its point masses and the branch of its transform.",
            final=True,
        )


def collapsed(f: Integrand, measure: Measure, goal: Goal) -> Estimate:
    """Integrals of the density over the bands, plus the residues at the atoms."""
    ar, k, atoms = goal.ar, len(measure.mass), measure.atoms()
    whole = f.over == (None, None)
    kept = np.array([whole or selected((x, x), f.over) for x in atoms.x], dtype=bool)
    value, error = _residues(f, measure, atoms, kept)
    bands = [b for b in measure.bands() if selected((b.lo, b.hi), f.over)]
    if not bands:
        if whole:
            _check_mass(measure, atoms.mass.sum(axis=1), (atoms.slack + 0 * atoms.mass).sum(axis=1), goal)
        return Estimate(ar.narrow(value), error, len(atoms.x))
    # The masses ride along as k more integrands.
    atol = np.concatenate([(goal.atol + 0 * error).ravel(), measure.variation * (goal.rtol + 1000 * ar.eps)])
    offset = np.concatenate([value.ravel(), atoms.mass[:, kept].sum(axis=1)])
    arcs = [_arc(f, measure, band, goal, RESOLUTION * min(1, 8 / len(bands))) for band in bands]
    found = adapt(arcs, goal._replace(atol=atol), offset)
    if whole and not found.trouble:
        slack = (atoms.slack + 0 * atoms.mass).sum(axis=1)
        _check_mass(measure, found.value[-k:], found.error[-k:] + slack, goal)
    value, error = found.value[:-k].reshape(value.shape), found.error[:-k].reshape(value.shape) + error
    return found._replace(value=ar.narrow(value), error=error, evaluations=found.evaluations + len(atoms.x))


def _residues(f: Integrand, measure: Measure, atoms: Atoms, kept: Array) -> tuple[Array, Array]:
    """Σ mass·f(x) over some of the atoms, and its error."""
    ar = measure.ar
    kept = kept & (ar.abs(atoms.mass) + atoms.slack > 0).any(axis=0)
    x, blur = atoms.x[kept], atoms.blur[kept]
    if not len(x):
        zero = np.full(np.shape(f.values(np.array([sum(measure.bounds) / 2])))[:-1], ar.number(0))
        return zero, zero
    here = np.array(f.values(x))
    if not (finite := ar.finite(here)).all():
        where = x[finite.reshape(-1, len(x)).all(axis=0).argmin()]
        raise Breakdown(
            f"f is not finite at {brief(where)}, where the spectrum has an atom. Leave it out with over=."
        )
    shape, size = (len(atoms.mass), *[1] * (here.ndim - 2), len(x)), ar.abs(here)
    mass, slack = (m[:, kept].reshape(shape) for m in (atoms.mass, atoms.slack + 0 * atoms.mass))
    error = size * (ar.abs(mass) * ((16 if f.domain else 8) * ar.eps) + slack)
    if np.any(blur > ar.abs(x) * (8 * ar.eps if f.proven else 0)):
        sides = np.split(np.array(f.values(np.concatenate([x + blur, x - blur]))), 2, axis=-1)
        above, below = (np.where(ar.finite(side), ar.abs(side - here), size) for side in sides)
        error += np.maximum(above, below) * ar.abs(mass)
    if not f.domain:  # On a band the null rules see the noise in f. Here nothing else would.
        width = ar.mid(measure.bounds[1] - measure.bounds[0])
        scale = width if width > 0 else ar.number(1)
        error += noise(f.values, x, scale, ar) * ar.abs(mass)
    return (here * mass).sum(axis=-1), error.sum(axis=-1)


def _arc(f: Integrand, measure: Measure, band: Band, goal: Goal, resolution: float) -> Arc:
    """One band as an arc, mapped to suit both the density and f."""
    ar, singular = goal.ar, False
    if f.domain:
        left, right = f.domain
        band = band.within(
            band.left if left is None else band.lo - left, band.right if right is None else right - band.hi
        )
    elif band.lo == 0:  # At a hard edge the density has no scale of its own, and f often has a small one.
        scale = bend(f.values, band.lo, band.width, ar)
        singular = scale is not None and not scale > 0
        band = band if scale is None or singular else band.within(scale, band.right)

    def sample(s: Array) -> Samples:
        at, speed = band.at(s, ar)
        density, slack = measure.density(at)
        weights, one = density * speed, np.full((1, len(s)), ar.number(1))
        doubt = slack * speed if np.ndim(slack) else 0
        slack = np.vstack([doubt, 0 * one]) if np.ndim(slack) else 0
        return Samples(at.x, [*f.values(at.x), weights], np.vstack([weights, one]), slack, doubt)

    # A bounded f has the strip |Im u| < π/2 to itself. An unknown one is presumed smoother, but is sampled
    # finely enough for narrow features to show.
    rate, efolds = band.rate(0.92 * math.pi / 2 if f.domain else math.pi), (goal.digits + 1.5) * math.log(10)
    nodes = (efolds + 1) / (2 * rate) + 4 if f.proven else efolds / rate + 6
    if not f.domain:
        nodes = max(nodes, resolution * math.sqrt(2.5 + float(band.length)))
    cuts = [band.parameter(x, ar) for x in f.points if band.lo < x < band.hi]
    kind: Kind = "open" if singular else "even"
    ends = () if f.proven else f.values(np.array([band.lo, band.hi]))
    return Arc(sample, kind, 4 * math.ceil(nodes / 4), cuts, None, bool(f.domain), rate * f.proven, ends)


def around(f: Integrand, measure: Measure, goal: Goal, path: Path | None = None) -> Estimate:
    """The trapezoid rule on a contour fitted to the spectrum and to f."""
    ar, evaluations = goal.ar, 0
    if len(f.points):
        raise Breakdown(
            'points= names places where f is not smooth, so it needs method="residues".', final=True
        )
    # Aim first for a little more than rtol, which is enough unless the value is small beside f.
    floor = goal.atol / (30 * measure.variation.max() + ar.tiny)
    for digits, tight in dict.fromkeys(
        [(min(goal.digits + 2, ar.digits), False), (ar.digits + 1, measure.loose)]
    ):
        fits = fitted(f, measure, Tolerance(digits, floor), path, tight=tight)
        if not fits:
            return collapsed(f, measure, goal)
        value, error = (
            reduce(add, parts) for parts in zip(*(_apply(rule, measure) for rule in fits), strict=True)
        )
        evaluations += sum(len(rule.z) for rule in fits)
        if f.over == (None, None):
            _check_mass(measure, value[:, -1], error[:, -1], goal)
        shape = np.shape(fits[0].values)[:-1]
        value, error = value[:, :-1].reshape(shape), error[:, :-1].reshape(shape)
        if np.all(error <= goal.allowed(value)):
            break
    return Estimate(value, error, evaluations, reduce(add, (rule.path for rule in fits)))


def fitted(
    f: Integrand, measure: Measure, tolerance: Tolerance, path: Path | None = None, *, tight: bool = False
) -> list[Fit]:
    """One contour round all that is asked for; failing that, one round each part of it.

    Unless `tight`, the first try goes round the bounds, which are known without finding the support.
    """
    ar, domain = measure.ar, f.domain or (None, None)
    lower, upper = ([x for x in pair if x is not None] for pair in zip(domain, f.over, strict=True))
    between = (max(lower, default=None), min(upper, default=None))
    attempt = partial(fit, f.values, tolerance=tolerance, ar=ar, path=path, tame=f.domain is not None)
    failure = None
    if f.over == (None, None) and path is None and not tight:
        try:
            return [attempt(Target([tuple(map(ar.mid, measure.bounds))], (), between))]
        except Breakdown as breakdown:
            failure = breakdown
    parts = measure.parts()
    inside = [part for part in parts if selected(part, f.over)]
    if inside and (failure is None or inside[0][0] > measure.bounds[0] or measure.loose):
        try:
            return [attempt(Target(inside, [part for part in parts if not selected(part, f.over)], between))]
        except Breakdown as breakdown:
            failure = breakdown
    if failure and (path or not 1 < len(inside) <= 32):
        raise failure
    return [
        attempt(Target([part], [other for other in parts if other is not part], between)) for part in inside
    ]


def _apply(rule: Fit, measure: Measure) -> tuple[Array, Array]:
    """Sums and errors with a row for each measure. The last column is its mass."""
    ar, k = measure.ar, len(measure.mass)
    m, slack = measure.transform(rule.z)
    terms = np.concatenate(
        [rows(rule.values).reshape(k, -1, len(rule.z)), np.full((k, 1, len(rule.z)), ar.number(1))], axis=1
    )
    value = (terms @ (m * rule.w)[..., None])[..., 0]
    share = ar.abs(m * rule.w)
    rounding = ar.abs(terms) @ (share * (8 * ar.eps) + slack * ar.abs(rule.w))[..., None]
    # The error is ∫(f − r) dμ. Each node stands for the mass near it, apart from any that cancels.
    nearby, after = np.full((k, len(rule.x)), ar.number(0)), np.searchsorted(rule.x, ar.mid(ar.real(rule.z)))
    for neighbour in (after - 1, after):
        np.add.at(nearby.T, np.clip(neighbour, 0, len(rule.x) - 1), share.T)
    miss, ripple = (
        np.concatenate([x[:-1].reshape(k, -1, len(rule.x)), np.tile(x[-1], (k, 1, 1))], axis=1)
        for x in (rule.miss, rule.ripple)
    )
    hidden = (measure.variation - abs(measure.mass))[:, None] * ripple.sum(axis=2) * 4 / len(rule.x)
    error = (miss @ (2 * nearby[..., None]) + rounding)[..., 0] + hidden
    return ar.mid(ar.real(value) if rule.real else value), ar.mid(error)
