"""Problems whose curves are single and double contour integrals of the filters against kernels.

The kernels depend on the path but not on the optimiser or the time. They are built once, and serve for as
long as the filters are resolved by the same nodes.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from contour.arguments import exact
from contour.arithmetic import FLOAT64, Arithmetic, Array, Scalar, arithmetic_of
from contour.cauchy import Fit, Target, Tolerance, check, fit
from contour.extrapolation import limit_at_zero
from contour.precision import Breakdown, Goal
from stieltjes.kernels import Sampled, double, sampled, single
from stieltjes.learning.fields import Field, Fields
from stieltjes.learning.problem import Problem, Training
from stieltjes.population.classes import Classes
from stieltjes.population.fixed_point import solve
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
    moments: dict[str, Sequence[Term]]
    """Each moment is the sum of its terms."""
    error: Array
    """The relative error at each node."""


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
    def top(self) -> float:
        with FLOAT64.active():
            return float(Spectrum(self.classes, FLOAT64).top(self.means))

    @cached_property
    def _built(self) -> Recent:
        return Recent(4)

    @cached_property
    def _limits(self) -> Recent:
        return Recent(4)

    def fields(self, training: Training, goal: Goal) -> Fields:
        if training.method == "residues":
            raise ValueError(
                f'method="residues" is not available for {type(self).__name__}, whose integrals are double'
            )
        ar, system = goal.ar, self.classes.system(goal.ar)
        if training.horizon == np.inf:
            key = (
                ar,
                ridge := exact("ridge", training.optimizer.ridge),
                round(goal.digits, 1),
                float(goal.atol),
            )
            if self._limits.get(key) is None:
                self._limits.put(key, self._limit(system, ar.number(ridge), goal))
            return self.assemble(self._limits.get(key), training, ar)
        # Start with few nodes, which is enough unless a moment is small beside its terms.
        digits = min(goal.digits + 1, ar.digits)
        while True:
            rule, kernels = self._prepared(system, training, digits)
            fields = self.assemble(
                self._moments(kernels, sampled([rule], ar)[1], len(training.t)), training, ar
            )
            excess = max(
                ar.log10(error / np.maximum(goal.allowed(value), goal.rtol * scale + ar.tiny)).max()
                for value, error, scale in fields.values()
            )
            if excess <= 0 or digits >= ar.digits:
                return fields
            digits = min(digits + excess + 1, ar.digits)

    def _prepared(self, system: System, training: Training, digits: float) -> tuple[Fit, Kernels]:
        """A rule that resolves the filters at all times up to the horizon, and its kernels."""
        ar, domain = system.ar, training.domain(system.ar)
        lo, hi = self.reach(ar)
        if (
            domain[1] is not None and hi + (hi - lo) / 8 > domain[1]
        ):  # A long step leaves no room for a loose bound.
            hi = min(hi, ar.mid(ar.number(self.top) * 0.99 + domain[1] * 0.01))
        target, f = Target([(lo, hi)], (), domain), self._filters(training, ar)
        for (kind, path, n, solved), (kernels, _) in reversed(list(self._built.entries.items())):
            if kind == ar and solved >= digits:
                rule, excess = check(f, target, self._tolerance(digits, len(training.t), ar), ar, path, n)
                if excess <= 0:
                    return rule, kernels
        # A ladder of times and a little to spare, so that other grids can use the same nodes.
        ladder = np.geomspace(1e-4, 1, 13) * float(min(training.horizon, 1e300))
        ladder = np.append(np.ceil(ladder[:-1]) if training.optimizer.discrete else ladder[:-1], ladder[-1])
        rule = self._fit(training._replace(t=ladder), target, digits + 0.3, ar)
        rule, excess = check(
            f, target, self._tolerance(digits, len(training.t), ar), ar, rule.path, len(rule.z)
        )
        if excess > 0:
            rule = self._fit(training, target, digits, ar)
        check_nodes(system, len(rule.z))
        kernels = self.kernels(system, solve(system, rule.z, ar.number(10) ** ar.number(-digits - 1)))
        self._built.put((ar, rule.path, len(rule.z), digits), kernels)
        return rule, kernels

    def _fit(self, training: Training, target: Target, digits: float, ar: Arithmetic) -> Fit:
        try:
            return fit(
                self._filters(training, ar),
                target,
                self._tolerance(digits, len(training.t), ar),
                ar,
                tame=True,
            )
        except Breakdown:
            raise Breakdown(
                "No contour within the limit on nodes resolves this optimiser's filters. Lower its momentum or its"
                " rate, or loosen rtol.",
                final=True,
            ) from None

    def _tolerance(self, digits: float, times: int, ar: Arithmetic) -> Tolerance:
        """The decay and the residual are measured against their value 1 at t = 0, however far they have fallen."""
        floor = ar.number(10) ** ar.number(-digits) + 8 * ar.eps
        return Tolerance(digits, np.repeat([floor * (name != "gain") for name in self.filters], times))

    def _filters(self, training: Training, ar: Arithmetic) -> Callable[[Array], list[Array]]:
        def values(z: Array) -> list[Array]:
            decay, gain = training.filters(z, ar)
            return [
                {"decay": decay, "gain": gain}[name] if name != "residual" else 1 - z * gain
                for name in self.filters
            ]

        return values

    def _moments(self, kernels: Kernels, on: Sampled, times: int) -> Fields:
        ar = arithmetic_of(kernels.error)
        filters = {name: on.part(slice(i * times, (i + 1) * times)) for i, name in enumerate(self.filters)}

        def integral(kernel: Array, f: str, g: str | None) -> Array:
            if g is None:
                return np.swapaxes(single(filters[f], kernel, kernels.error, ar), 1, -1)
            if kernel.ndim == 2:
                return np.array(double(filters[f], kernel, filters[g], kernels.error, ar))
            return np.stack([integral(part, f, g) for part in np.moveaxis(kernel, 2, 0)], axis=1)

        return {
            name: Field(*sum(integral(*term) for term in terms)) for name, terms in kernels.moments.items()
        }

    def _limit(self, system: System, ridge: Scalar, goal: Goal) -> Fields:
        """At t = inf the filters are rational, and each contour collapses onto their pole at −ridge."""
        ar = goal.ar

        def at_pole(ridge: Scalar, decay: Scalar) -> Fields:
            weights = {"decay": decay, "gain": ar.number(1), "residual": ridge}
            terms = ar.complex(np.array([[weights[name]] for name in self.filters]))
            at = solve(system, ar.complex(np.array([-ridge])))
            return self._moments(self.kernels(system, at), Sampled(terms, 0 * ar.real(terms)), 1)

        if ridge > 0:
            return at_pole(ridge, 0 * ridge)
        # Without ridge the start survives in the null space, as it does in (S + ε)⁻¹(ε·w₀ + Xy/n) when ε → 0.
        # The moments are analytic in √ε, or have a simple pole at the interpolation threshold.
        shapes: dict[str, tuple[int, ...]] = {}

        def joined(root: Scalar) -> tuple[Array, Array]:
            moments = at_pole(root * root, root * root)
            shapes.update({name: field.value.shape for name, field in moments.items()})
            value, error = (
                np.concatenate([field[part].ravel() for field in moments.values()]) for part in (0, 1)
            )
            return value, error

        start = np.sqrt(system.lowest) / 4
        aim = Goal(ar, goal.rtol / 8, goal.atol + goal.rtol / 8 * min(self.scale, 1))
        value, error = limit_at_zero(joined, start, start / (100 * ar.number(self.classes.n)), aim)
        cuts = np.cumsum([math.prod(shape) for shape in shapes.values()])[:-1]
        parts = zip(shapes.items(), np.split(value, cuts), np.split(error, cuts), strict=True)
        return {
            name: Field(value.reshape(shape), error.reshape(shape)) for (name, shape), value, error in parts
        }
