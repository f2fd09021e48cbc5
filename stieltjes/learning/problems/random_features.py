"""Training the output layer of a network whose first layer is random and fixed."""

from typing import Any

import numpy as np

from contour.numerics import arguments
from contour.numerics.arithmetic import Arithmetic, Array
from stieltjes.learning.fields import Field, Fields, nonnegative
from stieltjes.learning.problem import Instance, Training, fixed_dimension
from stieltjes.learning.problems.activations import ACTIVATIONS, geometry
from stieltjes.learning.problems.general import GeneralProblem, Kernels, Term
from stieltjes.learning.sizes import check_draw
from stieltjes.matrices.forms import vector
from stieltjes.matrices.validation import MAX_DENSE
from stieltjes.population.classes import MAX_PRECISE_SINGLE, Classes, dimension, require_small
from stieltjes.population.pairs import Pairs
from stieltjes.population.system import Recent, Solution, System, times


class RandomFeatures(GeneralProblem):
    """Fixed rows X with targets y, mapped to activation(W·x), where W has `features` standard normal rows.

    The output weights start at 0. Each feature's values on the training rows act as one sample with the
    covariance Φ of the activation's kernel, so the roles of samples and dimensions are exchanged.

    Args:
        activation: "relu", "abs", "sign", "step", "erf" or "cos".

    >>> from stieltjes.learning import predict
    >>> X = np.random.default_rng(0).standard_normal((60, 8)) / 8**0.5
    >>> problem = RandomFeatures(X[:40], X[:40, 0], X[40:], X[40:, 0], features=40)
    >>> predict(problem, np.inf).test_mse  # The peak of double descent.
    array([inf])
    """

    filters = ("gain", "residual")

    def __init__(
        self, X: Any, y: Any, X_test: Any, y_test: Any, features: int, *, activation: str = "relu"
    ) -> None:
        self.X, self.X_test = _rows("X", X), _rows("X_test", X_test)
        self.y, self.y_test = vector("y", y), vector("y_test", y_test)
        dimension({"the rows of X": len(self.X), "y": len(self.y)})
        dimension({"the rows of X_test": len(self.X_test), "y_test": len(self.y_test)})
        dimension({"the columns of X": self.X.shape[1], "the columns of X_test": self.X_test.shape[1]})
        self.features = arguments.integer("features", features, least=1)
        self.activation = arguments.choice("activation", activation, list(ACTIVATIONS))
        self.classes = _KernelClass(self.X, self.features, self.activation)
        self.scale = max(float(np.mean(y**2)) for y in (self.y, self.y_test)) or 1.0
        self._crossed = Recent(2)

    def __repr__(self) -> str:
        return f"RandomFeatures(n={len(self.y)}, features={self.features}, activation={self.activation!r})"

    def _test_rows(self, system: System) -> tuple[Array, Array]:
        """The kernel between test and training rows in Φ's eigenbasis, and its trace over the test rows."""
        ar, kernel = system.ar, ACTIVATIONS[self.activation][1]
        train, test = ar.number(self.X), ar.number(self.X_test)
        cross = system.rotate(kernel(geometry(train, test, ar))).T
        blocks = np.array_split(test, 1 + len(test) // 128)
        own = sum(kernel(geometry(block, block, ar)).trace() for block in blocks)
        # In Φ's null space the cross kernel is pure rounding, which Q̄ would magnify.
        return cross * (~system.inert).astype(int), own

    def kernels(self, system: System, at: Solution) -> Kernels:
        ar, n, pairs = system.ar, len(self.y), Pairs(system, at)
        cross, own = self._crossed.fetch(ar, lambda: self._test_rows(system))
        y_test = ar.number(self.y_test)
        ratio = ar.number(self.features) / n  # The class covariance is ratio·Φ.
        v, q = np.moveaxis(system.apply(at, np.column_stack([system.rotate(self.y), 0 * cross[0] + 1])), 2, 0)
        output, q = times(v * (at.kappa * ratio), cross.T), q * (at.kappa * ratio)
        # The part of each test feature that the training rows leave unexplained, summed over the test rows.
        reach, one = (cross * cross).sum(axis=0), 0 * q + 1
        explained = pairs.product(q * reach, one) + pairs.product(one * reach, q)
        left = own - explained + pairs.product(system.covariance_times(0, q) * (reach / ratio), q)
        load = pairs.d * pairs.variances((v, v))
        spread = pairs.product(output, output) + load[..., 0] * left / n
        test = [Term(spread / len(y_test), "gain", "gain"), Term(output @ y_test * -2 / len(y_test), "gain")]
        train = [Term((pairs.product(v, v) + pairs.spill(0, load)) / n, "residual", "residual")]
        return Kernels({"test_mse": test, "train_mse": train}, at.worst)

    def assemble(self, moments: Fields, training: Training, ar: Arithmetic) -> Fields:
        energy = (ar.number(self.y_test) ** 2).sum() / len(self.y_test)
        (value, error, _), train = moments.values()
        test = Field(value + energy, error + energy * (4 * ar.eps), self.scale)
        return {
            "test_mse": nonnegative(test, ar),
            "train_mse": nonnegative(train._replace(scale=self.scale), ar),
        }

    def draw(self, rng: np.random.Generator, p: int | None) -> Instance:
        check_draw(len(self.y) + len(self.y_test) + self.X.shape[1], fixed_dimension(p, self.features))
        W = rng.standard_normal((self.X.shape[1], self.features))
        y, y_test = self.y.astype(float), self.y_test.astype(float)
        train, test = (ACTIVATIONS[self.activation][0](X.astype(float) @ W) for X in (self.X, self.X_test))

        def score(w: Array, threshold: float) -> dict[str, Array]:
            return {
                "test_mse": np.mean((w @ test.T - y_test) ** 2, axis=1),
                "train_mse": np.mean((w @ train.T - y) ** 2, axis=1),
            }

        return Instance(train, y, np.zeros(self.features), score)


class _KernelClass(Classes):
    """One class of `features` samples with covariance Φ·features/n, computed at the working precision."""

    def __init__(self, X: Array, features: int, activation: str) -> None:
        super().__init__([np.empty((0, 0))], [features], len(X))
        self.X, self.activation = X, activation

    def one_matrix(self, ar: Arithmetic) -> System:
        require_small(self.p, MAX_PRECISE_SINGLE, ar)
        X = ar.number(self.X)
        kernel = ACTIVATIONS[self.activation][1](geometry(X, X, ar))
        covariance = ar.mid((kernel + kernel.T) * ar.number(self.n / (2 * self.p)))
        system = self.diagonalised(covariance, ar)
        # Each entry is rounded on its own, so vᵀEv is about one entry's error times ‖v‖², far below ‖E‖.
        system.blur = system.blur + covariance.diagonal().max() * (4 * ar.eps)
        return system


def _rows(name: str, x: Any) -> Array:
    rows = arguments.array(name, x)
    if rows.ndim != 2 or not rows.size or len(rows) > MAX_DENSE:
        raise ValueError(
            f"{name} must be a matrix with from 1 to {MAX_DENSE} samples as rows, not of shape {rows.shape}"
        )
    return rows
