from concurrent.futures import ThreadPoolExecutor

import mpmath
import numpy as np
import pytest
import scipy.linalg

from contour import AccuracyError
from contour.numerics.arithmetic import FLOAT64
from stieltjes import MarchenkoPastur, Mixture, SampleCovariance, functional, two_point
from stieltjes.population.diagonal import Diagonal


def covariances(p):
    """Three that do not commute. The last has half the rank."""
    wave = scipy.linalg.toeplitz(0.7 ** np.arange(p))
    return [wave, np.linspace(0.2, 4, p), wave[:, ::2] @ wave[::2] / 2]


def three_classes(p, c):
    n, x = round(p / c), np.linspace(0, 1, p)
    means = np.array([np.ones(p), -np.cos(3 * x), x]) * 1.5 / p**0.5
    return Mixture(covariances(p), [n // 4, n // 2, n - n // 4 - n // 2], means=means)


def decay(z):
    return np.exp(-z / 2)


def saturate(z):
    return z / (1 + z)


def gaps_to_simulation(p, c, runs):
    """For each form: the gap between the mean of the draws and the theory, and its standard error."""
    law, x, rng = three_classes(p, c), np.linspace(0, 1, p), np.random.default_rng(p)
    centred = Mixture(covariances(p), law.classes.counts)
    a, b, B = (
        np.ones(p) / p**0.5,
        np.sin(4 * x) / p**0.5,
        scipy.linalg.toeplitz(0.5 ** np.arange(p)) * (1 + x),
    )
    theory = [
        functional(decay, law),
        functional(decay, law, trace=B),
        two_point(decay, saturate, law, B),
        functional(decay, law, a, b),
        two_point(decay, saturate, law, B, a, b),
    ]

    def both(law):
        values, vectors = np.linalg.eigh(law.sample(rng=rng))
        return (vectors * f(values) @ vectors.T for f in (decay, saturate))

    draws = []
    for _ in range(runs):
        (F, G), (Fm, Gm) = both(centred), both(law)
        draws.append(
            [F.trace() / p, (B * F).sum() / p, (F @ B * G).sum() / p, a @ Fm @ b, a @ Fm @ B @ Gm @ b]
        )
    return abs(np.mean(draws, axis=0) - [float(r) for r in theory]), np.std(draws, axis=0) / runs**0.5


@pytest.mark.parametrize("c", [0.5, 2])
def test_every_form_meets_simulation_within_a_bias_that_falls_like_one_over_p(c):
    (small, _), (large, noise) = gaps_to_simulation(16, c, 1500), gaps_to_simulation(96, c, 80)
    assert np.all(large < 4 * noise + 1.5 * small * 16 / 96)
    assert np.all(large < 0.02)
    assert large[:3].sum() < small[:3].sum() / 2


@pytest.mark.parametrize("digits", [None, 25])
def test_fixed_point_satisfies_its_equation_with_dense_classes(digits):
    p, counts, z = 20, [10, 25], 0.7 + 0.01j
    matrices = [covariances(p)[0], np.diag(covariances(p)[1])]
    law = Mixture(matrices, counts)
    g, m = law.fixed_point(z, digits=digits), law.stieltjes(z, digits=digits)
    with mpmath.workdps(40):
        exact = [mpmath.matrix(C.tolist()) for C in matrices]
        total = sum(
            (C * n / 35 / (1 + mpmath.mpc(x)) for C, n, x in zip(exact, counts, g, strict=True)),
            -z * mpmath.eye(p),
        )
        q = total**-1
        for value, matrix in zip([*g, m], [*(C * q / 35 for C in exact), q / p], strict=True):
            assert value.imag > 0
            assert abs(sum(matrix[i, i] for i in range(p)) / value - 1) < 10 * 10.0 ** -(digits or 12)


def test_dense_classes_have_their_second_moment_to_25_digits():
    first, second = scipy.linalg.toeplitz([3, 1] + [0] * 18), np.diag(np.arange(20))
    # E tr S²/p = tr(mean of C)²/p + Σ π·(tr C)²/(np), with equal shares and n = 40.
    truth = ((first + second) ** 2).sum() * 20 + (first.trace() ** 2 + second.trace() ** 2) / 2 * 2
    found = functional(lambda z: z * z, Mixture([first, second], [20, 20]), digits=25)
    with mpmath.workdps(40):
        assert abs(found.value - mpmath.mpf(int(truth)) / 1600) <= found.error


def test_commuting_matrices_need_no_inversion():
    rng = np.random.default_rng(0)
    turn, spectra = np.linalg.qr(rng.standard_normal((200, 200)))[0], rng.uniform(0.1, 3, (2, 200))
    law, a = Mixture([turn * x @ turn.T for x in spectra], [100, 300]), rng.standard_normal(200)
    assert isinstance(law.classes.system(FLOAT64), Diagonal)
    truth = functional(np.log1p, Mixture(list(spectra), [100, 300]), a @ turn).value
    assert functional(np.log1p, law, a).value == pytest.approx(truth, rel=1e-11)


def test_solved_nodes_cost_no_new_inversion(monkeypatch):
    law, z = three_classes(30, 0.5), np.linspace(0.1, 5, 12) + 0.3j
    law.stieltjes(z)
    monkeypatch.setattr(type(FLOAT64), "inverse", lambda *_: pytest.fail("inverted again"))
    assert np.all(law.resolvent(z, np.ones(30)).imag > 0)


@pytest.mark.parametrize("digits", [None, 30])
@pytest.mark.parametrize(("size", "expected"), [("0.4", []), ("1", ["2.5"]), ("4", ["17.265625"])])
def test_opposite_means_make_the_classical_spike(size, expected, digits):
    # 1 + c + s + c/s, if s² > c, with c = 1/4 and s = size².
    means = [[size, "0"], ["-" + size, "0"]]
    found = Mixture([1, 1], [4, 4], means=means).spikes(digits=digits)
    assert len(found) == len(expected)
    assert all(abs(x - float(y)) < 20 * 10.0 ** -(digits or 12) for x, y in zip(found, expected, strict=True))


def test_a_spike_holds_the_overlap_of_its_eigenvector():
    mu, c, s = np.full(100, 0.2), 0.5, 4
    law = Mixture([1, 1], [100, 100], means=[mu, -mu])
    for method in ("contour", "residues"):
        overlap = functional(lambda z: 1 + 0 * z, law, mu / 2, over=(4, np.inf), method=method)
        assert overlap.value == pytest.approx((s * s - c) / (s * (s + c)), rel=1e-11)  # Paul (2007)


@pytest.mark.parametrize("law", [three_classes(12, 0.5), three_classes(12, 2)], ids=["tall", "wide"])
def test_both_routes_agree_with_dense_classes_and_means(law):
    for form in ([], [np.arange(12.0)]):
        values = [
            functional(np.log1p, law, *form, method=m, rtol=1e-10).value for m in ("contour", "residues")
        ]
        assert values[0] == pytest.approx(values[1], rel=2e-10)


@pytest.mark.parametrize(
    ("population", "n"), [([1, 3, 7], 30), ([0, 1, 1000], 2), ([1, 1.5, 2], 30_000), ([1, 2, 3], 3)]
)
def test_equal_classes_have_the_support_of_one(population, n):
    several, one = (
        Mixture([population] * 2, [n // 2, n - n // 2]),
        SampleCovariance(population, mpmath.mpf(3) / n),
    )
    assert np.array(several.support()) == pytest.approx(np.array(one.support()), rel=1e-11)
    assert np.array(several.atoms()) == pytest.approx(np.array(one.atoms()))


def test_classes_in_separate_subspaces_keep_their_own_spectra():
    law = Mixture([[1] * 10 + [0] * 10, [0] * 10 + [1000] * 10], [40, 5])
    expected = [np.array([0.25, 2.25]) * 40 / 45, (np.array([-1, 1]) + 2**0.5) ** 2 * 1000 * 5 / 45]
    assert np.array(law.support()) == pytest.approx(np.array(expected), rel=1e-11)
    assert law.atoms() == [(0, 0.25)]


def test_large_dense_classes_refuse_more_digits_at_once():
    with pytest.raises(AccuracyError, match="limited to float64"):
        functional(decay, three_classes(80, 0.5), digits=30)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([1, 1], [5, 5]), {}, "p is needed"),
        (([np.eye(3), np.ones(4)], [5, 5]), {}, "dimensions disagree"),
        (([1, 1], [5]), {"p": 3}, "one for each of counts"),
        (([1, 1], [5, 0]), {"p": 3}, "counts"),
        (([1, -1], [5, 5]), {"p": 3}, r"covariances\[1\]"),
        (([1, 1], [5, 5]), {"means": np.ones((3, 2))}, "means"),
    ],
)
def test_bad_classes_are_named(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        Mixture(*arguments, **options)


def test_classes_without_spread_have_only_the_spikes_of_their_means():
    law = Mixture([0, 0], [10, 30], means=np.eye(2, 5))
    assert law.support() == []
    assert law.spikes() == pytest.approx([0.25, 0.75], rel=1e-12)


def test_the_distribution_function_of_classes_in_separate_subspaces():
    # Each block is a Marčenko–Pastur law of its own, and the first has a hard edge.
    first, x = np.arange(30) < 10, np.array([1e-6, 0.1, 1, 2])
    expected = (MarchenkoPastur(1).cdf(6 * x) + 2 * MarchenkoPastur("0.4").cdf(1.2 * x)) / 3
    np.testing.assert_allclose(Mixture([first * 1, ~first * 1], [10, 50]).cdf(x), expected, rtol=1e-12)


def test_threads_may_share_a_law():
    def heat(law, t):
        return functional(lambda z: np.exp(-t * z), law, np.ones(12)).value

    shared, alone = (Mixture(covariances(12), [10, 20, 30]) for _ in range(2))
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(heat, [shared] * 8, range(8)))
    assert found == pytest.approx([heat(alone, t) for t in range(8)], rel=1e-11)


@pytest.mark.parametrize("count", [40, 50])
def test_the_scan_finds_every_narrow_gap_that_one_class_is_known_to_have(count):
    values = np.geomspace(1e-4, 1e4, count)
    found = Mixture([values, values], [count, count]).support()
    np.testing.assert_allclose(found, SampleCovariance(values, 0.5).support(), rtol=1e-11)


def test_an_inverse_left_by_another_iterate_is_not_stretched_to_fit():
    law, z, a = three_classes(12, 0.5), np.array([1 + 0.5j]), np.ones(12)
    before, system = law.resolvent(z, a), law.classes.system(FLOAT64)
    system.traces(z, system.shares / (1 + law.fixed_point(z).T) * [1.0005, 1, 0.9995])
    assert law.resolvent(z, a) == pytest.approx(before, rel=1e-12)


@pytest.mark.parametrize("digits", [None, 30])
def test_classes_with_one_covariance_have_the_exact_support_of_one(digits):
    law, one = Mixture([[1, 3, 7]] * 2, [10, 20]), SampleCovariance([1, 3, 7], "0.1")
    assert law.support(digits=digits) == one.support(digits=digits)
    assert law.pdf([1, 3, 7]) == pytest.approx(one.pdf([1, 3, 7]), rel=1e-12)


def test_the_distribution_of_dense_classes_is_the_integral_of_their_density():
    roots = np.random.default_rng(0).standard_normal((2, 5, 4)) * [[1], [1], [1], [1], [0]]
    law, x = Mixture(roots @ roots.mT / 4, [6, 9]), [0.05, 0.5, 2]
    assert law.cdf(x) == pytest.approx(law.cdf(x, digits=14).astype(float), rel=1e-12)


@pytest.mark.parametrize("k", [2, 3])
def test_dense_classes_keep_their_digits_far_from_the_spectrum(k):
    roots, z = np.random.default_rng(0).standard_normal((k, 5, 8)), 1e15j
    covariances = roots @ roots.mT / 8
    truth = np.trace(covariances, axis1=1, axis2=2) / (4 * k * -z)
    assert Mixture(covariances, [4] * k).fixed_point(z) == pytest.approx(truth, rel=1e-13, abs=0)


def test_one_dense_class_has_its_support_to_many_digits():
    matrix, diagonal = Mixture([[[2, 1], [1, 2]]], [8]), Mixture([[1, 3]], [8])
    assert abs(np.subtract(matrix.support(digits=30), diagonal.support(digits=30))).max() < 1e-29


def test_large_dense_classes_keep_their_digits_in_the_lower_tail():
    roots = np.random.default_rng(0).standard_normal((2, 66, 200))
    law = Mixture(roots @ roots.mT / 200, [33, 33])
    # At a hard edge the density is a/√x, up to a relative correction of the order of x.
    x = law.ppf(1e-7)
    assert 2 * x * law.pdf(x) == pytest.approx(1e-7, rel=1e-11, abs=0)
