"""Some of the bands and atoms of a measure, integrated on their own."""

import math

import numpy as np

from contour.numerics.arithmetic import Array
from contour.numerics.precision import Estimate, Goal
from contour.quadrature.band import Band, Position
from stieltjes.measures.measure import Atoms, Measure
from stieltjes.measures.routes import Integrand, collapsed


class Part(Measure):
    """Only integrals on the axis are possible."""

    def __init__(self, whole: Measure, bands: list[Band], atoms: Atoms, variation: Array) -> None:
        self.whole, self._bands, self._atoms = whole, bands, atoms
        self.ar, self.bounds, self.mass, self.variation = whole.ar, whole.bounds, whole.mass, variation

    def transform(self, z: Array) -> tuple[Array, Array]:
        raise TypeError("a part of a measure has no transform of its own")

    def bands(self) -> list[Band]:
        return self._bands

    def atoms(self) -> Atoms:
        return self._atoms

    def density(self, at: Position) -> tuple[Array, Array]:
        return self.whole.density(at)

    def integral(self, f: Integrand, goal: Goal) -> Estimate:
        """∫ f over all of this part. Infinite ends tell `collapsed` not to expect the mass of the whole."""
        return collapsed(f._replace(over=(self.ar.number(-math.inf), self.ar.number(math.inf))), self, goal)


def split(measure: Measure) -> list[Part]:
    """Each band, and each atom that has any mass, from left to right."""
    found = measure.atoms()
    slack = found.slack + 0 * found.mass

    def part(bands: list[Band], span: slice) -> Part:
        atoms = Atoms(found.x[span], found.mass[:, span], found.blur[span], slack[:, span])
        return Part(measure, bands, atoms, measure.variation)

    present = np.flatnonzero((measure.ar.abs(found.mass) + slack > 0).any(axis=0))
    parts = [part([band], slice(0)) for band in measure.bands()]
    return sorted([*parts, *(part([], slice(i, i + 1)) for i in present)], key=Measure.parts)
