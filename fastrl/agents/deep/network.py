"""One trial's network: Q(s, ·) = W₂ relu(W₁ x(s) + b₁) + b₂, its gradient, and its frozen copy.

All of its weights are one table `w`, whose rows are vectors across the hidden units. Row 0 is b₁. Then come a row of W₂
for each action, as many rows as b₂ fills, and a row of W₁ for each feature. Units that only pad a row stay at 0.
All of its functions but `initialise` see one lane.
"""

import math
from functools import lru_cache

from fastrl.agents.deep.adam import Adam, adam
from fastrl.agents.deep.features import Features
from fastrl.lanes import Lanes, Value, fma, maximum, where
from fastrl.lanes.components import Component, compiled
from fastrl.lanes.memory import Array, Input, Random
from fastrl.lanes.packed import PackedRows, dot, packed_rows, padded
from fastrl.lanes.parts import Part, part
from fastrl.lanes.tables import TableView

B1, W2 = 0, 1


class Network(Component, verified=True):
    hidden, features, rows = Input[int](), Input[int](), Input[int]()
    b2, w1 = Input[int](), Input[int]()  # their first rows
    one_hot = Input[bool]()
    # The features, as a sparse matrix.
    first, feature_rows = Array[TableView[int]](per_lane=False), Array[TableView[int]](per_lane=False)
    amounts = Array[TableView[float]](per_lane=False)

    online, target = Input[PackedRows](), Input[PackedRows]()
    h = Input[PackedRows]()  # the hidden layer, as `activate` last left it
    adam = Input[Adam]()
    random = Random()

    @compiled
    def initialise(me) -> None:
        """LeCun's initialisation: each weight is normal, with a variance of 1 over its layer's number of inputs."""
        me.draw_rows(me.w1, me.rows, me.features)
        me.draw_rows(W2, me.b2, me.hidden)

    @compiled
    def draw_rows(me, start: int, stop: int, fan_in: int) -> None:
        """For all lanes at once."""
        for row in range(start, stop):
            for unit in range(me.hidden):
                me.online.entries[row, unit] = me.random.normal() * (1 / math.sqrt(fan_in))

    @compiled
    def freeze(me) -> None:
        for row in range(me.rows):
            for piece in range(me.h.parts):
                me.target[row, piece] = me.online[row, piece]

    @compiled
    def activate(me, w: PackedRows, s: Lanes) -> None:
        for piece in range(w.parts):
            total = w[B1, piece]
            if me.one_hot:
                total += w[me.w1 + s, piece]
            else:
                for k in range(me.first[s], me.first[s + 1]):
                    total = fma(me.amounts[k], w[me.feature_rows[k], piece], total)
            me.h[0, piece] = maximum(0.0, total)

    @compiled
    def output(me, w: PackedRows, a: Value) -> Lanes:
        return dot(me.h, 0, w, W2 + a) + w.entries[me.b2, a]

    @compiled
    def backpropagate(me, s: Lanes, a: Lanes, slope: Lanes) -> None:
        """Add `slope` times the gradient of Q(s, a), once s is activated."""
        gradient = me.adam.gradient
        gradient.entries[me.b2, a] += slope
        for piece in range(gradient.parts):
            h = me.h[0, piece]
            gradient[W2 + a, piece] = fma(slope, h, gradient[W2 + a, piece])
            back = where(h > 0, slope * me.online[W2 + a, piece], 0.0)
            gradient[B1, piece] += back
            if me.one_hot:
                me.adam.wake(me.w1 + s)
                gradient[me.w1 + s, piece] += back
            else:
                for k in range(me.first[s], me.first[s + 1]):
                    row = me.feature_rows[k]
                    me.adam.wake(row)
                    gradient[row, piece] = fma(me.amounts[k], back, gradient[row, piece])

    @compiled
    def descend(me, alpha: Lanes) -> None:
        for row in range(me.w1):
            me.adam.wake(row)
        me.adam.step(me.online, alpha)


@lru_cache(maxsize=1024)
def network(features: Features, hidden: int, actions: int, dtype: str) -> Part:
    size = padded(hidden)
    b2 = W2 + actions
    w1 = b2 + math.ceil(actions / size)
    shape = w1 + features.count, size, dtype
    sizes = {"hidden": hidden, "features": features.count, "b2": b2, "w1": w1, "rows": shape[0]}
    arrays = {"first": features.first, "feature_rows": w1 + features.columns, "amounts": features.amounts}
    weights = {"online": packed_rows(*shape), "target": packed_rows(*shape), "h": packed_rows(1, size, dtype)}
    return part(Network, {**sizes, **arrays, **weights, "one_hot": features.one_hot, "adam": adam(*shape)})
