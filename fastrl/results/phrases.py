"""Numbers as the finding and the reports word them."""

import math
from collections.abc import Iterator
from typing import SupportsInt, TypedDict, cast

import polars as pl

from fastrl.study import Design


def extent(study: Design, raced: bool = False) -> str:
    shortest, longest = min(study.horizons), max(study.horizons)
    length = f"{shortest:,} to " * (shortest < longest) + count(longest, study.unit)
    return f"{count(len(study.settings), 'setting')} × {'up to ' * raced}{count(study.trials, 'trial')} × {length}"


class Estimate(TypedDict):
    mean: float
    low: float  # None with a single trial, as `high` is
    high: float


class Ranked(Estimate):
    """A row of a ranking."""

    setting: int
    group: int
    metric: str
    n: int
    failed: int
    tied_with_best: bool


def ranked_rows(ranking: pl.DataFrame) -> Iterator[Ranked]:
    return cast(Iterator[Ranked], ranking.iter_rows(named=True))


def count(number: SupportsInt, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def figure(value: float, digits: int = 3) -> str:
    """To so many significant digits, with no exponent unless it is tiny or huge."""
    return f"{float(f'{value:.{digits}g}') + 0.0:,.12g}"


def share(part: float, least_places: int = 0) -> str:
    """A percentage that is 0% or 100% only if it is exactly so."""
    places = next((places for places in range(least_places, 8) if 0 < round(100 * part, places) < 100), least_places)
    return f"{part:.{places}%}"


def decimal_places(width: float) -> int:
    """As many as an interval of this width justifies."""
    return max(0, 1 - math.floor(math.log10(width / 2)))


def estimate(row: Estimate) -> str:
    """A mean and its interval, to as many digits as the interval justifies."""
    if row["low"] is None or not 0 < row["high"] - row["low"] < math.inf:
        return f"{row['mean']:,.6g}"
    places = decimal_places(row["high"] - row["low"])
    style = f",.{places}f" if places <= 6 else ".6g"
    return f"{row['mean']:{style}} (95% interval {row['low']:{style}} to {row['high']:{style}})"


def figures_apart(value: float, other: float) -> str:
    """The value, to three digits or as many more as show two digits of its gap from the other."""
    gap = abs(value - other)
    digits = 2 + math.floor(math.log10(abs(value))) - math.floor(math.log10(gap)) if value and 0 < gap < math.inf else 3
    return figure(value, min(max(digits, 3), 12))
