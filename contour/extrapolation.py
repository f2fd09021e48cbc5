"""Limits by Richardson's extrapolation."""

from collections.abc import Callable

import numpy as np

from contour.arithmetic import Array, Scalar
from contour.precision import Goal

RATIO = 2


def limit_at_zero(
    f: Callable[[Scalar], tuple[Array, Array]], start: Scalar, stop: Scalar, goal: Goal
) -> tuple[Array, Array]:
    """The limit of f(s) as s → 0, and its error, where f returns values and errors.

    Each entry must be analytic at 0, or have a simple pole there, in which case its limit is inf. The steps
    fall from `start`, and f must have taken on that behaviour by `stop`. Each entry keeps the extrapolation
    that has the least error, as in Ridders (1982).
    """
    ar, s, steps = goal.ar, start, 0
    value, error = f(s)
    pole = np.zeros(np.shape(value), bool)
    row, best, best_error = [(value, error)], value, (ar.abs(value) + goal.atol) * 1e6
    while np.any(best_error > goal.allowed(best)) and (s > stop or steps < 3 + 3 * goal.digits**0.5):
        s, steps, above = s / RATIO, steps + 1, row
        row = [f(s)]
        for order, (coarse, coarse_error) in enumerate(above, 1):
            (fine, fine_error), weight = row[-1], 1 / ar.number(RATIO**order - 1)
            row.append(
                (ar.mid(fine + (fine - coarse) * weight), fine_error + (fine_error + coarse_error) * weight)
            )
            # Two lower orders must agree, since every other term of an even function is missing.
            doubt = row[-1][1] + ar.abs(row[-1][0] - coarse) + ar.abs(fine - coarse)
            best, best_error = np.where(doubt < best_error, row[-1][0], best), np.minimum(doubt, best_error)
        doubling = ar.abs(row[0][0] - RATIO * above[0][0]) < above[0][0] / 10
        pole = np.where(ar.abs(row[0][0]) > 100 * row[0][1], doubling, pole & (s < 100 * stop))
        if np.all((row[0][1] > 10 * best_error) | (best_error <= goal.allowed(best))) and not pole.any():
            break  # Rounding has taken over.
    pole &= best_error > goal.allowed(best)
    return np.where(pole, ar.number(np.inf), best), np.where(pole, ar.number(0), best_error)
