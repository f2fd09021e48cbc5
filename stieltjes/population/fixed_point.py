"""The fixed point g_a = tr(C_a Q̄)/n, with Q̄ = (Σ π_a C_a/(1 + g_a) − zI)⁻¹.

Newton's method starts from the nodes already solved. Where it fails, or lands on another branch, it is
continued down from high above the node. The Jacobian is I − ΩD, with Ω_ab = tr(C_a Q̄ C_b Q̄)/n and
D = diag(π_a/(1 + g_a)²).
"""

from itertools import pairwise

import numpy as np

from contour.arithmetic import FLOAT64, Arithmetic, Array, Scalar
from contour.precision import Breakdown, brief
from stieltjes.population.system import Solution, System, solve_small
from stieltjes.progress import progress

_OVERHEAD = 100_000
"""The cost of one round of NumPy calls, in the units of `System.cost`."""
_NEIGHBOURS = 6


def solve(system: System, z: Array, tolerance: Scalar = 0, guess: Array = None) -> Solution:
    """The solution at complex nodes, to a relative tolerance or to rounding. On the axis, that from above."""
    ar = system.ar
    lower = np.asarray(ar.imag(z) < 0, dtype=bool)
    z = ar.mid(np.where(lower, ar.conj(z), z))
    key = z.tobytes() if ar is FLOAT64 else tuple(ar.export(z))
    reached, found = system.solved.get(key) or (np.inf, None)
    if reached > tolerance:
        found = _in_waves(system, z, tolerance, guess)
        system.solved.put(key, (tolerance, found), found.feedback.size)
    if not lower.any():
        return found  # type: ignore[no-any-return]
    return Solution(*(np.where(lower, ar.conj(x).T, x.T).T for x in found))


def take(found: Solution, index: Array) -> Solution:
    return Solution(*(x[index] for x in found))


def _in_waves(system: System, z: Array, tolerance: Scalar, guess: Array) -> Solution:
    """Solves a few nodes, then ever more between them, so that most start from a close interpolant."""
    ar, sketch = system.ar, system.sketch
    if ar is not FLOAT64 and sketch is not None:  # The same system in float64.
        with FLOAT64.active():
            try:
                guess = ar.number(solve(sketch, FLOAT64.complex(FLOAT64.number(z))).g)
            except Breakdown:
                guess = None
        return newton(system, z, guess, tolerance)
    if not sketch and (len(z) < 16 or len(z) * system.cost < _OVERHEAD):
        return newton(system, z, guess if guess is None else _hasten(system, z, guess), tolerance)
    # What is interpolated is log(1 + g) less that of the sketch, against log z.
    place, rough = np.log(z), solve(sketch, z) if sketch else None
    base = (np.log(1 + rough.g), rough.slope / (1 + rough.g)) if rough else np.zeros((2, len(z), 1))
    order, singly = _spread(place), system.cost > 10 * _OVERHEAD and sketch is not None
    ends = [1 if singly else min(len(z), 32 if system.cost < _OVERHEAD / 10 else 6)]
    while ends[-1] < len(z):
        ends.append(min(len(z), ends[-1] + 1 if singly else 6 * ends[-1]))
    first, guess = order[: ends[0]], rough.g if rough else guess
    found = newton(system, z[first], guess if guess is None else guess[first], tolerance)
    for start, stop in progress(list(pairwise(ends)), description="Solving"):
        done, new = order[:start], order[start:stop]
        values, slopes = (
            np.log((1 + found.g) * np.exp(-base[0][done])),
            found.slope / (1 + found.g) - base[1][done],
        )
        guess = np.exp(base[0][new] + _hermite(place[done], values, slopes * z[done, None], place[new])) - 1
        found = Solution(
            *map(np.concatenate, zip(found, newton(system, z[new], guess, tolerance), strict=True))
        )
    return take(found, np.argsort(order))


def _hasten(system: System, z: Array, g: Array) -> Array:
    """Bare Newton steps, for a system so cheap that checking them would be most of the work."""
    for _ in range(8):
        kappa = system.shares / (1 + g)
        first, second = system.traces(z, kappa)
        jacobian = np.eye(g.shape[1]) - second[:, 1:, 1:] * (kappa / (1 + g))[:, None]
        change = solve_small(jacobian, (first[:, 1:] - g)[..., None], system.ar)[..., 0]
        g = g + change
        if abs(change / (1 + g)).max() < 1e-6:
            break
    return g


def _spread(place: Array) -> Array:
    """An order of the nodes in which every prefix is spread evenly among them."""
    ranked = np.argsort(place.real, kind="stable")
    index = np.arange(len(place))
    return ranked[
        np.argsort(-np.where((index == 0) | (index == index[-1]), len(place), index & -index), kind="stable")
    ]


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
        total, size = (
            total + np.where(trusted, term, 0),
            np.where(trusted, np.maximum(abs(term), size / 10), 0),
        )
    return total


def step(system: System, z: Array, g: Array) -> tuple[Solution, Array, Array]:
    """One Newton step: the solution as far as it is known, and the relative sizes of the step and of rounding."""
    ar, h, k = system.ar, 1 + g, g.shape[1]
    kappa = system.shares / h
    first, second = system.traces(z, kappa)
    weight, mixed = kappa / h, second[:, 1:, 0]
    feedback = second[:, 1:, 1:] * weight[:, None]
    inverse = solve_small(
        np.eye(k, dtype=int) - feedback, np.broadcast_to(ar.number(np.eye(k)), feedback.shape), ar
    )
    change, slope = (ar.mid((inverse * x[:, None]).sum(axis=2)) for x in (first[:, 1:] - g, mixed))
    # Rounding acts like a shift of z, and like a relative change in each κ.
    size, shift = ar.abs(h), ar.abs(z) * (2 * ar.eps) + system.blur * ar.abs(kappa).sum(axis=1)
    noise = (ar.abs(g) + (ar.abs(feedback) * size[:, None]).sum(axis=2)) * (2 * ar.eps) + ar.abs(
        mixed
    ) * shift[:, None]
    noise = (ar.abs(inverse) * noise[:, None]).sum(axis=2)
    # A relative change in κ is this much larger in Q̄, and Newton's next step is about its square.
    gearing = (ar.abs(np.einsum("naa->na", feedback)) * size / (ar.abs(g) + ar.tiny)).max(axis=1) + 1
    moved, blurred = ((x / size).max(axis=1) for x in (ar.abs(change), noise))
    left = np.minimum(moved * gearing * ar.abs(inverse).max(axis=(1, 2)) * 4, ar.number(1)) * moved
    g, pull = ar.mid(g + change), mixed * weight
    m, null = (first[:, 0] + (pull * change).sum(axis=1)) / system.c, system.null / z
    square, trace = ar.abs(second[:, 0, 0] - null / z), ar.abs(first[:, 0] + null)
    doubt = (ar.abs(pull) * (noise + size * (2 * left + 2 * ar.eps)[:, None])).sum(axis=1) + square * shift
    error = (left + blurred + 2 * ar.eps) * gearing
    worst = error + shift * square / (trace + ar.abs(null) * ar.eps + ar.tiny)
    m_error = doubt / system.c + ar.abs(m) * (4 * ar.eps)
    found = Solution(z, g, ar.mid(system.shares / (1 + g)), slope, feedback, m, m_error, error, shift, worst)
    return found, ar.log10(moved), ar.log10(np.stack([left, blurred + ar.eps]))


def newton(system: System, z: Array, guess: Array, tolerance: Scalar) -> Solution:
    """Each node iterates at its own height above its target, which falls as it converges and rises if not.

    Heights and step sizes are held as their logarithms to base 10.
    """
    ar, count = system.ar, len(z)
    zero = np.full((count, len(system.shares)), ar.complex(ar.number(0)))
    top = ar.log10(system.bounds[1] + system.lowest) + 0.3
    leap = ar.log10(z) - 0.3  # From below this height, go straight to the target.
    height, safe_height, drop = (
        np.full(count, top if guess is None else -np.inf),
        np.full(count, np.inf),
        np.ones(count),
    )
    g, safe = zero.copy() if guess is None else ar.complex(guess), [z.copy(), zero.copy(), zero.copy()]
    last, tries, active = np.full(count, np.inf), np.zeros(count, int), np.arange(count)
    goal, parts = ar.log10(ar.number(tolerance)), []

    def lifted(index: Array) -> Array:
        lift = np.where(
            np.isfinite(height[index]),
            ar.number(10) ** ar.number(np.nan_to_num(height[index], neginf=0)),
            0 * ar.eps,
        )
        return ar.mid(z[index] + ar.complex(0 * lift, lift))

    for _ in range(300 + ar.bits):
        found, moved, (left, blurred) = step(system, lifted(active), g[active])
        final = np.isinf(height[active])
        converged = (
            (left < goal) | ((left < blurred - 1) & (moved < blurred / 2 - 1)) | (moved < blurred + 0.5)
        )
        if not final.all():  # On the way down it is enough to be sure of the branch.
            height_of_g = ar.log10(ar.imag(found.g) / ar.abs(1 + found.g)).min(axis=1)
            converged |= ~final & (moved < -1.3) & (left < height_of_g - 1.1)
        g[active], tries[active] = found.g, tries[active] + 1
        good = converged.copy()
        if converged.any():
            found = take(found, converged)
            found, good[converged] = _on_branch(found, np.maximum(left, blurred)[converged], ar)
        done, landed = good & final, good & ~final
        failed = ~good & (
            converged | ~np.isfinite(moved) | (tries[active] > 4) & (moved > last[active] - 0.1)
        )
        last[active] = moved
        if done.any():
            parts.append((active[done], take(found, done[converged])))
        if landed.any():
            index, here = active[landed], take(found, landed[converged])
            safe[0][index], safe[1][index], safe[2][index] = here.z, here.g, here.slope
            safe_height[index], drop[index] = height[index], drop[index] * np.where(tries[index] < 3, 1.5, 1)
        if (landed | failed).any():
            index = active[failed]
            leap[index] = np.where(
                final[failed], np.minimum(leap[index], safe_height[index] - 1), leap[index]
            )
            drop[index] /= np.where(final[failed], 1, 2)
            index = active[landed | failed]
            fresh, above = np.isinf(safe_height[index]), safe_height[index]
            lower = np.where(
                above <= leap[index] + 0.01, -np.inf, np.maximum(above - drop[index], leap[index])
            )
            height[index] = np.where(fresh, np.maximum(top, height[index] + 1), lower)
            # 1 + g is close to a power of z, both near 0 and far away.
            start, h, slope = safe[0][index], 1 + safe[1][index], safe[2][index]
            g[index] = ar.mid(h * np.exp((np.log(lifted(index) / start) * start)[:, None] * slope / h) - 1)
            last[index], tries[index] = np.inf, 0
        if not len(active := active[~done]):
            order = np.argsort(np.concatenate([index for index, _ in parts]))
            return take(Solution(*map(np.concatenate, zip(*(part for _, part in parts), strict=True))), order)
    raise Breakdown(
        f"The fixed point did not converge at z = {brief(z[active[0]])}, which may be an edge of the support."
    )


def _on_branch(found: Solution, doubt: Array, ar: Arithmetic) -> tuple[Solution, Array]:
    """Which solutions are the Stieltjes one: each g_a has Im g_a > 0, or is real and stable.

    On the axis the conjugate of a solution is one too, and is turned back.
    """
    clear = ar.log10(ar.imag(found.g) / ar.abs(1 + found.g)) > doubt[:, None] + 1
    below = clear & (ar.imag(found.g) < 0)
    axis = ar.mid(ar.imag(found.z)) == 0
    flip, gap = axis & below.any(axis=1), axis & ~clear.any(axis=1)
    if gap.any():  # What is left of the imaginary parts there is rounding.
        found = Solution(
            *(np.where(gap, ar.complex(ar.real(x)).T, x.T).T if ar.is_complex(x) else x for x in found)
        )
    if flip.any():
        found = Solution(*(np.where(flip, ar.conj(x).T, x.T).T for x in found))
        below = np.where(flip[:, None], clear & ~below, below)
    good = ~below.any(axis=1)
    if not clear.all():
        feedback = ar.abs(found.feedback).astype(float) * (~clear[:, :, None] & ~clear[:, None, :])
        radius = abs(np.linalg.eigvals(feedback)).max(axis=1) if clear.shape[1] > 1 else feedback[:, 0, 0]
        good &= radius < 1 + 10 ** (doubt + 1) + 1e-15
    return found, good
