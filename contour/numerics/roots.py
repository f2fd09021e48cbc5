"""Real roots in brackets, at any precision."""

from collections.abc import Callable

import numpy as np

from contour.numerics.arithmetic import FLOAT64, Arithmetic, Array


def bracketed_roots(f: Callable[[Array, Array], Array], lo: Array, hi: Array, ar: Arithmetic) -> Array:
    """The root of f(x, i) between lo[i] and hi[i], for each i, where f changes sign once.

    SciPy finds the first 16 digits of the distance from `lo`, and secant steps the rest.
    """
    from scipy.optimize.elementwise import find_root

    def rough(t: Array, i: Array) -> Array:
        return FLOAT64.number(f(ar.mid(lo[i] + (hi - lo)[i] * ar.number(t)), i))

    index = np.arange(len(lo))
    t = find_root(rough, (0.0, 1.0), args=(index,), tolerances={"fatol": 0}).x
    x, before = (ar.mid(lo + (hi - lo) * ar.number(u)) for u in (t, t * (1 - 2.0**-45)))
    if ar is FLOAT64:
        return x
    value_before = ar.mid(f(before, index))
    for _ in range(60):
        value = ar.mid(f(x[index], index))
        step = ar.mid(value * (x[index] - before) / (value - value_before))
        moving = ar.finite(step) & (ar.abs(step) < ar.abs(x[index] - before) * 2**10)
        index, before, value_before, step = index[moving], x[index][moving], value[moving], step[moving]
        x[index] = ar.mid(before - step)
        moving = ar.abs(step) > ar.abs(before) * ar.eps**0.9
        index, before, value_before = index[moving], before[moving], value_before[moving]
        if not len(index):
            break
    return x
