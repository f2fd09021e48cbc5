"""The expression parser, against mpmath and exact fractions."""

import operator
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from contour.numerics.arithmetic import with_digits
from contour.numerics.functions import Function
from stieltjes import MarchenkoPastur, functional
from stieltjes.cli.expressions import FUNCTIONS, MAX_LENGTH, Expression

SEEDED = settings(derandomize=True, deadline=None, max_examples=150)


def values(text, points, digits):
    """The expression as the engine calls it."""
    with (ar := with_digits(digits)).active():
        return ar.export(Function(Expression(text))(ar.number(points), ar))


# A tree is its text and an independent way to evaluate it.
DECIMALS = st.builds("{}.{}e{}".format, st.integers(0, 9), st.integers(1, 10**25), st.integers(-2, 0))
LEAVES = st.just(("z", lambda z: z)) | DECIMALS.map(lambda word: (word, lambda z: mpmath.mpf(word)))
SIGNS = {"+": operator.add, "-": operator.sub, "*": operator.mul}
SMOOTH = {
    "sin({})": mpmath.sin,
    "atan({})": mpmath.atan,
    "(-{})": operator.neg,
    "log(1+{}^2)": lambda x: mpmath.log(1 + x * x),
    "exp(-{}**2)": lambda x: mpmath.exp(-x * x),
    "(1/(2+cos({})))": lambda x: 1 / (2 + mpmath.cos(x)),
}


def binary(sign, a, b):
    return f"({a[0]} {sign} {b[0]})", lambda z: SIGNS[sign](a[1](z), b[1](z))


def unary(shape, a):
    return shape.format(f"({a[0]})"), lambda z: SMOOTH[shape](a[1](z))


TREES = st.recursive(
    LEAVES,
    lambda trees: (
        st.builds(binary, st.sampled_from(list(SIGNS)), trees, trees)
        | st.builds(unary, st.sampled_from(list(SMOOTH)), trees)
    ),
    max_leaves=5,
)


@pytest.mark.parametrize(("digits", "tolerance"), [(None, 1e-10), (60, 1e-54)])
@SEEDED
@given(tree=TREES)
def test_random_expressions_agree_with_mpmath(tree, digits, tolerance):
    text, reference = tree
    points = [-1.75, 0.0, 0.375, 2.0]
    with mpmath.workdps(90):
        for z, value in zip(points, values(text, points, digits), strict=True):
            true = reference(mpmath.mpf(z))
            assert abs(value - true) <= tolerance * (1 + abs(true))


@SEEDED
@given(a=DECIMALS, b=DECIMALS, c=DECIMALS, n=st.integers(-5, 5))
def test_rational_arithmetic_is_exact(a, b, c, n):
    assert Expression(f"{a} - {b}/{c}^{n}").constant(5) == Fraction(a) - Fraction(b) / Fraction(c) ** n


WORDS = [*FUNCTIONS, *"zi019+-*/^(),._", "pi", "0.5", "1e308", "2j", "**", "if", "else", "not", "None"]


@settings(SEEDED, max_examples=600)
@given(st.text(max_size=20) | st.lists(st.sampled_from(WORDS), max_size=7).map(" ".join))
def test_any_text_is_refused_or_is_a_function(text):
    try:
        Expression(text)
    except ValueError:
        return
    assert values(text, [0.5, 2.0], None).shape == values(text, [0.5, 2.0], 30).shape == (2,)


@pytest.mark.parametrize("digits", [None, 40])
@pytest.mark.parametrize("name", sorted(set(FUNCTIONS) - {"min", "max"}))
def test_each_function_is_the_one_it_names(name, digits):
    reference = {"abs": abs, "log2": lambda x: mpmath.log(x, 2)}.get(name) or getattr(mpmath, name)
    for z in (1.5 if name == "acosh" else 0.375, 0.375 + 0.25j):
        with mpmath.workdps(60):
            assert abs(values(f"{name}(z)", [z, z], digits)[0] - reference(mpmath.mpmathify(z))) < 10.0 ** (
                2 - (digits or 16)
            )


@pytest.mark.parametrize("digits", [None, 40])
@pytest.mark.parametrize(
    ("text", "at_minus_two"),
    [
        ("-z^2", -4),
        ("2^3^2 + 0*z", 512),
        ("2*z^3 + 1", -15),
        ("z^-2", 0.25),
        ("z^(6/2)", -8),
        ("1/2*z", -1),
        ("  7 −\n z", 9),
        ("3", 3),
        ("z*i + 2j", 0),
        ("max(z, 1) + min(z, 1)", -1),
        ("(0.1 + 0.2 - 0.3) * 1e30", 0),
        ("+".join(["z"] * 1500), -3000),
    ],
    ids=lambda value: str(value)[:20],
)
def test_notation_is_that_of_mathematics(text, at_minus_two, digits):
    assert list(values(text, [-2.0, -2.0], digits)) == [at_minus_two] * 2


def test_constants_have_every_digit():
    found = functional(Expression("0.1*z + pi + e"), MarchenkoPastur(0.5), digits=60)  # The mean is 1.
    with mpmath.workdps(80):
        assert abs(found.value - (mpmath.mpf("0.1") + mpmath.pi + mpmath.e)) < 1e-59


def test_a_constant_below_float64_is_not_taken_for_zero():
    assert functional(Expression("1e-400*z*1e200*1e200"), MarchenkoPastur(0.5)).value == pytest.approx(1)


@pytest.mark.parametrize("text", ["max(sqrt(z), 1)", "max(1, sqrt(z))", "min(sqrt(z), 1)", "min(1, sqrt(z))"])
def test_min_and_max_do_not_hide_an_undefined_value(text):
    assert np.isnan(values(text, [-1.0, 4.0], None)[0])


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('__import__("os")', "character"),
        ("__import__(z)", "not a function"),
        ("z.__class__", "not arithmetic"),
        ("(z for z in z)", "not arithmetic"),
        ("z if z else 1", "not arithmetic"),
        ("log(*z)", "not arithmetic"),
        ("z // 2", "not arithmetic"),
        ("z # more", "character"),
        ("True", "decimal"),
        ("0x10", "decimal"),
        ("9**9**9**9", "larger than"),
        ("z + 9^9^9", "larger than"),
        ("exp(exp(exp(9)))", "larger than"),
        ("gamma(1e4000)", "larger than"),
        ("z + sqrt(-1)", "undefined"),
        ("1e999999999", "between"),
        ("1/(1-1)", "zero"),
        ("2z", r"product with \*"),
        ("log(z, 2)", "one argument"),
        ("x", "not a known value"),
        ("(z", "never closed"),
        ("", "characters"),
        ("z" * (MAX_LENGTH + 1), "characters"),
        ("-" * 15_000 + "z", "too many"),
        ("(" * 5000 + "z" + ")" * 5000, "too many"),
    ],
    ids=lambda value: value[:20],
)
def test_all_but_arithmetic_is_refused_before_it_runs(text, reason):
    with pytest.raises(ValueError, match=reason):
        Expression(text)
