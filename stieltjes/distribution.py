"""The density, distribution function and quantiles of a probability measure, each with its error."""

import numpy as np

from contour.adaptive import Arc, Samples, adapt
from contour.arithmetic import Array
from contour.band import Band, Position
from contour.precision import Goal
from contour.roots import bracketed_roots
from stieltjes.measure import Measure

_CHUNK = 1024


def pdf(measure: Measure, x: Array) -> tuple[Array, Array]:
    ar = measure.ar
    value, error = np.full((2, len(x)), ar.number(0))
    for index, band in enumerate(measure.bands()):
        above, below = ar.mid(x - band.lo), ar.mid(band.hi - x)
        low, high = measure.edge_error(band.lo), measure.edge_error(band.hi)
        inside = np.flatnonzero((above > low) & (below > high))
        at = Position(x[inside], above[inside], below[inside])
        density, slack = measure.density(index, at)
        value[inside] = density[0]
        error[inside] = (ar.abs(density) * (low / at.above + high / at.below + 8 * ar.eps) + slack)[0]
        for distance, doubt in ((above, low), (below, high)):  # Too near an edge to tell on which side.
            error[ar.abs(distance) <= doubt] = np.sqrt(doubt / band.width) / min(band.width, band.left)
        if band.lo == 0:
            value[ar.mid(x) == 0] = ar.number(np.inf)
    return value, error


def _partial_masses(measure: Measure, index: int, band: Band, ends: Array) -> tuple[Array, Array]:
    """The mass of a band up to each of the parameters `ends`."""
    ar = measure.ar

    def chunk(ends: Array) -> tuple[Array, Array]:
        def sample(s: Array) -> Samples:
            at, speed = band.at(np.outer(ends, s).ravel(), ar)
            values = (measure.density(index, at)[0] * speed).reshape(len(ends), -1) * ends[:, None]
            return Samples(s, [values], np.full((1, len(s)), ar.number(1)), 0)

        found = adapt([Arc(sample, "open", 1, tame=True)], Goal(ar, 500 * ar.eps, 0))
        return found.value, found.error

    parts = [chunk(ends[start : start + _CHUNK]) for start in range(0, len(ends), _CHUNK)]
    return np.concatenate([value for value, _ in parts]), np.concatenate([error for _, error in parts])


def cdf(measure: Measure, x: Array) -> tuple[Array, Array]:
    ar, atoms = measure.ar, measure.atoms()
    value = np.cumsum(np.append(ar.number(0), atoms.mass[0]))[np.searchsorted(atoms.x, x, side="right")]
    error = value * (4 * ar.eps)
    for index, band in enumerate(measure.bands()):
        inside, past = (x > band.lo) & (x < band.hi), x >= band.hi
        ends = np.append(band.parameter(x[inside], ar), ar.number(1))
        for total, part in zip((value, error), _partial_masses(measure, index, band, ends), strict=True):
            total[inside] += part[:-1]
            total[past] += part[-1]
        error[inside] += pdf(measure, x[inside])[0] * measure.edge_error(x[inside])
    last = np.asarray(x >= measure.parts()[-1][1], dtype=bool)
    return np.where(last, ar.number(1), np.minimum(ar.mid(value), ar.number(1))), error


def ppf(measure: Measure, q: Array) -> tuple[Array, Array]:
    """The least x with cdf(x) ≥ q."""
    ar, parts = measure.ar, measure.parts()
    tops = np.array([hi for _, hi in parts])
    reached, doubt = cdf(measure, tops)
    owner = np.searchsorted(ar.mid(reached + doubt), q)
    value = tops[owner]
    error = measure.edge_error(value)
    for index, band in enumerate(measure.bands()):
        position = parts.index((ar.mid(band.lo), ar.mid(band.hi)))
        before = reached[position - 1] if position else ar.number(0)
        value[(owner == position) & (q <= before)] = band.lo
        inside = (owner == position) & (q > before) & (q < reached[position] - doubt[position])
        if inside.any():
            value[inside], error[inside] = _invert(measure, index, band, q[inside] - before)
            error[inside] += (doubt[position - 1] if position else 0) / pdf(measure, value[inside])[0]
    return value, error


def _invert(measure: Measure, index: int, band: Band, mass: Array) -> tuple[Array, Array]:
    ar = measure.ar

    def excess(s: Array, i: Array) -> Array:
        started = np.asarray(s > 0, dtype=bool)
        found = np.full(len(s), ar.number(0))
        if started.any():
            found[started] = _partial_masses(measure, index, band, s[started])[0]
        return np.sqrt(found / mass[i]) - 1

    s = bracketed_roots(excess, 0 * mass, 0 * mass + 1, ar)
    at, (found, error) = band.at(s, ar)[0], _partial_masses(measure, index, band, s)
    return at.x, (ar.abs(found - mass) + error) / measure.density(index, at)[0][0] + measure.edge_error(at.x)
