"""What class means add to the resolvent: a perturbation of rank k, by Woodbury's identity.

With M the p × k matrix of means, everything goes through A = diag((1 + g_a)/π_a) + MᵀQ̄M.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from contour.numerics.arithmetic import FLOAT64, Array, Scalar
from contour.numerics.roots import bracketed_roots
from stieltjes.matrices.eigen import eigh
from stieltjes.population.fixed_point import solve
from stieltjes.population.system import Solution, System, inverses


class Response(NamedTuple):
    """The equivalent of Q·(start + Xy/n), for several pairs of a start and labels y, on the last axis."""

    v: Array
    """Its mean, Q̄·(start + M·r)."""
    r: Array
    """A⁻¹·(y − MᵀQ̄·start), which also sets how it fluctuates."""
    error: Array
    """The relative error at each node."""


def respond(system: System, at: Solution, means: Array, starts: Array, labels: Array = 0) -> Response:
    """Vectors are columns in the system's basis, and `means` may be None."""
    ar, k = system.ar, len(system.shares)
    if means is None:
        return Response(system.apply(at, starts), np.zeros((len(at.z), k, starts.shape[1]), int), at.worst)
    # Long means that are nearly parallel would cancel in A. So the work is done on their principal axes.
    rough = FLOAT64.number(means / (ar.abs(means).max() + ar.tiny))
    axes = ar.number(np.linalg.svd(rough, full_matrices=len(means) < k)[2].T)
    given = np.hstack([ar.mid(means @ axes), starts])
    applied = system.apply(at, given)
    images, direct = np.split(applied, [k], axis=2)
    overlap, pushed = np.split(given[:, :k].T @ applied, [k], axis=2)
    own = (axes.T / at.kappa[:, None]) @ axes
    sizes = ar.abs(own) + ar.abs(overlap)
    scale = np.sqrt(np.einsum("naa->na", sizes) + ar.tiny)
    scales = scale[..., None] * scale[:, None]
    inverse = inverses(ar.mid((own + overlap) / scales), ar)
    r = ar.mid((inverse / scales) @ ((axes.T @ labels if np.ndim(labels) else labels) - pushed))
    condition = (ar.abs(inverse) @ (sizes / scales)).sum(axis=2).max(axis=1)
    # Each mean is rounded relative to its length, which the shorter axes feel more.
    rounding = (scale.max(axis=1) / scale.min(axis=1) + condition) * (2 * ar.eps)
    size = ar.abs(applied)
    gain = ((size * size).sum(axis=1) / ((size * ar.abs(given)).sum(axis=1) + ar.tiny)).max(axis=1)
    error = np.minimum(at.error + at.shift * gain, at.worst)
    return Response(direct + images @ r, axes @ r, error * (1 + condition / 4) + rounding)


def spectral_top(system: System, means: Array) -> Scalar:
    """An upper bound on the spectrum with its spikes."""
    scaled = means * np.sqrt(system.shares)
    longest = np.sqrt(eigh(scaled.T @ scaled, system.ar)[0][-1])
    return system.ar.mid((np.sqrt(system.bounds[1]) + longest) ** 2 * 1.001)


def finest_scale(system: System, means: Array, floor: float) -> Scalar:
    """The least |z| at which Q̄ or the effect of some means (rows, or None) changes character.

    Where covariances vanish, a mean makes a spike of its own squared length, however small that is. After a
    change of basis, a square below `floor` times the largest is taken to be rounding.
    """
    if means is None:
        return system.lowest
    scaled = FLOAT64.number(system.rotate(means.T) * np.sqrt(system.shares))
    whole, inert = (np.linalg.svd(x, compute_uv=False) for x in (scaled, scaled[system.inert]))
    least = whole[0] * floor**0.5
    least_inert = inert.max(initial=0) * floor if system.basis is None else least
    lengths = [*whole[whole > least], *inert[inert > least_inert]]
    return min([system.lowest, *(system.ar.number(float(x)) ** 2 for x in lengths)])


def levels(system: System, at: Solution, means: Array) -> Array:
    """The sorted eigenvalues of √π·A·√π at real nodes. In a gap each rises, and spikes are their zeros."""
    ar, scaled = system.ar, means * np.sqrt(system.shares)
    matrices = ar.real(
        np.eye(len(system.shares), dtype=int) * (1 + at.g[:, None]) + scaled.T @ system.apply(at, scaled)
    )
    return np.array([eigh((matrix + matrix.T) / 2, ar)[0] for matrix in matrices])


def spikes(system: System, means: Array, gaps: Sequence[tuple[Scalar, Scalar]]) -> tuple[Array, Array]:
    """The isolated eigenvalues within some gaps, rising and with multiplicity, and their errors."""
    ar = system.ar

    def at(x: Array, guess: Array = None) -> tuple[Array, Array, Array]:
        found = solve(system, ar.complex(x), guess=guess)
        return levels(system, found, means), found.error * ar.abs(1 + found.g).max(axis=1), found.g

    def level_at(x: Array, i: Array) -> Array:
        values, _, latest[i] = at(x, latest[i])
        return values[np.arange(len(x)), level[i]]

    lo, hi = np.array(gaps).T
    (below, _, _), (above, _, latest) = at(lo), at(hi)
    gap, level = np.nonzero((below < 0) & (above > 0))
    if not len(gap):
        return lo[:0], lo[:0]
    latest = latest[gap]
    x = bracketed_roots(level_at, lo[gap], hi[gap], ar)
    shift = np.minimum(x - lo[gap], hi[gap] - x) / 16
    (here, noise, _), (beside, _, _) = at(x, latest), at(x + shift, latest)
    here, beside = (values[np.arange(len(x)), level] for values in (here, beside))
    error = (ar.abs(here) + 2 * noise) * shift / ar.abs(beside - here) + x * (4 * ar.eps)
    order = np.argsort(x)
    return x[order], ar.mid(error[order])
