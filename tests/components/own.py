"""A user's envs, reward distribution and metrics."""

import numpy as np

from fastrl import Metric, envs
from fastrl.agents import Count, Number, Positive, Probability, Table, Variable
from fastrl.lanes import clip, exp, integer, log, maximum, minimum, sqrt, where


class Queue(envs.Simulator):
    room: Count = 10
    arrivals: Probability = 0.5

    waiting = Variable(dtype=int)

    def sizes(self):
        return self.room + 1, 2

    @staticmethod
    def reset(me):
        me.waiting = 0
        return me.waiting

    @staticmethod
    def step(me, a):
        served = me.random.uniform() < 0.3 + 0.5 * a
        me.waiting = minimum(maximum(me.waiting - served, 0) + (me.random.uniform() < me.arrivals), me.room)
        return me.waiting, -me.waiting - 2 * a, False


class Robot(envs.Simulator):
    """The default gridworld."""

    gamma: Probability = 0.9
    slip: Probability = 0.2

    row, column = Variable(int), Variable(int)

    def sizes(self):
        return 25, 4

    def inputs(self):
        return self.values() | {"is_wall": np.array([cell == "#" for cell in "S.....#.#....#..#......#G"])}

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


class Walk(envs.Simulator):
    """Starts anywhere, and keeps its own count of episodes and a table of visits."""

    length: Count = 5

    place, episodes = Variable(int), Variable(int)
    visits = Table("states", dtype=int)

    def sizes(self):
        return self.length + 1, 2

    @staticmethod
    def reset(me):
        me.episodes += 1
        me.visits = 0
        me.place = me.random.below(me.length)
        return me.place

    @staticmethod
    def step(me, a):
        me.place = clip(me.place + 2 * a - 1, 0, me.length)
        me.visits[me.place] += 1
        return me.place, -me.visits[me.place], me.place == me.length


class Adverts(envs.BanditSimulator):
    """Each showing tires an advert a little."""

    wear: Probability = 0.01

    appeal = Table("actions")

    def sizes(self):
        return 3

    @staticmethod
    def start(me):
        for a in range(me.actions):
            me.appeal[a] = me.random.uniform()

    @staticmethod
    def step(me, a):
        clicked = me.random.uniform() < me.appeal[a]
        me.appeal[a] *= 1 - me.wear
        return clicked

    @staticmethod
    def means(me):
        return me.appeal


class Opaque(envs.BanditSimulator):
    def sizes(self):
        return 3

    @staticmethod
    def step(me, a):
        return a + me.random.normal()


class Lognormal(envs.Rewards):
    skew: Positive = 0.5

    @staticmethod
    def draw(me, mean, sd):
        spread = sqrt(exp(me.skew**2) - 1)
        return mean + sd * (exp(me.skew * me.random.normal() - me.skew**2 / 2) - 1) / spread


class Overflows(Metric):
    better = "lower"
    level: Count = 10

    count = Variable()

    @staticmethod
    def step(me, s, a, r, s2, done):
        me.count += s2 >= me.level

    @staticmethod
    def value(me):
        return me.count


class Switches(Metric):
    """How often the action differs from the one before."""

    better = "lower"

    previous, count = Variable(int), Variable(int)

    @staticmethod
    def step(me, s, a, r, s2, done):
        me.count += integer((a != me.previous) & (me.t > 1))
        me.previous = a

    @staticmethod
    def value(me):
        return me.count


class LogOfBest(Metric):
    """Null where the agent's best estimate is not above `least`."""

    better = "higher"
    least: Number = 0

    @staticmethod
    def value(me):
        return log(me.agent.q.max() - me.least)
