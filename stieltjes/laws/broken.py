"""Breaking a contour: the density on the cuts of a function, and its poles in the gaps between them.

Nothing found is trusted until the pieces add up to the first moments of the function on a circle round them
all. So a pole that was missed, a cut that was not named and a wrong branch are errors, not wrong numbers.
"""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np

from contour.calculus.zeros import find_roots
from contour.numerics.arithmetic import FLOAT64, Arithmetic, Array, Multiprecision, Scalar
from contour.numerics.functions import Function
from contour.numerics.precision import Breakdown, Goal, brief
from contour.quadrature.band import Band, band
from contour.quadrature.paths import Polygon
from stieltjes.measures.measure import Atoms, Measure
from stieltjes.measures.parts import Part
from stieltjes.measures.routes import Integrand

MOMENTS = 6


class BrokenMeasure(Measure):
    """The measure behind a function g, given its cuts and an interval that holds them and its poles."""

    loose = True

    def __init__(
        self, g: Function, cuts: Sequence[Sequence[Fraction]], bounds: Sequence[Fraction], ar: Arithmetic
    ) -> None:
        self.g, self.ar = g, ar
        lo, hi = self.bounds = ar.number(bounds[0]), ar.number(bounds[1])
        self.center, self.radius = ar.mid((lo + hi) / 2), ar.mid((hi - lo) / 2)
        edges = ar.number([x for cut in cuts for x in cut])
        self.size = max(map(abs, edges if cuts else self.bounds))
        # The precision of g is tested at the first nodes it is given, so those must be ordinary ones.
        self._values(ar.number(np.linspace(-1, 1, 9) + 0.7j) * self.size, ar)
        self.edges = self._sharpen(edges)
        self.bounds = min([lo, *self.edges]), max([hi, *self.edges])

    def _values(self, z: Array, ar: Arithmetic) -> Array:
        """g by reflection. It is never given a real z, which says nothing of the side of a cut."""
        lower, height = np.asarray(ar.imag(z) < 0, dtype=bool), ar.abs(ar.imag(z))
        values = self.g(ar.complex(ar.real(z), height + ar.number(self.size) * ar.eps**3), ar)
        if values.shape != z.shape:
            raise ValueError("g must return one number for each node, with no leading axes")
        return np.where(lower, ar.conj(values), values)

    def transform(self, z: Array) -> tuple[Array, Array]:
        # Nothing is known of its conditioning, so it is measured: the nodes move by a few units of rounding.
        # Those are units of the edges too, because g subtracts them from z.
        ar = self.ar
        unit = np.maximum(ar.abs(z), self.size) * ar.eps
        m, *nearby = (self._values(z + k * unit, ar) for k in (0, 1, -2))
        error = ar.abs(nearby[0] - m) + ar.abs(nearby[1] - m) + ar.abs(m) * (8 * ar.eps)
        in_gap = (ar.mid(ar.imag(z)) == 0) & (ar.abs(ar.imag(m)) <= error)
        return np.where(in_gap, ar.complex(ar.real(m)), m)[None], error[None]

    def _jumps(self, x: Array, share: Array) -> Array:
        """Whether more than a share of g(x + i0) is imaginary."""
        values = self._values(self.ar.complex(x), self.ar)
        return np.asarray(self.ar.abs(self.ar.imag(values)) > self.ar.abs(values) * share, dtype=bool)

    def _sharpen(self, edges: Array) -> Array:
        """Move edges that were rounded to where g begins to jump, if two thresholds agree on that place."""
        ar, count = self.ar, len(edges)
        if not count:
            return edges
        step = min(self.size * 2.0**-40, np.diff(edges).min() / 4) * ar.number([1, -1] * count)
        inner, outer = np.tile(edges, 2) + step, np.tile(edges, 2) - step
        share = np.repeat([ar.eps**0.75, ar.eps**0.6], count)
        bracketed = self._jumps(inner, share) & ~self._jumps(outer, share)
        for _ in range(ar.bits - 38):
            middle = ar.mid((inner + outer) / 2)
            jumps = self._jumps(middle, share)
            inner, outer = np.where(jumps, middle, inner), np.where(jumps, outer, middle)
        found, grain = inner[:count], self.size * (2 * ar.eps)
        sharp = bracketed[:count] & bracketed[count:] & (ar.abs(inner[count:] - found) <= grain)
        return np.where(sharp & (ar.abs(found - edges) > grain), found, edges)

    def bands(self) -> list[Band]:
        return self._pieces.bands()

    def atoms(self) -> Atoms:
        return self._pieces.atoms()

    @cached_property
    def mass(self) -> Array:
        return self._moments[0][:1]

    @cached_property
    def variation(self) -> Array:
        # The routes trust the mass to rounding in this, and a large regular part of g blurs it by more.
        return self.ar.mid(abs(self.mass) + self.cancelled + self._moments[1][0] / (500 * self.ar.eps))

    @cached_property
    def cancelled(self) -> Scalar:
        """An estimate of ∫|dμ| − |∫dμ|, which is 0 for a measure of one sign."""
        ar, parts, nodes = self.ar, [self.atoms().mass[0]], 64
        for cut in self.bands():
            at, speed = cut.at(ar.number((np.arange(nodes) + 0.5) / nodes), ar)
            parts.append(self.density(at)[0][0] * speed / nodes)
        masses = ar.mid(np.concatenate(parts))
        return ar.mid(ar.abs(masses).sum() - abs(masses.sum()))

    def _laurent(self, center: Scalar, radius: Scalar) -> tuple[Array, Array]:
        """∫ ((x − center)/radius)^k dμ within a circle, and its error, if all is clear by a factor of 2."""
        ar, n = self.ar, self.ar.bits // 2 + MOMENTS + 4
        sine, cosine = ar.sin_cos_pi(ar.number(np.arange(1, 2 * n, 2)) / (2 * n))
        turn = ar.complex(cosine, sine)
        (values,), (slack,) = self.transform(turn * radius + center)
        sums = ar.real(np.cumprod([turn] * MOMENTS, axis=0) @ values) * (-radius / n)
        return ar.mid(sums), np.full(MOMENTS, ar.mid(slack.sum() * radius / n))

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        """The moments of (x − center)/(2·radius), from g on a circle round everything."""
        ar = self.ar
        moments, error = self._laurent(self.center, 2 * self.radius)
        for reach in (2**3, 2**10, 2**20):
            wider, doubt = self._laurent(self.center, reach * self.radius)
            shrink = ar.number(2 / reach) ** np.arange(MOMENTS)
            if np.any(ar.abs(wider - moments * shrink) > 10 * (error + doubt)):
                raise Breakdown(
                    f"g has a singularity outside [{brief(self.bounds[0])}, {brief(self.bounds[1])}]. Widen"
                    " within=, and check that its square roots have no cut but those in cuts=."
                )
        return moments, error

    @cached_property
    def _pieces(self) -> Part:
        ar, (moments, doubt) = self.ar, self._moments
        margin = self.radius / 7
        ends = [self.bounds[0] - margin, *self.edges, self.bounds[1] + margin]
        atoms = self._weigh([x for gap in zip(ends[::2], ends[1::2], strict=True) for x in self._poles(*gap)])
        bands = [
            band(lo, ar.mid(hi - lo), self._clearance(lo, hi), self._clearance(hi, lo))
            for lo, hi in self.edges.reshape(-1, 2)
        ]
        scale = ar.abs(moments).max() + ar.abs(atoms.mass).sum()
        pieces = Part(self, bands, atoms, ar.number([scale]))

        def powers(x: Array) -> list[Array]:
            return [np.cumprod([0 * x + 1, *[(x - self.center) / (2 * self.radius)] * (MOMENTS - 1)], axis=0)]

        found = pieces.integral(Integrand(powers), Goal(ar, 1000 * ar.eps, scale * (1000 * ar.eps)))
        missing = moments - found.value[0]
        excuse = np.minimum(found.error[0], ar.mid(scale * ar.eps**0.33))  # A failed integral proves nothing.
        if not np.all(ar.abs(missing) <= excuse + doubt + scale * (16 * ar.eps)):
            raise Breakdown(
                f"The cuts and real poles of g account for a mass of {brief(found.value[0, 0])}, out of"
                f" {brief(moments[0])}, and its moments are off by {brief(ar.abs(missing).max())}. g may have"
                " a cut that cuts= lacks, or a pole on a cut, off the axis or too weak to be found."
            )
        return pieces

    def _clearance(self, edge: Scalar, other: Scalar) -> Scalar | None:
        """The distance from an edge at which g levels off, which is that of a pole on either sheet."""
        ar = self.ar
        distance = np.cumprod([self.size * (16 * ar.eps), *[ar.number(4)] * (ar.bits // 2)])
        distance = distance[distance < abs(other - edge) / 4]
        values = self._values(ar.complex(edge + (distance if other > edge else -distance)), ar)
        changed = np.flatnonzero(ar.abs(values - values[:1]) > ar.abs(values[:1]) / 2)
        return distance[changed[0]] if len(changed) and changed[0] > 2 else None

    def _poles(self, lo: Scalar, hi: Scalar) -> list[Scalar]:
        """Twelve digits of the poles in a gap.

        The search is in u = log((z − lo)/(hi − z)), which spreads out the neighbourhoods of the edges. A
        spike that has just left the bulk is at a distance d with a mass √d, so it matters however near it is.
        """
        ar = self.ar
        # Only more digits can tell such a z from the edge, so float64 stops early and leaves it to the check.
        least = ar if ar is FLOAT64 else Multiprecision(ar.bits + 60)
        nearest = 1e-6 if ar is FLOAT64 else max(16 * ar.eps, 1e-100)
        reach = [self.size * nearest if x in self.edges else self.radius / 31 for x in (lo, hi)]
        if not hi - lo > 3 * max(reach):
            return []
        start, stop = (float(np.log((hi - lo) / x)) for x in reach)

        def place(u: Array, ar: Arithmetic) -> Array:
            return ar.mid((ar.number(hi) - lo) / (1 + np.exp(-ar.number(u))) + lo)

        def mapped(u: Array, asked: Arithmetic) -> Array:
            fine = max(asked, least, key=lambda ar: ar.bits)
            with fine.active():
                return asked.number(self._values(place(u, fine), fine))

        x = place(np.linspace(-min(start, 8), min(stop, 8), 100), ar)
        if (jumps := self._jumps(x, ar.eps**0.5)).any():
            raise Breakdown(
                f"g is not real at {brief(x[jumps][jumps.sum() // 2])}, which is in none of the cuts. Check"
                " cuts= and the branch: write √((z − a)(z − b)) as √(z − a)·√(z − b)."
            )
        if np.all(self._values(ar.complex(x), ar) == 0):
            return []
        box = Polygon([-start - 1j, stop - 1j, stop + 1j, -start + 1j])
        try:
            roots, _ = find_roots(mapped, box, Goal(FLOAT64, np.float64(1e-12), 0))
        except Breakdown:  # Its message would speak of u.
            raise Breakdown(
                f"g has a singularity other than a pole between {brief(lo)} and {brief(hi)}. Check that cuts="
                " lists every cut, with ends right to 13 digits."
            ) from None
        for u, order, error in roots:
            if order < -1 or (order < 0 and abs(u.imag) > error):
                kind = "is not real" if order == -1 else f"has order {-order}"
                raise Breakdown(f"The pole of g at {brief(place(u, ar))} {kind}, so g is no transform.")
        return [place(root.location.real, ar) for root in roots if root.order < 0]

    def _weigh(self, poles: list[Scalar]) -> Atoms:
        """The masses and the remaining digits of the places, from a circle round each pole."""
        ar, table = self.ar, []
        for rough in poles:
            gaps = ar.abs(np.array([*poles, *self.edges]) - rough)
            radius = ar.mid(min([self.radius, *gaps[gaps > 0]]) / 3)
            (mass, first, *_), (slack, *_) = self._laurent(rough, radius)
            x = ar.mid(rough + first / mass * radius)
            blur = ar.mid(2 * slack / abs(mass) * radius + abs(x) * ar.eps)
            # An atom at 0 is the commonest, and f is often singular there.
            table.append([x, mass, blur, slack] if abs(x) > blur else [0, mass, 0, slack])
        x, mass, blur, slack = ar.number(np.reshape(table, (-1, 4))).T
        return Atoms(x, mass[None], blur, slack[None])
