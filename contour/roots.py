"""Real roots in brackets, at any precision."""

from collections.abc import Callable

import numpy as np

from contour.arithmetic import FLOAT64, Arithmetic, Array


def bracketed_roots(f: Callable[[Array, Array], Array], lo: Array, hi: Array, ar: Arithmetic) -> Array:
    """The root of f(x, i) between lo[i] and hi[i], for each i, where f changes sign once.

    Chandrupatla's method finds the first 16 digits of the distance from `lo`, and secant steps the rest.
    """

    def rough(t: Array, i: Array) -> Array:
        return FLOAT64.number(f(ar.mid(lo[i] + (hi - lo)[i] * ar.number(t)), i))

    index = np.arange(len(lo))
    t = _chandrupatla(rough, len(lo))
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


def _chandrupatla(f: Callable[[Array, Array], Array], count: int) -> Array:
    """Roots in [0, 1] by inverse quadratic interpolation where it is safe, and bisection elsewhere.

    Chandrupatla (1997). SciPy has it too, but importing its optimisers takes longer than most curves do.
    """
    index, roots = np.arange(count), np.full(count, np.nan)
    a, b = np.zeros(count), np.ones(count)  # The newest point, and the other end of the bracket.
    fa, fb = f(a, index), f(b, index)
    c, fc = b, fb  # The point last dropped.
    with FLOAT64.active():
        while True:
            best = np.where(abs(fa) < abs(fb), a, b)
            least = (2 * FLOAT64.eps * best + FLOAT64.tiny) / abs(b - a)
            signs = np.sign(fa) * np.sign(fb)
            roots[index] = np.where(signs <= 0, best, np.nan)
            going = (signs < 0) & (least < 0.5)
            if not going.any():
                return roots
            index, a, b, c, fa, fb, fc, least = (x[going] for x in (index, a, b, c, fa, fb, fc, least))
            xi, phi = (a - b) / (c - b), (fa - fb) / (fc - fb)
            quadratic = fa / (fb - fa) * fc / (fb - fc) + (c - a) / (b - a) * fa / (fc - fa) * fb / (fc - fb)
            step = np.where((phi**2 < xi) & ((1 - phi) ** 2 < 1 - xi), quadratic, 0.5)
            x = a + np.clip(step, least, 1 - least) * (b - a)
            fx = f(x, index)
            same = np.sign(fx) == np.sign(fa)
            c, fc, b, fb = (np.where(same, u, v) for u, v in ((a, b), (fa, fb), (b, a), (fb, fa)))
            a, fa = x, fx
