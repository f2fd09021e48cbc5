"""Learning curves of real rows. MNIST_NPZ names a file with the images X and the digits y of two classes."""

import os

import numpy as np
import pytest

from stieltjes.learning import Dataset, predict, simulate


@pytest.mark.skipif("MNIST_NPZ" not in os.environ, reason="set MNIST_NPZ")
def test_mnist(race):
    data = np.load(os.environ["MNIST_NPZ"])
    X, y = data["X"] / 255, data["y"]
    X -= X.mean(axis=0)
    t, matrix = np.geomspace(0.01, 1000, 200), np.random.default_rng(0).standard_normal((784, 784)) + 1j
    race(
        "MNIST Dataset, every image, n = 784, 200 times, 1e-6",
        lambda: predict(Dataset(X, y, (392, 392), sigma2=0.1), t, rtol=1e-6),
        {
            "100 complex inversions": lambda: [np.linalg.inv(matrix)[0, 0] for _ in range(100)],
            "30 simulated runs": lambda: simulate(Dataset(X, y, (392, 392), sigma2=0.1), t, runs=30, rng=0),
        },
        # No independent reference has so many digits, so this is the curve's own estimate.
        lambda curve: (
            errors["test_error"].max() if (errors := getattr(curve, "numerical_error", 0)) else None
        ),
    )
