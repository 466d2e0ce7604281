"""MDPs whose states are the cells of a map, counted row by row."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
from pydantic import StrictBool, StrictStr

from fastrl.envs.base import File, MdpEnv, Reward
from fastrl.envs.io.files import as_utf8, blaming, read_bytes
from fastrl.envs.io.maps import parse_map
from fastrl.envs.limits import MAX_OUTCOMES, at_most
from fastrl.envs.mdps.outcomes import Outcomes, assemble, joined, outcomes
from fastrl.schema import Probability
from fastrl.solver.mdp import Mdp

Rows = tuple[str, ...]

ACTIONS = ("up", "down", "left", "right")
STEPS = np.array([(-1, 0), (1, 0), (0, -1), (0, 1)])  # of each action, in rows and columns
_HEADINGS = np.array([(0, 2, 3), (1, 2, 3), (2, 0, 1), (3, 0, 1)])  # of each action: as meant, then to either side

_ROBOT = ("S....", ".#.#.", "...#.", ".#...", "...#G")
_LAKES = {
    4: ("S...", ".H.H", "...H", "H..G"),
    8: ("S.......", "........", "...H....", ".....H..", "...H....", ".HH...H.", ".H..H.H.", "...H...G"),
}


def cells_of(rows: Rows) -> np.ndarray:
    return np.array(rows).view("U1")


def _moves(rows: Rows, step: float, pays: Mapping[str, float], slip: float = 0, wind: Sequence[int] = ()) -> Outcomes:
    """Every move from a free cell. Entering a kind of cell in `pays` pays that in place of `step`."""
    cells, height, width = cells_of(rows), len(rows), len(rows[0])
    state = np.flatnonzero((cells == ".") | (cells == "S"))[:, None, None]
    row, column = np.divmod(state, width)
    lift = np.array(wind)[column] if wind else 0
    steps = STEPS[_HEADINGS]
    target = (row + steps[..., 0] - lift).clip(0, height - 1) * width + (column + steps[..., 1]).clip(0, width - 1)
    target = np.where(cells[target] == "#", state, target)
    reward = np.full(len(cells), step, np.float64)
    for cell, amount in pays.items():
        reward[cells == cell] = amount
    ends = (cells == "G") | (cells == "H")
    chances = [1 / 3] * 3 if slip == 2 / 3 else [1 - slip, slip / 2, slip / 2]  # 1 - 2/3 is not quite 1/3
    moves = outcomes(state, np.arange(4)[:, None], target, chances, reward[target], done=ends[target])

    falls, starts = cells[moves.next_state] == "C", np.flatnonzero(cells == "S")
    at_most(int(falls.sum()) * len(starts), MAX_OUTCOMES, "ways from a cliff back to a start")
    s, a, _, p, r, *_ = (values[falls, None] for values in moves)
    return joined(moves.take(~falls), outcomes(s, a, starts, p / len(starts), r))


def _grid(env: MdpEnv, rows: Rows, moves: Outcomes) -> Mdp:
    cells = cells_of(rows)
    return assemble(env, moves, range(len(cells)), ACTIONS, cells == "S", rows)


class Gridworld(MdpEnv):
    """A robot that moves sideways with probability `slip`, on the default map or on your `map`, or the one at `path`.

    In a map S is a start, # a wall and . free. G (a goal) and H (a hole) end the episode, and C (a cliff) leads back to
    the start. Each of those three pays its own reward in place of `step_reward`.
    """

    kind = "gridworld"

    gamma: Probability = 0.9
    map: StrictStr | None = None
    path: File | None = None
    slip: Probability = 0.2
    goal_reward: Reward = 10.0
    step_reward: Reward = -1.0
    hole_reward: Reward = -10.0
    cliff_reward: Reward = -100.0

    def check(self) -> None:
        self.one_of("map", "path", required=False)

    def inlined(self) -> dict[str, object]:
        return {"map": "\n".join(self._rows()), "path": None}

    def build(self) -> Mdp:
        rows, pays = self._rows(), {"G": self.goal_reward, "H": self.hole_reward, "C": self.cliff_reward}
        return _grid(self, rows, _moves(rows, self.step_reward, pays, self.slip))

    def _rows(self) -> Rows:
        path = self.path
        with blaming(path or "map"):
            if path:
                return self.read_once(lambda: parse_map(as_utf8(read_bytes(path)).decode()), path)
            return _ROBOT if self.map is None else parse_map(self.map)


class FrozenLake(MdpEnv):
    """Gymnasium's frozen lake: 1 for the goal, and on slippery ice only a third of moves go as meant."""

    kind = "frozen_lake"

    size: Literal[4, 8] = 4
    slippery: StrictBool = True

    def implied(self) -> dict[str, object]:
        return {"limit": 25 * self.size} if self.limit is None else {}

    def build(self) -> Mdp:
        rows = _LAKES[self.size]
        return _grid(self, rows, _moves(rows, 0, {"G": 1}, 2 / 3 * self.slippery))


class CliffWalking(MdpEnv):
    """Sutton and Barto's Example 6.6: -1 a step, and -100 and back to the start for a fall."""

    kind = "cliff_walking"

    gamma: Probability = 1.0
    slippery: StrictBool = False

    def build(self) -> Mdp:
        rows = (*["." * 12] * 3, "S" + "C" * 10 + "G")
        return _grid(self, rows, _moves(rows, -1, {"C": -100}, 2 / 3 * self.slippery))


class WindyGridworld(MdpEnv):
    """Sutton and Barto's Example 6.5: -1 a step, in a wind that blows upwards in the middle columns."""

    kind = "windy_gridworld"

    gamma: Probability = 1.0

    def build(self) -> Mdp:
        rows = (*["." * 10] * 3, "S......G..", *["." * 10] * 3)
        return _grid(self, rows, _moves(rows, -1, {}, wind=(0, 0, 0, 1, 1, 1, 2, 2, 1, 0)))


class DynaMaze(MdpEnv):
    """Sutton and Barto's Example 8.1: a maze that pays 1 at the goal and nothing else."""

    kind = "dyna_maze"

    gamma: Probability = 0.95

    def build(self) -> Mdp:
        rows = (".......#G", "..#....#.", "S.#....#.", "..#......", ".....#...", ".........")
        return _grid(self, rows, _moves(rows, 0, {"G": 1}))


class NoisyGrid(MdpEnv):
    """Van Hasselt's 3 × 3 grid (2010): each move pays -12 or +10, and any action in the goal pays 5 and ends."""

    kind = "noisy_grid"

    gamma: Probability = 0.95

    def build(self) -> Mdp:
        goal = 2
        moves = _moves(("...", "...", "S.."), 0, {})
        s, a, target, p, *_ = (values[moves.state != goal, None] for values in moves)
        noisy, leaving = outcomes(s, a, target, p / 2, [-12, 10]), outcomes(goal, range(4), goal, reward=5, done=True)
        return _grid(self, ("..G", "...", "S.."), joined(noisy, leaving))
