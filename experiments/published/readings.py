"""What it means to read a value off a result, and for that value to agree with a published one."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import polars as pl

from fastrl import Study
from fastrl.results import Result
from fastrl.study.files import read_study

STANDARD_ERRORS = 4  # allowed for our own sampling, on top of the source's error


class Estimate(NamedTuple):
    value: float
    error: float = 0.0  # standard error


Measure = Callable[[Result], Estimate]


@dataclass(frozen=True)
class Reading:
    """`allowed` is the source's own error. Where it is None, the claim is only that our value exceeds `published`."""

    text: str
    measure: Measure
    published: float
    allowed: float | None
    is_known_miss: bool = False  # docs/published.md says what is known of it. It fails no check.

    def agrees(self, ours: Estimate) -> bool:
        slack = STANDARD_ERRORS * ours.error
        if self.allowed is None:
            return ours.value - slack > self.published
        return abs(ours.value - self.published) <= self.allowed + slack


@dataclass(frozen=True)
class Experiment:
    file: str
    source: str
    reduced: dict[str, object]  # the keys that the tests change; of several blocks, they keep the first
    readings: list[Reading]

    def study(self, *, reduced: bool = False) -> Study:
        keys = read_study(Path(__file__).with_name(f"{self.file}.toml"))
        for key, value in self.reduced.items() if reduced else ():
            own = keys[key][0] if isinstance(keys.get(key), list) and isinstance(value, dict) else keys.get(key)
            keys[key] = own | value if isinstance(value, dict) else value
        return Study.from_dict(keys)


def curve(metric: str, at: int, *, scale: float = 1, offset: float = 0, **setting: object) -> Measure:
    """`offset + scale * mean` of one setting's curve at a checkpoint."""

    def measure(result: Result) -> Estimate:
        clock = pl.col("^(step|episode)$")
        mean, sd, n = result.curves.filter(clock == at, metric=metric, **setting).select("mean", "sd", "n").row()
        return Estimate(offset + scale * mean, abs(scale) * (sd or 0) / n**0.5)

    return measure


def paired(metric: str, combine: Callable[[pl.Series, pl.Series], pl.Series], first: dict, second: dict) -> Measure:
    """The mean over trials of some combination of two settings' values."""

    def measure(result: Result) -> Estimate:
        values = combine(*(result.trials.filter(**setting)[metric] for setting in (first, second))).to_numpy()
        return Estimate(values.mean(), values.std(ddof=1) / len(values) ** 0.5)

    return measure


def first_episode_under(steps: float, **setting: object) -> Measure:
    def measure(result: Result) -> Estimate:
        short = result.curves.filter(pl.col("mean") < steps, metric="recent_episode_steps", **setting)
        return Estimate(short["episode"].sort()[0])

    return measure


def winning(parameter: str, metric: str) -> Measure:
    return lambda result: Estimate(result.best(metric)[parameter][0])
