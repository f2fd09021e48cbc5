"""A pool of real rows in two classes, and the checks on it."""

from fractions import Fraction
from typing import Any

import numpy as np

from contour.numerics import arguments
from contour.numerics.arithmetic import FLOAT64, Array
from stieltjes.matrices.validation import MAX_DENSE

LABELS = (-1, 1)
MIN_ROWS = 30
"""With fewer rows in a class, the error rate differs too much from one pool to the next."""
MAX_SHARE = Fraction(4, 5)
"""The share of a class that training may take. The bias grows beyond it: see docs/real-data.md."""


def split(X: Any, y: Any) -> tuple[list[Any], list[Array]]:
    """The two labels in sorted order, and a copy of the rows that have each."""
    if len(shape := getattr(X, "shape", ())) == 2 and min(shape) > MAX_DENSE:
        raise ValueError(f"X must have at most {MAX_DENSE} rows or columns, not shape {shape}")
    rows, y = _numbers(X), np.asarray(y)
    if rows.ndim != 2 or not rows.size:
        raise ValueError(f"X must be a matrix with a row for each sample, not of shape {rows.shape}")
    if not 1e-50 < (size := abs(rows).max()) < 1e50:  # The kernels hold fourth powers.
        raise ValueError(f"X must be rescaled so that its largest entry is nearer 1 than {size:.3g}")
    if y.shape != (len(rows),):
        raise ValueError(f"y must hold one label for each of the {len(rows)} rows of X, not shape {y.shape}")
    try:
        names, member = np.unique(y, return_inverse=True)
    except TypeError:
        raise TypeError("y must hold labels of one kind, with none missing") from None
    if np.any(names != names):
        raise ValueError("y must not contain NaN")
    if len(names) != 2:
        raise ValueError(f"y must hold two distinct labels, not {len(names)}")
    return names.tolist(), [rows[member == a] for a in range(2)]


def _numbers(X: Any) -> Array:
    """Data are measurements, so unlike parameters they are not kept as exact fractions."""
    rows = X.toarray() if hasattr(X, "toarray") else X
    if hasattr(X, "columns") and (rows := np.asarray(X)).dtype == object:  # Columns of mixed types.
        try:
            rows = rows.astype(float)
        except (TypeError, ValueError):
            raise TypeError("X must have only numeric columns, with no value missing") from None
    return arguments.array("X", rows).astype(float, copy=False)


def training_counts(counts: Any, names: list[Any], pools: list[Array]) -> list[int]:
    """The training rows of each class, if the pool can speak for that many."""
    if np.shape(counts) != (2,):
        raise ValueError(f"counts must give the training rows of each of the two classes, not {counts!r}")
    checked = [arguments.integer("counts", count, least=1) for count in counts]
    for name, pool, count in zip(names, pools, checked, strict=True):
        most = int(len(pool) * MAX_SHARE)
        if len(pool) < MIN_ROWS or count > most:
            remedy = (
                f"at least {MIN_ROWS} are needed"
                if len(pool) < MIN_ROWS
                else f"counts may take at most {most}"
            )
            raise ValueError(
                f"The pool is too small for a trustworthy answer with {count} training rows of"
                f" class {name!r}: X has {len(pool)} rows of it, and {remedy}."
            )
    return checked


def covariance(rows: Array) -> Array:
    """That of a row picked at random. What rounding leaves of a class of equal rows is made exactly 0."""
    centred = rows - rows.mean(axis=0)
    matrix = centred.T @ centred / len(rows)
    return matrix * (matrix.max() > (len(rows) * FLOAT64.eps * abs(rows[0]).max()) ** 2)
