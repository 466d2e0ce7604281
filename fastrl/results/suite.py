"""The part of the finding that is about a whole suite: the best config, and what it costs on each problem."""

from collections.abc import Iterator
from typing import TypedDict

import polars as pl

from fastrl.errors import StudyError
from fastrl.results.phrases import count, estimate, figure, figures_apart, ranked_rows, share
from fastrl.stats.analysis import Analysis
from fastrl.stats.suite.overall import Standing


def is_suite(result: Analysis) -> bool:
    return len(result.study.problems) > 1 and len(result.study.agent_points) > 1


def standing_if_any(result: Analysis, metric: str | None) -> Standing | None:
    try:
        return result.standing(metric) if is_suite(result) else None
    except StudyError:  # which `reason_for_none` words
        return None


def reason_for_none(result: Analysis, metric: str | None) -> Iterator[str]:
    if is_suite(result) and not result.quantile(result.metric(metric)):
        try:
            result.standing(metric)
        except StudyError as error:
            yield f"There is no answer over the whole suite: {str(error).removeprefix('metric: ')}"


def overall_verdict(result: Analysis, standing: Standing, costs: pl.DataFrame) -> Iterator[str]:
    rows, suite = result.overall_ranking(standing), standing.suite
    leader, ties = next(ranked_rows(rows)), rows.filter("tied_with_best")["setting"]
    name, over = result.grid.agent_name(leader["setting"]), f"Over the {len(suite.weights):,} problems"
    if len(rows) == 1:
        yield f"{over}, only {name} has a value of {suite.metric_names} on every one."
        return
    if len(ties) == len(rows):
        yield f"{over}, the {len(rows):,} configs cannot be told apart. {name} has a rank score of {estimate(leader)}."
    else:
        yield f"{over}, {name} has the highest rank score of {len(rows):,} configs: {estimate(leader)}."
    yield f"That is the share of all configs' trials that one of its own beats, by {suite.metric_names}."
    if len(ties) == 1:
        yield "Every other config is worse."
    elif len(ties) < len(rows):
        tied = result.grid.agent_name(ties[1]) if len(ties) == 2 else f"{len(ties) - 1:,} others"
        yield f"It is tied with {tied}; the rest are worse."
    if leader["failed"]:
        part = share(leader["failed"] / suite.counts[:, standing.leader].sum())
        yield f"It failed in {count(leader['failed'], 'trial')} ({part}), which the score only counts as last."
    if absent := suite.all_configs - len(rows):
        yield f"This leaves out {count(absent, 'config')} with no value on some problem."
    level = costs["tied_with_best"].sum()
    where = "every problem" if level == len(costs) else f"{level or 'none'} of the problems"
    yield f"By the mean, it is best or tied with the best on {where}."


class Cost(TypedDict):
    """A row of `Result.costs`."""

    setting: int
    metric: str
    mean: float
    tied_with_best: bool
    cost: float
    best_setting: int
    best_mean: float


def cost_on_problem(row: Cost) -> str:
    """Follows the verdict on that problem."""
    if row["setting"] == row["best_setting"]:
        return "The overall winner leads here too."
    if not abs(row["cost"]) < float("inf") or not abs(row["mean"]) < float("inf"):
        return "The overall winner has failed trials here."
    if row["cost"] <= 0:
        return "The overall winner is not behind here."
    doubt = ", which may be luck" * row["tied_with_best"]
    mean = figures_apart(row["mean"], row["best_mean"])
    return f"The overall winner has a mean {row['metric']} of {mean} here, worse by {figure(row['cost'], 2)}{doubt}."
