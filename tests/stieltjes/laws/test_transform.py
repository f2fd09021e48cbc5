"""Transforms whose measures are known in closed form.

Liao and Couillet (2018): s·m/(1 + (s + c)·m) is the transform of ν, with the density
√((x − λ₋)(λ₊ − x))/(2π(λₛ − x)) and an atom (s² − c)⁺/s at λₛ = 1 + c + s + c/s. Its first two moments are
s and s(1 + s + c), from the expansion at infinity.
"""

import cmath
import math
import pickle
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from contour import AccuracyError
from contour.studies.trials import study
from stieltjes import MarchenkoPastur, functional
from stieltjes.functionals.checks import cross_check
from stieltjes.laws.transform import Transform

QUARTER = {"cuts": [(0.25, 2.25)], "within": (0, 10)}


def edges(c):
    return (1 - c**0.5) ** 2, (1 + c**0.5) ** 2


def m(z, c=0.25, sqrt=np.sqrt):
    lo, hi = edges(c)
    return 2 / (1 - c - z - sqrt(z - lo) * sqrt(z - hi))


def nu(c, s, sqrt=np.sqrt):
    def g(z):
        return s / (1 / m(z, c, sqrt) + s + c)

    return Transform(g, cuts=[edges(c)], within=(0, 2 + c + s + c / s))


def close(found, exact, digits):
    with mpmath.workdps(70):
        return abs(mpmath.mpmathify(found) / mpmath.mpmathify(exact) - 1) < 10.0 ** -(digits or 12)


@pytest.mark.parametrize("digits", [None, 50])
@pytest.mark.parametrize("c", [0.25, 1, 4])
@pytest.mark.parametrize("ratio", [0.5, 1, 3])
def test_the_spike_is_found_only_on_the_physical_sheet(c, ratio, digits):
    s = ratio * c**0.5
    law, c, s = nu(c, s), Fraction(c), Fraction(s)
    expected = [(1 + c + s + c / s, s - c / s)] if ratio > 1 else []
    for found, exact in zip(np.ravel(law.atoms(digits=digits)), np.ravel(expected), strict=True):
        assert close(found, exact, digits)
    mass, mean = functional(lambda z: np.stack([z**0, z]), law, digits=digits).value
    assert close(mass, s, digits)
    assert close(mean, s * (1 + s + c), digits)


@pytest.mark.parametrize("power", [10, 20, 40])
def test_a_spike_that_has_only_just_left_the_bulk_is_found(power):
    s = Fraction(1, 2) + Fraction(1, 2**power)  # It is 2^(1 − 2·power) from the edge.
    ((_, mass),) = nu(0.25, float(s)).atoms()
    assert close(mass, s - 1 / (4 * s), None)


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.floats(0.05, 8), st.floats(0.1, 8))
def test_both_routes_give_the_mean_of_nu(c, s):
    assert cross_check(lambda z: z, nu(c, s), claim=s * (1 + s + c)).agrees


@pytest.mark.parametrize("digits", [None, 30])
def test_the_density_is_the_jump(digits):
    inside, *outside = nu(0.25, 2).pdf([1, 0, 3], digits=digits)
    with mpmath.workdps(40):
        assert close(inside, mpmath.sqrt(0.75 * 1.25) / (2 * mpmath.pi * 2.375), digits)
    assert outside == [0, 0]
    assert nu(0.25, 2).pdf(3, digits=digits) == 0


def heat_of_nu(c, s, atom):
    """∫ exp(−x/2) dν by mpmath, with a given mass at λₛ."""
    (lo, hi), spike = edges(c), 1 + c + s + c / s
    bulk = mpmath.quad(
        lambda x: mpmath.exp(-x / 2) * mpmath.sqrt((x - lo) * (hi - x)) / (spike - x), [lo, hi]
    )
    return float(bulk / (2 * math.pi) + atom * math.exp(-spike / 2))


@pytest.mark.parametrize(
    ("s", "atom", "words"),
    [
        (2, 1.875, ""),
        (2, 0, "leaves out the atom at 3.375"),
        (2, -1.875, "the atom at 3.375 has the wrong sign"),
        (0.25, 0, ""),
        (0.25, -0.75, "a mass -0.75 at 2.5. That pole lies on the other sheet"),
        (0.25, 0.75, "a mass 0.75 at 2.5. That pole lies on the other sheet"),
    ],
)
def test_a_forgotten_spike_and_one_below_its_threshold_are_explained(s, atom, words):
    check = cross_check(lambda z: np.exp(-z / 2), nu(0.25, s), claim=heat_of_nu(0.25, s, atom))
    assert check.agrees == (not words)
    assert words in check.explanation


@pytest.mark.parametrize("c", [0.5, 2])
def test_the_talks_sign_test_and_rounded_cuts_give_forty_digits(c):
    def g(z):
        root = np.sqrt((1 - c - z) ** 2 - 4 * c * z)
        plus, minus = (1 - c - z + root) / (2 * c * z), (1 - c - z - root) / (2 * c * z)
        return np.where(plus.imag * z.imag > 0, plus, minus)

    law = Transform(g, cuts=[edges(c)], within=(0, 6))
    assert close(law.support(digits=40)[0][1], MarchenkoPastur(c).support(digits=45)[0][1], 40)
    assert [x for x, _ in law.atoms(digits=40)] == [0] * (c > 1)
    assert cross_check(lambda z: z * z, law, claim=1 + c, digits=40).agrees


@pytest.mark.parametrize(
    ("g", "cuts", "second_moment"),
    [
        (lambda z: m(z) - 1 / (5 - z), [(0.25, 2.25)], 1.25 - 25),
        (lambda z: m(z) + 1e6 + z, [(0.25, 2.25)], 1.25),
        (lambda z: m(z) + m(z - 5) + 1 / (4 - z), [(5.25, 7.25), (0.25, 2.25)], 1.25 + 36.25 + 16),
        (lambda z: m(z) + 1e-9 / (5 - z), [(0.25, 2.25)], 1.25 + 25e-9),
        (lambda z: sum(1 / (k - z) for k in range(11)), [], 385),
        (lambda z: np.log((z - 1) / z), [(0, 1)], 1 / 3),
        (m, [(0.2, 2.5)], 1.25),
    ],
    ids=["signed", "regular part", "two cuts", "weak pole", "poles only", "uniform", "cut too wide"],
)
def test_other_shapes_of_measure(g, cuts, second_moment):
    assert cross_check(lambda z: z * z, Transform(g, cuts=cuts, within=(0, 10)), claim=second_moment).agrees


@pytest.mark.parametrize(
    ("g", "changes", "words"),
    [
        (lambda z: m(z) + 1 / (100 - z), {}, "Widen within"),
        (m, {"cuts": []}, "in none of the cuts"),
        (m, {"cuts": [(0.25, 2.24)]}, "in none of the cuts"),
        (lambda z: 2 / (0.75 - z - np.sqrt((0.75 - z) ** 2 - z)), {}, "square roots"),
        (lambda z: m(z) + 1 / (z - 5) ** 2, {}, "has order 2"),
        (lambda z: m(z) + 1 / ((z - 5) ** 2 + 0.01), {}, "is not real"),
        (lambda z: m(z) + 1 / ((z - 1) ** 2 + 4), {}, "off the axis"),
        (lambda z: m(z) + 1 / (1 - z), {}, "a pole on a cut"),
    ],
)
def test_a_wrong_description_is_an_error_not_a_wrong_number(g, changes, words):
    with pytest.raises(AccuracyError, match=words):
        functional(np.exp, Transform(g, **(QUARTER | changes)))


def test_a_float64_expression_gives_no_false_digits():
    law = nu(0.25, 2, cmath.sqrt)
    assert law.atoms() == [pytest.approx((3.375, 1.875), rel=1e-12)]
    with pytest.raises(AccuracyError, match="rounds to float64"):
        law.atoms(digits=30)


def test_cancellation_within_the_expression_is_noticed():
    law = Transform(lambda z: m(z, 4), cuts=[(1, 9)], within=(0, 9))
    assert law.stieltjes(1e-10j) == pytest.approx(MarchenkoPastur(4).stieltjes(1e-10j), rel=1e-12)


def test_only_a_probability_has_a_cdf():
    assert Transform(m, **QUARTER).cdf(1) == pytest.approx(MarchenkoPastur(0.25).cdf(1), rel=1e-12)
    for law in (nu(0.25, 2), Transform(lambda z: 2 * m(z) - 1 / (5 - z), **QUARTER)):
        with pytest.raises(TypeError, match="mass 1"):
            law.cdf(1)


def test_a_transform_can_be_studied_and_pickled():
    law = pickle.loads(pickle.dumps(Transform(m, **QUARTER)))
    assert study(lambda z: z * z, law, nodes=100).trials[0].value == pytest.approx(1.25, rel=1e-11)


@pytest.mark.parametrize(
    ("g", "changes", "name"),
    [
        ("1/z", {}, "g"),
        (m, {"cuts": (0.25, 2.25)}, "cuts"),
        (m, {"cuts": None}, "cuts"),
        (m, {"cuts": [(0, 2), (1, 3)]}, "cuts"),
        (m, {"within": (1, 0)}, "within"),
        (m, {"within": (0, math.inf)}, "within"),
    ],
)
def test_bad_arguments_are_named(g, changes, name):
    with pytest.raises((TypeError, ValueError), match=f"{name} must"):
        Transform(g, **(QUARTER | changes))


@pytest.mark.parametrize(
    "g",
    [
        lambda z: (
            -1 / np.sqrt(z * z - 1)
        ),  # A cut along the imaginary axis, which leaves the mass 0 on any circle.
        lambda z: 1 / (z * z + 0.01) - np.sqrt((z - 0.3) / (z - 0.5)) / np.sqrt(z - 1) / np.sqrt(z + 1),
    ],
)
def test_a_fault_that_does_not_show_in_the_mass_is_refused(g):
    with pytest.raises(AccuracyError, match="cut"):
        Transform(g, cuts=[(-1, 1)], within=(-2, 2)).atoms()


def test_a_wide_interval_for_the_poles_does_not_widen_the_contour():
    law = Transform(lambda z: (np.sqrt(z - 2) * np.sqrt(z + 2) - z) / 2, cuts=[(-2, 2)], within=(-50, 50))
    assert abs(functional(np.exp, law, method="contour").path.rule(16)[0]).max() < 10


def test_float64_alone_finds_a_spike_next_to_the_edge():
    s = 0.5 + 2.0**-14  # It is 7e-9 from the edge, and cmath allows no more digits.
    ((place, mass),) = nu(0.25, s, cmath.sqrt).atoms(rtol=1e-5)
    assert (place - 2.25, mass) == pytest.approx((2.0**-28 / s, s - 0.25 / s), rel=1e-5)
