"""From a plain list of outcomes, in any order, to a checked `Mdp`. Every source of an MDP comes through here."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastrl.arrays import Flags, Floats, Integers, Label
from fastrl.envs.base import MdpEnv
from fastrl.envs.limits import MAX_OUTCOMES, MAX_STATES, at_most
from fastrl.errors import StudyError
from fastrl.solver.mdp import Mdp

SUM_TOLERANCE = 1e-5  # three times 0.333333 is 1, and three times 0.333 is not


class Outcomes(NamedTuple):
    """Equally long columns. States and actions are indices into their labels."""

    state: Integers
    action: Integers
    next_state: Integers
    probability: Floats
    reward: Floats
    reward_sd: Floats
    done: Flags

    def take(self, rows: Integers | Flags) -> "Outcomes":
        return Outcomes._make(column[rows] for column in self)


def outcomes(
    state: ArrayLike,
    action: ArrayLike,
    next_state: ArrayLike,
    probability: ArrayLike = 1.0,
    reward: ArrayLike = 0.0,
    reward_sd: ArrayLike = 0.0,
    done: ArrayLike = False,
) -> Outcomes:
    """One outcome for each element of the arguments, broadcast together."""
    columns = np.broadcast_arrays(state, action, next_state, probability, reward, reward_sd, done)
    kinds = [np.int64] * 3 + [np.float64] * 3 + [np.bool_]
    return Outcomes._make(column.astype(kind).ravel() for column, kind in zip(columns, kinds, strict=True))


def joined(*parts: Outcomes) -> Outcomes:
    return Outcomes._make(map(np.concatenate, zip(*parts, strict=True)))


def assemble(
    env: MdpEnv,
    listed: Outcomes,
    states: Sequence[Label],
    actions: Sequence[Label],
    start: ArrayLike,
    grid: tuple[str, ...] | None = None,
) -> Mdp:
    """The MDP of these outcomes, where `start` weighs the states. A state with no outcomes is terminal."""
    at_most(len(states), MAX_STATES, "states")
    at_most(len(listed.state), MAX_OUTCOMES, "outcomes")
    listed = _with_terminals(listed, len(states), len(actions))
    key = listed.state * len(actions) + listed.action
    order = key.argsort(kind="stable")
    listed = listed.take(order)
    opens_pair = np.diff(key[order], prepend=-1) > 0
    pair, pairs = opens_pair.cumsum() - 1, listed.take(opens_pair)

    total = np.bincount(pair, listed.probability)
    for wrong in np.flatnonzero(np.abs(total - 1) > SUM_TOLERANCE):
        raise StudyError(
            f"the probabilities of state {states[pairs.state[wrong]]!r}, action {actions[pairs.action[wrong]]!r} "
            f"sum to {total[wrong]:.7g}; make them sum to 1"
        )

    choices = np.bincount(pairs.state)
    width = int(choices.max())
    slot = pairs.state * width + np.arange(len(total)) - (choices.cumsum() - choices)[pairs.state]
    action_ids = np.full(len(states) * width, -1)
    action_ids[slot] = pairs.action
    possible = listed.probability > 0
    listed, pair = listed.take(possible), pair[possible]
    weights = np.asarray(start, np.float64)
    return Mdp(
        state_labels=tuple(states),
        action_labels=tuple(actions),
        action_ids=action_ids.reshape(-1, width),
        choices=choices,
        first=np.append(0, np.bincount(slot[pair], minlength=len(action_ids)).cumsum()),
        probability=listed.probability / total[pair],
        next_state=listed.next_state,
        reward=listed.reward,
        reward_sd=listed.reward_sd,
        done=listed.done,
        start=weights / weights.sum(),
        gamma=env.gamma,
        limit=env.limit or None,
        grid=grid,
    )


def _with_terminals(listed: Outcomes, states: int, actions: int) -> Outcomes:
    """Give each state that has no outcomes as many actions as any other has, all of which end the episode."""
    keys = np.sort(listed.state * actions + listed.action)
    choices = np.bincount(keys[np.diff(keys, prepend=-1) > 0] // actions, minlength=states)
    at_most(states * int(choices.max()), MAX_OUTCOMES, "states × actions")
    terminal = np.flatnonzero(choices == 0)[:, None]
    return joined(listed, outcomes(terminal, np.arange(choices.max()), terminal, done=True))
