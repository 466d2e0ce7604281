"""Bandits whose arms pay differently in each segment. Below, a *cell* is one arm in one segment."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import StrictBool

from fastrl.arrays import Floats, Integers, Label
from fastrl.envs.bandits.bandit import Bandit, DegreesOfFreedom, DrawnBandit
from fastrl.envs.bandits.dynamics import BanditDynamics, KnownMeans, drawn_rewards
from fastrl.envs.base import Reward, Spread
from fastrl.envs.limits import MAX_ARMS, at_most
from fastrl.envs.mdps.outcomes import SUM_TOLERANCE
from fastrl.envs.models import Arms
from fastrl.errors import StudyError
from fastrl.lanes import Lanes, Value, maximum, where
from fastrl.lanes.components import compiled
from fastrl.lanes.frames import as_lanes
from fastrl.lanes.memory import Entries, Input, Link, Table, Variable
from fastrl.lanes.parts import Part, part, row_size
from fastrl.schema import Bounds, Nested

_SCANNED_UP_TO = 32  # segments. Among more, bisection finds a step's sooner.


@dataclass(frozen=True, eq=False, kw_only=True)
class SegmentedArms(Arms):
    """Its `means`, `sds` and `observations` have an entry for each cell, segment by segment."""

    segments: tuple[Label, ...]
    shares: Floats
    pooled: bool

    @classmethod
    def of(
        cls, cells: Arms, segments: Sequence[Label], arms: Sequence[Label], shares: Floats, pooled: bool
    ) -> SegmentedArms:
        return _relabelled(cls, cells, arms, segments=tuple(segments), shares=shares / shares.sum(), pooled=pooled)

    @property
    def cells(self) -> Arms:
        """A plain bandit with an arm for each cell."""
        return _relabelled(Arms, self, range(self.states * self.actions))

    @property
    def states(self) -> int:  # type: ignore[override]
        return len(self.segments)

    @property
    def state_labels(self) -> tuple[Label, ...]:  # type: ignore[override]
        return self.segments

    @cached_property
    def choices(self) -> Integers:
        return np.full(self.states, self.actions)


def _relabelled[A](make: Callable[..., A], arms: Arms, labels: Sequence[Label], **more: object) -> A:
    return make(**{field.name: getattr(arms, field.name) for field in fields(Arms)} | {"labels": tuple(labels)} | more)


def by_segment(arms: Arms, values: Floats) -> tuple[Floats, Floats]:
    """Of any bandit: each segment's share, and these values of its cells as [segment, arm]."""
    return arms.shares if isinstance(arms, SegmentedArms) else np.ones(1), values.reshape(arms.states, -1)


class SegmentedBandit(DrawnBandit):
    """Each step draws a segment by its share. The agent has a copy for each segment, or if `pooled` one for all."""

    kind = "segmented_bandit"

    means: Annotated[tuple[tuple[Reward, ...], ...], Nested(2)]
    shares: Annotated[tuple[Annotated[float, Bounds(0, 1, above=True)], ...] | None, Nested(1)] = None
    sd: Spread | None = None
    df: DegreesOfFreedom | None = None
    pooled: StrictBool = False

    def check(self) -> None:
        lengths = [len(row) for row in self.means]
        if len(set(lengths)) != 1 or not lengths[0]:
            raise StudyError(f"means needs a row for each segment, with a mean for each arm; its rows have {lengths}")
        at_most(sum(lengths), MAX_ARMS, "segments × arms")
        if self.shares is not None and len(self.shares) != len(lengths):
            raise StudyError(f"shares has {len(self.shares)} values, but means has {len(lengths)} segments")
        if self.shares and abs(sum(self.shares) - 1) > SUM_TOLERANCE:
            raise StudyError(f"shares must sum to 1, not to {sum(self.shares):.7g}")

    def build(self) -> SegmentedArms:
        means, shares = np.array(self.means), np.array(self.shares or [1.0] * len(self.means))
        noise = {name: value for name in ("sd", "df") if (value := getattr(self, name)) is not None}
        cells = Bandit(rewards=self.rewards, means=means.ravel().tolist(), **noise).model
        assert isinstance(cells, Arms)
        return SegmentedArms.of(cells, range(means.shape[0]), range(means.shape[1]), shares, self.pooled)

    def dynamics(self) -> Part:
        assert isinstance(self.model, SegmentedArms)
        return in_segments(self.model, drawn_rewards(self.model.cells))


class Segments(BanditDynamics[Lanes | None], verified=True):
    has_segments = True

    cells, shares = Input[KnownMeans[Lanes | None]](), Input[Entries]()
    bests, running_shares, total_share = Table("states"), Table("states"), Variable()
    bisects = Input[bool]()
    # A reward distribution looks for these in the env.
    equal_sds, df = Link[bool]("env", "cells", "equal_sds"), Link[Lanes]("env", "cells", "df")

    @compiled
    def start(me) -> None:
        me.cells.start()
        me.total_share = me.shares.sum()
        for s in range(me.states):
            me.running_shares[s] = me.shares[s] + me.running_shares[max(s - 1, 0)]
            best = me.true_value(s, 0)
            for a in range(1, me.actions):
                best = maximum(me.true_value(s, a), best)
            me.bests[s] = best

    @compiled
    def observe(me) -> tuple[Lanes, Lanes | None]:
        level = me.random.uniform() * me.total_share
        s = me.bisect(level) if me.bisects else (me.running_shares <= level).sum()
        return where(level < me.running_shares[me.states - 1], s, 0), me.cells.observe()[1]

    @compiled
    def bisect(me, level: Lanes) -> Lanes:
        """The first segment whose running share exceeds the level."""
        s, span = as_lanes(me, 0, "int32"), me.states
        while span > 1:
            half = span >> 1
            s, span = where(me.running_shares[s + half - 1] <= level, s + half, s), span - half
        return s

    @compiled
    def respond(me, s: Value, a: Lanes, noise: Lanes | None) -> tuple[Lanes, Value, bool]:
        me.gap = me.bests[s] - me.true_value(s, a)
        return me.cells.respond(0, s * me.actions + a, noise)[0], s, False

    @compiled
    def true_value(me, s: Value, a: Value) -> Lanes:
        return me.cells.means[s * me.actions + a]

    @compiled
    def best_value(me, s: int) -> Lanes:
        return me.bests[s]


def in_segments(arms: SegmentedArms, cells: Part) -> Part:
    sizes = {"states": row_size(arms.states), "actions": row_size(arms.actions)}
    return part(Segments, sizes | {"shares": arms.shares, "cells": cells, "bisects": arms.states > _SCANNED_UP_TO})
