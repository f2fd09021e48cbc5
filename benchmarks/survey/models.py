"""The laws of the survey, on inputs that nothing was tuned to. Each function gives a list of models."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from flint import acb_mat
from scipy.linalg import toeplitz

from stieltjes import (
    DeterministicEquivalent,
    Empirical,
    MarchenkoPastur,
    Mixture,
    SampleCovariance,
    Transform,
)

from .by_hand import (
    Band,
    Classes,
    DenseClasses,
    Population,
    lifted,
    number,
    real,
)
from .jobs import RATIOS

SIGNAL = 0.5 + 2**-14
"""A spike leaves the bulk at 0.5 if c = 0.25."""


def vector(p):
    return (2 + np.cos(np.arange(p))) / (4.5 * p) ** 0.5


class Model(NamedTuple):
    """A law and its peer, with the points at which they are compared."""

    law: Callable
    peer: Callable
    """Takes the digits."""
    x: np.ndarray
    p: int
    draw: Callable
    """Takes a random generator."""
    atom: float = 0
    exact: bool = True
    """Whether the peer can give a reference with more digits in good time."""

    def arguments(self, method, pick=np.asarray):
        z, q = pick(self.x * (1 + 0.01j)), pick(np.linspace(0.02 + self.atom * 0.98, 0.999, len(self.x)))
        points = {"stieltjes": [z], "fixed_point": [z], "resolvent": [z, vector(self.p)], "ppf": [q]}
        return {**points, "pdf": [pick(self.x)], "cdf": [pick(self.x)]}.get(method, [])


def gram(rows):
    return rows.T @ rows / len(rows)


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape)


def wishart(p, c, scales, rng):
    n = max(1, round(p / c))
    if n <= p:
        return gram(rng.standard_normal((n, p)) * scales)
    rows = np.triu(rng.standard_normal((p, p)), 1) + np.diag(rng.chisquare(n - np.arange(p)) ** 0.5)
    return gram(rows * scales) * (p / n)  # Bartlett's decomposition.


class ClosedForm(Band):
    def resolvent(self, z, a):
        return self.stieltjes(z) * (number(a, self.digits) ** 2).sum()

    def spikes(self):
        return []


def one_band(law, c, n, s=None):
    band = Band(c, None, s)
    x = band.lo + (band.hi - band.lo) * np.linspace(0.001, 0.999, n or 1)
    return Model(
        law,
        partial(ClosedForm, c, s=s),
        x,
        n or 1,
        partial(wishart, n, c, 1),
        max(0, 1 - 1 / c),
    )


def marchenko_pastur(n, digits):
    return [one_band(partial(MarchenkoPastur, c), c, n) for c in RATIOS]


def expression(n, digits):
    def g(z):
        m = 2 / (0.75 - z - np.sqrt(z - 0.25) * np.sqrt(z - 2.25))
        return m / (1 + (SIGNAL + 0.25) * m)

    return [one_band(partial(Transform, g, cuts=[(0.25, 2.25)], within=(0, 10)), 0.25, n, SIGNAL)]


class FreePoisson(DeterministicEquivalent):
    """A user's Marčenko–Pastur, with c = 0.969 and edges that are exact in binary."""

    ROOT = 63 / 64

    def transform(self, z):
        r = self.ROOT
        return 2 / (1 - r**2 - z - np.sqrt(z - (1 - r) ** 2) * np.sqrt(z - (1 + r) ** 2))

    def bounds(self):
        return 0, 4


def own_law(n, digits):
    return [one_band(FreePoisson, FreePoisson.ROOT**2, n)]


def points(lo, hi, digits):
    return np.geomspace(lo, hi, 4 if digits else 100)


def eight_decades(p, digits):
    t, c = np.geomspace(1e-4, 1e4, p), 1.03
    return [
        Model(
            partial(SampleCovariance, t, c),
            partial(Population, t[None], c),
            points(1e-4, 1e3, digits),
            p,
            partial(wishart, p, c, t**0.5),
            1 - 1 / c,
        )
    ]


def ten_classes(p, digits):
    rng, mu = np.random.default_rng(0), 3 * vector(p)
    C = np.array([rng.permutation(np.geomspace(0.5, 1 + a / 4, p)) for a in range(10)])
    means = np.outer((-1) ** np.arange(10), mu)
    return [
        Model(
            partial(Mixture, C, [p // 5] * 10, means=means),
            partial(Classes, C, 0.5, mu=mu),
            points(0.2, 3, digits),
            p,
            lambda rng: gram((rng.standard_normal((p // 5, 10, p)) * C**0.5 + means).reshape(-1, p)),
        )
    ]


def dense_classes(p, digits):
    C = np.array([toeplitz(0.5 ** np.arange(p)), np.diag(np.geomspace(0.1, 3, p))])
    return [
        Model(
            partial(Mixture, C, [p, p]),
            partial(DenseClasses, C, 0.5),
            np.geomspace(0.2, 3, 4),
            p,
            lambda rng: gram((rng.standard_normal((2, p, p)) @ np.linalg.cholesky(C).mT).reshape(-1, p)),
            exact=p <= 10,
        )
    ]


class Eigenvalues:
    def __init__(self, A, digits):
        self.A, self.digits = A, digits

    def values(self):
        if self.digits:
            return np.sort(real(np.array(acb_mat(self.A.tolist()).eig(algorithm="approx"))))
        return np.linalg.eigvalsh(self.A)

    def stieltjes(self, z):
        return (1 / (lifted(self.values()) - z[:, None])).sum(axis=1) / len(self.A)

    def resolvent(self, z, a):
        if self.digits:
            A, one, column = (acb_mat(x.tolist()) for x in (self.A, np.eye(len(a)), a[:, None]))
            return [(column.transpose() * (A - one * x).solve(column))[0, 0] for x in z.tolist()]
        values, vectors = np.linalg.eigh(self.A)
        return 1 / (values - z[:, None]) @ (a @ vectors) ** 2

    def atoms(self):
        return np.stack([self.values(), np.full(len(self.A), 1 / number(len(self.A), self.digits))], axis=1)

    def cdf(self, x):
        return np.searchsorted(np.linalg.eigvalsh(self.A), x, "right") / number(len(self.A), self.digits)

    def ppf(self, q):
        return self.values()[np.ceil(q * len(self.A)).astype(int) - 1]

    def functional(self, f):
        return f(self.values()).sum() / len(self.A)

    def support(self):
        return []

    spikes = support


def matrix(p, digits):
    A = gram(normal(round(p / 0.97) + 1, p))
    x = points(0.01, 3, digits)
    return [
        Model(
            partial(Empirical, A), partial(Eigenvalues, A), x, p, lambda rng: A.copy(), 0.001, exact=p <= 40
        )
    ]
