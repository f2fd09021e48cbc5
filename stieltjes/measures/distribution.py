"""The density, distribution function and quantiles of a probability measure, each with its error."""

import math
from functools import cached_property

import numpy as np
from numpy.polynomial.polynomial import polyval

from contour.numerics.arithmetic import Array, Scalar
from contour.numerics.precision import Breakdown, Goal, brief
from contour.quadrature.adaptive import adapt
from contour.quadrature.band import Band, Position
from contour.quadrature.panels import Arc, Samples
from stieltjes.measures.measure import Measure

_CHUNK, _FEW = 1024, 16


def pdf(measure: Measure, x: Array, goal: Goal) -> tuple[Array, Array]:
    ar = measure.ar
    value, error = np.full((2, len(x)), ar.number(0))
    if not (bands := measure.bands()):
        return value, error
    edges = np.array([(band.lo, band.hi) for band in bands])
    nearest: Array = np.searchsorted(ar.mid((edges[1:, 0] + edges[:-1, 1]) / 2), x)
    above, below = ar.mid(x - edges[nearest, 0]), ar.mid(edges[nearest, 1] - x)
    low, high = measure.edge_error(edges)[nearest].T
    if (inside := (above > low) & (below > high)).any():
        density, slack = measure.density(Position(x[inside], above[inside], below[inside]))
        blur = ((low + ar.tiny * ar.eps) / above + high / below)[inside] + 8 * ar.eps
        value[inside], error[inside] = density[0], (ar.abs(density) * blur + slack)[0]
    for side, distance, doubt in ((0, above, low), (1, below, high)):
        for i in np.flatnonzero(ar.abs(distance) <= doubt):  # Too near an edge to tell on which side.
            value[i], limit_error, size = _at_edge(measure, bands[nearest[i]], side, doubt[i])
            error[i] = limit_error if distance[i] == 0 else size
    return value, error


def _at_edge(measure: Measure, band: Band, side: int, doubt: Scalar) -> tuple[Scalar, ...]:
    """The limit of the density at an edge, its error, and the density's size within `doubt` of the edge."""
    ar = measure.ar
    reach = min(band.width, band.right if side else band.left)
    near = ar.mid(np.array([ar.eps**0.5, ar.eps**0.7]) * reach + 4 * doubt)
    above, below = (band.width - near, near) if side else (near, band.width - near)
    outer, inner = ar.mid(measure.density(Position(above + band.lo, above, below))[0][0])
    if inner < 0.99 * outer:
        size = inner * (doubt / near[1]) ** 0.25
        return ar.number(0), size, size
    if inner > 1.01 * outer:
        return ar.number(np.inf), ar.number(0), ar.number(np.inf)
    return inner, abs(outer - inner) * (2 * near[1] / near[0]) + inner * (8 * ar.eps), inner


class _Masses:
    """The mass of a band up to parameters s, and its error.

    Without a formula, each takes a quadrature. So many points share one cosine series of the mass per unit s
    instead, wherever that meets the tolerance: it does not far in the lower tail, or if an edge is no root.
    """

    def __init__(self, measure: Measure, band: Band, goal: Goal) -> None:
        self.measure, self.band, self.goal = measure, band, goal

    def __call__(self, s: Array) -> tuple[Array, Array]:
        ar, hard = self.goal.ar, np.ones(len(s), bool)
        value, error = np.full((2, len(s)), ar.number(0))
        if known := self.measure.partial_masses(self.band, s):
            (value, error), hard = known, np.asarray(known[1] == ar.number(math.inf), dtype=bool)
        elif len(s) > _FEW and self._series:
            mean, waves, error[:] = self._series
            value = ar.mid(mean * s + ar.imag(polyval(ar.exp_i_pi(s), waves)))
            hard = np.asarray(error > self.goal.allowed(value) / 8, dtype=bool)
        index = np.flatnonzero(hard)
        for chunk in (index[start : start + _CHUNK] for start in range(0, len(index), _CHUNK)):
            value[chunk], error[chunk] = self._checked(s[chunk])
        return value, error

    def _speed(self, s: Array) -> tuple[Array, Array]:
        """d(mass)/ds and its error."""
        at, speed = self.band.at(s.ravel(), self.goal.ar)
        density, slack = self.measure.density(at)
        return (density * speed).reshape(s.shape), (slack * speed).reshape(s.shape)

    def _checked(self, s: Array) -> tuple[Array, Array]:
        """The stretches between the points must add up to the band, or one of them missed a narrow peak."""
        ar, (whole, doubt) = self.goal.ar, self._whole
        ends, place = np.unique(ar.mid(np.append(s, ar.number(1))), return_inverse=True)
        value, error = self._integrals(ends) if len(ends) > 1 else self._whole
        miss = np.maximum(ar.mid(ar.abs(value[-1:] - whole) - 2 * (error[-1:] + doubt)), ar.number(0))
        return value[place[:-1]], error[place[:-1]] + miss

    @cached_property
    def _whole(self) -> tuple[Array, Array]:
        return self._integrals(self.goal.ar.number([1]))

    def _integrals(self, ends: Array) -> tuple[Array, Array]:
        """The masses up to rising parameters, as running sums."""
        ar = self.goal.ar
        starts = np.append(ar.number(0), ends[:-1])[:, None]
        widths = ends[:, None] - starts

        def sample(s: Array) -> Samples:
            values, noise = (x[None] * widths for x in self._speed(ar.mid(starts + widths * s)))
            return Samples(s, values, np.full((1, 1, len(s)), ar.number(1)), noise=noise)

        found = adapt([Arc(sample, "open", 1, tame=True)], Goal(ar, 500 * ar.eps, 0))
        return ar.mid(np.cumsum(found.value)), ar.mid(np.cumsum(found.error))

    @cached_property
    def _series(self) -> tuple[Scalar, Array, Scalar] | None:
        """a, b and the error for which the mass is a·s + Σ bₖ·sin(kπs), if that sum converges soon."""
        ar, ((whole,), _) = self.goal.ar, self._whole
        for n in 4 * math.ceil(ar.digits) * 3 ** np.arange(5):
            values, noise = self._speed(ar.number(np.arange(1, 2 * n, 2)) / (2 * n))
            shift = ar.conj(ar.exp_i_pi(ar.number(np.arange(n)) / (2 * n)))
            a = ar.real(ar.fft(np.append(values, values[::-1]))[:n] * shift) / n
            rounding = noise.sum() / n + ar.abs(a).sum() * (4 * ar.eps)
            if (tail := ar.abs(a[n * 3 // 4 :]).max()) < rounding:
                miss = abs(a[0] / 2 - whole)  # It shows a feature that fell between the nodes.
                waves = np.append(0 * a[0], a[1:] / (ar.number(np.arange(1, n)) * ar.pi))
                return a[0] / 2, ar.mid(waves), ar.mid(rounding + tail + miss)
        return None


def cdf(measure: Measure, x: Array, goal: Goal) -> tuple[Array, Array]:
    ar, atoms, x = measure.ar, measure.atoms(), np.append(x, measure.ar.number(np.inf))
    value = np.cumsum(np.append(ar.number(0), atoms.mass[0]))[np.searchsorted(atoms.x, x, side="right")]
    error = value * (4 * ar.eps)
    for band in measure.bands():
        lo, hi = ar.mid(band.lo), ar.mid(band.hi)  # A ball is neither above nor below its own midpoint.
        inside, past = (x > lo) & (x < hi), x >= hi
        ends = np.append(band.parameter(x[inside], ar), ar.number(1))
        for total, part in zip((value, error), _Masses(measure, band, goal)(ends), strict=True):
            total[inside] += part[:-1]
            total[past] += part[-1]
        error[inside] += np.add(*pdf(measure, x[inside], goal)) * measure.edge_error(x[inside])
        blur = measure.edge_error(band.lo)
        error[~inside & (ar.abs(x - band.lo) < blur)] += blur / min(band.width, band.left)
    if not abs(missing := measure.mass[0] - value[-1]) <= 4 * error[-1] + 100 * ar.eps**0.7:
        raise Breakdown(
            f"Part of the spectrum was missed: its mass is off by {brief(missing)}. The density may have a"
            " peak too narrow to be sampled.",
            final=True,
        )
    last = np.asarray(x >= measure.parts()[-1][1], dtype=bool)
    return np.where(last, ar.number(1), np.minimum(ar.mid(value), ar.number(1)))[:-1], error[:-1]


def ppf(measure: Measure, q: Array, goal: Goal) -> tuple[Array, Array]:
    """The least x with cdf(x) ≥ q."""
    ar, parts = measure.ar, measure.parts()
    tops = np.array([hi for _, hi in parts])
    reached, doubt = cdf(measure, tops, goal)
    owner = np.searchsorted(ar.mid(reached + doubt), q)
    value = tops[owner]
    error = measure.edge_error(value)
    for band in measure.bands():
        position = parts.index((ar.mid(band.lo), ar.mid(band.hi)))
        before = reached[position - 1] if position else ar.number(0)
        value[(owner == position) & (q <= before)] = band.lo
        inside = (owner == position) & (q > before) & (q < reached[position] - doubt[position])
        if inside.any():
            unsure = doubt[position - 1] if position else 0
            value[inside], error[inside] = _invert(_Masses(measure, band, goal), q[inside] - before, unsure)
    return value, error


def _invert(masses: _Masses, mass: Array, unsure: Scalar) -> tuple[Array, Array]:
    """Newton's method in a bracket, on logarithms because the mass is a power of s in the tail."""
    measure, band, ar = masses.measure, masses.band, masses.goal.ar
    lo, hi, s = (ar.number(np.full(len(mass), x)) for x in (0, 1, 0.5))
    x, error, todo = 0 * s, 0 * s, np.arange(len(mass))
    # Any nearer to the edge, x may round onto it and show no density.
    least = ar.mid(band.parameter(np.array([band.lo + min(measure.edge_error(band.lo), band.width / 4)]), ar))
    for _ in range(ar.bits):
        at, speed = band.at(s, ar)
        found, doubt = masses(s)
        density, miss = measure.density(at)[0][0], ar.abs(found - mass)
        x[todo], error[todo] = at.x, (miss + doubt + unsure) / density + measure.edge_error(at.x)
        short = np.asarray(found < mass, dtype=bool)
        lo, hi = np.where(short, s, lo), np.where(short, hi, s)
        step = ar.mid(s * np.exp(np.log(mass / found) * found / (s * density * speed)))
        s = np.maximum(np.where((step >= lo) & (step <= hi), step, ar.mid((lo + hi) / 2)), least)
        going = np.asarray((miss > doubt) & (hi > least), dtype=bool)
        if not going.any():
            break
        todo, s, lo, hi, mass = (part[going] for part in (todo, s, lo, hi, mass))
    return ar.mid(x), error
