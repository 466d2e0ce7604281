"""Numbering observations as states: whole numbers by their place in a range, and real ones by their bin."""

import math
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import pairwise
from numbers import Integral
from typing import TYPE_CHECKING, Annotated, NamedTuple

import numpy as np
from pydantic import PlainValidator

from fastrl.envs.limits import MAX_STATES
from fastrl.errors import StudyError
from fastrl.schema import Bounds, Nested, brief

type Edges = tuple[float, ...]  # between bins. A number on an edge is in the bin above.
type Ends = tuple[float, float]
_AS_GOOD_AS_INFINITE = 1e30  # spaces often end at the largest float32


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple | np.ndarray)


def _read_cut(cut: object) -> int | Edges:
    if isinstance(cut, Integral):
        return int(Bounds(1, MAX_STATES, whole=True)(cut))
    if isinstance(cut, list | tuple | np.ndarray):
        edges = tuple(map(Bounds(), cut))
        if all(x < y for x, y in pairwise(edges)):
            return edges
    raise ValueError(
        f"must be a whole number, or for each dimension a whole number or a list of rising edges; {brief(cut)} is "
        "neither. To compare several choices of bins, give the study an env for each"
    )


def _read_bins(bins: Sequence[object]) -> object:
    return tuple(map(_read_cut, bins)) if _is_list(bins) else _read_cut(bins)


def _read_ends(ends: Sequence[object] | None) -> tuple[float, ...]:
    if ends is None or (_is_list(ends) and not len(ends)):
        return ()
    if _is_list(ends) and len(ends) == 2 and Bounds()(ends[0]) < Bounds()(ends[1]):
        return tuple(map(Bounds(), ends))
    raise ValueError(f"must be [low, high], or for each dimension that or [], not {brief(ends)}")


def _read_bounds(bounds: Sequence[Sequence[object] | None]) -> object:
    if _is_list(bounds) and any(map(_is_list, bounds)):
        return tuple(map(_read_ends, bounds))
    return _read_ends(bounds)


if TYPE_CHECKING:
    type Bins = int | tuple[int | Edges, ...] | None
    type BinBounds = tuple[float, ...] | tuple[tuple[float, ...], ...] | None
else:
    Bins = Annotated[object, PlainValidator(lambda x: x if x is None else _read_bins(x)), Nested(2)]
    BinBounds = Annotated[object, PlainValidator(lambda x: x if x is None else _read_bounds(x)), Nested(2)]


class Even(NamedTuple):
    """Bins of one width. They are placed from the middle, so that a speed of just 0 is in the same bin everywhere."""

    middle: float
    per_unit: float
    bins: int

    def edges(self) -> Edges:
        return tuple((self.middle + (np.arange(1, self.bins) - self.bins / 2) / self.per_unit).tolist())


def cut_box(box: Sequence[Ends], bins: Bins, bounds: BinBounds) -> list[Even | Edges]:
    """How each dimension is cut. The first and the last bin also take whatever lies beyond them."""
    if bins is None:
        raise StudyError(f"it has {len(box)} real-valued observations; cut them into states, as with bins = 10")
    cuts = [bins] * len(box) if isinstance(bins, int) else bins
    given = bounds if bounds and isinstance(bounds[0], tuple) else [bounds] * len(box)
    for name, listed in (("bins", cuts), ("bounds", given)):
        if len(listed) != len(box):
            raise StudyError(f"{name} has {len(listed)} entries, but needs one for each of {len(box)} dimensions")
    check_states(math.prod(cut if isinstance(cut, int) else len(cut) + 1 for cut in cuts))
    ends = (own if isinstance(own, tuple) and own else usual for own, usual in zip(given, box, strict=True))
    return [_cut(number, cut, *each) for number, (cut, each) in enumerate(zip(cuts, ends, strict=True))]


def _cut(number: int, cut: int | Edges, low: float, high: float) -> Even | Edges:
    if not isinstance(cut, int):
        if cut and not any(low <= edge <= high for edge in cut):
            raise StudyError(f"bins[{number}] are edges, and all lie outside that dimension's {low:g} to {high:g}")
        return cut
    if cut == 1 or low == high:
        return ()
    if not high - low < _AS_GOOD_AS_INFINITE:
        raise StudyError(
            f"dimension {number} runs from {low:g} to {high:g}, which no even bins can cover; give `bounds`, a "
            "[low, high] or [] for each dimension"
        )
    return Even((low + high) / 2, cut / (high - low), cut)


def check_states(states: int) -> None:
    if states > MAX_STATES:
        count = f"{states:,}" if states < 10**15 else f"about 10^{len(f'{states:b}') * math.log10(2):.0f}"
        raise StudyError(f"its observations make {count} states, and the limit is {MAX_STATES:,}; use fewer bins")


class Numbering:
    """Called with an observation, it gives the state. The last dimension moves fastest."""

    def __init__(self, dimensions: Sequence[range | Even | Edges]) -> None:
        self._dimensions = [each.edges() if isinstance(each, Even) else each for each in dimensions]
        self._sizes = [len(each) + isinstance(each, tuple) for each in self._dimensions]
        self.states = math.prod(self._sizes)

    def __call__(self, observation: object) -> int:
        state = 0
        try:
            for x, dimension, size in zip(_flat(observation), self._dimensions, self._sizes, strict=True):
                if x != x:
                    raise ValueError
                state = state * size + (dimension.index(x) if type(dimension) is range else bisect_right(dimension, x))
        except ValueError, TypeError:
            raise StudyError(f"the observation {brief(observation)} is not one of its observation space") from None
        return state

    def written(self) -> list[dict[str, list[float]]]:
        """As JSON can hold it."""
        return [{"range": [x.start, x.stop]} if isinstance(x, range) else {"edges": list(x)} for x in self._dimensions]

    @classmethod
    def read(cls, written: Sequence[Mapping[str, Sequence[float]]]) -> Numbering:
        return cls([range(*map(int, x["range"])) if "range" in x else tuple(x["edges"]) for x in written])


def _flat(observation: object) -> list[int]:
    if isinstance(observation, np.ndarray | np.generic):
        return observation.ravel().tolist()
    if isinstance(observation, dict):
        observation = [observation[key] for key in sorted(observation)]
    if isinstance(observation, tuple | list):
        return [x for item in observation for x in _flat(item)]
    return [observation]  # type: ignore[list-item]
