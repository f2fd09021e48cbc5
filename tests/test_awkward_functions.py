"""Seeded awkward functions: each outcome is right within its reported error, or an AccuracyError.

The references are rigorous. Integrals against Marčenko–Pastur come from FLINT's ball quadrature of the
density, and integrals round paths from the residue theorem or an antiderivative. AWKWARD_CASES sets the
number of cases in all, and `pytest -s` prints the tally of outcomes.
"""

import cmath
import math
import os
from collections import Counter
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import flint
import mpmath
import numpy as np
import pytest
from flint import acb, arb

from contour import AccuracyError, Circle, Ellipse, Polygon, integrate
from contour.quadrature.integrals import RESOLUTION
from stieltjes import MarchenkoPastur, functional

CASES = int(os.environ.get("AWKWARD_CASES", "60"))


class Awkward(NamedTuple):
    f: Callable
    ball: Callable
    """The same for FLINT, given the node, its flag for analyticity, and the side of `kink` that it is on."""
    kink: float | None = None
    points: tuple = ()
    analytic: bool = True


def decades(rng, lo, hi):
    return float(10 ** rng.uniform(lo, hi))


def near(rng, lo, hi):
    """A point off the spectrum, at 1e-7 to 3 widths from it."""
    gap = (hi - lo) * decades(rng, -7, 0.5)
    return [complex(rng.uniform(lo, hi), gap * rng.choice([-1, 1])), min(lo, 0) - gap, hi + gap][
        rng.integers(3)
    ]


def pole(rng, lo, hi):
    p, order, weight = near(rng, lo, hi), int(rng.integers(1, 4)), decades(rng, -12, 0)
    return Awkward(lambda z: weight / (z - p) ** order + 1, lambda z, *_: weight / (z - p) ** order + 1)


def lorentzian(rng, lo, hi):
    p, width = float(rng.uniform(lo, hi)), (hi - lo) * decades(rng, -5, 0)
    return Awkward(lambda z: 1 / (1 + ((z - p) / width) ** 2), lambda z, *_: 1 / (1 + ((z - p) / width) ** 2))


def cut(rng, lo, hi):
    p = near(rng, lo, hi)
    sign, logarithm = -1 if p.real > hi else 1, rng.random() < 0.5
    turn = 1j * float(np.sign(p.imag)) or 1

    def ball(z, flag, _):
        """The same branch on the axis, with the cut turned away from it."""
        log = (turn * sign * (z - p)).log(analytic=flag) - acb(turn).log()
        return log if logarithm else (log / 2).exp()

    return Awkward(lambda z: (np.log if logarithm else np.sqrt)(sign * (z - p)), ball)


def wave(rng, lo, hi):
    k, weight = decades(rng, 0, 3.3) / (hi - lo), decades(rng, -11, 1)
    if rng.random() < 0.5:
        return Awkward(lambda z: 1 + weight * np.cos(k * z), lambda z, *_: 1 + weight * (k * z).cos())
    return Awkward(lambda z: np.exp(1j * k * z), lambda z, *_: (1j * k * z).exp())


def peak(rng, lo, hi):
    """At least as wide as the documented resolution, or else named."""
    p, named, base = float(rng.uniform(lo, hi)), rng.random() < 0.5, int(rng.integers(2))
    width = (hi - lo) * (decades(rng, -7, -2) if named else decades(rng, 0, 1) / RESOLUTION / 4)
    return Awkward(
        lambda z: base + np.exp(-(((z - p) / width) ** 2)),
        lambda z, *_: base + (-((z - p) / width) * ((z - p) / width)).exp(),
        p,
        (p,) if named else (),
        analytic=not named,
    )


def steep(rng, lo, hi):
    t = decades(rng, -3, 5) / hi if rng.random() < 0.7 else -decades(rng, -3, 2.5) / hi
    return Awkward(lambda z: np.exp(-t * z), lambda z, *_: (-t * z).exp())


def power(rng, lo, hi):
    n = int(rng.choice([1, 7, 32, 64, 128, 243, 500]))
    return Awkward(lambda z: (z / hi) ** n, lambda z, *_: (z / hi) ** n)


def kink(rng, lo, hi):
    p, order, weight = float(rng.uniform(lo, hi)), int(rng.choice([1, 3, 5])), decades(rng, -11, 2)
    return Awkward(
        lambda z: 1 + weight * np.abs((z - p) / hi) ** order,
        lambda z, _, side: 1 + weight * (side * (z - p) / hi) ** order,
        p,
        (p,) if rng.random() < 0.3 else (),
        analytic=False,
    )


def step(rng, lo, hi):
    p, height = lo + (hi - lo) * float(rng.beta(0.4, 0.4)), decades(rng, -10, 2)
    return Awkward(
        lambda z: np.where(z.real > p, z * height, 0) + 1,
        lambda z, _, side: (side > 0) * z * height + 1,
        p,
        (p,) if rng.random() < 0.3 else (),
        analytic=False,
    )


def removable(rng, lo, hi):
    """0/0 at 0, and cancellation near it."""
    t = decades(rng, -2, 3) / hi
    return Awkward(
        lambda z: (1 - np.exp(-t * (z + lo))) / (z + lo) if lo else np.sin(t * z) / z,
        lambda z, *_: -(-t * (z + lo)).expm1() / (z + lo) if lo else t * (t * z).sinc(),
    )


def scalar_only(rng, lo, hi):
    t, p = decades(rng, -2, 1) / hi, float(rng.uniform(lo, hi))
    if rng.random() < 0.5:
        exp = [math.exp, cmath.exp, mpmath.exp][rng.integers(3)]
        return Awkward(lambda z: exp(-t * z), lambda z, *_: (-t * z).exp(), analytic=exp is not math.exp)
    return Awkward(
        lambda z: z if z > p else p, lambda z, _, side: z if side > 0 else acb(p), p, analytic=False
    )


def holes(rng, lo, hi):
    """NaN on a sliver of the spectrum, so that any value which comes back must be that of the smooth part."""
    p, width = float(rng.uniform(lo, hi)), (hi - lo) * decades(rng, -6, -1)
    return Awkward(lambda z: np.where(abs(z - p) < width, np.nan, z * z), lambda z, *_: z * z, analytic=False)


def against_marchenko_pastur(case, c, scale):
    c, scale = arb(c), arb(scale)
    lo, width = (1 - c.sqrt()) ** 2 * scale, 4 * c.sqrt() * scale

    def integral(start, stop, side):
        def integrand(angle, flag):
            sine, cosine = angle.sin_cos()
            x = lo + width * sine * sine
            share = sine * sine / x if c != 1 else 1 / width
            return case.ball(x, flag, side) * share * cosine * cosine

        ends = [start + (stop - start) * arb(10) ** -k for k in (1, 3, 5, 7)]
        ends = [start, *ends[::-1], stop]
        options = {
            "rel_tol": arb(2) ** -130,
            "abs_tol": arb(10) ** -470,
            "eval_limit": 10**6,
            "depth_limit": 10**5,
        }
        return sum(acb.integral(integrand, a, b, **options) for a, b in pairwise(ends))

    middle = arb(0) if case.kink is None else ((case.kink - lo) / width).sqrt().asin()
    bulk = integral(middle, arb.pi() / 2, 1) - (integral(middle, arb(0), -1) if middle != 0 else 0)
    atom = (1 - 1 / c) * case.ball(acb(0), False, -1) if c > 1 else 0
    return bulk * width**2 / (arb.pi() * c * scale) + atom


def settings(rng):
    return [{}, {}, {}, {}, {}, {}, {"rtol": 1e-4}, {"rtol": 1e-8}, {"rtol": 1e-14}, {"digits": 20}][
        rng.integers(10)
    ]


def outcome(compute, truth):
    try:
        result = compute()
    except AccuracyError:
        return "refused"
    with flint.ctx.workprec(300):
        value = mpmath.mpmathify(result.value)
        miss = abs(acb(arb(value.real), arb(value.imag)) - truth)
        return "WRONG" if miss > arb(result.error) + arb(1e-300) else "right"


def functional_case(seed):
    """The family, the call, its reference, and whether it may be refused."""
    rng = np.random.default_rng(seed)
    families = [pole, lorentzian, cut, wave, peak, steep, power, kink, step, removable, scalar_only, holes]
    family, method = families[seed % len(families)], str(rng.choice(["auto", "residues", "contour"]))
    c = [1.0, 1 + decades(rng, -8, -1) * rng.choice([-1, 1]), decades(rng, -3, 2), decades(rng, -1, 1)]
    c, scale = float(c[rng.integers(4)]), decades(rng, -30, 30) if rng.random() < 0.2 else 1.0
    size = 2.0 ** int(rng.integers(-500, 500)) if rng.random() < 0.2 else 1
    law, options = MarchenkoPastur(c, scale), settings(rng)
    case = family(rng, *law.support()[0])
    with flint.ctx.workprec(170):
        truth = against_marchenko_pastur(case, c, scale) * size

    def compute():
        return functional(lambda z: case.f(z) * size, law, points=case.points, method=method, **options)

    excused = method == "contour" or family in (holes, scalar_only)
    return f"{family.__name__} {method}", compute, truth, excused


def integrate_case(seed):
    rng = np.random.default_rng(seed)
    radius = decades(rng, -20, 20) if rng.random() < 0.2 else decades(rng, -1, 1)
    center = radius * [0, float(rng.normal()), complex(*rng.normal(size=2)), 100.0][rng.integers(4)]
    options, shape, turn = settings(rng), rng.integers(3), float(rng.choice([0, 0.5, rng.random()]))
    direction = {0: 1, 0.5: -1}.get(turn, cmath.exp(2j * math.pi * turn))
    if shape == 0:
        path, edge = Circle(center, radius), direction * radius
    elif shape == 1:
        path, edge = Ellipse(center, radius, radius / 8), (direction.real + 1j * direction.imag / 8) * radius
    else:
        path = Polygon([center + radius * corner for corner in (1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j)])
        edge = direction / max(abs(direction.real), abs(direction.imag)) * radius
    inside, weight = rng.random() < 0.5, decades(rng, -10, 0)
    p = center + edge * (1 + decades(rng, -8, -0.1) * (-1 if inside else 1))
    n, k = int(rng.choice([2, 27, 52, 64, 104, 156, 256])), decades(rng, -1, 2) / radius
    size = 2.0 ** int(rng.integers(-500, 500)) if rng.random() < 0.2 else 1
    with flint.ctx.workprec(170):
        loop, r = acb(0, 2 * arb.pi()), arb(radius)
        families = {
            "pole": (lambda z: 1 / (z - center) + weight / (z - p), loop * (1 + arb(weight) * inside)),
            "double pole": (lambda z: 1 / (z - center) + radius / (z - p) ** 2, loop),
            "alias": (lambda z: (1 + weight * ((z - center) / radius) ** n) / (z - center), loop),
            "wave": (lambda z: np.exp(1j * k * (z - center)) / (z - center) ** 2, loop * acb(0, k)),
            "zero": (lambda z: np.cos((z - center) / radius), acb(0)),
            "scalar": (lambda z: cmath.exp((z - center) / radius) / (z - center), loop),
            # A cut from the centre leaves through the path, where the antiderivative jumps.
            "cut": (
                lambda z: weight * np.log((z - center) / radius) + radius / (z - center),
                loop * r * (1 - arb(weight)),
            ),
            "root": (lambda z: np.sqrt((z - center) / radius), acb(0, -4 * r / 3)),
            "conjugate": (lambda z: np.conj(z - center), loop * r * r * [1, arb(1) / 8, 4 / arb.pi()][shape]),
        }
        if shape == 2:  # Its vertices were rounded.
            (right, top), _, (left, bottom), _ = ((arb(float(x)), arb(float(y))) for x, y in path.vertices)
            reach = center.real - left
            families["cut"] = families["cut"][0], loop * (r - weight * reach)
            families["root"] = families["root"][0], acb(0, -4 * reach * (reach / r).sqrt() / 3)
            families["conjugate"] = families["conjugate"][0], acb(0, 2 * (right - left) * (top - bottom))
        name = list(families)[seed % len(families)]
        f, truth = families[name][0], families[name][1] * size
    return name, lambda: integrate(lambda z: f(z) * size, path, **options), truth, name == "scalar"


@pytest.mark.parametrize(("make", "share"), [(functional_case, 0.6), (integrate_case, 0.4)])
def test_no_quiet_wrong_answers_and_few_refusals(make, share):
    tally, wrong = Counter(), []
    for seed in range(round(CASES * share)):
        name, compute, truth, excused = make(seed)
        assert truth.rad() <= abs(truth.mid()) * 1e-22 + 1e-305, f"the reference of seed {seed} is too rough"
        found = outcome(compute, truth)
        tally["refused with cause" if excused and found == "refused" else found] += 1
        wrong += [(seed, name)] * (found == "WRONG")
    print(dict(tally))
    assert not wrong
    assert tally["refused"] <= 0.01 * tally.total()
