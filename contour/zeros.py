"""The zeros and poles of a meromorphic function inside a path.

The power sums of a region (`contour.winding`) suggest where they are, through the Hankel pencil of Kravanja,
Sakurai and Van Barel (1999). Shrinking circles then close in on each. The search of a region ends only when
the points found account for all its sums, so that a zero cannot hide a pole; otherwise it is cut in two.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from contour import arguments
from contour.arguments import Real
from contour.arithmetic import FLOAT64, Arithmetic, Array, Multiprecision, Scalar
from contour.functions import Function
from contour.hankel import Hankel
from contour.paths import Circle, Path, Union
from contour.precision import Breakdown, Estimate, Goal, LimitedPrecision, Settings, brief, certify
from contour.result import KeepsDigits, Result, trusted
from contour.series import Laurent
from contour.winding import MOMENTS, Census, Integrand, Region, census, halves, logarithm

MAX_REGIONS = 2000
"""The most regions that one search may examine. That is enough for a few thousand roots."""
MAX_CUTS = 40
"""The most times in a row that a region may be halved."""
ZOOM = 1e-3
"""Points within this fraction of a region's size are examined as one cluster."""

_RING = 16


@dataclass(frozen=True, repr=False)
class Zero(KeepsDigits):
    """f vanishes like (z − location)^order. `error` bounds the distance to the true place."""

    location: Any
    order: int
    error: Any

    def __repr__(self) -> str:
        return f"Zero({trusted(self.location, self.error)}, order={self.order})"


@dataclass(frozen=True, repr=False)
class Pole(KeepsDigits):
    """f grows like (z − location)^−order. `error` is that of the location."""

    location: Any
    order: int
    error: Any
    residue: Any
    residue_error: Any

    def __repr__(self) -> str:
        location, residue = trusted(self.location, self.error), trusted(self.residue, self.residue_error)
        return f"Pole({location}, order={self.order}, residue={residue})"


class Root(NamedTuple):
    """A zero or a pole in working numbers."""

    location: Scalar
    """Complex in type. A real or imaginary part well within the error is exactly 0."""
    order: int
    """Negative at a pole."""
    error: Scalar
    clearance: Scalar = 0
    """The distance to the path or to the nearest other pole."""


def zeros(
    f: Callable[[Any], Any], path: Path, *, rtol: Real = None, atol: Real = 0, digits: int | None = None
) -> list[Zero]:
    """The zeros of f inside a closed path, from left to right. f may have poles there, but no other singularity.

    Roots closer together than the tolerance count as one, and a zero and a pole that close cancel.

    Raises:
        AccuracyError: If a zero or pole lies on the path, or f is not meromorphic inside it.

    >>> zeros(lambda z: (z - 1) ** 2 * np.tan(z), Circle(0, 2))
    [Zero(0, order=1), Zero(1.00000000000, order=2)]
    """
    return [zero for zero, _ in _certified(Function(f), path, Settings.of(rtol, atol, digits), 1)]


def poles(
    f: Callable[[Any], Any], path: Path, *, rtol: Real = None, atol: Real = 0, digits: int | None = None
) -> list[Pole]:
    """The poles of a meromorphic f inside a closed path, with their residues. See `zeros`.

    >>> (pole,) = poles(lambda z: np.exp(2 * z) / z**3, Circle(0, 1))
    >>> pole.location, pole.order, round(pole.residue, 10)
    (0.0, 3, 2.0)
    """
    function, settings, found = Function(f), Settings.of(rtol, atol, digits), []
    for pole, clearance in _certified(function, path, settings, -1):
        residue = certify(Laurent(function, pole.location, -1, clearance), settings)
        found.append(Pole(pole.location, pole.order, pole.error, residue.value, residue.error))
    return found


def find_roots(f: Integrand, path: Path, goal: Goal) -> list[Root]:
    """One attempt at all the zeros and poles, from left to right. Call it with `goal.ar` active.

    f is called as f(z, ar) on and inside the path only, with finer arithmetics than `goal.ar` where needed.

    Raises:
        Breakdown: If a root lies on the path, or f is not meromorphic inside it.
    """
    ar, region = goal.ar, path.pieces(goal.ar)
    goal = Goal(ar, min(goal.rtol, ar.number(1e-12)), goal.atol)
    whole = census(f, region, goal)
    roots = _Search(f, goal, whole.size).within(region, whole, ar)
    singular = np.array([root.location for root in roots if root.order < 0])

    def clearance(z: Scalar) -> Scalar:
        others = (gap for gap in ar.abs(singular - z) if gap > 0)
        return min([ar.mid(whole.size * whole.clearance(_local(z, whole))), *others])

    # Real parts that agree but for rounding, as those of a conjugate pair do, must not decide the order.
    roots.sort(key=lambda root: (round((u := _local(root.location, whole)).real, 11), u.imag))
    return [root._replace(clearance=clearance(root.location)) if root.order < 0 else root for root in roots]


def residue_at(f: Integrand, pole: Root, goal: Goal) -> Estimate:
    """One attempt at the residue of a pole from `find_roots`."""
    return Laurent(f, goal.ar.export(pole.location), -1, goal.ar.export(pole.clearance))(goal)


def _certified(f: Function, path: Path, settings: Settings, sign: int) -> list[tuple[Zero, Any]]:
    """The roots whose order has a given sign, each with its clearance."""
    arguments.instance("path", path, Path)
    if not _closed(path):
        raise ValueError(f"path must be closed, and {path} is not")
    roots: list[Root] = []

    def compute(goal: Goal) -> Estimate:
        ar = goal.ar
        roots[:] = [root for root in find_roots(f, path, goal) if root.order * sign > 0]
        value, error = (ar.number([root[field] for root in roots]) for field in (0, 2))
        # No relative tolerance can be met at 0, so there it is relative to the path.
        extent = ar.abs(path.pieces(ar)[0].trace(ar.number([0, 0.5]))[0]).max()
        scale = np.where(ar.abs(value) <= error, extent, 0 * extent)
        return Estimate(value, error, path=path, scale=scale, trouble="Rounding errors in f blur a root.")

    found: Result = certify(compute, settings)
    return [
        (Zero(z if z.imag else z.real, abs(root.order), error), Multiprecision(53).export(root.clearance))
        for root, z, error in zip(roots, found.value.tolist(), found.error.tolist(), strict=True)
    ]


def _closed(path: Path) -> bool:
    return all(map(_closed, path.paths)) if isinstance(path, Union) else not isinstance(path, Hankel)


def _local(z: Scalar, seen: Census) -> complex:
    return complex((z - seen.center) / seen.size)


class _Ring(NamedTuple):
    """What f on a circle says of a root of known order inside."""

    center: Scalar
    radius: Scalar
    centroid: Scalar
    misfit: Scalar
    """How far log f is from that of one root at the centroid, through other roots or through rounding."""
    logs: Array


class _Search:
    """The search inside one path."""

    def __init__(self, f: Integrand, goal: Goal, size: Scalar) -> None:
        self.f, self.goal, self.size, self.regions = f, goal, size, 0

    def within(self, region: Region, seen: Census, ar: Arithmetic, cuts: int = 0) -> list[Root]:
        """The roots in a region."""
        roots: list[Root] = []
        # A second look can find a close zero and pole that the stronger roots hid.
        for look in range(3):
            sums, doubt = _unexplained(seen, roots, ar)
            if np.all(ar.abs(sums) <= doubt):
                return roots
            more = [
                root
                for u, order, radius in (_clusters(sums, doubt, seen, ar) if look < 2 else ())
                for root in self._isolate(
                    seen.center + seen.size * ar.number(u), seen.size * radius, order, ar
                )
            ]
            if not more:
                break
            roots = [old for old in roots if all(_distinct(old, new, ar) for new in more)] + more
        if cuts == MAX_CUTS:
            raise Breakdown(
                f"f is not meromorphic near z = {brief(seen.center)}. The path must enclose no cut or essential"
                " singularity.",
                final=True,
            )
        return [
            root for half in halves(region, seen.center, ar) for root in self._examine(half, ar, cuts + 1)
        ]

    def _examine(self, region: Region, ar: Arithmetic, cuts: int = 0) -> list[Root]:
        seen = census(self.f, region, Goal(ar, ar.number(self.goal.rtol), 0))
        self.regions += 1
        if self.regions > MAX_REGIONS:
            raise Breakdown(
                f"f has too many zeros and poles, or a cut, near z = {brief(seen.center)}. Use a smaller path.",
                final=True,
            )
        return self.within(region, seen, ar, cuts)

    def _tolerance(self, z: Scalar, ar: Arithmetic) -> Scalar:
        rtol, size = ar.number(self.goal.rtol), ar.number(self.size)
        return ar.mid(rtol * max(min(ar.abs(z), size), ar.mid(rtol * size)) / 4)

    def _isolate(self, center: Scalar, radius: Scalar, order: int, ar: Arithmetic) -> list[Root]:
        """The roots in a small disc, whose orders should add up to `order`."""
        if not order and radius < self._tolerance(center, ar):
            return []
        held, fine = self._close_in(center, radius, order, ar) if order else (None, ar)
        with fine.active():
            if held:
                center, radius = fine.number(held.centroid), fine.number(held.radius)
                parts = (fine.mid(x) for x in (fine.real(center), fine.imag(center)))
                place = fine.complex(*(x if abs(x) > radius / 8 else 0 * x for x in parts))
                roots = [Root(place, order, radius)]
            if not held or radius > 2 * self._tolerance(center, fine):
                circle = Circle(fine.export(center), fine.export(radius))
                try:
                    with _finer(fine).active():
                        roots = self._examine(circle.pieces(_finer(fine)), _finer(fine))
                except LimitedPrecision:
                    if not held or held.misfit < 1e-6 or _smooth(held.logs):
                        roots = self._examine(circle.pieces(ar), ar)
        return [Root(ar.complex(ar.number(z)), m, ar.number(error)) for z, m, error, _ in roots]

    def _close_in(
        self, center: Scalar, radius: Scalar, order: int, ar: Arithmetic
    ) -> tuple[_Ring | None, Arithmetic]:
        """The smallest circle, down to the tolerance, that holds the whole order; and the arithmetic needed."""
        held, failed, limit = None, 0, (abs(order) + 2) * (4 * self.goal.ar.bits + 100)
        while True:
            with ar.active():
                center, radius, failed = ar.complex(ar.number(center)), ar.number(radius), ar.number(failed)
                ring = _ring(self.f, center, radius, order, ar)
                if ring.misfit < 0.03:
                    held, center = ring, ring.centroid
                    if radius <= 2 * self._tolerance(center, ar):
                        return held, ar
                elif ar.bits < limit and self._rounded(ring, order, ar):
                    ar = _finer(ar)
                    continue
                else:
                    failed = radius
                if not held or ar.number(held.radius) < 10 * failed:
                    return held, ar
                last = ar.number(held.radius)
                blur = last * min(ar.mid(30 * (ar.number(held.misfit) + ar.eps)), ar.number(0.25))
                radius = ar.mid(
                    max(ar.mid(blur), self._tolerance(center, ar), ar.mid(np.sqrt(failed * last)))
                )

    def _rounded(self, ring: _Ring, order: int, ar: Arithmetic) -> bool:
        """Whether more digits can be had, and change the values on a ring."""
        fine = _finer(ar)
        with fine.active(), suppress(LimitedPrecision):
            logs = _ring(
                self.f, fine.complex(fine.number(ring.center)), fine.number(ring.radius), order, fine
            ).logs
            return not np.abs(logs - ring.logs).max() < 1e-3
        return False


def _finer(ar: Arithmetic) -> Arithmetic:
    return Multiprecision(2 * ar.bits + 22)


def _distinct(a: Root, b: Root, ar: Arithmetic) -> bool:
    return bool(ar.abs(a.location - b.location) > a.error + b.error)


def _smooth(logs: Array) -> bool:
    """Whether values round a ring are free of noise."""
    return bool(np.abs(np.fft.fft(logs)[_RING // 2 - 1 : _RING // 2 + 2]).max() < 1e-4)


def _ring(f: Integrand, center: Scalar, radius: Scalar, order: int, ar: Arithmetic) -> _Ring:
    """Round a lone root at u = d, log(f/u^order) has the coefficient −order·d^k/k at the frequency −k."""
    turns = ar.number(np.arange(_RING)) * 2 / _RING
    sine, cosine = ar.sin_cos_pi(turns)
    logs = logarithm(f, ar.complex(cosine, sine) * radius + center, ar)
    logs = logs - ar.complex(ar.number(0), turns * order * ar.pi)
    logs = ar.mid(logs - logs[0])
    laps = np.round(FLOAT64.number(ar.imag(logs)) / math.tau)
    logs = logs - ar.complex(ar.number(0), ar.number(laps) * (2 * ar.pi))
    rough = FLOAT64.number(logs)
    if not np.abs(rough).max() < 2:
        return _Ring(center, radius, center, ar.number(1), rough)
    k = np.arange(1, _RING // 2 + 1)
    sums = ar.fft(logs)[-k] * -k / _RING
    shift = sums[0] / order
    misfit = ar.abs(sums - np.cumprod(np.full(len(k), shift)) * order).max()
    return _Ring(center, radius, ar.mid(center + shift * radius), max(misfit, ar.abs(shift**_RING)), rough)


def _unexplained(seen: Census, roots: list[Root], ar: Arithmetic) -> tuple[Array, Array]:
    """A region's power sums less those of some roots, and the error in them."""
    sums, doubt = seen.moments, 2 * seen.error
    for root in roots:
        weight, u = (
            root.order * seen.winding(_local(root.location, seen)),
            (root.location - seen.center) / seen.size,
        )
        powers = np.cumprod([ar.complex(ar.number(1)), *[u] * (MOMENTS - 1)])
        sums = sums - powers * weight
        slope = np.arange(MOMENTS) * np.roll(ar.abs(powers), 1)
        doubt = doubt + slope * (abs(weight) * (root.error + ar.eps * ar.abs(root.location)) / seen.size)
    return ar.mid(sums), ar.mid(doubt)


def _clusters(
    sums: Array, doubt: Array, seen: Census, ar: Arithmetic
) -> Iterator[tuple[complex, int, float]]:
    """The place, order and radius of discs that explain the sums, if a few with whole orders do."""
    scale, half = ar.abs(sums).max(), np.arange(MOMENTS // 2)
    sums, noise = FLOAT64.number(sums / scale) + 0j, max(float(doubt.max() / scale), 1e-15)
    left, values, right = np.linalg.svd(sums[half[:, None] + half])
    rank = np.count_nonzero(values > noise)
    if not 0 < rank < len(half):
        return
    pencil = left[:, :rank].conj().T @ sums[half[:, None] + half + 1] @ right[:rank].conj().T
    u = np.linalg.eigvals(pencil / values[:rank, None])
    u = u[np.abs(u) < 1.1]
    weights = np.linalg.lstsq(u ** np.arange(MOMENTS)[:, None], sums)[0]
    orders, discs = weights * float(scale), []
    free = np.abs(weights) > noise
    for i in np.argsort(-np.abs(weights)):
        if free[i] and (winding := seen.winding(u[i])):
            radius = min(ZOOM, seen.clearance(u[i]) / 2)
            near = free & (np.abs(u - u[i]) < radius / 2)
            free, order = free & ~near, orders[near].sum() / winding
            if abs(order - round(order.real)) > 0.01:
                return
            apart = np.abs(u - u[i])[~near & (np.abs(weights) > noise)].min(initial=1)
            discs.append((u[i], round(order.real), min(radius, apart / 2)))
    yield from discs
