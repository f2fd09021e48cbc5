"""Learning curves, predicted or simulated."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from contour.numerics.result import KeepsDigits
from contour.tables import as_html, as_text
from stieltjes.tables import Column, cells, flat

HEADLINE = ("t", "train_error", "test_error", "train_mse", "test_mse")
"""The columns that a printed curve shows, where it has them."""
_ROWS = 21


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Curve(KeepsDigits):
    """Errors against training time. Fields that have no meaning for the problem are None.

    It prints as a table of trustworthy digits: up to six in float64, and all of them at higher precision.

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

    def columns(self) -> list[Column]:
        """Every field with its errors. One that has classes is split into NAME_0, NAME_1 and so on."""
        columns = []
        for name in dict.fromkeys([*HEADLINE, *(f.name for f in fields(self))]):
            values = getattr(self, name)
            parts = values, self.numerical_error.get(name), self.standard_error.get(name)
            if np.ndim(values) == 1:
                columns.append(Column(name, *parts))
            elif np.ndim(values) == 2:
                for k in range(values.shape[1]):
                    columns.append(Column(f"{name}_{k}", *(x if x is None else x[:, k] for x in parts)))
        return columns

    def to_frame(self, errors: bool = False) -> Any:
        """A pandas DataFrame with a row for each time, and every digit kept.

        Args:
            errors: Follow each column with NAME_numerical_error, or NAME_standard_error for a simulation.

        >>> from stieltjes.learning import Isotropic, predict
        >>> predict(Isotropic(c=0.5, snr=4), [1, 10]).to_frame().loc[:, "t":"test_error"].round(4)
              t  train_error  test_error
        0   1.0       0.0046      0.0375
        1  10.0       0.0014      0.0802
        """
        import pandas

        return pandas.DataFrame(flat(self.columns(), errors))

    def _table(self) -> tuple[list[list[str]], str]:
        count, kind = len(self.t), "Simulated" if self.standard_error else "Predicted"
        caption = f"{kind} curve at {count} time{'s' * (count != 1)}"
        table = cells([column for column in self.columns() if column.name in HEADLINE], most=_ROWS)
        return table, f"{caption}, of which {_ROWS} are shown" if count > _ROWS else caption

    def __repr__(self) -> str:
        table, caption = self._table()
        return f"{caption}\n{as_text(table)}"

    def _repr_html_(self) -> str:
        return as_html(*self._table())
