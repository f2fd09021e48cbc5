"""The Marčenko–Pastur law, against its defining equation, closed forms and sampled matrices."""

import cmath
import math

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import quad

from contour import AccuracyError
from contour.numerics.arithmetic import with_digits
from contour.numerics.precision import Goal
from stieltjes import MarchenkoPastur, functional
from stieltjes.measures import distribution

quick = settings(derandomize=True, deadline=None, max_examples=60)
ratios = st.one_of(st.floats(-4, 4).map(lambda x: 10**x), st.just(1.0), st.floats(1 - 1e-6, 1 + 1e-6))


@quick
@given(ratios, st.floats(-12, 12), st.floats(0.01, 3.13), st.sampled_from([-1, 1]))
def test_transform_is_the_root_of_its_quadratic_on_the_side_of_z(c, size, angle, side):
    z = cmath.rect(10**size, angle * side)
    with mpmath.workdps(60):
        a, b = mpmath.mpc(z) * c, mpmath.mpc(z) + c - 1
        roots = [(-b + sign * mpmath.sqrt(b * b - 4 * a)) / (2 * a) for sign in (1, -1)]
        # Both m and z·m + 1 are transforms of positive measures, which leaves one root.
        (truth,) = (m for m in roots if m.imag * side > 0 and (m * z).imag * side > 0)
    assert MarchenkoPastur(c).stieltjes(z) == pytest.approx(complex(truth), rel=1e-12, abs=0)


@pytest.mark.parametrize(("c", "x"), [(0.25, -1), (0.25, 0), (0.25, 0.1), (0.25, 3), (4, 0.5), (4, 10)])
def test_transform_on_the_axis_is_real_and_matches_the_defining_integral(c, x):
    edges = (1 - c**0.5) ** 2, (1 + c**0.5) ** 2
    bulk = quad(lambda y: 1 / (2 * np.pi * c * y * (y - x)), *edges, weight="alg", wvar=(0.5, 0.5))[0]
    m = MarchenkoPastur(c).stieltjes(x)
    assert isinstance(m, float)
    assert m == pytest.approx(bulk - ((1 - 1 / c) / x if c > 1 else 0), rel=1e-10)


def test_an_mpmath_argument_sets_the_precision():
    with mpmath.workdps(40):
        assert abs(MarchenkoPastur(1).stieltjes(mpmath.mpf(-1)) - 1 / mpmath.phi) < 1e-39


def test_special_values():
    square, wide = MarchenkoPastur(1), MarchenkoPastur(2)
    assert list(square.pdf([-np.inf, -1, 0, 4, 5, np.inf])) == [0, 0, np.inf, 0, 0, 0]
    assert square.pdf(1) == pytest.approx(math.sqrt(3) / (2 * math.pi), rel=1e-14)
    assert square.pdf(5e-324) == pytest.approx(1 / (math.pi * math.sqrt(5e-324)), rel=1e-12)
    assert list(wide.cdf([-np.inf, -1e-300, 0, 0.1, 6, np.inf])) == [0, 0, 0.5, 0.5, 1, 1]
    assert wide.cdf(1) == pytest.approx(0.5 + 1 / (2 * math.pi), rel=1e-13)
    assert list(wide.ppf([0, 0.3, 0.5, 1])) == [0, 0, 0, wide.support()[0][1]]


@pytest.mark.parametrize("digits", [None, 40])
@pytest.mark.parametrize("x", ["1e-40", "0.3", "3.999"])
def test_distribution_at_c_1_has_its_closed_form(x, digits):
    with mpmath.workdps(60):
        angle = mpmath.asin(mpmath.sqrt(mpmath.mpf(x)) / 2)
        q, tolerance = (2 * angle + mpmath.sin(2 * angle)) / mpmath.pi, 10.0 ** -(digits or 12)
        assert abs(MarchenkoPastur(1).cdf(x, digits=digits) / q - 1) < tolerance
        assert abs(MarchenkoPastur(1).ppf(str(q), digits=digits) / mpmath.mpf(x) - 1) < tolerance


@quick
@given(ratios, st.floats(0.001, 0.999))
def test_ppf_inverts_cdf(c, share):
    law, q = MarchenkoPastur(c), 1 - share * min(1, 1 / c)
    assert law.cdf(law.ppf(q)) == pytest.approx(q, rel=1e-10)


@pytest.mark.parametrize("c", ["0.3", "0.5", "0.7", "3"])
def test_mass_is_complete_at_an_edge_that_is_not_exact(c):
    ar = with_digits(30)
    with ar.active():
        measure = MarchenkoPastur(c).measure(ar)
        top = measure.parts()[-1]
        measure.parts = lambda: [top, (2 * top[1], 2 * top[1])]  # As if another component lay beyond.
        assert abs(distribution.cdf(measure, np.array([top[1]]), Goal(ar, ar.eps, 0))[0][0] - 1) < 1e-26


def test_far_quantiles_reach_the_edge():
    assert MarchenkoPastur(0.25).ppf(1e-300) == pytest.approx(0.25, rel=1e-12)


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_scale_only_stretches_the_axis(scale):
    law, unit = MarchenkoPastur(0.5, scale), MarchenkoPastur(0.5)
    found = law.pdf(scale) * scale, law.cdf(scale), law.ppf(0.5) / scale, law.stieltjes(1j * scale) * scale
    assert found == pytest.approx((unit.pdf(1), unit.cdf(1), unit.ppf(0.5), unit.stieltjes(1j)), rel=1e-11)


def test_a_bulk_narrower_than_rounding_is_still_a_semicircle():
    law = MarchenkoPastur("1e-40")
    assert (law.cdf(1), law.pdf(1)) == pytest.approx((0.5, 1e20 / math.pi), rel=1e-12)


@pytest.mark.parametrize("shape", [(0,), (0, 3), (2, 1, 2)])
@pytest.mark.parametrize("method", ["pdf", "cdf", "ppf", "stieltjes"])
@pytest.mark.parametrize("digits", [None, 20])
def test_shapes_are_kept(method, shape, digits):
    assert getattr(MarchenkoPastur(2), method)(np.full(shape, 0.7), digits=digits).shape == shape


@pytest.mark.parametrize("c", [0.3, 2])
def test_sampled_eigenvalues_follow_the_law(c):
    law, x = MarchenkoPastur(c, scale=3), np.linspace(0.1, 18, 40)
    eigenvalues = np.linalg.eigvalsh(law.sample(300, rng=0))
    assert np.searchsorted(eigenvalues, x) / 300 == pytest.approx(law.cdf(x), abs=0.015)


def test_a_value_beyond_float64_is_refused():
    with pytest.raises(AccuracyError, match="overflows float64"):
        MarchenkoPastur(2).stieltjes(-1e-320)


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda: MarchenkoPastur(0), "c"),
        (lambda: MarchenkoPastur(np.nan), "c"),
        (lambda: MarchenkoPastur("half"), "c"),
        (lambda: MarchenkoPastur(1j), "c"),
        (lambda: MarchenkoPastur(1, -1), "scale"),
        (lambda: MarchenkoPastur(2).stieltjes(0), "z"),
        (lambda: MarchenkoPastur(2).pdf(np.nan), "x"),
        (lambda: MarchenkoPastur(2).cdf(1j), "x"),
        (lambda: MarchenkoPastur(2).ppf(1.5), "q"),
        (lambda: MarchenkoPastur(2).sample(10**9), "p"),
    ],
)
def test_bad_arguments_are_named(call, name):
    with pytest.raises((ValueError, TypeError), match=f"^{name} must"):
        call()


@pytest.mark.parametrize("c", [1e-8, 0.01, 0.97, 1 - 1e-9, 1, 1.03, 50])
@pytest.mark.parametrize("digits", [None, 40])
def test_cdf_keeps_its_digits_to_within_rounding_of_either_edge(c, digits):
    law, share = MarchenkoPastur(c), np.geomspace(1e-14, 0.5, 12)
    ((lo, hi),) = law.support()
    x = np.append(lo + (hi - lo) * np.append(share, 1 - share), [np.nextafter(lo, 9e9), lo + 1e-310])
    with mpmath.workdps(600):  # The usual closed form, with digits to lose.
        c = mpmath.mpf(c)
        r, bottom = mpmath.sqrt(min(c, 1 / c)), (1 - mpmath.sqrt(c)) ** 2
        for point, found in zip(x, law.cdf(x, digits=digits), strict=True):
            t = 2 * mpmath.asin(mpmath.sqrt(min(max(point - bottom, 0) / (4 * mpmath.sqrt(c)), 1)))
            angle = mpmath.atan2(r * mpmath.sin(t), 1 - r * mpmath.cos(t))
            bulk = (t + mpmath.sin(t) / r - (1 - r * r) / r**2 * angle) / (mpmath.pi * max(c, 1))
            truth = bulk + max(1 - 1 / c, 0)
            assert abs(found - truth) <= truth * mpmath.mpf(10) ** -(digits or 12)


def test_f_may_raise_at_the_middle_of_a_band():
    found = functional(lambda x: np.linalg.solve([[x - 1.5]], [x - 1.5])[0], MarchenkoPastur(0.5))
    assert found.value == pytest.approx(1, rel=1e-12)
