"""Playing a copy of a Gymnasium environment, to find what it does that its table leaves out."""

import math
from collections.abc import Iterator
from copy import deepcopy
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from fastrl.errors import StudyError
from fastrl.schema import brief

if TYPE_CHECKING:
    import gymnasium

Rows = dict[str, list[float]]
Start = dict[str, float]
Choices = dict[int, list[int]]  # by state

_RANDOM_STEPS, _CAREFUL_STEPS = 2_000, 20_000
_ENOUGH_TRUNCATIONS = 3
_FORESIGHT = 100  # steps


def probe(env: gymnasium.Env, rows: Rows, start: Start, limit: int | None) -> tuple[int | None, tuple[int, ...]]:
    """The limit on its episodes, given its wrappers'; and some lengths that it cut them at, if no limit explains those.

    It is refused if it does something that its table rules out.
    """
    try:
        env = deepcopy(env)
    except Exception:  # it holds a window, say; playing the user's own object would disturb it
        return limit, ()
    env.render_mode = None
    choices: Choices = {}
    for state, action in dict.fromkeys(zip(rows["state"], rows["action"], strict=True)):
        choices.setdefault(int(state), []).append(int(action))
    steps = list(islice(_play(env, rows, start, choices, limit), _RANDOM_STEPS))
    # Random play may never last until a time limit. Gymnasium's own environments leave that to a wrapper.
    if not type(env).step.__module__.startswith("gymnasium."):
        cuts = 0
        for age, truncated in _play(env, rows, start, _safest(rows), limit):
            steps.append((age, truncated))
            if (cuts := cuts + (truncated or age == limit)) == _ENOUGH_TRUNCATIONS:
                break
    lengths = [age for age, truncated in steps if truncated]
    if not lengths:
        return limit, ()
    shortest = min(lengths)
    if len(lengths) < 2 or any(age >= shortest and not truncated for age, truncated in steps):
        return limit, tuple(sorted(set(lengths))[:3])
    return lengths[0], ()


def _play(
    env: gymnasium.Env, rows: Rows, start: Start, choices: Choices, limit: int | None
) -> Iterator[tuple[int, bool]]:
    """For each step, its episode's length so far and whether it is truncated. A step that is `done` has length 0."""
    listed: dict[tuple[int, int], list[list[float]]] = {}
    for state, action, probability, *outcome in zip(*rows.values(), strict=True):
        listed.setdefault((state, action), []).extend([outcome] if probability else [])
    rng, state, age, ended = np.random.default_rng(0), 0, 0, True
    for step in range(_CAREFUL_STEPS):
        if ended or state not in choices:
            state, age = env.reset(seed=step)[0], 0
            if str(state) not in start or state not in choices:
                raise StudyError(f"it starts in state {brief(state)}, which its `initial_state_distrib` rules out")
        action = choices[state][int(rng.random() * len(choices[state]))]
        following, reward, done, truncated, _ = env.step(action)
        if not any(
            np.array_equal(following, s) and done == d and math.isclose(reward, r, rel_tol=1e-6)
            for s, r, d in listed[state, action]
        ):
            raise StudyError(
                f"from state {state}, action {action} gave state {brief(following)}, reward {reward} and done {done}, "
                "which its table `P` does not list; the table is not this environment"
            )
        age += 1
        state, ended = int(following), done or truncated or age == limit
        yield (0, False) if done else (age, bool(truncated))


def _safest(rows: Rows) -> Choices:
    """In each state, the actions that are likeliest to keep the episode going."""
    pairs, pair = np.unique([rows["state"], rows["action"]], axis=1, return_inverse=True)
    states, numbers = np.unique(np.append(pairs[0], rows["next_state"]), return_inverse=True)
    owner, target = numbers[: pairs.shape[1]], numbers[pairs.shape[1] :]
    going_on, lasts = np.where(rows["done"], 0, rows["probability"]), np.ones(len(states))
    for _ in range(_FORESIGHT):
        after, lasts = np.bincount(pair.ravel(), going_on * lasts[target]), np.zeros(len(states))
        np.maximum.at(lasts, owner, after)
    choices: Choices = {}
    for state, action in pairs.T[after >= lasts[owner] * (1 - 1e-9)].tolist():
        choices.setdefault(state, []).append(action)
    return choices
