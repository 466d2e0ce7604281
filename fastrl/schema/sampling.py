"""A block's keys `samples` and `zip`, which make axes move together instead of crossing."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from typing import Annotated, NamedTuple, cast

import numpy as np
lazy from scipy.stats import qmc

from fastrl.arrays import Floats
from fastrl.errors import StudyError
from fastrl.schema.axes import Axis
from fastrl.schema.limits import MAX_SETTINGS
from fastrl.schema.messages import brief, suggestion
from fastrl.schema.parameter import Parameter
from fastrl.schema.types import Bounds

KEYS = ("samples", "zip")
_SAMPLES = Parameter("samples", Annotated[int, Bounds(1, MAX_SETTINGS, whole=True)])
_DISTRIBUTIONS = ("uniform", "loguniform")
_BITS = 30


class Range(NamedTuple):
    """A parameter that is given as `{uniform = [low, high]}` or `{loguniform = [low, high]}`."""

    distribution: str
    low: float
    high: float
    whole: bool

    def at(self, shares: Floats) -> list[float]:
        """The values below which these shares of the distribution lie. Whole numbers include both ends."""
        low, high = self.low, self.high + self.whole
        if self.distribution == "uniform":
            values = low * (1 - shares) + high * shares
        else:
            values = np.exp(math.log(low) * (1 - shares) + math.log(high) * shares)
        # Rounded, so that the last bit of `exp`, which differs between machines, does not make another setting.
        rounded = [min(max(float(f"{value:.12g}"), self.low), self.high) for value in values]
        return [math.floor(value) for value in rounded] if self.whole else rounded


class Sampled(Axis[float]):
    """The values that were drawn for a parameter, with the range that they came from."""

    written: dict[str, list[float]]

    @classmethod
    def of(cls, values: Sequence[float], written: dict[str, list[float]]) -> Sampled:
        sampled = cls(values)
        sampled.written = written
        return sampled


def as_written(value: object) -> object:
    return value.written if isinstance(value, Sampled) else value


def read_or_range[T](parameter: Parameter[T], value: object) -> T | Axis[T] | Range:
    """As `parameter.read`, or a `Range`."""
    if not (parameter.number_type and isinstance(value, Mapping) and len(value) == 1):
        return parameter.read(value)
    ((distribution, ends),) = value.items()
    if distribution not in _DISTRIBUTIONS:
        return parameter.read(value)
    try:
        low, high = map(Bounds(), ends)
    except TypeError, ValueError:
        raise StudyError(f"{parameter.name}: {distribution} takes [low, high], not {brief(ends)}") from None
    if low >= high:
        raise StudyError(f"{parameter.name}: {distribution} takes [low, high] with low below high, not {brief(ends)}")
    if distribution == "loguniform" and low <= 0:
        raise StudyError(f"{parameter.name}: a loguniform range must start above 0; raise it, or use uniform")
    low, high = (cast(float, parameter.validate(end)) for end in (low, high))
    return Range(distribution, low, high, parameter.number_type is int)


def read_samples(samples: object, ranges: Mapping[str, Range]) -> int | None:
    if samples is None:
        for name in ranges:
            raise StudyError(f"{name} is a range to sample from, so its block needs a number such as samples = 64")
        return None
    if not ranges:
        raise StudyError("samples needs a parameter to sample, such as alpha = { loguniform = [0.01, 1] }")
    return _SAMPLES.validate(samples)


def draw(ranges: Mapping[str, Range], samples: int) -> dict[str, Sampled]:
    """More samples begin with the same points. A point that repeats, as whole numbers can, is kept once."""
    names = sorted(ranges)
    columns = [ranges[name].at(shares) for name, shares in zip(names, sobol(samples, len(names)), strict=True)]
    distinct = zip(*dict.fromkeys(zip(*columns, strict=True)), strict=True)
    written = ({ranges[name].distribution: [ranges[name].low, ranges[name].high]} for name in names)
    return dict(zip(names, map(Sampled.of, distinct, written, strict=False), strict=True))


def sobol(count: int, dimensions: int) -> Floats:
    """[dimension, point] of Sobol's sequence, with a linear matrix scramble and a digital shift.

    The scramble's bits are a hash, not SciPy's random draws, so that a stored run has the same points in any release.
    """
    plain = qmc.Sobol(dimensions, scramble=False, bits=_BITS).random_base2((count - 1).bit_length())[:count]
    weights, points = 1 << np.arange(_BITS)[::-1], []
    for dimension, column in enumerate((plain.T * 2**_BITS).astype(np.int64)):
        shift, *words = np.frombuffer(hashlib.shake_128(b"sobol %d" % dimension).digest(4 * (_BITS + 1)), "<u4")
        scrambled = np.full(count, int(shift) % 2**_BITS)
        for weight, word in zip(weights.tolist(), words, strict=True):
            scrambled ^= np.where(column & weight, weight | int(word) % weight, 0)  # a digit flips some later ones
        points.append((scrambled + 0.5) / 2**_BITS)
    return np.array(points)


def read_zip(names: object, axes: Mapping[str, Axis]) -> list[str] | None:
    if names is None:
        return None
    if not isinstance(names, list | tuple) or not all(isinstance(x, str) for x in names) or len(set(names)) < 2:
        raise StudyError(f'zip takes two or more names, such as ["epsilon", "alpha"], not {brief(names)}')
    lists = {name: axis for name, axis in axes.items() if not isinstance(axis, Sampled)}
    for name in names:
        if name not in lists:
            raise StudyError(f"zip: {brief(name)} is not given as a list in this block. {suggestion(name, lists)}")
        if len(lists[name]) != len(first := lists[names[0]]):
            raise StudyError(
                f"zip: {names[0]} has {len(first):,} values and {name} has {len(lists[name]):,}; give them equally many"
            )
    return list(dict.fromkeys(names))
