"""An exact solution in the user's own labels."""

from dataclasses import dataclass

import numpy as np

from fastrl.arrays import Flags, Floats, Label
from fastrl.envs.base import Env
from fastrl.errors import StudyError
from fastrl.schema import Bounds
from fastrl.solver.horizon import MAX_HORIZON, solve_within
from fastrl.solver.mdp import Mdp, Solution


@dataclass(frozen=True, eq=False)
class Solved:
    q: Floats  # [state, action], NaN where the state lacks the action
    v: Floats  # [state]
    optimal: Flags  # [state, action]; tied actions all count
    reachable: Flags  # [state]
    start: Floats  # [state]: the chance that an episode starts there
    states: tuple[Label, ...]
    actions: tuple[Label, ...]
    gain: float | None = None  # of an MDP that never ends: the best reward per step in the long run, from the start


def solved(env: Env, horizon: int | None = None) -> Solved:
    """The solution of an MDP, with a column for each action label. With a `horizon`, only so many steps count."""
    solution, mdp = env.solution if horizon is None else _within(env, horizon), env.model
    assert isinstance(mdp, Mdp)
    shape = (mdp.states, len(mdp.action_labels))
    q, optimal = np.full(shape, np.nan), np.zeros(shape, np.bool_)
    present = mdp.action_ids >= 0
    places = present.nonzero()[0], mdp.action_ids[present]
    q[places], optimal[places] = solution.q[present], solution.gap[present] == 0
    v, reachable, start = solution.v.copy(), solution.reachable.copy(), mdp.start.copy()
    return Solved(q, v, optimal & ~np.isnan(q), reachable, start, mdp.state_labels, mdp.action_labels, solution.gain)


def _within(env: Env, horizon: int) -> Solution:
    try:
        steps = int(Bounds(1, MAX_HORIZON, whole=True)(horizon))
    except ValueError as error:
        raise StudyError(f"horizon {error}") from None
    if not isinstance(env.model, Mdp):
        raise StudyError(f"horizon: that needs an MDP with one table of outcomes, which {env.name} is not")
    return solve_within(env.model, steps)
