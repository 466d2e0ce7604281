"""Skipping the rest of a plan's sweeps, once they would only raise all values alike.

In a model where no episode ends, adding c to every state's value adds γc to every action's. So after a sweep that
raises them all alike, each later one does too, by γ times as much, and no greedy action changes. A model that mixes
quickly gets there in some 50 sweeps, where its values take many hundreds to settle.
"""

import math

from fastrl.agents.planners.experience import Experienced
from fastrl.lanes import Lanes, Value, maximum, minimum, where
from fastrl.lanes.across import across, pick
from fastrl.lanes.components import compiled
from fastrl.lanes.memory import Scratch, Table
from fastrl.lanes.packed import PIECE, get_piece, piece_of, set_piece

SETTLED = 1e-6  # the largest change in a sweep, over the largest value
_ALIKE = 1e-13  # rises that differ by less, over the largest value, differ by rounding


class Steady(Experienced, verified=True):
    """Its functions see one lane."""

    planned = Table(1, "pairs")  # Q from the latest sweep
    barred = Table("cells", PIECE)  # -inf for what is not a state and one of its actions
    earlier = Scratch("pairs")

    @compiled
    def keep_values(me) -> None:
        for cell in range(me.cells):
            set_piece(me.earlier, cell * PIECE, me.values_of(cell))

    @compiled
    def skip_if_steady(me, sweeps_left: int) -> bool:
        """After the sweep that follows `keep_values`. Gives whether it has skipped them."""
        least_rise, most_rise, low, high = math.inf, -math.inf, math.inf, -math.inf
        for block in range(me.blocks):
            best: Value = -math.inf
            for cell in range(block * me.actions, (block + 1) * me.actions):
                q, exists = me.values_of(cell), piece_of(me.barred[cell]) == 0
                rise = q - get_piece(me.earlier, cell * PIECE)
                least_rise = min(least_rise, across(minimum, where(exists, rise, math.inf)))
                most_rise = max(most_rise, across(maximum, where(exists, rise, -math.inf)))
                best = maximum(where(exists, q, -math.inf), best)
            low = min(low, across(minimum, where(best > -math.inf, best, math.inf)))
            high = max(high, across(maximum, best))
        if not most_rise - least_rise <= _ALIKE * max(abs(low), abs(high)):
            return False
        later, total = (least_rise + most_rise) / 2, 0.0
        for _ in range(sweeps_left):
            later *= pick(me.gamma)
            total += later
            if abs(later) <= SETTLED * max(abs(low + total), abs(high + total)):
                break
        for cell in range(me.cells):
            set_piece(me.planned, (0, cell * PIECE), me.values_of(cell) + total)
        return True

    @compiled
    def values_of(me, cell: int) -> Lanes:
        return get_piece(me.planned, (0, cell * PIECE))
