"""A kernel's view of its memory: `me.total` loads a field, and `me.q[s, a] = x` stores into a table."""

from collections.abc import Callable
from dataclasses import replace
from difflib import get_close_matches
from types import FunctionType
from typing import cast

from llvmlite import ir

from fastrl.lanes.access import Pointer
from fastrl.lanes.effects import checked_component, checking
from fastrl.lanes.layout import Field, Group, Layout, Path
from fastrl.lanes.rows import Row
from fastrl.lanes.symbolic import KernelError, Symbolic, builder, emitter, fence, primitive
from fastrl.lanes.tables import Filling, TableView, clamped
from fastrl.lanes.values import Lanes, Value, Vector, convert, lift, where


class Cursor(Symbolic):
    """Which lanes of which vector a frame looks at."""

    layout: Layout
    header: ir.Value
    arena: ir.Value
    number: Lanes  # of the vector, among those of its task
    thread: Lanes  # which of those that share the arena
    lane: Lanes  # the arena's first lane in view
    vector: Vector | None  # None when the view is of one lane, as plain numbers
    is_alone: bool  # whether only some lanes want what runs, so that they must not draw together

    def slot(self, path: Path) -> Pointer:
        return Pointer(self.header, "int64", "header") + self.layout.slots[path]

    def pointer(self, path: Path) -> Pointer:
        """Where a field starts."""
        field, emit = self.layout.fields[path], builder()
        if field.place in ("shared", "column"):
            address = emit.inttoptr(self.slot(path).load().value, ir.PointerType(addrspace=self.layout.address_space))
            if self.layout.address_space:
                address = emit.addrspacecast(address, self.header.type)
        else:
            offset = lift(self.layout.offsets[path]) if path in self.layout.offsets else self.slot(path).load()
            address = emit.gep(self.arena, [offset.value], inbounds=True, source_etype=ir.IntType(8))
        return Pointer(address, self.layout.storage(field).name, ".".join(path))

    def view(self, path: Path) -> TableView:
        is_streams = getattr(self.layout.group(path[:-1]).frame, "is_stream", False)
        indices = (lift(self.read(copy)),) if (copy := self.layout.fields[path].copy_in_view) else ()
        return self._view_type(path)(self, path, indices, None if is_streams else checked_component())

    def _view_type(self, path: Path) -> type[TableView]:
        return TableView

    def read(self, path: Path) -> object:
        path = self.layout.resolve(path)
        match entry := self.layout.entries[path]:
            case Group(frame=frame):
                return (frame or Frame)(self, path)
            case FunctionType():
                return Method(entry, cast(Frame, self.read(path[:-1])))
            case Field(dims=(), place="shared"):
                number = self.slot(path).load()
                is_float = "float" in self.layout.dtype(entry)
                return number.view("float64") if is_float else number != 0 if entry.dtype == "bool" else number
            case Field():
                return self.view(path)[()]
        return entry

    def report(self, fault: int, condition: Lanes) -> None:
        """Set the root's `fault` where the condition holds."""
        with checking(None):
            self.view(("fault",))[()] = where(condition, fault, lift(self.read(("fault",))))


class Frame(Symbolic):
    """A group's entries as attributes. Its functions are called like methods."""

    _cursor: Cursor
    _path: Path

    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        return self._cursor.read(self._find(name))

    def __setattr__(self, name: str, value: Value | Row | Filling) -> None:
        if name in ("_cursor", "_path"):
            return super().__setattr__(name, value)
        path = self._find(name)
        entry = self._cursor.layout.entries[path]
        outside = isinstance(entry, Field) and (entry.is_input or entry.place in ("shared", "column"))
        if not isinstance(entry, Field) or (outside and self._path):
            raise KernelError(f"{name} cannot be changed. Declare a Variable() in the class for what a trial keeps")
        self._cursor.view(path)[()] = value

    def _find(self, name: str) -> Path:
        layout = self._cursor.layout
        names = layout.group(self._path).entries
        if layout.resolve((*self._path, name)) not in layout.entries:
            hint = "".join(f"Did you mean {close}? " for close in get_close_matches(name, names.keys() - {name}, 1))
            raise KernelError(
                f"there is no {name!r} here. {hint}What a trial keeps is declared in the class, as "
                f'`{name} = Variable()` or `{name} = Table("actions")`; a helper there needs @staticmethod'
            )
        return (*self._path, name)


class Method(Symbolic):
    function: Callable[..., object]
    frame: Frame

    def __call__(self, *arguments: object, **keywords: object) -> object:
        path = self.frame._path
        is_checked = self.frame._cursor.layout.entries.get((*path, "_checked"))
        with checking(path[0] if is_checked else None):
            return emitter().call(self.function, self.frame, *arguments, **keywords)


def cursor_of(me: object) -> Cursor:
    return cast(Frame, me)._cursor


def has(me: object, name: str) -> bool:
    frame = cast(Frame, me)
    return (*frame._path, name) in frame._cursor.layout.entries


def _moved[Me](me: Me, cursor: Cursor) -> Me:
    frame = cast(Frame, me)
    return cast(Me, type(frame)(cursor, frame._path))


@primitive
def one_lane[Me](me: Me, lane: Value) -> Me:
    """The same frame for just one of its lanes, whose values are then plain numbers."""
    cursor = cursor_of(me)
    return _moved(me, replace(cursor, lane=cursor.lane + lane, vector=None))


@primitive
def lane_count(me: object) -> int:
    vector = cursor_of(me).vector
    return vector.width if vector else 1


@primitive
def part_count(me: object) -> int:
    """Into how many parts `part_of` cuts a frame. Work on many values at once spills registers less in parts."""
    return 2 if lane_count(me) >= 16 else 1


@primitive
def part_of[Me](me: Me, number: Value) -> Me:
    cursor = cursor_of(me)
    if cursor.vector is None or part_count(me) == 1:
        return me
    vector = cursor.vector._replace(width=cursor.vector.width // part_count(me))
    return _moved(me, replace(cursor, lane=cursor.lane + number * vector.width, vector=vector))


@primitive
def reload(me: object) -> None:
    """Leave a wide frame's values in memory between steps; a narrow one's do fit in registers."""
    if cursor_of(me).layout.vector.width > 1:
        fence()


@primitive
def vector_number(me: object) -> Lanes:
    return cursor_of(me).number


@primitive
def as_lanes(me: object, x: Value, dtype: str) -> Lanes:
    """A value with one entry for each of the frame's lanes, even if it was a single number."""
    cursor = cursor_of(me)
    return convert(x, cursor.layout.vector.real if dtype == "real" else dtype, cursor.vector)


@primitive
def report(me: object, fault: int, condition: Lanes) -> None:
    """Mark the trials in which the condition holds. The run stops, with a message, when their task ends."""
    cursor_of(me).report(fault, condition)


@primitive
def kept_below(me: object, fault: int, x: Value, size: Value) -> Lanes:
    """A whole number from 0 to size - 1. One that is not is reported, and replaced by the last."""
    return clamped(cursor_of(me), fault, x, size)


@primitive
def move_to_vector[Me](me: Me, number: Value, zeroed_bytes: Value) -> Me:
    """The same frame for another vector of trials, which takes over the arena."""
    Pointer(cursor_of(me).arena, "int32", "arena").clear(zeroed_bytes)
    return _moved(me, replace(cursor_of(me), number=lift(number)))
