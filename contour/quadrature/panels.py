"""Sums of a rule over stretches of an arc, each with its truncation and rounding errors."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from contour.numerics.arithmetic import FLOAT64, Arithmetic, Array, Scalar
from contour.numerics.precision import Breakdown, brief
from contour.quadrature.rules import PROBES, SAFETY, Kind, Rule


class Samples(NamedTuple):
    """Integrands at nodes z. Each is a product, values[i] · weights[i], that is never formed."""

    z: Array
    values: Sequence[Array]
    """Arrays with the nodes on their last axis."""
    weights: Array
    """One row for each array of values: dz/ds, times any density."""
    slack: Array
    """The error in the weights, beyond rounding. It may be 0."""
    noise: Array = 0
    """The same for the last array of values."""


@dataclass(frozen=True)
class Arc:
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
    ends: Sequence[Array] = ()
    """The first few arrays of values at s = 0 and 1. Weights that vanish there would hide a thin layer."""
    uniform: bool = False
    """Whether it must stay one trapezoid rule. Panels would converge across a cut, and so hide it."""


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
        return self._replace(
            truncation=self.truncation * ~entries, rounding=self.rounding + self.truncation * entries
        )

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
    weights = at.weights.reshape(-1, *z.shape)
    with ar.rough():
        gauges = abs(weights[..., None, :n])  # The mass of each node, and then any doubt about it.
        if np.ndim(at.slack):
            gauges = np.concatenate([gauges, at.slack.reshape(weights.shape)[..., None, :n]], axis=-2)
        gauges, reach = gauges * rule.matrix[:n, 0], None if arc.tame else _reach(z[:, :n], ar)

    def by_span(values: Array) -> Array:
        return values.reshape(-1, *z.shape).transpose(1, 2, 0)  # span, node, integrand

    def apply(i: int) -> tuple[Array, ...]:
        values, gauge = by_span(at.values[i]), gauges[i]
        total = _product(rule, weights[i], values, ar)
        if not ar.finite(total).all():
            values, gauge, total = _patch(values, weights[i], gauge, z, rule, ar)
        with ar.rough():
            size, rounding = _rounding(values, gauge, reach, ar)
            if np.ndim(at.noise) and i == len(weights) - 1:
                rounding += (gauge[:, :1] @ _or_zero(by_span(at.noise)[:, :n], ar))[:, 0]
        value, nulls, values = total[:, 0], total[:, 1:], values[:, :n]
        if rule.kind == "open":  # A weight of 0 at an end may stand for 0·∞.
            nulls[:, -2:] *= np.asarray(weights[i][:, -2:, None] != 0, dtype=bool)
        if arc.uniform and ar is FLOAT64:  # Unbiased rounding averages out of the sum, but not of a probe.
            nulls[:, 1:] /= math.isqrt(n)
        if arc.part:
            value, nulls = arc.part(value), _split_nulls(arc.part, nulls, weights[i], values, rule, ar)
        truncation = ar.abs(nulls).max(axis=1)
        if i < len(arc.ends):
            _add_layers(truncation, arc.ends[i].reshape(-1, 2), spans, values, gauge[:, 0], rule, ar)
        return value, truncation, rounding, size

    parts = zip(*map(apply, range(len(weights))), strict=True)
    value, truncation, rounding, size = (ar.mid(np.concatenate(part, axis=1)) for part in parts)
    if arc.rate and rule.kind != "open":
        # Null rules see the coefficient n, and the trapezoid rule errs by the coefficient 2n. That is its
        # square, but only analyticity rules out a small, rough term that would not fall further.
        truncation = np.maximum(truncation, size * (3 * np.exp(ar.number(-arc.rate * n))))
        truncation = ar.mid(truncation * (4 * truncation / (size + ar.tiny)))
    found = Panels(value, truncation, rounding, size, z[:, n // 2])
    return found.settle(np.asarray(truncation < 8 * rounding, dtype=bool))


def _product(rule: Rule, weight: Array, values: Array, ar: Arithmetic) -> Array:
    """The rule and its null rules on weight·values. The weights go to the smaller factor."""
    if values.shape[-1] < rule.matrix.shape[1]:
        return ar.matmul(rule.matrix.T, weight[..., None] * values)
    return ar.matmul(rule.matrix.T * weight[:, None], values)


def _rounding(values: Array, gauge: Array, reach: Array, ar: Arithmetic) -> tuple[Array, Array]:
    """The integral of |f|, and the error from rounding in the sum, in the weights and in the nodes."""
    positive = (
        values.size > 1000 and not ar.is_complex(values) and values.min() >= 0
    )  # It saves a large copy.
    values, mass = values[:, : gauge.shape[-1]], gauge[:, :1]
    size, *doubt = (gauge @ (values if positive else abs(values))).swapaxes(0, 1)
    rounding = sum(doubt, size * (8 * ar.eps))
    if reach is not None:
        share = reach[:, None] * np.minimum(mass[..., 1:], mass[..., :-1])
        rounding += (share @ abs(values[:, 1:] - values[:, :-1]))[:, 0]
    return size, rounding


def _reach(z: Array, ar: Arithmetic) -> Array:
    """Rounding a node moves f by eps·|z·f'(z)|, which is this share of the step to its neighbour."""
    blur = abs(z[:, 1:]) * (2 * ar.eps) + ar.tiny
    return blur / (ar.abs(z[:, 1:] - z[:, :-1]) + blur)


def _split_nulls(
    part: Callable[[Array], Array], nulls: Array, weight: Array, values: Array, rule: Rule, ar: Arithmetic
) -> Array:
    """What a projection discards must be resolved too, or a pole on the axis would pass unseen."""
    if rule.kind != "even":
        return nulls
    # The discarded part is odd, so its null rule is the last coefficient of a sine series.
    wave = _or_zero(weight[:, None, : rule.n], ar) * (1 - 2 * (np.arange(rule.n) % 2))
    last = wave @ values * SAFETY / rule.n
    return np.concatenate([part(nulls), last - part(last)], axis=1)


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
    if rule.kind == "even":
        places = [(0, 0, 1), (0, 1, -1)]
    else:
        places = [(i, int(s.start == 1), 1) for i, s in enumerate(spans) if s.tip and s.start in (0, 1)]
    for row, end, order in places:
        miss = ar.abs(rule.start @ values[row, ::order] - ends[:, end])
        truncation[row] += _or_zero(miss, ar) * (mass[row, ::order][0] * 2)


def _or_zero(x: Array, ar: Arithmetic) -> Array:
    return np.where(ar.finite(x), x, ar.number(0))


def _patch(values: Array, weight: Array, gauge: Array, z: Array, rule: Rule, ar: Arithmetic) -> Array:
    """The values, gauges and sums where some samples are not finite.

    A failed probe at an end is ignored, since the integrand may be singular there. A lone failure elsewhere
    counts as 0. That looks like a spike, and refinement moves the nodes off it.
    """
    inner, good = rule.n + len(PROBES), ar.finite(values) & ar.finite(weight)[..., None]
    failures = (~good[:, :inner]).sum(axis=1).max(axis=1)
    values, weight, gauge = (_or_zero(x, ar) for x in (values, weight, gauge))
    total = _product(rule, weight, values, ar)
    if failures.max() > 1 or not ar.finite(total).all():
        span = failures.argmax()
        raise Breakdown(
            f"The integrand is not finite at z = {brief(z[span, good[span].all(axis=1).argmin()])}."
            " It must be defined all along the path or the spectrum, and its integral must exist."
        )
    total[:, 2 + len(PROBES) :][~good[:, inner:]] = ar.number(0)
    return values, gauge, total
