"""Quadrature rules on [0, 1], each with null rules that measure what it misses.

All three kinds sample at midpoints in an angle, so tripling n keeps every old node.

A null rule gives 0 on any function that the nodes resolve. Most compare the interpolant with a *probe*, a
sample off the grid. Two nested levels can agree on an aliased frequency such as z**64; a probe cannot.
"""

from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from contour.numerics.arithmetic import Arithmetic, Array

Kind: TypeAlias = Literal["periodic", "even", "open"]
"""Period 1 (trapezoid rule); period 2 and even (half of one); no symmetry (Fejér's first rule)."""

PROBES = (0.1180339887, 0.3819660113, 0.6457513111, 0.8660254038)
SAFETY = 8
"""The ratio of the error reported to the largest null rule, which a kink can make small by chance."""


class Rule(NamedTuple):
    nodes: Array
    """The n nodes in order, then the probes. The last two probes of an open rule are the ends."""
    n: int
    weights: Array
    matrix: Array
    """The weights in the first row and null rules in the others, with a column for each node and probe."""
    kind: Kind
    ends: Array
    """Weights on the n nodes for the values of the interpolant at 0 and 1, unless the rule is periodic."""


@lru_cache(maxsize=32)
def rule(kind: Kind, n: int, ar: Arithmetic, places: tuple[float, ...] = PROBES) -> Rule:
    """The rule of a kind with n nodes, and probes at some places. A periodic rule needs n even.

    An even rule can do without probes if a known strip of analyticity rules out aliasing.
    """
    odd, sines = np.arange(1, 2 * n, 2), _sines(n, ar)
    s, weights = ar.mid(ar.number(odd) / (2 * n)), np.full(n, ar.number(1) / n)
    # Far from a kink all probes see the same one coefficient, so a lower one is a second opinion.
    degrees = [n - 2 - 2 * (n // 24)] if places else [n - 1, n - 2]
    coefficients = sines[(np.outer(degrees, odd) + n) % (4 * n)] * (ar.number(SAFETY) / n)
    if not places:
        return Rule(s, n, weights, np.vstack([weights, coefficients]), kind, None)

    sign, sine, cosine = 2 - odd % 4, sines[1 : 2 * n : 2], sines[n + 1 : 3 * n : 2]
    probes, reach = ar.number(places), [float(SAFETY)] * len(places)
    probe_sine, probe_cosine = ar.sin_cos_pi(probes[:, None])
    # Barycentric weights for trigonometric and for Chebyshev points: Berrut and Trefethen (2004).
    if kind == "periodic":
        cardinal = (
            sign * (probe_cosine * cosine + probe_sine * sine) / (probe_sine * cosine - probe_cosine * sine)
        )
    else:
        if kind == "open":
            # A jump could hide between an end and the nearest node, so the ends are probed too.
            probe_cosine = np.vstack([probe_cosine, ar.number([[1], [-1]])])
            reach += [SAFETY / n**2] * 2
            s, probes = ar.mid(ar.sin_cos_pi(s / 2)[0] ** 2), ar.mid((1 - probe_cosine[:, 0]) / 2)
            weights = _fejer(n, ar)
        cardinal = sign * sine / (probe_cosine - cosine)
    matrix, scale = np.full((2 + len(probes), n + len(probes)), ar.number(0)), ar.number(reach)
    matrix[0, :n], matrix[1, :n] = weights, coefficients
    matrix[2:, :n] = cardinal * (scale / cardinal.sum(axis=1))[:, None]
    np.fill_diagonal(matrix[2:, n:], -scale)
    start = (1 + cosine) / (sine * (n * sign))
    return Rule(np.concatenate([s, probes]), n, weights, matrix, kind, np.array([start, start[::-1]]))


def _sines(n: int, ar: Arithmetic) -> Array:
    """sin(πk/2n) for k below 4n, from an eighth of the circle."""
    sine, cosine = ar.sin_cos_pi(ar.number(np.arange(n // 2 + 1)) / (2 * n))
    rising = np.concatenate([sine, cosine[(n - 1) // 2 :: -1]])
    falling = -rising
    return np.concatenate([rising, rising[-2:0:-1], falling, falling[-2:0:-1]])


def _fejer(n: int, ar: Arithmetic) -> Array:
    """Fejér's first weights by one Fourier transform: Waldvogel (2006)."""
    k = np.arange((n + 1) // 2)
    moments = ar.conj(ar.exp_i_pi(ar.number(k) / n)) * (ar.number(2) / ar.number(1 - 4 * k * k))
    moments[0] /= 2
    return ar.real(ar.fft(np.concatenate([moments, 0 * moments[: n // 2]]))) / n
