"""Sums of a rule over stretches of an arc, each with its truncation and rounding errors."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from contour.numerics.arithmetic import FLOAT64, Arithmetic, Array, Scalar
from contour.numerics.precision import Breakdown, brief
from contour.quadrature.rules import PROBES, SAFETY, Kind, Rule


class Samples(NamedTuple):
    """Integrands at nodes z. They are the products values[k, m] · weights[k, r], in the order k, r, m.

    The nodes are on the last axis of every array. The products need never be formed.
    """

    z: Array
    values: Array
    weights: Array
    """dz/ds, times any density."""
    slack: Array = None
    """The error in the weights, beyond rounding."""
    noise: Array = None
    """The same for the values."""


class Arc(NamedTuple):
    """One part of an integral, over a parameter s from 0 to 1."""

    sample: Callable[[Array], Samples]
    kind: Kind
    nodes: int
    """How many to start with. Panels never sample more coarsely than this."""
    cuts: Sequence[Scalar] = ()
    """Values of s at which the integrand has a kink, a peak or a singularity."""
    part: Callable[[Array], Array] | None = None
    """A real-linear projection for the sums. Conjugate symmetry keeps the imaginary part of half a path."""
    tame: bool = False
    """Whether the values are known to be insensitive to rounding in z."""
    rate: float = 0
    """η, if the integrand is known to be analytic and bounded for |Im πs| < η."""
    ends: Array = None
    """The values at s = 0 and 1. Weights that vanish there would hide a thin layer."""
    uniform: bool = False
    """Whether it must stay one trapezoid rule. Panels would converge across a cut, and so hide it."""
    probes: tuple[float, ...] = PROBES
    """Where the trapezoid rule is checked. It is blind to aliasing where the integrand is negligible."""


class Span(NamedTuple):
    """s from `start` to `stop`; or, given a `side` ±1, s = anchor + side·exp(u) for u in that range."""

    start: Scalar
    stop: Scalar
    tip: bool = False
    """Whether `start` is a cut or an end of the arc."""
    anchor: Scalar = 0
    side: int = 0


class Panels(NamedTuple):
    """Sums with a row for each span and a column for each integrand."""

    value: Array
    truncation: Array
    """The error that refinement can remove."""
    rounding: Array
    """The error that it cannot."""
    size: Array
    where: Array
    """A node of each span."""

    def settle(self, entries: Array) -> "Panels":
        """Count the truncation error of some entries as rounding, which refinement leaves alone."""
        value, truncation, rounding, size, where = self
        return Panels(value, truncation * ~entries, rounding + truncation * entries, size, where)

    def roughness(self, ar: Arithmetic) -> Array:
        """log₁₀ of the truncation error over the size."""
        return ar.log10(self.truncation / (self.size + ar.tiny))

    def rows(self, index: Array) -> "Panels":
        return Panels(*(part[index] for part in self))

    @staticmethod
    def join(parts: Sequence["Panels"]) -> "Panels":
        return parts[0] if len(parts) == 1 else Panels(*map(np.concatenate, zip(*parts, strict=True)))


def sums(arc: Arc, spans: Sequence[Span], rule: Rule, at: Samples, ar: Arithmetic) -> Panels:
    """Apply one rule to each span's stretch of the samples."""
    n, z = rule.n, at.z.reshape(len(spans), -1)

    def by_span(x: Array) -> Array:
        return x.reshape(len(x), -1, *z.shape).transpose(2, 0, 1, 3)  # span, k, r or m, node

    values, weights = by_span(at.values), by_span(at.weights)
    total = _product(rule, weights, values, ar)  # span, k, r, the rule and its null rules, m
    if not ar.finite(total).all():
        values, weights, total = _patch(values, weights, z, rule, ar)
        at = Samples(*(x if x is None else ar.or_zero(x) for x in at))
    if rule.kind == "open":  # A weight of 0 at an end may stand for 0·∞.
        total[..., -2:, :] *= np.asarray(weights[..., -2:, None] != 0, dtype=bool)
    value, nulls, values, weights = total[..., 0, :], total[..., 1:, :], values[..., :n].mT, weights[..., :n]
    if arc.uniform and ar is FLOAT64:  # Unbiased rounding averages out of the sum, but not of a probe.
        nulls[..., 1:, :] /= math.isqrt(n)
    if arc.part:
        value, nulls = arc.part(value), _split_nulls(arc.part, nulls, weights, values, rule, ar)
    truncation = ar.abs(nulls).max(axis=-2)

    with ar.rough():
        mass = abs(weights) * rule.weights
        # On a large array the test is cheaper than the sum that it saves.
        positive = values.size > 1000 and not ar.is_complex(total) and min(values.min(), weights.min()) >= 0
        magnitude = values if positive else abs(values)
        size = value if positive else mass @ magnitude
        rounding = size * (8 * ar.eps)
        if at.slack is not None:
            rounding += (by_span(at.slack)[..., :n] * rule.weights) @ magnitude
        if at.noise is not None:
            rounding += mass @ by_span(at.noise)[..., :n].mT
        if not arc.tame:
            rounding += _from_nodes(z[:, None, None, :n], mass, values, ar)
    if arc.ends is not None:
        _add_layers(truncation, arc.ends, spans, values, mass, rule, ar)
    parts = value, truncation, rounding, size
    value, truncation, rounding, size = [ar.mid(part).reshape(len(z), -1) for part in parts]
    if arc.rate and rule.kind != "open":
        # Null rules see the coefficient n, and the trapezoid rule errs by the coefficient 2n. That is its
        # square, but only analyticity rules out a small, rough term that would not fall further.
        truncation = np.maximum(truncation, size * (3 * np.exp(ar.number(-arc.rate * n))))
        truncation = ar.mid(truncation * (4 * truncation / (size + ar.tiny)))
    return Panels(value, truncation, rounding, size, z[:, n // 2]).settle(truncation < 8 * rounding)


def _product(rule: Rule, weights: Array, values: Array, ar: Arithmetic) -> Array:
    """The rule and its null rules on weights·values. The weights go to the smaller factor."""
    (*stack, r, nodes), m = weights.shape, values.shape[-2]
    if m < len(rule.matrix):
        terms = (weights[..., None, :] * values[:, :, None]).reshape(-1, nodes)
        return ar.matmul(terms, rule.matrix.T).reshape(*stack, r, m, -1).mT
    weighted = (weights[..., None, :] * rule.matrix).reshape(*stack, -1, nodes)
    return ar.matmul(weighted, values.mT).reshape(*stack, r, -1, m)


def _from_nodes(z: Array, mass: Array, values: Array, ar: Arithmetic) -> Array:
    """Rounding a node moves f by eps·|z·f'(z)|, which is a known share of the step to its neighbour."""
    blur = abs(z[..., 1:]) * (2 * ar.eps) + ar.tiny
    share = blur / (ar.abs(z[..., 1:] - z[..., :-1]) + blur)
    return (share * np.minimum(mass[..., 1:], mass[..., :-1])) @ abs(values[:, :, 1:] - values[:, :, :-1])


def _split_nulls(
    part: Callable[[Array], Array], nulls: Array, weights: Array, values: Array, rule: Rule, ar: Arithmetic
) -> Array:
    """What a projection discards must be resolved too, or a pole on the axis would pass unseen."""
    if rule.kind != "even":
        return nulls
    # The discarded part is odd, so its null rule is the last coefficient of a sine series.
    last = (weights * (1 - 2 * (np.arange(rule.n) % 2)) @ values * SAFETY / rule.n)[..., None, :]
    return np.concatenate([part(nulls), last - part(last)], axis=-2)


def _add_layers(
    truncation: Array,
    ends: Array,
    spans: Sequence[Span],
    values: Array,
    mass: Array,
    rule: Rule,
    ar: Arithmetic,
) -> None:
    """Add what may lie between an end and the nearest node: the miss of the interpolant, times their mass."""
    if rule.kind == "even":  # Each place is a span, the first end of the arc that it reaches, and how many.
        places = [(0, 0, 2)]
    else:
        places = [(i, int(s.start == 1), 1) for i, s in enumerate(spans) if s.tip and s.start in (0, 1)]
    for i, end, count in places:
        miss = ar.or_zero(ar.abs(rule.ends[:count] @ values[i] - ends[..., end : end + count].mT))
        truncation[i] += 2 * mass[i, ..., :: rule.n - 1][..., :count] @ miss


def _patch(values: Array, weights: Array, z: Array, rule: Rule, ar: Arithmetic) -> tuple[Array, Array, Array]:
    """The values, weights and sums where some samples are not finite.

    A failed probe at an end is ignored, since the integrand may be singular there. A lone failure elsewhere
    counts as 0. That looks like a spike, and refinement moves the nodes off it.
    """
    inner = -2 if rule.kind == "open" else None
    failed = ~(ar.finite(values)[:, :, None] & ar.finite(weights)[..., None, :])
    failures = failed[..., :inner].sum(axis=-1).max(axis=(1, 2, 3))
    values, weights = ar.or_zero(values), ar.or_zero(weights)
    total = _product(rule, weights, values, ar)
    if failures.max() > 1 or not ar.finite(total).all():
        span = failures.argmax()
        raise Breakdown(
            f"The integrand is not finite at z = {brief(z[span, failed[span].any(axis=(0, 1, 2)).argmax()])}."
            " It must be defined all along the path or the spectrum, and its integral must exist."
        )
    if rule.kind == "open":
        total[..., -2:, :][failed[..., -2:].mT] = ar.number(0)
    return values, weights, total
