"""The fixed point g_a = tr(C_a Q̄)/n, with Q̄ = (Σ π_a C_a/(1 + g_a) − zI)⁻¹.

Most of the work is saved by good guesses: from a cheaper system, and from the nodes already solved.
"""

from itertools import pairwise

import numpy as np

from contour.numerics.arithmetic import FLOAT64, Array, Scalar
from contour.numerics.precision import Breakdown
from stieltjes.population.newton import newton
from stieltjes.population.system import Solution, System
from stieltjes.progress import progress

_OVERHEAD = 100_000
"""The cost of one round of NumPy calls, in the units of `System.cost`."""
_NEIGHBOURS = 6


def solve(system: System, z: Array, tolerance: Scalar = 0, guess: Array = None) -> Solution:
    """The solution at complex nodes, to a relative tolerance or to rounding. On the axis it is from above."""
    ar = system.ar
    lower = np.asarray(ar.imag(z) < 0, dtype=bool)
    z = ar.mid(np.where(lower, ar.conj(z), z))
    key = z.tobytes() if ar is FLOAT64 else tuple(ar.export(z))
    found: Solution
    if (known := system.solved.get(key)) and known[0] <= tolerance:
        found = known[1]
    else:
        found = _solve(system, z, tolerance, guess)
        system.solved.put(key, (tolerance, found), found.feedback.size)
    return found.changed(lower, ar.conj) if lower.any() else found


def _solve(system: System, z: Array, tolerance: Scalar, guess: Array) -> Solution:
    if system.ar is not FLOAT64:
        return newton(system, z, _from_float64(system, z), tolerance)
    if system.sketch is None and (len(z) < 16 or len(z) * system.cost < _OVERHEAD):
        return newton(system, z, guess, tolerance, bare=0 if guess is None else 8)
    return _in_waves(system, z, tolerance, guess)


def _from_float64(system: System, z: Array) -> Array:
    if system.sketch is None:
        return None
    with FLOAT64.active():
        try:
            return system.ar.number(solve(system.sketch, FLOAT64.complex(FLOAT64.number(z))).g)
        except Breakdown:
            return None


def _in_waves(system: System, z: Array, tolerance: Scalar, guess: Array) -> Solution:
    """Solves a few nodes, then ever more between them, so that most start from a close interpolant.

    What is interpolated is log(1 + g) less that of any sketch, against log z.
    """
    base, base_slope = np.ones((len(z), 1)), np.zeros((len(z), 1))
    if system.sketch:
        rough = solve(system.sketch, z)
        base, base_slope = 1 + rough.g, rough.slope / (1 + rough.g)
        guess = rough.g if guess is None else guess
    place = np.log(z)
    order, ends = _spread(place), _wave_ends(system, len(z))
    first = order[: ends[0]]
    found = newton(system, z[first], guess if guess is None else guess[first], tolerance)
    for start, stop in progress(list(pairwise(ends)), description="Solving"):
        done, new, h = order[:start], order[start:stop], 1 + found.g
        slopes = (found.slope / h - base_slope[done]) * z[done, None]
        guess = base[new] * np.exp(_hermite(place[done], np.log(h / base[done]), slopes, place[new])) - 1
        found = Solution.joined([found, newton(system, z[new], guess, tolerance)])
    return found.take(np.argsort(order))


def _wave_ends(system: System, nodes: int) -> list[int]:
    """The number of nodes solved after each wave. The dearer a node, the smaller the waves."""
    if system.sketch and system.cost > 10 * _OVERHEAD:
        return list(range(1, nodes + 1))
    ends = [min(nodes, 32 if system.cost < _OVERHEAD / 10 else 6)]
    while ends[-1] < nodes:
        ends.append(min(nodes, 6 * ends[-1]))
    return ends


def _spread(place: Array) -> Array:
    """An order of the nodes in which every prefix is spread evenly among them."""
    index = np.arange(len(place))
    priority = index & -index  # The largest power of 2 that divides each.
    priority[[0, -1]] = len(place)
    return np.argsort(place.real, kind="stable")[np.argsort(-priority, kind="stable")]


def _hermite(x: Array, y: Array, slope: Array, at: Array) -> Array:
    """Interpolates values and slopes at the nodes next to each point, for as long as the terms shrink."""
    ranked, count = np.argsort(x.real), min(_NEIGHBOURS, len(x))
    first = np.clip(np.searchsorted(x.real[ranked], at.real) - count // 2, 0, len(x) - count)
    near = ranked[first + np.arange(count)[:, None]]
    near = np.take_along_axis(near, np.argsort(abs(x[near] - at), axis=0), axis=0).repeat(2, axis=0)
    nodes, table = x[near][..., None], y[near]
    total, product, size = table[0], np.ones((len(at), 1)), np.ones(table[0].shape)
    for order in range(1, len(near)):  # Newton's divided differences.
        table = np.diff(table, axis=0) / (nodes[order:] - nodes[:-order])
        if order == 1:
            table[::2] = slope[near[::2]]
        product = product * (at[:, None] - nodes[order - 1])
        term = table[0] * product
        trusted = abs(term) < 10 * size
        total = total + np.where(trusted, term, 0)
        size = np.where(trusted, np.maximum(abs(term), size / 10), 0)
    return total
