"""Parameters that validate and sweep: the common ground of environments and agents."""

from fastrl.schema.axes import Axis, each_value
from fastrl.schema.formula import Formula, Shape, evaluate
from fastrl.schema.formulaic import Formulaic, schedules_of
from fastrl.schema.messages import brief, suggestion
from fastrl.schema.parameter import Parameter
from fastrl.schema.spec import Spec, axes_of, linked_axes
from fastrl.schema.types import (
    Bounds,
    Count,
    Exploration,
    FilePath,
    LearningRate,
    Nested,
    NonNegative,
    Number,
    Positive,
    Probability,
    ReadBy,
    Schedule,
    StepSize,
    Temperature,
    Whole,
)

__all__ = [
    "Axis",
    "Bounds",
    "Count",
    "Exploration",
    "FilePath",
    "Formula",
    "Formulaic",
    "LearningRate",
    "Nested",
    "NonNegative",
    "Number",
    "Parameter",
    "Positive",
    "Probability",
    "ReadBy",
    "Schedule",
    "Shape",
    "Spec",
    "StepSize",
    "Temperature",
    "Whole",
    "axes_of",
    "brief",
    "each_value",
    "evaluate",
    "linked_axes",
    "schedules_of",
    "suggestion",
]
