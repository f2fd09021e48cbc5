"""The commands `curve` and `sweep`."""

import math
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Option

from contour import AccuracyError
from contour.numerics.arguments import array, exact, show
from stieltjes import learning
from stieltjes.cli.files import load, source, vector
from stieltjes.cli.options import (
    Digits,
    Method,
    Seed,
    geometric,
    number,
    numbers,
    refuse,
    require,
    text,
    whole,
)
from stieltjes.cli.output import Outlet, Report
from stieltjes.learning import GradientFlow, Isotropic, Optimizer, Stop, best_stop, predict
from stieltjes.learning.curve import HEADLINE
from stieltjes.learning.optimizers import GradientDescent
from stieltjes.learning.problem import Problem
from stieltjes.progress import progress
from stieltjes.tables import FLOAT_DIGITS, Column, rounded

Sigma2 = Annotated[str, text("Squared norm of the random initial weights.")]

_DRAWN = 160
"""The number of times in a picture."""


@dataclass
class Training:
    """The options that describe an optimiser."""

    rate: Annotated[str | None, text("Learning rate: 1 for gradient flow unless given.")] = None
    ridge: Annotated[str, text("Penalty on the squared norm of the weights.")] = "0"
    steps: Annotated[bool, Option("--steps", help="Take discrete steps, in place of gradient flow.")] = False
    momentum: Annotated[str | None, text("Heavy-ball momentum. Implies --steps.")] = None
    nesterov: Annotated[bool, Option("--nesterov", help="Use Nesterov's form of --momentum.")] = False

    def optimizer(self) -> Optimizer:
        rate, ridge = number("rate", "1" if self.rate is None else self.rate), number("ridge", self.ridge)
        if self.momentum is None:
            refuse("without --momentum", nesterov=self.nesterov)
            if not self.steps:
                return GradientFlow(rate, ridge)
        require("for discrete steps", rate=self.rate)
        beta = 0 if self.momentum is None else number("momentum", self.momentum)
        return GradientDescent(rate, momentum=beta, nesterov=self.nesterov, ridge=ridge)


@dataclass
class Pool:
    """The options that describe a data set."""

    data: Annotated[str | None, text("Real data: a .npz with rows X and two labels in y.", "FILE")] = None
    labels: Annotated[str | None, text("The labels, if they are not y in --data.", "FILE")] = None
    counts: Annotated[str | None, text("Training rows of each class: N or N1,N2.", "N")] = None
    scale: Annotated[str | None, text("Multiply the data by this, such as 1/255.")] = None
    center: Annotated[bool, Option("--center", help="Subtract the mean row from the data.")] = False

    def problem(self, sigma2: Any) -> Problem:
        require("with --data", counts=self.counts)
        if len(sizes := whole("counts", str(self.counts))) > 2:
            raise ValueError(f"counts must be one or two whole numbers, not {self.counts!r}")
        archive, X = source(str(self.data))[0], array("data", load(str(self.data), "X"))
        if archive.suffix.lower() != ".npz":
            require("unless --data is a .npz that holds y", labels=self.labels)
        y = load(f"{archive}:y" if self.labels is None else self.labels)
        if self.scale is not None:
            X *= float(exact("scale", number("scale", self.scale), above=0))
        if self.center and X.size:
            X -= X.mean(axis=0)
        return learning.Dataset(X, vector(y), (sizes[0], sizes[-1]), sigma2=sigma2)


def curve(
    *,
    c: Annotated[str | None, text("Dimension over number of samples, p/n.")] = None,
    snr: Annotated[str | None, text("Squared norm of the mean of each class.")] = None,
    sigma2: Sigma2 = "0",
    pool: Pool,
    t: Annotated[str | None, text("Times, such as 0,1,inf or 0.01:100:50:log.", "LIST")] = None,
    t_max: Annotated[
        str | None, text("Latest best stop.  [default: inf; with --data, the last finite time]")
    ] = None,
    training: Training,
    threshold: Annotated[str, text("The score that divides the classes.")] = "0",
    simulate: Annotated[int | None, Option(min=1, metavar="RUNS", help="Also train RUNS times.")] = None,
    p: Annotated[
        int | None, Option(min=1, metavar="N", help="Dimension of those runs.  [default: 256]")
    ] = None,
    seed: Seed = 0,
    workers: Annotated[int | None, Option(min=1, metavar="N", help="Processes for those runs.")] = None,
    method: Method = "auto",
    rtol: Annotated[str | None, text("Tolerance.  [default: 1e-12; with --data, 1e-5]")] = None,
    digits: Digits = None,
    outlet: Outlet,
) -> None:
    """Training and test error in time, and the best stop.

    The classes are N(-mu, I) and N(+mu, I), or those of a data set.

    \b
    Examples:
      stieltjes curve --c 0.5 --snr 4 --sigma2 0.1 --plot curve.png
      stieltjes curve --c 2 --snr 4 --rate 0.05 --momentum 0.9 --simulate 20
      stieltjes curve --c 1/3 --snr 4 --t 1,10,inf --digits 30 --format json
      stieltjes curve --data digits.npz --counts 50 --scale 1/16 --center
    """
    outlet.check(pool.data, pool.labels)
    optimizer = training.optimizer()
    if simulate is None:
        refuse("without --simulate", p=p, workers=workers)
    problem: Problem
    if pool.data is None:
        refuse("without --data", **vars(pool))
        require("unless there is --data", c=c, snr=snr)
        problem = Isotropic(number("c", str(c)), number("snr", str(snr)), number("sigma2", sigma2))
        subject, p = f"{problem}, {optimizer}", p or 256
    else:
        refuse("with --data", c=c, snr=snr, p=p)
        problem = pool.problem(number("sigma2", sigma2))
        subject = f"Dataset({pool.data}, counts={pool.counts}, sigma2={sigma2}), {optimizer}"
    times = _decades(problem, optimizer) if t is None else _times(t, optimizer)
    drawn = _fill(times, optimizer) if outlet.plot else []
    # Real data have eigenvalues all the way down to 0, so that ever later times cost ever more.
    last = max((x for x in times if 0 < x < math.inf), default=math.inf) if pool.data else math.inf
    latest = last if t_max is None else number("t_max", t_max)
    level = number("threshold", threshold)
    settings: dict[str, Any] = {"threshold": level, "method": method}

    try:
        columns = predict(problem, times, optimizer, **settings, rtol=rtol, digits=digits).columns()
    except AccuracyError as failure:
        if t is not None or not isinstance(failure.result, learning.Curve):
            raise
        times = times[:-1]  # The data rule out t = inf, which was not asked for.
        columns = predict(problem, times, optimizer, **settings, rtol=rtol, digits=digits).columns()
    columns[0] = Column("t", times)
    shown, simulated = set(HEADLINE), None
    stop = best_stop(problem, optimizer, t_max=latest, **settings, rtol=rtol, digits=digits)
    if simulate:
        simulated = learning.simulate(
            problem, times + drawn, optimizer, runs=simulate, rng=seed, p=p, threshold=level, workers=workers
        )
        for name, values, _, spread in simulated.columns()[1:]:
            columns.append(Column(f"simulated_{name}", values[: len(times)], None, spread[: len(times)]))
        shown = {"t", "train_error", "test_error", "simulated_train_error", "simulated_test_error"}
    if outlet.plot:
        from stieltjes.plots import plot_curve

        line = predict(problem, drawn, optimizer, **settings, rtol=None if digits else rtol)
        plot_curve(line, simulated, stop, ax=outlet.axes(outlet.plot))
    # A smooth minimum can be placed to half as many digits as the curve has.
    sharp = min(FLOAT_DIGITS, max(1, round(-math.log10(float(rtol or problem.default_rtol) or 1e-16) / 2)))
    notes = [_verdict(stop, latest, digits if digits and not rtol else sharp)]
    hidden = {column.name for column in columns} - shown
    outlet.send(Report(subject, columns, notes, {"best_stop": vars(stop)}, hidden), digits)


def sweep(
    *,
    c: Annotated[str, text("Dimension over number of samples: a number or a list.", "LIST")],
    snr: Annotated[str, text("Squared norm of the class means: a number or a list.", "LIST")],
    sigma2: Sigma2 = "0",
    t: Annotated[str, text("Stopping times. The best one is always added.", "LIST")] = "1,10,inf",
    t_max: Annotated[str, text("Latest best stop.")] = "inf",
    training: Training,
    digits: Digits = None,
    map: Annotated[Path | None, Option(metavar="FILE", help="Draw the error over c and t.")] = None,
    outlet: Outlet,
) -> None:
    """Test error against c or snr, at chosen and best stops.

    Give one of --c and --snr as a list, such as 0.5,1,2 or FIRST:LAST:COUNT or FIRST:LAST:COUNT:log.

    \b
    Examples:
      stieltjes sweep --c 0.1:3:30 --snr 4 --sigma2 0.1 --plot sweep.png
      stieltjes sweep --c 0.5 --snr 0.1:10:21:log --t 1,100 --output sweep.csv
    """
    outlet.check(picture=map)
    optimizer = training.optimizer()
    lists, times = ({"c": numbers("c", c), "snr": numbers("snr", snr)}, _times(t, optimizer))
    name, other = sorted(lists, key=lambda key: -len(lists[key]))
    if len(lists[other]) > 1 or len(lists[name]) == 1:
        raise ValueError("give exactly one of --c and --snr as a list, such as --c 0.1:3:30")
    if name != "c":
        refuse("unless c is swept", map=map)
    fixed = {other: lists[other][0], "sigma2": number("sigma2", sigma2)}
    problems = [Isotropic(**{name: x}, **fixed) for x in lists[name]]

    curves, stops = [], []
    for problem in progress(problems, description="Sweeping"):
        curves.append(predict(problem, times, optimizer, digits=digits))
        stops.append(best_stop(problem, optimizer, t_max=number("t_max", t_max), digits=digits))
    values = np.transpose([found.test_error for found in curves])
    errors = np.transpose([found.numerical_error["test_error"] for found in curves])
    columns = [Column(f"t={rounded(time)}", *pair) for time, *pair in zip(times, values, errors, strict=True)]
    best = Column("best", [stop.test_error for stop in stops])

    if outlet.plot:
        from stieltjes.plots import plot_sweep

        at = dict(zip(times, values, strict=True))
        plot_sweep(lists[name], at, best.values, parameter=name, ax=outlet.axes(outlet.plot))
    if map:
        from stieltjes.plots import plot_double_descent

        span = _fill(_decades(problems[0], optimizer), optimizer)
        plot_double_descent(lambda x: Isotropic(x, **fixed), lists["c"], span, optimizer, ax=outlet.axes(map))
    given = ", ".join(f"{key}={show(x)}" for key, x in fixed.items())
    table = [Column(name, lists[name]), *columns, best, Column("best_time", [stop.time for stop in stops])]
    limits = ["A best_time of 0 is the limit t → 0+."] if any(stop.limit == "0+" for stop in stops) else []
    outlet.send(Report(f"Test error of Isotropic({given}), {optimizer}", table, limits), digits)


def _verdict(stop: Stop, latest: Any, digits: int) -> str:
    within = "" if latest == math.inf else f" up to t = {rounded(latest)}"
    when = f"in the limit t → {stop.limit}" if stop.limit else f"at t = {rounded(stop.time, digits)}"
    return f"The least test error{within} is {rounded(stop.test_error, digits)}, {when}."


def _times(words: str, optimizer: Optimizer) -> list[Any]:
    return list(dict.fromkeys(whole("t", words) if optimizer.discrete else numbers("t", words)))


def _decades(problem: Problem, optimizer: Optimizer) -> list[Any]:
    """Round times, from before the largest eigenvalue is learnt to long after."""
    speed = float(optimizer.rate) * (problem.top + float(optimizer.ridge))
    first = -1 - math.ceil(math.log10(speed or 1))
    # The bulk of an isotropic problem stays near 1, however far out its spike is.
    span = 4 + max(1, math.ceil(math.log10(problem.top))) if isinstance(problem, Isotropic) else 5
    times = [k * Fraction(10) ** power for power in range(first, first + span + 1) for k in (1, 3)][:-1]
    return [Fraction(0), *(t for t in times if t >= 1 or not optimizer.discrete), math.inf]


def _fill(times: list[Any], optimizer: Optimizer) -> list[Any]:
    """Enough times for a smooth line across the given ones."""
    finite = {t for t in times if 0 < t < math.inf}
    if len(finite) < 2:
        raise ValueError("a picture needs at least two times in t between 0 and inf")
    filled = geometric(min(finite), max(finite), _DRAWN)
    return sorted({round(t) for t in filled}) if optimizer.discrete else filled
