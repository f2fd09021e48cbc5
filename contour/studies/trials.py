"""How many digits a fixed rule gives, as its nodes, its working precision and its path vary."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, NamedTuple, Protocol, runtime_checkable

import mpmath
import numpy as np

from contour.numerics import arguments
from contour.numerics.arithmetic import FLOAT64, Arithmetic, Array, with_digits
from contour.numerics.functions import Function
from contour.numerics.precision import MAX_DIGITS, Breakdown, LimitedPrecision
from contour.numerics.result import AccuracyError, KeepsDigits, Result
from contour.quadrature.adaptive import MAX_NODES
from contour.quadrature.integrals import integrate
from contour.quadrature.paths import Path, working
from contour.studies.rates import predicted_rate, singularities_near
from contour.tables import Report, Table, scientific

NODES = (8, 16, 32, 64, 128, 256, 512)
REFERENCE_DIGITS = 20
"""The reference has this many more digits than the most precise trial."""


class Subject(NamedTuple):
    """An integral ∫ f(z)·weight(z) dz, whose weight and true value someone else knows."""

    weight: Callable[[Array, Arithmetic], Array]
    reference: Callable[[int], Result]
    """The true value to so many digits. It is the same for every path."""
    path: Callable[[], Path]
    """The path to study if the caller names none."""
    singularities: Array
    """Those of the weight, in float64."""


@runtime_checkable
class Law(Protocol):
    """Whatever turns a function into such an integral."""

    def subject(self, f: Callable[[Any], Any], **form: Any) -> Subject: ...


@dataclass(frozen=True)
class Trial(KeepsDigits):
    """One sum, Σ w·f(z). Errors are absolute, and are the largest over the entries if f has several.

    Attributes:
        digits: The working digits, with no guard digits, or None for float64.
        error: The distance from the reference. It is NaN if there is none.
        estimate: What could be said without a reference: the change from half the nodes, plus `rounding`.
        rounding: Eight units in the last place of Σ|w·f|.
        correct: The significant digits that are right; or the decimal places, if the true value is 0.
        lost: The digits that cancel, log₁₀(Σ|w·f| / |true value|).
        observed_rate: The digits gained per node since the last trial, or NaN once rounding hides that.
        predicted_rate: The digits per node that `singularity`, the nearest one, allows.
    """

    path: Path
    digits: int | None
    nodes: int
    value: Any
    error: Any
    estimate: Any
    rounding: Any
    correct: float
    lost: float
    observed_rate: float = math.nan
    predicted_rate: float = math.nan
    singularity: complex | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Study(Report):
    """The trials of a study, by path, then working digits, then rising nodes; and each path's true value."""

    trials: tuple[Trial, ...]
    references: dict[Path, Result]

    def series(self) -> list[list[Trial]]:
        """The trials in groups that differ only in their nodes."""
        return [list(group) for _, group in groupby(self.trials, lambda trial: (trial.path, trial.digits))]

    def records(self) -> list[dict[str, Any]]:
        return [{**vars(trial), "path": repr(trial.path)} for trial in self.trials]

    def table(self) -> Table:
        number = {path: str(index) for index, path in enumerate(self.references, 1)}
        rows = [[number[trial.path], *_cells(trial)] for trial in self.trials]
        notes = ["correct and lost count digits; rate and predicted are digits gained per node."]
        for path, nearest in {t.path: t.singularity for t in self.trials}.items():
            reference = self.references[path]
            known = np.all(np.asarray(reference.error) < math.inf)
            notes += [
                f"Path {number[path]}: {path!r}",
                f"  true value {reference}" if known else "  no true value: the integral may not exist",
                f"  {_place(nearest)}",
            ]
        if any(t.observed_rate > 1.5 * t.predicted_rate for t in self.trials):
            notes.append(
                "The prediction is a floor. A weak singularity, or a square root at a focus, costs less."
            )
        header = ["path", "digits", "nodes", "error", "estimate", "correct", "lost", "rate", "predicted"]
        return Table([header, *rows], notes)

    def plot(self, ax: Any = None) -> Any:
        """Draw error against nodes with Matplotlib, and return the axes."""
        from contour.plots import convergence

        return convergence(self, ax)


def _cells(t: Trial) -> list[str]:
    figures = (t.correct, ".1f"), (t.lost, ".1f"), (t.observed_rate, "#.3g"), (t.predicted_rate, "#.3g")
    fixed = ("-" if math.isnan(x) else format(x, style) for x, style in figures)
    return [str(t.digits or "float64"), str(t.nodes), scientific(t.error), scientific(t.estimate), *fixed]


def _place(z: complex | None) -> str:
    if z is None:
        return "no singularity was found to limit the rate"
    return f"nearest singularity at {z.real if abs(z.imag) <= 1e-3 * abs(z) else z:.4g}"


def study(
    f: Callable[[Any], Any],
    on: Path | Iterable[Path] | Law,
    *,
    path: Path | Iterable[Path] | None = None,
    nodes: int | Iterable[int] = NODES,
    digits: int | Iterable[int | None] | None = None,
    reference: Any = None,
    singularities: Iterable[Any] | None = None,
    **form: Any,
) -> Study:
    """The error of `path.rule` for every combination of path, working digits and nodes. Nothing adapts.

    Args:
        on: One or more paths, for ∫ f dz along each; or a law, for its functional −(1/2πi)∮ f·m dz.
        path: With a law, one or more paths. The default is the one that `functional` would fit.
        digits: One or more working precisions. None is float64.
        reference: The true value, as a number or a function of the digits wanted. By default it is computed.
        singularities: Those of f, for the predicted rate. By default they are estimated from its values.
        form: With a law, `a`, `b`, `trace` and `over`, as for `functional`.

    >>> from contour import Circle
    >>> last = study(lambda z: 1 / (z - 0.1), Circle(0, 1), nodes=[5, 10]).trials[-1]
    >>> print(f"{last.correct:.1f} digits, gaining {last.observed_rate:.2f} of {last.predicted_rate:.2f}")
    10.0 digits, gaining 1.00 of 1.00
    """
    function = Function(f)
    counts = sorted({arguments.integer("nodes", n, least=1, most=MAX_NODES) for n in _each("nodes", nodes)})
    precisions = dict.fromkeys(
        d if d is None else arguments.integer("digits", d, least=1, most=MAX_DIGITS - REFERENCE_DIGITS)
        for d in _each("digits", digits)
    )
    named = None if singularities is None else _points(singularities)
    wanted = max(d or 16 for d in precisions) + REFERENCE_DIGITS
    truth = None if reference is None else _given(reference, wanted)
    subject = on.subject(f, **form) if isinstance(on, Law) else None
    if subject:
        paths = _paths("path", subject.path() if path is None else path, counts[0])
        truth = truth or _best(subject.reference, wanted)
    elif path is not None or form:
        raise TypeError(f"{next(iter(form), 'path')}= is an argument only of the study of a law")
    else:
        paths = _paths("on", on, counts[0])

    def integrand(z: Array, ar: Arithmetic) -> Array:
        return function(z, ar) * subject.weight(z, ar) if subject else function(z, ar)

    def blend(z: Array) -> Array:
        """One function with the singularities of all the entries of f."""
        values = function(z, FLOAT64).reshape(-1, len(z))
        return np.sqrt(np.arange(2, len(values) + 2)) @ values

    references = {p: truth or _best(integrate, f, p, digits=wanted) for p in paths}
    trials: list[Trial] = []
    for p, true in references.items():
        places = singularities_near(blend, p) if named is None else named
        rate, nearest = predicted_rate(p, np.append(places, subject.singularities if subject else []))
        for d in precisions:
            series = _with_rates([_trial(integrand, p, d, n, true) for n in counts], true)
            trials += [replace(trial, predicted_rate=rate, singularity=nearest) for trial in series]
    return Study(tuple(trials), references)


def _each(name: str, x: Any) -> list[Any]:
    values = list(x) if isinstance(x, Iterable) and not isinstance(x, str) else [x]
    if not values:
        raise ValueError(f"{name} must not be empty")
    return values


def _points(singularities: Iterable[Any]) -> Array:
    points = arguments.sequence("singularities", singularities)
    return np.array([working(arguments.point("singularities", z), FLOAT64) for z in points], complex)


def _paths(name: str, given: Any, fewest: int) -> list[Path]:
    paths = _each(name, given)
    for path in paths:
        arguments.instance(name, path, Path)
        if fewest < (pieces := len(path.pieces(FLOAT64))):
            raise ValueError(f"nodes must be at least {pieces}, one for each piece of {path!r}")
    return paths


def stated(name: str, value: Any, digits: int) -> Any:
    """A user's number, or function of the digits wanted, as an mpmath number with that many digits.

    The function runs with mpmath set to those digits, and may return a `Result`.
    """
    ar = with_digits(digits)
    with ar.active():
        if callable(value) and not hasattr(value, "_mpf_"):  # mpmath's constants can be called too.
            value = value(digits)
        number = working(arguments.point(name, value.value if isinstance(value, Result) else value), ar)
        return ar.export(ar.narrow(number))


def _given(reference: Any, digits: int) -> Result:
    if isinstance(reference, Result):
        return reference
    value = stated("reference", reference, digits)
    doubt = 2.0**-53 if isinstance(reference, float | complex) else mpmath.mpf(10) ** -digits
    return Result(value, abs(value) * doubt)


def _best(compute: Callable[..., Result], *given: Any, **settings: Any) -> Result:
    """As many digits as can be had, as long as there are some."""
    try:
        return compute(*given, **settings)
    except AccuracyError as failure:
        best: Result = failure.result
        return best if np.all(best.error < np.abs(best.value) / 1000) else Result(math.nan, math.inf)


def _sum(f: Callable[[Array, Arithmetic], Array], path: Path, n: int, ar: Arithmetic) -> tuple[Array, Array]:
    """Σ w·f and Σ|w·f|."""
    z, w = path.nodes(n, ar)
    try:
        terms = f(z, ar) * w
    except LimitedPrecision as limit:
        raise ValueError(f"digits must be None for this integrand. {limit}") from None
    except Breakdown:
        terms = w * ar.number(math.nan)
    return ar.mid(_pairwise(terms)), ar.abs(terms).sum(axis=-1)


def _pairwise(terms: Array) -> Array:
    """A sum in the order that NumPy uses for floats. FLINT rounds towards 0, so a running sum drifts."""
    half = terms.shape[-1] // 2
    return terms.sum(axis=-1) if half < 4 else _pairwise(terms[..., :half]) + _pairwise(terms[..., half:])


def _trial(
    f: Callable[[Array, Arithmetic], Array], path: Path, digits: int | None, n: int, true: Result
) -> Trial:
    ar = with_digits(digits)
    with ar.active():
        half = max(n // 2, len(path.pieces(ar)))
        value, size = _sum(f, path, n, ar)
        coarse = _sum(f, path, half, ar)[0] if half < n else ar.number(math.inf)
        value, size, coarse, eps = (ar.export(x) for x in (value, size, coarse, ar.eps))
    with mpmath.workdps((digits or 16) + REFERENCE_DIGITS), FLOAT64.active():
        size, doubt, scale = _norm(size), _norm(true.error), _norm(true.value)
        scale, rounding = scale if scale > doubt else 1, 8 * eps * size
        known = mpmath.isfinite(doubt)
        error = _norm(np.subtract(value, true.value)) if known else mpmath.nan
        estimate = _norm(np.subtract(value, coarse)) + rounding
        correct = _decades(scale, max(error, doubt)) if known else math.nan
        lost = _decades(size, scale) if known else math.nan
        return Trial(path, digits, n, value, _plain(error), _plain(estimate), _plain(rounding), correct, lost)


def _norm(x: Any) -> Any:
    """The largest modulus, with a failed sum infinitely wrong."""
    return max(abs(mpmath.mpmathify(v)) if v == v else mpmath.inf for v in np.ravel(x))


def _plain(x: Any) -> Any:
    """A float, unless x is beyond their range."""
    return x if mpmath.isfinite(x) and x and not 1e-300 < x < 1e300 else float(x)


def _decades(large: Any, small: Any) -> float:
    return max(float(mpmath.log10(large) - mpmath.log10(small)), 0.0)


def _with_rates(series: list[Trial], true: Result) -> Iterator[Trial]:
    for before, trial in zip([series[0], *series], series, strict=False):
        floor = 10 * max(trial.rounding, _norm(true.error))
        if before is not trial and all(floor < t.error < math.inf for t in (before, trial)):
            gained = float(mpmath.log10(before.error) - mpmath.log10(trial.error))
            trial = replace(trial, observed_rate=gained / (trial.nodes - before.nodes))
        yield trial
