"""A study's trials with their rankings, which the finding, the plots and the report share."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import cast

import numpy as np
import polars as pl

from fastrl.errors import StudyError
from fastrl.stats import ranking
from fastrl.stats.attainable import least_return_if_hollow
from fastrl.stats.evidence import Evidence
from fastrl.stats.objectives import MetricLike
from fastrl.stats.suite.costs import costs
from fastrl.stats.suite.overall import Standing, Totals
from fastrl.stats.suite.reading import Suite
from fastrl.stats.suite.sensitivity import sensitivity
from fastrl.stats.suite.spread import Spread
from fastrl.study import Problem
from fastrl.study.keys import read_index

Columns = str | Sequence[str] | None
OVERALL = "overall score"  # in the place of a metric's name


class Analysis(Evidence):
    def optimum(
        self, parameter: str, metric: MetricLike = None, level: float = 0.95, by: Columns = None, overall: bool = False
    ) -> pl.DataFrame:
        """The parameter's best `value` in each problem, with its range, `low` to `high`, in the tied settings.

        Where a formula wins, `value` is null, and the formula is in the row's leading columns. With `overall`, there
        is one row, for the config that is best over the suite.
        """
        if not overall:
            found = ranking.optimum(self, parameter, self.name_of(metric), level, _names(by))
            return self.named_by_statistic(self.grid.lead(found))
        if by:
            raise StudyError("by: the optimum over the suite has no groups. Leave out by, or overall.")
        self.grid.check_swept(parameter)
        standing = self.standing(metric, level=level)
        ties = self.overall_ranking(standing).filter("tied_with_best")
        if not self.grid.has(parameter)[ties["setting"][0]]:
            raise StudyError(
                f"parameter: the best config, {self.grid.agent_name(ties['setting'][0])}, has no {parameter}."
            )
        found = ranking.values_among_ties(self, parameter, ties).rename({"setting": "config", "mean": "score"})
        return self.grid.lead_configs(found.with_columns(metric=pl.lit(standing.suite.metric_names)))

    def overall(self, metric: MetricLike = None, scale: str = "rank", level: float = 0.95) -> pl.DataFrame:
        """Every config, best first over the whole suite: its mean `score`, from `low` to `high`. Higher is better.

        On the "rank" scale a trial scores the share of all configs' trials on its problem that it beats. "range" runs
        from the worst config's mean to the best's. Problems count equally within an env block, and blocks equally.
        `iqm` is the interquartile mean of the scores, and `worst` the lowest mean score on any problem.
        """
        ranking.check_level(level)
        spread = Spread(suite := self.suite(metric, scale))
        self._kept["totals", suite] = Totals.of(suite, spread)
        return self.grid.lead_configs(self.standing(metric, scale, level).table(spread.interquartile_means()))

    def costs(self, metric: MetricLike = None, scale: str = "rank", config: int | None = None) -> pl.DataFrame:
        """For each problem, costliest first: by how much the overall winner, or this config, trails its best.

        `cost` is in the metric's own units, with an interval that allows for how the best was picked.
        """
        standing = self.standing(metric, scale)
        position, configs = standing.leader, standing.suite.configs.tolist()
        if config is not None:
            if (config := read_index("config", config, standing.suite.all_configs)) not in configs:
                raise StudyError(f"config: {config} lacks a value of {standing.suite.metric_names} on some problem.")
            position = configs.index(config)
        return self.grid.lead(self.costs_of(standing, position, metric))

    def sensitivity(self, metric: MetricLike = None, level: float = 0.95) -> pl.DataFrame:
        """For each agent block: its score when tuned `per_problem`, and when `fixed` at one config for all of them.

        `sensitivity` is their difference, from `low` to `high`. Configs are chosen and scored on different trials.
        """
        ranking.check_level(level)
        suite = self.suite(metric, "rank")
        table = self._once(("sensitivity", suite, level), lambda: sensitivity(suite, level))
        labels = self.study.table["agent"][table["config"]]
        return table.select(labels, "block", pl.lit(suite.metric_names).alias("metric"), pl.exclude("block"))

    def suite(self, metric: MetricLike, scale: str) -> Suite:
        name = self.name_of(metric)
        return self._once(("suite", name, str(scale)), lambda: Suite(self, name, scale))

    def standing(self, metric: MetricLike, scale: str = "rank", level: float = 0.95) -> Standing:
        ranking.check_level(level)
        suite = self.suite(metric, scale)
        totals = self._once(("totals", suite), lambda: Totals.of(suite, suite))
        return self._once(("standing", suite, level), lambda: Standing(suite, totals, level))

    def overall_ranking(self, standing: Standing) -> pl.DataFrame:
        """In the columns of `ranking`, with each config that has a score as its setting on the first problem."""
        table = standing.table().drop_nulls("score").rename({"config": "setting", "score": "mean"}).drop("worst")
        sd = standing.totals.error[standing.order] * np.sqrt(table["n"].to_numpy())
        return table.with_columns(metric=pl.lit(OVERALL), sd=sd, group=0)

    def costs_of(self, standing: Standing, position: int, metric: MetricLike) -> pl.DataFrame:
        return self._once(("costs", standing, position), lambda: costs(standing, position, self.ranking(metric)))

    def hollow_return(self, problem: Problem) -> float | None:
        """If the problem's `limit` lets a converged policy earn clearly less than the best, how little that can be."""
        criterion = self.study.measures.criterion
        return least_return_if_hollow(problem, criterion.within * (criterion.metric == "policy_loss"))

    def ranking(self, metric: MetricLike, within: float = 0, level: float = 0.95, by: Columns = None) -> pl.DataFrame:
        """`best` without the leading columns, and with each setting's `sd` and the number of its `group`."""
        key = (self.name_of(metric), within, level, _names(by))
        return self._once(key, lambda: ranking.best(self, *key))

    def problem_ranking(self, metric: str, problem: int) -> pl.DataFrame:
        """One problem's rows of `ranking` that have a value."""
        return ranking.ranked(self, metric, 0, 0.95, (), np.flatnonzero(self.grid.problems == problem)).drop_nulls(
            "mean"
        )

    def leaders(self, metric: MetricLike) -> pl.DataFrame:
        """The first row of `ranking` for each problem in which the metric has a value."""
        return self.ranking(metric).filter(pl.col("group").is_first_distinct() & pl.col("tied_with_best"))

    def top(self, metric: str | None, rows: int, most_each: int) -> pl.DataFrame:
        """Up to this many rows of `ranking`: the first few of each problem."""
        each = min(most_each, max(1, rows // len(self.study.problems)))
        return self.ranking(metric).filter(pl.int_range(pl.len()).over("group") < each).drop("group", "sd").head(rows)

    def named_by_statistic(self, table: pl.DataFrame) -> pl.DataFrame:
        """Rankings keep a quantile in the column `mean`. A user sees it as `quantile`."""
        if table.is_empty() or not self.quantile(table["metric"][0]):
            return table
        return table.rename({"quantile": "agent_quantile"}, strict=False).rename({"mean": "quantile"})

    def _once[T](self, key: tuple[object, ...], compute: Callable[[], T]) -> T:
        if key not in self._kept:
            self._kept[key] = compute()
        return cast(T, self._kept[key])

    @cached_property
    def _kept(self) -> dict[tuple[object, ...], object]:
        return {}


def _names(columns: Columns) -> tuple[str, ...]:
    return (columns,) if isinstance(columns, str) else tuple(columns or ())
