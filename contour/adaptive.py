"""The refinement loop.

A smooth closed arc starts as one trapezoid rule, which triples its nodes for as long as that converges
fast. Anything else is cut into panels, and the panels that carry the error are cut again. Next to the end
of an arc the cuts are graded and the panels are logarithmic, so that a singularity there costs a number of
panels that grows only with the logarithm of the digits.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from operator import add
from typing import NamedTuple

import numpy as np

from contour.arithmetic import Array, Scalar
from contour.precision import Breakdown, Estimate, Goal, brief
from contour.rules import PROBES, SAFETY, Kind, Rule, rule

MAX_NODES = 400_000
"""The most nodes that one attempt may use."""
MAX_ENTRIES = 20_000_000
"""The most panels times integrands that one attempt may hold."""
PILOT = 100
"""The nodes of a trial rule, for goals of more digits than this."""


class Samples(NamedTuple):
    """Integrands at nodes z. Each is a product, values[i] · weights[i], that is never formed."""

    z: Array
    values: Sequence[Array]
    """Arrays with the nodes on their last axis."""
    weights: Array
    """One row for each array of values: dz/ds, times any density."""
    slack: Array
    """The error in the weights, beyond rounding. It may be 0."""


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


class Span(NamedTuple):
    """s from `start` to `stop`; or, given a `side` ±1, s = anchor + side·exp(u) for u in that range."""

    start: Scalar
    stop: Scalar
    tip: bool = False
    """Whether `start` is a cut or an end of the arc."""
    anchor: Scalar = 0
    side: int = 0


@dataclass
class Panel:
    """The sums over a span, or over a whole arc, with an entry for each integrand."""

    arc: Arc
    span: Span | None
    value: Array
    truncation: Array
    """The error that refinement can remove."""
    rounding: Array
    """The error that it cannot."""
    size: Array
    where: Scalar
    samples: Samples | None = None
    """What a trapezoid rule keeps for its next level."""
    converging: bool = True


def adapt(arcs: Sequence[Arc], goal: Goal, offset: Array = 0) -> Estimate:
    """`offset` plus the integrals over the arcs, flattened and joined into one vector.

    Stops at the tolerance, at the rounding error, or at the limit on nodes, whichever comes first. The
    caller judges the error.
    """
    ar, sampler = goal.ar, _Sampler(goal)
    panels = [panel for arc in arcs for panel in sampler.start(arc)]
    while True:
        value = sum((p.value for p in panels), offset)
        truncation, rounding = (
            reduce(add, part) for part in zip(*((p.truncation, p.rounding) for p in panels), strict=True)
        )
        error, allowed = truncation + rounding, goal.allowed(value)
        if (error <= allowed).all():
            return Estimate(ar.mid(value), ar.mid(error), sampler.evaluations)
        room = np.maximum(allowed - rounding, rounding)
        unmet = truncation > room
        spent = sampler.evaluations > MAX_NODES or len(panels) * len(value) > MAX_ENTRIES
        if spent or not unmet.any():
            trouble = _diagnose(panels, np.argmax(ar.log10(error) - ar.log10(allowed)), spent, goal)
            return Estimate(ar.mid(value), ar.mid(error), sampler.evaluations, trouble=trouble)
        share = room[unmet] / (len(panels) + 1)
        coarse = (np.array([p.truncation[unmet] for p in panels]) > share).any(axis=1)
        panels = [
            q for p, bad in zip(panels, coarse, strict=True) for q in (sampler.refine(p) if bad else [p])
        ]


def _diagnose(panels: list[Panel], entry: np.intp, spent: bool, goal: Goal) -> str:
    """Why an entry has not converged; nothing if it is only rounding."""
    worst = max(panels, key=lambda p: p.truncation[entry] + p.rounding[entry])
    if spent:
        return (
            f"The integrand is unresolved near z = {brief(worst.where)} at the limit on nodes. It may oscillate"
            " too fast, be noisy or have many kinks: name kinks with points=, or loosen rtol."
        )
    if worst.rounding[entry] > np.sqrt(goal.ar.eps) * sum(p.size[entry] for p in panels):
        return (
            f"The integrand is singular or noisy near z = {brief(worst.where)}, and the integral may not exist."
            " Keep the path clear of poles, and name an integrable singularity with points=."
        )
    return ""


class _Sampler:
    """Makes panels and refines them."""

    def __init__(self, goal: Goal) -> None:
        self.ar, self.digits, self.evaluations = goal.ar, goal.digits, 0
        self.order = 8 * math.ceil(max(self.digits, 12) / 4)

    def start(self, arc: Arc) -> list[Panel]:
        if arc.kind == "open" or len(arc.cuts):
            return self._cover(arc)
        n = arc.nodes
        if n > 3 * PILOT and self.digits > PILOT:  # So many that it pays to measure the rate of convergence.
            reached = -self._roughness(self._trapezoid(arc, PILOT)).max()
            n = math.ceil(min(PILOT * 1.02 * (self.digits + 2) / max(reached, 1), 3 * n))
            n = max(n, 3 * PILOT)
        return [self._trapezoid(arc, n + n % 2)]

    def _trapezoid(self, arc: Arc, n: int) -> Panel:
        trapezoid = rule(arc.kind, n, self.ar)
        return self._whole(arc, trapezoid, self._sample(arc, trapezoid.nodes))

    def refine(self, panel: Panel) -> list[Panel]:
        if panel.span is None:
            return [self._triple(panel)] if panel.converging else self._cover(panel.arc)
        spans = self._split(panel.span)
        if not spans:
            panel.truncation, panel.rounding = 0 * panel.truncation, panel.rounding + panel.truncation
            return [panel]
        children = self._panels(panel.arc, spans)
        # A small error that survives in every child is noise in the integrand. A singularity spares some.
        before = self._roughness(panel)
        noisy = np.min([self._roughness(child) for child in children], axis=0) > before - 1
        noisy &= before < 9 - self.ar.digits
        for child in children:
            _settle(child, noisy)
        return children

    def _roughness(self, panel: Panel) -> Array:
        return self.ar.log10(panel.truncation / (panel.size + self.ar.tiny))

    def _sample(self, arc: Arc, s: Array) -> Samples:
        self.evaluations += len(s)
        return arc.sample(s)

    def _whole(self, arc: Arc, trapezoid: Rule, samples: Samples) -> Panel:
        (panel,) = self._sums(arc, [None], trapezoid, samples)
        if arc.part and trapezoid.kind == "even":
            # The discarded part is odd, so its null rule is the last coefficient of a sine series.
            n = trapezoid.n
            waves = samples.weights[:, :n] * (1 - 2 * (np.arange(n) % 2)) * SAFETY / n
            last = np.concatenate(
                [np.ravel(v[..., :n] @ w) for v, w in zip(samples.values, waves, strict=True)]
            )
            odd = np.where(self.ar.finite(last), self.ar.abs(last - arc.part(last)), panel.size)
            panel.truncation = panel.truncation + odd * (odd > 8 * panel.rounding)
        panel.samples = samples
        return panel

    def _triple(self, panel: Panel) -> Panel:
        arc, old = panel.arc, panel.samples
        assert old is not None
        finer = rule(arc.kind, 3 * (len(old.z) - len(PROBES)), self.ar)
        index = np.arange(len(finer.nodes))
        fresh = (index % 3 != 1) & (index < finer.n)
        new = self._sample(arc, finer.nodes[fresh])
        order = np.argsort(np.concatenate([index[~fresh], index[fresh]]))

        def merge(a: Array, b: Array) -> Array:
            return np.concatenate([a, b], axis=-1)[..., order] if np.ndim(a) else a

        values = list(map(merge, old.values, new.values))
        merged = Samples(
            merge(old.z, new.z), values, merge(old.weights, new.weights), merge(old.slack, new.slack)
        )
        child = self._whole(arc, finer, merged)
        before, after = self._roughness(panel).max(), self._roughness(child).max()
        # Tripling cubes the error of an analytic integrand, once the nodes begin to resolve it.
        child.converging = (
            after < 2 * before < -2 or (after > -1 and finer.n < 2000)
        ) and finer.n < 20 * arc.nodes
        return child

    def _cover(self, arc: Arc) -> list[Panel]:
        ends, spans = sorted(self.ar.mid(self.ar.number([0, *arc.cuts, 1]))), []
        for start, stop in pairwise(ends):
            if stop - start > 8 * self.ar.eps * stop:
                count = max(2, math.ceil(float(stop - start) * 1.6 * arc.nodes / self.order))
                edges = self._divide(start, stop, count)
                spans += [Span(start, edges[1], True), Span(stop, edges[-2], True)]
                spans += [Span(*pair) for pair in pairwise(edges[1:-1])]
        return self._panels(arc, spans)

    def _divide(self, start: Scalar, stop: Scalar, count: int) -> list[Scalar]:
        return [start, *(self.ar.mid(start + (stop - start) * k / count) for k in range(1, count)), stop]

    def _split(self, span: Span) -> list[Span]:
        """Four parts, or none if their nodes could not be told apart."""
        ar, width = self.ar, abs(span.stop - span.start)
        grain = ar.eps * self.order**2 * abs(span.start) + ar.eps**9
        if span.side:
            grain += ar.eps * self.order**2 * abs(span.anchor) / np.exp(min(span.start, span.stop))
        if not width > 4 * grain:
            return []
        if not span.tip:
            edges = self._divide(span.start, span.stop, 4)
            return [span._replace(start=start, stop=stop) for start, stop in pairwise(edges)]
        side = 1 if span.stop > span.start else -1
        inner = ar.mid(span.start + side * max(width * min(width, ar.number(1 / 64)), grain))
        edges = self._divide(np.log(abs(inner - span.start)), np.log(width), 3)
        return [
            Span(span.start, inner, True),
            *(Span(*pair, False, span.start, side) for pair in pairwise(edges)),
        ]

    def _panels(self, arc: Arc, spans: list[Span]) -> list[Panel]:
        fejer = rule("open", self.order, self.ar)
        start, stop = (np.array([[span[end]] for span in spans]) for end in (0, 1))
        s = start + (stop - start) * fejer.nodes
        speed = np.repeat(abs(stop - start), s.shape[1], axis=1)
        for row, span in enumerate(spans):
            if span.side:
                distance = np.exp(s[row])
                s[row], speed[row] = span.anchor + span.side * distance, speed[row] * distance
        return self._sums(arc, spans, fejer, self._sample(arc, self.ar.mid(s.ravel())), speed.ravel())

    def _sums(
        self, arc: Arc, spans: Sequence[Span | None], rule: Rule, at: Samples, speed: Array = None
    ) -> list[Panel]:
        """Apply one rule to each span's stretch of the samples."""
        ar, n, count = self.ar, rule.n, len(spans)
        z = at.z.reshape(count, -1)
        weights = (at.weights if speed is None else at.weights * speed).reshape(len(at.values), count, -1)
        mass = abs(weights[..., :n]) * rule.matrix[:n, 0]
        gauges = mass[..., None, :]
        if np.ndim(at.slack):
            slack = (at.slack if speed is None else at.slack * speed).reshape(weights.shape)
            gauges = np.stack([mass, slack[..., :n] * rule.matrix[:n, 0]], axis=-2)
        reach = None if arc.tame else self._reach(z[:, :n])
        sums, bounds = [], []
        for values, weight, gauge in zip(at.values, weights, gauges, strict=True):
            values = values.reshape(-1, *z.shape).transpose(1, 2, 0)  # span, node, integrand
            total = self._product(rule, weight, values)
            if not ar.finite(total).all():
                values, gauge, total = self._patch(values, weight, gauge, z, rule)
            bound = gauge @ abs(values[:, :n])
            size, rounding = bound[:, 0], bound[:, 0] * (8 * ar.eps)
            if len(bound[0]) > 1:
                rounding += bound[:, 1]
            if reach is not None:
                share = reach * np.minimum(gauge[:, 0, 1:], gauge[:, 0, :-1])
                rounding += (share[:, None] @ abs(values[:, 1:n] - values[:, : n - 1]))[:, 0]
            sums.append(total)
            bounds.append((size, rounding))
        total, bound = np.concatenate(sums, axis=-1), ar.mid(np.concatenate(bounds, axis=-1))
        if arc.part:  # What it discards must be resolved too, or a pole on the axis would pass unseen.
            kept = slice(None if rule.kind == "even" else 1)
            total[:, kept] = arc.part(total[:, kept])
        nulls = ar.abs(total[:, 1:]).max(axis=1)
        if arc.rate and spans[0] is None:
            # Null rules see the coefficient n, and the trapezoid rule errs by the coefficient 2n. That is its
            # square, but only analyticity rules out a small, rough term that would not fall further.
            nulls = np.maximum(nulls, bound[0] * np.exp(ar.number(-arc.rate * n)))
            nulls = ar.mid(nulls * (nulls / (bound[0] + ar.tiny)))
        panels = [
            Panel(arc, span, total[i, 0], nulls[i], bound[1, i], bound[0, i], z[i, n // 2])
            for i, span in enumerate(spans)
        ]
        for panel in panels:
            _settle(panel, panel.truncation < 8 * panel.rounding)
        return panels

    def _product(self, rule: Rule, weight: Array, values: Array) -> Array:
        """The rule and its null rules on weight·values. The weights go to the smaller factor."""
        if values.shape[-1] < rule.matrix.shape[1]:
            return self.ar.matmul(rule.matrix.T, weight[..., None] * values)
        return self.ar.matmul(rule.matrix.T * weight[:, None], values)

    def _reach(self, z: Array) -> Array:
        """Rounding a node moves f by eps·|z·f'(z)|: this share of the difference from its neighbour."""
        ar = self.ar
        blur = abs(z[:, 1:]) * (2 * ar.eps) + ar.tiny
        return ar.mid(blur / (ar.abs(z[:, 1:] - z[:, :-1]) + blur))

    def _patch(self, values: Array, weight: Array, gauge: Array, z: Array, rule: Rule) -> tuple[Array, ...]:
        """The sums where some samples are not finite.

        A failed probe at an end is ignored, since the integrand may be singular there. A lone failure
        elsewhere counts as 0. That looks like a spike, and refinement moves the nodes off it.
        """
        ar, zero, inner = self.ar, self.ar.number(0), rule.n + len(PROBES)
        good = ar.finite(values) & ar.finite(weight)[..., None]
        failures = (~good[:, :inner]).sum(axis=1).max(axis=1)
        values, weight, gauge = (np.where(ar.finite(x), x, zero) for x in (values, weight, gauge))
        total = self._product(rule, weight, values)
        if failures.max() > 1 or not ar.finite(total).all():
            span = failures.argmax()
            raise Breakdown(
                f"The integrand is not finite at z = {brief(z[span, good[span].all(axis=1).argmin()])}."
                " It must be defined all along the path or the spectrum, and its integral must exist."
            )
        ends = total[:, 2 + inner - rule.n :]
        ends[~good[:, inner:]] = zero
        return values, gauge, total


def _settle(panel: Panel, entries: Array) -> None:
    """Count the truncation error of some entries as rounding, which refinement leaves alone."""
    noise = panel.truncation * entries
    panel.truncation, panel.rounding = panel.truncation * ~entries, panel.rounding + noise
