"""Sample covariance matrices of one or several Gaussian classes."""

from typing import Any

import numpy as np

from contour.numerics import arguments
from contour.numerics.arguments import Real, exact, show
from contour.numerics.arithmetic import Arithmetic, Array
from contour.numerics.precision import Estimate, Goal, Settings, certify
from stieltjes.laws.protocol import DeterministicEquivalent, at_points, sample_shape, wishart_factor
from stieltjes.matrices.forms import Bilinear, Form, Trace, check_size
from stieltjes.matrices.validation import covariance, resolution
from stieltjes.measures.routes import Integrand
from stieltjes.population import products
from stieltjes.population.classes import Classes
from stieltjes.population.spectrum import Spectrum, Weighted
from stieltjes.population.system import times

MAX_DRAW = 400_000_000
"""The most numbers in one sample of data."""


class Mixture(DeterministicEquivalent):
    """The spectrum of XXᵀ/n, where counts[a] of the n columns of X are from N(means[a], covariances[a]).

    The equivalent is that of Benaych-Georges and Couillet (2016). Means count in `resolvent`, aᵀf(S)b and
    `spikes`. Traces and the distribution are those of the limit, which means do not change.

    Args:
        covariances: Each a scalar, a diagonal or a matrix. They need not commute.
        means: Of shape (k, p).
        p: The dimension, if nothing else gives it.

    >>> law = Mixture([1, 1], [100, 100], means=[[2] + [0] * 99, [-2] + [0] * 99])
    >>> [round(x, 10) for x in law.spikes()]
    [5.625]
    """

    def __init__(self, covariances: Any, counts: Any, *, means: Any = None, p: int | None = None) -> None:
        sizes = {} if p is None else {"p": arguments.integer("p", p, least=1, most=10**8)}
        self.means: Array = None if means is None else arguments.array("means", means)
        if self.means is not None:
            if self.means.ndim != 2 or not self.means.size or len(self.means) != np.size(counts):
                raise ValueError(
                    f"means must have shape (k, p), with a row for each class, not {self.means.shape}"
                )
            sizes["means"] = self.means.shape[1]
        self.classes = Classes.checked(covariances, counts, sizes)

    def __repr__(self) -> str:
        return f"Mixture(p={self.classes.p}, counts={list(self.classes.counts)})"

    def measure(self, ar: Arithmetic, form: Form = None) -> Spectrum:
        self.check_form(form)
        return Spectrum(self.classes, ar) if form is None else Weighted(self.classes, ar, form, self.means)

    def two_point(self, f: Integrand, g: Integrand, B: Array, form: Bilinear | None, goal: Goal) -> Estimate:
        if len(B) != self.classes.p:
            raise ValueError(f"B must have the law's dimension {self.classes.p}, not {len(B)}")
        self.check_form(Trace(B))
        return products.two_point(f, g, self.measure(goal.ar, form), B, goal)

    def check_form(self, form: Form) -> None:
        if form is not None and self.classes.weights is not None:
            raise TypeError("a population with weights has no eigenvectors, so it gives no a, b, B or trace=")
        check_size(form, self.classes.p)

    def fixed_point(self, z: Any, *, rtol: Real = None, atol: Real = 0, digits: int | None = None) -> Any:
        """g_a(z) = tr(C_a Q̄(z))/n, with the classes on a first axis before those of z."""
        points = arguments.array("z", z, real=False)

        def component(a: int) -> Any:
            def compute(z: Array, goal: Goal) -> tuple[Array, Array]:
                ar = goal.ar
                z = ar.number(z)
                found = Spectrum(self.classes, ar).solution(ar.complex(z))
                g = np.where(ar.finite(found.m), found.g[:, a], found.m)
                return g if ar.is_complex(z) else ar.narrow(g), ar.abs(g) * found.error

            return at_points(compute, points, z, rtol, atol, digits)

        return np.array([component(a) for a in range(len(self.classes.counts))])

    def spikes(self, *, rtol: Real = None, atol: Real = 0, digits: int | None = None) -> list[Any]:
        """The isolated eigenvalues that the means create, rising."""

        def compute(goal: Goal) -> Estimate:
            spectrum = Spectrum(self.classes, goal.ar)
            return Estimate(*spectrum.spikes(spectrum.system.rotate(self.means.T)))

        settings = Settings.of(rtol, atol, digits)
        return [] if self.means is None else list(certify(compute, settings).value.tolist())

    def sample(self, p: int | None = None, rng: Any = None) -> Any:
        classes = self.classes
        if p not in (None, classes.p):
            raise ValueError(f"p must be the law's dimension {classes.p}, not {p}")
        _, n = sample_shape(classes.p, classes.p / classes.n)
        if n * classes.p > MAX_DRAW:
            raise ValueError(f"counts times p must be at most {MAX_DRAW:,} to draw a sample")
        rows = classes.draw(np.random.default_rng(rng))
        if self.means is not None:
            rows += np.repeat(self.means.astype(float), classes.counts, axis=0)
        return rows.T @ rows / n


class SampleCovariance(Mixture):
    """The spectrum of XXᵀ/n, for n = p/c samples with any covariance: the one-class `Mixture`.

    Args:
        population: The covariance's eigenvalues, or the matrix itself. It may be singular.
        weights: The share of each eigenvalue, equal by default. They are scaled to sum to 1.

    >>> [(round(lo, 3), round(hi, 3)) for lo, hi in SampleCovariance([1, 3, 7], c=0.1).support()]
    [(0.6, 1.285), (1.936, 3.999), (4.928, 9.984)]
    """

    def __init__(self, population: Any, c: Real, *, weights: Any = None) -> None:
        self.c, self.means = exact("c", c, above=0), None
        values = np.atleast_1d(covariance("population", population))
        p = len(values)
        if weights is not None:
            weights = arguments.array("weights", weights, least=0)
            if np.ndim(population) > 1 or weights.shape != values.shape:
                raise ValueError(f"weights must match a 1-D population, not have shape {weights.shape}")
            if not weights.any():
                raise ValueError("weights must not all be 0")
            values, weights = values[weights > 0], weights[weights > 0]
            p = len(values)
        self.classes = Classes([values], [p / self.c], p, weights, resolution(population))

    def __repr__(self) -> str:
        return f"SampleCovariance({self.classes.p} eigenvalues, c={show(self.c)})"

    def sample(self, p: int | None = None, rng: Any = None) -> Any:
        """One matrix. Eigenvalues are repeated in proportion to their weights to reach a given p."""
        classes, (root,) = self.classes, self.classes.roots
        p, n = sample_shape(classes.p if p is None and classes.weights is None else p, self.c)
        if root.ndim == 2 and p != classes.p:
            raise ValueError(f"p must be the population's dimension {classes.p}, not {p}")
        if root.ndim == 1:
            reach = np.cumsum(
                np.ones(len(root)) if classes.weights is None else classes.weights.astype(float)
            )
            root = root[np.searchsorted(reach, (np.arange(p) + 0.5) / p * reach[-1])]
        rows = times(wishart_factor(p, n, np.random.default_rng(rng)).T, root)
        return rows.T @ rows / n
