"""Calling a user's function, however it is written, on working numbers of any precision."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import numpy as np

from contour.numerics.arithmetic import FLOAT64, LOCK, Arithmetic, Array, Multiprecision
from contour.numerics.clearance import STEPS, differences
from contour.numerics.precision import LimitedPrecision, NotAnalytic
from contour.numerics.ufuncs import wrap

_Caller = Callable[[Array], Array]


@contextmanager
def _no_discarded_parts() -> Iterator[None]:
    """Casting a complex number to a real one becomes an error."""
    with LOCK, warnings.catch_warnings(action="error", category=np.exceptions.ComplexWarning):
        yield


class Function:
    """A user's function of 1-D nodes. Its values have the nodes on their last axis, and NaN where it fails.

    The first call finds out whether it takes arrays or single numbers, and NumPy's or mpmath's.
    """

    def __init__(self, f: Callable[[Any], Any], name: str = "f") -> None:
        if not callable(f):
            raise TypeError(f"{name} must be callable, not {type(f).__name__}")
        self.f, self.name = f, name
        self._callers: dict[tuple[bool, bool], _Caller] = {}
        self._precise = False

    def __call__(self, z: Array, ar: Arithmetic) -> Array:
        z, kind = ar.mid(z), (ar is FLOAT64, ar.is_complex(z[:1]))
        if kind in self._callers:
            return self._values(self._callers[kind](z), ar)
        failures: list[Exception] = []
        for caller in self._conventions(ar):
            try:
                values = self._values(self._first_call(caller, z, guarded=kind[1]), ar)
            except Exception as failure:  # Whatever f raises may only mean that it expects another type.
                failures.append(failure)
                continue
            if ar is not FLOAT64 and not self._precise:
                self._check_precision(caller, z[ar.finite(values).reshape(-1, len(z)).all(axis=0)], ar)
            if ar is FLOAT64 or self._precise:  # With no finite value yet, the check is still to come.
                self._callers[kind] = caller
            return values
        if ar is not FLOAT64:
            with FLOAT64.active():
                self(FLOAT64.number(z), FLOAT64)  # If this fails too, the fault is not one of precision.
            raise self._limit(f"accepts only float64 ({failures[0]})")
        if kind[1] and any(not is_complex for _, is_complex in self._callers):
            raise NotAnalytic(
                f"{self.name} accepts only real numbers ({failures[1]}), and a contour needs complex ones.",
                final=True,
            )
        raise failures[1]

    def _conventions(self, ar: Arithmetic) -> list[_Caller]:
        if ar is FLOAT64:
            # Python numbers, because math.exp would drop the imaginary part of a NumPy one.
            return [lambda z: self.f(z.copy()), lambda z: self._each(z.tolist())]
        return [
            lambda z: self.f(wrap(z.copy())),
            lambda z: self._each(ar.export(z)),
            lambda z: self._each(map(wrap, z)),
        ]

    def _first_call(self, caller: _Caller, z: Array, *, guarded: bool) -> Array:
        """One node apart from several, which exposes a function that ignores or branches on its nodes."""
        parts = [z[:1], z[1:] if len(z) > 2 else z[[-1, -1]]]
        with _no_discarded_parts() if guarded else nullcontext():
            values = [np.asarray(caller(part)) for part in parts]
        if any(v.shape[-1:] != part.shape for v, part in zip(values, parts, strict=True)):
            raise ValueError(f"{self.name} must return one value for each node, along its last axis")
        if values[0].shape[:-1] != values[1].shape[:-1]:  # The lone node failed.
            values[0] = np.broadcast_to(values[0], (*values[1].shape[:-1], 1))
        return np.concatenate(values, axis=-1)[..., : len(z)]

    def _each(self, nodes: Any) -> Array:
        def attempt(z: Any) -> Any:
            try:
                return np.asarray(self.f(z))
            except (ZeroDivisionError, OverflowError):
                return np.nan
            except ValueError as failure:
                if any(word in str(failure) for word in ("domain", "pole", "expected a")):  # math, mpmath
                    return np.nan
                raise

        return np.stack(np.broadcast_arrays(*map(attempt, nodes)), axis=-1)

    def _values(self, values: Any, ar: Arithmetic) -> Array:
        values = np.asarray(values)
        if values.dtype.kind not in "biufcO" or (values.dtype == object and None in values.flat[:1]):
            raise TypeError(f"{self.name} must return numbers, not {values.ravel().tolist()[0]!r}")
        return ar.mid(ar.number(values))

    def _check_precision(self, caller: _Caller, z: Array, ar: Arithmetic) -> None:
        """Refuse a function that passes through 53 bits on the way, whatever type it returns."""
        if not len(z):
            return
        at = np.array([1, 3, 5]) * len(z) // 7
        spacing = (z[(at + 1) % len(z)] - z[at] if len(z) > 1 else z + 0.3) * np.array([0.05, 0.06, 0.07])
        # Beside the nodes and not at them, since f may be singular at an edge or an atom.
        rounds, wide = self._rounds(caller, z[at] + spacing / 16, spacing), (ar.abs(z[at]) + 1) / 1000
        if not rounds and np.all(ar.abs(spacing) < wide / 100):
            # Among nodes so close, a rounded f is merely constant. Further off it may not be defined.
            with suppress(Exception):
                rounds = self._rounds(caller, z[at] + wide * np.array([1, 1.3, 1.7]), wide)
        if rounds:
            raise self._limit("rounds to float64, as math, cmath and most of scipy.special do")
        self._check_meaning(caller, z[at] + spacing / 2**16)
        self._precise = True

    def _rounds(self, caller: _Caller, z: Array, spacing: Array, bits: int = 400) -> bool:
        """A third difference shrinks with the cube of its step, unless it consists of rounding errors."""
        with (fine := Multiprecision(bits)).active():
            steps = fine.number(np.outer([2.0**-20, 2.0**-30], STEPS[:4]))
            nodes = fine.mid(fine.mid(z)[:, None, None] + fine.mid(spacing)[:, None, None] * steps)
            values = self._values(caller(nodes.ravel()), fine).reshape(-1, 2, 4)
            coarse, close = fine.log10(differences(values, 3, fine)).T
            size = fine.log10(values[:, 1, 0])
        # It should fall by 9 decades. If f hardly changes, rounding makes it vanish instead.
        rounding = np.where(close > coarse - 4.5, close, np.where(close < coarse - 18, coarse, size)) - size
        suspect = bool(np.any((rounding > -90) & (rounding < -10)))
        # Cancellation within f looks the same, but more bits remove it.
        return suspect and (bits > 400 or self._rounds(caller, z, spacing, 4000))

    def _check_meaning(self, caller: _Caller, z: Array) -> None:
        """Refuse a function that means something else on objects, where `np.asarray(z).imag` is 0."""
        try:
            with np.errstate(all="raise"):
                z = z.astype(complex if Multiprecision(53).is_complex(z) else float)
                expected = np.asarray(self.f(z.copy()), dtype=complex)
        except Exception:  # There is nothing to compare with.
            return

        def at(bits: int) -> Array:
            with (ar := Multiprecision(bits)).active():
                return self._values(caller(ar.number(z)), ar).astype(complex)

        found = at(200)
        differs = abs(found - expected) > 1e-3 * abs(expected)
        # Cancellation in float64 would differ too, but then so would few bits from many.
        if differs.any() and (differs & (abs(at(40) - found) <= 1e-6 * abs(found))).any():
            raise self._limit("has other values on many digits, as `.imag` has after np.array or np.asarray")

    def _limit(self, finding: str) -> LimitedPrecision:
        return LimitedPrecision(
            f"More digits are needed, but {self.name} {finding}. Write it with NumPy ufuncs or with mpmath."
        )
