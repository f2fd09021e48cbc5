"""A measure of which only the Stieltjes transform, some bounds and the atoms are given."""

from collections.abc import Callable
from typing import Any

import numpy as np

from contour.arguments import Real, exact
from contour.arithmetic import Arithmetic, Array, Scalar
from contour.band import Band, band
from contour.functions import Function
from contour.precision import Breakdown, Goal
from stieltjes.measure import Atoms, Measure
from stieltjes.routes import Integrand, collapsed

GRID = 1024
"""Components and gaps narrower than the bounds over this number may be missed, which is then an error."""


class DerivedMeasure(Measure):
    """Finds the support by looking for the jump of the transform across the axis."""

    prefers = "contour"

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
        pairs = sorted((exact("point_masses", x), exact("point_masses", mass, above=0)) for x, mass in atoms)
        self.points = ar.number(np.array(pairs, dtype=object).reshape(-1, 2)).T
        self._bands: list[Band] | None = None

    def transform(self, z: Array) -> tuple[Array, Array]:
        ar = self.ar
        lower = np.asarray(ar.imag(z) < 0, dtype=bool)
        z = ar.complex(ar.real(z), ar.abs(ar.imag(z)))
        # Nothing is known of its conditioning, so it is measured: the nodes move by a few units of rounding.
        m, *nearby = np.split(self.function(np.outer(ar.number([0, 3, -5]) * ar.eps + 1, z).ravel(), ar), 3)
        error = ar.abs(nearby[0] - m) + ar.abs(nearby[1] - m) + ar.abs(m) * (8 * ar.eps)
        return np.where(lower, ar.conj(m), m)[None], error[None]

    def atoms(self) -> Atoms:
        return Atoms(self.points[0], self.points[1:], self.ar.abs(self.points[0]) * self.ar.eps)

    def edge_error(self, edge: Scalar) -> Scalar:
        return abs(edge) * (16 * self.ar.eps)

    def bands(self) -> list[Band]:
        if self._bands is None:
            edges = self._edges()
            self._bands = [band(lo, hi - lo) for lo, hi in zip(edges[::2], edges[1::2], strict=True)]
            try:
                one = Integrand(lambda x: [0 * x + 1], (None, None))
                collapsed(one, self, Goal(self.ar, self.ar.eps**0.7, 0))  # For its check of the mass.
            except Breakdown:
                self._bands = None
                raise
        return self._bands

    def _edges(self) -> Array:
        """Bisects each change between a real and a complex transform along a grid."""
        ar, (lo, hi) = self.ar, self.bounds

        def dense(x: Array) -> Array:
            m = self.function(ar.complex(x), ar)
            return np.asarray(ar.imag(m) > ar.abs(m) * ar.eps**0.75, dtype=bool)

        grid = ar.mid(ar.number(np.arange(-1, GRID + 1) + 0.4142) * ((hi - lo) / GRID) + lo)
        state = np.concatenate([[False], dense(grid[1:-1]), [False]])
        change = np.flatnonzero(state[1:] != state[:-1])
        left, right = grid[change], grid[change + 1]
        for _ in range(ar.bits + 30 if len(change) else 0):
            middle = ar.mid((left + right) / 2)
            same = dense(middle) == state[change]
            left, right = np.where(same, middle, left), np.where(same, right, middle)
        return np.where((left <= 0) & (right >= 0), ar.number(0), right)
