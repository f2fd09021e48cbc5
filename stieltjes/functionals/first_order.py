"""Spectral functionals of any law."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from contour.numerics import arguments
from contour.numerics.arguments import Real
from contour.numerics.arithmetic import Arithmetic, Array, arithmetic_of
from contour.numerics.functions import Function
from contour.numerics.precision import Estimate, Goal, Settings, certify
from contour.numerics.result import Result
from contour.quadrature.paths import Path
from stieltjes.functionals.stochastic import stochastic_trace
from stieltjes.laws.empirical import Empirical
from stieltjes.laws.protocol import DeterministicEquivalent
from stieltjes.matrices.forms import Form, form_of
from stieltjes.measures.routes import METHODS, Integrand


def functional(
    f: Callable[[Any], Any],
    law: DeterministicEquivalent,
    a: Any = None,
    b: Any = None,
    *,
    trace: Any = None,
    over: tuple[Real, Real] | None = None,
    points: Iterable[Real] = (),
    method: str = "auto",
    path: Path | None = None,
    probes: int | None = None,
    rng: Any = None,
    rtol: Real = None,
    atol: Real = 0,
    digits: int | None = None,
) -> Result:
    """tr f(S)/p under a law; or aᵀf(S)b; or tr(B f(S))/p with `trace=B`.

    Args:
        f: Written with NumPy or mpmath. Leading axes in its values give many integrals from one set of nodes.
        over: Take only the spectrum in this interval. Both ends must lie in gaps, and may be infinite.
        points: Places in the spectrum where f has a kink, a jump or a narrow peak.
        method: "contour" goes round the spectrum, and needs f analytic near it. "residues" integrates the
            density and adds the atoms. "auto" takes the cheaper one that is valid.
        path: A contour of your own. It is checked like any other.
        probes: Estimate the trace of an `Empirical` from so many random vectors, drawn from `rng`. The result
            has a `standard_error`, which the tolerances do not govern. B may then be sparse or an operator.

    >>> from stieltjes import MarchenkoPastur
    >>> print(f"{functional(lambda z: z**3, MarchenkoPastur(2)).value:.10f}")
    11.0000000000
    """
    settings = Settings.of(rtol, atol, digits)
    arguments.instance("law", law, DeterministicEquivalent)
    integrand = integrand_of(f, over, points)
    arguments.choice("method", method, METHODS)
    if path is not None:
        arguments.instance("path", path, Path)
        if method == "residues":
            raise ValueError('path has no use with method="residues"')

    def compute(form: Form, goal: Goal) -> Estimate:
        return attempt(integrand(goal.ar), law, form, goal, method, path)

    if probes is None and rng is None:
        return certify(partial(compute, form_of(a, b, trace)), settings)
    if not isinstance(law, Empirical) or a is not None or b is not None:
        raise TypeError("probes and rng serve only to estimate a trace of an Empirical")
    return stochastic_trace(compute, law.p, trace, probes, rng, settings)


def attempt(
    f: Integrand, law: DeterministicEquivalent, form: Form, goal: Goal, method: str, path: Path | None
) -> Estimate:
    """The functional at one working precision."""
    found = law.integral(f, form, goal, method, path)
    return found._replace(value=found.value[0], error=found.error[0])


def integrand_of(f: Any, over: Any = None, points: Any = ()) -> Callable[[Arithmetic], Integrand]:
    """A user's function, range and kinks, validated once and then available in any arithmetic."""
    function = Function(f)
    ends = (-math.inf, math.inf) if over is None else arguments.interval("over", over, infinite=True)
    places = [arguments.exact("points", x) for x in arguments.sequence("points", points)]

    def integrand(ar: Arithmetic) -> Integrand:
        lo, hi = (None if isinstance(end, float) else ar.number(end) for end in ends)

        def values(z: Array) -> list[Array]:
            given = arithmetic_of(z)  # Finer nodes come from a check of the rounding within f.
            return [function(z, given if given.bits > ar.bits else ar)]

        return Integrand(values, None, [ar.number(x) for x in places], (lo, hi))

    return integrand
