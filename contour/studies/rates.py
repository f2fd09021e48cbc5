"""The rate at which a fixed rule converges, as the singularities of its integrand predict it."""

import math
import warnings
from collections.abc import Callable

import numpy as np

from contour.numerics.arithmetic import FLOAT64, Array
from contour.quadrature.paths import Path, Piece


def predicted_rate(path: Path, singularities: Array) -> tuple[float, complex | None]:
    """Digits gained for each node of `path.rule`, and the singularity that sets that limit.

    For a singularity at the complex parameter s, the error of n nodes is about exp(−2πn·|Im s|) on a
    periodic piece, and ρ⁻ⁿ on an open one, where ρ is the Bernstein radius of 2s − 1. With no singularity the
    convergence is faster than geometric, and the rate is infinite.

    >>> from contour import Circle
    >>> rate, nearest = predicted_rate(Circle(0, 1), np.array([0.01, 10]))
    >>> print(f"{rate:.6f} {nearest}")
    1.000000 (10+0j)
    """
    with FLOAT64.active():
        pieces = path.pieces(FLOAT64)
        decay = np.min([_decay(piece, singularities) for piece in pieces], axis=0)
    if not np.isfinite(decay).any():
        return math.inf, None
    return float(decay.min()) / (len(pieces) * math.log(10)), complex(singularities[decay.argmin()])


def _decay(piece: Piece, targets: Array) -> Array:
    """The e-folds per node that each target allows. Newton's method finds its parameters from all sides."""
    starts = (np.arange(16) + 0.4142) / 16 + 0j
    s, z = np.tile(starts, len(targets)), np.repeat(targets, len(starts))
    size = np.abs(piece.trace(starts)[1]).min()
    for _ in range(120):
        here, speed = piece.trace(s)
        step = np.nan_to_num((here - z) / speed)
        s = s - step / np.maximum(1, np.abs(step) / (0.05 + 0.2 * np.abs(s.imag)))
        if np.abs(step).max(initial=0) < 1e-12:
            break
    found = np.abs(piece.trace(s)[0] - z) <= 1e-8 * size + 1e-13 * np.abs(z)
    decay = 2 * np.pi * np.abs(s.imag) if piece.kind == "periodic" else np.arccosh(2 * s - 1).real
    found &= decay < 16  # Any faster is a singularity at the centre of a circle, whose parameter is infinite.
    return np.where(found, decay, np.inf).reshape(len(targets), len(starts)).min(axis=1)


def singularities_near(f: Callable[[Array], Array], path: Path) -> Array:
    """Estimates of the singularities of f that can be seen from a path.

    The poles of a rational approximation fall on the poles of f and line up behind its branch points. It has
    poles for an entire f too, so a pole counts only if f fails Cauchy's theorem on a circle round it.
    """
    from scipy.interpolate import AAA

    with FLOAT64.active(), warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        z = path.nodes(max(400, 20 * len(path.pieces(FLOAT64))), FLOAT64)[0]
        values = f(z)
        usable = np.isfinite(values) & np.isfinite(z)
        if not usable.any():
            return z[:0]
        size, height = np.abs(z[usable]).max(), np.abs(values[usable]).max() + FLOAT64.tiny
        fit = AAA(z[usable] / size, values[usable] / height, rtol=1e-13, max_terms=60, clean_up=False)
        poles = fit.poles() * size
        if not len(poles):
            return poles + 0j
        radius = np.abs(poles[:, None] - z).min(axis=1) / 2
        circles = poles[:, None] + radius[:, None] * np.exp(2j * np.pi * (np.arange(256) + 0.5) / 256)
        laurent = np.abs(np.fft.fft(f(circles.ravel()).reshape(circles.shape)))
        poles[np.abs(poles) < 1e-9 * radius] = 0
        return poles[laurent[:, -8:].max(axis=1) > 1e-9 * laurent.max(axis=1)]
