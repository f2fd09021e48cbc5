"""A fitted rule reproduces f on its target with few nodes, and a band's map keeps its digits."""

import numpy as np
import pytest

from contour.numerics.arithmetic import FLOAT64, with_digits
from contour.quadrature.band import band
from contour.quadrature.cauchy import Target, Tolerance, fit


def decays(last):
    return lambda z: [np.exp(-np.outer(np.geomspace(0.01, last, 30), z))]


@pytest.mark.parametrize(("lo", "last", "most"), [(0.1, 1e4, 50), (0, 1e4, 115), (0, 1e8, 205)])
def test_one_path_serves_all_times_with_few_nodes(lo, last, most):
    target = Target([tuple(FLOAT64.number([lo, 6]))], between=(np.float64(-1 / last), None))
    x = lo + np.geomspace(1e-12, 6 - lo, 2000)
    with FLOAT64.active():
        rule = fit(decays(last), target, Tolerance(12, floor=1e-12), FLOAT64, tame=True)
        rational = (rule.values[0] @ (rule.w[:, None] / (x - rule.z[:, None]))).real
        assert abs(rational - decays(last)(x)[0]).max() < 4e-12
    assert len(rule.z) <= most


def test_distances_from_both_edges_keep_their_relative_accuracy():
    def distances(ar):
        with ar.active():
            at, _ = band(*ar.number([1e-15, 4, 1e-15])).at(ar.number([1e-6, 0.999, 1 - 1e-6]), ar)
            return np.array([at.above, at.below], dtype=float)

    assert distances(FLOAT64) == pytest.approx(distances(with_digits(30)), rel=2e-15, abs=0)
