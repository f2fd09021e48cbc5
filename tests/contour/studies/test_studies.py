"""Studies against the closed form of the trapezoid error.

With n midpoints on the unit circle, the rule for ∮ dz/(z − a) is 2πi/(1 + aⁿ) for |a| < 1.
"""

import cmath
import math
import pickle

import matplotlib.figure
import mpmath
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from contour import Circle, Ellipse, MappedEllipse, Polygon
from contour.studies.rates import predicted_rate
from contour.studies.trials import study
from stieltjes import Empirical, MarchenkoPastur

UNIT = Circle(0, 1)


def pole(z):
    return 1 / (z - 0.5)


@pytest.mark.parametrize("digits", [None, 60])
def test_true_error_is_the_closed_form(digits):
    for trial in study(pole, UNIT, nodes=[5, 10, 20], digits=digits).trials:
        assert trial.error == pytest.approx(2 * math.pi / (2**trial.nodes + 1), rel=1e-8)
        assert trial.error <= trial.estimate


def test_nodes_are_held_fixed():
    value = study(pole, UNIT, nodes=7).trials[0].value
    z, w = UNIT.rule(7)
    assert value == pytest.approx(np.sum(w * pole(z)), rel=1e-15)


def test_working_digits_have_no_guard_digits():
    for trial in study(pole, UNIT, nodes=2000, digits=[8, 25, 400]).trials:
        assert trial.digits - 3 < trial.correct < trial.digits + 2
        assert trial.error < trial.estimate


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.floats(0.5, 0.8), st.floats(0, 6), st.booleans())
def test_observed_rate_meets_the_rate_of_a_pole_found_unaided(radius, angle, outside):
    a = cmath.rect(1 / radius if outside else radius, angle)
    last = study(lambda z: np.exp(z) / (z - a) + 1 / z, UNIT, nodes=[30, 40], digits=25).trials[-1]
    assert last.singularity == pytest.approx(a, abs=1e-6)
    assert last.predicted_rate == pytest.approx(-math.log10(radius), rel=1e-5)
    assert last.observed_rate == pytest.approx(last.predicted_rate, rel=0.01)


def test_a_branch_point_is_placed_within_a_few_per_cent():
    trial = study(lambda z: np.sqrt(z + 1.2) / z, UNIT, nodes=8).trials[0]
    assert trial.singularity == pytest.approx(-1.2, abs=0.02)


@pytest.mark.parametrize("f", [np.exp, lambda z: np.exp(-40 * z), lambda z: np.expm1(-3 * z) / z])
def test_an_entire_function_is_given_no_singularity(f):
    trial = study(f, Ellipse(0.1, 2, 1), nodes=8).trials[0]
    assert (trial.singularity, trial.predicted_rate) == (None, math.inf)


@pytest.mark.parametrize(
    ("path", "z", "efolds"),
    [
        (Ellipse(0, 5, 3), 1, math.log(2)),  # Between the foci: the Bernstein radius (5 + 3)/4.
        (Ellipse(0, 5, 3), 8.5, math.log(2)),  # 8.5 = 2·(4 + 1/4), on the ellipse of radius 4.
        (MappedEllipse(0, 4, left=1e-3, eta=0.2), 1.5, 0.2),
        (UNIT + Circle(10, 1), 0.5, math.log(2) / 2),  # Each circle gets half of the nodes.
        (Polygon([-1, 1, 1 + 2j, -1 + 2j]), -0.75j, math.log(2) / 4),  # 0.75 = (2 − 1/2)/2.
    ],
)
def test_predicted_rate_on_each_kind_of_path(path, z, efolds):
    assert predicted_rate(path, np.array([z]))[0] == pytest.approx(efolds / math.log(10), rel=1e-6)


def test_lost_digits_measure_the_cancellation():
    # Σ|w·f| → 2π·I₀(30), and the integral is 2πi.
    trial = study(lambda z: np.exp(30 * z) / z, UNIT, nodes=200).trials[0]
    assert trial.lost == pytest.approx(math.log10(np.i0(30)), abs=1e-6)
    assert abs(trial.correct + trial.lost - 15) < 1.5


def test_a_functional_is_studied_on_the_fitted_path():
    found = study(lambda z: z**3, MarchenkoPastur(2), nodes=[4, 200], digits=40)
    assert found.trials[0].correct < 5
    assert abs(found.trials[1].value - 11) < 1e-36  # 1 + 3c + c².


def test_a_path_that_misses_the_atom_converges_to_the_wrong_value():
    good, bad = study(np.exp, MarchenkoPastur(4), path=[Circle(5, 6), Circle(5, 4.5)], nodes=400).trials
    assert good.correct > 12
    assert bad.error == pytest.approx(0.75, rel=1e-9)  # The atom has mass 1 − 1/c.
    assert good.predicted_rate == pytest.approx(math.log10(6 / 5))


def test_a_form_is_passed_on_to_the_law():
    trial = study(lambda z: z, MarchenkoPastur(0.5), a=[1, 2], b=[3, 4], nodes=100).trials[0]
    assert trial.value == pytest.approx(11, rel=1e-13)
    assert trial.correct > 13


def test_overflow_and_a_divergent_integral_are_reported_not_refused():
    assert study(lambda z: np.exp(800 * z) / z, UNIT, nodes=64, reference=2j).trials[0].error == math.inf
    found = study(lambda z: 1 / (z - 1j), UNIT, nodes=[7, 9])
    assert all(math.isnan(trial.error) for trial in found.trials)
    assert "no true value" in str(found)


def test_a_float64_function_is_credited_with_no_more_than_its_reference():
    assert 12 < study(lambda z: cmath.exp(z) / z, UNIT, nodes=64).trials[0].correct < 16
    with pytest.raises(ValueError, match="digits must be None"):
        study(lambda z: cmath.exp(z) / z, UNIT, digits=30)


def test_a_given_reference_is_used_with_all_its_digits():
    right, wrong = (
        study(pole, UNIT, nodes=200, digits=50, reference=reference).trials[0]
        for reference in (lambda digits: 2j * mpmath.pi, 6j)
    )
    assert right.correct > 47
    assert wrong.error == pytest.approx(2 * math.pi - 6)


def test_many_integrands_report_the_worst():
    trial = study(lambda z: 1 / (z - np.array([[0.1], [0.5]])), UNIT, nodes=10).trials[0]
    assert trial.error == pytest.approx(2 * math.pi / 1025)
    assert trial.singularity == pytest.approx(0.5)


def test_records_table_picture_and_pickle_hold_every_trial():
    found = study(pole, [UNIT, Circle(0, 2)], nodes=[8, 16, 32], digits=[None, 40])
    frame = pd.DataFrame(found.records())
    assert frame.groupby("path").size().tolist() == [6, 6]
    assert frame.error.dtype == float
    assert found._repr_html_().count("<tr>") == 13
    assert str(found).splitlines()[1].split()[:4] == ["1", "float64", "8", "2.4e-02"]
    assert pickle.loads(pickle.dumps(found)).trials[-1].value == found.trials[-1].value
    ax = found.plot(matplotlib.figure.Figure().subplots())
    drawn = [y for line in ax.lines if not line.get_label().startswith("_") for y in line.get_ydata()]
    assert drawn == frame.error.tolist()


@pytest.mark.parametrize(
    ("on", "options", "name"),
    [
        (3, {}, "on"),
        ([], {}, "on"),
        (UNIT, {"nodes": [8, 10**9]}, "nodes"),
        (UNIT, {"nodes": 2.5}, "nodes"),
        (Polygon([1, 1j, -1]), {"nodes": 2}, "nodes"),
        (UNIT, {"digits": 0}, "digits"),
        (UNIT, {"path": UNIT}, "path"),
        (UNIT, {"rtol": 1e-3}, "rtol"),
        (UNIT, {"singularities": 3}, "singularities"),
        (UNIT, {"reference": "pi"}, "reference"),
        (MarchenkoPastur(1), {"path": 3}, "path"),
    ],
)
def test_bad_arguments_are_named(on, options, name):
    with pytest.raises((TypeError, ValueError), match=f"^{name}"):
        study(pole, on, **options)


def test_the_study_of_a_matrix_converges_to_the_mean_over_its_eigenvalues():
    last = study(np.exp, Empirical([[2, 1], [1, 2]]), nodes=128).trials[0]
    assert last.value == pytest.approx((np.e + np.e**3) / 2, rel=1e-13)
    assert last.correct > 13


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_the_predicted_rate_does_not_depend_on_the_scale(size):
    (trial,) = study(lambda z: 1 / (z - size / 10), Circle(0, size), nodes=8).trials
    assert trial.predicted_rate == pytest.approx(1)


def test_a_singularity_far_from_a_polygon_still_sets_its_rate():
    square = Polygon([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j])
    (trial,) = study(lambda z: 1 / (z - 21j), square, nodes=8, singularities=[21j]).trials
    assert trial.predicted_rate == pytest.approx(np.arcsinh(20) / (4 * np.log(10)), rel=1e-9)
