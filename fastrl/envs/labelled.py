"""An exact solution in the user's own labels."""

from dataclasses import dataclass

import numpy as np

from fastrl.arrays import Flags, Floats, Label
from fastrl.envs.base import Env
from fastrl.solver.mdp import Mdp


@dataclass(frozen=True, eq=False)
class Solved:
    q: Floats  # [state, action], NaN where the state lacks the action
    v: Floats  # [state]
    optimal: Flags  # [state, action]; tied actions all count
    reachable: Flags  # [state]
    start: Floats  # [state]: the chance that an episode starts there
    states: tuple[Label, ...]
    actions: tuple[Label, ...]


def solved(env: Env) -> Solved:
    """The solution of an MDP, with a column for each action label."""
    solution, mdp = env.solution, env.model
    assert isinstance(mdp, Mdp)
    shape = (mdp.states, len(mdp.action_labels))
    q, optimal = np.full(shape, np.nan), np.zeros(shape, np.bool_)
    present = mdp.action_ids >= 0
    places = present.nonzero()[0], mdp.action_ids[present]
    q[places], optimal[places] = solution.q[present], solution.gap[present] == 0
    v, reachable, start = solution.v.copy(), solution.reachable.copy(), mdp.start.copy()
    return Solved(q, v, optimal & ~np.isnan(q), reachable, start, mdp.state_labels, mdp.action_labels)
