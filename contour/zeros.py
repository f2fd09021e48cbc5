"""The zeros and poles of a meromorphic function inside a path. `contour.isolation` finds them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from contour import arguments
from contour.arguments import Real
from contour.arithmetic import FLOAT64, Arithmetic, Array, Multiprecision, Scalar
from contour.functions import Function
from contour.hankel import Hankel
from contour.isolation import Root, Search, converted, finer, local
from contour.paths import Path, Union
from contour.precision import Breakdown, Estimate, Goal, LimitedPrecision, Settings, certify
from contour.result import KeepsDigits, Result, trusted
from contour.series import Laurent
from contour.winding import Census, Integrand, census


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


def zeros(
    f: Callable[[Any], Any], path: Path, *, rtol: Real = None, atol: Real = 0, digits: int | None = None
) -> list[Zero]:
    """The zeros of f inside a closed path, from left to right.

    f may have poles there, but no other singularity.
    Roots that agree to 12 digits, or to `digits`, count as one, and a zero and a pole that close cancel.

    Raises:
        AccuracyError: If a zero or pole lies on the path, or f is not meromorphic inside it.

    >>> from contour import Circle
    >>> zeros(lambda z: (z - 1) ** 2 * np.tan(z), Circle(0, 2))
    [Zero(0, order=1), Zero(1.00000000000, order=2)]
    """
    return [zero for zero, _ in _certified(Function(f), path, Settings.of(rtol, atol, digits), 1)]


def poles(
    f: Callable[[Any], Any], path: Path, *, rtol: Real = None, atol: Real = 0, digits: int | None = None
) -> list[Pole]:
    """The poles of a meromorphic f inside a closed path, with their residues. See `zeros`.

    >>> from contour import Circle
    >>> (pole,) = poles(lambda z: np.exp(2 * z) / z**3, Circle(0, 1))
    >>> pole.location, pole.order, round(pole.residue, 10)
    (0.0, 3, 2.0)
    """
    function, settings, found = Function(f), Settings.of(rtol, atol, digits), []
    for pole, clearance in _certified(function, path, settings, -1):
        residue = certify(Laurent(function, pole.location, -1, clearance, pole.error), settings)
        found.append(Pole(pole.location, pole.order, pole.error, residue.value, residue.error))
    return found


def find_roots(f: Integrand, path: Path, goal: Goal) -> list[Root]:
    """One attempt at all the zeros and poles, from left to right. Call it with `goal.ar` active.

    f is called as f(z, ar) on and inside the path only, with finer arithmetics than `goal.ar` where needed.

    Raises:
        Breakdown: If a root lies on the path, or f is not meromorphic inside it.
    """
    rough: list[Root] = []
    if goal.ar is not FLOAT64:
        with suppress(Breakdown):  # Float64 finds most roots far sooner. The full sums still judge the list.
            rough = _complete(f, path, Goal(FLOAT64, np.float64(1e-12), 0), [])[0]
    goal = Goal(goal.ar, min(goal.rtol, goal.ar.number(1e-12)), 0)  # A looser search would merge roots.
    roots, whole = _complete(f, path, goal, rough)
    if whole.noise > 10 * goal.rtol:  # Enough to hide a close zero and pole.
        fine = finer(goal.ar)
        with fine.active(), suppress(LimitedPrecision):
            roots = _complete(f, path, Goal(fine, fine.number(goal.rtol), 0), roots)[0]
    ar, roots = goal.ar, converted(roots, goal.ar)
    singular = np.array([root.location for root in roots if root.order < 0])

    def clearance(z: Scalar) -> Scalar:
        others = (gap for gap in ar.abs(singular - z) if gap > 0)
        return min([ar.mid(whole.size * whole.clearance(local(z, whole))), *others])

    def position(root: Root) -> tuple[Any, ...]:
        # Real parts that agree but for rounding, as those of a conjugate pair do, must not decide the order.
        u = local(root.location, whole)
        return round(u.real, 11), round(u.imag, 11), ar.mid(ar.real(root.location))

    roots.sort(key=position)
    return [root._replace(clearance=clearance(root.location)) if root.order < 0 else root for root in roots]


def _complete(f: Integrand, path: Path, goal: Goal, rough: list[Root]) -> tuple[list[Root], Census]:
    """Sharpen some roots and find the rest."""
    ar, region = goal.ar, path.pieces(goal.ar)
    whole = census(f, region, goal)
    search = Search(f, goal, whole.size)
    known = [root for z, m, error, _ in converted(rough, ar) for root in search.isolate(z, error, m, ar)]
    return search.within(region, whole, ar, known), whole


def residue_at(f: Integrand, pole: Root, goal: Goal) -> Estimate:
    """One attempt at the residue of a pole from `find_roots`."""
    location, clearance, error = map(goal.ar.export, (pole.location, pole.clearance, pole.error))
    return Laurent(f, location, -1, clearance, error)(goal)


def _certified(f: Function, path: Path, settings: Settings, sign: int) -> list[tuple[Zero, Any]]:
    """The roots whose order has a given sign, each with its clearance."""
    arguments.instance("path", path, Path)
    if not _closed(path):
        raise ValueError(f"path must be closed, and {path} is not")
    roots: list[Root] = []
    vetted: set[Arithmetic] = {FLOAT64}

    def sample(z: Array, ar: Arithmetic) -> Array:
        if ar not in vetted:  # Whether f carries more digits shows on the path, and not on a tiny circle.
            f(path.nodes(8 * len(path.pieces(ar)), ar)[0], ar)
            vetted.add(ar)
        return f(z, ar)

    def compute(goal: Goal) -> Estimate:
        ar = goal.ar
        roots[:] = [root for root in find_roots(sample, path, goal) if root.order * sign > 0]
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
