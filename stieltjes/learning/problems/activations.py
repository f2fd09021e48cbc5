"""Activation functions, and their kernels E[σ(wᵀa)·σ(wᵀb)] for standard normal w.

The closed forms are those of Louart, Liao and Couillet (2018), Table 1.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from contour.numerics.arithmetic import Arithmetic, Array


class Geometry(NamedTuple):
    """For each pair of a row a and a row b."""

    dot: Array
    norms: tuple[Array, Array]
    chords: tuple[Array, Array]
    """‖â − b̂‖ and ‖â + b̂‖ for the unit vectors, from which small angles follow without loss."""
    ar: Arithmetic

    @property
    def tilt(self) -> Array:
        """π/2 less the angle between a and b."""
        near, far = self.chords
        tilt = self.ar.pi / 2 - 2 * self.ar.arcsin(np.minimum(near, far) / 2)
        return np.where(near < far, tilt, -tilt)

    @property
    def area(self) -> Array:
        """‖a‖·‖b‖·sin(angle)."""
        return self.norms[0] * self.norms[1] * self.chords[0] * self.chords[1] / 2

    @property
    def nonzero(self) -> Array:
        return (self.norms[0] > 0) & (self.norms[1] > 0)


def geometry(a: Array, b: Array, ar: Arithmetic) -> Geometry:
    norms = [ar.mid(np.sqrt((x * x).sum(axis=1))) for x in (a, b)]
    u, v = (ar.mid(x / (norm[:, None] + ar.tiny)) for x, norm in zip((a, b), norms, strict=True))
    cosine, chords = ar.mid(u @ v.T), []
    for sign in (1, -1):
        square = ar.mid(2 - 2 * sign * cosine)
        for i, row in enumerate(square):
            close = np.flatnonzero(row < 0.01)
            row[close] = (ar.mid(u[i] - sign * v[close]) ** 2).sum(axis=1)
        chords.append(np.sqrt(ar.mid(square)))
    return Geometry(a @ b.T, (norms[0][:, None], norms[1]), (chords[0], chords[1]), ar)


def _erf(x: Array) -> Array:
    from scipy.special import erf

    return erf(x)


def _erf_kernel(g: Geometry) -> Array:
    sine = 2 * g.dot / np.sqrt((1 + 2 * g.norms[0] ** 2) * (1 + 2 * g.norms[1] ** 2))
    return g.ar.arcsin(sine) * (2 / g.ar.pi)


def _cos_kernel(g: Geometry) -> Array:
    half = (g.norms[0] ** 2 + g.norms[1] ** 2) / 2
    return (np.exp(g.dot - half) + np.exp(-g.dot - half)) / 2


ACTIVATIONS: dict[str, tuple[Callable[[Array], Array], Callable[[Geometry], Array]]] = {
    "relu": (lambda x: np.maximum(x, 0), lambda g: (g.dot * (g.tilt + g.ar.pi / 2) + g.area) / (2 * g.ar.pi)),
    "abs": (np.abs, lambda g: (g.dot * g.tilt + g.area) * (2 / g.ar.pi)),
    "sign": (np.sign, lambda g: g.tilt * (2 / g.ar.pi) * g.nonzero.astype(int)),
    "step": (lambda x: (x > 0) * 1.0, lambda g: (g.tilt / (2 * g.ar.pi) + 0.25) * g.nonzero.astype(int)),
    "erf": (_erf, _erf_kernel),
    "cos": (np.cos, _cos_kernel),
}
"""For each name, the function and its kernel."""
