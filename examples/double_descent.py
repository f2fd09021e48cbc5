"""Does early stopping remove the peak of double descent?

Trained to the end, a linear classifier is no better than a coin at p = n, and improves on either side. At any
finite time its error is a smooth function of c = p/n, and at the best time it has no peak at all. Run with a
file name to save the picture.
"""

import sys

import numpy as np

from stieltjes.learning import Isotropic, best_stop, predict, simulate
from stieltjes.plots import plot_sweep

SNR, SIGMA2 = 5, 0.1
TIMES = [10, 100, np.inf]


def main(picture=None, n=300, runs=30, points=40):
    c = np.union1d(np.geomspace(0.1, 10, 2 * points + 1).round(3), [0.98, 1.02])
    problems = [Isotropic(x, SNR, SIGMA2) for x in c]
    stops = [best_stop(problem, rtol=1e-6) for problem in problems]
    errors = np.array(
        [[*predict(x, TIMES).test_error, s.test_error] for x, s in zip(problems, stops, strict=True)]
    )
    *_, end, best = errors[c == 1][0]
    print(f"At c = 1 the error is {end:.3f} in the end, and {best:.3f} at best.")

    trained = {}
    for i in range(2, len(c), 6):
        curve = simulate(problems[i], [*TIMES, stops[i].time], runs=runs, rng=0, p=round(c[i] * n))
        trained[c[i]] = curve.test_error

    if picture:
        ax = plot_sweep(c, dict(zip(TIMES, errors.T, strict=False)), best=errors[:, 3])
        for line, simulated in zip(list(ax.lines), np.transpose([*trained.values()]), strict=True):
            ax.plot(list(trained), simulated, "o", color=line.get_color(), markersize=3)
        ax.plot([], [], "o", color="grey", markersize=3, label="simulated")
        ax.legend(frameon=False, fontsize="small")
        ax.figure.savefig(picture, dpi=200)
    return dict(zip(c, errors, strict=True)), trained


if __name__ == "__main__":
    main(*sys.argv[1:2])
