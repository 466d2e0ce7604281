"""Indexing a table, by whichever kind of access suits its layout and its indices."""

import operator
from collections.abc import Iterator
from functools import reduce
from typing import Protocol, cast, overload

from llvmlite import ir

from fastrl.lanes.access import Pointer
from fastrl.lanes.across import fold
from fastrl.lanes.draws import require_bits
from fastrl.lanes.effects import checking
from fastrl.lanes.faults import STRAY_INDEX
from fastrl.lanes.layout import Field, Layout, Path, pitch
from fastrl.lanes.long_rows import LongRows
from fastrl.lanes.maths import clip, minimum
from fastrl.lanes.rows import Mapped, Row, Subscript, leading_indices, select
from fastrl.lanes.symbolic import KernelError, Symbolic, fence, primitive
from fastrl.lanes.values import Index, Lanes, Value, Vector, convert, lift, llvm_type, where

# Up to this many entries, blending all of an interleaved table beats visiting each lane's own entry.
BLEND_UP_TO = 16


class Position(Protocol):
    """What a table needs of a `frames.Cursor`."""

    number: Lanes
    thread: Lanes
    lane: Lanes
    vector: Vector | None

    @property
    def layout(self) -> Layout: ...
    def pointer(self, path: Path) -> Pointer: ...
    def read(self, path: Path) -> object: ...
    def report(self, fault: int, condition: Lanes) -> None: ...


class Ranking(Protocol):
    """What a table needs of a `tournament.Tournament`."""

    def argmax(self, row: Row, bits: Lanes) -> Lanes: ...
    def update(self, place: Value, entry: Lanes) -> None: ...
    def forget(self) -> None: ...


class Filling(Symbolic):
    """Something that is made only as it is assigned to a row of a table."""

    def fill(self, row: TableView) -> None:
        raise NotImplementedError


class TableView[Entry](Row):
    """A table with its first few indices given. With one left, it is a row."""

    cursor: Position
    path: Path
    indices: tuple[Index, ...]
    reader: str | None = None  # the checked component whose indices these are, and are kept within the table

    @property
    def field(self) -> Field:
        return self.cursor.layout.fields[self.path]

    @property
    def size(self) -> Index:
        if self.rank != 1:
            raise KernelError(f"{self.path[-1]} has several rows; pick one first, as in {self.path[-1]}[s]")
        return self._dimension(self.field.dims[-1])

    @property
    def length(self) -> Lanes | None:
        if not self.field.lengths:
            return None
        lengths = cast(Row, self._sibling(self.field.lengths))
        return lengths[self._guarded(self.indices[-1], self._dimension(self.field.dims[-2]))]

    @property
    def rank(self) -> int:
        return len(self.field.dims) - len(self.indices)

    def at(self, k: Value) -> Lanes:
        return cast(Lanes, self[k])

    def max(self) -> Lanes:
        return rows.max() if (rows := self._long_rows()) else super().max()

    def argmax(self, bits: Lanes | None = None) -> Lanes:
        if bits is None or self.rank != 1:
            return super().argmax(bits)
        require_bits(bits)
        if tournament := self._tournament:
            return tournament.argmax(self, bits)
        return rows.argmax(bits) if (rows := self._long_rows()) else super().argmax(bits)

    def held(self) -> Row:
        return self if self._interleaved else super().held()

    def refresh(self) -> None:
        if self._interleaved and self.cursor.layout.vector.width > 1:
            fence()

    def unrolled(self) -> tuple[Lanes, ...]:
        pointer, offsets = self._narrowed(0)._locate()
        if offsets is None or self._interleaved or self.field.dtype == "bool":
            return super().unrolled()
        return tuple(pointer.rows(offsets, cast(int, self.size), is_padded=self.field.lane_by_lane))

    def run(self, start: Index, count: int) -> tuple[Lanes, ...]:
        if not self.prefers_runs:
            return super().run(start, count)
        self._guarded(start + count - 1, self.size)  # only to report it, since the padding makes it safe to read
        pointer, offsets = self._narrowed(start)._locate()
        assert offsets is not None
        return tuple(pointer.rows(offsets, count, is_padded=True))

    @property
    def prefers_runs(self) -> bool:
        has_several_lanes = self._vector is not None and self._vector.width > 1
        return has_several_lanes and self.field.lane_by_lane and self.field.dtype != "bool"

    def address(self, index: Subscript) -> Pointer:
        """Of an entry that is the same for all the lanes in view."""
        return self._narrowed(index)._locate()[0]

    @overload  # type: ignore[override]
    def __getitem__(self, index: Row) -> Row: ...
    @overload
    def __getitem__(self, index: Value) -> Entry: ...
    @overload
    def __getitem__(self, index: tuple[()]) -> Lanes | TableView: ...
    @overload
    def __getitem__[Inner](self: TableView[TableView[Inner]], index: tuple[Value, Value]) -> Inner: ...
    @overload
    def __getitem__[Inner](
        self: TableView[TableView[TableView[Inner]]], index: tuple[Value, Value, Value]
    ) -> Inner: ...
    def __getitem__(self, index: Subscript | Row) -> object:
        if isinstance(index, Row):
            return super().__getitem__(index)
        view = self._narrowed(index)
        if len(view.indices) < len(self.field.dims):
            return view
        if view._blends:
            (row := self._whole).refresh()
            return select(row.unrolled(), self._guarded(view.indices[0], row.size))
        pointer, offsets = view._locate()
        stored = pointer.load(view._vector) if offsets is None else pointer.gather(offsets)
        return stored < 0 if self.field.dtype == "bool" else stored

    def __setitem__(self, index: Value | tuple[Value, ...], value: Value | Row | Filling) -> None:
        view = self._narrowed(index)
        if view.rank:
            return value.fill(view) if isinstance(value, Filling) else view._fill(value)
        if tournament := self._tournament:
            place = self._guarded(view.indices[-1], self._dimension(self.field.dims[-1]))
            tournament.update(place, view._storable(value))
        if view._blends:
            return self._whole._blend_in(self._guarded(view.indices[0], self._whole.size), view._storable(value))
        pointer, offsets = view._locate()
        value = view._storable(value)
        value = convert(where(value, -1, 0) if self.field.dtype == "bool" else value, pointer.dtype, view._vector)
        pointer.store(value) if offsets is None else pointer.scatter(offsets, value)

    def _long_rows(self) -> LongRows | None:
        holds_reals = "float" in self.cursor.layout.dtype(self.field)
        if isinstance(self.size, int) or not (self.field.lane_by_lane and holds_reals):
            return None
        pointer, offsets = self._narrowed(0)._locate()
        return LongRows(pointer, lift(0) if offsets is None else offsets, lift(self.choices))

    def _blend_in(self, index: Value, value: Lanes) -> None:
        """Rewrite every entry, changed only in the lanes whose index it is."""
        self.refresh()
        for k in range(self.size):
            self[k] = where(index == k, value, self.at(k))

    def _fill(self, value: Value | Row) -> None:
        size, rank = self._dimension(self.field.dims[-self.rank]), value.rank if isinstance(value, Row) else 0
        if rank > self.rank:
            raise KernelError(f"this is a whole table, and does not fit in a row of {self.path[-1]}")
        if any(view.path == self.path and pace != self.rank for view, pace in views_in(value)):
            raise KernelError(f"this reads entries of {self.path[-1]} that it has changed; go by way of another table")
        if rank == self.rank == 1:
            self.mapped(max, (self, value))  # refuses another size

        if tournament := self._tournament:
            tournament.forget()

        def put(k: Index, entry: Value | Row) -> None:
            self[k] = entry

        if self._interleaved and self.rank == 1 and isinstance(size, int):  # an entry at a time needs few registers
            for k in range(size):
                put(k, value[k] if isinstance(value, Row) else value)
        elif self.rank == 1 and isinstance(size, int):
            for k, entry in enumerate(value.unrolled() if isinstance(value, Row) else [value] * size):
                put(k, entry)
        else:
            fold(
                0, size, lambda _, k: put(k, value[k] if isinstance(value, Row) and rank == self.rank else value), None
            )

    def _storable(self, value: object) -> Lanes:
        value, dtype = lift(value), self.cursor.layout.dtype(self.field)
        if value.is_float and "float" not in dtype:
            raise KernelError(f"{self.path[-1]} holds whole numbers; declare it without a dtype, or store integer(x)")
        if value.vector and not self._vector:
            raise KernelError(f"{self.path[-1]} is shared by all trials, so it cannot hold a value for each")
        return convert(value, dtype)

    def _narrowed(self, index: Subscript) -> TableView:
        given = leading_indices(index)
        indices, name = (*self.indices, *cast(tuple[Index, ...], given)), self.path[-1]
        if len(indices) > len(self.field.dims):
            raise KernelError(f"{name} is indexed by {', '.join(map(str, self.field.dims))}, and no more")
        if any(isinstance(k, int) and k < 0 for k in given):
            raise KernelError(f"an index counts from the start: write {name}[len(me.{name}) - 1] for the last entry")
        if any(lift(k).is_float for k in given):
            raise KernelError(f"an index into {name} must be a whole number: write integer(x)")
        return type(self)(self.cursor, self.path, indices, self.reader)

    @property
    def _whole(self) -> TableView:
        """With no index given, not even that of the copy in view."""
        return type(self)(self.cursor, self.path, (), self.reader)

    @property
    def _vector(self) -> Vector | None:
        return self.cursor.vector if self.field.place in ("lane", "column") else None

    @property
    def _interleaved(self) -> bool:
        return self.field.place == "lane" and bool(self.field.dims) and not self.field.lane_by_lane

    @property
    def _blends(self) -> bool:
        if not self._interleaved or len(self.field.dims) > 1 or not lift(self.indices[0]).vector:
            return False
        size = self._dimension(self.field.dims[0])
        return isinstance(size, int) and size <= min(BLEND_UP_TO, 2 * self.cursor.layout.vector.width)

    @property
    def _tournament(self) -> Ranking | None:
        name = f"_{self.path[-1]}_tournament"
        return cast(Ranking, self._sibling(name)) if (*self.path[:-1], name) in self.cursor.layout.entries else None

    def _sibling(self, name: str) -> object:
        with checking(None):
            return self.cursor.read((*self.path[:-1], name))

    def _dimension(self, size: str | int) -> Index:
        return size if isinstance(size, int) else cast(Index, self._sibling(size))

    def _locate(self) -> tuple[Pointer, Lanes | None]:
        """An entry's address; and each lane's offset from it, unless the lanes' entries are neighbours or one."""
        cursor, field = self.cursor, self.field
        pointer, sizes = cursor.pointer(self.path), [self._dimension(size) for size in field.dims]
        scale: Index = 1
        spacing: Index = 1
        if field.lane_by_lane:
            spacing = pitch(_product(*sizes))
            pointer += cursor.lane * spacing
        elif field.place == "lane":
            pointer, scale = pointer + cursor.lane, cursor.layout.stride
        elif field.place == "column":
            pointer += cursor.number * cursor.layout.stride + cursor.lane
        elif field.place == "common":
            pointer += _product(cursor.thread, *sizes) if cursor.layout.stride > cursor.layout.vector.width else 0
        offsets: Lanes | None = None
        indices = [self._guarded(k, size) for k, size in zip(self.indices, sizes, strict=True)]
        if field.first_row and (first := lift(self._sibling(field.first_row))).vector:
            indices[0] += first
        elif field.first_row:  # apart from the index, so that it is worked out once for a loop
            pointer += _product(convert(first, "int64"), *sizes[1:])
        for axis, k in reversed(list(enumerate(indices))):
            if lift(k).vector:
                offsets = lift(k) * scale if offsets is None else offsets + k * scale
            else:
                pointer += _product(k, scale)
            if axis:
                scale = _product(scale, sizes[axis])
        if (vector := self._vector) and (field.lane_by_lane or offsets is not None):
            numbers = Lanes(ir.Constant(llvm_type("int32", vector), list(range(vector.width))), "int32", vector)
            offsets = numbers * spacing if offsets is None else offsets + numbers * spacing
        return pointer, offsets

    def _guarded(self, k: Index, size: Index) -> Index:
        if self.reader is None:
            return k
        if isinstance(size, int) and size == 0:
            raise KernelError(f"{self.path[-1]} is one of fastrl's working tables, which other code cannot read")
        if isinstance(k, int) and isinstance(size, int) and 0 <= k < size:
            return k
        fields, owner = self.cursor.layout.component_fields, self.cursor.layout.components.index(self.reader)
        return clamped(self.cursor, STRAY_INDEX + owner * len(fields) + fields.index(self.path), k, size)


def _product(*factors: Index) -> Index:
    """With no instruction for a factor of 1, since most of a kernel's IR is addresses."""
    return reduce(operator.mul, [x for x in factors if not (isinstance(x, int) and x == 1)] or [1])


def clamped(cursor: Position, fault: int, k: Value, size: Value) -> Lanes:
    """By one unsigned comparison, in which a negative number is a huge one."""
    unsigned = convert(clip(k, -1, 2**31) if lift(k).dtype == "int64" else k, "uint32")
    safe = minimum(unsigned, convert(size - 1, "uint32"))
    cursor.report(fault, safe != unsigned)
    return convert(safe, "int32" if safe.vector else "int64")


@primitive
def prefetch(table: TableView, row: Lanes) -> None:
    """Start bringing each lane's row of a shared table into the cache. One lane alone has nothing to do meanwhile."""
    pointer, offsets = table._narrowed((row, 0))._locate()
    if offsets is not None and table.cursor.layout.vector.width > 1:
        pointer.prefetch(offsets)


@primitive
def first_row(table: TableView) -> Value:
    """Lanes with the same value have the same one of a batch's arrays."""
    return lift(table._sibling(table.field.first_row)) if table.field.first_row else 0


def views_in(row: object) -> Iterator[tuple[TableView, int | None]]:
    """The tables that a row will read, each with its rank, or with None if it is read at looked-up places."""
    if isinstance(row, TableView):
        yield row, row.rank
    elif isinstance(row, Mapped):
        yield from ((view, None) for view, _ in views_in(getattr(row.function, "__self__", None)))
        for operand in row.operands:
            yield from views_in(operand)
