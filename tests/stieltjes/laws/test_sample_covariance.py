import pickle
from fractions import Fraction

import mpmath
import numpy as np
import pandas as pd
import pytest
import scipy.linalg
from hypothesis import given, settings
from hypothesis import strategies as st

from contour import AccuracyError
from contour.numerics.arithmetic import FLOAT64
from stieltjes import MarchenkoPastur, SampleCovariance, functional

quick = settings(derandomize=True, deadline=None, max_examples=25)
populations = st.lists(st.floats(-3, 3).map(lambda x: 10**x) | st.just(0.0), min_size=1, max_size=6).filter(
    any
)
ratios = st.sampled_from([1e-4, 0.01, 0.1, 0.5, 0.97, 1, 1.03, 2, 50])
precisions = pytest.mark.parametrize("digits", [None, 30])


def cleared(population, c, z):
    """The coefficients of z = −1/u + c·E[t/(1 + tu)], as a polynomial in the companion transform u."""
    polynomial = np.polynomial.Polynomial
    factors = [polynomial(np.array([1, t], dtype=object)) for t in population]
    total = polynomial(np.array([1, z], dtype=object)) * np.prod(factors)
    for i, t in enumerate(population):
        total -= polynomial(np.array([0, c * t / len(population)], dtype=object)) * np.prod(
            factors[:i] + factors[i + 1 :]
        )
    return total.coef


def test_three_eigenvalues_meet_values_from_the_roots_of_their_quartic():
    law = SampleCovariance([1, 3, 7], 0.1)
    assert law.stieltjes([-1, 12]) == pytest.approx([0.30494841, -0.14245189], abs=5e-9)
    assert np.isrealobj(law.stieltjes([-1, 12]))
    assert len(law.support()) == 3


@precisions
@pytest.mark.parametrize("x", ["0.61", "1", "2.5", "9.98"])
def test_density_is_the_complex_root_of_the_polynomial(x, digits):
    with mpmath.workdps(50):
        c, point = mpmath.mpf("0.1"), mpmath.mpf(x if digits else float(x))
        coefficients = cleared([1, 3, 7], c, point)
        companion = mpmath.matrix(
            np.vstack([-coefficients[-2::-1] / coefficients[-1], np.eye(3, 4)]).tolist()
        )
        truth = max(root.imag for root in mpmath.eig(companion, right=False)) / (c * mpmath.pi)
        found = SampleCovariance([1, 3, 7], "0.1").pdf(x if digits else float(x), digits=digits)
        assert abs(found / truth - 1) < 10.0 ** -(digits or 12)


@precisions
@pytest.mark.parametrize("c", ["1e-8", "0.3", "0.999999", "1", "1.000001", "40"])
def test_one_eigenvalue_is_marchenko_pastur(c, digits):
    ours, closed, tolerance = SampleCovariance([3], c), MarchenkoPastur(c, 3), 10.0 ** -(digits or 12)
    z = [-1e-9, 2 + 1e-9j, 3 - 1j, 1e9]
    for name, arguments in (("support", []), ("atoms", []), ("stieltjes", [z]), ("cdf", [[3, 100]])):
        a, b = (np.ravel(getattr(law, name)(*arguments, digits=digits)) for law in (ours, closed))
        assert len(a) == len(b)
        assert all(abs(a - b) <= 2 * tolerance * abs(b))


@pytest.mark.parametrize(
    ("c", "components"), [("0.156249", 2), ("0.156251", 1), ("0.15624999999999", 2), ("0.15625", 1)]
)
def test_a_gap_is_found_however_narrow(c, components):
    # Two eigenvalues merge at c = (t₂ − t₁)²/((w₁t₁²)^⅓ + (w₂t₂²)^⅓)³, which is 5/32 here.
    law = SampleCovariance([1, 2], c, weights=[4, 1])
    assert len(law.support()) == components


@quick
@given(populations, ratios, st.sampled_from(["contour", "residues"]))
def test_error_covers_the_known_third_moment(population, c, method):
    m1, m2, m3 = (sum(Fraction(t) ** k for t in population) / len(population) for k in (1, 2, 3))
    truth = m3 + 3 * Fraction(c) * m1 * m2 + Fraction(c) ** 2 * m1**3
    found = functional(lambda z: z**3, SampleCovariance(population, c), method=method)
    assert abs(Fraction(found.value) - truth) <= found.error <= 1e-12 * truth


@quick
@given(populations, ratios, st.sampled_from([1e-8, 1e8]))
def test_units_do_not_matter(population, c, unit):
    plain, scaled = (
        SampleCovariance(population, c),
        SampleCovariance([Fraction(t) * Fraction(unit) for t in population], c),
    )
    assert np.array(scaled.support()) == pytest.approx(np.array(plain.support()) * unit, rel=2e-12, abs=0)
    x = np.mean(plain.support(), axis=1)
    assert scaled.pdf(x * unit) * unit == pytest.approx(plain.pdf(x), rel=1e-9)
    assert functional(lambda z: np.log1p(z / unit), scaled).value == pytest.approx(
        functional(np.log1p, plain).value, rel=2e-12
    )


@quick
@given(populations, ratios, st.floats(-4, 4), st.floats(-12, 2))
def test_every_node_is_on_the_stieltjes_branch(population, c, position, height):
    z = complex(10**position, 10 ** (position + height))
    m = SampleCovariance(population, c).stieltjes([z, z.conjugate()], rtol=1e-9)
    assert m[0].imag > -1e-9 * abs(m[0])
    assert (z * m[0]).imag > -1e-9 * abs(z * m[0])
    assert m[1] == m[0].conjugate()


@pytest.mark.parametrize(
    ("population", "c", "mass"), [([0, 1], 0.5, 0.5), ([0, 1], 2, 0.5), ([0, 1], 4, 0.75), ([0, 0], 1, 1)]
)
def test_mass_at_zero_is_the_larger_deficiency(population, c, mass):
    law = SampleCovariance(population, c)
    assert law.atoms() == [(0, mass)]
    assert functional(np.cos, law).value == pytest.approx(
        functional(np.cos, law, method="residues").value, rel=2e-12
    )


def test_each_bulk_holds_the_weight_of_its_eigenvalue():
    law = SampleCovariance([1, 30, 1000], 0.05, weights=[5, 3, 2])
    for method in ("contour", "residues"):
        assert functional(lambda z: 1 + 0 * z, law, over=(5, 200), method=method).value == pytest.approx(
            0.3, rel=1e-12
        )
    assert law.cdf([5, 200]) == pytest.approx([0.5, 0.8], rel=1e-12)
    assert law.cdf(law.ppf([0.1, 0.6, 0.99])) == pytest.approx([0.1, 0.6, 0.99], rel=1e-11)


def test_pseudo_log_determinant_matches_a_sampled_matrix():
    law = SampleCovariance(np.linspace(1, 4, 400), 2)
    sampled = np.log(np.linalg.eigvalsh(law.sample(rng=0))[200:]).sum() / 400
    assert functional(np.log, law, over=(1e-3, np.inf)).value == pytest.approx(sampled, abs=4 / 400)


def test_log_determinant_of_a_large_population_has_its_closed_form():
    population, c = np.linspace(0.1, 9, 100_000), 0.4
    truth = np.log(population).mean() - 1 + (c - 1) / c * np.log1p(-c)
    assert functional(np.log, SampleCovariance(population, c)).value == pytest.approx(truth, rel=1e-12)


@precisions
def test_matrix_population_rotates_its_forms(digits):
    matrix, (a, b) = scipy.linalg.toeplitz([4, 2, 1, 0, 0]), np.array([[1, 0, 2, 0, 1], [0, 1, 1, 3, 0]])
    law, square = SampleCovariance(matrix, "0.5"), matrix @ matrix + 2 * matrix  # E S² = C² + c·(tr C/p)·C
    for found, truth in (
        (functional(lambda z: z * z, law, a, b, digits=digits), a @ square @ b),
        (functional(lambda z: z * z, law, trace=5 * np.outer(a, b), digits=digits), a @ square @ b),
    ):
        assert abs(found.value - int(truth)) <= found.error


def test_a_form_at_a_hard_edge_finds_its_atom():
    law, a = SampleCovariance([0, 0, 1, 3], 2), [1, 2, 1, 1]
    assert functional(np.sqrt, law, a).value == pytest.approx(
        functional(np.sqrt, law, [0, 0, 1, 1]).value, rel=2e-12
    )
    assert functional(np.exp, law, a, method="residues").value == pytest.approx(
        functional(np.exp, law, a).value, rel=2e-12
    )


def test_usual_containers_just_work():
    data = np.random.default_rng(0).integers(-5, 5, (12, 30))
    singular = np.cov(data.T)
    truth = functional(np.log1p, SampleCovariance(singular, 0.5)).value
    for given_as in (
        singular.tolist(),
        pd.DataFrame(singular),
        singular.astype(np.float32),
        np.linalg.eigvalsh(singular),
    ):
        assert functional(np.log1p, SampleCovariance(given_as, 0.5)).value == pytest.approx(truth, rel=1e-6)
    assert SampleCovariance(singular.astype(np.float32), 0.5).atoms() == [(0, pytest.approx(19 / 30))]


def test_a_used_law_pickles():
    law = SampleCovariance([1, 2], 0.5)
    before = functional(np.log, law, digits=20).value
    assert functional(np.log, pickle.loads(pickle.dumps(law)), digits=20).value == before


@pytest.mark.parametrize(
    ("population", "options", "message"),
    [
        ([[1, 2], [0, 1]], {}, "symmetric"),
        ([[1, 2], [2, 1]], {}, "positive semidefinite"),
        ([1, -1], {}, "positive semidefinite"),
        ([1, np.nan], {}, "NaN"),
        (np.ones((2, 3)), {}, "square"),
        ([], {}, "empty"),
        ([1, 2], {"weights": [1]}, "weights"),
        ([1, 2], {"weights": [1, -1]}, "weights"),
        ([1, 2], {"weights": [0, 0]}, "weights"),
    ],
)
def test_bad_populations_are_named(population, options, message):
    with pytest.raises(ValueError, match=message):
        SampleCovariance(population, 0.5, **options)


def test_forms_must_fit_the_population():
    with pytest.raises(ValueError, match="dimension 2"):
        functional(np.exp, SampleCovariance([1, 2], 0.5), [1, 2, 3])
    with pytest.raises(TypeError, match="no eigenvectors"):
        functional(np.exp, SampleCovariance([1, 2], 0.5, weights=[1, 2]), [1, 2])


def ill_conditioned(p):
    """H·diag(2⁻ʲ)·Hᵀ/p for a Hadamard matrix H. Every entry is exact, and so are the eigenvalues."""
    values, signs = 2.0 ** -(np.arange(p) % 21), scipy.linalg.hadamard(p)
    return (signs * values) @ signs.T / p, values, signs / p**0.5


def test_a_large_ill_conditioned_matrix_meets_the_default_tolerance():
    matrix, values, vectors = ill_conditioned(512)
    law, diagonal = SampleCovariance(matrix, 0.5), SampleCovariance(values, 0.5)
    found = functional(np.log, law)  # E log det S = log det C + that of Marčenko–Pastur.
    assert abs(found.value - (np.log(values).mean() - 1 + np.log(2))) <= found.error
    np.testing.assert_allclose(law.support(), diagonal.support(), rtol=1e-12)
    found = functional(lambda z: 1 / z, law, np.eye(512)[3])  # E S⁻¹ = C⁻¹/(1 − c).
    assert abs(found.value - 2 * vectors[3] ** 2 @ (1 / values)) <= found.error


def test_one_matrix_has_many_digits_up_to_a_stated_size():
    matrix, values, _ = ill_conditioned(128)
    found, expected = (SampleCovariance(x, 2).stieltjes(-1e-6, digits=30) for x in (matrix, values))
    assert abs(found - expected) < 1e-30 * expected
    with pytest.raises(AccuracyError, match="limited to float64 above 300 rows"):
        SampleCovariance(ill_conditioned(512)[0], 2).stieltjes(-1e-6, digits=50)


@pytest.mark.parametrize("c", [1, "0.999999999", "1.000000001"])
def test_float64_suffices_next_to_a_hard_edge(c):
    z = np.array([-1e-30, 1e-20j, 1e-12, -1e-6])
    with FLOAT64.active():
        (m,), (error,) = SampleCovariance([1], c).measure(FLOAT64).transform(z)
    expected = MarchenkoPastur(c).stieltjes(z, digits=20).astype(complex)
    assert np.all(abs(m - expected) <= error)
    assert np.all(error < 1e-13 * abs(m))


@pytest.mark.parametrize("unit", [1e-150, 1e110, 1e150])
def test_the_support_scales_with_extreme_units(unit):
    expected = np.array(SampleCovariance([1, 3], 0.1).support()) * unit
    np.testing.assert_allclose(SampleCovariance([unit, 3 * unit], 0.1).support(), expected, rtol=1e-12)


@precisions
def test_quantiles_of_a_population_over_eight_decades(digits):
    law = SampleCovariance(np.geomspace(1e-4, 1e4, 20), 0.5)
    x = law.ppf("0.11", digits=digits)
    below = functional(lambda z: np.where(z < float(x), 1, 0), law, points=[float(x)], method="residues")
    assert below.value == pytest.approx(0.11, rel=1e-11)
