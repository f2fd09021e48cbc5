"""What the integration routes need to know about a spectrum."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from contour.numerics.arithmetic import Arithmetic, Array, Scalar
from contour.quadrature.band import Band, Position
from contour.quadrature.cauchy import Interval


class Atoms(NamedTuple):
    """Point masses."""

    x: Array
    """Rising locations."""
    mass: Array
    """A row for each measure and a column for each location."""
    blur: Array
    """The error in each location."""
    slack: Array = 0
    """The error in the masses, beyond rounding."""


class Measure(ABC):
    """A few signed measures on the real line that share one spectrum, in working numbers.

    Every array of values has a row for each of them. tr f(S)/p, aᵀf(S)b and the moments of a learning curve
    are all integrals against such measures.
    """

    ar: Arithmetic
    bounds: Interval
    """An interval that holds the spectrum."""
    mass: Array
    variation: Array
    """A bound on the total variation. It equals `mass` for a positive measure."""
    prefers: str = "residues"
    """The cheaper route."""
    loose: bool = False
    """Whether `bounds` may be far too wide, so that it can pay to find the support."""

    @abstractmethod
    def transform(self, z: Array) -> tuple[Array, Array]:
        """∫ dμ(x)/(x − z) at 1-D complex z, and its error. On the axis it is the limit from above."""

    @abstractmethod
    def bands(self) -> list[Band]:
        """The rising components of the continuous part, with the distances to the density's poles."""

    def atoms(self) -> Atoms:
        nowhere = self.ar.number(np.zeros(0))
        return Atoms(nowhere, nowhere.reshape(len(self.mass), 0), nowhere)

    def density(self, at: Position) -> tuple[Array, Array]:
        """The density within the bands, and its error beyond rounding, which may be 0."""
        m, error = self.transform(self.ar.complex(at.x))
        jump = self.ar.imag(m) + 0 * self.ar.real(m)  # FLINT's 1/0 is NaN in its real part only.
        return jump / self.ar.pi, error / self.ar.pi

    def partial_masses(self, band: Band, ends: Array) -> tuple[Array, Array] | None:
        """The mass of a band up to each of the parameters `ends`, and its error, if there is a formula.

        An infinite error asks for a quadrature there.
        """
        return None

    def edge_error(self, edge: Scalar) -> Scalar:
        """The error in an edge of a band."""
        return abs(edge) * (4 * self.ar.eps)

    def parts(self) -> list[Interval]:
        """The bands and the atoms, rising."""
        parts = [(b.lo, b.hi) for b in self.bands()] + [(x, x) for x in self.atoms().x]
        return sorted((self.ar.mid(lo), self.ar.mid(hi)) for lo, hi in parts)


class Scaled(Measure):
    """A measure times a number that is known to within `doubt`."""

    def __init__(self, base: Measure, factor: Scalar, doubt: Scalar) -> None:
        self.base, self.factor, self.doubt = base, factor, doubt
        self.ar, self.bounds, self.prefers = base.ar, base.bounds, base.prefers
        self.mass, self.variation = base.mass * factor, base.variation * (abs(factor) + doubt)

    def _scale(self, value: Array, error: Array) -> tuple[Array, Array]:
        return value * self.factor, error * abs(self.factor) + self.ar.abs(value) * self.doubt

    def transform(self, z: Array) -> tuple[Array, Array]:
        return self._scale(*self.base.transform(z))

    def bands(self) -> list[Band]:
        return self.base.bands()

    def atoms(self) -> Atoms:
        atoms = self.base.atoms()
        mass, slack = self._scale(atoms.mass, atoms.slack)
        return atoms._replace(mass=mass, slack=slack)

    def density(self, at: Position) -> tuple[Array, Array]:
        return self._scale(*self.base.density(at))
