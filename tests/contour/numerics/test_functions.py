"""A user's function means the same at every precision, or is refused. mpmath gives the references."""

import cmath
import math
from contextlib import suppress

import mpmath
import numpy as np
import pytest
import scipy.special

from contour import AccuracyError, Circle, integrate
from contour.numerics.arithmetic import FLOAT64, with_digits
from contour.numerics.functions import Function
from contour.numerics.precision import Breakdown, LimitedPrecision

NODES = [0.25, 0.75, 1.5, 2.25]


def at_40_digits(f, nodes=NODES):
    ar = with_digits(40)
    with ar.active():
        return ar.export(Function(f)(ar.number(nodes), ar))


def in_place(z):
    z *= 2
    z[z > 2] = 0
    return z


@pytest.mark.parametrize(
    ("f", "reference"),
    [
        (lambda z: (1 / (z - 1j)).imag, lambda x: 1 / (x * x + 1)),
        (lambda z: np.real(np.exp(1j * z)), mpmath.cos),
        (lambda z: np.conj(z + 1j) * (z + 1j), lambda x: x * x + 1),
        (lambda z: np.angle(1 + 1j * z), mpmath.atan),
        (np.arctan, mpmath.atan),
        (np.sinc, mpmath.sincpi),
        (np.log2, lambda x: mpmath.log(x, 2)),
        (np.cbrt, mpmath.cbrt),
        (lambda z: np.where(z / 3 < 0.3, np.exp(z), 1), lambda x: mpmath.exp(x) if x < 0.9 else 1),
        (lambda z: np.clip(np.sqrt(z), 0.75, 1.25), lambda x: min(max(mpmath.sqrt(x), 0.75), 1.25)),
        (lambda z: np.polyval([1, 2, 3], z / 3), lambda x: x * x / 9 + 2 * x / 3 + 3),
        (lambda z: mpmath.pi * np.tanh(z), lambda x: mpmath.pi * mpmath.tanh(x)),
        (lambda z: z / 3 if z > 1 else np.exp(z), lambda x: x / 3 if x > 1 else mpmath.exp(x)),
        (lambda z: (1 / (z[:, None] + [1, 2])).sum(1), lambda x: 1 / (x + 1) + 1 / (x + 2)),
        (lambda z: (z[:, None] / [1, 3]).mean(axis=1), lambda x: 2 * x / 3),
        (lambda z: np.prod(np.add.outer(z, [1, 2]) / 3, axis=-1), lambda x: (x + 1) * (x + 2) / 9),
        (lambda z: np.divide(1, 3 * z, out=np.zeros_like(z), where=z > 1), lambda x: (x > 1) / (3 * x)),
        (in_place, lambda x: 2 * x * (x <= 1)),
        (scipy.special.erf, mpmath.erf),
        (mpmath.gamma, mpmath.gamma),
        (lambda z: 3, lambda x: 3),
    ],
)
def test_functions_keep_their_meaning_and_digits(f, reference):
    found = at_40_digits(f)
    with mpmath.workdps(60):
        assert (
            max(abs(value - reference(mpmath.mpf(x))) for value, x in zip(found, NODES, strict=True)) < 1e-38
        )


@pytest.mark.parametrize(
    "f",
    [
        math.exp,
        cmath.sin,
        scipy.special.j0,
        lambda z: mpmath.mpf(math.exp(z / 1000)),
        lambda z: math.exp(z / 1e8),
        lambda z: z + 1e-30 * math.exp(z),
        lambda z: np.interp(z, [0, 3], [0, 1]),
    ],
)
@pytest.mark.parametrize("nodes", [NODES, [0.5]])
def test_functions_that_cannot_give_digits_give_no_false_ones(f, nodes):
    with pytest.raises(LimitedPrecision):
        at_40_digits(f, nodes)


@pytest.mark.parametrize("center", [0, 1])
def test_rounding_is_recognised_on_a_tiny_path(center):
    with pytest.raises(AccuracyError, match="rounds to float64"):
        integrate(lambda z: cmath.exp(z) / (z - center) ** 2, Circle(center, "1e-25"), digits=20)
    found = integrate(lambda z: np.exp(z - center) / (z - center) ** 2, Circle(center, "1e-25"), digits=20)
    assert complex(found) == pytest.approx(2j * math.pi)


def test_cancellation_within_f_is_not_taken_for_53_bits():
    ar = with_digits(100)
    with ar.active():
        values = Function(lambda z: (1 - np.cos(z)) / z**2)(ar.number([1e-30, 2e-30, 3e-30]), ar)
    assert values.astype(float) == pytest.approx([0.5] * 3)


def test_a_53_bit_function_serves_few_digits_and_carries_its_best_result_for_more():
    def f(z):
        return cmath.exp(z) / z

    assert abs(integrate(f, Circle(0, 1), digits=10).value - 2j * math.pi) < 1e-10
    with pytest.raises(AccuracyError, match="rounds to float64") as refusal:
        integrate(f, Circle(0, 1), digits=30)
    assert complex(refusal.value.result) == pytest.approx(2j * math.pi, rel=1e-12)


def test_a_branch_on_z_works_when_the_first_call_has_one_node():
    f = Function(lambda z: z if z > 1 else 1)
    assert list(f(np.array([2.0]), FLOAT64)) == [2]
    assert list(f(np.array([0.0, 2.0, 3.0]), FLOAT64)) == [1, 2, 3]
    with pytest.raises(Breakdown, match="only real numbers"):
        f(np.array([1j]), FLOAT64)


@pytest.mark.filterwarnings("ignore")
def test_an_imaginary_part_is_never_dropped():
    with pytest.raises(TypeError):
        integrate(lambda z: np.array([math.exp(x) for x in z]), Circle(0, 1))


def test_a_mistake_in_f_is_raised_as_it_is():
    with pytest.raises(KeyError):
        integrate(lambda z: {}["missing"], Circle(0, 1), digits=30)


def test_precision_is_checked_even_if_the_first_nodes_overflow():
    f = Function(lambda z: cmath.sin(1 / z))
    with (ar := with_digits(40)).active():
        assert not ar.finite(f(ar.number([1e-4j, 2e-4j]), ar)).any()
        with pytest.raises(LimitedPrecision):
            f(ar.number([1 + 1j, 2 + 1j, 3j]), ar)


@pytest.mark.parametrize("nodes", [NODES, [0.5]])
def test_the_imaginary_part_of_a_plain_array_is_right_or_refused(nodes):
    """On an array of objects, older releases of NumPy make it 0."""
    with suppress(LimitedPrecision):
        assert list(at_40_digits(lambda z: np.asarray(1j * z).imag + 1, nodes)) == [x + 1 for x in nodes]
