"""A measure of which only the Stieltjes transform, some bounds and perhaps the atoms are given."""

from collections.abc import Callable
from typing import Any

import numpy as np

from contour.numerics.arguments import Real, exact
from contour.numerics.arithmetic import Arithmetic, Array, Scalar
from contour.numerics.functions import Function
from contour.numerics.precision import Breakdown, Goal
from contour.quadrature.band import Band, band
from stieltjes.measures.measure import Atoms, Measure
from stieltjes.measures.routes import Integrand, collapsed

GRID = 1024
"""Components and gaps narrower than the bounds over this number may be missed, which is then an error."""
_LADDER = 2.0 ** -(np.arange(1, 320) / 8 + 0.0123)


class DerivedMeasure(Measure):
    """Finds the support where the transform jumps across the axis, and the atoms at its poles."""

    prefers, loose = "contour", True

    def __init__(
        self,
        transform: Callable[[Any], Any],
        bounds: tuple[Real, Real],
        atoms: list[tuple[Real, Real]],
        ar: Arithmetic,
    ) -> None:
        lo = exact("the lower of bounds", bounds[0])
        self.bounds = ar.number(lo), ar.number(exact("the upper of bounds", bounds[1], least=lo))
        self.ar, self.function = ar, Function(transform, "the law's transform")
        self.mass = self.variation = ar.number([1])
        self.scale = max(map(ar.abs, self.bounds)) + ar.tiny
        pairs = sorted((exact("point_masses", x), exact("point_masses", mass, above=0)) for x, mass in atoms)
        x, mass = ar.number(np.array(pairs, dtype=object).reshape(-1, 2)).T
        self._atoms, self._blur = Atoms(x, mass[None], ar.abs(x) * ar.eps), ar.number(0)
        self._bands: list[Band] | None = None

    def transform(self, z: Array) -> tuple[Array, Array]:
        ar = self.ar
        lower = np.asarray(ar.imag(z) < 0, dtype=bool)
        z = ar.complex(ar.real(z), ar.abs(ar.imag(z)))
        # Nothing is known of its conditioning, so it is measured. The nodes move by a few units of rounding:
        # the slope shows the effect of rounding z, and the bend any cancellation within the formula.
        reach = ar.abs(z) + self.scale
        nodes = z + np.outer(ar.number([0, 3.25, -5.5]) * ar.eps, reach)
        m, right, left = np.split(self.function(nodes.ravel(), ar), 3)
        ahead, behind = (ar.abs(ar.mid(nodes[i]) - z) for i in (1, 2))
        bend = ar.abs((right - m) * (behind / ahead) + (left - m))
        error = ar.abs(right - left) * (ar.abs(z) / reach) + 2 * bend + ar.abs(m) * (8 * ar.eps)
        return np.where(lower, ar.conj(m), m)[None], error[None]

    def edge_error(self, edge: Scalar) -> Scalar:
        return abs(edge) * (16 * self.ar.eps) + self._blur * (edge != 0)

    def atoms(self) -> Atoms:
        self.bands()
        return self._atoms

    def bands(self) -> list[Band]:
        if self._bands is None:
            grid = self._grid()
            m = self._on_axis(grid)
            edges = self._edges(grid, m)
            if not len(self._atoms.x):
                self._atoms = self._poles(grid, m)
            self._bands = [band(lo, hi - lo) for lo, hi in zip(edges[::2], edges[1::2], strict=True)]
            try:
                one = Integrand(lambda x: [0 * x + 1], (None, None))
                collapsed(one, self, Goal(self.ar, self.ar.eps**0.7, 0))  # For its check of the mass.
            except Breakdown:
                self._bands = None
                raise
        return self._bands

    def _on_axis(self, x: Array) -> Array:
        return self.function(self.ar.complex(x.ravel()), self.ar).reshape(x.shape)

    def _dense(self, m: Array, threshold: Array = None) -> Array:
        ar = self.ar
        return np.asarray(ar.imag(m) > ar.abs(m) * (ar.eps**0.75 if threshold is None else threshold), bool)

    def _grid(self) -> Array:
        """Even steps just past the bounds, and geometric ones from 0 and the mean in case those are loose."""
        ar, (lo, hi) = self.ar, self.bounds
        width = ar.mid(hi - lo) if hi > lo else self.scale
        z = ar.complex(np.array([(lo + hi) / 2]), width)
        mean = ar.real(z + 1 / self.function(z, ar))
        ladder = ar.number(np.concatenate([_LADDER, -_LADDER])) * width
        ladders = ar.mid(np.concatenate([ladder, ladder + mean]))
        even = ar.mid(ar.number(np.arange(-1, GRID + 1) + 0.4142) * (width / GRID) + lo)
        return np.unique(np.concatenate([even, ladders[(ladders > lo) & (ladders < hi)]]))

    def _bisect(self, left: Array, right: Array, stays: Callable[[Array], Array]) -> Array:
        """Where `stays` stops being true. A number of few bits is preferred to one within rounding of it."""
        ar = self.ar
        for _ in range(ar.bits + 30 if left.size else 0):
            middle = ar.mid((left + right) / 2)
            same = stays(middle)
            left, right = np.where(same, middle, left), np.where(same, right, middle)
        short = ar.number(right.astype(float).astype(np.float32))
        right = np.where(ar.abs(short - right) <= ar.abs(right) * (4 * ar.eps), short, right)
        return np.where(ar.abs(right) <= self.scale * ar.eps / 2**20, ar.number(0), right)

    def _edges(self, grid: Array, m: Array) -> Array:
        """Each change between a real and a complex transform. Two thresholds show how sharp the change is."""
        ar, state = self.ar, np.concatenate([[False], self._dense(m[1:-1]), [False]])
        change = np.flatnonzero(state[1:] != state[:-1])
        both, thresholds = np.array([change, change]), np.array([[ar.eps**0.75], [ar.eps**0.85]])
        edges, finer = self._bisect(
            grid[both], grid[both + 1], lambda x: self._dense(self._on_axis(x), thresholds) == state[both]
        )
        self._blur = 4 * ar.abs(edges - finer).max(initial=ar.number(0))
        return finer

    def _poles(self, grid: Array, m: Array) -> Atoms:
        """In a gap the transform rises, except where it falls through a pole."""
        ar, gap, real = self.ar, ~self._dense(m), self.ar.mid(self.ar.real(m))
        falls = real[1:] < real[:-1] - ar.abs(m[1:]) * ar.eps**0.5
        cell = np.flatnonzero(gap[1:] & gap[:-1] & falls)
        if not len(cell):
            return self._atoms
        level = (real[cell] + real[cell + 1]) / 2
        x = self._bisect(grid[cell], grid[cell + 1], lambda x: ar.real(self._on_axis(x)) > level)
        # At a height y above an atom, y·Im m is its mass plus O(y²). A narrow band would not level off.
        y = np.outer(ar.number([1, 2, 4]), ar.abs(x) + grid[cell + 1] - grid[cell]) * ar.eps**0.4
        found = y * ar.imag(self._on_axis(ar.complex(x + 0 * y, y)))
        slack = ar.abs(found - found[0]).max(axis=0) + ar.abs(found[0]) * (8 * ar.eps)
        real_atom = np.asarray(slack < found[0] * 0.01, dtype=bool)
        x, mass, slack = x[real_atom], found[:1, real_atom], slack[None, real_atom]
        return Atoms(x, mass, ar.abs(x) * (8 * ar.eps), slack)
