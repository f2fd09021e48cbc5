"""Learning curves for a pool of real rows, whose scores are not Gaussian.

Each row keeps its own mean score, and only the fluctuation of the weights between trainings is Gaussian.
Class a has N_a rows, of which training takes the share q_a. With κ_a = π_a/(1 + g_a), the mean weights of
`GaussianMixture` solve a weighted least-squares problem on the pool,

    v = G·Σ κ_a y_a μ_a,        G = (Σ κ_a E_a[xxᵀ] − z)⁻¹.

A row helps to fit v, so its score vᵀx flatters it. By Sherman and Morrison's formula, leaving it out divides
its residual y − vᵀx by 1 − l, where l = κ_a·xᵀGx/N_a is its leverage. docs/real-data.md has the measurements.
"""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from contour.numerics.arguments import Real, exact
from contour.numerics.arithmetic import FLOAT64, Arithmetic, Array, Scalar
from contour.numerics.precision import Goal, LimitedPrecision
from stieltjes.learning.curve import Curve
from stieltjes.learning.fields import Field, Fields, gaussian_tail, nonnegative
from stieltjes.learning.optimizers import Optimizer
from stieltjes.learning.problem import Instance, Training, fixed_dimension
from stieltjes.learning.problems.gaussian_mixture import GaussianMixture
from stieltjes.learning.problems.general import Kernels, Term
from stieltjes.learning.problems.pool import LABELS, covariance, split, training_counts
from stieltjes.learning.scores import measured
from stieltjes.population.fixed_point import solve
from stieltjes.population.means import respond
from stieltjes.population.pairs import Pairs
from stieltjes.population.system import Solution, System, inverses, mirror, times

_SCORES = 2**20
"""So many are held at once."""
_LONE = 1e-3
"""A row whose leverage at z = 0 is this close to 1 has a direction to itself."""
_TRIALS, _MISJUDGED = 16, 8
"""A limit is refused if so many trainings average so many times its loss."""


class Dataset(GaussianMixture):
    """Training on counts[a] rows of each class, drawn from a pool, and testing on the other rows.

    The labels become −1 and +1 in sorted order. Rows are used as given, with no centring or intercept. The
    prediction is a statistical approximation, so `rtol`, which governs only its integrals, defaults to 1e-5.

    Args:
        X: An array or DataFrame with a row for each sample.
        y: A label for each row, with two distinct values of any kind.
        sigma2: The initial weights are independent, with variance sigma2/p.

    Raises:
        ValueError: If the pool is too small for a trustworthy answer. `predict` raises `AccuracyError` at
            t = inf without ridge, if rarely used columns rule the result.

    >>> from stieltjes.learning import predict
    >>> y = np.repeat([-1, 1], 500)
    >>> X = np.random.default_rng(0).laplace(size=(1000, 50)) + 0.4 * y[:, None]
    >>> predict(Dataset(X, y, counts=(40, 40)), [1, np.inf]).test_error.round(2)
    array([0.05, 0.12])
    """

    default_rtol = Fraction(1, 10**5)

    def __init__(self, X: Any, y: Any, counts: Any, *, sigma2: Real = 0) -> None:
        self.names, self.pools = split(X, y)
        counts, self.p = training_counts(counts, self.names, self.pools), self.pools[0].shape[1]
        self.start_variance = float(exact("sigma2", sigma2, least=0) / self.p)
        if self.p > sum(map(len, self.pools)):  # Scores depend only on coordinates in the span of the rows.
            self.pools = np.split(
                np.transpose(np.linalg.qr(np.vstack(self.pools).T, mode="r")), [len(self.pools[0])]
            )
        means = [pool.mean(axis=0) for pool in self.pools]
        super().__init__(means, [*map(covariance, self.pools)], counts, sigma2=sigma2)
        self.shares, self.taken = np.divide(counts, sum(counts)), np.divide(counts, [*map(len, self.pools)])
        self.chunk = min(self.chunk, max(1, _SCORES // max(map(len, self.pools))))

    def __repr__(self) -> str:
        rows = {name: len(pool) for name, pool in zip(self.names, self.pools, strict=True)}
        return f"Dataset(p={self.p}, rows={rows}, counts={list(self.classes.counts)})"

    def reach(self, ar: Arithmetic) -> tuple[Scalar, Scalar]:
        return ar.number(0), self.ceiling  # Without one row the spectrum may come down to 0.

    @cached_property
    def ceiling(self) -> float:
        return self._clear_of_rows(super().ceiling)

    @cached_property
    def top(self) -> float:
        return self._clear_of_rows(super().top)

    def _clear_of_rows(self, z: float) -> float:
        """From a point above the Gaussian spectrum, one above the eigenvalue that any long row adds to it."""
        values, _, squares = self._axes
        with FLOAT64.active():  # 1 + g rises with z, so its value here errs on the safe side.
            h = 1 + solve(self.classes.system(FLOAT64), np.array([z + 0j]), 1e-4).g[0].real
        z, boost = max(z, 1.002 * values.max() / h.min()), (1 - self.taken) / float(self.classes.n)
        while any((squares[a] @ (boost[a] / (z - values / h[a]))).max() > 0.99 for a in range(2)):
            z *= 1.01
        return float(z)

    @cached_property
    def _axes(self) -> tuple[Array, Array, list[Array]]:
        """The eigenvalues and eigenvectors of Σ π_a E_a[xxᵀ], and the squared coordinates of the rows."""
        moments = zip(self.shares, self.classes.working(FLOAT64), self.means, strict=True)
        _, basis = np.linalg.eigh(
            sum(share * ((c if c.ndim == 2 else np.diag(c)) + np.outer(mu, mu)) for share, c, mu in moments)
        )
        squares = [(pool @ basis) ** 2 for pool in self.pools]
        # Eigenvalues from the squares themselves, so that rounding cannot take a leverage above 1.
        return self.shares @ [x.mean(axis=0) for x in squares], basis, squares

    @property
    def _spanned(self) -> Array:
        """Along which axes the rows are more than rounding."""
        values = self._axes[0]
        return values > values.max() * len(values) * FLOAT64.eps

    @cached_property
    def _whitened(self) -> "Dataset | None":
        """The problem in coordinates that suit t = inf, if the training rows outnumber the dimensions."""
        (values, basis, _), kept = self._axes, self._spanned
        return _Whitened(self, values[kept], basis[:, kept]) if 0 < kept.sum() <= self.classes.n else None

    def kernels(self, system: System, at: Solution) -> Kernels:
        (values, basis, squares), ar, n = self._axes, system.ar, float(self.classes.n)
        means = system.rotate(self.means.T)
        images, _, error = respond(system, at, means, 0 * means, np.eye(2))  # κ_a·Gμ_a.
        weights = images @ LABELS if system.basis is None else times(images @ LABELS, system.basis.T)
        moments: dict[str, Sequence[Term]] = {}
        losses, starts = [], []
        for a, (pool, label, q) in enumerate(zip(self.pools, LABELS, self.taken, strict=True)):
            # Here both classes take the g of the row's own. That makes G diagonal, so a row costs p and not
            # p², and l is still the leverage in a least-squares problem, so 1 − l has no zero on the path.
            h = 1 + at.g[:, a, None]
            G = 1 / (values / h - at.z[:, None])
            leverage = times(G * at.kappa[:, a, None] / len(pool), squares[a].T)
            scores = times(weights, pool.T)
            left_out, rest = self._left_out(a, weights, scores, leverage)
            # A row in training is pulled towards its label, beyond the chance q that v already allows for.
            pull = leverage * h * (1 - q) / q
            trained = (scores + pull * label) / (1 + pull)
            # The counts are fixed, so a row always changes places with an average one of its class.
            average = times(label - trained, pool) / len(pool)
            swap = times(times(times(average, basis) * G / n, basis.T), pool.T)
            moments[f"leverage {a}"] = [Term(leverage, "gain")]
            moments[f"test {a}"] = [Term(left_out + q * swap, "gain")]
            moments[f"train {a}"] = [Term(trained - (1 - q) * swap / (1 + pull), "gain")]
            losses.append((label - scores) @ mirror(label - scores, ar).T / len(pool))
            starts.append(G * squares[a].mean(axis=0) @ mirror(G, ar).T * self.start_variance)
            error = error + 4 * ar.eps / abs(rest).min(axis=1)
        spreads = self._spreads(system, at, images / at.kappa[:, None], np.dstack(losses), np.dstack(starts))
        return Kernels(moments | spreads, error)

    def _left_out(self, a: int, weights: Array, scores: Array, leverage: Array) -> tuple[Array, Array]:
        """The score of each row under weights fitted without it, and what was divided by."""
        return (scores - leverage * LABELS[a]) / (1 - leverage), 1 - leverage

    def _spreads(
        self, system: System, at: Solution, images: Array, losses: Array, starts: Array
    ) -> dict[str, list[Term]]:
        """The variance F_a of a row's score between trainings, on average over its class.

        Each other row passes on its squared residual E_b and its own variance: F = M·(E + F) + start. For
        Gaussian classes M is ΩD. In a pool, with u the mean leverage, the row's own term u₁u₂/q_a goes,
        drawing without replacement leaves 1 − q_b of the variance, and leaving out divides by
        (1 − u₁)(1 − u₂). `images` holds Gμ_a.
        """
        pairs, q, eye = Pairs(system, at), self.taken, np.eye(2)
        u = q * at.g / (1 + at.g)
        own, left_out = (x[:, None] * mirror(x, system.ar) for x in (u, 1 / (1 - u)))
        M = pairs.omega * pairs.d[..., None, :] - eye * (own / q)[..., None]
        M *= left_out[..., None] * (1 - q)
        # Ω leaves out the class means. Their share is of order 1/p, but large if the rows are not centred.
        forms = [
            [pairs.product(system.covariance_times(b, x), x) for b in range(2)]
            for x in images.transpose(2, 0, 1)
        ]
        drift = np.transpose(forms, (2, 3, 0, 1)) * (pairs.d * (1 - q))[..., None, :] / float(self.classes.n)
        sources = [(M + drift) @ (losses * left_out)[..., None], (starts * left_out)[..., None]]
        F = inverses(eye - M, system.ar) @ np.concatenate(sources, axis=-1)
        terms = [Term(F[..., i], name, name) for i, name in enumerate(self.filters)]
        shrunk = [term._replace(kernel=term.kernel * (pairs.d / system.shares)) for term in terms]
        return {"test spread": terms, "train spread": shrunk}

    def fields(self, training: Training, goal: Goal) -> Fields:
        if goal.ar is not FLOAT64:
            raise LimitedPrecision(
                "A Dataset is limited to float64, so it cannot honour a larger digits=. Omit that,"
                " loosen rtol, stop earlier, or standardise the columns."
            )
        if training.ridgeless_limit and self._whitened:
            # A few scores are huge there, and their mean must still meet the tolerance.
            return super(Dataset, self._whitened).fields(training, goal._replace(rtol=goal.rtol / 10))
        return super().fields(training, goal)

    def assemble(self, moments: Fields, training: Training, ar: Arithmetic) -> Fields:
        sizes = [self._sizes(moments[f"leverage {a}"], a) for a in range(2)]
        summary: Fields = {}
        rates: Fields = {}
        for stage in ("test", "train"):
            value, error, _ = nonnegative(moments[f"{stage} spread"], ar)
            by_class = [
                _over_rows(
                    moments[f"{stage} {a}"], Field(value[a], error[a]), sizes[a], label, training.threshold
                )
                for a, label in enumerate(LABELS)
            ]
            mean, variance, rate = np.stack(by_class, axis=2)
            summary |= {f"{stage}_mean": Field(*mean), f"{stage}_variance": Field(*variance)}
            rates[f"{stage}_error"] = Field(*(self.shares @ rate))._replace(scale=1)
            if stage == "test":
                rates["test_error_by_class"] = Field(*rate)._replace(scale=1)
        return super().assemble(summary, training, ar) | rates

    def _sizes(self, leverage: Field, a: int) -> Field:
        """Each row's variance over that of its class, which goes as its leverage, and at t = 0 as ‖x‖²."""
        value = np.maximum(leverage.value, 0)
        value[:, ~value.any(axis=0)] = self._axes[2][a].sum(axis=1, keepdims=True)
        mean = value.mean(axis=0) + FLOAT64.tiny
        return Field(value / mean, (leverage.error + value / mean * leverage.error.mean(axis=0)) / mean)

    def objection(self, curve: Curve, optimizer: Optimizer) -> str:
        """Directions that few rows of a training span rule least squares, and no average shows them."""
        limit = curve.t == np.inf
        if not limit.any() or exact("ridge", optimizer.ridge):
            return ""
        predicted, (trained, rank) = float(curve.test_mse[limit][0]), self._least_squares
        # Next to the interpolation threshold the losses of single trainings scatter widely on any data.
        gap = abs(self.classes.n - self._spanned.sum())
        if trained < _MISJUDGED * (1 + 4 / gap) * (predicted + 0.01) if gap else rank == self.classes.n:
            return ""
        return (
            f"At t = inf without ridge, rarely used columns rule the result: the predicted test MSE is"
            f" {predicted:.3g}, but {_TRIALS} trainings average {trained:.3g}."
            " Add a ridge, or stop at a finite time."
        )

    @cached_property
    def _least_squares(self) -> tuple[float, float]:
        """The mean test MSE and the median rank of a few trainings, which are the same at every call."""
        rng, found = np.random.default_rng(0), []
        for X, y, start, score in (self.draw(rng, None) for _ in range(_TRIALS)):
            change, _, rank, _ = np.linalg.lstsq(X, y - X @ start)
            found.append((score((start + change)[None], 0)["test_mse"][0], rank))
        losses, ranks = np.transpose(found)
        return losses.mean(), np.median(ranks)

    def draw(self, rng: np.random.Generator, p: int | None) -> Instance:
        fixed_dimension(p, self.p)
        counts = self.classes.counts
        chosen = [rng.permutation(len(pool)) < n for pool, n in zip(self.pools, counts, strict=True)]
        X = np.vstack([pool[rows] for pool, rows in zip(self.pools, chosen, strict=True)])

        def score(w: Array, threshold: float) -> dict[str, Array]:
            scores = [(w @ pool.T, rows) for pool, rows in zip(self.pools, chosen, strict=True)]
            train = measured("train", [s[:, rows] for s, rows in scores], LABELS, self.shares, threshold)
            return train | measured(
                "test", [s[:, ~rows] for s, rows in scores], LABELS, self.shares, threshold
            )

        start = rng.standard_normal(X.shape[1]) * self.start_variance**0.5
        return Instance(X, np.repeat(LABELS, counts), start, score)


class _Whitened(Dataset):
    """Rows scaled to a unit second moment, which least squares does not notice, and rounding does.

    Columns in mixed units and rarely lit pixels would otherwise leave no digits at t = inf.
    """

    def __init__(self, source: Dataset, values: Array, basis: Array) -> None:
        rows = np.vstack(source.pools) @ (basis / np.sqrt(values))
        super().__init__(rows, np.repeat(LABELS, [*map(len, source.pools)]), source.classes.counts)
        self.values = values

    def _left_out(self, a: int, weights: Array, scores: Array, leverage: Array) -> tuple[Array, Array]:
        """Without a lone row the weights lose their part along its direction, in the source's metric."""
        pool = self.pools[a]
        lone = (pool**2).sum(axis=1) * (self.shares[a] / len(pool)) > 1 - _LONE
        x, dual = pool[lone], pool[lone] / self.values
        left_out, rest = super()._left_out(a, weights, scores, leverage * ~lone)
        left_out[:, lone] -= weights @ dual.T * ((x * x).sum(axis=1) / (x * dual).sum(axis=1))
        return left_out, rest


def _over_rows(scores: Field, spread: Field, sizes: Field, label: int, threshold: Fraction) -> Array:
    """A class's mean, variance and error rate, with their errors, when rows fluctuate by spread·sizes."""
    bounded = np.minimum(spread.value, 1e200)  # At the interpolation threshold every tail is then ½.
    tail = gaussian_tail(
        Field((scores.value - float(threshold)) * label, scores.error),
        Field(bounded * sizes.value, spread.error * sizes.value + bounded * sizes.error),
        FLOAT64,
    )
    mean = scores.value.mean(axis=0)
    doubt = (2 * abs(scores.value - mean) + scores.error) * scores.error
    return np.array(
        [
            [mean, scores.error.mean(axis=0)],
            [scores.value.var(axis=0) + spread.value, doubt.mean(axis=0) + spread.error],
            [tail.value.mean(axis=0), tail.error.mean(axis=0)],
        ]
    )
