"""One actual matrix, behind the same calls as the laws that model it."""

from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from typing import Any

import numpy as np

from contour.numerics import arguments
from contour.numerics.arguments import Real
from contour.numerics.arithmetic import FLOAT64, Arithmetic, Array, arithmetic_of
from contour.numerics.precision import Breakdown, Estimate, Goal, LimitedPrecision, Settings, brief
from contour.quadrature.paths import Path
from stieltjes.laws.atomic import AtomicMeasure, rounding_within, snapped, within
from stieltjes.laws.lanczos import Lanczos
from stieltjes.laws.protocol import DeterministicEquivalent, at_points
from stieltjes.matrices.eigen import Spectrum, norm
from stieltjes.matrices.forms import Bilinear, Form, Trace, check_size
from stieltjes.matrices.operators import is_operator, symmetric_operator
from stieltjes.matrices.spectra import Spectra
from stieltjes.matrices.validation import resolution, symmetric
from stieltjes.measures.routes import Integrand, Limits

Attempt = Callable[[AtomicMeasure], Estimate]


class Empirical(DeterministicEquivalent):
    """The spectrum of a real symmetric matrix A: dense, sparse or a SciPy LinearOperator.

    A dense matrix is diagonalised once. Its entries count as exact, so the null eigenvalues of a computed
    covariance are near ±1e-17: `over=` leaves them out, and they count as 0 if f is undefined below 0.
    For the other kinds, aᵀf(A)b comes from Lanczos's method, and a large one's trace from
    `functional(f, law, probes=..., rng=...)`.

    >>> from stieltjes import functional
    >>> law = Empirical([[2, 1], [1, 2]])
    >>> law.atoms()
    [(1.0, 0.5), (3.0, 0.5)]
    >>> print(f"{functional(lambda z: 1 / z, law, [1, 0], [0, 1]).value:.10f}")
    -0.3333333333
    """

    def __init__(self, A: Any) -> None:
        self._lanczos = Lanczos(symmetric_operator("A", A)) if is_operator(A) else None
        self._matrix = self._lanczos.operator.matrix if self._lanczos else symmetric("A", A)
        self._spectra = Spectra(self._matrix, self._lanczos.operator.noise if self._lanczos else 0)
        self._grain = resolution(A)
        self.p: int = self._matrix.shape[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._matrix,), {"_grain": self._grain}  # Without what is cached.

    def __repr__(self) -> str:
        return f"Empirical({self.p} × {self.p} {type(self._matrix).__name__})"

    def measure(self, ar: Arithmetic, form: Form = None) -> AtomicMeasure:
        check_size(form, self.p)
        spectrum = self._spectra.at(ar)
        if form is None:
            mass, slack = np.full(self.p, ar.number(1) / self.p), ar.number(np.zeros(self.p))
        elif isinstance(form, Trace):
            mass, slack = (part / self.p for part in _diagonal(spectrum, form.matrix, ar))
        else:
            u, du = spectrum.coordinates(form.a, ar)
            v, dv = (u, du) if form.b is form.a else spectrum.coordinates(form.b, ar)
            mass, slack = u * v, ar.abs(u) * dv + (ar.abs(v) + dv) * du
        total = ar.number(1) if form is None else form.of_identity(ar)[0]
        return AtomicMeasure(ar, spectrum.eigenvalues(ar), mass, ar.number(spectrum.blur), slack, total)

    def _unrefined(self, form: Bilinear | None) -> AtomicMeasure:
        """The measure of a matrix near A, from LAPACK alone."""
        noise = self._spectra.backward_error
        if form is None:
            x, mass, total, leak = self._spectra.eigvalsh, np.full(self.p, 1 / self.p), 1.0, 0
        else:
            x, vectors = self._spectra.eigh
            u, v = FLOAT64.number([form.a, form.b]) @ vectors
            mass, total, leak = (
                u * v,
                form.of_identity(FLOAT64)[0],
                noise * norm(u, FLOAT64) * norm(v, FLOAT64),
            )
        blur = np.full(self.p, noise * abs(x).max())
        return AtomicMeasure(FLOAT64, x, mass, blur, np.full(self.p, leak / self.p), total, leak)

    def _cheapest(self, attempt: Attempt, form: Form, goal: Goal, ends: Limits = (None, None)) -> Estimate:
        """LAPACK's measure serves if it meets the goal, and has no point too near one of the `ends`."""
        check_size(form, self.p)
        if self._spectra.try_lapack(goal.ar) and not isinstance(form, Trace):
            x, _, blur, _ = (rough := self._unrefined(form)).atoms()
            if all(end is None or np.all(abs(x - end) > blur) for end in ends):
                with suppress(Breakdown):
                    found = attempt(rough)
                    if np.all(np.isfinite(found.error) & (found.error <= goal.allowed(found.value))):
                        return found
        return attempt(self.measure(goal.ar, form))

    def integral(
        self, f: Integrand, form: Form, goal: Goal, method: str = "auto", path: Path | None = None
    ) -> Estimate:
        """The cheapest of Lanczos's rule, LAPACK's eigenvalues and refined ones that is good enough for f."""
        check_size(form, self.p)
        if self._lanczos and isinstance(form, Bilinear) and goal.ar is FLOAT64:
            found = self._lanczos.integral(f, form, goal, method, path)
            if not found.trouble or self._spectra.too_large:
                return found
        try:
            found = self._cheapest(lambda mu: mu.integral(f, goal, method, path), form, goal, f.over)
        except Breakdown:
            measure = self.measure(goal.ar, form)
            # f may be a root, undefined at the null eigenvalues that rounding made negative.
            noise = measure.bounds[1] * (self._grain * (10 + self.p**0.5))
            if not -noise <= measure.bounds[0] < 0:
                raise
            found = measure.with_null_space(noise).integral(f, goal, method, path)
        if goal.ar is not FLOAT64 and self._spectra.at(goal.ar).ar is FLOAT64:
            limit = f"A matrix with {self.p} rows is too large to diagonalise to the digits that this needs."
            return found._replace(trouble=f"{limit} Loosen rtol, or pass atol if the value may be zero.")
        return found

    def two_point(self, f: Integrand, g: Integrand, B: Array, form: Bilinear | None, goal: Goal) -> Estimate:
        """One attempt at aᵀf(A)Bg(A)b, or at tr f(A)Bg(A)/p. The value has f's leading axes, then g's."""
        ar = goal.ar
        check_size(form, self.p)
        if len(B) != self.p:
            raise ValueError(f"B must have the law's dimension {self.p}, not {len(B)}")
        spectrum = self._spectra.at(ar)
        if (spectrum.ar is FLOAT64) != (ar is FLOAT64):
            raise LimitedPrecision(f"two_point is limited to float64 for a matrix with {self.p} rows.")
        (F, dF, first), (G, dG, second) = (_at_eigenvalues(h, spectrum, ar) for h in (f, g))
        if form is None:
            mass, slack = (part / self.p for part in _diagonal(spectrum, B, ar))
            value = ar.matmul(F * mass, G.T)
            error = ar.matmul(dF * ar.abs(mass) + ar.abs(F) * slack, ar.abs(G).T)
            error += ar.matmul((ar.abs(F) + dF) * ar.abs(mass), dG.T)
        else:
            (x, dx), (y, dy) = _applied(F, dF, form.a, spectrum, ar), _applied(G, dG, form.b, spectrum, ar)
            B = ar.number(B)
            xB, By = (x * B, y * B) if B.ndim == 1 else (ar.matmul(x, B), ar.matmul(y, B.T))
            value = ar.matmul(xB, y.T)
            error = np.outer(dx, norm(By, ar) + norm(B.ravel(), ar) * dy) + np.outer(norm(xB, ar), dy)
        value, error = (ar.mid(part).reshape(first + second)[()] for part in (ar.narrow(value), error))
        return Estimate(value, error, 2 * self.p)

    def _transform_at(self, z: Array, form: Form, goal: Goal) -> Estimate:
        if not (self._lanczos and form):
            return self._cheapest(lambda mu: Estimate(*mu.transform(z)), form, goal)
        z = goal.ar.narrow(z)[:, None]
        return self.integral(
            Integrand(lambda x: [1 / (x - arithmetic_of(x).number(z))]), form, goal, "residues"
        )

    def pdf(self, x: Any, *, rtol: Real = None, atol: Real = 0, digits: int | None = None) -> Any:
        raise TypeError("Empirical has no density, only eigenvalues: use atoms() or cdf(x)")

    def support(
        self, *, rtol: Real = None, atol: Real = 0, digits: int | None = None
    ) -> list[tuple[Any, Any]]:
        """Nothing, since there is no continuous part."""
        Settings.of(rtol, atol, digits)
        return []

    def atoms(self, *, rtol: Real = None, atol: Real = 0, digits: int | None = None) -> list[tuple[Any, Any]]:
        """The distinct eigenvalues with their shares. In float64, `atol` defaults to about 1e-19·‖A‖."""
        return super().atoms(rtol=rtol, atol=self._floor(atol, digits), digits=digits)

    def cdf(self, x: Any, *, rtol: Real = None, atol: Real = 0, digits: int | None = None) -> Any:
        """The share of the eigenvalues that are at most x, or cannot be told from x."""

        def compute(x: Array, goal: Goal) -> tuple[Array, Array]:
            ar, x = goal.ar, goal.ar.number(x)
            if self._spectra.try_lapack(ar):
                values = self._spectra.eigvalsh
                doubt = self._spectra.backward_error * abs(values).max()
                fewest, most = np.searchsorted(values, [x - doubt, x + doubt], side="right")
                if np.array_equal(fewest, most):
                    return most / self.p, np.zeros(len(x))
            spectrum = self._spectra.at(ar)
            values, blur = spectrum.eigenvalues(ar), ar.number(spectrum.blur)
            least = np.sort(ar.mid(np.where(blur > 0, values - blur - ar.abs(values) * (2 * ar.eps), values)))
            share = ar.number(np.searchsorted(least, x, side="right")) / self.p
            return share, share * ar.eps

        return at_points(compute, arguments.array("x", x, infinite=True), x, rtol, atol, digits)

    def ppf(self, q: Any, *, rtol: Real = None, atol: Real = 0, digits: int | None = None) -> Any:
        """The least eigenvalue x with cdf(x) ≥ q, to the accuracy of `atoms`."""
        levels = arguments.array("q", q, least=0, most=1)

        def compute(q: Array, goal: Goal) -> tuple[Array, Array]:
            ar = goal.ar
            atoms = self.measure(ar).atoms()
            counts = np.cumsum(np.rint(FLOAT64.number(atoms.mass[0]) * self.p).astype(int))
            # A float q is compared with floats, so that 0.1 of 10 eigenvalues is one of them.
            shares = np.array([Fraction(count, self.p) for count in counts.tolist()], dtype=q.dtype)
            index = np.searchsorted(shares, q)
            return atoms.x[index], atoms.blur[index]

        return at_points(compute, levels, q, rtol, self._floor(atol, digits), digits)

    def _floor(self, atol: Real, digits: int | None) -> Real:
        return atol if atol != 0 or digits else 16 * self._spectra.refined.blur.max()

    def sample(self, p: int | None = None, rng: Any = None) -> Any:
        """The matrix itself, which is the only one that this law can give."""
        if p is not None and arguments.integer("p", p) != self.p:
            raise ValueError(f"p must be the matrix's own dimension {self.p}, not {p}")
        return self._matrix if hasattr(self._matrix, "matvec") else self._matrix.astype(float)


def _diagonal(spectrum: Spectrum, B: Array, ar: Arithmetic) -> tuple[Array, Array]:
    """vᵀBv for each eigenvector v, and its error."""
    own = ar if spectrum.ar is not FLOAT64 else FLOAT64
    V, B = spectrum.vectors[0], own.number(B)
    B = B if B.ndim == 1 else (B + B.T) / 2
    image, bound = (
        b[:, None] * v if b.ndim == 1 else own.matmul(b, v) for b, v in ((B, V), (own.abs(B), own.abs(V)))
    )
    terms = np.ascontiguousarray((V * image).T)  # NumPy sums pairwise only along rows.
    error = (own.abs(V) * bound).sum(axis=0) * (4 * own.eps) + 2 * spectrum.drift * norm(image.T, own)
    return ar.number(own.mid(terms.sum(axis=1))), ar.number(error)


def _at_eigenvalues(f: Integrand, spectrum: Spectrum, ar: Arithmetic) -> tuple[Array, Array, tuple[int, ...]]:
    """f and its error, with a row for each integrand, and the shape that the rows came from."""
    x, blur = snapped(spectrum.eigenvalues(ar), spectrum.blur, ar)
    blur, kept = blur + ar.abs(x) * ar.eps, within(x, f)
    shaped: Array = np.where(kept, f.values(x)[0], ar.number(0))
    values = shaped.reshape(-1, len(x))
    if not (finite := ar.finite(values).all(axis=0)).all():
        raise Breakdown(f"f or g is not finite at the eigenvalue {brief(x[finite.argmin()])}.")
    sides = (f.values(ar.mid(x + step))[0].reshape(values.shape) for step in (blur, -blur))
    up, down = (ar.abs(np.where(ar.finite(side), side - values, values)) for side in sides)
    error = np.maximum(up, down) + ar.abs(values) * (4 * ar.eps) + rounding_within(f, x, ar)
    return values, np.where(kept, error, ar.number(0)), shaped.shape[:-1]


def _applied(F: Array, dF: Array, a: Array, spectrum: Spectrum, ar: Arithmetic) -> tuple[Array, Array]:
    """The vectors f(A)a as rows, and the norms of their errors."""
    w, dw = spectrum.coordinates(a, ar)
    error = norm((dF + ar.abs(F) * (2 * ar.eps)) * ar.abs(w), ar)
    # The errors in the eigenvectors cannot all lie along a, so together they count as much as the largest.
    return ar.matmul(F * w, spectrum.vectors[0].T), error + 2 * (ar.abs(F) * dw).max(axis=1)
