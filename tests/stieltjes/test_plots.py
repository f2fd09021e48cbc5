"""What each picture draws is read back from its axes, and compared with what it should show."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import stieltjes
from contour import AccuracyError, Circle
from stieltjes import MarchenkoPastur, functional
from stieltjes.learning import Isotropic, best_stop, predict, simulate
from stieltjes.plots import plot_contour, plot_curve, plot_density, plot_double_descent, plot_sweep

PROBLEM = Isotropic(c=0.5, snr=4, sigma2=0.1)


@pytest.fixture
def ax():
    axes = Figure(dpi=40).add_subplot()
    yield axes
    axes.figure.draw_without_rendering()  # Bad labels and limits fail only now.


def line(ax, label):
    (found,) = (line for line in ax.lines if label in line.get_label())
    return found.get_xydata().T


@pytest.mark.parametrize("digits", [None, 20])
def test_a_curve_is_drawn_in_order_with_its_band_and_best_stop(ax, digits):
    t, stop = [10, 0, 0.1, np.inf, 1], best_stop(PROBLEM)
    curve, runs = predict(PROBLEM, t, digits=digits), simulate(PROBLEM, t, runs=3, rng=0, p=20)
    assert plot_curve(curve, runs, stop, ax=ax) is ax
    assert line(ax, "test").tolist() == [[0.1, 1, 10], list(curve.test_error[[2, 4, 0]].astype(float))]
    assert line(ax, "best stop").tolist() == [[stop.time], [stop.test_error]]
    top = ax.collections[0].get_paths()[0].vertices[:, 1].max()
    assert top == runs.test_error[2] + 2 * runs.standard_error["test_error"][2]


def test_a_best_stop_in_the_limit_is_a_level(ax):
    problem = Isotropic(c=0.5, snr=4)
    plot_curve(predict(problem, [1, 2]), stop=best_stop(problem), ax=ax)
    assert line(ax, "0^+")[1] == pytest.approx(0.0296732, abs=1e-7)  # The Gaussian tail of s/√(s + c).


@pytest.mark.parametrize("c", [0.3, 1, 4])
def test_histogram_and_density_both_have_the_mass_of_the_bulk(ax, c):
    law = MarchenkoPastur(c)
    plot_density(law, np.linalg.eigvalsh(law.sample(200, rng=0)), ax=ax)
    heights, edges, _ = ax.patches[0].get_data()
    x, y = line(ax, "density")
    assert heights @ np.diff(edges) == pytest.approx(min(1, 1 / c))
    assert np.trapezoid(y, x) == pytest.approx(min(1, 1 / c), rel=5e-3)
    assert [text.get_text() for text in ax.texts] == ["0.75"] * (c > 1)
    assert ax.get_ylim()[1] < 5  # The pole at c = 1 does not flatten the rest.


def test_a_spike_is_marked(ax):
    mean = 2 * np.eye(1, 40)
    plot_density(stieltjes.Mixture([1], [80], means=mean), ax=ax)
    assert line(ax, "spike")[0] == pytest.approx([1 + 0.5 + 4 + 0.5 / 4])  # 1 + c + s + c/s


def test_the_nodes_drawn_are_those_of_the_functional(ax):
    law = MarchenkoPastur(0.5)
    found = functional(np.log, law, method="contour")
    x, y = line(plot_contour(np.log, law, ax=ax), "nodes")
    nodes, _ = found.path.rule(2 * found.evaluations)  # Only the upper half is evaluated.
    assert len(x) == len(nodes)
    assert abs(x + 1j * y - nodes[:, None]).min(axis=1).max() < 1e-12


def test_a_path_of_ones_own_is_drawn_and_a_missing_one_is_reported(ax):
    x, y = line(plot_contour(np.exp, MarchenkoPastur(2), path=Circle(3, 4), ax=ax), "nodes")
    assert np.hypot(x - 3, y) == pytest.approx(4)
    with pytest.raises(AccuracyError):
        plot_contour(lambda z: abs(z - 1), MarchenkoPastur(1), ax=ax)


def test_the_map_peaks_at_one_and_traces_the_best_stop(ax):
    c, t = [0.5, 1, 2], np.geomspace(0.1, 1000, 40)
    plot_double_descent(lambda c: Isotropic(c, 4, 0.1), c, t, ax=ax)
    assert ax.collections[0].get_array()[-1].argmax() == 1
    assert line(ax, "best")[1] == pytest.approx([best_stop(Isotropic(x, 4, 0.1)).time for x in c], rel=0.02)


@pytest.mark.parametrize(("x", "scale"), [([3, 1, 2], "linear"), ([100, 1, 10], "log")])
def test_a_sweep_is_sorted_on_the_scale_of_its_points(ax, x, scale):
    plot_sweep(x, {np.inf: [0.3, 0.1, 0.2]}, ax=ax)
    assert (ax.get_xscale(), list(line(ax, "infty")[1])) == (scale, [0.1, 0.2, 0.3])


def test_bad_arguments_are_named(ax):
    with pytest.raises(ValueError, match="metric"):
        plot_curve(predict(PROBLEM, 1), metric="loss", ax=ax)
    with pytest.raises(ValueError, match="simulated"):
        plot_curve(predict(PROBLEM, 1), predict(PROBLEM, 1), ax=ax)
    with pytest.raises(ValueError, match="eigenvalues"):
        plot_density(MarchenkoPastur(1), np.eye(2), ax=ax)
    with pytest.raises(ValueError, match="errors"):
        plot_sweep([1, 2], {1: [0.1, 0.2, 0.3]}, ax=ax)
