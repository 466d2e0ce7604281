"""A finite MDP in the loop, drawing from the tables of `alias_tables`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from fastrl.envs.dynamics import EpisodicDynamics, episode_inputs
from fastrl.envs.mdps.alias_tables import DONE, alias_tables
from fastrl.lanes import Lanes, Value, where
from fastrl.lanes.components import compiled
from fastrl.lanes.draws import wide_product
from fastrl.lanes.frames import as_lanes
from fastrl.lanes.layout import Field
from fastrl.lanes.memory import Array, Entries, Input, Rows, Variable
from fastrl.lanes.parts import Part, part
from fastrl.lanes.symbolic import primitive
from fastrl.lanes.tables import prefetch
from fastrl.lanes.values import convert
from fastrl.solver.mdp import Mdp, Solution

# The next state, marked if it is `DONE`; the mean reward; the action's gap; and the reward's standard deviation.
Outcome = tuple[Lanes, Lanes, Lanes, Value]


class TableDynamics(EpisodicDynamics[tuple[Lanes, Lanes]], verified=True):
    per_lane = (*EpisodicDynamics.per_lane, "slots_each", "first_start_slot", "only_start")

    regular, uneven, noisy, prefetches = Input[bool](), Input[bool](), Input[bool](), Input[bool]()
    slots, first_slots, slots_each = Array[Rows](), Array[Entries](), Input[Lanes]()
    payoffs, reward_sds = Array[Rows](), Array[Entries]()
    start_slots, first_start_slot, only_start = Input[int](), Input[Lanes](), Input[Lanes]()
    choices = Array[Entries]("states", per_lane=False)
    q_star = Array[Rows]("states", "actions")

    gap = Variable()  # of the latest action: V*(s) - Q*(s, a)
    # Where the tables hold several MDPs end to end: which is in force, and its first state.
    stage = offset = 0

    @compiled
    def start(me) -> None:
        me.state = me.first_state()

    @compiled
    def observe(me) -> tuple[Lanes, tuple[Lanes, Lanes]]:
        s, restart, bits = me.state, me.first_state(), me.random.bits()
        if me.prefetches:  # while the agent chooses
            prefetch(me.slots, me.regular_slot(me.offset + s, 0, bits)[0])
        return s, (restart, bits)

    @compiled
    def respond(me, s: Value, a: Lanes, noise: tuple[Lanes, Lanes]) -> tuple[Lanes, Lanes, Lanes]:
        restart, bits = noise
        marked, r, me.gap, sd = me.draw(me.offset + s, a, bits)
        if me.noisy:
            r += sd * me.random.normal()
        s2, done = marked & ~DONE, marked < 0
        ends = me.ends(done)
        me.state, me.episode_ends = where(ends, restart, s2), ends
        return r, s2, done

    @compiled
    def true_value(me, s: int, a: int) -> Value:
        return me.q_star[me.offset + s, a]

    @compiled
    def first_state(me) -> Lanes:
        if me.start_slots == 1:
            return me.only_start
        slot, coin = draw_slot(me.start_slots, me.random.bits())
        return me.outcome(me.first_start_slot + slot, coin)[0]

    @compiled
    def draw(me, s: Value, a: Value, bits: Lanes) -> Outcome:
        slot, coin = me.regular_slot(s, a, bits) if me.regular else me.irregular_slot(s, a, bits)
        return me.outcome(slot, coin)

    @compiled
    def regular_slot(me, s: Value, a: Value, bits: Lanes) -> tuple[Lanes, Lanes]:
        slot, coin = draw_slot(me.slots_each, bits)
        return (s * me.slots_each + slot) * me.actions + a, coin

    @compiled
    def irregular_slot(me, s: Value, a: Value, bits: Lanes) -> tuple[Lanes, Lanes]:
        pair = s * me.actions + a
        slot, coin = draw_slot(me.first_slots[pair + 1] - me.first_slots[pair], bits)
        return me.first_slots[pair] + slot, coin

    @compiled
    def outcome(me, slot: Lanes, coin: Lanes) -> Outcome:
        """By Walker's alias method."""
        if not me.uneven:
            marked, r, gap, sd = me.slots[slot].unrolled()
            return as_lanes(me, marked.view("int64"), "int32"), r, gap, sd
        threshold, own, alias, code = me.slots[slot].unrolled()
        row = (code >> 1) + where(coin < threshold, 0, code & 1)
        r, gap = me.payoffs[row].unrolled()
        return where(coin < threshold, own, alias), r, gap, me.reward_sds[row] if me.noisy else 0.0

    @classmethod
    def _complete(cls, entries: dict[str, object]) -> None:
        if entries["ragged"]:
            entries["q_star"] = replace(cast(Field, entries["q_star"]), lengths="choices")


@primitive
def draw_slot(count: Value, bits: Lanes) -> tuple[Lanes, Lanes]:
    """One of so many slots, and a coin: 31 bits that are uniform whichever slot it is."""
    slot, rest = wide_product(bits, count)
    return convert(slot, "int32"), convert(rest >> 1, "int32")


def table_dynamics(mdps: Sequence[Mdp], solutions: Sequence[Solution]) -> Iterator[Part]:
    for mdp, solution, tables in zip(mdps, solutions, alias_tables(mdps, [x.gap for x in solutions]), strict=True):
        inputs = episode_inputs(mdp) | tables | {"q_star": solution.q, "ragged": mdp.is_ragged}
        yield part(TableDynamics, inputs | ({"choices": mdp.choices.astype(np.int32)} if mdp.is_ragged else {}))
