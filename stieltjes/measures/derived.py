"""A probability measure of which only the transform, some bounds and perhaps the atoms are given."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from contour.numerics.arguments import Real, exact
from contour.numerics.arithmetic import Arithmetic, Array, Scalar
from contour.numerics.functions import Function
from stieltjes.measures.formula import FormulaMeasure
from stieltjes.measures.measure import Atoms
from stieltjes.measures.parts import Part

GRID = 1024
"""Components and gaps narrower than the bounds over this number may be missed, which is then an error."""
_LADDER = 2.0 ** -(np.arange(1, 320) / 8 + 0.0123)


class DerivedMeasure(FormulaMeasure):
    """Scans the axis. The transform is complex on a band, and rises in a gap but for a fall at each pole."""

    prefers = "contour"

    def __init__(
        self,
        transform: Callable[[Any], Any],
        bounds: tuple[Real, Real],
        atoms: list[tuple[Real, Real]],
        ar: Arithmetic,
    ) -> None:
        lo = exact("the lower of bounds", bounds[0])
        hi = exact("the upper of bounds", bounds[1], least=lo)
        pairs = sorted((exact("point_masses", x), exact("point_masses", mass, above=0)) for x, mass in atoms)
        x, mass = ar.number(np.array(pairs, dtype=object).reshape(-1, 2)).T
        self._declared, self._blur = Atoms(x, mass[None], ar.abs(x) * ar.eps), ar.number(0)
        self.mass = self.variation = ar.number([1])
        g, size = Function(transform, "the law's transform"), ar.number(max(-lo, hi) or 1)
        super().__init__(g, (ar.number(lo), ar.number(hi)), size, ar)

    def edge_error(self, edge: Scalar) -> Scalar:
        return abs(edge) * (16 * self.ar.eps) + self._blur * (edge != 0)

    @cached_property
    def pieces(self) -> Part:
        ar, grid = self.ar, self._grid()
        m = self.values(grid)
        inside = np.pad(self.jumps(m[1:-1], ar.eps**0.75), 1)
        cell = np.flatnonzero(inside[1:] != inside[:-1])
        edges, blur = self.edges_between(grid[cell + inside[cell]], grid[cell + ~inside[cell]], ar.bits + 30)
        self._blur = 4 * blur.max(initial=ar.number(0))
        atoms = self._declared if len(self._declared.x) else self._poles(grid, m, edges)
        remedy = "Check the law's bounds, its point masses and the branch of its transform."
        return self.audited(edges, atoms, self.mass, 10 * ar.eps**0.7, remedy)

    def _grid(self) -> Array:
        """Even steps just past the bounds, and geometric ones from 0 and the mean in case those are loose."""
        ar, (lo, hi), width = self.ar, self.bounds, 2 * self.radius
        mean = self.center + ar.real(1 / self.values(np.array([self.center]), width))
        ladder = ar.number(np.concatenate([_LADDER, -_LADDER])) * width
        ladders = ar.mid(np.concatenate([ladder, ladder + mean]))
        even = ar.mid(ar.number(np.arange(-1, GRID + 1) + 0.4142) * (width / GRID) + lo)
        return np.unique(np.concatenate([even, ladders[(ladders > lo) & (ladders < hi)]]))

    def _poles(self, grid: Array, m: Array, edges: Array, crowded: Array = None) -> Atoms:
        """The falls of m on a grid refined round the edges, and once more round any `crowded` poles."""
        ar, ladder = self.ar, self.ladder(8 * self.radius / GRID)
        places = edges if crowded is None else crowded
        if len(near := ar.mid(np.add.outer(places, [ladder, -ladder])).ravel()):
            grid, order = np.unique(np.append(grid, near), return_index=True)
            m = np.append(m, self.values(near))[order]
        gap, real = ~self.jumps(m, ar.eps**0.75), ar.mid(ar.real(m))
        cell = np.flatnonzero(gap[1:] & gap[:-1] & (real[1:] < real[:-1] - ar.abs(m[1:]) * ar.eps**0.5))
        if not len(cell):
            return self._declared
        level = (real[cell] + real[cell + 1]) / 2
        x = self.bisect(grid[cell], grid[cell + 1], lambda g: ar.real(g) > level, ar.bits + 30)
        centre, (mass,), blur, (slack,) = self.weigh(x, edges)
        # A lone atom is at the centre of its mass, and just above it y·Im m is at least that mass.
        y = np.where(ar.abs(centre) <= blur, self.size, ar.abs(x)) * ar.eps**0.55
        slack = np.maximum(slack, ar.mid(mass - y * ar.imag(self.values(x, y))))
        lone = (slack < mass / 100) & (ar.abs(x - centre) < blur + ar.abs(x) * (8 * ar.eps))
        if crowded is None and not lone.all():
            return self._poles(grid, m, edges, x[~lone])
        # Unlike a circle, bisection keeps the digits of a small x, unless rounding within m moves the pole.
        step, rounding = x * 2.0**-40, ar.abs(x) * (8 * ar.eps)
        sharp = ar.abs(mass / self.values(x + step) + step) < rounding
        x, blur = np.where(sharp, x, centre), np.where(sharp, rounding, blur)
        return Atoms(x[lone], mass[None, lone], blur[lone], slack[None, lone])
