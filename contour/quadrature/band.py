"""The conformal map behind both the mapped ellipse and the collapsed contour."""

import math
from typing import NamedTuple

import numpy as np

from contour.numerics.arithmetic import Arithmetic, Array, Scalar


class Position(NamedTuple):
    """Points of a band. Their distances from the edges are free of the cancellation in x − lo and hi − x."""

    x: Array
    above: Array
    below: Array


class Band(NamedTuple):
    """An interval, with the distances `left` and `right` from its ends to the nearest singularities.

    In u = log(x − lo + left) − log(hi + right − x) those singularities are at infinity, and the disc
    between them is the strip |Im u| < π/2. The parameter is s, with u linear in cos(πs). Real s runs along
    the interval and makes square-root edges smooth; s + iη/π runs round it. The number of nodes grows only
    with the logarithm of width/left and of width/right.
    """

    lo: Scalar
    width: Scalar
    left: Scalar
    right: Scalar

    @property
    def hi(self) -> Scalar:
        return self.lo + self.width

    @property
    def length(self) -> Scalar:
        """The length of the interval in u."""
        return np.log1p(self.width / self.left) + np.log1p(self.width / self.right)

    def at(self, s: Array, ar: Arithmetic) -> tuple[Position, Array]:
        """The points with parameters s, and dx/ds."""
        lo, width, left, right = self
        (sine, cosine), length = ar.sin_cos_pi(s / 2), self.length
        # Each point is measured from its nearer end. From the other, rounding would grow with the length.
        middle = np.log1p(width / (2 * left)) + np.log1p(width / (width + 2 * right))
        low = np.asarray(ar.real(sine * sine) < middle / length, dtype=bool)
        root: Array = np.where(low, sine, cosine)
        grown, far = np.expm1(root * root * length), np.where(low, 1 / (right + width), 1 / (left + width))
        distance = grown / (grown * far + far + np.where(low, 1 / left, 1 / right))
        rest = width - distance
        above, below = np.where(low, distance, rest), np.where(low, rest, distance)
        speed = (above + left) * ((below + right) * (ar.pi * length / (left + width + right))) * sine * cosine
        return Position(above + lo, above, below), speed

    def parameter(self, x: Array, ar: Arithmetic) -> Array:
        """The parameters of real points of the band."""
        above = x - self.lo
        u = np.log1p(above / self.left) + np.log1p(above / (self.hi - x + self.right))
        return ar.arcsin(np.sqrt(np.clip(ar.mid(u / self.length), ar.number(0), ar.number(1)))) * (2 / ar.pi)

    def rate(self, height: float) -> float:
        """η for the ellipse that touches |Im u| = height: Fourier coefficients in πs fall like exp(−ηk)."""
        return math.asinh(2 * height / float(self.length))

    def within(self, left: Scalar, right: Scalar) -> "Band":
        """The same interval with further singularities. No map can remove one that is not outside it."""
        left, right = (
            min(old, new) if new > 0 else old for old, new in [(self.left, left), (self.right, right)]
        )
        return Band(self.lo, self.width, left, right)


FAR = 2**40
"""A clearance of so many widths stands for no singularity at all."""


def band(lo: Scalar, width: Scalar, left: Scalar = None, right: Scalar = None) -> Band:
    """A band whose clearances may be omitted. One of 0 counts as omitted: no map can remove it."""
    return Band(lo, width, *(gap if gap is not None and gap > 0 else width * FAR for gap in (left, right)))
