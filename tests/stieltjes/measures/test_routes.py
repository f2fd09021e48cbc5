"""`functional` by both routes. References are closed forms, or mpmath's quadrature of the density."""

import math

import mpmath
import numpy as np
import pytest

from contour import AccuracyError, Circle, Ellipse, Polygon
from stieltjes import MarchenkoPastur, functional

methods = pytest.mark.parametrize("method", ["contour", "residues"])
precisions = pytest.mark.parametrize("digits", [None, 30])


def covers(result, truth):
    with mpmath.workdps(60):
        return abs(result.value - truth) <= result.error


def by_mpmath(f, c, *points):
    with mpmath.workdps(40):
        lo, hi = (1 - mpmath.sqrt(c)) ** 2, (1 + mpmath.sqrt(c)) ** 2
        bulk = mpmath.quad(lambda x: f(x) * mpmath.sqrt(abs((x - lo) * (hi - x))) / x, [lo, *points, hi])
        return bulk / (2 * mpmath.pi * c)


@methods
@precisions
@pytest.mark.parametrize("c", [0.25, 1, 2])
def test_moments_are_narayana_polynomials(c, method, digits):
    found = functional(
        lambda z: [z**k for k in (1, 2, 3, 4)], MarchenkoPastur(c), method=method, digits=digits
    )
    truth = [1, 1 + c, 1 + 3 * c + c**2, 1 + 6 * c + 6 * c**2 + c**3]
    assert np.all(covers(found, np.array(truth)))
    assert np.all(found.error <= 10.0 ** -(digits or 12) * np.array(truth))
    assert not isinstance(found.value[0], complex | mpmath.mpc)


@pytest.mark.parametrize(("c", "digits"), [("0.5", 300), ("0.999999", 30), ("0.999999", None)])
def test_log_determinant(c, digits):
    found = functional(np.log, MarchenkoPastur(c), digits=digits)
    with mpmath.workdps(320):
        c = mpmath.mpf(c)
        assert (
            abs(found.value - ((c - 1) / c * mpmath.log(1 - c) - 1)) <= found.error < 10.0 ** -(digits or 12)
        )


@methods
@pytest.mark.parametrize("t", [1, 1e4, 1e9])
def test_heat_trace_at_a_hard_edge_is_a_pair_of_bessel_functions(t, method):
    with mpmath.workdps(30):
        truth = mpmath.exp(-2 * t) * (mpmath.besseli(0, 2 * t) + mpmath.besseli(1, 2 * t))
    assert covers(functional(lambda z: np.exp(-t * z), MarchenkoPastur(1), method=method), truth)


@methods
@pytest.mark.parametrize("pole", [-1e-6, 3.0, 1 + 0.1j])
def test_a_pole_near_the_spectrum_is_left_outside(pole, method):
    law = MarchenkoPastur(0.5)
    found = functional(lambda z: 1 / (z - pole), law, method=method)
    assert covers(found, law.stieltjes(pole, digits=30))


@precisions
def test_a_branch_point_on_the_spectrum_integrates(digits):
    with mpmath.workdps(50):
        assert covers(functional(np.sqrt, MarchenkoPastur(1), digits=digits), 8 / (3 * mpmath.pi))
    assert covers(functional(np.log, MarchenkoPastur(1), digits=digits), -1)


@pytest.mark.parametrize(
    "f", [lambda z: abs(z - 1), lambda z: (z.real > 1) * 1, lambda z: z + abs(z - 1) / 1e9]
)
def test_a_kink_is_integrated_on_the_spectrum_and_refused_on_a_contour(f):
    law, truth = MarchenkoPastur(0.5), by_mpmath(f, 0.5, 1)
    assert covers(functional(f, law), truth)
    assert covers(functional(f, law, points=[1]), truth)
    with pytest.raises(AccuracyError, match=r"near (0\.9|1\.0).*not analytic"):
        functional(f, law, method="contour")


def test_points_reveal_a_peak_that_no_node_would_meet():
    law = MarchenkoPastur(0.5)
    found = functional(lambda z: np.exp(-(((z - 1) * 1e7) ** 2)), law, points=[1])
    assert found.value == pytest.approx(law.pdf(1) * math.sqrt(math.pi) / 1e7, rel=1e-11)


def test_rounding_counts_among_many_negative_integrands():
    levels = -np.arange(1, 41) / 7
    found = functional(lambda z: levels[:, None] + 0 * z, MarchenkoPastur(0.5))
    assert np.all(found.error >= np.maximum(abs(found.value - levels), 8 * 2.0**-52 * abs(levels)))


def test_a_thin_layer_at_an_edge_is_seen():
    law = MarchenkoPastur(0.25)
    assert covers(functional(lambda z: z < 0.250001, law), law.cdf(0.250001, digits=30))
    layer = functional(lambda z: np.exp(1e9 * (z - 2.25)), law)  # Watson's lemma.
    assert layer.value == pytest.approx(math.gamma(1.5) * 2**0.5 / (1.125 * math.pi) / 1e9**1.5, rel=1e-8)


def test_fast_oscillation_stays_with_the_trapezoid_rule():
    k = 5000
    found = functional(lambda z: z * np.exp(1j * k * (z - 2)), MarchenkoPastur(1), atol=1e-9)
    assert covers(found, mpmath.besselj(1, 2 * k) / k)
    assert found.evaluations < 100_000


def test_noise_in_f_at_an_atom_counts():
    law = MarchenkoPastur(50)
    for t in np.geomspace(1e-4, 1e-3, 8):
        truth = functional(lambda z, t=t: -np.expm1(-t * (z + 1)), law, digits=20).value
        assert covers(functional(lambda z, t=t: 1 - np.exp(-t * (z + 1)), law), truth)


def test_an_atom_costs_no_second_attempt_at_many_digits():
    with_atom, without = (functional(np.log1p, MarchenkoPastur(c), digits=80) for c in (2, 0.5))
    assert with_atom.evaluations < 1.5 * without.evaluations


def test_a_removable_singularity_at_the_atom_takes_its_limit():
    found = functional(lambda z: np.sin(z) / z, MarchenkoPastur(2))
    assert covers(found, by_mpmath(mpmath.sinc, 2) + 0.5)


@methods
def test_a_spectrum_narrower_than_rounding_keeps_its_variance(method):
    found = functional(lambda z: (z - 1) ** 2, MarchenkoPastur("1e-40"), method=method)
    assert found.value == pytest.approx(1e-40, rel=1e-12, abs=0)


@pytest.mark.parametrize("power", [-400, -300, 300, 400])
def test_scales_beyond_float64(power):
    found = functional(np.log, MarchenkoPastur(0.5, f"1e{power}"))
    assert found.value == pytest.approx(power * math.log(10) + math.log(2) - 1, rel=1e-12)


@methods
def test_over_picks_the_bulk_the_atom_or_nothing(method):
    law = MarchenkoPastur(2)
    assert covers(functional(lambda z: 1 / z, law, over=(0.01, np.inf), method=method), 0.5)
    assert covers(functional(np.cos, law, over=(-1, 0.1), method=method), 0.5)
    assert functional(np.cos, law, over=(7, 8), method=method).value == 0


@pytest.mark.parametrize(
    "path",
    [Circle(3, 4), Polygon([-1 - 1j, 7 - 1j, 7 + 1j, -1 + 1j]), Circle(0, 0.05) + Ellipse(3, 2.9, 0.4)],
)
def test_a_path_of_ones_own_is_used(path):
    found = functional(lambda z: z**3, MarchenkoPastur(2), path=path)
    assert covers(found, 11)
    assert found.path == path


@pytest.mark.parametrize(
    ("f", "path"),
    [
        (np.exp, Ellipse(3, 2.9, 0.4)),  # It misses the atom.
        (np.exp, Polygon([-1 - 1j, -1 + 1j, 7 + 1j, 7 - 1j])),  # It runs clockwise.
        (lambda z: 1 / (z + 0.5), Circle(3, 4)),
        (lambda z: np.log(z + 0.5), Circle(3, 4)),
    ],
)
def test_a_wrong_path_is_refused(f, path):
    with pytest.raises(AccuracyError, match="fails to reproduce f"):
        functional(f, MarchenkoPastur(2), path=path)


@methods
def test_forms_scale_the_trace_of_an_isotropic_law(method):
    def cube(*vectors, **trace):
        return functional(lambda z: z**3, MarchenkoPastur(2), *vectors, method=method, **trace)

    assert covers(cube([1, 2], [3, -2]), -11)
    assert covers(cube(trace=np.diag([1, 5])), 33)
    assert cube([1, 2], [2, -1]).value == 0


@pytest.mark.parametrize(
    ("f", "c", "cause"),
    [
        (np.log, 2, "atom"),
        (lambda z: 1 / z, 2, "atom"),
        (lambda z: 1 / z, 1, "may not exist"),
        (lambda z: 1 / (z - 1), 0.5, "near z = 1.0"),
        (lambda z: np.sqrt(z - 1), 0.5, "not finite"),
        (lambda z: z ** (9**99), 0.5, "not finite"),
        (lambda z: np.exp(z.astype(np.float32)), 0.5, "noisy"),
        (lambda z: np.exp(1000 * z), 1, "overflows float64"),
    ],
)
def test_a_refusal_names_its_cause(f, c, cause):
    with pytest.raises(AccuracyError, match=cause):
        functional(f, MarchenkoPastur(c))


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ({"f": 3}, "f"),
        ({"f": lambda z: None}, "f"),
        ({"law": 0.5}, "law"),
        ({"over": (1, 9)}, "over"),
        ({"over": (9, 8)}, "over"),
        ({"points": [np.nan]}, "points"),
        ({"method": "best"}, "method"),
        ({"path": "circle"}, "path"),
        ({"a": [1, 2], "b": [1]}, "a and b"),
        ({"trace": np.ones((2, 3))}, "trace"),
        ({"rtol": -1}, "rtol"),
        ({"digits": 0}, "digits"),
        ({"digits": 10**9}, "digits"),
    ],
)
def test_bad_arguments_are_named(arguments, name):
    with pytest.raises((ValueError, TypeError), match=f"^{name} must"):
        functional(**({"f": np.exp, "law": MarchenkoPastur(0.5)} | arguments))
