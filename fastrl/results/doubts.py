"""The part of the finding that says what should make a reader doubt its winners."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import polars as pl

from fastrl.envs.models import is_simulated
from fastrl.errors import StudyError
from fastrl.results.phrases import count
from fastrl.stats import scores, tables
from fastrl.stats.analysis import Analysis
from fastrl.stats.duels import Duels
from fastrl.stats.intervals import TAIL


def doubts(result: Analysis, metric: str | None = None) -> Iterator[str]:
    yield from _edges(result, metric)
    yield from _failures(result, metric)
    yield from _unknown_extremes(result, metric)
    if "converged_step" in result.by_metric(metric):
        unit = result.study.unit
        yield f"A trial that never converged counts here as converging one {unit} after the horizon, which is too soon."
    short = result.counts < result.study.trials
    if result.raced:  # which leaves out the trials of those that it has shown to be worse
        tied = result.ranking(None).filter("tied_with_best")["setting"]
        short &= np.isin(np.arange(len(short)), tied) | (result.counts == 0)
    if short.any():
        yield f"The run is incomplete: {count(short.sum(), 'setting')} still had trials to go. Run it again to resume."


def _edges(result: Analysis, name: str | None) -> Iterator[str]:
    """Where the grid could go further, and the last step toward its edge was shown to help."""
    ranking = result.ranking(name)
    decided = ranking.filter(~pl.col("tied_with_best"))["group"]
    winners = result.leaders(name).filter(pl.col("group").is_in(decided.implode()), pl.col("failed") == 0)
    ends: Counter[tuple[str, int]] = Counter()
    for metric, settings in result.by_metric(name, winners["setting"].sort().to_numpy()).items():
        for parameter, sides in result.grid.edges.items():
            at_edge = np.array(
                [x for x in settings.tolist() if sides[x] and _can_pass(result, x, parameter, sides[x])], int
            )
            inner = np.array([result.grid.neighbour(x, parameter) for x in at_edge], int)
            own, rival = (scores.means(result, metric, each) for each in (inner, at_edge))
            helped = Duels.between(result, metric, inner, at_edge, own, rival).shows_worse(TAIL)
            ends.update((parameter, side) for side in sides[at_edge[helped]])
    problems = len(result.study.problems)
    for (parameter, side), times in ends.items():
        where = f" in {times:,} of {problems:,} problems" if problems > 1 else ""
        extreme, beyond = ("smallest", "smaller") if side < 0 else ("largest", "larger")
        yield (
            f"The winner is on the grid's edge{where}: its {parameter} is the {extreme} tried, "
            f"and a {beyond} one may do better."
        )


def _can_pass(result: Analysis, setting: int, name: str, side: int) -> bool:
    """Whether the agent would accept a value beyond this setting's."""
    parameter = result.study.settings[setting].agent.parameters().get(name.removeprefix("agent_"))
    value = result.study.table[name][setting]
    try:
        if parameter:
            parameter.validate(value + side * (1 if isinstance(value, int) else 1e-9 * (abs(value) or 1)))
    except StudyError:
        return False
    return True


def _failures(result: Analysis, name: str | None) -> Iterator[str]:
    stopped = tables.stopped(result)
    for status, verb, mend in (
        ("diverged", "diverged", ""),
        ("unfinished", "stopped at max_steps", " Raise max_steps."),
    ):
        if trials := stopped[status].sum():
            settings = count((stopped[status] > 0).sum(), "setting")
            yield f"{count(trials, 'trial')} in {settings} {verb}; each counts against its setting.{mend}"
    others = result.ranking(name).filter(pl.col("failed") > 0).join(stopped, on="setting", how="anti")
    for (metric,), rows in others.group_by("metric", maintain_order=True):
        where = f"{count(rows['failed'].sum(), 'trial')} in {count(len(rows), 'setting')}"
        yield f"{where} had no finite {metric}; each counts against its setting."


def _unknown_extremes(result: Analysis, name: str | None) -> Iterator[str]:
    """No sample shows how bad a trial could be. Only a table or a declared range does."""
    own = {metric.name: metric for metric in result.study.measures.own}
    ranked = result.by_metric(name)
    for metric in sorted(own.keys() & ranked.keys()):
        if np.isinf(own[metric].bounds).all():
            yield f"The intervals hold only if no rare trial takes {metric} far beyond those seen, as it has no bounds."
    problems = (x for key in ranked.keys() - own.keys() for x in np.unique(result.grid.problems[ranked[key]]))
    envs = {result.study.problems[x].env for x in problems}
    for env in sorted({env.name for env in envs if is_simulated(env.model) and not env.model.reward_range}):
        yield f"The intervals hold only if {env} has no rare reward far beyond those seen, as it has no reward_range."
