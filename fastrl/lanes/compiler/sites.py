"""A site is one operation in kernel code, such as `a + b`, done by calling a Python function that emits LLVM code."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any  # noqa: TID251

from numba.core import ir

from fastrl.lanes.compiler.marshal import plain
from fastrl.lanes.compiler.meanings import on_overflow
from fastrl.lanes.effects import checking
from fastrl.lanes.symbolic import KernelError

type Line = Any  # a statement of Numba's IR, whose stubs do not tell their kinds apart
RUN_TIME = sentinel("RUN_TIME")  # an operand that is not a compile-time constant
SLIPS = (KernelError, ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


@dataclass(eq=False)
class Site:
    """In Numba's IR it is the `site` of an expression, whose `args` are the operands that are not `known`."""

    function: Callable[..., object]
    known: list[object]
    keywords: tuple[str, ...]
    on_overflow: int
    component: str | None

    def perform(self, unknown: Iterator[object]) -> object:
        operands = [next(unknown) if x is RUN_TIME else x for x in self.known]
        split = len(operands) - len(self.keywords)
        on_overflow.set(self.on_overflow)
        with checking(self.component):
            return plain(self.function(*operands[:split], **dict(zip(self.keywords, operands[split:], strict=True))))


def operation_of(line: Line) -> str | None:
    return line.value.op if isinstance(line, ir.Assign) and isinstance(line.value, ir.Expr) else None


def read_by(line: Line) -> list[ir.Var]:
    value = line.value if isinstance(line, ir.Assign) else line
    if isinstance(value, ir.Expr) and value.op == "site":  # most are, and Numba's own search is slow
        return value.args
    return [value] if isinstance(value, ir.Var) else value.list_vars() if isinstance(value, ir.Inst) else []
