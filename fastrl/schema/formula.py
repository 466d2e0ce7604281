"""Formulas such as "min(1, k / t)": parsed against a whitelist, and never run as Python."""

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping

from fastrl.errors import StudyError
from fastrl.schema.limits import MAX_FORMULA_DEPTH, MAX_FORMULA_LENGTH
from fastrl.schema.messages import brief, suggestion

# A leaf is a counter's name or an index into the constants; a node is (operation, *children).
type Shape = str | int | tuple[str, *tuple[Shape, ...]]
# The same, as written: a leaf is any name, or a number.
type Tree = str | float | tuple[str, *tuple[Tree, ...]]

COUNTERS = ("t", "episode", "n")
FUNCTIONS = ("min", "max", "sqrt", "log", "exp")
ON_FLOATS: dict[str, Callable[..., float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": math.pow,
    "neg": operator.neg,
    "min": min,
    "max": max,
    "sqrt": math.sqrt,
    "log": math.log,
    "exp": math.exp,
}
_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^"}
_GRAMMAR = f"A formula has numbers, names, + - * / ^, brackets and {', '.join(FUNCTIONS)}"


def evaluate[T](shape: Shape, leaves: Mapping[str | int, T], operations: Mapping[str, Callable[..., T]]) -> T:
    """Work out a shape in any arithmetic: on floats, on lanes, or as text."""
    if isinstance(shape, tuple):
        return operations[shape[0]](*(evaluate(child, leaves, operations) for child in shape[1:]))
    return leaves[shape]


class Formula:
    """A parsed formula. Each part with no counter in it becomes one constant, so new values keep the shape."""

    def __init__(self, text: str) -> None:
        self.text = text.strip()
        self._constants: list[Tree] = []
        try:
            tree = _parse(self.text)
        except StudyError as error:
            raise StudyError(f"the formula {brief(self.text)} {error}") from None
        self.names = _names(tree)
        self._shape = self._separate(tree)
        for constant in self._constants:
            if not _names(constant):
                self._work_out(constant, {})

    def bind(self, vars: Mapping[str, float]) -> tuple[Shape, tuple[float, ...]]:
        """The shape, which holds no numbers, and the constants that its integer leaves index."""
        return self._shape, tuple(self._work_out(constant, vars) for constant in self._constants)

    def _separate(self, tree: Tree) -> Shape:
        if _names(tree).isdisjoint(COUNTERS):
            self._constants.append(tree)
            return len(self._constants) - 1
        return (tree[0], *map(self._separate, tree[1:])) if isinstance(tree, tuple) else str(tree)

    def _work_out(self, constant: Tree, vars: Mapping[str, float]) -> float:
        try:
            return _fold(constant, vars)
        except ArithmeticError, ValueError:
            values = ", ".join(f"{name} = {vars[name]:g}" for name in sorted(_names(constant)) if name in vars)
            where = f" at {values}" if values else ""
            raise StudyError(f"the formula {brief(self.text)} has a part that is not a finite number{where}") from None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Formula) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return repr(self.text)


def _fold(tree: Tree, vars: Mapping[str, float]) -> float:
    if isinstance(tree, tuple):
        value = ON_FLOATS[tree[0]](*(_fold(child, vars) for child in tree[1:]))
    else:
        value = vars[tree] if isinstance(tree, str) else tree
    if not math.isfinite(value):
        raise OverflowError
    return float(value)


def _names(tree: Tree) -> frozenset[str]:
    if isinstance(tree, tuple):
        return frozenset().union(*map(_names, tree[1:]))
    return frozenset([tree] if isinstance(tree, str) else [])


def _parse(text: str) -> Tree:
    if len(text) > MAX_FORMULA_LENGTH:
        raise StudyError(f"has {len(text):,} characters; the limit is {MAX_FORMULA_LENGTH:,}")
    if stray := re.search(r"[^\w\s.,+\-*/^()]", text):
        raise StudyError(f"has a {stray[0]!r}. {_GRAMMAR}")
    if joined := re.search(r"(?<![\w.])[\d.]+(?![eE][-+]?\d)[^\W\d_]\w*", text):
        raise StudyError(f"has {joined[0]!r}. Write a product with *")
    try:
        return _convert(ast.parse(" ".join(text.split()).replace("^", "**"), mode="eval").body, depth=1)
    except (SyntaxError, MemoryError, RecursionError, OverflowError) as error:
        raise StudyError(f"cannot be read: {getattr(error, 'msg', 'it is too large')}. {_GRAMMAR}") from None


def _convert(node: ast.expr, depth: int) -> Tree:
    if depth > MAX_FORMULA_DEPTH:
        raise StudyError(f"nests more than {MAX_FORMULA_DEPTH} operations deep")
    match node:
        case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
            return float(value)
        case ast.Name(id=name) if name not in FUNCTIONS:
            return name
        case ast.UnaryOp(op=ast.UAdd(), operand=operand):
            return _convert(operand, depth + 1)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return ("neg", _convert(operand, depth + 1))
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            return (_OPERATORS[type(op)], _convert(left, depth + 1), _convert(right, depth + 1))
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
            return _call(name, arguments, depth)
    raise StudyError(f"cannot use {brief(ast.unparse(node))}. {_GRAMMAR}")


def _call(name: str, arguments: list[ast.expr], depth: int) -> Tree:
    if name not in FUNCTIONS:
        raise StudyError(f"calls the unknown function {name!r}. {suggestion(name, FUNCTIONS).removesuffix('.')}")
    if name not in ("min", "max"):
        if len(arguments) != 1:
            raise StudyError(f"must give {name} one argument")
        return (name, _convert(arguments[0], depth + 1))
    if len(arguments) < 2:
        raise StudyError(f"must give {name} two or more arguments")
    first, *others = (_convert(argument, depth + len(arguments) - 1) for argument in arguments)
    for other in others:
        first = (name, first, other)
    return first
