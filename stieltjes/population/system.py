"""The matrix Q̄ = (Σ κ_a C_a − zI)⁻¹ as a function of z and κ, in a convenient orthonormal basis."""

from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from contour.arithmetic import Arithmetic, Array, Scalar

CHUNK = 2**16
"""Temporaries hold about so many entries, to stay in the processor's cache."""


class Solution(NamedTuple):
    """The fixed point at some nodes, which are on the first axis. Classes are on the second."""

    z: Array
    g: Array
    """tr(C_a Q̄)/n."""
    kappa: Array
    """π_a/(1 + g_a)."""
    slope: Array
    """dg/dz."""
    feedback: Array
    """ΩD, the derivative of the fixed-point map. Its spectral radius is below 1 in the gaps."""
    m: Array
    """tr Q̄/p."""
    m_error: Array
    error: Array
    """The relative error in traces of Q̄ with the covariances."""
    shift: Array
    """Rounding also acts like a matrix of this norm added to Q̄⁻¹, which counts where they are small."""
    worst: Array
    """The relative error in Q̄ as a whole."""


class Recent:
    """A cache that forgets its oldest entries beyond a total size."""

    def __init__(self, capacity: int) -> None:
        self.capacity, self.size = capacity, 0
        self.entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()

    def get(self, key: Hashable) -> Any:
        return self.entries.get(key, (None,))[0]

    def put(self, key: Hashable, value: Any, size: int = 1) -> None:
        self.size += size - self.entries.pop(key, (None, 0))[1]
        self.entries[key] = value, size
        while self.size > self.capacity and self.entries:
            self.size -= self.entries.popitem(last=False)[1][1]

    def __reduce__(self) -> Any:
        return Recent, (self.capacity,)  # Working numbers do not pickle, and a copy can do without them.


class System(ABC):
    """k covariances and their class shares. B₀ = I and B_a = C_a below, and every trace is divided by n."""

    ar: Arithmetic
    shares: Array
    c: Scalar
    """p/n."""
    basis: Array = None
    """Its vectors as columns, or None for the standard basis."""
    blur: Scalar = 0
    """The absolute error that the change of basis leaves in the covariances."""
    null: Scalar
    """The dimension in which every covariance vanishes, over n. The blur does not touch it."""
    inert: Array
    """Which basis vectors lie in it."""
    lowest: Scalar
    """The least positive eigenvalue of a covariance."""
    bounds: tuple[Scalar, Scalar]
    """An interval that holds the spectrum of the centred samples."""
    cost: int
    """Roughly the arithmetic operations for one node."""
    entries: int
    """The numbers in one Q̄."""
    sketch: "System | None" = None
    """A cheap system with nearly the same fixed point."""
    solved: Recent

    @abstractmethod
    def traces(self, z: Array, kappa: Array) -> tuple[Array, Array]:
        """tr(B_u Q̄) and tr(B_u Q̄ B_v Q̄) at each node."""

    @abstractmethod
    def cross_traces(self, at: Solution, extra: Array = None) -> Array:
        """tr(B_u Q̄₁ B_v Q̄₂), with z₁ over the nodes and z₂ over the nodes and then their conjugates.

        An `extra` matrix, from `rotated`, is one more B_u.
        """

    @abstractmethod
    def apply(self, at: Solution, vectors: Array) -> Array:
        """Q̄ times the columns of a p × j matrix, at each node."""

    @abstractmethod
    def trace_with(self, at: Solution, matrix: Array) -> Array:
        """tr(matrix·Q̄) at each node, not divided by n."""

    @abstractmethod
    def covariance_times(self, a: int, rows: Array) -> Array:
        """rows·C_a."""

    @abstractmethod
    def inertia(self, at: Solution) -> Array:
        """The number of negative eigenvalues of Q̄ at each real node in a gap."""

    def rotate(self, vectors: Array) -> Array:
        """A vector, or the columns of a matrix, in the basis."""
        vectors = self.ar.number(vectors)
        return vectors if self.basis is None else self.ar.mid(self.basis.T @ vectors)

    def rotated(self, matrix: Array) -> Array:
        """A matrix or a diagonal in the basis. A diagonal stays one if it can."""
        if self.basis is None:
            return self.ar.number(matrix)
        return self.rotate(times(self.basis.T, self.ar.number(matrix.T)).T)


def times(rows: Array, matrix: Array) -> Array:
    """rows·matrix, where the matrix may be a diagonal."""
    if matrix.ndim == 1:
        return rows * matrix
    split = np.iscomplexobj(rows) and np.isrealobj(
        matrix
    )  # NumPy would make both complex, at twice the work.
    return (
        np.ascontiguousarray(rows.real) @ matrix + 1j * (np.ascontiguousarray(rows.imag) @ matrix)
        if split
        else rows @ matrix
    )


def mirror(x: Array, ar: Arithmetic) -> Array:
    """Values at the nodes, followed by those at their conjugates."""
    return np.concatenate([x, ar.conj(x)])


def solve_small(matrix: Array, right: Array, ar: Arithmetic) -> Array:
    """matrix⁻¹·right for stacks of k × k matrices. A singular one gives NaN rather than an exception."""
    if matrix.shape[-1] == 1:
        return right / matrix
    try:
        return ar.solve(matrix, right)
    except np.linalg.LinAlgError:
        return right * np.nan
