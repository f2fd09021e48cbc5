"""The fields of a curve from the moments of the scores, with their errors carried along."""

from typing import NamedTuple, TypeAlias

import numpy as np

from contour.numerics.arithmetic import Arithmetic, Array, Scalar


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
    size, twice, doubt = ar.abs(margin.value), 2 * variance.value + ar.tiny, 2 * variance.error + ar.tiny
    # Bounds, not derivatives, since the variance may be smaller than its error, or may have underflowed.
    least = np.maximum(ar.mid(size - margin.error), ar.number(0)) / np.sqrt(twice + doubt)
    most = (size + margin.error) / (
        np.sqrt(np.maximum(ar.mid(twice - doubt), ar.number(0))) + ar.tiny * ar.eps
    )
    deepest = min(-np.log(ar.tiny) - 50, ar.number(1e16))  # An exp that underflows is ten times slower.
    height = np.exp(-np.minimum(ar.mid(least * least), deepest))
    error = height * np.minimum(ar.mid((most - least) * 0.6 + 4 * ar.eps), ar.number(1))
    far = ar.number(1e9)
    tail = ar.erfc(np.maximum(np.minimum(ar.mid(margin.value / np.sqrt(twice)), far), -far)) / 2
    return Field(tail, error + tail * (2 * ar.eps), 1)


def sides(labels: Array, threshold: Scalar) -> Array:
    """On which side of the threshold each class belongs: ±1. One beyond all the labels leaves their signs."""
    top = max(each := labels.tolist())
    if min(each) < threshold < top:
        return np.array([-1 if y < threshold else 1 for y in each])
    return np.array([-1 if y < 0 or threshold == y < top else 1 for y in each])


def classification(
    moments: Fields, labels: Array, shares: Array, threshold: Scalar, ar: Arithmetic
) -> Fields:
    """Every field, from the test and train means and variances of each class. A variance may be infinite."""
    mean, variance = (
        Field(np.array([test.value, train.value]), np.array([test.error, train.error]))
        for test, train in [(moments[f"test_{x}"], moments[f"train_{x}"]) for x in ("mean", "variance")]
    )
    unbounded = ~ar.finite(variance.value).all(axis=1)
    if diverges := unbounded.any():
        variance = variance._replace(value=np.where(unbounded[:, None], ar.number(0), variance.value))
    side, bias = sides(labels, threshold)[:, None], ar.abs(mean.value - labels[:, None])
    tail = gaussian_tail(Field((mean.value - threshold) * side, mean.error), variance, ar)
    loss = shares @ (bias * bias + variance.value)
    doubt = shares @ ((2 * bias + mean.error) * mean.error + variance.error) + loss * (4 * ar.eps)
    if diverges:
        loss[unbounded], tail.value.swapaxes(1, 2)[unbounded] = ar.number(np.inf), ar.number(0.5)
        doubt[unbounded] = tail.error.swapaxes(1, 2)[unbounded] = ar.number(0)
    rate, rate_doubt, scale = shares @ tail.value, shares @ tail.error, shares @ labels**2
    return moments | {
        "test_mse": Field(loss[0], doubt[0], scale if moments["test_mean"].scale else 0),
        "test_error": Field(rate[0], rate_doubt[0], 1),
        "test_error_by_class": Field(tail.value[0], tail.error[0], 1),
        "train_mse": Field(loss[1], doubt[1], scale),
        "train_error": Field(rate[1], rate_doubt[1], 1),
    }


def mirrored_classification(moments: Fields, threshold: Scalar, ar: Arithmetic) -> Fields:
    """The same for two equal classes labelled −1 and +1 that mirror each other, from the one row of +1."""
    signs = ar.number([-1, 1])

    def both(fields: Fields) -> Fields:
        return {
            name: Field(signs[:, None] * x if name.endswith("mean") else x.repeat(2, axis=0), *rest)
            if x.ndim == 2
            else Field(x, *rest)
            for name, (x, *rest) in fields.items()
        }

    if threshold != 0:
        return classification(both(moments), signs, abs(signs) / 2, threshold, ar)
    return both(classification(moments, signs[1:], signs[1:], threshold, ar))
