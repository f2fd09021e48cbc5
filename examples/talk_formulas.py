"""Do the compact forms of E(t) and V(t) equal their contour forms?

Liao and Couillet (2018) give the mean and the variance of a classifier's score after gradient flow in two
ways: as contour integrals of the Marčenko–Pastur transform m, and as real integrals against a measure ν.
Here `integrate` computes the first and mpmath the second, so the two share no code.
"""

from itertools import product

import mpmath
import numpy as np
from mpmath import mpf

from contour import MappedEllipse, integrate

DIGITS = 50


def edges(c):
    return (1 - mpmath.sqrt(c)) ** 2, (1 + mpmath.sqrt(c)) ** 2


def contour_forms(c, s, sigma2, t):
    """E, V and ∫dν round a path. At t = inf the filters are 1/z and 0, and the path leaves 0 out."""
    lo, hi = edges(c)

    def integrands(z):
        m = 2 / (1 - c - z - np.sqrt(z - lo) * np.sqrt(z - hi))
        decay = np.exp(-t * z) if t < mpmath.inf else 0
        gain, ratio = (1 - decay) / z, 1 / ((s + c) * m + 1)
        return np.stack([-gain * s * m * ratio, gain**2 * ratio - sigma2 * decay**2 * m, -s * m * ratio])

    top = 1 + c + s + c / s
    path = MappedEllipse(0, top, left=1 / t) if t < mpmath.inf else MappedEllipse(lo, top, left=lo)
    return integrate(integrands, path, digits=DIGITS + 2).value / (2j * mpmath.pi)


def compact_forms(c, s, sigma2, t):
    """The same three as integrals over the bulk, plus the atoms of ν and of the Marčenko–Pastur law."""
    (lo, hi), spike = edges(c), 1 + c + s + c / s

    def bulk(f, pole):
        """∫ f(x)·√((x − lo)(hi − x)) / (2π·|x − pole|) dx. In an angle it is smooth for any pole."""

        def integrand(angle):
            above, below = (hi - lo) * mpmath.sin(angle) ** 2, (hi - lo) * mpmath.cos(angle) ** 2
            distance = pole - hi + below if pole >= hi else lo - pole + above
            return f(lo + above) * above * below / (mpmath.pi * distance)

        return mpmath.quad(integrand, [0, mpmath.pi / 2], method="gauss-legendre")

    def nu(f):
        return bulk(f, spike) + max(s * s - c, 0) / s * f(spike)

    def marchenko_pastur(f):
        return bulk(f, 0) / c + max(1 - 1 / c, 0) * f(0)

    def gain(x):
        return -mpmath.expm1(-t * x) / x

    start = marchenko_pastur(lambda x: mpmath.exp(-2 * t * x))
    return nu(gain), (s + c) / s * nu(lambda x: gain(x) ** 2) + sigma2 * start, nu(lambda x: 1)


def agreement(first, second):
    """Significant digits in common."""
    return int(-mpmath.log10(abs(first / second - 1) + mpmath.eps))


def main():
    """Print and return the digits to which each identity holds, for each c and s = ‖μ‖²."""
    found = {}
    with mpmath.workdps(DIGITS + 10):
        for c, ratio in product([mpf(1) / 4, mpf(1), mpf(4)], [mpf(1) / 2, 1, 3]):
            s = ratio * mpmath.sqrt(c)  # The spike leaves the bulk at s² = c.
            around, compact = (forms(c, s, mpf("0.1"), mpf(3)) for forms in (contour_forms, compact_forms))
            digits = {
                "E": agreement(around[0], compact[0]),
                "V": agreement(around[1], compact[1]),
                "∫dν = s": min(agreement(around[2], s), agreement(compact[2], s)),
            }
            if c != 1:  # There V(∞) is infinite.
                mean, variance, _ = contour_forms(c, s, 0, mpmath.inf)
                limit = s / mpmath.sqrt(s + c) * mpmath.sqrt(1 - min(c, 1 / c))
                digits["least squares"] = agreement(mean / mpmath.sqrt(variance), limit)
            found[float(c), float(s)] = digits
            print(f"c = {float(c):<5} s = {float(s):<5}", *(f"  {k}: {v}" for k, v in digits.items()))
    return found


if __name__ == "__main__":
    main()
