"""The forms of `functional`, the second-order calls, and the checks."""

import math
from functools import partial

import numpy as np
from scipy import sparse
from scipy.integrate import quad
from scipy.sparse.linalg import expm_multiply

from contour import Circle, study
from stieltjes import Empirical, MarchenkoPastur, cross_check, fluctuations, functional, two_point

from .by_hand import Band, by_flint, flint, lifted, mid, number, on_band, pi, round_spectrum, trapezoid
from .jobs import RATIOS, Job, Race, job, survey
from .models import eight_decades, ten_classes, vector

JOBS = []


def at_four_c(ours, peers):
    """A race on Marčenko–Pastur. Each peer takes its closed form, and the first gives the truth."""

    def each(digits):
        return [ours(MarchenkoPastur(c), digits=digits) for c in RATIOS]

    def theirs(peer, digits):
        return [peer(Band(c, digits)) for c in RATIOS]

    calls = {name: partial(theirs, peer) for name, peer in peers.items()}
    return Race(each, calls, next(iter(calls.values())))


def integral(f, band, start=0):
    """∫ f dμ over the bulk from an angle on, by the library of the precision."""
    digits, lo, width = band.digits, band.lo, band.hi - band.lo
    sin = flint().acb.sin if digits else math.sin

    def integrand(theta):
        x = lo + width * sin(theta / 2) ** 2
        return f(x) * sin(theta) ** 2 / x

    if digits:
        return by_flint(integrand, start, pi(digits), digits) * 2 / pi(digits)
    return quad(integrand, start, math.pi, epsabs=0, epsrel=1e-12, limit=200)[0] * 2 / math.pi


def heat(n, digits, **route):
    t = np.geomspace(1, 1e8, n)[:, None]

    def f(z):
        return np.expm1(-t * z)

    return at_four_c(partial(functional, f, **route), {"trapezoid rule": lambda band: band.functional(f)})


for method in ("auto", "contour", "residues"):
    name = f"`functional`, {method}, MP at four c, t up to 1e8"
    JOBS.append(Job(name, partial(heat, method=method), "{} times", (1, 20, 200), (1, 2, 20)))


@job(JOBS, "`functional` with a kink at `points`, MP at four c", "power {}", (1, 2, 20))
def kink(power, digits):
    def by_library(band):
        cosine = (band.hi + band.lo - 2 * (corner := 1.125)) / (band.hi - band.lo)
        start = 0 if cosine > 1 else cosine.acos() if digits else math.acos(cosine)
        return integral(lambda x: (x - corner) ** power, band, start)

    return at_four_c(
        partial(functional, lambda z: np.maximum(z - 1.125, 0) ** power, points=[1.125]),
        {"acb.integral" if digits else "quad": by_library},
    )


@job(JOBS, "`functional`, `over` the bulk, MP at four c", "power {}", (-1, -2, -20))
def bulk(power, digits):
    def by_hand(band):
        return on_band(lambda x: x ** (power - 1), band.lo, band.hi, band.digits) / band.c

    return at_four_c(
        partial(functional, lambda z: z**power, over=(1e-6, np.inf)),
        {
            "trapezoid rule": by_hand,
            "acb.integral" if digits else "quad": partial(integral, lambda x: x**power),
        },
    )


@job(JOBS, "`functional` on a given `path`, MP(0.97)", "power {}", (1, 2, 20))
def given_path(power, digits):
    def by_hand(digits):
        def integrand(theta):
            turn = mid(np.exp(lifted(theta) * 1j) * 3)
            return -((turn + 2) ** power) * band.stieltjes(turn + 2) * turn

        band = Band(0.97, digits)
        return trapezoid(integrand, digits)

    def ours(digits):
        return functional(lambda z: z**power, MarchenkoPastur(0.97), path=Circle(2, 3), digits=digits)

    return Race(ours, {"trapezoid rule": by_hand}, by_hand)


def form(models, kind, p, digits):
    (model,), a, weights = models(p, digits), vector(p), np.linspace(1, 2, p)

    def by_hand(digits):
        peer = model.peer(digits)
        transform = partial(peer.resolvent, a=a) if kind == "a" else partial(peer.stieltjes, weights=weights)
        return peer.functional(np.log1p, transform)

    def ours(digits):
        return functional(np.log1p, model.law(), **{kind: a if kind == "a" else weights}, digits=digits)

    return Race(ours, {"Newton and trapezoid rule": by_hand})


DECADES = "p = {}", (5, 100, 1000), (2, 5, 50)
CLASSES = "p = {}", (10, 100, 1000), (5, 10, 100)
JOBS += [
    Job("`functional`, aᵀf(S)a, eight decades", partial(form, eight_decades, "a"), *DECADES),
    Job("`functional`, `trace`, eight decades", partial(form, eight_decades, "trace"), *DECADES),
    Job("`functional`, aᵀf(S)a, ten classes", partial(form, ten_classes, "a"), *CLASSES),
]


def chain(n):
    return sparse.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(n, n)).tocsr()


@job(JOBS, "`functional`, aᵀexp(−A)a, sparse", "p = {}", (100, 10_000, 100_000), (2, 4, 40))
def lanczos(p, digits):
    def by_scipy(digits):
        return a @ expm_multiply(-A, a, traceA=-2.0 * p)

    def by_matrix(digits):
        row = flint().arb_mat([a.tolist()])
        return (row * flint().arb_mat((-A).toarray().tolist()).exp() * row.transpose())[0, 0]

    A, a = chain(p), vector(p)
    return Race(
        lambda digits: functional(lambda z: np.exp(-z), Empirical(A), a, digits=digits),
        {"arb_mat.exp": by_matrix} if digits else {"expm_multiply": by_scipy},
    )


@job(JOBS, "`functional`, 20 `probes`, sparse", "p = {}", (100, 3000, 30_000), ())
def probes(p, digits):
    def by_scipy(digits):
        signs = np.random.default_rng(0).choice([-1.0, 1], (p, 20))
        return (expm_multiply(A / -2, signs, traceA=-p) ** 2).mean()

    A = chain(p)
    return Race(
        lambda digits: functional(lambda z: np.exp(-z), Empirical(A), probes=20, rng=0),
        {"expm_multiply": by_scipy},
        lambda digits: np.exp(2 * np.cos(np.arange(1, p + 1) * np.pi / (p + 1)) - 2).mean(),
    )


@job(JOBS, "`two_point`, MP at four c", "p = {}", (5, 100, 1000), (2, 5, 50))
def invariant_product(p, digits):
    def by_invariance(band):
        one, two = band.functional(lambda x: np.array([f := np.log1p(x), f * f]))
        squares, diagonal = number(a, band.digits) ** 2, number(B, band.digits)
        return one**2 * (squares @ B) + (two - one**2) * diagonal.sum() / p * squares.sum()

    a, B = vector(p), np.linspace(1, 2, p)
    return at_four_c(
        lambda law, digits: two_point(np.log1p, np.log1p, law, B, a, a, digits=digits),
        {"invariance and trapezoid rule": by_invariance},
    )


@job(JOBS, "`fluctuations`, MP at four c", "t = {}", (0.1, 1, 10), (0.01, 0.1, 1))
def chebyshev_variance(t, digits):
    def by_series(band):
        """The variance is ½ Σ k·aₖ², for the Chebyshev coefficients of f on the bulk."""
        n, digits = 16, band.digits
        while True:
            x = 1 + band.c + np.cos(np.arange(n + 1) * (pi(digits) / n)) * (2 * band.c**0.5)
            values = np.concatenate([half := np.log1p(x * t), half[-2:0:-1]])
            a = np.array(flint().acb.dft(list(values)))[:n] if digits else np.fft.rfft(values).real[:n]
            if abs(complex(a[-1] / a[1])) < 10.0 ** -((digits or 12) / 2 + 1):
                return np.arange(n) @ a**2 / (2 * n * n)
            n *= 2

    return at_four_c(
        lambda law, digits: fluctuations(lambda z: np.log1p(t * z), law, digits=digits).variance,
        {"Chebyshev series": by_series},
    )


def draws(model, statistic):
    rng = np.random.default_rng(0)
    return np.array([statistic(model.draw(rng)) for _ in range(30)])


def product(models, p, digits):
    def statistic(S):
        values, vectors = np.linalg.eigh(S)
        return B @ (vectors @ (np.log1p(values) * (a @ vectors))) ** 2

    (model,), a, B = models(p, digits), vector(p), np.linspace(1, 2, p)
    return Race(
        lambda digits: two_point(np.log1p, np.log1p, model.law(), B, a, a, digits=digits),
        {"30 draws": lambda digits: draws(model, statistic).mean()},
    )


JOBS += [
    Job("`two_point`, eight decades", partial(product, eight_decades), "p = {}", (5, 30, 300), (2, 3, 30)),
    Job("`two_point`, ten classes", partial(product, ten_classes), "p = {}", (10, 30, 300), (5, 10, 100)),
]


@job(JOBS, "`fluctuations`, eight decades", "p = {}", (5, 30, 300), (2, 3, 30))
def variance(p, digits):
    (model,) = eight_decades(p, digits)
    return Race(
        lambda digits: fluctuations(np.log1p, model.law(), digits=digits).variance,
        {
            "30 draws": lambda digits: draws(model, lambda S: np.log1p(np.linalg.eigvalsh(S)).sum()).var(
                ddof=1
            )
        },
    )


@job(JOBS, "`cross_check`, MP at four c", "t = {}", (1, 100, 1000))
def both_routes(t, digits):
    def f(z):
        return np.log1p(t * z)

    def by_hand(band):
        band.functional(f)
        return round_spectrum(lambda z: f(z) * band.stieltjes(z), float(band.hi), 1 / t, band.digits)

    return at_four_c(lambda law, digits: cross_check(f, law, digits=digits).contour, {"two sums": by_hand})


@job(JOBS, "`study` of a functional, MP(0.97)", "up to {} nodes", (32, 256, 2560))
def convergence(n, digits):
    def sums(digits):
        band = Band(0.97, digits)
        turns = (np.exp(lifted((np.arange(k) + 0.5) * (2 * pi(digits) / k)) * 1j) * 2.5 for k in nodes)
        return [-(np.log1p(z + 2) * band.stieltjes(z + 2) * z).sum() / len(z) for z in turns]

    def by_hand(digits):
        with flint().ctx.workdps((digits or 16) + 25):
            Band(0.97, (digits or 16) + 20).functional(np.log1p)
        return sums(digits)

    def ours(digits):
        found = study(np.log1p, MarchenkoPastur(0.97), path=Circle(2, 2.5), nodes=nodes, digits=digits)
        return [trial.value for trial in found.trials]

    nodes = [n // 8, n // 4, n // 2, n]
    return Race(ours, {"the sums and a reference": by_hand}, sums)


test = survey(JOBS)
