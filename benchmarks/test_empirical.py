"""Lanczos quadrature against SciPy's action of the matrix exponential."""

import numpy as np
from scipy import sparse
from scipy.fft import dstn
from scipy.sparse.linalg import expm_multiply

from stieltjes import functional
from stieltjes.laws.empirical import Empirical


def test_heat_on_a_grid(race):
    n, t = 500, np.linspace(0, 10, 200)
    line = sparse.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(n, n))
    A, a = sparse.kronsum(line, line).tocsr(), np.random.default_rng(0).standard_normal(n * n)
    # The sine transform diagonalises A, and the exponential factorises over the two directions.
    waves = np.exp(-np.outer(t, 4 * np.sin(np.arange(1, n + 1) * np.pi / (2 * n + 2)) ** 2))
    exact = (waves @ dstn(a.reshape(n, n), 1, norm="ortho") ** 2 * waves).sum(axis=1)
    race(
        "aᵀexp(−tA)a at 200 times, 2-D Laplacian with 250,000 rows, 1e-10",
        lambda: functional(lambda z: np.exp(-t[:, None] * z), Empirical(A), a, rtol=1e-10),
        {"expm_multiply": lambda: expm_multiply(-A, a, start=0, stop=10, num=200, traceA=-4.0 * n * n) @ a},
        lambda found: abs(getattr(found, "value", found) / exact - 1).max(),
    )
