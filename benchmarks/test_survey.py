"""The remaining public calls, on inputs that nothing was tuned to, beside what a user would otherwise do."""

import math
from itertools import pairwise

import flint
import mpmath
import numpy as np
import pytest
from scipy.integrate import quad, quad_vec
from scipy.optimize import brentq, minimize_scalar

from contour import Circle, Polygon, integrate, residue
from stieltjes import Empirical, MarchenkoPastur, SampleCovariance, fluctuations, functional, two_point
from stieltjes.learning import Isotropic, best_stop, predict


def relative(truth):
    def error(found):
        with mpmath.workdps(70):
            value = getattr(found, "value", found)
            value = mpmath.mpmathify(value.mid()) if isinstance(value, flint.acb) else value
            return np.max(abs(value - truth)) / np.max(abs(truth))

    return error


def test_integrate(race):
    def by_quad():
        def integrand(theta):
            z = complex(math.cos(theta), math.sin(theta))
            return 1j * z * np.exp(z) / (z - 0.7)

        return quad(integrand, 0, 2 * math.pi, complex_func=True, epsabs=1e-12, epsrel=1e-12)[0]

    race(
        "integrate round a circle",
        lambda: integrate(lambda z: np.exp(z) / (z - 0.7), Circle(0, 1)),
        {"quad": by_quad},
        relative(2j * np.pi * np.exp(0.7)),
    )


def by_mpmath(f, *arguments):
    with mpmath.workdps(55):
        return mpmath.quad(f, *arguments)


def test_integrate_at_50_digits(race):
    corners = [-1 - 1j, 2 - 1j, 2 + 1j, -1 + 1j, -1 - 1j]

    def by_flint():
        with flint.ctx.workdps(55):
            sides = pairwise(corners)
            return sum(flint.acb.integral(lambda z, _: z.exp() / z, a, b) for a, b in sides)

    with mpmath.workdps(70):
        circuit = 2j * mpmath.pi
    race(
        "integrate round a rectangle, 50 digits",
        lambda: integrate(lambda z: np.exp(z) / z, Polygon(corners), digits=50),
        {"acb.integral": by_flint, "mpmath.quad": lambda: by_mpmath(lambda z: mpmath.exp(z) / z, corners)},
        relative(circuit),
    )


def test_residue_at_50_digits(race):
    with mpmath.workdps(70):
        coefficient = 1 / mpmath.factorial(7)
    race(
        "residue of order 8, 50 digits",
        lambda: residue(lambda z: np.exp(z) / z**8, 0, digits=50),
        {"mpmath.quad": lambda: by_mpmath(lambda s: mpmath.exp(z := mpmath.expjpi(2 * s)) / z**7, [0, 1])},
        relative(coefficient),
    )


def closed_cdf(x, c):
    lo, hi = (1 - c**0.5) ** 2, (1 + c**0.5) ** 2
    r = np.sqrt((hi - x) / (x - lo))
    angles = (1 - c) * np.arctan((lo * r * r - hi) / (2 * (1 - c) * r)) - (1 + c) * np.arctan(
        (r * r - 1) / (2 * r)
    )
    return (np.pi * c + np.sqrt((hi - x) * (x - lo)) + angles) / (2 * np.pi * c)


def test_cdf(race):
    size = 10_000
    c, q = 0.97, np.linspace(0.001, 0.999, size)
    lo, hi = MarchenkoPastur(c).support()[0]
    x = lo + (hi - lo) * q
    race(
        f"MP(0.97).cdf, {size} points",
        lambda: MarchenkoPastur(c).cdf(x),
        {"the closed form, unchecked": lambda: closed_cdf(x, c)},
        relative(closed_cdf(x, c)),
    )


def test_ppf(race):
    size = 10_000
    c, q = 0.97, np.linspace(0.001, 0.999, size)
    lo, hi = MarchenkoPastur(c).support()[0]
    race(
        f"MP(0.97).ppf, {size} points",
        lambda: MarchenkoPastur(c).ppf(q),
        {
            "brentq on the closed form": lambda: np.array(
                [
                    brentq(lambda x, q: closed_cdf(x, c) - q, lo + 1e-14, hi - 1e-14, (u,), xtol=1e-300)
                    for u in q
                ]
            )
        },
        lambda found: abs(closed_cdf(found, c) - q).max(),
    )


def moments_by_quad_vec(c, s, sigma2, t):
    """E and V for c < 1 and a spike that has not left the bulk."""
    lo, half, gap = (1 - c**0.5) ** 2, 2 * c**0.5, (s - c**0.5) ** 2 / s

    def integrand(theta):
        x, weight = lo + 2 * half * math.sin(theta / 2) ** 2, (half * math.sin(theta)) ** 2 / (2 * math.pi)
        change, nu = np.expm1(t * -x), weight / (gap + 2 * half * math.cos(theta / 2) ** 2)
        variance = change**2 * ((s + c) / s * nu / x**2) + (1 + change) ** 2 * (sigma2 * weight / (c * x))
        return np.array([change * (-nu / x), variance])

    return quad_vec(integrand, 0, math.pi, epsabs=0, epsrel=1e-12, norm="max")[0]


def test_a_spike_at_its_threshold_for_long_times(race):
    c, s, t = 0.97, 0.9848, np.geomspace(0.01, 1e8, 10_000)
    race(
        "Isotropic curve, spike 1e-4 from its threshold, 10,000 times up to 1e8",
        lambda: predict(Isotropic(c, s, 0.1), t).test_variance[:, 1],
        {"quad_vec, fused and tuned": lambda: moments_by_quad_vec(c, s, 0.1, t)[1]},
        lambda found: abs(
            found[::1111] / predict(Isotropic(c, s, 0.1), t[::1111], digits=20).test_variance[:, 1] - 1
        ).max(),
    )


def test_best_stop(race):
    def by_scipy():
        def ratio(u):
            mean, variance = moments_by_quad_vec(0.5, 0.6, 0.1, math.exp(u))
            return -mean / variance**0.5

        return math.exp(minimize_scalar(ratio, (-3, 0, 3), tol=1e-12).x)

    race(
        "best_stop, isotropic (error in the time)",
        lambda: best_stop(Isotropic(0.5, 0.6, 0.1)).time,
        {"minimize_scalar on quad_vec, given a bracket": by_scipy},
        relative(best_stop(Isotropic(0.5, 0.6, 0.1), digits=20).time),
    )


def test_curve_at_50_digits(race):
    times = [0.25, 1, 4, 16, 64, 256]

    def by_flint():
        with flint.ctx.workdps(55):
            half, pi = flint.arb(2).sqrt(), flint.arb.pi()

            def moment(t, power):
                def integrand(theta, _):
                    x = 1.5 - half * theta.cos()
                    return (-(-t * x).expm1() / x) ** power * theta.sin() ** 2 / (3 - x)

                return mpmath.mpmathify((flint.acb.integral(integrand, 0, pi).real / pi).mid())

            with mpmath.workdps(60):
                return np.array([[moment(t, power) for t in times] for power in (1, 2)])[0]

    race(
        "Isotropic curve, 6 times, 50 digits",
        lambda: predict(Isotropic(0.5, 0.5), times, digits=50).test_mean[:, 1],
        {"acb.integral for E and V": by_flint},
        relative(predict(Isotropic(0.5, 0.5), times, digits=60).test_mean[:, 1]),
    )


@pytest.mark.parametrize("p", [200, 2000])
def test_actual_matrix(race, p):
    matrix = MarchenkoPastur(0.5).sample(p, rng=0)
    race(
        f"tr log(A)/p, dense, p = {p}",
        lambda: functional(np.log, Empirical(matrix)),
        {"eigvalsh, unchecked": lambda: np.log(np.linalg.eigvalsh(matrix)).mean()},
        relative(np.linalg.slogdet(matrix)[1] / p),
    )


def law():
    return SampleCovariance(np.geomspace(1e-4, 1e4, 200), 1.03)


def spectra():
    rng, source = np.random.default_rng(0), law()
    return (np.linalg.eigh(source.sample(rng=rng)) for _ in range(100))


def test_fluctuations(race):
    race(
        "fluctuations, eight decades, c = 1.03",
        lambda: fluctuations(np.log1p, law()).variance,
        {"100 draws": lambda: np.var([np.log1p(x).sum() for x, _ in spectra()])},
        relative(fluctuations(np.log1p, law(), digits=16).variance.value),
    )


def test_two_point(race):
    weights = np.linspace(0, 1, 200)
    race(
        "two_point, the same",
        lambda: two_point(np.log1p, np.log1p, law(), weights),
        {"100 draws": lambda: np.mean([weights @ u**2 @ np.log1p(x) ** 2 for x, u in spectra()]) / 200},
        relative(functional(lambda z: np.log1p(z) ** 2, law(), trace=weights).value),
    )
