"""The components of the support."""

import math
from typing import NamedTuple

import numpy as np

from contour.numerics.arithmetic import FLOAT64, Arithmetic, Array
from contour.numerics.precision import Breakdown, brief
from stieltjes.population.diagonal import Diagonal
from stieltjes.population.fixed_point import solve
from stieltjes.population.system import CHUNK, System

_MERGING = "Two components of the support are too close to merging to tell whether they do."


class Edges(NamedTuple):
    x: Array
    """Rising, two for each component."""
    error: Array
    y: Array = None
    """For one class, z·(1 + g) there."""


def one_class(system: Diagonal) -> Edges:
    """Every edge exactly, by Silverstein and Choi (1995).

    With y = z·(1 + g) the fixed point inverts to z(y) = y·(1 − Σ w·t/(t − y)), and the gaps are where that
    rises. So edges solve ψ(y) = Σ w·t²/(t − y)² = 1.
    """
    ar, positive = system.ar, system.values[0] > 0
    t, w = system.values[0, positive], system.weights[positive]
    if not len(t):
        return Edges(t, t, t)
    unit = ar.number(2) ** round(float(ar.log10(t[-1])) * math.log2(10))  # Cubes of t must not overflow.
    t, blur, excess = t / unit, np.max(system.blur) / unit, system.excess
    y = _turning_points(t, w * t * t, ar)
    first, second, _ = _moments(t, np.stack([w * t, w], axis=1), y)
    x = y * (1 - first[:, 0])
    error = ar.abs(y) * (4 * ar.eps) * (1 + np.sqrt(second[:, 0] * (w @ t))) + blur * y * y * second[:, 1]
    if ar.abs(y[0]) < t[0] / 4:  # Near a hard edge, take the 1 out of ψ − 1 exactly.
        small, change = 0 * y[:1], 1
        for _ in range(ar.bits):
            (first,), (second,), (third,) = _moments(t, np.stack([w * t, w, w * t * t], axis=1), small)
            if excess == 0 or not abs(change) > abs(small[0]) * ar.eps:
                break
            change = ar.mid((excess + small[0] * (2 * second[0] - small[0] * second[1])) / (2 * third[2]))
            small = ar.mid(small - change)
        y[0], x[0] = small[0], small[0] ** 2 * second[0]
        error[0] = x[0] * (16 * ar.eps + blur * first[1] / w.sum())
    wide = np.diff(x)[1::2] > 4 * (error[1:-1:2] + error[2::2])
    if ar is FLOAT64 and not wide.all():
        raise Breakdown(_MERGING)
    kept = np.concatenate([[True], wide.repeat(2), [True]])
    return Edges(*(ar.mid(part[kept] * unit) for part in (x, error, y)))


def _moments(t: Array, weights: Array, y: Array) -> Array:
    """Σ weights/(t − y)ʲ for j = 1, 2, 3."""
    parts, step = [], max(1, CHUNK // len(t))
    for start in range(0, len(y), step):
        inverse = 1 / (t - y[start : start + step, None])
        square = inverse * inverse
        parts.append([inverse @ weights, square @ weights, (square * inverse) @ weights])
    return np.concatenate(parts, axis=1)


def _turning_points(t: Array, mass: Array, ar: Arithmetic) -> Array:
    """The rising roots of ψ(y) = Σ mass/(t − y)² = 1.

    Between poles 1/√ψ is concave. So Newton's method walks away from each pole without overshooting, and
    either reaches a root or passes the summit, which proves that there is none.
    """
    cube = mass ** (ar.number(1) / 3)  # The two nearest terms alone keep ψ above 1 in most intervals.
    between = np.flatnonzero((cube[:-1] + cube[1:]) ** 3 < np.diff(t) ** 2 * 1.01)
    pole = np.concatenate([[0], np.add.outer(between, [0, 1]).ravel(), [len(t) - 1]])
    side = np.resize([-1, 1], len(pole))
    room = np.concatenate(
        [[2 * np.sqrt(mass.sum())], np.diff(t)[between].repeat(2), [2 * np.sqrt(mass.sum())]]
    )
    y = ar.mid(t[pole] + side * np.sqrt(mass[pole]) * 0.99)
    alive, active = np.ones(len(pole), bool), np.arange(len(pole))
    for _ in range(50 + ar.bits):
        _, psi, slope = _moments(t, mass, y[active])
        step, miss = ar.mid(psi * (1 - np.sqrt(psi)) / slope), ar.abs(psi - 1)
        distance = ar.abs(y[active] - t[pole[active]])
        arrived = (miss < 8 * ar.eps) | (
            ar.abs(step) < distance * ar.eps**0.6 + ar.abs(y[active]) * (2 * ar.eps)
        )
        passed = (
            ~arrived & (psi > 1) & ((slope * side[active] > 0) | (distance + ar.abs(step) > room[active]))
        )
        if ar is FLOAT64 and np.any(passed & (miss < 1e-9)):
            raise Breakdown(_MERGING)
        y[active], alive[active] = ar.mid(y[active] + np.where(miss < 8 * ar.eps, 0 * step, step)), ~passed
        if not len(active := active[~arrived & ~passed]):
            alive[1:-1] = (alive[1:-1:2] & alive[2::2]).repeat(2)
            return y[alive]
    raise Breakdown(_MERGING)


def many_classes(system: System, rough: System, n: float) -> Edges:
    """The edges that a scan of the axis finds in float64 (`rough`), polished in `system`.

    Between two points in gaps, a change of inertia betrays a component however narrow. Gaps are sought
    where the density dips or bends, and one narrower than about 1e-6 of its position is missed.
    """
    with FLOAT64.active():
        x, view = _scan(rough, n)
        change = np.flatnonzero(view.inside[1:] != view.inside[:-1])
        ends = change + np.array([view.inside[change], ~view.inside[change]])  # Outside, and then inside.
        x, h, each = x[ends], view.h[ends], np.arange(len(change))
        for _ in range(10):
            middle = look(rough, x.mean(axis=0), h.mean(axis=0))
            side = middle.inside.astype(int)
            x[side, each], h[side, each] = x.mean(axis=0), middle.h
    edges = [_fold(system, system.ar.number(start)) for start in np.column_stack([x[0], h[0].real])]
    zero = [(system.ar.number(0),) * 2] * bool(view.inside[0])
    return Edges(*np.array(zero + edges).reshape(-1, 2).T)


class View(NamedTuple):
    """What the fixed point shows at some real points."""

    inside: Array
    """Whether each is in the support."""
    label: Array
    """A row that is constant in each gap, and differs between gaps."""
    height: Array
    """The size of the density."""
    h: Array
    """1 + g."""
    power: Array
    """d log h/d log x, which is singular at every edge."""


def look(system: System, x: Array, h: Array = None) -> View:
    """`h` is a guess at 1 + g."""
    at = solve(system, x + 0j, guess=h if h is None else h - 1)
    height = (at.g.imag / abs(1 + at.g)).max(axis=1)
    inside = height > 100 * at.error
    label = np.zeros((len(x), at.g.shape[1] + 1))
    if not inside.all():
        gaps = at.take(~inside)
        label[~inside] = np.column_stack([system.inertia(gaps), gaps.g.real < -1])
    return View(inside, label, np.where(inside, height, 0), 1 + at.g, x[:, None] * at.slope / (1 + at.g))


def _scan(system: System, n: float) -> tuple[Array, View]:
    """Rising points with one in every component and every gap, and the view there."""
    lo, hi = system.bounds
    bottom = lo * 0.9 if lo > 0 else system.lowest * min(1e-6, 0.01 / n**2)
    even = np.linspace(0, hi, 49)[1:-1] * 1.0001 + bottom
    x = np.unique(np.append(np.geomspace(bottom, hi * 1.01, 48), even))
    view = look(system, x)
    for _ in range(50):
        if not len(split := np.flatnonzero(_unresolved(x, view))):
            break
        new = np.sqrt(x[split]) * np.sqrt(x[split + 1])
        merged = zip(
            (x, *view), (new, *look(system, new, (view.h[split] + view.h[split + 1]) / 2)), strict=True
        )
        x, *fields = (np.insert(old, split + 1, more, axis=0) for old, more in merged)
        view = View(*fields)
    return x, view


def _unresolved(x: Array, view: View) -> Array:
    """Which intervals between neighbouring points may hide a component or a gap."""
    (inside, label, height, h, power), width = view, np.log(x[1:] / x[:-1])
    component = ~inside[1:] & ~inside[:-1] & (label[1:] != label[:-1]).any(axis=1)
    edge = inside[1:] != inside[:-1]
    lower, higher = np.sort([height[:-2], height[2:]], axis=0)
    dip = np.pad(inside[1:-1] & (height[1:-1] < np.minimum(lower, 0.97 * higher)), 1)
    # Between two points of one smooth stretch, the slopes at both are near that of the chord.
    chord, slopes = np.log(h[1:] / h[:-1]) / width[:, None], np.array([power[:-1], power[1:]])
    bent = abs(slopes - chord).max(axis=(0, 2)) > 0.15 * abs(slopes).max(axis=(0, 2))
    gap = dip[1:] | dip[:-1] | (bent & inside[1:] & inside[:-1])
    return component | (gap & (width > 1e-6)) | (edge & (width > 1e-4))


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
            blur = (system.blur * system.shares / ar.abs(point[1:])).sum()
            return point[0], point[0] * (ar.abs(inverse[0]).sum() + 1) * (4 * ar.eps) + blur
    raise Breakdown(f"The edge of the support near {brief(start)} could not be located.")
