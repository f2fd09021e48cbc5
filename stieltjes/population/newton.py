"""Newton's method for g_a = tr(C_a Q̄)/n, kept on the Stieltjes branch.

The Jacobian is I − ΩD, with Ω_ab = tr(C_a Q̄ C_b Q̄)/n and D = diag(π_a/(1 + g_a)²). Here each equation and
each unknown is divided by its 1 + g_a, so that all sizes are relative ones.
"""

from typing import NamedTuple

import numpy as np

from contour.numerics.arithmetic import Arithmetic, Array, Scalar
from contour.numerics.precision import Breakdown, brief
from stieltjes.population.system import Solution, System, inverses


class Step(NamedTuple):
    """The solution as far as one Newton step knows it, and log₁₀ of three relative sizes at each node."""

    found: Solution
    moved: Array
    """The step."""
    left: Array
    """The next step, foreseen."""
    noise: Array
    """The step that rounding alone would cause."""


def step(system: System, z: Array, g: Array, bare: int = 0) -> Step:
    """One step with its errors, after up to `bare` steps without, if the errors are most of the work."""
    ar = system.ar
    while True:
        kappa = system.shares / (h := 1 + g)
        first, second = system.traces(z, kappa)
        feedback = second[:, 1:, 1:] * kappa[:, None] / h[..., None]
        jacobian, residual = np.eye(g.shape[1], dtype=int) - feedback, (first[:, 1:] - g) / h
        if not bare:
            break
        change = (inverses(jacobian, ar) * residual[:, None]).sum(axis=2)
        g, bare = g + change * h, bare - 1 if abs(change).max() > 1e-6 else 0
    trace, square, mixed = first[:, 0], second[:, 0, 0], second[:, 1:, 0]
    size, drive = ar.abs(h), mixed / h

    # Rounding acts like a shift of z, and like a relative change in each κ.
    load, gain = ar.abs(kappa).sum(axis=1), ar.abs(feedback)
    shift = ar.abs(z) * (2 * ar.eps) + (ar.abs(kappa) * system.blur).sum(axis=1)
    noise = (ar.abs(g) / size + gain.sum(axis=2)) * (2 * ar.eps) + ar.abs(drive) * shift[:, None]

    if (near := system.near_threshold(load)).any():
        # Weighted by κ, the equations sum to rank/n − 1 + z·tr Q̄/n + Σ κ_a = 0, in which nothing cancels.
        row, scale = (near, system.shares.argmax()), abs(system.excess) + ar.abs(z * trace) + load
        jacobian[row] = (kappa * (1 - z[:, None] * mixed) / scale[:, None])[near]
        residual[row] = ((z * trace + kappa.sum(axis=1) + system.excess) / scale)[near]
        drive[row] = ((trace + z * square) / scale)[near]
        blur = (ar.abs(z * square) * shift / scale)[near]
        noise[row] = (1 + ar.abs(jacobian[row]).sum(axis=1)) * (2 * ar.eps) + blur

    inverse = inverses(jacobian, ar)
    change, slope = (ar.mid((inverse * x[:, None]).sum(axis=2)) for x in (residual, drive))
    inverse = ar.abs(inverse)
    noise = (inverse * noise[:, None]).sum(axis=2)
    moved, blurred = ar.abs(change).max(axis=1), noise.max(axis=1)
    # A relative change in κ is this much larger in Q̄, and Newton's next step is about its square.
    gearing = (np.einsum("naa->na", gain) * size / (ar.abs(g) + ar.tiny)).max(axis=1) + 1
    left = np.minimum(moved * gearing * inverse.max(axis=(1, 2)) * 4, ar.number(1)) * moved

    g, pull = ar.mid(g + change * h), mixed * kappa
    m = (trace + (pull * change).sum(axis=1) - system.null / z) / system.c
    drifted = ar.abs(square) * shift
    doubt = (ar.abs(pull) * (noise + (2 * left + 2 * ar.eps)[:, None])).sum(axis=1) + drifted
    error = (left + blurred + 2 * ar.eps) * gearing + system.drift
    found = Solution(
        z=z,
        g=g,
        kappa=ar.mid(system.shares / (1 + g)),
        slope=slope * h,
        feedback=feedback,
        m=m,
        m_error=doubt / system.c + ar.abs(m) * (4 * ar.eps),
        error=error,
        shift=shift,
        worst=error + drifted / (ar.abs(trace) + ar.tiny),
    )
    return Step(found, *ar.log10(np.stack([moved, left, blurred + ar.eps])))


class _Descent:
    """Each node iterates at its own height above its target, which falls as it converges and rises if not.

    Heights are held as their logarithms to base 10, so the target itself is at −inf.
    """

    def __init__(self, system: System, z: Array, *, warm: bool) -> None:
        self.ar, self.z = system.ar, z
        self.top = self.ar.log10(system.bounds[1] + system.lowest) + 0.3  # Here g = 0 is a good start.
        self.height = np.full(len(z), -np.inf if warm else self.top)
        self.stride = np.ones(len(z))
        self.leap = self.ar.log10(z) - 0.3  # From this height, go straight to the target.
        # The lowest height solved so far, and z, g and dg/dz there.
        self.foothold = np.full(len(z), np.inf)
        self.start = z.copy()
        self.g, self.slope = np.full((2, len(z), len(system.shares)), self.ar.complex(self.ar.number(0)))

    def position(self, index: Array) -> Array:
        ar, z, height = self.ar, self.z[index], self.height[index]
        if (up := np.isfinite(height)).any():
            lift = ar.number(10) ** ar.number(height[up])
            z[up] = ar.mid(z[up] + ar.complex(0 * lift, lift))
        return z

    def land(self, index: Array, found: Solution, quick: Array) -> None:
        self.start[index], self.g[index], self.slope[index] = found.z, found.g, found.slope
        self.foothold[index] = self.height[index]
        self.stride[index[quick]] *= 1.5

    def slip(self, index: Array) -> None:
        leapt = np.isinf(self.height[index])
        self.leap[index[leapt]] = np.minimum(self.leap, self.foothold - 1)[index[leapt]]
        self.stride[index[~leapt]] /= 2

    def move(self, index: Array) -> Array:
        """Chooses the next heights, and returns a guess for g there."""
        foothold, leap = self.foothold[index], self.leap[index]
        lower = np.where(foothold <= leap + 0.01, -np.inf, np.maximum(foothold - self.stride[index], leap))
        self.height[index] = np.where(np.isinf(foothold), np.maximum(self.top, self.height[index] + 1), lower)
        return power_law(self.start[index], self.g[index], self.slope[index], self.position(index), self.ar)


def power_law(start: Array, g: Array, slope: Array, z: Array, ar: Arithmetic) -> Array:
    """A guess at z from g and its slope at `start`. Both near 0 and far away, 1 + g is nearly a power."""
    return ar.mid((1 + g) * np.exp((np.log(z / start) * start)[:, None] * slope / (1 + g)) - 1)


def newton(system: System, z: Array, guess: Array, tolerance: Scalar, bare: int = 0) -> Solution:
    """From a guess, or from high above where there is none or it leads to another branch."""
    ar, descent = system.ar, _Descent(system, z, warm=guess is not None)
    g = descent.g.copy() if guess is None else ar.complex(guess)
    goal, active, solved = ar.log10(ar.number(tolerance)), np.arange(len(z)), []
    before, tries = np.full(len(z), np.inf), np.zeros(len(z), int)
    for _ in range(300 + ar.bits):
        found, moved, left, noise = step(system, descent.position(active), g[active], bare)
        bare, arrived = 0, np.isinf(descent.height[active])
        converged = (left < goal) | ((left < noise - 1) & (moved < noise / 2 - 1)) | (moved < noise + 0.5)
        if not arrived.all():  # On the way down it is enough to be sure of the branch.
            converged |= ~arrived & (moved < -1.3) & (left < _tilt(found, ar).min(axis=1) - 1.1)
        tries[active] += 1
        stalled = ~np.isfinite(moved) | ((tries[active] > 4) & (moved > before[active] - 0.1))
        g[active], before[active], good = found.g, moved, converged.copy()
        if not (converged | stalled).any():
            continue
        if converged.any():
            found, good[converged] = _on_branch(found.take(converged), np.maximum(left, noise)[converged], ar)
        done, landed, failed = good & arrived, good & ~arrived, ~good & (converged | stalled)
        if done.any():
            solved.append((active[done], found.take(done[converged])))
        if landed.any():
            descent.land(active[landed], found.take(landed[converged]), quick=tries[active[landed]] < 3)
        if len(moving := active[landed | failed]):
            descent.slip(active[failed])
            g[moving], before[moving], tries[moving] = descent.move(moving), np.inf, 0
        if not len(active := active[~done]):
            indices, parts = zip(*solved, strict=True)
            return Solution.joined(parts).take(np.argsort(np.concatenate(indices)))
    raise Breakdown(
        f"The fixed point did not converge at z = {brief(z[active[0]])}, which may be an edge of the support."
    )


def _tilt(found: Solution, ar: Arithmetic) -> Array:
    return ar.log10(ar.imag(found.g) / ar.abs(1 + found.g))


def _on_branch(found: Solution, doubt: Array, ar: Arithmetic) -> tuple[Solution, Array]:
    """Which solutions are the Stieltjes one: each g_a has Im g_a > 0, or is real and stable.

    On the axis the conjugate of a solution is one too, and is turned back.
    """
    clear = _tilt(found, ar) > doubt[:, None] + 1
    below = clear & (ar.imag(found.g) < 0)
    axis = ar.mid(ar.imag(found.z)) == 0
    flip, gap = axis & below.any(axis=1), axis & ~clear.any(axis=1)
    if gap.any():  # What is left of the imaginary parts there is rounding.
        found = found.changed(gap, lambda x: ar.complex(ar.real(x)) if ar.is_complex(x) else x)
    if flip.any():
        found, below = found.changed(flip, ar.conj), np.where(flip[:, None], clear & ~below, below)
    good = ~below.any(axis=1)
    if not clear.all():
        feedback = ar.abs(found.feedback).astype(float) * (~clear[:, :, None] & ~clear[:, None, :])
        radius = abs(np.linalg.eigvals(feedback)).max(axis=1) if clear.shape[1] > 1 else feedback[:, 0, 0]
        good &= radius < 1 + 10 ** (doubt + 1) + 4e-15
        # Next to a hard edge both branches have a radius that rounds to 1, but only one is positive.
        good &= ~((ar.real(found.z) < 0) & (ar.real(found.g) < -1).any(axis=1))
    return found, good
