"""aᵀf(A)b from products with A alone, by Gauss quadrature (Golub and Meurant).

k steps of Lanczos's recurrence from v give the k-point Gauss rule of the measure behind vᵀf(A)v: one rule for
every f. No basis is kept. Rounding then makes the rule that of a matrix with tight clusters in the place of
A's eigenvalues, which delays convergence and does not spoil it (Greenbaum).

The error is estimated from rival rules with the same moments. An earlier Gauss rule shows slow convergence.
A Gauss–Radau rule puts at one point all the mass that the moments allow there, and so shows what f might
gather beyond the nodes, as exp(−tx) does at large t while every Gauss rule still gives 0.
"""

import threading
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from contour.numerics.arithmetic import FLOAT64, Array
from contour.numerics.clearance import rows
from contour.numerics.precision import Estimate, Goal
from contour.quadrature.paths import Path
from stieltjes.laws.atomic import AtomicMeasure, within
from stieltjes.matrices.eigen import norm
from stieltjes.matrices.forms import Bilinear
from stieltjes.matrices.operators import Operator, times
from stieltjes.measures.routes import Integrand, spectral_integral
from stieltjes.progress import progress

STEPS = tuple(2 * round(16 * 2 ** (j / 2.5)) for j in range(16))
"""32 to 2048. They are even, because an odd rule for a symmetric spectrum has a node in its central gap."""
KEPT = 4
"""So many Krylov spaces are remembered, at up to four vectors each."""


class Rule(NamedTuple):
    x: Array
    weights: Array

    def __call__(self, f: Integrand) -> Array:
        return rows(f.values(self.x)) @ self.weights


class Krylov:
    """The Lanczos coefficients of a unit vector, computed as they are needed.

    `projections` are the products of the basis with a second vector, if one is given.
    """

    def __init__(self, operator: Operator, start: Array, other: Array = None) -> None:
        self.operator, self.start, self.other = operator, start, other
        self.projections: list[float] = []
        self._alpha: list[float] = []
        self._beta: list[float] = []
        self._vectors = 0 * start, start

    def grow(self, steps: int, *, patient: bool) -> "Jacobi":
        """The first steps. They end early at an invariant subspace: an exact one only, if `patient`."""
        from scipy.linalg import blas

        negligible = 0 if patient else 4 * self.operator.noise * self.operator.size
        for k in progress(range(steps), description="Lanczos"):
            if k == len(self._beta):
                before, q = self._vectors
                w = blas.daxpy(before, times("A", self.operator.matrix, q), a=-self._beta[-1] if k else 0)
                alpha = (w * q).sum()  # Pairwise, since the errors of a long dot product can add up.
                w = blas.daxpy(q, w, a=-alpha)
                beta = blas.dnrm2(w)
                w /= beta or 1
                self.projections[k:] = [0 if self.other is None else (self.other * q).sum()]
                self._vectors, self._alpha[k:], self._beta[k:] = (q, w), [alpha], [beta]
            if invariant := self._beta[k] <= negligible:
                break
        alphas, betas, projections = (
            np.array(x[: k + 1]) for x in (self._alpha, self._beta, self.projections)
        )
        return Jacobi(self.operator, alphas, betas, None if self.other is None else projections, invariant)


class Jacobi:
    """The tridiagonal matrix T of some steps, with the coupling to the next one as the last `beta`.

    Its rule gives e₁ᵀf(T)e₁, or cᵀf(T)e₁ for the projections c of a second vector.
    """

    def __init__(self, operator: Operator, alpha: Array, beta: Array, c: Array, invariant: bool) -> None:
        self.alpha, self.beta, self.c = alpha, beta, c
        self.invariant, self.bounds = invariant, operator.bounds
        self.gauss, vectors = self._rule(alpha, beta[:-1])
        self.residuals = beta[-1] * abs(vectors[-1, [0, -1]])
        self.blur = 2 * operator.noise * max(operator.size, abs(self.gauss.x).max())
        first = abs(vectors[0]) + 4 * operator.noise
        self.slack = operator.noise * (
            4 * first if c is None else first * norm(c, FLOAT64) + abs(c @ vectors)
        )

    def _rule(self, alpha: Array, beta: Array) -> tuple[Rule, Array]:
        from scipy.linalg import eigh_tridiagonal

        x, vectors = eigh_tridiagonal(alpha, beta)
        left = vectors[0] if self.c is None else self.c[: len(x)] @ vectors
        return Rule(np.clip(x, *self.bounds), left * vectors[0]), vectors

    def change(self, f: Integrand) -> Array:
        """Four times the change over the last quarter of the steps, which covers an error as slow as 1/k."""
        value, k = self.gauss(f), len(self.alpha) * 3 // 8 * 2
        if self.invariant:
            return np.zeros(value.shape)
        return 4 * abs(value - self._rule(self.alpha[:k], self.beta[: k - 1])[0](f))

    def hidden(self, f: Integrand) -> Array:
        """The most that a node at a suspect place changes the value, where f is finite at that place."""
        value = self.gauss(f)
        gaps = [abs(rule(f) - value) for x in {*self._suspects(), *f.points} if (rule := self._radau(x))]
        return np.where(np.isfinite(gaps), gaps, 0).max(axis=0, initial=0) + np.zeros(value.shape)

    def _suspects(self) -> Iterator[float]:
        """Where the spectrum may end: at its bounds, a residual beyond the nodes, or near 0 on the way."""
        ends = zip((-1, 1), self.gauss.x[[0, -1]], self.residuals, self.bounds, strict=True)
        for side, node, residual, bound in ends:
            beyond = np.clip(node + side * residual, *self.bounds)
            for x in (bound, beyond, *([0, node / 8] if beyond * np.sign(node) <= 0 else [])):
                if self.blur < side * (x - node) < np.inf:
                    yield x

    def _radau(self, x: float) -> Rule | None:
        """The rule with one more node, at x. There is none if x is a node already."""
        pivots, coupling = np.empty(len(self.alpha)), 0
        for k, (alpha, beta) in enumerate(zip(self.alpha - x, self.beta, strict=True)):
            pivots[k] = alpha - coupling
            coupling = beta * (beta / pivots[k])
        if not np.isfinite(coupling):
            return None
        rule = self._rule(np.append(self.alpha, x + coupling), self.beta)[0]
        at = abs(rule.x - x).argmin()
        if not self.gauss.x[0] < x < self.gauss.x[-1]:
            # Christoffel's formula keeps the digits of a tiny weight, which a huge f(x) would need.
            at, polynomials = 0 if x < self.gauss.x[0] else -1, np.cumprod(pivots / self.beta)
            rule.weights[at] = 1 / (1 + polynomials @ polynomials)
        rule.x[at] = x
        return rule


class Lanczos:
    """Bilinear forms of one operator. The latest Krylov spaces are kept, and serve further functions."""

    def __init__(self, operator: Operator) -> None:
        self.operator, self._lock = operator, threading.Lock()
        self._spaces: list[Krylov] = []

    def integral(self, f: Integrand, form: Bilinear, goal: Goal, method: str, path: Path | None) -> Estimate:
        """Take steps until the error is within the goal, or is mostly rounding."""
        parts, masked, contour = _polarised(form), _masked(f), method == "contour" or path is not None
        total = sum(weight for weight, _ in parts)
        for steps in STEPS:
            found = [(weight, self._grow(start, steps)) for weight, start in parts]
            measure = _measure(found, total)
            gauss = spectral_integral(masked, measure, goal, "auto" if contour else method)
            room = np.maximum(goal.allowed(gauss.value) - gauss.error, gauss.error).ravel()
            truncation = sum(abs(weight) * jacobi.change(masked) for weight, jacobi in found)
            if np.all(truncation <= room) or steps == STEPS[-1]:
                truncation += sum(abs(weight) * jacobi.hidden(masked) for weight, jacobi in found if weight)
            if converged := np.all(truncation <= room):
                break
        final = measure.integral(f, goal, method, path) if contour else measure.checked(gauss, masked, goal)
        error = final.error + np.reshape(truncation, final.error.shape)
        final = final._replace(error=error, evaluations=sum(len(jacobi.alpha) for _, jacobi in found))
        if converged and len(parts) > 1 and final.path is None and np.any(error > goal.allowed(final.value)):
            return self._projected(masked, form, goal, min(3 * steps, STEPS[-1]), final)
        trouble = (
            f"Lanczos has not converged in {steps} steps: f is not smooth enough on the spectrum, or has a"
            " singularity too close to it. A looser rtol may pass."
        )
        return final._replace(trouble="" if converged else trouble)

    def _projected(self, f: Integrand, form: Bilinear, goal: Goal, steps: int, rough: Estimate) -> Estimate:
        """Mend the cancellation in a polarised value, which for unrelated a and b is a factor √p.

        In aᵀ(f(A)b) the rounding errors are as nearly orthogonal to a as f(A)b is. That takes twice the steps
        and has no Radau rules, so it serves only afterwards. The difference from bᵀ(f(A)a) shows its noise.
        """
        a, b = FLOAT64.number(form.a), FLOAT64.number(form.b)
        values, error, evaluations = [], rough.error / len(a) ** 0.5, rough.evaluations
        for start, other in ((a, b), (b, a)):
            size = norm(start, FLOAT64)
            jacobi = self._grow(start / size, steps, other)
            found = _measure([(size, jacobi)], size * jacobi.c[0]).integral(f, goal)
            error += (found.error + size * jacobi.change(f).reshape(error.shape)) / 2
            values.append(found.value)
            evaluations += len(jacobi.alpha)
        value, error = (values[0] + values[1]) / 2, error + abs(values[0] - values[1])
        better = (error < rough.error) & (abs(value - rough.value) <= rough.error)
        return Estimate(
            np.where(better, value, rough.value), np.where(better, error, rough.error), evaluations
        )

    def _grow(self, start: Array, steps: int, other: Array = None) -> Jacobi:
        with self._lock:
            known = (
                s for s in self._spaces if np.array_equal(s.start, start) and np.array_equal(s.other, other)
            )
            space = next(known, None) or Krylov(self.operator, start, other)
            self._spaces = [space, *(s for s in self._spaces if s is not space)][:KEPT]
            return space.grow(steps, patient=steps > STEPS[0])


def _polarised(form: Bilinear) -> list[tuple[float, Array]]:
    """Weights w and unit vectors v with aᵀFb = Σ w·vᵀFv, from 4aᵀFb = (a + b)ᵀF(a + b) − (a − b)ᵀF(a − b)."""
    a, b = FLOAT64.number(form.a), FLOAT64.number(form.b)
    if not (a.any() and b.any()):
        return [(0.0, np.eye(1, len(a))[0])]
    first, second = norm(a, FLOAT64), norm(b, FLOAT64)
    if form.b is form.a:
        return [(first * first, a / first)]
    sums = [(sign, a / first + sign * b / second) for sign in (1, -1)]
    return [(sign * first * second * n * n / 4, v / n) for sign, v in sums if (n := norm(v, FLOAT64))]


def _measure(found: list[tuple[float, Jacobi]], total: float) -> AtomicMeasure:
    columns = [(j.gauss.x, w * j.gauss.weights, 0 * j.slack + j.blur, abs(w) * j.slack) for w, j in found]
    x, mass, blur, slack = np.hstack(columns)
    return AtomicMeasure(FLOAT64, x, mass, blur, slack, total)


def _masked(f: Integrand) -> Integrand:
    """f as 0 outside its range. A node may fall in any gap of the spectrum, and so on an end of the range."""
    if f.over == (None, None):
        return f

    def values(x: Array) -> list[Array]:
        return [np.where(within(x, f), part, 0) for part in f.values(x)]

    return f._replace(values=values, over=(None, None))
