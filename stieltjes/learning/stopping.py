"""The best time to stop training."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from contour import arguments
from contour.arguments import Real
from contour.arithmetic import Array, with_digits
from contour.precision import Settings
from contour.result import KeepsDigits
from contour.roots import bracketed_roots
from stieltjes.learning.optimizers import Optimizer
from stieltjes.learning.prediction import FLOW, checked_times, predict
from stieltjes.learning.problem import Problem

_STENCIL = np.array([3, -32, 168, -672, 0, 672, -168, 32, -3])
"""A central difference of order 8."""


@dataclass(frozen=True)
class Stop(KeepsDigits):
    """The time of least test error, or of least test MSE where there are no classes.

    Attributes:
        limit: "0+" or "inf" if the best is only approached as t tends to that, and otherwise None.
    """

    time: Any
    test_error: Any
    test_mse: Any
    limit: str | None = None

    def __str__(self) -> str:
        name, value = ("MSE", self.test_mse) if self.test_error is None else ("error", self.test_error)
        when = f"in the limit t → {self.limit}" if self.limit else f"at t = {float(self.time):.6g}"
        return f"The least test {name} is {float(value):.6g}, {when}."


def best_stop(
    problem: Problem,
    optimizer: Optimizer = FLOW,
    *,
    t_max: Real = math.inf,
    threshold: Real = 0,
    method: str = "auto",
    rtol: Real = None,
    atol: Real = 0,
    digits: int | None = None,
) -> Stop:
    """The time up to `t_max` with the least predicted test error.

    The tolerances govern the error reached. The time is as sharp as the minimum is.

    >>> from stieltjes.learning import Isotropic
    >>> print(best_stop(Isotropic(c=0.5, snr=4)))
    The least test error is 0.0296732, in the limit t → 0+.
    """
    checked_times(problem, 0, optimizer)
    t_max = arguments.exact("t_max", t_max, above=0, infinite=True)
    Settings.of(rtol, atol, digits)
    options: dict[str, Any] = {"threshold": threshold, "method": method, "atol": atol}

    def losses(t: Any, **precision: Any) -> tuple[Array, Array]:
        curve = predict(problem, t, optimizer, **options, **precision)
        name = "test_mse" if curve.test_error is None else "test_error"
        return getattr(curve, name), curve.numerical_error[name]

    def stop(time: Any, limit: str | None = None) -> Stop:
        curve = predict(problem, time, optimizer, **options, rtol=rtol, digits=digits)
        error = None if curve.test_error is None else curve.test_error.item()
        return Stop(curve.t.item() * (limit != "0+"), error, curve.test_mse.item(), limit)

    unit = 1 / (float(optimizer.rate) * (problem.top + float(optimizer.ridge)))
    slowest = float(min(t_max, 1e9 * unit * max(1, problem.top)))
    grid = [*np.geomspace(min(unit, slowest) * 1e-9, slowest, 160)[: None if t_max > slowest else -1], t_max]
    instant = Fraction(grid[0]) / 10 ** (digits or 12)
    loss, error = losses(
        np.array([instant, *grid], dtype=object if digits else float), rtol=rtol, digits=digits
    )
    # Rates can be far below their tolerance, so ties are judged by the errors actually reached.
    best = int(np.argmin(loss))
    tied = loss <= loss[best] + error[best] + error
    if tied[0]:
        return stop(instant, "0+")
    if tied[-1] and t_max == math.inf:
        return stop(t_max, "inf")
    grid = [instant, *grid]
    ar = with_digits(digits and digits * 1.15 + 10)
    with ar.active():
        step = ar.eps ** ar.number(1 / 9)
        offsets = np.exp(ar.number(np.arange(-4, 5)) * step)

        def slope(u: Array, _: Array) -> Array:
            t = ar.export(np.outer(np.exp(u), offsets).ravel())
            values = losses(t, rtol=None if digits else rtol, digits=digits and math.ceil(ar.digits))[0]
            return ar.number(values).reshape(len(u), -1) @ _STENCIL / ar.number(loss[best] or 1)

        ends = np.log(ar.number([grid[best - 1], min(grid[min(best + 1, len(grid) - 1)], 2 * slowest)]))
        falling, rising = slope(ends, ends)
        if not falling < 0 < rising:
            return stop(grid[best])
        time = ar.export(np.exp(bracketed_roots(slope, ends[:1], ends[1:], ar))[0])
    return stop(time)
