"""Tiny kernels, run on arrays with an entry for each trial."""

import numpy as np

from fastrl.lanes.compiler.native import NativeKernel, compile_object
from fastrl.lanes.frames import move_to_vector, vector_number
from fastrl.lanes.layout import Field, Group, Layout
from fastrl.lanes.values import Vector


def each_vector(frame, budget):
    while vector_number(frame) < frame.vectors:
        frame.body()
        frame = move_to_vector(frame, vector_number(frame) + 1, frame.zeroed_bytes)
    return 0


class Kernel:
    """`body(me)` reads and writes `columns`, which map names to types, and may use the other `entries`."""

    def __init__(self, body, columns, width, real="float64", **entries):
        size = Field((), "int64", "shared")
        entries |= {name: Field((), dtype, "column") for name, dtype in columns.items()}
        self.columns = columns
        self.layout = Layout(
            Group(entries | {"body": body, "vectors": size, "zeroed_bytes": size}), Vector(width, real)
        )
        self.code = NativeKernel(compile_object(each_vector, self.layout))

    def __call__(self, shared=None, **given):
        """Every column afterwards. Those that are not given start as zeros."""
        layout, lanes = self.layout, len(next(iter(given.values())))
        vectors = -(-lanes // layout.stride)
        values = {(name,): np.resize(given.get(name, 0), vectors * layout.stride) for name in self.columns}
        values |= {(name,): value for name, value in (shared or {}).items()}
        plan = layout.plan(values | {("vectors",): vectors, ("zeroed_bytes",): layout.arena_bytes()})
        arena = plan.on_host()
        self.code(plan.header.ctypes.data, arena.ctypes.data, 0, 0, 0)
        return {name: plan.arrays[layout.slots[(name,)]][:lanes] for name in self.columns}
