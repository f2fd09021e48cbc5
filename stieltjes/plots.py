"""Pictures of learning curves, spectra and contours.

Each function draws on `ax`, or on a new figure, and returns the axes. Fonts and sizes are left to
matplotlib's settings, so that a picture takes on the style of the paper it goes into.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.ticker import LogLocator, MaxNLocator

from contour import AccuracyError, Path
from contour.numerics import arguments
from contour.numerics.arguments import Real
from contour.numerics.arithmetic import FLOAT64
from contour.numerics.precision import Breakdown, Settings
from contour.quadrature.cauchy import Tolerance
from stieltjes import DeterministicEquivalent
from stieltjes.functionals.first_order import integrand_of
from stieltjes.learning import Curve, Optimizer, Stop, predict
from stieltjes.learning.prediction import FLOW
from stieltjes.learning.problem import Problem
from stieltjes.measures.routes import fitted
from stieltjes.progress import progress

SIZE = (5.6, 3.6)
"""Inches, for a new figure."""
BLUE, RED, GREEN, GREY = "#0072B2", "#D55E00", "#009E73", "#666666"  # Okabe and Ito's, for any colour vision.

_PALE = ListedColormap(colormaps["GnBu"](np.linspace(0, 0.8, 256)))  # Black nodes show on all of it.
_WHITE_ON_BLACK: Any = {"labelcolor": "white", "facecolor": "black", "edgecolor": "none", "framealpha": 0.5}
_METRICS = {"error": "error rate", "mse": "mean squared error"}
_PARAMETERS = {"c": "$c = p/n$", "snr": r"signal-to-noise ratio $\|\mu\|^2$"}
_LIMITS: dict[str | None, str] = {"0+": r"as $t \to 0^+$", "inf": r"as $t \to \infty$"}
_TIME = "training time $t$"


def _axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=SIZE, layout="constrained")
    arguments.instance("ax", ax, Axes)
    return ax


def _finish(ax: Axes, xlabel: str, ylabel: str) -> Axes:
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False, fontsize="small")
    return ax


def _floats(x: Any) -> Any:
    return np.asarray(x, dtype=float)


def _metric(curve: Curve, metric: str | None) -> str:
    options = ["mse"] if curve.test_error is None else list(_METRICS)
    return options[0] if metric is None else arguments.choice("metric", metric, options)


def _on_log_axis(curve: Curve) -> tuple[Any, Any]:
    """The rising times that a logarithmic axis can show, and their rows."""
    t, rows = np.unique(_floats(curve.t), return_index=True)
    kept = (t > 0) & (t < np.inf)
    if not kept.any():
        raise ValueError("a curve needs a time between 0 and inf to be drawn")
    return t[kept], rows[kept]


def plot_curve(
    curve: Curve,
    simulated: Curve | None = None,
    stop: Stop | None = None,
    *,
    metric: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Training and test error against time, on a logarithmic axis that leaves out t = 0 and t = inf.

    Args:
        simulated: Drawn as bands of two standard errors on either side of the mean.
        stop: The result of `best_stop`, to be marked.
        metric: "error" or "mse". The default is the error rate, where the problem has one.
    """
    arguments.instance("curve", curve, Curve)
    for name, given, kind in (("simulated", simulated, Curve), ("stop", stop, Stop)):
        if given is not None:
            arguments.instance(name, given, kind)
    if simulated is not None and not simulated.standard_error:
        raise ValueError("simulated must come from simulate, which gives standard errors")
    metric, (t, rows) = _metric(curve, metric), _on_log_axis(curve)
    ax = _axes(ax)
    for stage, label, color, style in (("test", "test", RED, "-"), ("train", "training", BLUE, "--")):
        name = f"{stage}_{metric}"
        ax.plot(t, _floats(getattr(curve, name))[rows], style, color=color, label=label)
        if simulated is not None:
            at, index = _on_log_axis(simulated)
            mean, spread = getattr(simulated, name)[index], 2 * simulated.standard_error[name][index]
            ax.plot(at, mean, color=color, linewidth=0.6, alpha=0.6)
            ax.fill_between(at, mean - spread, mean + spread, color=color, alpha=0.22, linewidth=0)
    if simulated is not None:
        ax.fill_between([], [], color=GREY, alpha=0.3, linewidth=0, label="simulated, ±2 standard errors")
    if stop is not None:
        time, least = float(stop.time), float(getattr(stop, f"test_{metric}"))
        at = f"at $t$ = {stop.time if isinstance(stop.time, int) else format(time, '.3g')}"
        label = f"best stop: {least:.3g} {_LIMITS.get(stop.limit, at)}"
        if t[0] <= time <= t[-1]:
            ax.plot(time, least, "o", color="black", markersize=5, clip_on=False, label=label)
        else:
            ax.axhline(least, color="black", linestyle=":", linewidth=1, label=label)
    ax.set_xscale("log")
    ax.margins(x=0)
    ax.set_ylim(bottom=-0.01 * ax.get_ylim()[1], auto=None)
    return _finish(ax, _TIME, _METRICS[metric])


def plot_sweep(
    x: Any, errors: Mapping[Any, Any], best: Any = None, *, parameter: str = "c", ax: Axes | None = None
) -> Axes:
    """Test error against a parameter of the problem, with a line for each stopping time.

    Args:
        errors: Maps each stopping time to the errors at the values x.
        best: The errors at the best stopping times.
        parameter: "c", "snr", or any label for the axis.
    """
    if any(np.shape(y) != np.shape(x) for y in [*errors.values(), x if best is None else best]):
        raise ValueError("errors and best must have one value for each x")
    x, order = np.unique(_floats(x), return_index=True)
    ax = _axes(ax)
    for (time, values), shade in zip(errors.items(), np.linspace(0.8, 0.1, len(errors)), strict=True):
        label = r"$t = \infty$" if time == np.inf else f"$t$ = {float(time):g}"
        ax.plot(x, _floats(values)[order], color=colormaps["viridis"](shade), label=label)
    if best is not None:
        ax.plot(x, _floats(best)[order], "--", color=RED, label="best stop")
    ax.set_xscale(_scale(x))
    ax.margins(x=0)
    ax.set_ylim(bottom=0, auto=None)
    return _finish(ax, _PARAMETERS.get(parameter, parameter), "test error rate")


def _scale(x: Any) -> str:
    """The scale on which the rising points x are more evenly spaced."""
    if len(x) < 3 or x[0] <= 0:
        return "linear"
    linear, log = (np.diff(u).max() / np.ptp(u) for u in (x, np.log(x)))
    return "log" if log < linear else "linear"


def plot_double_descent(
    problem: Callable[[float], Problem],
    c: Any,
    t: Any,
    optimizer: Optimizer = FLOW,
    *,
    metric: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A map of the predicted test error over c and t, with the best of the times t at each c.

    Args:
        problem: Makes the problem for a given c, as `lambda c: Isotropic(c, snr=4)` does.
        metric: As in `plot_curve`.
    """
    c, t = (np.unique(_floats(arguments.array(name, x))) for name, x in (("c", c), ("t", t)))
    if min(len(c), len(t)) < 2 or t[0] <= 0:
        raise ValueError("c and t must each hold at least two values, all positive")
    curves = [predict(problem(x), t, optimizer, rtol=1e-6) for x in progress(c, description="Mapping")]
    metric = _metric(curves[0], metric)
    error = np.transpose([getattr(curve, f"test_{metric}") for curve in curves])
    ax = _axes(ax)
    lo, hi = max(error.min(), error.max() * 1e-12), error.max() * 1.001
    norm, ticks = LogNorm(lo, hi, clip=True), LogLocator(subs=(1, 2, 5) if hi < 1e3 * lo else (1,))
    mesh = ax.pcolormesh(c, t, error, norm=norm, cmap="magma", shading="gouraud", rasterized=True)
    label = f"test {_METRICS[metric]}"
    ax.figure.colorbar(mesh, ax=ax, label=label, pad=0.02, ticks=ticks, format="%g").minorticks_off()
    ax.contour(c, t, error, np.geomspace(lo, hi, 10)[1:-1], colors="white", linewidths=0.4, alpha=0.4)
    best = np.exp([_lowest(np.log(t), column) for column in error.T])
    ax.plot(c, best, "--", color="white", label="best stop")
    ax.set(xscale=_scale(c), yscale="log", xlabel=_PARAMETERS["c"], ylabel=_TIME)
    ax.legend(fontsize="small", loc="upper right", **_WHITE_ON_BLACK)
    return ax


def _lowest(x: Any, y: Any) -> Any:
    """Where y is least, between grid points: at the zero of its slope, taken as linear there."""
    k = y.argmin()
    if k in (0, len(y) - 1):
        return x[k]
    x, y = x[k - 1 : k + 2], y[k - 1 : k + 2]
    return np.interp(0, np.diff(y) / np.diff(x), (x[1:] + x[:-1]) / 2)


def plot_density(
    law: DeterministicEquivalent, eigenvalues: Any = None, *, bins: Any = None, ax: Axes | None = None
) -> Axes:
    """The density of a law with its atoms and spikes, over a histogram of eigenvalues.

    Eigenvalues on an atom are left out of the histogram, which then has the mass of the density.

    Args:
        eigenvalues: A 1-D array, such as `np.linalg.eigvalsh(law.sample(1000, rng=0))`.
        bins: As in `numpy.histogram`.
    """
    arguments.instance("law", law, DeterministicEquivalent)
    support, atoms, spikes = law.support(), law.atoms(), law.spikes()
    values = np.zeros(0) if eigenvalues is None else _floats(arguments.array("eigenvalues", eigenvalues))
    if values.ndim != 1:
        raise ValueError(f"eigenvalues must be a 1-D array, not of shape {values.shape}")
    ax, top = _axes(ax), 0.0
    free = values
    for place, _ in atoms:
        free = free[abs(free - place) > abs(values).max(initial=0) * len(values) * FLOAT64.eps]
    if free.size:
        counts, edges = np.histogram(free, _bins(support, free) if bins is None else bins)
        heights, label = counts / (len(values) * np.diff(edges)), f"{len(values)} eigenvalues"
        ax.stairs(heights, edges, fill=True, color=BLUE, alpha=0.3, linewidth=0, label=label)
        top = heights.max()
    # Points crowd towards the edges, where the density rises as a square root or is infinite.
    share = np.sin(np.linspace(0, np.pi / 2, 50 + 250 // max(len(support), 1))[1:-1]) ** 2
    for index, (lo, hi) in enumerate(support):
        x = lo + (hi - lo) * share
        y = law.pdf(x, rtol=1e-6)
        ends = [y[0] if y[0] > y[1] else 0, y[-1] if y[-1] > y[-2] else 0]
        ax.plot([lo, *x, hi], [ends[0], *y, ends[1]], color=BLUE, label=None if index else "density")
        top = max(top, min(y.max(), 1.5 * y[(share > 0.02) & (share < 0.98)].max()))  # A pole is cut off.
    for index, (place, mass) in enumerate(atoms):
        _arrow(ax, place, f"{mass:.3g}", None if index else "atom")
    if spikes:
        ax.plot(spikes, np.zeros_like(spikes), "D", color=GREEN, ms=5, clip_on=False, zorder=3, label="spike")
    ax.set_ylim(0, (1.2 if atoms else 1.08) * top or 1)
    return _finish(ax, "eigenvalue", "density")


def _arrow(ax: Axes, x: float, mass: str, label: str | None) -> None:
    """An atom has no height on the axis of a density, so its mass is written."""
    across, box = ax.get_xaxis_transform(), {"color": "white", "pad": 1}
    ax.plot([x, x], [0, 0.88], "-^", markevery=[1], color=RED, transform=across, label=label)
    ax.annotate(mass, (x, 0.88), (0, 6), across, "offset points", ha="center", bbox=box, c=RED, size="small")


def _bins(support: list[tuple[float, float]], values: Any) -> Any:
    """Equal bins, as many to the support as the eigenvalues can fill, starting at its lower edge."""
    start, count = support[0][0] if support else values.min(), min(80, round(1.5 * len(values) ** 0.5))
    width = (sum(hi - lo for lo, hi in support) or np.ptp(values) or 1) / count
    width = max(width, np.ptp(values) / 2000)
    first, last = np.floor((np.array([values.min(), values.max()]) - start) / width)
    return start + width * np.arange(first, last + 2)


def plot_contour(
    f: Callable[[Any], Any],
    law: DeterministicEquivalent,
    *,
    over: Any = None,
    path: Path | None = None,
    rtol: Real = None,
    resolution: int = 120,
    ax: Axes | None = None,
) -> Axes:
    """The contour and nodes that `functional` chooses in float64, round the spectrum and over |f(z)·m(z)|.

    Args:
        over: As in `functional`, like `path` and `rtol`.
        resolution: The integrand is sampled on a square grid with so many points a side.
    """
    arguments.instance("law", law, DeterministicEquivalent)
    if path is not None:
        arguments.instance("path", path, Path)
    resolution = arguments.integer("resolution", resolution, least=4, most=2000)
    goal = Settings.of(rtol, 0, None).goal()
    with FLOAT64.active():
        integrand, measure = integrand_of(f, over)(FLOAT64), law.measure(FLOAT64)
        try:
            fits = fitted(integrand, measure, Tolerance(min(goal.digits + 2, FLOAT64.digits)), path)
        except Breakdown as breakdown:
            raise AccuracyError(f"There is no contour to draw in float64. {breakdown}") from None
        if not fits:
            raise ValueError("over holds no part of the spectrum, so there is no contour to draw")
        if np.ndim(fits[0].values[0]) > 1:
            raise ValueError("f must return one value for each node")
        nodes = np.concatenate([z for fit in fits for z in (fit.z, fit.z.conj())[: 1 + fit.mirrored]])
        loops = [piece.trace(np.linspace(0, 1, 600))[0] for fit in fits for piece in fit.path.pieces(FLOAT64)]
        extent = np.concatenate(loops)
        margin = 0.12 * np.ptp(extent.real)
        x = np.linspace(extent.real.min() - margin, extent.real.max() + margin, resolution)
        # An even number of rows misses the axis, where the cuts and poles are.
        y = np.linspace(-1.5, 1.5, resolution // 2 * 2) * abs(extent.imag).max()
        grid = x + 1j * y[:, None]
        m = abs(law.stieltjes(grid[len(y) // 2 :], rtol=1e-4))
        size = np.log10(abs(integrand.values(grid.ravel())[0]).reshape(grid.shape) * np.vstack([m[::-1], m]))
        peak = FLOAT64.log10(abs(integrand.values(nodes)[0] * law.stieltjes(nodes, rtol=1e-4)).max())
        parts = _floats(measure.parts())

    ax = _axes(ax)
    # Poles, zeros and fast growth must not take up the whole range of colours.
    size = np.clip(size, peak - 20, peak + 10)
    lo, hi = np.nanpercentile(size, [1, 99.5])
    levels = MaxNLocator(14).tick_values(lo - 1e-3, hi + 1e-3)
    shades = ax.contourf(x, y, size, levels, cmap=_PALE, extend="both")
    ax.figure.colorbar(shades, ax=ax, label=r"$\log_{10} |f(z)\,m(z)|$", pad=0.02)
    for loop in loops:
        ax.plot(loop.real, loop.imag, color="black", linewidth=0.7)
    ax.plot(nodes.real, nodes.imag, "o", color="black", markersize=2.5, label=f"{len(nodes)} nodes")
    bands, atoms = parts[parts[:, 0] < parts[:, 1]], parts[parts[:, 0] == parts[:, 1], 0]
    if bands.size:
        ax.hlines([0] * len(bands), *bands.T, color=RED, linewidth=3, label="bulk")
    if atoms.size:
        ax.plot(atoms, 0 * atoms, "x", color=RED, markersize=5, markeredgewidth=1.5, label="atoms")
    ax.set(xlim=x[[0, -1]], ylim=y[[0, -1]], xlabel=r"$\mathrm{Re}\,z$", ylabel=r"$\mathrm{Im}\,z$")
    ax.legend(fontsize="small", loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
    return ax
