"""Running a task's lanes on the GPU: as many warps at a time as its memory holds, in short launches."""

from collections.abc import Callable
from contextlib import ExitStack
from itertools import accumulate

import numpy as np

from fastrl.execution.cuda.device import Device
from fastrl.execution.cuda.driver import Kernel
from fastrl.execution.cuda.kernel import warp_layout
from fastrl.execution.pacing import Pacer
from fastrl.execution.stopping import current_stop, raise_if_abandoned
from fastrl.kernel.program import Program
from fastrl.lanes.layout import Buffers, Path
from fastrl.lanes.warps import WARP

_SPACING = 256  # buffers start at multiples of this


def outputs(program: Program) -> list[Path]:
    kept = [("kept_curves",)] if program.keep_curves else []
    return [("moments",), *((f"out_{name}",) for name in program.reported), *kept]


def launch(device: Device, kernel: Kernel, program: Program, values: Buffers, pulse: Callable[[float], None]) -> None:
    """Run every vector, filling the arrays among `values`. `pulse` is told what share of them is done."""
    driver, layout, vectors = device.driver, warp_layout(program), int(values[("vectors",)])
    work_left, abandoned, stop = np.zeros(1), np.zeros(1, np.int64), current_stop()
    plan = layout.plan({**values, ("work_left",): work_left, ("arena_bytes",): 0, ("first_vector",): 0})
    header, slots, arena_bytes = plan.header, layout.slots, _spaced(plan.arena_bytes)
    header[slots[("arena_bytes",)]] = arena_bytes
    *offsets, arrays_bytes = accumulate((_spaced(array.nbytes) for array in plan.arrays.values()), initial=0)
    written = [slots[path] for path in outputs(program)]

    least, wanted = (arrays_bytes + count * arena_bytes for count in (1, vectors))
    with device.memory(least, wanted, lambda: pulse(0)) as (base, size), ExitStack() as running:
        arenas, most_warps = base + arrays_bytes, (size - arrays_bytes) // arena_bytes
        driver.zero(base, arrays_bytes)
        for (slot, array), offset in zip(plan.arrays.items(), offsets, strict=True):
            header[slot] = base + offset
            if slot not in written and array.size:
                driver.upload(base + offset, array)
        counter, status, flag = (int(header[slots[(name,)]]) for name in ("work_left", "abandoned", "stop"))
        running.enter_context(stop.passed_on(lambda: driver.upload(flag, stop.flag)))
        for first in range(0, vectors, most_warps):
            warps = min(most_warps, vectors - first)
            header[slots[("first_vector",)]] = first
            driver.zero(arenas, warps * arena_bytes)
            pacer = Pacer()
            while True:
                driver.zero(counter, work_left.nbytes)
                with pacer.budget() as budget:
                    driver.run(kernel, warps, header, arenas, budget)
                driver.download(counter, work_left)
                driver.download(status, abandoned)
                raise_if_abandoned(program, int(abandoned[0]))
                pulse((first + warps - work_left[0] / (WARP * program.horizon)) / vectors)
                if not work_left[0]:
                    break
        for slot in written:
            if plan.arrays[slot].size:
                driver.download(int(header[slot]), plan.arrays[slot])


def _spaced(size: int) -> int:
    return -(-max(size, 1) // _SPACING) * _SPACING
