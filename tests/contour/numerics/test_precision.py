"""Precision is restored, shared between threads, pickled and printed honestly."""

import copy
import pickle
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import flint
import mpmath
import numpy as np
import pytest

from contour import AccuracyError, Circle, Result, integrate
from contour.numerics import arguments
from contour.numerics.arithmetic import FLOAT64, with_digits
from contour.numerics.roots import bracketed_roots
from stieltjes.matrices.eigen import eigh

arithmetics = pytest.mark.parametrize("ar", [FLOAT64, with_digits(50)], ids=["float64", "50 digits"])


def two_pi(digits):
    return integrate(lambda z: -1j * np.exp(z) / z, Circle(0, 1), digits=digits)


def miss(value):
    with mpmath.workdps(200):
        return abs(value - 2 * mpmath.pi)


def test_threads_at_different_digits_do_not_disturb_each_other():
    asked, filters, interval = [None, 20, 90, 45] * 4, list(warnings.filters), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(two_pi, asked))
    finally:
        sys.setswitchinterval(interval)
    for digits, result in zip(asked, results, strict=True):
        assert miss(result.value) <= result.error <= 7 * 10.0 ** -(digits or 12)
    assert warnings.filters == filters


def test_an_interrupt_leaves_precision_and_lock_as_they_were():
    def interrupted(z):
        raise KeyboardInterrupt

    before = mpmath.mp.prec, flint.ctx.prec, np.geterr()
    with pytest.raises(KeyboardInterrupt):
        integrate(interrupted, Circle(0, 1), digits=70)
    assert (mpmath.mp.prec, flint.ctx.prec, np.geterr()) == before
    with ThreadPoolExecutor(1) as pool:
        assert miss(pool.submit(two_pi, 20).result(timeout=30).value) < 1e-19


def test_a_low_global_precision_costs_no_digits():
    with mpmath.workdps(5):
        many, few = two_pi(40), integrate(lambda z: -1j * mpmath.exp(z) / z, Circle(0, 1))
    assert miss(many.value) <= many.error
    assert miss(few.value) <= few.error


@pytest.mark.parametrize("clone", [lambda x: pickle.loads(pickle.dumps(x)), copy.deepcopy])
def test_results_and_refusals_are_copied_with_all_their_digits(clone):
    result = two_pi(80)
    assert miss(clone(result).value) < 1e-79
    assert clone(result).path == result.path
    assert miss(clone(AccuracyError("why", result)).result.value) < 1e-79


def test_only_trustworthy_digits_print():
    assert str(Result(3.14159265, 2e-5)) == "3.1416 ± 2.0e-5"
    assert str(Result(1e-20, 1e-15)) == "0 ± 1.0e-15"


def test_parameters_are_kept_exactly():
    with mpmath.workprec(200):
        precise = 1 + mpmath.mpf(2) ** -150
    assert arguments.exact("c", "0.1") == Fraction(1, 10)
    assert arguments.exact("c", precise) == 1 + Fraction(1, 2**150)
    with pytest.raises(ValueError, match="c must lie between"):
        arguments.exact("c", "1e999999999")


@arithmetics
def test_linear_algebra(ar):
    rng = np.random.default_rng(0)
    with ar.active():
        a = ar.number(rng.normal(size=(2, 4, 4)) + 1j * rng.normal(size=(2, 4, 4)))
        symmetric = ar.real(a[0] + a[0].T)
        values, vectors = eigh(symmetric, ar)
        for difference in (
            ar.matmul(a, a[0]) - a @ a[0],
            a @ ar.solve(a, a[::-1]) - a[::-1],
            ar.inverse(a[0].copy()) @ a[0] - ar.number(np.eye(4)),
            symmetric @ vectors - vectors * values,
        ):
            assert ar.abs(difference).max() < 1000 * ar.eps


def test_sines_by_addition_match_those_by_series():
    ar = with_digits(300)
    with ar.active():
        x = ar.mid(ar.number([*range(1, 300, 2), 17.5, 150]) / 600)
        one_by_one = np.array([ar.sin_cos_pi(value) for value in x]).T
        assert ar.abs(np.array(ar.sin_cos_pi(x)) / one_by_one - 1).max() < 300 * ar.eps


@arithmetics
def test_bracketed_roots_reach_the_working_precision(ar):
    with ar.active():
        squares = ar.number([2, 3, 50])
        roots = bracketed_roots(lambda x, i: x * x - squares[i], 0 * squares, squares, ar)
        assert ar.abs(roots / np.sqrt(squares) - 1).max() < 8 * ar.eps
