"""The recurrences of gradient descent along one eigenvector, solved without cancellation.

With a = rate·(z + ridge), the distance e from the minimum obeys e⁺ = (2 − d)·e − (1 − d + a)·e⁻ from
e = e⁻ = 1. The damping d is 1 − momentum + a for the heavy ball, and larger by momentum·a for Nesterov's
method. The characteristic roots are r = 1 − s, where s² − d·s + a = 0. A long training is decided by roots
next to 1, so everything is written in s.
"""

import math

import numpy as np

from contour.numerics.arithmetic import Arithmetic, Array


def one_step(s: Array, k: Array, ar: Arithmetic) -> tuple[Array, Array]:
    """rᵏ and 1 + r + … + rᵏ⁻¹ for r = 1 − s. For real s the first is accurate only beside 1."""
    if ar.is_complex(s):
        exponent = k * _log_root(s, ar)
        return np.exp(exponent), _geometric(s, k, np.expm1(exponent))
    change = np.expm1(k * ar.real(_log_root(s, ar)))  # Twenty times quicker than in complex numbers.
    if (negative := s > 1).any():
        change = np.where(negative & (ar.sin_cos_pi(k)[1] < 0), -2 - change, change)
    return change + 1, _geometric(s, k, change)


def two_step(a: Array, d: Array, k: Array, ar: Arithmetic) -> tuple[Array, Array]:
    """e after k steps and (1 − e)/a, as complex numbers.

    Newton's form e = r₁ᵏ + s₁r₂(r₁ᵏ − r₂ᵏ)/(r₁ − r₂) has a divided difference, which is a geometric sum in
    the ratio of the roots and so is as accurate at a double root as anywhere else.
    """
    root = np.sqrt(ar.complex(ar.mid(d * d - 4 * a)))
    large = ar.mid(np.where(ar.abs(d + root) >= ar.abs(d - root), d + root, d - root) / 2)
    small = ar.mid(a / large)
    # The ratio has the dominant root below, so that its powers cannot overflow.
    dominant = np.where(ar.abs(1 - small) >= ar.abs(1 - large), small, large)
    gap = ar.mid(((small - dominant) + (large - dominant)) / _root(dominant, ar))
    difference = np.exp((k - 1) * _log_root(dominant, ar)) * _geometric(
        gap, k, np.expm1(k * _log_root(gap, ar))
    )
    power, total = one_step(small, k, ar)
    lag = difference * (1 - large)
    total = (total - lag) / large
    # That subtraction loses a factor 1/(k·|large|), which is much in the first steps under heavy momentum.
    early = np.asarray(k * ar.abs(large) < 0.125, dtype=bool) & np.asarray(k > 0, dtype=bool)
    if early.any():
        a, d, k = (np.broadcast_to(x, early.shape)[early] for x in (a, d, k))
        total[early] = _series(a, d, k, ar)
    return power + lag * small, total


def _series(a: Array, d: Array, k: Array, ar: Arithmetic) -> Array:
    """(1 − e)/a = Σ C(k + 1, j + 2)·hⱼ, where hⱼ is the sum of the monomials of degree j in −s₁ and −s₂."""
    before, h, binomial = 0 * a, 0 * a + 1, k * (k + 1) / 2
    total = binomial * h
    for j in range(1, math.ceil(ar.digits)):
        before, h, binomial = h, -d * h - a * before, binomial * (k - j) / (j + 2)
        total = total + binomial * h
    return ar.complex(total)


def _root(s: Array, ar: Arithmetic) -> Array:
    """1 − s, moved off 0 by less than its rounding so that it has a logarithm."""
    r = ar.mid(ar.complex(1 - s))
    return np.where(r == 0, ar.complex(ar.eps**2), r)


def _log_root(s: Array, ar: Arithmetic) -> Array:
    """log(1 − s). NumPy's complex log1p is inaccurate, so Kahan's factor undoes the rounding of 1 − s."""
    r = _root(s, ar)
    return ar.mid(np.where(r == 1, ar.complex(-s), np.log(r) * np.where(ar.abs(s) < 0.5, s / (1 - r), 1)))


def _geometric(s: Array, k: Array, change: Array) -> Array:
    """(1 − rᵏ)/s from the change rᵏ − 1."""
    total = change / -s
    return np.where(s == 0, k + s, total) if np.any(s == 0) else total
