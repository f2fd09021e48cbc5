"""A functional by two independent routes, and a verdict on a formula for it."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import mpmath
import numpy as np

from contour.arguments import Real
from contour.arithmetic import FLOAT64, Arithmetic, Array, with_digits
from contour.band import Band, Position
from contour.functions import Function
from contour.paths import Path
from contour.precision import GUARD_DIGITS, Breakdown, Estimate, Goal, LimitedPrecision, Settings, certify
from contour.result import AccuracyError, Result, trusted
from contour.studies import stated
from contour.tables import Report, Table, scientific
from stieltjes import claims
from stieltjes.claims import Piece, Slip
from stieltjes.forms import Form, form_of
from stieltjes.functionals import functional, integrand_of
from stieltjes.law import DeterministicEquivalent
from stieltjes.measure import Atoms, Measure
from stieltjes.routes import Integrand, collapsed, selected


@dataclass(frozen=True, eq=False, repr=False)
class CrossCheck(Report):
    """What `cross_check` found. The fields of a route that is not valid are None.

    Attributes:
        contour: The integral round a true contour, which is its `path`.
        residues: The collapsed contour. It is `bulk` plus `atoms`, and `atoms` includes the spikes.
        pieces: The terms of those two sums, from left to right.
        digits: To how many digits the routes agree. No more are counted than either route vouches for.
        claim_digits: To how many the claim holds.
        claim_holds: Whether that meets the tolerance, on every valid route.
        agrees: Whether both routes are valid and agree, with each other and with any claim.
        explanation: The slip that would give a wrong claim, if one was recognised.
        invalid: Why a route is not valid, under its name.
    """

    contour: Result | None
    residues: Result | None
    bulk: Result | None
    atoms: Result | None
    pieces: tuple[Piece, ...]
    digits: int | None
    claim: Any
    claim_digits: int | None
    claim_holds: bool | None
    agrees: bool
    explanation: str
    invalid: dict[str, str]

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
        notes.append(
            "With one route there is no agreement to report."
            if self.digits is None
            else f"The two routes agree to {self.digits} digits."
        )
        if self.claim is not None:
            error = min(route.error for route in (self.residues, self.contour) if route)
            rows.append(["claim", "", trusted(self.claim, error), ""])
            verdict = "holds" if self.claim_holds else "FAILS: it holds only"
            notes += filter(None, [f"The claim {verdict} to {self.claim_digits} digits.", self.explanation])
        return Table([["piece", "mass", "value", "error"], *rows], notes)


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
    points = list(points) if isinstance(points, Iterator) else points
    integrand, working = integrand_of(f, over, points), int(settings.goal(1).ar.digits)
    claimed = None if claim is None else stated("claim", claim, working)
    options = {"trace": trace, "over": over, "points": points, "rtol": rtol, "atol": atol, "digits": digits}
    routes, invalid, pieces = {}, {}, []
    for method, choice in (("contour", path), ("residues", None)):
        try:
            found = functional(f, law, a, b, method=method, path=choice, **options)
            if np.ndim(found.value):
                raise ValueError(f"f must have one value at each point, not {np.shape(found.value)}")
            if method == "residues":
                pieces = _pieces(integrand, law, form, settings)
            routes[method] = found
        except AccuracyError as failure:
            invalid[method] = str(failure)
            if len(invalid) == 2:
                reasons = " ".join(f"({route}) {reason}" for route, reason in invalid.items())
                raise AccuracyError(f"Neither route is valid. {reasons}", failure.result) from None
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
        *(claimed, claim_digits, holds, agrees and holds is not False, explanation, invalid),
    )


def _compare(first: Result, second: Result, settings: Settings) -> tuple[int, bool]:
    """The digits that two values share, and whether those are enough. A zero is judged by decimal places."""
    size, gap = abs(mpmath.mpmathify(first.value)), abs(mpmath.mpmathify(first.value) - second.value)
    rtol, atol = mpmath.mpmathify(settings.rtol), mpmath.mpmathify(settings.atol)
    scale = size if size > first.error else 1
    doubt = max(gap, first.error, second.error, scale * mpmath.mpf(10) ** (GUARD_DIGITS - mpmath.mp.dps - 7))
    enough = gap <= max(atol, rtol * size) + first.error + second.error
    return max(0, math.floor(mpmath.log10(scale / doubt))), bool(enough)


def _total(terms: list[Result], settings: Settings) -> Result:
    value, error = mpmath.fsum(term.value for term in terms), mpmath.fsum(term.error for term in terms)
    if not settings.digits:
        value = FLOAT64.export(FLOAT64.number(value))
        error = float(error) + 2.0**-53 * abs(value)
    return Result(value, error)


class _Part(Measure):
    """Some of the bands and atoms of a measure, for integrals on the axis."""

    def __init__(self, whole: Measure, bands: dict[int, Band], atoms: Atoms) -> None:
        self.whole, self._bands, self._atoms = whole, bands, atoms
        self.ar, self.bounds, self.mass, self.variation = whole.ar, whole.bounds, whole.mass, whole.variation

    def transform(self, z: Array) -> tuple[Array, Array]:
        raise TypeError("a part of a measure has no transform of its own")

    def bands(self) -> list[Band]:
        return list(self._bands.values())

    def atoms(self) -> Atoms:
        return self._atoms

    def density(self, index: int, at: Position) -> tuple[Array, Array]:
        return self.whole.density(list(self._bands)[index], at)


def _split(measure: Measure) -> list[_Part]:
    """Each band, and each atom that has any mass, from left to right."""
    x, mass, blur, slack = measure.atoms()
    slack = slack + 0 * mass

    def atoms(span: slice) -> Atoms:
        return Atoms(x[span], mass[:, span], blur[span], slack[:, span])

    parts = [_Part(measure, {i: band}, atoms(slice(0))) for i, band in enumerate(measure.bands())]
    present = np.flatnonzero(measure.ar.abs(mass[0]) + slack[0] > 0)
    parts += [_Part(measure, {}, atoms(slice(i, i + 1))) for i in present]
    return sorted(parts, key=Measure.parts)


def _pieces(
    integrand: Callable[[Arithmetic], Integrand], law: DeterministicEquivalent, form: Form, settings: Settings
) -> list[Piece]:
    def compute(goal: Goal) -> Estimate:
        ar, f, measure = goal.ar, integrand(goal.ar), law.measure(goal.ar, form)
        # Infinite ends tell `collapsed` that this is only a part, whose mass it cannot check.
        both = f._replace(
            values=lambda x: [np.stack([0 * x + 1, f.values(x)[0]])],
            over=(ar.number(-math.inf), ar.number(math.inf)),
        )
        table = []
        for part in _split(measure):
            if selected(ends := part.parts()[0], f.over):
                found = collapsed(both, part, goal)
                table.append([[*ends, *found.value[0]], [*(0 * x for x in ends), *found.error[0]]])
        value, error = ar.number(np.reshape(table, (-1, 2, 4))).transpose(1, 0, 2)
        # A piece that is nearly 0 need only be accurate beside the others.
        scale = ar.abs(value).sum(axis=0) + ar.number([0, 0, 1, 0]) * measure.variation[0]
        return Estimate(value, error, scale=scale + 0 * error)

    found = certify(compute, settings)
    spikes = np.array(law.spikes(), dtype=float)

    def piece(row: list[Any], errors: list[Any]) -> Piece:
        (lo, hi, mass), value = (x.real for x in row[:3]), Result(row[3], errors[3])
        spike = np.isclose(spikes, float(lo), rtol=1e-9, atol=0).any()
        return Piece("bulk" if lo < hi else "spike" if spike else "atom", lo, hi, mass, value)

    return list(map(piece, found.value.tolist(), found.error.tolist()))


def _explain(
    f: Function, law: DeterministicEquivalent, form: Form, pieces: list[Piece], true: Result, claim: Any
) -> str:
    gap = claim - true.value
    rounded = claim == complex(claim)
    doubt = true.error + sum(piece.value.error for piece in pieces) + rounded * 2.0**-52 * abs(claim)
    if rounded and abs(gap) < 1e-14 * abs(claim):
        return "It is a float64 number. Give it as a string, an mpmath number or a function of the digits."

    def height(x: Any) -> Any:
        return FLOAT64.export(FLOAT64.narrow(f(np.array([complex(x)]), FLOAT64)[0]))

    def slips() -> Iterator[Slip]:
        yield from claims.miscounts(true.value, pieces)
        if pieces:
            yield from claims.phantoms(height, claims.hidden_poles(law.measure(FLOAT64, form)))
            yield from claims.wrong_masses(height, pieces, gap, doubt)

    try:
        return claims.first_match(slips(), gap, doubt)
    except (Breakdown, LimitedPrecision):  # The law is too delicate for float64. The verdict stands.
        return ""
