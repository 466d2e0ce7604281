"""Statistics that run trials of their own: a race to the best setting, and a rerun of the winner."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from fastrl.arrays import Integers
from fastrl.execution.runner import Runner
from fastrl.stats import scores
from fastrl.stats.analysis import Analysis
from fastrl.stats.evidence import Evidence
from fastrl.stats.ranking import contest
from fastrl.store.memory import MemoryRecords
from fastrl.store.records import Records, Rectangle
from fastrl.study import Design

FIRST_ROUND = 100
LEVEL = 0.95


def round_ends(trials: int) -> list[int]:
    """How many trials a setting has after each of its rounds: doubling, up to `trials`."""
    ends = [min(FIRST_ROUND, trials)]
    while ends[-1] < trials:
        ends.append(min(2 * ends[-1], trials))
    return ends


def tune(design: Design, metric: str, grow: Callable[[Sequence[Rectangle]], Records]) -> Records:
    """Give each setting more trials until it has them all, or is shown to be worse than its problem's leader.

    A leader's rare failures may not have shown yet, so it gets all of its trials before any setting is judged against
    it. Every setting is judged anew in each round, so a new leader brings back those that only the old one had beaten.
    `grow` runs some more trials, and returns the records of all so far.
    """
    ends = round_ends(design.trials)
    level = 1 - (1 - LEVEL) / max(len(ends) - 1, 1)  # the error is split over the times that a setting can be dropped
    counts = np.zeros(len(design.settings), np.int64)
    wanted = counts + ends[0]
    while (wanted > counts).any():
        rounds = [
            (np.flatnonzero((counts < end) & (wanted >= end)), range(start, end)) for start, end in pairwise([0, *ends])
        ]
        result = Evidence(
            design, grow([(settings.tolist(), trials) for settings, trials in rounds if len(settings)]), metric
        )
        counts = result.counts
        wanted = _next_counts(result, np.array(ends), level)
    return result.records


def _next_counts(result: Evidence, ends: Integers, level: float) -> Integers:
    wanted = result.counts.copy()
    for metric, settings in result.by_metric(None).items():
        groups, counts = result.grid.problems[settings], result.counts[settings]
        sample, cost, _, leaders, beaten = contest(result, metric, settings, groups, 0, level)
        # Until its leader has all of its trials, the rest of a problem waits.
        goes_on = ~beaten & (counts[leaders] == ends[-1])
        wanted[settings[goes_on]] = ends[np.searchsorted(ends, counts[goes_on], "right").clip(max=len(ends) - 1)]
        order = np.lexsort((cost, sample.failed / counts, beaten, groups))
        favourites = order[np.unique(groups[order], return_index=True)[1]]
        wanted[settings[favourites[~beaten[favourites]]]] = ends[-1]
    return wanted


def confirm(result: Analysis, name: str | None, trials: int, runner: Runner) -> pl.DataFrame:
    """Each problem's winner, on trials whose numbers follow all that had a say in choosing it."""
    winners = np.sort(result.leaders(name)["setting"].to_numpy())
    first = max(result.study.trials, int(result.counts.max()))
    outcomes = runner([(winners.tolist(), range(first, first + trials))])
    rerun = Evidence(result.study, MemoryRecords(outcomes, result.study.catalogue))
    return pl.concat(
        scores.estimates(rerun, metric, settings, scores.means(rerun, metric, settings)).with_columns(setting=settings)
        for metric, settings in result.by_metric(name, winners).items()
    ).sort("setting")
