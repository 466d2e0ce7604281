"""A task that runs on a GPU, and the check against the CPU that its kernel must first pass there."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fastrl.execution import cpu
from fastrl.execution.cuda.device import open_device
from fastrl.execution.cuda.driver import Kernel, refusal
from fastrl.execution.cuda.launch import launch, outputs
from fastrl.execution.task import Task
from fastrl.kernel.moments import central_moments
from fastrl.lanes.layout import Buffers

# Of two settings: a warp that holds one, a warp that holds both, and a warp with padding.
CHECKED_TRIALS = 40
CHECKED_STEPS = 2000
_LEAST_CHECKED_STEPS = 200
_ROUNDING = 1e-9  # curves are sums in another order


@dataclass(frozen=True, eq=False)
class GpuTask(Task):
    """Its `width` is a warp's. It holds nothing of the device, so it can be made on a machine that has none."""

    cpu_width: int

    @property
    def host_width(self) -> int:
        return self.cpu_width

    @property
    def can_pause(self) -> bool:
        """Others may be waiting for the GPU's memory that it holds."""
        return False

    @property
    def needs_compiling(self) -> bool:
        """Not in another process, which would have to open the device too."""
        return False

    def prepare(self) -> None:
        open_device().load(self.program)

    def launch(self, values: Buffers, pulse: Callable[[float], None]) -> None:
        device = open_device()
        launch(device, device.kernel(self.program, self._check), self.program, values, pulse)

    def _check(self, kernel: Kernel) -> None:
        device, program, ends = open_device(), self.program, [0, -1]
        sample = replace(self, settings=self.settings[ends], numbers=self.numbers[ends], trials=range(CHECKED_TRIALS))
        steps = max(CHECKED_STEPS // program.step_cost, _LEAST_CHECKED_STEPS)
        cut: Buffers = {("max_steps",): np.array(min(steps, program.max_steps))}
        on_gpu, on_cpu = sample.buffers() | cut, replace(sample, width=self.cpu_width).buffers() | cut
        launch(device, kernel, program, on_gpu, lambda share: None)
        cpu.launch(program, self.cpu_width, CHECKED_TRIALS, on_cpu, lambda share: None)
        curves, *columns = (path for path in outputs(program) if path != ("kept_curves",))
        wrong = [
            path[0].removeprefix("out_")
            for path in columns
            if not np.array_equal(on_gpu[path][: sample.lanes], on_cpu[path][: sample.lanes], equal_nan=True)
        ]
        if not _curves_agree(on_gpu[curves], on_cpu[curves]):
            wrong.append("curves")
        if wrong:
            raise refusal(
                f"on the {device.driver.name}, the first trials of {program.agent} differ from the CPU's in "
                f'{", ".join(wrong)}. Use device "cpu", and please report this'
            )


def _curves_agree(ours: np.ndarray, theirs: np.ndarray) -> bool:
    (n, mean, m2), (their_n, their_mean, their_m2) = central_moments(ours), central_moments(theirs)
    # Where a trial has diverged or overflowed, which of infinity and NaN comes out depends on the order.
    finite = np.isfinite(m2) & np.isfinite(their_m2)
    mean, their_mean, spread, their_spread = (
        mean[finite],
        their_mean[finite],
        m2[finite] ** 0.5,
        their_m2[finite] ** 0.5,
    )
    differences = np.maximum(abs(mean - their_mean), abs(spread - their_spread))
    return (
        np.array_equal(n, their_n)
        and np.array_equal(np.isfinite(m2), np.isfinite(their_m2))
        and bool((differences <= _ROUNDING * (abs(their_mean) + their_spread)).all())
    )
