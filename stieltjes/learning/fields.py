"""The fields of a curve from the moments of the scores, with their errors carried along."""

from typing import NamedTuple, TypeAlias

import numpy as np

from contour.arithmetic import Arithmetic, Array, Scalar


class Field(NamedTuple):
    """Working numbers, with time on the last axis and any classes on the first."""

    value: Array
    error: Array
    scale: Array = 0
    """Values smaller than this are held to `rtol` times it."""


Fields: TypeAlias = dict[str, Field]


def nonnegative(field: Field, ar: Arithmetic) -> Field:
    """A variance or a loss, which rounding may have left on either side of 0."""
    return field._replace(value=np.maximum(ar.mid(field.value), ar.number(0)))


def gaussian_tail(margin: Field, variance: Field, ar: Arithmetic) -> Field:
    """The chance that a normal score with this mean and variance is negative: ½ if both are 0."""
    zero, tiny, size = ar.number(0), ar.tiny, ar.abs(margin.value)
    # Bounds, not derivatives, since the variance may be smaller than its error.
    least = np.maximum(ar.mid(size - margin.error), zero) / np.sqrt(variance.value + variance.error + tiny)
    most = (size + margin.error) / np.sqrt(np.maximum(ar.mid(variance.value - variance.error), tiny))
    far = np.sqrt(ar.number(5 * ar.bits))
    error = np.exp(np.minimum(least, far) ** 2 / -2) * np.minimum(
        (most - least) * 0.4 + 4 * ar.eps, ar.number(1)
    )
    ratio = np.clip(
        ar.mid(margin.value / np.sqrt(2 * variance.value + tiny)), ar.number(-1e9), ar.number(1e9)
    )
    return Field(ar.erfc(ratio) / 2, error, 1)


def classification(
    moments: Fields, labels: Array, shares: Array, threshold: Scalar, ar: Arithmetic
) -> Fields:
    """Every field, from the test and train means and variances of each class. A variance may be infinite."""
    fields, side = dict(moments), np.where(labels < 0, -1, 1)[:, None]
    for stage in ("test", "train"):
        mean, variance = moments[f"{stage}_mean"], moments[f"{stage}_variance"]
        bounded = ar.finite(variance.value).all(axis=0)
        if not bounded.all():
            variance = variance._replace(value=np.where(bounded, variance.value, ar.number(0)))
        tail = gaussian_tail(Field((mean.value - threshold) * side, mean.error), variance, ar)
        bias = mean.value - labels[:, None]
        loss = Field(
            shares @ (bias * bias + variance.value),
            shares @ ((2 * ar.abs(bias) + mean.error) * mean.error + variance.error),
            shares @ labels**2 if stage == "train" or np.any(mean.scale) else 0,
        )
        if not bounded.all():
            tail.value[:, ~bounded], loss.value[~bounded] = ar.number(0.5), ar.number(np.inf)
            tail.error[:, ~bounded] = loss.error[~bounded] = ar.number(0)
        fields[f"{stage}_mse"], fields[f"{stage}_error"] = (
            loss,
            Field(shares @ tail.value, shares @ tail.error, 1),
        )
        if stage == "test":
            fields["test_error_by_class"] = tail
    return fields
