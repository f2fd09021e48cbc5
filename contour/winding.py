"""The argument principle without a derivative, on regions that can be cut in two.

For meromorphic f, (1/2πi)∮ u^k d log f is Σ m·u^k over the zeros and poles inside, where u is z shifted and
scaled, and the order m is negative at a pole (Delves and Lyness 1967). Integration by parts leaves only
log f, followed continuously along each edge.
"""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from contour.adaptive import Arc, Samples, adapt
from contour.arithmetic import FLOAT64, Arithmetic, Array, Scalar
from contour.paths import Piece
from contour.precision import Breakdown, Goal, brief

Integrand: TypeAlias = Callable[[Array, Arithmetic], Array]
Region: TypeAlias = Sequence[Piece]
"""The edges round a region, in any order."""

MOMENTS = 28
MAX_POINTS = 100_000
"""The most points at which log f is followed along one edge."""
NEAREST = 1e-14
"""A root that is nearer to an edge than this fraction of its length lies on it."""

_GRID = np.linspace(0, 1, 65)


class Census(NamedTuple):
    """What the boundary of a region tells of its inside, in the variable u = (z − center)/size."""

    center: Scalar
    size: Scalar
    moments: Array
    error: Array
    outline: list[Array]
    """Points u along each edge in float64, which crowd where a root is near."""

    def winding(self, u: complex) -> int:
        """How often the boundary goes round u."""
        return round(sum(np.angle((v[1:] - u) / (v[:-1] - u)).sum() for v in self.outline) / (2 * math.pi))

    def clearance(self, u: complex) -> float:
        """The distance from u to the boundary."""
        start, side = (
            np.concatenate([part(v) for v in self.outline]) for part in (lambda v: v[:-1], np.diff)
        )
        along = np.clip(np.nan_to_num(((u - start) / side).real), 0, 1)
        return float(np.abs(start + along * side - u).min())


def census(f: Integrand, region: Region, goal: Goal) -> Census:
    """The power sums of the zeros and poles in a region, to an absolute error of `goal.rtol`."""
    ar = goal.ar
    z = ar.mid(np.concatenate([edge.trace(ar.number(_GRID))[0] for edge in region]))
    center = ar.mid(ar.complex(*((x.min() + x.max()) / 2 for x in (ar.real(z), ar.imag(z)))))
    size, powers = ar.abs(z - center).max(), np.arange(MOMENTS)[:, None]
    logs = [_Logarithm(f, edge, ar) for edge in region]

    def arc(log: _Logarithm) -> Arc:
        start, rise = log.ends()

        def sample(s: Array) -> Samples:
            # Less its linear part, log f is 0 at both ends, and periodic on a closed edge.
            z, dz, values = log(s)
            u = np.cumprod([np.full(len(z), ar.number(1)), *[(z - center) / size] * (MOMENTS - 1)], axis=0)
            parts = u * rise
            parts[1:] -= u[:-1] * ((values - start - s * rise) * dz / size) * powers[1:]
            return Samples(z, [parts], np.full((1, len(z)), 1 / ar.complex(ar.number(0), 2 * ar.pi)), 0)

        return Arc(sample, log.edge.kind, 2 * MOMENTS + 6 * round(goal.digits))

    while True:
        found = adapt([arc(log) for log in logs], Goal(ar, goal.rtol, goal.rtol))
        if not any(log.revised for log in logs):
            break
    if not found.error.max() < 1e-3:
        raise Breakdown(found.trouble or f"Rounding errors in f hide its roots near z = {brief(center)}.")
    # A relative error in f is an absolute one in log f, however small that is.
    error = found.error + 8 * ar.eps * (powers[:, 0] + 1) * max(np.abs(log.rough).max() + 1 for log in logs)
    return Census(center, size, found.value, error, [FLOAT64.number((log.z - center) / size) for log in logs])


class _Logarithm:
    """log f along an edge. Points are added until it changes by less than 1 from each to the next."""

    def __init__(self, f: Integrand, edge: Piece, ar: Arithmetic) -> None:
        self.f, self.edge, self.ar = f, edge, ar
        self.s, self.rough, self.z = np.empty(0), np.empty(0, complex), ar.number(np.empty(0))
        self.revised = False
        """Whether new points have shown a turn that earlier values missed."""
        self(ar.number(_GRID**1.1))  # On an even grid z**64 would seem to stand still.

    def ends(self) -> tuple[Scalar, Scalar]:
        """The value at the start and the rise to the end, from which revisions count afresh."""
        start, stop = self(self.ar.number([0, 1]))[2]
        self.revised = False
        return start, stop - start

    def __call__(self, s: Array) -> tuple[Array, Array, Array]:
        """z, dz/ds and log f."""
        ar, known = self.ar, (self.s, self.rough)
        z, dz, values = self._insert(s)
        while (steep := np.flatnonzero(np.abs(np.diff(self.rough)) > 1)).size:
            gaps = np.diff(self.s)[steep]
            where = self.z[steep[gaps.argmin()]]
            if gaps.min() < NEAREST or len(self.s) > MAX_POINTS:
                raise Breakdown(
                    f"f vanishes, is singular or jumps near z = {brief(where)}. The path must keep clear of"
                    " zeros and poles, and enclose no cut or essential singularity."
                )
            self._insert(ar.number((self.s[steep] + np.outer([0.27, 0.48, 0.76], gaps)).ravel()))
        self.revised |= bool(np.any(np.abs(self.rough[self.s.searchsorted(known[0])] - known[1]) > 3))
        turns = (self.rough[self.s.searchsorted(FLOAT64.number(s))] - FLOAT64.number(values)).imag / math.tau
        return z, dz, values + ar.complex(ar.number(0), ar.number(np.round(turns)) * (2 * ar.pi))

    def _insert(self, s: Array) -> tuple[Array, Array, Array]:
        ar = self.ar
        z, dz = self.edge.trace(s)
        values = logarithm(self.f, z, ar)
        if not (finite := ar.finite(values)).all():
            # Perhaps 0/0, as in sin(z)/z. A true root still shows as a step that will not shrink.
            values[~finite] = logarithm(self.f, (z + dz * (4 * ar.eps))[~finite], ar)
        if not (finite := ar.finite(values)).all():
            raise Breakdown(
                f"f is 0 or not finite at z = {brief(z[finite.argmin()])}. The path must keep clear of zeros"
                " and poles, and enclose no essential singularity."
            )
        self.s, order = np.unique(np.concatenate([self.s, FLOAT64.number(s)]), return_index=True)
        rough = np.concatenate([self.rough, FLOAT64.number(values)])[order]
        self.z, self.rough = np.concatenate([self.z, z])[order], rough.real + 1j * np.unwrap(rough.imag)
        return z, dz, values


def logarithm(f: Integrand, z: Array, ar: Arithmetic) -> Array:
    """The principal value of log f."""
    values = f(z, ar)
    if values.shape != z.shape:
        raise ValueError("f must return one number for each node, with no leading axes")
    return ar.mid(np.log(ar.complex(values)))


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
        for i, (start, stop) in enumerate(pairwise([0.0, *cuts, 1.0])):
            sides[(int(right[0]) + i) % 2].append(_part(edge, ar.number(start), ar.number(stop)))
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
