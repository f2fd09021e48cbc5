"""The isotropic learning curve, against published figures, closed forms, simulation and itself."""

import pickle

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.special import ndtr

from contour.numerics.arithmetic import Multiprecision
from stieltjes.learning import GradientFlow, Isotropic, predict, simulate

# Read from the vector graphics of Z. Liao and R. Couillet, "The Dynamics of Learning: A Random Matrix
# Approach" (ICML 2018), and of their talk. The two figures have c = 0.5, snr = 4, sigma2 = 0.1 and rate 0.01.
# fmt: off
FIGURE_4_TEST_ERROR = {
    10: 0.17591, 80: 0.04879, 150: 0.05019, 220: 0.05426, 290: 0.05832,
    360: 0.06198, 430: 0.06521, 500: 0.06803, 570: 0.0705, 640: 0.07267,
    710: 0.07458, 780: 0.07626, 850: 0.07775, 920: 0.07907, 990: 0.08025,
}
FIGURE_1_TRAIN_ERROR = {
    6: 0.22809, 30: 0.03194, 54: 0.0151, 78: 0.0094, 102: 0.00664,
    126: 0.00509, 150: 0.00413, 174: 0.00348, 198: 0.00302, 222: 0.00266,
    246: 0.00239, 270: 0.00218, 294: 0.00202,
}
LEAST_SQUARES_ERROR_AT_SNR_5 = {
    0.052632: 0.015, 0.263158: 0.031, 0.473684: 0.061, 0.684211: 0.119, 0.894737: 0.252,
    1.105263: 0.266, 1.315789: 0.165, 1.526316: 0.125, 1.736842: 0.105, 1.947368: 0.093,
    2.157895: 0.086, 2.368421: 0.081, 2.578947: 0.078, 2.789474: 0.076, 3.0: 0.074,
}
# fmt: on


def fields(curve):
    return {name: np.asarray(getattr(curve, name), dtype=float) for name in curve.numerical_error}


@pytest.mark.parametrize(
    ("field", "figure", "tolerance"),
    # Figure 4 is drawn to five decimals. Figure 1 is itself up to 2.2e-4 from the authors' formulas.
    [("test_error", FIGURE_4_TEST_ERROR, 1e-5), ("train_error", FIGURE_1_TRAIN_ERROR, 3e-4)],
)
def test_published_curves(field, figure, tolerance):
    curve = predict(Isotropic(0.5, 4, 0.1), list(figure), GradientFlow(rate=0.01))
    assert getattr(curve, field) == pytest.approx(list(figure.values()), abs=tolerance)


def test_published_least_squares_error():
    for c, error in LEAST_SQUARES_ERROR_AT_SNR_5.items():  # Drawn to three decimals.
        assert predict(Isotropic(c, 5), np.inf).test_error[0] == pytest.approx(error, abs=1e-3)


@pytest.mark.parametrize(("c", "s"), [(0.5, 4), (0.5, 0.3), (2, 4), (3, 1)])
@pytest.mark.parametrize("ridge", [0, 0.2])
def test_moments_match_quadrature_on_the_real_line(c, s, ridge):
    t, sigma2, lo, hi, spike = 2.5, 0.3, (1 - c**0.5) ** 2, (1 + c**0.5) ** 2, 1 + c + s + c / s

    def bulk(f):
        return quad(f, lo, hi, weight="alg", wvar=(0.5, 0.5), epsabs=0, epsrel=1e-13)[0] / (2 * np.pi)

    def nu(f):
        return bulk(lambda x: f(x) / (spike - x)) + max(s * s - c, 0) / s * f(spike)

    def law(f):
        return bulk(lambda x: f(x) / (c * x)) + max(1 - 1 / c, 0) * f(0)

    def decay(x):
        return np.exp(-t * (x + ridge))

    def gain(x):
        return (1 - decay(x)) / (x + ridge)

    def second(power):
        signal = nu(lambda x: x**power * gain(x) ** 2)
        return (s + c) / s * signal + sigma2 * law(lambda x: x**power * decay(x) ** 2)

    curve, mean = predict(Isotropic(c, s, sigma2), t, GradientFlow(ridge=ridge)), nu(gain)
    train_mean = (s + c) / s * mean
    assert curve.test_mean[0] == pytest.approx([-mean, mean], rel=1e-11)
    assert curve.test_variance[0] == pytest.approx([second(0)] * 2, rel=1e-11)
    assert curve.train_variance[0, 1] == pytest.approx(second(1) - train_mean**2, abs=1e-11)
    assert curve.test_error[0] == pytest.approx(ndtr(-mean / second(0) ** 0.5), abs=1e-11)
    assert curve.test_mse[0] == pytest.approx((mean - 1) ** 2 + second(0), rel=1e-11)
    assert curve.train_mse[0] == pytest.approx(1 - 2 * train_mean + second(1), abs=1e-11)


@pytest.mark.parametrize("c", [0.5, 0.999, 1, 2])
def test_the_two_methods_agree_without_leaving_float64(c, monkeypatch):
    monkeypatch.delattr(Multiprecision, "number")
    t = np.geomspace(0.1, 1e4, 60)
    one, other = (fields(predict(Isotropic(c, 4, 0.1), t, method=m)) for m in ("contour", "residues"))
    for name in one:
        assert one[name] == pytest.approx(other[name], rel=1e-11, abs=1e-11 * name.count("train"))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    c=st.one_of(st.floats(-3, 3).map(lambda x: 10**x), st.floats(0.99, 1.01)),
    snr=st.floats(-2, 3).map(lambda x: 10**x),
    sigma2=st.sampled_from([0, 0.1, 100]),
    last=st.floats(-2, 8),
    rtol=st.sampled_from([1e-4, 1e-8, 1e-12]),
)
def test_reported_errors_cover_the_true_ones(c, snr, sigma2, last, rtol):
    problem, t = Isotropic(c, snr, sigma2), 10 ** np.linspace(last - 5, last, 4)
    curve, truth = predict(problem, t, rtol=rtol), fields(predict(problem, t, digits=20))
    for name, value in fields(curve).items():
        assert np.all(abs(value - truth[name]) <= curve.numerical_error[name] + 3e-16 * abs(value) + 1e-19)
    assert np.all(curve.test_error >= ndtr(-snr / (snr + c) ** 0.5) - rtol)  # The best that any time can do.
    assert min(curve.train_variance.min(), curve.train_error.min(), curve.train_mse.min()) >= 0


@pytest.mark.parametrize(
    ("c", "mean", "variance"), [(0.5, 4 / 5, 4.5 / (0.5 * 25)), (2, 4 / 6, 2 / 6 + 0.1 / 2)]
)
def test_long_times_reach_least_squares(c, mean, variance):
    curve = predict(Isotropic(c, 4, 0.1), [1e4, 1e100, np.inf])
    assert curve.test_mean[:, 1] == pytest.approx([mean] * 3, rel=1e-12)
    assert curve.test_variance[:, 1] == pytest.approx([variance] * 3, rel=1e-12)


def test_least_squares_at_the_interpolation_threshold_guesses():
    curve = predict(Isotropic(1, 4), np.inf)
    assert (curve.test_error[0], curve.test_mse[0], curve.train_error[0]) == (0.5, np.inf, 0)


def test_the_first_instant_points_along_the_class_mean_even_if_the_variance_underflows():
    curve = predict(Isotropic(2, 4), [0, 1e-300, 1e-160, 1e-20])
    assert curve.test_error == pytest.approx([0.5] + [ndtr(-4 / 6**0.5)] * 3, abs=1e-12)


def test_a_huge_start_keeps_the_digits_of_its_small_remainder():
    problem, t = Isotropic(0.001, 4, 1e16), [10, 15, 20]
    truth = fields(predict(problem, t, digits=20))["test_variance"]
    assert predict(problem, t).test_variance == pytest.approx(truth, rel=1e-12)


def test_a_spike_leaves_the_bulk_continuously():
    errors = [predict(Isotropic(4, snr, 1), 3).test_error[0] for snr in (2 - 1e-11, 2, 2 + 1e-11)]
    assert errors == pytest.approx([errors[1]] * 3, abs=1e-11)


def test_a_threshold_trades_one_class_against_the_other():
    curve = predict(Isotropic(0.5, 4, 0.1), 2, threshold=0.3)
    mean, spread = curve.test_mean[0, 1], curve.test_variance[0, 1] ** 0.5
    expected = ndtr([(-mean - 0.3) / spread, (0.3 - mean) / spread])
    assert curve.test_error_by_class[0] == pytest.approx(expected, abs=1e-13)
    assert curve.test_error[0] == pytest.approx(expected.mean(), abs=1e-13)


@pytest.mark.parametrize("c", [0.5, 2])
def test_training_on_random_matrices_agrees(c):
    problem, t = Isotropic(c, 4, 0.1), [0.1, 1, 10]
    trained, predicted = simulate(problem, t, runs=12, rng=1, p=300, workers=1), fields(predict(problem, t))
    for name, value in predicted.items():  # Finite size adds a bias of order 1/p.
        assert np.all(abs(getattr(trained, name) - value) <= 4 * trained.standard_error[name] + 3 / 300)


def test_times_come_back_in_the_order_given_across_chunks():
    t = np.random.default_rng(0).permutation(np.append(np.geomspace(0.01, 100, 2500), [0, np.inf]))
    whole, some = (predict(Isotropic(0.5, 4, 0.1), times).test_mse for times in (t, t[::500]))
    assert whole[::500] == pytest.approx(some, rel=1e-12)


def test_a_curve_pickles_with_all_its_digits():
    curve = pickle.loads(pickle.dumps(predict(Isotropic("0.5", 4), "inf", digits=50)))
    with mpmath.workdps(60):
        assert abs(curve.test_mean[0, 1] - mpmath.mpf(4) / 5) < 1e-50


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda: Isotropic(0, 4), "c"),
        (lambda: Isotropic(1, -1), "snr"),
        (lambda: Isotropic(1, 1, np.nan), "sigma2"),
        (lambda: predict(Isotropic(1, 1), -1), "t"),
        (lambda: predict(Isotropic(1, 1), [1, np.nan]), "t"),
        (lambda: predict(Isotropic(1, 1), 1, threshold=np.inf), "threshold"),
        (lambda: predict(Isotropic(1, 1), 1, method="fast"), "method"),
    ],
)
def test_bad_arguments_are_named(call, name):
    with pytest.raises(ValueError, match=f"^{name} must"):
        call()


@pytest.mark.parametrize("snr", [0.3, 0.7])
def test_a_spike_below_its_threshold_has_no_residue(snr):
    broken, whole = (predict(Isotropic(0.5, snr), 3, method=method) for method in ("residues", "contour"))
    assert broken.test_mean == pytest.approx(whole.test_mean, rel=2e-12)


def test_the_error_of_a_loss_covers_its_own_rounding():
    # Without signal the test loss is 1 plus a tiny variance, whose error is below the rounding of the sum.
    problem, t = Isotropic(0.03, 0), [1e-4, 1e-3, 1e-2]
    rough, precise = predict(problem, t), predict(problem, t, digits=30)
    assert np.all(abs(precise.test_mse - rough.test_mse) <= rough.numerical_error["test_mse"])
