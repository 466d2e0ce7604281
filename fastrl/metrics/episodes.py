"""Means over the episodes that have ended."""

from fastrl.lanes import Lanes, where
from fastrl.lanes.components import compiled
from fastrl.lanes.memory import Link, Variable
from fastrl.metrics.averages import Average
from fastrl.metrics.base import Scope
from fastrl.metrics.steps import Sum


class PerEpisode(Average, verified=True):
    per_episode = True

    episode_start = Link[Lanes]("episode_start")  # the steps taken before the episode under way


class EpisodeReturn(PerEpisode, verified=True):
    better = "higher"

    rewards, in_ended_episodes = Link[Sum]("Reward", "rewards"), Variable()

    @compiled
    def step(me, s: Lanes, a: Lanes, r: Lanes, s2: Lanes, done: Lanes) -> None:
        me.in_ended_episodes = where(me.episode_ends, me.rewards.total(), me.in_ended_episodes)

    @compiled
    def total(me) -> Lanes:
        return me.in_ended_episodes


class EpisodeSteps(PerEpisode, verified=True):
    better = "lower"

    @compiled
    def total(me) -> Lanes:
        return me.episode_start


class StartOptimal(PerEpisode, verified=True):
    better = "higher"

    gap = Link[Lanes]("env", "gap")
    good_starts, in_ended_episodes = Variable(int), Variable(int)

    def applies(self, scope: Scope) -> bool:
        return scope.has_states and scope.is_solved

    @compiled
    def step(me, s: Lanes, a: Lanes, r: Lanes, s2: Lanes, done: Lanes) -> None:
        me.good_starts += (me.episode_start == me.t - 1) & (me.gap == 0)
        me.in_ended_episodes = where(me.episode_ends, me.good_starts, me.in_ended_episodes)

    @compiled
    def total(me) -> Lanes:
        return me.in_ended_episodes
