"""Inverse Laplace transforms against the pairs in Abramowitz and Stegun, section 29.3."""

import cmath

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from contour import AccuracyError, invert_laplace


def assert_right(result, times, f, digits=None):
    with mpmath.workdps(80):
        for t, value, error in zip(times, result.value, result.error, strict=True):
            truth = mpmath.mpmathify(f(mpmath.mpf(t)))
            assert isinstance(value, complex | mpmath.mpc) == isinstance(truth, mpmath.mpc)
            assert abs(value - truth) <= error <= 10.0 ** -(digits or 12) * abs(truth)


@pytest.mark.parametrize("digits", [None, 30])
@pytest.mark.parametrize(
    ("F", "f", "times", "bounds"),
    [
        (lambda z: 1 / np.sqrt(z), lambda t: (mpmath.pi * t) ** -0.5, np.logspace(8, -8, 33), {}),
        (lambda z: 1 / (z + 1), lambda t: mpmath.exp(-t), [0.001, 1, 100], {}),
        (lambda z: (z - 2) ** -5, lambda t: t**4 * mpmath.exp(2 * t) / 24, [3, 200], {"abscissa": 2}),
        (lambda z: 1 / (z * z + 1), mpmath.sin, [1, 50, 1], {"max_imag": 1}),
        (lambda z: 1 / (z - 1j), mpmath.expj, [3, 30], {"max_imag": 1}),
        (lambda z: mpmath.log(z) / z, lambda t: -mpmath.euler - mpmath.log(t), [2], {}),
        (lambda z: np.exp(-np.sqrt(z)) / z, lambda t: mpmath.erfc(0.5 / mpmath.sqrt(t)), [0.003, 1e3], {}),
        (lambda z: np.log(1 + 1 / z), lambda t: -mpmath.expm1(-t) / t, [1e-9, 1e-4, 5], {}),
        (lambda z: np.exp(-z) / z**2, lambda t: t - 1, [1.1, 2, 30], {}),
    ],
)
def test_known_pairs(F, f, times, bounds, digits):
    assert_right(invert_laplace(F, times, digits=digits, **bounds), times, f, digits)


@pytest.mark.parametrize(
    ("F", "t", "bounds"),
    [
        (lambda z: 1 / (z * z + 1), 50, {}),
        (lambda z: 1 / (z * z + 1), 1e6, {}),
        (lambda z: 1 / (z - 1), 100, {}),
        (lambda z: np.exp(-z) / (z * z + 1), 500, {}),
        (lambda z: 1 / (z + np.exp(-z)), 2.5, {}),
        (lambda z: 1 / np.sqrt(z * z + 1), 0.01, {"max_imag": 1}),  # Its cuts run up the imaginary axis.
    ],
)
def test_singularities_beyond_the_bounds_raise(F, t, bounds):
    with pytest.raises(AccuracyError, match="max_imag"):
        invert_laplace(F, t, **bounds)


@pytest.mark.parametrize(("height", "t"), [(-1, 0.5), (1e-9, [0.02, 0.1]), (1, [0.9, 3])])
@pytest.mark.parametrize("digits", [None, 30])
def test_a_time_within_a_delay_raises(height, t, digits):
    with pytest.raises(AccuracyError, match="delay"):
        invert_laplace(lambda z: (1 + height * np.exp(-z)) / z, t, digits=digits)


def test_a_float64_function_gives_no_false_digits():
    assert_right(invert_laplace(lambda z: cmath.sqrt(z) ** -2, [1, 9]), [1, 9], lambda t: 1)
    with pytest.raises(AccuracyError, match="float64"):
        invert_laplace(lambda z: 1 / cmath.sqrt(z), 1, digits=30)


def test_values_have_the_shape_of_the_transforms_and_the_times():
    t = np.array([[1, 200], [3, 1]])
    np.testing.assert_allclose(invert_laplace(lambda z: np.array([z**-2, z**-3]), t).value, [t, t * t / 2])
    assert type(invert_laplace(lambda z: 1 / z, "0.1").value) is float


@pytest.mark.parametrize(
    ("name", "keywords"),
    [
        ("t", {"t": 0}),
        ("t", {"t": [1, -1]}),
        ("t", {"t": np.inf}),
        ("t", {"t": []}),
        ("max_imag", {"max_imag": -1}),
        ("max_imag", {"max_imag": 1e9}),
    ],
)
def test_bad_arguments_are_named(name, keywords):
    with pytest.raises(ValueError, match=f"^{name}"):
        invert_laplace(lambda z: 1 / z, **{"t": 1} | keywords)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.floats(-3, 3), st.floats(0.01, 10), st.floats(0.01, 20))
def test_any_damped_wave(rate, frequency, t):
    found = invert_laplace(
        lambda z: 1 / (z - complex(rate, frequency)), [t], abscissa=rate, max_imag=frequency
    )
    assert_right(found, [t], lambda t: mpmath.exp(mpmath.mpc(rate, frequency) * t))


@pytest.mark.parametrize(
    ("F", "power"), [(lambda z: 1 / z - 1 / (z + 1), 0), (lambda z: np.log(1 + 1 / z), 1)]
)
def test_a_transform_that_cancels_far_out_gives_the_shortest_times(F, power):
    t = np.array([1e-20, 1e-8, 1])
    np.testing.assert_allclose(invert_laplace(F, t).value, -np.expm1(-t) / t**power, rtol=1e-12)


def test_only_the_times_near_a_zero_get_more_digits():
    t = np.append(np.linspace(3.5, 6, 9), np.pi)
    found = invert_laplace(lambda z: np.array([1 / (z * z + 1), 1 / (z - 1j)]), t, max_imag=1)
    np.testing.assert_allclose(found.value, [np.sin(t), np.exp(1j * t)], rtol=1e-12)
    assert found.error[0, -1] < 1e-28
    assert found.error[0, 0] > 1e-15


@pytest.mark.parametrize("depth", [93, 95, 101, 110])
def test_the_error_covers_an_integrand_that_oscillates_only_near_the_axis(depth):
    found = invert_laplace(lambda z: np.exp(-depth * np.sqrt(z)) / z, 1, atol=1e-30)
    assert abs(found.value - mpmath.erfc(depth / 2)) <= found.error <= 1e-30


@pytest.mark.parametrize("depth", [56, 70, 140])
def test_an_oscillating_transform_is_not_taken_for_a_singular_one(depth):
    found = invert_laplace(lambda z: np.exp(-depth * np.sqrt(z)) / z, 1, atol=1e-30)
    assert abs(found.value - mpmath.erfc(depth / 2)) <= found.error <= 1e-30
