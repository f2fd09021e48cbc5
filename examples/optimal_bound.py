"""How close can early stopping come to the best error that gradient descent allows?

With s = ‖μ‖², the Cauchy–Schwarz inequality gives E/√V ≤ s/√(s + c) at every time. Training approaches that
bound only from a small start, and then very early. Run with a file name to save the picture.
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtr

from stieltjes.learning import Isotropic, predict, simulate

C, SNR = 0.5, 4


def main(picture=None, p=256, runs=50):
    bound, t, curves = ndtr(-SNR / np.sqrt(SNR + C)), np.geomspace(1e-3, 100, 61), {}
    for sigma2 in (1, 0.1, 0.01, 1e-4):
        problem = Isotropic(C, SNR, sigma2)
        curves[sigma2] = predict(problem, t), simulate(problem, t[::4], runs=runs, rng=0, p=p)
        print(f"σ² = {sigma2:<6} least error {curves[sigma2][0].test_error.min():.4f}, bound {bound:.4f}")

    if picture:
        ax = Figure(figsize=(5.6, 3.6), layout="constrained").add_subplot()
        for sigma2, (predicted, trained) in curves.items():
            (line,) = ax.semilogx(t, predicted.test_error, label=rf"$\sigma^2$ = {sigma2:g}")
            ax.plot(trained.t, trained.test_error, "o", color=line.get_color(), markersize=3)
        ax.plot([], [], "o", color="grey", markersize=3, label="simulated")
        ax.axhline(bound, color="black", linestyle=":", label="bound")
        ax.set(xlabel="training time $t$", ylabel="test error rate", ylim=(0, None))
        ax.legend(frameon=False, fontsize="small")
        ax.figure.savefig(picture, dpi=200)
    return bound, curves


if __name__ == "__main__":
    main(*sys.argv[1:2])
