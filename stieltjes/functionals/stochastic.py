"""Traces from random vectors (Hutchinson): tr(BF) is the mean of vᵀBFv over vectors v of random signs."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from contour.numerics import arguments
from contour.numerics.arithmetic import FLOAT64, Array
from contour.numerics.precision import Estimate, Goal, Settings, certify
from contour.numerics.result import Result
from stieltjes.matrices.eigen import norm
from stieltjes.matrices.forms import Bilinear
from stieltjes.matrices.operators import is_operator, times
from stieltjes.matrices.validation import matrix_or_diagonal
from stieltjes.progress import progress

MAX_PROBES = 10**6


def stochastic_trace(
    bilinear: Callable[[Bilinear, Goal], Estimate], p: int, B: Any, probes: Any, rng: Any, settings: Settings
) -> Result:
    """tr(BF)/p with its standard error, given a way to compute aᵀFb. B may be None."""
    probes = arguments.integer("probes", probes, least=2, most=MAX_PROBES)
    seed, spread = seed_of(rng), []
    if B is not None:
        B = B if is_operator(B) else matrix_or_diagonal("trace", B)
        if set(B.shape) != {p}:
            raise ValueError(f"trace must have the law's dimension {p}, not shape {B.shape}")

    def compute(goal: Goal) -> Estimate:
        ar, stream = goal.ar, np.random.default_rng(seed)  # Every attempt has the same probes.
        signs = (2.0 * stream.integers(2, size=p) - 1 for _ in range(probes))
        found = [bilinear(Bilinear(_image(B, v), v), goal) for v in progress(signs, probes, "Probing")]
        values = np.stack([one.value for one in found], axis=-1) / p
        mean = values.sum(axis=-1, keepdims=True) / probes
        spread.append(settings.export(norm(values - mean, ar) / (probes * (probes - 1)) ** 0.5, ar))
        return Estimate(
            mean[..., 0][()],
            sum(one.error for one in found) / (probes * p),
            sum(one.evaluations for one in found),
            trouble=max(one.trouble for one in found),
        )

    result = certify(compute, settings)
    return replace(result, standard_error=spread[-1])


def seed_of(rng: Any) -> list[int]:
    """A seed from the caller's generator, for random numbers that must be drawn again or elsewhere."""
    try:
        return list(np.random.default_rng(rng).integers(2**32, size=4).tolist())
    except (TypeError, ValueError) as failure:
        raise type(failure)(f"rng must be a seed or a numpy.random.Generator, not {rng!r}") from None


def _image(B: Any, v: Array) -> Array:
    """Bv. Since F is symmetric, (Bv)ᵀFv has the mean tr(BF) too, and needs no transpose of an operator."""
    if B is None:
        return v
    if is_operator(B):
        return times("trace", B, v)
    return FLOAT64.number(B) * v if B.ndim == 1 else FLOAT64.number(B) @ v
