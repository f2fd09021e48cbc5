"""Are a hundred samples for each dimension enough to estimate a covariance?

The true covariance is I, yet the eigenvalues of the estimate spread over a width of 4·√(p/n) = 0.4, with the
density of Marčenko and Pastur. Run with a file name to save the picture.
"""

import sys

import numpy as np

from stieltjes import MarchenkoPastur
from stieltjes.plots import plot_density


def main(picture=None, p=500, n=50_000):
    X = np.random.default_rng(0).standard_normal((n, p))
    eigenvalues, law = np.linalg.eigvalsh(X.T @ X / n), MarchenkoPastur(p / n)
    ((lo, hi),) = law.support()
    print(
        f"Predicted from {lo:.3f} to {hi:.3f}, and found from {eigenvalues[0]:.3f} to {eigenvalues[-1]:.3f}."
    )
    if picture:
        plot_density(law, eigenvalues).figure.savefig(picture, dpi=200)
    return law, eigenvalues


if __name__ == "__main__":
    main(*sys.argv[1:2])
