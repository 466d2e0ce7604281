"""Adam (Kingma and Ba, Algorithm 1) on a table of vectors, in one lane.

A row that has had no gradient for `PATIENCE` steps is asleep: its momentum is spent, so steps pass it by. A step
therefore costs as much as the features in recent batches, however many others there are.
"""

import math

from fastrl.lanes import Lanes, Value, exp, fma, sqrt, where
from fastrl.lanes.components import Component, compiled
from fastrl.lanes.memory import Input, Table, Variable
from fastrl.lanes.packed import PackedRows, packed_rows
from fastrl.lanes.parts import Part, part

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8
PATIENCE = 256  # steps, after which all the momentum left could move a weight by under 2e-10 α
# Both are far too small to show beside EPSILON. Without them the averages decay into denormals, which are slow.
_LEAST_MEAN, _LEAST_SQUARE = 1e-30, 1e-36


class Adam(Component, verified=True):
    gradient, mean, square = Input[PackedRows](), Input[PackedRows](), Input[PackedRows]()
    # 1 - β^steps: how much of each average is not its initial zero.
    mean_share, square_share = Variable("float64"), Variable("float64")
    steps, awake_count = Variable(int), Variable(int)
    awake, awake_until = Table("rows", dtype=int), Table("rows", dtype=int)

    @compiled
    def wake(me, row: Value) -> None:
        """To be called for each row whose gradient the next step is to use."""
        slept = me.steps - me.awake_until[row]
        if slept >= 0:
            for piece in range(me.mean.parts):
                me.square[row, piece] *= exp(slept * math.log(BETA2))
                me.mean[row, piece] = 0.0
            me.awake[me.awake_count] = row
            me.awake_count += 1
        me.awake_until[row] = me.steps + PATIENCE

    @compiled
    def step(me, w: PackedRows, alpha: Lanes) -> None:
        """Move `w` against the gradient, and clear the gradient."""
        me.steps += 1
        me.mean_share = BETA1 * me.mean_share + (1 - BETA1)
        me.square_share = BETA2 * me.square_share + (1 - BETA2)
        rate, epsilon = alpha * sqrt(me.square_share) / me.mean_share, EPSILON * sqrt(me.square_share)
        kept: Value = 0
        for k in range(me.awake_count):
            row = me.awake[k]
            for piece in range(w.parts):
                g = me.gradient[row, piece]
                m = fma(BETA1, me.mean[row, piece], (1 - BETA1) * g)
                v = fma(BETA2, me.square[row, piece], fma((1 - BETA2) * g, g, _LEAST_SQUARE))
                w[row, piece] = fma(-rate, m / (sqrt(v) + epsilon), w[row, piece])
                me.gradient[row, piece], me.square[row, piece] = 0.0, v
                me.mean[row, piece] = where(abs(m) < _LEAST_MEAN, 0.0, m)
            me.awake[kept] = row
            kept += me.awake_until[row] > me.steps
        me.awake_count = kept


def adam(rows: int, size: int, dtype: str) -> Part:
    return part(Adam, {"rows": rows} | dict.fromkeys(("gradient", "mean", "square"), packed_rows(rows, size, dtype)))
