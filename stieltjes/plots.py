"""Pictures of learning curves, spectra and contours.

Each function draws on `ax`, or on a new figure, and returns the axes. Fonts and sizes are left to
matplotlib's settings, so that a picture takes on the style of the paper it goes into.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from contour import arguments
from stieltjes.learning import Curve, Optimizer, Stop, predict
from stieltjes.learning.prediction import FLOW
from stieltjes.learning.problem import Problem
from stieltjes.progress import progress

SIZE = (5.6, 3.6)
"""Inches, for a new figure."""
BLUE, RED, GREEN, GREY = "#0072B2", "#D55E00", "#009E73", "#666666"  # Okabe and Ito's, for any colour vision.

_METRICS = {"error": "error rate", "mse": "mean squared error"}
_PARAMETERS = {"c": "$c = p/n$", "snr": r"signal-to-noise ratio $\|\mu\|^2$"}
_TIME = "training time $t$"


def _axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=SIZE, layout="constrained")
    arguments.instance("ax", ax, Axes)
    return ax


def _finish(ax: Axes, xlabel: str, ylabel: str, **legend: Any) -> Axes:
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False, fontsize="small", **legend)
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
    metric, (t, rows) = _metric(curve, metric), _on_log_axis(curve)
    ax = _axes(ax)
    for stage, color, style in (("test", RED, "-"), ("train", BLUE, "--")):
        name = f"{stage}_{metric}"
        ax.plot(
            t,
            _floats(getattr(curve, name))[rows],
            style,
            color=color,
            label=stage.replace("train", "training"),
        )
        if simulated is not None:
            at, index = _on_log_axis(simulated)
            mean, spread = getattr(simulated, name)[index], 2 * simulated.standard_error[name][index]
            ax.plot(at, mean, color=color, linewidth=0.6, alpha=0.6)
            ax.fill_between(at, mean - spread, mean + spread, color=color, alpha=0.22, linewidth=0)
    if simulated is not None:
        ax.fill_between([], [], color=GREY, alpha=0.3, linewidth=0, label="simulated, ±2 standard errors")
    if stop is not None:
        time, least = float(stop.time), float(getattr(stop, f"test_{metric}"))
        if t[0] <= time <= t[-1]:
            ax.plot(
                time,
                least,
                "o",
                color="black",
                markersize=5,
                label=f"best stop: {least:.3g} at $t$ = {time:.4g}",
            )
        else:
            when = {"0+": r"as $t \to 0^+$", "inf": r"as $t \to \infty$"}.get(
                stop.limit or "", f"at $t$ = {time:.4g}"
            )
            ax.axhline(
                least, color="black", linestyle=":", linewidth=1, label=f"best stop: {least:.3g} {when}"
            )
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
    from matplotlib.colors import LogNorm

    c, t = (np.unique(_floats(arguments.array(name, x))) for name, x in (("c", c), ("t", t)))
    if min(len(c), len(t)) < 2 or t[0] <= 0:
        raise ValueError("c and t must each hold at least two values, all positive")
    curves = [predict(problem(x), t, optimizer, rtol=1e-6) for x in progress(c, description="Mapping")]
    metric = _metric(curves[0], metric)
    error = np.transpose([getattr(curve, f"test_{metric}") for curve in curves])
    ax = _axes(ax)
    norm = LogNorm(max(error.min(), error.max() * 1e-6), error.max(), clip=True)
    mesh = ax.pcolormesh(c, t, error, norm=norm, cmap="magma", shading="gouraud", rasterized=True)
    ax.contour(
        c, t, error, np.geomspace(norm.vmin, norm.vmax, 10)[1:-1], colors="white", linewidths=0.4, alpha=0.4
    )
    ax.plot(c, t[error.argmin(axis=0)], "--", color="white", label="best stop")
    ax.figure.colorbar(mesh, ax=ax, label=f"test {_METRICS[metric]}", pad=0.02)
    ax.set(xscale=_scale(c), yscale="log", xlabel=_PARAMETERS["c"], ylabel=_TIME)
    ax.legend(
        fontsize="small",
        loc="upper right",
        labelcolor="white",
        facecolor="black",
        edgecolor="none",
        framealpha=0.5,
    )
    return ax
