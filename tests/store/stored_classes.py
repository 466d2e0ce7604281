"""The classes of the stored run `format_3`. Their code must not change; their comments may."""

from fastrl import Metric, envs
from fastrl.agents import Count, Positive, Variable
from fastrl.lanes import clip, where


class Ladder(envs.Simulator):
    reward_range = (0, 1)
    rungs: Count = 3

    rung = Variable(int)

    def sizes(self):
        return self.rungs + 1, 2

    @staticmethod
    def reset(me):
        me.rung = 0
        return 0

    @staticmethod
    def step(me, a):
        me.rung = clip(me.rung + where(me.random.uniform() < 0.8, 2 * a - 1, 0), 0, me.rungs)
        return me.rung, where(me.rung == me.rungs, 1.0, 0.0), me.rung == me.rungs


class Slope(envs.BanditSimulator):
    def sizes(self):
        return 3

    @staticmethod
    def step(me, a):
        return a + me.random.normal()


class TwoSided(envs.Rewards):
    stretch: Positive = 1

    @staticmethod
    def draw(me, mean, sd):
        return mean + where(me.random.uniform() < 0.5, sd, -sd) * me.stretch


class Pulls(Metric):
    better = "lower"
    bounds = (0, 40)
    action: Count = 1

    count = Variable()

    @staticmethod
    def step(me, s, a, r, s2, done):
        me.count += a == me.action

    @staticmethod
    def value(me):
        return me.count
