"""What a computation returns, or raises."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import mpmath
import numpy as np


class _Packed(NamedTuple):
    """The raw form of an mpmath number. Unpickling the number itself rounds it to the current precision."""

    parts: Any
    is_complex: bool


def _recode(x: Any) -> Any:
    """Pack the mpmath numbers within x, and unpack the packed ones."""
    if isinstance(x, _Packed):
        return (mpmath.mp.make_mpc if x.is_complex else mpmath.mp.make_mpf)(x.parts)
    if isinstance(x, mpmath.mpf):
        return _Packed(x._mpf_, False)
    if isinstance(x, mpmath.mpc):
        return _Packed(x._mpc_, True)
    if isinstance(x, np.ndarray) and x.dtype == object:
        return np.frompyfunc(_recode, 1, 1)(x)
    if type(x) is dict:
        return {key: _recode(value) for key, value in x.items()}
    return type(x)(map(_recode, x)) if type(x) in (list, tuple) else x


class KeepsDigits:
    """Makes the mpmath numbers among an object's fields survive pickling and copying."""

    def __getstate__(self) -> Any:
        return _recode(vars(self))

    def __setstate__(self, state: Any) -> None:
        vars(self).update(_recode(state))


def trusted(value: Any, error: Any) -> str:
    """One number, rounded to the digits that its error leaves trustworthy."""
    value, error = mpmath.mpmathify(value), mpmath.mpmathify(error)
    if isinstance(value, mpmath.mpc):
        real, imag = trusted(value.real, error), trusted(value.imag, error)
        return f"({real}{'' if imag.startswith('-') else '+'}{imag}j)"
    if not mpmath.isfinite(value):
        return str(float(value))
    if abs(value) <= error:
        return "0"
    with mpmath.workdps(20):
        digits = int(mpmath.log10(abs(value) / error)) if error else max(17, value.bc * 3 // 10)
    return str(mpmath.nstr(value, max(digits, 1), strip_zeros=not error))


@dataclass(frozen=True, eq=False, repr=False)
class Result(KeepsDigits):
    """A computed value with an estimate of its numerical error.

    Attributes:
        value: A number, or an array for many integrands. It is real when the problem is.
        error: Covers truncation, rounding and inner solvers. It has the shape of `value`.
        evaluations: The number of nodes used, over all the precisions tried.
        path: The path of integration, or None if the contour was collapsed onto the spectrum.
        standard_error: The sampling error of a stochastic estimate, which `error` does not include.
    """

    value: Any
    error: Any
    evaluations: int = 0
    path: Any = None
    standard_error: Any = None

    def __float__(self) -> float:
        return float(self.value)

    def __complex__(self) -> complex:
        return complex(self.value)

    def __str__(self) -> str:
        if np.ndim(self.value):
            value, error = np.ravel(self.value), np.ravel(self.error)
            index = np.arange(value.size).reshape(np.shape(self.value))
            return np.array2string(index, formatter={"int": lambda i: trusted(value[i], error[i])})
        text = f"{trusted(self.value, self.error)} ± {_brief(self.error)}"
        return (
            text if self.standard_error is None else f"{text} (sampling error {_brief(self.standard_error)})"
        )

    def __repr__(self) -> str:
        return f"Result({self}, evaluations={self.evaluations})"


def _brief(error: Any) -> str:
    return str(mpmath.nstr(mpmath.mpmathify(error), 2, min_fixed=-2, max_fixed=3))


class AccuracyError(ArithmeticError):
    """The tolerance could not be met. `result` is the best `Result` reached."""

    __module__ = "contour"  # Tracebacks show the public name.

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = Result(float("nan"), float("inf")) if result is None else result
