"""Rules with few nodes, for real functions that are known to be bounded near an interval.

As in `cauchy`, a rule is a rational function r(x) = Re Σ c/(x − z), and its error is the integral of f − r.
The trapezoid rule takes c = w·f(z), so its path must keep as far from where f grows as from the interval.
Here the nodes lie on the very edge of f's region, whatever its shape, and c makes r interpolate f beside the
interval. By Walsh's theorem that converges fastest when nodes and interpolation points are spread like the
charges on the plates of a condenser.

Shapes are drawn in the variable u of `Band`, in which the interval is [0, length].
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from contour.numerics.arithmetic import Arithmetic, Array
from contour.quadrature.band import Band

_BESIDE = 1 / 32
"""f is sampled at this share of the height. On the axis a quotient like (1 − exp(−z))/z would cancel."""
_GROWTH = 5
"""A region ends where f has grown by this factor."""
_LONGEST = 450
"""The most heights in the length of a region. Each takes about 0.7 nodes a digit."""


class Rule(NamedTuple):
    """Points of the upper half-plane, each kind in its order along the interval."""

    z: Array
    """The n nodes."""
    points: Array
    """n at which r equals f, and then n + 1 between and beyond those, where f − r peaks."""

    @property
    def spacing(self) -> Array:
        """|dz|/π at each node."""
        z = np.concatenate([np.conj(self.z[:1]), self.z, np.conj(self.z[-1:])])
        return abs(z[2:] - z[:-2]) / (2 * math.pi)

    def weigh(self, values: Array, ar: Arithmetic) -> tuple[Array, Array]:
        """c and the largest |f − r| near each node, from rows of f at the points.

        The system is as ill conditioned as r is accurate. But elimination leaves a small residual, and only
        that counts.
        """
        n, spacing = len(self.z), ar.mid(self.spacing)
        upper, lower = (spacing / 2 / (self.points[:, None] - z) for z in (self.z, ar.conj(self.z)))
        basis = np.hstack([upper + lower, (upper - lower) * ar.complex(ar.number(0), ar.number(1))])
        c = ar.mid(ar.solve(*(np.vstack([ar.real(x[:n]), ar.imag(x[:n])]) for x in (basis, values.T))).T)
        miss = ar.abs(ar.matmul(c, basis[n:].T) - values[:, n:])
        return ar.complex(c[:, :n], c[:, n:]) * spacing, np.maximum(miss[:, 1:], miss[:, :-1])


class Region(NamedTuple):
    """What lies within given heights of evenly spaced points of an interval, with round ends."""

    hull: Band
    heights: Array

    def rule(self, digits: float, ar: Arithmetic) -> Rule | None:
        """The fewest nodes that promise so many digits, unless the region is too thin."""
        length = float(self.hull.length)
        fine = np.linspace(0, length, 8 * len(self.heights))
        arc = np.append(0, np.cumsum(np.diff(fine) / self._height((fine[1:] + fine[:-1]) / 2)))
        if not arc[-1] < _LONGEST:
            return None
        # Panels are about as long as the region is high, and shorter at the ends, where charge gathers.
        graded = arc[-1] * np.sin(np.linspace(0, math.pi / 2, 12 + math.ceil(2 * arc[-1]))) ** 2
        cap = np.linspace(0, math.pi / 2, 5)[1:]
        knots = np.concatenate([-cap[::-1], np.interp(graded, arc, fine), length + cap])
        charges, gain = _condenser(lambda s: np.exp([self._edge(s, _BESIDE), self._edge(s, 1)]), knots)
        shares = np.linspace(0, 1, 2 * math.ceil(digits / gain) + 1)
        points, nodes = (np.interp(shares, total / total[-1], knots) for total in charges)
        u = self._edge(nodes[1::2], 1), self._edge(np.append(points[1::2], points[::2]), _BESIDE)
        return Rule(*(_z(self.hull, part, ar) for part in u))

    def shrunk(self, *, wide: bool) -> "Region":
        """After a miss. No look at the edge shows a pole within, and the likeliest place is to the left."""
        hull = self.hull._replace(left=self.hull.left / 16) if wide else self.hull
        return Region(hull, self.heights * (0.5 if wide else 0.8))

    def _height(self, u: Array) -> Array:
        return np.interp(u, np.linspace(0, float(self.hull.length), len(self.heights)), self.heights)

    def _edge(self, s: Array, share: float) -> Array:
        """The point at a share of the height above s. Past an end, the excess of s is an angle round it."""
        foot = np.clip(s, 0, float(self.hull.length))
        return foot + 1j * share * self._height(foot) * np.exp(1j * (foot - s))


def bounded_region(f: Callable[[Array], Array], hull: Band, ar: Arithmetic) -> Region:
    """The part of the hull's disc in which some rows, of natural size 1, hardly grow."""
    limit = _GROWTH * max(ar.abs(f(_z(hull, np.linspace(0, float(hull.length), 18)[1:], ar))).max(), 1)

    def bounded(z: Array) -> Array:
        return np.asarray(ar.abs(f(z)) < limit, dtype=bool).all(axis=0)

    gaps = hull.left / ar.number(2.0 ** np.arange(30))
    hull = hull._replace(
        left=gaps[np.flatnonzero(~bounded(ar.complex(hull.lo - gaps[:-1]))).max(initial=-1) + 1]
    )
    u = np.linspace(0, float(hull.length), 8 + math.ceil(2 * float(hull.length)))
    heights = np.full(len(u), math.pi / 2)
    if (low := ~bounded(_z(hull, u + 1j * heights, ar))).any():
        heights[low] /= 2**16
        for factor in 2 ** (8 / 2 ** np.arange(8)):  # Bisection of the logarithm.
            heights[low] *= np.where(bounded(_z(hull, u[low] + 1j * factor * heights[low], ar)), factor, 1)
    return Region(hull, heights)


def _condenser(plates: Callable[[Array], Array], knots: Array) -> tuple[Array, float]:
    """Unit charges on two curves and on their mirror images, at rest, by Symm's method.

    Returns:
        The charge of each curve up to each knot, and the voltage in digits, which is what a node gains.
    """
    m = len(knots) - 1
    centres, sources = (
        plates(np.interp((np.arange(k * m) + 0.5) / k, np.arange(m + 1), knots)).reshape(2 * m, k)
        for k in (1, 4)
    )
    potential = sum(np.log10(abs(centres - w)) for w in (*sources.T, *sources.T.conj())) / 4
    member = np.repeat(np.eye(2), m, axis=0)
    system = np.block([[potential, -member], [member.T, np.zeros((2, 2))]])
    *charge, inner, outer = np.linalg.solve(system, np.append(np.zeros(2 * m), [1, -1]))
    return np.pad(np.cumsum(np.abs(charge).reshape(2, m), axis=1), [(0, 0), (1, 0)]), outer - inner


def _z(hull: Band, u: Array, ar: Arithmetic) -> Array:
    parameter = np.arcsin(np.sqrt(u / float(hull.length))) * (2 / math.pi)
    return ar.mid(hull.at(ar.number(parameter + 0j), ar)[0].x)
