"""Everything that a kernel is compiled from and run with, for settings that can share a vector of lanes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from fastrl.arrays import Integers
from fastrl.errors import StudyError
from fastrl.lanes.binding import Binding
from fastrl.lanes.compiler.cache import cached, is_cached
from fastrl.lanes.compiler.hashes import fingerprint
from fastrl.lanes.layout import Group, Layout
from fastrl.lanes.symbolic import KernelError
from fastrl.lanes.values import Vector
from fastrl.metrics.catalogue import Catalogue


@dataclass(frozen=True, eq=False)
class Program:
    agent: str  # its name, for messages, as is the env's
    env: str
    binding: Binding
    real: str
    widest: int
    step_cost: int  # in plain steps, as is the next
    measuring_cost: int  # of a trial
    horizon: int
    max_steps: int
    checkpoints: Integers
    catalogue: Catalogue  # the study's columns
    curves: tuple[str, ...]  # those of them that it gives in `curves`
    reported: tuple[str, ...]  # what each trial reports at its end
    keep_curves: int
    _layouts: dict[tuple[int, int | None, int], Layout] = field(default_factory=dict, init=False)

    @property
    def root(self) -> Group:
        return self.binding.root

    @cached_property
    def key(self) -> str:
        """Programs with the same key compile to the same code."""
        return fingerprint(self.root)

    def trial_cost(self, steps: int) -> int:
        return steps * self.step_cost + self.measuring_cost

    def layout(self, width: int, stride: int | None = None, taped: int = 0) -> Layout:
        if (key := (width, stride, taped)) not in self._layouts:
            self._layouts[key] = Layout(self.root, Vector(width, self.real), stride, taped)
        return self._layouts[key]

    def code(self, target: object, compile_code: Callable[[], bytes]) -> bytes:
        """Its code for some target, from the cache if that has it."""
        try:
            return cached((self.key, target), compile_code)
        except KernelError as error:
            raise StudyError(f"{self._author_of(error)} does not compile: {error}") from None

    def has_code(self, target: object) -> bool:
        return is_cached((self.key, target))

    def _author_of(self, error: KernelError) -> str:
        for name, functions in self.binding.code.items():
            if error.place and any(error.place.is_in(code) for code in functions):
                return name
        return " or ".join(self.binding.code) or self.agent
