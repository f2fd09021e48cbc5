"""The commands `functional`, `density`, `check` and `study`."""

import math
import re
from dataclasses import dataclass, fields
from fractions import Fraction
from typing import Annotated, Any

import numpy as np
from typer import Argument, Exit, Option

import stieltjes
from contour import Circle, Ellipse, Path, tables
from contour.numerics.arguments import exact
from contour.studies import trials as studies
from stieltjes import DeterministicEquivalent, MarchenkoPastur
from stieltjes.cli.expressions import Expression
from stieltjes.cli.files import load, vector
from stieltjes.cli.options import Digits, Method, Seed, number, numbers, refuse, require, text, whole
from stieltjes.cli.output import Outlet, Report, columns_of
from stieltjes.functionals.checks import cross_check
from stieltjes.laws.protocol import MAX_SAMPLE
from stieltjes.tables import Column, rounded

_GRAMMAR = "Arithmetic in z, with c, pi, e, i and functions such as log."


@dataclass(kw_only=True)
class Law:
    """The options that describe a law."""

    c: Annotated[str | None, text("Dimension over number of samples, p/n.")] = None
    scale: Annotated[str | None, text("Variance of the entries, for Marchenko-Pastur.  [default: 1]")] = None
    population: Annotated[
        str | None,
        text("Population eigenvalues, such as 1,3,7; or a file of them, or of a covariance.", "LIST|FILE"),
    ] = None
    weights: Annotated[str | None, text("The share of each population eigenvalue.", "LIST|FILE")] = None

    def build(self) -> tuple[DeterministicEquivalent, str]:
        """The law, and its name in a report."""
        require("to give the ratio p/n", c=self.c)
        c, population, weights = number("c", str(self.c)), self.population, self.weights
        if population is None:
            refuse("without --population", weights=weights)
            law = MarchenkoPastur(c, 1 if self.scale is None else number("scale", self.scale))
            return law, repr(law)
        refuse("with --population", scale=self.scale)
        shares = None if weights is None else _values("weights", weights)
        about = f"population={population}, c={self.c}{f', weights={weights}' if weights else ''}"
        general = stieltjes.SampleCovariance(_values("population", population), c, weights=shares)
        return general, f"SampleCovariance({about})"


@dataclass(kw_only=True)
class Integral(Law):
    """The same, with a function and the part of the spectrum to take it over."""

    expression: Annotated[str, Argument(metavar="EXPRESSION", help=_GRAMMAR)]
    over: Annotated[str | None, text("Take only the spectrum between these ends.", "LO,HI")] = None

    def __post_init__(self) -> None:
        self.parameters = {} if self.c is None else {"c": exact("c", number("c", self.c))}
        self.f = Expression(self.expression, parameters=self.parameters)
        self.ends: Any = None if self.over is None else _several("over", self.over, "LO,HI")

    def subject(self, law: str) -> str:
        return f"tr f(S)/p for f(z) = {self.f.text} and {law}{f', over ({self.over})' if self.over else ''}"

    def draw(self, law: DeterministicEquivalent, outlet: Outlet) -> None:
        if outlet.plot:
            from stieltjes.plots import plot_contour

            plot_contour(self.f, law, over=self.ends, ax=outlet.axes(outlet.plot))


@dataclass
class Accuracy:
    """The options that tell a functional how hard to work."""

    points: Annotated[str | None, text("Where f has a kink, a jump or a narrow peak.", "LIST")] = None
    rtol: Annotated[str | None, text("Relative tolerance.  [default: 1e-12]")] = None
    atol: Annotated[str, text("Absolute tolerance.")] = "0"
    digits: Digits = None

    def keywords(self, outlet: Outlet) -> dict[str, Any]:
        if self.points is not None:
            refuse("with --points, since no contour goes round a kink", plot=outlet.plot)
        return vars(self) | {"points": [] if self.points is None else numbers("points", self.points)}


def functional(
    *,
    given: Integral,
    matrix: Annotated[str | None, text("One actual symmetric matrix, in place of a law.", "FILE")] = None,
    method: Method = "auto",
    accuracy: Accuracy,
    outlet: Outlet,
) -> None:
    """tr f(S)/p for a large sample covariance S. The picture shows the contour.

    \b
    Examples:
      stieltjes functional "log(1+z)" --c 0.5
      stieltjes functional "exp(-10*z)" --c 1/3 --population 1,3,7 --digits 50
      stieltjes functional "1/z" --c 2 --over 0.01,inf --plot contour.png
    """
    outlet.check(given.population, given.weights, matrix)
    if matrix is None:
        law, about = given.build()
    else:
        refuse("with --matrix", **{option.name: getattr(given, option.name) for option in fields(Law)})
        law, about = stieltjes.Empirical(load(matrix, sparse=True)), f"the matrix in {matrix}"
    found = stieltjes.functional(given.f, law, over=given.ends, method=method, **accuracy.keywords(outlet))
    given.draw(law, outlet)
    columns = columns_of([{"value": found.value, "error": found.error, "evaluations": found.evaluations}])
    outlet.send(Report(given.subject(about), columns, body=str(found)), accuracy.digits)


def density(
    *,
    given: Law,
    x: Annotated[str | None, text("Points, such as 0.5,1 or 0:3:61.", "LIST")] = None,
    sample: Annotated[
        int | None,
        Option(min=1, max=MAX_SAMPLE, metavar="P", help="Add to the picture a random matrix of dimension P."),
    ] = None,
    eigenvalues: Annotated[str | None, text("Add to the picture eigenvalues of your own.", "FILE")] = None,
    seed: Seed = 0,
    digits: Digits = None,
    outlet: Outlet,
) -> None:
    """The pdf, cdf, support and atoms of the eigenvalues.

    \b
    Examples:
      stieltjes density --c 2 --sample 1000 --plot density.png
      stieltjes density --c 0.1 --population 1,3,7 --x 0:12:241 --output pdf.csv
    """
    outlet.check(given.population, given.weights, eigenvalues)
    if not outlet.plot:
        refuse("without --plot", sample=sample, eigenvalues=eigenvalues)
    if eigenvalues is not None:
        refuse("with --eigenvalues", sample=sample)
    law, about = given.build()
    observed = None if eigenvalues is None else vector(load(eigenvalues))
    support, atoms = law.support(digits=digits), law.atoms(digits=digits)
    at = _round_points(support) if x is None else numbers("x", x)
    columns = [Column("x", at), *(Column(f.__name__, f(at, digits=digits)) for f in (law.pdf, law.cdf))]
    if outlet.plot:
        from stieltjes.plots import plot_density

        observed = np.linalg.eigvalsh(law.sample(sample, seed)) if sample else observed
        plot_density(law, observed, ax=outlet.axes(outlet.plot))
    notes = [f"Support: [{rounded(lo, digits)}, {rounded(hi, digits)}]" for lo, hi in support]
    notes += [f"Atom: mass {rounded(mass, digits)} at {rounded(place, digits)}" for place, mass in atoms]
    outlet.send(Report(about, columns, notes, {"support": support, "atoms": atoms}), digits)


def check(
    *,
    given: Integral,
    claim: Annotated[str | None, text("What your formula gives, such as 1/(1-c).", "EXPRESSION")] = None,
    accuracy: Accuracy,
    outlet: Outlet,
) -> None:
    """Check a functional by two routes, and a formula for it.

    The routes are a contour, and the bulk plus residues. The exit status is 1 unless all agree.
    The picture shows the contour.

    \b
    Examples:
      stieltjes check "1/z" --c 0.5 --claim "1/(1-c)" --digits 50
      stieltjes check "exp(-z)" --c 2 --population 1,3,7
    """
    outlet.check(given.population, given.weights)
    formula = None if claim is None else Expression(claim, "the claim", given.parameters).constant
    law, about = given.build()
    found = cross_check(given.f, law, claim=formula, over=given.ends, **accuracy.keywords(outlet))
    given.draw(law, outlet)
    verdict = ("agrees", "digits", "claim_holds", "claim_digits", "explanation", "invalid")
    outlet.send(_report(given.subject(about), found, verdict), accuracy.digits)
    if not found.agrees:
        raise Exit(1)


def study(
    *,
    given: Integral,
    nodes: Annotated[str, text("Numbers of nodes.", "LIST")] = "8:512:7:log",
    digits: Annotated[str, text("Working digits, such as float64,30,60.", "LIST")] = "float64",
    circle: Annotated[list[str] | None, text("A path to try. May be repeated.", "CENTER,R")] = None,
    ellipse: Annotated[list[str] | None, text("A path to try. May be repeated.", "CENTER,A,B")] = None,
    outlet: Outlet,
) -> None:
    """Error against nodes, working digits and path.

    Nothing adapts. The default path is the one that `functional` would fit.

    \b
    Examples:
      stieltjes study "log(z)" --c 0.5 --digits float64,40 --plot study.png
      stieltjes study "exp(-40*z)" --c 0.5 --circle 1.5,2 --ellipse 1.5,1.5,0.5
    """
    outlet.check(given.population, given.weights)
    law, about = given.build()
    precisions = [
        d for word in digits.split(",") for d in ([None] if word == "float64" else whole("digits", word))
    ]
    paths: list[Path] = [Circle(*_several("circle", words, "CENTER,R")) for words in circle or ()]
    paths += [Ellipse(*_several("ellipse", words, "CENTER,A,B")) for words in ellipse or ()]
    counts = whole("nodes", nodes)
    found = studies.study(given.f, law, path=paths or None, nodes=counts, digits=precisions, over=given.ends)
    if outlet.plot:
        found.plot(outlet.axes(outlet.plot, (5.6, 4.8)))
    outlet.send(_report(given.subject(about), found))


def _report(subject: str, found: tables.Report, facts: tuple[str, ...] = ()) -> Report:
    """A result that has a table of its own, with some of its attributes for JSON."""
    (cells, notes), named = found.table(), {name: getattr(found, name) for name in facts}
    return Report(subject, columns_of(found.records()), notes, named, body=tables.as_text(cells))


def _values(name: str, words: str) -> Any:
    """The array in a file, if the words have a file's suffix, and otherwise a list."""
    return vector(load(words)) if re.search(r"\.(?!e[-+\d])[a-z]", words.lower()) else numbers(name, words)


def _several(name: str, words: str, shape: str) -> list[Any]:
    if words.count(",") != shape.count(","):
        raise ValueError(f"{name} must be {shape}, not {words!r}")
    return [number(name, word) for word in words.split(",")]


def _round_points(support: list[tuple[Any, Any]]) -> list[Fraction]:
    """Some twenty round numbers in all, across the components of the support."""
    points: set[Fraction] = set()
    for lo, hi in ((exact("x", lo), exact("x", hi)) for lo, hi in support):
        width = (hi - lo or hi) / max(3, 20 // len(support))
        decade = Fraction(10) ** math.floor(math.log10(width.numerator) - math.log10(width.denominator))
        step = next(k * decade for k in (1, 2, 5, 10, 20) if k * decade >= width)
        points.update(k * step for k in range(math.floor(lo / step), math.ceil(hi / step) + 1))
    return sorted(points)
