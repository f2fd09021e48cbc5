"""Least-squares classification of k Gaussian classes with any means and covariances."""

from fractions import Fraction
from typing import Any

import numpy as np

from contour.numerics import arguments
from contour.numerics.arguments import Real, exact
from contour.numerics.arithmetic import Arithmetic, Array
from contour.numerics.precision import Breakdown
from stieltjes.laws.mixture import Mixture
from stieltjes.learning.fields import Field, Fields, classification, nonnegative
from stieltjes.learning.problem import Instance, Training, fixed_dimension
from stieltjes.learning.problems.general import GeneralProblem, Kernels, Term
from stieltjes.learning.scores import score_classes
from stieltjes.learning.sizes import check_draw
from stieltjes.matrices.forms import vector
from stieltjes.population.classes import dimension
from stieltjes.population.means import Response, respond
from stieltjes.population.pairs import Pairs
from stieltjes.population.system import Solution, System, times


class GaussianMixture(GeneralProblem):
    """counts[a] samples from N(means[a], covariances[a]), with the target labels[a].

    Args:
        means: Of shape (k, p).
        covariances: Each a scalar, a diagonal or a matrix.
        labels: One number for each class. Two classes default to −1 and +1.
        sigma2: The initial weights are independent, with variance sigma2/p.
        w0: Given initial weights instead.

    >>> from stieltjes.learning import predict
    >>> mu = np.full(100, 0.2)
    >>> problem = GaussianMixture([-mu, mu], [1, np.linspace(0.5, 2, 100)], [80, 120])
    >>> predict(problem, [1, np.inf]).test_error.round(4)
    array([0.0481, 0.1016])
    """

    def __init__(
        self,
        means: Any,
        covariances: Any,
        counts: Any,
        *,
        labels: Any = None,
        sigma2: Real = 0,
        w0: Any = None,
    ) -> None:
        law = Mixture(covariances, counts, means=arguments.array("means", means))
        self.classes, self.means, k = law.classes, law.means, len(law.means)
        if labels is None and k != 2:
            raise ValueError(f"labels are needed for {k} classes")
        self.labels = vector("labels", (-1, 1) if labels is None else labels)
        if len(self.labels) != k:
            raise ValueError(
                f"labels must have one entry for each of the {k} classes, not {len(self.labels)}"
            )
        self.sigma2, self.w0 = exact("sigma2", sigma2, least=0), None if w0 is None else vector("w0", w0)
        if self.w0 is not None:
            dimension({"means": self.classes.p, "w0": len(self.w0)})
            if self.sigma2:
                raise ValueError("give either sigma2 or w0, not both")
        self.filters = ("gain", "decay") if self.sigma2 or self.w0 is not None else ("gain",)
        self.scale = float(max(self.labels**2)) or 1.0

    def __repr__(self) -> str:
        return f"{type(self).__name__}(p={self.classes.p}, counts={list(self.classes.counts)})"

    def response(self, system: System, at: Solution) -> Response:
        """To the labels, which the gain multiplies, and then to any given start, which the decay does."""
        ar, zero = system.ar, np.zeros(self.classes.p)
        starts = system.rotate(np.column_stack([zero] if self.w0 is None else [zero, self.w0]))
        labels = np.outer(ar.number(self.labels), [1, 0][: starts.shape[1]])
        return respond(system, at, system.rotate(self.means.T), starts, labels)

    def kernels(self, system: System, at: Solution) -> Kernels:
        (v, r, error), pairs = self.response(system, at), Pairs(system, at)
        given = list(enumerate(self.filters[: v.shape[2]]))
        means = v.transpose(2, 0, 1) @ system.rotate(self.means.T)
        variance = [
            Term(pairs.variances((v[..., i], v[..., j]), (r[..., i], r[..., j])) * (1 + j - i), f, g)
            for i, f in given
            for j, g in given[i:]
        ]
        if self.sigma2:
            variance.append(Term(pairs.start_variances() * system.ar.number(self.sigma2), "decay", "decay"))
        # A training sample pulls its own score towards its label, and shrinks the rest by 1 + g.
        moments = {
            "test_mean": [Term(means[i], f) for i, f in given],
            "test_variance": variance,
            "train_mean": [Term(means[i] + at.g * r[..., i] / system.shares, f) for i, f in given],
            "train_variance": [
                term._replace(kernel=term.kernel * (pairs.d / system.shares)) for term in variance
            ],
        }
        return Kernels(moments, error)

    def assemble(self, moments: Fields, training: Training, ar: Arithmetic) -> Fields:
        labels, threshold = ar.number(self.labels), ar.number(training.threshold)
        scaled = {}
        for stage in ("test", "train"):
            scaled[f"{stage}_mean"] = moments[f"{stage}_mean"]._replace(scale=self.scale**0.5)
            scaled[f"{stage}_variance"] = nonnegative(moments[f"{stage}_variance"], ar)._replace(
                scale=self.scale
            )
        # A class that is fitted exactly to a label on the threshold has a training error of Φ(0/0).
        mean, variance = scaled["train_mean"], scaled["train_variance"]
        tied = np.array([Fraction(y) == training.threshold for y in self.labels.tolist()])[:, None]
        tied = tied & (ar.abs(mean.value - threshold) < mean.error) & (variance.value < variance.error)
        if tied.any() and not training.ridgeless_limit:
            raise Breakdown(
                "Training scores are within rounding of a label that lies on the threshold, so they have no"
                " side. Pass a threshold= between the labels."
            )
        for name, limit in (("train_mean", threshold), ("train_variance", ar.number(0))):
            value, error, scale = scaled[name]
            scaled[name] = Field(np.where(tied, limit, value), np.where(tied, ar.number(0), error), scale)
        return classification(scaled, labels, self.classes.system(ar).shares, threshold, ar)

    def draw(self, rng: np.random.Generator, p: int | None) -> Instance:
        p, counts = fixed_dimension(p, self.classes.p), self.classes.counts
        check_draw(sum(counts), p)
        means, labels = self.means.astype(float), self.labels.astype(float)
        classes = np.repeat(range(len(counts)), counts)
        X = self.classes.draw(rng) + means[classes]
        start = (
            rng.standard_normal(p) * (float(self.sigma2) / p) ** 0.5
            if self.w0 is None
            else self.w0.astype(float)
        )

        def score(w: Array, threshold: float) -> dict[str, Array]:
            variance = np.stack(
                [np.sum(times(w, root.T) ** 2, axis=1) for root in self.classes.roots], axis=1
            )
            return score_classes(w @ means.T, variance, w @ X.T, classes, labels, threshold)

        return Instance(X, labels[classes], start, score)
