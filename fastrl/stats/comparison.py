"""Every setting against a baseline, by paired differences."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from fastrl.arrays import Floats, Integers
from fastrl.errors import StudyError
from fastrl.stats import scores
from fastrl.stats.evidence import Evidence
from fastrl.stats.intervals import TAIL, Difference, holm, p_more_often
from fastrl.stats.scores import Sample

Baseline = int | Mapping[str, object]


class Test(NamedTuple):
    diff: Floats
    low: Floats
    high: Floats
    p: Floats


def compare(result: Evidence, baseline: Baseline, name: str | None) -> pl.DataFrame:
    """The table of `Result.compare`, without its leading columns. All of its rows are one family of tests."""
    baselines = _baselines(result, baseline)[result.grid.problems]
    compared = np.flatnonzero((baselines >= 0) & (baselines != np.arange(len(baselines))))
    parts = []
    for metric, settings in (result.by_metric(name, compared) or {result.metric(name): compared}).items():
        result.refuse_quantile(metric, "compare")
        distinct, which = np.unique(baselines[settings], return_inverse=True)
        own, rival = scores.means(result, metric, settings), scores.means(result, metric, distinct).take(which)
        if len(settings) and not rival.trials.any():
            raise StudyError(f"baseline: it has no value of {metric!r} to compare with.")
        parts.append((metric, settings, own, rival, (own.trials > 0) & (rival.trials > 0)))
    tail = TAIL / max(sum(valid.sum() for *_, valid in parts), 1)

    frames = []
    for metric, settings, own, rival, valid in parts:
        test = paired_test(result, metric, settings, baselines[settings], own, rival, tail)
        columns = {"setting": settings, "baseline_setting": baselines[settings], "metric": np.full(len(valid), metric)}
        columns |= {name: np.where(valid, column, np.nan) for name, column in test._asdict().items()}
        frames.append(pl.DataFrame(columns | {"n": np.minimum(own.trials, rival.trials)}, nan_to_null=True))
    frame = pl.concat(frames).sort("setting")
    p = frame["p"].to_numpy(writable=True)
    p[p == p] = holm(p[p == p])
    return frame.with_columns(pl.Series("p", p, nan_to_null=True))


def paired_test(
    result: Evidence, metric: str, settings: Integers, rivals: Integers, own: Sample, rival: Sample, tail: float
) -> Test:
    gaps = scores.differences(result, metric, settings, rivals)
    own_below, own_above = own.rooms(result.extremes(metric, settings))
    rival_below, rival_above = rival.rooms(result.extremes(metric, rivals))
    positive = Difference(gaps.mean, gaps.error, np.maximum(own_below, rival_above), gaps.n)
    negative = Difference(-gaps.mean, gaps.error, np.maximum(own_above, rival_below), gaps.n)
    low, high = gaps.mean - positive.margin(tail), gaps.mean + negative.margin(tail)
    p = 2 * Difference._make(np.where(gaps.mean > 0, *pair) for pair in zip(positive, negative, strict=True)).p()
    rounding = scores.is_rounding(result, settings, rivals, gaps.size, rival.size)
    test = Test(gaps.mean, *np.where(rounding, [low.clip(max=0), high.clip(min=0), np.ones_like(p)], [low, high, p]))
    return _with_failures(test, gaps, scores.worse_sign(result.better(metric)), tail)


def _with_failures(test: Test, gaps: Sample, worse: int, tail: float) -> Test:
    """The side that fails more often is infinitely worse. Its failures, or its sound trials, may show it."""
    side = worse * np.sign(gaps.failed - gaps.rival_failed)
    p = 2 * p_more_often(np.maximum(gaps.failed, gaps.rival_failed), np.minimum(gaps.failed, gaps.rival_failed))
    p = np.where(side * test.diff > 0, 2 * np.minimum(p, test.p), p).clip(max=1)
    diff, shown = np.copysign(np.inf, side), p <= 2 * tail
    uneven = Test(diff, np.where(shown, diff, -np.inf), np.where(shown, diff, np.inf), p)
    return Test(*np.where(side == 0, test, uneven))


def _baselines(result: Evidence, baseline: Baseline) -> Integers:
    """Each problem's baseline, or -1 where it has none."""
    grid = result.grid
    picked = grid.pick(baseline, "baseline")
    problems = grid.problems[picked]
    crowded = picked[problems == np.bincount(problems).argmax()]
    if len(crowded) > 1:
        mend = " and ".join(grid.varying(crowded)) or "setting"
        raise StudyError(f"baseline: {baseline} fits {len(crowded)} settings of one problem. Also give {mend}.")
    baselines = np.full(grid.problems.max() + 1, -1)
    baselines[problems] = picked
    return baselines
