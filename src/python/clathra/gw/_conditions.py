"""Evaluates conditions on a bank's columns, such as ``mtotal < 4``. It knows arithmetic only, and runs no code."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clathra.errors import InvalidInputError

_OPERATORS: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.BitAnd: np.bitwise_and,
    ast.BitOr: np.bitwise_or,
    ast.BitXor: np.bitwise_xor,
    ast.Invert: np.invert,
    ast.And: np.bitwise_and,
    ast.Or: np.bitwise_or,
    ast.Not: np.invert,
}
# They are evaluated in the bank's own precision, as PyCBC does, so that a template on a boundary falls the same way.
_DERIVED = {
    "mtotal": "mass1 + mass2",
    "eta": "mass1 * mass2 / mtotal**2",
    "mchirp": "eta**0.6 * mtotal",
    "primary_mass": "maximum(mass1, mass2)",
    "secondary_mass": "minimum(mass1, mass2)",
    "q": "primary_mass / secondary_mass",
    "chi_eff": "(spin1z * mass1 + spin2z * mass2) / mtotal",
}


def evaluate(condition: str, columns: Mapping[str, Any], count: int) -> NDArray[np.bool_]:
    try:
        with np.errstate(all="ignore"):
            holds = np.broadcast_to(_value(ast.parse(condition, mode="eval").body, columns), count)
        if holds.dtype != bool:
            raise ValueError("it is not a comparison")
    except (SyntaxError, ValueError, TypeError, OverflowError, RecursionError) as error:
        # NumPy refuses `4 & mchirp`, which is what `mtotal < 4 & mchirp < 2` holds.
        cause = "join comparisons as in (mtotal < 4) & (q < 2)" if isinstance(error, TypeError) else error.args[0]
        raise InvalidInputError(f"the approximant's condition {condition!r} is wrong: {cause}") from None
    return holds


def _value(node: ast.expr, columns: Mapping[str, Any]) -> Any:
    value: Callable[[ast.expr], Any] = functools.partial(_value, columns=columns)
    match node:
        case ast.Constant(int() | float() as number):
            return float(number)
        case ast.Name(name) if name in columns:
            return np.asarray(columns[name])
        case ast.Name(name) if name in _DERIVED:
            return value(ast.parse(_DERIVED[name], mode="eval").body)
        case ast.Name(name):
            raise ValueError(f"{name} is not one of {', '.join([*columns, *_DERIVED])}")
        case ast.UnaryOp(operator, operand):
            return _OPERATORS[type(operator)](value(operand))
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            return _OPERATORS[type(operator)](value(left), value(right))
        case ast.BoolOp(operator, operands):
            return functools.reduce(_OPERATORS[type(operator)], map(value, operands))
        case ast.Compare(left, operators, others) if all(type(each) in _OPERATORS for each in operators):
            sides = [value(side) for side in (left, *others)]
            tests = (_OPERATORS[type(each)](*sides[i : i + 2]) for i, each in enumerate(operators))
            return functools.reduce(np.logical_and, tests)
        case ast.Call(ast.Name(name), arguments, []) if getattr(vars(np).get(name), "nin", None) == len(arguments):
            return vars(np)[name](*map(value, arguments))
    raise ValueError(f"{ast.unparse(node)} is not arithmetic, a comparison or one of NumPy's elementwise functions")
