"""A functional in the terms of `contour.study`, which knows no laws."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from contour.numerics.arithmetic import Arithmetic, Array
from contour.numerics.precision import Estimate, Goal, Settings, certify
from contour.numerics.result import AccuracyError
from contour.quadrature.paths import Path
from contour.studies.trials import Subject
from stieltjes.functionals.first_order import functional
from stieltjes.laws.protocol import DeterministicEquivalent
from stieltjes.matrices.forms import form_of


def subject_of(
    f: Callable[[Any], Any],
    law: DeterministicEquivalent,
    a: Any = None,
    b: Any = None,
    trace: Any = None,
    over: Any = None,
) -> Subject:
    """−(1/2πi)∮ f·m dz. The true value is that of `functional`, so a path that misses an atom shows up."""
    form, value = form_of(a, b, trace), partial(functional, f, law, a, b, trace=trace, over=over)
    measure = cache(partial(law.measure, form=form))

    def weight(z: Array, ar: Arithmetic) -> Array:
        return measure(ar).transform(z)[0][0] * ar.complex(ar.number(0), 1 / (2 * ar.pi))

    def path() -> Path:
        try:
            fitted: Path | None = value(method="contour").path
        except AccuracyError as failure:
            raise ValueError(f"path is needed, because none could be fitted. {failure}") from None
        if fitted is None:
            raise ValueError("over must hold some of the spectrum")
        return fitted

    def edges(goal: Goal) -> Estimate:
        ends = goal.ar.number(np.ravel(measure(goal.ar).parts()))
        return Estimate(ends, 0 * goal.ar.abs(ends))

    places = np.unique(certify(edges, Settings.of(None, 0, None)).value)
    return Subject(weight, lambda digits: value(digits=digits), path, places)
