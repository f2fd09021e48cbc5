"""Predictions for real rows are compared with real trainings, and with Gaussian theory on Gaussian pools."""

import pickle
import subprocess
import sys

import numpy as np
import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_breast_cancer, load_digits

from contour import AccuracyError
from stieltjes.learning import (
    Dataset,
    GaussianMixture,
    GradientDescent,
    GradientFlow,
    best_stop,
    predict,
    simulate,
)

TIMES = [0.1, 0.3, 1, 3, 10, 30, 100]


def digits(*pair):
    X, y = load_digits(return_X_y=True)
    X, y = X[np.isin(y, pair)] / 16, y[np.isin(y, pair)]
    return X - X.mean(axis=0), y


def cancer(standardised=True):
    X, y = load_breast_cancer(return_X_y=True)
    return ((X - X.mean(axis=0)) / X.std(axis=0) if standardised else X), y


def gaussian_pool(rows, p, seed=0):
    """Two classes with different covariances, and the parameters that they were drawn from."""
    means, variances = np.outer([-1, 1.2], np.full(p, p**-0.5)), [np.ones(p), np.linspace(0.2, 3, p)]
    y, normal = np.repeat([0, 1], rows), np.random.default_rng(seed).standard_normal((2 * rows, p))
    return means[y] + normal * np.sqrt(variances)[y], y, means, variances


def assert_same(first, second, tolerance=1e-5):
    for name in first.numerical_error:
        assert getattr(first, name) == pytest.approx(getattr(second, name), rel=tolerance, abs=tolerance), (
            name
        )


@pytest.mark.parametrize(
    ("data", "counts"),
    [
        (digits(1, 7), (90, 90)),
        (digits(3, 8), (87, 87)),
        (digits(3, 8), (32, 32)),
        (digits(1, 8), (60, 85)),
        (digits(5, 9), (20, 20)),
        (digits(4, 9), (45, 45)),
        (cancer(), (106, 178)),
        (cancer(), (30, 30)),
        (cancer(standardised=False), (106, 178)),
        (cancer(standardised=False), (30, 30)),
    ],
)
def test_real_test_errors_are_predicted_to_15_per_cent(data, counts):
    problem = Dataset(*data, counts, sigma2=0.1)
    predicted, trained = predict(problem, TIMES), simulate(problem, TIMES, runs=300, rng=0)
    assert np.all(abs(predicted.test_error - trained.test_error) < 0.002 + 0.15 * trained.test_error)
    # Training errors are less good: up to 24% too high on the raw cancer data with 30 rows a class.
    assert np.all(abs(predicted.train_error - trained.train_error) < 0.002 + 0.25 * trained.train_error)


def test_the_worst_known_miss_is_as_the_manual_says():
    """Of the 45 pairs of digits this one is furthest outside the band, with few rows and late in training."""
    problem = Dataset(*digits(1, 2), (32, 32), sigma2=0.1)
    gap = simulate(problem, 100, runs=300, rng=0).test_error - predict(problem, 100).test_error
    assert gap == pytest.approx(0.009, abs=0.002)


@pytest.mark.parametrize(
    "optimizer",
    [GradientFlow(ridge=0.05), GradientDescent(0.15), GradientDescent(0.1, momentum=0.8, nesterov=True)],
)
@pytest.mark.parametrize("counts", [(30, 45), (100, 130)])
def test_every_field_follows_training_on_both_sides_of_the_threshold(optimizer, counts):
    problem, t = Dataset(*gaussian_pool(300, 140)[:2], counts, sigma2=0.3), [0, 2, 20, np.inf]
    predicted = predict(problem, t, optimizer, threshold=0.2)
    trained = simulate(problem, t, optimizer, threshold=0.2, runs=100, rng=0)
    for name, spread in trained.standard_error.items():
        value = getattr(trained, name)
        assert np.all(abs(getattr(predicted, name) - value) <= 4 * spread + 0.05 * abs(value) + 0.002), name


@pytest.mark.parametrize(("rows", "bias"), [(75, 0.12), (150, 0.07), (1000, 0.03)])
def test_the_answer_is_that_of_the_population_whatever_the_size_of_the_pool(rows, bias):
    """The smallest pool is at the limit. Its loss is 9% low at t = 10, as docs/real-data.md explains."""
    t, curves = [1, 10, np.inf], []
    for seed in range(4000 // (rows + 100)):
        X, y, means, variances = gaussian_pool(rows, 60, seed)
        curves.append(predict(Dataset(X, y, (60, 60)), t, rtol=1e-4))
    truth = predict(GaussianMixture(means, variances, (60, 60)), t)
    for name in ("test_error", "test_mse"):
        mean = np.mean([getattr(curve, name) for curve in curves], axis=0)
        assert mean == pytest.approx(getattr(truth, name), rel=bias)


def test_rows_far_from_the_origin_are_predicted_early_in_training():
    """The weights are then the difference of two sample means, whose noise moves whole classes."""
    X, y = digits(3, 8)
    problem, t = Dataset(X + 0.4, y, (20, 20)), [1e-6, 0.1, 1]
    predicted, trained = predict(problem, t), simulate(problem, t, runs=1000, rng=0)
    for name in ("test_error", "train_error"):
        assert np.all(
            abs(getattr(predicted, name) - getattr(trained, name)) < 3 * trained.standard_error[name]
        )


def test_steps_just_short_of_divergence_arrive_where_the_flow_does():
    problem = Dataset(*digits(3, 8), (10, 30))
    rate = 1.98 / problem.top
    steps, flow = predict(problem, 1000, GradientDescent(rate)), predict(problem, 1000 * rate)
    assert_same(steps, flow, tolerance=1e-3)


def test_a_few_rarely_lit_pixels_leave_the_limit_as_the_end_of_the_curve():
    problem = Dataset(*digits(3, 8), (60, 60), sigma2=0.1)
    curve = predict(problem, [1e11, np.inf], rtol=1e-3)
    assert curve.test_error[0] == pytest.approx(curve.test_error[1], rel=1e-3)
    assert curve.test_mse[0] == pytest.approx(curve.test_mse[1], rel=1e-2)


def test_the_limit_of_least_squares_ignores_the_units_of_the_columns():
    X, y = cancer(standardised=False)
    raw, scaled = (predict(Dataset(rows, y, (100, 100)), np.inf) for rows in (X, X / X.std(axis=0)))
    assert_same(raw, scaled)


def test_the_start_is_a_coin_toss_with_the_loss_of_random_weights():
    X, y = cancer(standardised=False)
    still, random = (predict(Dataset(X, y, (40, 40), sigma2=sigma2), 0) for sigma2 in (0, 0.1))
    assert still.test_error == still.train_error == random.test_error == 0.5
    assert still.test_mse == 1
    assert random.test_mse == pytest.approx(1 + 0.1 * np.mean([(X[y == a] ** 2).mean() for a in (0, 1)]))


def test_the_loss_is_infinite_at_the_interpolation_threshold():
    curve = predict(Dataset(*gaussian_pool(100, 40)[:2], (20, 20)), np.inf)
    assert (curve.test_mse, curve.test_error) == (np.inf, 0.5)


def test_numerical_errors_cover_the_change_to_a_tighter_tolerance():
    t = np.geomspace(1e-3, 1e3, 13)
    rough, sharp = (predict(Dataset(*digits(3, 8), (40, 60), sigma2=0.1), t, rtol=r) for r in (1e-3, 1e-9))
    for name, error in rough.numerical_error.items():
        assert np.all(abs(getattr(rough, name) - getattr(sharp, name)) <= error), name


def test_the_best_stop_is_nearly_the_best_for_real_trainings():
    problem = Dataset(*digits(3, 8), (32, 32), sigma2=0.1)
    stop = best_stop(problem)
    trained = simulate(problem, [stop.time, *np.geomspace(0.1, 1e4, 30), np.inf], runs=200, rng=0).test_error
    assert trained[0] < 1.05 * trained.min() < trained[-1] / 3


def test_a_simulation_trains_on_distinct_rows_and_tests_on_the_others():
    X, y, _, _ = gaussian_pool(40, 5)
    instance, w = Dataset(X, y, (10, 25)).draw(np.random.default_rng(0), None), np.arange(5.0)
    used = np.isin(X[:, 0], instance.X[:, 0])
    assert np.bincount(y[used]).tolist() == [10, 25]
    assert instance.y.tolist() == (2 * y[used] - 1).tolist()
    wrong, fields = (X @ w > 0) != y, instance.score(w[None], 0)
    assert fields["train_error"] == pytest.approx(wrong[used].mean())
    assert fields["test_error_by_class"][0] == pytest.approx([wrong[~used & (y == a)].mean() for a in (0, 1)])


@settings(derandomize=True, deadline=None, max_examples=8)
@given(seed=st.integers(0, 99), p=st.sampled_from([1, 3, 25, 90]), extra=st.sampled_from([0, 2, 100]))
def test_order_rotation_unused_columns_and_the_names_of_labels_change_nothing(seed, p, extra):
    (X, y, _, _), rng, t = gaussian_pool(35, p, seed), np.random.default_rng(seed), [0, 1, 30, np.inf]
    order, turn = rng.permutation(70), np.linalg.qr(rng.standard_normal((p + extra, p)))[0]
    other = Dataset(-X[order] @ turn.T, np.array(["yes", "no"])[y[order]], (9, 6), sigma2=(p + extra) / p)
    first, second = predict(Dataset(X, y, (6, 9), sigma2=1), t), predict(other, t)
    assert second.test_error_by_class == pytest.approx(first.test_error_by_class[:, ::-1], abs=1e-5)
    assert second.test_mse == pytest.approx(first.test_mse, rel=1e-5)
    assert second.train_error == pytest.approx(first.train_error, abs=1e-5)


def test_data_frames_with_constant_duplicate_and_boolean_columns_are_taken():
    X, y, _, _ = gaussian_pool(60, 4)
    frame = pandas.DataFrame(X).assign(one=1, zero=0, copy=X[:, 0], flag=X[:, 1] > 0)
    labels, before, t = pandas.Series(np.where(y, "ill", "fit"), dtype="category"), frame.copy(), [1, np.inf]
    problem = pickle.loads(pickle.dumps(Dataset(frame, labels, (30, 30))))
    assert problem.names == ["fit", "ill"]
    # A column that appears twice acts as one that is √2 times as large.
    plain = np.column_stack([X * [2**0.5, 1, 1, 1], np.ones(120), X[:, 1] > 0])
    assert_same(predict(problem, t), predict(Dataset(plain, y, (30, 30)), t))
    assert frame.equals(before)


def test_a_class_of_equal_rows_is_taken():
    X, y, _, _ = gaussian_pool(100, 5)
    problem, t = Dataset(np.where(y[:, None], X, -0.7), y, (30, 30)), [1, np.inf]
    trained = simulate(problem, t, runs=100, rng=0)
    assert predict(problem, t).test_error == pytest.approx(trained.test_error, rel=0.1)


def test_many_times_are_the_same_as_a_few():
    problem = Dataset(*cancer(), (50, 50))
    whole = predict(problem, TIMES)
    problem.chunk = 2
    assert_same(predict(problem, TIMES), whole)


def test_more_digits_than_float64_are_refused():
    with pytest.raises(AccuracyError, match=r"limited to float64.*digits="):
        predict(Dataset(*cancer(), (50, 50)), 1, digits=30)


X, Y = gaussian_pool(50, 3)[:2]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"counts": (41, 10)}, "pool is too small.*class 0.*at most 40"),
        ({"counts": (10, 500)}, "pool is too small.*class 1"),
        ({"X": X[:79], "y": Y[:79]}, "pool is too small.*29 rows.*at least 30"),
        ({"counts": 10}, "counts must give"),
        ({"counts": (0, 10)}, "counts must be at least"),
        ({"counts": (2.5, 10)}, "counts must be an integer"),
        ({"y": 0 * Y}, "y must hold two"),
        ({"y": np.arange(100) % 3}, "y must hold two"),
        ({"y": Y[1:]}, "y must hold one label for each"),
        ({"y": np.where(Y, 1, np.nan)}, "y must not contain NaN"),
        ({"y": ["a", None] * 50}, "y must hold labels of one kind"),
        ({"X": X[:, 0]}, "X must be a matrix"),
        ({"X": np.where(X > 2, np.nan, X)}, "X must not contain NaN"),
        ({"X": X * 1j}, "X must hold real"),
        ({"X": X * 1e200}, "X must be rescaled"),
        ({"X": pandas.DataFrame(X).assign(town="Paris")}, "X must have only numeric columns"),
        ({"X": np.broadcast_to(1.0, (10**6, 10**6))}, "X must have at most"),
        ({"sigma2": -1}, "sigma2"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Dataset(**{"X": X, "y": Y, "counts": (10, 10)} | change)


def rare_columns():
    """Each of the last 30 columns is used by about one row in 50."""
    rng, y = np.random.default_rng(0), np.repeat([-1, 1], 500)
    rare = rng.standard_normal((1000, 30)) * (rng.random((1000, 30)) < 0.02)
    return np.hstack([rng.standard_normal((1000, 20)) + 0.3 * y[:, None], rare]), y


@pytest.mark.parametrize("count", [20, 25, 40])
def test_a_limit_that_rare_columns_rule_is_refused(count):
    problem, ridge = Dataset(*rare_columns(), (count, count)), GradientFlow(ridge=0.1)
    with pytest.raises(AccuracyError, match=r"rarely used columns.*ridge.*finite time") as caught:
        predict(problem, [1, np.inf])
    assert caught.value.result.test_mse[0] == predict(problem, 1).test_mse[0]
    trained = simulate(problem, np.inf, ridge, runs=100, rng=0)
    assert predict(problem, np.inf, ridge).test_mse == pytest.approx(trained.test_mse, rel=0.1)
    assert 0 < best_stop(problem).time < 10


def test_gaussian_rows_are_not_refused_next_to_the_threshold():
    for count in range(36, 45):
        assert predict(Dataset(*gaussian_pool(100, 40)[:2], (20, count - 20)), np.inf).test_mse > 1


def test_the_command_leaves_a_refused_limit_out_of_its_own_times(tmp_path):
    np.savez(tmp_path / "rare.npz", **dict(zip("Xy", rare_columns(), strict=True)))
    command = [
        sys.executable,
        "-m",
        "stieltjes.cli",
        "curve",
        "--data",
        tmp_path / "rare.npz",
        "--counts",
        "20",
    ]
    default, asked = (
        subprocess.run(command + t, capture_output=True, text=True) for t in ([], ["--t", "1,inf"])
    )
    assert default.returncode == 0
    assert asked.returncode
    assert "rarely used columns" in asked.stderr
