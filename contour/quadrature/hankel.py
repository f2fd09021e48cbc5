"""Hankel's path round the negative real axis."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from contour.numerics.arguments import Real, exact, store
from contour.numerics.arithmetic import Arithmetic, Array
from contour.quadrature.paths import Path, Piece


@dataclass(frozen=True, init=False, repr=False)
class Hankel(Path):
    """From −∞ below the real axis, round 0 through the point `radius`, and back to −∞ above the axis.

    It is z = radius·(1 − tan²φ + i·sin φ) for |φ| < π/2, which stays within `radius` of the negative axis.

    >>> from contour import integrate
    >>> loop = integrate(lambda z: np.exp(z) / z**5, Hankel())  # 2πi/Γ(5)
    >>> print(f"{2 * np.pi / loop.value.imag:.9f}")
    24.000000000
    """

    radius: Fraction

    def __init__(self, radius: Real = 1) -> None:
        store(self, radius=exact("radius", radius, above=0))

    def pieces(self, ar: Arithmetic) -> list[Piece]:
        radius = ar.number(self.radius)

        def trace(s: Array) -> tuple[Array, Array]:
            # Taken from the nearer end, so that both ends are infinite and equally well resolved.
            cosine, sine = ar.sin_cos_pi(np.minimum(s, 1 - s))[0], -ar.sin_cos_pi(s)[1]
            tangent = sine / cosine
            speed = ar.complex(-2 * tangent / (cosine * cosine), cosine) * (radius * ar.pi)
            return ar.complex(1 - tangent * tangent, sine) * radius, speed

        return [Piece(trace, "open", True)]

    def magnitude(self, f: Callable[[Array, Arithmetic], Array], ar: Arithmetic) -> float:
        """The least of max|f·dz| over wider paths, which is about the integral unless f has poles between."""
        z, dz = self.pieces(ar)[0].trace(ar.number(np.arange(1, 16) / 16))
        scales = ar.number(2.0 ** np.arange(10))[:, None]
        values = f((z * scales).ravel(), ar).reshape(-1, len(scales), len(z)) * dz * scales
        return turning_point(np.where(ar.finite(values), ar.log10(values), np.inf).max(axis=(0, 2)))


def turning_point(bounds: Array) -> float:
    """The least of the log bounds from ever wider paths, or inf if they fall for ever, as for a 0."""
    return float(bounds.min()) if bounds.argmin() < len(bounds) - 1 and bounds.min() > -1e6 else np.inf
