"""The picture of a study. Nothing else in this package imports Matplotlib."""

import math
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator, MaxNLocator

from contour.studies.trials import Study, Trial

_MARKERS = "osD^v<>"  # The series can be told apart without colour.
_ESTIMATED: dict[str, Any] = {"linestyle": ":", "linewidth": 1.1}
_PREDICTED: dict[str, Any] = {"linestyle": "--", "linewidth": 0.9, "color": "black", "zorder": 3}


def convergence(study: Study, ax: Any = None) -> Any:
    """True and estimated errors against nodes, with the slope that the nearest singularity predicts."""
    if ax is None:
        _, ax = plt.subplots(figsize=(5.5, 4.8), layout="constrained")
    everything = study.series()
    handles: list[Line2D] = []
    for index, path in enumerate(study.references):
        name = type(path).__name__ + (f" (path {index + 1})" if len(study.references) > 1 else "")
        group = [series for series in everything if series[0].path == path]
        for rank, series in enumerate(group):
            nodes, digits = [trial.nodes for trial in series], series[0].digits
            # Precisions coincide until rounding parts them, so their markers are hollow and nest.
            (line,) = ax.plot(
                nodes,
                [_drawable(trial.error) for trial in series],
                marker=_MARKERS[len(handles) % len(_MARKERS)],
                markersize=3.5 + 4 * (len(group) - 1 - rank) / max(len(group) - 1, 1),
                markerfacecolor="none",
                linewidth=1.2,
                label=f"{name}, {f'{digits} digits' if digits else 'float64'}",
            )
            ax.plot(nodes, [_drawable(t.estimate) for t in series], color=line.get_color(), **_ESTIMATED)
            handles.append(line)
        ax.plot(*_prediction(max(group, key=lambda series: series[0].digits or 16)), **_PREDICTED)
    handles += [
        Line2D([], [], color="grey", label="estimated error", **_ESTIMATED),
        Line2D([], [], label="predicted slope", **_PREDICTED),
    ]
    ax.set(yscale="log", xlabel="nodes", ylabel="absolute error")
    ax.set_xlim(left=0)
    decades = MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]).tick_values(*np.log10(ax.get_ylim()))
    ax.yaxis.set_major_locator(FixedLocator([10.0**k for k in decades if abs(k) < 308]))
    ax.grid(alpha=0.25, linewidth=0.5)
    ax.legend(
        handles=handles, fontsize="small", frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1)
    )
    return ax


def _drawable(error: Any) -> float:
    return float(error) if 0 < float(error) < math.inf else math.nan


def _prediction(series: list[Trial]) -> tuple[Any, Any]:
    """A line of the predicted slope through the last trial above rounding, within the range of the errors."""
    converging = [trial for trial in series if trial.observed_rate > 0 and _drawable(trial.error) > 0]
    if not converging or not 0 < series[0].predicted_rate < math.inf:
        return [], []
    last, errors = converging[-1], np.log10([_drawable(trial.error) for trial in series])
    nodes = np.linspace(series[0].nodes, series[-1].nodes, 400)
    line = math.log10(last.error) - last.predicted_rate * (nodes - last.nodes)
    shown = (np.nanmin(errors) <= line) & (line <= np.nanmax(errors))
    return nodes[shown], 10 ** line[shown]
