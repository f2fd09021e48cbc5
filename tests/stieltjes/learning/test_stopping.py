"""`best_stop`, against exhaustive searches and SciPy's minimiser."""

import pickle

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar

from contour import AccuracyError
from stieltjes.learning import (
    GaussianMixture,
    GradientFlow,
    Isotropic,
    Optimizer,
    Regression,
    best_stop,
    predict,
)
from stieltjes.learning.optimizers import GradientDescent


@pytest.mark.parametrize(
    "problem",
    [
        Isotropic(0.5, 4, 0.1),
        Isotropic(1, 4, 0.1),
        Isotropic("0.999999", 4, 1),
        Isotropic(2, 4, 1),
        Isotropic(0.5, 4, 1e-12),  # The best time is near 5e-3,
        Isotropic(1, 1, 1e12),  # and here near 1e12.
    ],
)
def test_the_minimum_is_that_of_a_dense_search(problem):
    u = np.linspace(-20, 35, 500)
    i = predict(problem, np.exp(u)).test_error.argmin()
    exact = minimize_scalar(lambda u: predict(problem, np.exp(u)).test_error[0], bracket=u[i - 1 : i + 2])
    stop = best_stop(problem)
    assert stop.limit is None
    assert stop.test_error == pytest.approx(exact.fun, rel=1e-12)
    assert stop.time == pytest.approx(np.exp(exact.x), rel=1e-3)


def test_digits_sharpen_the_time_and_survive_pickling():
    problem = Isotropic(0.5, 4, "0.1")
    stop = pickle.loads(pickle.dumps(best_stop(problem, digits=30)))
    with mpmath.workdps(60):
        t = [stop.time * (1 + k * mpmath.mpf("1e-22")) for k in (-1, 0, 1)]
        before, at, after = predict(problem, t, digits=55).test_error
        assert before > at < after
        assert abs(at - stop.test_error) < 1e-30


def test_limits_are_named():
    start = best_stop(Isotropic(0.5, 4))
    assert (start.time, start.limit) == (0, "0+")
    assert start.test_error == pytest.approx(
        float(mpmath.ncdf(-4 / 4.5**0.5)), rel=1e-12
    )  # The optimal bound.
    end = best_stop(Isotropic(5, 4, 1000), GradientFlow(ridge=1))
    assert (end.time, end.limit) == (np.inf, "inf")
    assert "t → inf" in str(end)
    never = best_stop(Isotropic(0.5, 0, 1))  # Without a signal, no training helps.
    assert (never.time, never.limit, never.test_error) == (0, None, 0.5)


@pytest.mark.parametrize("t_max", [1e-9, 0.01, 0.96, 0.98, 1e40])
def test_t_max_cuts_the_search_short(t_max):
    problem = Isotropic(0.5, 4, 0.1)
    stop = best_stop(problem, t_max=t_max)
    assert stop.limit is None
    assert stop.time == pytest.approx(min(t_max, best_stop(problem).time), rel=1e-8)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    c=st.sampled_from([0.1, 0.5, 1, 2]),
    sigma2=st.sampled_from([0, 0.1, 3, 100]),
    share=st.sampled_from([1e-3, 0.03, 0.5, 0.995]),
    momentum=st.sampled_from([0, 0.9, 0.99]),
    nesterov=st.booleans(),
)
def test_no_step_beats_the_best_one(c, sigma2, share, momentum, nesterov):
    problem, options = Isotropic(c, 3, sigma2), {"momentum": momentum, "nesterov": nesterov}
    method = GradientDescent(share * GradientDescent(1, **options).largest_rate(problem.top), **options)
    stop = best_stop(problem, method, t_max=600.5, rtol=1e-7)
    every = predict(problem, np.arange(601), method, rtol=1e-7).test_error
    assert type(stop.time) is int
    assert stop.test_error == pytest.approx(every[stop.time], rel=1e-7)
    assert stop.test_error == pytest.approx(every.min(), rel=1e-7)


def test_tiny_steps_stop_where_the_flow_does():
    problem = Isotropic(0.5, 4, 0.1)
    assert best_stop(problem, GradientDescent(1e-8)).time * 1e-8 == pytest.approx(
        best_stop(problem).time, rel=1e-5
    )


class Watched(Optimizer):
    latest = 0

    def decay(self, z, t):
        self.latest = max(self.latest, t)
        return np.exp(-t * z)

    def gain(self, z, t):
        return GradientFlow().gain(z, t)


@pytest.mark.parametrize("c", [0.5, 1, 2])
def test_an_early_minimum_needs_no_late_times(c):
    best_stop(Isotropic(c, 4, 0.1), flow := Watched())
    assert flow.latest < 1e4


def test_a_slow_fall_to_zero_needs_no_late_times():
    stop = best_stop(Regression(np.ones(20), np.ones(20), 20), flow := Watched())  # No noise, and c = 1.
    assert (stop.limit, stop.test_error) == ("inf", None)
    assert stop.test_mse < 1e-10
    assert flow.latest < 1e4


def test_a_second_descent_is_found():
    # Half of the signal lies in directions that are learnt 100,000 times later than the rest.
    problem = Regression(np.repeat([1, 1e-5], 50), np.repeat([0.1, 30], 50), 400, noise=1)
    every = predict(problem, np.geomspace(0.1, 1e7, 200)).test_mse
    stop = best_stop(problem)
    assert stop.time > 1e5
    assert every.min() * 0.999 < stop.test_mse <= every.min()


def test_a_saturating_error_rate_needs_no_late_times():
    best_stop(Isotropic(1, 0.5, 0.1), flow := Watched())
    assert flow.latest < 1e4


class TwoPhases(Optimizer):
    """Overfits and rests for a long time, and only then forgets its start."""

    def decay(self, z, t):
        return 0 * z + np.exp(-t / 1e7)

    def gain(self, z, t):
        return (
            GradientFlow(ridge=self.ridge).gain(z, t) + np.exp(-t / 1e7) * (1 - np.exp(-t / 10)) * (z - 2) / 9
        )

    ridge = 1


def test_a_plateau_does_not_end_the_search():
    problem = Isotropic(0.5, 4, 0.1)
    every = predict(problem, np.geomspace(1e-2, 1e10, 200), TwoPhases()).test_error
    stop = best_stop(problem, TwoPhases())
    assert stop.time > 1e6
    assert stop.test_error <= every.min() * (1 + 1e-12)


def test_an_ill_conditioned_limit_does_not_hide_an_early_best_time():
    rng = np.random.default_rng(0)
    turn = np.linalg.qr(rng.standard_normal((120, 120)))[0]
    roots = turn[:, :115] @ rng.standard_normal((2, 115, 600)) / 600**0.5
    covariances, mu = [root @ root.T + 1e-10 * np.eye(120) for root in roots], turn[:, 0] * 1.5
    problem = GaussianMixture([-mu, mu], covariances, [100, 100], sigma2=0.1)
    with pytest.raises(AccuracyError):
        predict(problem, np.inf)
    stop = best_stop(problem)
    assert stop.test_error <= predict(problem, np.geomspace(0.1, 100, 30)).test_error.min()
