"""Two Gaussian classes with identity covariance: Liao and Couillet (2018).

With s = ‖μ‖², m the Marčenko–Pastur transform and ν the probability measure whose transform is
m/(1 + (s + c)m), the scores of the class +μ have

    test mean       s ∫ gain dν
    test variance   (s + c) ∫ gain² dν + σ² ∫ decay² dMP
    train mean      (s + c) ∫ gain dν
    train variance  (s + c) ∫ x gain² dν + σ² ∫ x decay² dMP − (train mean)².
"""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from contour.numerics.arguments import Parameters, Real, exact, store
from contour.numerics.arithmetic import Arithmetic, Array
from contour.numerics.precision import Goal
from contour.quadrature.band import Band, Position, band
from stieltjes.laws.marchenko_pastur import MarchenkoPasturMeasure
from stieltjes.laws.protocol import sample_shape
from stieltjes.learning.fields import Field, Fields, mirrored_classification, nonnegative
from stieltjes.learning.problem import Instance, Problem, Training
from stieltjes.learning.scores import score_classes
from stieltjes.learning.sizes import check_draw
from stieltjes.measures.measure import Atoms, Measure
from stieltjes.measures.routes import Integrand, spectral_integral


@dataclass(frozen=True, init=False, repr=False)
class Isotropic(Parameters, Problem):
    """Equal classes N(−μ, I) and N(+μ, I), with labels −1 and +1.

    Args:
        c: The dimension p over the number of samples n.
        snr: ‖μ‖².
        sigma2: The initial weights are independent, with variance sigma2/p.
    """

    c: Fraction
    snr: Fraction
    sigma2: Fraction

    default_rtol = Fraction(1, 10**12)

    def __init__(self, c: Real, snr: Real, sigma2: Real = 0) -> None:
        store(
            self,
            c=exact("c", c, above=0),
            snr=exact("snr", snr, least=0),
            sigma2=exact("sigma2", sigma2, least=0),
        )

    @property
    def top(self) -> float:
        c, s = float(self.c), float(self.snr)
        return 1 + c + s + c / s if s * s > c else float((1 + c**0.5) ** 2)

    @property
    def _first_inverse_moment(self) -> Fraction:
        """∫ dν/x."""
        return 1 / (self.snr + max(self.c, Fraction(1)))

    def fields(self, training: Training, goal: Goal) -> Fields:
        ar = goal.ar
        found = self._limit(ar) if training.ridgeless_limit else self._integrals(training, goal)
        s, total, sigma2 = ar.number(self.snr), ar.number(self.snr + self.c), ar.number(self.sigma2)
        # Values and then errors, each for the test and then the training scores.
        mean, square = found[:, :2] * np.array([[s], [total]]), found[:, 2:4] * total
        if self.sigma2:
            square += found[:, 4:] * sigma2
        if training.ridgeless_limit and self.c == 1:
            square[:, 0, 0] = ar.number([np.inf, 0])
        (fit, doubt), (energy, error) = mean[:, 1:], square[:, 1:]
        moments = {
            "test_mean": Field(*mean[:, :1]),
            "test_variance": Field(*square[:, :1]),
            "train_mean": Field(fit, doubt),
            "train_variance": nonnegative(
                Field(energy - fit * fit, error + 2 * ar.abs(fit) * doubt, energy), ar
            ),
        }
        return mirrored_classification(moments, ar.number(training.threshold), ar)

    def _integrals(self, training: Training, goal: Goal) -> Array:
        """The integrals above in the order of the rows of `_Measures`, stacked on their errors."""
        ar, measure, method = goal.ar, _Measures(self, goal.ar), training.optimizer

        def values(z: Array) -> list[Array]:
            decay, gain = training.filters(z, ar)
            square = gain * z
            square *= gain
            return [gain, square, np.multiply(decay, decay, out=decay)] if self.sigma2 else [gain, square]

        # The terms in decay² become astronomically small, and matter only beside those in gain², whose
        # rough size at the top of the spectrum is enough to know.
        rtol, atol = goal.rtol / 5, np.full((len(measure.mass), len(training.t)), goal.atol / 5)
        if self.sigma2:
            time = ar.number(np.minimum(training.t, 1e300)) * ar.number(exact("rate", method.rate))
            gain = time / (1 + time * (measure.bounds[1] + ar.number(exact("ridge", method.ridge))))
            atol[4:] += gain * gain * (rtol * measure.total / ar.number(self.sigma2))
        f = Integrand(values, training.domain(ar), proven=training.proven, share=2)
        value, error, *_ = spectral_integral(f, measure, Goal(ar, rtol, atol), training.method)
        # A decay is good to rounding beside 1, not beside itself, which a large sigma2 brings out.
        error[4:] += (6 * np.sqrt(ar.abs(value[4:])) + 8 * ar.eps) * ar.eps
        return np.array([value, error])

    def _limit(self, ar: Arithmetic) -> Array:
        """The same at t = inf, where gain = 1/x and decay marks the null space: ν's transform at 0."""
        c, s, first = self.c, self.snr, self._first_inverse_moment
        second = 0 if c == 1 else first * (1 - s * first) / abs(1 - c)  # Infinite at c = 1.
        value = ar.number([first, first, second, first, max(1 - 1 / c, 0), 0])[:, None]
        return np.array([value, value * (4 * ar.eps)])

    def draw(self, rng: np.random.Generator, p: int | None) -> Instance:
        p, n = sample_shape(p, self.c)
        if n < 2:
            raise ValueError(f"p={p} leaves fewer than 2 samples at this c")
        check_draw(n, p)
        classes, labels = np.arange(n) * 2 // n, np.array([-1.0, 1.0])
        means = np.outer(labels, np.eye(1, p) * float(self.snr) ** 0.5)
        X = rng.standard_normal((n, p)) + means[classes]
        start = rng.standard_normal(p) * (float(self.sigma2) / p) ** 0.5

        def score(w: Array, threshold: float) -> dict[str, Array]:
            variance = np.sum(w * w, axis=1, keepdims=True) * [1, 1]
            return score_classes(w @ means.T, variance, w @ X.T, classes, labels, threshold)

        return Instance(X, labels[classes], start, score)


class _Measures(Measure):
    """A pair for each filter, to give a test and a training moment: ν and ν, ν/x and ν, MP and x·MP.

    The last pair serves only a random start. ∫ gain² dν is taken as ∫ x·gain² dν/x, because near 0 a
    path would meet gain² at the size of t².
    """

    def __init__(self, problem: Isotropic, ar: Arithmetic) -> None:
        c, s = problem.c, problem.snr
        self.ar, self.law = ar, MarchenkoPasturMeasure(c, 1, ar)
        self.rows = 6 if problem.sigma2 else 4
        self.s, self.total, excess = ar.number(s), ar.number(s + c), ar.number(s * s - c)
        # ν has a pole at 1 + c + s + c/s. It is an atom if s² > c, and lies on the other sheet otherwise.
        self.gap = (excess / (self.s + np.sqrt(self.law.c))) ** 2
        self.bulk = band(*self.law.bulk[:3], self.gap / self.s if s else None)
        self.spike = (self.bulk.hi + self.bulk.right, excess / self.s**2) if excess > 0 else None
        self.bounds = (self.law.bounds[0], self.spike[0] if self.spike else self.bulk.hi)
        self.mass = self.variation = ar.number([1] * self.rows)
        self.mass[2] = ar.number(problem._first_inverse_moment)

    def bands(self) -> list[Band]:
        return [self.bulk]

    def atoms(self) -> Atoms:
        columns = [[0, 0, 0, 0, 0, -self.law.defect / self.law.c, 0]] if self.law.singular else []
        if self.spike:
            x, mass = self.spike
            columns.append([x, mass, mass, mass / x, mass, 0, 0])
        table = self.ar.number(columns).reshape(-1, 7).T
        return Atoms(table[0], table[1 : 1 + self.rows], table[0] * (4 * self.ar.eps))

    def density(self, at: Position) -> tuple[Array, Array]:
        root = np.sqrt(at.above * at.below) / (2 * self.ar.pi)
        nu, flat = root / (at.below * self.s + self.gap), root / self.law.c
        return np.array([nu, nu, nu / at.x, nu, flat / at.x, flat][: self.rows]), 0

    def transform(self, z: Array) -> tuple[Array, Array]:
        ar, c, ((m,), (error,)) = self.ar, self.law.c, self.law.transform(z)
        error = error + ar.abs(m) * (4 * ar.eps)
        spiked, plain = 1 / (m * self.total + 1), 1 / (m * c + 1)
        nu, doubt = m * spiked, ar.abs(spiked) ** 2 * error
        # (ν(z) − ν(0))/z, in forms that do not cancel.
        if self.law.singular:
            inverse, inverse_doubt = spiked / (z * -self.total), doubt / ar.abs(z)
        else:
            inverse = nu / (plain * (1 + self.s))
            inverse_doubt = (doubt / ar.abs(plain) + ar.abs(nu) * (error * c)) / (1 + self.s)
        values = [nu, nu, inverse, nu, m, m * plain]
        errors = [doubt, doubt, inverse_doubt, doubt, error, ar.abs(plain) ** 2 * error]
        return np.array(values[: self.rows]), np.array(errors[: self.rows])
