"""Breaking a contour: a signed measure from the cuts of its transform, and the poles between them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from contour.calculus.zeros import find_roots
from contour.numerics.arithmetic import FLOAT64, Arithmetic, Array, Multiprecision, Scalar
from contour.numerics.functions import Function
from contour.numerics.precision import Breakdown, Goal, brief
from contour.quadrature.paths import Polygon
from stieltjes.measures.formula import MOMENTS, FormulaMeasure
from stieltjes.measures.measure import Measure
from stieltjes.measures.parts import Part

Ends = tuple[Fraction, Fraction]


class BrokenMeasure(FormulaMeasure):
    """The measure behind a function g, given its cuts and an interval that holds them and its poles."""

    def __init__(
        self,
        g: Callable[[Any], Any],
        cuts: Sequence[Ends],
        bounds: Ends,
        ar: Arithmetic,
        rough: Callable[[], Measure],
    ) -> None:
        """`rough` gives the same measure in float64."""
        self._rough = rough
        (lo, hi), edges = ar.number(bounds), ar.number([x for cut in cuts for x in cut])
        super().__init__(Function(g, "g"), (lo, hi), max(map(abs, edges if cuts else (lo, hi))), ar)
        self.lift = self.size * ar.eps**3  # A real z would say nothing of the side of a cut.
        self.edges = self._sharpen(edges) if cuts else edges
        self.bounds = min([lo, *self.edges]), max([hi, *self.edges])

    def _sharpen(self, edges: Array) -> Array:
        """Move edges that were rounded to where g begins to jump, if that place is sharp and near."""
        ar, grain = self.ar, self.size * (2 * self.ar.eps)
        inwards = ar.number(np.resize([1, -1], len(edges)))
        outer, inner = self.jumps(self.values(edges + np.outer([-grain, grain], inwards)), ar.eps**0.75)
        if np.all(inner & ~outer):
            return edges
        step = inwards * min(self.size * 2.0**-40, np.diff(edges).min() / 4)
        found, blur = self.edges_between(edges - step, edges + step, ar.bits - 38)
        moved = ar.abs(found - edges)
        return np.where((blur <= grain) & (grain < moved) & (moved < ar.abs(step) * 0.99), found, edges)

    @cached_property
    def mass(self) -> Array:
        return self.moments[0][:1]

    @cached_property
    def variation(self) -> Array:
        # The routes trust the mass to rounding in this, and a large regular part of g blurs it by more.
        return self.ar.mid(abs(self.mass) + self.cancelled + self.moments[1] / (500 * self.ar.eps))

    @cached_property
    def cancelled(self) -> Scalar:
        """An estimate of ∫|dμ| − |∫dμ|, which is 0 for a measure of one sign."""
        ar, parts, nodes = self.ar, [self.atoms().mass[0]], 64
        for cut in self.bands():
            at, speed = cut.at(ar.number((np.arange(nodes) + 0.5) / nodes), ar)
            parts.append(self.density(at)[0][0] * speed / nodes)
        masses = ar.mid(np.concatenate(parts))
        return ar.mid(ar.abs(masses).sum() - abs(masses.sum()))

    @cached_property
    def moments(self) -> tuple[Array, Scalar]:
        """From g on a circle round everything."""
        ar = self.ar
        moments, error = self.laurent(self.center, 2 * self.radius)
        for reach in (2**3, 2**10, 2**20):
            wider, doubt = self.laurent(self.center, reach * self.radius)
            shrink = ar.number(2 / reach) ** np.arange(MOMENTS)
            if np.any(ar.abs(wider - moments * shrink) > 10 * (error + doubt)):
                raise Breakdown(
                    f"g has a singularity outside [{brief(self.bounds[0])}, {brief(self.bounds[1])}]. Widen"
                    " within=, and check that its square roots have no cut but those in cuts=."
                )
        return moments, error

    @cached_property
    def pieces(self) -> Part:
        def with_poles(poles: Array) -> Part:
            remedy = (
                "g may have a cut that cuts= lacks, or a pole on a cut, off the axis or too weak to be found."
            )
            return self.audited(self.edges, self.weigh(poles, self.edges), *self.moments, remedy)

        if self.ar is not FLOAT64:
            with suppress(Breakdown, OverflowError):  # The search is slow, and float64 seldom misses a pole.
                return with_poles(self.ar.number(self._rough().atoms().x))
        margin = self.radius / 7
        gaps = np.reshape([self.bounds[0] - margin, *self.edges, self.bounds[1] + margin], (-1, 2))
        return with_poles([x for gap in gaps for x in self._poles(*gap)])

    def _poles(self, lo: Scalar, hi: Scalar) -> list[Scalar]:
        """Twelve digits of the poles in a gap.

        The search is in u = log((z − lo)/(hi − z)), which spreads out the neighbourhoods of the edges. A
        spike that has just left the bulk is at a distance d with a mass √d, so it matters however near it is.
        """
        ar = self.ar
        # Only more digits can tell such a z from the edge, so float64 stops early and only scans the rest.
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
                z = place(u, fine)
                return asked.number(self.values(fine.real(z), fine.imag(z), fine))

        x = place(np.linspace(-min(start, 8), min(stop, 8), 100), ar)
        if (jumps := self.jumps(values := self.values(x), ar.eps**0.5)).any():
            raise Breakdown(
                f"g is not real at {brief(x[jumps][jumps.sum() // 2])}, which is in none of the cuts. Check"
                " cuts= and the branch: write √((z − a)(z − b)) as √(z − a)·√(z − b)."
            )
        if np.all(values == 0):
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
        inner = [place(root.location.real, ar) for root in roots if root.order < 0]
        return [*self._beside(lo, 1, reach[0]), *inner, *self._beside(hi, -1, reach[1])]

    def _beside(self, edge: Scalar, side: int, reach: Scalar) -> Array:
        """The places within reach of an edge at which g changes sign by way of infinity."""
        ar, x = self.ar, self.ar.mid(edge + np.append(self.ladder(reach), reach) * side)
        g = ar.mid(ar.real(self.values(x)))
        cell = np.flatnonzero(np.diff(g > 0))
        if edge not in self.edges or not len(cell):
            return []
        found = self.bisect(x[cell], x[cell + 1], lambda new: ar.real(new) * g[cell] > 0, 40)
        return found[~(ar.abs(self.values(found)) <= 100 * ar.abs(g[cell]))][::side]
