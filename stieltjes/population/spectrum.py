"""The spectral measures of a mixture of classes."""

import math
from functools import cached_property

import numpy as np

from contour.numerics.arithmetic import FLOAT64, Arithmetic, Array, Scalar
from contour.numerics.extrapolation import limit_at_zero
from contour.numerics.precision import Goal
from contour.quadrature.band import Band, Position, band
from stieltjes.matrices.eigen import norm
from stieltjes.matrices.forms import Bilinear, Form, diagonal_of
from stieltjes.measures.measure import Atoms, Measure
from stieltjes.population import means as woodbury
from stieltjes.population.classes import Classes
from stieltjes.population.dense import Dense
from stieltjes.population.diagonal import Diagonal
from stieltjes.population.fixed_point import solve
from stieltjes.population.support import Edges, look, many_classes, one_class
from stieltjes.population.system import CHUNK, Solution


class Spectrum(Measure):
    """The limiting distribution of the eigenvalues, in which means play no part."""

    prefers = "contour"  # It needs a few dozen solves. The density needs hundreds, and the support first.

    def __init__(self, classes: Classes, ar: Arithmetic) -> None:
        self.classes, self.ar, self.system = classes, ar, classes.system(ar)
        self.bounds = self.system.bounds
        self.mass = self.variation = ar.number([1])

    def solution(self, z: Array) -> Solution:
        ar = self.ar
        origin = np.asarray(ar.mid(z) == 0, dtype=bool)
        if not origin.any():
            return solve(self.system, z, guess=self._guess(z))
        found = solve(self.system, np.where(origin, ar.complex(-self.system.lowest * ar.eps**3), z))
        if self.parts()[0][0] == 0:
            found = found._replace(m=np.where(origin, ar.number(np.nan), found.m))
        return found

    def _guess(self, z: Array) -> Array:
        """Along a band of one class, z·(1 + g) follows an arc, which for Marčenko–Pastur is a semicircle."""
        edges = self.system.edges
        if self.ar is not FLOAT64 or edges is None or edges.y is None or z.imag.any():
            return None
        upper = np.searchsorted(edges.x, z.real)
        if not (upper % 2).all():
            return None
        share = (z.real - edges.x[upper - 1]) / (edges.x[upper] - edges.x[upper - 1])
        arc = share + 1j * np.sqrt(share * (1 - share))
        y = edges.y[upper - 1] + (edges.y[upper] - edges.y[upper - 1]) * arc
        return np.outer(y / z - 1, np.ones(len(self.system.shares)))

    def transform(self, z: Array) -> tuple[Array, Array]:
        found = self.solution(z)
        return found.m[None], found.m_error[None]

    @property
    def edges(self) -> Edges:
        system, classes = self.system, self.classes
        if system.edges is None:
            if isinstance(system, Diagonal) and (system.values == system.values[0]).all():
                system.edges = one_class(system)
            else:
                system.edges = many_classes(system, classes.system(FLOAT64), float(classes.n))
        edges: Edges = system.edges
        return edges

    def bands(self) -> list[Band]:
        x = self.edges.x
        steps = self.ar.mid(np.diff(np.append(self.ar.number(0), x)))
        left = np.where(steps > 0, steps, self.system.lowest)  # A hard edge has no gap to set its scale.
        return [band(x[i], steps[i + 1], left[i], *steps[i + 2 : i + 3]) for i in range(0, len(x), 2)]

    def edge_error(self, edge: Array) -> Array:
        x, error, _ = self.edges
        if not len(x):
            return super().edge_error(edge)
        nearest = np.searchsorted(self.ar.mid((x[1:] + x[:-1]) / 2), self.ar.mid(edge))
        # Far above an edge, its relative error would overstate how far it moves a point.
        moved = error[nearest] / (x[nearest] + self.ar.tiny) * abs(edge)
        return np.minimum(moved, error[nearest] + abs(edge) * (32 * self.ar.eps)) + abs(edge) * (
            2 * self.ar.eps
        )

    def density(self, at: Position) -> tuple[Array, Array]:
        # At an edge itself Newton's method has a double root, and the density is 0, or infinite at 0.
        inside = np.asarray((at.above > 0) & (at.below > 0), dtype=bool)
        value, error = np.full((2, 1, len(inside)), self.ar.number(0))
        value[0, self.ar.mid(at.x) == 0] = self.ar.number(np.nan)
        if inside.any():
            value[:, inside], error[:, inside] = super().density(Position(*(x[inside] for x in at)))
        return value, error

    def partial_masses(self, band: Band, ends: Array) -> tuple[Array, Array] | None:
        ar, dense = self.ar, isinstance(self.system, Dense)
        if dense and ar is not FLOAT64:  # It has no eigenvalues of complex matrices.
            return None
        # The mass is constant in a gap, so the ends of the band give way to the gaps beside it.
        edges = np.concatenate([ar.number([0]), self.edges.x, 3 * self.edges.x[-1:]])
        index = np.searchsorted(edges, ar.mid(band.lo + band.width / 2))
        below, above = (ar.mid((edges[i] + edges[i + 1]) / 2) for i in (index - 2, index))
        x = np.where(ends < 1, ar.mid(band.at(ends, ar)[0].x), above)
        mass, error = self._mass_below(x)
        start, doubt = self._mass_below(np.array([below])) if below > 0 else (self.nullity, 0)
        if dense:  # The formula cancels in the lower tail, where only a quadrature keeps the digits.
            error[error + doubt > mass * (2000 * ar.eps)] = np.inf
        return ar.mid(mass - start), ar.mid(error + doubt)

    def _mass_below(self, x: Array) -> tuple[Array, Array]:
        """The distribution function −Im ∫ log(t − x) dμ(t)/π, and its error.

        Here c·∫ log(t − z) dμ = Σ π_a·(log(1 + g_a) − g_a/(1 + g_a)) − log det Q̄/n.
        That is stationary in g, so the error of the fixed point enters only at second order.
        """
        ar, system, at = self.ar, self.system, self.solution(self.ar.complex(x))
        (turn, doubt), sag = system.turn(at), -ar.imag(at.kappa).sum(axis=1)
        back = ar.abs(ar.imag(np.log(ar.mid(1 + at.g)))) @ system.shares
        error = ((turn + back + ar.abs(sag)) * (4 * ar.eps) + doubt + at.error**2) / system.c
        return (turn - back + sag) / (system.c * ar.pi), (error + ar.abs(ar.imag(at.m)) * at.shift) / ar.pi

    @cached_property
    def nullity(self) -> Scalar:
        """The mass at 0."""
        classes, system = self.classes, self.system
        if isinstance(system, Diagonal) and len(classes.counts) == 1:
            return self.ar.mid((system.null + max(system.excess, 0 * system.c)) / system.c)
        rough = classes.system(FLOAT64)
        with FLOAT64.active():  # Whole numbers of dimensions, so a rough limit of −z·m(z) is exact.
            z = np.array([-1e-4 * rough.lowest / float(classes.n) ** 2 + 0j])
            return self.ar.number(round((-z * solve(rough, z).m)[0].real * classes.p)) / classes.p

    def atoms(self) -> Atoms:
        zero = self.ar.number([0])
        return Atoms(zero, np.array([[self.nullity]]), zero) if self.nullity > 0 else super().atoms()

    def reach(self, means: Array) -> tuple[Scalar, Scalar]:
        """An interval that holds the spectrum together with the spikes of some means, or of None."""
        lo, hi = self.system.bounds
        hi = hi if means is None else woodbury.spectral_top(self.system, self.ar.number(means).T)
        return lo, hi if hi > 0 else self.ar.number(1)

    def top(self, means: Array) -> Scalar:
        """The largest eigenvalue in the limit, spikes included, from above. For float64 only."""
        system, (lo, hi) = self.system, self.reach(means)
        if means is None and len(system.shares) == 1:
            return self.edges.x.max(initial=0)
        columns = None if means is None else system.rotate(means.T)
        beyond, coarse = look(system, np.array([2 * hi])).label, isinstance(system, Dense)
        while hi - lo > hi * (1e-4 if coarse else 1e-10) and hi > 1e-300:
            x = np.linspace(lo, hi, 3 if coarse else 33)  # Cheap nodes are tried many at a time.
            view = look(system, x[1:-1])
            clear = ~view.inside & (view.label == beyond).all(axis=1)
            if columns is not None and clear.any():
                clear[clear] = woodbury.levels(system, solve(system, x[1:-1][clear] + 0j), columns)[:, 0] > 0
            lo, hi = x[np.flatnonzero(np.append(True, ~clear))[-1] :][:2]
        return hi

    def spikes(self, means: Array) -> tuple[Array, Array]:
        """The isolated eigenvalues that means in the system's basis create, and their errors."""
        ar, (x, error, _) = self.ar, self.edges
        inset = 16 * error + x * (64 * ar.eps)
        starts = [self.system.lowest * ar.eps**0.75, *(x + inset)[1::2]]
        ends = [*(x - inset)[::2], woodbury.spectral_top(self.system, means)]
        return woodbury.spikes(
            self.system, means, [gap for gap in zip(starts, ends, strict=True) if gap[0] < gap[1]]
        )


class Weighted(Spectrum):
    """The spectral measure of aᵀf(S)b, in which means count, or of tr(B f(S))/p, in which they do not."""

    def __init__(self, classes: Classes, ar: Arithmetic, form: Form, means: Array) -> None:
        super().__init__(classes, ar)
        assert form is not None
        system, self.means, self.vectors = self.system, None, None
        mass, doubt = form.of_identity(ar)
        if isinstance(form, Bilinear):
            self.vectors = system.rotate(np.column_stack([form.a] if form.a is form.b else [form.a, form.b]))
            size = norm(self.vectors.T, ar)[[0, -1]].prod()
            if means is not None:
                self.means = system.rotate(means.T)
                self.bounds = self.reach(means)
        else:
            self.matrix = system.rotated(form.matrix)
            size = ar.abs(diagonal_of(self.matrix)).sum() / classes.p
        self.mass, self.variation = np.array([mass]), np.array([max(size, abs(mass)) + doubt])

    def transform(self, z: Array) -> tuple[Array, Array]:
        found, step = self.solution(z), max(1, 16 * CHUNK // self.classes.p)
        parts = [self._form(found.take(slice(i, i + step))) for i in range(0, len(z), step)]
        value, error = map(np.concatenate, zip(*parts, strict=True))
        return np.where(self.ar.finite(found.m), value, found.m)[None], error[None]

    def _form(self, at: Solution) -> tuple[Array, Array]:
        """Where every covariance vanishes Q̄ is exactly −I/z, so the solver's error spares that part."""
        ar, system, p = self.ar, self.system, self.classes.p
        if self.vectors is None:
            value, diagonal = system.trace_with(at, self.matrix) / p, diagonal_of(self.matrix)
            solved = ar.abs(value + diagonal[system.inert].sum() / p / at.z)
            hidden = ar.abs(at.m + system.null / system.c / at.z) * (self.variation[0] - abs(self.mass[0]))
            turned = ar.abs(at.m) * (ar.abs(diagonal).max() * system.drift / p**0.5)
            return value, (solved + hidden) * at.worst + ar.abs(value) * (4 * ar.eps) + turned
        v, _, error = woodbury.respond(system, at, self.means, self.vectors)
        terms = v[..., -1] * self.vectors[:, 0]
        sizes, solved = ar.abs(terms), ~system.inert | (self.means is not None)
        error = sizes[:, solved].sum(axis=1) * error + sizes.sum(axis=1) * (4 * ar.eps)
        if system.basis is not None:  # Every coordinate of a and b has an error, however small it is itself.
            turned = norm(v.transpose(0, 2, 1), ar) @ norm(self.vectors.T, ar)[::-1]
            error = error + turned * (2 * system.drift / p**0.5)
        return terms.sum(axis=1), error

    def atoms(self) -> Atoms:
        return self._atoms

    @cached_property
    def _atoms(self) -> Atoms:
        ar = self.ar
        x, blur = (ar.number(np.zeros(0)),) * 2 if self.means is None else self.spikes(self.means)
        distinct = np.append(True, np.diff(x) > 4 * blur[1:])[: len(x)]
        x, blur = x[distinct], blur[distinct]
        singular = np.concatenate([ar.number([0]), self.edges.x, x])
        found = [
            (spike, *self._residue(spike, np.sort(ar.abs(singular - spike))[1] / 4), error)
            for spike, error in zip(x, blur, strict=True)
        ]
        if self.nullity > 0:
            found.insert(0, (ar.number(0), *self._mass_at_zero(), ar.number(0)))
        x, mass, slack, blur = ar.number(np.reshape(found, (-1, 4))).T
        return Atoms(x, mass[None], blur, slack[None])

    def _residue(self, x: Scalar, radius: Scalar) -> tuple[Scalar, Scalar]:
        """The mass of an atom that is four radii from anything else: the trapezoid rule gains 16 a node."""
        ar, n = self.ar, math.ceil(self.ar.bits / 4) + 1
        z = ar.mid(ar.exp_i_pi(ar.number(np.arange(n) + 0.5) / n) * radius + x)
        (m,), (error,) = self.transform(z)
        doubt = radius * (error + ar.abs(m) * (x / radius + 4) * ar.eps).sum() / n
        return ar.real((x - z) @ m) / n, doubt + self.variation[0] * ar.eps

    def _mass_at_zero(self) -> tuple[Scalar, Scalar]:
        """−z·m(z) is analytic in √(−z) at 0, even at a hard edge."""
        ar = self.ar

        def weight(s: Scalar) -> tuple[Array, Array]:
            m, error = self.transform(ar.complex(np.array([-s * s])))
            return ar.real(m[0]) * s * s, error[0] * s * s

        start = np.sqrt(min([self.system.lowest, *(x for x in self.edges.x if x > 0)])) / 16
        value, error = limit_at_zero(
            weight, start, start / 100, Goal(ar, 32 * ar.eps, self.variation * ar.eps)
        )
        return value[0], error[0]
