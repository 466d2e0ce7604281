"""The types that a parameter is annotated with. Each describes one value; `Spec` adds the sweeping."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING, Annotated, Any, Literal  # noqa: TID251

from pydantic import GetCoreSchemaHandler
from pydantic_core import CoreSchema, core_schema

from fastrl.schema.formula import Formula
from fastrl.schema.messages import brief


@dataclass(frozen=True)
class Bounds:
    """Marks a finite number from `low` to `high`. Booleans and text are not numbers; 1e6 is a whole one."""

    low: float = -math.inf
    high: float = math.inf
    whole: bool = False
    above: bool = False  # whether `low` itself is ruled out

    def __call__(self, value: object) -> float:
        if isinstance(value, Real) and not isinstance(value, bool):
            number = int(value) if isinstance(value, Integral) else float(value)
            inside = (self.low < number if self.above else self.low <= number) and number <= self.high
            if inside and abs(number) < 1e308 and not (self.whole and number % 1):
                return int(number) if self.whole else float(number)
            value = number
        raise ValueError(f"must be {self}, not {brief(value)}")

    def __str__(self) -> str:
        noun, style = ("a whole number", ",") if self.whole else ("a number", "g")
        if self.high < math.inf:
            ends = "above {} and up to {}" if self.above else "from {} to {}"
            return f"{noun} {ends.format(format(self.low, style), format(self.high, style))}"
        if self.low > -math.inf:
            return f"{noun} above {self.low:{style}}" if self.above else f"{noun} of {self.low:{style}} or more"
        return noun if self.whole else "a finite number"

    def __get_pydantic_core_schema__(self, source: type, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(self)


@dataclass(frozen=True)
class Schedule:
    """Marks a number or a formula. A formula is clipped to `low` and `high`, and its `n` counts `counts`."""

    low: float
    high: float
    counts: Literal["updates", "visits"]

    def __call__(self, value: object) -> float | Formula:
        formula = Formula(value) if isinstance(value, str) else value
        if isinstance(formula, Formula):
            if formula.names:
                return formula
            _, (value,) = formula.bind({})
        return Bounds(self.low, self.high)(value)

    def __get_pydantic_core_schema__(self, source: type, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(self)


@dataclass(frozen=True)
class ReadBy:
    """Marks a parameter that this function checks and converts. It raises `ValueError` to refuse a value.

    Unlike pydantic's `PlainValidator`, it builds no schema for the annotated type.
    """

    function: Callable[[object], object]

    def __get_pydantic_core_schema__(self, source: type, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(self.function)


@dataclass(frozen=True)
class Nested:
    """Marks a parameter whose one value is a list or array of this depth. One more level sweeps it."""

    depth: int


class FilePath:
    """Marks a path that, in a study file, is relative to that file."""


_LARGEST_COUNT = 2**31 - 1  # kernels count in 32 bits

Number = Annotated[float, Bounds()]
Positive = Annotated[float, Bounds(0, above=True)]
NonNegative = Annotated[float, Bounds(0)]
Probability = Annotated[float, Bounds(0, 1)]
Count = Annotated[int, Bounds(1, _LARGEST_COUNT, whole=True)]
Whole = Annotated[int, Bounds(0, _LARGEST_COUNT, whole=True)]

if TYPE_CHECKING:
    # Written as a number or text, and called in kernel code. No static type is all three.
    type NumberOrFormula = Any
else:
    NumberOrFormula = float | str | Formula
Exploration = Annotated[NumberOrFormula, Schedule(0, 1, "visits")]
StepSize = Annotated[NumberOrFormula, Schedule(0, 1, "updates")]
LearningRate = Annotated[NumberOrFormula, Schedule(0, math.inf, "updates")]
Temperature = Annotated[NumberOrFormula, Schedule(1e-30, math.inf, "visits")]  # positive even in float32
