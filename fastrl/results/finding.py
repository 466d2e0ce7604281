"""A result in plain sentences: who won on each problem, how surely, and how good that is."""

import math
from collections.abc import Iterator
from typing import cast

import numpy as np
import polars as pl

from fastrl.envs.models import Arms
from fastrl.results.best_arm import best_arm_rates
from fastrl.results.doubts import doubts
from fastrl.results.phrases import Ranked, count, estimate, figure, figures_apart, ranked_rows, share
from fastrl.results.suite import Cost, cost_on_problem, overall_verdict, standing_if_any
from fastrl.solver.mdp import Mdp
from fastrl.stats import attainable, scores, tables
from fastrl.stats.analysis import Analysis
from fastrl.stats.duels import Duels
from fastrl.stats.intervals import TAIL
from fastrl.stats.long_run import best_in_the_long_run
from fastrl.stats.objectives import MetricLike

MOST_PROBLEMS = 8
COSTLIEST = 3  # the problems that are named, where there are more than that
SUPERLATIVES = {"lower": "the lowest {}", "higher": "the highest {}", "nearer zero": "the {} nearest zero"}


def finding(result: Analysis, metric: MetricLike = None) -> str:
    """A line for the best config over a suite, one for each problem's winner, then one for each reason for doubt."""
    name = result.name_of(metric)
    return "\n".join([*verdicts(result, name), *doubts(result, name)])


def verdicts(result: Analysis, metric: str | None = None) -> Iterator[str]:
    leaders, costs = result.leaders(metric), {}
    shown, rest = leaders.head(MOST_PROBLEMS), ""
    if standing := standing_if_any(result, metric):
        table = result.costs_of(standing, standing.leader, metric)
        yield " ".join(overall_verdict(result, standing, table))
        if len(standing.order) > 1:
            costs = {row["best_setting"]: cast(Cost, row) for row in table.head(MOST_PROBLEMS).iter_rows(named=True)}
        if costs and len(leaders) > MOST_PROBLEMS:
            shown = table.select(setting="best_setting").head(COSTLIEST).join(leaders, "setting", maintain_order="left")
            rest = ", and costs() what the overall winner gives up on each"
            yield f"Its score is furthest below the best config's on the next {COSTLIEST} problems."
    for leader in ranked_rows(shown):
        field = result.ranking(metric).filter(pl.col("group") == leader["group"], pl.col("mean").is_not_null())
        sentences = [*_nothing_learned(result, leader), *_standing(result, field), *_at_the_end(result, leader)]
        sentences += best_arm_rates(result, field["setting"].to_numpy())
        if cost := costs.get(leader["setting"]):
            sentences.append(cost_on_problem(cost))
        place = f"On {result.grid.problem_name(leader['setting'])}: " * (len(result.study.problems) > 1)
        yield place + " ".join(sentences)
    if len(leaders) > len(shown):
        yield f"best() has the winners of the other {count(len(leaders) - len(shown), 'problem')}{rest}."


def _nothing_learned(result: Analysis, leader: Ranked) -> Iterator[str]:
    if attainable.nothing_was_learned(result, leader["setting"]):
        yield "No setting learned anything that shows: none ends clearly better than acting at random."


def _standing(result: Analysis, field: pl.DataFrame) -> Iterator[str]:
    leader, ties = next(ranked_rows(field)), field.filter("tied_with_best")["setting"]
    name, metric = result.grid.agent_name(leader["setting"]), leader["metric"]
    is_mean = not result.quantile(metric)
    if leader["failed"] and len(field) > 1 and is_mean:
        yield (
            f"Every setting has trials with no finite {metric}, so none wins outright. {name} has the fewest: "
            f"{leader['failed']:,} of {leader['n']:,}."
        )
        return
    score, best = estimate(leader), _beside_the_best(result, leader)
    if len(field) == 1:
        yield f"{name} has a {'mean ' * is_mean}{metric} of {score} over {count(leader['n'], 'trial')}{best}."
        return
    if len(ties) == len(field):
        has = f"has {'a mean of ' * is_mean}{score}{best}"
        yield f"The {len(field):,} settings cannot be told apart by {metric}. {name} {has}."
    else:
        superlative = SUPERLATIVES[result.better(metric)].format(metric)
        yield f"{name} has {superlative} of {len(field):,} settings: {score}{best}."
        if len(ties) == 1:
            yield "Every other setting is worse."
            return
        tied = result.grid.agent_name(ties[1]) if len(ties) == 2 else f"{len(ties) - 1:,} others"
        yield f"It is tied with {tied}; the rest are worse."
    if not is_mean:
        return
    is_named = len(ties) == 2 < len(field)
    runner_up = "that one" if is_named else f"the runner-up, {result.grid.agent_name(ties[1])}"
    yield f"Against {runner_up}, {_open_duel(result, metric, ties[0], ties[1], len(ties) - 1)}."


def _beside_the_best(result: Analysis, row: Ranked) -> str:
    best = attainable.best_possible(result, row["setting"], row["metric"])
    if best is None:
        gain = best_in_the_long_run(result.study.settings[row["setting"]].problem, row["metric"])
        return "" if gain is None else f", where the best possible in the long run is {figure(gain, 4)}"
    width = row["high"] - row["low"] if row["low"] is not None else math.nan
    digits = 2 + math.floor(math.log10(abs(best) / width)) if best and 0 < width < math.inf else 6
    model = result.study.settings[row["setting"]].problem.env.model
    is_estimate = isinstance(model, Arms) and "reward" in row["metric"] and not attainable.has_fixed_means(model)
    return f", where the best possible is {'about ' * is_estimate}{figure(best, min(max(digits, 3), 12))}"


def _open_duel(result: Analysis, metric: str, leader: int, other: int, rivals: int) -> str:
    """What is known of two tied settings, and what it would take to part them."""
    first, second = np.array([leader]), np.array([other])
    ours, theirs = (
        scores.cost(result.better(metric), scores.values(result, metric, each)[0]) for each in (first, second)
    )
    ours, theirs = ours[: len(theirs)], theirs[: len(ours)]
    duel = Duels.between(result, metric, second, first, *(scores.means(result, metric, x) for x in (second, first)))
    if duel.is_rounding.item():
        return "it is level in every trial"
    record = f"it was ahead in {share((ours < theirs).mean())} of trials and behind in {share((ours > theirs).mean())}"
    if len(ours) < 2:
        return f"{record}; one trial shows nothing"
    needed = duel.trials_to_settle(TAIL / rivals)
    if needed is None:
        return f"{record}; their means are too close for any number of trials to part them"
    return f"{record}; if that gap holds, about {figure(max(needed, 1.2 * len(ours)), 2)} trials would settle it"


def _at_the_end(result: Analysis, leader: Ranked) -> Iterator[str]:
    """On an MDP: how good the winner's final policy is, and whose is best."""
    problem = result.study.settings[leader["setting"]].problem
    if not isinstance(problem.env.model, Mdp):
        return
    least = result.hollow_return(problem)
    metric = "policy_loss" if least is None else f"final_{result.earned_metric(problem)}"
    rows = result.problem_ranking(metric, problem.number)
    own = next(ranked_rows(rows.filter(setting=leader["setting"]).drop_nulls("mean")), None)
    if least is None:
        yield from _convergence(result, leader["setting"])
    else:
        if own and metric != leader["metric"]:
            yield f"The winner's last episodes have a {metric} of {figure(own['mean'])}{_beside_the_best(result, own)}."
        yield (
            f"Scores against the exact solution mislead here: it ignores the limit of {problem.mdp.limit:,} steps, "
            f"within which a policy that it calls optimal can earn as little as {figure(least)}."
        )
    if rows.is_empty() or rows["failed"][0] or (own and own["mean"] == rows["mean"][0]):
        return
    best = next(ranked_rows(rows))
    against = f" against the winner's {figures_apart(own['mean'], best['mean'])}" if own else ""
    if own and own["failed"]:
        against = f"; the winner has no finite one in {count(own['failed'], 'trial')}"
    doubt = ", though that may be luck" * bool(own and own["tied_with_best"])
    name = result.grid.agent_name(best["setting"])
    score = figures_apart(best["mean"], own["mean"]) if own else figure(best["mean"])
    yield f"{name} ends with the best policy, with a {metric} of {score}{against}{doubt}."


def _convergence(result: Analysis, setting: int) -> Iterator[str]:
    for row in tables.convergence(result, np.array([setting])).iter_rows(named=True):
        interval = "" if row["low"] is None else f" ({share(row['low'], 1)} to {share(row['high'], 1)})"
        half = f", half of all by {result.study.unit} {row['median']:,.0f}" if row["median"] < math.inf else ""
        yield f"The winner converged for good in {share(row['share'], 1)} of trials{interval}{half}."
