"""Running vectors of lanes on this thread, in calls so short that progress and Ctrl-C are prompt."""

import math
import threading
from collections.abc import Callable

import numpy as np

from fastrl.execution.pacing import Pacer
from fastrl.execution.stopping import current_stop, raise_if_abandoned
from fastrl.kernel.loop import run_vectors
from fastrl.kernel.program import Program
from fastrl.lanes.compiler import native
from fastrl.lanes.layout import Buffers

# How many of a sequence's draws are made once for all of a task's settings. Memory is used only as far as they go.
_TAPED_DRAWS = 2**15


_loaded: dict[tuple[str, int], native.NativeKernel] = {}
_loading = threading.Lock()


def needs_compiling(program: Program, width: int) -> bool:
    return (program.key, width) not in _loaded and not program.has_code((width, native.processor()))


def native_kernel(program: Program, width: int) -> native.NativeKernel:
    if (key := (program.key, width)) not in _loaded:
        with _loading:
            if key not in _loaded:
                target, layout = (width, native.processor()), program.layout(width)
                _loaded[key] = native.NativeKernel(
                    program.code(target, lambda: native.compile_object(run_vectors, layout))
                )
    return _loaded[key]


def launch(program: Program, width: int, trials: int, values: Buffers, pulse: Callable[[float], None]) -> None:
    """Run every vector, filling the arrays among `values`. `pulse` is told what share of them is done."""
    vectors, progress = int(values[("vectors",)]), np.zeros(2, np.int64)
    period = min(math.lcm(trials, width) // width, vectors)
    layout = program.layout(width, taped=_TAPED_DRAWS if 2 * period <= vectors else 0)
    signals: Buffers = {("stop",): current_stop().flag, ("abandoned",): (abandoned := np.zeros(1, np.int64))}
    plan = layout.plan(values | {("progress",): progress, ("period",): np.array(period)} | signals)
    plan.header[layout.slots[("zeroed_bytes",)]] = plan.zeroed_bytes
    arena = plan.on_host()
    header, address = plan.header.ctypes.data, arena.ctypes.data
    kernel, vector, pacer = native_kernel(program, width), 0, Pacer()
    while progress[0] < vectors:
        with pacer.budget() as budget:
            vector = kernel(header, address, vector, 0, budget)
        raise_if_abandoned(program, int(abandoned[0]))
        pulse((progress[0] + min(max(progress[1], 0) / program.horizon, 1)) / vectors)
