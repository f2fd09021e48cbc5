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
    matrix: Array
    """The weights in the first column and null rules in the others, with a row for each node and probe."""
    kind: Kind
    start: Array
    """Weights on the n nodes for the value of the interpolant at 0, unless the rule is periodic."""


@lru_cache(maxsize=32)
def rule(kind: Kind, n: int, ar: Arithmetic) -> Rule:
    """The rule of a kind with n nodes. A periodic rule needs n even."""
    odd, sign, sines = np.arange(1, 2 * n, 2), 1 - 2 * (np.arange(n) % 2), _sines(n, ar)
    s, sine, cosine = ar.mid(ar.number(odd) / (2 * n)), sines[odd], sines[odd + n]
    weights, probes, reach = ar.number(1) / n, ar.number(PROBES), [float(SAFETY)] * len(PROBES)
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
    matrix, scale = np.full((n + len(probes), 2 + len(probes)), ar.number(0)), ar.number(reach)
    # Far from a kink all probes see the same one coefficient, so a lower one is a second opinion.
    degree = n - 2 - 2 * (n // 24)
    matrix[:n, 0], matrix[:n, 1] = weights, sines[(degree * odd + n) % (4 * n)] * (ar.number(SAFETY) / n)
    matrix[:n, 2:] = cardinal.T * (scale / cardinal.sum(axis=1))
    np.fill_diagonal(matrix[n:, 2:], -scale)
    return Rule(np.concatenate([s, probes]), n, matrix, kind, (1 + cosine) / (sine * (n * sign)))


def _sines(n: int, ar: Arithmetic) -> Array:
    """sin(πk/2n) for k below 4n, from an eighth of the circle."""
    sine, cosine = ar.sin_cos_pi(ar.number(np.arange(n // 2 + 1)) / (2 * n))
    rising = np.concatenate([sine, cosine[(n - 1) // 2 :: -1]])
    falling = -rising
    return np.concatenate([rising, rising[-2:0:-1], falling, falling[-2:0:-1]])


def _fejer(n: int, ar: Arithmetic) -> Array:
    """Fejér's first weights by one Fourier transform: Waldvogel (2006)."""
    k = np.arange((n + 1) // 2)
    sine, cosine = ar.sin_cos_pi(ar.number(k) / n)
    moments = ar.complex(cosine, -sine) * (ar.number(2) / ar.number(1 - 4 * k * k))
    moments[0] /= 2
    return ar.real(ar.fft(np.concatenate([moments, 0 * moments[: n // 2]]))) / n
