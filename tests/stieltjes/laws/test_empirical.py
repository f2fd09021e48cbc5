"""Dense `Empirical`, against mpmath's eigensolver and matrices whose spectrum is known exactly."""

import pickle
from fractions import Fraction

import mpmath
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.linalg import hadamard, hilbert

from contour import AccuracyError
from stieltjes import MarchenkoPastur, functional, two_point
from stieltjes.laws.empirical import Empirical

RNG = np.random.default_rng(0)
X, B, (a, b) = RNG.standard_normal((8, 4)), RNG.standard_normal((8, 8)), RNG.standard_normal((2, 8))
PAIRED = np.linalg.qr(B)[0] * [1, 1, 1 + 1e-12, 1 + 3e-8, 1 + 3e-7, 2, 2, -1] @ np.linalg.qr(B)[0].T
MATRICES = {
    "indefinite": B + B.T,
    "singular": X @ X.T,
    "graded": hilbert(8),
    "clustered": (PAIRED + PAIRED.T) / 2,
    "repeated": np.ones((8, 8)) + np.eye(8),
    "diagonal": np.diag([3.0, 0, 1, 0, 3, -2, 1e-30, 5]),
    "fractions": np.array([[Fraction(1, i + j + 1) for i in range(8)] for j in range(8)]),
}


def precise(x):
    return np.frompyfunc(mpmath.mpmathify, 1, 1)(x)


def applied(f, A):
    """f(A) by mpmath's eigensolver, at the current precision."""
    values, vectors = (np.array(part.tolist()) for part in mpmath.eigsy(mpmath.matrix(precise(A).tolist())))
    return vectors * [f(x) for x in values[:, 0]] @ vectors.T


def assert_right(found, exact, digits=None):
    assert abs(found.value - exact) <= found.error <= abs(exact) * 1.01 * mpmath.mpf(10) ** -(digits or 12)


def rotated(values):
    """A dense matrix with exactly these dyadic eigenvalues, and its eigenvectors times √p."""
    H = hadamard(len(values)).astype(float)
    return H * values @ H / len(values), H


@pytest.mark.parametrize("digits", [None, 40])
@pytest.mark.parametrize("name", MATRICES)
def test_every_form_is_right_and_its_error_covers_the_truth(name, digits):
    A, law = MATRICES[name], Empirical(MATRICES[name])
    with mpmath.workdps(80):
        F, G, C, u, v = applied(mpmath.exp, A), applied(mpmath.cos, A), precise(B), precise(a), precise(b)
        for found, exact in [
            (functional(np.exp, law, digits=digits), F.trace() / 8),
            (functional(np.exp, law, a, digits=digits), u @ F @ u),
            (functional(np.exp, law, a, b, digits=digits), u @ F @ v),
            (functional(np.exp, law, a, b, method="contour", digits=digits), u @ F @ v),
            (functional(np.exp, law, trace=B, digits=digits), (C @ F).trace() / 8),
            (functional(np.exp, law, trace=a, digits=digits), u @ F.diagonal() / 8),
            (two_point(np.exp, np.cos, law, B, a, b, digits=digits), u @ F @ C @ G @ v),
            (two_point(np.exp, np.cos, law, a, a, b, digits=digits), u @ F * u @ G @ v),
            (two_point(np.exp, np.cos, law, B, digits=digits), (F @ C @ G).trace() / 8),
        ]:
            assert_right(found, exact, digits)
        exact = u @ applied(lambda x: 1 / (x - mpmath.mpc(1, 2**-20)), A) @ v
        assert abs(law.resolvent(1 + 2**-20 * 1j, a, b, digits=digits) / exact - 1) < 10.0 ** -(digits or 12)


def test_two_point_has_the_axes_of_f_and_then_of_g():
    A = MATRICES["indefinite"]
    found = two_point(lambda z: np.array([z, z * z]), lambda z: np.array([z**0, z, z]), Empirical(A), B, a, b)
    assert found.value.shape == (2, 3)
    assert found.value[1, 0] == pytest.approx(a @ A @ A @ B @ b, rel=1e-12)


def test_small_eigenvalues_keep_their_digits():
    with mpmath.workdps(80):
        exact = mpmath.log(mpmath.det(mpmath.matrix(hilbert(12).tolist()))) / 12  # The condition is 1e16.
        assert_right(functional(np.log, Empirical(hilbert(12))), exact)


def test_a_matrix_too_large_for_multiprecision_still_beats_lapack():
    values = np.append(2.0 ** -np.arange(21), np.arange(1, 492) / 128)
    A, H = rotated(values)
    law, (u, v) = Empirical(A), np.random.default_rng(1).integers(-99, 99, (2, 512))
    with mpmath.workdps(40):
        x, weights = precise(values), (H @ u) * (H @ v) / 512
        assert_right(functional(lambda z: 1 / z, law), sum(1 / x) / 512)
        assert_right(functional(lambda z: 1 / z, law, u), (H @ u) ** 2 @ (1 / x) / 512)
        assert_right(functional(np.sqrt, law, u, v), weights @ x**0.5)
        assert_right(two_point(np.square, np.square, law, np.ones(512), u, v), weights @ x**4)
    with pytest.raises(AccuracyError, match="too large"):
        functional(np.exp, law, digits=40)


def test_an_entry_that_cancels_to_1e_minus_40_is_right():
    path = np.eye(35, k=1) + np.eye(35, k=-1)
    with mpmath.workdps(90):
        angles = [mpmath.pi * k / 36 for k in range(1, 36)]
        exact = sum(mpmath.sin(t) * mpmath.sin(35 * t) * mpmath.exp(2 * mpmath.cos(t)) for t in angles) / 18
        assert_right(functional(np.exp, Empirical(path), *np.eye(35)[[0, -1]]), exact)


@pytest.mark.parametrize("times", [1, 600])
def test_cancellation_within_f_at_null_eigenvalues_is_seen(times):
    A, t = MATRICES["singular"], np.linspace(1, 2, times)[:, None]
    found = functional(lambda z: (1 - np.exp(-t * z)) / z, Empirical(A))
    with mpmath.workdps(60):
        assert abs(found.value[0] - applied(lambda x: -mpmath.expm1(-x) / x, A).trace() / 8) <= found.error[0]
    assert found.error[0] < 1e-12


def test_an_exact_null_space_is_an_atom_at_zero():
    law = Empirical(np.ones((4, 4)))
    assert law.atoms() == [(0, 0.75), (4, 0.25)]
    assert functional(np.sqrt, law).value == pytest.approx(0.5, rel=1e-12)
    assert functional(np.log, law, over=(1e-9, np.inf)).value == pytest.approx(np.log(4) / 4, rel=1e-12)
    with pytest.raises(AccuracyError, match="over="):
        functional(np.log, law)
    with pytest.raises(ValueError, match="gaps"):
        functional(np.log, law, over=(0, 5))
    with pytest.raises(ValueError, match="z must avoid"):
        law.stieltjes(4)


@pytest.mark.parametrize("digits", [None, 30])
def test_the_distribution_counts_eigenvalues(digits):
    law = Empirical(rotated(np.array([-1, 0, 0, 2, 2, 2, 3, 7]))[0])
    assert law.cdf([-np.inf, -1, 0, 1.9, 2, 7], digits=digits).tolist() == [0, 1 / 8, 3 / 8, 3 / 8, 6 / 8, 1]
    assert law.ppf([0, 1 / 8, 0.126, 3 / 4, 0.76, 1], digits=digits).astype(float).tolist() == [
        -1,
        -1,
        0,
        2,
        3,
        7,
    ]
    assert law.support() == law.spikes() == []
    assert Empirical(np.diag(np.arange(10))).ppf([0.1, 0.3, 0.7]).tolist() == [0, 2, 6]
    with pytest.raises(TypeError, match="no density"):
        law.pdf(1)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(arrays(int, (5, 5), elements=st.integers(-3, 3)), st.sampled_from([2.0**-300, 1, 2.0**300]))
def test_moments_of_integer_matrices_are_exact_in_any_units(M, unit):
    A = M + M.T
    found = functional(lambda z: (z / unit) ** 3, Empirical(A * unit), M[0], M[1], atol=1e-20)
    assert abs(found.value - M[0] @ A @ A @ A @ M[1]) <= found.error


def test_a_sample_meets_its_law():
    law = MarchenkoPastur(2)
    sample = Empirical(law.sample(400, rng=0))
    assert sample.stieltjes(-1) == pytest.approx(law.stieltjes(-1), abs=2 / 400)
    assert sample.cdf(1e-9) == 0.5
    assert sample.ppf(0.75) == pytest.approx(law.ppf(0.75), rel=0.05)
    assert sum(mass for _, mass in sample.atoms()) == pytest.approx(1)


def test_one_decomposition_serves_every_call(monkeypatch):
    law = Empirical(MATRICES["indefinite"])
    functional(np.exp, law, b)
    monkeypatch.setattr(np.linalg, "eigh", None)
    monkeypatch.setattr(np.linalg, "eigvalsh", None)
    assert functional(np.exp, law).value > 0
    assert functional(np.cosh, law, a).value > law.cdf(0) > 0


def test_inputs_are_copied_and_laws_pickle():
    A = np.array([[2.0, 1], [1, 2]])
    laws = [Empirical(x) for x in (A, A.astype(int), A.astype(np.float32), A.tolist(), pd.DataFrame(A))]
    A[0, 0] = laws[0].sample()[1, 1] = 9
    for law in laws:
        functional(np.exp, law, digits=20)
        assert pickle.loads(pickle.dumps(law)).atoms() == [(1, 0.5), (3, 0.5)]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Empirical(B), ValueError, "symmetric"),
        (lambda: Empirical(X), ValueError, "square"),
        (lambda: Empirical([[np.nan]]), ValueError, "NaN"),
        (lambda: Empirical([[1j]]), TypeError, "real"),
        (lambda: functional(np.exp, Empirical(np.eye(2)), a), ValueError, "dimension"),
        (lambda: Empirical(np.eye(2)).sample(3), ValueError, "dimension"),
        (lambda: Empirical(np.eye(2)).ppf(2), ValueError, "q must"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_root_of_a_computed_singular_covariance_is_the_nuclear_norm():
    X = np.random.default_rng(0).standard_normal((30, 10))
    truth = np.linalg.svd(X, compute_uv=False).sum() / 30
    assert functional(np.sqrt, Empirical(X @ X.T)).value == pytest.approx(truth, rel=1e-12)
    with pytest.raises(AccuracyError, match="not finite"):
        functional(np.sqrt, Empirical(X @ X.T - 1e-9 * np.eye(30)))


def test_well_conditioned_calls_need_no_refinement(monkeypatch):
    monkeypatch.setattr("stieltjes.matrices.spectra.decompose", None)
    x, u = np.arange(64, 128) / 64, np.arange(64.0) % 7
    A, H = rotated(x)
    law, weights = Empirical(A), (H @ u) ** 2 / 64
    assert law.cdf([-np.inf, 1.01, np.inf]).tolist() == [0, 1 / 64, 1]
    assert law.stieltjes(-1) == pytest.approx(np.mean(1 / (x + 1)), rel=1e-12)
    assert law.resolvent(1j, u) == pytest.approx(weights @ (1 / (x - 1j)), rel=1e-12)
    assert_right(functional(np.square, law, u), weights @ x**2)


@pytest.mark.parametrize("method", ["residues", "contour"])
def test_mass_that_lapack_moves_between_eigenvalues_is_in_the_error(method):
    A, H = rotated(np.arange(16.0))
    u = H[0] + 2.0**-30 * H[15]  # LAPACK gets the second mass to seven digits, and f makes it count.
    found = functional(lambda z: z**16, Empirical(A), u, method=method, rtol=1e-8)
    assert abs(found.value - 15**16 / 2**56) <= found.error


def test_the_side_of_an_end_of_the_range_is_not_left_to_lapack():
    A = rotated(np.arange(16.0))[0]
    for k in range(1, 15):
        for end, above in ((k * (1 - 2.0**-52), 16 - k), (k * (1 + 2.0**-52), 15 - k)):
            assert functional(lambda z: z**0, Empirical(A), over=(end, 99)).value == above / 16


def test_small_eigenvalues_are_refined_for_a_function_limited_to_float64():
    A = np.array([[1, 1], [1, 1 + 2.0**-16]])  # The trace of its inverse is its own over its determinant.
    found = functional(lambda z: 1 / float(z), Empirical(A))
    assert found.value == pytest.approx(2**16 + 0.5, rel=1e-12)


@pytest.mark.parametrize("digits", [None, 20])
@pytest.mark.parametrize("column", range(1, 8))
def test_a_form_between_two_rounded_eigenvectors_is_right(column, digits):
    A = MATRICES["indefinite"]
    u, v = np.linalg.eigh(A)[1].T[[0, column]]
    found = functional(np.exp, Empirical(A), u, v, digits=digits)
    with mpmath.workdps(80):
        assert_right(found, precise(u) @ applied(mpmath.exp, A) @ precise(v), digits)
