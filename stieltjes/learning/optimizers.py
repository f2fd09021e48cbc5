"""Optimisers, as filters of the spectrum."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np

from contour.arguments import Parameters, Real, exact, store
from contour.arithmetic import FLOAT64, Arithmetic, Array, arithmetic_of
from contour.functions import Function

if TYPE_CHECKING:
    from stieltjes.learning.problem import Problem


class Optimizer(ABC):
    """A linear method for the loss ‖y − Xᵀw‖²/2n + ridge·‖w‖²/2.

    With S = XXᵀ/n, its weights at time t are decay(S, t)·w₀ + gain(S, t)·Xy/n. To add one, subclass this
    and write `decay` and `gain` with NumPy. They get a row of nodes z and a column of finite times t.
    """

    rate: Real = 1
    """An eigenvalue z is learnt at about t = 1/(rate·z)."""
    ridge: Real = 0
    """At t = inf the weights are those of least squares with this penalty."""
    discrete: bool = False
    """Whether t counts steps."""

    @abstractmethod
    def decay(self, z: Any, t: Any) -> Any: ...

    @abstractmethod
    def gain(self, z: Any, t: Any) -> Any: ...

    def domain(self, t: Fraction) -> tuple[Real | None, Real | None]:
        """The real points between which both filters stay bounded up to the time t > 0. None is infinity.

        Paths keep to the disc or half-plane between them, and tighten if the filters grow there.
        """
        return -exact("ridge", self.ridge) - 1 / (exact("rate", self.rate) * t), None

    def check(self, times: Array, problem: "Problem") -> None:
        """Raise ValueError unless the method can train on this problem for these times."""
        if self.discrete and (odd := [t for t in times if t != np.inf and t != int(t)]):
            raise ValueError(f"t counts steps, so it must be whole, not {float(odd[0])}")

    def filters(self, z: Array, t: Array, ar: Arithmetic) -> tuple[Array, Array]:
        """Both filters in working numbers, with a row for each time."""
        times = t[:, None] if ar is FLOAT64 else ar.export(t)[:, None]
        shape = (len(t), len(z))
        decay, gain = (
            np.broadcast_to(
                Function(lambda z, f=f: f(z, times), f.__name__)(z, ar).reshape(-1, len(z)), shape
            )  # type: ignore[misc]
            for f in (self.decay, self.gain)
        )
        return decay, gain


@dataclass(frozen=True, init=False, repr=False)
class GradientFlow(Parameters, Optimizer):
    """Gradient descent with infinitesimal steps: dw/dt = −rate·∇L."""

    rate: Fraction
    ridge: Fraction

    def __init__(self, rate: Real = 1, ridge: Real = 0) -> None:
        store(self, rate=exact("rate", rate, above=0), ridge=exact("ridge", ridge, least=0))

    def decay(self, z: Any, t: Any) -> Any:
        ar = arithmetic_of(z)
        return np.exp(-ar.number(self.rate) * t * (z + ar.number(self.ridge)))

    def gain(self, z: Any, t: Any) -> Any:
        return self._both(z, t, arithmetic_of(z))[1]

    def filters(self, z: Array, t: Array, ar: Arithmetic) -> tuple[Array, Array]:
        return self._both(z, t[:, None], ar)

    def _both(self, z: Array, t: Array, ar: Arithmetic) -> tuple[Array, Array]:

        shifted, time = ar.mid(z + ar.number(self.ridge)), t * ar.number(self.rate)
        change = np.expm1(time * -shifted)
        gain = change * (-1 / ar.number(shifted))
        if np.any(shifted == 0):
            gain = np.where(shifted == 0, time, gain)
        # On the axis 1 + expm1 is good enough, and faster than an exp that underflows. Cauchy's formula needs
        # the decay to full relative accuracy.
        return np.exp(time * -shifted) if ar.is_complex(z) else np.add(change, 1, out=change), gain
