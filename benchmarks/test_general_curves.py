"""Learning curves of general problems. MNIST_NPZ names a file with images X and digits y of two classes."""

import os

import numpy as np
import pytest

from stieltjes.learning import GaussianMixture, GradientDescent, GradientFlow, Regression, predict, simulate


def reported(curve):
    """No independent reference exists at these sizes, so this is the curve's own estimate."""
    errors = getattr(curve, "numerical_error", None)
    return (errors["test_mse"] / np.maximum(curve.test_mse, 1)).max() if errors else None


@pytest.fixture(scope="module")
def mnist():
    if "MNIST_NPZ" not in os.environ:
        pytest.skip("set MNIST_NPZ")
    data = np.load(os.environ["MNIST_NPZ"])
    X = data["X"] / 255
    classes = [(X - X.mean(axis=0))[data["y"] == digit] for digit in np.unique(data["y"])]
    means, covariances = [x.mean(axis=0) for x in classes], [np.cov(x.T) for x in classes]
    return lambda: GaussianMixture(means, covariances, [392, 392], sigma2=0.1)


def test_dense_mixture(race, mnist):
    t, matrix = np.geomspace(0.01, 1000, 200), np.random.default_rng(0).standard_normal((784, 784)) + 1j
    race(
        "MNIST mixture, p = n = 784, 200 times, 1e-6",
        lambda: predict(mnist(), t, rtol=1e-6),
        {
            "100 complex inversions": lambda: [np.linalg.inv(matrix)[0, 0] for _ in range(100)],
            "30 simulated runs": lambda: simulate(mnist(), t, runs=30, rng=0),
        },
        reported,
    )


def test_second_grid(race, mnist):
    t, problem = np.geomspace(0.01, 1000, 200), mnist()
    predict(problem, t, rtol=1e-6)
    race(
        "The same problem on a second grid and rate",
        lambda: predict(problem, np.geomspace(0.3, 1900, 200), GradientFlow(0.5), rtol=1e-6),
        {"the first call": lambda: predict(mnist(), t, rtol=1e-6)},
        reported,
    )


def diagonal_problem(kind, p):
    rng, spectrum = np.random.default_rng(0), np.geomspace(0.05, 3, p)
    if kind == "Regression":
        return Regression(spectrum, rng.standard_normal(p) / p**0.5, 2 * p, noise=0.25, sigma2=0.1)
    k = 10 if kind == "Ten classes" else 2
    covariances = [rng.permutation(spectrum) for _ in range(k)]
    means = rng.standard_normal((k, p)) / p**0.5
    return GaussianMixture(means, covariances, [2 * p // k] * k, labels=(-1) ** np.arange(k), sigma2=0.1)


@pytest.mark.parametrize("kind", ["Regression", "Two classes", "Ten classes"])
def test_diagonal(race, kind):
    t = np.geomspace(0.01, 1000, 1000)
    race(
        f"{kind}, diagonal, p = 2000, 1000 times, 1e-10",
        lambda: predict(diagonal_problem(kind, 2000), t),
        {"one simulated run": lambda: simulate(diagonal_problem(kind, 2000), t, runs=1, rng=0)},
        reported,
    )


@pytest.mark.parametrize("kind", ["Regression", "Two classes"])
def test_large_diagonal(race, kind):
    t = np.geomspace(0.01, 1000, 1000)
    race(
        f"{kind}, diagonal, p = 100,000",
        lambda: predict(diagonal_problem(kind, 100_000), t),
        {"the same at p = 10,000": lambda: predict(diagonal_problem(kind, 10_000), t)},
        reported,
    )


def test_a_million_steps(race):
    t, optimizer = np.unique(np.geomspace(1, 1e6, 200).round()), GradientDescent(0.1, momentum=0.9)
    race(
        "Regression, p = 2000, a million steps with momentum",
        lambda: predict(diagonal_problem("Regression", 2000), t, optimizer),
        {
            "one simulated run": lambda: simulate(
                diagonal_problem("Regression", 2000), t, optimizer, runs=1, rng=0
            )
        },
        reported,
    )
