"""Linear regression on Gaussian samples."""

from typing import Any

import numpy as np

from contour.numerics import arguments
from contour.numerics.arguments import Real, exact
from contour.numerics.arithmetic import Arithmetic, Array
from stieltjes.learning.fields import Field, Fields, nonnegative
from stieltjes.learning.problem import Instance, Training, fixed_dimension
from stieltjes.learning.problems.general import GeneralProblem, Kernels, Term
from stieltjes.learning.sizes import check_draw
from stieltjes.matrices.forms import vector
from stieltjes.matrices.validation import covariance as checked_covariance
from stieltjes.matrices.validation import resolution
from stieltjes.population.classes import Classes, dimension
from stieltjes.population.pairs import Pairs
from stieltjes.population.system import Solution, System, mirror, times


class Regression(GeneralProblem):
    """n samples x from N(0, covariance), with targets βᵀx + ε.

    Args:
        covariance: A scalar, a diagonal or a matrix. So is `test_covariance`, which defaults to it.
        noise: The variance of ε.
        sigma2: The initial weights are independent, with variance sigma2/p.

    >>> from stieltjes.learning import predict
    >>> predict(Regression(1, np.full(100, 0.1), n=200, noise=0.25), [0, np.inf]).test_mse.round(10)
    array([1.25, 0.5 ])
    """

    def __init__(
        self,
        covariance: Any,
        beta: Any,
        n: int,
        *,
        noise: Real = 0,
        sigma2: Real = 0,
        test_covariance: Any = None,
    ) -> None:
        self.beta, train = vector("beta", beta), checked_covariance("covariance", covariance)
        test = train if test_covariance is None else checked_covariance("test_covariance", test_covariance)
        named = {"beta": self.beta, "covariance": train, "test_covariance": test}
        p = dimension({name: len(x) for name, x in named.items() if x.ndim})
        self.classes = Classes([train], [arguments.integer("n", n, least=1)], p, grain=resolution(covariance))
        self.test, self.shifted = test if test.ndim else np.full(p, test), test is not train
        self.noise, self.sigma2 = exact("noise", noise, least=0), exact("sigma2", sigma2, least=0)
        self.filters = ("residual", *["gain"] * bool(self.noise), *["decay"] * bool(self.sigma2))
        weights, start = self.beta.astype(float), float(self.sigma2) / p
        self._scales = [
            float(self.noise) + times(weights, x) @ weights + start * (x.sum() if x.ndim == 1 else x.trace())
            for x in (np.asarray(x if x.ndim else np.full(p, x), dtype=float) for x in (test, train))
        ]
        self.scale = min(self._scales)

    def __repr__(self) -> str:
        return f"Regression(p={self.classes.p}, n={self.classes.n})"

    def kernels(self, system: System, at: Solution) -> Kernels:
        """w − β = −residual(S)β + gain(S)Xε/n + decay(S)w₀, and the three parts are uncorrelated."""
        ar, matrix = system.ar, system.rotated(self.test) if self.shifted else None
        pairs, noise = Pairs(system, at, matrix), ar.number(self.noise)
        v, d = system.apply(at, system.rotate(self.beta)[:, None])[..., 0], pairs.d[..., 0]
        # On the training samples, each quadratic form is that for fresh ones times D.
        bias, start, spread = (
            pairs.variances((v, v)),
            pairs.start_variances(),
            pairs.dress(pairs.omega[..., 0]),
        )
        shifted = (
            pairs.product(times(v, matrix), v) + pairs.spill(-1, pairs.d * bias)
            if self.shifted
            else bias[..., 0]
        )
        test, train = (
            [Term(shifted, "residual", "residual")],
            [Term(d * bias[..., 0], "residual", "residual")],
        )
        if self.noise:
            g = at.g[:, 0]
            test.append(Term(pairs.spill(-1, pairs.dress(pairs.d)) * noise, "gain", "gain"))
            train.append(Term(g * at.kappa[:, 0] * (-2 * noise), "gain"))
            train.append(Term(d * (np.outer(g, mirror(g, ar)) + d * spread[..., 0]) * noise, "gain", "gain"))
        if self.sigma2:
            test.append(Term(pairs.trace(-1) * ar.number(self.sigma2), "decay", "decay"))
            train.append(Term(d * start[..., 0] * ar.number(self.sigma2), "decay", "decay"))
        return Kernels({"test_mse": test, "train_mse": train}, at.worst if self.shifted else at.error)

    def assemble(self, moments: Fields, training: Training, ar: Arithmetic) -> Fields:
        noise = ar.number(self.noise)
        return {
            name: nonnegative(Field(value + noise, error + noise * ar.eps, scale), ar)
            for (name, (value, error, _)), scale in zip(moments.items(), self._scales, strict=True)
        }

    def draw(self, rng: np.random.Generator, p: int | None) -> Instance:
        p, n = fixed_dimension(p, self.classes.p), self.classes.counts[0]
        check_draw(n, p)
        X, beta, noise = self.classes.draw(rng), self.beta.astype(float), float(self.noise)
        y = X @ beta + rng.standard_normal(n) * noise**0.5

        def score(w: Array, threshold: float) -> dict[str, Array]:
            return {
                "test_mse": noise + np.sum(times(w - beta, self.test.astype(float)) * (w - beta), axis=1),
                "train_mse": np.mean((w @ X.T - y) ** 2, axis=1),
            }

        return Instance(X, y, rng.standard_normal(p) * (float(self.sigma2) / p) ** 0.5, score)
