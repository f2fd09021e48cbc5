"""General covariances, against other libraries and against plain fixed-point iteration."""

import numpy as np
import pytest
import scipy.linalg
import scipy.optimize

from stieltjes import Mixture, SampleCovariance, functional


def iterated_density(population, c, x, height, tolerance=1e-10):
    """Silverstein's iteration for the companion transform, dropping each point once it has settled."""
    z = x + 1j * height
    m, active = -1 / z, np.arange(len(x))
    for _ in range(20_000):
        new = 1 / (c * (population / (1 + np.outer(m[active], population))).mean(axis=1) - z[active])
        moving = abs(new - m[active]) > tolerance * abs(new)
        m[active], active = new, active[moving]
        if not len(active):
            break
    return (m + (1 - c) / z).imag / (c * np.pi)


def density_error(population, c, x):
    truth = SampleCovariance(population, c).pdf(x[::25], digits=20).astype(float)
    return lambda density: abs(density[::25] - truth).max() / truth.max()


@pytest.mark.filterwarnings("ignore")  # The peers warn as they work.
def test_density_of_three_eigenvalues(race):
    rmtool, freealg = pytest.importorskip("rmtool"), pytest.importorskip("freealg.distributions")
    population, x = np.array([1.0, 3, 7]), np.linspace(0.3, 10.5, 1000)

    def algebraic():
        polynomial = rmtool.AtimesWish(rmtool.atomLmz([1, 3, 7], [rmtool.m**0 / 3] * 3), 0.1)
        return np.nan_to_num(rmtool.Lmz2pdf(polynomial, x).best_density())

    peers = {
        "rmtool": algebraic,
        "freealg": lambda: freealg.DeformedMarchenkoPastur(population, [1 / 3] * 3, 0.1).density(
            x, eta=1e-12
        ),
        "fixed-point iteration": lambda: iterated_density(population, 0.1, x, 1e-12),
    }
    ours = lambda: SampleCovariance(population, 0.1).pdf(x, rtol=1e-10)  # noqa: E731
    race("Density, population {1, 3, 7}, 1000 points", ours, peers, density_error(population, 0.1, x))


@pytest.mark.parametrize(
    ("name", "population", "c", "x"),
    [
        (
            "Toeplitz",
            np.linalg.eigvalsh(scipy.linalg.toeplitz(0.5 ** np.arange(1000))),
            0.5,
            np.linspace(0.01, 6, 1000),
        ),
        ("eight decades", np.geomspace(1e-4, 1e4, 1000), 1.03, np.geomspace(1e-5, 2e4, 1000)),
    ],
    ids=["toeplitz", "decades"],
)
def test_density_of_many_eigenvalues(race, name, population, c, x):
    race(
        f"Density, {name}, p = 1000, 1000 points",
        lambda: SampleCovariance(population, c).pdf(x, rtol=1e-10),
        {"fixed-point iteration": lambda: iterated_density(population, c, x, 1e-9 * x)},
        density_error(population, c, x),
    )


def test_heat_trace_of_dense_classes(race):
    p, t = 500, np.geomspace(0.01, 100, 200)[:, None]
    rng = np.random.default_rng(0)
    turn = np.linalg.qr(rng.standard_normal((p, p)))[0]
    covariances = [scipy.linalg.toeplitz(0.5 ** np.arange(p)), turn * np.geomspace(0.1, 3, p) @ turn.T]

    def ours(rtol=1e-8):
        return functional(lambda z: np.exp(-t * z), Mixture(covariances, [p // 2, p // 2]), rtol=rtol)

    found, truth = ours(), ours(1e-11).value

    def iterated():
        """On our path and nodes, each started from its neighbour."""
        z, w = (x[: found.evaluations] for x in found.path.rule(2 * found.evaluations))
        g, m = np.zeros(2), []
        for node in z:
            while True:
                q = scipy.linalg.inv(
                    sum(C * (0.5 / (1 + x)) for C, x in zip(covariances, g, strict=True)) - node * np.eye(p)
                )
                old, g = g, np.array([(C * q).sum() / p for C in covariances])
                if abs(g - old).max() < 1e-9 * abs(1 + g).min():
                    break
            m.append(q.trace() / p)
        return -(np.exp(-t * z) @ (w * m)).imag / np.pi

    error = lambda value: abs(getattr(value, "value", value) / truth - 1).max()  # noqa: E731
    race(
        "Heat trace, two dense classes, p = 500, 200 times", ours, {"fixed-point iteration": iterated}, error
    )


@pytest.mark.parametrize("p", [10_000, 100_000])
def test_functional_of_a_large_population(race, p):
    population = np.linspace(0.5, 5, p)

    def shannon():
        """The closed form of E log(1 + x), which needs the fixed point at −1 alone."""
        g = scipy.optimize.brentq(
            lambda g: 0.5 * np.mean(population / (population / (1 + g) + 1)) - g, 0, 9, xtol=1e-15
        )
        return np.mean(np.log1p(population / (1 + g))) + 2 * (np.log1p(g) - g / (1 + g))

    def by_density():
        (lo, hi), s = SampleCovariance(population, 0.5).support()[0], (np.arange(48) + 0.5) * np.pi / 48
        x = (lo + hi) / 2 - (hi - lo) / 2 * np.cos(s)
        return np.log1p(x) * iterated_density(population, 0.5, x, 1e-13) @ np.sin(s) * (hi - lo) * np.pi / 96

    race(
        f"log(1 + z), {p:,} distinct eigenvalues",
        lambda: functional(np.log1p, SampleCovariance(population, 0.5)),
        {"iterated density, 48 nodes, given the support": by_density},
        lambda value: abs(float(value) / shannon() - 1),
    )
