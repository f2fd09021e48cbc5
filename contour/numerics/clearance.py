"""Surveys of a function: how noisy it is, and how far it lets a path go from the ends of an interval.

The distances are first guesses, which save nodes. Nothing relies on them being right.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from contour.numerics.arithmetic import Arithmetic, Array, Scalar

Values: TypeAlias = Callable[[Array], Sequence[Array]]
"""Several arrays of function values, with the nodes on their last axis."""

_LADDER = 2.0 ** np.arange(-110, 1)
STEPS = np.arange(4, 15) + np.sin(np.arange(11) ** 2) / 4
"""Nearly even, for tables of differences. Along even steps the rounding errors may lie on a line."""


def rows(values: Sequence[Array]) -> Array:
    """All the integrands as the rows of one matrix."""
    return np.concatenate([v.reshape(-1, v.shape[-1]) for v in values])


def bend(f: Values, edge: Scalar, width: Scalar, ar: Arithmetic) -> Scalar | None:
    """The distance inwards from an edge at which f levels off, such as 1/t for exp(−tx) at 0.

    It is 0 if f is singular at the edge, and None if there is no such distance.
    """
    distance = ar.number(np.append(0, _LADDER)) * width
    values = rows(f(edge + distance))
    values = values[ar.finite(values).all(axis=1)]
    change, noise = ar.abs(values[:, 1:] - values[:, :1]), ar.abs(values[:, :1]) * (1000 * ar.eps)
    steepest = np.maximum.accumulate((change - noise) / distance[1:], axis=1)
    level = ((change + noise) / distance[1:] < 0.6 * steepest).any(axis=0)
    if not level.any():
        return None
    return distance[level.argmax()] if level.argmax() > 2 else ar.number(0)


def differences(values: Array, order: int, ar: Arithmetic) -> Array:
    """The largest difference of an order, for values at the first few `STEPS` along the last axis."""
    steps = ar.number(STEPS[: values.shape[-1]])
    for k in range(1, order + 1):
        values = np.diff(values) * (k / (steps[k:] - steps[:-k]))
    return ar.abs(values).max(axis=-1)


def noise(f: Values, x: Array, scale: Scalar, ar: Arithmetic) -> Array:
    """The rounding error of f near each x, from a table of differences: Moré and Wild (2011).

    Those of a smooth function fall from one order to the next, and those of noise double. There are two
    tables, both some way from x, so that a kink or a singularity is not taken for noise.
    """
    step, steps = np.where(x == 0, scale, x) * ar.eps**0.25, ar.number([[60], [150]]) + ar.number(STEPS)
    values = np.array(f(ar.mid(x[:, None] + np.outer(step, steps)).ravel()))
    values = values.reshape(*values.shape[:-1], len(x), *steps.shape)
    fifth, sixth = (differences(values, order, ar) for order in (5, 6))
    return np.where(ar.finite(sixth) & (2 * sixth > fifth), sixth / 6, ar.number(0)).min(axis=-1)


def margins(f: Values, lo: Scalar, hi: Scalar, ar: Arithmetic) -> list[Scalar | None]:
    """The distances outwards from lo and from hi at which f grows, or stops being defined or real."""
    distance = ar.number(_LADDER) * (hi - lo)
    values = rows(f(np.concatenate([lo + distance, lo - distance, hi + distance])))
    finite = ar.finite(values)
    values = np.where(finite, values, ar.number(0))
    size, real = ar.abs(values), ar.mid(ar.imag(values)) == 0
    inside = slice(len(distance))
    wild = ~finite | (size > 2.5 * size[:, inside].max(axis=1, keepdims=True))
    wild |= ~real & real[:, inside].all(axis=1, keepdims=True)
    _, *sides = np.split(wild.any(axis=0), 3)
    # Steps too small to move off the edge say nothing: f may be 0/0 there.
    sides = [side & (distance > 4 * ar.eps * abs(edge)) for side, edge in zip(sides, (lo, hi), strict=True)]
    return [distance[side.argmax()] * 0.75 if side.any() else None for side in sides]
