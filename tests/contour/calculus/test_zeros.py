"""Zeros and poles against factored functions, whose roots are known by construction."""

import cmath
import pickle

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

from contour import AccuracyError, Circle, Hankel, Polygon, poles, zeros

UNIT = Circle(0, 1)


def assert_roots(found, expected, tolerance=1e-12):
    """`expected` holds (location, order) pairs in any order."""
    assert len(found) == len(expected)
    with mpmath.workdps(80):
        for location, order in expected:
            root = min(found, key=lambda root: abs(root.location - location))
            assert root.order == order
            assert abs(root.location - location) <= root.error <= tolerance * (abs(location) or 1)


@pytest.mark.parametrize("digits", [None, 30])
def test_zeros_of_exp_z_minus_z_are_lambert_values(digits):
    with mpmath.workdps(60):
        expected = [(-mpmath.lambertw(-1, k), 1) for k in range(-2, 2)]
    assert_roots(
        zeros(lambda z: np.exp(z) - z, Circle(0, 10), digits=digits), expected, 10.0 ** -(digits or 12)
    )


def test_many_real_zeros_come_in_order_as_real_numbers():
    found = zeros(np.sin, Circle(0, 100))
    assert all(type(zero.location) is float for zero in found)
    np.testing.assert_allclose([zero.location for zero in found], np.pi * np.arange(-31, 32), rtol=1e-14)


@pytest.mark.parametrize(
    ("f", "expected"),
    [
        (lambda z: (z - 0.5) / (z - 0.5 - 1e-9), [(0.5, 1)]),
        (lambda z: (z - 0.9999) / (z - 0.99991), [(0.9999, 1)]),
        (lambda z: (z - 0.5) * (z - 0.5 - 2.0**-30) ** 2, [(0.5, 1), (0.5 + 2.0**-30, 2)]),
        (lambda z: np.polyval(np.poly([0.5] * 10), z), [(0.5, 10)]),
        (lambda z: z * z - z + 0.25 - 2.0**-54, [(0.5 - 2.0**-27, 1), (0.5 + 2.0**-27, 1)]),
        (lambda z: (z - 1 + 2.0**-33) * (z - 1 - 2.0**-33), [(1 - 2.0**-33, 1)]),
        (lambda z: np.exp(50 * z) * (z - 0.25j), [(0.25j, 1)]),
        (lambda z: z**64, [(0, 64)]),
        (lambda z: z - 1e-20, [(1e-20, 1)]),
        (lambda z: cmath.exp(z) - 1, [(0, 1)]),
        (np.exp, []),
    ],
)
def test_clusters_multiple_roots_and_neighbouring_poles_are_resolved(f, expected):
    assert_roots(zeros(f, UNIT), expected)


def test_symmetric_zeros_and_poles_do_not_cancel():
    """Their first 29 power sums are all 0."""
    expected = [(0.5 ** (1 / 30) * np.exp(2j * np.pi * k / 30), 1) for k in range(30)]
    assert_roots(zeros(lambda z: (z**30 - 0.5) / (z**30 + 0.5), UNIT), expected)


def test_a_small_ring_of_zeros_in_a_large_path_is_not_one_zero():
    expected = [(np.exp(2j * np.pi * k / 8), 1) for k in range(8)]
    assert_roots(zeros(lambda z: z**8 - 1, Circle(0, 1000)), expected)


def test_a_cut_in_the_notch_of_a_polygon_is_never_sampled():
    path = Polygon([-1 - 1j, 3 - 1j, 3 + 1j, 1 + 1j, 1 + 3j, -1 + 3j])
    found = zeros(lambda z: np.sin(9 * z) * np.sinh(9 * z) * np.sqrt(2 + 2j - z), path)
    expected = [(unit * k * np.pi / 9, 1) for unit in (1, 1j) for k in range(-2, 9) if k]
    assert_roots(found, [*expected, (0, 2)])


def test_clockwise_and_overlapping_paths_count_each_zero_once():
    box = Polygon([-1j, 1j, 20 + 1j, 20 - 1j])
    assert_roots(zeros(lambda z: special.jv(0, z), box), [(x, 1) for x in special.jn_zeros(0, 6)])
    assert_roots(zeros(lambda z: z * (z - 1.25), UNIT + Circle(0.5, 1)), [(0, 1), (1.25, 1)])


@pytest.mark.parametrize("digits", [None, 25])
def test_poles_of_gamma_carry_their_residues(digits):
    found = pickle.loads(pickle.dumps(poles(mpmath.gamma, Circle(-1, 1.5), digits=digits)))
    assert_roots(found, [(-2, 1), (-1, 1), (0, 1)], 10.0 ** -(digits or 12))
    for pole, residue in zip(found, [0.5, -1, 1], strict=True):
        assert isinstance(pole.residue, mpmath.mpf if digits else float)
        assert abs(pole.residue - residue) <= pole.residue_error <= 10.0 ** -(digits or 12)


def test_more_digits_find_a_fainter_pole():
    (pole,) = poles(lambda z: 1 + 2.0**-60 / (z - 0.5), UNIT, digits=25)
    assert abs(pole.location - 0.5) < 1e-25
    assert abs(pole.residue * 2**60 - 1) < 1e-25


@pytest.mark.parametrize("f", [lambda z: z - 1, lambda z: (z + 1j) ** 2, lambda z: 1 / (z - 1j), np.log])
def test_a_root_or_a_cut_on_the_path_raises(f):
    with pytest.raises(AccuracyError, match="keep clear"):
        zeros(f, UNIT)


def test_a_blurred_double_root_of_a_float64_function_raises_or_meets_a_looser_tolerance():
    with pytest.raises(AccuracyError, match="float64"):
        zeros(lambda z: 1 - cmath.cos(z), Circle(6, 1))
    assert_roots(zeros(lambda z: 1 - cmath.cos(z), Circle(6, 1), rtol=1e-5), [(2 * np.pi, 2)], 1e-5)


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="path must be closed"):
        zeros(np.sin, UNIT + Hankel())
    with pytest.raises(TypeError, match="path"):
        poles(np.tan, 2)
    with pytest.raises(ValueError, match="one number for each node"):
        zeros(lambda z: np.array([z, z]), UNIT)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.dictionaries(st.tuples(*[st.integers(-40, 40)] * 2), st.sampled_from([-2, -1, 1, 3]), max_size=12))
def test_the_zeros_of_any_rational_function_are_its_factors(factors):
    roots = [(complex(*point) / 64, order) for point, order in factors.items()]

    def f(z):
        return np.exp(z) * np.prod([z**0] + [(z - root) ** order for root, order in roots], axis=0)

    assert_roots(zeros(f, UNIT), [(root, order) for root, order in roots if order > 0])


@pytest.mark.parametrize("digits", [None, 30])
@pytest.mark.parametrize(
    ("f", "words"),
    [
        (np.conj, "not analytic"),
        (lambda z: z + 1e-6 * abs(z), "not analytic"),
        (lambda z: np.sin(1 / z), "essential singularity"),
        (lambda z: cmath.sin(1 / z), "float64"),
        (lambda z: np.exp(1e-5 / z), "essential singularity"),
        (lambda z: np.log((z - 0.31) / (z - 0.3)) + 1, "no cut"),
    ],
)
def test_a_function_that_is_not_meromorphic_is_refused_after_few_nodes(f, words, digits):
    calls = []
    with pytest.raises(AccuracyError, match=words):
        zeros(lambda z: calls.append(z) or f(z), UNIT, digits=digits)
    assert sum(map(np.size, calls)) < 10**6


def test_a_function_may_overflow_and_underflow_on_the_path():
    assert_roots(zeros(lambda z: np.exp(900 * z) * (z - 0.25j), UNIT), [(0.25j, 1)])


def test_many_digits_confirm_the_roots_with_few_nodes_and_still_see_a_faint_pair():
    calls = []
    assert len(zeros(lambda z: calls.append(z) or np.sin(z), Circle(0, 10), digits=50)) == 7
    assert sum(map(np.size, calls)) < 6000
    found = zeros(lambda z: np.sin(z) * (1 + 2.0**-80 / (z**4 - 1)), Circle(0, 4), digits=30)
    assert [round(abs(zero.location), 6) for zero in found].count(1) == 4


@pytest.mark.parametrize("gap", [2.0**-25, -(2.0**-30)])
def test_a_root_beside_the_start_of_the_path_does_not_hide_a_close_pair(gap):
    found = zeros(lambda z: (z - 1 + gap) ** 3 * (z - 0.5j) / (z - 0.5j - 1e-9), UNIT)
    assert_roots(found, [(0.5j, 1)] + [(1 - gap, 3)] * (gap > 0))
