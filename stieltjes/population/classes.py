"""The covariances and sizes of some classes, as given, and their `System` at any precision."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from contour import arguments
from contour.arithmetic import FLOAT64, Arithmetic, Array
from stieltjes.matrices import covariance, require_small, resolution
from stieltjes.population.dense import Dense
from stieltjes.population.diagonal import Diagonal
from stieltjes.population.system import Recent, System, times


class Classes:
    """k centred Gaussian classes in dimension p.

    Args:
        covariances: Each a validated scalar, diagonal or matrix.
        counts: The number of samples in each class. They need not be whole.
        weights: For one diagonal, the relative multiplicity of each entry.
        grain: The relative rounding error in dense covariances. Eigenvalues within it are taken to be 0.
    """

    def __init__(
        self,
        covariances: Sequence[Array],
        counts: Sequence[Any],
        p: int,
        weights: Array = None,
        grain: float = 2.0**-52,
    ) -> None:
        self.covariances, self.counts, self.p, self.weights, self.grain = (
            covariances,
            counts,
            p,
            weights,
            grain,
        )
        self.n = Fraction(sum(counts))
        self._systems = Recent(3)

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
        if self._systems.get(ar) is None:
            dense = any(x.ndim == 2 for x in self.covariances)
            system = self._from_matrices(ar) if dense else self._diagonal(self._table(), ar)
            if ar is not FLOAT64:
                system.sketch = self.system(FLOAT64)
            self._systems.put(ar, system)
        return self._systems.get(ar)  # type: ignore[no-any-return]

    def working(self, ar: Arithmetic) -> list[Array]:
        """The covariances as matrices or diagonals of working numbers."""
        return [ar.number(x if x.ndim else np.broadcast_to(x, self.p)) for x in self.covariances]

    def _table(self) -> Array:
        return np.array([np.broadcast_to(x, self.p) for x in self.covariances])

    def _shares(self, ar: Arithmetic) -> Array:
        return ar.number(np.array([count / self.n for count in self.counts]))

    def _diagonal(self, table: Array, ar: Arithmetic) -> Diagonal:
        """Equal columns of the table of eigenvalues are merged, and the rest sorted."""
        order = (
            np.lexsort(table)
            if table.dtype != object
            else sorted(range(self.p), key=lambda i: tuple(table[:, i]))
        )
        table, groups = table[:, order], np.empty(self.p, int)
        fresh = np.append(True, (table[:, 1:] != table[:, :-1]).any(axis=0))
        groups[order] = np.cumsum(fresh) - 1
        weights = np.add.reduceat(
            ar.number(np.ones(self.p) if self.weights is None else self.weights[order]), np.flatnonzero(fresh)
        )
        values, weights = (
            ar.number(table[:, fresh]),
            ar.mid(weights * (ar.number(self.p / self.n) / weights.sum())),
        )
        return Diagonal(values, weights, self._shares(ar), ar, groups)

    def _from_matrices(self, ar: Arithmetic) -> System:
        require_small(self.p, ar)
        given = self.working(ar)
        matrices = [x if x.ndim == 2 else np.eye(self.p, dtype=int) * x for x in given]
        norms = [ar.abs(x).max() + ar.tiny for x in matrices]
        # Irrational coefficients, so that no two joint eigenspaces merge by accident.
        values, basis = ar.eigh(
            sum(x * ((a + 2) ** 0.37 / norm) for a, (x, norm) in enumerate(zip(matrices, norms, strict=True)))
        )
        values, basis = values[::-1], basis[:, ::-1].copy()
        rotated = (
            [np.eye(self.p, dtype=int) * (values * norms[0] / 2**0.37)]
            if len(given) == 1
            else _rotate(given, basis, ar)
        )
        if 0 < _off_diagonal(rotated, ar) < np.sqrt(ar.eps):
            basis = _sharpen(basis, rotated, ar)
            rotated = _rotate(given, basis, ar)
        table = np.array([x.diagonal() for x in rotated])
        floor = table.max(axis=1, keepdims=True) * (self.grain * (10 + self.p**0.5))
        table = ar.mid(np.where(table > floor, table, ar.number(0)))
        system: System
        if _off_diagonal(rotated, ar) <= ar.eps * (10 + self.p**0.5):
            system = self._diagonal(table, ar)
        else:
            system, basis = self._dense(rotated, table, basis, ar)
        system.basis, system.blur = basis, table.max() * ar.eps
        return system

    def _dense(self, rotated: list[Array], table: Array, basis: Array, ar: Arithmetic) -> tuple[Dense, Array]:
        """Drops the common null space, and makes the smallest class diagonal."""
        r, n, shares = np.flatnonzero((table > 0).any(axis=0))[-1] + 1, ar.number(self.n), self._shares(ar)
        kept, smallest = [x[:r, :r] for x in rotated], np.argmin(table.sum(axis=1))
        values, turn = ar.eigh(kept[smallest])
        covariances = [
            np.maximum(values, ar.number(0)) if a == smallest else _rotate([x], turn, ar)[0]
            for a, x in enumerate(kept)
        ]
        spectra = np.array(
            [np.linalg.eigvalsh(x.astype(float)) if x.ndim == 2 else x.astype(float) for x in covariances]
        )
        positive = spectra > spectra.max(axis=1, keepdims=True) * (self.grain * (10 + self.p**0.5))
        lowest, pooled = (
            ar.number(spectra[positive].min()),
            sum(x * share for x, share in zip(kept, shares, strict=True)),
        )
        sketch = Diagonal(table, np.full(self.p, 1 / n), shares, ar)
        least = lowest if positive.all() and r == self.p else ar.number(0)
        system = Dense(
            covariances, sketch, n, (least, ar.number(np.linalg.eigvalsh(pooled.astype(float))[-1])), ar
        )
        system.lowest = lowest
        return system, np.hstack([ar.mid(basis[:, :r] @ turn), basis[:, r:]])

    def rank(self, system: Diagonal) -> Fraction:
        """The exact rank of a single covariance, which decides whether there is a hard edge."""
        positive = system.values[0, system.groups] > 0
        if self.weights is None or positive.all():
            return Fraction(int(positive.sum()))
        return self.p * Fraction(sum(map(Fraction, self.weights[positive])), sum(map(Fraction, self.weights)))

    def sampler(self) -> list[Array]:
        """Square roots of the covariances, for drawing samples as rows: `times(normal, root)`."""
        if self._systems.get("roots") is None:
            roots = []
            for x in (np.asarray(x, dtype=float) for x in self.covariances):
                values, vectors = np.linalg.eigh(x) if x.ndim == 2 else (np.broadcast_to(x, self.p), None)
                if vectors is not None:
                    values = np.where(values > values[-1] * self.grain * (10 + self.p**0.5), values, 0)
                roots.append(np.sqrt(values) if vectors is None else (vectors * np.sqrt(values)).T)
            self._systems.put("roots", roots, 0)
        return self._systems.get("roots")  # type: ignore[no-any-return]

    def draw(self, rng: np.random.Generator) -> Array:
        """Centred samples as rows, class after class."""
        blocks = zip(self.counts, self.sampler(), strict=True)
        return np.vstack([times(rng.standard_normal((round(count), self.p)), root) for count, root in blocks])


def dimension(sizes: dict[str, int]) -> int:
    """The one dimension on which several arguments must agree."""
    if not sizes:
        raise ValueError("p is needed when every covariance is a scalar and there are no means")
    if len(set(sizes.values())) > 1:
        raise ValueError(
            f"the dimensions disagree: {', '.join(f'{name} has {p}' for name, p in sizes.items())}"
        )
    return next(iter(sizes.values()))


def _rotate(matrices: Sequence[Array], basis: Array, ar: Arithmetic) -> list[Array]:
    rotated = (times(basis.T, x) @ basis for x in matrices)
    return [ar.mid((x + x.T) / 2) for x in rotated]


def _off_diagonal(matrices: Sequence[Array], ar: Arithmetic) -> Array:
    return max(ar.abs(np.triu(x, 1) * ar.number(1)).max() / (ar.abs(x).max() + ar.tiny) for x in matrices)


def _sharpen(basis: Array, rotated: Sequence[Array], ar: Arithmetic) -> Array:
    """One joint Jacobi step, for eigenvectors that a close pair in the combination has left mixed."""
    scaled = [x / (ar.abs(x).max() + ar.tiny) for x in rotated]
    gaps = [x.diagonal() - x.diagonal()[:, None] for x in scaled]
    angles = sum(x * gap for x, gap in zip(scaled, gaps, strict=True)) / (
        sum(gap * gap for gap in gaps) + np.sqrt(ar.eps)
    )
    return ar.mid(basis + basis @ np.where(ar.abs(angles) < np.sqrt(ar.eps), angles, ar.number(0)))
