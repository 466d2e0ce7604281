"""Arithmetic on whole numbers that abandons the kernel where it would wrap."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

from llvmlite import ir

from fastrl.lanes.abandon import abandon_if
from fastrl.lanes.maths import integer, isfinite
from fastrl.lanes.symbolic import Symbolic, builder, intrinsic
from fastrl.lanes.values import Index, Lanes, Value, common_type, convert, elementwise, is_row, lift, llvm_type, mangled

_RANGES = {"int32": (-(2**31), 2**31 - 1), "uint32": (0, 2**32 - 1), "int64": (-(2**63), 2**63 - 1)}
_INSTRUCTIONS: dict[object, str] = {operator.add: "add", operator.sub: "sub", operator.mul: "mul"}
_EXACT_IN_FLOAT64 = 2**53  # in which `//` and `%` divide


@dataclass(frozen=True)
class Checked:
    """A function of lane values or rows, with one more operand: the status to give if it overflows."""

    function: Callable[..., Lanes]

    def __call__(self, *given: object) -> Symbolic:
        for x in given:
            if is_row(x):
                return x.mapped(self.of_values, given)
        return self.of_values(*cast(tuple[Value, ...], given))

    def of_values(self, *given: Value) -> Lanes:
        operands, status = given[:-1], cast(Index, given[-1])
        result = self.function(*operands)
        dtype = common_type(operands)[0] if result.dtype == "bool" else result.dtype
        if dtype in _RANGES:
            for x in operands:
                if self.function is integer or not lift(x).is_float:
                    _require_fit(x, dtype, status)
            converted = [convert(x, dtype, result.vector) for x in operands]
            if self.function is operator.mul and (factors := [x for x in operands if type(x) is int and x > 0]):
                # Far cheaper on vectors than the general test, and often decided at compile time.
                (least, most), x = _RANGES[dtype], converted[type(operands[0]) is int]
                abandon_if((x < -(-least // factors[0])) | (x > most // factors[0]), status)
            elif (wraps := self._wraps(converted)) is not None:
                abandon_if(wraps, status)
        return result

    def _wraps(self, operands: list[Lanes]) -> Lanes | None:
        function, x, y = self.function, operands[0], operands[-1]
        bits = 64 if x.dtype == "int64" else 32
        if function in _INSTRUCTIONS:
            name = f"llvm.{'u' if x.dtype == 'uint32' else 's'}{_INSTRUCTIONS[function]}.with.overflow.{mangled(x)}"
            returns = ir.LiteralStructType([x.value.type, llvm_type("bool", x.vector)])
            return x.like(builder().extract_value(intrinsic(name, returns, x.value, y.value), 1), "bool")
        if function is operator.neg and x.dtype == "uint32":
            return x != 0
        if function in (operator.neg, abs) and x.dtype != "uint32":
            return x == _RANGES[x.dtype][0]
        if function is operator.lshift:
            return (y < 0) | (y >= bits) | ((x << (y & bits - 1)) >> (y & bits - 1) != x)
        if function is operator.rshift:
            return (y < 0) | (y >= bits)
        if function is operator.floordiv or function is operator.mod:
            if bits == 64:
                return (x > _EXACT_IN_FLOAT64) | (x < -_EXACT_IN_FLOAT64)
            return (x == -(2**31)) & (y == -1) if x.dtype == "int32" else None
        return None


@elementwise
def as_stored(x: Value, status: Index) -> Value:
    """`x`, once sure that a table of whole numbers can hold it."""
    if not lift(x).is_float:
        _require_fit(x, "int32", status)
    return x


def _require_fit(x: Value, dtype: str, status: Index) -> None:
    """Infinity and NaN pass, for `integer` to deal with."""
    (least, most), number = _RANGES[dtype], lift(x)
    if number.is_float:
        exact = convert(number, "float64")
        abandon_if(isfinite(exact) & ((exact <= least - 1.0) | (exact >= most + 1.0)), status)
    elif number.dtype not in ("bool", dtype) and dtype != "int64" and not (type(x) is int and least <= x <= most):
        exact = convert(number, "int64")
        abandon_if((exact < least) | (exact > most), status)
