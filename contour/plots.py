"""The picture of a study. Nothing else in this package imports Matplotlib."""

import math
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.lines import Line2D

from contour.studies import Study, Trial

_MARKERS = "osD^v<>"  # The series can be told apart without colour.
_ESTIMATED: dict[str, Any] = {"linestyle": ":", "linewidth": 1.1}
_PREDICTED: dict[str, Any] = {"linestyle": "--", "linewidth": 0.9}


def convergence(study: Study, ax: Any = None) -> Any:
    """True and estimated errors against nodes, with the slope that the nearest singularity predicts."""
    if ax is None:
        _, ax = plt.subplots(figsize=(6.4, 4.2), layout="constrained")
    paths, handles = list(study.references), []
    for index, series in enumerate(study.series()):
        path, digits, nodes = series[0].path, series[0].digits, [trial.nodes for trial in series]
        name = type(path).__name__ if len(paths) == 1 else f"{paths.index(path) + 1}: {type(path).__name__}"
        (line,) = ax.plot(
            nodes,
            [_drawable(trial.error) for trial in series],
            marker=_MARKERS[index % len(_MARKERS)],
            markersize=4,
            linewidth=1.4,
            label=f"{name}, {f'{digits} digits' if digits else 'float64'}",
        )
        ax.plot(nodes, [_drawable(trial.estimate) for trial in series], color=line.get_color(), **_ESTIMATED)
        ax.plot(*_prediction(series), color="black", zorder=3, **_PREDICTED)
        handles.append(line)
    handles += [
        Line2D([], [], color="grey", label="estimated error", **_ESTIMATED),
        Line2D([], [], color="black", label="predicted slope", **_PREDICTED),
    ]
    ax.set(yscale="log", xlabel="nodes", ylabel="absolute error")
    ax.set_xlim(left=0)
    ax.grid(alpha=0.25, linewidth=0.5)
    ax.legend(handles=handles, fontsize="small", frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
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
