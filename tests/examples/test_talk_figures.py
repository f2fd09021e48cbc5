"""Each figure is drawn at a small size, and its theory is compared with its simulation or a closed form."""

import runpy
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from scipy.special import ndtr
from sklearn.datasets import load_digits


@pytest.fixture
def draw(tmp_path):
    def run(name, **sizes):
        main = runpy.run_path(str(Path(__file__).parents[2] / "examples" / f"{name}.py"))["main"]
        found = main(tmp_path / "picture.png", **sizes)
        assert pyplot.imread(tmp_path / "picture.png").std() > 0.05  # It is not blank.
        return found

    matplotlib.use("Agg")
    yield run
    pyplot.close("all")


def assert_follows(predicted, trained, slack):
    for name in ("test_error", "train_error"):
        gap = abs(getattr(predicted, name) - getattr(trained, name))
        assert np.all(gap < 4 * trained.standard_error[name] + slack), name


def test_the_histogram_follows_marchenko_and_pastur(draw):
    law, eigenvalues = draw("marchenko_pastur", p=100, n=10_000)
    assert law.support() == [pytest.approx((0.81, 1.21))]
    assert law.cdf(eigenvalues) == pytest.approx((np.arange(100) + 0.5) / 100, abs=0.03)


def test_the_contour_breaks_into_the_bulk_and_the_spike(draw):
    parts = draw("bulk_and_spike", p=200, n=2000)
    assert parts["bulk"][0] + parts["spike"][0] == pytest.approx(parts["contour"][0], rel=1e-11)
    # With ‖μ‖ = 1 the spike is at 2 + 2c, and holds (1 − c)/(1 + c) of μ: Paul (2007).
    assert parts["spike"][0] == pytest.approx(np.exp(-2.2) * 0.9 / 1.1, rel=1e-11)
    for predicted, sampled in parts.values():
        assert sampled == pytest.approx(predicted, rel=0.2)


def test_the_test_error_turns_up_while_the_training_error_falls(draw):
    predicted, trained, stop = draw("training_curves", p=100, runs=40)
    assert_follows(predicted, trained, slack=0.003)
    assert np.all(np.diff(predicted.train_error) < 1e-6)
    assert stop.test_error <= predicted.test_error.min() < 0.6 * predicted.test_error[-1]


def test_a_small_start_approaches_the_bound_and_never_passes_it(draw):
    bound, curves = draw("optimal_bound", p=100, runs=30)
    least = [predicted.test_error.min() for predicted, _ in curves.values()]
    assert least == sorted(least, reverse=True)
    assert bound < least[-1] < 1.02 * bound
    for predicted, trained in curves.values():
        gap = abs(predicted.test_error[::4] - trained.test_error)
        assert np.all(gap < 4 * trained.standard_error["test_error"] + 0.003)


def test_early_stopping_removes_the_peak_of_double_descent(draw):
    errors, trained = draw("double_descent", n=120, runs=20, points=7)
    assert errors[1][2] == 0.5
    assert errors[0.1][2] == pytest.approx(ndtr(-5 / 5.1**0.5 * 0.9**0.5))  # s/√(s + c)·√(1 − c).
    assert np.all(np.diff([row[3] for row in errors.values()]) > 0)
    for c, simulated in trained.items():
        assert simulated[[0, 3]] == pytest.approx(errors[c][[0, 3]], rel=0.15)


def test_handwritten_digits_follow_their_predictions(draw, tmp_path):
    X, y = load_digits(return_X_y=True)
    np.savez(tmp_path / "digits.npz", X=X, y=y)
    curves, gaussian = draw("mnist", data=tmp_path / "digits.npz", digits=(3, 8), runs=60)
    # Whitening so few images ties the test rows to the training rows, which costs about 0.05.
    assert_follows(*curves["whitened"], slack=0.06)
    predicted, trained = curves["as they are"]
    assert_follows(predicted, trained, slack=0.004)
    assert gaussian.test_error.min() < 0.7 * trained.test_error.min()
