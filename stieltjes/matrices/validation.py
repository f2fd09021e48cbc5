"""Validating the matrices that users bring."""

from typing import Any

import numpy as np

from contour.numerics import arguments
from contour.numerics.arithmetic import Array

MAX_DENSE = 20_000
"""The largest dimension of a dense matrix."""


def resolution(x: Any) -> float:
    """The relative rounding error in the entries of x, as the user gave it."""
    kinds = x.dtypes if hasattr(x, "columns") else [getattr(x, "dtype", float)]
    return 2.0**-23 if any(kind == np.float32 for kind in kinds) else 2.0**-52


def symmetric(name: str, x: Any) -> Array:
    """A copy of a square matrix that is symmetric up to rounding, made exactly so."""
    if max(getattr(x, "shape", ()), default=0) > MAX_DENSE:
        raise ValueError(f"{name} must have at most {MAX_DENSE} rows as a dense matrix, not shape {x.shape}")
    matrix = arguments.array(name, x.toarray() if hasattr(x, "toarray") else x)
    return symmetrised(name, matrix, resolution(x) * (100 + square(name, matrix)))


def square(name: str, x: Any) -> int:
    """The number of rows of a square matrix of any kind."""
    if len(x.shape) != 2 or x.shape[0] != x.shape[1] or not x.shape[0]:
        raise ValueError(f"{name} must be a square matrix, not of shape {x.shape}")
    return int(x.shape[0])


def symmetrised(name: str, matrix: Any, rounding: float) -> Any:
    """The symmetric part of a dense or sparse matrix, which may differ from it by a relative rounding."""
    gap = abs(matrix - matrix.T).max()
    if gap and gap > abs(matrix).max() * rounding:
        raise ValueError(f"{name} must be symmetric, but differs from its transpose by {float(gap):.3g}")
    return (matrix + matrix.T) / 2 if gap else matrix


def matrix_or_diagonal(name: str, x: Any) -> Array:
    """Any square matrix, or the diagonal of one."""
    matrix = arguments.array(name, x.toarray() if hasattr(x, "toarray") else x)
    if matrix.ndim not in (1, 2) or len(set(matrix.shape)) != 1 or not matrix.size:
        raise ValueError(f"{name} must be a square matrix or a diagonal, not of shape {matrix.shape}")
    return matrix


def covariance(name: str, x: Any) -> Array:
    """A positive semidefinite scalar, diagonal or matrix. A diagonal matrix comes back as its diagonal."""
    values = symmetric(name, x) if hasattr(x, "toarray") or _rank(name, x) > 1 else arguments.array(name, x)
    if values.ndim == 2 and np.count_nonzero(values) == np.count_nonzero(values.diagonal()):
        values = values.diagonal().copy()
    if not values.size:
        raise ValueError(f"{name} must not be empty")
    spectrum = np.linalg.eigvalsh(values.astype(float)) if values.ndim == 2 else np.atleast_1d(values)
    if spectrum.min() < -abs(spectrum).max() * resolution(x) * (10 + min(len(spectrum), MAX_DENSE)):
        raise ValueError(
            f"{name} must be positive semidefinite, but has the eigenvalue {float(spectrum.min()):.3g}"
        )
    return values if values.ndim == 2 else np.where(values < 0, 0 * values, values)


def _rank(name: str, x: Any) -> int:
    return int(x.ndim if hasattr(x, "ndim") else arguments.array(name, x).ndim)
