"""The matrix Q̄ = (Σ κ_a C_a − zI)⁻¹ as a function of z and κ, in a convenient orthonormal basis."""

import threading
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from contour.numerics.arithmetic import Arithmetic, Array, Scalar, arithmetic_of

T = TypeVar("T")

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
    """The derivative of the fixed-point map, similar to ΩD. Its spectral radius is below 1 in the gaps."""
    m: Array
    """tr Q̄/p."""
    m_error: Array
    error: Array
    """The relative error in traces of Q̄ with the covariances."""
    shift: Array
    """Rounding also acts like a matrix of this norm added to Q̄⁻¹, which counts where they are small."""
    worst: Array
    """The relative error in Q̄ as a whole."""

    def take(self, index: Array) -> "Solution":
        return Solution(*(x[index] for x in self))

    def changed(self, nodes: Array, change: Callable[[Array], Array]) -> "Solution":
        """With a function applied to every field at the nodes of a mask."""
        return Solution(*(np.where(nodes, change(x).T, x.T).T for x in self))

    @staticmethod
    def joined(parts: Sequence["Solution"]) -> "Solution":
        return Solution(*map(np.concatenate, zip(*parts, strict=True)))


class Recent:
    """A cache that forgets its oldest entries beyond a total size. Threads may share it."""

    def __init__(self, capacity: int) -> None:
        self.capacity, self._size, self._lock = capacity, 0, threading.Lock()
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()

    def get(self, key: Hashable) -> Any:
        return self._entries.get(key, (None,))[0]

    def put(self, key: Hashable, value: Any, size: int = 1) -> None:
        with self._lock:
            self._size += size - self._entries.pop(key, (None, 0))[1]
            self._entries[key] = value, size
            while self._size > self.capacity:
                self._size -= self._entries.popitem(last=False)[1][1]

    def fetch(self, key: Hashable, build: Callable[[], T]) -> T:
        value: T | None = self.get(key)
        if value is None:
            self.put(key, value := build())
        return value

    def newest_first(self) -> list[Any]:
        with self._lock:
            return [value for value, _ in reversed(self._entries.values())]

    def __reduce__(self) -> Any:
        return Recent, (self.capacity,)  # Working numbers do not pickle, and a copy can do without them.


class System(ABC):
    """k covariances and their class shares. Below, B₀ = I, B_a = C_a, and traces are divided by n."""

    ar: Arithmetic
    shares: Array
    c: Scalar
    """p/n."""
    basis: Array = None
    """Its vectors as columns, or None for the standard basis. A large one is float64 at any precision."""
    drift: Scalar = 0
    """The relative error of a change to the basis."""
    blur: Array = 0
    """The absolute error that the change of basis leaves in each covariance."""
    null: Scalar
    """The dimension in which every covariance vanishes, over n. The blur does not touch it."""
    inert: Array
    """Which basis vectors lie in it."""
    excess: Scalar
    """rank/n − 1 without cancellation, where the rank counts the other dimensions."""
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
    edges: Any = None
    """The edges of the support, once they have been found."""

    @abstractmethod
    def traces(self, z: Array, kappa: Array) -> tuple[Array, Array]:
        """tr(B_u Q̄) and tr(B_u Q̄ B_v Q̄) at each node, leaving out the inert dimensions."""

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
    def turn(self, at: Solution) -> tuple[Array, Array]:
        """Im log det Q̄/n at real z > 0, with each eigenvalue's argument in [0, π], and any extra error."""

    @abstractmethod
    def inertia(self, at: Solution) -> Array:
        """The number of negative eigenvalues of Q̄ at each real node in a gap."""

    def near_threshold(self, load: Array) -> Array:
        """Where rank ≈ n and `load` = Σ|κ_a| is small. I − ΩD is then nearly singular by cancellation."""
        return np.asarray(load < 0.25 - abs(self.excess), dtype=bool)

    def rotate(self, vectors: Array) -> Array:
        """A vector, or the columns of a matrix, in the basis."""
        if self.basis is None:
            return self.ar.number(vectors)
        own = arithmetic_of(self.basis)
        columns = own.number(vectors).reshape(len(vectors), -1)
        return self.ar.mid(self.ar.number(own.matmul(self.basis.T, columns))).reshape(vectors.shape)

    def rotated(self, matrix: Array) -> Array:
        """A matrix or a diagonal in the basis. A diagonal stays one if it can."""
        if self.basis is None:
            return self.ar.number(matrix)
        return self.rotate(times(self.basis.T, arithmetic_of(self.basis).number(matrix.T)).T)


def times(rows: Array, matrix: Array) -> Array:
    """rows·matrix, where the matrix may be a diagonal."""
    if matrix.ndim == 1:
        return rows * matrix
    if np.iscomplexobj(rows) and np.isrealobj(matrix):  # NumPy would make both complex, at twice the work.
        real, imag = np.tensordot([rows.real, rows.imag], matrix, 1)
        return real + 1j * imag
    return arithmetic_of(rows).matmul(rows, matrix) if rows.ndim > 1 else rows @ matrix


def mirror(x: Array, ar: Arithmetic) -> Array:
    """Values at the nodes, followed by those at their conjugates."""
    return np.concatenate([x, ar.conj(x)])


def inverses(matrices: Array, ar: Arithmetic) -> Array:
    """The inverses of a stack of small matrices. A singular one gives NaN rather than an exception."""
    k = matrices.shape[-1]
    if k == 1:
        return 1 / matrices
    if k == 2:  # Cramer's rule is stable at this size, and far quicker than a call for each matrix.
        (a, b), (c, d) = np.moveaxis(matrices, (-2, -1), (0, 1))
        return np.moveaxis(np.array([[d, -b], [-c, a]]) / ar.mid(a * d - b * c), (0, 1), (-2, -1))
    try:
        return ar.solve(matrices, np.broadcast_to(ar.number(np.eye(k)), matrices.shape))
    except np.linalg.LinAlgError:
        return np.array([ar.inverse(x.copy()) for x in matrices.reshape(-1, k, k)]).reshape(matrices.shape)
