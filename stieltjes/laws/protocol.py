"""The protocol behind every law, and the methods that follow from it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import mpmath
import numpy as np

from contour.numerics import arguments
from contour.numerics.arguments import Real
from contour.numerics.arithmetic import Arithmetic, Array
from contour.numerics.precision import Estimate, Goal, Settings, certify, pointwise
from contour.quadrature.paths import Path
from stieltjes.matrices.forms import Bilinear, Form, form_of
from stieltjes.measures import distribution
from stieltjes.measures.derived import DerivedMeasure
from stieltjes.measures.measure import Measure
from stieltjes.measures.routes import Integrand, spectral_integral

if TYPE_CHECKING:
    from contour.studies.trials import Subject

MAX_SAMPLE = 20_000
"""The largest dimension of a sampled matrix."""


class DeterministicEquivalent:
    """A deterministic stand-in Q̄(z) for the resolvent (S − zI)⁻¹ of a random matrix.

    To add a model, subclass this and write `transform` and `bounds`. The density, the support, the atoms and
    every functional follow. Write them with NumPy or mpmath, and they serve every precision.

    >>> class Semicircle(DeterministicEquivalent):
    ...     def transform(self, z):
    ...         return -2 / (z + np.sqrt(z - 2) * np.sqrt(z + 2))
    ...
    ...     def bounds(self):
    ...         return -2, 2
    >>> print(f"{Semicircle().pdf(0):.10f}")
    0.3183098862
    """

    def transform(self, z: Any) -> Any:
        """The Stieltjes transform ∫ dμ(x)/(x − z), at complex z with Im z ≥ 0."""
        raise TypeError(f"{type(self).__name__} must define transform(z)")

    def bounds(self) -> tuple[Real, Real]:
        """An interval that holds the spectrum. It need not be tight."""
        raise TypeError(f"{type(self).__name__} must define bounds()")

    def point_masses(self) -> list[tuple[Real, Real]]:
        """The location and mass of every atom. If there are none here, those in gaps are searched for."""
        return []

    def measure(self, ar: Arithmetic, form: Form = None) -> Measure:
        """The spectral measure of a form, in working numbers. The shipped laws override this one method."""
        if form is not None:
            raise TypeError(
                f"{type(self).__name__} has only a Stieltjes transform, so it gives no a, b or trace="
            )
        return DerivedMeasure(self.transform, self.bounds(), self.point_masses(), ar)

    def integral(
        self, f: Integrand, form: Form, goal: Goal, method: str = "auto", path: Path | None = None
    ) -> Estimate:
        """One attempt at ∫ f against the measure of a form. A law whose measure must suit f overrides it."""
        return spectral_integral(f, self.measure(goal.ar, form), goal, method, path)

    def two_point(self, f: Integrand, g: Integrand, B: Array, form: Bilinear | None, goal: Goal) -> Estimate:
        """One attempt at aᵀf(S)·B·g(S)b, or at the trace over p. The value has f's leading axes, then g's."""
        raise TypeError(f"{type(self).__name__} has no equivalent for a product of two resolvents")

    def stieltjes(self, z: Any, *, rtol: Real = None, atol: Real = 0, digits: int | None = None) -> Any:
        """tr Q̄(z)/p, for z of any shape. On the support it is the limit from above.

        An mpmath z sets the precision to mpmath's current one, unless `digits` is given.
        """
        return self._transform(None, z, rtol, atol, digits)

    def resolvent(
        self, z: Any, a: Any, b: Any = None, *, rtol: Real = None, atol: Real = 0, digits: int | None = None
    ) -> Any:
        """aᵀQ̄(z)b, for z of any shape. b defaults to a."""
        return self._transform(form_of(a, b), z, rtol, atol, digits)

    def _transform(self, form: Form, z: Any, rtol: Real, atol: Real, digits: int | None) -> Any:
        def compute(z: Array, goal: Goal) -> tuple[Array, Array]:
            ar, z = goal.ar, goal.ar.number(z)
            m, error, *_ = self._transform_at(ar.complex(z), form, goal)
            if not ar.finite(m).all():
                where = z[ar.finite(m[0]).argmin()]
                if any(where == x for part in self.measure(ar, form).parts() for x in part):
                    raise ValueError(
                        f"z must avoid {ar.export(where)}, where the Stieltjes transform is infinite"
                    )
            return m[0] if ar.is_complex(z) else ar.narrow(m[0]), error[0]

        return at_points(compute, arguments.array("z", z, real=False), z, rtol, atol, digits)

    def _transform_at(self, z: Array, form: Form, goal: Goal) -> Estimate:
        return Estimate(*self.measure(goal.ar, form).transform(z))

    def pdf(self, x: Any, *, rtol: Real = None, atol: Real = 0, digits: int | None = None) -> Any:
        """The density of the continuous part."""
        return self._describe(distribution.pdf, "x", x, rtol, atol, digits)

    def cdf(self, x: Any, *, rtol: Real = None, atol: Real = 0, digits: int | None = None) -> Any:
        """The mass up to and including x, atoms and all."""
        return self._describe(distribution.cdf, "x", x, rtol, atol, digits)

    def ppf(self, q: Any, *, rtol: Real = None, atol: Real = 0, digits: int | None = None) -> Any:
        """The least x with cdf(x) ≥ q, or the bottom of the spectrum for q = 0."""
        arguments.array("q", q, least=0, most=1)
        return self._describe(distribution.ppf, "q", q, rtol, atol, digits)

    def _describe(
        self,
        formula: Callable[[Measure, Array, Goal], tuple[Array, Array]],
        name: str,
        x: Any,
        *settings: Any,
    ) -> Any:
        points = arguments.array(name, x, infinite=True)
        return at_points(
            lambda x, goal: formula(self.measure(goal.ar), goal.ar.number(x), goal), points, x, *settings
        )

    def support(
        self, *, rtol: Real = None, atol: Real = 0, digits: int | None = None
    ) -> list[tuple[Any, Any]]:
        """The ends of each component of the continuous part, rising."""

        def compute(goal: Goal) -> Estimate:
            measure = self.measure(goal.ar)
            edges = np.array([(band.lo, band.hi) for band in measure.bands()]).reshape(-1, 2)
            return Estimate(edges, measure.edge_error(edges))

        return list(map(tuple, certify(compute, Settings.of(rtol, atol, digits)).value.tolist()))

    def atoms(self, *, rtol: Real = None, atol: Real = 0, digits: int | None = None) -> list[tuple[Any, Any]]:
        """The location and mass of each atom of the limiting distribution, rising."""

        def compute(goal: Goal) -> Estimate:
            atoms = self.measure(goal.ar).atoms()
            slack = (atoms.slack + atoms.mass * (4 * goal.ar.eps))[0]
            return Estimate(np.stack([atoms.x, atoms.mass[0]], axis=1), np.stack([atoms.blur, slack], axis=1))

        return list(map(tuple, certify(compute, Settings.of(rtol, atol, digits)).value.tolist()))

    def spikes(self, *, rtol: Real = None, atol: Real = 0, digits: int | None = None) -> list[Any]:
        """The isolated eigenvalues, which carry no mass in the limit."""
        Settings.of(rtol, atol, digits)
        return []

    def subject(self, f: Callable[[Any], Any], **form: Any) -> "Subject":
        """The functional of f as `contour.study` sees it."""
        from stieltjes.functionals.subject import subject_of  # It imports this module.

        return subject_of(f, self, **form)

    def sample(self, p: int | None = None, rng: Any = None) -> Any:
        """One random p × p matrix of the model."""
        raise TypeError(f"{type(self).__name__} has no random matrix to sample")


def at_points(
    compute: Callable[[Array, Goal], tuple[Array, Array]],
    points: Array,
    given: Any,
    rtol: Real,
    atol: Real,
    digits: int | None,
) -> Any:
    """Certified values at validated points. If the points were given as mpmath numbers, so are the values."""
    if digits is None and points.dtype == object:
        precise = any(isinstance(x, mpmath.mpf | mpmath.mpc) for x in np.asarray(given, dtype=object).flat)
        digits = mpmath.mp.dps if precise else None
    settings = Settings.of(rtol, atol, digits)
    if not points.size:
        return np.zeros(points.shape, object if digits else float)
    values = pointwise(lambda x, goal: Estimate(*compute(x, goal)), points.ravel(), settings).value
    return values.reshape(points.shape) if points.ndim else values.item()


def sample_shape(p: Any, c: Any) -> tuple[int, int]:
    """The dimension p and the number of samples nearest to p/c."""
    if p is None:
        raise ValueError("p is needed, because this law has no dimension of its own")
    p = arguments.integer("p", p, least=1, most=MAX_SAMPLE)
    return p, max(1, round(p / c))


def wishart_factor(p: int, n: int, rng: np.random.Generator) -> Array:
    """A matrix L with at most p columns for which LLᵀ has the law of XXᵀ, X being p × n standard normal."""
    if n <= p:
        return rng.standard_normal((p, n))
    factor = np.tril(rng.standard_normal((p, p)))  # Bartlett's decomposition.
    np.fill_diagonal(factor, np.sqrt(rng.chisquare(float(n) - np.arange(p))))
    return factor
