"""What a run gives back."""

from functools import cached_property
from os import PathLike
from pathlib import Path

import polars as pl

from fastrl.execution.racing import confirm
from fastrl.execution.runner import Executor, Runner
from fastrl.results.overview import overview
from fastrl.results.policy import Policy, best_policy
from fastrl.stats import comparison, tables
from fastrl.stats.analysis import Analysis, Columns
from fastrl.stats.objectives import MetricLike
from fastrl.stats.suite.spread import trial_scores
from fastrl.study.keys import TRIALS
lazy from fastrl.results.plots import Plots
lazy from fastrl.results.report import notebook_view, write_report


class Result(Analysis):
    """A study's trials, with their tables, statistics and pictures. Nothing is computed until it is asked for.

    Every table starts with `setting`, `env`, `agent` and the parameters. Where a method takes a `metric`, it is
    any column of `trials`, and by default the one that `tune` raced on, or else each problem's own: "regret" on a
    bandit, "discounted_return" on an MDP with episodes, and "reward" on one that never ends. It may also be a
    polars expression over `trials`, perhaps ending in `.median()` or `.quantile(q)`.
    """

    @cached_property
    def trials(self) -> pl.DataFrame:
        """A row for each setting and trial: its `status`, and every metric at the trial's end."""
        return self.grid.lead(tables.with_status_as_text(self.records.trials()))

    @cached_property
    def curves(self) -> pl.DataFrame:
        """A row for each setting, checkpoint and metric: `mean`, `sd`, its 95% interval `low` to `high`, and `n`."""
        return tables.curves(self)

    @cached_property
    def trial_curves(self) -> pl.DataFrame:
        """With the study key `keep_curves`: the `value` for each setting, kept trial, checkpoint and metric."""
        return tables.trial_curves(self)

    def summary(self) -> pl.DataFrame:
        """A row for each setting and metric: the columns of `curves`, quantiles, and how many trials stopped early."""
        return self.grid.lead(self._summary)

    def convergence(self) -> pl.DataFrame:
        """A row for each setting that has value estimates: the `share` of trials that converged for good.

        That and the `median` time have 95% intervals. An infinite time is later than the horizon.
        """
        return self.grid.lead(tables.convergence(self))

    def best(
        self, metric: MetricLike = None, within: float = 0, level: float = 0.95, by: Columns = None
    ) -> pl.DataFrame:
        """Every setting, best first within its problem and `by` columns.

        `tied_with_best` marks those not shown to be worse than the best by more than `within`, at this confidence
        `level` for the whole group. `on_edge` marks those at an end of one of the grid's axes. A trial that
        diverged or is unfinished has `failed`, and counts as infinitely bad.
        """
        return self.named_by_statistic(self.grid.lead(self.ranking(metric, within, level, by).drop("group", "sd")))

    def scores(self, metric: MetricLike = None, scale: str = "rank") -> pl.DataFrame:
        """A row for each setting and trial: its `score` on the scale of `overall`."""
        return self.grid.lead(trial_scores(self.suite(metric, scale)))

    def compare(self, baseline: comparison.Baseline, metric: MetricLike = None) -> pl.DataFrame:
        """Each other setting less the baseline of its problem: `diff`, `low`, `high` and `p`, adjusted together.

        The baseline is a setting's number, or a mapping such as `{"epsilon": 0.1}` that fits one in each problem.
        """
        return self.grid.lead(comparison.compare(self, baseline, self.name_of(metric)))

    def confirm(
        self,
        metric: MetricLike = None,
        trials: int | None = None,
        threads: int | None = None,
        device: str = "cpu",
        progress: bool | None = None,
        executor: Executor | None = None,
    ) -> pl.DataFrame:
        """Rerun each problem's winner on unused trials, for a `mean` free of the luck that helped it win."""
        trials = self.study.trials if trials is None else TRIALS.validate(trials)
        runner = Runner(self.study, None, threads, device, executor, progress)
        return self.named_by_statistic(self.grid.lead(confirm(self, self.name_of(metric), trials, runner).drop("sd")))

    def policy(self, setting: int | None = None, trial: int | None = None) -> Policy:
        """A learned greedy policy: by default the winner's, from its trial that earned most in the final window."""
        return best_policy(self, setting, trial)

    @cached_property
    def plot(self) -> Plots:
        """The pictures, such as `curves`, `heatmap`, `parameter`, `scatter` and `overall`."""
        return Plots(self)

    def report(self, path: str | PathLike[str], metric: MetricLike = None) -> Path:
        """Write the finding, plots and tables as one HTML file that needs nothing else."""
        return write_report(self, Path(path), self.name_of(metric))

    @cached_property
    def _summary(self) -> pl.DataFrame:
        return tables.summary(self)

    def __repr__(self) -> str:
        return f"<Result of {len(self.study.settings):,} settings, {self.records.counts().sum():,} trials in all>"

    def __str__(self) -> str:
        return overview(self) if self.records.counts().any() else repr(self)

    def _repr_html_(self) -> str | None:
        return notebook_view(self) if self.records.counts().any() else None
