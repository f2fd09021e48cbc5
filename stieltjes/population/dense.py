"""Covariances that do not commute, which cost one inversion for each evaluation."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import combinations_with_replacement

import numpy as np

from contour.numerics.arithmetic import FLOAT64, Arithmetic, Array, Scalar
from stieltjes.population.diagonal import Diagonal, spectral_bounds
from stieltjes.population.system import Recent, Solution, System, mirror, times

KEPT_ENTRIES = 2**25
"""So many entries of inverses are kept for reuse, which take 512 MB. Beyond float64 fewer are."""


class Dense(System):
    """Works on the first r basis vectors, beyond which every covariance vanishes and Q̄ = −I/z.

    The smallest class is diagonal in the basis. The largest is never multiplied by Q̄, since
    Σ κ_a C_a Q̄ = I + zQ̄ gives that product. So for two classes the inversion is the only O(r³) step.

    Args:
        covariances: Each r × r, or a diagonal.
        sketch: Their diagonals in the eigenbasis of a combination of them.
        spectra: Their eigenvalues as rows, with 0 for those that are within rounding of it.
    """

    def __init__(self, covariances: Sequence[Array], sketch: Diagonal, spectra: Array, n: int) -> None:
        ar, r, p = sketch.ar, len(covariances[0]), len(sketch.groups)
        self.covariances, self.sketch, self.n, self.r, self.ar = covariances, sketch, n, r, ar
        self.shares, self.c, self.excess = sketch.shares, sketch.c, ar.number(r - n) / n
        self.inert, self.null = np.arange(p) >= r, ar.number(p - r) / n
        self.lowest, sizes = ar.number(spectra[spectra > 0].min()), sketch.values @ sketch.weights
        self.largest = max((a for a, x in enumerate(covariances) if x.ndim == 2), key=lambda a: sizes[a])
        self.others = [a for a in range(len(covariances)) if a != self.largest]
        pooled = ar.number(np.linalg.eigvalsh(self._combination(self.shares, 0).astype(float))[-1])
        least = ar.number(spectra.min() if r == p else 0)
        self.bounds = spectral_bounds(least, pooled, sizes.max(), self.c, ar)
        self.cost, self.entries, self.solved = r**3, r**2, Recent(2**18)
        self._inverses = Recent(KEPT_ENTRIES if ar is FLOAT64 else KEPT_ENTRIES // 16)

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
        self._inverses.put(self.ar.export(z), (kappa, q, 0), q.size)
        return q

    def _resolvent(self, z: Scalar, kappa: Array, error: Scalar) -> Array:
        """Q̄ at a solved node. Newton's last step is applied to the last inverse to first order."""
        ar = self.ar
        before, q, neglected = self._inverses.get(ar.export(z)) or (0 * kappa, None, 0)
        change = ar.mid(kappa - before)
        size = (ar.abs(change) / ar.abs(kappa)).max()
        neglected = neglected + size * size
        if size > 1e-3 or neglected > error:  # Another solve, or another thread, may have left it.
            return self._invert(z, kappa)
        if size > 4 * ar.eps:
            ratio = change[self.largest] / before[self.largest]
            step = q * (ratio * z)  # This becomes Σ change_a·Q̄C_a.
            np.einsum("ii->i", step)[:] += ratio
            for a in self.others:
                step += times(q, self.covariances[a]) * (change[a] - ratio * before[a])
            q = ar.mid(q - _small_product(step, q, ar))
            self._inverses.put(ar.export(z), (kappa, q, neglected), q.size)
        return q

    def _formed(self, extras: Sequence[Array] = ()) -> list[Array]:
        """The B for which B·Q̄ is formed: I, all classes but the largest, and any extras."""
        return [self.ar.number(np.ones(self.r)), *(self.covariances[a] for a in self.others), *extras]

    def _expansion(self, z: Array, kappa: Array, extras: int = 0) -> Array:
        """The matrices that give Q̄, each C_a·Q̄ and any extras from those products, off their diagonals."""
        k, one = len(self.shares), self.ar.complex(self.ar.number(1))
        expansion = np.full((len(z), k + 1 + extras, k + extras), 0 * one)
        expansion[:, np.delete(np.arange(k + 1 + extras), self.largest + 1), np.arange(k + extras)] = one
        row = np.column_stack([z, -kappa[:, self.others]])
        expansion[:, self.largest + 1, :k] = row / kappa[:, self.largest, None]
        return expansion

    def _diagonals(self, z: Scalar, kappa: Array, q: Array, extras: Sequence[Array] = ()) -> Array:
        """Their diagonals, as rows. They are kept apart because I + zQ̄ cancels there, if z is far out."""
        rows = [
            q.diagonal() * b if b.ndim == 1 else np.einsum("ij,ij->i", b, q) for b in self._formed(extras)
        ]
        largest, weight = self.covariances[self.largest], kappa[self.largest]
        if self.ar.abs(z / weight) * self.r > largest.trace():
            own = np.einsum("ij,ij->i", largest, q)
        else:
            own = (1 + rows[0] * z - kappa[self.others] @ rows[1 : len(kappa)]) / weight
        return np.insert(rows, self.largest + 1, own, axis=0)

    def traces(self, z: Array, kappa: Array) -> tuple[Array, Array]:
        matrices, k = self._formed(), len(self.shares)
        formed, diagonals = np.empty((len(z), k, k), z.dtype), np.empty((len(z), k + 1, self.r), z.dtype)
        for node, table in enumerate(formed):
            q = self._invert(z[node], kappa[node])
            diagonals[node], squares = self._diagonals(z[node], kappa[node], q), _hollow(q * q)
            after: list[Array] = [None if b.ndim == 1 else _hollow(times(q, b)) for b in matrices]
            for u, v in combinations_with_replacement(range(k), 2):
                if after[u] is None and after[v] is None:
                    trace = squares @ matrices[v] @ matrices[u]
                else:
                    first, second = (q * matrices[i] if after[i] is None else after[i] for i in (u, v))
                    trace = (first * second.T).sum()
                table[u, v] = table[v, u] = trace
        expansion = self._expansion(z, kappa)
        pairs = expansion @ formed @ expansion.mT + diagonals @ diagonals.mT
        return diagonals.sum(axis=2) / self.n, pairs / self.n

    def cross_traces(self, at: Solution, extra: Array = None) -> Array:
        ar, count, k = self.ar, len(at.z), len(self.shares)
        extras = [] if extra is None else [extra[: self.r, : self.r]]
        resolvents, matrices = list(map(self._resolvent, at.z, at.kappa, at.error)), self._formed(extras)
        # Real products give the traces for a node and for its conjugate at once.
        gram = (_diagonal_gram if all(b.ndim == 1 for b in matrices) else _gram)(resolvents, matrices, k, ar)
        (rr, ri), (ir, ii) = gram.reshape(len(matrices), k, 2, count, 2, count).transpose(2, 4, 3, 5, 0, 1)
        formed = np.hstack([ar.complex(rr - ii, ir + ri), ar.complex(rr + ii, ir - ri)])
        right = mirror(self._expansion(at.z, at.kappa), ar).mT
        traces = self._expansion(at.z, at.kappa, len(extras))[:, None] @ formed @ right
        diagonals: Array = np.array(
            list(map(partial(self._diagonals, extras=extras), at.z, at.kappa, resolvents))
        )
        both = ar.matmul(np.vstack(diagonals), np.vstack(mirror(diagonals[:, : k + 1], ar)).T)
        traces = (traces + both.reshape(count, -1, 2 * count, k + 1).swapaxes(1, 2)) / self.n
        beyond = 1 / np.outer(at.z, mirror(at.z, ar))
        traces[..., 0, 0] += beyond * self.null
        if extras:
            traces[..., -1, 0] += beyond * (extra.diagonal()[self.r :].sum() / self.n)
        return traces

    def apply(self, at: Solution, vectors: Array) -> Array:
        head, tail = self.ar.complex(vectors[: self.r]), vectors[self.r :]
        heads = (self.ar.matmul(q, head) for q in map(self._resolvent, at.z, at.kappa, at.error))
        return np.array([np.vstack([image, tail / -z]) for image, z in zip(heads, at.z, strict=True)])

    def trace_with(self, at: Solution, matrix: Array) -> Array:
        head = matrix[: self.r, : self.r]
        traces = [(q * head).sum() for q in map(self._resolvent, at.z, at.kappa, at.error)]
        return np.array(traces) - matrix.diagonal()[self.r :].sum() / at.z

    def covariance_times(self, a: int, rows: Array) -> Array:
        return np.concatenate(
            [times(rows[..., : self.r], self.covariances[a]), 0 * rows[..., self.r :]], axis=-1
        )

    def turn(self, at: Solution) -> tuple[Array, Array]:
        values = np.array([np.linalg.eigvals(x) for x in map(self._combination, at.kappa, at.z)])
        doubt = (1 / abs(values)).sum(axis=1) * abs(values).max(axis=1) * (4 * self.ar.eps)
        return abs(np.angle(values)).sum(axis=1) / self.n + np.pi * self.null, doubt / self.n

    def inertia(self, at: Solution) -> Array:
        matrices = map(self.ar.real, map(self._combination, at.kappa, at.z))
        return np.array([(np.linalg.eigvalsh(matrix.astype(float)) < 0).sum() for matrix in matrices])


def _hollow(block: Array, start: int = 0) -> Array:
    """Some rows of a matrix, from `start` on, with its diagonal set to 0 in place."""
    np.einsum("ii->i", block[:, start : start + len(block)])[:] *= 0
    return block


def _parts(blocks: Iterable[Array], ar: Arithmetic) -> Array:
    """The real parts of some matrices as rows, and then their imaginary parts."""
    stack = np.array([block.ravel() for block in blocks])
    return np.vstack([ar.real(stack), ar.imag(stack)])


def _gram(resolvents: Sequence[Array], matrices: Sequence[Array], k: int, ar: Arithmetic) -> Array:
    """tr(B_uX·B_vY) less their diagonals, for v < k and X, Y real or imaginary parts of resolvents."""
    total = 0
    for start in range(0, len(resolvents[0]), 64):
        rows = slice(start, start + 64)
        left = [
            _parts((b[rows, None] * q[rows] if b.ndim == 1 else b[rows] @ q for q in resolvents), ar)
            for b in matrices
        ]
        right = [_parts((_hollow(times(q[rows], b), start) for q in resolvents), ar) for b in matrices[:k]]
        total = total + np.array([[ar.matmul(x, y.T) for y in right] for x in left])
    return total


def _diagonal_gram(resolvents: Sequence[Array], matrices: Sequence[Array], k: int, ar: Arithmetic) -> Array:
    """The same for nonnegative diagonals, as with two classes. Symmetry saves four fifths of the work."""
    total, step = np.zeros((k, k, 2 * len(resolvents), 2 * len(resolvents)), int) * ar.eps, 8
    for start in range(0, len(resolvents[0]), step):
        rows = slice(start, start + step)
        block = _parts((q[rows, start:] for q in resolvents), ar)
        for u, v in combinations_with_replacement(range(k), 2):
            weight = np.outer(matrices[u][rows], matrices[v][start:]) + np.outer(
                matrices[v][rows], matrices[u][start:]
            )
            weight[:, :step] /= 2  # The block on the diagonal holds both of its triangles.
            weighted = block * np.sqrt(_hollow(weight).ravel())
            total[u, v] = total[v, u] = total[u, v] + ar.matmul(weighted, weighted.T)
    return total


def _small_product(step: Array, q: Array, ar: Arithmetic) -> Array:
    """step·Q̄ as a first-order correction, whose own second order exceeds the rounding of single precision."""
    if ar is not FLOAT64:
        return ar.matmul(step, q)
    scales = [abs(x.diagonal()).max() + ar.tiny for x in (step, q)]
    left, right = (
        np.multiply(x, 1 / scale, out=np.empty(x.shape, np.complex64))
        for x, scale in zip((step, q), scales, strict=True)
    )
    return (left @ right) * (scales[0] * scales[1])
