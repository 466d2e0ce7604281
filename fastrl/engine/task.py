"""A chunk of work that needs nothing but itself: the same run of trials for each of some settings."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from fastrl.engine import cpu
from fastrl.engine.cache import native_kernel
from fastrl.engine.isolation import check_isolation
from fastrl.engine.kernel.loop import STRAY_ACTION
from fastrl.engine.kernel.moments import central_moments
from fastrl.engine.kernel.schedules import NOT_A_NUMBER
from fastrl.engine.outcome import TRIALS_SCHEMA, Outcome, nullable
from fastrl.engine.program import Program
from fastrl.envs.models import Floats, Integers
from fastrl.errors import StudyError
from fastrl.lanes.layout import Path
from fastrl.lanes.tables import STRAY_INDEX
from fastrl.metrics import STATUSES

_FAULTS = {
    NOT_A_NUMBER: "has a formula whose value is not a number, as with sqrt or log of a negative, or 0 / 0; "
    "guard that part with max",
    STRAY_ACTION: "chose an action that its state does not have",
}
_STATUSES = pl.Series("status", STATUSES, TRIALS_SCHEMA["status"])


@dataclass(frozen=True, eq=False)
class Task:
    program: Program
    width: int
    settings: Integers
    numbers: Floats  # [setting, program column]
    trials: range

    @property
    def lanes(self) -> int:
        return len(self.settings) * len(self.trials)

    @property
    def work(self) -> int:
        return self.lanes * self.program.horizon

    @property
    def host_width(self) -> int:
        return self.width

    @property
    def memory(self) -> int:
        arena_bytes = self.program.layout(self.host_width).arena_bytes()
        return arena_bytes + self.lanes * lane_bytes(self.program) + len(self.settings) * curve_bytes(self.program)

    def prepare(self) -> None:
        """Compile the kernel, or load it, now."""
        native_kernel(self.program, self.width)

    def run(self, pulse: Callable[[int], None] | None = None) -> Outcome:
        """`pulse` is told of each piece of work as it is done, and may raise to abandon the task."""
        values = self.execute({}, pulse)
        n, mean, m2 = central_moments(values[("moments",)])
        return Outcome(self.settings, self._trials(values), self.program.checkpoints, self.program.curves, n, mean, m2)

    def execute(self, extras: dict[Path, Any], pulse: Callable[[int], None] | None = None) -> dict[Path, Any]:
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
        self._raise_faults(values[("out_fault",)][: self.lanes])
        return values

    def launch(self, values: dict[Path, Any], pulse: Callable[[float], None]) -> None:
        if self.width > 1 and self.program.root.entries["agent"].entries["_mixes_lanes"]:
            check_isolation(self.program, self.width, values, pulse)
        cpu.launch(self.program, self.width, len(self.trials), values, pulse)

    def buffers(self) -> dict[Path, Any]:
        program, blocks = self.program, -(-self.lanes // self.width)
        # The lanes that pad the last block repeat the last setting, and are never read.
        repeats = np.full(len(self.settings), len(self.trials))
        repeats[-1] += blocks * self.width - self.lanes
        cells = np.arange(len(self.settings), dtype=np.int32).repeat(repeats)
        cells[self.lanes :] = -1
        numbers = self.numbers.astype(program.real)
        return {
            ("blocks",): blocks,
            ("cell",): cells,
            ("number",): np.resize(np.arange(self.trials.start, self.trials.stop, dtype=np.int32), len(cells)),
            ("moments",): np.zeros((len(self.settings), len(program.checkpoints), len(program.curves), 4)),
            **{path: numbers[:, k].repeat(repeats) for k, path in enumerate(program.columns)},
            **{(f"out_{name}",): np.empty(len(cells)) for name in program.reported},
        }

    def _raise_faults(self, faults: Floats) -> None:
        if faults.any():
            lane = int(np.flatnonzero(faults)[0])
            reason = _FAULTS.get(int(faults[lane])) or self._stray_index(int(faults[lane]) - STRAY_INDEX)
            setting, trial = divmod(lane, len(self.trials))
            place = f"setting {self.settings[setting]}, trial {self.trials[trial]}"
            raise StudyError(f"{self.program.name} ({place}) {reason}")

    def _stray_index(self, field: int) -> str:
        _, table, *_ = self.program.layout(1).fields_of("agent")[field]
        return f"used an index outside me.{table}. Both sides of a `where` are worked out, so clip the index first"

    def _trials(self, values: dict[Path, Any]) -> pl.DataFrame:
        def column(name: str, dtype: Any) -> pl.Series:
            if name not in self.program.reported:
                return _nulls(self.lanes, dtype).alias(name)
            numbers = values[(f"out_{name}",)][: self.lanes]
            if name == "status":
                return _STATUSES.gather(numbers.astype(np.uint32))
            series = nullable(name, numbers)
            return series if dtype == pl.Float64 else series.cast(dtype)

        return pl.DataFrame(
            [
                pl.Series("setting", self.settings.repeat(len(self.trials))),
                pl.Series("trial", values[("number",)][: self.lanes].astype(np.int64)),
                *(column(name, dtype) for name, dtype in list(TRIALS_SCHEMA.items())[2:]),
            ]
        )


def lane_bytes(program: Program) -> int:
    return 8 * (len(program.columns) + len(program.reported) + 4)


def curve_bytes(program: Program) -> int:
    """For each setting: the kernel's four sums and the outcome's three moments."""
    return 8 * 7 * len(program.checkpoints) * len(program.curves)


@lru_cache(maxsize=8)
def _nulls(length: int, dtype: Any) -> pl.Series:
    """One buffer serves every empty column of every task of this size."""
    return pl.Series(dtype=dtype).clear(length)
