"""Optimisers, as filters of the spectrum."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np

from contour.numerics.arguments import Parameters, Real, exact, instance, store
from contour.numerics.arithmetic import FLOAT64, Arithmetic, Array, arithmetic_of
from contour.numerics.functions import Function
from contour.numerics.ufuncs import Nodes, wrap
from stieltjes.learning.recurrence import one_step, two_step

if TYPE_CHECKING:
    from stieltjes.learning.problem import Problem


class Optimizer(ABC):
    """A linear method for the loss ‖y − Xᵀw‖²/2n + ridge·‖w‖²/2.

    With S = XXᵀ/n, its weights at time t are decay(S, t)·w₀ + gain(S, t)·Xy/n. To add one, subclass this
    and write `decay` and `gain`, with NumPy or mpmath, for arrays or for single numbers z, which may be
    complex. They get one finite time t, which is an int if the method is `discrete`.

    >>> from stieltjes.learning import Isotropic, predict
    >>> class Proximal(Optimizer):
    ...     discrete = True
    ...
    ...     def decay(self, z, t):
    ...         return (1 + z) ** -t
    ...
    ...     def gain(self, z, t):
    ...         return sum((1 + z) ** -k for k in range(1, t + 1))
    >>> predict(Isotropic(c=0.5, snr=4), [1, 10], Proximal()).test_error.round(4)
    array([0.0365, 0.0786])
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
        exact("rate", self.rate, above=0)
        exact("ridge", self.ridge, least=0)
        if self.discrete and (odd := [t for t in times if t != np.inf and t != int(t)]):
            raise ValueError(f"t counts steps, so it must be whole, not {float(odd[0])}")
        if times.max() > 0:
            self._check_stability(times.max(), problem)

    def _check_stability(self, last: Real, problem: "Problem") -> None:
        """Of an unknown method, only its domain and its filters can tell."""
        diverges = False
        if last == np.inf:
            top = problem.top + float(self.ridge)
            last = math.ceil(1000 / (float(self.rate) * top))
            with FLOAT64.active():
                decay = self._call(self.decay, np.array([problem.top]), np.array([float(last)]), FLOAT64)
            diverges = not abs(decay.item()) < 1
        right = self.domain(Fraction(last))[1]
        if diverges or (right is not None and problem.top >= exact("domain", right)):
            raise ValueError(
                f"{type(self).__name__} diverges at the eigenvalue {problem.top:.6g}. Lower its rate."
            )

    def filters(self, z: Array, t: Array, ar: Arithmetic) -> tuple[Array, Array]:
        """Both filters in working numbers, with a row for each time."""
        return self._call(self.decay, z, t, ar), self._call(self.gain, z, t, ar)

    def _call(self, f: Callable[[Any, Any], Any], z: Array, t: Array, ar: Arithmetic) -> Array:
        times = [int(time) if self.discrete else time for time in ar.export(t).tolist()]

        def at_every_time(z: Any) -> Any:
            # NumPy's functions reject mpmath's numbers, so a time is of the same kind as the nodes.
            wrapped = isinstance(z, Nodes) and not self.discrete
            values = [f(z, wrap(ar.number(time)) if wrapped else time) for time in times]
            return np.array(np.broadcast_arrays(z, *values)[1:])

        values = Function(at_every_time, f"the optimizer's {f.__name__}")(z, ar)
        return values if ar.is_complex(z) else ar.real(values)


class _ClosedForm(Parameters, Optimizer):
    """A method whose two filters come from one computation in working numbers."""

    @abstractmethod
    def _both(self, z: Array, t: Array, ar: Arithmetic) -> tuple[Array, Array]:
        """decay and gain, broadcast over z and t."""

    def decay(self, z: Any, t: Any) -> Any:
        return self._either(z, t)[0]

    def gain(self, z: Any, t: Any) -> Any:
        return self._either(z, t)[1]

    def _either(self, z: Any, t: Any) -> list[Array]:
        ar, shape = arithmetic_of(z), np.broadcast_shapes(np.shape(z), np.shape(t))
        with ar.active():
            both = self._both(ar.number(np.atleast_1d(z)), ar.number(np.atleast_1d(t)), ar)
        return [part.reshape(shape)[()] for part in both]

    def filters(self, z: Array, t: Array, ar: Arithmetic) -> tuple[Array, Array]:
        if (type(self).decay, type(self).gain) != (_ClosedForm.decay, _ClosedForm.gain):  # A user's variant.
            return super().filters(z, t, ar)
        decay, gain = self._both(z[:, None], t, ar)  # NumPy is quickest with the long axis last.
        return decay.T, gain.T


@dataclass(frozen=True, init=False, repr=False)
class GradientFlow(_ClosedForm):
    """Gradient descent with infinitesimal steps: dw/dt = −rate·∇L."""

    rate: Fraction
    ridge: Fraction

    def __init__(self, rate: Real = 1, ridge: Real = 0) -> None:
        store(self, rate=exact("rate", rate, above=0), ridge=exact("ridge", ridge, least=0))

    def _check_stability(self, last: Real, problem: "Problem") -> None:
        """The flow is stable at every rate."""

    def _both(self, z: Array, t: Array, ar: Arithmetic) -> tuple[Array, Array]:
        shifted, time = ar.mid(z + ar.number(self.ridge)), t * ar.number(self.rate)
        change = np.expm1(time * -shifted)
        gain = change * (-1 / ar.number(shifted))
        if (shifted == 0).any():
            gain = np.where(shifted == 0, time, gain)
        # On the axis 1 + expm1 is good enough, and faster than an exp that underflows. Cauchy's formula needs
        # the decay to full relative accuracy.
        return np.exp(time * -shifted) if ar.is_complex(z) else np.add(change, 1, out=change), gain


@dataclass(frozen=True, init=False, repr=False)
class GradientDescent(_ClosedForm):
    """Full-batch steps w⁺ = w + momentum·(w − w⁻) − rate·∇L, with w⁻ = w at first. t counts them.

    Args:
        momentum: From 0, for plain descent, up to but not including 1.
        nesterov: Take the gradient at w + momentum·(w − w⁻), and not at w as the heavy ball does.

    >>> from stieltjes.learning import Isotropic, predict
    >>> predict(Isotropic(c=0.5, snr=4), [10, 10**6], GradientDescent(0.1, momentum=0.9)).test_error.round(4)
    array([0.0748, 0.0912])
    """

    rate: Fraction
    momentum: Fraction
    nesterov: bool
    ridge: Fraction

    discrete = True

    def __init__(self, rate: Real, *, momentum: Real = 0, nesterov: bool = False, ridge: Real = 0) -> None:
        if exact("momentum", momentum, least=0) >= 1:
            raise ValueError(f"momentum must be less than 1, not {momentum}")
        instance("nesterov", nesterov.item() if isinstance(nesterov, np.bool_) else nesterov, bool)
        store(
            self,
            rate=exact("rate", rate, above=0),
            momentum=exact("momentum", momentum),
            nesterov=bool(nesterov),
            ridge=exact("ridge", ridge, least=0),
        )

    def largest_rate(self, top: Real) -> float:
        """The rate from which this method diverges on a spectrum that reaches `top`."""
        curvature = exact("top", top, least=0) + self.ridge
        return float(self._step_with_root(Fraction(-1)) / curvature) if curvature else math.inf

    def domain(self, t: Fraction) -> tuple[Real, Real]:
        """Up to where a characteristic root is ±(1 + 1/t), so that its t-th power is at most e."""
        left, right = (self._step_with_root(r) / self.rate - self.ridge for r in (1 + 1 / t, -1 - 1 / t))
        return left, right

    def _step_with_root(self, r: Fraction) -> Fraction:
        """The value of rate·(z + ridge) at which r is a root of the characteristic equation."""
        return (1 - r) * (r - self.momentum) / (r + self.nesterov * self.momentum * (r - 1))

    def _check_stability(self, last: Real, problem: "Problem") -> None:
        if self.rate < self.largest_rate(problem.ceiling):
            return
        if self.rate >= (largest := self.largest_rate(problem.top)):
            raise ValueError(
                f"rate={float(self.rate):.6g} diverges, because the spectrum reaches {problem.top:.6g}."
                f" The largest stable rate is just under {largest:.6g}."
            )

    def _both(self, z: Array, t: Array, ar: Arithmetic) -> tuple[Array, Array]:
        rate = ar.number(self.rate)
        step = ar.mid((z + ar.number(self.ridge)) * rate)
        if self.momentum:
            damping = step * ar.number(1 + self.nesterov * self.momentum) + ar.number(1 - self.momentum)
            decay, total = two_step(step, ar.mid(damping), t, ar)
        else:
            decay, total = one_step(step, t, ar)
        return (decay, total * rate) if ar.is_complex(z) else (ar.real(decay), ar.real(total) * rate)
