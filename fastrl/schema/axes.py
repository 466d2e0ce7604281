"""The ways to write an axis of the grid: a list, a range, an array, `{linspace}` or `{geomspace}`."""

from collections.abc import Callable, Iterable, Mapping
from typing import cast

import numpy as np

from fastrl.errors import StudyError
from fastrl.schema.limits import MAX_SETTINGS
from fastrl.schema.messages import brief
from fastrl.schema.types import Bounds

SPACINGS = ("linspace", "geomspace")
_Listed = list | tuple | range | np.ndarray


class Axis[T](tuple[T, ...]):
    """The values that a parameter sweeps."""

    def __repr__(self) -> str:
        return repr(list(self))


def each_value[T](parameter: T | Axis[T]) -> tuple[T, ...]:
    """Of a parameter that may or may not be swept."""
    return parameter if isinstance(parameter, Axis) else (parameter,)


def read_axis[T](
    name: str, value: object, validate: Callable[[object], T], nested: int = 0, whole: bool = False
) -> T | Axis[T]:
    """One validated value, or an `Axis` of them where `value` is nested deeper than one value is."""
    if isinstance(value, Mapping) and len(value) == 1 and next(iter(value)) in SPACINGS:
        value = _spaced(name, *next(iter(value.items())), whole)
    elif getattr(value, "ndim", 0) == 1 or (
        hasattr(value, "to_numpy") and len(getattr(value, "shape", ())) == 1
    ):  # a Series too
        value = np.asarray(value)
    if isinstance(value, range) and value[MAX_SETTINGS:]:
        raise _too_long(name)
    # A name, such as "one_hot", can stand for a whole matrix but never for one of its rows.
    has_names = nested > 1 and isinstance(value, list | tuple) and any(isinstance(item, str) for item in value)
    if not isinstance(value, _Listed) or (not has_names and _depth(value, nested + 1) <= nested):
        return validate(value)
    if len(value) == 0:
        raise StudyError(f"{name} is an empty list; give it at least one value")
    if len(value) > MAX_SETTINGS:
        raise _too_long(name)
    return Axis(map(validate, value))


def _too_long(name: str) -> StudyError:
    return StudyError(f"{name} has more than {MAX_SETTINGS:,} values, the limit; use fewer")


def _depth(value: object, enough: int) -> int:
    if isinstance(value, np.ndarray):
        return value.ndim
    if not isinstance(value, list | tuple | range):
        return 0
    return 1 if enough == 1 else 1 + max((_depth(item, enough - 1) for item in value), default=0)


def _spaced(name: str, spacing: str, arguments: object, whole: bool) -> list[float]:
    try:
        first, last, count = map(Bounds(), cast(Iterable[object], arguments))
        count = Bounds(1, whole=True)(count)
    except TypeError, ValueError:
        raise StudyError(f"{name}: {spacing} takes [first, last, how many], not {brief(arguments)}") from None
    if count > MAX_SETTINGS:
        raise _too_long(name)
    if spacing == "geomspace" and np.sign(first) * np.sign(last) <= 0:
        raise StudyError(f"{name}: a geomspace cannot reach or cross 0; start it above 0, or use linspace")
    with np.errstate(all="ignore"):
        values = getattr(np, spacing)(first, last, count)
    if whole:
        return list(dict.fromkeys(values.round().tolist()))
    # Rounded, so that 0.3 is the 0.3 that a user types, and is the same setting in a finer grid.
    return [float(f"{value:.12g}") for value in values]
