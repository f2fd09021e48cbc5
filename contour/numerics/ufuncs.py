"""An array of FLINT numbers on which a function written with NumPy means what it says.

On a plain object array `.imag` is 0, `1j * z` and `np.arctan(z)` raise, and comparisons of balls are
False when in doubt.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from flint import acb, arb

from contour.numerics.arithmetic import Array, Multiprecision, elementwise

_ar = Multiprecision(0)  # Conversions use whatever precision is active.


def _method(name: str, *arguments: Any) -> Callable[[Any], Any]:
    return operator.methodcaller(name, *arguments)


_SCALAR: dict[str, Callable[..., Any]] = {
    **{f"arc{name}": _method(f"a{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{name: _method(name) for name in ("erf", "erfc", "erfi", "gamma", "rgamma", "floor", "ceil")},
    "arctan2": arb.atan2,
    "cbrt": lambda x: x.sgn() * abs(x).root(3),
    "conjugate": lambda x: x.conjugate() if isinstance(x, acb) else x,
    "exp2": lambda x: 2**x,
    "expit": lambda x: 1 / (1 + (-x).exp()),
    "fabs": abs,
    "heaviside": lambda x, middle: middle if x == 0 else arb(int(x > 0)),
    "hypot": lambda x, y: (x * x + y * y).sqrt(),
    "log10": lambda x: x.log() / arb(10).log(),
    "log2": lambda x: x.log() / arb(2).log(),
    "logaddexp": lambda x, y: (x.exp() + y.exp()).log(),
    "sign": _method("sgn"),
}
_UFUNCS = {name: elementwise(f, getattr(np, name, np.exp).nin) for name, f in _SCALAR.items()}
_UFUNCS["isfinite"] = _ar.finite
_UFUNCS["isnan"] = lambda x: ~_ar.finite(x)
_FUNCTIONS: dict[Any, Callable[[Any], Any]] = {  # NumPy's own look at the dtype, or use a 53-bit π.
    np.angle: lambda z: np.arctan2(z.imag, z.real),
    np.iscomplex: lambda z: z.imag != 0,
    np.isreal: lambda z: z.imag == 0,
    np.sinc: lambda z: wrap(_ar.mid(elementwise(_method("sinc_pi"))(_ar.number(z)))),
}
_RATIONAL = (np.add, np.subtract, np.multiply, np.divide, np.matmul)


@elementwise
def _significant(x: Any) -> Any:
    """The midpoint, or NaN for the ball with no correct bit that FLINT returns for a huge argument."""
    return x.mid() if x.rel_accuracy_bits() > 0 or x.rel_one_accuracy_bits() > 64 else arb.nan()


class Nodes(np.ndarray[Any, Any]):
    """Multiprecision nodes as a user's function receives them."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        plain = [_ar.number(x) for x in inputs]
        (out,) = keywords.pop("out", (None,))
        if (where := keywords.pop("where", True)) is not True:  # Reductions always pass it.
            keywords.update(out=None if out is None else np.asarray(out), where=np.asarray(where))
        result = getattr(_UFUNCS.get(ufunc.__name__, ufunc), method)(*plain, **keywords)
        if np.asarray(result).dtype != object:
            return result
        result = wrap(_ar.mid(result) if ufunc in _RATIONAL else _significant(result))
        if out is not None:
            if out.dtype != object:
                raise TypeError("a float64 array cannot hold a multiprecision result")
            out[...] = result
        return result if out is None else out

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Any:
        if function in _FUNCTIONS and len(arguments) == 1 and not keywords:
            return _FUNCTIONS[function](arguments[0])
        result = super().__array_function__(function, types, arguments, keywords)
        return (
            wrap(_ar.number(result)) if isinstance(result, np.ndarray) and result.dtype == object else result
        )

    @property  # type: ignore[misc]
    def real(self) -> Any:
        return wrap(_ar.real(_ar.number(self)))

    @property  # type: ignore[misc]
    def imag(self) -> Any:
        return wrap(_ar.imag(_ar.number(self)))

    def conjugate(self) -> Any:
        return np.conjugate(self)

    conj = conjugate

    def _mpmath_(self, *precision: Any) -> Any:
        """Lets mpmath's functions take a single node."""
        if self.ndim:
            raise TypeError("mpmath takes one number at a time")
        return _ar.export(self.item())


def wrap(x: Array) -> Nodes:
    return np.asarray(x, dtype=object).view(Nodes)
