"""Hankel's path round the negative real axis."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from contour.arguments import Real, exact, store
from contour.arithmetic import Arithmetic, Array
from contour.paths import Path, Piece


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
