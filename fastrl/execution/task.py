"""A piece of work that needs nothing but itself: the same run of trials for each of some settings."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import polars as pl

from fastrl.arrays import Floats, Integers
from fastrl.execution import cpu
from fastrl.execution.faults import raise_faults
from fastrl.execution.isolation import check_isolation
from fastrl.kernel.moments import central_moments
from fastrl.kernel.outcome import Outcome, nullable
from fastrl.kernel.program import Program
from fastrl.lanes.layout import Buffers
from fastrl.metrics.catalogue import STATUSES

_STATUSES = pl.Series("status", STATUSES, pl.Enum(STATUSES))
_MOST_PAUSED_BYTES = 2**26


@dataclass(frozen=True, eq=False)
class Task:
    program: Program
    width: int
    settings: Integers
    numbers: Floats  # [setting, input]
    trials: range

    @property
    def lanes(self) -> int:
        return len(self.settings) * len(self.trials)

    @property
    def work(self) -> int:
        return self.lanes * self.program.horizon

    @property
    def kept_trials(self) -> int:
        """How many of its trials have their curves kept."""
        return len(self.trials[: max(self.program.keep_curves - self.trials.start, 0)])

    @property
    def host_width(self) -> int:
        return self.width

    @property
    def memory(self) -> int:
        arena_bytes = self.program.layout(self.host_width).arena_bytes()
        curves = len(self.settings) * curve_bytes(self.program, self.kept_trials)
        return arena_bytes + self.lanes * lane_bytes(self.program) + curves

    @property
    def can_pause(self) -> bool:
        """Whether others may run while it waits in `pulse`, keeping its memory."""
        return self.memory <= _MOST_PAUSED_BYTES

    @property
    def needs_compiling(self) -> bool:
        return cpu.needs_compiling(self.program, self.host_width)

    def prepare(self) -> None:
        """Compile the kernel, or load it, now."""
        cpu.native_kernel(self.program, self.width)

    def run(self, pulse: Callable[[int], None] | None = None) -> Outcome:
        """`pulse` is told of each piece of work as it is done, and may raise to abandon the task."""
        values = self.execute({}, pulse)
        n, mean, m2 = central_moments(values[("moments",)])
        program, kept = self.program, values.get(("kept_curves",))
        return Outcome(
            self.settings,
            self._trials(values),
            program.checkpoints,
            program.curves,
            n,
            mean,
            m2,
            program.catalogue,
            kept,
        )

    def execute(self, extras: Buffers, pulse: Callable[[int], None] | None = None) -> Buffers:
        """Run the kernel, and return the arrays that it was given."""
        told = 0

        def tell(share: float) -> None:
            nonlocal told
            done = max(told, self.work if share >= 1 else int(share * self.work))
            if pulse:
                pulse(done - told)
            told = done

        values = self.buffers() | extras
        self.launch(values, tell)
        raise_faults(self.program, values[("out__fault",)][: self.lanes], self.settings, self.trials)
        return values

    def launch(self, values: Buffers, pulse: Callable[[float], None]) -> None:
        if self.width > 1 and self.program.binding.mixes_lanes:
            check_isolation(self.program, self.width, values, pulse)
        cpu.launch(self.program, self.width, len(self.trials), values, pulse)

    def buffers(self) -> Buffers:
        program, vectors = self.program, -(-self.lanes // self.width)
        cells = np.full(vectors * self.width, -1, np.int32)  # the lanes that pad the last vector are never read
        cells[: self.lanes].reshape(len(self.settings), -1)[:] = np.arange(len(self.settings))[:, None]
        numbers = np.resize(np.arange(self.trials.start, self.trials.stop, dtype=np.int32), len(cells))
        curves = len(program.checkpoints), len(program.curves)
        buffers: Buffers = {
            ("vectors",): np.array(vectors),
            ("cell",): cells,
            ("number",): numbers,
            ("setting_inputs",): self.numbers.ravel(),
            ("tallies",): np.array(True),
            ("moments",): np.zeros((len(self.settings), *curves, 4)),
            **{(f"out_{name}",): np.empty(len(cells)) for name in program.reported},
        }
        if program.keep_curves:
            rows = cells * self.kept_trials + numbers - self.trials.start
            buffers[("kept_row",)] = np.where((cells >= 0) & (numbers < program.keep_curves), rows, -1)
            buffers[("kept_curves",)] = np.empty((len(self.settings), self.kept_trials, *curves))
        return buffers

    def _trials(self, values: Buffers) -> pl.DataFrame:
        def column(name: str, dtype: pl.DataType) -> pl.Series:
            if name not in self.program.reported:
                return _nulls(self.lanes, dtype).alias(name)
            numbers = values[(f"out_{name}",)][: self.lanes]
            if name == "status":
                return _STATUSES[numbers.astype(np.uint32)]
            series = nullable(name, numbers)
            return series if dtype == pl.Float64 else series.cast(dtype)

        return pl.DataFrame(
            [
                pl.Series("setting", self.settings.repeat(len(self.trials))),
                pl.Series("trial", values[("number",)][: self.lanes].astype(np.int64)),
                *(column(name, dtype) for name, dtype in list(self.program.catalogue.trials_schema.items())[2:]),
            ]
        )


def lane_bytes(program: Program) -> int:
    return 8 * (len(program.reported) + 4)


def curve_bytes(program: Program, kept_trials: int) -> int:
    """For each setting: the kernel's four sums, the outcome's three moments, and the kept trials' values."""
    return 8 * (7 + kept_trials) * len(program.checkpoints) * len(program.curves)


@lru_cache(maxsize=8)
def _nulls(length: int, dtype: pl.DataType) -> pl.Series:
    """One buffer serves every empty column of every task of this size."""
    return pl.Series(dtype=dtype).clear(length)
