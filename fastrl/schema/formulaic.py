"""A spec whose parameters may be formulas over named, sweepable `vars`."""

import keyword
from collections.abc import Mapping
from functools import cache
from typing import Self, cast

from fastrl.errors import StudyError
from fastrl.schema.axes import Axis, each_value
from fastrl.schema.formula import COUNTERS, FUNCTIONS, Formula
from fastrl.schema.messages import brief, suggestion
from fastrl.schema.parameter import Parameter
from fastrl.schema.sampling import as_written, read_or_range
from fastrl.schema.spec import Spec
from fastrl.schema.types import Number, Schedule


class Formulaic(Spec):
    vars: dict[str, float]  # on a point; until then, each may be an axis
    _keywords = ("vars", "label")

    def __init__(self, /, *, vars: object = None, **given: object) -> None:
        if not isinstance(vars, Mapping | None):
            raise StudyError(f"vars must map names to numbers, such as {{ k = [10, 100] }}, not {brief(vars)}")
        self.__dict__["vars"] = {name: self._read_var(name, value) for name, value in (vars or {}).items()}
        super().__init__(**given)
        self._check_names()

    def _sweepable(self) -> dict[str, object]:
        return {**self.values(), **self.vars}

    def _sweep_over(self, axes: Mapping[str, Axis]) -> None:
        for name, axis in axes.items():
            (self.__dict__["vars"] if name in self.vars else self.__dict__)[name] = axis

    def arguments(self) -> dict[str, object]:
        written = {name: as_written(value) for name, value in self.vars.items()}
        return super().arguments() | ({"vars": written} if written else {})

    def _read_var(self, name: str, value: object) -> object:
        if not isinstance(name, str) or not name.isidentifier() or keyword.iskeyword(name):
            raise StudyError(f"vars: a formula cannot use {brief(name)} as a name; rename it")
        if name in (*COUNTERS, *FUNCTIONS, *self.parameters()):
            raise StudyError(f"vars: the name {name!r} is already taken; rename it")
        return read_or_range(Parameter(f"vars.{name}", Number), value)

    def _check_names(self) -> None:
        known, unused = [*COUNTERS, *self.vars], set(self.vars)
        for parameter, values in self.values().items():
            for formula in each_value(values):
                if isinstance(formula, Formula):
                    unused -= formula.names
                    for name in sorted(formula.names.difference(known)):
                        raise StudyError(
                            f"{parameter}: the formula {brief(formula)} uses {name!r}, which is not in vars. "
                            + suggestion(name, known)
                        )
        if unused:
            raise StudyError(f"vars: no formula uses {min(unused)!r}; use it or remove it")

    def _place(self, point: Self, chosen: dict[str, object]) -> None:
        bound = {name: cast(float, chosen.pop(name, value)) for name, value in self.vars.items()}
        point.__dict__.update(chosen, vars=bound)
        if bound:
            for value in point.__dict__.values():
                if isinstance(value, Formula):
                    value.bind(bound)  # refuses, say, 1 / k at k = 0


def schedules_of(spec: Formulaic) -> Mapping[str, Schedule]:
    """Of the parameters that may be formulas. Not a method, which would take a name from users' agents."""
    return _schedules(type(spec))  # type: ignore[arg-type]


@cache
def _schedules(cls: type[Formulaic]) -> Mapping[str, Schedule]:
    return {name: parameter.schedule for name, parameter in cls.parameters().items() if parameter.schedule}
