"""The measure behind a user's formula g: its jump across the axis is the density, and its poles the atoms.

Nothing found is trusted until the pieces add up to the known moments. So a pole that was missed, a cut that
was not found and a wrong branch are errors, not wrong numbers.
"""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np

from contour.numerics.arithmetic import Arithmetic, Array, Scalar
from contour.numerics.functions import Function
from contour.numerics.precision import Breakdown, Goal, brief
from contour.quadrature.band import Band, band
from contour.quadrature.cauchy import Interval
from stieltjes.measures.measure import Atoms, Measure
from stieltjes.measures.parts import Part
from stieltjes.measures.routes import Integrand

MOMENTS = 6
CROWD = 30
"""Among more atoms than this, a missing one is not sought with more digits, which would take minutes."""


class FormulaMeasure(Measure):
    """A subclass says how the edges and the poles are found."""

    loose = True
    lift: Scalar = 0
    """g is evaluated so far above the axis."""

    def __init__(self, g: Function, bounds: Interval, size: Scalar, ar: Arithmetic) -> None:
        """`size` is that of the numbers that g subtracts from z."""
        self.g, self.bounds, self.size, self.ar = g, bounds, size, ar
        self.center, self.radius = ar.mid(sum(bounds) / 2), ar.mid((bounds[1] - bounds[0]) / 2) or size
        # The precision of g is tested at the first nodes it is given, so those must be ordinary ones.
        self.values(ar.number(np.linspace(-1, 1, 9)) * size, size * 0.7)

    @cached_property
    @abstractmethod
    def pieces(self) -> Part:
        """The bands and the atoms, once they are `audited`."""

    def bands(self) -> list[Band]:
        return self.pieces.bands()

    def atoms(self) -> Atoms:
        return self.pieces.atoms()

    def values(self, x: Array, y: Array = 0, ar: Arithmetic | None = None) -> Array:
        """g(x + iy), by reflection where y < 0."""
        ar = ar or self.ar
        y = ar.number(y)
        z = ar.complex(x, ar.abs(y) + ar.number(self.lift))
        values = self.g(z.ravel(), ar)
        if values.ndim > 1:
            raise ValueError(f"{self.g.name} must return one number for each node, with no leading axes")
        values = values.reshape(z.shape)
        return np.where(y < 0, ar.conj(values), values) if np.any(y < 0) else values

    def transform(self, z: Array) -> tuple[Array, Array]:
        # Nothing is known of its conditioning, so it is measured. The nodes move by a few units of rounding:
        # the slope shows the effect of rounding z, and the bend any cancellation within the formula.
        ar = self.ar
        x, y, size = ar.mid(ar.real(z)), ar.mid(ar.imag(z)), ar.abs(z)
        reach = size + self.size
        nodes = ar.mid(x + np.outer(ar.number([0, 3.25, -5.5]) * ar.eps, reach))
        (m, right, left), (ahead, behind) = self.values(nodes, y), ar.abs(nodes[1:] - x)
        bend = ar.abs((right - m) * (behind / ahead) + (left - m))
        error = ar.abs(right - left) * (size / (3 * reach)) + 2 * bend + ar.abs(m) * (8 * ar.eps)
        in_gap = (y == 0) & (ar.abs(ar.imag(m)) <= error) & ~self.jumps(m, ar.eps**0.5)
        return np.where(in_gap, ar.complex(ar.real(m)), m)[None], error[None]

    def jumps(self, values: Array, share: Array) -> Array:
        """Whether more than a share of some values on the axis is imaginary."""
        return np.asarray(self.ar.abs(self.ar.imag(values)) > self.ar.abs(values) * share, dtype=bool)

    def bisect(self, left: Array, right: Array, stays: Callable[[Array], Array], steps: int) -> Array:
        """Where `stays` stops being true of g. A number of few bits is preferred to one within rounding."""
        ar = self.ar
        for _ in range(steps if left.size else 0):
            middle = ar.mid((left + right) / 2)
            same = stays(self.values(middle))
            left, right = np.where(same, middle, left), np.where(same, right, middle)
        short = ar.number(right.astype(float).astype(np.float32))
        right = np.where(ar.abs(short - right) <= ar.abs(right) * (4 * ar.eps), short, right)
        return np.where(ar.abs(right) <= self.size * ar.eps / 2**20, ar.number(0), right)

    def edges_between(self, outer: Array, inner: Array, steps: int) -> tuple[Array, Array]:
        """Where g begins to jump, and how far that place moves with the threshold."""
        ar = self.ar
        shares = np.array([[ar.eps**0.75], [ar.eps**0.85]])
        rough, edges = self.bisect(
            np.array([outer, outer]), np.array([inner, inner]), lambda g: ~self.jumps(g, shares), steps
        )
        return edges, ar.abs(rough - edges)

    def laurent(self, center: Scalar, radius: Scalar) -> tuple[Array, Scalar]:
        """∫ ((x − center)/radius)^k dμ within a circle, and its error, if all is clear by a factor of 2."""
        ar, n = self.ar, self.ar.bits // 2 + MOMENTS + 4
        turn = ar.exp_i_pi(ar.number(np.arange(1, 2 * n, 2)) / (2 * n))
        (values,), (slack,) = self.transform(turn * radius + center)
        sums = ar.real(np.cumprod([turn] * MOMENTS, axis=0) @ values) * (-radius / n)
        return ar.mid(sums), ar.mid(slack.sum() * radius / n)

    def weigh(self, poles: Array, edges: Array) -> Atoms:
        """The masses and the remaining digits of the places, from a circle round each pole."""
        ar, table = self.ar, []
        for rough in poles:
            gaps = ar.abs(np.array([*poles, *edges]) - rough)
            radius = ar.mid(min([self.radius, *gaps[gaps > 0]]) / 3)
            (mass, first, *_), slack = self.laurent(rough, radius)
            x = ar.mid(rough + first / mass * radius)
            table.append([x, mass, ar.mid(2 * slack / abs(mass) * radius + abs(x) * ar.eps), slack])
        x, mass, blur, slack = ar.number(np.reshape(table, (-1, 4))).T
        return Atoms(x, mass[None], blur, slack[None])

    def audited(self, edges: Array, atoms: Atoms, moments: Array, doubt: Scalar, remedy: str) -> Part:
        """The pieces, if they give the first moments of (x − center)/(2·radius) to within `doubt`."""
        ar = self.ar
        # An atom at 0 is the commonest, and f is often singular there.
        x, blur = np.where(ar.abs(atoms.x) <= atoms.blur, ar.number(0), [atoms.x, atoms.blur])
        bands = [
            band(lo, ar.mid(hi - lo), self._clearance(lo, hi), self._clearance(hi, lo))
            for lo, hi in edges.reshape(-1, 2)
        ]
        scale = ar.abs(moments).max() + ar.abs(atoms.mass).sum()
        pieces = Part(self, bands, atoms._replace(x=x, blur=blur), ar.number([scale]))

        def powers(x: Array) -> list[Array]:
            u = (x - self.center) / (2 * self.radius)
            return [np.cumprod([0 * x + 1, *[u] * (len(moments) - 1)], axis=0)]

        rtol = max(1000 * ar.eps, ar.mid(doubt / (10 * scale + ar.tiny)))
        found = pieces.integral(Integrand(powers), Goal(ar, rtol, scale * rtol))
        missing = ar.abs(moments - found.value[0])
        excuse = np.minimum(found.error[0], ar.mid(scale * ar.eps**0.33))  # A failed integral proves nothing.
        if not np.all(missing <= excuse + doubt + scale * (16 * ar.eps)):
            raise Breakdown(
                f"Part of the spectrum was missed: the cuts and real poles of {self.g.name} account for a"
                f" mass of {brief(found.value[0, 0])}, out of {brief(moments[0])}, and its moments are"
                f" off by {brief(missing.max())}. {remedy}",
                final=len(atoms.x) > CROWD,
            )
        return pieces

    def _clearance(self, edge: Scalar, other: Scalar) -> Scalar | None:
        """The distance from an edge at which g levels off, which is that of a pole on either sheet."""
        ar = self.ar
        distance = self.ladder(abs(other - edge) / 4)
        if not len(distance):
            return None
        values = self.values(edge + (distance if other > edge else -distance))
        change, size = ar.abs(values - values[0]), ar.abs(values[0])
        first = np.argmax(change > size / 2)
        # A logarithm creeps up to that change, and never levels off.
        return distance[first] if first > 2 and change[first - 3] < size / 4 else None

    def ladder(self, limit: Scalar) -> Array:
        """Distances from an edge, which grow fourfold from the least that g can tell."""
        distance = np.cumprod([self.size * (16 * self.ar.eps), *[self.ar.number(4)] * (self.ar.bits // 2)])
        return distance[distance < limit]
