import pickle

import mpmath
import numpy as np
import pytest
import scipy.linalg
from sklearn.datasets import load_digits

from contour import AccuracyError
from contour.numerics.arithmetic import FLOAT64
from stieltjes.learning import (
    GaussianMixture,
    GradientDescent,
    GradientFlow,
    Isotropic,
    Optimizer,
    RandomFeatures,
    Regression,
    best_stop,
    predict,
    simulate,
)
from stieltjes.learning.problems.activations import ACTIVATIONS, geometry

OPTIMIZERS = {
    "flow": GradientFlow(0.05),
    "ridge": GradientFlow(0.05, ridge=0.2),
    "steps": GradientDescent(0.05),
    "heavy": GradientDescent(0.03, momentum=0.6, ridge=0.05),
    "nesterov": GradientDescent(0.03, momentum=0.6, nesterov=True),
}
TIMES = [0, 4, 30, 300, np.inf]


def wave(p, correlation=0.5):
    return scipy.linalg.toeplitz(correlation ** np.arange(p))


def mixture(p, n, **start):
    x = np.linspace(0, 1, p)
    means = np.array([-np.ones(p), np.cos(2 * x), x]) / p**0.5
    classes = [wave(p), 0.5 + 2 * x, wave(p, -0.4)], [n // 4, n // 2, n // 4]
    return GaussianMixture(means, *classes, labels=[-1, 1, 2], **(start or {"sigma2": 0.5}))


def started(p, n):
    return mixture(p, n, w0=np.sin(5 * np.linspace(0, 1, p)) / p**0.5)


def regression(p, n):
    x = np.linspace(0, 1, p)
    return Regression(wave(p), np.cos(9 * x) / p**0.5, n, noise=0.3, sigma2=0.4, test_covariance=0.5 + x)


def features(p, n, activation="relu"):
    X = np.random.default_rng(0).standard_normal((n + 60, p // 2)) / (p // 2) ** 0.5
    y = np.tanh(X.sum(axis=1))
    return RandomFeatures(X[:n] * 8 / p**0.5, y[:n], X[n:] * 8 / p**0.5, y[n:], p, activation=activation)


def excess(problem, optimizer, runs):
    """The largest gap from simulation to prediction beyond 4 standard errors, over each field's size."""
    theory, trained = (
        predict(problem, TIMES, optimizer),
        simulate(problem, TIMES, optimizer, runs=runs, rng=0),
    )
    gaps = (
        abs(getattr(theory, name) - getattr(trained, name)) - 4 * error
        for name, error in trained.standard_error.items()
    )
    return max(
        gap.max() / abs(getattr(theory, name)).max()
        for gap, name in zip(gaps, trained.standard_error, strict=True)
    )


@pytest.mark.parametrize("optimizer", OPTIMIZERS.values(), ids=OPTIMIZERS)
@pytest.mark.parametrize("n", [40, 200])
@pytest.mark.parametrize("make", [mixture, started, regression, features])
def test_every_problem_meets_simulation_with_every_optimiser(make, n, optimizer):
    # A class of 10 samples has a sample variance that is 10% short, and the other biases are smaller.
    assert excess(make(80, n), optimizer, 40) < 4 / n + 0.01


@pytest.mark.parametrize("ratio", [0.5, 2])
@pytest.mark.parametrize("make", [mixture, regression, features])
def test_the_gap_to_simulation_shrinks_with_p(make, ratio):
    def gap(p, runs):
        problem = make(p, round(p * ratio))
        trained, (theory,) = simulate(problem, np.inf, runs=runs, rng=1), predict(problem, np.inf).test_mse
        return abs(trained.test_mse[0] / theory - 1), 3 * trained.standard_error["test_mse"][0] / theory

    (small, small_noise), (large, large_noise) = gap(12, 1500), gap(96, 150)
    assert large + large_noise < small + small_noise
    assert large - large_noise < (small + small_noise) * 12 / 96


@pytest.mark.parametrize("optimizer", OPTIMIZERS.values(), ids=OPTIMIZERS)
@pytest.mark.parametrize("p", [50, 99, 100, 200])
def test_identity_covariances_reproduce_the_isotropic_curve(p, optimizer):
    mu, t = np.eye(p)[0] * 2, [0, 1, 30, 10**5, np.inf]
    general = predict(
        GaussianMixture([-mu, mu], [1, np.eye(p)], [50, 50], sigma2=0.1), t, optimizer, threshold=0.1
    )
    closed = predict(Isotropic(p / 100, 4, 0.1), t, optimizer, threshold=0.1)
    for name, error in general.numerical_error.items():
        ours, truth = getattr(general, name), getattr(closed, name)
        assert ours == pytest.approx(truth, rel=1e-10, abs=1e-10)
        finite = np.isfinite(truth)
        assert np.all(
            abs(ours[finite] - truth[finite]) <= (error + closed.numerical_error[name])[finite] + 1e-14
        )


def test_commuting_classes_give_thirty_digits():
    problem, t = GaussianMixture([[-2, 0], [2, 0]], [1, 1], [2, 2], sigma2="0.1"), ["0.5", "20", "inf"]
    general, closed = predict(problem, t, digits=30), predict(Isotropic("0.5", 4, "0.1"), t, digits=30)
    for name in general.numerical_error:
        assert np.all(abs(getattr(general, name) - getattr(closed, name)) < 2e-30)


@pytest.mark.parametrize("digits", [None, 30])
@pytest.mark.parametrize("n", [20, 40, 100])
def test_isotropic_ridge_regression_meets_its_closed_form(n, digits):
    # Hastie, Montanari, Rosset and Tibshirani (2022), Corollary 6, in terms of m at −ridge.
    curve = predict(
        Regression(1, [1, 1] + [0] * 38, n, noise="0.5"), np.inf, GradientFlow(ridge="0.3"), digits=digits
    )
    with mpmath.workdps(50):
        c, ridge = mpmath.mpf(40) / n, mpmath.mpf("0.3")

        def m(z):
            return (1 - c - z - mpmath.sqrt((1 - c - z) ** 2 - 4 * c * z)) / (2 * c * z)

        slope = mpmath.diff(m, -ridge)
        truth = 0.5 + 2 * ridge**2 * slope + 0.5 * c * (m(-ridge) - ridge * slope)
        assert abs(curve.test_mse[0] - truth) < 3 * 10.0 ** -(digits or 10)


@pytest.mark.parametrize(
    ("n", "truth"),
    [(500, 0.5 + 1 + 0.5 + 0.1), (999, 0.5 + 2.2 / 1000 + 499.5), (1000, np.inf), (1001, 500.5)],
)
def test_least_squares_is_right_next_to_the_interpolation_threshold(n, truth):
    problem = Regression(1, np.full(1000, 0.002**0.5), n, noise=0.5, sigma2=0.2)
    assert predict(problem, np.inf).test_mse[0] == pytest.approx(truth, rel=1e-10)


def test_dense_classes_diverge_at_the_threshold():
    curve = predict(mixture(80, 80), np.inf)
    assert np.all(curve.test_variance == np.inf)
    assert (curve.test_error[0], curve.train_mse[0]) == (0.5, pytest.approx(0, abs=1e-10))


def test_directions_without_variance_change_nothing_but_the_start():
    small = mixture(20, 40, sigma2=0.2)
    padded = [
        scipy.linalg.block_diag(C if C.ndim == 2 else np.diag(C), np.zeros((10, 10)))
        for C in small.classes.covariances
    ]
    turn = np.linalg.qr(np.random.default_rng(0).standard_normal((30, 30)))[0]
    large = GaussianMixture(
        small.means @ turn[:20],
        [turn.T @ C @ turn for C in padded],
        [10, 20, 10],
        labels=[-1, 1, 2],
        sigma2=0.3,
    )
    assert predict(large, TIMES).test_variance == pytest.approx(
        predict(small, TIMES).test_variance, abs=4e-10
    )


def test_kernels_serve_other_times_and_rates(monkeypatch):
    problem = mixture(30, 60)
    fresh = predict(mixture(30, 60), [3, 150], GradientFlow(0.5))
    predict(problem, np.geomspace(0.01, 100, 5))
    monkeypatch.setattr(problem, "kernels", lambda *_: pytest.fail("built again"))
    assert predict(problem, [3, 150], GradientFlow(0.5)).test_mse == pytest.approx(fresh.test_mse, rel=1e-9)


def test_a_path_is_rebuilt_for_an_optimiser_that_it_does_not_suit():
    problem, optimizer = mixture(30, 60), GradientDescent(0.2, momentum=0.8)
    predict(problem, 1000)
    fresh = predict(mixture(30, 60), [7, 90], optimizer)
    assert predict(problem, [7, 90], optimizer).test_mse == pytest.approx(fresh.test_mse, rel=1e-9)


class Ridge(Optimizer):
    """A gain with a pole at −1/t, which neither the decay nor the domain shows."""

    def __init__(self, left):
        self.left = left

    def decay(self, z, t):
        return 0 * z

    def gain(self, z, t):
        return t / (1 + t * z)

    def domain(self, t):
        return self.left, None


@pytest.mark.parametrize("left", [None, -1, 0.5])
@pytest.mark.parametrize(("n", "t"), [(15, 100), (30, 30), (60, 4)])
def test_a_wrong_domain_is_tightened(n, t, left):
    problem = GaussianMixture(np.outer([-2, 2], np.eye(60)[0]), [1, 1], [n, n])
    truth = predict(Isotropic(c=30 / n, snr=4), np.inf, GradientFlow(ridge=1 / t))
    assert predict(problem, t, Ridge(left)).test_mse == pytest.approx(truth.test_mse, rel=1e-10)


def test_a_long_step_without_a_domain_need_not_be_stable_beyond_the_spectrum():
    class Steps(Optimizer):
        discrete, rate = True, 0.125

        def decay(self, z, t):
            return (1 - z / 8) ** t

        def gain(self, z, t):
            return sum(self.decay(z, k) for k in range(t)) / 8

    problem = GaussianMixture(np.outer([-2, 2], np.eye(60)[0]), [1, 1], [15, 15], sigma2=1)
    truth = predict(Isotropic(c=2, snr=4, sigma2=1), 300, GradientDescent(0.125))
    assert predict(problem, 300, Steps()).test_mse == pytest.approx(truth.test_mse, rel=1e-10)


def test_dense_classes_keep_the_digits_of_a_variance_that_has_fallen_far():
    rng = np.random.default_rng(0)
    roots, means = rng.standard_normal((2, 70, 280)), rng.standard_normal((2, 70))
    covariances, t = roots @ roots.mT / 280, np.array([1e-2, 1, 100])
    # In units a thousand times smaller, the start is so much longer.
    curve = predict(GaussianMixture(1e3 * means, 1e6 * covariances, [140, 140], sigma2=70), t / 1e6)
    trained = predict(GaussianMixture(means, covariances, [140, 140]), np.inf)
    assert curve.test_variance[0].min() > 1e5
    assert curve.test_variance[-1] == pytest.approx(trained.test_variance[0], abs=1e-10)


def test_the_stable_rate_is_set_by_the_spike():
    mu = np.eye(10)[0] * 2
    problem = GaussianMixture([-mu, mu], [1, 1], [10, 10])  # Its spike is at 5.625.
    assert predict(problem, 500, GradientDescent(0.355)).test_mse == pytest.approx(
        predict(Isotropic(0.5, 4), 500, GradientDescent(0.355)).test_mse, rel=1e-9
    )
    with pytest.raises(ValueError, match=r"0\.3555"):
        predict(problem, 500, GradientDescent(0.356))


@pytest.mark.parametrize("make", [mixture, regression, features])
def test_best_stop_beats_a_grid_and_the_problem_still_pickles(make):
    problem = make(40, 44)
    stop, curve = (
        best_stop(problem),
        predict(pickle.loads(pickle.dumps(problem)), np.geomspace(0.01, 1000, 200)),
    )
    name = "test_mse" if curve.test_error is None else "test_error"
    assert getattr(curve, name).min() - 1e-3 < getattr(stop, name) <= getattr(curve, name).min() + 1e-9


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activation_kernels_are_the_means_that_they_claim(name):
    X = np.array([[0.6, 0.3], [-0.6, -0.3], [0.6, 0.3001], [0, 0], [-0.2, 1.1]])
    activation, kernel = ACTIVATIONS[name]
    draws = activation(X @ np.random.default_rng(0).standard_normal((2, 400_000)))
    with FLOAT64.active():
        assert kernel(geometry(X, X, FLOAT64)) == pytest.approx(draws @ draws.T / 400_000, abs=0.008)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_random_features_agree_across_precisions_with_a_repeated_row(name):
    X = np.random.default_rng(0).standard_normal((9, 4))[[0, 0, *range(1, 9)]] / 2
    problem = RandomFeatures(X[:6], np.arange(6) - 2, X[6:], X[6:, 0], 12, activation=name)
    rough, fine = predict(problem, [1, np.inf]), predict(problem, [1, np.inf], digits=16)
    for field, error in rough.numerical_error.items():
        assert np.all(abs(getattr(rough, field) - getattr(fine, field)) <= error + 1e-15)


@pytest.mark.parametrize(
    ("momentum", "share", "most"), [(0.9, 0.15, 125), (0.9, 0.98, 300), (0.99, 0.01, 350)]
)
def test_the_heavy_ball_needs_few_nodes(momentum, share, most):
    isotropic, mu, t = Isotropic(c=0.5, snr=4, sigma2=0.5), np.ones(4), [1, 30, 1000, 10**6]
    rate = share * GradientDescent(1, momentum=momentum).largest_rate(isotropic.top)
    problem, optimizer = (
        GaussianMixture([-mu, mu], [1, 1], [4, 4], sigma2=0.5),
        GradientDescent(rate, momentum=momentum),
    )
    curve, truth = predict(problem, t, optimizer), predict(isotropic, t, optimizer)
    assert curve.test_mse == pytest.approx(truth.test_mse, rel=1e-10)
    assert len(problem._built.newest_first()[0].rule.z) <= most


def test_too_many_nodes_are_refused_before_any_solve():
    with pytest.raises(AccuracyError, match="momentum"):
        predict(mixture(8, 16), 10**6, GradientDescent(0.3, momentum=0.999))
    with pytest.raises(AccuracyError, match="the limit for these classes is 500"):
        predict(mixture(8, 8), 1e40, digits=30)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: GaussianMixture(np.eye(3), [1, 1, 1], [5, 5, 5]), "labels are needed"),
        (lambda: GaussianMixture(np.eye(2), [1, 1], [5, 5], labels=[1, 2, 3]), "labels"),
        (lambda: GaussianMixture(np.eye(2), [1, 1], [5, 5], w0=[1, 2, 3]), "w0"),
        (lambda: GaussianMixture(np.eye(2), [1, 1], [5, 5], w0=[1, 2], sigma2=1), "either"),
        (lambda: Regression(np.eye(3), [1, 2], 10), "beta has 2"),
        (lambda: Regression(1, [1, 2], 10, noise=-1), "noise"),
        (lambda: Regression(1, [1, 2], 10, test_covariance=[[1, 2], [2, 1]]), "test_covariance"),
        (lambda: RandomFeatures(np.eye(3), [1, 2], np.eye(3), [1, 2, 3], 5), "y has 2"),
        (lambda: RandomFeatures(np.eye(2), [1, 2], np.eye(2), [1, 2], 5, activation="tanh"), "activation"),
        (lambda: simulate(regression(4, 8), 1, runs=2, rng=0, p=5), "own dimension"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def dense_pair(p):
    """Two covariances that do not commute. At p > 64 nothing can be mended with more digits."""
    return [scipy.linalg.toeplitz(0.7 ** np.arange(p)), np.linspace(0.2, 4, p)]


def test_long_parallel_means_cost_no_digits():
    mu, t = np.full(100, 1e3), [1, 100, np.inf]
    # The second covariance is the identity only up to rounding, which confines the work to float64.
    turn = np.linalg.qr(np.random.default_rng(0).standard_normal((100, 100)))[0]
    found = predict(GaussianMixture([-mu, mu], [1, turn @ turn.T], [100, 100], sigma2=0.1), t)
    np.testing.assert_allclose(found.test_mse, predict(Isotropic(0.5, 1e8, 0.1), t).test_mse, atol=1e-10)


@pytest.mark.parametrize("k", [2, 3])
def test_means_far_longer_than_dense_covariances_cost_no_digits(k):
    rng = np.random.default_rng(0)
    means, covariances = 1e4 * rng.standard_normal((k, 5)), [wave(5, r) for r in (0.5, -0.4, 0.1)[:k]]
    problem = GaussianMixture(means, covariances, [4] * k, labels=range(k), sigma2=1)
    found, truth = (predict(problem, 1e-9, threshold=0.5, digits=digits) for digits in (None, 25))
    miss = abs(found.test_variance - truth.test_variance)
    assert np.all(miss <= found.numerical_error["test_variance"])


def test_errors_cover_the_truth_for_uncentred_means():
    problem = GaussianMixture(np.eye(2, 8) + 1e5, dense_pair(8), [16, 17], w0=np.ones(8))
    rough = predict(problem, np.inf, GradientFlow(ridge=0.1), rtol=1e-6)
    fine = predict(problem, np.inf, GradientFlow(ridge=0.1), digits=20)
    for name, error in rough.numerical_error.items():
        assert np.all(abs(getattr(rough, name) - getattr(fine, name)) <= error)
        assert np.all(error < 1e-8)


def test_a_class_without_spread_does_not_blur_the_other():
    means, covariance = np.eye(2, 80), dense_pair(80)[0]
    values, vectors = np.linalg.eigh(covariance)
    found = predict(GaussianMixture(means, [covariance, 0], [30, 30]), np.inf)
    expected = predict(GaussianMixture(means @ vectors, [values, 0], [30, 30]), np.inf)
    assert found.test_mse == pytest.approx(expected.test_mse, abs=1e-10)


@pytest.mark.parametrize("counts", [(39, 40), (40, 40), (40, 41)])
def test_dense_classes_next_to_the_interpolation_threshold(counts):
    problem = GaussianMixture(np.eye(2, 80), dense_pair(80), counts)
    limit = predict(problem, np.inf).test_mse
    near = predict(problem, np.inf, GradientFlow(ridge=1e-24)).test_mse
    assert (limit == np.inf and near > 1e10) if sum(counts) == 80 else limit == pytest.approx(near, rel=1e-9)


@pytest.mark.parametrize("noise", [1e-9, 1e-14])
def test_any_noise_diverges_at_the_threshold(noise):
    assert predict(Regression(np.linspace(1, 2, 40), np.ones(40), 40, noise=noise), np.inf).test_mse == np.inf


@pytest.mark.parametrize("length", [1, 1e-7, 1e-12])
def test_a_noiseless_feature_is_learnt_in_the_end_however_small(length):
    mu = np.array([length, 0.3, 0.3])
    assert predict(GaussianMixture([-mu, mu], [[0, 1, 1]] * 2, [20, 20]), np.inf).test_mse < 1e-10


def test_an_interpolated_label_on_the_threshold_has_no_side():
    problem = GaussianMixture(np.eye(2, 80), dense_pair(80), [10, 10], labels=[0, 1])
    assert predict(problem, np.inf).train_error == pytest.approx(0.25, abs=1e-10)
    with pytest.raises(AccuracyError, match="Pass a threshold"):
        predict(problem, 1000)


def test_random_features_on_real_rows_stay_in_float64_at_late_times():
    X, digit = load_digits(return_X_y=True)
    X, y = X / 16, digit % 2 * 2 - 1
    problem = RandomFeatures(X[:600], y[:600], X[600:800], y[600:800], 1500)  # Too large for more digits.
    late, limit = predict(problem, [1e5, np.inf]).test_mse  # A contour, and an extrapolation.
    assert late == pytest.approx(limit, abs=2e-10)
