"""The transitions that an agent remembers, and the batches that it learns from (Lin's experience replay)."""

from functools import cache
from typing import Annotated

from fastrl.lanes import Lanes, Value
from fastrl.lanes.components import Component, compiled
from fastrl.lanes.layout import Alias
from fastrl.lanes.memory import Counter, Input, Link, Stream, Table
from fastrl.lanes.parts import Part, part
from fastrl.schema import Bounds

Capacity = Annotated[int, Bounds(0, 10**8, whole=True)]
BatchSize = Annotated[int, Bounds(1, 10**4, whole=True)]


class ReplayMemory(Component, verified=True):
    """A ring of the agent's last `replay` transitions, to draw at random; or of its last `batch`, to take in turn."""

    at_random, capacity, batch = Input[bool](), Input[int](), Link[int]("agent", "batch")
    moves = Table("capacity", 4, dtype=int)  # s, a, s2, done
    rewards = Table("capacity")
    held, next_slot = Counter(), Counter()
    random = Stream()  # so that lanes may also take their batches one after another

    @compiled
    def store(me, s: Lanes, a: Lanes, r: Lanes, s2: Lanes, done: Lanes) -> None:
        slot = me.next_slot
        move = me.moves[slot]
        move[0], move[1], move[2], move[3] = s, a, s2, done
        me.rewards[slot] = r
        me.next_slot = slot + 1 if slot + 1 < me.capacity else 0
        me.held = min(me.held + 1, me.capacity)

    @compiled
    def batch_size(me) -> int:
        return me.batch if me.at_random else me.held

    @compiled
    def recall(me, k: int) -> tuple[Lanes, Lanes, Lanes, Lanes, Lanes]:
        """The batch's kth transition, as (s, a, r, s2, done)."""
        slot: Value
        if me.at_random:
            slot = me.random.only(True).below(me.held)
        else:
            slot = me.next_slot - me.held + k
            slot += me.capacity * (slot < 0)
        s, a, s2, done = me.moves[slot].unrolled()
        return s, a, me.rewards[slot], s2, done != 0


@cache
def replay_memory(at_random: bool) -> Part:
    return part(
        ReplayMemory, {"at_random": at_random, "capacity": Alias(("agent", "replay" if at_random else "batch"))}
    )
