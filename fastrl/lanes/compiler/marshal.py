"""How symbolic objects travel through Numba: as one Numba type, holding a struct of their LLVM values."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Never, cast

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.core.base import BaseContext
from numba.core.imputils import lower_cast, lower_constant
from numba.extending import models, register_model

from fastrl.lanes.symbolic import (
    Emitter,
    Form,
    KernelError,
    assemble,
    builder,
    emitting,
    flatten,
    parts,
    rebuild,
)
from fastrl.lanes.values import LLVM_TYPES, Lanes, Value, convert, lift, promote

NUMBERS = (bool, int, float)


class SymbolicType(types.Type):
    def __init__(self, form: Form) -> None:
        self.form = form
        super().__init__(f"{form.kind.__name__}#{hash(form) % 2**32}")

    @property
    def key(self) -> Form:
        return self.form

    def unify(self, typingctx: object, other: types.Type) -> types.Type | None:
        """A variable may start as a plain number and go on as lanes, or start as integers and go on as reals."""
        try:
            with dry_run():
                return type_of(_conform(placeholder(self), placeholder(other)))
        except KernelError:
            return None


@register_model(SymbolicType)
class _SymbolicModel(models.PrimitiveModel):
    def __init__(self, manager: object, numba_type: SymbolicType) -> None:
        leaves: list[ir.Type] = []
        rebuild(numba_type.form, lambda leaf: leaves.append(leaf) or _undefined(leaf))  # type: ignore
        super().__init__(manager, numba_type, leaves[0] if len(leaves) == 1 else ir.LiteralStructType(leaves))


@lower_constant(SymbolicType)
def _lower_constant(context: BaseContext, emit: ir.IRBuilder, numba_type: SymbolicType, value: object) -> ir.Value:
    return _undefined(context.get_value_type(numba_type))


@lower_cast(types.Any, SymbolicType)
def _lower_cast(
    context: BaseContext, emit: ir.IRBuilder, source: types.Type, target: types.Type, value: object
) -> ir.Value:
    with emitting(Emitter(emit, _no_call)):
        return pack(context, _conform(unpack(source, value), placeholder(target)))


def _conform(value: object, other: object) -> object:
    """`value`, in the form that both can take."""
    if flatten(value, []) == flatten(other, []):
        return value
    if isinstance(value, (Lanes, *NUMBERS)):
        return promote(value, cast(Value, other))[0]
    ours, theirs = parts(value), parts(other)
    if type(value) is not type(other) or ours is None or theirs is None or len(ours) != len(theirs):
        raise KernelError("these cannot share a variable")
    return assemble(type(value), [_conform(x, y) for x, y in zip(ours, theirs, strict=True)])


def _no_call(function: Callable[..., object], /, *arguments: object, **keywords: object) -> Never:
    raise KernelError(f"{function.__name__} cannot be called here")


@contextmanager
def dry_run() -> Iterator[None]:
    """For code that is wanted only for the form of its result."""
    scratch = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), []), "scratch")
    with emitting(Emitter(ir.IRBuilder(scratch.append_basic_block()), _no_call)):
        yield


def plain(value: object) -> object:
    return value.item() if isinstance(value, np.generic) else value


def _undefined(llvm_type: ir.Type) -> ir.Value:
    return ir.Constant(llvm_type, ir.Undefined)


def undefined(form: Form) -> object:
    """A placeholder of this form."""
    return rebuild(form, _undefined)


def widened[T](value: T) -> T:
    """As it would come back from Numba."""
    if type(value) is tuple:
        return cast(T, tuple(map(widened, cast(tuple[object, ...], value))))
    return cast(T, convert(lift(value), dtype)) if (dtype := _scalar_dtype(value)) else value


def _scalar_dtype(value: object) -> str | None:
    """Outside primitives a single number is a bool, an int64 or a float64, as it is in Python."""
    if not isinstance(value, (Lanes, *NUMBERS)) or (value := lift(value)).vector:
        return None
    return "float64" if value.is_float else "bool" if value.dtype == "bool" else "int64"


def type_of(value: object) -> types.Type:
    if dtype := _scalar_dtype(value):
        return getattr(types, "boolean" if dtype == "bool" else dtype)
    if type(value) is tuple:
        return types.Tuple([type_of(member) for member in value])
    return types.none if value is None else SymbolicType(flatten(value, []))


def pack(context: BaseContext, value: object) -> ir.Value:
    """The LLVM value that Numba holds for `type_of(value)`."""
    if dtype := _scalar_dtype(value):
        return convert(lift(value), dtype).value
    if type(value) is tuple:
        return context.make_tuple(builder(), type_of(value), [pack(context, member) for member in value])
    if value is None:
        return context.get_dummy_value()
    leaves: list[ir.Value] = []
    flatten(value, leaves)
    return leaves[0] if len(leaves) == 1 else struct(leaves)


def struct(leaves: list[ir.Value]) -> ir.Value:
    packed = _undefined(ir.LiteralStructType([leaf.type for leaf in leaves]))
    for position, leaf in enumerate(leaves):
        packed = builder().insert_value(packed, leaf, position)
    return packed


def unpack(numba_type: types.Type, packed: ir.Value | None) -> object:
    """The inverse of `pack`. With no LLVM value, it gives a placeholder of the right form."""

    def member(position: int) -> ir.Value | None:
        return None if packed is None else builder().extract_value(packed, position)

    numba_type = types.unliteral(numba_type)
    if isinstance(numba_type, SymbolicType):
        if packed is None or not isinstance(packed.type, ir.LiteralStructType):
            return rebuild(numba_type.form, lambda leaf: _undefined(leaf) if packed is None else packed)
        positions = iter(range(len(packed.type.elements)))
        return rebuild(numba_type.form, lambda _: member(next(positions)))
    if isinstance(numba_type, types.BaseTuple):
        members = cast(Iterable[types.Type], numba_type)  # as Numba's stubs do not say
        return tuple(unpack(part, member(position)) for position, part in enumerate(members))
    if numba_type == types.none:
        return None
    if isinstance(numba_type, types.Optional):
        raise KernelError("a function that returns a value must do so on every path")
    if numba_type.name not in LLVM_TYPES:
        raise KernelError(f"kernel code cannot use a {numba_type}; it has numbers, tuples, rows and tables")
    return Lanes(_undefined(LLVM_TYPES[numba_type.name]) if packed is None else packed, numba_type.name, None)


def placeholder(numba_type: types.Type) -> object:
    return unpack(numba_type, None)
