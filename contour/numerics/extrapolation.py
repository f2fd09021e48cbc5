"""Limits by Richardson's extrapolation."""

from collections.abc import Callable

import numpy as np

from contour.numerics.arithmetic import Array, Scalar
from contour.numerics.precision import Goal

RATIO = 2


def limit_at_zero(
    f: Callable[[Scalar], Array], start: Scalar, stop: Scalar, goal: Goal
) -> tuple[Array, Array]:
    """The limit of f(s) as s → 0, and its error, where f returns values and errors.

    Each entry must be analytic at 0, or have a simple pole there with a positive residue, in which case its
    limit is inf. The steps fall from `start`, and growth that lasts until `stop` is taken for a pole. Each
    entry keeps the extrapolation that has the least error, as in Ridders (1982).
    """
    ar, s = goal.ar, start
    value, error = f(s)
    row, rise, pole = [(value, error)], 0 * value, np.zeros(np.shape(value), bool)
    best, best_error = value, (ar.abs(value) + goal.atol) * 1e6
    for steps in range(1, 2 * ar.bits):
        s, above = s / RATIO, row
        value, error = f(s)
        row = [(value, error)]
        for order, (coarse, coarse_error) in enumerate(above, 1):
            (fine, fine_error), weight = row[-1], 1 / ar.number(RATIO**order - 1)
            finer, noise = (
                ar.mid(fine + (fine - coarse) * weight),
                fine_error + (fine_error + coarse_error) * weight,
            )
            row.append((finer, noise))
            # Two lower orders must agree, since every other term of an even function is missing.
            doubt = noise + ar.abs(finer - coarse) + ar.abs(fine - coarse)
            best, best_error = np.where(doubt < best_error, finer, best), np.minimum(doubt, best_error)
        # Differences double at a pole, however small it is beside the rest of the value.
        before, rise = rise, ar.mid(value - above[0][0])
        doubling = ar.abs(rise - RATIO * before) < before / 10
        pole = np.where(ar.abs(rise) > 100 * error, doubling, pole & (s < 100 * stop))
        settled = ~pole & ((best_error <= goal.allowed(best)) | (error > 10 * best_error))
        if s <= stop and steps > 2 + 3 * goal.digits**0.5:  # Go on only where rounding is still far away.
            settled |= pole | (best_error < 1000 * error)
        if settled.all():
            break
    return np.where(pole, ar.number(np.inf), best), np.where(pole, ar.number(0), best_error)
