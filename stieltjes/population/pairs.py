"""Deterministic equivalents of products of two resolvents, Q₁BQ₂.

The first axis of every kernel runs over the nodes z₁, and the second over the nodes z₂ and then their
conjugates. The kernels are regular at z₁ = z₂, so one set of nodes serves both integrals.
"""

import numpy as np

from contour.numerics.arithmetic import FLOAT64, Array
from contour.numerics.precision import Breakdown
from stieltjes.population.system import Solution, System, inverses, mirror

MAX_ENTRIES = 80_000_000
"""The most numbers in the traces for all pairs of nodes: 2·nodes²·(k + 1)². Beyond float64 a tenth fit."""
MAX_HELD = 500_000_000
"""The most numbers in the resolvents that are held at once for them."""


def check_nodes(system: System, nodes: int) -> None:
    """Refuse a double integral that would not fit in memory, before any node is solved."""
    entries = MAX_ENTRIES if system.ar is FLOAT64 else MAX_ENTRIES / 10
    most = min(int((entries / 2) ** 0.5 / (len(system.shares) + 1)), MAX_HELD // system.entries)
    if nodes > most:
        raise Breakdown(
            f"The double integral needs {nodes} nodes, and the limit for these classes is {most}."
            " Loosen rtol. With momentum, lower it or the rate.",
            final=True,
        )


class Pairs:
    """With Ω_ab = tr(C_a Q̄₁ C_b Q̄₂)/n and D = diag(π_a/((1 + g_a(z₁))(1 + g_a(z₂)))), for centred samples

        Q₁BQ₂ ≈ Q̄₁(B + Σ_b D_b d_b C_b)Q̄₂,    (I − ΩD)·d = [tr(C_a Q̄₁BQ̄₂)/n].

    Args:
        matrix: B in the system's basis, if it is needed and is not one of I and the covariances.
    """

    def __init__(self, system: System, at: Solution, matrix: Array = None) -> None:
        self.system, self.ar, self.k = system, system.ar, len(system.shares)
        self.traces = system.cross_traces(at, None if matrix is None else matrix.T)
        self.d = at.kappa[:, None] * mirror(at.kappa, self.ar) / system.shares
        self.omega = self.traces[..., 1 : self.k + 1, 1:]
        jacobian = np.eye(self.k, dtype=int) - self.omega * self.d[..., None, :]
        # Near the threshold, one row gives way to the sum of all the rows weighted by κ(z₁). That sum is
        # D_b·(1 − z₁·tr(C_b Q̄₂Q̄₁)/n), in which nothing cancels.
        near = system.near_threshold(self.ar.abs(at.kappa).sum(axis=1))
        first, second = np.nonzero(np.outer(near, np.tile(near, 2)))
        pair, row = (first, second), system.shares.argmax()
        jacobian[first, second, row] = self.d[pair] * (1 - at.z[first, None] * self.traces[pair][:, 0, 1:])
        self._inverse = inverses(jacobian, self.ar)
        column = self._inverse[first, second, :, row]
        self._inverse[pair] += column[..., None] * at.kappa[first, None]
        self._inverse[first, second, :, row] = column * at.kappa[first, row, None]

    def dress(self, sources: Array) -> Array:
        """(I − ΩD)⁻¹ on the last axis."""
        return (self._inverse * sources[..., None, :]).sum(axis=-1)

    def product(self, first: Array, second: Array) -> Array:
        """The inner products of vectors at z₁ with vectors at z₂."""
        return self.ar.matmul(first, mirror(second, self.ar).T)

    def scatter(self, first: Array, second: Array) -> Array:
        """r_a(z₁)·r_a(z₂)/π_a: the fluctuation of the sample mean of each class."""
        return first[:, None] * mirror(second, self.ar) / self.system.shares

    def variances(self, v: tuple[Array, Array], r: tuple[Array, Array] | None = None) -> Array:
        """w₁ᵀC_a w₂ for each class, where each w is a `means.Response` with the mean v."""
        sources = np.stack(
            [self.product(self.system.covariance_times(a, v[0]), v[1]) for a in range(self.k)], axis=-1
        )
        if r is not None:
            sources = sources + (self.omega * self.scatter(*r)[..., None, :]).sum(axis=-1)
        return self.dress(sources)

    def spill(self, row: int, load: Array) -> Array:
        """What fluctuations add to w₁ᵀBw₂, from `load` = D·variances + scatter. Row 0 is I, and −1 is B."""
        return (self.traces[..., row, 1:] * load).sum(axis=-1)

    def start_variances(self) -> Array:
        """tr(Q₁C_aQ₂)/p: the variances for a random start with covariance I/p."""
        return self.dress(self.traces[..., 1 : self.k + 1, 0]) / self.system.c

    def trace(self, row: int) -> Array:
        """tr(Q₁BQ₂)/p."""
        return self.traces[..., row, 0] / self.system.c + self.spill(row, self.d * self.start_variances())
