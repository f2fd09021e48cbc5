"""Learning curves by training on random draws: the witness for `predict`."""

from typing import Any

import numpy as np

from contour import arguments
from contour.arguments import Real
from contour.arithmetic import FLOAT64, Array
from stieltjes.learning.curve import Curve
from stieltjes.learning.optimizers import Optimizer
from stieltjes.learning.prediction import FLOW, checked_times
from stieltjes.learning.problem import Instance, Problem

_CHUNK = 1024


def simulate(
    problem: Problem,
    t: Any,
    optimizer: Optimizer = FLOW,
    *,
    runs: int,
    rng: Any,
    p: int | None = None,
    threshold: Real = 0,
) -> Curve:
    """The mean curves of several trainings, with their standard errors (NaN for a single run).

    Each run draws data and initial weights, and takes one eigendecomposition for all the times.

    Args:
        rng: A seed or a `numpy.random.Generator`.
        p: The dimension, for a problem that has none of its own.
    """
    times = FLOAT64.number(checked_times(problem, t, optimizer))
    runs, level = arguments.integer("runs", runs, least=1), float(arguments.exact("threshold", threshold))
    mean: dict[str, Array] = {}
    squares: dict[str, Array] = {}
    for count, stream in enumerate(np.random.default_rng(rng).spawn(runs), 1):
        for name, value in _train(problem.draw(stream, p), times, optimizer, level).items():
            change = value - mean.get(name, 0)  # Welford's update, so that memory does not grow with runs.
            mean[name] = mean.get(name, 0) + change / count
            squares[name] = squares.get(name, 0) + change * (value - mean[name])
    spread = {name: np.sqrt(total / (runs * (runs - 1) or np.nan)) for name, total in squares.items()}
    return Curve(t=times, standard_error=spread, **mean)


def _train(instance: Instance, times: Array, optimizer: Optimizer, threshold: float) -> dict[str, Array]:
    X, y, start, score = instance
    n, p = X.shape
    values, vectors = np.linalg.eigh((X.T @ X if p <= n else X @ X.T) / n)
    kept = values > values[-1] * max(n, p) * FLOAT64.eps
    values, vectors = values[kept], vectors[:, kept]
    if p > n:
        vectors = X.T @ vectors / np.sqrt(n * values)
    initial, target = start @ vectors, y @ X @ vectors / n
    unseen = start - vectors @ initial
    parts = []
    for i in range(0, len(times), _CHUNK):
        decay, gain = _filters(optimizer, np.append(values, 0), times[i : i + _CHUNK])
        weights = (decay[:, :-1] * initial + gain[:, :-1] * target) @ vectors.T + decay[:, -1:] * unseen
        parts.append(score(weights, threshold))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _filters(optimizer: Optimizer, values: Array, times: Array) -> tuple[Array, Array]:
    limit, shifted = np.isinf(times)[:, None], values + float(optimizer.ridge)
    with FLOAT64.active():
        decay, gain = optimizer.filters(values, np.where(limit[:, 0], 0, times), FLOAT64)
        return np.where(limit, shifted == 0, decay), np.where(limit, 1 / shifted, gain)
