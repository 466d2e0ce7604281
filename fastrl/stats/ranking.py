"""Which settings are best: the leader of each problem, and those not shown to be worse."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np
import polars as pl

from fastrl.arrays import Flags, Floats, Integers
from fastrl.errors import StudyError
from fastrl.stats import scores
from fastrl.stats.duels import Duels
from fastrl.stats.evidence import Evidence
from fastrl.stats.scores import Sample


class Contest(NamedTuple):
    """Each is by position among the settings that took part."""

    sample: Sample
    cost: Floats  # the means, as far as they can be compared, with the lowest best
    order: Integers
    leaders: Integers
    beaten: Flags  # shown to be worse than its leader, or without a value


def best(
    result: Evidence, name: str | None, within: float, level: float, by: Sequence[str], among: Integers | None = None
) -> pl.DataFrame:
    """Every setting, or those `among`, best first within its `group`, without the leading columns."""
    if not isinstance(within, Real) or not 0 <= within < math.inf:
        raise StudyError(f"within: must be a number of 0 or more, not {within!r}.")
    if not isinstance(level, Real) or not 0 < level < 1:
        raise StudyError(f"level: must be between 0 and 1, such as 0.95, not {level!r}.")
    ranking = ranked(result, name, within, level, by, among)
    if not ranking["n"].sum():
        metric = ranking["metric"][0]
        cause = "" if metric in result.records.metrics else " The run is older than that metric."
        raise StudyError(f"metric: no trial of this study has a value of {metric!r}.{cause}")
    return ranking


def ranked(
    result: Evidence, name: str | None, within: float, level: float, by: Sequence[str], among: Integers | None
) -> pl.DataFrame:
    groups, on_edge, parts = result.grid.groups(by), result.grid.on_edge(by), []
    for metric, settings in result.by_metric(name, among).items():
        sample, _, order, leaders, beaten = contest(result, metric, settings, groups[settings], within, level)
        out = beaten | ((sample.failed > 0) & (sample.failed[leaders] == 0))
        columns = {"tied_with_best": ~out, "on_edge": on_edge[settings], "setting": settings, "group": groups[settings]}
        parts.append(scores.estimates(result, metric, settings, sample, (1 - level) / 2).with_columns(**columns)[order])
    return pl.concat(parts).sort("group", maintain_order=True)


def contest(
    result: Evidence, metric: str, settings: Integers, groups: Integers, within: float, level: float
) -> Contest:
    sample, counts = scores.means(result, metric, settings), result.counts[settings]
    measured, cost = sample.trials > 0, _comparable_costs(result, metric, settings, groups, sample)
    # Only the settings that a race kept can win it.
    stage = -counts * (bool(result.raced) & (result.default_metrics[result.grid.problems[settings]] == metric))
    order = np.lexsort((cost, sample.failed / np.maximum(counts, 1), stage, ~measured, groups))
    leaders = _first_of_group(groups, order)
    duels = Duels.between(result, metric, settings, settings[leaders], sample, sample.take(leaders))
    # Any rival could lead the true best by luck, so each takes a share of the error. Those that are far behind cannot,
    # so a second pass shares it among just the ones that the first has left.
    beaten = ~measured
    for _ in range(2):
        tail = (1 - level) / 2 / np.maximum(np.bincount(groups, weights=~beaten)[groups] - 1, 1)
        beaten = beaten | duels.shows_worse(tail, within)
    return Contest(sample, cost, order, leaders, beaten)


def _first_of_group(groups: Integers, order: Integers) -> Integers:
    """For each position, the first of its group in an order that sorts by group."""
    return order[np.searchsorted(groups[order], groups)]


def _comparable_costs(result: Evidence, metric: str, settings: Integers, groups: Integers, sample: Sample) -> Floats:
    """Corrected for the luck of a setting that has fewer trials than others of its group."""
    anchors = _first_of_group(groups, np.lexsort((scores.cost(result.better(metric), sample.mean), -sample.n, groups)))
    short = np.flatnonzero(result.counts[settings] < result.counts[settings[anchors]])
    mean = sample.mean.copy()
    gaps = scores.differences(result, metric, settings[short], settings[anchors[short]])
    mean[short] = sample.mean[anchors[short]] + gaps.mean
    return scores.cost(result.better(metric), mean)


def optimum(result: Evidence, parameter: str, metric: str | None, level: float, by: Sequence[str]) -> pl.DataFrame:
    """Each group's best setting among those with this parameter, and the range of its numbers among the ties."""
    column = result.grid.swept_number(parameter, by)
    has_it = column.is_not_null() | result.grid.formulas(parameter).is_not_null()
    ranked = best(result, metric, 0, level, by, np.flatnonzero(has_it.to_numpy())).filter("tied_with_best")
    settings = ranked["setting"]
    # Two agents may give one name to different things, as with the α of a gradient bandit.
    kinds = pl.Series([agent.kind_name() for agent in result.study.agent_points])
    ties = pl.col("value").filter(pl.col("kind") == pl.col("kind").first())
    frame = (
        ranked.with_columns(value=column[settings], kind=kinds[settings % len(kinds)])
        .group_by("group", maintain_order=True)
        .agg(
            pl.first("setting", "value"), ties.min().alias("low"), ties.max().alias("high"), pl.first("metric", "mean")
        )
    )
    on_edge = result.grid.edges.get(parameter, np.zeros(len(column)))[frame["setting"].to_numpy()] != 0
    return frame.drop("group").with_columns(on_edge=on_edge)
