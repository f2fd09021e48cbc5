"""An interpolating rule reproduces bounded functions with few nodes, small weights and an honest miss."""

import numpy as np
import pytest

from contour.numerics.arithmetic import FLOAT64, with_digits
from contour.quadrature.band import band
from contour.quadrature.rational import bounded_region


def decays(last):
    return lambda z: np.exp(-np.outer(np.geomspace(0.01, last, 30), z))


def rule_for(f, lo, left, digits, ar=FLOAT64):
    return bounded_region(f, band(*ar.number([lo, 6 - lo, left])), ar).rule(digits, ar)


@pytest.mark.parametrize(
    ("f", "lo", "left", "most"),
    [
        (decays(1e4), 0.1, 0.1, 20),
        (decays(1e4), 0, 1e-4, 40),
        (decays(1e8), 0, 1e-8, 70),
        pytest.param(decays(1e4), 0, 1, 40, id="a clearance that is overstated"),
        pytest.param(lambda z: np.cos(20 * z)[None], 0, 1, 700, id="a thin strip"),
    ],
)
def test_few_nodes_serve_every_row(f, lo, left, most):
    x = lo + np.append(np.geomspace(1e-12, 6 - lo, 1000), np.linspace(0, 6 - lo, 1000))
    with FLOAT64.active():
        rule = rule_for(f, lo, left, 12)
        c, miss = rule.weigh(f(rule.points), FLOAT64)
    cauchy = 1 / (x - rule.z[:, None])
    error = abs((c @ cauchy).real - f(x))
    assert len(rule.z) <= most
    assert error.max() < 2e-11
    assert np.all(error <= (2 * miss * rule.spacing) @ abs(cauchy) + 1e-14)
    assert (abs(c) @ abs(cauchy)).max() < 30  # So errors in a kernel are not magnified.


def test_a_rule_reports_what_it_was_not_made_for():
    with FLOAT64.active():
        rule = rule_for(decays(1e2), 0, 1e-2, 12)
        assert rule.weigh(decays(50)(rule.points), FLOAT64)[1].max() < 1e-11
        assert rule.weigh(decays(1e4)(rule.points), FLOAT64)[1].max() > 1e-6


def test_many_digits():
    ar = with_digits(50)
    with ar.active():
        rule, x = rule_for(decays(100), 0, 0.01, 41, ar), ar.number([0, 1e-3, 0.7, 6])
        c, _ = rule.weigh(decays(100)(rule.points), ar)
        assert ar.abs(ar.real(c @ (1 / (x - rule.z[:, None]))) - decays(100)(x)).max() < 1e-40
