import math

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from contour import AccuracyError
from stieltjes import MarchenkoPastur, Mixture, SampleCovariance, fluctuations, functional, two_point
from stieltjes.population import products


@pytest.mark.parametrize("digits", [None, 30])
def test_two_point_keeps_the_term_that_a_product_of_equivalents_drops(digits):
    # E[S·B·S] = CBC + C·tr(BC)/n. Without the second term this would be 13.
    e, B = [0, 1, 1], np.array([[5, 1, 0], [0, 1, 0], [2, 0, 1]])
    found = two_point(lambda z: z, lambda z: z, SampleCovariance([1, 2, 3], "0.75"), B, e, e, digits=digits)
    assert abs(found.value - (13 + 5 * 10 / 4)) <= found.error


@settings(derandomize=True, deadline=None, max_examples=10)
@given(st.integers(0, 1000), st.sampled_from([3, 8, 30]))
def test_two_point_with_the_identity_is_a_single_functional(seed, n):
    rng = np.random.default_rng(seed)
    root, (a, b) = rng.standard_normal((6, 4)), rng.standard_normal((2, 6))
    law = Mixture([root @ root.T / 4, rng.uniform(0, 2, 6)], [n, 3], means=rng.standard_normal((2, 6)))
    for form in ([], [a, b]):
        double = two_point(np.log1p, lambda z: 1 / (2 + z), law, np.ones(6), *form, rtol=1e-10)
        single = functional(lambda z: np.log1p(z) / (2 + z), law, *form)
        assert abs(double.value - single.value) <= double.error + single.error


def test_two_point_takes_complex_and_stacked_functions():
    t, law = np.array([[0.5], [1], [2]]), MarchenkoPastur(2)
    found = two_point(lambda z: np.exp(1j * t * z), lambda z: np.exp(-t[:2] * z), law, np.eye(3))
    truth = functional(lambda z: np.exp((1j * t[:, None] - t[:2]) * z), law)
    assert found.value.shape == (3, 2)
    assert np.all(abs(found.value - truth.value) <= found.error + truth.error)


@pytest.mark.parametrize("digits", [None, 30])
@pytest.mark.parametrize("c", ["1e-6", "0.5", "0.9"])
def test_log_determinant_has_the_fluctuations_of_bai_and_silverstein(c, digits):
    found = fluctuations(np.log, MarchenkoPastur(c), digits=digits)
    with mpmath.workdps(60):
        truth = mpmath.log(1 - mpmath.mpf(c))
        assert abs(found.mean.value - truth / 2) <= found.mean.error
        assert abs(found.variance.value + 2 * truth) <= found.variance.error


def test_the_trace_has_no_bias():
    found = fluctuations(lambda z: z, SampleCovariance([1, 3], 2))
    assert abs(found.mean.value) <= found.mean.error < 1e-50
    assert found.variance.value == pytest.approx(2 * 2 * 5, rel=1e-12)


def test_fluctuations_of_a_general_population_meet_simulation():
    law, p, runs, rng = SampleCovariance([0, 1, 5], 1.5), 30, 3000, np.random.default_rng(0)
    draws = np.log1p(np.linalg.eigvalsh([law.sample(p, rng) for _ in range(runs)])).sum(axis=1)
    found = fluctuations(np.log1p, law)
    mean, variance = found.mean.value, found.variance.value
    assert draws.mean() - p * functional(np.log1p, law).value == pytest.approx(
        mean, abs=4 * (variance / runs) ** 0.5
    )
    assert draws.var() == pytest.approx(variance, rel=4 * (2 / runs) ** 0.5)
    assert abs(mean) > 8 * (variance / runs) ** 0.5


def test_what_has_no_meaning_is_refused():
    with pytest.raises(TypeError, match="law must be"):
        fluctuations(np.exp, Mixture([1, 2], [5, 5], p=4))
    with pytest.raises(ValueError, match="real"):
        fluctuations(lambda z: np.exp(1j * z), MarchenkoPastur(0.5))
    with pytest.raises(ValueError, match="B must"):
        two_point(np.exp, np.exp, SampleCovariance([1, 2], 0.5), np.eye(3))


def test_log_determinant_fluctuations_next_to_a_hard_edge():
    # For any population, the mean is log(1 − c)/2 and the variance is −2·log(1 − c).
    found = fluctuations(np.log, SampleCovariance([1, 3], "0.999999"), rtol=1e-11)
    assert abs(found.mean.value - np.log(1e-6) / 2) <= found.mean.error
    assert abs(found.variance.value + 2 * np.log(1e-6)) <= found.variance.error


def test_fluctuations_over_eight_decades_take_one_contour_in_float64(monkeypatch):
    law, fits, fitted = SampleCovariance(np.geomspace(1e-4, 1e4, 30), 1.03), [], products.fitted
    monkeypatch.setattr(products, "fitted", lambda *given: fits.append(given) or fitted(*given))
    found = fluctuations(np.log1p, law)
    assert len(fits) == 1
    truth = fluctuations(np.log1p, law, digits=16)
    assert abs(found.mean.value - truth.mean.value) <= found.mean.error
    assert abs(found.variance.value - truth.variance.value) <= found.variance.error


@pytest.mark.parametrize("f", [abs, math.erf])
def test_only_a_call_with_another_method_advises_it(f):
    law = SampleCovariance([1, 2], 0.5)
    with pytest.raises(AccuracyError, match='Use method="residues"'):
        functional(f, law, method="contour")
    with pytest.raises(AccuracyError, match="contour") as caught:
        two_point(f, np.exp, law, [1, 2])
    assert "method=" not in str(caught.value)
