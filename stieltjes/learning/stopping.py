"""The best time to stop training."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from contour.numerics import arguments
from contour.numerics.arguments import Real
from contour.numerics.arithmetic import Array, with_digits
from contour.numerics.precision import Settings
from contour.numerics.result import AccuracyError, KeepsDigits
from stieltjes.learning.curve import Curve
from stieltjes.learning.optimizers import Optimizer
from stieltjes.learning.prediction import FLOW, checked_times, predict
from stieltjes.learning.problem import Problem

HORIZONS = (4, 6, 9, 13, 18, 30)
"""The search looks ever further: up to 10 to these powers, times the time to learn the top eigenvalue."""
ROUGH = 1e-2
PER_DECADE = 8
MAX_TIMES = 100_000

_STENCILS = np.array(
    [[18, -192, 1008, -4032, 0, 4032, -1008, 192, -18], [-9, 128, -1008, 8064, -14350, 8064, -1008, 128, -9]]
)
"""5040 times the central differences of order 8, for the first and second derivatives."""


@dataclass(frozen=True)
class Stop(KeepsDigits):
    """The time of least test error, or of least test MSE where there are no classes.

    Attributes:
        time: An int for a discrete optimiser, unless it is inf.
        limit: "0+" or "inf" if the best is only approached as t tends to that, and otherwise None.
    """

    time: Any
    test_error: Any
    test_mse: Any
    limit: str | None = None

    def __str__(self) -> str:
        name, value = ("MSE", self.test_mse) if self.test_error is None else ("error", self.test_error)
        time = self.time if isinstance(self.time, int) else f"{float(self.time):.6g}"
        when = f"in the limit t → {self.limit}" if self.limit else f"at t = {time}"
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

    The tolerances govern the error reached. The time is as sharp as the minimum is. Late times are costly, so
    the search ends once the curve has settled on its limit, or is climbing with little left to learn.

    >>> from stieltjes.learning import Isotropic
    >>> print(best_stop(Isotropic(c=0.5, snr=4)))
    The least test error is 0.0296732, in the limit t → 0+.
    """
    checked_times(problem, 1, optimizer)
    Settings.of(rtol, atol, digits)
    t_max = arguments.exact("t_max", t_max, above=0, infinite=True)
    t_max = math.floor(t_max) if optimizer.discrete and t_max != math.inf else t_max
    curve = partial(predict, problem, optimizer=optimizer, threshold=threshold, method=method, atol=atol)
    certified = partial(curve, rtol=rtol, digits=digits)

    def surveyed(t: Any) -> Curve:
        """Late times can be ill conditioned, and a few digits are enough to rule them out."""
        for tolerance in (rtol, ROUGH):
            try:
                return curve(t, rtol=tolerance, digits=digits)
            except AccuracyError as error:
                failure = error
            if isinstance(failure.result, Curve):  # Training ends elsewhere, but the search follows this.
                return failure.result
        raise failure

    survey = _Survey(surveyed, optimizer.discrete)
    scale = arguments.exact("top", problem.ceiling) + arguments.exact("ridge", optimizer.ridge)
    unit = 1 / (arguments.exact("rate", optimizer.rate) * (scale or 1))
    if optimizer.discrete:
        first = Fraction(32)
        survey.add(range(min(32, t_max) + 1))
    else:
        first = min(unit, t_max) / 1000
        depth = (digits or 12) + 3  # The least of these times stands for 0⁺.
        survey.add([0, *(first / 10 ** (depth * j // 15) for j in range(16))])
    _explore(survey, first, max(unit, first / 100) if optimizer.discrete else unit, t_max)

    tied = survey.tied()
    if tied[0]:
        time, limit = 0, None
    elif tied[1] and not optimizer.discrete:
        time, limit = survey.t[1], "0+"
    elif survey.limit is not None and survey.as_good(survey.limit):
        time, limit = t_max, "inf" if t_max == math.inf else None
    else:
        time, limit = survey.t[survey.best], None
        if not optimizer.discrete and survey.best < len(survey.t) - 1:
            time = _polish(survey, curve, rtol, digits)
    found = certified(time)
    if not optimizer.discrete or limit:
        time = 0 * found.t.item() if limit == "0+" else found.t.item()
    return Stop(
        time, None if found.test_error is None else found.test_error.item(), found.test_mse.item(), limit
    )


def _loss(curve: Curve) -> tuple[Array, Array]:
    name = "test_mse" if curve.test_error is None else "test_error"
    return getattr(curve, name), curve.numerical_error[name]


class _Survey:
    """A curve at a growing set of rising times.

    Rates can be far below their tolerance, so ties are judged by the errors actually reached. They are judged
    on differences, because a sum of mpmath numbers would be rounded to the caller's precision.
    """

    def __init__(self, curve: Callable[[Any], Curve], discrete: bool) -> None:
        self.curve, self.discrete = curve, discrete
        self.limit: Curve | None = None
        self.rows: dict[Any, tuple[Any, ...]] = {}

    def add(self, times: Iterable[Any]) -> bool:
        """Whether any of the times was new."""
        new = sorted(set(times) - self.rows.keys())
        if len(self.rows) + len(new) > MAX_TIMES:
            raise AccuracyError(f"The curve oscillates too long to search in {MAX_TIMES} times. Lower t_max.")
        if new:
            curve = self.curve(np.array(new, dtype=object if self.discrete else None))
            self.rows.update(
                zip(new, zip(*_loss(curve), curve.test_mse, curve.train_mse, strict=True), strict=True)
            )
            self.t = sorted(self.rows)
            self.loss, self.error, self.test, self.train = np.array([self.rows[t] for t in self.t]).T
            self.best = int(np.argmin(self.loss))
        return bool(new)

    def tied(self) -> Array:
        return self.loss - self.loss[self.best] <= self.error + self.error[self.best]

    def as_good(self, curve: Curve) -> bool:
        (loss,), (error,) = _loss(curve)
        return bool(loss - self.loss[self.best] <= error + self.error[self.best])

    def between(self, start: Any, end: Any, parts: int) -> list[Any]:
        """Times after `start` up to `end`, evenly spaced in log t."""
        kind: Any = float if 1e-250 < start < 1e250 and not self.discrete else Fraction  # Floats are quicker.
        growth, base = math.log1p((end - start) / start), kind(start)
        times = [base + base * kind(math.expm1(growth * j / parts)) for j in range(1, parts)]
        if self.discrete:  # Odd and even steps alternate, or a mode that flips its sign might never show.
            times = [min(math.floor(t) + (math.floor(t) + j) % 2, end) for j, t in enumerate(times)]
        return [*times, end]

    def refine(self) -> None:
        """Split every interval that may hide a lower value, going by how much the curve bends nearby.

        That closes in on a smooth minimum, and visits each trough of an oscillation that may be deepest.
        """
        while len(self.t) > 3:
            t, excess, error = self.t[1:], self.loss[1:] - self.loss[self.best], self.error[1:]
            width = np.array([math.log1p((b - a) / a) for a, b in pairwise(t)])
            share = width[:-1] / (width[:-1] + width[1:])
            bend = abs(excess[1:-1] - excess[:-2] * (1 - share) - excess[2:] * share)
            bend = bend - error[:-2] - error[1:-1] - error[2:]
            doubt = 2 * sliding_window_view(np.pad(bend, 3, mode="edge"), 6).max(axis=1)
            # Between steps there is nothing to polish, so they are searched to the last digit.
            enough = 0 if self.discrete else self.loss[self.best] * 1e-6
            split = np.flatnonzero(doubt - np.minimum(excess[:-1], excess[1:]) > enough)
            if not self.add(time for i in split for time in self.between(t[i], t[i + 1], 5)):
                return

    def finished(self, t_max: Any) -> bool:
        """Whether later times hold nothing better, to judge by the last decade and the limit t = inf."""
        self.limit = self.limit or self.curve(math.inf)
        (limit,), (error,) = _loss(self.limit)
        if limit <= error and t_max == math.inf:  # Nothing beats 0, however slowly it is approached.
            return True
        least, late = self.loss[self.best], slice(int(np.searchsorted(self.t, self.t[-1] / 10)), None)
        margin = (limit - least) / 20 if limit != math.inf else 0
        if np.all(abs(self.loss[late] - limit) <= max(margin, 0) + self.error[late] + error):
            return True
        # A second descent needs something to learn, which would lower the training loss too.
        # The climb is measured in the MSE, because an error rate levels off near ½.
        rise, unlearnt = self.test[-1] - self.test[self.best], abs(self.train[-1] - self.limit.train_mse[0])
        climbing = (
            limit > self.loss[-1] > self.loss[late][0] and self.test[-1] - self.test[late][0] > rise / 4
        )
        return bool(climbing and unlearnt < rise / 10)


def _explore(survey: _Survey, start: Any, unit: Fraction, t_max: Any) -> None:
    for power in HORIZONS:
        end = min(math.ceil(unit * 10**power) if survey.discrete else unit * 10**power, t_max)
        if end > start:
            survey.add(survey.between(start, end, math.ceil(PER_DECADE * math.log10(end / start))))
        survey.refine()
        if end == t_max:
            survey.limit = None  # It is out of reach.
            return
        if survey.finished(t_max):
            return
        start = end
    raise AccuracyError(f"The curve has not settled by t = {float(start):.1e}. Pass a t_max below that.")


def _polish(survey: _Survey, curve: Callable[..., Curve], rtol: Real, digits: int | None) -> Any:
    """Newton's method on the slope in log t. Values alone would give the best time to half the digits."""
    ar = with_digits(digits and digits * 1.15 + 10)
    precision = {"rtol": None if digits else rtol, "digits": digits and math.ceil(ar.digits)}
    with ar.active():
        spacing = ar.eps ** ar.number(1 / 9) / 4
        offsets = np.exp(ar.number(np.arange(-4, 5)) * spacing)
        earliest, time, latest = ar.number(survey.t[survey.best - 1 : survey.best + 2])
        for _ in range(20):
            value, error = map(ar.number, _loss(curve(ar.export(offsets * time), **precision)))
            slope, bend = ar.mid(_STENCILS @ (value - value[4]))
            if not (abs(slope) > abs(_STENCILS[0]) @ error and bend > 0):
                break
            time = np.clip(ar.mid(time * np.exp(-slope / bend * spacing)), earliest, latest)
        time = ar.export(time)
    return time if survey.as_good(survey.curve(time)) else survey.t[survey.best]
