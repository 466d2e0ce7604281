"""Solving for a policy's loss by removing one state after another, as Grassmann, Taksar and Heyman do.

The work is done in the small dense matrices, or *fronts*, of `dissection`, over just the states that the policy
reaches. A front is opened before those below it and closed after them, so the open ones are a stack, by `depth`.
Its first row is the start, and its first columns are below. Then come its boundary, and last the states it removes.
"""

import math
import operator
from functools import lru_cache

import numpy as np

from fastrl.arrays import Integers
from fastrl.lanes import Value, anyof, fma
from fastrl.lanes.abandon import poll
from fastrl.lanes.across import across, pick
from fastrl.lanes.components import compiled
from fastrl.lanes.memory import Array, Input, Scratch
from fastrl.lanes.packed import PIECE, add_at, get_piece, set_piece
from fastrl.metrics.policy_loss.dissection import Fronts
from fastrl.metrics.policy_loss.tables import PolicyTables, Real, Whole

# A row's expected cost; and its chances of leaking away, and of ending up in a loop that costs for ever.
COST, LEAK, DOOM, FIRST_STATE = range(4)
GROUP = 4  # states are removed this many at a time, so that other rows are rewritten less often
NEVER = 1e-300  # a chance of leaving that is as good as none


class Elimination(PolicyTables, verified=True):
    front_count, front_depths, front_of = Input[int](), Array[Whole](), Array[Whole]()
    members, first_members = Array[Whole](), Array[Whole]()

    matrix = Scratch("matrix_size")
    listed, above = Scratch("list_size", dtype="int32"), Scratch("list_size", dtype="int32")
    front_base, list_base = Scratch("depths", dtype="int64"), Scratch("depths", dtype="int64")
    front_size, front_kept = Scratch("depths", dtype="int64"), Scratch("depths", dtype="int64")
    column, first_link = Scratch("states", dtype="int32"), Scratch("front_count", dtype="int32")
    link_from, next_link = Scratch("outcome_count", dtype="int32"), Scratch("outcome_count", dtype="int32")

    @compiled
    def eliminate(me, count: int) -> float:
        """The loss, once the policy's links are written down."""
        me.file_links(count)
        me.front_size[0], me.front_base[1], me.list_base[1] = FIRST_STATE, FIRST_STATE * pitch_of(FIRST_STATE), 0
        me.matrix[COST] = me.matrix[LEAK] = me.matrix[DOOM] = 0.0
        me.front_base[0], depth = 0, 0
        for front in range(me.front_count + 1):  # the one more has a depth of 1, and so closes the rest
            while depth >= me.front_depths[front]:
                me.close_front(depth)
                depth -= 1
            if front < me.front_count:
                depth += 1
                me.list_members(front, depth, count)
                me.fill_front(front, depth)
        return math.inf if me.matrix[DOOM] > 0 else me.matrix[COST]

    @compiled
    def file_links(me, count: int) -> None:
        """Chain together the links of each front. A link belongs to the one that first removes either of its ends."""
        for front in range(me.front_count):
            me.first_link[front] = -1
        for i in range(count):
            for link in range(me.row_start[i], me.row_start[i + 1]):
                front = max(me.front_of[me.order[i]], me.front_of[me.order[me.link_to[link]]])
                me.link_from[link], me.next_link[link], me.first_link[front] = i, me.first_link[front], link

    @compiled
    def list_members(me, front: int, depth: int, count: int) -> None:
        """Give each a `column`, and note the one that it has in the front above."""
        listed, size, kept = me.list_base[depth], FIRST_STATE, FIRST_STATE
        for k in range(me.first_members[front], me.first_members[front + 1]):
            s = me.members[k]
            if me.reached(s, count):
                i = me.place[s]
                me.listed[listed + size], me.above[listed + size], me.column[i] = i, me.column[i], size
                size += 1
                kept += me.front_of[s] != front
        me.front_size[depth], me.front_kept[depth] = size, kept
        me.front_base[depth + 1], me.list_base[depth + 1] = me.front_base[depth] + size * pitch_of(size), listed + size

    @compiled
    def fill_front(me, front: int, depth: int) -> None:
        matrix, base, size = me.matrix, me.front_base[depth], me.front_size[depth]
        pitch = pitch_of(size)
        for entry in range(base, base + size * pitch):
            matrix[entry] = 0.0
        for k in range(me.front_kept[depth], size):
            i, row = me.listed[me.list_base[depth] + k], base + k * pitch
            matrix[row + COST], matrix[row + LEAK] = me.cost[i], me.leak[i]
            matrix[base + k] = me.start_odds[me.order[i]]
        link = me.first_link[front]
        while link >= 0:
            matrix[base + me.column[me.link_from[link]] * pitch + me.column[me.link_to[link]]] += me.link_mass[link]
            link = me.next_link[link]

    @compiled
    def close_front(me, depth: int) -> None:
        """Remove its own states, and add what is left to the front above."""
        matrix, base, listed = me.matrix, me.front_base[depth], me.list_base[depth]
        size, kept = me.front_size[depth], me.front_kept[depth]
        pitch = pitch_of(size)
        while size > kept:
            poll()
            low = max(size - GROUP, kept)
            me.reduce_group(base, pitch, low, size, listed)
            bypass_group(matrix, base, pitch, low, size)
            size = low
        for k in range(FIRST_STATE, kept):
            me.column[me.listed[listed + k]] = me.above[listed + k]
        for k in range(FIRST_STATE):
            me.above[listed + k] = k
        for k in range(kept, kept + PIECE):  # only zeros are left there
            me.above[listed + k] = COST
        upper_base, upper_pitch = me.front_base[depth - 1], pitch_of(me.front_size[depth - 1])
        for k in range(kept):
            upper_row = upper_base + me.above[listed + k] * upper_pitch
            for j in range(0, kept, PIECE):
                add_at(matrix, upper_row, get_piece(me.above, listed + j), get_piece(matrix, base + k * pitch + j))

    @compiled
    def reduce_group(me, base: int, pitch: int, low: int, high: int, listed: int) -> None:
        """Make each of these rows say where the policy goes on leaving them all, and at what cost."""
        matrix = me.matrix
        for k in range(low, high):
            row = base + k * pitch
            cost = matrix[row + COST]
            totals: Value = 0.0
            matrix[row + COST] = matrix[row + k] = 0.0
            for j in range(0, high, PIECE):
                totals += get_piece(matrix, row + j)
            leaving: float = across(operator.add, totals)
            if leaving < NEVER * max(cost, 1.0):
                # It loops here for ever, at γ = 1: either at a cost, or for nothing when V* could be had.
                matrix[row + (DOOM if cost > 0 else LEAK)] = leaving = 1.0
                cost = max(me.v_star[me.order[me.listed[listed + k]]], 0.0)
            visits = 1 / leaving
            for j in range(0, high, PIECE):
                set_piece(matrix, row + j, visits * get_piece(matrix, row + j))
            matrix[row + COST] = visits * cost
            for i in range(low, high):
                other = base + i * pitch
                share = matrix[other + k]
                if share > 0:
                    for j in range(0, high, PIECE):
                        set_piece(
                            matrix, other + j, fma(share, get_piece(matrix, row + j), get_piece(matrix, other + j))
                        )
                    matrix[other + k] = 0.0


def pitch_of[Size: (int, Integers)](size: Size) -> Size:
    """The distance between a front's rows: whole pieces, with zeros to spare for a group that is not full."""
    return size + GROUP + PIECE - 2 & -PIECE


def bypass_group(matrix: Real, base: int, pitch: int, low: int, high: int) -> None:
    """Send on, along the group's reduced rows, whatever the earlier rows send into it."""
    first, last = base + low * pitch, base + (high - 1) * pitch
    second, third = min(first + pitch, last), min(first + 2 * pitch, last)
    for i in range(low):
        row = base + i * pitch
        shares = get_piece(matrix, row + low, GROUP)
        if anyof(shares > 0):
            for j in range(0, low, PIECE):
                total = fma(pick(shares, 0), get_piece(matrix, first + j), get_piece(matrix, row + j))
                total = fma(pick(shares, 1), get_piece(matrix, second + j), total)
                total = fma(pick(shares, 2), get_piece(matrix, third + j), total)
                set_piece(matrix, row + j, fma(pick(shares, 3), get_piece(matrix, last + j), total))
            set_piece(matrix, row + low, 0.0 * shares)


@lru_cache(maxsize=16)
def elimination_inputs(fronts: Fronts) -> dict[str, object]:
    largest = np.full(fronts.depths.max() + 1, FIRST_STATE)  # of the fronts at each depth
    np.maximum.at(largest, fronts.depths, FIRST_STATE + np.diff(fronts.first_members))
    return {
        "front_count": len(fronts.depths),
        "front_depths": np.append(fronts.depths, 1),
        "front_of": fronts.front_of.astype(np.int32),
        "members": fronts.members.astype(np.int32),
        "first_members": fronts.first_members,
        "matrix_size": largest @ pitch_of(largest),
        "list_size": largest.sum() + PIECE,
        "depths": len(largest) + 1,
    }
