"""Arithmetic and comparisons over columns. The text is parsed and walked, never executed."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from curtains_hep.errors import suggest

__all__ = ["FUNCTIONS", "Expression", "is_true"]

MAX_LENGTH = 400
MAX_DEPTH = 60

_COLUMN = re.compile(r"\w+(\.[^\W_]\w*)*(\[\d+\])?")


def is_true(values: Any) -> Any:
    """Any number but 0 and NaN."""
    return np.abs(values) > 0


def _both(left: Any, right: Any) -> Any:
    return is_true(left) & is_true(right)


def _either(left: Any, right: Any) -> Any:
    return is_true(left) | is_true(right)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    name: getattr(np, name)
    for name in (
        *("abs", "sign", "floor", "sqrt", "hypot", "exp", "log", "log10", "isfinite"),
        *("sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2"),
        *("sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh"),
    )
} | {
    "min": np.minimum,
    "max": np.maximum,
    "where": lambda condition, yes, no: np.where(is_true(condition), yes, no),
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.And: _both,
    ast.BitAnd: _both,
    ast.Or: _either,
    ast.BitOr: _either,
    ast.Not: np.logical_not,
    ast.Invert: np.logical_not,
}

Lookup = Callable[[str], Any]
_Step = Callable[[Lookup], Any]


class Expression:
    """A formula such as ``tau3_j1 / tau2_j1`` or ``pt_lead > 1200 and delta_eta < 1.3``.

    Everything is computed in float64, where true is 1 and false is 0.

    Attributes:
        names: the columns that it uses. ``muon1.px`` and ``weights[0]`` are each one name.
        numbers: the constants in it.

    Raises:
        ValueError: the text holds anything but names, numbers, operators and the listed functions.
    """

    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise ValueError(f"an expression may have at most {MAX_LENGTH} characters")
        try:
            tree = ast.parse(" ".join(text.split()), mode="eval")
        except SyntaxError as error:
            raise ValueError(
                f"this is no expression ({error.msg}); write 'and', 'or', 'not' and '==' as in Python"
            ) from None
        self.names: list[str] = []
        self.numbers: list[float] = []
        self._text, self._tree = text, tree.body
        self._root = self._compile(tree.body, 0)

    def conditions(self) -> list[str]:
        """The parts that ``and`` joins, or else the whole text."""
        match self._tree:
            case ast.BoolOp(op=ast.And(), values=parts):
                pass
            case ast.BinOp(op=ast.BitAnd(), left=left, right=right):
                parts = [left, right]
            case _:
                return [self._text]
        return [condition for part in parts for condition in Expression(ast.unparse(part)).conditions()]

    def __call__(self, lookup: Lookup) -> Any:
        """The value, given a function from a name to its column."""
        with np.errstate(all="ignore"):
            return self._root(lookup)

    def _compile(self, node: ast.expr, depth: int) -> _Step:
        if depth > MAX_DEPTH:
            raise ValueError(f"an expression may nest at most {MAX_DEPTH} operations")

        def apply(function: Callable[..., Any], *operands: ast.expr) -> _Step:
            steps = [self._compile(operand, depth + 1) for operand in operands]
            return lambda lookup: np.asarray(function(*(step(lookup) for step in steps)), np.float64)

        match node:
            case ast.Constant(value=int() | float() as number) if abs(number) < 1e300:
                self.numbers.append(number)
                return lambda lookup: np.float64(number)
            case ast.Name(id="pi"):
                return lambda lookup: np.float64(np.pi)
            case ast.Name() | ast.Attribute() | ast.Subscript() if _COLUMN.fullmatch(ast.unparse(node)):
                name = ast.unparse(node)
                self.names.append(name)
                return lambda lookup: lookup(name)
            case ast.UnaryOp(op=unary, operand=operand):
                return apply(_OPERATORS[type(unary)], operand)
            case ast.BinOp(op=ast.BitXor()):
                raise ValueError("write a power as '**'")
            case ast.BinOp(op=binary, left=left, right=right) if type(binary) in _OPERATORS:
                return apply(_OPERATORS[type(binary)], left, right)
            case ast.BoolOp(op=logic, values=[first, *rest]):
                return apply(
                    _OPERATORS[type(logic)], first, rest[0] if len(rest) == 1 else ast.BoolOp(logic, rest)
                )
            case ast.Compare(left=left, ops=tests, comparators=others) if all(
                type(test) in _OPERATORS for test in tests
            ):
                sides = [left, *others]
                # Python reads 'a > 1 & b < 2' as 'a > (1 & b) < 2', which is never what was meant.
                if any(isinstance(getattr(side, "op", None), ast.BitAnd | ast.BitOr) for side in sides):
                    raise ValueError("join comparisons with 'and' and 'or', or put each in parentheses")
                terms = [self._compile(side, depth + 1) for side in sides]
                return lambda lookup: _chain(tests, [term(lookup) for term in terms])
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
                if name not in FUNCTIONS:
                    raise ValueError(
                        f"there is no function {name!r}. {suggest(name, FUNCTIONS).removesuffix('.')}"
                    )
                if len(arguments) != (wanted := getattr(FUNCTIONS[name], "nin", 3)):
                    raise ValueError(f"{name}() takes {wanted} argument(s)")
                return apply(FUNCTIONS[name], *arguments)
        raise ValueError(
            f"{ast.unparse(node)!r} is not allowed; use names, numbers, arithmetic, comparisons and functions"
        )


def _chain(tests: list[ast.cmpop], values: list[Any]) -> Any:
    links = (_OPERATORS[type(test)](*values[at : at + 2]) for at, test in enumerate(tests))
    return np.asarray(reduce(np.logical_and, links), np.float64)
