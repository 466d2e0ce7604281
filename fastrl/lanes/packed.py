"""Vectors within one trial, such as a network's layer: lane values whose lanes are the entries of one table row.

Their size is the table's and not the processor's, so their arithmetic gives the same bits on every machine.
"""

import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, reduce
from typing import TYPE_CHECKING, cast

from llvmlite import ir

from fastrl.lanes.access import Pointer
from fastrl.lanes.across import across, fold, pick
from fastrl.lanes.compiler import native
from fastrl.lanes.frames import Frame
from fastrl.lanes.layout import Field, Group, shared
from fastrl.lanes.rows import Subscript, select
from fastrl.lanes.streams import Distributions, Words, xoshiro
from fastrl.lanes.symbolic import builder, intrinsic, primitive
from fastrl.lanes.tables import TableView
from fastrl.lanes.values import Lanes, Value, Vector, convert, llvm_type, shuffle

PIECE = 8  # a vector's size is a multiple of this
SPAN = 2 * PIECE  # the entries that AVX-512 can pick from in one instruction
_LONGEST = 64  # code grows with a vector's size, and a GPU's assembler takes minutes over one of 1,024


@cache  # settings share a vector of lanes only if they are given the very same group
def packed_rows(count: int, size: int, dtype: str) -> Group:
    """A table for each trial, whose rows of at least this size are each `parts` vectors.

    Its single numbers are `entries[row, k]`.
    """
    entries = Field(("count", padded(size)), dtype)
    return Group({"count": shared(count), "parts": _parts(size), "entries": entries}, PackedRows)


def padded(size: int) -> int:
    return math.ceil(size / _parts(size) / PIECE) * PIECE * _parts(size)


def _parts(size: int) -> int:
    return math.ceil(size / _LONGEST)


class PackedRows(Frame):
    """Indexed by a row and a part, in the frame of one lane."""

    if TYPE_CHECKING:
        parts: int
        entries: TableView[TableView[Lanes]]

    def __getitem__(self, index: tuple[Value, Value]) -> Lanes:
        return self._start(*index).load(self._vector)

    def __setitem__(self, index: tuple[Value, Value], value: Value) -> None:
        self._start(*index).store(convert(value, self._vector.real, self._vector), may_be_blend=False)

    @property
    def _vector(self) -> Vector:
        field = self.entries.field
        return Vector(int(field.dims[-1]) // self.parts, field.dtype)

    def _start(self, row: Value, part: Value) -> Pointer:
        assert self._cursor.vector is None
        return self.entries.address((row, part * self._vector.width))


@primitive
def dot(x: PackedRows, x_row: Value, y: PackedRows, y_row: Value) -> Lanes:
    """Of two rows, summed in a fixed order: piece onto piece, and then half against half."""

    def products(part: Value) -> Iterator[Lanes]:
        terms = x[x_row, part] * y[y_row, part]
        assert terms.vector
        for start in range(0, terms.vector.width, PIECE):
            piece = shuffle(terms.value, terms.value, list(range(start, start + PIECE)))
            yield Lanes(piece, terms.dtype, terms.vector._replace(width=PIECE))

    total = reduce(operator.add, products(0))
    total = fold(1, x.parts, lambda total, part: reduce(operator.add, products(part), total), total)
    return across(operator.add, total)


@primitive
def get_piece(table: TableView, start: Subscript, size: int = PIECE) -> Lanes:
    """Some neighbouring entries of a common table, or of one lane's, as one vector."""
    pointer = table.address(start)
    return pointer.load(Vector(size, "float32" if pointer.dtype == "float32" else "float64"))


@primitive
def set_piece(table: TableView, start: Subscript, piece: Value) -> None:
    pointer = table.address(start)
    pointer.store(convert(piece, pointer.dtype, Vector(PIECE, "float64")), may_be_blend=False)


@primitive
def piece_of(row: TableView) -> Lanes:
    """A row of `PIECE` entries, as one vector."""
    return get_piece(row, 0)


@primitive
def put_piece(row: TableView, piece: Value) -> None:
    set_piece(row, 0, piece)


@primitive
def weighted_sum(row: TableView, start: int, spans: int, places: TableView, weights: TableView) -> Lanes:
    """Σ weights[j] × row[start + places[j]], over the few rows of `places`, which have `PIECE` entries each.

    If `spans` is not 0, every place is within so many spans of `SPAN` entries, all of which the row has.
    """
    is_held = spans and not row.cursor.layout.address_space and native.has_avx512()
    held = [get_piece(row, start + k * PIECE) for k in range(2 * spans if is_held else 0)]

    def entries(j: int) -> Lanes:
        if held:
            indices = places.address((j, 0)).load(held[0].vector)
            return select([_permuted(x, y, indices) for x, y in zip(held[::2], held[1::2], strict=True)], indices >> 4)
        # Loads are what limits this, so places are read two at a time.
        pairs = (replace(places.address((j, k)), dtype="int64").load() for k in range(0, PIECE, 2))
        listed = (convert(pair >> shift, "uint32") for pair in pairs for shift in (0, 32))
        return _joined([(row.address(start) + place).load() for place in listed])

    return reduce(operator.add, (piece_of(weights[j]) * entries(j) for j in range(cast(int, places.field.dims[-2]))))


def _permuted(x: Lanes, y: Lanes, indices: Lanes) -> Lanes:
    """Entries of two pieces of doubles, by the indices' low four bits."""
    order = convert(convert(indices, "uint32"), "int64").value
    return x.like(intrinsic("llvm.x86.avx512.vpermi2var.pd.512", x.value.type, x.value, order, y.value))


class PackedStream(Distributions):
    """Random numbers for one trial, a piece at a time. Its state is a Table(4, PIECE) of bits."""

    state: TableView

    def bits(self) -> Lanes:
        bits, following = xoshiro(cast(Words, tuple(piece_of(self.state[k]) for k in range(4))))
        for k, word in enumerate(following):
            put_piece(self.state[k], word)
        return bits


@primitive
def packed_stream(state: TableView) -> PackedStream:
    return PackedStream(state)


@primitive
def add_at(table: TableView, start: Value, offsets: Lanes, piece: Lanes) -> None:
    """Add each entry of a piece at its own offset from `start`. Offsets may repeat."""
    for k in range(PIECE):
        table[start + convert(pick(offsets, k), "int64")] += pick(piece, k)


def packed(entries: Sequence[Lanes], width: int) -> list[Lanes]:
    """One lane's numbers, as vectors of doubles. The last number fills the last of them."""
    starts = range(0, len(entries), width)
    return [_joined([entries[min(start + k, len(entries) - 1)] for k in range(width)]) for start in starts]


def _joined(numbers: list[Lanes]) -> Lanes:
    vector = Vector(len(numbers), "float64")
    piece = ir.Constant(llvm_type("float64", vector), ir.Undefined)
    for k, number in enumerate(numbers):
        piece = builder().insert_element(piece, convert(number, "float64").value, ir.IntType(32)(k))
    return Lanes(piece, "float64", vector)
