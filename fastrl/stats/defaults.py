"""The metric that a problem is ranked by when none is named: what was earned."""

from collections.abc import Sequence

import numpy as np

from fastrl.envs.models import Arms, is_solved
from fastrl.solver.mdp import Mdp
from fastrl.study import Problem

OWN = "default"  # as the metric of a race: each problem's own, where they differ


def default_metric(problem: Problem, recorded: Sequence[str], has_episodes: bool) -> str:
    """An MDP's regret would reward idling where all actions are nearly tied."""
    model = problem.env.model
    if isinstance(model, Arms) and is_solved(model):
        return "regret"
    if not has_episodes:
        return "reward"
    if "discounted_return" in recorded or not isinstance(model, Mdp):
        return "discounted_return"
    # In a maze that pays only at its goal, every episode that ends has the same undiscounted return.
    paid = model.reward[problem.possible_outcomes]
    ends = model.done[problem.possible_outcomes]
    is_constant = not model.limit and not paid[~ends].any() and np.ptp(paid[ends]) == 0
    return "reward" if is_constant else "episode_return"


def race_name(problems: Sequence[Problem], recorded: Sequence[str]) -> str:
    if any(problem.has_episodes is None for problem in problems):
        return OWN
    first, *others = {default_metric(problem, recorded, bool(problem.has_episodes)) for problem in problems}
    return OWN if others else first
