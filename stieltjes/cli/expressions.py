"""Arithmetic in z, typed by a user.

Python's parser gives the syntax tree, and nothing is ever compiled or executed from it. The few kinds of node
that are allowed become a postfix program of NumPy ufuncs, which serves every precision. Rational constants
are folded exactly, and rounded only when the precision is known.
"""

import ast
import operator
import re
import warnings
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from contour.numerics.arguments import MAX_EXPONENT, exact
from contour.numerics.arithmetic import FLOAT64, Arithmetic, Array, arithmetic_of, with_digits
from contour.numerics.ufuncs import wrap

MAX_LENGTH = 20_000
"""Characters, which leaves room for a constant with the most digits that can be asked for."""
_MAX_BITS = 4 * MAX_LENGTH
"""A ratio of longer integers is not kept exact."""


class _Operation(NamedTuple):
    apply: Callable[..., Any]
    inputs: int = 1
    exactly: Callable[..., Any] | None = None
    """The same on Fractions. It gives None if the result is not one of them."""


class _Constant(NamedTuple):
    value: Callable[[Arithmetic], Array]


def _special(name: str) -> _Operation:
    def apply(x: Array) -> Array:
        from scipy import special

        return getattr(special, name)(x)

    return _Operation(apply)


def _power(x: Fraction, y: Fraction) -> Fraction | None:
    return x ** int(y) if y.denominator == 1 and _bits(x) * abs(y) <= _MAX_BITS else None


def _bits(x: Fraction) -> int:
    return max(x.numerator.bit_length(), x.denominator.bit_length())


_TRIGONOMETRIC = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
FUNCTIONS = {
    **{
        name: _Operation(getattr(np, name))
        for name in ("sqrt", "exp", "expm1", "log", "log1p", "log2", "log10")
    },
    **{name: _Operation(getattr(np, name)) for name in _TRIGONOMETRIC},
    **{f"a{name}": _Operation(getattr(np, f"arc{name}")) for name in _TRIGONOMETRIC},
    **{name: _special(name) for name in ("erf", "erfc", "gamma")},
    "abs": _Operation(np.abs),
    # Off the axis these go by real parts, which makes them analytic wherever they are on the axis.
    "min": _Operation(lambda x, y: np.where(x.real > y.real, y, x) + 0 * y, 2),
    "max": _Operation(lambda x, y: np.where(x.real < y.real, y, x) + 0 * y, 2),
}
_ALIASES = {"ln": "log", **{f"arc{name}": f"a{name}" for name in _TRIGONOMETRIC}}
_OPERATORS: dict[type, _Operation] = {
    ast.Add: _Operation(np.add, 2, operator.add),
    ast.Sub: _Operation(np.subtract, 2, operator.sub),
    ast.Mult: _Operation(np.multiply, 2, operator.mul),
    ast.Div: _Operation(np.divide, 2, operator.truediv),
    ast.Pow: _Operation(np.power, 2, _power),
    ast.UAdd: _Operation(lambda x: x, 1, operator.pos),
    ast.USub: _Operation(np.negative, 1, operator.neg),
}
_CONSTANTS = {
    "pi": _Constant(lambda ar: ar.pi),
    "e": _Constant(lambda ar: np.exp(ar.number(1))),
    "i": _Constant(lambda ar: ar.number(1j)),
}
_Z = "z"
_Step = _Operation | _Constant | Fraction | str


class Expression:
    """A function of z, from text. It takes the arrays that `contour.numerics.functions.Function` passes.

    Args:
        name: What to call the text in an error message.
        parameters: More names that it may use, with their exact values.

    >>> Expression("c*z^2 + 0.1 + 0.2 - 0.3*z", parameters={"c": Fraction(1, 2)})(np.array([0.0, 2.0]))
    array([0.3, 1.7])
    """

    def __init__(
        self, text: str, name: str = "the expression", parameters: Mapping[str, Fraction] = {}
    ) -> None:
        self.text, self.name = " ".join(text.split()), name
        names: dict[str, _Step] = {**_CONSTANTS, **parameters, "z": _Z}
        try:
            self._program = _fold(_postfix(self.text, names))
        except ValueError as fault:
            raise ValueError(f"{name}: {fault}") from None

    def __call__(self, z: Array) -> Array:
        ar = arithmetic_of(z)
        z = _operand(ar.number(z), ar)
        return _run(self._program, z, ar) + np.zeros(np.shape(z))

    def constant(self, digits: int) -> Any:
        """The value of an expression without z: a Fraction if it is one, and otherwise an mpmath number."""
        if _Z in self._program:
            raise ValueError(f"{self.name} must be a constant, without z")
        if isinstance(self._program[-1], Fraction):
            return self._program[-1]
        with (ar := with_digits(digits)).active():
            return ar.export(_run(self._program, None, ar))


def _parse(source: str) -> ast.expr:
    if odd := re.search(r"[^\w .,+\-*/()]", source, re.ASCII):
        raise ValueError(f"the character {odd[0]!r} has no place in arithmetic")
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source, mode="eval").body
    except SyntaxError as fault:
        hint = " Write a product with *." if re.search(r"[\d)] ?[a-z(]|\w \w", source) else ""
        raise ValueError(f"{fault.msg.partition('.')[0]}.{hint}") from None
    except (RecursionError, MemoryError):
        raise ValueError("it has too many terms or levels") from None


def _postfix(text: str, names: Mapping[str, _Step]) -> list[_Step]:
    """The steps of the expression, operands first. A loop, because a long sum is a deep tree."""
    if not 0 < len(text) <= MAX_LENGTH:
        raise ValueError(f"it must have from 1 to {MAX_LENGTH} characters")
    source = text.replace("^", "**").replace("−", "-")
    pending = [_parse(source)]
    steps: list[_Step] = []
    while pending:
        node = pending.pop()
        spelling = source[node.col_offset : node.end_col_offset]
        match node:
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                steps.append(_OPERATORS[type(op)])
                pending += [left, right]
            case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
                steps.append(_OPERATORS[type(sign)])
                pending.append(operand)
            case ast.Call(ast.Name(name), operands, []):
                if not (function := FUNCTIONS.get(_ALIASES.get(name, name))):
                    raise ValueError(f"{name} is not a function. The functions are {', '.join(FUNCTIONS)}")
                if len(operands) != function.inputs:
                    raise ValueError(f"{name} takes {('one argument', 'two arguments')[function.inputs - 1]}")
                steps.append(function)
                pending += operands
            case ast.Name(name):
                if name not in names:
                    raise ValueError(f"{name} is not a known value. The values are {', '.join(names)}")
                steps.append(names[name])
            case ast.Constant(complex()):
                steps += [_OPERATORS[ast.Mult], _CONSTANTS["i"], exact("a constant", spelling[:-1])]
            case ast.Constant(int() | float()):
                steps.append(exact("a constant", spelling))
            case _:
                raise ValueError(f"{spelling[:40]!r} is not arithmetic")
    return steps[::-1]


def _fold(steps: list[_Step]) -> list[_Step]:
    """Do the rational arithmetic, and refuse any constant part that is undefined or out of range."""
    program: list[_Step] = []
    rough: list[Array] = []  # The value of each operand in waiting, or None if it depends on z.
    with (ar := with_digits(200)).active():
        for step in steps:
            value = None
            if isinstance(step, _Operation):
                operands, last = [rough.pop() for _ in range(step.inputs)][::-1], program[-step.inputs :]
                if (folded := _exactly(step, last)) is not None:
                    del program[-step.inputs :]
                    step = folded
                elif all(x is not None for x in operands):
                    value = step.apply(*operands)
            if isinstance(step, Fraction | _Constant):
                value = _run([step], None, ar)
            if value is not None and not abs(value) < ar.number(10) ** (MAX_EXPONENT + 1):
                raise ValueError(f"a constant in it is undefined, or larger than 1e{MAX_EXPONENT}")
            program.append(step)
            rough.append(value)
    return program


def _exactly(operation: _Operation, operands: list[_Step]) -> Fraction | None:
    if not (operation.exactly and all(isinstance(x, Fraction) for x in operands)):
        return None
    try:
        result: Fraction | None = operation.exactly(*operands)
    except ZeroDivisionError:
        raise ValueError("it divides by zero") from None
    return result if result is None or _bits(result) <= _MAX_BITS else None


def _operand(x: Array, ar: Arithmetic) -> Array:
    return x if ar is FLOAT64 else wrap(ar.number(x))


def _run(program: list[_Step], z: Array, ar: Arithmetic) -> Array:
    stack: list[Array] = []
    for step in program:
        if isinstance(step, _Operation):
            value = step.apply(*[stack.pop() for _ in range(step.inputs)][::-1])
        elif isinstance(step, _Constant):
            value = step.value(ar)
        elif isinstance(step, Fraction):
            # Rounding 1e-400 to 0 would change the function. NaN makes the caller raise the precision.
            value = ar.number(np.nan if ar is FLOAT64 and step and not 1e-307 < abs(step) < 1e308 else step)
        else:
            value = z
        stack.append(_operand(value, ar))
    return stack.pop()
