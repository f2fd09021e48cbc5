"""Measures that consist of atoms alone, such as those of an actual matrix."""

import numpy as np

from contour.numerics.arithmetic import Arithmetic, Array, Multiprecision, Scalar
from contour.numerics.clearance import rows
from contour.numerics.precision import Estimate, Goal, LimitedPrecision
from contour.quadrature.band import Band
from contour.quadrature.paths import Path
from stieltjes.measures.measure import Atoms, Measure
from stieltjes.measures.routes import Integrand, spectral_integral

_CHUNK = 2**20
_CHECKED = 4096
"""Up to so many values of f are all computed again with more digits. Of more, a sample is."""


class AtomicMeasure(Measure):
    """Masses at points in any order. Points that cannot be told from each other, or from 0, coincide.

    `leak` is ε‖a‖‖b‖ for the measure of aᵀf(A + E)b with ‖E‖ = ε‖A‖. Such an E moves mass between the points,
    which changes an integral by up to leak·(max|f| + ‖A‖ times the steepest slope of f between two of them).
    """

    def __init__(
        self,
        ar: Arithmetic,
        x: Array,
        mass: Array,
        blur: Array,
        slack: Array,
        total: Scalar,
        leak: Scalar = 0,
    ) -> None:
        x, blur = snapped(x, blur, ar)
        order = np.argsort(x)
        x, mass, blur, slack = (part[order] for part in (x, mass, blur, slack))
        first = np.flatnonzero(np.append(True, np.diff(x) > blur[1:] + blur[:-1]))
        last = np.append(first[1:], len(x)) - 1
        middle = x[(first + last) // 2]
        blur = np.maximum.reduceat(blur, first) + (x[last] - x[first]) + ar.abs(middle) * ar.eps
        size, mass, slack = (ar.mid(np.add.reduceat(m, first))[None] for m in (ar.abs(mass), mass, slack))
        self.ar, self.bounds, self.leak = ar, (x[0], x[-1]), leak
        self.mass, self.variation = np.array([total]), (size + slack).sum(axis=1)
        self.points = Atoms(middle, mass, ar.mid(blur), slack + size * (2 * ar.eps))

    def with_null_space(self, noise: Scalar) -> "AtomicMeasure":
        """The same with the points up to `noise` at exactly 0."""
        x, mass, blur, slack = self.points
        x, blur = (np.where(x > noise, part, self.ar.number(0)) for part in (x, blur))
        return AtomicMeasure(self.ar, x, mass[0], blur, slack[0], self.mass[0])

    def bands(self) -> list[Band]:
        return []

    def atoms(self) -> Atoms:
        return self.points

    def transform(self, z: Array) -> tuple[Array, Array]:
        ar, (x, mass, blur, slack) = self.ar, self.points
        value, error = np.empty((1, len(z)), z.dtype), np.empty((1, len(z)), x.dtype)
        step = max(1, _CHUNK // len(x))
        for part in (slice(start, start + step) for start in range(0, len(z), step)):
            inverse = 1 / ar.mid(x - z[part, None])
            size = ar.abs(inverse)
            value[0, part] = (inverse * mass).sum(axis=1)
            error[0, part] = (size * (ar.abs(mass) * (size * blur + 4 * ar.eps) + slack)).sum(axis=1)
            if self.leak:
                error[0, part] += self._leaked(size, size * size)
        return ar.mid(value), ar.mid(error)

    def _leaked(self, sizes: Array, slopes: Array) -> Array:
        return self.leak * (sizes.max(axis=1) + max(map(abs, self.bounds)) * slopes.max(axis=1))

    def integral(self, f: Integrand, goal: Goal, method: str = "auto", path: Path | None = None) -> Estimate:
        return self.checked(spectral_integral(f, self, goal, method, path), f, goal)

    def checked(self, found: Estimate, f: Integrand, goal: Goal) -> Estimate:
        """An integral of f, with an error that also covers the leak and cancellation within f."""
        if found.path is not None:
            return found
        ar, (x, mass, blur, _) = self.ar, self.points
        if self.leak:
            ends = np.column_stack([x - blur, x + blur]).ravel()
            values = np.where(within(ends, f), rows(f.values(ends)), 0)
            leaked = self._leaked(abs(values), abs(np.diff(values) / np.diff(ends)))
            found = found._replace(error=found.error + leaked.reshape(found.error.shape))
        kept = within(x, f) & np.asarray(ar.abs(mass[0]) > 0, dtype=bool)
        x, mass, shape = x[kept], ar.abs(mass[0, kept]), found.value.shape
        if not len(x):
            return found
        if len(x) * found.value.size > _CHECKED:
            worst = rounding_within(f, _sample(x, ar), ar).max(axis=1).reshape(shape) * mass.sum()
            if np.all(worst <= goal.allowed(found.value) / 50):
                return found._replace(error=found.error + worst)
        return found._replace(error=found.error + (rounding_within(f, x, ar) @ mass).reshape(shape))


def snapped(x: Array, blur: Array, ar: Arithmetic) -> tuple[Array, Array]:
    """The points and their errors, with 0 for any whose sign is unknown, so that a root of it is real."""
    moved = np.where(ar.abs(x) <= blur, x, ar.number(0))
    return ar.mid(x - moved), ar.mid(blur + ar.abs(moved))


def within(x: Array, f: Integrand) -> Array:
    """Which of the points lie in the range of integration."""
    lo, hi = f.over
    return np.full(len(x), True) & (lo is None or x > lo) & (hi is None or x < hi)


def _sample(x: Array, ar: Arithmetic) -> Array:
    """Points spread evenly by rank and by order of magnitude."""
    size = ar.log10(x)
    levels = np.linspace(max(size.min(), size.max() - 2 * ar.digits), size.max(), 12)
    ranks = np.linspace(0, len(x) - 1, 8).astype(int)
    return x[np.unique([*ranks, *abs(size - levels[:, None]).argmin(axis=1)])]


def rounding_within(f: Integrand, x: Array, ar: Arithmetic) -> Array:
    """What f loses at x beyond its last few bits, with a row for each integrand.

    Along a band such losses show as noise, but at an atom only more digits reveal them: (1 − exp(−x))/x is
    a smooth 0 near the rounded null eigenvalues of a singular matrix.
    """
    rough, fine = rows(f.values(x)), Multiprecision(3 * ar.bits)
    try:
        with fine.active():
            exact = rows(f.values(fine.number(x)))
    except LimitedPrecision:  # Then f is what it is in float64.
        return ar.abs(rough) * 0
    loss = ar.abs(ar.number(exact) - rough)
    return np.where(ar.finite(loss) & (loss > ar.abs(rough) * (16 * ar.eps)), loss, ar.number(0))
