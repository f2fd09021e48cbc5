"""The usual slips in a residue calculation, and which of them turns the true value into a claimed one."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import mpmath
import numpy as np

from contour.numerics import arguments
from contour.numerics.arithmetic import FLOAT64, Array
from contour.numerics.functions import Function
from contour.numerics.precision import Breakdown, LimitedPrecision
from contour.numerics.result import KeepsDigits, Result
from stieltjes.measures.measure import Measure

EXPLAINED = 1e-6
"""A slip explains a claim if it leaves less than this share of the discrepancy."""

Slip = tuple[Any, str]
"""What a mistake adds to the value, and a description of it."""


@dataclass(frozen=True)
class Piece(KeepsDigits):
    """One term of the collapsed contour.

    Attributes:
        kind: "bulk", "atom" or "spike".
        lo, hi: The ends of a component of the bulk. They are equal for the other kinds.
        mass: The measure of the piece. The residue of the transform at an atom or a spike is −mass.
        value: The integral of f over it.
    """

    kind: str
    lo: Any
    hi: Any
    mass: Any
    value: Result

    @property
    def name(self) -> str:
        lo, hi = float(self.lo), float(self.hi)
        return f"bulk [{lo:.6g}, {hi:.6g}]" if self.kind == "bulk" else f"{self.kind} at {lo:.6g}"


def explain(
    claim: Any, true: Result, f: Function, pieces: Sequence[Piece], measure: Callable[[], Measure]
) -> str:
    """The first slip that turns the true value into a wrong claim, or ""."""
    gap, rounded = claim - true.value, claim == complex(claim)
    if rounded and abs(gap) < 1e-14 * abs(claim):
        return "It is a float64 number. Give it as a string, an mpmath number or a function of the digits."
    if abs(true.value) <= true.error and abs(gap) < 1e-12:
        return "The value is 0, so only atol can excuse rounding in the claim."
    doubt = true.error + sum(piece.value.error for piece in pieces) + rounded * 2.0**-52 * abs(claim)
    allowed = max(EXPLAINED * abs(gap), min(4 * doubt, abs(gap) / 1000))

    def height(x: Any) -> Any:
        return f(np.array([float(x)]), FLOAT64).item()

    def slips() -> Iterator[Slip]:
        yield from _miscounts(true.value, pieces)
        if pieces:
            yield from _phantoms(height, measure())
            yield from _wrong_masses(height, pieces, gap, doubt)

    try:
        return next((text for shift, text in slips() if abs(gap - shift) <= allowed), "")
    except (Breakdown, LimitedPrecision):  # The law is too delicate for float64. The verdict stands.
        return ""


def _miscounts(total: Any, pieces: Sequence[Piece]) -> Iterator[Slip]:
    """The whole or one piece with a wrong sign or factor, and pieces left out or counted twice."""
    turn = mpmath.mpc(0, 2 * mpmath.pi)
    factors = [
        (-1, "has the wrong sign"),
        (turn, "is 2πi times too large"),
        (-turn, "is −2πi times too large"),
        (1 / turn, "lacks a factor 2πi"),
        (-1 / turn, "lacks a factor −2πi"),
    ]
    for factor, fault in factors:
        yield (factor - 1) * total, f"The claim {fault}."
    terms = [(piece.value.value, f"the {piece.name}") for piece in pieces]
    isolated = [piece.value.value for piece in pieces if piece.kind != "bulk"]
    for value, name in [*terms, (sum(isolated), "the sum of the residues")]:
        yield -value, f"The claim leaves out {name}."
        yield value, f"The claim counts {name} twice."
        for factor, fault in factors:
            yield (factor - 1) * value, f"In the claim, {name} {fault}."


def _phantoms(f: Callable[[Any], Any], measure: Measure) -> Iterator[Slip]:
    """A pole of the other sheet, counted with its own mass or with the size of it."""
    for x, mass in _hidden_poles(measure):
        for counted in (mass, -mass):
            yield (
                counted * f(x),
                f"The claim counts a mass {counted:.6g} at {x:.6g}. That pole lies on the other sheet,"
                " like a spike below its threshold, and no contour encloses it.",
            )


def _wrong_masses(f: Callable[[Any], Any], pieces: Sequence[Piece], gap: Any, doubt: Any) -> Iterator[Slip]:
    """An atom, or a supposed one at 0, with another mass.

    Some mass would explain any claim, so only a simple fraction that fits to nine digits is evidence.
    """
    atoms = {0: 0} | {piece.lo: piece.mass for piece in pieces if piece.kind != "bulk"}
    for x, mass in atoms.items():
        height = f(x)
        if not 0 < abs(height) < mpmath.inf or doubt > 1e-10 * abs(height):
            continue
        implied = mass + gap / height
        if 1e-3 < abs(gap / height) < 1e4:
            simple: Fraction = arguments.exact("mass", implied.real).limit_denominator(300)
            if simple and abs(implied - mpmath.mpmathify(simple)) < 1e-9:
                text = f"The claim is what a mass of {simple} at {float(x):.6g} would give."
                yield gap, f"{text} The mass there is {float(mass):.6g}."


def _hidden_poles(measure: Measure) -> Iterator[tuple[float, float]]:
    """Real poles of the transform continued through a band, with the masses that they would have as atoms.

    Write the density as h(x)·√((x − lo)(hi − x)). The two sheets differ by 2π·h(z)·√(z − lo)·√(z − hi), so a
    pole of h that is not an atom belongs to the other one. A rational approximation continues h, in float64.
    """
    from scipy.interpolate import AAA

    atoms = measure.atoms().x
    for band in measure.bands():
        at, _ = band.at((np.arange(200) + 0.5) / 200, FLOAT64)
        h: Array = measure.density(at)[0][0] / np.sqrt(at.above * at.below)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            fit = AAA(at.x, h, rtol=1e-12, max_terms=40, clean_up=False)  # It would import scipy.stats.
        for z, residue in zip(fit.poles(), fit.residues(), strict=True):
            x, near = z.real, 1e-7 * band.width
            if abs(z.imag) < near and not band.lo <= x <= band.hi and np.all(abs(atoms - x) > near):
                root = np.sign(x - band.lo) * np.sqrt((x - band.lo) * (x - band.hi))
                yield 0.0 if abs(x) < near / 100 else x, 2 * np.pi * residue.real * root
