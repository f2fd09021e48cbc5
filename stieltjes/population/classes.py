"""The covariances and sizes of some classes, as given, and their `System` at any precision."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from contour.numerics import arguments
from contour.numerics.arithmetic import FLOAT64, Arithmetic, Array
from contour.numerics.precision import LimitedPrecision
from stieltjes.matrices.eigen import decompose, eigh
from stieltjes.matrices.validation import covariance, resolution
from stieltjes.population.dense import Dense
from stieltjes.population.diagonal import Diagonal
from stieltjes.population.system import Recent, System, times

MAX_PRECISE = 64
"""The largest dimension in which several dense covariances are factorised beyond float64."""
MAX_PRECISE_SINGLE = 300
"""The same for one covariance. The eigenvalues of a larger one still have about 20 digits."""


@dataclass(eq=False)
class Classes:
    """k centred Gaussian classes in dimension p.

    Args:
        covariances: Each a validated scalar, diagonal or matrix.
        counts: The number of samples in each class. They need not be whole.
        weights: For one diagonal, the relative multiplicity of each entry.
        grain: The relative rounding error in dense covariances. Eigenvalues within it are taken to be 0.
    """

    covariances: Sequence[Array]
    counts: Sequence[Any]
    p: int
    weights: Array = None
    grain: float = 2.0**-52

    def __post_init__(self) -> None:
        self.n, self._systems = Fraction(sum(self.counts)), Recent(3)
        self.floor = self.grain * (
            10 + self.p**0.5
        )  # An eigenvalue below this share of the norm is rounding.

    @staticmethod
    def checked(covariances: Any, counts: Any, sizes: dict[str, int]) -> "Classes":
        """From a user's arguments. `sizes` holds the dimension that each other argument implies."""
        if not hasattr(counts, "__len__") or not len(counts):
            raise TypeError("counts must be a sequence with the number of samples in each class")
        counts = [arguments.integer("counts", n, least=1) for n in counts]
        if not hasattr(covariances, "__len__") or len(covariances) != len(counts):
            raise ValueError(f"covariances must be a sequence of {len(counts)}, one for each of counts")
        checked = [covariance(f"covariances[{a}]", x) for a, x in enumerate(covariances)]
        sizes = sizes | {f"covariances[{a}]": len(x) for a, x in enumerate(checked) if x.ndim}
        return Classes(checked, counts, dimension(sizes), grain=max(map(resolution, covariances)))

    def system(self, ar: Arithmetic) -> System:
        return self._systems.fetch(ar, lambda: self._build(ar))

    def working(self, ar: Arithmetic) -> list[Array]:
        """The covariances as matrices or diagonals of working numbers."""
        return [ar.number(x if x.ndim else np.broadcast_to(x, self.p)) for x in self.covariances]

    def _build(self, ar: Arithmetic) -> System:
        system: System
        if all(x.ndim < 2 for x in self.covariances):
            system = self._diagonal(np.array([np.broadcast_to(x, self.p) for x in self.covariances]), ar)
        else:
            system = self.one_matrix(ar) if len(self.covariances) == 1 else self._several_matrices(ar)
        if ar is not FLOAT64:
            system.sketch = self.system(FLOAT64)
        return system

    def _diagonal(self, table: Array, ar: Arithmetic) -> Diagonal:
        """Equal columns of the table of eigenvalues are merged, and the rest sorted."""
        if table.dtype == object:
            order = np.array(sorted(range(self.p), key=lambda i: tuple(table[:, i])))
        else:
            order = np.lexsort(table)
        excess, table = self._rank((table != 0).any(axis=0)) / self.n - 1, table[:, order]
        fresh, groups = np.append(True, (table[:, 1:] != table[:, :-1]).any(axis=0)), np.empty(self.p, int)
        groups[order] = np.cumsum(fresh) - 1
        weights = ar.number(np.ones(self.p) if self.weights is None else self.weights[order])
        weights = np.add.reduceat(weights, np.flatnonzero(fresh))
        weights = ar.mid(weights * (ar.number(self.p / self.n) / weights.sum()))
        shares = ar.number(np.array([count / self.n for count in self.counts]))
        return Diagonal(ar.number(table[:, fresh]), weights, shares, ar.number(excess), ar, groups)

    def _rank(self, positive: Array) -> Fraction:
        """The weight of some dimensions. It is exact, since it decides whether there is a hard edge."""
        if self.weights is None or positive.all():
            return Fraction(int(positive.sum()))
        return self.p * Fraction(sum(map(Fraction, self.weights[positive])), sum(map(Fraction, self.weights)))

    def _significant(self, spectra: Array) -> Array:
        """Rows of eigenvalues, with those that the covariances' own rounding could explain set to 0."""
        return spectra * (spectra > spectra.max(axis=-1, keepdims=True) * self.floor).astype(int)

    def one_matrix(self, ar: Arithmetic) -> System:
        return self.diagonalised(self.covariances[0], ar)

    def diagonalised(self, matrix: Array, ar: Arithmetic) -> System:
        """One class, whose covariance is taken to be exact."""
        if ar.digits > 45:  # No longer a matter of guard digits.
            require_small(self.p, MAX_PRECISE_SINGLE, ar)
        spectrum = decompose(matrix, ar if self.p <= MAX_PRECISE_SINGLE else FLOAT64)
        system = self._diagonal(ar.mid(self._significant(spectrum.eigenvalues(ar)[None])), ar)
        system.basis, system.drift = spectrum.vectors[0], ar.number(spectrum.ar.eps)
        system.blur = ar.number(spectrum.blur.max(keepdims=True))
        return system

    def _several_matrices(self, ar: Arithmetic) -> System:
        """In the eigenbasis of a combination, which makes them all diagonal if they commute."""
        require_small(self.p, MAX_PRECISE, ar)
        given = self.working(ar)
        # Irrational coefficients, so that no two joint eigenspaces merge by accident.
        blend = sum(_square(_unit(x, ar)) * (a + 2) ** 0.37 for a, x in enumerate(given))
        basis = eigh(blend, ar)[1][:, ::-1].copy()
        rotated = _rotate(given, basis, ar)
        if 0 < _off_diagonal(rotated, ar) < np.sqrt(ar.eps):
            basis = _sharpen(basis, rotated, ar)
            rotated = _rotate(given, basis, ar)
        table = ar.mid(self._significant(np.array([x.diagonal() for x in rotated])))
        system: System = (sketch := self._diagonal(table, ar))
        if _off_diagonal(rotated, ar) > ar.eps * (10 + self.p**0.5):
            # Drop the common null space, and make the smallest class diagonal.
            r, smallest = np.flatnonzero((table > 0).any(axis=0))[-1] + 1, np.argmin(table.sum(axis=1))
            values, turn = eigh(rotated[smallest][:r, :r], ar)
            kept = _rotate([x[:r, :r] for a, x in enumerate(rotated) if a != smallest], turn, ar)
            spectra = [values.astype(float), *(np.linalg.eigvalsh(x.astype(float)) for x in kept)]
            kept.insert(smallest, np.maximum(values, ar.number(0)))
            system = Dense(kept, sketch, self._significant(np.array(spectra)), int(self.n))
            basis[:, :r] = ar.mid(ar.matmul(basis[:, :r], turn))
        system.basis, system.drift, system.blur = basis, ar.eps, table.max(axis=1) * ar.eps
        return system

    @cached_property
    def roots(self) -> list[Array]:
        """Square roots of the covariances, for drawing samples as rows: `times(normal, root)`."""

        def root(x: Array) -> Array:
            if x.ndim < 2:
                return np.sqrt(np.broadcast_to(x, self.p))
            values, vectors = np.linalg.eigh(x)
            return (vectors * np.sqrt(abs(self._significant(values)))).T

        return [root(np.asarray(x, dtype=float)) for x in self.covariances]

    def draw(self, rng: np.random.Generator) -> Array:
        """Centred samples as rows, class after class."""
        blocks = zip(self.counts, self.roots, strict=True)
        return np.vstack([times(rng.standard_normal((round(count), self.p)), root) for count, root in blocks])


def require_small(p: int, most: int, ar: Arithmetic) -> None:
    """Refuse work on large matrices beyond float64, which would take hours."""
    if ar is not FLOAT64 and p > most:
        raise LimitedPrecision(f"These dense matrices are limited to float64 above {most} rows. Loosen rtol.")


def dimension(sizes: dict[str, int]) -> int:
    """The one dimension on which several arguments must agree."""
    if not sizes:
        raise ValueError("p is needed when every covariance is a scalar and there are no means")
    if len(set(sizes.values())) > 1:
        raise ValueError(
            f"the dimensions disagree: {', '.join(f'{name} has {p}' for name, p in sizes.items())}"
        )
    return next(iter(sizes.values()))


def _square(x: Array) -> Array:
    return x if x.ndim == 2 else np.eye(len(x), dtype=int) * x


def _unit(x: Array, ar: Arithmetic) -> Array:
    return x / (ar.abs(x).max() + ar.tiny)


def _rotate(matrices: Sequence[Array], basis: Array, ar: Arithmetic) -> list[Array]:
    rotated = (ar.matmul(times(basis.T, x), basis) for x in matrices)
    return [ar.mid((x + x.T) / 2) for x in rotated]


def _off_diagonal(matrices: Sequence[Array], ar: Arithmetic) -> Array:
    return max(ar.abs(_unit(x, ar)[np.triu_indices(len(x), 1)]).max() for x in matrices)


def _sharpen(basis: Array, rotated: Sequence[Array], ar: Arithmetic) -> Array:
    """One joint Jacobi step, for eigenvectors that a close pair in the combination has left mixed."""
    scaled = [_unit(x, ar) for x in rotated]
    gaps = [x.diagonal() - x.diagonal()[:, None] for x in scaled]
    angles = sum(x * gap for x, gap in zip(scaled, gaps, strict=True)) / (
        sum(gap * gap for gap in gaps) + np.sqrt(ar.eps)
    )
    return ar.mid(basis + basis @ np.where(ar.abs(angles) < np.sqrt(ar.eps), angles, ar.number(0)))
