"""The filters of the optimisers, against training loops in 80-digit arithmetic."""

import cmath
import re
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from contour import AccuracyError
from contour.numerics.arithmetic import FLOAT64, with_digits
from stieltjes import MarchenkoPastur, functional
from stieltjes.learning import GradientFlow, Isotropic, Optimizer, best_stop, predict, simulate
from stieltjes.learning.optimizers import GradientDescent

PROBLEM = Isotropic(0.5, 4, 0.1)
METHODS = [{}, {"momentum": 0.9}, {"momentum": 0.9, "nesterov": True}]


def looped(method, z, steps):
    """decay and gain: where training leads from w = 1 with no target, and from 0 with the target 1."""
    rate, momentum, ridge = map(mpmath.mpmathify, (method.rate, method.momentum, method.ridge))
    w = before = np.array([mpmath.mpf(1), mpmath.mpf(0)])
    path = [w]
    for _ in range(max(steps)):
        ahead = w + (w - before) * momentum
        w, before = ahead - ((ahead if method.nesterov else w) * (z + ridge) - [0, 1]) * rate, w
        path.append(w)
    return np.array(path)[steps].T


@pytest.mark.parametrize("digits", [None, 40])
@pytest.mark.parametrize("nesterov", [False, True])
@pytest.mark.parametrize("momentum", [0, 1e-9, 0.25, 0.9, 0.9999])
def test_filters_keep_their_digits_at_small_z_and_at_double_roots(momentum, nesterov, digits):
    method, ar = GradientDescent(1, momentum=momentum, nesterov=nesterov), with_digits(digits)
    double = ((1 - momentum) / (1 + momentum) if nesterov else 1 - momentum**0.5) ** 2
    steps, edge = [0, 1, 2, 3, 10, 60], method.largest_rate(1)
    for z in ([0, 1e-20, 1e-9, double, double * (1 + 1e-9), 1, 0.99 * edge, -1e-3], [1e-12j, 0.5 + 1e-3j]):
        with ar.active():
            found = ar.export(np.array(method.filters(ar.number(z), ar.number(steps), ar)))
        with mpmath.workdps(80):
            exact = np.stack([looped(method, x, steps) for x in z], axis=-1)
            # An oscillating filter passes through 0, so it is held to its amplitude.
            assert np.all(
                abs(found - exact) <= np.maximum.accumulate(abs(exact), axis=1) * ar.export(500 * ar.eps)
            )


@pytest.mark.parametrize("options", METHODS)
def test_a_trillion_steps_match_a_matrix_power(options):
    method, z, k = GradientDescent(0.5, **options), 1e-13, 10**12
    with mpmath.workdps(60):
        a, b = mpmath.mpf(z) / 2, mpmath.mpmathify(method.momentum)
        look = b * (1 - a * method.nesterov)
        exact = sum((mpmath.matrix([[1 - a + look, -look], [1, 0]]) ** k)[0, :])
        assert method.decay(z, k) == pytest.approx(float(exact), rel=1e-14)
        assert method.gain(z, k) == pytest.approx(float((1 - exact) / z), rel=1e-14)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.floats(0, 0.99), st.booleans(), st.floats(0, 1), st.integers(1, 10**9))
def test_filters_are_bounded_and_consistent_throughout_the_domain(momentum, nesterov, ridge, k):
    method = GradientDescent(0.3, momentum=momentum, nesterov=nesterov, ridge=ridge)
    z = np.linspace(*map(float, method.domain(Fraction(k))), 50)
    decay, gain = method.decay(z, k), method.gain(z, k)
    assert abs(decay).max() <= 20 / (1 - momentum)
    assert np.allclose(decay + (z + ridge) * gain, 1, rtol=0, atol=1e-10)


@pytest.mark.parametrize("options", METHODS)
def test_both_routes_and_both_precisions_agree(options):
    method, t = GradientDescent(0.1, ridge=0.01, **options), [0, 1, 7, 100, 10**6]
    precise = predict(PROBLEM, t, method, digits=20).test_mse.astype(float)
    for route in ("residues", "contour"):
        assert predict(PROBLEM, t, method, method=route, rtol=1e-10).test_mse == pytest.approx(
            precise, rel=1e-10
        )
    assert precise[-1] == pytest.approx(predict(PROBLEM, np.inf, method).test_mse[0], rel=1e-12)


def test_one_step_meets_its_closed_form():
    # From w = 0, one step gives w = rate·Xy/n, with mean score rate·snr and variance rate²(snr + c).
    curve = predict(Isotropic(2, 3), 1, GradientDescent("0.1", momentum="0.5"), digits=30)
    with mpmath.workdps(40):
        assert abs(curve.test_mean[0, 1] - mpmath.mpf("0.3")) < 1e-30
        assert abs(curve.test_variance[0, 1] - mpmath.mpf("0.05")) < 1e-31


def test_small_steps_approach_the_flow():
    steps = predict(PROBLEM, 10**9, GradientDescent(1e-10, momentum=0.9))
    assert steps.test_mse == pytest.approx(predict(PROBLEM, 1).test_mse, rel=1e-7)


@pytest.mark.parametrize("options", METHODS)
@pytest.mark.parametrize(
    "call",
    [
        lambda method: predict(PROBLEM, 5, method),
        lambda method: predict(PROBLEM, np.inf, method),
        lambda method: best_stop(PROBLEM, method),
        lambda method: simulate(PROBLEM, 5, method, runs=1, rng=0, p=10),
    ],
)
def test_a_diverging_rate_is_refused_with_the_largest_stable_one(call, options):
    with pytest.raises(ValueError, match="diverges") as caught:
        call(GradientDescent(1, ridge=0.5, **options))
    largest = float(re.search(r"just under ([\d.]+\d)", str(caught.value))[1])
    below, above = (
        abs(looped(GradientDescent(largest * factor, ridge=0.5, **options), PROBLEM.top, [400])[0, 0])
        for factor in (0.99, 1.01)
    )
    assert below < 0.01 < 100 < above


@pytest.mark.parametrize(
    ("call", "error", "name"),
    [
        (lambda: GradientDescent(0), ValueError, "rate"),
        (lambda: GradientDescent(1, momentum=1), ValueError, "momentum"),
        (lambda: GradientDescent(1, momentum=-0.1), ValueError, "momentum"),
        (lambda: GradientDescent(1, nesterov="no"), TypeError, "nesterov"),
        (lambda: GradientDescent(1, ridge=-1), ValueError, "ridge"),
        (lambda: predict(PROBLEM, [1, 2.5], GradientDescent(0.1)), ValueError, "t counts steps"),
    ],
)
def test_bad_arguments_are_named(call, error, name):
    with pytest.raises(error, match=name):
        call()


class Flow(Optimizer):
    def __init__(self, exp):
        self.exp = exp

    def decay(self, z, t):
        return self.exp(-t * z)

    def gain(self, z, t):
        return (1 - self.decay(z, t)) / z


class Loop(Optimizer):
    discrete = True

    def __init__(self, rate):
        self.rate = rate

    def decay(self, z, t):
        return 1 if t == 0 else (1 - z * self.rate) ** t

    def gain(self, z, t):
        return sum(self.decay(z, k) for k in range(t)) * self.rate


@pytest.mark.parametrize("digits", [None, 20])
@pytest.mark.parametrize("c", [0.5, 2])
@pytest.mark.parametrize(
    ("own", "shipped"),
    [
        (Flow(np.exp), GradientFlow()),
        (Flow(mpmath.exp), GradientFlow()),
        (Loop(0.125), GradientDescent(0.125)),
    ],
)
def test_a_users_optimizer_matches_the_shipped_one(own, shipped, c, digits):
    problem, t = Isotropic(c, 4, 0.1), [0, 1, 5, np.inf]
    found, exact = (predict(problem, t, method, digits=digits).test_mse for method in (own, shipped))
    assert np.all(abs(found - exact) <= exact * 2 * 10.0 ** -(digits or 12))
    found, exact = (simulate(problem, t, method, runs=2, rng=0, p=20).test_mse for method in (own, shipped))
    assert found == pytest.approx(exact, rel=1e-10)


def test_an_optimizer_limited_to_float64_gives_no_false_digits():
    assert predict(PROBLEM, 2, Flow(cmath.exp)).test_mse == pytest.approx(
        predict(PROBLEM, 2).test_mse, rel=1e-12
    )
    with pytest.raises(AccuracyError, match="float64"):
        predict(PROBLEM, 2, Flow(cmath.exp), digits=30)


def test_a_users_diverging_optimizer_has_no_limit():
    with pytest.raises(ValueError, match="diverges"):
        predict(PROBLEM, np.inf, Loop(0.5))
    assert Loop(0.5).filters(np.array([6.0]), np.array([3.0]), FLOAT64)[0] == -8


@pytest.mark.parametrize("c", [0.001, 0.96])
@pytest.mark.parametrize("snr", [0.027, 31])
@pytest.mark.parametrize("momentum", [0, 0.5])
def test_errors_cover_the_true_ones_next_to_the_largest_stable_rate(c, snr, momentum):
    # The top mode flips its sign at every step, so it feels the rounding of its eigenvalue, and rates near 1.
    problem, t = Isotropic(c, snr), [1, 2, 3, 66, 67]
    method = GradientDescent(
        GradientDescent(1, momentum=momentum).largest_rate(problem.top) * 0.999, momentum=momentum
    )
    rough, precise = predict(problem, t, method), predict(problem, t, method, digits=30)
    for name, error in rough.numerical_error.items():
        assert np.all(abs(getattr(precise, name) - getattr(rough, name)) <= error + 1e-30), name


def test_the_filters_of_a_subclass_are_the_ones_used():
    class Twice(GradientFlow):
        def decay(self, z, t):
            return super().decay(z, 2 * t)

        def gain(self, z, t):
            return super().gain(z, 2 * t)

    assert predict(PROBLEM, 3, Twice()).test_mse == pytest.approx(predict(PROBLEM, 6).test_mse, rel=1e-12)


@pytest.mark.parametrize("base", [Optimizer, GradientFlow])
def test_a_users_filters_are_never_taken_to_be_bounded(base):
    class Bump(base):
        bounded = True

        def decay(self, z, t):
            return 1 + np.exp(-400 * (z - 1) ** 2) / 2**20

        def gain(self, z, t):
            return 0 * z

    truth = functional(lambda z: Bump().decay(z, 1) ** 2, MarchenkoPastur(1)).value
    assert predict(Isotropic(1, 1, 1), 1, Bump()).test_variance[0, 0] == pytest.approx(truth, rel=1e-12)


@pytest.mark.parametrize("left", [0, 0.25, 10])
@pytest.mark.parametrize("c", [0.25, 1])
def test_a_domain_that_starts_within_the_spectrum_is_only_a_poor_guide(left, c):
    class Misguided(Flow):
        def domain(self, t):
            return left, None

    problem = Isotropic(c, 4, 0.1)
    found = predict(problem, 40, Misguided(np.exp))
    assert found.test_mse == pytest.approx(predict(problem, 40).test_mse, rel=1e-12)
