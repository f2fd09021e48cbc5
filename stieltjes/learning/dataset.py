"""Learning curves for a pool of real rows, whose scores are not Gaussian."""

from fractions import Fraction
from typing import Any

import numpy as np

from contour import arguments
from contour.arguments import Real
from contour.arithmetic import Arithmetic, Array
from stieltjes.learning.fields import Field, Fields, gaussian_tail, nonnegative
from stieltjes.learning.gaussian_mixture import GaussianMixture
from stieltjes.learning.general import Kernels, Term
from stieltjes.learning.problem import Instance, Training, fixed_dimension
from stieltjes.population.pairs import Pairs
from stieltjes.population.system import Solution, System


class Dataset(GaussianMixture):
    """Training on counts[a] rows of each class, drawn from a pool, and testing on rows like the rest."""

    default_rtol = Fraction(1, 10**6)

    def __init__(self, X: Any, y: Any, counts: Any, *, sigma2: Real = 0) -> None:
        X = arguments.array("X", X).astype(float)
        self.names, member = np.unique(np.asarray(y), return_inverse=True)
        if len(self.names) != 2:
            raise ValueError(f"y must have two distinct labels, not {len(self.names)}")
        self.pools = [X[member == a] for a in range(2)]
        means = [pool.mean(axis=0) for pool in self.pools]
        covariances = [np.atleast_2d(np.cov(pool.T, bias=True)) for pool in self.pools]
        super().__init__(means, covariances, counts, sigma2=sigma2)

    def kernels(self, system: System, at: Solution) -> Kernels:
        (v, r, error), pairs = self.response(system, at), Pairs(system, at)
        v, r = v[..., 0], r[..., 0]
        steady = np.stack([pairs.product(system.covariance_times(a, v), v) for a in range(2)], axis=-1)
        spread = [Term(pairs.variances((v, v), (r, r)) - steady, "gain", "gain")]
        if self.sigma2:
            spread.append(Term(pairs.start_variances() * float(self.sigma2), "decay", "decay"))
        moments = {
            "test_spread": spread,
            "train_spread": [t._replace(kernel=t.kernel * (pairs.d / system.shares)) for t in spread],
        }
        w = v if system.basis is None else v @ system.basis.T
        for a, (pool, label) in enumerate(zip(self.pools, (-1, 1), strict=True)):
            scores, g = w.real @ pool.T + 1j * (w.imag @ pool.T), at.g[:, a, None]
            moments[f"test_{a}"] = [Term(scores, "gain")]
            moments[f"train_{a}"] = [Term((scores + g * label) / (1 + g), "gain")]
        return Kernels(moments, error)

    def assemble(self, moments: Fields, training: Training, ar: Arithmetic) -> Fields:
        summary, rates = {}, {}
        for stage in ("test", "train"):
            spread, rows = nonnegative(moments[f"{stage}_spread"], ar), []
            for a, side in enumerate((-1, 1)):
                score, error, _ = moments[f"{stage}_{a}"]
                noise = Field(spread.value[a], spread.error[a])
                tail = gaussian_tail(Field((score - float(training.threshold)) * side, error), noise, ar)
                centred = score - score.mean(axis=0)
                rows.append(
                    [
                        [score, error],
                        [centred**2 + noise.value, (2 * abs(centred) + error) * error + noise.error],
                        tail[:2],
                    ]
                )
            mean, variance, rate = np.moveaxis([np.mean(x, axis=2) for x in rows], 0, 2)
            summary |= {f"{stage}_mean": Field(*mean), f"{stage}_variance": Field(*variance)}
            rates[f"{stage}_error"] = Field(*(self.classes.system(ar).shares @ rate), 1)
            if stage == "test":
                rates["test_error_by_class"] = Field(*rate, 1)
        return super().assemble(summary, training, ar) | rates

    def draw(self, rng: np.random.Generator, p: int | None) -> Instance:
        p, counts = fixed_dimension(p, self.classes.p), self.classes.counts
        orders = [rng.permutation(len(pool)) for pool in self.pools]
        shares = np.divide(counts, sum(counts))

        def score(w: Array, threshold: float) -> dict[str, Array]:
            scores = [
                np.split((w @ x.T)[:, i], [n], 1) for x, i, n in zip(self.pools, orders, counts, strict=True)
            ]
            fields = {}
            for stage, parts in zip(("train", "test"), zip(*scores, strict=True), strict=True):
                mean, variance, wrong = np.stack(
                    [
                        [s.mean(1), s.var(1), np.heaviside(side * (threshold - s), 0.5).mean(1)]
                        for side, s in zip((-1, 1), parts, strict=True)
                    ],
                    axis=-1,
                )
                fields |= {
                    f"{stage}_mean": mean,
                    f"{stage}_variance": variance,
                    f"{stage}_error": wrong @ shares,
                    f"{stage}_mse": ((mean - (-1, 1)) ** 2 + variance) @ shares,
                }
            return fields | {"test_error_by_class": wrong}

        X = np.vstack([x[i[:n]] for x, i, n in zip(self.pools, orders, counts, strict=True)])
        start = rng.standard_normal(p) * (float(self.sigma2) / p) ** 0.5
        return Instance(X, np.repeat([-1.0, 1.0], counts), start, score)
