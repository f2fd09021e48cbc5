"""Double contour integrals: products of two functions of S, and the fluctuations of a linear statistic."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from contour.numerics import arguments
from contour.numerics.arguments import Real
from contour.numerics.arithmetic import Array
from contour.numerics.clearance import rows
from contour.numerics.precision import Breakdown, Estimate, Goal, Settings, certify
from contour.numerics.result import Result
from contour.quadrature.cauchy import Tolerance
from stieltjes.functionals.first_order import integrand_of
from stieltjes.laws.marchenko_pastur import MarchenkoPastur
from stieltjes.laws.mixture import Mixture, SampleCovariance
from stieltjes.laws.protocol import DeterministicEquivalent
from stieltjes.matrices.forms import Form, Trace, form_of
from stieltjes.matrices.validation import matrix_or_diagonal
from stieltjes.measures.kernels import Sampled, double, sampled, single
from stieltjes.measures.routes import Integrand, fitted
from stieltjes.population.diagonal import Diagonal
from stieltjes.population.fixed_point import solve
from stieltjes.population.means import respond
from stieltjes.population.pairs import Pairs, check_nodes
from stieltjes.population.spectrum import Spectrum, Weighted
from stieltjes.population.system import diagonal_of, mirror, times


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

    >>> e, B = np.eye(4)[0], [1, 2, 3, 4]
    >>> print(f"{two_point(lambda z: z, lambda z: z, MarchenkoPastur(0.5), B, e, e).value:.10f}")
    2.2500000000
    """
    settings, form = Settings.of(rtol, atol, digits), form_of(a, b)
    first, second = integrand_of(f), integrand_of(g)
    arguments.instance("law", law, DeterministicEquivalent)
    matrix = matrix_or_diagonal("B", B)
    if form is not None and form.size != len(matrix):
        raise ValueError(f"B must have the dimension {form.size} of a and b, not {len(matrix)}")
    if isinstance(law, MarchenkoPastur):
        law = SampleCovariance(np.full(len(matrix), law.scale), law.c)
    if hasattr(law, "two_point"):
        return certify(
            lambda goal: law.two_point(first(goal.ar), second(goal.ar), matrix, form, goal), settings
        )
    if not isinstance(law, Mixture):
        raise TypeError(f"{type(law).__name__} has no equivalent for a product of two resolvents")
    if len(matrix) != law.classes.p:
        raise ValueError(f"B must have the law's dimension {law.classes.p}, not {len(matrix)}")
    law.check_form(Trace(matrix))
    return certify(
        lambda goal: _two_point(first(goal.ar), second(goal.ar), law, matrix, form, goal), settings
    )


def _two_point(f: Integrand, g: Integrand, law: Mixture, matrix: Array, form: Form, goal: Goal) -> Estimate:
    ar = goal.ar
    measure = law.measure(ar, form)
    assert isinstance(measure, Spectrum)
    system, matrix = measure.system, measure.system.rotated(matrix)
    z, (left, right), path = _nodes([f, g], measure, goal)
    at = solve(system, z)
    pairs, error = Pairs(system, at, matrix), at.worst
    if isinstance(measure, Weighted):
        v, r, error = respond(system, at, measure.means, measure.vectors)
        (v1, v2), (r1, r2) = (np.moveaxis(x, 2, 0)[[0, -1]] for x in (v, r))
        load = pairs.d * pairs.variances((v1, v2), (r1, r2)) + pairs.scatter(r1, r2)
        image = times(v1, matrix)
        kernel = pairs.product(image, v2) + pairs.spill(-1, load)
        size = ar.matmul(ar.abs(image), ar.abs(v2).T)
    else:
        kernel = pairs.trace(-1)
        size = ar.abs(pairs.trace(0)) * (ar.abs(diagonal_of(matrix)).sum() / len(matrix))
    # Every real or imaginary part of f with every one of g.
    i, j = (index.ravel() for index in np.indices((len(left.on.terms), len(right.on.terms))))
    value, doubt = double(left.on.part(i), kernel, right.on.part(j), 2 * error, ar)
    rounding = max(ar.eps, system.drift)
    # What cancels within the kernel, as when a is orthogonal to b, still carries its errors.
    doubt = doubt + (ar.abs(left.on.terms) @ size[:, : len(z)] @ ar.abs(right.on.terms).T).ravel() * rounding
    sizes = [ar.abs(part.on.terms / (z - measure.bounds[0])).sum(axis=1) for part in (left, right)]
    hidden = (measure.variation[0] - abs(measure.mass[0])) * ar.abs(matrix).max()
    doubt = doubt + (np.outer(left.on.peak, sizes[1]) + np.outer(sizes[0], right.on.peak)).ravel() * hidden
    shape: tuple[int, ...] = (len(left.units), -1, len(right.units), len(right.on.terms) // len(right.units))
    value = (value.reshape(shape) * np.outer(left.units, right.units)[:, None, :, None]).sum(axis=(0, 2))
    doubt = doubt.reshape(shape).sum(axis=(0, 2))
    shape = left.shape + right.shape
    return Estimate(value.reshape(shape), doubt.reshape(shape), len(z), path)


class _Parts(NamedTuple):
    """A function as Σ unit·part, where each part is real on the axis and has rows of its own."""

    shape: tuple[int, ...]
    units: Array
    on: Sampled


def _nodes(functions: list[Integrand], measure: Spectrum, goal: Goal) -> tuple[Array, list[_Parts], Any]:
    """One set of nodes that suits several functions, their parts there, and the path."""
    ar, (lo, hi) = goal.ar, measure.bounds
    probes = [f.values(ar.number(np.arange(1, 16) / 16.3) * (hi - lo) + lo)[0] for f in functions]
    one_and_i = ar.complex(ar.number([1, 0]), ar.number([0, 1]))
    units = [one_and_i if ar.is_complex(ar.narrow(probe)) else ar.number([1]) for probe in probes]

    def split(f: Integrand, units: Array, z: Array) -> Array:
        direct = rows(f.values(z))
        if len(units) == 1:
            return direct
        reflected = ar.conj(rows(f.values(ar.conj(z))))
        return np.vstack([(direct + reflected) / 2, (direct - reflected) / (2 * units[1])])

    joint = Integrand(lambda z: [np.vstack([split(f, u, z) for f, u in zip(functions, units, strict=True)])])
    try:
        fits = fitted(joint, measure, Tolerance(min(goal.digits + 3, ar.digits)))
    except Breakdown as failure:  # Its advice to change the method does not apply here.
        finding = str(failure).partition(" Use method=")[0]
        raise Breakdown(finding, final=failure.final, digits=failure.digits) from None
    if not all(fit.mirrored for fit in fits):
        raise ValueError("f must be real on all of the spectrum or complex on most of it")
    z, on = sampled(fits, ar)
    check_nodes(measure.system, len(z))
    parts, first = [], 0
    for probe, unit in zip(probes, units, strict=True):
        last = first + len(unit) * len(rows([probe]))
        parts.append(_Parts(probe.shape[:-1], unit, on.part(slice(first, last))))
        first = last
    return z, parts, reduce(add, (fit.path for fit in fits))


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

    With a(z) = t/(t − z(1 + g)) for each population eigenvalue t, and L = 1 − c·E[a(z₁)a(z₂)], the mean is
    ⟨f·c·E[a·a′]/L⟩ and the variance is −2⟨⟨f₁f₂·∂₁∂₂ log L⟩⟩. f must be real and analytic on the spectrum.

    >>> print(f"{fluctuations(lambda z: z**2, MarchenkoPastur(0.5)).mean.value:.10f}")
    0.5000000000
    """
    settings, integrand = Settings.of(rtol, atol, digits), integrand_of(f)
    if isinstance(law, MarchenkoPastur):
        law = SampleCovariance([law.scale], law.c)
    if not isinstance(law, SampleCovariance):
        raise TypeError(f"law must be MarchenkoPastur or SampleCovariance, not {type(law).__name__}")

    def compute(goal: Goal, second: bool) -> Estimate:
        ar, measure = goal.ar, Spectrum(law.classes, goal.ar)
        z, (part,), path = _nodes([integrand(ar)], measure, goal)
        if len(part.units) > 1:
            raise ValueError("f must be real on the spectrum")
        system, at = measure.system, solve(measure.system, z)
        assert isinstance(system, Diagonal)
        t, w = (x[system.values[0] > 0] for x in (system.values[0], system.weights))
        y = z[:, None] * (1 + at.g)
        a = t / (t - y)
        # Near c = 1 and z = 0, a is near 1 and L cancels. So there it is written with u = a − 1.
        u, near = y / (t - y), bool(abs(system.excess) < 0.5)
        stability = (-((u + a * u) @ w) - system.excess if near else 1 - (a * a) @ w)[:, None]
        slope = a * a / t / stability
        if second:

            def mean(first: Array, second: Array) -> Array:
                return ar.matmul(first * w, mirror(second, ar).T)

            L = -(mean(a, u) + (u @ w)[:, None]) - system.excess if near else 1 - mean(a, a)
            kernel = 2 * (mean(slope, slope) + mean(slope, a) * mean(a, slope) / L) / L
            value, error = double(part.on, kernel, part.on, 4 * at.error, ar)
        else:
            value, error = single(part.on, (a * slope / stability) @ w, 4 * at.error, ar)
            error = error + part.on.peak * min(2 * len(t), 20)  # The measure has mass 0, and ¼ at each edge.
        return Estimate(value.reshape(part.shape), error.reshape(part.shape), len(z), path)

    return Fluctuations(
        certify(lambda goal: compute(goal, False), settings),
        certify(lambda goal: compute(goal, True), settings),
    )
