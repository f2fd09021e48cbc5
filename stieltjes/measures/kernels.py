"""Single and double contour integrals of real functions against kernels that are held as arrays.

The nodes are those of the upper half-plane. The sums are exact for rational stand-ins
for the functions. So to first order their errors are the misses of those stand-ins, weighted by the same
kernels.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from contour.numerics.arithmetic import Arithmetic, Array
from contour.numerics.clearance import rows
from contour.quadrature.cauchy import Fit


class Sampled(NamedTuple):
    """Functions on the first axis, and nodes on the second."""

    terms: Array
    """w·f(z), or the weights that make the stand-in interpolate f."""
    doubt: Array
    """|w| times the miss of f's stand-in on the spectrum nearby."""
    peak: Array = None
    """The largest ripple in that miss, which counts for mass that cancels before it reaches the path."""

    def part(self, index: Array) -> "Sampled":
        return Sampled(*(x if x is None else x[index] for x in self))


def sampled(fits: Sequence[Fit], ar: Arithmetic) -> tuple[Array, Sampled]:
    """The nodes of some mirrored rules, and the functions on them."""
    terms, doubts = [], []
    for fit in fits:
        after = np.searchsorted(fit.x, ar.mid(ar.real(fit.z)))
        miss = sum(fit.miss[:-1, np.clip(index, 0, len(fit.x) - 1)] for index in (after - 1, after))
        terms.append(rows(fit.values) * fit.w)
        doubts.append(miss * ar.abs(fit.w))
    peak = sum(fit.ripple[:-1].max(axis=1) for fit in fits)
    return np.concatenate([fit.z for fit in fits]), Sampled(np.hstack(terms), np.hstack(doubts), peak)


def single(f: Sampled, kernel: Array, error: Array, ar: Arithmetic) -> tuple[Array, Array]:
    """⟨f·kernel⟩ for each function, and its error. The kernel has nodes first, and a relative `error`."""
    return ar.real(f.terms @ kernel), (f.doubt + ar.abs(f.terms) * error) @ ar.abs(kernel)


def double(f: Sampled, kernel: Array, g: Sampled, error: Array, ar: Arithmetic) -> tuple[Array, Array]:
    """⟨⟨f(z₁)·kernel·g(z₂)⟩⟩ for each function in f with its partner in g, and its error.

    The kernel's second axis runs over the nodes and then their conjugates. If f is g, it must be symmetric.
    """
    after = ar.matmul(np.hstack([g.terms, ar.conj(g.terms)]) / 2, kernel.T)
    before = after
    if f is not g:
        same, opposite = np.split(ar.matmul(f.terms / 2, kernel), 2, axis=1)
        before = same + ar.conj(opposite)
    with ar.rough():
        noise = np.add(*np.split(ar.abs(kernel), 2, axis=1)) * (error[:, None] / 2 + error / 2)
        missed = f.doubt * ar.abs(after) + g.doubt * ar.abs(before)
        doubt = ar.mid((missed + ar.matmul(ar.abs(f.terms), noise) * ar.abs(g.terms)).sum(axis=1))
    return ar.real(f.terms * after).sum(axis=1), doubt
