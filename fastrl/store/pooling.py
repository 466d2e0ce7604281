"""Pooling the curves' moments of trials that ran in different tasks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from fastrl.arrays import Floats, Integers
from fastrl.kernel.outcome import Outcome

KEYS, MOMENTS = ["setting", "at", "metric"], ("n", "mean", "m2")


def merge_moments(frame: pl.DataFrame) -> pl.DataFrame:
    """Pool the rows that share a setting, checkpoint and metric, as if their trials had run in one task."""
    frame = frame.sort(KEYS, maintain_order=True)
    opens = frame.select(pl.any_horizontal(pl.col(KEYS).ne_missing(pl.col(KEYS).shift()))).to_series()
    n, mean, m2 = _pool(opens.to_numpy().cumsum() - 1, *(frame[name].to_numpy() for name in MOMENTS))
    return frame[KEYS].filter(opens).with_columns(n=n, mean=mean, m2=m2)


def _pool(groups: Integers, n: Integers, mean: Floats, m2: Floats) -> tuple[Integers, Floats, Floats]:
    """Each group's moments, by deviations of its parts' means: raw squares cancel when rewards are large."""
    total = np.bincount(groups, n)
    pooled = np.bincount(groups, n * mean) / np.maximum(total, 1)
    with np.errstate(invalid="ignore"):
        squares = np.bincount(groups, m2 + n * (mean - pooled[groups]) ** 2)
    return total.astype(np.int64), pooled, np.where(np.isinf(pooled), np.inf, squares)


def joined(outcomes: Sequence[Outcome]) -> Outcome:
    """The first of these outcomes of the same settings, with the moments of them all."""
    first = outcomes[0]
    if len(outcomes) == 1:
        return first
    parts = (np.ravel([getattr(outcome, name) for outcome in outcomes]) for name in MOMENTS)
    n, mean, m2 = _pool(np.tile(np.arange(first.n.size), len(outcomes)), *parts)
    shape = first.n.shape
    return replace(first, n=n.reshape(shape), mean=mean.reshape(shape), m2=m2.reshape(shape))
