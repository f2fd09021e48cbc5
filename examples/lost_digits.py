"""Why does a plain ellipse lose every digit of V(t), and what mends it?

V(t) is a contour integral of exp(−2tz) times a bounded function. An ellipse that clears the spectrum by 0.5
crosses the axis near z = −0.4, where that factor is 1e14 at t = 40. The terms of the sum must cancel down to
a value near 1, and float64 has nothing left. More nodes cannot help. More digits do, and so does a
path that stays right of −1/t.

Run with a file name to save the picture.
"""

import sys

import numpy as np

from contour import Ellipse, MappedEllipse
from contour.studies.trials import study

C, SNR, SIGMA2 = 0.5625, 4, 0.125  # Binary fractions with an exact root, so every precision has one problem.
LO, HI, SPIKE = (1 - C**0.5) ** 2, (1 + C**0.5) ** 2, 1 + C + SNR + C / SNR
MARGIN = 0.5


def variance(t):
    """The function whose integral is 2πi·V(t), at a learning rate of 1: Liao and Couillet (2018)."""

    def integrand(z):
        m = 2 / (1 - C - z - np.sqrt(z - LO) * np.sqrt(z - HI))
        gain = -np.expm1(-t * z) / z
        return gain**2 / ((SNR + C) * m + 1) - SIGMA2 * np.exp(-2 * t * z) * m

    return integrand


def main(picture=None, t=40):
    plain = Ellipse((LO + SPIKE) / 2, (SPIKE - LO) / 2 + MARGIN, 1)
    mapped = MappedEllipse(LO, SPIKE, left=LO + 1 / t)
    found = study(
        variance(t),
        [plain, mapped],
        nodes=[16, 32, 64, 96, 128, 192, 256, 320, 384, 512],
        digits=[None, 32],
        singularities=[LO, HI, SPIKE],
    )
    print(found)
    if picture:
        found.plot().figure.savefig(picture, dpi=200)
    return found


if __name__ == "__main__":
    main(*sys.argv[1:2])
