"""The zeros and poles of a meromorphic function inside a path. `contour.calculus.isolation` finds them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np

from contour.calculus.isolation import Root, Search, converted, explains, finer, require_analytic
from contour.calculus.series import Laurent
from contour.calculus.winding import Census, Integrand, census
from contour.numerics import arguments
from contour.numerics.arguments import Real
from contour.numerics.arithmetic import FLOAT64
from contour.numerics.functions import Function
from contour.numerics.precision import Breakdown, Estimate, Goal, LimitedPrecision, Settings, certify
from contour.numerics.result import KeepsDigits, trusted
from contour.quadrature.hankel import Hankel
from contour.quadrature.paths import Path, Union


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
    found, _ = _certified(Function(f), path, Settings.of(rtol, atol, digits), 1)
    return found


def poles(
    f: Callable[[Any], Any], path: Path, *, rtol: Real = None, atol: Real = 0, digits: int | None = None
) -> list[Pole]:
    """The poles of a meromorphic f inside a closed path, with their residues. See `zeros`.

    >>> from contour import Circle
    >>> (pole,) = poles(lambda z: np.exp(2 * z) / z**3, Circle(0, 1))
    >>> pole.location, pole.order, round(pole.residue, 10)
    (0.0, 3, 2.0)
    """
    function, settings = Function(f), Settings.of(rtol, atol, digits)
    found, whole = _certified(function, path, settings, -1)

    def weighed(pole: Zero) -> Pole:
        with (ar := settings.goal(1).ar).active():
            u = complex((ar.number(pole.location) - ar.number(whole.center)) / ar.number(whole.size))
            to_path = ar.export(ar.number(whole.size) * whole.clearance(u))
            clearance = min([to_path, *(abs(p.location - pole.location) for p in found if p is not pole)])
        residue = certify(Laurent(function, pole.location, -1, clearance, pole.error), settings)
        return Pole(pole.location, pole.order, pole.error, residue.value, residue.error)

    return list(map(weighed, found))


class Roots(NamedTuple):
    """All the zeros and poles inside a path, and the sums that vouch for them."""

    roots: list[Root]
    whole: Census


def find_roots(f: Integrand, path: Path, goal: Goal, rough: Roots | None = None) -> Roots:
    """One attempt at the roots, from left to right.

    f is called as f(z, ar) on and inside the path only, with finer arithmetics than `goal.ar` where needed.
    A `rough` attempt saves a search, but the sums still judge the list.

    Raises:
        Breakdown: If a root lies on the path, or f is not meromorphic inside it.
    """
    goal = Goal(goal.ar, min(goal.rtol, goal.ar.number(1e-12)), 0)  # A looser search would merge roots.
    roots, whole = found = _complete(f, path, goal, rough)
    # A close zero and pole can hide in the rounding errors of f, which are large where a root nears the path.
    if whole.error[1] > 10 * goal.rtol or not explains(whole, roots, goal.ar):
        with (fine := finer(goal.ar)).active(), suppress(LimitedPrecision):
            roots = _complete(f, path, Goal(fine, fine.number(goal.rtol), 0), found).roots

    def position(root: Root) -> tuple[Any, ...]:
        # Real parts that agree but for rounding, as those of a conjugate pair do, must not decide the order.
        u = whole.local(root.location)
        return round(u.real, 11), round(u.imag, 11), goal.ar.mid(goal.ar.real(root.location))

    return Roots(sorted(converted(roots, goal.ar), key=position), whole)


def _complete(f: Integrand, path: Path, goal: Goal, rough: Roots | None) -> Roots:
    """Sharpen the roots that are known, and find the rest."""
    ar, region, known = goal.ar, path.pieces(goal.ar), []
    if rough:
        search = Search(f, goal, rough.whole)
        known = [new for z, m, error in converted(rough.roots, ar) for new in search.isolate(z, error, m, ar)]
        if whole := search.confirm(region, known, rough.whole, ar):
            return Roots(known, whole)
    whole = census(f, region, goal)
    require_analytic(f, whole, ar)
    return Roots(Search(f, goal, whole).within(region, whole, ar, known), whole)


def _certified(f: Function, path: Path, settings: Settings, sign: int) -> tuple[list[Zero], Census]:
    """The zeros of f to the power `sign`."""
    arguments.instance("path", path, Path)
    if not _closed(path):
        raise ValueError(f"path must be closed, and {path} is not")
    latest: Roots | None = None

    def compute(goal: Goal) -> Estimate:
        nonlocal latest
        ar = goal.ar
        if settings.digits and not latest:
            try:  # Float64 finds most roots, and most reasons to refuse, far sooner.
                latest = _complete(f, path, Goal(FLOAT64, np.float64(1e-12), 0), None)
            except Breakdown as breakdown:
                if breakdown.final:
                    raise
        latest = find_roots(f, path, goal, latest)
        value, error = (
            ar.number([root[i] for root in latest.roots if root.order * sign > 0]) for i in (0, 2)
        )
        # No relative tolerance can be met at 0, so there it is relative to the path.
        extent = ar.abs(path.pieces(ar)[0].trace(ar.number([0, 0.5]))[0]).max()
        scale = np.where(ar.abs(value) <= error, extent, 0 * extent)
        return Estimate(value, error, path=path, scale=scale, trouble="Rounding errors in f blur a root.")

    found = certify(compute, settings)
    roots, whole = cast(Roots, latest)
    orders = [root.order * sign for root in roots if root.order * sign > 0]
    entries = zip(found.value.tolist(), orders, found.error.tolist(), strict=True)
    return [Zero(z if z.imag else z.real, order, error) for z, order, error in entries], whole


def _closed(path: Path) -> bool:
    return all(map(_closed, path.paths)) if isinstance(path, Union) else not isinstance(path, Hankel)
