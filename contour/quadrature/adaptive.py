"""The refinement loop.

A smooth closed arc starts as one trapezoid rule, which triples its nodes for as long as that converges
fast. Anything else is cut into panels, and the panels that carry the error are cut again. Next to the end
of an arc the cuts are graded and the panels are logarithmic, so that a singularity there costs a number of
panels that grows only with the logarithm of the digits.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from contour.numerics.arithmetic import Array, Scalar
from contour.numerics.precision import Estimate, Goal, brief, require_resolved
from contour.quadrature.panels import Arc, Panels, Samples, Span, sums
from contour.quadrature.rules import Rule, rule

MAX_NODES = 400_000
"""One attempt stops refining after so many nodes."""
MAX_ENTRIES = 20_000_000
"""The same for panels times integrands."""
PILOT = 100
"""The nodes of a trial rule, for goals of more digits than this."""
_BATCH = 2_000_000
"""The most values to sample in one call."""
_WHOLE = [Span(0, 1)]


def adapt(arcs: Sequence[Arc], goal: Goal, offset: Array = 0) -> Estimate:
    """`offset` plus the integrals over the arcs, flattened and joined into one vector.

    Stops at the tolerance, at the rounding error, or at the limit on nodes, whichever comes first. The
    caller judges the error.
    """
    ar, meshes = goal.ar, [_Mesh(arc, goal) for arc in arcs]
    while True:
        panels, evaluations = Panels.join([m.panels for m in meshes]), sum([m.evaluations for m in meshes])
        value, truncation, rounding = [part.sum(axis=0) if len(part) > 1 else part[0] for part in panels[:3]]
        value, error = ar.mid(value + offset), ar.mid(truncation + rounding)
        allowed = goal.allowed(value)
        if (error <= allowed).all():
            return Estimate(value, error, evaluations)
        room = ar.mid(np.maximum(allowed - rounding, rounding))
        unmet = ar.mid(truncation) > room
        spent = evaluations > MAX_NODES * goal.patience or panels.value.size > MAX_ENTRIES
        if spent or not unmet.any():
            worst = np.argmax(ar.log10(error) - ar.log10(allowed))
            return Estimate(value, error, evaluations, trouble=_diagnose(panels, worst, spent, goal))
        share = room[unmet] / (len(panels.value) + 1)
        for mesh in meshes:
            mesh.refine((mesh.panels.truncation[:, unmet] > share).any(axis=1))


def _diagnose(panels: Panels, entry: np.intp, spent: bool, goal: Goal) -> str:
    """Why an entry has not converged; nothing if it is only rounding."""
    worst = np.argmax(goal.ar.mid(panels.truncation[:, entry] + panels.rounding[:, entry]))
    where = brief(panels.where[worst])
    if spent:
        return (
            f"The integrand is unresolved near z = {where} at the limit on nodes. It may oscillate too fast,"
            " be noisy or have many kinks: name kinks with points=, or loosen rtol."
        )
    if panels.rounding[:, entry].sum() > np.sqrt(goal.ar.eps) * panels.size[:, entry].sum():
        return (
            f"The integrand is singular, noisy or oscillating too fast near z = {where}, and the integral may"
            " not exist. Keep the path clear of poles, and name an integrable singularity with points=."
        )
    return ""


class _Mesh:
    """The panels of one arc. It has one, and keeps its `samples`, for as long as it is a trapezoid rule."""

    def __init__(self, arc: Arc, goal: Goal) -> None:
        self.arc, self.ar, self.evaluations = arc, goal.ar, 0
        self.samples: Samples | None = None
        self.panels: Panels
        self.probes = () if arc.rate else arc.probes
        n, digits = arc.nodes, goal.digits
        self.limit = 8 * n  # The trapezoid rule gives way to panels at so many nodes.
        self.order = 8 * math.ceil(max(digits, 12) / 4)
        if arc.kind == "open" or len(arc.cuts):
            self._cover()
            return
        if n > 3 * PILOT and digits > PILOT and not arc.uniform:  # It pays to measure the rate first.
            self._trapezoid(PILOT)
            reached = max(-self.panels.roughness(self.ar).max(), 1)
            n = math.ceil(np.clip(PILOT * 1.02 * (digits + 2) / reached, 3 * PILOT, 3 * n))
        self._trapezoid(n + n % 2)

    def refine(self, coarse: Array) -> None:
        """Refine the panels that a mask picks out."""
        if not coarse.any():
            return
        if self.samples is not None:
            self._triple(self.samples)
        elif self.arc.uniform:
            self.panels = self.panels.settle(coarse[:, None])
        elif self.spans is _WHOLE:
            self._cover()
        else:
            self._subdivide(coarse)

    def _sample(self, s: Array) -> Samples:
        samples = self.arc.sample(s)
        if not self.evaluations and not self.arc.tame:
            require_resolved(self.ar.abs(samples.z[::8] - samples.z[0]).max(), samples.z[0], self.ar)
        self.evaluations += len(s)
        return samples

    def _trapezoid(self, n: int) -> None:
        trapezoid = rule(self.arc.kind, n, self.ar, self.probes)
        self._whole(trapezoid, self._sample(trapezoid.nodes))

    def _whole(self, trapezoid: Rule, samples: Samples) -> None:
        self.spans, self.samples = _WHOLE, samples
        self.panels = sums(self.arc, _WHOLE, trapezoid, samples, self.ar)

    def _triple(self, old: Samples) -> None:
        finer = rule(self.arc.kind, 3 * (len(old.z) - len(self.probes)), self.ar, self.probes)
        index = np.arange(len(finer.nodes))
        fresh = (index % 3 != 1) & (index < finer.n)
        order = np.argsort(np.concatenate([index[~fresh], index[fresh]]))

        def merge(a: Array, b: Array) -> Array:
            return None if a is None else np.concatenate([a, b], axis=-1)[..., order]

        before = self.panels.roughness(self.ar).max()
        samples = Samples(*map(merge, old, self._sample(finer.nodes[fresh])))
        self._whole(finer, samples)
        after = self.panels.roughness(self.ar).max()
        if after > -1 and self._oscillates(samples.values):  # Panels would need ten times the nodes.
            self.limit = min(max(self.limit, 10 * finer.n), MAX_NODES // 10)
        if self.arc.uniform and after < before - 2 and finer.n < MAX_NODES:  # It has no other way forward.
            return
        # Tripling cubes the error of an analytic integrand, once the nodes begin to resolve it.
        if not (after < 2 * before < -2 or after > -1) or finer.n >= self.limit:
            self.samples = None

    def _oscillates(self, values: Array) -> bool:
        """Whether some integrand turns back at many of the nodes, as it does not for a peak or a pole."""
        table = values.reshape(-1, values.shape[-1])
        steps = np.diff(table)
        turns = abs(np.diff(steps)) > abs(steps[:, 1:]) + abs(table[:, 2:]) / 1000
        return bool(turns.mean(axis=1).max() > 0.2)

    def _cover(self) -> None:
        self.spans = []
        for start, stop in pairwise(sorted(self.ar.mid(self.ar.number([0, *self.arc.cuts, 1])))):
            if stop - start > 8 * self.ar.eps * stop:
                count = max(2, math.ceil(float(stop - start) * 1.6 * self.arc.nodes / self.order))
                edges = self._divide(start, stop, count)
                self.spans += [Span(start, edges[1], True), Span(stop, edges[-2], True)]
                self.spans += [Span(*pair) for pair in pairwise(edges[1:-1])]
        self.panels = self._over(self.spans)

    def _subdivide(self, coarse: Array) -> None:
        parts = {i: spans for i in np.flatnonzero(coarse) if (spans := self._split(self.spans[i]))}
        kept = np.ones(len(coarse), dtype=bool)
        kept[list(parts)] = False
        panels = [self.panels.settle(coarse[:, None]).rows(kept)]
        spans = [span for four in parts.values() for span in four]
        if spans:
            children = self._over_many(spans)
            noisy = self._noisy(self.panels.rows(~kept), children, spans)
            panels.append(children.settle(np.repeat(noisy, 4, axis=0)))
        self.spans, self.panels = [self.spans[i] for i in np.flatnonzero(kept)] + spans, Panels.join(panels)

    def _noisy(self, parents: Panels, children: Panels, spans: list[Span]) -> Array:
        """Where the error is noise, which survives in every child. A singularity spares some."""
        ar, before = self.ar, parents.roughness(self.ar)
        noisy = children.roughness(ar).reshape(len(before), 4, -1).min(axis=1) > before - 1
        # So does an oscillation that is not yet resolved, but not in a far smaller panel.
        large = noisy & (before > 9 - ar.digits)
        if len(suspects := np.flatnonzero(large.any(axis=1))):
            inner = (spans[4 * i + 2] for i in suspects)
            zoomed = [s._replace(stop=ar.mid(s.start + (s.stop - s.start) / 2**14)) for s in inner]
            noisy[suspects] &= ~large[suspects] | (
                self._over_many(zoomed).roughness(ar) > before[suspects] - 1
            )
        return noisy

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
            return [Span(*pair, False, span.anchor, span.side) for pair in pairwise(edges)]
        side = 1 if span.stop > span.start else -1
        inner = ar.mid(span.start + side * max(width * min(width, ar.number(1 / 64)), grain))
        edges = self._divide(np.log(abs(inner - span.start)), np.log(width), 3)
        return [
            Span(span.start, inner, True),
            *(Span(*pair, False, span.start, side) for pair in pairwise(edges)),
        ]

    def _over_many(self, spans: list[Span]) -> Panels:
        step = 1 + _BATCH // (self.order * max(self.panels.value.shape[1], 64))
        return Panels.join([self._over(spans[i : i + step]) for i in range(0, len(spans), step)])

    def _over(self, spans: list[Span]) -> Panels:
        fejer = rule("open", self.order, self.ar)
        start, stop = (np.array([[span[end]] for span in spans]) for end in (0, 1))
        s = start + (stop - start) * fejer.nodes
        speed = np.repeat(abs(stop - start), s.shape[1], axis=1)
        for row, span in enumerate(spans):
            if span.side:
                distance = np.exp(s[row])
                s[row], speed[row] = span.anchor + span.side * distance, speed[row] * distance
        at, speed = self._sample(self.ar.mid(s.ravel())), speed.ravel()
        at = at._replace(weights=at.weights * speed, slack=None if at.slack is None else at.slack * speed)
        return sums(self.arc, spans, fejer, at, self.ar)
