"""Learning curves, predicted or simulated."""

from dataclasses import dataclass, field
from typing import Any

from contour.result import KeepsDigits


@dataclass(frozen=True, eq=False, kw_only=True)
class Curve(KeepsDigits):
    """Errors against training time. Fields that have no meaning for the problem are None.

    Attributes:
        test_error: The share of wrong decisions, weighted by class shares. So is `train_error`.
        test_error_by_class: Of shape (times, classes), like the means and variances of the scores.
        numerical_error: For a prediction, maps the name of each field to estimates of its error.
        standard_error: For a simulation, maps the name of each field to the standard error of its mean.
    """

    t: Any
    test_mse: Any
    train_mse: Any
    test_error: Any = None
    train_error: Any = None
    test_error_by_class: Any = None
    test_mean: Any = None
    test_variance: Any = None
    train_mean: Any = None
    train_variance: Any = None
    numerical_error: dict[str, Any] = field(default_factory=dict)
    standard_error: dict[str, Any] = field(default_factory=dict)
