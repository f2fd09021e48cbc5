"""Matrices that are known by their products with vectors."""

from typing import Any, NamedTuple

import numpy as np

from contour.numerics import arguments
from contour.numerics.arithmetic import FLOAT64, Array
from stieltjes.matrices.validation import resolution, square, symmetrised

MAX_ASYMMETRY = 1e-4
"""Up to this, the asymmetry of a LinearOperator counts as the error of its products."""


class Operator(NamedTuple):
    """A symmetric sparse matrix or LinearOperator."""

    matrix: Any
    bounds: tuple[float, float]
    """An interval that holds the spectrum. It is infinite if the entries are unknown."""
    size: float
    """About ‖A‖."""
    noise: float
    """The error of a product, relative to that."""


def is_operator(x: Any) -> bool:
    return hasattr(x, "tocsr") or hasattr(x, "matvec")


def times(name: str, matrix: Any, v: Array) -> Array:
    """matrix @ v, as a new float64 array. A user's operator may return v itself, or a buffer of its own."""
    return FLOAT64.number(arguments.array(name, matrix @ v))


def symmetric_operator(name: str, x: Any) -> Operator:
    """A copy of a sparse matrix, or a LinearOperator itself, once it is found square and symmetric."""
    from scipy.sparse.linalg import aslinearoperator

    square(name, x)
    return _sparse(name, x) if hasattr(x, "tocsr") else _implicit(name, aslinearoperator(x))


def _sparse(name: str, x: Any) -> Operator:
    from scipy.sparse import csr_array

    matrix = csr_array(x, copy=True)
    matrix.data = arguments.array(name, matrix.data)
    matrix = symmetrised(name, matrix, resolution(x) * (100 + np.diff(matrix.indptr).max()))
    centre, total = matrix.diagonal(), abs(matrix) @ np.ones(x.shape[0])
    radius = total - abs(centre)  # Gershgorin's discs.
    return Operator(
        matrix, ((centre - radius).min(), (centre + radius).max()), total.max(), float(FLOAT64.eps)
    )


def _implicit(name: str, x: Any) -> Operator:
    """For normal vectors, uᵀAv − vᵀAu is about the norm of what is asymmetric in one product."""
    from scipy.linalg import norm

    probes = np.random.default_rng(0).standard_normal((3, x.shape[0]))
    images = np.array([times(name, x, v.copy()) for v in probes])
    size, pairs = norm(images.ravel()) / 3**0.5, (probes[:, None] * images).sum(axis=-1)
    asymmetry = abs(pairs - pairs.T).max() / (size + FLOAT64.tiny)
    if asymmetry > MAX_ASYMMETRY:
        raise ValueError(
            f"{name} must be symmetric, but uᵀAv and vᵀAu differ by {asymmetry:.2g} of their size"
        )
    noise = asymmetry if asymmetry > 32 * FLOAT64.eps else FLOAT64.eps
    return Operator(x, (-np.inf, np.inf), size / x.shape[0] ** 0.5, float(noise))
