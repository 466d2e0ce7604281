"""The Bellman backup of an MDP.

Tables here are [action, state], since a maximum over the first axis is far quicker than one over a short last axis.
A pair is an index into such a table, flattened, and a policy is each state's chosen pair.
"""

import numpy as np

from fastrl.arrays import Flags, Floats, Integers
from fastrl.solver.linear import moves
from fastrl.solver.mdp import Mdp

EPSILON = float(np.finfo(np.float64).eps)


class Backup:
    def __init__(self, mdp: Mdp, gamma: float, spare: int = 0) -> None:
        """`spare` adds actions with no outcomes, which stay absent until `allow` makes them end the episode."""
        states, actions, odds = mdp.states, mdp.actions, mdp.probability
        self.gamma, self.shape, self.size = gamma, (actions + spare, states), (actions + spare) * states
        self.states = np.arange(states)
        counts = np.diff(mdp.first)
        self.pair = np.arange(actions * states).reshape(actions, states).T.ravel().repeat(counts)
        self.state, self.next_state = self.pair % states, mdp.next_state
        self.weight = np.where(mdp.done, 0.0, gamma * odds)
        self.moves = moves(self.pair, self.next_state, self.weight, (self.size, states))
        self.leak = self.total(np.where(mdp.done, odds, (1 - gamma) * odds))  # the share of a value that a step loses
        paid = odds * mdp.reward
        self.reward, self.reward_size = self.total(paid), self.total(np.abs(paid))
        terms = np.bincount(self.pair, None, self.size).reshape(self.shape)
        self.rounding = EPSILON + EPSILON / 4 * terms  # of a pair's sums, relative to their terms' sizes
        self.reward[terms == 0] = -np.inf

    def allow(self, pairs: Flags) -> None:
        self.reward[pairs], self.leak[pairs] = 0, 1

    def total(self, per_outcome: Floats) -> Floats:
        return np.bincount(self.pair, per_outcome, self.size).reshape(self.shape)  # type: ignore[return-value]

    def ahead(self, v: Floats) -> Floats:
        """Each pair's discounted, expected next value."""
        return self.moves.times(v).reshape(self.shape)

    def sweep(self, v: Floats) -> Floats:
        """Each pair's value, given those of the next states."""
        return self.ahead(v) + self.reward

    def greedy(self, q: Floats) -> Integers:
        return q.argmax(0) * self.shape[1] + self.states

    def advantage(self, v: Floats) -> tuple[Floats, Floats]:
        """r + γ v' - v for each pair, and a bound on its rounding.

        Summed from differences of values, so that the rounding is on the scale of a reward and not of a value.
        """
        change = self.weight * (v.take(self.next_state) - v.take(self.state))
        leaked = self.leak * v
        sizes = self.reward_size + np.abs(leaked) + self.total(np.abs(change))
        return self.reward - leaked + self.total(change), self.rounding * sizes
