"""The largest entry of a long row of a table, where each lane looks at a row of its own.

Lanes take turns, and a vector holds neighbouring entries of one row, which a single load fetches. It has the same
size on every machine, so a NaN is lost or kept in the same way on all.
"""

import math
from collections.abc import Callable

from llvmlite import ir

from fastrl.lanes.access import Pointer, on_stack, room_for
from fastrl.lanes.across import across, branch, fold, lane_mask, lowest_lane, pick
from fastrl.lanes.draws import below
from fastrl.lanes.maths import maximum
from fastrl.lanes.symbolic import builder
from fastrl.lanes.values import Lanes, Value, Vector, convert, lift, llvm_type, where

_PIECE_BITS = 3
_PIECE = 1 << _PIECE_BITS  # entries. A table has room after its last row to read so many.


class LongRows:
    """A row for each lane: `lengths` entries, from its offset past `start`."""

    def __init__(self, start: Pointer, offsets: Lanes, lengths: Lanes) -> None:
        self._start, self._offsets, self._lengths = start, offsets, lengths

    def max(self) -> Lanes:
        return self._in_each_lane(_largest, self._start.dtype)

    def argmax(self, bits: Lanes) -> Lanes:
        return self._in_each_lane(_winner, "int32", bits)

    def _in_each_lane(self, function: Callable[..., Lanes], dtype: str, *given: Lanes) -> Lanes:
        """`function(row, length, ...)` takes and gives single numbers."""
        vector, given = self._offsets.vector, (self._offsets, self._lengths, *given)

        def call(offset: Lanes, length: Lanes, *others: Lanes) -> Lanes:
            return convert(function(self._start + offset, convert(length, "int64"), *others), dtype)

        if not vector or vector.width == 1:
            return convert(call(*map(pick, given)), dtype, vector)
        inputs, results = [on_stack(x) if x.vector else x for x in given], room_for(dtype, vector)

        def in_lane(_: None, lane: Value) -> None:
            (results + lane).store(call(*((x + lane).load() if isinstance(x, Pointer) else x for x in inputs)))

        fold(lift(0), vector.width, in_lane, None)
        return results.load(vector)


def _largest(row: Pointer, length: Lanes) -> Lanes:
    least = convert(-math.inf, row.dtype, Vector(_PIECE, row.dtype))
    return across(maximum, _scan(row, length, lambda best, _, piece: maximum(best, piece), least, -math.inf))


def _winner(row: Pointer, length: Lanes, bits: Lanes) -> Lanes:
    """As in `Row.argmax`, the bits pick a rank among the largest entries, in the row's order."""
    best = _largest(row, length)

    def tally(state: tuple[Lanes, Lanes], first: Lanes, piece: Lanes) -> tuple[Lanes, Lanes]:
        winners = lane_mask(piece == best)
        return state[0] + _ones(winners), where(winners != 0, first << _PIECE | winners, state[1])

    def count_down(state: tuple[Lanes, Lanes, Lanes], first: Lanes, piece: Lanes) -> tuple[Lanes, Lanes, Lanes]:
        (left, found, rank), winners = state, lane_mask(piece == best)
        return left - _ones(winners), where(left >= 0, first << _PIECE | winners, found), where(left >= 0, left, rank)

    def break_tie() -> Lanes:
        start = convert(below(bits, count), "int64"), lift(0), lift(0)
        _, found, rank = _scan(row, length, count_down, start, math.nan)
        return _place(found, rank)

    # A piece is noted as its first index, above a bit for each of its winners.
    count, last = _scan(row, length, tally, (lift(0), lift(1)), math.nan)
    return branch(count > 1, break_tie, lambda: (last >> _PIECE) + lowest_lane(last))


def _place(piece: Lanes, rank: Lanes) -> Lanes:
    """The index of a noted piece's winner of this rank."""
    place = piece >> _PIECE
    for half in (4, 2, 1):
        lower = _ones(piece & (1 << half) - 1)
        skipped = where(rank >= lower, half, 0)
        place, piece, rank = place + skipped, piece >> skipped, where(rank >= lower, rank - lower, rank)
    return place


def _scan[T](row: Pointer, length: Lanes, step: Callable[[T, Lanes, Lanes], T], state: T, padding: float) -> T:
    """`state = step(state, first index, piece)` along the row."""
    vector, whole = Vector(_PIECE, row.dtype), maximum(length - 1, 0) >> _PIECE_BITS
    state = fold(0, whole, lambda state, k: step(state, lift(k) * _PIECE, (row + k * _PIECE).load(vector)), state)
    last, places = whole * _PIECE, Lanes(ir.Constant(llvm_type("int32", vector), list(range(_PIECE))), "int32", vector)
    return step(state, last, where(places < length - last, (row + last).load(vector), padding))


def _ones(mask: Lanes) -> Lanes:
    return mask.like(builder().ctpop(mask.value))
