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
    test = _fields("test", test_mean, test_variance, wrong, labels, shares)
    by_class = [scores[:, classes == a] for a in range(len(labels))]
    return test | measured("train", by_class, labels, shares, threshold)


def measured(
    stage: str, scores: list[Array], labels: Array, shares: Array, threshold: float
) -> dict[str, Array]:
    """The fields of one stage, from the scores of each class, of shape (times, samples)."""
    by_class = [
        [s.mean(axis=1), s.var(axis=1), np.heaviside(side * (threshold - s), 0.5).mean(axis=1)]
        for side, s in zip(sides(np.asarray(labels), threshold), scores, strict=True)
    ]
    mean, variance, wrong = np.stack(by_class, axis=-1)
    return _fields(stage, mean, variance, wrong, labels, shares)


def _fields(
    stage: str, mean: Array, variance: Array, wrong: Array, labels: Array, shares: Array
) -> dict[str, Array]:
    fields = {
        f"{stage}_mean": mean,
        f"{stage}_variance": variance,
        f"{stage}_error": wrong @ shares,
        f"{stage}_mse": ((mean - labels) ** 2 + variance) @ shares,
    }
    return fields | {"test_error_by_class": wrong} if stage == "test" else fields
