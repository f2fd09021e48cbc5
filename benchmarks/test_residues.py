"""Zeros, inverse Laplace transforms and Taylor coefficients beside cxroots and mpmath."""

import mpmath
import numpy as np
import pytest

from contour import Circle, invert_laplace, taylor, zeros

ROOTS = {
    "z¹¹ − 2z⁷ + 1": (
        lambda z: z**11 - 2 * z**7 + 1,
        lambda z: 11 * z**10 - 14 * z**6,
        2,
        np.roots([1, 0, 0, 0, -2, 0, 0, 0, 0, 0, 0, 1]),
    ),
    "sin z": (np.sin, np.cos, 10, np.pi * np.arange(-3, 4)),
    "eᶻ − z": (
        lambda z: np.exp(z) - z,
        lambda z: np.exp(z) - 1,
        10,
        np.array([complex(-mpmath.lambertw(-1, k)) for k in range(-2, 2)]),
    ),
}


@pytest.mark.filterwarnings("ignore::scipy.integrate.IntegrationWarning")  # From cxroots.
@pytest.mark.parametrize("name", ROOTS)
def test_zeros(race, name):
    cxroots = pytest.importorskip("cxroots")
    f, derivative, radius, truth = ROOTS[name]

    def error(found):
        assert len(found) == len(truth)
        return np.abs(np.subtract.outer(found, truth)).min(axis=0).max()

    race(
        f"Zeros of {name} in radius {radius}",
        lambda: [zero.location for zero in zeros(f, Circle(0, radius))],
        {
            "cxroots": lambda: cxroots.Circle(0, radius).roots(f).roots,
            "cxroots, given f′": lambda: cxroots.Circle(0, radius).roots(f, derivative).roots,
        },
        error,
    )


@pytest.mark.parametrize("abscissa", [0, -1])
def test_invert_laplace(race, abscissa):
    times = np.linspace(0.1, 10, 100)

    def peer(method):
        with mpmath.workdps(30):
            return [mpmath.invertlaplace(lambda z: 1 / mpmath.sqrt(z + 1), t, method=method) for t in times]

    def error(found):
        with mpmath.workdps(50):
            pairs = zip(getattr(found, "value", found), map(mpmath.mpf, times), strict=True)
            return max(abs(value * mpmath.exp(t) * mpmath.sqrt(mpmath.pi * t) - 1) for value, t in pairs)

    race(
        f"Inverse Laplace transform of 1/√(z+1), 100 times, 30 digits, abscissa {abscissa}",
        lambda: invert_laplace(lambda z: 1 / np.sqrt(z + 1), times, abscissa=abscissa, digits=30),
        {f"mpmath, {name}": lambda name=name: peer(name) for name in ("cohen", "talbot", "stehfest")},
        error,
    )


@pytest.mark.parametrize("radius", [None, 1.5])
def test_taylor(race, radius):
    def f(z):
        return mpmath.exp(z) / mpmath.cos(z)

    with mpmath.workdps(80):  # The product of the two series, with Euler's numbers for the secant.
        truth = sum(abs(mpmath.eulernum(k)) * mpmath.binomial(50, k) for k in range(51)) / mpmath.factorial(
            50
        )

    race(
        f"Taylor coefficient 50 of exp(z)/cos(z), 50 digits, radius {radius}",
        lambda: taylor(lambda z: np.exp(z) / np.cos(z), 50, radius=radius, digits=50),
        {
            "mpmath.diff": mpmath.workdps(50)(lambda: mpmath.diff(f, 0, 50) / mpmath.factorial(50)),
            "mpmath.taylor": mpmath.workdps(50)(lambda: mpmath.taylor(f, 0, 50)[50]),
        },
        mpmath.workdps(80)(lambda found: abs(getattr(found, "value", found) / truth - 1)),
    )
