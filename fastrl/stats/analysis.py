"""A study's trials with their rankings, which the finding, the plots and the report share."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from fastrl.stats import ranking
from fastrl.stats.attainable import least_return_if_hollow
from fastrl.stats.evidence import Evidence
from fastrl.study import Problem

Columns = str | Sequence[str] | None


class Analysis(Evidence):
    def optimum(
        self, parameter: str, metric: str | None = None, level: float = 0.95, by: Columns = None
    ) -> pl.DataFrame:
        """The parameter's best `value` in each problem, with its range, `low` to `high`, in the tied settings.

        Where a formula wins, `value` is null, and the formula is in the row's leading columns.
        """
        return self.grid.lead(ranking.optimum(self, parameter, metric, level, _names(by)))

    def hollow_return(self, problem: Problem) -> float | None:
        """If the problem's `limit` lets a converged policy earn clearly less than the best, how little that can be."""
        criterion = self.study.measures.criterion
        return least_return_if_hollow(problem, criterion.within * (criterion.metric == "policy_loss"))

    def ranking(self, metric: str | None, within: float = 0, level: float = 0.95, by: Columns = None) -> pl.DataFrame:
        """`best` without the leading columns, and with each setting's `sd` and the number of its `group`."""
        key = (metric, within, level, _names(by))
        if key not in self._rankings:
            self._rankings[key] = ranking.best(self, *key)
        return self._rankings[key]

    def problem_ranking(self, metric: str, problem: int) -> pl.DataFrame:
        """One problem's rows of `ranking` that have a value."""
        return ranking.ranked(self, metric, 0, 0.95, (), np.flatnonzero(self.grid.problems == problem)).drop_nulls(
            "mean"
        )

    def leaders(self, metric: str | None) -> pl.DataFrame:
        """The first row of `ranking` for each problem in which the metric has a value."""
        return self.ranking(metric).filter(pl.col("group").is_first_distinct() & pl.col("tied_with_best"))

    def top(self, metric: str | None, rows: int, most_each: int) -> pl.DataFrame:
        """Up to this many rows of `ranking`: the first few of each problem."""
        each = min(most_each, max(1, rows // len(self.study.problems)))
        return self.ranking(metric).filter(pl.int_range(pl.len()).over("group") < each).drop("group", "sd").head(rows)

    @cached_property
    def _rankings(self) -> dict[tuple[object, ...], pl.DataFrame]:
        return {}


def _names(columns: Columns) -> tuple[str, ...]:
    return (columns,) if isinstance(columns, str) else tuple(columns or ())
