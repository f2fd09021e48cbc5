"""Paths, integrals, residues, roots, Laplace inversion and studies."""

from functools import partial
from itertools import pairwise

import mpmath
import numpy as np
from flint import acb, acb_series, arb, ctx
from scipy.integrate import quad
from scipy.special import roots_legendre

from contour import (
    Circle,
    Ellipse,
    Hankel,
    MappedEllipse,
    Polygon,
    integrate,
    invert_laplace,
    poles,
    residue,
    study,
    taylor,
    zeros,
)

from .by_hand import by_flint, circle, imag, lifted, newton, number, pi, trapezoid
from .jobs import Job, Race, few, job, survey

JOBS = []
CORNERS = [-1 - 1j, 2 - 1j, 2 + 1j, -1 + 1j]
SIDES = list(pairwise([*CORNERS, CORNERS[0]]))


def on_ellipse(theta, a, b):
    sine, cosine = np.sin(theta), np.cos(theta)
    return cosine * a + lifted(sine) * (1j * b), lifted(cosine) * (1j * b) - sine * a


def on_mapped(theta):
    """An ellipse in log z round [0.001, 4]."""
    z = np.exp(np.cos(theta := lifted(theta) - 0.2j) * 4.25 - 2.75)
    return z, z * np.sin(theta) * -4.25


def periodic_rule(trace, n, digits):
    z, dz = trace((np.arange(n) + 0.5) * (step := 2 * pi(digits) / n))
    return z, dz * step


def gauss_rule(n, digits):
    if digits:
        return np.array([arb.legendre_p_root(n, k, weight=True) for k in range(n)]).T
    return roots_legendre(n)


def polygon_rule(n, digits):
    s, w = map(lifted, gauss_rule(n // 4, digits))
    sides = [((s * (b - a) + (a + b)) / 2, w * ((b - a) / 2)) for a, b in SIDES]
    return tuple(map(np.concatenate, zip(*sides, strict=True)))


def parabola_rule(n, digits):
    s = lifted((np.arange(n) + (1 - n) / 2) * (step := number(24.0, digits) / n))
    return (1 + s * 1j) ** 2, (1j - s) * (2 * step)


def rule(path, peer, n, digits):
    """Different rules have different nodes, so there is no error to compare."""
    return Race(lambda digits: path().rule(n, digits) and None, {peer[0]: partial(peer[1], n)})


for name, path, *peer in [
    ("Circle", partial(Circle, 0, 2), "NumPy", partial(periodic_rule, partial(on_ellipse, a=2, b=2))),
    ("Ellipse", partial(Ellipse, 0, 2, 1), "NumPy", partial(periodic_rule, partial(on_ellipse, a=2, b=1))),
    (
        "MappedEllipse",
        partial(MappedEllipse, 0.001, 4, left=0.001),
        "NumPy",
        partial(periodic_rule, on_mapped),
    ),
    ("Polygon", partial(Polygon, CORNERS), "Gauss–Legendre", polygon_rule),
    ("Hankel", Hankel, "a parabola", parabola_rule),
]:
    JOBS.append(
        Job(f"`{name}.rule`", partial(rule, path, peer), "{} nodes", (32, 500, 5000), (32, 100, 1000))
    )


def by_quad(f, a, b):
    return quad(f, a, b, complex_func=True, epsabs=1e-12, epsrel=1e-12, limit=1000)[0]


def closed(path, traces, n, digits):
    """A sum of n poles at 1, of which one has a residue."""

    def f(z):
        return np.exp(z / 4) / (z - 1) + sum(1 / (z - 0.5 - k / 2**10) ** 2 for k in range(n - 1))

    def along(trace, theta):
        z, dz = trace(theta)
        return f(z) * dz

    def summed(digits):
        return sum(trapezoid(partial(along, trace), digits) for trace in traces) * (2 * pi(digits))

    def by_sides(digits):
        if digits:
            return sum(by_flint(f, a, b, digits) for a, b in SIDES)
        return sum(by_quad(lambda s, a=a, b=b: f(a + s * (b - a)), 0, 1) * (b - a) for a, b in SIDES)

    return Race(
        lambda digits: integrate(f, path(), digits=digits),
        {"trapezoid rule": summed} if traces else {"acb.integral" if digits else "quad": by_sides},
        lambda digits: 2j * mpmath.pi * mpmath.exp(0.25) * max(len(traces), 1),
    )


ROUND, OVAL = partial(on_ellipse, a=2, b=2), partial(on_ellipse, a=2, b=1)
for name, *shape in [
    ("Circle", partial(Circle, 0, 2), [ROUND]),
    ("Ellipse", partial(Ellipse, 0, 2, 1), [OVAL]),
    ("MappedEllipse", partial(MappedEllipse, 0.001, 4, left=0.001), [on_mapped]),
    ("Union", lambda: Circle(0, 2) + Ellipse(0, 2, 1), [ROUND, OVAL]),
    ("Polygon", partial(Polygon, CORNERS), []),
]:
    JOBS.append(Job(f"`integrate`, {name}", partial(closed, *shape), "{} poles", (1, 3, 30)))


def talbot(F, t, digits):
    """∫ exp(tz)·F(z) dz/2πi on the contour of Trefethen, Weideman and Schmelzer, which gains 3.89 a node."""
    n = 2 * int((digits or 14) * 0.87 + 1)
    theta = np.arange(1, n, 2) * (pi(digits) / n)
    cotangent = lifted(np.cos(theta * 0.640625) / np.sin(theta * 0.640625))
    z = (theta * (cotangent * 0.501953125 + 0.2645j) - 0.6122) * n
    dz = (cotangent - theta * 0.640625 * (1 + cotangent**2)) * 0.501953125 + 0.2645j
    t = number(t, digits)
    return imag(F(z / t[:, None]) @ (np.exp(z) * dz)) * 2 / t


@job(JOBS, "`integrate`, Hankel, 1/Γ", "{} arguments", (1, 10, 100), (1, 2, 20))
def reciprocal_gamma(n, digits):
    s = 0.5 + np.arange(n)[:, None] / 64
    return Race(
        lambda digits: integrate(lambda z: np.exp(z) * z**-s, Hankel(), digits=digits),
        {
            "Talbot's rule": lambda digits: (
                talbot(lambda z: z[0] ** -s, np.ones(1), digits) * (2j * lifted(pi(digits)))
            )
        },
        lambda digits: [2j * mpmath.pi * mpmath.rgamma(x) for x in s[:, 0]],
    )


@job(JOBS, "`invert_laplace`, eight decades", "{} times", (1, 100, 1000), (1, 10, 100))
def laplace(n, digits):
    def F(z):
        return 1 / (np.sqrt(z) * (1 + np.sqrt(z)))

    t = np.geomspace(1e4, 1e-4, n)
    return Race(
        lambda digits: invert_laplace(F, t, digits=digits),
        {"Talbot's rule": partial(talbot, F, t)},
        lambda digits: [mpmath.exp(x) * mpmath.erfc(mpmath.sqrt(x)) for x in few(t)],
    )


def by_series(order, digits=None):
    """A coefficient of exp(z)/cos(z), by FLINT's power series."""
    cap, ctx.cap = ctx.cap, order + 1
    z = acb_series([0, 1])
    coefficient, ctx.cap = (z.exp() / z.cos())[order], cap
    return coefficient


def coefficient(call, order, digits):
    peers = {"acb_series": partial(by_series, order)}
    if not digits:
        peers["trapezoid rule"] = partial(circle, partial(laurent, order), 1.5 - 1 / order)
    return Race(partial(call, order), peers, partial(by_series, order))


def laurent(order, z):
    return np.exp(z) / np.cos(z) / z ** (order + 1)


for name, call in {
    "`residue`": lambda n, digits: residue(partial(laurent, n), 0, digits=digits),
    "`residue`, given a radius": lambda n, digits: residue(partial(laurent, n), 0, radius=1.5, digits=digits),
    "`taylor`": lambda n, digits: taylor(lambda z: np.exp(z) / np.cos(z), n, digits=digits),
}.items():
    JOBS.append(Job(name, partial(coefficient, call), "order {}", (2, 10, 100)))


def roots(find, f, radius, digits):
    """The solutions of exp(z) = z, from the bottom up."""

    def by_newton(digits):
        def step(z):
            return ((e := np.exp(z)) - z) / (e - 1)

        line = np.arange(-radius, radius + 1, 3.0) + 0.5
        z = (line + 1j * line[:, None]).ravel()
        for _ in range(15):
            z = z - step(z)
        z = np.unique(z[(abs(step(z)) < 1e-9) & (abs(z) < radius)].round(7))
        return newton(step, z[z.imag.argsort()], digits)

    def ours(digits):
        return sorted((x.location for x in find(f, Circle(0, radius), digits=digits)), key=lambda z: z.imag)

    def truth(digits):
        return [z for k in range(radius, -radius, -1) if abs(z := -mpmath.lambertw(-1, k)) < radius]

    return Race(ours, {"Newton from a grid": by_newton}, truth)


JOBS += [
    Job("`zeros`", partial(roots, zeros, lambda z: np.exp(z) - z), "radius {}", (3, 10, 100), (2, 3, 30)),
    Job(
        "`poles`", partial(roots, poles, lambda z: 1 / (np.exp(z) - z)), "radius {}", (3, 10, 100), (2, 3, 30)
    ),
]


@job(JOBS, "`study`", "up to {} nodes", (32, 256, 2560))
def convergence(n, digits):
    def f(z):
        return np.exp(z) / (z - 1.5)

    def sums(digits):
        return [w @ f(z) for z, w in (periodic_rule(ROUND, k, digits) for k in nodes)]

    def by_hand(digits):
        found = sums(digits)
        with ctx.workdps((digits or 16) + 20):
            reference = circle(f, 2, ctx.dps - 5) * acb(0, 2 * arb.pi())
        return [abs(x - reference) for x in found] and found

    nodes = [n // 8, n // 4, n // 2, n]
    return Race(
        lambda digits: [trial.value for trial in study(f, Circle(0, 2), nodes=nodes, digits=digits).trials],
        {"the sums and a reference": by_hand},
        sums,
    )


test = survey(JOBS)
