"""Learning curves without training."""

from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from contour.numerics import arguments
from contour.numerics.arguments import Real
from contour.numerics.arithmetic import Array
from contour.numerics.precision import Breakdown, Estimate, Goal, LimitedPrecision, Settings, certify
from stieltjes.learning.curve import Curve
from stieltjes.learning.optimizers import GradientFlow, Optimizer
from stieltjes.learning.problem import Problem, Training
from stieltjes.measures.routes import METHODS

FLOW = GradientFlow()
_CHUNK = 1024
"""So many times are computed together, which bounds the memory."""


def predict(
    problem: Problem,
    t: Any,
    optimizer: Optimizer = FLOW,
    *,
    threshold: Real = 0,
    method: str = "auto",
    rtol: Real = None,
    atol: Real = 0,
    digits: int | None = None,
) -> Curve:
    """The training and test curves at the times t, in the limit of many samples and dimensions.

    Args:
        t: One time or a 1-D array of them, in any order, from 0 to inf.
        threshold: A sample is classed rightly when its score is on its label's side of this.
        method: The route of the integrals, as in `stieltjes.functional`.

    >>> from stieltjes.learning import Isotropic
    >>> predict(Isotropic(c=0.5, snr=4, sigma2=0.1), [0, 1, np.inf]).test_error.round(4)
    array([0.5   , 0.0484, 0.0912])
    """
    times = checked_times(problem, t, optimizer)
    settings = Settings.of(rtol, atol, digits, default=problem.default_rtol)
    threshold, method = arguments.exact("threshold", threshold), arguments.choice("method", method, METHODS)
    limit = np.asarray(times == np.inf, dtype=bool)
    finite = np.flatnonzero(~limit)
    horizon = Fraction(times[finite].max(initial=0))
    batches = [finite[i : i + _CHUNK] for i in range(0, len(finite), _CHUNK)]
    jobs = [Training(optimizer, times[index], horizon, threshold, method) for index in batches]
    if limit.any():
        jobs.append(Training(optimizer, times[limit][:1], np.inf, threshold, method))
    tables: list[Array] = []  # Filled as the chunks come, so that only one of them is alive at a time.
    for index, job in zip([*batches, limit], jobs, strict=False):
        *parts, layout = _certified(problem, job, settings)
        tables = tables or [np.empty((len(part), len(times)), part.dtype) for part in parts]
        tables[0][:, index], tables[1][:, index] = parts
    curve, numerical_error = ({name: table[rows].T for name, rows in layout.items()} for table in tables)
    ar = settings.goal().ar
    with ar.active():
        return Curve(t=ar.export(ar.number(times)), numerical_error=numerical_error, **curve)


def checked_times(problem: Problem, t: Any, optimizer: Optimizer) -> Array:
    """The times as a 1-D array, once the three arguments are known to fit together."""
    arguments.instance("problem", problem, Problem)
    arguments.instance("optimizer", optimizer, Optimizer)
    times = np.atleast_1d(arguments.array("t", t, least=0, infinite=True))
    if times.ndim != 1 or not times.size:
        raise ValueError(f"t must be one time or a 1-D array of them, not of shape {times.shape}")
    optimizer.check(times, problem)
    return times


def _certified(
    problem: Problem, training: Training, settings: Settings
) -> tuple[Array, Array, dict[str, Any]]:
    """All the fields as the rows of one table, their errors, and the rows of each field."""
    layout: dict[str, Any] = {}

    def compute(training: Training, goal: Goal) -> Estimate:
        fields, row = problem.fields(training, goal), 0
        for name, (value, _, _) in fields.items():
            layout[name] = row if value.ndim == 1 else slice(row, row + len(value))
            row += 1 if value.ndim == 1 else len(value)
        table = np.empty((3, row, len(training.t)), np.asarray(goal.ar.eps).dtype)
        for name, field in fields.items():
            for part, entries in zip(table, field, strict=True):
                part[layout[name]] = entries
        return Estimate(table[0], table[1], scale=table[2])

    goal = settings.goal()
    with goal.ar.active():
        try:
            found = compute(training, goal)
        except (Breakdown, LimitedPrecision, OverflowError):
            result = certify(partial(compute, training), settings)
            return result.value, result.error, layout
        result, hard = settings.result(found, goal.ar, 0), settings.judge(found, goal.ar)[0].any(axis=0)
    if hard.any():  # Only the times that miss the tolerance need more digits.
        again = certify(partial(compute, training._replace(t=training.t[hard])), settings)
        result.value[:, hard], result.error[:, hard] = again.value, again.error
    return result.value, result.error, layout
