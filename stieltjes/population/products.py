"""Double integrals of a user's functions: products f(S)·B·g(S), and the fluctuations of Σ f(λᵢ)."""

from collections.abc import Callable
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from contour.numerics.arithmetic import Array
from contour.numerics.clearance import rows
from contour.numerics.precision import Estimate, Goal
from contour.quadrature.cauchy import Tolerance
from stieltjes.matrices.forms import diagonal_of
from stieltjes.measures.kernels import Sampled, double, sampled, single
from stieltjes.measures.routes import Integrand, fitted
from stieltjes.population.diagonal import Diagonal
from stieltjes.population.fixed_point import solve
from stieltjes.population.means import respond
from stieltjes.population.pairs import Pairs, check_nodes
from stieltjes.population.spectrum import Spectrum, Weighted
from stieltjes.population.system import mirror, times


def two_point(f: Integrand, g: Integrand, measure: Spectrum, matrix: Array, goal: Goal) -> Estimate:
    """With the two vectors of a `Weighted` measure, or else as a trace."""
    ar = goal.ar
    system, matrix = measure.system, measure.system.rotated(matrix)
    z, (left, right), path = _nodes([f, g], measure, goal)
    at = solve(system, z)
    pairs, error = Pairs(system, at, matrix), at.worst
    if isinstance(measure, Weighted):
        v, r, error = respond(system, at, measure.means, measure.vectors)
        (v1, v2), (r1, r2) = (np.moveaxis(x, 2, 0)[[0, -1]] for x in (v, r))
        load = pairs.d * pairs.variances((v1, v2), (r1, r2)) + pairs.scatter(r1, r2)
        image = times(v1, matrix)
        kernel = pairs.product(image, v2) + pairs.spill(-1, load)
        size = ar.matmul(ar.abs(image), ar.abs(v2).T)
    else:
        kernel = pairs.trace(-1)
        size = ar.abs(pairs.trace(0)) * (ar.abs(diagonal_of(matrix)).sum() / len(matrix))
    # Every real or imaginary part of f with every one of g.
    i, j = (index.ravel() for index in np.indices((len(left.on.terms), len(right.on.terms))))
    value, doubt = double(left.on.part(i), kernel, right.on.part(j), 2 * error, ar)
    rounding = max(ar.eps, system.drift)
    # What cancels within the kernel, as when a is orthogonal to b, still carries its errors.
    doubt = doubt + (ar.abs(left.on.terms) @ size[:, : len(z)] @ ar.abs(right.on.terms).T).ravel() * rounding
    sizes = [ar.abs(part.on.terms / (z - measure.bounds[0])).sum(axis=1) for part in (left, right)]
    hidden = (measure.variation[0] - abs(measure.mass[0])) * ar.abs(matrix).max()
    doubt = doubt + (np.outer(left.on.peak, sizes[1]) + np.outer(sizes[0], right.on.peak)).ravel() * hidden
    shape: tuple[int, ...] = (len(left.units), -1, len(right.units), len(right.on.terms) // len(right.units))
    value = (value.reshape(shape) * np.outer(left.units, right.units)[:, None, :, None]).sum(axis=(0, 2))
    doubt = doubt.reshape(shape).sum(axis=(0, 2))
    shape = left.shape + right.shape
    return Estimate(value.reshape(shape), doubt.reshape(shape), len(z), path)


class Statistic:
    """Σ f(λᵢ) for one class, by Bai and Silverstein (2004). Its two moments share their nodes.

    With a(z) = t/(t − z(1 + g)) for each population eigenvalue t, and L = 1 − c·E[a(z₁)a(z₂)], the mean is
    ⟨f·c·E[a·a′]/L⟩ and the variance is −2⟨⟨f₁f₂·∂₁∂₂ log L⟩⟩.
    """

    def __init__(self, f: Integrand, measure: Spectrum, goal: Goal) -> None:
        z, (self.f,), self.path = _nodes([f], measure, goal)
        if len(self.f.units) > 1:
            raise ValueError("f must be real on the spectrum")
        system, at = measure.system, solve(measure.system, z)
        assert isinstance(system, Diagonal)
        t, self.w = (x[system.values[0] > 0] for x in (system.values[0], system.weights))
        y, self.ar, self.excess, self.error = z[:, None] * (1 + at.g), goal.ar, system.excess, 4 * at.error
        self.a, self.u = t / (t - y), y / (t - y)
        self.stability = self._gap(lambda first, second: ((first * second) @ self.w)[:, None])
        self.slope = self.a * self.a / t / self.stability

    def _gap(self, mean: Callable[[Array, Array], Array]) -> Array:
        """L. Near c = 1 and z = 0, a is near 1 and L cancels. So there it is written with u = a − 1."""
        if abs(self.excess) < 0.5:
            return -(mean(self.a, self.u) + (self.u @ self.w)[:, None]) - self.excess
        return 1 - mean(self.a, self.a)

    def mean(self) -> Estimate:
        on = self.f.on
        value, error = single(on, (self.a * self.slope / self.stability) @ self.w, self.error, self.ar)
        # The measure has mass 0, and ¼ at each edge.
        return self._estimate(value, error + on.peak * min(2 * len(self.w), 20))

    def variance(self) -> Estimate:
        def mean(first: Array, second: Array) -> Array:
            return self.ar.matmul(first * self.w, mirror(second, self.ar).T)

        a, slope, L = self.a, self.slope, self._gap(mean)
        kernel = 2 * (mean(slope, slope) + mean(slope, a) * mean(a, slope) / L) / L
        return self._estimate(*double(self.f.on, kernel, self.f.on, self.error, self.ar))

    def _estimate(self, value: Array, error: Array) -> Estimate:
        return Estimate(value.reshape(self.f.shape), error.reshape(self.f.shape), len(self.a), self.path)


class _Parts(NamedTuple):
    """A function as Σ unit·part, where each part is real on the axis and has rows of its own."""

    shape: tuple[int, ...]
    units: Array
    on: Sampled


def _nodes(functions: list[Integrand], measure: Spectrum, goal: Goal) -> tuple[Array, list[_Parts], Any]:
    """One set of nodes that suits several functions, their parts there, and the path."""
    ar, (lo, hi) = goal.ar, measure.bounds
    probes = [f.values(ar.number(np.arange(1, 16) / 16.3) * (hi - lo) + lo)[0] for f in functions]
    one_and_i = ar.complex(ar.number([1, 0]), ar.number([0, 1]))
    units = [one_and_i if ar.is_complex(ar.narrow(probe)) else ar.number([1]) for probe in probes]

    def split(f: Integrand, units: Array, z: Array) -> Array:
        direct = rows(f.values(z))
        if len(units) == 1:
            return direct
        reflected = ar.conj(rows(f.values(ar.conj(z))))
        return np.vstack([(direct + reflected) / 2, (direct - reflected) / (2 * units[1])])

    joint = Integrand(lambda z: [np.vstack([split(f, u, z) for f, u in zip(functions, units, strict=True)])])
    fits = fitted(joint, measure, Tolerance(min(goal.digits + 4.5, ar.digits + 1)))
    if not all(fit.mirrored for fit in fits):
        raise ValueError("f must be real on all of the spectrum or complex on most of it")
    z, on = sampled(fits, ar)
    check_nodes(measure.system, len(z))
    parts, first = [], 0
    for probe, unit in zip(probes, units, strict=True):
        last = first + len(unit) * len(rows([probe]))
        parts.append(_Parts(probe.shape[:-1], unit, on.part(slice(first, last))))
        first = last
    return z, parts, reduce(add, (fit.path for fit in fits))
