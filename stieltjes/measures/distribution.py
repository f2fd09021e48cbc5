"""The density, distribution function and quantiles of a probability measure, each with its error."""

import numpy as np

from contour.numerics.arithmetic import Array, Scalar
from contour.numerics.precision import Goal
from contour.quadrature.adaptive import adapt
from contour.quadrature.band import Band, Position
from contour.quadrature.panels import Arc, Samples
from stieltjes.measures.measure import Measure

_CHUNK = 1024


def pdf(measure: Measure, x: Array) -> tuple[Array, Array]:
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


def _partial_masses(measure: Measure, band: Band, ends: Array) -> tuple[Array, Array]:
    """The mass of a band up to each of the parameters `ends`."""
    if known := measure.partial_masses(band, ends):
        return known
    ar = measure.ar

    def chunk(ends: Array) -> tuple[Array, Array]:
        def sample(s: Array) -> Samples:
            at, speed = band.at(np.outer(ends, s).ravel(), ar)
            density, slack = measure.density(at)
            speed = speed.reshape(len(ends), -1) * ends[:, None]
            noise = slack.reshape(1, *speed.shape) * speed if np.ndim(slack) else None
            return Samples(
                s, density.reshape(1, *speed.shape) * speed, np.full((1, 1, len(s)), one), noise=noise
            )

        found = adapt([Arc(sample, "open", 1, tame=True)], Goal(ar, 500 * ar.eps, 0))
        return found.value, found.error

    one = ar.number(1)
    parts = [chunk(ends[start : start + _CHUNK]) for start in range(0, len(ends), _CHUNK)]
    return np.concatenate([value for value, _ in parts]), np.concatenate([error for _, error in parts])


def cdf(measure: Measure, x: Array) -> tuple[Array, Array]:
    ar, atoms = measure.ar, measure.atoms()
    value = np.cumsum(np.append(ar.number(0), atoms.mass[0]))[np.searchsorted(atoms.x, x, side="right")]
    error = value * (4 * ar.eps)
    for band in measure.bands():
        lo, hi = ar.mid(band.lo), ar.mid(band.hi)  # A ball is neither above nor below its own midpoint.
        inside, past = (x > lo) & (x < hi), x >= hi
        ends = np.append(band.parameter(x[inside], ar), ar.number(1))
        for total, part in zip((value, error), _partial_masses(measure, band, ends), strict=True):
            total[inside] += part[:-1]
            total[past] += part[-1]
        error[inside] += pdf(measure, x[inside])[0] * measure.edge_error(x[inside])
        blur = measure.edge_error(band.lo)
        error[~inside & (ar.abs(x - band.lo) < blur)] += blur / min(band.width, band.left)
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
    for band in measure.bands():
        position = parts.index((ar.mid(band.lo), ar.mid(band.hi)))
        before = reached[position - 1] if position else ar.number(0)
        value[(owner == position) & (q <= before)] = band.lo
        inside = (owner == position) & (q > before) & (q < reached[position] - doubt[position])
        if inside.any():
            unsure = doubt[position - 1] if position else 0
            value[inside], error[inside] = _invert(measure, band, q[inside] - before, unsure)
    return value, error


def _invert(measure: Measure, band: Band, mass: Array, unsure: Scalar) -> tuple[Array, Array]:
    """Newton's method in a bracket, on logarithms because the mass is a power of s in the tail."""
    ar = measure.ar
    lo, hi, s = (ar.number(np.full(len(mass), x)) for x in (0, 1, 0.5))
    x, error, todo = 0 * s, 0 * s, np.arange(len(mass))
    for _ in range(ar.bits):
        at, speed = band.at(s, ar)
        found, doubt = _partial_masses(measure, band, s)
        density, miss = measure.density(at)[0][0], ar.abs(found - mass)
        x[todo], error[todo] = at.x, (miss + doubt + unsure) / density + measure.edge_error(at.x)
        short = np.asarray(found < mass, dtype=bool)
        lo, hi = np.where(short, s, lo), np.where(short, hi, s)
        step = ar.mid(s * np.exp(np.log(mass / found) * found / (s * density * speed)))
        s = np.where((step >= lo) & (step <= hi), step, ar.mid((lo + hi) / 2))
        going = np.asarray(miss > doubt, dtype=bool)
        if not going.any():
            break
        todo, s, lo, hi, mass = (part[going] for part in (todo, s, lo, hi, mass))
    return ar.mid(x), error
