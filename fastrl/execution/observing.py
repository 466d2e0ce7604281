"""Trials run again under observation, for `trace` and `inspect`. They are the very trials that a run measures."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from fastrl.agents import Random
from fastrl.arrays import Floats, Integers, Label
from fastrl.envs import Env
from fastrl.envs.models import Hosted, Stages
from fastrl.errors import StudyError
from fastrl.execution.cutting import choose_width
from fastrl.execution.hosting import HostedTask
from fastrl.execution.task import Task
from fastrl.execution.threads import run_task
from fastrl.forking import refuse_if_forked
from fastrl.kernel.batches import batch_of
from fastrl.kernel.trial import LOGGED
from fastrl.lanes.components import compiled
from fastrl.lanes.layout import Buffers
from fastrl.solver.mdp import Mdp
from fastrl.study import Design
from fastrl.study.settings import Setting

MOST_ROWS = 20_000_000
_TABLES = ("visits", "learned", "truth", "chosen")


class Watched(NamedTuple):
    """Its first four are [trial, state, action], with a state's actions in the order that the agent has them."""

    visits: Floats
    learned: Floats
    truth: Floats
    chosen: Floats  # 1 for a greedy action
    log: Floats  # [step, column]
    action_ids: Integers  # [state, action]: an index into the action labels. Those that a mask rules out come last.
    choices: Integers  # [state]


def trace(design: Design, setting: int, trial: int) -> pl.DataFrame:
    chosen = design.settings[setting]
    model, problem = chosen.problem.env.model, chosen.problem
    steps = problem.horizon
    if problem.unit == "episode":
        steps = int(watch(design, chosen, range(trial, trial + 1)).visits.sum())
    _check_rows(steps, "Trace a shorter study, or use inspect for what this trial learned")
    watched = watch(design, chosen, range(trial, trial + 1), steps)
    log = dict(zip(LOGGED, watched.log.T, strict=True))
    s, a, s2 = (log[name].astype(np.int64) for name in ("state", "action", "next_state"))
    return pl.DataFrame(
        {"step": np.arange(1, steps + 1)}
        | {name: pl.Series(np.ascontiguousarray(values), nan_to_null=True) for name, values in log.items()}
        | {"state": _labels(model.state_labels, s), "action": _labels(model.action_labels, watched.action_ids[s, a])}
        | {"next_state": _labels(model.state_labels, s2), "done": log["done"] > 0}
    )


def inspect(design: Design, setting: int, trials: Sequence[int]) -> pl.DataFrame:
    chosen = design.settings[setting]
    env, model = chosen.problem.env, chosen.problem.env.model
    _check_rows(len(trials) * model.states * model.actions, "Inspect fewer trials at a time")
    # Which actions a mask rules out is known only of the states that a trial has met.
    runs = [range(k, k + 1) for k in trials] if isinstance(model, Hosted) and model.has_masks else _runs(trials)
    return pl.concat(_learned(env, run, watch(design, chosen, run)) for run in runs)


def _learned(env: Env, trials: range, watched: Watched) -> pl.DataFrame:
    model = env.model
    exists = np.arange(model.actions) < watched.choices[:, None]
    if isinstance(model, Mdp | Stages):
        solution = model.stacked_solution if isinstance(model, Stages) else env.solution
        exists &= solution.reachable.reshape(-1, model.states, 1).any(axis=0)
    s, a = (np.tile(index, len(trials)) for index in np.nonzero(exists))
    visits, learned, truth, chosen = (table[:, exists].ravel() for table in watched[:4])
    return pl.DataFrame(
        {
            "trial": np.repeat(np.array(trials, np.int64), exists.sum()),
            "state": _labels(model.state_labels, s),
            "action": _labels(model.action_labels, watched.action_ids[s, a]),
            "q": pl.Series(learned, nan_to_null=True),
            "q_star": pl.Series(truth, nan_to_null=True),
            "visits": visits.astype(np.int64),
            "greedy": pl.Series(chosen, nan_to_null=True).cast(pl.Boolean),
        }
    )


def drawn_means(env: Env, seed: int, trial: int) -> Floats:
    """The means that a bandit starts this trial with, as [segment, arm]."""

    class Exact(Random):
        """Its code is not verified, so it runs in float64."""

        @compiled
        def start(me) -> None:
            pass

    design = Design(env, Exact(), steps=1, trials=1, seed=seed)
    return watch(design, design.settings[0], range(trial, trial + 1)).truth[0]


def watch(design: Design, setting: Setting, trials: range, log_rows: int = 0) -> Watched:
    refuse_if_forked()
    program, settings, numbers = batch_of(design, setting.number, is_traced=True)
    choose_width(program, 1)  # refuses tables that are too large
    model = setting.problem.env.model
    shape = len(trials), model.states, model.actions
    arrays = {name: np.full(shape, 0.0 if name == "visits" else np.nan) for name in _TABLES}
    arrays["log"] = np.empty((log_rows, len(LOGGED)))
    extras: Buffers = {("trace", name): np.asarray(value) for name, value in {**arrays, "rows": log_rows}.items()}
    task = (HostedTask if isinstance(model, Hosted) else Task)(program, 1, settings, numbers, trials)
    run_task(task, lambda task, pulse: task.execute(extras, pulse))
    action_ids = model.action_ids if isinstance(model, Mdp | Stages) else np.indices(shape[1:])[1]
    choices = model.choices.copy()
    for s, allowed in task.allowed.items() if isinstance(task, HostedTask) else ():
        action_ids[s], choices[s] = [*allowed, *np.setdiff1d(action_ids[s], allowed)], len(allowed)
    return Watched(**arrays, action_ids=action_ids, choices=choices)


def _runs(trials: Sequence[int]) -> Iterable[range]:
    """The trials as runs of consecutive numbers."""
    numbers = np.array(trials)
    return (range(run[0], run[-1] + 1) for run in np.split(numbers, np.flatnonzero(np.diff(numbers) != 1) + 1))


def _check_rows(rows: int, mend: str) -> None:
    if rows > MOST_ROWS:
        raise StudyError(f"that table would have {rows:,} rows; the limit is {MOST_ROWS:,}. {mend}")


def _labels(labels: Sequence[Label], numbers: np.ndarray) -> pl.Series:
    return pl.Series(list(labels), strict=False)[numbers]
