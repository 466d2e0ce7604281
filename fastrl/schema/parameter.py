"""One parameter of an environment, an agent or a study: its type, its default and its validation."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from types import UnionType
from typing import Annotated, TypeForm, Union, cast, get_args, get_origin

import numpy as np
from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from fastrl.errors import StudyError
from fastrl.schema.axes import Axis, read_axis
from fastrl.schema.messages import brief
from fastrl.schema.types import Bounds, FilePath, Nested, Schedule


@dataclass(frozen=True, eq=False)
class Parameter[T]:
    name: str
    annotation: TypeForm[T]
    default: object = ...  # as written; an ellipsis where there is none

    @property
    def required(self) -> bool:
        return self.default is ...

    @cached_property
    def schedule(self) -> Schedule | None:
        """How a formula is clipped and counted, if this parameter takes one."""
        return self._marker(Schedule)

    @cached_property
    def depth(self) -> int:
        """How many levels of list one value has."""
        return nested.depth if (nested := self._marker(Nested)) else 0

    @cached_property
    def number_type(self) -> type | None:
        """`int` or `float`, if one value can be such a number."""
        if bounds := self._marker(Bounds):
            return int if bounds.whole else float
        return float if self.schedule else None

    @cached_property
    def is_path(self) -> bool:
        return any(marker is FilePath or isinstance(marker, FilePath) for marker in _markers(self.annotation))

    @cached_property
    def fallback(self) -> T | Axis[T] | None:
        """The default, validated."""
        return None if self.default is None else self.read(self.default)

    def read(self, value: object) -> T | Axis[T]:
        """A validated value, or an `Axis` of them."""
        return read_axis(self.name, value, self.validate, self.depth, whole=self.number_type is int)

    def validate(self, value: object) -> T:
        """One value, checked and converted."""
        if isinstance(value, np.generic | np.ndarray):
            value = value.copy() if value.ndim else value.item()
        try:
            return self._adapter.validate_python(value)
        except ValidationError as failure:
            # Of a union's complaints, the one that got furthest into the value is about what the user meant.
            error = max(failure.errors(), key=lambda error: (len(error["loc"]), error["type"] == "value_error"))
            raise StudyError(self._explain(error, value)) from None

    @cached_property
    def _adapter(self) -> TypeAdapter[T]:
        return TypeAdapter(self.annotation, config=ConfigDict(arbitrary_types_allowed=True))

    def _marker[M](self, kind: type[M]) -> M | None:
        return next((marker for marker in _markers(self.annotation) if isinstance(marker, kind)), None)

    def _explain(self, error: ErrorDetails, value: object) -> str:
        place = self.name
        for key in error["loc"]:
            # A location also names the union members that were tried, which mean nothing to a user.
            if key in value if isinstance(value, dict) else isinstance(key, int):
                place += f"[{key!r}]"
                is_present = isinstance(value, dict) or error["type"] != "missing"
                value = cast(Mapping[int | str, object], value)[key] if is_present else None
        if error["type"] == "value_error":
            reason = str(error["ctx"]["error"])
        else:
            reason = f"{error['msg'].replace('Input should', 'must')}, not {brief(error['input'])}"
        return f"{place} {reason}" if reason.startswith("must") else f"{place}: {reason}"


def _markers(annotation: object) -> Iterator[object]:
    if get_origin(annotation) is Annotated:
        inner, *markers = get_args(annotation)
        yield from markers
        yield from _markers(inner)
    elif get_origin(annotation) in (Union, UnionType):
        for member in get_args(annotation):
            yield from _markers(member)
