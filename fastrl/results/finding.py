"""A result in plain sentences: who won, how surely, and what should make a reader doubt it."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from fastrl.envs.models import Mdp
from fastrl.errors import StudyError
from fastrl.metrics import better
from fastrl.results import tables
from fastrl.results.result import Result
from fastrl.study import Design

MOST_PROBLEMS = 8
TOO_FEW_TRIALS = 30  # below this, the tied set can lose the true best
ENOUGH_TRIALS = 500  # below this, a few stuck trials can make an interval too narrow
SUPERLATIVES = {"lower": "the lowest {}", "higher": "the highest {}", "nearer zero": "the {} nearest zero"}


def finding(result: Result, metric: str | None = None) -> str:
    """A line for each problem's winner, then a line for each reason for doubt."""
    return "\n".join([*verdicts(result, metric), *doubts(result, metric)])


def verdicts(result: Result, metric: str | None = None) -> Iterator[str]:
    metric = result.metric(metric)
    leaders = result.leaders(metric)
    for leader in leaders.head(MOST_PROBLEMS).iter_rows(named=True):
        text = " ".join([_verdict(result, metric, leader), *_convergence(result, leader["setting"])])
        yield f"On {result.grid.problem_name(leader['setting'])}: {text}" if len(result.study.problems) > 1 else text
    if len(leaders) > MOST_PROBLEMS:
        yield f"best() has the winners of the other {count(len(leaders) - MOST_PROBLEMS, 'problem')}."


def doubts(result: Result, metric: str | None = None) -> Iterator[str]:
    metric = result.metric(metric)
    leaders = result.leaders(metric)
    yield from _edges(result, metric)
    yield from _failures(result, metric)
    if metric == "converged_step":
        unit = result.study.unit
        yield f"A trial that never converged counts here as converging one {unit} after the horizon, which is too soon."
    if result.raced is None and (short := (result.counts < result.study.trials).sum()):
        yield f"The run is incomplete: {count(short, 'setting')} still had trials to go. Run it again to resume."
    trials = leaders["n"].to_numpy().min()
    if trials < TOO_FEW_TRIALS:
        yield f"The trials are too few to trust: only {trials}. Run {ENOUGH_TRIALS} or more."
    elif trials < ENOUGH_TRIALS:
        yield f"{trials} trials are too few to trust the intervals, which can be too narrow below {ENOUGH_TRIALS}."


def _verdict(result: Result, metric: str, leader: Mapping[str, Any]) -> str:
    field = result.ranking(metric).filter(pl.col("group") == leader["group"], pl.col("mean").is_not_null())
    ties = field.filter("tied_with_best")["setting"]
    name = result.grid.agent_name(leader["setting"])
    score, superlative = estimate(leader), SUPERLATIVES[better(metric)].format(metric)
    if len(field) == 1:
        return f"{name} has a mean {metric} of {score} over {count(leader['n'], 'trial')}."
    if leader["failed"]:
        return (
            f"Every setting has trials with no finite {metric}, so none wins outright. {name} has the fewest: "
            f"{leader['failed']:,} of {leader['n']:,}."
        )
    if len(ties) == len(field):
        return f"The {len(field):,} settings cannot be told apart by {metric}. {name} has a mean of {score}."
    opening = f"{name} has {superlative} of {len(field):,} settings: {score}."
    if len(ties) == 1:
        return f"{opening} Every other setting is worse."
    tied = result.grid.agent_name(ties[1]) if len(ties) == 2 else f"{len(ties) - 1:,} others"
    return f"{opening} It is tied with {tied}; the rest are worse."


def _convergence(result: Result, setting: int) -> Iterator[str]:
    if isinstance(result.study.settings[setting].problem.env.model, Mdp):
        for row in tables.convergence(result, np.array([setting])).iter_rows(named=True):
            interval = f"{row['low']:.1%} to {row['high']:.1%}"
            half = f", half of all by {result.study.unit} {row['median']:,.0f}" if row["median"] < math.inf else ""
            yield f"It converged for good in {row['share']:.1%} of trials ({interval}){half}."


def _edges(result: Result, metric: str) -> Iterator[str]:
    ranking = result.ranking(metric)
    decided = ranking.filter(~pl.col("tied_with_best"))["group"]
    winners = result.leaders(metric).filter(pl.col("group").is_in(decided.implode()), pl.col("failed") == 0)
    ends = Counter(
        (name, sides[setting], _can_pass(result, setting, name, sides[setting]))
        for setting in winners["setting"]
        for name, sides in result.grid.edges.items()
        if sides[setting]
    )
    problems = len(result.study.problems)
    for (name, side, can_pass), times in ends.items():
        where = f" in {times:,} of {problems:,} problems" if problems > 1 else ""
        extreme, beyond = ("smallest", "smaller") if side < 0 else ("largest", "larger")
        mend = f"and a {beyond} one may do better" if can_pass else f"though it can be no {beyond}"
        yield f"The winner is on the grid's edge{where}: its {name} is the {extreme} tried, {mend}."


def _can_pass(result: Result, setting: int, name: str, side: int) -> bool:
    """Whether the agent would accept a value beyond this setting's."""
    parameter = result.study.settings[setting].agent.parameters().get(name.removeprefix("agent_"))
    value = result.study.table[name][setting]
    try:
        if parameter:
            parameter.validate(value + side * (1 if isinstance(value, int) else 1e-9 * (abs(value) or 1)))
    except StudyError:
        return False
    return True


def _failures(result: Result, metric: str) -> Iterator[str]:
    stopped = tables.stopped(result)
    for status, verb, mend in (
        ("diverged", "diverged", ""),
        ("unfinished", "stopped at max_steps", " Raise max_steps."),
    ):
        if trials := stopped[status].sum():
            settings = count((stopped[status] > 0).sum(), "setting")
            yield f"{count(trials, 'trial')} in {settings} {verb}; each counts against its setting.{mend}"
    others = result.ranking(metric).filter(pl.col("failed") > 0).join(stopped, on="setting", how="anti")
    if len(others):
        where = f"{count(others['failed'].sum(), 'trial')} in {count(len(others), 'setting')}"
        yield f"{where} had no finite {metric}; each counts against its setting."


def extent(study: Design, raced: bool = False) -> str:
    shortest, longest = min(study.horizons), max(study.horizons)
    length = f"{shortest:,} to " * (shortest < longest) + count(longest, study.unit)
    return f"{count(len(study.settings), 'setting')} × {'up to ' * raced}{count(study.trials, 'trial')} × {length}"


def count(number: Any, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def estimate(row: Mapping[str, Any]) -> str:
    """A mean and its interval, to as many digits as the interval justifies."""
    if row["low"] is None or row["low"] == row["high"]:
        return f"{row['mean']:,.6g}"
    places = max(0, 1 - math.floor(math.log10((row["high"] - row["low"]) / 2)))
    style = f",.{places}f" if places <= 6 else ".6g"
    return f"{row['mean']:{style}} (95% interval {row['low']:{style}} to {row['high']:{style}})"
