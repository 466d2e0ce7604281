"""A component's inputs, sorted into what lanes must have in common to run together, and what may differ between them.

| Input | In kernel code | May differ by lane |
|---|---|---|
| a float; an int that is named in `per_lane` | a lane value | yes |
| another int; `Shared(x)` | a single number | no |
| an array | a read-only table | an env's or a metric's may, and an agent's may not |
| a `Part` | another component | as its own inputs do |
| `Fixed(n)`; anything else, such as a bool | a constant of the compiled code | no |
"""

import contextlib
import hashlib
from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fastrl.errors import StudyError
from fastrl.lanes.components import Component, holds_for, per_class
from fastrl.lanes.memory import Array
from fastrl.schema import brief

_UNROLL_UP_TO = 32  # entries of a row


class Shared(NamedTuple):
    number: float


class Fixed(NamedTuple):
    number: float


def row_size(size: int) -> int | Fixed:
    """A short row's size is fixed in the compiled code, whose loops over it are then unrolled."""
    return Fixed(size) if size <= _UNROLL_UP_TO else size


class PerLane(NamedTuple):
    """Stands for a number that differs by lane."""

    dtype: str


class PerLaneArray(NamedTuple):
    dtype: str
    shape: tuple[int, ...]  # the first is 0 if that may differ too


class SharedArray:
    """Equal to another with the same key."""

    def __init__(self, array: np.ndarray, key: Hashable) -> None:
        self.array, self.key = array, key

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SharedArray) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)


class Form:
    """A component's class, with all that lanes must agree in: each input as (name, type, value)."""

    __slots__ = ("_hash", "cls", "inputs")

    def __init__(self, cls: type[Component], inputs: tuple[tuple[str, type, Hashable], ...]) -> None:
        self.cls, self.inputs, self._hash = cls, inputs, hash((cls, inputs))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Form) and self.cls is other.cls and self.inputs == other.inputs

    def __hash__(self) -> int:
        return self._hash


class Part(NamedTuple):
    """A component with its inputs. The numbers and arrays are those that differ by lane, in the order of `form`."""

    form: Form
    numbers: Sequence[float]
    arrays: Sequence[np.ndarray]


_CONSTANTS = {bool, str, type(None), Fixed, Shared}
_REAL, WHOLE = PerLane("real"), PerLane("int32")


def part(cls: type[Component], given: Mapping[str, object]) -> Part:
    inputs: list[tuple[str, type, Hashable]] = []
    numbers: list[float] = []
    arrays: list[np.ndarray] = []
    per_lane = lane_inputs(cls)
    for name, value in given.items():
        if (kind := type(value)) in _CONSTANTS:  # first, since they are the most common and this runs for each setting
            inputs.append((name, kind, value))
        elif isinstance(value, (float, np.floating)):
            inputs.append((name, PerLane, _REAL))
            numbers.append(value)  # type: ignore[arg-type]
        elif isinstance(value, Part):
            inputs.append((name, Form, value.form))
            numbers += value.numbers
            arrays += value.arrays
        elif isinstance(value, (int, np.integer)):
            if name in per_lane:
                inputs.append((name, PerLane, _whole(cls, name, int(value))))
                numbers.append(int(value))
            else:
                inputs.append((name, int, int(value)))
        elif isinstance(value, (np.ndarray, list)):
            array, form = _sorted_array(cls, name, value)
            inputs.append((name, type(form), form))
            if type(form) is PerLaneArray:
                arrays.append(array)
        elif isinstance(value, Hashable):
            inputs.append((name, kind, value))
        else:
            raise StudyError(f"{cls.__name__}: kernel code cannot use {name}; turn it into an array in inputs()")
    return Part(Form(cls, tuple(inputs)), numbers, arrays)


@per_class
def lane_inputs(cls: type[Component]) -> tuple[str, ...]:
    return cls.per_lane if holds_for(cls, "per_lane") else ()


def _whole(cls: type, name: str, number: int) -> PerLane:
    if not -(2**31) <= number < 2**31:
        raise StudyError(f"{cls.__name__}: {name} is per_lane, so it has 32 bits, too few for {number:,}")
    return WHOLE


def _sorted_array(cls: type[Component], name: str, value: np.ndarray | list[object]) -> tuple[np.ndarray, Hashable]:
    if isinstance(declared := getattr(cls, name, None), Array) and isinstance(value, np.ndarray):
        if not declared.per_lane:
            return value, SharedArray(value, id(value) if value.size > 10**6 else _content(value))
        return value, _of_any_length(value.dtype, value.shape[1:])
    array = _as_array(cls, name, value)
    dtype = {"f": "float32" if array.dtype == np.float32 else "real", "b": "bool"}.get(array.dtype.kind, "int32")
    array = -array.astype(np.int32) if dtype == "bool" else array  # as kernels store it
    return array, PerLaneArray(dtype, array.shape) if cls._arrays_per_lane else SharedArray(
        array, (dtype, _content(array))
    )


@lru_cache(maxsize=256)
def _of_any_length(dtype: np.dtype, row_shape: tuple[int, ...]) -> PerLaneArray:
    return PerLaneArray(dtype.name, (0, *row_shape))


def _content(array: np.ndarray) -> bytes:
    return hashlib.sha256(f"{array.dtype.str}{array.shape}".encode() + array.tobytes()).digest()


def _as_array(cls: type, name: str, value: object) -> np.ndarray:
    with contextlib.suppress(ValueError):  # rows of unequal length
        array = np.ascontiguousarray(value)
        if array.size and (array.dtype.kind in "bf" or (array.dtype.kind in "iu" and np.abs(array).max() < 2**31)):
            return array
    raise StudyError(f"{cls.__name__}: {name} must be an array of real or 32-bit whole numbers, not {brief(value)}")
