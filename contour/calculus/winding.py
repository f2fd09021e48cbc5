"""The argument principle without a derivative, on regions that can be cut in two.

For meromorphic f, (1/2πi)∮ u^k d log f is Σ m·u^k over the zeros and poles inside, where u is z shifted and
scaled, and the order m is negative at a pole (Delves and Lyness 1967). Integration by parts leaves only
log f, followed continuously along each edge.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from contour.numerics.arithmetic import FLOAT64, Arithmetic, Array, Multiprecision, Scalar
from contour.numerics.precision import Breakdown, Goal, LimitedPrecision, brief
from contour.quadrature.adaptive import adapt
from contour.quadrature.panels import Arc, Samples
from contour.quadrature.paths import Piece

Integrand: TypeAlias = Callable[[Array, Arithmetic], Array]
Region: TypeAlias = Sequence[Piece]
"""The edges round a region, in any order."""

MOMENTS = 28
MAX_VARIATION = 50_000
"""The most that log f may vary along one edge. Each root inside adds about 2π."""
NEAREST = 1e-14
"""A root that is nearer to an edge than this fraction of its length lies on it."""

_GRID = np.linspace(0, 1, 65)


class Census(NamedTuple):
    """What the boundary of a region tells of its inside, in the variable u = (z − center)/size."""

    center: Scalar
    size: Scalar
    probe: float
    moments: Array
    """The sums of `basis` over the roots."""
    error: Array
    variation: float
    """That of log f along the boundary."""
    outline: list[Array]
    """Points u along each edge in float64, which crowd where a root is near."""

    def local(self, z: Scalar) -> complex:
        """The u of a point."""
        return complex((z - self.center) / self.size)

    def winding(self, u: complex) -> int:
        """How often the boundary goes round u."""
        return round(sum(np.nansum(np.angle((v[1:] - u) / (v[:-1] - u))) for v in self.outline) / math.tau)

    def clearance(self, u: complex) -> float:
        """The distance from u to the boundary."""
        start, stop = np.concatenate([[v[:-1], v[1:]] for v in self.outline], axis=1)
        side = stop - start
        along = np.clip(np.nan_to_num(((u - start) / side).real), 0, 1)
        return float(np.abs(start + along * side - u).min())


def basis(u: Array, count: int, probe: float, ar: Arithmetic) -> tuple[Array, Array]:
    """The functions that are summed over the roots, one to a row, and their derivatives.

    Powers of u come first. The last has a pole just outside, at u = `probe`, and so contains all the
    higher powers: the roots of (z³⁰ − ½)/(z³⁰ + ½) leave no trace in the lower ones.
    """
    powers = np.cumprod([u * 0 + 1, *[u] * (count - 1)], axis=0)
    inverse = 1 / (ar.number(probe) - u)
    pole = inverse * (probe - 1) ** 2
    slopes = powers[:-1] * np.arange(1, count)[:, None]
    return np.vstack([powers, pole]), np.vstack([u * 0, slopes, pole * inverse])


def census(
    f: Integrand, region: Region, goal: Goal, most: float = MAX_VARIATION, count: int = MOMENTS
) -> Census:
    """The sums over the zeros and poles in a region, the kth to an error of (k + 1)²·`goal.rtol` or so."""
    ar = goal.ar
    z = ar.mid(np.concatenate([edge.trace(ar.number(_GRID))[0] for edge in region]))
    center = ar.mid(ar.complex(*((x.min() + x.max()) / 2 for x in (ar.real(z), ar.imag(z)))))
    size, logs = ar.abs(z - center).max(), [_Logarithm(f, edge, ar, most) for edge in region]
    variation = sum(log.variation for log in logs)
    probe = 1 + min(0.2, 30 / (1 + variation))
    noise, slips = max(log.noise for log in logs), sum(log.slip for log in logs)
    if not noise < 1e-4:
        raise Breakdown(f"Rounding errors in f hide its zeros and poles near z = {brief(center)}.")

    def arc(log: _Logarithm) -> Arc:
        start, rise = log.ends()

        def sample(s: Array) -> Samples:
            # Less its linear part, log f is 0 at both ends, and periodic on a closed edge.
            z, dz, values = log(s)
            test, slope = basis((z - center) / size, count, probe, ar)
            parts = test * rise - slope * ((values - start - s * rise) * dz / size)
            return Samples(z, parts[None], np.full((1, 1, len(z)), 1 / ar.complex(ar.number(0), 2 * ar.pi)))

        nodes = 2 * MOMENTS + 6 * round(goal.digits)
        # The nearest root sets the rate of the trapezoid rule. If that is slow, panels need fewer nodes.
        needed = max(nodes, round(goal.digits * 1.3 / log.nearest()))
        if log.edge.kind == "periodic" and needed < 1500 + 2 * nodes:
            return Arc(sample, "periodic", needed)
        return Arc(sample, "open", nodes)

    degree = np.append(np.arange(count), count // 4) + 1
    while True:
        found = adapt([arc(log) for log in logs], Goal(ar, goal.rtol, max(goal.rtol, 10 * noise) * degree**2))
        if not any(log.revised for log in logs):
            break
    if not found.error[0] + found.error[1] < 0.1:
        raise Breakdown(found.trouble or f"f cannot be resolved near z = {brief(center)}.")
    # A relative error in f is an absolute one in log f, however small that is.
    error = found.error + slips + (noise + 8 * ar.eps) * degree
    outline = [FLOAT64.number((log.points() - center) / size) for log in logs]
    return Census(center, size, probe, found.value, error, variation, outline)


class _Logarithm:
    """log f along an edge, on the branch of a float64 guide that moves by less than 1 between points."""

    def __init__(self, f: Integrand, edge: Piece, ar: Arithmetic, most: float) -> None:
        self.f, self.edge, self.ar, self.most = f, edge, ar, most
        self.s, self.guide = np.empty(0), np.empty(0, complex)
        self.visited: list[tuple[Array, Array]] = []
        self.revised = False
        """Whether new points have shown a turn that earlier values missed."""
        s = _GRID**1.1  # On an even grid z**64 would seem to stand still.
        z, dz, values = self._evaluate(ar.number(s))
        nudge = ar.eps * (ar.abs(z) + ar.abs(dz)) * 4
        change = ar.abs(np.expm1(logarithm(f, z + nudge, ar) - values))
        change = ar.or_zero(change) + ar.abs(values) * ar.eps
        self.noise, self.slip = np.sort(ar.mid(change))[len(s) * 7 // 8] / 4, change[0] + change[-1]
        """The rounding error in log f at most points, and at the ends, where edges meet only to rounding."""
        self._learn(s, values)

    def __call__(self, s: Array) -> tuple[Array, Array, Array]:
        """z, dz/ds and log f."""
        ar, (z, dz, values) = self.ar, self._evaluate(s)
        s, rough = FLOAT64.number(s), FLOAT64.number(values)
        gap = np.interp(s, self.s, self.guide) - rough
        turns = np.round(gap.imag / math.tau)
        if np.abs(gap - 1j * math.tau * turns).max() > 0.3:
            known, before = self.s, self.guide
            self._learn(s, values)
            self.revised |= bool(np.abs(np.interp(known, self.s, self.guide) - before).max() > 3)
            turns = np.round((np.interp(s, self.s, self.guide) - rough).imag / math.tau)
        return z, dz, values + ar.complex(ar.number(0), ar.number(turns) * (2 * ar.pi))

    def ends(self) -> tuple[Scalar, Scalar]:
        """The value at the start and the rise to the end, from which revisions count afresh."""
        start, stop = self(self.ar.number([0, 1]))[2]
        self.revised = False
        return start, stop - start

    def nearest(self) -> float:
        """Roughly the distance in s to the nearest root, whose logarithm bends by its inverse square."""
        bends = np.diff(np.diff(self.guide) / np.diff(self.s)) * 2 / (self.s[2:] - self.s[:-2])
        return 1 / math.sqrt(np.abs(bends).max() + 1)

    def points(self) -> Array:
        """Every z so far, in order."""
        s, z = map(np.concatenate, zip(*self.visited, strict=True))
        return z[np.unique(s, return_index=True)[1]]

    def _learn(self, s: Array, values: Array) -> None:
        while True:
            self.s, order = np.unique(np.concatenate([self.s, s]), return_index=True)
            guide = np.concatenate([self.guide, FLOAT64.number(values)])[order]
            self.guide = guide.real + 1j * np.unwrap(guide.imag)
            steps = np.abs(np.diff(self.guide))
            steep, self.variation = np.flatnonzero(steps > 1), float(steps.sum())
            if not steep.size:
                return
            gaps = np.diff(self.s)[steep]
            if gaps.min() < NEAREST or self.variation > self.most:
                z, _ = self.edge.trace(self.ar.number(self.s[steep[[(steps[steep] / gaps).argmax()]]]))
                raise Breakdown(
                    f"f vanishes, is singular or jumps near z = {brief(z[0])}. The path must keep clear of"
                    " zeros and poles, and enclose no cut or essential singularity.",
                    final=bool(self.noise < 1e-9),
                )
            s = (self.s[steep] + np.outer([0.27, 0.48, 0.76], gaps)).ravel()
            values = self._evaluate(self.ar.number(s))[2]

    def _evaluate(self, s: Array) -> tuple[Array, Array, Array]:
        ar = self.ar
        z, dz = self.edge.trace(s)
        values = logarithm(self.f, z, ar)
        if not (finite := ar.finite(values)).all():
            # Perhaps 0/0, as in sin(z)/z. A true root still shows as a step that will not shrink.
            values[~finite] = logarithm(self.f, (z + dz * (4 * ar.eps))[~finite], ar)
            if not (finite := ar.finite(values)).all():
                raise Breakdown(
                    f"f is 0 or not finite at z = {brief(z[finite.argmin()])}. The path must keep clear of"
                    " zeros and poles, and enclose no essential singularity."
                )
        self.visited.append((FLOAT64.number(s), z))
        return z, dz, values


def logarithm(f: Integrand, z: Array, ar: Arithmetic) -> Array:
    """The principal value of log f, which float64 holds even where f overflows or underflows."""
    values = f(z, ar)
    if values.shape != z.shape:
        raise ValueError("f must return one number for each node, with no leading axes")
    logs = ar.mid(np.log(ar.complex(values)))
    if ar is FLOAT64 and (beyond := ~(abs(logs.real) < 700)).any():
        with (wide := Multiprecision(64)).active(), suppress(LimitedPrecision):
            logs[beyond] = logarithm(f, wide.number(z[beyond]), wide)
    return logs


def halves(region: Region, center: Scalar, ar: Arithmetic) -> tuple[Region, Region]:
    """The parts of a region on either side of a line across its longer direction.

    The new edges join successive crossings of the old ones, so they stay inside a region of any shape.
    """
    grid = ar.number(_GRID)
    points = [ar.mid(edge.trace(grid)[0] - center) for edge in region]
    width, height = (ar.abs(part(np.concatenate(points))).max() for part in (ar.real, ar.imag))
    # Askew and off centre, because roots favour lines of symmetry.
    frame = ar.number(1 + 0.0731j if width > height else 0.0731 + 1j) * max(width, height)

    def offset(z: Array) -> Array:
        return FLOAT64.number(z / frame) - 0.0417

    sides: tuple[list[Piece], list[Piece]] = ([], [])
    crossings = []
    for edge, z in zip(region, points, strict=True):
        right, cuts = offset(z).real > 0, []
        for i in np.flatnonzero(right[1:] != right[:-1]):
            s = _GRID[i : i + 2]
            for _ in range(4):
                s = np.linspace(s[0], s[1], 17)
                beyond = (offset(edge.trace(ar.number(s))[0] - center).real > 0) != right[i]
                s = s[max(beyond.argmax(), 1) - 1 :]
            cuts.append(s[1])
            crossings.append((edge.trace(ar.number(s[1:2]))[0][0], 1 if right[i] else -1))
        for k, (start, stop) in enumerate(pairwise([0.0, *cuts, 1.0])):
            sides[(int(right[0]) + k) % 2].append(_part(edge, ar.number(start), ar.number(stop)))
    crossings.sort(key=lambda crossing: -offset(crossing[0] - center).imag)
    winding = 0
    for (top, sign), (bottom, _) in pairwise(crossings):
        winding += sign
        ends = (bottom, top) if winding > 0 else (top, bottom)
        sides[0].extend([_segment(*ends)] * abs(winding))
        sides[1].extend([_segment(*ends[::-1])] * abs(winding))
    return sides


def _part(edge: Piece, start: Scalar, stop: Scalar) -> Piece:
    def trace(s: Array) -> tuple[Array, Array]:
        z, dz = edge.trace(s * (stop - start) + start)
        return z, dz * (stop - start)

    return edge if start == 0 and stop == 1 else Piece(trace, "open")


def _segment(start: Scalar, stop: Scalar) -> Piece:
    return Piece(lambda s: (s * (stop - start) + start, np.full(s.shape, stop - start)), "open")
