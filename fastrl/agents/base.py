"""What an agent is: a component with sweepable parameters, which acts and learns."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar, Protocol

from fastrl.envs.bandits.linear import LinearArms
from fastrl.envs.models import Arms, Model, WithStates
from fastrl.envs.observations import FEATURES, NOTHING, STATE, Observation
from fastrl.errors import StudyError
from fastrl.lanes import Lanes, Row, Value
from fastrl.lanes.components import Component, Hooks, check_functions, compiled, holds_for, unverified
from fastrl.lanes.layout import Alias, Field
from fastrl.lanes.memory import Entries, Input, Link, Random, Rows
from fastrl.schema import Formulaic


class Agent[M: Model](Formulaic, Component, verified=True):
    # What it can act on. Its functions take the arguments of the first.
    observes: ClassVar[tuple[Observation, ...]] = (STATE, NOTHING, FEATURES)
    # The table whose entries an α's `n` counts.
    entries: ClassVar[tuple[str | int, ...]] = ("states", "actions")
    # Whether a step changes the values of its own state only, which spares the metrics a look at the others.
    learns_locally: ClassVar[bool] = False
    # Whole-number parameters that count steps back. Kernels get at most the run's length, so no table outgrows it.
    lookbacks: ClassVar[tuple[str, ...]] = ()
    # Memory that `act` sets for `learn`. Where a reward comes late, `learn` sees this as it was at the reward's pull.
    per_pull: ClassVar[tuple[str, ...]] = ()
    # The most lanes worth running together.
    widest: ClassVar[int] = 64
    # Code that is not verified runs in float64, unless its class says that float32's range and digits will do.
    allows_float32: ClassVar[bool] = False

    states, actions = Link[int]("env", "states"), Link[int]("env", "actions")
    horizon, episode = Link[int]("horizon"), Link[Lanes]("episode")
    random = Random()

    _role = "agent"
    _ragged, _choices = Input[bool](), Link[Entries]("env", "choices")
    # On a bandit: whether rewards come late, and whether it has a copy for each segment, so that `t` differs by lane.
    _is_delayed = _has_copies = False
    _greedy_in = ""  # the table whose `argmax` each step takes, if it changes only as the agent learns
    _observation = Input[tuple[tuple[str, ...], tuple[str, ...]]]()  # the arguments of `act` and of `learn`
    _declares_per_pull = Input[bool]()
    _runs_alone = False  # whether its functions are called for one lane at a time

    def inputs(self, model: M) -> dict[str, object]:
        """What `me` holds besides memory: the parameters, unless a subclass derives others from them or the model."""
        return self.values()

    def variant(self, model: Model) -> type[Agent]:
        """The class whose memory and functions this point runs with."""
        return type(self)

    def ceiling(self, model: M) -> float:
        """The error in a value beyond which a trial counts as diverged."""
        return math.inf

    def step_cost(self, model: M) -> int:
        """Roughly how many plain steps one of its steps costs. It only sizes the tasks."""
        return 1 + model.actions // 16

    def suit(self, model: M) -> None:
        """Raise `StudyError` if this point cannot run on that model."""
        self.inputs(model)

    def runnable(self) -> None:
        """Raise `StudyError` if the class lacks what a kernel needs."""
        check_functions(type(self), {"act": "the action"})

    @compiled
    def start(me) -> None:
        """Prepare a trial. All memory is zero beforehand."""

    @compiled
    def action_count(me, s: Value) -> Lanes | int:
        if me._ragged:
            return me._choices[s]
        return me.actions

    def _learns_locally(self) -> bool:
        return self.learns_locally and holds_for(type(self), "learns_locally")

    @classmethod
    def _hooks(cls) -> Hooks:
        seen = cls.observes[0]
        return {"start": (), "act": seen.for_acting, "learn": seen.for_learning} | dict.fromkeys(
            ("estimates", "preferences"), seen.for_acting
        )

    @classmethod
    def _complete(cls, entries: dict[str, object]) -> None:
        for name, entry in entries.items():
            if entries["_ragged"] and isinstance(entry, Field) and entry.dims[-2:] == ("states", "actions"):
                entries[name] = replace(entry, lengths="_choices")
        dims = ("states", "actions") if cls.observes[0].for_acting else ("actions",)
        if "q" in entries and "estimates" not in entries:
            if getattr(entries["q"], "dims", ()) != dims:
                written = ", ".join(f'"{name}"' for name in dims)
                raise StudyError(
                    f"the metrics read {cls.__name__}.q as a Table({written}); rename it, or define estimates"
                )
            entries["estimates"] = _row_of_q if len(dims) == 2 else _whole_q
        if "estimates" in entries:
            entries.setdefault("preferences", entries["estimates"])
        entries.setdefault("env", Alias(("declared_env",)))
        entries["_declares_per_pull"] = any("per_pull" in vars(base) for base in unverified(cls))
        entries["_observation"] = cls.observes[0].for_acting, cls.observes[0].for_learning


class BanditAgent(Agent[Arms], verified=True):
    """Define `act(me)`, `learn(me, a, r)` and perhaps `start(me)`. Metrics read `estimates(me)`, or the table `q`."""

    observes = (NOTHING,)
    entries = ("actions",)


class LinearAgent(Agent[LinearArms], verified=True):
    """For `linear_bandit`, with a `BanditAgent`'s functions.

    In `act`, `me.x[a]` is arm a's row of `me.features` numbers. In `learn`, `me.pulled` is the row that earned r.
    """

    observes = (FEATURES,)
    entries = ("actions",)

    features, x, pulled = Link[int]("env", "features"), Link[Rows]("env", "x"), Link[Entries]("env", "pulled")


class MdpAgent(Agent[WithStates], verified=True):
    """Define `act(me, s)`, `learn(me, s, a, r, s2, done)` and perhaps `start(me)` and `estimates(me, s)`."""

    observes = (STATE,)

    gamma = Input[Lanes]()
    episode_ends = Link[Lanes]("env", "episode_ends")

    if TYPE_CHECKING:

        def estimates(me, s: Lanes) -> Row:
            """By default `me.q[s]`."""


class _WithQ(Protocol):
    q: Rows


def _whole_q(me: _WithQ) -> Row:
    return me.q


def _row_of_q(me: _WithQ, s: Lanes) -> Row:
    return me.q[s]
