"""A site is one operation in kernel code, such as `a + b`, done by calling a Python function that emits LLVM code.

To find its type, that function is first run on placeholder values, and the code that it emits is thrown away.
"""

import itertools
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FunctionType
from typing import Any, Protocol

from llvmlite import ir
from numba.core import types, typing
from numba.core.imputils import lower_builtin
from numba.extending import models, register_model

from fastrl.lanes.compiler.marshal import pack, placeholder, plain, scratch_builder, type_of, unpack
from fastrl.lanes.compiler.meanings import on_overflow
from fastrl.lanes.compiler.mistakes import mistake
from fastrl.lanes.effects import checked_component, checking, noting
from fastrl.lanes.symbolic import Emitter, KernelError, emitting

RUN_TIME = object()  # an operand that is not a compile-time constant
SLIPS = (KernelError, ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


class Compilation(Protocol):
    def call(self, function: FunctionType, *arguments: Any, **keywords: Any) -> Any: ...

    def dry_call(self, function: FunctionType, *arguments: Any, **keywords: Any) -> Any: ...


compilation: ContextVar[Compilation] = ContextVar("compilation")


@contextmanager
def dry_run() -> Iterator[None]:
    with emitting(Emitter(scratch_builder(), compilation.get().dry_call)):
        yield


class Site(types.Callable, types.Dummy):
    _numbers = itertools.count()

    def __init__(
        self, function: Callable[..., Any], known: list[Any], keywords: tuple[str, ...], place: Any, on_overflow: int
    ) -> None:
        self.on_overflow, self.component = on_overflow, checked_component()
        self.function, self.known, self.keywords, self.place = function, known, keywords, place
        self.effects: set[Hashable] = set()
        self._signatures: dict[tuple[types.Type, ...], Any] = {}
        super().__init__(f"site{next(self._numbers)}")

    def perform(self, unknown: Iterator[Any]) -> Any:
        operands = [next(unknown) if x is RUN_TIME else x for x in self.known]
        split = len(operands) - len(self.keywords)
        on_overflow.set(self.on_overflow)
        with checking(self.component):
            return plain(self.function(*operands[:split], **dict(zip(self.keywords, operands[split:], strict=True))))

    def get_call_type(self, context: Any, arguments: tuple[types.Type, ...], keywords: Any) -> Any:
        if (arguments := tuple(arguments)) not in self._signatures:
            try:
                with dry_run(), noting() as effects:
                    returns = type_of(self.perform(map(placeholder, arguments)))
            except SLIPS as error:
                raise mistake(self.place, error) from None
            self.effects |= effects
            self._signatures[arguments] = typing.signature(returns, *arguments, recvr=self)
        return self._signatures[arguments]

    def get_call_signatures(self) -> tuple[list[Any], bool]:
        return [], True

    def get_impl_key(self, signature: Any) -> Any:
        return Site


register_model(Site)(models.OpaqueModel)


@lower_builtin(Site, types.VarArg(types.Any))
def _lower_site(context: Any, emit: ir.IRBuilder, signature: Any, values: list[ir.Value]) -> ir.Value:
    site, *argument_types = signature.args
    with emitting(Emitter(emit, compilation.get().call)):
        return pack(context, site.perform(map(unpack, argument_types, values[1:])))
