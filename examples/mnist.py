"""Does the theory hold for handwritten digits, with as many training images as pixels?

On the left each class is whitened, as Liao and Couillet (2018) did, and `Isotropic` predicts the curves from
two numbers, though not the heavy tails that raise the least error. On the right the images are left as they
are. Gaussian classes with their means and covariances then promise far too few errors. `Dataset`, which keeps
the real scores, follows the trainings.

MNIST is the work of Yann LeCun, Corinna Cortes and Christopher Burges.
"""

import argparse

import numpy as np
from matplotlib.figure import Figure

from stieltjes.learning import Dataset, GaussianMixture, GradientFlow, Isotropic, predict, simulate
from stieltjes.plots import plot_curve

SIGMA2, FLOW, TIMES = 0.1, GradientFlow(0.01), np.geomspace(1, 1e4, 40)


def load(path):
    """Images as rows, and their digits, from the arrays X and y of a .npz file or else from OpenML."""
    if path:
        with np.load(path) as data:
            return data["X"], data["y"]
    from sklearn.datasets import fetch_openml

    return fetch_openml("mnist_784", version=1, return_X_y=True, as_frame=False)


def whiten(rows, rng):
    """Rows with the mean 0 and the covariance I. A little noise first gives the blank pixels a variance."""
    noisy = rows + 0.1 * rng.standard_normal(rows.shape)
    left, _, right = np.linalg.svd(noisy - noisy.mean(axis=0), full_matrices=False)
    return left @ right * len(rows) ** 0.5


def main(picture=None, data=None, digits=(1, 7), runs=30):
    X, y = load(data)
    classes = [X[y.astype(int) == digit] / X.max() for digit in digits]
    centre, p = np.vstack(classes).mean(axis=0), X.shape[1]
    classes, counts = [rows - centre for rows in classes], (p // 2, p // 2)
    labels, means = np.repeat([-1, 1], [*map(len, classes)]), [rows.mean(axis=0) for rows in classes]

    mu, rng = (means[1] - means[0]) / 2, np.random.default_rng(0)
    white = np.vstack([whiten(rows, rng) for rows in classes]) + np.outer(labels, mu)
    real = Dataset(np.vstack(classes), labels, counts, sigma2=SIGMA2)
    cases = {
        "whitened": (Isotropic(1, mu @ mu, SIGMA2), Dataset(white, labels, counts, sigma2=SIGMA2)),
        "as they are": (real, real),
    }
    curves = {
        name: (predict(theory, TIMES, FLOW, rtol=1e-4), simulate(pool, TIMES, FLOW, runs=runs, rng=0))
        for name, (theory, pool) in cases.items()
    }
    mixture = GaussianMixture(means, [np.cov(rows.T) for rows in classes], counts, sigma2=SIGMA2)
    gaussian = predict(mixture, TIMES, FLOW, rtol=1e-4)
    for name, (predicted, trained) in curves.items():
        print(f"{name}: least error {predicted.test_error.min():.4f}, trained {trained.test_error.min():.4f}")

    if picture:
        figure = Figure(figsize=(9, 3.6), layout="constrained")
        for ax, (name, pair) in zip(figure.subplots(1, 2), curves.items(), strict=True):
            plot_curve(*pair, ax=ax).set_title(f"{digits[0]} against {digits[1]}, {name}")
        ax.plot(TIMES, gaussian.test_error, ":", color="black", label="test, if Gaussian")
        ax.set(yscale="log", ylim=(2e-4, 0.5))
        ax.legend(frameon=False, fontsize="small")
        figure.savefig(picture, dpi=200)
    return curves, gaussian


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", nargs="?", help="where to save the picture")
    parser.add_argument("--data", help="a .npz file with the images X and digits y, instead of a download")
    parser.add_argument("--digits", type=int, nargs=2, default=(1, 7))
    main(**vars(parser.parse_args()))
