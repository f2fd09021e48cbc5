"""Problems whose curves are single and double contour integrals of the filters against kernels.

The kernels depend on the path but not on the optimiser or the time. They are built once, and serve for as
long as the filters are resolved by the same nodes.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from contour.numerics.arguments import exact
from contour.numerics.arithmetic import FLOAT64, Arithmetic, Array, Scalar
from contour.numerics.extrapolation import limit_at_zero
from contour.numerics.precision import Breakdown, Goal
from contour.quadrature.band import Band, band
from contour.quadrature.cauchy import Target, Tolerance, fit
from contour.quadrature.rational import Rule, bounded_region
from stieltjes.learning.fields import Field, Fields
from stieltjes.learning.problem import Problem, Training
from stieltjes.measures.kernels import Sampled, double, sampled, single
from stieltjes.population.classes import Classes
from stieltjes.population.fixed_point import solve
from stieltjes.population.means import finest_scale
from stieltjes.population.newton import power_law
from stieltjes.population.pairs import check_nodes
from stieltjes.population.spectrum import Spectrum
from stieltjes.population.system import Recent, Solution, System


class Term(NamedTuple):
    """⟨f·kernel⟩ or ⟨⟨f₁·kernel·g₂⟩⟩. A last axis of the kernel, if it has one more, gives several values.

    The filters are named "decay", "gain" and "residual", which is 1 − z·gain.
    """

    kernel: Array
    f: str
    g: str | None = None


class Kernels(NamedTuple):
    moments: Mapping[str, Sequence[Term]]
    """Each moment is the sum of its terms."""
    error: Array
    """The relative error at each node."""


class _Built(NamedTuple):
    """Kernels at the nodes of a rule, solved to so many digits."""

    ar: Arithmetic
    rule: Rule
    digits: float
    kernels: Kernels


_Prepare: TypeAlias = Callable[[System, Training, float], tuple[Kernels, Sampled]]


class GeneralProblem(Problem):
    """A problem on `classes`, of which a subclass gives the kernels and the fields that follow from them."""

    classes: Classes
    means: Array = None
    """The class means, of shape (k, p), if they create spikes."""
    filters: Sequence[str]
    """The names of the filters that the kernels use."""
    scale: float
    """The natural size of a squared score."""

    @abstractmethod
    def kernels(self, system: System, at: Solution) -> Kernels: ...

    @abstractmethod
    def assemble(self, moments: Fields, training: Training, ar: Arithmetic) -> Fields:
        """The fields of a curve from the integrals, some of which may be infinite at t = inf."""

    def reach(self, ar: Arithmetic) -> tuple[Scalar, Scalar]:
        """The interval that paths go round."""
        return Spectrum(self.classes, ar).reach(self.means)

    @cached_property
    def ceiling(self) -> float:
        with FLOAT64.active():
            return float(Spectrum(self.classes, FLOAT64).reach(self.means)[1])

    @cached_property
    def top(self) -> float:
        with FLOAT64.active():
            return float(Spectrum(self.classes, FLOAT64).top(self.means))

    @cached_property
    def _built(self) -> Recent:
        return Recent(4)

    @cached_property
    def _contours(self) -> Recent:
        return Recent(3)

    @cached_property
    def _limits(self) -> Recent:
        return Recent(4)

    def fields(self, training: Training, goal: Goal) -> Fields:
        if training.method == "residues":
            raise ValueError(f'method="residues" cannot take the double integrals of {type(self).__name__}')
        ar, system = goal.ar, self.classes.system(goal.ar)
        if training.horizon == np.inf:
            ridge = exact("ridge", training.optimizer.ridge)
            key = (ar, ridge, round(goal.digits, 1), float(goal.atol))
            moments = self._limits.fetch(key, lambda: self._limit(system, ar.number(ridge), goal))
            return self.assemble(moments, training, ar)
        fields, excess = self._refined(self._interpolated, system, training, goal)
        if excess > 0 and ar is FLOAT64:  # More nodes cost less than more digits, which may not be on offer.
            with suppress(Breakdown):
                other, less = self._refined(self._trapezoid, system, training, goal)
                return other if less < excess else fields
        return fields

    def _refined(
        self, prepare: _Prepare, system: System, training: Training, goal: Goal
    ) -> tuple[Fields, float]:
        """The fields, and log₁₀ of their largest error over what is allowed."""
        # Start with few nodes, which is enough unless a moment is small beside its terms.
        ar, digits = goal.ar, goal.digits + 1
        for step in (1, ar.digits, 0):
            digits = min(digits, ar.digits)
            moments = _summed(self._integrals(*prepare(system, training, digits), ar))
            fields = self.assemble(moments, training, ar)
            excess = max(
                ar.log10(error / np.maximum(goal.allowed(value), goal.rtol * scale + ar.tiny)).max()
                for value, error, scale in fields.values()
            )
            if excess <= 0 or digits >= ar.digits:
                break
            digits += excess + step
        return fields, excess

    def _interpolated(self, system: System, training: Training, digits: float) -> tuple[Kernels, Sampled]:
        """Kernels, and the filters on their nodes."""
        ar = system.ar
        for built in self._built.newest_first():
            if built.ar == ar and built.digits >= digits:
                on, excess = self._sampled(built.rule, training, digits, ar)
                if excess <= 0:
                    return built.kernels, on
        rule, on = self._fit(system, training, digits)
        kernels = self._solved(system, rule.z, digits)
        self._built.put(id(rule), _Built(ar, rule, digits, kernels))
        return kernels, on

    def _trapezoid(self, system: System, training: Training, digits: float) -> tuple[Kernels, Sampled]:
        """The same on a contour. It has more nodes, but its weights are small wherever the filters are.

        So rounding falls with a variance that has decayed, and does not stay at the size of the start's.
        """
        ar, hull = system.ar, self._hull(training, system.ar)
        target = Target([(hull.lo, hull.hi)], (), training.domain(ar))
        tolerance = Tolerance(digits, self._units(training) * (10**-digits + 8 * ar.eps))
        rule = fit(lambda z: [self._filters(z, training, ar)], target, tolerance, ar, tame=True)
        check_nodes(system, len(rule.z))
        key = rule.path, len(rule.z), digits
        return self._contours.fetch(key, lambda: self._solved(system, rule.z, digits)), sampled([rule], ar)[1]

    def _solved(self, system: System, z: Array, digits: float) -> Kernels:
        ar = system.ar
        return self.kernels(system, solve(system, z, ar.number(10) ** ar.number(-digits - 1)))

    def _fit(self, system: System, training: Training, digits: float) -> tuple[Rule, Sampled]:
        """A rule for all times up to the horizon, with a little to spare so that other grids can use it."""
        ar, aim, least, best = system.ar, digits + 1, np.inf, None
        region = bounded_region(_remains(training, ar), self._hull(training, ar), ar)
        for _ in range(8):
            if not (rule := region.rule(min(aim, ar.digits - 0.5), ar)):
                break
            check_nodes(system, len(rule.z))
            on, excess = self._sampled(rule, training, digits, ar)
            if excess <= 0:
                return rule, on
            if excess < least - 0.5:
                least, best = excess, (rule, on)
            elif best and least < 9 + digits - ar.digits:  # What is left may be rounding within the filters.
                return best
            elif len(rule.z) > 200:  # So many nodes would have gained on any singularity off the spectrum.
                break
            # A near miss comes of filters that are large at the region's edge, and a wide one of a pole.
            aim, region = aim + min(excess, 1), region.shrunk(wide=excess > digits / 3)
        raise Breakdown(
            "No contour within the limit on nodes resolves this optimiser's filters. Lower its momentum"
            " or its rate, or loosen rtol.",
            final=True,
        )

    def _hull(self, training: Training, ar: Arithmetic) -> Band:
        """The interval to go round, with the clearances that the optimiser's domain allows."""
        (lo, hi), (left, right) = self.reach(ar), training.domain(ar)
        # A long step leaves no room for a loose bound, whether or not the optimiser's domain says so.
        if right is not None and hi + (hi - lo) / 8 > right:
            hi = min(hi, ar.mid(ar.number(self.top) * 0.99 + right * 0.01))
        elif right is None and not np.all(ar.abs(_remains(training, ar)(ar.complex(np.array([hi])))) < 2):
            hi = min(hi, ar.number(self.top * 1.001))
        # Nodes much further off than the spectrum is wide would gain little, and their kernels cancel.
        clearance = hi - lo if left is None or left >= lo else min(lo - left, hi - lo)
        hull = band(lo, ar.mid(hi - lo), clearance, None if right is None else right - hi)
        if not ar.finite(hull.length):
            raise OverflowError("The spectrum is too wide for float64.")
        return hull

    def _filters(self, z: Array, training: Training, ar: Arithmetic) -> Array:
        """A block of rows for each filter."""
        decay, gain = training.filters(z, ar)
        named = {"decay": decay, "gain": gain, "residual": 1 - z * gain}
        return np.vstack([named[name] for name in self.filters])

    def _units(self, training: Training) -> Array:
        """The decay and the residual are held to their value 1 at t = 0, however far they have fallen."""
        return np.repeat([int(name != "gain") for name in self.filters], len(training.t))

    def _sampled(
        self, rule: Rule, training: Training, digits: float, ar: Arithmetic
    ) -> tuple[Sampled, float]:
        """The filters, and log₁₀ of their largest miss over what is acceptable."""
        values = self._filters(rule.points, training, ar)
        terms, miss = rule.weigh(values, ar)
        size = ar.abs(values).max(axis=1) + self._units(training)
        allowed = size * (ar.number(10) ** ar.number(-digits) + 30 * ar.eps) + ar.tiny / ar.eps
        excess = ar.log10((miss.max(axis=1) / allowed).max()) if ar.finite(miss).all() else np.inf
        # Twice the miss covers a point mass. Twice more is for mass that cancels before it reaches the nodes.
        return Sampled(terms, miss * (4 * rule.spacing)), float(excess)

    def _integrals(self, kernels: Kernels, on: Sampled, ar: Arithmetic) -> dict[str, Array]:
        """For each moment, the values of its terms and then their errors. `on` has a block per filter."""
        blocks = np.arange(len(on.terms)).reshape(len(self.filters), -1)
        filters = dict(zip(self.filters, map(on.part, blocks), strict=True))

        def integral(kernel: Array, f: str, g: str | None) -> Array:
            """The values stacked on their errors."""
            if g is None:
                return np.swapaxes(single(filters[f], kernel, kernels.error, ar), 1, -1)
            if kernel.ndim == 2:
                return np.array(double(filters[f], kernel, filters[g], kernels.error, ar))
            return np.stack([integral(part, f, g) for part in np.moveaxis(kernel, 2, 0)], axis=1)

        return {
            name: np.stack([integral(*term) for term in terms], axis=1)
            for name, terms in kernels.moments.items()
        }

    def _at_pole(self, system: System, at: Solution, decay: Scalar) -> dict[str, Array]:
        """At t = inf the filters are rational, and each contour collapses onto their pole at −ridge."""
        ar = system.ar
        weights = {"decay": decay, "gain": ar.number(1), "residual": -at.z[0]}
        terms = ar.complex(np.array([[weights[name]] for name in self.filters]))
        return self._integrals(self.kernels(system, at), Sampled(terms, 0 * ar.real(terms)), ar)

    def _limit(self, system: System, ridge: Scalar, goal: Goal) -> Fields:
        """The moments at t = inf.

        Without ridge the start survives in the null space, as it does in (S + ε)⁻¹(ε·w₀ + Xy/n) when ε → 0.
        Each term is analytic in √ε, or has a simple pole at the interpolation threshold. They are kept apart,
        so that a large one cannot hide the pole of a small one.
        """
        ar = goal.ar
        if ridge > 0:
            return _summed(self._at_pole(system, solve(system, ar.complex(np.array([-ridge]))), 0 * ridge))
        latest: Solution | None = None
        terms: dict[str, Array] = {}

        def flattened(root: Scalar) -> Array:
            nonlocal latest, terms
            z = ar.complex(np.array([-root * root]))
            latest = solve(system, z, guess=latest and power_law(latest.z, latest.g, latest.slope, z, ar))
            terms = self._at_pole(system, latest, root * root)
            return np.hstack([x.reshape(2, -1) for x in terms.values()])

        start = np.sqrt(finest_scale(system, self.means, self.classes.floor)) / 4
        aim = Goal(ar, goal.rtol / 16, goal.atol + goal.rtol / 16 * min(self.scale, 1))
        limits = np.array(limit_at_zero(flattened, start, start / (100 * ar.number(self.classes.n)), aim))
        parts = np.split(limits, np.cumsum([x[0].size for x in terms.values()])[:-1], axis=1)
        return _summed({name: x.reshape(terms[name].shape) for name, x in zip(terms, parts, strict=True)})


def _remains(training: Training, ar: Arithmetic) -> Callable[[Array], Array]:
    """What is left of the start, and what is yet to be learnt, at a few times up to the horizon."""
    optimizer, times = training.optimizer, [training.horizon / 10**power for power in (0, 2, 4)]
    ladder = training._replace(t=np.array([*map(math.ceil, times)] if optimizer.discrete else times))
    ridge = ar.number(exact("ridge", optimizer.ridge))

    def remains(z: Array) -> Array:
        decay, gain = ladder.filters(z, ar)
        return np.vstack([decay, 1 - (z + ridge) * gain])  # Most methods make the two equal.

    return remains


def _summed(terms: dict[str, Array]) -> Fields:
    return {name: Field(*x.sum(axis=1)) for name, x in terms.items()}
