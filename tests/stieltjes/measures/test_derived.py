"""A user's law gives only a transform and bounds. The references are the closed forms of classical laws."""

import cmath
import math
from contextlib import suppress

import mpmath
import numpy as np
import pytest
from scipy.special import i0

from contour import AccuracyError
from stieltjes import functional
from stieltjes.laws.protocol import DeterministicEquivalent


class Own(DeterministicEquivalent):
    def __init__(self, transform, bounds, atoms=()):
        self.transform, self.bounds, self.point_masses = transform, lambda: bounds, lambda: list(atoms)


def root(z):
    return np.sqrt(z - 2) * np.sqrt(z + 2)


def semicircle(z):
    return -2 / (z + root(z))


def two_bulks_and_an_atom(z):
    return (semicircle(z + 5) + semicircle(z - 5)) / 4 + 0.5 / (1 - z)


@pytest.mark.parametrize("bounds", [(-2, 2), (-2, 50), (-1e5, 1e9)])
@pytest.mark.parametrize("method", ["contour", "residues"])
def test_bounds_may_be_loose(bounds, method):
    law = Own(semicircle, bounds)
    found = functional(np.exp, law, method=method)
    with mpmath.workdps(30):
        assert abs(found.value - mpmath.besseli(1, 2)) <= found.error
    beyond = functional(lambda z: 1 / (z - 3), law, method=method)
    assert beyond.value == pytest.approx(semicircle(3), rel=1e-12)
    assert law.support() == [(-2, 2)]


def test_the_same_transform_serves_many_digits():
    found = functional(lambda z: np.log(z + 3), Own(semicircle, (-10, 10)), digits=25)
    with mpmath.workdps(40):  # The semicircle's logarithmic potential.
        assert abs(found.value - 2 * mpmath.log(mpmath.phi) - mpmath.phi**-4 / 2) <= found.error < 1e-24


@pytest.mark.parametrize("declared", [[], [(1, 0.5)]])
def test_gaps_and_atoms_are_found(declared):
    law = Own(two_bulks_and_an_atom, (-8, 8), declared)
    assert law.support() == [(-7, -3), (3, 7)]
    assert law.atoms() == [(1, pytest.approx(0.5, rel=1e-12))]
    assert law.cdf([0, 1, 5]) == pytest.approx([0.25, 0.75, 0.875], rel=1e-12)
    assert law.ppf([0.25, 0.3, 0.875]) == pytest.approx([-3, 1, 5], rel=1e-12)
    assert functional(lambda z: z, law, over=(2, 9)).value == pytest.approx(1.25, rel=1e-12)
    # A pole in a gap calls for a contour round each part.
    in_gap = functional(lambda z: 1 / (z - 2), law, method="contour")
    assert in_gap.value == pytest.approx(two_bulks_and_an_atom(2 + 0j).real, rel=1e-12)


@pytest.mark.parametrize(
    "law", [Own(semicircle, (-1, 1)), Own(two_bulks_and_an_atom, (-8, 8), [(1, 0.4)]), Own(root, (-2, 2))]
)
def test_wrong_bounds_masses_or_branches_are_refused(law):
    with pytest.raises(AccuracyError, match="mass"):
        functional(np.exp, law, method="residues")


def test_a_contour_notices_bounds_that_miss_the_spectrum():
    with pytest.raises(AccuracyError, match="mass"):
        functional(np.exp, Own(two_bulks_and_an_atom, (-7, -3)), method="contour")


def test_density_at_an_edge_is_its_limit():
    soft = Own(lambda z: semicircle(z - 2), (0, 4))
    flat, hard = Own(lambda z: np.log(z - 1) - np.log(z), (0, 1)), Own(lambda z: -1 / root(z), (-2, 2))
    assert list(soft.pdf([0, 4, 5])) == [0, 0, 0]
    assert flat.pdf([0, 0.5, 1]) == pytest.approx([1, 1, 1], rel=1e-12)
    assert list(hard.pdf([-2, 2])) == [np.inf, np.inf]


def test_a_density_that_is_infinite_at_its_edges_integrates():
    arcsine = Own(lambda z: -1 / root(z), (-2, 2))
    assert arcsine.cdf(1) == pytest.approx(2 / 3, rel=1e-12)
    assert functional(np.exp, arcsine, method="residues").value == pytest.approx(i0(2), rel=1e-12)
    assert functional(abs, arcsine).value == pytest.approx(4 / math.pi, rel=1e-12)


def test_cancellation_within_the_transform_is_mended():
    law = Own(lambda z: 2 / (-3 - z - np.sqrt(z - 1) * np.sqrt(z - 9)), (0, 9))  # Marčenko–Pastur at c = 4.
    assert law.stieltjes(1e-10j) == pytest.approx(0.75e10j + 1 / 12, rel=1e-12)


def test_what_a_law_cannot_give_is_a_type_error():
    law = Own(semicircle, (-2, 2))
    for call in (law.sample, lambda: law.resolvent(3, [1, 0]), lambda: DeterministicEquivalent().pdf(0)):
        with pytest.raises(TypeError):
            call()


@pytest.mark.parametrize("digits", [None, 25])
def test_many_points_of_a_distribution_share_their_samples(digits):
    sizes, x = [], np.linspace(-1.95, 1.99, 300)
    law = Own(lambda z: sizes.append(np.size(z)) or semicircle(z), (-2, 2))
    law.cdf(0, digits=digits)
    alone, found = sum(sizes), law.cdf(x, digits=digits)
    assert sum(sizes) < 4 * alone + 20 * len(x)  # A quadrature for each point takes over 200.
    with mpmath.workdps(50):
        for point, value in zip(map(mpmath.mpf, x), found, strict=True):
            truth = 0.5 + (point * mpmath.sqrt(4 - point**2) / 4 + mpmath.asin(point / 2)) / mpmath.pi
            assert abs(value / truth - 1) < 10.0 ** -(digits or 12)


def test_many_points_of_a_distribution_whose_edges_are_no_square_roots():
    triangle = Own(lambda z: 2 + 2 * z * (np.log(z - 1) - np.log(z)), (0, 1))  # The density is 2x.
    x = np.linspace(0.05, 0.95, 40)
    assert triangle.cdf(x, rtol=1e-9) == pytest.approx(x**2, rel=1e-9)
    assert triangle.ppf(x, rtol=1e-9) == pytest.approx(x**0.5, rel=1e-9)


@pytest.mark.parametrize("root_c", [1.5, 2.5, 2.28125])
@pytest.mark.parametrize("sqrt", [np.sqrt, cmath.sqrt])
def test_an_atom_at_zero_is_there_exactly_despite_cancellation(root_c, sqrt):
    c, lo, hi = root_c**2, (1 - root_c) ** 2, (1 + root_c) ** 2
    law = Own(lambda z: 2 / (1 - c - z - sqrt(z - lo) * sqrt(z - hi)), (-1, hi + 1))  # Marčenko–Pastur.
    assert law.atoms() == [(0, pytest.approx(1 - 1 / c, rel=1e-12))]


@pytest.mark.parametrize("places", [(1e-18, 1), (2.9, 2.9 + 1e-9), (5 - 1e-7, 9 + 1e-7)])
def test_atoms_next_to_zero_to_each_other_or_to_an_edge_are_found(places):
    law = Own(lambda z: semicircle(z - 7) / 2 + sum(0.25 / (x - z) for x in places), (-1, 10))
    assert np.ravel(law.atoms()) == pytest.approx([places[0], 0.25, places[1], 0.25], rel=1e-12, abs=0)


@pytest.mark.parametrize(
    "hidden",
    [lambda z: semicircle((z - 5) * 2**22) * 2**22, lambda z: (1 - 1e-7) / (5 - z) + 1e-7 / (5.001 - z)],
)
def test_a_narrow_band_or_a_weak_neighbour_is_not_taken_for_one_atom(hidden):
    law = Own(lambda z: (semicircle(z) + hidden(z)) / 2, (-30, 30))
    for call in (law.atoms, law.support):
        with pytest.raises(AccuracyError, match="mass"):
            call()


def test_a_crowd_of_unresolved_atoms_is_refused_without_a_search_at_many_digits():
    x, kinds = np.geomspace(1e-6, 10, 300)[:, None], set()
    law = Own(lambda z: kinds.add(z.dtype) or (1 / (x - z)).sum(axis=0) / len(x), (0, 10))
    with pytest.raises(AccuracyError, match="point masses"):
        law.atoms()
    assert kinds == {np.dtype(complex)}


def test_a_point_in_the_tail_keeps_its_digits_among_many():
    law = Own(lambda z: -2 / (z - 2 + np.sqrt(z) * np.sqrt(z - 4)), (0, 4))
    x = np.append(2.0**-14, np.linspace(1, 3, 40))
    with mpmath.workdps(30):
        truth = mpmath.quad(lambda t: mpmath.sqrt(t * (4 - t)), [0, x[0]]) / (2 * mpmath.pi)
    assert abs(law.cdf(x)[0] / truth - 1) < 1e-12


def test_a_quantile_within_rounding_of_an_edge_is_that_edge():
    assert Own(semicircle, (-2, 2)).ppf([1e-300, 1e-40]) == pytest.approx([-2, -2], rel=1e-14)


def test_a_logarithm_at_an_edge_is_not_resolved_as_if_a_pole_were_near():
    nodes = []
    uniform = Own(lambda z: nodes.append(np.size(z)) or np.log(z - 1) - np.log(z), (0, 1))
    assert uniform.ppf(1e-9) == pytest.approx(1e-9, rel=1e-12, abs=0)
    assert sum(nodes) < 30_000


@pytest.mark.parametrize("x", [1.5, 1.7])
def test_the_distribution_takes_in_a_narrow_peak_or_refuses(x):
    law = Own(lambda z: 0.75 * semicircle(z) + 32 * semicircle(128 * (z + 39 / 32)), (-2, 2))
    truth = 0.625 + 0.75 * (x * math.sqrt(4 - x * x) / 4 + math.asin(x / 2)) / math.pi
    with suppress(AccuracyError):
        assert law.cdf(x, rtol=1e-7) == pytest.approx(truth, rel=1e-7)
