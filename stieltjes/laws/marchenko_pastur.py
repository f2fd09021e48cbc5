"""The Marčenko–Pastur law, in closed form."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from contour.numerics.arguments import Parameters, Real, exact, store
from contour.numerics.arithmetic import Arithmetic, Array
from contour.numerics.precision import Estimate, Goal, require_resolved
from contour.quadrature.band import Band, Position, band
from stieltjes.laws.mixture import SampleCovariance
from stieltjes.laws.protocol import DeterministicEquivalent, sample_shape, wishart_factor
from stieltjes.matrices.forms import Bilinear, Form
from stieltjes.measures.measure import Atoms, Measure, Scaled
from stieltjes.measures.routes import Integrand


@dataclass(frozen=True, init=False, repr=False)
class MarchenkoPastur(Parameters, DeterministicEquivalent):
    """The spectrum of XXᵀ/n, for p × n data with independent entries of variance `scale`, and c = p/n.

    >>> MarchenkoPastur(0.25).support()
    [(0.25, 2.25)]
    >>> MarchenkoPastur(2).atoms()
    [(0.0, 0.5)]
    """

    c: Fraction
    scale: Fraction

    def __init__(self, c: Real, scale: Real = 1) -> None:
        store(self, c=exact("c", c, above=0), scale=exact("scale", scale, above=0))

    def measure(self, ar: Arithmetic, form: Form = None) -> Measure:
        measure = MarchenkoPasturMeasure(self.c, self.scale, ar)
        return measure if form is None else Scaled(measure, *form.of_identity(ar))  # Q̄ = m·I

    def two_point(self, f: Integrand, g: Integrand, B: Array, form: Bilinear | None, goal: Goal) -> Estimate:
        return SampleCovariance(np.full(len(B), self.scale), self.c).two_point(f, g, B, form, goal)

    def sample(self, p: int | None = None, rng: Any = None) -> Any:
        p, n = sample_shape(p, self.c)
        factor = wishart_factor(p, n, np.random.default_rng(rng))
        return factor @ factor.T * (float(self.scale) / n)


class MarchenkoPasturMeasure(Measure):
    def __init__(self, c: Fraction, scale: Real, ar: Arithmetic) -> None:
        self.ar, self.singular = ar, c > 1
        self.c, self.defect, self.scale = ar.number(c), ar.number(1 - c), ar.number(scale)
        root = np.sqrt(self.c)
        lo = ar.mid((self.defect / (1 + root)) ** 2 * self.scale)  # (1 − √c)² would cancel near c = 1.
        self.bulk = band(lo, ar.mid(4 * root * self.scale), lo)  # The density has a pole at 0.
        require_resolved(self.bulk.width, lo, ar)
        self.bounds = (0 * lo if self.singular else lo, self.bulk.hi)
        self.mass = self.variation = ar.number([1])

    def transform(self, z: Array) -> tuple[Array, Array]:
        ar, lo, hi = self.ar, self.bulk.lo, self.bulk.hi
        above, below = ar.mid(z - lo), ar.mid(z - hi)
        # Two roots, so that their cuts cancel to the left of the support.
        root, linear = np.sqrt(above) * np.sqrt(below), self.defect * self.scale - z
        minus, plus = linear - root, linear + root
        stable = np.asarray(ar.abs(minus) >= ar.abs(plus), dtype=bool)
        m = np.where(stable, 2 / minus, plus / (z * (2 * self.c * self.scale)))
        # Rounded edges move the root: in proportion far from them, and by a square root next to them.
        low, high = self.edge_error(lo), self.edge_error(hi)
        shift = low * ar.abs(below) + high * ar.abs(above)
        moved = (
            shift / (ar.abs(root) + np.sqrt(shift) + ar.tiny)
            + (ar.abs(z) + abs(self.defect * self.scale)) * ar.eps
        )
        error = ar.abs(m) * (moved / np.maximum(ar.abs(minus), ar.abs(plus)) + 4 * ar.eps)
        return m[None], error[None]

    def bands(self) -> list[Band]:
        return [self.bulk]

    def atoms(self) -> Atoms:
        if not self.singular:
            return super().atoms()
        zero = self.ar.number([0])
        return Atoms(zero, np.array([[-self.defect / self.c]]), zero)

    def density(self, at: Position) -> tuple[Array, Array]:
        root = np.sqrt(at.above / self.scale * (at.below / self.scale))
        return (root / (at.x * (2 * self.ar.pi * self.c)))[None], 0

    def partial_masses(self, band: Band, ends: Array) -> tuple[Array, Array]:
        """The closed form, arranged as a sum of positive terms so that it keeps its digits in the tail.

        With r² = min(c, 1/c), x = lo + width·sin²(θ/2) and tan α = r·sin θ/(1 − r·cos θ), the bulk's share is
        (θ − sin θ + (1 + r)(1 − cos θ)·tan α/r + (1 − r²)(tan α − α)/r²)/π.
        """
        ar, (at, _), one = self.ar, band.at(ends, self.ar), self.ar.number(1)
        larger = max(self.c, one)
        r, gap = np.sqrt(self.c) / larger, abs(self.defect) / larger
        low, high = ar.abs(at.above / band.width), ar.abs(at.below / band.width)
        half = ar.arcsin(np.sqrt(np.minimum(low, high)))
        rise, run = np.sqrt(low * high) * (2 * r), low * (2 * r) + gap / (1 + r)
        tangent, slant = rise / run, np.sqrt(rise * rise + run * run)
        sine = np.minimum(ar.mid(rise / slant), one)
        theta = np.where(low < high, 2 * half, ar.pi - 2 * half)
        lag, small_lag = _less_sine(np.array([theta, ar.arcsin(sine)]), ar)
        excess = tangent * sine * rise / (slant + run) - small_lag  # tan α − α, which loses only a third.
        mass = ar.mid(lag + low * tangent * (2 + 2 / r) + excess * (gap / (r * r))) / (ar.pi * larger)
        return mass, mass * (ar.tiny / low + 16 * ar.eps)


def _less_sine(x: Array, ar: Arithmetic) -> Array:
    """x − sin x for x up to π, by its series."""
    square, total = x * x, 0
    for k in range(int(ar.digits / 2) + 8, 0, -1):
        total = (1 - total) * square / (2 * k * (2 * k + 1))
    return x * total
