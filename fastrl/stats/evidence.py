"""A study with the trials that it has so far: what every statistic is worked out from."""

from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fastrl.arrays import Integers
from fastrl.errors import StudyError
from fastrl.forking import refuse_if_forked
from fastrl.metrics.base import Better
from fastrl.stats.batches import batches
from fastrl.stats.defaults import OWN, default_metric
from fastrl.stats.extremes import Reaches
from fastrl.stats.grid import Grid
from fastrl.stats.reach import Span
from fastrl.store.records import Records
from fastrl.study import Design, Problem


class Evidence:
    def __init__(self, study: Design, records: Records, raced: str | None = None) -> None:
        self.study = study
        self.records = records
        self.raced = raced
        self._seen: dict[str, Span] = {}

    @property
    def varying(self) -> list[str]:
        """The leading columns that differ between settings."""
        return self.grid.varying()

    @property
    def grid(self) -> Grid:
        refuse_if_forked()  # here, since every table starts from the grid
        return self._grid

    @cached_property
    def _grid(self) -> Grid:
        return Grid(self.study)

    @cached_property
    def counts(self) -> Integers:
        """How many trials each setting has. They differ after a race, or where a stored run was interrupted."""
        counts = self.records.counts()
        if not counts.any():
            raise StudyError("This run has no finished trials yet. Run the study again to resume it.")
        return np.pad(counts, (0, len(self.study.settings) - len(counts)))

    @cached_property
    def default_metrics(self) -> NDArray[np.str_]:
        """By problem."""
        raced = None if self.raced == OWN else self.raced
        return np.array([raced or self.earned_metric(problem) for problem in self.study.problems])

    def metric(self, name: str | None, setting: int = 0) -> str:
        """The metric that a `metric` argument means on this setting's problem."""
        if name is None:
            return str(self.default_metrics[self.grid.problems[setting]])
        self.study.catalogue.check(name)
        return name

    def by_metric(self, name: str | None, among: Integers | None = None) -> dict[str, Integers]:
        """All settings, or those `among`, under the metric that a `metric` argument means for each."""
        settings = np.arange(len(self.study.settings)) if among is None else among
        if name is not None:
            return {self.metric(name): settings}
        metrics = self.default_metrics[self.grid.problems[settings]]
        return {str(metric): settings[metrics == metric] for metric in np.unique(metrics)}

    def earned_metric(self, problem: Problem) -> str:
        """The problem's own metric, whatever a race was on."""
        return default_metric(problem, self.records.metrics, self._has_episodes(problem))

    def better(self, metric: str) -> Better:
        return self.study.catalogue.better(metric)

    @cached_property
    def reaches(self) -> Reaches:
        return Reaches(self.study, self.grid.problems, self._extent)

    def _has_episodes(self, problem: Problem) -> bool:
        if problem.has_episodes is None:
            return bool(np.isfinite(self._extent("episode_steps").low)[problem.number])
        return problem.has_episodes

    def _extent(self, metric: str) -> Span:
        """By problem: the least and greatest finite value that any trial has, or NaN."""
        if metric not in self._seen:
            low, high = np.full((2, len(self.study.problems)), np.nan)
            for settings in batches(self.counts, np.arange(len(self.counts))):
                column = self.records.trials(settings.tolist(), [metric])[metric].cast(pl.Float64)
                values = column.to_numpy().reshape(len(settings), -1)
                values = np.where(np.isfinite(values), values, np.nan)
                for ends, furthest in ((low, np.fmin), (high, np.fmax)):
                    furthest.at(ends, self.grid.problems[settings], furthest.reduce(values, axis=1))
            self._seen[metric] = Span(low, high)
        return self._seen[metric]
