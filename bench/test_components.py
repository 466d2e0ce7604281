"""Sweeps over problems beside the same steps on one problem, and users' components beside built-in ones."""

import pytest

from bench.cases import GREEDY, TESTBED, Q
from bench.test_throughput import simulate
from fastrl import Metric, Study, envs
from fastrl.agents import Probability, Variable
from fastrl.lanes import clip, where

COMMITTING = {"kind": "explore_then_commit"}
# The env and the agent, what they sweep, and the trials and steps of each setting.
SWEEPS = {
    "700_sds": (TESTBED, GREEDY, {"sd": {"linspace": [0.5, 2, 700]}}, {}, 48, 2000),
    "300_garnets": ({"kind": "garnet"}, Q, {"instance": range(300)}, {}, 8, 20_000),
    "400_robots": (
        {"kind": "gridworld"},
        Q,
        {"gamma": {"linspace": [0.8, 0.99, 20]}, "slip": {"linspace": [0, 0.38, 20]}},
        {},
        30,
        5000,
    ),
    "100_ms": (TESTBED, COMMITTING, {}, {"m": range(1, 101)}, 200, 1000),
}


@pytest.mark.parametrize("contender", ["fastrl", "one problem"])
@pytest.mark.parametrize("name", SWEEPS)
def test_sweep(timed, name, contender):
    """Making the study is timed too, since that builds and solves its problems."""
    env, agent, env_axes, agent_axes, trials, steps = SWEEPS[name]
    keys = {"env": env | env_axes, "agent": agent | agent_axes, "trials": trials, "steps": steps}
    lanes = len(Study.from_dict(keys).settings) * trials
    if contender != "fastrl":
        keys |= {"env": env, "agent": agent, "trials": lanes}
    floor = None if contender == "fastrl" else 0.5
    timed(name, contender, lambda: simulate(Study.from_dict(keys)), steps=lanes * steps, floor=floor, rounds=15)


class Robot(envs.Simulator):
    """The default gridworld."""

    gamma: Probability = 0.9
    slip: Probability = 0.2

    row, column = Variable(int), Variable(int)

    def sizes(self):
        return 25, 4

    def inputs(self):
        return self.values() | {"is_wall": [cell == "#" for cell in "".join(envs.Gridworld().model.grid)]}

    @staticmethod
    def reset(me):
        me.row = me.column = 0
        return 0

    @staticmethod
    def step(me, a):
        u = me.random.uniform()
        heading = where(u < me.slip, (a & 2 ^ 2) + (u < me.slip / 2), a)  # up, down, left, right
        stride = 2 * (heading & 1) - 1
        row = clip(me.row + where(heading < 2, stride, 0), 0, 4)
        column = clip(me.column + where(heading < 2, 0, stride), 0, 4)
        is_blocked = me.is_wall[5 * row + column]
        me.row, me.column = where(is_blocked, me.row, row), where(is_blocked, me.column, column)
        s2 = 5 * me.row + me.column
        return s2, where(s2 == 24, 10, -1), s2 == 24


class Losses(Metric):
    better = "lower"
    count = Variable(int)

    @staticmethod
    def step(me, s, a, r, s2, done):
        me.count += r < 0

    @staticmethod
    def value(me):
        return me.count


ROBOT = {"env": {"kind": "gridworld"}, "agent": Q}
# The study, what the user's version changes, and its floor.
OWN = {
    "own_robot": (ROBOT | {"steps": 5000, "trials": 8192}, {"env": Robot()}, 1),
    "own_robot_long": (ROBOT | {"steps": 50_000, "trials": 1024}, {"env": Robot()}, 1),
    "own_counter": (ROBOT | {"steps": 50_000, "trials": 1024}, {"record": Losses}, 0.95),
    "own_counter_bandit": (
        {"env": TESTBED, "agent": GREEDY, "steps": 1000, "trials": 131_072},
        {"record": Losses},
        0.95,
    ),
}


@pytest.mark.parametrize("contender", ["fastrl", "built-in"])
@pytest.mark.parametrize("name", OWN)
def test_own(timed, name, contender):
    keys, own, floor = OWN[name]
    study, floor = (Study.from_dict(keys | own), None) if contender == "fastrl" else (Study.from_dict(keys), floor)
    timed(name, contender, lambda: simulate(study), steps=keys["steps"] * keys["trials"], floor=floor, rounds=15)
