"""The isotropic learning curve and functionals of Marčenko–Pastur, beside general-purpose quadrature."""

import math
from functools import partial

import flint
import mpmath
import numpy as np
import pytest
from scipy.integrate import quad, quad_vec

from stieltjes import MarchenkoPastur, functional
from stieltjes.learning import Curve, Isotropic, predict

SNR, SIGMA2 = 4.0, 0.1
TIMES = np.geomspace(0.01, 1000, 1000)


def with_atoms(c, t, mean, variance):
    """E and V from their bulk integrals, for a spike that has left the bulk or has not."""
    spike, mass = 1 + c + SNR + c / SNR, max(SNR**2 - c, 0) / SNR
    gain = -np.expm1(-t * spike) / spike
    return mean + mass * gain, variance + (SNR + c) / SNR * mass * gain**2 + SIGMA2 * max(1 - 1 / c, 0)


def by_quad_vec(c, t):
    """One vector quadrature for both moments at all times, after x = mid − half·cos θ."""
    lo, half, spike = (1 - c**0.5) ** 2, 2 * c**0.5, 1 + c + SNR + c / SNR

    def integrand(theta):
        x = lo + 2 * half * math.sin(theta / 2) ** 2
        weight = (half * math.sin(theta)) ** 2 / (2 * math.pi)
        change, nu = np.expm1(t * -x), weight / (spike - x)
        variance = change**2 * ((SNR + c) / SNR * nu / x**2) + (1 + change) ** 2 * (SIGMA2 * weight / (c * x))
        return np.concatenate([change * (-nu / x), variance])

    bulk = quad_vec(integrand, 0, math.pi, epsabs=0, epsrel=1e-12, norm="max")[0]
    return with_atoms(c, t, *np.split(bulk, 2))


def by_plain_quad_vec(c, t):
    """The formulas as they are written down: a vector quadrature for each moment, with the default norm."""
    mid, half, spike = 1 + c, 2 * c**0.5, 1 + c + SNR + c / SNR

    def moment(f):
        def integrand(theta):
            return f(mid - half * np.cos(theta)) * ((half * np.sin(theta)) ** 2 / (2 * np.pi))

        return quad_vec(integrand, 0, np.pi, epsabs=0, epsrel=1e-12)[0]

    def variance(x):
        return (SNR + c) / SNR * (np.expm1(-t * x) / x) ** 2 / (spike - x) + SIGMA2 * np.exp(-2 * t * x) / (
            c * x
        )

    return with_atoms(c, t, moment(lambda x: -np.expm1(-t * x) / (x * (spike - x))), moment(variance))


def by_quad(c, t):
    """One quadrature for each moment at each time, as in the code of Liao and Couillet."""
    lo, hi, spike = (1 - c**0.5) ** 2, (1 + c**0.5) ** 2, 1 + c + SNR + c / SNR

    def mean(x, t):
        return -math.expm1(-t * x) / x * math.sqrt((x - lo) * (hi - x)) / (2 * math.pi * (spike - x))

    def variance(x, t):
        change, root = math.expm1(-t * x), math.sqrt((x - lo) * (hi - x)) / (2 * math.pi)
        return root * (
            (SNR + c) / SNR * (change / x) ** 2 / (spike - x) + SIGMA2 * (1 + change) ** 2 / (c * x)
        )

    bulk = [
        [quad(f, lo, hi, (s,), epsabs=0, epsrel=1e-12, limit=200)[0] for s in t] for f in (mean, variance)
    ]
    return with_atoms(c, t, *np.array(bulk))


def moments(curve):
    return (curve.test_mean[:, 1], curve.test_variance[:, 1]) if isinstance(curve, Curve) else curve


def curve_error(c):
    """The largest relative error of E and V, on every 111th time, against 20 digits."""
    truth = np.array(moments(predict(Isotropic(c, SNR, SIGMA2), TIMES[::111], digits=20)), dtype=float)
    return lambda curve: np.abs(np.array(moments(curve))[:, ::111] / truth - 1).max()


@pytest.mark.filterwarnings("ignore::scipy.integrate.IntegrationWarning")
@pytest.mark.parametrize("c", [0.01, 0.5, 0.97, 0.999, 1, 1.03, 50])
def test_isotropic_curve(race, c):
    peers = {
        "quad_vec for E and for V, cosine substitution": lambda: by_plain_quad_vec(c, TIMES),
        "the same fused and tuned": lambda: by_quad_vec(c, TIMES),
    }
    if c in (0.5, 0.999, 1):
        peers["quad at each time"] = lambda: by_quad(c, TIMES)
    race(
        f"Isotropic curve, 1000 times, c = {c}",
        lambda: predict(Isotropic(c, SNR, SIGMA2), TIMES),
        peers,
        curve_error(c),
        budget=0.5,
    )


def test_a_million_times(race):
    t = np.geomspace(0.01, 1000, 1_000_000)
    race(
        "Isotropic curve, 1e6 times, c = 0.5",
        lambda: predict(Isotropic(0.5, SNR, SIGMA2), t),
        {"quad_vec, fused and tuned": lambda: by_quad_vec(0.5, t)},
        lambda curve: None,
    )


@pytest.mark.parametrize("digits", [100, 1000])
def test_log_at_many_digits(race, digits):
    def by_flint():
        with flint.ctx.workdps(digits + 5):
            half = flint.arb(2).sqrt()

            def integrand(theta, analytic):
                sine, cosine = theta.sin_cos()
                x = 1.5 - half * cosine
                return x.log(analytic=analytic) * sine * sine / x

            goal = flint.arb(10) ** -digits
            return flint.acb.integral(integrand, 0, flint.arb.pi(), rel_tol=goal).real * 2 / flint.arb.pi()

    def by_mpmath():
        with mpmath.workdps(digits + 5):
            half = mpmath.sqrt(2)

            def integrand(theta):
                cosine, sine = mpmath.cos_sin(theta)
                x = 1.5 - half * cosine
                return mpmath.log(x) * sine * sine / x

            return mpmath.quad(integrand, [0, mpmath.pi]) * 2 / mpmath.pi

    def error(found):
        """In units of the last digit asked for, since float64 cannot hold the error itself."""
        with mpmath.workdps(digits + 20):
            value = mpmath.mpf(
                found.mid() if isinstance(found, flint.arb) else getattr(found, "value", found)
            )
            return abs(value / (mpmath.log(2) - 1) - 1) * mpmath.mpf(10) ** digits

    race(
        f"log against MP(0.5), {digits} digits (errors in units of 1e-{digits})",
        lambda: functional(np.log, MarchenkoPastur(0.5), digits=digits),
        {"acb.integral, cosine substitution": by_flint, "mpmath.quad, cosine substitution": by_mpmath},
        error,
    )


def on_density(c):
    lo, hi = (1 - c**0.5) ** 2, (1 + c**0.5) ** 2

    def integrand(x):
        return math.exp(-x) * math.sqrt((x - lo) * (hi - x)) / (2 * math.pi * c * x)

    return quad(integrand, lo, hi, epsabs=0, epsrel=1e-12)[0]


def with_weight(c):
    """QUADPACK's rule for algebraic end points takes over the square roots."""
    ends, options = ((1 - c**0.5) ** 2, (1 + c**0.5) ** 2), {"weight": "alg", "wvar": (0.5, 0.5)}
    return quad(lambda x: math.exp(-x) / x, *ends, epsabs=0, epsrel=1e-12, **options)[0] / (2 * math.pi * c)


def heat(c, digits=None):
    return functional(lambda z: np.exp(-z), MarchenkoPastur(c), digits=digits)


QUADS = {"quad on the density": on_density, 'quad with `weight="alg"`': with_weight}


def test_one_smooth_functional(race):
    truth = float(heat(0.5, digits=20))
    race(
        "exp(−z) against MP(0.5), float64",
        partial(heat, 0.5),
        {name: partial(peer, 0.5) for name, peer in QUADS.items()},
        lambda found: abs(float(found) / truth - 1),
    )


def test_smooth_functional_in_a_loop(race):
    """Caches are emptied before the loop and not inside it, as in an optimiser."""

    def loop(call):
        return lambda: np.array([float(call(c)) for c in np.linspace(0.01, 0.97, 200).tolist()])

    truth = loop(partial(heat, digits=20))()
    race(
        "The same in a loop over 200 values of c",
        loop(heat),
        {name: loop(peer) for name, peer in QUADS.items()},
        lambda found: abs(found / truth - 1).max(),
    )
