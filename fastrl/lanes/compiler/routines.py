"""Straight-line code as an LLVM function. It is emitted once, which also shows the form of its result.

Like Numba's functions, it returns a status, and first takes where to put its result and the pointer of `abandon`.
"""

import itertools
from collections.abc import Callable, Hashable
from typing import NamedTuple, cast

from llvmlite import ir

from fastrl.lanes.access import POINTER
from fastrl.lanes.compiler.marshal import struct, widened
from fastrl.lanes.effects import noting
from fastrl.lanes.layout import Layout
from fastrl.lanes.symbolic import Form, builder, emitter, emitting, flatten, rebuild

STATUS = ir.IntType(32)


class Routine(NamedTuple):
    function: ir.Function
    returns: Form
    packed: ir.LiteralStructType  # the leaves of its result
    effects: set[Hashable]

    def call(self, arguments: tuple[object, ...], stop: ir.Value) -> tuple[ir.Value, Callable[[], object]]:
        """Its status, and a function that loads its result."""
        emit, name = builder(), self.function.name
        callee = emit.module.globals.get(name) or ir.Function(emit.module, self.function.ftype, name)
        flatten(arguments, leaves := list[ir.Value]())
        room = _room_for(self.packed) if self.packed.elements else POINTER(None)

        def result() -> object:
            packed, places = self.packed.elements and emit.load(room, typ=self.packed), itertools.count()
            return rebuild(self.returns, lambda _: emit.extract_value(packed, next(places)))

        return emit.call(callee, [room, stop, *leaves]), result


def emit_routine(module: ir.Module, arguments: tuple[object, ...], body: Callable[..., object]) -> Routine:
    """Only the forms of the arguments matter."""
    form = flatten(arguments, leaves := list[ir.Value]())
    signature = ir.FunctionType(STATUS, [POINTER, POINTER, *(leaf.type for leaf in leaves)])
    function = ir.Function(module, signature, module.get_unique_name("routine"))
    function.attributes.add("alwaysinline")
    emit, given = start_of(function), iter(function.args[2:])
    try:
        with emitting(emitter()._replace(builder=emit)), noting() as effects:
            own = cast(tuple[object, ...], rebuild(form, lambda _: next(given)))
            returns = flatten(widened(body(*own)), results := list[ir.Value]())
            packed = struct(results)
            if results:
                emit.store(packed, function.args[0])
            emit.ret(STATUS(0))
    except BaseException:
        del module.globals[function.name]
        raise
    return Routine(function, returns, packed.type, effects)


def keep_out_of_line(routine: Routine, layout: Layout) -> None:
    """Its argument is a frame, whose first leaf is the header. Told its size, LLVM reads it ahead of loops."""
    routine.function.attributes.discard("alwaysinline")
    routine.function.attributes.add("noinline")
    header = routine.function.args[2].attributes
    header.dereferenceable, header.align = 8 * len(layout.slots), 8


def start_of(function: ir.Function) -> ir.IRBuilder:
    """Its first block is left to `alloca`s, which must stay ahead of any call if they are to become registers."""
    first, second = function.append_basic_block(), function.append_basic_block()
    ir.IRBuilder(first).branch(second)
    return ir.IRBuilder(second)


def _room_for(packed: ir.Type) -> ir.Value:
    with builder().goto_entry_block():
        room = builder().alloca(packed)
    return builder().bitcast(room, POINTER)
