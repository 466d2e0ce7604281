"""Objects that stand for a kernel's values while it compiles: using one emits LLVM instructions.

Numba compiles a kernel's control flow. Everything between the branches, from `a + b` to `me.q[s].max()`, is a call
on these objects. Each is a tree with LLVM values at its leaves, and the rest of the tree, its `Form`, is its type.
"""

import linecache
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, fields
from pathlib import Path
from types import CodeType, MethodType
from typing import NamedTuple, Protocol, cast, dataclass_transform

from llvmlite import ir


class Place(NamedTuple):
    """A line of source."""

    filename: str
    line: int

    @classmethod
    def of(cls, function: Callable[..., object]) -> Place:
        place = cls(function.__code__.co_filename, function.__code__.co_firstlineno)
        while place.source.startswith("@"):
            place = place._replace(line=place.line + 1)
        return place

    @property
    def source(self) -> str:
        return linecache.getline(*self).strip()

    @property
    def is_users(self) -> bool:
        return not Path(self.filename).is_relative_to(Path(__file__).parent.parent)

    def is_in(self, code: CodeType) -> bool:
        lines = [line for *_, line in code.co_lines() if line]
        return code.co_filename == self.filename and code.co_firstlineno <= self.line <= max(lines)

    def tell(self, reason: str) -> str:
        return f"{self.filename}, line {self.line}: {reason}\n    {self.source}".rstrip()


class KernelError(Exception):
    """A mistake in kernel code. The reason says what to write instead.

    The `suspect` is a function that is to blame unless its caller is the user's too.
    """

    def __init__(self, reason: str, place: Place | None = None, suspect: Place | None = None) -> None:
        super().__init__(place.tell(reason) if place else reason)
        self.reason, self.place, self.suspect = reason, place, suspect


@dataclass_transform(eq_default=False)
class Symbolic:
    """A subclass is a dataclass whose fields hold LLVM values, other symbolic objects or constants."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        dataclass(cls, eq=False, repr=False)


class Form(NamedTuple):
    """What is known of a value at compile time. `kind` is its class, or `ir.Value` for a leaf."""

    kind: type
    detail: object  # a leaf's LLVM type, a constant's value, or the forms of the parts

    def __hash__(self) -> int:
        try:
            return hash((self.kind, self.detail))
        except TypeError:  # a constant such as an array, or an object of settings
            return id(self.detail)

    @property
    def parts(self) -> tuple[Form, ...] | None:
        has_parts = self.kind in (tuple, MethodType) or issubclass(self.kind, Symbolic)
        return cast("tuple[Form, ...]", self.detail) if has_parts else None


def parts(value: object) -> tuple[object, ...] | None:
    if isinstance(value, Symbolic):
        return tuple(getattr(value, field.name) for field in fields(value))  # type: ignore[arg-type]
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    return value if type(value) is tuple else None


def assemble(kind: type, members: list[object]) -> object:
    return tuple(members) if kind is tuple else kind(*members)


def flatten(value: object, leaves: list[ir.Value]) -> Form:
    """A value's form. Its LLVM values are appended to `leaves`."""
    if isinstance(value, ir.Value):
        leaves.append(value)
        return Form(ir.Value, value.type)
    if (members := parts(value)) is None:
        return Form(type(value), value)
    return Form(type(value), tuple(flatten(member, leaves) for member in members))


def rebuild(form: Form, leaf: Callable[[ir.Type], ir.Value]) -> object:
    """The inverse of `flatten`, asking `leaf` for each LLVM value in turn."""
    if form.kind is ir.Value:
        return leaf(form.detail)
    members = form.parts
    return form.detail if members is None else assemble(form.kind, [rebuild(part, leaf) for part in members])


class Call(Protocol):
    def __call__[T](self, function: Callable[..., T], /, *arguments: object, **keywords: object) -> T:
        """Compile a plain Python function, and call it."""


class Emitter(NamedTuple):
    builder: ir.IRBuilder
    call: Call


_emitter: ContextVar[Emitter] = ContextVar("emitter")


@contextmanager
def emitting(emitter: Emitter) -> Iterator[None]:
    token = _emitter.set(emitter)
    try:
        yield
    finally:
        _emitter.reset(token)


def emitter() -> Emitter:
    try:
        return _emitter.get()
    except LookupError:
        raise KernelError("fastrl.lanes works only inside kernel functions, such as an agent's act") from None


def builder() -> ir.IRBuilder:
    return emitter().builder


def primitive[T](function: T) -> T:
    """Mark a function that runs at compile time, so its own loops unroll and its own `if`s cost nothing."""
    function.is_primitive = True  # type: ignore[attr-defined]
    return function


def out_of_line[T, Returned](function: Callable[[T], Returned], frame: T) -> Returned:
    """Call a function of a frame that has long loops. A CPU does not inline it, so they get all its registers."""
    return function(frame)


def intrinsic(name: str, returns: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Call an LLVM intrinsic by its full name."""
    module = builder().module
    if name not in module.globals:
        ir.Function(module, ir.FunctionType(returns, [argument.type for argument in arguments]), name)
    return builder().call(module.globals[name], arguments)


def fence() -> None:
    """Make later loads load again. LLVM would sooner keep a table in registers that it lacks, and spill them all."""
    builder().asm(ir.FunctionType(ir.VoidType(), []), "", "~{memory}", [], side_effect=True)


def merge[T](arrivals: list[tuple[T, ir.Block]]) -> tuple[T, list[ir.PhiInstr]]:
    """One value for those, all of one form, that arrive from different blocks."""
    leaves: list[ir.Value] = []
    form = flatten(arrivals[0][0], leaves)
    phis = [builder().phi(leaf.type) for leaf in leaves]
    for value, block in arrivals:
        arrive(phis, value, block)
    remaining = iter(phis)
    return cast(T, rebuild(form, lambda _: next(remaining))), phis


def arrive(phis: list[ir.PhiInstr], value: object, block: ir.Block) -> None:
    leaves: list[ir.Value] = []
    flatten(value, leaves)
    for phi, leaf in zip(phis, leaves, strict=True):
        phi.add_incoming(leaf, block)
