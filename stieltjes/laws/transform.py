"""A law given by an expression in z: the contour is broken into cuts and poles automatically."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any

import numpy as np

from contour.numerics import arguments
from contour.numerics.arguments import Real, show, store
from contour.numerics.arithmetic import FLOAT64, Arithmetic
from contour.numerics.functions import Function
from contour.numerics.precision import Estimate, Goal, Settings, certify
from stieltjes.laws.broken import BrokenMeasure, Ends
from stieltjes.laws.protocol import DeterministicEquivalent
from stieltjes.matrices.forms import Form
from stieltjes.measures.measure import Measure


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Transform(DeterministicEquivalent):
    """The measure μ for which g(z) − ∫ dμ(x)/(x − z) has no singularity near the spectrum.

    Its density is the jump of g across the cuts, Im g(x + i0)/π. Its atoms are the poles of g as written,
    which is the physical sheet, and each mass is minus the residue. It may be signed, and of any total mass.

    Args:
        g: Written with NumPy or mpmath, and evaluated only above the axis. It must be real on the axis
            outside the cuts, and its poles must be real and simple.
        cuts: The intervals across which g jumps. Thirteen digits are enough for ends at which g has a square
            root: the rest are found from g.
        within: An interval that holds all the poles.

    The measure ν of Liao and Couillet (2018), at c = 1/4 and s = 2:

    >>> def nu(z):
    ...     m = 2 / (0.75 - z - np.sqrt(z - 0.25) * np.sqrt(z - 2.25))
    ...     return 2 * m / (1 + 2.25 * m)
    >>> np.round(Transform(nu, cuts=[(0.25, 2.25)], within=(0, 10)).atoms(), 10)
    array([[3.375, 1.875]])
    """

    g: Callable[[Any], Any]
    cuts: tuple[Ends, ...]
    within: Ends

    def __init__(
        self, g: Callable[[Any], Any], *, cuts: Iterable[tuple[Real, Real]], within: tuple[Real, Real]
    ) -> None:
        Function(g, "g")
        arguments.instance("cuts", cuts, Iterable)
        ends = sorted(arguments.interval("each of cuts", cut) for cut in cuts)
        if any(left[1] >= right[0] for left, right in pairwise(ends)):
            raise ValueError("cuts must not overlap or touch")
        store(self, g=g, cuts=tuple(ends), within=arguments.interval("within", within))

    def __repr__(self) -> str:
        within, *cuts = (f"({show(lo)}, {show(hi)})" for lo, hi in (self.within, *self.cuts))
        return f"Transform({getattr(self.g, '__name__', 'g')}, cuts=[{', '.join(cuts)}], within={within})"

    def bounds(self) -> Ends:
        ends = [x for interval in (self.within, *self.cuts) for x in interval]
        return min(ends), max(ends)

    def measure(self, ar: Arithmetic, form: Form = None) -> Measure:
        if form is not None:
            raise TypeError("a Transform is one scalar function, so it gives no a, b or trace=")
        return _measure(self, ar)

    def cdf(self, x: Any, *, rtol: Real = None, atol: Real = 0, digits: int | None = None) -> Any:
        self._require_probability("cdf", digits)
        return super().cdf(x, rtol=rtol, atol=atol, digits=digits)

    def ppf(self, q: Any, *, rtol: Real = None, atol: Real = 0, digits: int | None = None) -> Any:
        self._require_probability("ppf", digits)
        return super().ppf(q, rtol=rtol, atol=atol, digits=digits)

    def _require_probability(self, method: str, digits: int | None) -> None:
        settings = Settings.of(None, 0, digits)

        def compute(goal: Goal) -> Estimate:
            measure = _measure(self, goal.ar)
            excess = np.append(measure.mass - 1, measure.cancelled)
            if goal.ar.abs(excess).max() > goal.ar.number(settings.rtol):
                raise TypeError(
                    f"{method} needs a positive measure of mass 1, and g is not the transform of one."
                    " Integrate a step with functional(..., points=[x]) instead."
                )
            return Estimate(excess, 0 * excess)

        certify(compute, settings)


@lru_cache(maxsize=32)
def _measure(law: Transform, ar: Arithmetic) -> BrokenMeasure:
    """The search for poles is made once for each precision."""
    return BrokenMeasure(law.g, law.cuts, law.bounds(), ar, partial(_measure, law, FLOAT64))
