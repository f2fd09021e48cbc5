"""Integrals along paths, against the residue theorem and antiderivatives."""

import mpmath
import numpy as np
import pytest

from contour import AccuracyError, Circle, Ellipse, MappedEllipse, Polygon, integrate
from contour.numerics.arithmetic import FLOAT64, with_digits
from contour.numerics.precision import Goal
from contour.quadrature.adaptive import adapt
from contour.quadrature.panels import Arc, Samples
from contour.quadrature.rules import rule

SQUARE = Polygon([1 - 1j, 1 + 1j, -1 + 1j, -1 - 1j])
PATHS = [
    Circle(0, 1),
    Circle(0.2j, 1),
    Ellipse(0, 2, 0.5),
    MappedEllipse(-0.01, 5, left=0.01),
    SQUARE,
    Circle(0, 1) + Circle(5, 1),
]


def turns(result, count):
    """Whether the result is 2πi·count, within its error."""
    with mpmath.workdps(80):
        return abs(result.value - 2j * mpmath.pi * count) <= result.error


@pytest.mark.parametrize("path", PATHS, ids=repr)
@pytest.mark.parametrize("digits", [None, 40])
def test_every_path_winds_once_round_a_pole(path, digits):
    found = integrate(lambda z: np.exp(z) / z, path, digits=digits)
    assert turns(found, 1)
    assert found.error <= 7 * 10.0 ** -(digits or 12)


@pytest.mark.parametrize("path", PATHS, ids=repr)
def test_fixed_rules_converge(path):
    z, w = path.rule(600)
    assert len(z) == 600
    assert (w / z).sum() == pytest.approx(2j * np.pi, rel=1e-10)


@pytest.mark.parametrize("power", [52, 64, 104, 156, 312, 1024])
@pytest.mark.parametrize("center", [0, 1j])
def test_aliased_frequencies_do_not_fool_the_estimate(power, center):
    assert turns(integrate(lambda z: (1 + 1e-6 * (z - center) ** power) / (z - center), Circle(center, 1)), 1)


def test_tripling_evaluates_no_node_twice():
    seen = []

    def f(z):
        seen.extend(z)
        return 1 / (z - 0.8 - 1j)

    found = integrate(f, Circle(1j, 1))
    assert len(seen) == len(set(seen)) == found.evaluations > 100


@pytest.mark.parametrize(("pole", "count"), [(1 - 1e-9, 1), (1 + 1e-9, 0), (1j - 1e-7j, 1)])
def test_a_close_pole_counts_on_its_own_side(pole, count):
    assert turns(integrate(lambda z: 1 / z + 1 / (z - pole), Circle(0, 1)), 1 + count)


@pytest.mark.parametrize("pole", [1, -1, 1j])
@pytest.mark.parametrize("path", [Circle(0, 1), SQUARE], ids=repr)
def test_a_pole_on_the_path_gives_no_principal_value(path, pole):
    with pytest.raises(AccuracyError):
        integrate(lambda z: 1 / (z - pole), path)


def test_a_cut_across_the_path_and_a_singularity_on_it_integrate():
    assert turns(integrate(np.log, Circle(0, 1)), -1)
    singular = integrate(lambda z: 1 / np.sqrt(z - 1), Circle(0, 1), points=[1])
    assert singular.value == pytest.approx(4j * np.sqrt(2), rel=1e-12)


def test_cancellation_raises_the_precision():
    with mpmath.workdps(40):
        assert turns(integrate(lambda z: np.exp(z) / z**31, Circle(0, 1)), 1 / mpmath.factorial(30))


def test_zero_comes_back_tiny_and_covered():
    found = integrate(np.exp, Circle(0, 1))
    assert abs(found.value) <= found.error < 1e-100


def test_a_path_smaller_than_the_rounding_of_its_centre():
    found = integrate(lambda z: (z - 1).real, Circle(1, "1e-20"))
    assert found.value == pytest.approx(1e-40j * np.pi, rel=1e-12, abs=0)


@pytest.mark.parametrize("ar", [FLOAT64, with_digits(40)], ids=["float64", "40 digits"])
@pytest.mark.parametrize("kind", ["periodic", "even", "open"])
def test_null_rules_vanish_on_what_the_nodes_resolve(kind, ar):
    with ar.active():
        found = rule(kind, 16, ar)
        values = 5 * found.nodes**4 if kind == "open" else 2 * ar.sin_cos_pi(2 * found.nodes)[1] ** 2
        integral, *nulls = found.matrix @ values
        assert max(ar.abs(np.array([integral - 1, *nulls]))) < 1000 * ar.eps


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda: Circle(0, 0), "radius"),
        (lambda: Circle(np.nan, 1), "center"),
        (lambda: Ellipse(0, 1, -1), "b"),
        (lambda: MappedEllipse(1, 0), "hi"),
        (lambda: MappedEllipse(0, 1, left=1e-3, eta=5), "eta"),
        (lambda: Polygon([0, 1, 1]), "vertices"),
        (lambda: Circle(0, 1).rule(10**9), "n"),
        (lambda: integrate(np.exp, [0, 1]), "path"),
        (lambda: integrate(np.exp, SQUARE, points=1), "points"),
    ],
)
def test_bad_arguments_are_named(call, name):
    with pytest.raises((ValueError, TypeError), match=f"^{name} must"):
        call()


def test_rounding_in_the_sum_counts_even_when_the_samples_are_smooth_to_the_last_bit():
    def sample(s):
        return Samples(s, np.full((1, 1, len(s)), 0.1), np.ones((1, 1, len(s))))

    found = adapt([Arc(sample, "periodic", 4, tame=True, rate=10)], Goal(FLOAT64, 1e-12, 0))
    assert found.error[0] >= 0.1 * FLOAT64.eps
