"""The one place that knows how numbers are represented.

Algorithms are written with operators and NumPy ufuncs, and ask an `Arithmetic` for everything else.
`FLOAT64` computes on ordinary arrays. `Multiprecision` computes on object arrays of FLINT balls, used as
floating-point numbers: only their midpoints count.
"""

import math
import operator
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, TypeAlias

import flint
import mpmath
import numpy as np
from flint import acb, acb_mat, arb, arb_mat

Array: TypeAlias = Any
"""An array of working numbers, real or complex."""
Scalar: TypeAlias = Any
"""One working number."""

_AS_IT_IS = nullcontext()

LOCK = threading.RLock()
"""Guards what is process-wide: the precisions of FLINT and mpmath, and the warning filters."""

# Until glibc has freed one large block, it returns each freed array to the kernel, and the page faults on
# the next one cost five times as much as filling it with exponentials. This block is never touched.
np.empty(2**21)


class Arithmetic(ABC):
    """The operations that differ between precisions. Each takes a scalar or an array."""

    bits: int
    eps: Scalar
    pi: Scalar

    @property
    def digits(self) -> float:
        """Decimal digits carried."""
        return self.bits * math.log10(2)

    @abstractmethod
    def active(self) -> Any:
        """The context in which to compute. Overflow and invalid operations give inf or NaN silently."""

    def rough(self) -> Any:
        """A context for error estimates, which need the range of the arithmetic but not its digits."""
        return _AS_IT_IS

    @abstractmethod
    def number(self, x: Any) -> Array:
        """Working numbers from ints, floats, Fractions, mpmath numbers or other working numbers."""

    @abstractmethod
    def export(self, x: Array) -> Any:
        """What users get: floats, or mpmath numbers that keep every digit."""

    @abstractmethod
    def complex(self, real: Array, imag: Array = 0) -> Array:
        """real + i·imag. With one argument, which may be complex already, only the type changes."""

    @abstractmethod
    def is_complex(self, x: Array) -> bool:
        """Whether the type of x is complex."""

    @abstractmethod
    def real(self, x: Array) -> Array: ...

    @abstractmethod
    def imag(self, x: Array) -> Array: ...

    @abstractmethod
    def conj(self, x: Array) -> Array: ...

    @abstractmethod
    def mid(self, x: Array) -> Array:
        """Drop ball radii. Iterations need this, and so does any test for equality."""

    @abstractmethod
    def finite(self, x: Array) -> Array: ...

    @abstractmethod
    def sin_cos_pi(self, x: Array) -> tuple[Array, Array]:
        """sin(πx) and cos(πx)."""

    @abstractmethod
    def arcsin(self, x: Array) -> Array: ...

    @abstractmethod
    def erfc(self, x: Array) -> Array: ...

    @abstractmethod
    def fft(self, x: Array) -> Array:
        """The discrete Fourier transform of a 1-D array, with NumPy's sign and scale."""

    @abstractmethod
    def solve(self, a: Array, b: Array) -> Array:
        """a⁻¹b for stacks of matrices, as `numpy.linalg.solve`."""

    def inverse(self, a: Array) -> Array:
        """a⁻¹ for one square matrix, which may be overwritten. It is NaN if a is singular."""
        return self.solve(a, self.number(np.eye(len(a))))

    @abstractmethod
    def matmul(self, a: Array, b: Array) -> Array:
        """a @ b for matrices or stacks of them, several times faster than the operator at many digits."""

    @abstractmethod
    def abs(self, x: Array) -> Array: ...

    @abstractmethod
    def log10(self, x: Array) -> Array:
        """log₁₀|x| in float64, whose range holds it even where it does not hold x."""

    def exp_i_pi(self, x: Array) -> Array:
        """The points exp(iπx) of the unit circle, for real x."""
        sine, cosine = self.sin_cos_pi(x)
        return self.complex(cosine, sine)

    def or_zero(self, x: Array) -> Array:
        """x with 0 in the place of whatever is not finite."""
        return np.where(self.finite(x), x, self.number(0))

    def narrow(self, x: Array) -> Array:
        """x as real numbers if it has no imaginary part, and otherwise as it is."""
        return self.real(x) if self.is_complex(x) and np.all(self.mid(self.imag(x)) == 0) else x

    @property
    @abstractmethod
    def tiny(self) -> Scalar:
        """A positive number below every magnitude of interest, for guarding a division."""


@dataclass(frozen=True)
class Float64(Arithmetic):
    """IEEE double precision."""

    bits = 53
    eps = np.float64(2.0**-52)
    pi = np.float64(math.pi)
    tiny = np.float64(1e-307)

    def active(self) -> Any:
        return np.errstate(all="ignore")

    def number(self, x: Any) -> Array:
        if type(x) is Fraction:
            rounded = operator.truediv(*x.as_integer_ratio())
            if abs(rounded) < 1e-307 and x and rounded != x:
                raise OverflowError("A parameter is too small for float64.")
            return np.float64(rounded)
        if type(x) in (int, float, np.float64):
            return np.float64(x)
        x = np.asarray(x)
        if x.dtype == object:
            return self.narrow(x.astype(complex))[()]
        return x.astype(complex if x.dtype.kind == "c" else float, copy=False)[()]

    def export(self, x: Array) -> Any:
        x = np.asarray(x)
        return x if x.ndim else x.item()

    def complex(self, real: Array, imag: Array = 0) -> Array:
        return real + 1j * imag

    def is_complex(self, x: Array) -> bool:
        return bool(np.iscomplexobj(x))

    def real(self, x: Array) -> Array:
        return x.real

    def imag(self, x: Array) -> Array:
        return x.imag

    def conj(self, x: Array) -> Array:
        return np.conj(x)

    def mid(self, x: Array) -> Array:
        return x

    def finite(self, x: Array) -> Array:
        return np.isfinite(x)

    def sin_cos_pi(self, x: Array) -> tuple[Array, Array]:
        return np.sin(math.pi * x), np.sin(math.pi * (0.5 - x))  # The cosine is exactly 0 at ½.

    def arcsin(self, x: Array) -> Array:
        return np.arcsin(x)

    def erfc(self, x: Array) -> Array:
        if np.size(x) < 1000:  # Importing SciPy's would take longer than a whole curve.
            return np.asarray(elementwise(math.erfc)(x), dtype=float)[()]
        from scipy.special import erfc

        return erfc(x)

    def fft(self, x: Array) -> Array:
        return np.fft.fft(x)

    def solve(self, a: Array, b: Array) -> Array:
        return np.linalg.solve(a, b)

    def inverse(self, a: Array) -> Array:
        from scipy.linalg import get_lapack_funcs

        factor, invert = get_lapack_funcs(("getrf", "getri"), (a,))
        lu, pivots, singular = factor(a.T, overwrite_a=True)  # The transpose is in LAPACK's order already.
        return a * np.nan if singular else invert(lu, pivots, lwork=64 * len(a), overwrite_lu=True)[0].T

    def matmul(self, a: Array, b: Array) -> Array:
        return a @ b

    def abs(self, x: Array) -> Array:
        return abs(x)

    def log10(self, x: Array) -> Array:
        return np.log10(abs(x) + self.tiny)


def elementwise(function: Callable[..., Any], inputs: int = 1, outputs: int = 1) -> Any:
    """A ufunc on object arrays."""
    return np.frompyfunc(function, inputs, outputs)


_BALLS = {arb, acb}


def _to_ball(x: Any) -> Any:
    if type(x) in _BALLS:
        return x
    if type(x) in (int, float):
        return arb(x)
    if isinstance(x, Fraction):
        return (arb(x.numerator) / x.denominator).mid()
    if isinstance(x, np.generic | np.ndarray):
        return _to_ball(float(x) if x.dtype.kind == "f" else x.item())
    if isinstance(x, complex) or hasattr(x, "_mpc_"):
        return acb(_to_ball(x.real), _to_ball(x.imag))
    return arb(x) if not hasattr(x, "_mpf_") or mpmath.isfinite(x) else arb(float(x))


def _to_mpmath(x: Any) -> Any:
    if isinstance(x, acb):
        return mpmath.mp.make_mpc((_to_mpmath(x.real)._mpf_, _to_mpmath(x.imag)._mpf_))
    if not x.mid().is_finite():
        return mpmath.mpf(float(x))
    mantissa, exponent = x.mid().man_exp()
    return mpmath.mp.make_mpf(mpmath.libmp.from_man_exp(int(mantissa), int(exponent)))


_arb, _ball, _mpmath = map(elementwise, (arb, _to_ball, _to_mpmath))
_real, _imag = (elementwise(operator.attrgetter(name)) for name in ("real", "imag"))
_finite, _asin, _erfc = (elementwise(operator.methodcaller(name)) for name in ("is_finite", "asin", "erfc"))
_mid = elementwise(lambda x: x.mid())
_sin_cos_pi = elementwise(operator.methodcaller("sin_cos_pi"), outputs=2)
_complex = elementwise(lambda x, y: acb(x, y) if y else acb(x), inputs=2)
_conj = elementwise(lambda x: x.conjugate() if isinstance(x, acb) else x)


@dataclass(frozen=True)
class Multiprecision(Arithmetic):
    """Binary floating point with `bits` of precision and an unbounded exponent."""

    bits: int

    @property
    def eps(self) -> Scalar:
        return arb((1, 1 - self.bits))

    @property
    def pi(self) -> Scalar:
        return arb.pi().mid()

    @property
    def tiny(self) -> Scalar:
        return arb((1, -(2**200)))

    @contextmanager
    def active(self) -> Iterator[None]:
        with LOCK, flint.ctx.workprec(self.bits), mpmath.workprec(self.bits), FLOAT64.active():
            yield

    def rough(self) -> Any:
        return flint.ctx.workprec(53)

    def number(self, x: Any) -> Array:
        if isinstance(x, np.ndarray) and x.dtype in (int, float):
            return _arb(x.astype(object))
        x = np.asarray(x, dtype=object)
        return x.copy() if x.ndim and _BALLS.issuperset(map(type, x.flat)) else _ball(x)

    def export(self, x: Array) -> Any:
        return _mpmath(self.number(x))

    def complex(self, real: Array, imag: Array = 0) -> Array:
        return _complex(real, imag)

    def is_complex(self, x: Array) -> bool:
        return acb in set(map(type, np.asarray(x).flat))

    def real(self, x: Array) -> Array:
        return _real(x)

    def imag(self, x: Array) -> Array:
        return _imag(x)

    def conj(self, x: Array) -> Array:
        return _conj(x)

    def mid(self, x: Array) -> Array:
        return _mid(x)

    def finite(self, x: Array) -> Array:
        return np.asarray(_finite(x), dtype=bool)

    def sin_cos_pi(self, x: Array) -> tuple[Array, Array]:
        if self.bits < 800 or np.ndim(x) != 1 or len(x) < 100 or self.is_complex(x):
            return tuple(_sin_cos_pi(x))
        # Most nodes are evenly spaced, and the addition formulas cost a fifth as much as the series.
        block, place = np.divmod(np.arange(len(x)), 32)
        anchors, offsets = x[::32], (x[64] - x[0]) / 64 * np.arange(32).astype(object)
        (a, b), (c, d) = np.array(_sin_cos_pi(anchors))[:, block], np.array(_sin_cos_pi(offsets))[:, place]
        sine, cosine = a * d + b * c, b * d - a * c
        apart = self.abs(x - anchors[block] - offsets[place]) > self.abs(x) * (2 * self.eps)
        sine[apart], cosine[apart] = _sin_cos_pi(x[apart])
        return sine, cosine

    def arcsin(self, x: Array) -> Array:
        return _asin(_mid(x))

    def erfc(self, x: Array) -> Array:
        return _erfc(_mid(x))

    def fft(self, x: Array) -> Array:
        return _mid(np.array(acb.dft(list(x)), dtype=object))

    def solve(self, a: Array, b: Array) -> Array:
        matrix = acb_mat if self.is_complex(a) or self.is_complex(b) else arb_mat

        def one(a: Array, b: Array) -> Array:
            x = matrix(a.tolist()).solve(matrix(b.tolist()), nonstop=True, algorithm="approx")
            return np.array(x.tolist(), dtype=object)

        return np.vectorize(one, otypes=[object], signature="(n,n),(n,k)->(n,k)")(_mid(a), _mid(b))

    def matmul(self, a: Array, b: Array) -> Array:
        if a.shape[-2] * b.shape[-1] < 4 or not (a.size and b.size):  # Too thin to repay the conversion.
            return a @ b
        matrix = acb_mat if self.is_complex(a) or self.is_complex(b) else arb_mat
        stack = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        a, b = (np.broadcast_to(x, stack + x.shape[-2:]) for x in (a, b))
        products = [(matrix(a[i].tolist()) * matrix(b[i].tolist())).entries() for i in np.ndindex(stack)]
        return np.array(products, dtype=object).reshape(*stack, a.shape[-2], b.shape[-1])

    def abs(self, x: Array) -> Array:
        return abs(_mid(x))

    def log10(self, x: Array) -> Array:
        with self.rough():
            return np.asarray(np.log(self.abs(x) + self.tiny), dtype=float) / math.log(10)


FLOAT64 = Float64()


def with_digits(digits: float | None) -> Arithmetic:
    """The arithmetic that carries so many decimal digits, or float64 for None."""
    return FLOAT64 if digits is None else Multiprecision(math.ceil(digits * math.log2(10)))


def arithmetic_of(x: Array) -> Arithmetic:
    """The active arithmetic to which the working numbers x belong."""
    return Multiprecision(flint.ctx.prec) if np.asarray(x).dtype == object else FLOAT64
