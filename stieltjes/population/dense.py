"""Covariances that do not commute, which cost one inversion for each evaluation."""

from collections.abc import Sequence

import numpy as np

from contour.arithmetic import Arithmetic, Array, Scalar
from stieltjes.population.diagonal import Diagonal, spectral_bounds
from stieltjes.population.system import CHUNK, Recent, Solution, System, mirror, times

KEPT_ENTRIES = 2**25
"""So many entries of inverses are kept for reuse: 512 MB in float64."""


class Dense(System):
    """Works on the first r basis vectors, beyond which every covariance vanishes and Q̄ = −I/z.

    The smallest class is diagonal in the basis. The largest is never multiplied by Q̄, since
    Σ κ_a C_a Q̄ = I + zQ̄ gives that product. So for two classes the inversion is the only O(r³) step.

    Args:
        covariances: Each r × r, or a diagonal.
        sketch: Their diagonals in the eigenbasis of a combination of them.
        extremes: The least eigenvalue of any covariance, and the norm of the pooled one.
    """

    def __init__(
        self,
        covariances: Sequence[Array],
        sketch: Diagonal,
        n: Scalar,
        extremes: tuple[Scalar, Scalar],
        ar: Arithmetic,
    ) -> None:
        self.covariances, self.sketch, self.n, self.ar = covariances, sketch, n, ar
        self.shares, self.c, self.r = sketch.shares, sketch.c, len(covariances[0])
        self.entries = self.r**2
        self.null = len(sketch.weights) - self.r
        sizes = sketch.values @ sketch.weights
        self.bounds = spectral_bounds(*extremes, sizes.max(), self.c, ar)
        self.largest = max((a for a, x in enumerate(covariances) if x.ndim == 2), key=lambda a: sizes[a])
        self.others = [a for a in range(len(covariances)) if a != self.largest]
        self.cost, self.solved, self._inverses = self.r**3, Recent(2**18), Recent(KEPT_ENTRIES)

    def _combination(self, kappa: Array, z: Scalar) -> Array:
        total = self.covariances[self.largest] * kappa[self.largest]
        diagonal = np.einsum("ii->i", total)
        for a in self.others:
            part = total if self.covariances[a].ndim == 2 else diagonal
            part += self.covariances[a] * kappa[a]
        diagonal -= z
        return total

    def _invert(self, z: Scalar, kappa: Array) -> Array:
        q = self.ar.inverse(self._combination(kappa, z))
        self._inverses.put(self.ar.export(z), (kappa, q), q.size)
        return q

    def _resolvent(self, z: Scalar, kappa: Array) -> Array:
        """Q̄ at a solved node. Newton's last step is applied to the last inverse to first order."""
        ar = self.ar
        before, q = self._inverses.get(ar.export(z)) or (0 * kappa, None)
        change = ar.mid(kappa - before)
        size = (ar.abs(change) / ar.abs(kappa)).max()
        if size > 1e-3:
            return self._invert(z, kappa)
        if size > 4 * ar.eps:
            ratio = change[self.largest] / before[self.largest]
            step = q * (ratio * z)  # This becomes Σ change_a·Q̄C_a.
            np.einsum("ii->i", step)[:] += ratio
            for a in self.others:
                step += times(q, self.covariances[a]) * (change[a] - ratio * before[a])
            q = ar.mid(q - ar.matmul(step, q))
            self._inverses.put(ar.export(z), (kappa, q), q.size)
        return q

    def _blocks(self, q: Array, rows: slice, extra: Sequence[Array] = ()) -> tuple[Array, Array]:
        """Some rows of each B·Q̄ and of its transpose, for B = I and all the classes but the largest."""
        block, matrices = q[rows], [self.covariances[a] for a in self.others]
        left = [block, *(b[rows, None] * block if b.ndim == 1 else b[rows] @ q for b in (*matrices, *extra))]
        right = [block, *(times(block, b) for b in matrices)]
        return np.reshape(left, (len(left), -1)), np.reshape(right, (len(right), -1))

    def _first_traces(self, q: Array, extra: Sequence[Array] = ()) -> Array:
        matrices = [*(self.covariances[a] for a in self.others), *extra]
        own = q.diagonal()
        return np.array(
            [
                self.ar.number(self.r),
                own.sum(),
                *(own @ b if b.ndim == 1 else (q * b).sum() for b in matrices),
            ]
        )

    def _expansion(self, z: Array, kappa: Array, extras: int = 0) -> Array:
        """The matrices that express Q̄ and each C_a·Q̄ in terms of I and the products that are formed."""
        k, one = len(self.shares), self.ar.complex(self.ar.number(1))
        expansion = np.full((len(z), k + 1 + extras, k + 1 + extras), 0 * one)
        for column, row in enumerate([0, *(a + 1 for a in self.others), *range(k + 1, k + 1 + extras)], 1):
            expansion[:, row, column] = one
        row = np.column_stack([np.full(len(z), one), z, -kappa[:, self.others]])
        expansion[:, self.largest + 1, : k + 1] = row / kappa[:, self.largest, None]
        return expansion

    def traces(self, z: Array, kappa: Array) -> tuple[Array, Array]:
        size = len(self.shares) + 1
        formed = np.empty((len(z), size, size), z.dtype)
        for node, table in enumerate(formed):
            q = self._invert(z[node], kappa[node])
            table[0] = table[:, 0] = self._first_traces(q)
            table[1:, 1:] = sum(
                left @ right.T for left, right in (self._blocks(q, rows) for rows in self._slices(CHUNK // 4))
            )
        expansion = self._expansion(z, kappa)
        half = expansion @ formed / self.n
        first, second = half[..., 0], half @ expansion.transpose(0, 2, 1)
        first[:, 0] -= self.null / self.n / z
        second[:, 0, 0] += self.null / self.n / z**2
        return first, second

    def _slices(self, entries: int) -> list[slice]:
        step = max(1, entries // self.r) if len(self.others) == 1 else 64
        return [slice(start, start + step) for start in range(0, self.r, step)]

    def cross_traces(self, at: Solution, extra: Array = None) -> Array:
        ar, count, k = self.ar, len(at.z), len(self.shares)
        extras = [] if extra is None else [extra[: self.r, : self.r]]
        resolvents = list(map(self._resolvent, at.z, at.kappa))
        # Real products give the traces for a node and for its conjugate at once.
        gram = 0
        for rows in self._slices(CHUNK // 16):
            sides = zip(*(self._blocks(q, rows, extras) for q in resolvents), strict=True)
            left, right = (np.concatenate([*map(ar.real, side), *map(ar.imag, side)]) for side in sides)
            gram = gram + ar.matmul(left, right.T)
        (rr, ri), (ir, ii) = np.reshape(gram, (2, count, -1, 2, count, k)).transpose(0, 3, 1, 4, 2, 5)
        first = np.array([self._first_traces(q, extras) for q in resolvents])
        formed = np.empty((count, 2 * count, first.shape[1], k + 1), first.dtype)
        formed[..., 1:, 1:] = np.hstack([ar.complex(rr - ii, ir + ri), ar.complex(rr + ii, ir - ri)])
        formed[..., 0, :], formed[..., 0] = mirror(first, ar)[:, : k + 1], first[:, None]
        right = mirror(self._expansion(at.z, at.kappa), ar).transpose(0, 2, 1)
        traces = self._expansion(at.z, at.kappa, len(extras))[:, None] @ formed @ right / self.n
        beyond = 1 / (np.outer(at.z, mirror(at.z, ar)) * self.n)
        traces[..., 0, 0] += beyond * self.null
        if extras:
            traces[..., -1, 0] += beyond * extra.diagonal()[self.r :].sum()
        return traces

    def apply(self, at: Solution, vectors: Array) -> Array:
        head, tail = self.ar.complex(vectors[: self.r]), vectors[self.r :]
        return np.array(
            [
                np.vstack([self._resolvent(z, kappa) @ head, tail / -z])
                for z, kappa in zip(at.z, at.kappa, strict=True)
            ]
        )

    def trace_with(self, at: Solution, matrix: Array) -> Array:
        head = matrix[: self.r, : self.r]
        traces = [(self._resolvent(z, kappa) * head).sum() for z, kappa in zip(at.z, at.kappa, strict=True)]
        return np.array(traces) - matrix.diagonal()[self.r :].sum() / at.z

    def covariance_times(self, a: int, rows: Array) -> Array:
        return np.concatenate(
            [times(rows[..., : self.r], self.covariances[a]), 0 * rows[..., self.r :]], axis=-1
        )

    def inertia(self, at: Solution) -> Array:
        matrices = (
            self.ar.real(self._combination(kappa, z)) for z, kappa in zip(at.z, at.kappa, strict=True)
        )
        return np.array([(np.linalg.eigvalsh(matrix.astype(float)) < 0).sum() for matrix in matrices])
