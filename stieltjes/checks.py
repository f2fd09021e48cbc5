"""A functional by two independent routes, and a verdict on a formula for it."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import mpmath
import numpy as np

from contour.arguments import Real, instance
from contour.arithmetic import FLOAT64, Arithmetic, with_digits
from contour.functions import Function
from contour.paths import Path
from contour.precision import Breakdown, Estimate, Goal, LimitedPrecision, Settings, certify
from contour.result import AccuracyError, Result, trusted
from contour.studies import stated
from contour.tables import Report, Table, scientific
from stieltjes import claims
from stieltjes.claims import Piece, Slip
from stieltjes.forms import Form, form_of
from stieltjes.functionals import functional, integrand_of
from stieltjes.law import DeterministicEquivalent
from stieltjes.parts import split
from stieltjes.routes import Integrand, selected


@dataclass(frozen=True, eq=False, repr=False)
class CrossCheck(Report):
    """What `cross_check` found. The fields of a route that is not valid are None.

    Attributes:
        contour: The integral round a true contour, which is its `path`.
        residues: The collapsed contour. It is `bulk` plus `atoms`, and `atoms` includes the spikes.
        pieces: The terms of those two sums, from left to right.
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
    if path is not None:
        instance("path", path, Path)
    points = list(points) if isinstance(points, Iterator) else points
    integrand, working = integrand_of(f, over, points), int(settings.goal(1).ar.digits)
    claimed = None if claim is None else stated("claim", claim, working)
    options = {"trace": trace, "over": over, "points": points, "rtol": rtol, "atol": atol, "digits": digits}
    routes, invalid = _both_routes(partial(functional, f, law, a, b, **options), path)
    pieces = _pieces(integrand, law, form, settings) if "residues" in routes else []
    with with_digits(working).active():
        best = min(routes.values(), key=lambda route: route.error)
        shared, agrees = (
            (None, False) if invalid else _compare(routes["residues"], routes["contour"], settings)
        )
        claim_digits, holds, explanation = None, None, ""
        if claimed is not None:
            verdicts = [_compare(route, Result(claimed, 0), settings) for route in routes.values()]
            claim_digits, holds = _compare(best, Result(claimed, 0), settings)[0], all(v for _, v in verdicts)
            if not holds:
                explanation = _explain(Function(f), law, form, pieces, best, claimed)
        bulk, atoms = (
            _total([p.value for p in pieces if (p.kind == "bulk") == continuous], settings)
            if "residues" in routes
            else None
            for continuous in (True, False)
        )
    return CrossCheck(
        *(routes.get("contour"), routes.get("residues"), bulk, atoms, tuple(pieces), shared),
        *(agrees, claimed, claim_digits, holds, explanation, invalid),
    )


def _both_routes(value: Callable[..., Result], path: Path | None) -> tuple[dict[str, Result], dict[str, str]]:
    """The result of each valid route, and the reason for each other one."""
    routes, failures = {}, {}
    for method, choice in (("contour", path), ("residues", None)):
        try:
            routes[method] = found = value(method=method, path=choice)
        except (
            AccuracyError,
            TypeError,
        ) as failure:  # f may take only real numbers, or the law lack a density.
            failures[method] = failure
        else:
            if np.ndim(found.value):
                raise ValueError(f"f must have one value at each point, not {np.shape(found.value)}")
    if routes:
        return routes, {method: str(failure) for method, failure in failures.items()}
    last = failures["residues"]
    if isinstance(last, TypeError):
        raise last
    raise AccuracyError(f"Neither route is valid. {last} Round a contour: {failures['contour']}", last.result)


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


def _pieces(
    integrand: Callable[[Arithmetic], Integrand], law: DeterministicEquivalent, form: Form, settings: Settings
) -> list[Piece]:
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


def _explain(
    f: Function, law: DeterministicEquivalent, form: Form, pieces: list[Piece], true: Result, claim: Any
) -> str:
    gap = claim - true.value
    rounded = claim == complex(claim)
    doubt = true.error + sum(piece.value.error for piece in pieces) + rounded * 2.0**-52 * abs(claim)
    if rounded and abs(gap) < 1e-14 * abs(claim):
        return "It is a float64 number. Give it as a string, an mpmath number or a function of the digits."

    if abs(true.value) <= true.error and abs(gap) < 1e-12:
        return "The value is 0, so only atol can excuse rounding in the claim."

    def height(x: Any) -> Any:
        return f(np.array([float(x)]), FLOAT64).item()

    def slips() -> Iterator[Slip]:
        yield from claims.miscounts(true.value, pieces)
        if pieces:
            yield from claims.phantoms(height, claims.hidden_poles(law.measure(FLOAT64, form)))
            yield from claims.wrong_masses(height, pieces, gap, doubt)

    try:
        return claims.first_match(slips(), gap, doubt)
    except (Breakdown, LimitedPrecision):  # The law is too delicate for float64. The verdict stands.
        return ""
