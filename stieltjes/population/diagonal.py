"""Covariances that share their eigenvectors, so that Q̄ is diagonal and nothing is inverted."""

import numpy as np

from contour.numerics.arithmetic import Arithmetic, Array, Scalar
from stieltjes.matrices.forms import diagonal_of
from stieltjes.population.system import CHUNK, Recent, Solution, System, mirror


class Diagonal(System):
    """Sums over the distinct eigenvalues take the place of traces.

    Args:
        values: The distinct tuples of eigenvalues, as the columns of a matrix with a row for each class.
        weights: The multiplicity of each, over n.
        groups: The column to which each basis vector belongs.
    """

    def __init__(
        self, values: Array, weights: Array, shares: Array, excess: Scalar, ar: Arithmetic, groups: Array
    ) -> None:
        self.values, self.weights, self.shares, self.groups = values, weights, shares, groups
        self.ar, self.c, self.excess = ar, ar.mid(weights.sum()), excess
        self.cost, self.solved = values.size, Recent(2**18)
        self.entries = len(groups)
        inert = (values == 0).all(axis=0)
        self.null, self.inert = weights[inert].sum(), inert[groups]
        self._matrices = np.vstack([0 * weights + 1, values])
        self._first = ar.complex(self._matrices * np.where(inert, 0 * weights, weights)).T
        self._second = (self._first[:, :, None] * self._matrices.T[:, None]).reshape(len(weights), -1)
        self.lowest = values[values > 0].min() if values.max() > 0 else ar.number(1)
        pooled, trace = (shares @ values).max(), (values @ weights).max()
        self.bounds = spectral_bounds(values.min(), pooled, trace, self.c, ar)

    def _resolvent(self, z: Array, kappa: Array) -> Array:
        inverse = kappa[:, :1] * self.values[0] if len(self.values) == 1 else kappa @ self.values
        inverse -= z[:, None]
        return np.divide(1, inverse, out=inverse)

    def traces(self, z: Array, kappa: Array) -> tuple[Array, Array]:
        first, second, step = [], [], max(1, CHUNK // 4 // len(self.weights))
        for start in range(0, len(z), step):
            q = self._resolvent(z[start : start + step], kappa[start : start + step])
            first.append(q @ self._first)
            second.append(np.multiply(q, q, out=q) @ self._second)
        size = len(self._matrices)
        return np.concatenate(first), np.concatenate(second).reshape(-1, size, size)

    def cross_traces(self, at: Solution, extra: Array = None) -> Array:
        q, left = self._resolvent(at.z, at.kappa), self._matrices * self.weights
        if extra is not None:
            left = np.vstack([left, self._grouped(extra) * (self.c / len(self.groups))])
        both, size = mirror(q, self.ar).T, len(self._matrices)
        traces = np.empty((len(q), 2 * len(q), len(left), size), q.dtype)
        for u, v in np.ndindex(len(left), size):
            traces[..., u, v] = (
                traces[..., v, u] if v < u < size else self.ar.matmul(q * (left[u] * self._matrices[v]), both)
            )
        return traces

    def _grouped(self, matrix: Array) -> Array:
        total = 0 * self.weights
        np.add.at(total, self.groups, diagonal_of(matrix))
        return total

    def apply(self, at: Solution, vectors: Array) -> Array:
        return self._resolvent(at.z, at.kappa)[:, self.groups, None] * vectors

    def trace_with(self, at: Solution, matrix: Array) -> Array:
        return self._resolvent(at.z, at.kappa) @ self._grouped(matrix)

    def covariance_times(self, a: int, rows: Array) -> Array:
        return rows * self.values[a, self.groups]

    def turn(self, at: Solution) -> tuple[Array, Array]:
        ar = self.ar
        resolvents = (self._resolvent(at.z[i : i + 1], at.kappa[i : i + 1])[0] for i in range(len(at.z)))
        return np.array([ar.abs(ar.imag(np.log(ar.mid(q)))) @ self.weights for q in resolvents]), 0

    def inertia(self, at: Solution) -> Array:
        return (self.ar.real(self._resolvent(at.z, at.kappa)) < 0).sum(axis=1)


def spectral_bounds(
    least: Array, pooled: Array, trace: Array, c: Array, ar: Arithmetic
) -> tuple[Array, Array]:
    """From the least eigenvalue of any covariance, the norm of their mean, and the largest trace over n.

    The upper bound is ‖X‖ ≤ ‖E XXᵀ‖^½ + ‖E XᵀX‖^½, which holds for the deterministic equivalent.
    """
    lower = least * ((1 - c) / (1 + np.sqrt(c))) ** 2 * (1 - 2.0**-10) if c < 1 - 2.0**-30 else ar.number(0)
    return ar.mid(lower), ar.mid((np.sqrt(pooled) + np.sqrt(trace)) ** 2)
