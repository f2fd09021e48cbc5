"""The fields of one trained model, measured on its scores."""

import numpy as np

from contour.numerics.arithmetic import Array
from stieltjes.learning.fields import sides


def score_classes(
    test_mean: Array, test_variance: Array, scores: Array, classes: Array, labels: Array, threshold: float
) -> dict[str, Array]:
    """The fields of a classifier whose test scores are normal.

    Args:
        test_mean: Of shape (times, classes), like `test_variance`.
        scores: Those of the training samples, of shape (times, samples).
        classes: The class of each training sample, as an index into `labels`.
    """
    from scipy.special import ndtr

    side, shares = sides(labels, threshold), np.bincount(classes) / len(classes)
    margin = side * (test_mean - threshold)
    with np.errstate(divide="ignore", invalid="ignore"):
        wrong = ndtr(np.where(margin == 0, 0, -margin / np.sqrt(test_variance)))
    by_class = [scores[:, classes == a] for a in range(len(labels))]
    return {
        "test_mean": test_mean,
        "test_variance": test_variance,
        "test_error_by_class": wrong,
        "test_error": wrong @ shares,
        "test_mse": ((test_mean - labels) ** 2 + test_variance) @ shares,
        "train_mean": np.stack([part.mean(axis=1) for part in by_class], axis=1),
        "train_variance": np.stack([part.var(axis=1) for part in by_class], axis=1),
        "train_error": np.heaviside(side[classes] * (threshold - scores), 0.5).mean(axis=1),
        "train_mse": ((scores - labels[classes]) ** 2).mean(axis=1),
    }
