"""What `predict` and `simulate` ask of a learning problem."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from contour.numerics.arguments import exact
from contour.numerics.arithmetic import Arithmetic, Array
from contour.numerics.precision import Goal
from stieltjes.learning.curve import Curve
from stieltjes.learning.fields import Fields
from stieltjes.learning.optimizers import GradientDescent, GradientFlow, Optimizer
from stieltjes.measures.routes import Limits


class Training(NamedTuple):
    """An optimiser at some times, which are all finite, or are the one time inf."""

    optimizer: Optimizer
    t: Array
    horizon: Fraction | float
    """The latest time that the caller wants of this kind. One path can serve up to it."""
    threshold: Fraction
    method: str

    @property
    def ridgeless_limit(self) -> bool:
        """Whether t = inf without ridge. The filters are then not analytic at 0, and no path encloses it."""
        return self.horizon == np.inf and exact("ridge", self.optimizer.ridge) == 0

    @property
    def proven(self) -> bool:
        """Whether `domain` is a theorem about the filters. That of a user is only a guide."""
        method = self.optimizer
        return type(method) is GradientFlow or (type(method) is GradientDescent and not method.momentum)

    def filters(self, z: Array, ar: Arithmetic) -> tuple[Array, Array]:
        """decay and gain, with a row for each time."""
        if self.horizon == np.inf:
            gain = 1 / (z[None] + ar.number(exact("ridge", self.optimizer.ridge)))
            return 0 * gain, gain
        return self.optimizer.filters(z, ar.number(self.t), ar)

    def domain(self, ar: Arithmetic) -> Limits:
        """Where the filters are bounded."""
        if self.horizon == np.inf:
            return ar.number(-exact("ridge", self.optimizer.ridge)), None
        ends = self.optimizer.domain(Fraction(self.horizon)) if self.horizon else (None, None)
        left, right = (None if end is None else ar.number(exact("domain", end)) for end in ends)
        return left, right


class Instance(NamedTuple):
    """One random draw of a problem."""

    X: Array
    """The training samples, as rows."""
    y: Array
    start: Array
    score: Callable[[Array, float], dict[str, Array]]
    """The fields of a curve, given weights as the rows of a matrix, and a threshold."""


class Problem(ABC):
    """Data, labels and a starting point, in distribution."""

    default_rtol = Fraction(1, 10**10)
    chunk = 1024
    """So many times are computed together, which bounds the memory."""

    @property
    @abstractmethod
    def top(self) -> float:
        """About the largest eigenvalue of S."""

    @property
    def ceiling(self) -> float:
        """A bound on `top` within a small factor, where that is far quicker to find."""
        return self.top

    @abstractmethod
    def fields(self, training: Training, goal: Goal) -> Fields:
        """One attempt at the predicted curve."""

    def objection(self, curve: Curve, optimizer: Optimizer) -> str:
        """Why a finished curve is not to be trusted, although its integrals are."""
        return ""

    @abstractmethod
    def draw(self, rng: np.random.Generator, p: int | None) -> Instance: ...


def fixed_dimension(p: int | None, own: int) -> int:
    """The dimension of a problem that has its own, which `simulate`'s p must not contradict."""
    if p not in (None, own):
        raise ValueError(f"p must be omitted or be the problem's own dimension {own}, not {p}")
    return own
