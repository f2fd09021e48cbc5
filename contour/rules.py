"""Quadrature rules on [0, 1], each with null rules that measure what it misses.

All three kinds sample at midpoints in an angle, so tripling n keeps every old node.

A null rule gives 0 on any function that the nodes resolve. Most compare the interpolant with a *probe*, a
sample off the grid. Two nested levels can agree on an aliased frequency such as z**64; a probe cannot.
"""

from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from contour.arithmetic import Arithmetic, Array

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


@lru_cache(maxsize=64)
def rule(kind: Kind, n: int, ar: Arithmetic) -> Rule:
    """The rule of a kind with n nodes. A periodic rule needs n even."""
    s = ar.number(np.arange(1, 2 * n, 2)) / (2 * n)
    probes, sign = ar.number(PROBES), (-1) ** np.arange(n)
    weights, reach = np.full(n, ar.number(1) / n), [1.0] * len(PROBES)
    sine, cosine = ar.sin_cos_pi(s)
    probe_sine, probe_cosine = (part[:, None] for part in ar.sin_cos_pi(probes))
    # Barycentric weights for trigonometric and for Chebyshev points: Berrut and Trefethen (2004).
    if kind == "periodic":
        cardinal = (
            sign * (probe_cosine * cosine + probe_sine * sine) / (probe_sine * cosine - probe_cosine * sine)
        )
    else:
        if kind == "open":
            # A jump could hide between an end and the nearest node, so the ends are probed too.
            probe_cosine, reach = (
                np.vstack([probe_cosine, ar.number([[1], [-1]])]),
                [*reach, n**-2.0, n**-2.0],
            )
            s, probes, weights = ar.sin_cos_pi(s / 2)[0] ** 2, (1 - probe_cosine[:, 0]) / 2, _fejer(n, ar)
        cardinal = sign * sine / (probe_cosine - cosine)
    # Far from a kink all probes see the same one coefficient, so a lower one is a second opinion.
    degree = n - 2 - 2 * (n // 24)
    wave = ar.sin_cos_pi(ar.number(degree * np.arange(1, 2 * n, 2) % (4 * n)) / (2 * n))[1]
    matrix = np.full((n + len(probes), 2 + len(probes)), ar.number(0))
    matrix[:n, 0], matrix[:n, 1] = weights, wave * (ar.number(SAFETY) / n)
    scale = ar.number(reach) * SAFETY
    matrix[:n, 2:] = (cardinal * (scale / cardinal.sum(axis=1))[:, None]).T
    matrix[range(n, len(matrix)), range(2, 2 + len(probes))] = -scale
    return Rule(ar.mid(np.concatenate([s, probes])), n, matrix)


def _fejer(n: int, ar: Arithmetic) -> Array:
    """Fejér's first weights by one Fourier transform: Waldvogel (2006)."""
    k = np.arange((n + 1) // 2)
    sine, cosine = ar.sin_cos_pi(ar.number(k) / n)
    moments = ar.complex(cosine, -sine) * (ar.number(2) / ar.number(1 - 4 * k * k))
    moments[0] /= 2
    return ar.real(ar.fft(np.concatenate([moments, 0 * moments[: n // 2]]))) / n
