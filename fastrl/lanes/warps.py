"""Lanes as a GPU's threads: 32 share an arena, each keeps its small fields in registers, and all add to shared sums."""

import math
from dataclasses import replace
from typing import cast

from llvmlite import ir

from fastrl.lanes.access import POINTER, Pointer
from fastrl.lanes.across import branch, pick
from fastrl.lanes.frames import Cursor, Frame, cursor_of
from fastrl.lanes.layout import Group, Layout, Path
from fastrl.lanes.symbolic import builder, intrinsic, primitive
from fastrl.lanes.tables import TableView
from fastrl.lanes.values import Lanes, Value, Vector, convert, lift, where

WARP = 32
# Each target defines `double warp_sum(ptr address, double x)`. Of the threads that call it together for one address,
# it may hand one the sum of their values and the others 0.
WARP_SUM = "fastrl.warp_sum"
_WIDEST_LOAD = 16  # bytes
_LONGEST_IN_REGISTERS = 16  # a run-time index into registers costs a select for each entry
_MOST_REGISTER_BYTES = 320  # of a thread's 512 bytes of registers


class WarpLayout(Layout):
    """`in_registers` has the offsets of the fields that a thread keeps to itself while it runs."""

    address_space = 1  # global memory; without it each access would first ask which memory the address is in

    def __init__(self, root: Group, real: str) -> None:
        super().__init__(root, Vector(1, real), WARP)
        self.in_registers: dict[Path, int] = {}
        end = 0
        for path in sorted(self.fields, key=self.length):
            field, length = self.fields[path], self.length(path)
            is_hot = not (field.is_cold or field.is_input)
            if field.place in ("lane", "common") and is_hot and length <= _LONGEST_IN_REGISTERS:
                itemsize = self.storage(field).itemsize
                start = -(-end // itemsize) * itemsize
                if start + length * itemsize <= _MOST_REGISTER_BYTES:
                    self.in_registers[path], end = start, start + int(length) * itemsize

    def length(self, path: Path) -> float:
        """How many entries a field has, if it is a number or one row whose size is fixed in the compiled code."""
        size, *others = self.fields[path].dims or (1,)
        found = self.entries[self.resolve((*path[:-1], size))] if isinstance(size, str) else size
        return found if isinstance(found, int) and not others else math.inf


class ThreadCursor(Cursor):
    layout: WarpLayout
    registers: ir.Value  # stack memory that is only ever used at fixed offsets, which LLVM therefore does away with

    def _view_type(self, path: Path) -> type[TableView]:
        return _RegisterView if path in self.layout.in_registers else _StoredView


class _StoredView(TableView):
    def unrolled(self) -> tuple[Lanes, ...]:
        """Threads read different rows, so each load is dear. Rows that are aligned take 16 bytes at a time."""
        pointer, offsets = self._narrowed(0)._locate()
        piece = Vector(_WIDEST_LOAD // pointer.itemsize, pointer.dtype)
        if not self.indices or self._interleaved or self.size % piece.width or self.field.dtype == "bool":
            return super().unrolled()
        pointer, vector = (pointer, None) if offsets is None else (pointer + pick(offsets), offsets.vector)
        loads = [(pointer + start).load(piece) for start in range(0, self.size, piece.width)]
        for load in loads:
            load.value.align = _WIDEST_LOAD
        return tuple(convert(pick(load, k), load.dtype, vector) for load in loads for k in range(piece.width))


class _RegisterView(TableView):
    cursor: ThreadCursor

    @property
    def _blends(self) -> bool:
        return any(not (isinstance(k, int) and 0 <= k < self.cursor.layout.length(self.path)) for k in self.indices)

    def _locate(self) -> tuple[Pointer, None]:
        layout = self.cursor.layout
        address = _offset(self.cursor.registers, layout.in_registers[self.path])
        return Pointer(address, layout.storage(self.field).name, ".".join(self.path)) + sum(self.indices), None


def _offset(address: ir.Value, size: Value) -> ir.Value:
    return builder().gep(address, [lift(size).value], inbounds=True, source_etype=ir.IntType(8))


@primitive
def enter[Me](root: Me, arena_bytes: int, first_vector: int) -> Me:
    """From the root frame that a launch hands a thread to that of its own lane, with its registers loaded."""
    cursor, emit = cursor_of(root), builder()
    cursor = replace(
        cursor, arena=_offset(cursor.arena, cursor.number * arena_bytes), number=cursor.number + first_vector
    )
    with emit.goto_entry_block():
        registers = emit.alloca(ir.IntType(64), _MOST_REGISTER_BYTES // 8)
    registers.type = POINTER
    thread = ThreadCursor(**vars(cursor), registers=registers)
    for path in thread.layout.in_registers:
        thread.view(path)[()] = TableView(thread, path, ())[()]
    return cast(Me, Frame(thread, ()))


@primitive
def leave(root: object) -> None:
    """Put what is in registers back in the arena, for the next launch."""
    thread = cast(ThreadCursor, cursor_of(root))
    for path in thread.layout.in_registers:
        TableView(thread, path, ())[()] = thread.view(path)[()]


@primitive
def pool(sums: TableView, k: Value, x: Value) -> None:
    """`sums[k] += x`, in a shared row of doubles to which other threads may be adding."""
    if not isinstance(sums.cursor, ThreadCursor):
        sums[k] += x
        return
    pointer = sums.address(k)
    total = Lanes(intrinsic(WARP_SUM, ir.DoubleType(), pointer.address, convert(x, "float64").value), "float64", None)
    with builder().if_then((total != 0).value):
        pointer._tagged(builder().atomic_rmw("fadd", pointer.address, total.value, "monotonic"))


@primitive
def claim(cells: TableView, k: Value, x: Value) -> Lanes:
    """The first value that was ever offered for this entry of a shared row of doubles, which starts as zeros."""
    pointer = replace(cells.address(k), dtype="int64")

    def offer() -> Lanes:
        bits = where(x == 0, -0.0, convert(x, "float64")).view("int64")  # +0 means that none was offered yet
        if not isinstance(cells.cursor, ThreadCursor):
            pointer.store(bits)
            return bits
        exchange = pointer._tagged(builder().cmpxchg(pointer.address, lift(0).value, bits.value, "monotonic"))
        earlier = bits.like(builder().extract_value(exchange, 0))
        return where(earlier == 0, bits, earlier)

    # A stale 0 from a cache does no harm, since the exchange has the last word.
    seen = pointer.load()
    return branch(seen == 0, offer, lambda: seen).view("float64")
