"""Hard problems as code, where no table says how bad a trial could be."""

from fastrl import Metric, envs
from fastrl.agents import Probability, Table, Variable
from fastrl.lanes import where


class TwoArms(envs.BanditSimulator):
    def sizes(self):
        return 2

    @staticmethod
    def step(me, a):
        return a + me.random.normal()


class TwoKnownArms(TwoArms):
    means = Table("actions")

    @staticmethod
    def start(me):
        me.means[1] = 1


class Scare(envs.Simulator):
    """One bad first try of the better action puts a greedy agent off it for good."""

    def sizes(self):
        return 1, 2

    @staticmethod
    def reset(me):
        return 0

    @staticmethod
    def step(me, a):
        return 0, where(a == 0, 0.8, where(me.random.uniform() < 0.002, -20, 1)), True


class Pit(envs.Simulator):
    """Trying the second action can end in a pit that has no way out."""

    chance: Probability = 0.0001

    has_fallen = Variable(bool)

    def sizes(self):
        return 2, 2

    @staticmethod
    def reset(me):
        return 0

    @staticmethod
    def step(me, a):
        me.has_fallen |= (a == 1) & (me.random.uniform() < me.chance)
        return me.has_fallen, where(me.has_fallen, -1, 1 + 0.01 * a), False


class BoundedPit(Pit):
    reward_range = (-1, 1.01)


class WrongShare(Metric):
    """Of the pulls, those of the first arm."""

    better = "lower"
    count = Variable()

    @staticmethod
    def step(me, s, a, r, s2, done):
        me.count += a == 0

    @staticmethod
    def value(me):
        return me.count / me.t


class BoundedWrongShare(WrongShare):
    bounds = (0, 1)
