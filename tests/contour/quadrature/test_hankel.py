"""Hankel's path against the gamma and zeta functions."""

import mpmath
import numpy as np
import pytest

from contour import Hankel, integrate


@pytest.mark.parametrize(
    ("s", "digits"), [(0.5, None), (0.5, 30), (-20.5, None), (2 + 10j, None), (100, None)]
)
def test_the_loop_gives_the_reciprocal_of_gamma(s, digits):
    result = integrate(lambda z: np.exp(z) * z**-s, Hankel(), digits=digits)
    with mpmath.workdps(60):
        truth = 2j * mpmath.pi * mpmath.rgamma(s)
        assert abs(result.value - truth) <= result.error <= 10.0 ** -(digits or 12) * abs(truth)


def test_the_default_path_leaves_out_the_poles_in_riemanns_integral():
    loop = integrate(lambda z: z**1.5 / np.expm1(-z), Hankel()).value / (2j * np.pi)
    assert loop == pytest.approx(float(mpmath.zeta(2.5) / mpmath.gamma(-1.5)), rel=1e-12)


@pytest.mark.parametrize(("radius", "expected"), [(1, -1j * np.pi / np.sqrt(3)), (10, 0)])
def test_the_radius_decides_whether_a_pole_is_inside(radius, expected):
    """The integrand decays only algebraically. Closing the path on the right gives −2πi times a residue."""
    result = integrate(lambda z: np.sqrt(z) / (z - 3) ** 2, Hankel(radius), atol=1e-12)
    assert result.value == pytest.approx(expected, abs=2e-12)
