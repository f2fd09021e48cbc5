"""Sparse and implicit `Empirical`, against known spectra. GRID is too large to be made dense."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.fft import dstn
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from contour import AccuracyError
from stieltjes import MarchenkoPastur, functional
from stieltjes.laws.empirical import Empirical

N = 50
P = N * N
LINE = sparse.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(N, N))
GRID = sparse.kronsum(LINE, LINE).tocsr()
WAVES = 4 * np.sin(np.arange(1, N + 1) * np.pi / (2 * N + 2)) ** 2
SPECTRUM = np.add.outer(WAVES, WAVES).ravel()
a, b = np.random.default_rng(0).standard_normal((2, P)) + 0.5
KINDS = pytest.mark.parametrize("kind", [sparse.csr_array, aslinearoperator])


def weights(a, b):
    """The masses of aᵀf(GRID)b, whose eigenvectors are the sine transform's."""
    return np.prod([dstn(v.reshape(N, N), 1, norm="ortho").ravel() for v in (a, b)], axis=0)


def assert_right(found, exact, rtol=1e-12):
    assert np.all(abs(found.value - exact) <= found.error)
    assert np.all(found.error <= 1.01 * rtol * abs(exact))


class Counted(LinearOperator):
    def __init__(self, matrix):
        super().__init__(float, matrix.shape)
        self.matrix, self.products = matrix, 0

    def _matvec(self, v):
        self.products += 1
        return self.matrix @ v


@KINDS
@pytest.mark.parametrize("right", [a, b])
@pytest.mark.parametrize(
    ("f", "rtol"),
    [
        (lambda z: np.exp(-np.linspace(0, 10, 7)[:, None] * z), 1e-12),
        (lambda z: np.exp(5j * z), 1e-12),
        (lambda z: np.exp(20 * z), 1e-10),
        (np.sqrt, 1e-11),
        (np.log, 1e-10),
        (lambda z: 1 / z, 1e-10),
        (lambda z: 1 / z, 1e-3),
        (lambda z: abs(z - 3), 1e-4),
        (lambda z: np.exp(-3e4 * z), 1e-8),  # Every node of an early rule underflows.
    ],
)
def test_the_error_covers_the_truth(f, rtol, right, kind):
    assert_right(
        functional(f, Empirical(kind(GRID)), a, right, rtol=rtol), f(SPECTRUM) @ weights(a, right), rtol
    )


@KINDS
def test_an_indefinite_matrix_has_an_inverse_and_a_projector(kind):
    x = np.concatenate([np.linspace(-2, -0.3, P // 2), np.linspace(0.3, 2, P // 2)])
    law, ones = Empirical(kind(sparse.diags_array(x))), np.ones(P)
    assert_right(functional(lambda z: 1 / z, law, a, b, rtol=1e-9), a / x @ b, 1e-9)
    assert_right(functional(np.log, law, ones, over=(0, np.inf), rtol=1e-10), np.log(x[x > 0]).sum(), 1e-10)
    z = np.array([0, 0.1, 1 + 0.1j, -5])
    assert law.resolvent(z, a, b, rtol=1e-9) == pytest.approx(1 / (x - z[:, None]) @ (a * b), rel=1e-9)


@KINDS
def test_nearly_orthogonal_vectors_keep_their_digits(kind):
    u, v = a - 0.5, b - 0.5
    assert_right(
        functional(lambda z: np.exp(-z), Empirical(kind(GRID)), u, v), np.exp(-SPECTRUM) @ weights(u, v)
    )


def test_sites_too_far_apart_are_not_said_to_be_unconnected():
    with pytest.raises(AccuracyError, match="atol"):
        functional(
            np.exp, Empirical(sparse.eye_array(P, k=1) + sparse.eye_array(P, k=-1)), *np.eye(P)[[0, 110]]
        )


def test_the_contour_route_takes_the_same_rule():
    found = functional(np.exp, Empirical(GRID), a, b, method="contour", rtol=1e-10)
    assert found.path is not None
    assert_right(found, np.exp(SPECTRUM) @ weights(a, b), 1e-10)


def test_an_outlier_that_the_vector_barely_touches_is_found():
    x, v = np.append(np.linspace(0, 1, P - 1), 1.01), np.append(np.ones(P - 1), 1e-6)
    found = functional(lambda z: np.exp(4000 * (z - 1)), Empirical(sparse.diags_array(x)), v, rtol=1e-6)
    assert_right(found, np.exp(4000 * (x - 1)) @ v**2, 1e-6)


def test_one_krylov_space_serves_every_function_and_node():
    law = Empirical(A := Counted(GRID))
    functional(lambda z: np.exp(-np.linspace(0, 10, 200)[:, None] * z), law, a)
    assert (products := A.products) < 70
    functional(np.cos, law, a)
    law.resolvent(np.linspace(-9, -2, 100) + 1j, a)
    assert A.products == products


@KINDS
def test_breakdown_is_an_exact_answer(kind):
    assert_right(functional(np.exp, Empirical(kind(sparse.eye_array(P))), a, b), np.e * (a @ b))
    assert functional(np.exp, Empirical(kind(0 * GRID)), a).value == pytest.approx(a @ a, rel=1e-14)
    law, mode = Empirical(kind(GRID)), dstn(np.eye(1, P, 777).reshape(N, N), 1, norm="ortho").ravel()
    assert_right(functional(np.exp, law, mode), np.exp(SPECTRUM[777]))
    assert_right(functional(np.exp, law, a, mode, rtol=1e-9), np.exp(SPECTRUM[777]) * (a @ mode), 1e-9)
    assert_right(functional(np.exp, law, a, -2 * a), -2 * np.exp(SPECTRUM) @ weights(a, a))
    nothing = functional(np.log, law, a, np.zeros(P))
    assert nothing.value == nothing.error == 0


def test_an_operator_may_return_its_argument():
    law = Empirical(LinearOperator((P, P), matvec=lambda v: v, dtype=float))
    assert_right(functional(np.exp, law, a), np.e * (a @ a))


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 10**6), st.floats(0, 5), st.sampled_from([1e-2, 1e-5, 1e-8]), st.booleans())
def test_random_spectra_are_right_at_any_tolerance(seed, decades, rtol, implicit):
    x, v = 10 ** (decades * np.random.default_rng(seed).random(P) ** 3), np.roll(a, seed) ** 5
    law = Empirical((aslinearoperator if implicit else sparse.csr_array)(sparse.diags_array(x)))
    assert_right(functional(lambda z: z**-0.5, law, v, rtol=rtol), x**-0.5 @ v**2, rtol)


def test_what_cannot_be_had_is_an_error(monkeypatch):
    monkeypatch.setattr("stieltjes.laws.lanczos.STEPS", (32, 64))
    law = Empirical(GRID)
    with pytest.raises(AccuracyError, match="Lanczos has not converged") as caught:
        functional(lambda z: 1.0 * (z > 3), law, a)
    assert abs(caught.value.result.value - weights(a, a)[SPECTRUM > 3].sum()) <= caught.value.result.error
    with pytest.raises(AccuracyError, match="float64"):
        functional(np.exp, law, a, digits=30)
    for call in (law.atoms, lambda: law.cdf(1), lambda: law.stieltjes(1j), lambda: functional(np.exp, law)):
        with pytest.raises(TypeError, match="probes="):
            call()


def test_a_float32_operator_gives_no_false_digits():
    single = GRID.astype(np.float32)
    law = Empirical(LinearOperator((P, P), matvec=lambda v: single @ v.astype(np.float32), dtype=np.float32))
    assert_right(functional(np.exp, law, a, rtol=1e-4), np.exp(SPECTRUM) @ weights(a, a), 1e-4)
    with pytest.raises(AccuracyError):
        functional(np.exp, law, a)


@KINDS
def test_a_small_one_has_all_that_a_dense_one_has(kind):
    law = Empirical(kind(LINE))
    assert_right(functional(np.log, law), np.log(N + 1) / N)  # The determinant is N + 1.
    assert [x for x, _ in law.atoms()] == pytest.approx(WAVES, rel=1e-12)
    assert functional(abs, law, a[:N]).value == pytest.approx(a[:N] @ LINE @ a[:N], rel=1e-12)


@pytest.mark.parametrize("B", [None, SPECTRUM, sparse.triu(GRID), aslinearoperator(GRID)])
def test_a_stochastic_trace_lies_within_its_standard_error(B):
    options = {"trace": B, "probes": 20, "rtol": 1e-8}
    found = functional(lambda z: np.array([z, z * z]), Empirical(GRID), rng=0, **options)
    matrix = (
        sparse.eye_array(P) if B is None else sparse.diags_array(B) if B is SPECTRUM else getattr(B, "A", B)
    )
    exact = np.array([(matrix @ GRID).trace(), (matrix @ GRID @ GRID).trace()]) / P
    assert np.all(abs(found.value - exact) < 4 * found.standard_error)
    assert np.all(found.error < 1e-4 * found.standard_error)
    assert functional(lambda z: z, Empirical(GRID), rng=0, **options).value == pytest.approx(found.value[0])


def test_the_standard_error_is_hutchinsons():
    # For random signs, the variance of vᵀAv is twice the sum of the squares off the diagonal.
    found = functional(lambda z: z, Empirical(LINE.toarray()), probes=400, rng=1)
    assert found.standard_error == pytest.approx(np.sqrt(4 * (N - 1) / 400) / N, rel=0.15)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Empirical(sparse.triu(GRID)), ValueError, "symmetric"),
        (lambda: Empirical(aslinearoperator(sparse.triu(GRID))), ValueError, "symmetric"),
        (lambda: Empirical(GRID[:5]), ValueError, "square"),
        (lambda: Empirical(GRID * np.nan), ValueError, "NaN"),
        (lambda: Empirical(aslinearoperator(GRID * np.nan)), ValueError, "NaN"),
        (lambda: Empirical(GRID * 1j), TypeError, "real"),
        (lambda: Empirical(aslinearoperator(GRID * 1j)), TypeError, "real"),
        (lambda: functional(np.exp, Empirical(GRID), a[:5]), ValueError, "dimension"),
        (lambda: functional(np.exp, Empirical(GRID), probes=1), ValueError, "probes"),
        (lambda: functional(np.exp, Empirical(GRID), rng=1), TypeError, "probes"),
        (lambda: functional(np.exp, Empirical(GRID), probes=5, rng="x"), TypeError, "rng"),
        (lambda: functional(np.exp, Empirical(GRID), trace=LINE, probes=5), ValueError, "dimension"),
        (lambda: functional(np.exp, Empirical(GRID), a, probes=5), TypeError, "trace"),
        (lambda: functional(np.exp, MarchenkoPastur(1), probes=5), TypeError, "Empirical"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
