"""Sarsa and Expected Sarsa (Sutton and Barto, sections 6.4 and 6.6)."""

from fastrl.agents.policies import softmax_weights
from fastrl.agents.tabular.base import Tabular
from fastrl.lanes import Lanes, Row, anyof, where
from fastrl.lanes.components import compiled
from fastrl.lanes.memory import Variable


class Committing(Tabular, verified=True):
    """Draws its next action before it learns, and then takes it."""

    next_action = Variable(int)
    committed = Variable(bool)

    @compiled
    def act(me, s: Lanes) -> Lanes:
        exploration, bits = me.exploration()(s), me.random.bits()
        if anyof(~me.committed):
            me.next_action = where(me.committed, me.next_action, me.choose(me.estimates(s), exploration, bits))
        return me.next_action

    @compiled
    def commit(me, s2: Lanes) -> tuple[Lanes, Row]:
        """Draw the next action. Returns its value, and those of all."""
        q = me.estimates(s2).held()
        a2 = me.choose(q, me.exploration().peek(s2), me.random.bits())
        me.next_action, me.committed = a2, ~me.episode_ends
        return q[a2], q


class Sarsa(Committing, verified=True):
    """Q(s, a) += α (r + γ Q(s2, a2) − Q(s, a)), where a2 is its next action. Sutton and Barto, section 6.4.

    It acts ε-greedily, or by softmax if given `temperature`. `epsilon` and `alpha` may be formulas, such as "1/n".
    """

    kind = "sarsa"
    learns_locally = True

    @compiled
    def learn(me, s: Lanes, a: Lanes, r: Lanes, s2: Lanes, done: Lanes) -> Lanes:
        chosen, _ = me.commit(s2)
        return me.update(s, a, me.target(r, done, chosen))


class ExpectedSarsa(Tabular, verified=True):
    """Q(s, a) += α (r + γ Σ π(b | s2) Q(s2, b) − Q(s, a)), for its own policy π. Sutton and Barto, section 6.6.

    It acts ε-greedily, or by softmax if given `temperature`. `epsilon` and `alpha` may be formulas, such as "1/n".
    """

    kind = "expected_sarsa"
    learns_locally = True

    @compiled
    def learn(me, s: Lanes, a: Lanes, r: Lanes, s2: Lanes, done: Lanes) -> Lanes:
        return me.update(s, a, me.target(r, done, me.expected_value(s2)))

    @compiled
    def expected_value(me, s2: Lanes) -> Lanes:
        """Taken as the best value less a shortfall, so that a row of equal values gives that very value."""
        q = me.q[s2].held()
        best = q.max()
        shortfall = best - q
        exploration = me.exploration().peek(s2)
        if me.temperature is None:
            return best - exploration * shortfall.mean()
        weights = softmax_weights(q, exploration)
        return best - (weights * shortfall).sum() / weights.sum()
