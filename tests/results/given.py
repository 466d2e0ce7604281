"""Results whose trials have given values, so that each statistic has an answer known beforehand."""

import numpy as np
import polars as pl
from scipy import stats

from fastrl.kernel.outcome import Outcome
from fastrl.metrics.catalogue import BUILT_IN
from fastrl.results import Result
from fastrl.store.memory import MemoryRecords
from fastrl.study import Design


def design(settings, trials, **keys):
    """By default on arms that are all equal, where no unseen trial can be worse than those given."""
    agent = {"kind": "epsilon_greedy", "epsilon": np.linspace(0.1, 0.9, settings)}
    return Design(
        **{"env": {"kind": "bandit", "means": [0, 0, 0]}, "agent": agent, "steps": 100, "trials": trials} | keys
    )


def outcome(settings, first=0, curves=None, status="ok", **metrics):
    """Metrics are [setting, trial], NaN for null. `curves` maps metrics to [setting, checkpoint, trial]."""
    settings = np.asarray(settings)
    shape = np.shape(next(iter(metrics.values())))
    columns = {
        "setting": settings.repeat(shape[1]),
        "trial": np.tile(first + np.arange(shape[1]), len(settings)),
        "status": np.broadcast_to(status, shape).ravel().astype(str),
    } | {name: np.asarray(values, float).ravel() for name, values in metrics.items()}
    trials = pl.DataFrame(columns, nan_to_null=True).with_columns(
        pl.lit(None).alias(name) for name in BUILT_IN.trials_schema if name not in columns
    )
    curves = curves or {"regret": np.zeros((len(settings), 1, shape[1]))}
    values = np.ma.masked_where(np.isnan(stacked := np.stack(list(curves.values()), axis=2)), stacked).astype(float)
    n, infinite = values.count(axis=3), np.isinf(stacked).any(axis=3)
    finite = np.ma.masked_invalid(values)
    mean, m2 = (np.where(infinite, np.inf, part.filled(0)) for part in (finite.mean(axis=3), finite.var(axis=3) * n))
    checkpoints = np.arange(1, n.shape[1] + 1)
    return Outcome(
        settings,
        trials.select(BUILT_IN.trials_schema.names()).cast(BUILT_IN.trials_schema),
        checkpoints,
        tuple(curves),
        n,
        mean,
        m2,
    )


def given(study=None, **columns):
    settings, trials = np.shape(next(value for name, value in columns.items() if name not in ("status", "curves")))
    return Result(study or design(settings, trials), MemoryRecords([outcome(range(settings), **columns)]))


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


def has_nan(frame):
    return any(column.is_nan().any() for column in frame if column.dtype.is_float())


def margin(error, room, n, tail=0.025):
    """One side of an interval, as docs/statistics.md gives it."""
    room = np.maximum(room, 0)
    return room / (n + 1) + np.hypot(stats.t.isf(tail, n - 1) * error, room * (1 - tail ** (1 / n) - 1 / (n + 1)))
