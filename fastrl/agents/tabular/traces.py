"""Sarsa(λ) and Watkins's Q(λ), with replacing traces (Sutton and Barto, chapter 12).

Q is kept in a changing order: the pairs with a trace come first, in the `live` leading places. A step then sweeps those
places alone, which lie side by side in all lanes, and an episode's end costs nothing. A trace is `z` times `fade`, so
that one multiplication decays them all.
"""

import numpy as np

from fastrl.agents.tabular.sarsa import Committing
from fastrl.envs.models import WithStates
from fastrl.lanes import Lanes, Row, anyof, fma, real, where
from fastrl.lanes.components import compiled
from fastrl.lanes.memory import Input, Table, Variable
from fastrl.schema import Formula, Probability

_FAINTEST = 1e-12  # a trace ends below this


class Traces(Committing, verified=True):
    widest = 16

    trace_decay: Probability = 0.9

    place = Table("states", "actions", dtype=int)
    # By place:
    q = Table("pairs")  # type: ignore[assignment]
    pair = Table("pairs", dtype=int)  # s * actions + a
    z = Table("pairs")
    step_size = Table("pairs")  # α at the latest visit, if it varies

    pairs, alpha_varies = Input[int](), Input[bool]()
    live = Variable(int)
    vacancy = Variable(int)  # the place for the next new trace
    fade = Variable()
    oldest = Variable()  # no live trace is fainter than this

    def inputs(self, model: WithStates) -> dict[str, object]:
        inputs = super().inputs(model)
        if isinstance(inputs["q0"], np.ndarray):
            inputs["q0"] = inputs["q0"].ravel()
        return inputs | {"pairs": model.states * model.actions, "alpha_varies": isinstance(self.alpha, Formula)}

    def step_cost(self, model: WithStates) -> int:
        return 4 * super().step_cost(model)

    @compiled
    def start(me) -> None:
        me.q, me.fade, me.oldest = me.q0, 1, 1
        for pair in range(me.pairs):
            me.pair[pair] = me.place[pair // me.actions, pair % me.actions] = pair

    @compiled
    def estimates(me, s: Lanes) -> Row:
        return me.q[me.place[s]]

    @compiled
    def update_all(me, s: Lanes, a: Lanes, target: Lanes, cut: Lanes) -> Lanes:
        """Renew the trace of (s, a), let every trace learn from its error, and then decay or cut them."""
        place, q = me.renew(s, a)
        if me.alpha_varies:
            me.step_size[place] = me.alpha(s, a)
            me.sweep(target - q)
        else:
            me.sweep(me.alpha(s, a) * (target - q))
        me.decay(cut)
        return target

    @compiled
    def renew(me, s: Lanes, a: Lanes) -> tuple[Lanes, Lanes]:
        """Set a pair's trace to 1, swapping it to the front if it had none. Returns its place and its value."""
        old = me.place[s, a]
        new = where(old < me.live, old, me.vacancy)
        me.place[s, a], q = new, me.q[old]
        other, other_q = me.pair[new], me.q[new]
        me.pair[new], me.q[new], me.z[new] = s * me.actions + a, q, 1 / me.fade
        me.pair[old], me.q[old] = other, other_q
        me.place[other // me.actions, other % me.actions] = old
        me.live += new == me.live
        return new, q

    @compiled
    def sweep(me, delta: Lanes) -> None:
        change, live, place = delta * me.fade, where(delta == 0, 0, me.live), 0
        while anyof(place < live):
            z = me.z[place] * me.step_size[place] if me.alpha_varies else me.z[place]
            me.q[place] = fma(where(place < real(live), change, 0), z, me.q[place])
            place += 1

    @compiled
    def decay(me, cut: Lanes) -> None:
        decay = me.gamma * me.trace_decay
        me.fade, me.oldest = where(cut, 1, me.fade * decay), where(cut, 1, me.oldest * decay)
        me.live = me.vacancy = where(cut, 0, me.live)
        if anyof(me.oldest < _FAINTEST):
            me.end_faint_traces(me.oldest < _FAINTEST)

    @compiled
    def end_faint_traces(me, wanted: Lanes) -> None:
        """Also moves `fade` into `z`, before either can overflow."""
        fade, live, vacancy, place = where(wanted, me.fade, 1), where(wanted, me.live, 0), me.vacancy, 0
        while anyof(place < live):
            z = me.z[place] * fade
            faint = z < _FAINTEST
            me.z[place] = where(faint, 0, z)
            vacancy = where(faint & (place < live), place, vacancy)
            place += 1
        me.fade, me.vacancy = where(wanted, 1, me.fade), vacancy


class SarsaLambda(Traces, verified=True):
    """Sarsa(λ): Sarsa with replacing traces, which decay by γ × `trace_decay` and end with the episode.

    It acts ε-greedily, or by softmax if given `temperature`. `epsilon` and `alpha` may be formulas, such as "1/n".
    """

    kind = "sarsa_lambda"

    @compiled
    def learn(me, s: Lanes, a: Lanes, r: Lanes, s2: Lanes, done: Lanes) -> Lanes:
        chosen, _ = me.commit(s2)
        return me.update_all(s, a, me.target(r, done, chosen), me.episode_ends)


class QLambda(Traces, verified=True):
    """Watkins's Q(λ): Q-learning with replacing traces, which decay by γ × `trace_decay` and end when it explores.

    It acts ε-greedily, or by softmax if given `temperature`. `epsilon` and `alpha` may be formulas, such as "1/n".
    """

    kind = "q_lambda"

    @compiled
    def learn(me, s: Lanes, a: Lanes, r: Lanes, s2: Lanes, done: Lanes) -> Lanes:
        chosen, q = me.commit(s2)
        best = q.max()
        return me.update_all(s, a, me.target(r, done, best), me.episode_ends | (chosen < best))
