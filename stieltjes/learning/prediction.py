"""Learning curves without training."""

from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from contour.numerics import arguments
from contour.numerics.arguments import Real
from contour.numerics.arithmetic import Array
from contour.numerics.precision import Estimate, Goal, Settings, pointwise
from contour.numerics.result import AccuracyError
from stieltjes.learning.curve import Curve
from stieltjes.learning.fields import Fields
from stieltjes.learning.optimizers import GradientFlow, Optimizer
from stieltjes.learning.problem import Problem, Training
from stieltjes.measures.routes import METHODS

FLOW = GradientFlow()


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
    layout: dict[str, Any] = {}

    def compute(horizon: Fraction | float, t: Array, goal: Goal) -> Estimate:
        np.setbufsize(512)  # Or NumPy buffers each outer product. It lasts only for the attempt.
        return _table(problem.fields(Training(optimizer, t, horizon, threshold, method), goal), layout)

    tables: list[Array] = []  # Filled as the chunks come, so that only one of them is alive at a time.
    for place, chunk, horizon in _chunks(times, problem.chunk):
        found = pointwise(partial(compute, horizon), chunk, settings)
        tables = tables or [np.empty((len(found.value), len(times)), found.value.dtype) for _ in range(2)]
        tables[0][:, place], tables[1][:, place] = found.value, found.error
    curve, numerical_error = ({name: table[rows].T for name, rows in layout.items()} for table in tables)
    ar = settings.goal().ar
    with ar.active():
        finished = Curve(t=ar.export(ar.number(times)), numerical_error=numerical_error, **curve)
    if objection := problem.objection(finished, optimizer):
        raise AccuracyError(objection, finished)
    return finished


def checked_times(problem: Problem, t: Any, optimizer: Optimizer) -> Array:
    """The times as a 1-D array, once the three arguments are known to fit together."""
    arguments.instance("problem", problem, Problem)
    arguments.instance("optimizer", optimizer, Optimizer)
    times = np.atleast_1d(arguments.array("t", t, least=0, infinite=True))
    if times.ndim != 1 or not times.size:
        raise ValueError(f"t must be one time or a 1-D array of them, not of shape {times.shape}")
    optimizer.check(times, problem)
    return times


def _chunks(times: Array, size: int) -> Iterator[tuple[Any, Array, Fraction | float]]:
    """Where some of the times are, those times, and the latest of their kind. All infinite ones share one."""
    limit = np.asarray(times == np.inf, dtype=bool)
    finite = np.flatnonzero(~limit)
    horizon = Fraction(times[finite].max(initial=0))
    for start in range(0, len(finite), size):
        span = slice(start, start + size)
        place = span if len(finite) == len(times) else finite[span]  # A slice is quicker to fill.
        yield place, times[place], horizon
    if len(finite) < len(times):
        yield limit, times[limit][:1], np.inf


def _table(fields: Fields, layout: dict[str, Any]) -> Estimate:
    """All the fields as the rows of one table. The rows of each are noted in `layout`."""
    count = 0
    for name, (value, _, _) in fields.items():
        layout[name] = count if value.ndim == 1 else slice(count, count + len(value))
        count += 1 if value.ndim == 1 else len(value)
    values, errors, scales = np.empty((3, count, value.shape[-1]), value.dtype)
    for name, field in fields.items():
        rows = layout[name]
        values[rows], errors[rows], scales[rows] = field
    return Estimate(values, errors, scale=scales)
