"""Residues and Taylor coefficients against series that are known in closed form."""

import cmath
import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from contour import AccuracyError, residue, taylor


def assert_right(result, truth, digits=None):
    """`truth` is a function, so that it is evaluated with 80 digits."""
    with mpmath.workdps(80):
        truth = mpmath.mpmathify(truth())
        assert isinstance(result.value, complex | mpmath.mpc) == isinstance(truth, mpmath.mpc)
        assert abs(result.value - truth) <= result.error <= 10.0 ** -(digits or 12) * abs(truth)


@pytest.mark.parametrize("digits", [None, 30])
@pytest.mark.parametrize("radius", [None, 1])
@pytest.mark.parametrize(
    ("f", "z0", "truth"),
    [
        (lambda z: np.exp(z) / z**150, 0, lambda: 1 / mpmath.factorial(149)),
        (lambda z: np.exp(z) / z**20, 0, lambda: 1 / mpmath.factorial(19)),
        (lambda z: np.exp(z + 1 / z), 0, lambda: mpmath.besseli(1, 2)),
        (lambda z: np.exp(5 * (z - 1 / z)) / z**4, 0, lambda: mpmath.besselj(3, 10)),
        (lambda z: 1 / (z * z + 1) ** 12, 1j, lambda: -1j * mpmath.binomial(22, 11) / 2**23),
        (lambda z: (np.cos(z * z) - 1) / z**5, 0, lambda: -0.5),
        (np.tan, np.pi / 2, lambda: -1),
        (mpmath.gamma, -3, lambda: Fraction(-1, 6)),
    ],
)
def test_residues_at_high_order_poles_and_essential_singularities(f, z0, truth, radius, digits):
    assert_right(residue(f, z0, radius=radius, digits=digits), truth, digits)


@pytest.mark.parametrize("digits", [None, 30])
@pytest.mark.parametrize(
    ("f", "order", "radius", "truth"),
    [
        (np.exp, 100, None, lambda: 1 / mpmath.factorial(100)),
        (np.exp, 100, "inf", lambda: 1 / mpmath.factorial(100)),
        (lambda z: z / np.expm1(z), 100, 6.28, lambda: mpmath.bernoulli(100) / mpmath.factorial(100)),
        (lambda z: np.sqrt(1 - 4 * z), 200, None, lambda: Fraction(-math.comb(400, 200), 399)),
        (lambda z: 1 / (1 - z**64), 128, 1, lambda: 1),
        (lambda z: z**100 * mpmath.exp(z), 102, None, lambda: 0.5),
    ],
)
def test_taylor_coefficients_of_high_order(f, order, radius, truth, digits):
    assert_right(taylor(f, order, radius=radius, digits=digits), truth, digits)


def test_a_float64_function_gets_a_circle_on_which_float64_is_enough():
    result = taylor(cmath.exp, 100)
    assert_right(result, lambda: 1 / mpmath.factorial(100))
    assert 80 < result.path.radius < 120  # Bornemann (2011): the best radius is the order.
    assert_right(residue(lambda z: cmath.exp(z) / (z - 1) ** 2, 1), lambda: +mpmath.e)
    with pytest.raises(AccuracyError, match="float64"):
        taylor(cmath.exp, 5, digits=30)


def test_a_neighbouring_singularity_is_left_outside():
    assert_right(residue(lambda z: 1 / (z * (z - 2.0**-30)), 0), lambda: -(2**30))
    assert_right(taylor(lambda z: np.exp(z) + 2.0**-66 / (1 - z), 50), lambda: 2.0**-66 + 1 / mpmath.fac(50))


@pytest.mark.parametrize("radius", [1.01, 2, "inf"])
def test_a_radius_that_is_too_large_does_no_harm(radius):
    assert_right(taylor(lambda z: np.exp(z) + 1 / (1 - z), 50, radius=radius), lambda: 1 + 1 / mpmath.fac(50))


@pytest.mark.parametrize("radius", [None, 1])
@pytest.mark.parametrize("f", [np.log, lambda z: 1 / np.sin(1 / z), lambda z: 1 / cmath.sin(1 / z)])
def test_a_singularity_that_is_not_isolated_has_no_residue(f, radius):
    with pytest.raises(AccuracyError, match="no isolated singularity"):
        residue(f, 0, radius=radius)


@pytest.mark.parametrize("radius", [None, 1])
@pytest.mark.parametrize("f", [lambda z: 1 / z, lambda z: 1 + z**2.5, lambda z: np.exp(-1 / z**2)])
def test_a_singular_function_has_no_taylor_series(f, radius):
    with pytest.raises(AccuracyError, match="not analytic"):
        taylor(f, 2, radius=radius)


def test_a_coefficient_of_zero_is_within_its_error():
    for result in (taylor(np.cos, 51), taylor(lambda z: z**3, 5), residue(lambda z: z**-2, 0)):
        assert abs(result.value) <= result.error < 1e-100


def test_leading_axes_give_many_residues():
    found = residue(lambda z: np.exp(np.arange(1, 4)[:, None] * z) / z**3, 0)
    np.testing.assert_allclose(found.value, [0.5, 2, 4.5], rtol=1e-12)


@pytest.mark.parametrize(
    ("name", "keywords"),
    [
        ("order", {"order": -1}),
        ("order", {"order": 10**9}),
        ("radius", {"radius": 0}),
        ("at", {"at": np.nan}),
    ],
)
def test_bad_arguments_are_named(name, keywords):
    with pytest.raises(ValueError, match=name):
        taylor(np.exp, **{"order": 1} | keywords)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.complex_numbers(min_magnitude=0.05, max_magnitude=50), st.integers(1, 6), st.integers(0, 120))
def test_the_binomial_series_of_any_pole(pole, power, order):
    result = taylor(lambda z: (pole - z) ** -power, order)
    with mpmath.workdps(40):
        truth = math.comb(order + power - 1, order) * mpmath.mpc(pole) ** -(order + power)
        assert abs(result.value - truth) <= result.error <= 1e-12 * abs(truth)


@pytest.mark.parametrize("digits", [None, 30])
@pytest.mark.parametrize("f", [lambda z: (np.exp(z) - 1) / z, lambda z: 1 / np.sin(z) - 1 / z])
def test_the_error_covers_a_zero_that_comes_of_cancellation_within_f(f, digits):
    found = residue(f, 0, digits=digits)
    assert abs(found.value) <= found.error < 1e-100


@pytest.mark.parametrize(("a", "pole"), [(1, 0.05), (1, 0.02j), (3, 0.1), (100, 1)])
def test_an_essential_singularity_does_not_swallow_a_pole_beside_it(a, pole):
    """The product of the two series gives 1 − exp(a/pole), and a circle round both gives 1."""
    found = residue(lambda z: np.exp(a / z) / (z - pole), 0)
    with mpmath.workdps(40):
        assert abs(found.value + mpmath.expm1(a / mpmath.mpmathify(pole))) <= found.error


def test_the_noise_of_a_float64_function_averages_out_at_high_order():
    pole = -0.038 + 0.034j
    assert_right(taylor(lambda z: 1 / complex(pole - z), 150), lambda: mpmath.mpc(pole) ** -151)


def test_a_cut_that_only_more_digits_can_see_is_not_integrated_across():
    with pytest.raises(AccuracyError):
        residue(lambda z: (1 + 2.0**-70 * np.log(z)) / z, 0, radius=1, digits=30)


@pytest.mark.parametrize("pole", [0.004, -0.0004 - 0.00488j, 0.002j, 1e-8, 1e-20])
def test_a_pole_too_near_to_an_essential_singularity_is_refused(pole):
    with pytest.raises(AccuracyError, match="has a pole within"):
        residue(lambda z: np.exp(1 / z) / (z - pole), 0)


@pytest.mark.parametrize(
    ("f", "truth"),
    [
        (lambda z: np.exp(z**-3) * z * z, 1),
        (lambda z: np.cos(1 / z) * z, -0.5),
        (lambda z: np.exp(1 / z) * (z - 2.0**-10), 0.5 - 2.0**-10),
    ],
)
def test_neither_zeros_nor_rounding_are_taken_for_such_a_pole(f, truth):
    assert_right(residue(f, 0), lambda: truth)


@pytest.mark.parametrize(
    ("f", "order", "settings"),
    [
        (lambda z: np.exp(z**3), 1, {"rtol": 1e-6}),
        (lambda z: 1 / (1 - (32 * z) ** 37), 19, {"digits": 15}),
        (lambda z: 1 / (1 - (z / 1.5) ** 23), 81, {"digits": 15, "radius": 1.5}),
        (lambda z: z + 1 / (1 - (32 * z) ** 37), 19, {"digits": 15}),
    ],
)
def test_a_gap_in_a_series_gives_zero(f, order, settings):
    found = taylor(f, order, **settings)
    assert abs(found.value) <= found.error < 1e-40
