"""A functional by two independent routes, and a verdict on a formula for it."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import mpmath
import numpy as np

from contour.calculus.series import Laurent
from contour.numerics.arguments import Real, instance
from contour.numerics.arithmetic import FLOAT64, Arithmetic, Array, arithmetic_of
from contour.numerics.functions import Function
from contour.numerics.precision import Breakdown, Estimate, Goal, Settings, certify
from contour.numerics.result import AccuracyError, Result, trusted
from contour.quadrature.paths import Path
from contour.studies.trials import stated
from contour.tables import Report, Table, scientific
from stieltjes.functionals.claims import Piece, explain
from stieltjes.functionals.first_order import attempt, integrand_of
from stieltjes.laws.protocol import DeterministicEquivalent
from stieltjes.matrices.forms import Form, form_of
from stieltjes.measures.parts import split
from stieltjes.measures.routes import Integrand, selected

Family = Callable[[Arithmetic], Integrand]


@dataclass(frozen=True, eq=False, repr=False)
class CrossCheck(Report):
    """What `cross_check` found. The fields of a route that is not valid are None.

    Attributes:
        contour: The integral round a true contour, which is its `path`.
        residues: The collapsed contour. It is `bulk` plus `atoms`, and `atoms` includes the spikes.
        pieces: The terms of those two sums, from left to right, or none if they cannot be had one by one.
        digits: To how many digits the routes agree. No more are counted than either route vouches for.
        routes_agree: Whether both are valid, and that meets the tolerance.
        claim_digits: To how many the claim holds.
        claim_holds: Whether that meets the tolerance, on every valid route.
        explanation: The slip that would give a wrong claim, if one was recognised.
        invalid: Why a route is not valid, under its name.
    """

    contour: Result | None
    residues: Result | None
    bulk: Result | None
    atoms: Result | None
    pieces: tuple[Piece, ...]
    digits: int | None
    routes_agree: bool
    claim: Any
    claim_digits: int | None
    claim_holds: bool | None
    explanation: str
    invalid: dict[str, str]

    @property
    def agrees(self) -> bool:
        """Whether the routes agree with each other and with any claim."""
        return self.routes_agree and self.claim_holds is not False

    def records(self) -> list[dict[str, Any]]:
        rows = [{**vars(p), "value": p.value.value, "error": p.value.error} for p in self.pieces]
        routes = {"residues": self.residues, "contour": self.contour}
        rows += [{"kind": name, "value": r.value, "error": r.error} for name, r in routes.items() if r]
        return rows if self.claim is None else [*rows, {"kind": "claim", "value": self.claim}]

    def table(self) -> Table:
        def cells(result: Result | None) -> list[str]:
            if result is None:
                return ["not valid", ""]
            return [trusted(result.value, result.error), scientific(result.error)]

        rows = [[piece.name, f"{float(piece.mass):.6g}", *cells(piece.value)] for piece in self.pieces]
        rows += [["bulk + residues", "", *cells(self.residues)], ["contour", "", *cells(self.contour)]]
        notes = [f"The {route} route is not valid here. {reason}" for route, reason in self.invalid.items()]
        if self.digits is None:
            notes.append("With one route there is no agreement to report.")
        else:
            verdict = "agree to" if self.routes_agree else "DISAGREE: they share only"
            notes.append(f"The two routes {verdict} {_count(self.digits)}.")
        if self.claim is not None:
            error = min(route.error for route in (self.residues, self.contour) if route)
            rows.append(["claim", "", trusted(self.claim, error), ""])
            verdict = "holds" if self.claim_holds else "FAILS: it holds only"
            notes += filter(None, [f"The claim {verdict} to {_count(self.claim_digits)}.", self.explanation])
        return Table([["piece", "mass", "value", "error"], *rows], notes)


def _count(digits: int | None) -> str:
    return "1 digit" if digits == 1 else f"{digits} digits"


def cross_check(
    f: Callable[[Any], Any],
    law: DeterministicEquivalent,
    a: Any = None,
    b: Any = None,
    *,
    claim: Any = None,
    trace: Any = None,
    over: tuple[Real, Real] | None = None,
    points: Iterable[Real] = (),
    path: Path | None = None,
    rtol: Real = None,
    atol: Real = 0,
    digits: int | None = None,
) -> CrossCheck:
    """Compute a functional round a true contour, and again as bulk integrals plus residues.

    The first route samples f and the transform off the axis, and the second samples f and the density on it.
    The arguments are those of `functional`, but f must have one value at each point.

    Args:
        claim: What your formula gives: a number, or a function that takes a number of digits. It is called
            with mpmath set to those digits.

    Raises:
        AccuracyError: If neither route is valid.

    >>> from stieltjes import MarchenkoPastur
    >>> print(cross_check(lambda z: 1 + z, MarchenkoPastur(2), claim=1.5).explanation)
    The claim leaves out the atom at 0.
    """
    settings, form = Settings.of(rtol, atol, digits), form_of(a, b, trace)
    instance("law", law, DeterministicEquivalent)
    if path is not None:
        instance("path", path, Path)
    integrand, ar = integrand_of(f, over, points), settings.goal(1).ar
    claimed = None if claim is None else stated("claim", claim, int(ar.digits))
    routes: dict[str, Result] = {}
    failures: dict[str, AccuracyError | TypeError] = {}

    def take(method: str, path: Path | None = None) -> None:
        try:
            routes[method] = certify(partial(_scalar_attempt, integrand, law, form, method, path), settings)
            failures.pop(method, None)
        except (AccuracyError, TypeError) as failure:  # f may take only real numbers, or the law lack a part.
            failures[method] = failure

    take("contour", path)
    take("residues")
    if list(routes) == ["contour"]:  # Then f is analytic on the spectrum, however it is written.
        integrand = partial(_with_limit, Function(f), integrand)
        take("residues")
    if not routes:
        if isinstance(last := failures["residues"], TypeError):
            raise last
        raise AccuracyError(
            f"Neither route is valid. {last} Round a contour: {failures['contour']}", last.result
        )
    contour, residues = routes.get("contour"), routes.get("residues")
    best = min(routes.values(), key=lambda route: route.error)
    pieces: list[Piece] = []
    bulk = atoms = shared = claim_digits = holds = None
    agree, explanation = False, ""
    with ar.active():
        if residues:
            pieces, bulk, atoms = _itemise(residues, integrand, law, form, settings)
        if residues and contour:
            shared, agree = _compare(residues, contour, settings)
        if claimed is not None:
            claim_digits = _compare(best, Result(claimed, 0), settings)[0]
            holds = all(_compare(route, Result(claimed, 0), settings)[1] for route in routes.values())
            if not holds:
                explanation = explain(claimed, best, Function(f), pieces, partial(law.measure, FLOAT64, form))
    invalid = {method: str(failure) for method, failure in failures.items()}
    verdict = claimed, claim_digits, holds, explanation
    return CrossCheck(contour, residues, bulk, atoms, tuple(pieces), shared, agree, *verdict, invalid)


def _scalar_attempt(
    integrand: Family, law: DeterministicEquivalent, form: Form, method: str, path: Path | None, goal: Goal
) -> Estimate:
    found = attempt(integrand(goal.ar), law, form, goal, method, path)
    if shape := np.shape(found.value):
        raise ValueError(f"f must have one value at each point, not {shape}")
    return found


def _with_limit(function: Function, integrand: Family, ar: Arithmetic) -> Integrand:
    """An analytic f with a lone 0/0 filled in by Cauchy's formula, as (1 − exp(−z))/z needs at an atom."""
    f = integrand(ar)

    def values(x: Array) -> list[Array]:
        (found,), ar = f.values(x), arithmetic_of(x)
        if (failed := ~ar.finite(found)).sum() == 1:
            with suppress(Breakdown):
                limit = Laurent(function, ar.export(x[failed][0]), 0, None)(Goal(ar, ar.eps, 0))
                if limit.error <= (ar.abs(limit.value) + ar.eps) * (8 * ar.eps):  # The routes allow so much.
                    found = np.where(failed, limit.value * int(ar.abs(limit.value) > limit.error), found)
        return [found]

    return f._replace(values=values)


def _compare(first: Result, second: Result, settings: Settings) -> tuple[int, bool]:
    """The digits that two values share, and whether those are enough. A zero is judged by decimal places."""
    size, gap = abs(mpmath.mpmathify(first.value)), abs(mpmath.mpmathify(first.value) - second.value)
    rtol, atol = mpmath.mpmathify(settings.rtol), mpmath.mpmathify(settings.atol)
    scale = size if size > first.error else 1
    doubt = max(gap, first.error, second.error, scale * mpmath.eps)
    enough = gap <= max(atol, rtol * size) + first.error + second.error
    return max(0, math.floor(mpmath.log10(scale / doubt))), bool(enough)


def _total(terms: list[Result], settings: Settings) -> Result:
    value, error = mpmath.fsum(term.value for term in terms), mpmath.fsum(term.error for term in terms)
    if not settings.digits:
        value = complex(value) if isinstance(value, mpmath.mpc) else float(value)
        error = float(error) + 2.0**-53 * abs(value)
    return Result(value, error)


def _itemise(
    whole: Result, integrand: Family, law: DeterministicEquivalent, form: Form, settings: Settings
) -> tuple[list[Piece], Result | None, Result | None]:
    """The pieces of the collapsed contour, and their sums over the bulk and over the atoms."""
    with suppress(AccuracyError, TypeError):  # A matrix may not tell its eigenvalues, or not sharply enough.
        pieces = _pieces(integrand, law, form, settings)
        bulk = _total([p.value for p in pieces if p.kind == "bulk"], settings)
        atoms = _total([p.value for p in pieces if p.kind != "bulk"], settings)
        if _compare(whole, _total([bulk, atoms], settings), settings)[1]:
            return pieces, bulk, atoms
    return ([], None, None) if law.support() else ([], _total([], settings), whole)


def _pieces(integrand: Family, law: DeterministicEquivalent, form: Form, settings: Settings) -> list[Piece]:
    def compute(goal: Goal) -> Estimate:
        ar, f, measure = goal.ar, integrand(goal.ar), law.measure(goal.ar, form)
        both = f._replace(values=lambda x: [np.stack([0 * x + 1, f.values(x)[0]])])
        table = []
        for part in split(measure):
            if selected(ends := part.parts()[0], f.over):
                found = part.integral(both, goal)
                table.append([[*ends, *found.value[0]], [*(0 * x for x in ends), *found.error[0]]])
        value, error = ar.number(np.reshape(table, (-1, 2, 4))).transpose(1, 0, 2)
        error = ar.real(error)
        # A piece that is nearly 0 need only be accurate beside the others.
        scale = ar.abs(value).sum(axis=0) + ar.number([0, 0, 1, 0]) * measure.variation[0]
        return Estimate(value, error, scale=scale + 0 * error)

    found = certify(compute, settings)
    spikes = np.array(law.spikes(), dtype=float)

    def piece(row: list[Any], errors: list[Any]) -> Piece:
        (lo, hi, mass), value = (x.real for x in row[:3]), Result(row[3], errors[3])
        spike = np.isclose(spikes, float(lo), rtol=1e-9, atol=0).any()
        kind = "bulk" if lo < hi else "spike" if spike else "atom"
        return Piece(kind, lo, hi, mass if abs(mass) > errors[2] else 0, value)

    return list(map(piece, found.value.tolist(), found.error.tolist()))
