"""When does gradient descent start to overfit two classes N(±μ, I)?

The training error falls for as long as training lasts. The test error falls while the random start is
forgotten, and rises again as the noise is learnt. Run with a file name to save the picture.
"""

import sys

import numpy as np

from stieltjes.learning import GradientFlow, Isotropic, best_stop, predict, simulate
from stieltjes.plots import plot_curve


def main(picture=None, p=256, runs=100):
    problem, flow, t = Isotropic(c=0.5, snr=4, sigma2=0.1), GradientFlow(0.01), np.geomspace(0.3, 1e4, 60)
    predicted, trained = predict(problem, t, flow), simulate(problem, t, flow, runs=runs, rng=0, p=p)
    stop = best_stop(problem, flow)
    print(stop)
    if picture:
        plot_curve(predicted, trained, stop).figure.savefig(picture, dpi=200)
    return predicted, trained, stop


if __name__ == "__main__":
    main(*sys.argv[1:2])
