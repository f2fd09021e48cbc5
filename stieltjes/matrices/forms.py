"""The linear forms of a matrix F that a law can be asked for, besides tr F/p."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from contour.numerics import arguments
from contour.numerics.arithmetic import Arithmetic, Array, Scalar
from stieltjes.matrices.validation import matrix_or_diagonal


@dataclass(frozen=True, eq=False)
class Bilinear:
    """aᵀFb."""

    a: Array
    b: Array

    @property
    def size(self) -> int:
        return len(self.a)

    def of_identity(self, ar: Arithmetic) -> tuple[Scalar, Scalar]:
        """The value at F = I, and its error."""
        return _dot(self.a, self.b, ar)


@dataclass(frozen=True, eq=False)
class Trace:
    """tr(BF)/p, where B is a square matrix or a diagonal."""

    matrix: Array

    @property
    def size(self) -> int:
        return len(self.matrix)

    def of_identity(self, ar: Arithmetic) -> tuple[Scalar, Scalar]:
        """The value at F = I, and its error."""
        value, error = _dot(diagonal_of(self.matrix), np.ones(self.size), ar)
        return value / self.size, error / self.size


Form: TypeAlias = Bilinear | Trace | None


def diagonal_of(matrix: Array) -> Array:
    return matrix if matrix.ndim == 1 else matrix.diagonal()


def _dot(a: Array, b: Array, ar: Arithmetic) -> tuple[Scalar, Scalar]:
    terms = ar.number(a) * ar.number(b)
    value, size = ar.mid(terms.sum()), ar.abs(terms).sum()
    if not abs(value) > size * 1e-8:  # Only exact arithmetic can tell that two vectors are orthogonal.
        value = ar.number(sum(Fraction(x) * Fraction(y) for x, y in zip(a, b, strict=True) if x and y))
        size = abs(value)
    return value, size * (4 * ar.eps)


def vector(name: str, x: Any) -> Array:
    """A real vector. A single row or column counts as one."""
    values = arguments.array(name, x)
    if values.ndim not in (1, 2) or values.size != max(values.shape) or not values.size:
        raise ValueError(f"{name} must be a vector, not of shape {values.shape}")
    return values.ravel()


def form_of(a: Any = None, b: Any = None, trace: Any = None) -> Form:
    """The form that a call's arguments ask for. b defaults to a."""
    if trace is not None:
        if a is not None or b is not None:
            raise ValueError("give either the vectors a and b or trace=, not both")
        return Trace(matrix_or_diagonal("trace", trace))
    if a is None:
        if b is not None:
            raise ValueError("b was given without a")
        return None
    a = vector("a", a)
    b = a if b is None else vector("b", b)
    if len(a) != len(b):
        raise ValueError(f"a and b must have the same length, not {len(a)} and {len(b)}")
    return Bilinear(a, a if np.array_equal(a, b) else b)


def check_size(form: Form, p: int) -> None:
    if form is not None and form.size != p:
        name = "a and b" if isinstance(form, Bilinear) else "trace"
        raise ValueError(f"{name} must have the law's dimension {p}, not {form.size}")
