"""`predict`, `simulate` and `best_stop`, for each problem and optimiser."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import toeplitz

from contour import Result
from stieltjes.learning import (
    Dataset,
    GaussianMixture,
    GradientDescent,
    GradientFlow,
    Isotropic,
    Optimizer,
    RandomFeatures,
    Regression,
    best_stop,
    predict,
    simulate,
)

from . import by_hand
from .jobs import RATIOS, Job, Race, few, job, survey
from .models import SIGNAL, normal, vector

JOBS = []
SIGMA2, RUNS = 0.125, 10


class RidgePath(Optimizer):
    def __init__(self, rate):
        self.rate = rate

    def decay(self, z, t):
        return 1 / (1 + t * z * self.rate)

    def gain(self, z, t):
        return self.decay(z, t) * t * self.rate


def steps(**options):
    return partial(GradientDescent, **options), partial(by_hand.descent, **options)


OPTIMIZERS = {
    "flow": (GradientFlow, by_hand.flow),
    "steps": steps(),
    "steps with momentum": steps(momentum=0.875),
    "Nesterov steps": steps(momentum=0.875, nesterov=True),
    "a user's optimiser": (RidgePath, by_hand.ridge_path),
}
"""Ours, given the rate, and the filters by hand."""


def times(name, n):
    return np.geomspace(1e6, 1, n).round() if "steps" in name else np.geomspace(1e8, 0.01, n)


def span(name):
    return "up to 1e6" if "steps" in name else "up to 1e8"


def isotropic_curves(name, cases, n, digits):
    (optimizer, filters), t = OPTIMIZERS[name], times(name, n)
    cases = [(c, s, 2.0 ** -np.ceil(np.log2(1 + c + s + c / s)) if "steps" in name else 1) for c, s in cases]

    def ours(digits, t=t):
        curves = (predict(Isotropic(c, s, SIGMA2), t, optimizer(rate), digits=digits) for c, s, rate in cases)
        return [(curve.test_mean[:, 1], curve.test_variance[:, 1]) for curve in curves]

    def theirs(method, digits):
        peers = (by_hand.Isotropic(c, s, SIGMA2, partial(filters, rate=rate), digits) for c, s, rate in cases)
        return [getattr(peer, method)(t) for peer in peers]

    methods = {"trapezoid rule": "by_trapezoid"} if len(cases) > 1 else {}
    if not digits:
        methods["quad_vec"] = "by_quad_vec"
    elif not methods:
        methods["acb.integral"] = "by_flint"
    return Race(ours, {key: partial(theirs, x) for key, x in methods.items()}, partial(ours, t=few(t)))


TIMES = (1, 100, 1000), (1, 2, 20)
for name in OPTIMIZERS:
    race = partial(isotropic_curves, name, [(c, 4) for c in RATIOS])
    JOBS.append(Job(f"`predict`, Isotropic at four c, {name}", race, "{} times " + span(name), *TIMES))
race = partial(isotropic_curves, "flow", [(0.25, SIGNAL)])
JOBS.append(Job("`predict`, Isotropic near threshold, flow", race, "{} times up to 1e8", *TIMES))


@job(JOBS, "`best_stop`, Isotropic", "{} values of c", (1, 2, 20))
def isotropic_stop(n, digits):
    def ours(digits):
        return [best_stop(Isotropic(c, 4, SIGMA2), digits=digits).time for c in ratios]

    def theirs(digits):
        return [
            by_hand.Isotropic(c, 4, SIGMA2, partial(by_hand.flow, rate=1), digits).best_time() for c in ratios
        ]

    ratios = np.geomspace(1.03, 0.25, n).tolist()
    return Race(ours, {"Newton on the trapezoid rule": theirs}, theirs)


class Task(NamedTuple):
    problem: Callable
    draw: Callable
    """Gives rows, targets, and the test's squared error as a function of columns of weights."""
    rate: float
    """A stable one."""
    sigma2: float = SIGMA2


def gaussian_classes(problem, means, covariances, n):
    (k, p), labels = means.shape, (-1.0) ** np.arange(1, len(means) + 1)
    dense = covariances.ndim == 3
    roots = np.linalg.cholesky(covariances).mT if dense else covariances[:, None] ** 0.5
    shared = covariances.mean(axis=0)

    def loss(w):
        return ((means @ w - labels[:, None]) ** 2).mean(axis=0) + (
            w * (shared @ w if dense else shared[:, None] * w)
        ).sum(axis=0)

    def draw(rng):
        noise = rng.standard_normal((k, n // k, p))
        rows = (noise @ roots if dense else noise * roots) + means[:, None]
        return rows.reshape(-1, p), labels.repeat(n // k), loss

    return Task(
        problem or partial(GaussianMixture, means, covariances, [n // k] * k, labels=labels, sigma2=SIGMA2),
        draw,
        1 / 16,
    )


def isotropic(p):
    means = np.outer([-2, 2], np.eye(p)[0])
    return gaussian_classes(partial(Isotropic, 0.5, 4, SIGMA2), means, np.ones((2, p)), 2 * p)


def ten_classes(p):
    rng = np.random.default_rng(0)
    covariances = np.array([rng.permutation(np.geomspace(0.5, 2, p)) for _ in range(10)])
    return gaussian_classes(None, normal(10, p) / p**0.5, covariances, 10 * (p // 5 or 1))


def dense_classes(p):
    covariances = np.array([toeplitz(0.5 ** np.arange(p)), np.diag(np.geomspace(0.5, 2, p))])
    return gaussian_classes(None, np.outer([-1, 1], vector(p)), covariances, 2 * p)


def regression(p):
    """A covariance over eight decades, at c = 1.03."""
    spectrum, beta, n = np.geomspace(1e-8, 1, p), vector(p), round(p / 1.03)

    def draw(rng):
        X = rng.standard_normal((n, p)) * spectrum**0.5
        return X, X @ beta + rng.normal(0, 0.5, n), lambda w: 0.25 + spectrum @ (w - beta[:, None]) ** 2

    return Task(partial(Regression, spectrum, beta, n, noise=0.25, sigma2=SIGMA2), draw, 1 / 4)


def dataset(p):
    """A pool of 10p rows, of which 2p train."""
    y = np.repeat([-1.0, 1], 5 * p)
    X = normal(10 * p, p) * np.geomspace(0.3, 1, p) + np.outer(y, vector(p))

    def draw(rng):
        chosen = np.concatenate([rng.permutation(5 * p) < p for _ in range(2)])
        return X[chosen], y[chosen], lambda w: ((X[~chosen] @ w - y[~chosen, None]) ** 2).mean(axis=0)

    return Task(partial(Dataset, X, y, (p, p), sigma2=SIGMA2), draw, 1 / 8)


def random_features(p):
    """p features, and 2p rows each for training and testing."""
    X = normal(2, 2 * p, 20) / 20**0.5
    y = np.sin(3 * X[..., 0])

    def draw(rng):
        train, test = np.maximum(X @ rng.standard_normal((20, p)), 0)
        return train, y[0], lambda w: ((test @ w - y[1, :, None]) ** 2).mean(axis=0)

    return Task(partial(RandomFeatures, X[0], y[0], X[1], y[1], p), draw, 1 / p, sigma2=0)


def trained(task, filters, t, digits=None):
    """The mean test loss of several trainings, each from one eigendecomposition."""
    rng, total = np.random.default_rng(0), 0
    for _ in range(RUNS):
        X, y, loss = task.draw(rng)
        n, p = X.shape
        values, vectors = np.linalg.eigh(X.T @ X / n)
        decay, gain = filters(np.maximum(values, 1e-15)[:, None], t, task.rate)
        start = rng.normal(0, (task.sigma2 / p) ** 0.5, (p, 1))
        total += loss(vectors @ (decay * start + gain * (y @ X @ vectors / n)[:, None]))
    return total / RUNS


def predicted(task, t, optimizer, digits=None):
    curve = predict(task.problem(), t, optimizer(task.rate), digits=digits)
    return Result(curve.test_mse, curve.numerical_error["test_mse"])


def general_curve(build, name, p, digits):
    (optimizer, filters), task, t = (
        OPTIMIZERS[name],
        build(p),
        np.array([1.0, 10]) if digits else times(name, 100),
    )
    return Race(
        partial(predicted, task, t, optimizer), {f"{RUNS} trainings": partial(trained, task, filters, t)}
    )


def simulation(build, p, digits):
    def ours(digits):
        size = {"p": p} if build is isotropic else {}
        return simulate(task.problem(), t, GradientFlow(task.rate), runs=RUNS, rng=0, **size).test_mse

    task, t = build(p), np.geomspace(0.01, 1e4, 100)
    peers = {"NumPy, the test loss alone": partial(trained, task, by_hand.flow, t)}
    return Race(ours, peers, lambda digits: predicted(task, t, GradientFlow))


def stop(build, p, digits):
    def by_training(digits):
        return trained(task, by_hand.flow, np.geomspace(0.01, min(last, 1e4), 200)).min()

    task, last = build(p), 10 if digits else np.inf
    return Race(
        lambda digits: best_stop(task.problem(), GradientFlow(task.rate), t_max=last, digits=digits).test_mse,
        {f"{RUNS} trainings on a grid": by_training},
    )


def construction(build, p, digits):
    task = build(p)
    return Race(lambda digits: task.problem() and None, {})


JOBS.append(Job("`simulate`, Isotropic", partial(simulation, isotropic), "p = {}", (10, 30, 300), ()))
for title, build, sizes in [
    ("Regression over eight decades", regression, (10, 30, 300)),
    ("ten classes", ten_classes, (10, 30, 300)),
    ("two dense classes", dense_classes, (5, 10, 100)),
    ("Dataset", dataset, (6, 10, 100)),
    ("RandomFeatures", random_features, (5, 20, 200)),
]:
    JOBS.append(Job(f"Construction, {title}", partial(construction, build), "p = {}", sizes, ()))
    JOBS.append(Job(f"`simulate`, {title}", partial(simulation, build), "p = {}", sizes, ()))
    calls = [(f"`predict`, {title}, {x}", partial(general_curve, build, x), span(x)) for x in OPTIMIZERS]
    # Double integrals at 50 digits take minutes over long times, so there the times are short.
    at_50 = ((6,), (50,)) if build is dataset else ((2, 3, 30), ())
    for name, race, last in [*calls, (f"`best_stop`, {title}", partial(stop, build), "up to ∞")]:
        JOBS.append(Job(name, race, "p = {}; t " + last, sizes, ()))
        JOBS.append(Job(name, race, "p = {}; t up to 10", (), *at_50))

test = survey(JOBS)
