"""The components of the support."""

from typing import NamedTuple

import numpy as np

from contour.arithmetic import FLOAT64, Array
from contour.precision import Breakdown, brief
from contour.roots import bracketed_roots
from stieltjes.population.diagonal import Diagonal
from stieltjes.population.fixed_point import solve
from stieltjes.population.system import CHUNK, System


class Edges(NamedTuple):
    x: Array
    """Rising, two for each component."""
    error: Array


def one_class(system: Diagonal, excess: Array) -> Edges:
    """Every edge exactly, by Silverstein and Choi (1995). `excess` is rank/n − 1.

    With y = z·(1 + g) the fixed point inverts to z(y) = y·(1 − Σ w·t/(t − y)), and the gaps are where that
    rises. So edges solve ψ(y) = Σ w·t²/(t − y)² = 1, and ψ is convex between neighbouring eigenvalues t.
    """
    ar, positive = system.ar, system.values[0] > 0
    t, w = system.values[0, positive], system.weights[positive]
    if not len(t):
        return Edges(t, t)
    mass = w * t * t

    def moment(y: Array, weights: Array, power: int) -> Array:
        step = max(1, CHUNK // len(t))
        return np.concatenate(
            [(1 / (t - y[i : i + step, None])) ** power @ weights for i in range(0, len(y) or 1, step)]
        )

    # The two nearest terms alone keep ψ above 1 in most intervals.
    reach, cube = np.sqrt(mass) * 0.99, mass ** (ar.number(1) / 3)
    open_ = np.flatnonzero((cube[:-1] + cube[1:]) ** 3 < np.diff(t) ** 2 * 1.01)
    lo, hi = t[open_] + reach[open_], t[open_ + 1] - reach[open_ + 1]
    # Any point with ψ < 1 splits a gap's two edges. The minimum of those two terms usually is one.
    split = ar.mid(t[open_] + np.diff(t)[open_] * cube[open_] / (cube[open_] + cube[open_ + 1]))
    unsure = np.flatnonzero(moment(split, mass, 2) > 0.999)
    unsure = unsure[(moment(lo[unsure], mass, 3) < 0) & (moment(hi[unsure], mass, 3) > 0)]
    if len(unsure):
        split[unsure] = bracketed_roots(
            lambda y, _: moment(y, mass, 3) / moment(y, mass, 2) * y, lo[unsure], hi[unsure], ar
        )
    depth = ar.mid(1 - moment(split, mass, 2))
    if ar is FLOAT64 and np.any(abs(depth) < 1e-9):
        raise Breakdown("Two components are too close to merging for float64.")
    gap, far = depth > ar.eps**0.8, np.sqrt(mass.sum()) * 1.01
    near = np.concatenate([t[:1] - reach[:1], lo[gap], hi[gap], t[-1:] + reach[-1:]])
    away = np.concatenate([t[:1] - far, split[gap], split[gap], t[-1:] + far])
    y = bracketed_roots(lambda y, _: 1 / np.sqrt(moment(y, mass, 2)) - 1, ar.mid(near), ar.mid(away), ar)
    # Where ψ = 1, z = y²·Σ w·t/(t − y)², which has no cancellation but inherits the error in y.
    pull = moment(y, w * t, 2)
    x = y * (1 - moment(y, w * t, 1))
    error = ar.abs(y) * (4 * ar.eps) * (1 + np.sqrt(pull * (w @ t))) + system.blur * y * y * moment(y, w, 2)
    if ar.abs(y[0]) < t[0] / 4:  # Near a hard edge, take the 1 out of ψ − 1 exactly.
        small = 0 * y[:1]
        for _ in range(ar.bits if excess != 0 else 0):
            value = ar.number(excess) + small * (2 * moment(small, w * t, 2) - small * moment(small, w, 2))
            small = ar.mid(small - (change := value / (2 * moment(small, mass, 3))))
            if not ar.abs(change) > ar.abs(small) * ar.eps**0.8:
                break
        x[0] = (small * small * moment(small, w * t, 2))[0]
        error[0] = x[0] * (16 * ar.eps + system.blur * moment(small, w, 1)[0] / w.sum())
    order = np.argsort(ar.mid(y))
    return Edges(ar.mid(x[order]), ar.mid(error[order]))


def many_classes(system: System, rough: System, n: float) -> Edges:
    """The edges that a scan of the axis finds in float64 (`rough`), polished in `system`.

    Between two points in gaps, a change of inertia betrays a component however narrow. Gaps are sought
    at the dips of the density, and one narrower than about 1e-6 of its position is missed.
    """
    with FLOAT64.active():
        x, inside = _scan(rough, n)
        change = np.flatnonzero(inside[1:] != inside[:-1])
        lo, hi = x[change], x[change + 1]
        for _ in range(10):
            same = look(rough, middle := (lo + hi) / 2)[0] == inside[change]
            lo, hi = np.where(same, middle, lo), np.where(same, hi, middle)
        outside = np.where(inside[change], hi, lo)
        g = solve(rough, outside + 0j).g.real
    edges = [_fold(system, system.ar.number([x, *(1 + start)])) for x, start in zip(outside, g, strict=True)]
    zero = [(system.ar.number(0),) * 2] * bool(inside[0])
    return Edges(*np.array(zero + edges).reshape(-1, 2).T)


def look(system: System, x: Array) -> tuple[Array, Array, Array]:
    """Whether each point is in the support; a label that is constant in each gap; and the density's size."""
    at = solve(system, x + 0j)
    height = (at.g.imag / abs(1 + at.g)).max(axis=1)
    inside = height > 100 * at.error
    label = np.zeros((len(x), at.g.shape[1] + 1))
    if not inside.all():
        gaps = type(at)(*(field[~inside] for field in at))
        label[~inside] = np.column_stack([system.inertia(gaps), gaps.g.real < -1])
    return inside, label, np.where(inside, height, 0)


def _scan(system: System, n: float) -> tuple[Array, Array]:
    lo, hi = system.bounds
    bottom = lo * 0.9 if lo > 0 else system.lowest * min(1e-6, 0.01 / n**2)
    x = np.unique(
        np.append(np.geomspace(bottom, hi * 1.01, 48), np.linspace(0, hi, 49)[1:-1] * 1.0001 + bottom)
    )
    inside, label, height = look(system, x)
    for level in range(50):
        hidden = ~inside[1:] & ~inside[:-1] & (label[1:] != label[:-1]).any(axis=1)
        dip = np.zeros(len(x), bool)
        dip[1:-1] = inside[1:-1] & (height[1:-1] < np.minimum(height[2:], height[:-2]))
        dip[1:-1] &= height[1:-1] < 0.97 * np.maximum(height[2:], height[:-2])
        split = np.flatnonzero(
            hidden | (dip[1:] | dip[:-1]) & (level < 16) | (inside[1:] != inside[:-1]) & (level < 4)
        )
        if not len(split):
            break
        new = np.sqrt(x[split] * x[split + 1])
        merged = zip((x, inside, label, height), (new, *look(system, new)), strict=True)
        x, inside, label, height = (np.insert(old, split + 1, more, axis=0) for old, more in merged)
    return x, inside


def _fold(system: System, point: Array) -> tuple[Array, Array]:
    """The edge near (z, 1 + g), where the fixed point holds and its Jacobian is singular, and its error."""
    ar, k = system.ar, len(system.shares)
    delta = np.sqrt(ar.eps)

    def equations(points: Array, border: Array) -> tuple[Array, Array]:
        h = points[:, 1:]
        first, second = map(ar.real, system.traces(ar.complex(points[:, 0]), ar.complex(system.shares / h)))
        jacobian = np.eye(k, dtype=int) - second[:, 1:, 1:] * (system.shares / h / h)[:, None]
        if border is None:
            border = ar.number(np.linalg.svd(jacobian[0].astype(float))[2][-1])
        # 1/(bᵀJ⁻¹b) vanishes with det J. Bordering keeps it well conditioned there.
        bordered = np.zeros((len(h), k + 1, k + 1), jacobian.dtype) + 0 * ar.eps
        bordered[:, :k, :k], bordered[:, :k, k], bordered[:, k, :k] = jacobian, border, border
        unit = np.broadcast_to(ar.number(np.eye(k + 1)[:, k:]), (len(h), k + 1, 1))
        return np.column_stack([(1 + first[:, 1:]) / h - 1, ar.solve(bordered, unit)[:, k, 0]]), border

    border, start = None, point[0]
    for _ in range(60):
        values, border = equations(ar.mid(point * (1 + np.eye(k + 2, k + 1, -1, dtype=int) * delta)), border)
        inverse = ar.solve((values[1:] - values[0]).T / delta, ar.number(np.eye(k + 1)))
        change = inverse @ values[0]
        point = ar.mid(point * (1 - change))
        if ar.abs(change).max() < delta / 100 and abs(point[0] - start) < start / 100:
            return point[0], point[0] * (ar.abs(inverse[0]).sum() * (4 * ar.eps) + 4 * ar.eps) + system.blur
    raise Breakdown(f"The edge of the support near {brief(start)} could not be located.")
