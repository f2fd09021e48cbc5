"""Learning curves by training on random draws: the witness for `predict`, with which it shares no formula."""

from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from contour.numerics import arguments
from contour.numerics.arguments import Real
from contour.numerics.arithmetic import FLOAT64, Array
from stieltjes.functionals.stochastic import seed_of
from stieltjes.learning.curve import Curve
from stieltjes.learning.optimizers import GradientDescent, GradientFlow, Optimizer
from stieltjes.learning.prediction import FLOW, checked_times
from stieltjes.learning.problem import Problem
from stieltjes.learning.workers import Workers, mapped
from stieltjes.progress import progress

MAX_RUNS = 10**7
_CHUNK = 2**21
"""So many weights or scores are held at once."""


def simulate(
    problem: Problem,
    t: Any,
    optimizer: Optimizer = FLOW,
    *,
    runs: int,
    rng: Any,
    p: int | None = None,
    threshold: Real = 0,
    workers: Workers = None,
) -> Curve:
    """The mean curves of several trainings, with their standard errors (NaN for a single run).

    Each run draws data and initial weights, and takes one eigendecomposition for all the times.

    Args:
        rng: A seed or a `numpy.random.Generator`.
        p: The dimension, for a problem that has none of its own.
        workers: A number of processes (-1 for all the cores), or a callable like `map`, such as that of a
            pool or a cluster. The draws do not depend on it.

    >>> from stieltjes.learning import Isotropic
    >>> simulate(Isotropic(c=0.5, snr=4), [1, np.inf], runs=20, rng=0, p=200).test_error.round(2)
    array([0.04, 0.09])
    """
    times = FLOAT64.number(checked_times(problem, t, optimizer))
    runs = arguments.integer("runs", runs, least=1, most=MAX_RUNS)
    level, seed = float(arguments.exact("threshold", threshold)), seed_of(rng)
    mean: dict[str, Array] = {}
    squares: dict[str, Array] = {}
    count = 0
    with mapped(partial(_run, problem, p, times, optimizer, level, seed), runs, workers) as curves:
        for count, curve in enumerate(progress(curves, runs, "Simulating"), 1):
            for name, value in curve.items():
                # Welford's update, so that memory does not grow with runs.
                change = value - mean.get(name, 0)
                mean[name] = mean.get(name, 0) + change / count
                squares[name] = squares.get(name, 0) + change * (value - mean[name])
    if count != runs:
        raise ValueError(f"workers must return a result for each of the {runs} runs, not {count}")
    spread = {name: np.sqrt(total / (runs * (runs - 1) or np.nan)) for name, total in squares.items()}
    return Curve(t=times, standard_error=spread, **mean)


def _run(
    problem: Problem,
    p: int | None,
    times: Array,
    optimizer: Optimizer,
    threshold: float,
    seed: list[int],
    index: int,
) -> dict[str, Array]:
    """One training. Its random stream depends on the seed and its index alone."""
    X, y, start, score = problem.draw(np.random.default_rng([*seed, index]), p)
    n, p = X.shape
    values, vectors = np.linalg.eigh((X.T @ X if p <= n else X @ X.T) / n)
    _check_stability(optimizer, max(values[-1], 0), times.max())
    kept = values > values[-1] * max(n, p) * FLOAT64.eps
    values, vectors = values[kept], vectors[:, kept]
    if p > n:
        vectors = X.T @ vectors / np.sqrt(n * values)
    initial, target = start @ vectors, y @ X @ vectors / n
    # What the data do not see of the start is one more eigenvector, with eigenvalue 0.
    basis = np.vstack([vectors.T, start - vectors @ initial])
    modes = np.append(values, 0), np.append(initial, 1), np.append(target, 0)
    size = max(1, _CHUNK // max(n, p))
    parts = [
        score(_weights(optimizer, *modes, times[i : i + size]) @ basis, threshold)
        for i in range(0, len(times), size)
    ]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _check_stability(optimizer: Optimizer, top: float, last: float) -> None:
    """A finite sample can reach beyond the limiting spectrum, and one run that explodes swamps the mean."""
    if isinstance(optimizer, GradientDescent) and last > 0:
        largest = optimizer.largest_rate(top)
        if optimizer.rate >= largest and (last == np.inf or top > optimizer.domain(Fraction(last))[1]):
            raise ValueError(
                f"rate={float(optimizer.rate):.6g} diverges on one of the draws, whose spectrum reaches"
                f" {top:.6g}. The largest stable rate for that draw is just under {largest:.6g}."
            )


def _weights(optimizer: Optimizer, values: Array, start: Array, target: Array, times: Array) -> Array:
    """The coordinates of the weights along the eigenvectors of S, with a row for each time."""
    curvature = values + float(optimizer.ridge)
    best = np.divide(target, curvature, out=start.copy(), where=curvature > 0)
    limit = np.isinf(times)[:, None]
    t = np.where(limit, 0, times[:, None])
    with FLOAT64.active():
        if type(optimizer) is GradientFlow:
            exponent = t * (-float(optimizer.rate) * curvature)
            weights = start * np.exp(exponent) - best * np.expm1(exponent)
        elif type(optimizer) is GradientDescent:
            weights = _descend(optimizer, curvature, start, target, t)
        else:  # A user's method is known only by its filters, whose gain may be 0/0 on the null space.
            decay, gain = optimizer.filters(values, t[:, 0], FLOAT64)
            weights = decay * start + np.where(target == 0, 0, gain * target)
    if not np.isfinite(weights).all():
        raise ValueError(
            f"optimizer gave weights that are not finite, on a spectrum up to {values.max():.6g}"
        )
    return np.where(limit, best, weights)


def _descend(method: GradientDescent, curvature: Array, start: Array, target: Array, steps: Array) -> Array:
    """A step is an affine map of weight and velocity. Repeated squaring gives 2, 4, 8, … steps at once."""
    rate, momentum = float(method.rate), float(method.momentum)
    push = np.array([-rate * curvature, momentum * (1 - method.nesterov * rate * curvature), rate * target])
    # The map less the identity, which keeps the digits of a small rate·curvature. It acts on (w, v, 1).
    change = np.array([push, push - [[0], [1], [0]], 0 * push]).transpose(2, 0, 1)
    state = np.tile(np.stack([start, 0 * start, 0 * start + 1], axis=1)[..., None], len(steps))
    steps = steps[:, 0]
    while steps.any():
        steps, odd = np.divmod(steps, 2)
        state += (change @ state) * odd
        change = 2 * change + change @ change
    return state[:, 0].T
