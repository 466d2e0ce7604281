"""R-max and UCBVI, which plan in the model that they have seen, made optimistic where they have seen little."""

from typing import TYPE_CHECKING

from fastrl.agents.planners.planner import Planner
from fastrl.envs.models import WithStates
from fastrl.lanes import Lanes, Value, anyof, fma, maximum, minimum, sqrt, where
from fastrl.lanes.components import compiled
from fastrl.lanes.masking import one_at_a_time
from fastrl.lanes.memory import Entries
from fastrl.lanes.packed import piece_of, put_piece
from fastrl.schema import Count, NonNegative

_LEAST_VISITS, _MOST_VISITS = 20, 500
_REWARD, _VISITS, _SHARE, _VARIANCE = range(4)  # rows of `terms`. The share is 1 / n, or 0.


class Empirical(Planner, verified=True):
    @compiled
    def build(me, cell: int) -> None:
        visits = maximum(piece_of(me.visits[cell]), 1)
        for slot in range(me.slots_used[0, cell]):
            put_piece(me.terms[cell, me._own_terms + slot], piece_of(me.counts[cell, slot]) / visits)
        put_piece(me.terms[cell, _REWARD], piece_of(me.mean_reward[cell]))
        put_piece(me.terms[cell, _VISITS], piece_of(me.visits[cell]))


class RMax(Empirical, verified=True):
    """A state and action is worth V_max until its `m`th visit. Then its model is fixed, and the agent plans again.

    By default `m` is from 20 to 500: enough for each mean reward's standard error to be a tenth of the rewards' unit.
    From Brafman and Tennenholtz, R-max: A General Polynomial Time Algorithm for Near-Optimal Reinforcement Learning
    (2002).
    """

    kind = "r_max"
    _own_terms = 2
    per_lane = ("gamma", "m")

    if TYPE_CHECKING:
        m: Count  # in kernel code, `inputs` has filled it in
    else:
        m: Count | None = None

    def inputs(self, model: WithStates) -> dict[str, object]:
        scale = self.scale(model)
        enough = min(max(_LEAST_VISITS, round((10 * scale.noise / scale.unit) ** 2)), _MOST_VISITS)
        return super().inputs(model) | {"m": self.m or enough}

    @compiled
    def learn(me, s: Lanes, a: Lanes, r: Lanes, s2: Lanes, done: Lanes) -> None:
        if me.has_horizon:
            me.age = where(me.episode_ends, 0, me.age + 1)
        cell, k = me.place(s, a)
        one_at_a_time(me.visits[cell, k] < me.m, me.learn_unknown, (s, a, r, s2, done))

    @compiled
    def learn_unknown(me, s: Lanes, a: Lanes, r: Lanes, s2: Lanes, done: Lanes) -> None:
        me.plan_where(me.observe(s, a, r, s2, done) == me.m)

    @compiled
    def backup(me, cell: int, v: Entries, most_value: Value) -> Lanes:
        is_known, q = piece_of(me.terms[cell, _VISITS]) >= me.m, piece_of(me.terms[cell, _REWARD])
        if anyof(is_known):  # most of a large model is not, for a long time
            q = fma(me.gamma, me.ahead(cell, v)[0], q)
        return where(is_known, q, most_value)


class UCBVI(Empirical, verified=True):
    """Plans each episode with Q = min(V_max, q + c (σ / √n + (V_max − q) / n)), and V_max where n is 0.

    q is the mean of r + γ V(s2) over the n visits, and σ² the variance of r plus that of γ V(s2).
    From Azar, Osband and Munos, Minimax Regret Bounds for Reinforcement Learning (2017), with the Bernstein bonus.
    """

    kind = "ucbvi"
    _own_terms = 4
    _can_be_steady = False  # its bonus changes as its values draw away from V_max

    c: NonNegative = 0.3

    @compiled
    def build(me, cell: int) -> None:
        Empirical.build(me, cell)
        visits = piece_of(me.visits[cell])
        share = where(visits > 0, 1 / visits, 0.0)
        put_piece(me.terms[cell, _SHARE], share)
        put_piece(me.terms[cell, _VARIANCE], share * piece_of(me.squared_deviations[cell]))

    @compiled
    def backup(me, cell: int, v: Entries, most_value: Value) -> Lanes:
        future, square = me.ahead(cell, v)
        q, share = fma(me.gamma, future, piece_of(me.terms[cell, _REWARD])), piece_of(me.terms[cell, _SHARE])
        # Each sweep waits for this square root, so all else is worked out beside it.
        of_rewards = share * piece_of(me.terms[cell, _VARIANCE])
        error = sqrt(fma(share * me.gamma**2, maximum(square - future * future, 0), of_rewards))
        hopeful = where(share > 0, fma(me.c * share, maximum(most_value - q, 0), q), most_value)
        return minimum(fma(me.c, error, hopeful), most_value)
