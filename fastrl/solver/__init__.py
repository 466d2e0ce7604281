"""The exact solution of an MDP, to within rounding, at any γ from 0 to 1."""

import numpy as np

from fastrl.solver.backup import Backup
from fastrl.solver.graphs import reachable_states
from fastrl.solver.iteration import optimise
from fastrl.solver.mdp import Mdp, Solution
from fastrl.solver.undiscounted import solve_undiscounted

__all__ = ["solve"]


def solve(mdp: Mdp) -> Solution:
    """Q*, V* and the gaps. Raises StudyError if an agent can reach a state that has no finite value."""
    reachable = reachable_states(mdp)
    _, v, q, gap = solve_undiscounted(mdp, reachable) if mdp.gamma == 1 else optimise(Backup(mdp, mdp.gamma))
    q, gap = q[: mdp.actions].T.copy(), gap[: mdp.actions].T.copy()
    absent = mdp.action_ids < 0
    q[absent], gap[absent] = np.nan, 0
    return Solution(q, v, gap, reachable)
