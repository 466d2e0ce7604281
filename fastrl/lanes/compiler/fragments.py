"""A fragment is the code between two branches. Numba sees it as one call, and so has little to type or lower."""

import itertools
from collections import Counter
from collections.abc import Hashable, Sequence
from contextvars import ContextVar
from typing import Protocol, cast

from llvmlite import ir as llvm
from numba.core import ir, types, typing
from numba.core.base import BaseContext
from numba.core.imputils import lower_builtin
from numba.core.typing.templates import Signature
from numba.extending import models, register_model

from fastrl.lanes.compiler.marshal import NUMBERS, pack, placeholder, type_of, undefined, unpack, widened
from fastrl.lanes.compiler.mistakes import UNPACKING, mistake
from fastrl.lanes.compiler.routines import Routine, emit_routine
from fastrl.lanes.compiler.sites import SLIPS, Line, operation_of, read_by
from fastrl.lanes.effects import noting
from fastrl.lanes.symbolic import Emitter, KernelError, emitter, emitting

_FUSED = ("site", "build_tuple", "exhaust_iter", "static_getitem")


class Compilation(Protocol):
    module: llvm.Module  # of the routines
    fragments: list[Fragment]

    def call_routine(self, routine: Routine, arguments: tuple[object, ...]) -> object: ...


compilation: ContextVar[Compilation] = ContextVar("compilation")


class Record:
    """For vetting: each variable's latest value, and the effects of working it out."""

    def __init__(self) -> None:
        self.values: dict[str, object] = {}
        self.effects: dict[str, set[Hashable]] = {}


def evaluate(
    lines: Sequence[Line], values: dict[str, object], record: Record, arguments: Sequence[object] = ()
) -> None:
    """Emit their code, and add their targets to `values`."""
    for line in lines:
        name = line.target.name
        try:
            with noting() as effects:
                values[name] = record.values[name] = widened(_value(line.value, values, arguments))
        except SLIPS as error:
            raise mistake(line.loc, error) from None
        record.effects.setdefault(name, set()).update(effects)


def _value(value: Line, values: dict[str, object], arguments: Sequence[object]) -> object:
    if isinstance(value, ir.Var):
        return values[value.name]
    if isinstance(value, ir.Const):
        return value.value
    if isinstance(value, ir.Arg):
        return arguments[value.index]
    if value.op == "site":
        return value.site.perform(values[x.name] for x in value.args)
    if value.op == "build_tuple":
        return tuple(values[x.name] for x in value.items)
    operand = values[value.value.name]
    if value.op == "exhaust_iter" and (type(operand) is not tuple or len(operand) != value.count):
        raise KernelError(UNPACKING)
    return cast(tuple[object, ...], operand)[value.index] if value.op == "static_getitem" else operand


def straight_line(blocks: dict[int, ir.Block]) -> list[Line] | None:
    """A function's statements up to its `return`, if it has no branch or loop."""
    lines, block = [], blocks[min(blocks)]
    for _ in blocks:
        lines += block.body[:-1]
        if not isinstance(block.terminator, ir.Jump):
            break
        block = blocks[block.terminator.target]
    is_plain = all(operation_of(line) in (None, "cast", *_FUSED) for line in lines)
    return [*lines, block.terminator] if is_plain and isinstance(block.terminator, ir.Return) else None


class Fragment(types.Callable, types.Dummy):
    _numbers = itertools.count()

    def __init__(self, record: Record) -> None:
        self.record, self.lines = record, list[Line]()
        self.inputs: dict[str, ir.Var] = {}
        self.outputs: list[str] = []
        self.routines: dict[tuple[types.Type, ...], Routine] = {}
        super().__init__(f"fragment{next(self._numbers)}")
        compilation.get().fragments.append(self)

    def release(self) -> None:
        """Numba's caches keep every type for ever, and through this one they would keep all of a kernel's IR."""
        del self.record, self.lines, self.inputs, self.routines

    def take(self, lines: Sequence[Line]) -> int:
        """The operations up to the first that needs a value which Numba makes among these lines. Gives its position."""
        inside, outside = set[str](), set[str]()
        for position, line in enumerate(lines[:-1]):  # the last is a jump
            read = {x.name: x for x in read_by(line)}
            is_constant = isinstance(line.value, ir.Const) and line.value.value is not range
            is_copy = isinstance(line.value, ir.Var) and line.value.name in inside
            if not (is_constant or is_copy or operation_of(line) in _FUSED):
                outside.add(line.target.name)
            elif outside & read.keys():
                return position
            else:
                self.lines.append(line)
                self.inputs |= {name: x for name, x in read.items() if name not in inside}
                inside.add(line.target.name)
        return len(lines)

    def get_call_type(self, context: object, arguments: tuple[types.Type, ...], keywords: object) -> Signature:
        if (arguments := tuple(arguments)) not in self.routines:
            try:
                given = tuple(map(placeholder, arguments))
            except KernelError as error:
                raise mistake(self.lines[0].loc, error) from None
            self.routines[arguments] = emit_routine(compilation.get().module, given, self._emit)
        return typing.signature(type_of(undefined(self.routines[arguments].returns)), *arguments, recvr=self)

    def get_call_signatures(self) -> tuple[list[Signature], bool]:
        return [], True

    def get_impl_key(self, signature: Signature) -> object:
        return Fragment

    def _emit(self, *arguments: object) -> tuple[object, ...]:
        values = dict(zip(self.inputs, arguments, strict=True))
        evaluate(self.lines, values, self.record)
        return tuple(values[name] for name in self.outputs)


register_model(Fragment)(models.OpaqueModel)


@lower_builtin(Fragment, types.VarArg(types.Any))
def _lower_fragment(
    context: BaseContext, emit: llvm.IRBuilder, signature: Signature, values: list[llvm.Value]
) -> llvm.Value:
    fragment, *argument_types = signature.args
    with emitting(Emitter(emit, emitter().call)):
        arguments = tuple(map(unpack, argument_types, values[1:], strict=False))
        return pack(context, compilation.get().call_routine(fragment.routines[tuple(argument_types)], arguments))


def with_fragments(blocks: dict[int, ir.Block], record: Record) -> dict[int, ir.Block]:
    """They are in SSA form. What is left for Numba keeps its order, which its removal of phis relies on."""
    uses = Counter(x.name for block in blocks.values() for line in block.body for x in read_by(line))
    fused = {label: ir.Block(block.scope, block.loc) for label, block in blocks.items()}
    for label, block in blocks.items():
        lines = block.body
        while lines:
            lines = _fuse_some(lines, uses, record, fused[label])
    return fused


def _fuse_some(lines: list[Line], uses: Counter[str], record: Record, block: ir.Block) -> list[Line]:
    """Append the first of these lines, with a fragment for their operations. Gives the rest."""
    fragment, loc = Fragment(record), lines[0].loc
    count = fragment.take(lines)
    inside = {line.target.name for line in fragment.lines}
    uses_inside = Counter(x.name for line in fragment.lines for x in read_by(line))

    def assign(value: object) -> ir.Var:
        block.append(ir.Assign(value, target := block.scope.redefine("$fragment", loc), loc))
        return target

    if any(not isinstance(line.value, ir.Const) for line in fragment.lines):
        callee = assign(ir.Global("fragment", _Global(fragment), loc))
        results = assign(ir.Expr.call(callee, list(fragment.inputs.values()), (), loc))
    for line in lines[:count]:
        name = line.target.name if isinstance(line, ir.Assign) else ""
        if name in inside and uses[name] == uses_inside[name]:
            continue
        if name and isinstance(line.value, ir.Const):
            line = ir.Assign(_typable(line.value.value, line.loc), line.target, line.loc)
        elif name in inside:
            line = ir.Assign(ir.Expr.static_getitem(results, len(fragment.outputs), None, loc), line.target, line.loc)
            fragment.outputs.append(name)
        block.append(line)
    return lines[count:]


class _Global:
    """Any Python object, as a global that Numba can type."""

    def __init__(self, numba_type: types.Type) -> None:
        self._numba_type_ = numba_type


def _typable(value: object, loc: ir.Loc) -> ir.Const | ir.Global:
    if value is None or isinstance(value, NUMBERS):
        return ir.Const(value, loc, use_literal_type=False)
    if value is range or (type(value) is tuple and all(isinstance(member, NUMBERS) for member in value)):
        return ir.Global("constant", value, loc)
    return ir.Global("constant", _Global(type_of(value)), loc)
