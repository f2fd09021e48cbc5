"""The decompositions of one symmetric matrix, from the cheapest to the most accurate, each made on demand."""

from functools import cached_property
from typing import Any

import numpy as np

from contour.numerics.arithmetic import FLOAT64, Arithmetic, Array
from contour.numerics.precision import LimitedPrecision
from stieltjes.matrices.eigen import Spectrum, decompose
from stieltjes.matrices.operators import is_operator, times

MAX_DENSIFIED = 2000
"""A sparse matrix or an operator up to this size is made dense when all of its eigenvalues are needed."""
MAX_WORK = 200**3 * 256
"""The largest p³ times bits of an eigendecomposition in multiprecision."""


class Spectra:
    """Of a dense or sparse matrix, or of an operator whose products have the relative error `noise`."""

    def __init__(self, matrix: Any, noise: float) -> None:
        self.matrix, self.noise, self.p = matrix, noise, matrix.shape[0]
        self.implicit, self.too_large = (
            hasattr(matrix, "matvec"),
            is_operator(matrix) and self.p > MAX_DENSIFIED,
        )
        self.backward_error = (8 + self.p**0.5) * FLOAT64.eps + noise
        """That of LAPACK, relative to ‖A‖."""
        self._precise: Spectrum | None = None

    @cached_property
    def _dense(self) -> Array:
        if self.too_large:
            raise TypeError(
                f"This needs every eigenvalue, and a sparse matrix or an operator with over {MAX_DENSIFIED}"
                " rows gives only aᵀf(A)b. For a trace, pass probes= and rng= to functional; or make A dense."
            )
        if not is_operator(self.matrix):
            return self.matrix
        columns = np.array([times("A", self.matrix, unit) for unit in np.eye(self.p)])
        return (columns + columns.T) / 2

    def try_lapack(self, ar: Arithmetic) -> bool:
        """Whether LAPACK's results might serve, and save a refinement that costs several times as much."""
        return ar is FLOAT64 and "refined" not in vars(self)

    @cached_property
    def eigvalsh(self) -> Array:
        return self.eigh[0] if "eigh" in vars(self) else np.linalg.eigvalsh(FLOAT64.number(self._dense))

    @cached_property
    def eigh(self) -> tuple[Array, Array]:
        values, vectors = np.linalg.eigh(FLOAT64.number(self._dense))
        return values, vectors

    @cached_property
    def refined(self) -> Spectrum:
        with FLOAT64.active():
            spectrum = decompose(self._dense, FLOAT64, vars(self).pop("eigh", None))
        if self.implicit:  # Its columns are themselves computed.
            return spectrum._replace(blur=spectrum.blur + self.noise * abs(spectrum.values[0]).max())
        return spectrum

    def at(self, ar: Arithmetic) -> Spectrum:
        """In multiprecision if that is wanted and affordable. Otherwise it still has about 20 digits."""
        if ar is not FLOAT64 and (self.implicit or self.too_large):
            raise LimitedPrecision("Operators and large sparse matrices are limited to float64.")
        if ar is FLOAT64 or (self.p > 64 and self.p**3 * ar.bits > MAX_WORK):
            return self.refined
        spectrum = self._precise
        if spectrum is None or spectrum.ar.bits < ar.bits:
            spectrum = self._precise = decompose(self._dense, ar)
        return spectrum
