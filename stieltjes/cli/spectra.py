"""The commands `functional`, `density`, `check` and `study`."""

import math
import re
from fractions import Fraction
from typing import Annotated, Any

import numpy as np
from typer import Argument, Exit, Option

import stieltjes
from contour import Circle, Ellipse, Path
from contour.numerics.arguments import exact
from contour.studies import trials as studies
from contour.tables import as_text
from stieltjes import DeterministicEquivalent, MarchenkoPastur
from stieltjes.cli.expressions import Expression
from stieltjes.cli.files import load, vector
from stieltjes.cli.options import (
    Digits,
    Format,
    Method,
    Output,
    Plot,
    Seed,
    number,
    numbers,
    refuse,
    require,
    text,
    whole,
)
from stieltjes.cli.output import Outlet, Report, columns_of
from stieltjes.functionals.checks import cross_check
from stieltjes.laws.protocol import MAX_SAMPLE
from stieltjes.tables import Column, rounded

Formula = Annotated[
    str, Argument(metavar="EXPRESSION", help="Arithmetic in z, with c, pi, e, i and functions such as log.")
]
C = Annotated[str | None, text("Dimension over number of samples, p/n.")]
Scale = Annotated[str | None, text("Variance of the entries, for Marchenko-Pastur.  [default: 1]")]
Population = Annotated[
    str | None,
    text("Population eigenvalues, such as 1,3,7; or a file of them, or of a covariance.", "LIST|FILE"),
]
Weights = Annotated[str | None, text("The share of each population eigenvalue.", "LIST|FILE")]
Over = Annotated[str | None, text("Take only the spectrum between these ends.", "LO,HI")]
Points = Annotated[str | None, text("Where f has a kink, a jump or a narrow peak.", "LIST")]
Rtol = Annotated[str | None, text("Relative tolerance.  [default: 1e-12]")]
Atol = Annotated[str, text("Absolute tolerance.")]


def functional(
    expression: Formula,
    c: C = None,
    scale: Scale = None,
    population: Population = None,
    weights: Weights = None,
    matrix: Annotated[str | None, text("One actual symmetric matrix, in place of a law.", "FILE")] = None,
    over: Over = None,
    points: Points = None,
    method: Method = "auto",
    rtol: Rtol = None,
    atol: Atol = "0",
    digits: Digits = None,
    plot: Plot = None,
    format: Format = None,
    output: Output = None,
) -> None:
    """tr f(S)/p for a large sample covariance S. The picture shows the contour.

    \b
    Examples:
      stieltjes functional "log(1+z)" --c 0.5
      stieltjes functional "exp(-10*z)" --c 1/3 --population 1,3,7 --digits 50
      stieltjes functional "1/z" --c 2 --over 0.01,inf --plot contour.png
    """
    outlet = Outlet(format, output, digits, [plot], [population, weights, matrix])
    f = _expression(expression, c)
    law: DeterministicEquivalent
    if matrix is None:
        law, about = _law(c, scale, population, weights)
    else:
        refuse("with --matrix", c=c, scale=scale, population=population, weights=weights)
        law, about = stieltjes.Empirical(load(matrix, sparse=True)), f"the matrix in {matrix}"
    ends, kinks = _ends(over), _kinks(points, plot)
    found = stieltjes.functional(
        f, law, over=ends, points=kinks, method=method, rtol=rtol, atol=atol, digits=digits
    )
    if plot:
        from stieltjes.plots import plot_contour

        plot_contour(f, law, over=ends, ax=outlet.axes(plot))
    columns = columns_of([{"value": found.value, "error": found.error, "evaluations": found.evaluations}])
    outlet.send(Report(_subject(f, about, over), columns, body=str(found)))


def density(
    c: C = None,
    scale: Scale = None,
    population: Population = None,
    weights: Weights = None,
    x: Annotated[str | None, text("Points, such as 0.5,1 or 0:3:61.", "LIST")] = None,
    sample: Annotated[
        int | None,
        Option(min=1, max=MAX_SAMPLE, metavar="P", help="Add to the picture a random matrix of dimension P."),
    ] = None,
    eigenvalues: Annotated[str | None, text("Add to the picture eigenvalues of your own.", "FILE")] = None,
    seed: Seed = 0,
    digits: Digits = None,
    plot: Plot = None,
    format: Format = None,
    output: Output = None,
) -> None:
    """The pdf, cdf, support and atoms of the eigenvalues.

    \b
    Examples:
      stieltjes density --c 2 --sample 1000 --plot density.png
      stieltjes density --c 0.1 --population 1,3,7 --x 0:12:241 --output pdf.csv
    """
    outlet = Outlet(format, output, digits, [plot], [population, weights, eigenvalues])
    if not plot:
        refuse("without --plot", sample=sample, eigenvalues=eigenvalues)
    if eigenvalues is not None:
        refuse("with --eigenvalues", sample=sample)
    law, about = _law(c, scale, population, weights)
    observed = None if eigenvalues is None else vector(load(eigenvalues))
    support, atoms = law.support(digits=digits), law.atoms(digits=digits)
    at = _round_points(support) if x is None else numbers("x", x)
    columns = [
        Column("x", at),
        Column("pdf", law.pdf(at, digits=digits)),
        Column("cdf", law.cdf(at, digits=digits)),
    ]
    if plot:
        from stieltjes.plots import plot_density

        observed = np.linalg.eigvalsh(law.sample(sample, seed)) if sample else observed
        plot_density(law, observed, ax=outlet.axes(plot))
    notes = [f"Support: [{rounded(lo, digits)}, {rounded(hi, digits)}]" for lo, hi in support]
    notes += [f"Atom: mass {rounded(mass, digits)} at {rounded(place, digits)}" for place, mass in atoms]
    outlet.send(Report(about, columns, notes, {"support": support, "atoms": atoms}))


def check(
    expression: Formula,
    c: C = None,
    scale: Scale = None,
    population: Population = None,
    weights: Weights = None,
    claim: Annotated[str | None, text("What your formula gives, such as 1/(1-c).", "EXPRESSION")] = None,
    over: Over = None,
    points: Points = None,
    rtol: Rtol = None,
    atol: Atol = "0",
    digits: Digits = None,
    plot: Plot = None,
    format: Format = None,
    output: Output = None,
) -> None:
    """Check a functional by two routes, and a formula for it.

    The routes are a contour, and the bulk plus residues. The exit status is 1 unless all agree.
    The picture shows the contour.

    \b
    Examples:
      stieltjes check "1/z" --c 0.5 --claim "1/(1-c)" --digits 50
      stieltjes check "exp(-z)" --c 2 --population 1,3,7
    """
    outlet = Outlet(format, output, digits, [plot], [population, weights])
    f, ends, kinks = _expression(expression, c), _ends(over), _kinks(points, plot)
    formula = None if claim is None else _expression(claim, c, "the claim").constant
    law, about = _law(c, scale, population, weights)
    found = cross_check(f, law, claim=formula, over=ends, points=kinks, rtol=rtol, atol=atol, digits=digits)
    if plot:
        from stieltjes.plots import plot_contour

        plot_contour(f, law, over=ends, ax=outlet.axes(plot))
    verdict = ("agrees", "digits", "claim_holds", "claim_digits", "explanation", "invalid")
    facts, (cells, notes) = {name: getattr(found, name) for name in verdict}, found.table()
    outlet.send(
        Report(_subject(f, about, over), columns_of(found.records()), notes, facts, body=as_text(cells))
    )
    if not found.agrees:
        raise Exit(1)


def study(
    expression: Formula,
    c: C = None,
    scale: Scale = None,
    population: Population = None,
    weights: Weights = None,
    over: Over = None,
    nodes: Annotated[str, text("Numbers of nodes.", "LIST")] = "8:512:7:log",
    digits: Annotated[str, text("Working digits, such as float64,30,60.", "LIST")] = "float64",
    circle: Annotated[list[str] | None, text("A path to try. May be repeated.", "CENTER,R")] = None,
    ellipse: Annotated[list[str] | None, text("A path to try. May be repeated.", "CENTER,A,B")] = None,
    plot: Plot = None,
    format: Format = None,
    output: Output = None,
) -> None:
    """Error against nodes, working digits and path.

    Nothing adapts. The default path is the one that `functional` would fit.

    \b
    Examples:
      stieltjes study "log(z)" --c 0.5 --digits float64,40 --plot study.png
      stieltjes study "exp(-40*z)" --c 0.5 --circle 1.5,2 --ellipse 1.5,1.5,0.5
    """
    outlet = Outlet(format, output, None, [plot], [population, weights])
    f, (law, about) = _expression(expression, c), _law(c, scale, population, weights)
    precisions = [
        d for word in digits.split(",") for d in ([None] if word == "float64" else whole("digits", word))
    ]
    paths: list[Path] = [Circle(*_several("circle", words, "CENTER,R")) for words in circle or ()]
    paths += [Ellipse(*_several("ellipse", words, "CENTER,A,B")) for words in ellipse or ()]
    found = studies.study(
        f, law, path=paths or None, nodes=whole("nodes", nodes), digits=precisions, over=_ends(over)
    )
    if plot:
        found.plot(outlet.axes(plot, (5.6, 4.8)))
    cells, notes = found.table()
    outlet.send(Report(_subject(f, about, over), columns_of(found.records()), notes, body=as_text(cells)))


def _expression(words: str, c: str | None, name: str = "the expression") -> Expression:
    return Expression(words, name, {} if c is None else {"c": exact("c", number("c", c))})


def _law(
    c: str | None, scale: str | None, population: str | None, weights: str | None
) -> tuple[DeterministicEquivalent, str]:
    """The law, and its name in a report."""
    require("to give the ratio p/n", c=c)
    ratio = number("c", str(c))
    if population is None:
        refuse("without --population", weights=weights)
        law = MarchenkoPastur(ratio, 1 if scale is None else number("scale", scale))
        return law, repr(law)
    refuse("with --population", scale=scale)
    shares = None if weights is None else _values("weights", weights)
    about = f"SampleCovariance(population={population}, c={c}{f', weights={weights}' if weights else ''})"
    return stieltjes.SampleCovariance(_values("population", population), ratio, weights=shares), about


def _values(name: str, words: str) -> Any:
    """The array in a file, if the words have a file's suffix, and otherwise a list."""
    return vector(load(words)) if re.search(r"\.(?!e[-+\d])[a-z]", words.lower()) else numbers(name, words)


def _several(name: str, words: str, shape: str) -> list[Any]:
    if words.count(",") != shape.count(","):
        raise ValueError(f"{name} must be {shape}, not {words!r}")
    return [number(name, word) for word in words.split(",")]


def _ends(over: str | None) -> Any:
    return None if over is None else _several("over", over, "LO,HI")


def _kinks(points: str | None, plot: object) -> list[Any]:
    if points is None:
        return []
    refuse("with --points, since no contour goes round a kink", plot=plot)
    return numbers("points", points)


def _subject(f: Expression, about: str, over: str | None = None) -> str:
    return f"tr f(S)/p for f(z) = {f.text} and {about}{f', over ({over})' if over else ''}"


def _round_points(support: list[tuple[Any, Any]]) -> list[Fraction]:
    """Some twenty round numbers in all, across the components of the support."""
    points: set[Fraction] = set()
    for lo, hi in ((exact("x", lo), exact("x", hi)) for lo, hi in support):
        width = (hi - lo or hi) / max(3, 20 // len(support))
        decade = Fraction(10) ** math.floor(math.log10(width.numerator) - math.log10(width.denominator))
        step = next(k * decade for k in (1, 2, 5, 10, 20) if k * decade >= width)
        points.update(k * step for k in range(math.floor(lo / step), math.ceil(hi / step) + 1))
    return sorted(points)
