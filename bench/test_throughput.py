"""Steps per second of fastrl and of its baselines, over the table of cases."""

from functools import cache

import numpy as np
import pytest

from bench.baselines.tabular import tables
from bench.cases import CASES
from fastrl.solver.mdp import Mdp


def simulate(study):
    """All that a user waits for."""
    result = study.run(progress=False)
    return result.trials, result.curves


def steps_per_trial(name):
    study = CASES[name].study
    (problem,) = study.problems
    return problem.horizon * (trials_of(name)["episode_steps"].mean() if problem.unit == "episode" else 1)


@cache
def trials_of(name):
    return CASES[name].study.run(progress=False).trials.select("regret", "reward", "episode_steps")


def model_arguments(model, baseline):
    if not isinstance(model, Mdp):
        return ()
    rest = (np.flatnonzero(model.start), model.gamma, model.limit or 0) if baseline.any_mdp else ()
    return *tables(model), *rest


def time_fastrl(timed, name):
    case = CASES[name]
    steps = len(case.study.settings) * case.trials * steps_per_trial(name)
    trials, _ = timed(name, "fastrl", lambda: simulate(case.study), steps=steps, rounds=case.rounds)
    assert (trials["status"] == "ok").all()
    if name == "converging":
        assert trials["converged"].mean() > 0.9


def time_baseline(timed, name, baseline):
    case = CASES[name]
    (problem,) = case.study.problems
    arguments = baseline.trials, baseline.horizon or problem.horizon, *model_arguments(problem.env.model, baseline)
    steps = baseline.trials * (baseline.horizon or steps_per_trial(name))
    mean = timed(name, baseline.peer, lambda: baseline.job(*arguments), steps=steps, floor=baseline.floor)

    # A ratio means something only if both sides do the same job. Too few trials cannot tell.
    if case.alike and not baseline.horizon and case.trials >= 64:
        trials = trials_of(name)
        ours = trials["regret"]
        if isinstance(problem.env.model, Mdp):
            ours = trials["reward"] * problem.horizon * (trials["episode_steps"] if problem.unit == "episode" else 1)
        error = ours.std() * np.sqrt(1 / case.trials + 1 / baseline.trials)
        assert mean == pytest.approx(ours.mean(), abs=5 * error)


@pytest.mark.parametrize(
    ("name", "baseline"),
    [
        pytest.param(name, baseline, id=f"{name}-{baseline.peer if baseline else 'fastrl'}")
        for name, case in CASES.items()
        for baseline in (None, *case.baselines)
    ],
)
def test_speed(timed, name, baseline):
    if baseline:
        time_baseline(timed, name, baseline)
    else:
        time_fastrl(timed, name)
