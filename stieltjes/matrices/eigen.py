"""Symmetric eigendecompositions beyond LAPACK's accuracy, with their errors.

LAPACK errs by eps·‖A‖ in every eigenvalue, which leaves few digits in a small one. With an accurate residual
R = AV − VΛ and T = VᵀR, perturbation theory corrects eigenvalue i by Tᵢᵢ and eigenvector j by
Σ vᵢTᵢⱼ/(λⱼ − λᵢ). That doubles the digits for a few matrix products, as in Ogita and Aishima's refinement.
Eigenvalues too close for it form a cluster, whose block is shifted and diagonalised afresh.
"""

from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from contour.numerics.arithmetic import FLOAT64, Arithmetic, Array, Multiprecision
from contour.numerics.precision import Breakdown

CLUSTER = 1e-7
"""Eigenvalues nearer to each other than this times ‖A‖ are in one cluster."""
_GUARD = 80
"""Extra bits in multiprecision, where they take the place of the accurate residual."""


class Spectrum(NamedTuple):
    """An eigendecomposition. A pair is a sum that `ar` could not hold in one number."""

    ar: Arithmetic
    values: tuple[Array, Array]
    vectors: tuple[Array, Array]
    blur: Array
    """The error in each eigenvalue."""
    drift: Array
    """The norm of the error in each eigenvector."""

    def eigenvalues(self, ar: Arithmetic) -> Array:
        return _add(self.values, ar)

    def coordinates(self, a: Array, ar: Arithmetic) -> tuple[Array, Array]:
        """Vᵀa and its error."""
        vectors, correction = self.vectors
        if self.ar is FLOAT64:
            head, tail = _product(vectors.T, a[:, None])
            w = _add((head[:, 0], tail[:, 0] + FLOAT64.number(a) @ correction), ar)
        else:
            with (fine := Multiprecision(self.ar.bits + _GUARD)).active():  # Or rounding would exceed drift.
                w = fine.mid(fine.number(a) @ vectors)
        return w, ar.number(self.drift) * norm(ar.number(a), ar)


def norm(x: Array, ar: Arithmetic) -> Array:
    """The Euclidean norm along the last axis, free of overflow."""
    size = ar.abs(x)
    top = size.max(axis=-1, keepdims=True) + ar.tiny
    size = ar.mid(size / top)
    return ar.mid(np.sqrt((size * size).sum(axis=-1)) * top[..., 0])


def decompose(matrix: Array, ar: Arithmetic, start: tuple[Array, Array] | None = None) -> Spectrum:
    """The spectrum of a symmetric matrix of floats or Fractions, which are taken to be exact.

    `start` is LAPACK's decomposition, if that is at hand.
    """
    p = len(matrix)
    if ar is not FLOAT64:
        fine = Multiprecision(ar.bits + _GUARD)
        with fine.active():
            values, vectors = _converged(fine.number(matrix), fine)
        error = np.full(p, ar.eps / 2**24)
        return Spectrum(ar, (values, 0), (vectors, 0), error * ar.abs(values).max(), error)
    if matrix.dtype != object and np.count_nonzero(matrix) == np.count_nonzero(matrix.diagonal()):
        zero = np.zeros(p)
        return Spectrum(ar, (matrix.diagonal(), zero), (np.eye(p), np.zeros((p, p))), zero, zero + ar.eps**2)
    values, vectors = map(np.copy, start) if start else np.linalg.eigh(ar.number(matrix))
    top, clusters = abs(values).max(), _clusters(values)
    head, tail = _product(matrix, vectors)
    (v1, v2), (x1, x2) = _split(vectors, p, 0), _split(values[None], p, 0)
    residual = (head - v1 * x1) + (tail - v1 * x2 - v2 * values)
    excess = ((v1 * v1).sum(axis=0) - 1) + (v2 * (v1 + vectors)).sum(axis=0)
    del head, tail, v1, v2
    coupling, mixing = _perturbation(values, vectors, residual, excess, clusters, ar)
    shift, correction = coupling.diagonal().copy(), vectors @ mixing
    blur = abs(coupling * mixing).sum(axis=0) + top * ar.eps * (8 + p**0.5) / 2 ** _bits(p)
    gaps, drift = np.diff(values, prepend=-np.inf, append=np.inf), np.zeros(p)
    for c in clusters:
        drift[c] = blur[c].max() / min(gaps[c.start], gaps[c.stop])
        if (size := c.stop - c.start) > 1:
            values[c], block = _block(values[c], coupling[c, c], ar)
            shift[c], rotation = np.linalg.eigh(block)
            vectors[:, c], correction[:, c] = (vectors[:, c] + correction[:, c]) @ rotation, 0
            blur[c] = blur[c].max() + abs(shift[c]).max() * (16 * ar.eps)
            drift[c] += 16 * ar.eps / size**0.5
    rounded = vectors + correction
    return Spectrum(ar, (values, shift), (rounded, (vectors - rounded) + correction), blur, drift)


def eigh(matrix: Array, ar: Arithmetic) -> tuple[Array, Array]:
    """Rising eigenvalues and their vectors, to the working precision relative to ‖A‖."""
    if ar is FLOAT64:
        return np.linalg.eigh(matrix)
    spectrum = decompose(ar.mid(matrix), ar)
    return spectrum.eigenvalues(ar), spectrum.vectors[0]


def _converged(matrix: Array, ar: Arithmetic) -> tuple[Array, Array]:
    """Eigenvalues and eigenvectors in multiprecision, by repeating the correction."""
    top = ar.abs(matrix).max() + ar.tiny
    rough, vectors = np.linalg.eigh(FLOAT64.number(ar.mid(matrix / top)))
    values, vectors, clusters = ar.mid(ar.number(rough) * top), ar.number(vectors), _clusters(rough)
    for _ in range(30):
        residual = ar.mid(ar.matmul(matrix, vectors) - vectors * values)
        excess = (vectors * vectors).sum(axis=0) - 1
        coupling, mixing = _perturbation(values, vectors, residual, excess, clusters, ar)
        vectors = vectors + ar.matmul(vectors, mixing)
        for c in clusters:
            centre, block = _block(values[c], coupling[c, c], ar)
            shift = block[0]
            if len(block) > 1:
                shift, rotation = _converged(block, ar) if np.any(block != 0) else (shift, None)
                vectors[:, c] = vectors[:, c] if rotation is None else ar.matmul(vectors[:, c], rotation)
            values[c] = shift + centre
        values, vectors = ar.mid(values), ar.mid(vectors)
        if ar.abs(mixing).max() ** 2 < ar.eps * 2**16:
            return values, vectors
    raise Breakdown("The refinement of the eigenvectors did not converge.", final=True)


def _clusters(values: Array) -> list[slice]:
    starts = np.flatnonzero(np.diff(values) > CLUSTER * abs(values).max()) + 1
    return [slice(*pair) for pair in pairwise([0, *starts, len(values)])]


def _perturbation(
    values: Array, vectors: Array, residual: Array, excess: Array, clusters: list[slice], ar: Arithmetic
) -> tuple[Array, Array]:
    """T, and the E for which V(I + E) is orthonormal and keeps the clusters apart. `excess` is ‖vᵢ‖² − 1."""
    coupling = ar.mid(ar.matmul(vectors.T, residual))
    mixing = coupling / (values - values[:, None])
    for c in clusters:
        mixing[c, c] = ar.matmul(vectors[:, c].T, vectors[:, c]) / -2
    np.fill_diagonal(mixing, excess / -2)
    return coupling, ar.mid(mixing)


def _block(values: Array, coupling: Array, ar: Arithmetic) -> tuple[Array, Array]:
    """The middle of a cluster, and A less that on the cluster's subspace."""
    centre = values[len(values) // 2]
    return centre, ar.mid((coupling + coupling.T) / 2 + np.diag(values - centre))


def _add(pair: tuple[Array, Array], ar: Arithmetic) -> Array:
    return ar.mid(ar.number(pair[0]) + ar.number(pair[1]))


def _bits(p: int) -> int:
    """Products of integers with so many bits can be summed p times in float64 without rounding."""
    return (53 - p.bit_length()) // 2


def _split(x: Array, p: int, axis: int) -> tuple[Array, Array]:
    """The leading bits of x, on a grid that is constant along one axis, and the rest."""
    rounded = FLOAT64.number(x)
    exponent = np.frexp(abs(rounded).max(axis=axis, keepdims=True))[1] - _bits(p)
    head = np.ldexp(np.rint(np.ldexp(rounded, -exponent)), exponent)
    return head, FLOAT64.number(x - (np.frompyfunc(Fraction, 1, 1)(head) if x.dtype == object else head))


def _product(a: Array, b: Array) -> tuple[Array, Array]:
    """a @ b as an exact product of leading bits and a small remainder, after Ozaki: six more digits."""
    (a1, a2), (b1, b2) = _split(a, len(b), 1), _split(b, len(b), 0)
    return a1 @ b1, a1 @ b2 + a2 @ (b1 + b2)
