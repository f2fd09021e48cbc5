"""Double contour integrals: products of two functions of S, and the fluctuations of a linear statistic."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from contour.numerics import arguments
from contour.numerics.arguments import Real
from contour.numerics.arithmetic import Arithmetic
from contour.numerics.precision import Goal, Settings, certify
from contour.numerics.result import Result
from stieltjes.functionals.first_order import integrand_of
from stieltjes.laws.marchenko_pastur import MarchenkoPastur
from stieltjes.laws.mixture import SampleCovariance
from stieltjes.laws.protocol import DeterministicEquivalent
from stieltjes.matrices.forms import Trace, form_of
from stieltjes.matrices.validation import matrix_or_diagonal
from stieltjes.population.products import Statistic
from stieltjes.population.spectrum import Spectrum


def two_point(
    f: Callable[[Any], Any],
    g: Callable[[Any], Any],
    law: DeterministicEquivalent,
    B: Any,
    a: Any = None,
    b: Any = None,
    *,
    rtol: Real = None,
    atol: Real = 0,
    digits: int | None = None,
) -> Result:
    """aᵀf(S)·B·g(S)b, or without a and b, tr(f(S)·B·g(S))/p.

    f and g must be analytic near the spectrum. The result has the leading axes of f and then those of g.

    Args:
        B: A square matrix or a diagonal.

    >>> e, B = [1, 0, 0, 0], [1, 2, 3, 4]
    >>> print(f"{two_point(lambda z: z, lambda z: z, MarchenkoPastur(0.5), B, e, e).value:.10f}")
    2.2500000000
    """
    settings, form = Settings.of(rtol, atol, digits), form_of(a, b)
    first, second = integrand_of(f), integrand_of(g)
    arguments.instance("law", law, DeterministicEquivalent)
    matrix = matrix_or_diagonal("B", B)
    if form is not None and form.size != len(matrix):
        raise ValueError(f"B must have the dimension {form.size} of a and b, not {len(matrix)}")
    assert not isinstance(form, Trace)
    return certify(lambda goal: law.two_point(first(goal.ar), second(goal.ar), matrix, form, goal), settings)


@dataclass(frozen=True)
class Fluctuations:
    """The limiting normal law of Σ f(λᵢ) − p·∫ f dμ."""

    mean: Result
    variance: Result


def fluctuations(
    f: Callable[[Any], Any],
    law: DeterministicEquivalent,
    *,
    rtol: Real = None,
    atol: Real = 0,
    digits: int | None = None,
) -> Fluctuations:
    """The central limit theorem of Bai and Silverstein (2004), for real Gaussian entries and no centring.

    f must be real and analytic on the spectrum.

    >>> print(f"{fluctuations(lambda z: z**2, MarchenkoPastur(0.5)).mean.value:.10f}")
    0.5000000000
    """
    settings, integrand = Settings.of(rtol, atol, digits), integrand_of(f)
    if isinstance(law, MarchenkoPastur):
        law = SampleCovariance([law.scale], law.c)
    if not isinstance(law, SampleCovariance):
        raise TypeError(f"law must be MarchenkoPastur or SampleCovariance, not {type(law).__name__}")

    statistics: dict[Arithmetic, Statistic] = {}

    def statistic(goal: Goal) -> Statistic:
        if goal.ar not in statistics:
            statistics[goal.ar] = Statistic(integrand(goal.ar), Spectrum(law.classes, goal.ar), goal)
        return statistics[goal.ar]

    # Each moment takes its own digits: a mean of 0 takes a hundred more, which the variance is spared.
    mean = certify(lambda goal: statistic(goal).mean(), settings)
    return Fluctuations(mean, certify(lambda goal: statistic(goal).variance(), settings))
