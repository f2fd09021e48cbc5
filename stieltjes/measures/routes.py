"""The two routes to ∫ f dμ = −(1/2πi)∮ f(z) m(z) dz: round a contour, or collapsed onto the spectrum."""

import math
from collections.abc import Sequence
from functools import partial, reduce
from operator import add
from typing import NamedTuple

import numpy as np

from contour.numerics.arithmetic import Arithmetic, Array, Scalar
from contour.numerics.clearance import Values, bend, noise
from contour.numerics.precision import Breakdown, Estimate, Goal, NotAnalytic, brief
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
    """Arrays of one shape, for the rows of the measure in turn."""
    domain: Limits | None = None
    """If known: f is analytic and bounded in the disc between these two real points. None is infinity."""
    points: Sequence[Scalar] = ()
    """Kinks and narrow peaks."""
    over: Limits = (None, None)
    proven: bool = False
    """Whether `domain` is a theorem rather than a guide, which halves the nodes of the collapsed route."""
    share: int = 1
    """Each array serves so many rows."""

    @property
    def tame(self) -> bool:
        """Whether rounding x hardly moves f. Where f is bounded in a half-plane, so is x·f′ on the axis."""
        return self.domain is not None and self.domain[1] is None


def spectral_integral(
    f: Integrand, measure: Measure, goal: Goal, method: str = "auto", path: Path | None = None
) -> Estimate:
    """The integrals of f, with the rows of the measure on the first axis."""
    if method != "auto" or path is not None:
        return around(f, measure, goal, path) if path or method == "contour" else collapsed(f, measure, goal)
    first, second = (collapsed, around) if measure.prefers == "residues" else (around, collapsed)
    try:
        return first(f, measure, goal)
    except Breakdown as failure:
        try:
            return second(f, measure, goal)
        except Breakdown as other:
            raise failure if first is collapsed else other from None


def selected(part: Interval, over: Limits) -> bool:
    """Whether a band or an atom lies in `over`, whose ends must be in gaps."""
    for end in over:
        if end is not None and part[0] <= end <= part[1]:
            raise ValueError(f"over must have both ends in gaps, but {brief(end)} lies in the spectrum")
    return (over[0] is None or over[0] < part[0]) and (over[1] is None or part[1] < over[1])


def _with_ones(values: Sequence[Array], ar: Arithmetic) -> Array:
    """The arrays as a stack of matrices, each with the constant 1 as a last row. Its integral is the mass."""
    n = values[0].shape[-1]
    one = ar.number(1) + np.zeros((1, n), int)
    return np.concatenate([row for v in values for row in (v.reshape(-1, n), one)]).reshape(
        len(values), -1, n
    )


def _without_masses(table: Array, shape: tuple[int, ...]) -> Array:
    return table[:, :-1].reshape(len(table), *shape)


def _finish(found: Estimate, shape: tuple[int, ...], f: Integrand, measure: Measure, goal: Goal) -> Estimate:
    """Convergence does not prove that all of the spectrum was taken in. A known mass does."""
    ar, value, error = goal.ar, found.value, found.error
    if f.over == (None, None) and not found.trouble:
        missing = measure.mass - value[:, -1]
        allowed = 4 * error[:, -1] + measure.variation * (10 * goal.rtol + 1000 * ar.eps)
        if not (ar.abs(missing) <= allowed).all():
            raise Breakdown(
                f"Part of the spectrum was missed: its mass is off by {brief(missing[0])}."
                " Check the law's bounds, its point masses and the branch of its transform.",
                final=True,
            )
    return Estimate(_without_masses(value, shape), _without_masses(error, shape), *found[2:])


def collapsed(f: Integrand, measure: Measure, goal: Goal) -> Estimate:
    """Integrals of the density over the bands, plus the residues at the atoms."""
    ar, k, atoms = goal.ar, len(measure.mass), _present(measure.atoms(), f.over, goal.ar)
    bands, count = [b for b in measure.bands() if selected((b.lo, b.hi), f.over)], len(atoms.x)
    # One call of f serves the atoms and the ends of the bands. A point inside tells its shape if those fail,
    # and is off centre because a removable singularity favours round numbers.
    marks = [x for b in bands for x in (b.lo, b.hi, b.lo + b.width * 0.382) if not f.proven]
    values = f.values(np.concatenate([atoms.x, marks if marks or count else [sum(measure.bounds) / 2]]))
    shape, fixed = values[0].shape[:-1], _with_ones(values, ar)
    atol = (measure.variation * (goal.rtol + 1000 * ar.eps))[:, None].repeat(fixed.shape[1], axis=1)
    value, error = _residues(f, measure, atoms, fixed[..., :count]) if count else (0 * atol,) * 2
    found = Estimate(value, error)
    if bands:
        _without_masses(atol, shape)[...] = goal.atol
        resolution = RESOLUTION * min(1, 8 / len(bands))
        arcs = [
            _arc(f, measure, band, goal, resolution, fixed[..., count + 3 * i :][..., :2])
            for i, band in enumerate(bands)
        ]
        found = adapt(arcs, goal._replace(atol=atol.ravel()), value.ravel())
        value, error = found.value.reshape(k, -1), found.error.reshape(k, -1) + error
    found = Estimate(ar.narrow(value), error, found.evaluations + count, trouble=found.trouble)
    return _finish(found, shape, f, measure, goal)


def _present(atoms: Atoms, over: Limits, ar: Arithmetic) -> Atoms:
    """The atoms in a range that may have any mass."""
    if not len(atoms.x):
        return atoms
    slack = atoms.slack + 0 * atoms.mass
    kept = (ar.abs(atoms.mass) + slack > 0).any(axis=0)
    if over != (None, None):
        kept &= [selected((x, x), over) for x in atoms.x]
    return Atoms(atoms.x[kept], atoms.mass[:, kept], atoms.blur[kept], slack[:, kept])


def _residues(f: Integrand, measure: Measure, atoms: Atoms, here: Array) -> tuple[Array, Array]:
    """Σ mass·f(x) and its error, given `here`, the values at the atoms."""
    ar, (x, mass, blur, slack) = measure.ar, atoms
    if not (finite := ar.finite(here)).all():
        where = x[finite.all(axis=(0, 1)).argmin()]
        raise Breakdown(
            f"f is not finite at {brief(where)}, where the spectrum has an atom. Leave it out with over=."
        )

    def values(x: Array) -> Array:
        return _with_ones(f.values(x), ar)

    size = ar.abs(here)
    doubt = size * ((16 if f.domain else 8) * ar.eps)
    if (blur > ar.abs(x) * (8 * ar.eps if f.proven and f.tame else 0)).any():
        sides = np.split(values(np.concatenate([x + blur, x - blur])), 2, axis=-1)
        doubt += np.max([np.where(ar.finite(side), ar.abs(side - here), size) for side in sides], axis=0)
    if not f.domain:  # On a band the null rules see the noise in f. Here nothing else would.
        width = ar.mid(measure.bounds[1] - measure.bounds[0])
        doubt[:, :-1] += noise(f.values, x, width if width > 0 else ar.number(1), ar).reshape(
            len(here), -1, len(x)
        )
    mass, slack = mass.reshape(-1, f.share, 1, len(x)), slack.reshape(-1, f.share, 1, len(x))
    value = (mass * here[:, None]).sum(axis=-1)  # Pairwise, unlike a matrix product.
    error = (ar.abs(mass) * doubt[:, None] + slack * size[:, None]).sum(axis=-1)
    return value.reshape(len(atoms.mass), -1), error.reshape(len(atoms.mass), -1)


def _arc(f: Integrand, measure: Measure, band: Band, goal: Goal, resolution: float, ends: Array) -> Arc:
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
        (at, speed), shape = band.at(s, ar), (-1, f.share, len(s))
        density, slack = measure.density(at)
        slack = (slack * speed).reshape(shape) if isinstance(slack, np.ndarray) else None
        return Samples(at.x, _with_ones(f.values(at.x), ar), (density * speed).reshape(shape), slack)

    # A bounded f has the strip |Im u| < π/2 to itself. An unknown one is presumed smoother, but is sampled
    # finely enough for narrow features to show.
    rate, efolds = band.rate(0.92 * math.pi / 2 if f.domain else math.pi), (goal.digits + 1.5) * math.log(10)
    nodes = (efolds + 1) / (2 * rate) + 4 if f.proven else efolds / rate + 6
    if not f.domain:
        nodes = max(nodes, resolution * math.sqrt(2.5 + float(band.length)))
    cuts = [band.parameter(x, ar) for x in f.points if band.lo < x < band.hi]
    kind: Kind = "open" if singular else "even"
    rate, ends = (rate, None) if f.proven else (0, ends)
    return Arc(sample, kind, 4 * math.ceil(nodes / 4), cuts, tame=f.tame, rate=rate, ends=ends)


def around(f: Integrand, measure: Measure, goal: Goal, path: Path | None = None) -> Estimate:
    """The trapezoid rule on a contour fitted to the spectrum and to f."""
    ar, evaluations = goal.ar, 0
    if len(f.points):
        raise Breakdown(
            'points= names places where f is not smooth, so it needs method="residues".', final=True
        )
    # Aim first for a little more than rtol, which is enough unless the value is small beside f.
    floor = goal.atol / (30 * measure.variation.max() + ar.tiny)
    if np.ndim(floor):
        floor = floor.reshape(-1, f.share, *floor.shape[1:]).min(axis=1)
    digits, tight = min(goal.digits + 2, ar.digits), False
    while True:
        try:
            fits = fitted(f, measure, Tolerance(digits, floor), path, tight=tight)
        except NotAnalytic as finding:
            advice = 'Use method="residues", which samples f only on the spectrum.'
            raise Breakdown(f"{finding} {advice}", final=True) from None
        if not fits:
            return collapsed(f, measure, goal)
        value, error = (
            reduce(add, parts) for parts in zip(*(_apply(rule, measure) for rule in fits), strict=True)
        )
        evaluations += sum(len(rule.z) for rule in fits)
        found = Estimate(value, error, evaluations, reduce(add, (rule.path for rule in fits)))
        found = _finish(found, fits[0].values[0].shape[:-1], f, measure, goal)
        excess = float(ar.log10(found.error / (goal.allowed(found.value) + ar.tiny)).max(initial=0))
        if excess <= 0 or digits > ar.digits:
            return found
        digits, tight = digits + excess + 4, measure.loose
        digits = digits if digits < ar.digits else ar.digits + 1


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
    ar, k, terms = measure.ar, len(measure.mass), _with_ones(rule.values, measure.ar)

    def against(weights: Array, stack: Array) -> Array:
        return (weights.reshape(len(stack), -1, stack.shape[-1]) @ stack.mT).reshape(k, -1)

    m, slack = measure.transform(rule.z)
    value, share = against(m * rule.w, terms), ar.abs(m * rule.w)
    rounding = against(share * (8 * ar.eps) + slack * ar.abs(rule.w), ar.abs(terms))

    # The error is ∫(f − r) dμ. Each node stands for the mass near it, apart from any that cancels.
    nearby, after = np.full((k, len(rule.x)), ar.number(0)), np.searchsorted(rule.x, ar.mid(ar.real(rule.z)))
    for neighbour in (after - 1, after):
        np.add.at(nearby.T, np.clip(neighbour, 0, len(rule.x) - 1), share.T)
    hidden = (measure.variation - abs(measure.mass))[:, None].repeat(len(rule.x), axis=1) * 4 / len(rule.x)
    order = np.column_stack([np.arange(len(rule.miss) - 1).reshape(len(terms), -1), [-1] * len(terms)])
    error = against(2 * nearby, rule.miss[order]) + against(hidden, rule.ripple[order]) + rounding
    return ar.mid(ar.real(value) if rule.real else value), ar.mid(error)
