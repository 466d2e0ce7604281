"""KL-UCB (Garivier and Cappé), without a search for any arm's index.

Write an index as its log-odds θ, and f for the budget ln t + c ln ln t. The index solves n KL(x, θ) = f, whose left
side is convex in θ, so each of its tangents gives a line in f that the index never exceeds. Every arm keeps such a
line. The arm with the highest line wins if its index reaches the second highest, which one evaluation of KL settles.
If not, that evaluation is a tangent too, and lowers the arm's line.
"""

import math

from fastrl.agents.bandits.averages import BoundedIndex
from fastrl.envs.models import Arms
from fastrl.lanes import Lanes, Value, anyof, exp, fma, log, maximum, minimum, where
from fastrl.lanes.components import compiled
from fastrl.lanes.memory import Table
from fastrl.schema import NonNegative


class KLUCB(BoundedIndex, verified=True):
    """Pulls the arm with the largest q for which n KL(Q, q) ≤ ln t + c ln ln t. Garivier and Cappé 2011.

    Rewards are scaled onto [0, 1] by `reward_range`, which is by default the env's.
    """

    kind = "kl_ucb"

    c: NonNegative = 0.0

    entropy = Table("actions")  # of a coin with the arm's mean x
    intercept = Table("actions")
    slope = Table("actions")

    def step_cost(self, model: Arms) -> int:
        return 4 * super().step_cost(model)

    @compiled
    def best(me, bits: Lanes) -> Lanes:
        budget = log(me.t) + me.c * log(maximum(1, log(me.t)))
        a: Value = 0
        lowered: Value = True
        while anyof(lowered):
            a, lowered = me.challenge(budget)
        q = me.q[a]
        return ((me.q == q) & ((me.n == me.n[a]) | (q >= me.high))).choose(bits)

    @compiled
    def challenge(me, budget: Lanes) -> tuple[Lanes, Lanes]:
        """The arm with the highest line, and whether that line had to come down. If not, nothing changes."""
        lines = fma(me.slope, budget, me.intercept)
        a = where(lines == lines.max(), lines.index, 0).max()
        theta = where(lines.index == a, -math.inf, lines).max()
        x, n = me.scaled(me.q[a]), me.n[a]
        odds = exp(-abs(theta))
        divergence = where(theta > 0, 1 - x, -x) * theta + log(1 + odds) - me.entropy[a]
        steepness = where(theta > 0, 1, odds) / (1 + odds) - x
        slope, intercept = 1 / (n * steepness), theta - divergence / steepness
        lowered = (steepness > 0) & (fma(slope, budget, intercept) < theta)
        changed = (lines.index == a) & lowered
        me.slope, me.intercept = where(changed, slope, me.slope), where(changed, intercept, me.intercept)
        return a, lowered

    @compiled
    def learn(me, a: Lanes, r: Lanes) -> Lanes:
        r = me.clipped(r)
        q, n = me.average(a, r)
        x = minimum(me.scaled(q), 1)
        entropy = -where(x > 0, x * log(x), 0) - where(x < 1, (1 - x) * log(1 - x), 0)
        me.entropy[a] = entropy
        # The tangent at θ = ∞. For x = 1 it is infinite, like the index.
        me.slope[a], me.intercept[a] = 1 / (n * (1 - x)), where(x < 1, entropy / (1 - x), 0)
        return r
