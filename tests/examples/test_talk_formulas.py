"""The example compares `integrate` round a contour with mpmath's quadrature on the real line."""

import runpy
from pathlib import Path

import mpmath
import numpy as np

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "talk_formulas.py"))


def test_compact_forms_equal_contour_forms_to_fifty_digits_in_every_regime():
    found = EXAMPLE["main"]()
    assert len({(np.sign(c - 1), np.sign(s * s - c)) for c, s in found}) == 9
    for (c, _), digits in found.items():
        assert set(digits) == {"E", "V", "∫dν = s"} | ({"least squares"} if c != 1 else set())
        assert min(digits.values()) >= 50


def test_the_least_squares_ratio_tends_to_zero_at_c_equal_to_one():
    # V(t) grows like √t at the hard edge, so E/√V falls like t^(−1/4).
    with mpmath.workdps(60):
        forms = [EXAMPLE["contour_forms"](*map(mpmath.mpf, (1, 2, 0, t))) for t in (10**4, 10**8)]
    early, late = (mean.real / mpmath.sqrt(variance.real) for mean, variance, _ in forms)
    assert abs(early / late - 10) < 0.1
