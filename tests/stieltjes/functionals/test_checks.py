"""Cross-checks of right and wrong formulas. mpmath integrates the formulas, from the written density."""

import math
import pickle

import mpmath
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from contour import AccuracyError, Circle
from stieltjes import Empirical, MarchenkoPastur, Mixture, SampleCovariance
from stieltjes.functionals.checks import cross_check


def heat(z):
    return np.exp(-z / 2)


def formula(c, atom):
    """∫ heat dMP, with a given mass at 0, as a function of the digits."""

    def integrand(angle):
        x = 1 + mpmath.mpf(c) + 2 * mpmath.sqrt(c) * mpmath.cos(angle)
        return mpmath.exp(-x / 2) * 2 * mpmath.sin(angle) ** 2 / (mpmath.pi * x)

    return lambda digits: mpmath.quad(integrand, [0, mpmath.pi], method="gauss-legendre") + atom


@pytest.mark.parametrize("digits", [None, 50])
@pytest.mark.parametrize("c", [0.5, 1, 4])
def test_the_right_formula_holds_to_every_digit(c, digits):
    check = cross_check(heat, MarchenkoPastur(c), claim=formula(c, max(1 - 1 / c, 0)), digits=digits)
    assert check.agrees
    assert min(check.digits, check.claim_digits) >= (digits or 12)
    assert [piece.kind for piece in check.pieces] == ["atom"] * (c > 1) + ["bulk"]
    assert check.atoms.value == max(1 - 1 / c, 0)
    assert check.contour.path is not None
    assert check.residues.path is None


@pytest.mark.parametrize("digits", [None, 30])
@pytest.mark.parametrize(("c", "mass"), [(0.5, "3"), (0.3, "13/3"), (4, "5/4")])
def test_the_talks_atom_is_rejected_and_named(c, mass, digits):
    check = cross_check(heat, MarchenkoPastur(c), claim=formula(c, 1 + 1 / c), digits=digits)
    assert not check.agrees
    assert check.claim_digits == 0
    assert f"a mass of {mass} at 0" in check.explanation


@pytest.mark.parametrize(
    ("slip", "words"),
    [
        (lambda bulk, atom: -bulk - atom, "The claim has the wrong sign"),
        (lambda bulk, atom: (bulk + atom) * 2j * math.pi, "is 2πi times too large"),
        (lambda bulk, atom: (bulk + atom) / (-2j * math.pi), "lacks a factor −2πi"),
        (lambda bulk, atom: bulk, "leaves out the atom at 0"),
        (lambda bulk, atom: atom, "leaves out the bulk [1, 9]"),
        (lambda bulk, atom: bulk + 2 * atom, "counts the atom at 0 twice"),
        (lambda bulk, atom: bulk - atom, "the atom at 0 has the wrong sign"),
        (lambda bulk, atom: bulk + 2j * math.pi * atom, "the atom at 0 is 2πi times too large"),
    ],
)
def test_each_slip_is_named(slip, words):
    check = cross_check(heat, MarchenkoPastur(4), claim=slip(float(formula(4, 0)(15)), 0.75))
    assert not check.agrees
    assert words in check.explanation


def test_an_atom_without_its_positive_part_is_a_pole_of_the_other_sheet():
    check = cross_check(heat, MarchenkoPastur(0.25), claim=formula(0.25, 1 - 1 / 0.25))
    assert "a mass -3 at 0. That pole lies on the other sheet" in check.explanation


def projection(s, spike):
    """μᵀ heat(S) μ for the classes N(±μ, I) at c = 1/4, with so many times the spike's term.

    By Woodbury's identity its transform is s·m(1 + cm)/(1 + (s + c)m). The density is Im/π of that,
    and at λₛ = 1 + c + s + c/s it has the mass (s² − c)/(s + c).
    """
    c = 0.25

    def integrand(x):
        m = (1 - c - x + 1j * mpmath.sqrt((x - 0.25) * (2.25 - x))) / (2 * c * x)
        return mpmath.exp(-x / 2) * (s * m * (1 + c * m) / (1 + (s + c) * m)).imag / mpmath.pi

    residue = (s * s - c) / (s + c) * math.exp(-(1 + c + s + c / s) / 2)
    return float(mpmath.quad(integrand, [0.25, 2.25])) + spike * residue


@pytest.mark.parametrize(
    ("norm", "spike", "words"),
    [
        (2, 1, ""),
        (2, 0, "leaves out the spike at 5.3125"),
        (0.5, 0, ""),
        (0.5, 1, "a mass -0.375 at 2.5. That pole lies on the other sheet"),
    ],
)
def test_a_forgotten_spike_and_one_below_its_threshold_show_in_a_form(norm, spike, words):
    mu = norm * np.eye(10)[0]
    check = cross_check(
        heat, Mixture([1, 1], [20, 20], means=[-mu, mu]), mu, claim=projection(norm**2, spike)
    )
    assert check.agrees == (not words)
    assert words in check.explanation


def test_each_component_of_the_bulk_is_a_piece_with_its_share_of_the_population():
    check = cross_check(lambda z: z, SampleCovariance([1, 10, 10, 100], 0.02), claim=30.25)
    assert check.agrees
    assert [piece.mass for piece in check.pieces] == pytest.approx([0.25, 0.5, 0.25], rel=1e-11)


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.floats(0.05, 9), st.integers(1, 10))
def test_a_merely_wrong_claim_gets_its_digits_and_no_invented_reason(c, good):
    truth = 1 + c  # The second moment.
    check = cross_check(lambda z: z * z, MarchenkoPastur(c), claim=truth * (1 + 0.31416 * 10.0**-good))
    assert (check.agrees, check.claim_digits, check.explanation) == (False, good, "")
    assert check.digits >= 12
    assert check.bulk.value + check.atoms.value == pytest.approx(truth, rel=1e-12)


def test_a_complex_function_has_complex_pieces():
    check = cross_check(lambda z: (z + 1j) ** 2, MarchenkoPastur(4), claim=4.75 + 2j)  # The truth is 4 + 2i.
    assert check.bulk.value + check.atoms.value == pytest.approx(4 + 2j, rel=1e-12)
    assert check.explanation == "The claim leaves out the atom at 0."


def test_a_float_claim_cannot_hold_to_thirty_digits():
    check = cross_check(heat, MarchenkoPastur(4), claim=float(formula(4, 0.75)(15)), digits=30)
    assert not check.agrees
    assert 14 < check.claim_digits < 19
    assert "float64" in check.explanation


def test_a_zero_value_is_judged_by_decimal_places():
    right, wrong = (cross_check(lambda z: z - 1, MarchenkoPastur(2), claim=claim) for claim in (0, 2e-5))
    assert right.agrees
    assert (wrong.agrees, wrong.claim_digits) == (False, 4)


@pytest.mark.parametrize(
    ("f", "c", "options", "claim"),
    [
        (np.log, 1, {}, -1),  # log det(XXᵀ/n)/n → −1, by Stirling's formula.
        (lambda x: math.fabs(x), 4, {}, 1),
        (lambda z: z, 4, {"path": Circle(5, 4.5)}, 1),
    ],
)
def test_one_valid_route_is_not_reported_as_agreement(f, c, options, claim):
    check = cross_check(f, MarchenkoPastur(c), claim=claim, **options)
    assert (check.agrees, check.digits, check.contour, check.claim_holds) == (False, None, None, True)
    assert "The contour route is not valid" in str(check)
    assert "routes agree" not in str(check)


def test_routes_that_differ_do_not_agree():
    class Inconsistent(MarchenkoPastur):
        """Its transform is that of another law than its density."""

        def measure(self, ar, form=None):
            measure = super().measure(ar, form)
            measure.transform = MarchenkoPastur("0.49999").measure(ar).transform
            return measure

    check = cross_check(lambda z: z * z, Inconsistent(0.5))
    assert (check.agrees, check.digits) == (False, 5)
    assert "DISAGREE" in str(check)


def test_no_valid_route_raises():
    with pytest.raises(AccuracyError, match="Neither route"):
        cross_check(np.log, MarchenkoPastur(2))


def test_over_and_forms_select_and_weigh_the_pieces():
    check = cross_check(lambda z: 1 / z, MarchenkoPastur(4), [1, 2], [3, -4], over=(0.5, 20), claim=-5 / 12)
    assert check.agrees  # aᵀb = −5 times 1/(c(c − 1)).
    assert [(p.lo, p.hi, p.mass) for p in check.pieces] == [pytest.approx((1, 9, -5 / 4))]


def test_tables_records_and_pickles_keep_the_pieces():
    check = cross_check(heat, MarchenkoPastur(4), claim="0.75", digits=40)
    assert pd.DataFrame(check.records()).kind.tolist() == ["atom", "bulk", "residues", "contour", "claim"]
    assert [line.split()[0] for line in str(check).splitlines()[:3]] == ["piece", "atom", "bulk"]
    assert str(pickle.loads(pickle.dumps(check))) == str(check)
    check.invalid["<b>"] = "a < b"
    assert "&lt;b&gt;" in check._repr_html_()


@pytest.mark.parametrize(
    ("f", "law", "options", "name"),
    [
        (3, MarchenkoPastur(1), {}, "f"),
        (lambda z: np.stack([z, z]), MarchenkoPastur(1), {}, "f"),
        (heat, 0.5, {}, "law"),
        (heat, MarchenkoPastur(1), {"claim": "1 + 1/c"}, "claim"),
        (heat, MarchenkoPastur(1), {"claim": math.nan}, "claim"),
        (heat, MarchenkoPastur(1), {"claim": lambda digits: None}, "claim"),
        (heat, MarchenkoPastur(1), {"digits": -1}, "digits"),
        (heat, MarchenkoPastur(1), {"path": 3}, "path"),
    ],
)
def test_bad_arguments_are_named(f, law, options, name):
    with pytest.raises((TypeError, ValueError), match=f"^{name} "):
        cross_check(f, law, **options)


@pytest.mark.parametrize("digits", [None, 30])
def test_a_removable_singularity_at_an_atom_leaves_both_routes_valid(digits):
    check = cross_check(lambda z: (1 - np.exp(-z)) / z, MarchenkoPastur(4), digits=digits)
    assert check.agrees
    assert abs(check.atoms.value - 0.75) <= check.atoms.error  # The limit is 1.


@pytest.mark.parametrize("f", [np.exp, np.sqrt, lambda z: (1 - np.exp(-z)) / z])
def test_a_singular_matrix_is_all_atoms(f):
    x = np.random.default_rng(0).standard_normal((30, 10))
    claim = f(np.linalg.svd(x)[1] ** 2 / 10).sum() / 30 + (f is not np.sqrt) * 20 / 30
    check = cross_check(f, Empirical(x @ x.T / 10), claim=claim, rtol=1e-7)
    assert check.claim_holds
    assert (check.bulk.value, check.atoms.value) == (0, pytest.approx(claim, rel=1e-7))


def test_a_large_sparse_matrix_is_checked_without_its_eigenvalues():
    x = np.linspace(1, 2, 3000)
    check = cross_check(heat, Empirical(sparse.diags_array(x)), np.ones(3000), claim=-heat(x).sum())
    assert (check.routes_agree, check.pieces, check.explanation) == (
        True,
        (),
        "The claim has the wrong sign.",
    )
