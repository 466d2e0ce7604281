"""Any Gymnasium environment with discrete actions."""

from collections.abc import Callable
from contextlib import closing
from functools import cached_property
from typing import cast

from pydantic import StrictBool, StrictStr

from fastrl.envs.base import MdpEnv
from fastrl.envs.control.bins import BinBounds, Bins
from fastrl.envs.gym.making import Maker, is_instance, maker, pickled, time_limit
from fastrl.envs.gym.player import Rules
from fastrl.envs.gym.rehearsal import check_repeatable, rehearse
from fastrl.envs.gym.spaces import actions_of, numbering_of
from fastrl.envs.gym.stepped import Recipe, RewardRange, Stepped
from fastrl.envs.gym.table import Imported, import_table
from fastrl.envs.interfaces import Interface
from fastrl.envs.io.files import blaming
from fastrl.envs.mdps.table import Table
from fastrl.envs.models import Model
from fastrl.errors import StudyError
from fastrl.lanes.parts import Part
from fastrl.schema import brief
from fastrl.schema.plain import is_plain, plain
from fastrl.solver.mdp import Solution


class Gymnasium(MdpEnv):
    """A Gymnasium environment, given by its `id` and `options`, or as `env`: an object, or a function that makes one.

    One whose table `P` tells the whole truth is compiled and solved exactly. Any other is stepped in Python, with an
    instance for each trial. `stepped` insists on either. Real-valued observations need `bins`, and `bounds` if their
    limits are infinite. With `action_mask`, an agent takes only the actions that `info` allows.
    """

    kind = "gymnasium"

    id: StrictStr | None = None
    options: dict[str, object] | None = None
    env: object = None
    bins: Bins = None
    bounds: BinBounds = None
    action_mask: StrictBool | None = None
    stepped: StrictBool | None = None
    reward_range: RewardRange = None

    def __init__(self, env: object = None, /, **given: object) -> None:
        given |= {} if env is None else {"id" if isinstance(env, str) else "env": env}
        super().__init__(**given)

    def check(self) -> None:
        self.one_of("id", "env")
        self.one_of("options", "env", required=False)
        if self.reward_range and not self.reward_range[0] < self.reward_range[1]:
            raise StudyError(f"reward_range must be [least, greatest], not {brief(list(self.reward_range))}")

    def implied(self) -> dict[str, object]:
        if isinstance(found := self._table_or_why_not, Imported):
            return {"limit": found.limit} if self.limit is None else {}
        if self.stepped is False:
            raise StudyError(f"{self._source()}: {found}")
        return {"limit": self._recipe.rules.limit}

    def inlined(self) -> dict[str, object]:
        return dict.fromkeys(self.parameters()) | self._plain.frozen()

    def interface(self) -> Interface | None:
        return self._plain.interface()

    def build(self) -> Model:
        with blaming(self._source()):
            return self._plain._point.build()

    def dynamics(self) -> Part:
        return super().dynamics() if isinstance(self._plain, Table) else self._stepping

    @cached_property
    def solution(self) -> Solution:
        if isinstance(found := self._point._table_or_why_not, str):
            raise StudyError(f"{self._source()} is stepped in Python, so it has no exact solution: {found}")
        return super().solution

    @cached_property
    def _stepping(self) -> Part:
        assert isinstance(self._plain, Stepped)
        return self._plain.running(self._point._recipe)

    @cached_property
    def _plain(self) -> Table | Stepped:
        """The same problem with no code in it."""
        point = self._point
        common = {"gamma": point.gamma, "limit": point.limit, "label": self.name}
        if isinstance(found := point._table_or_why_not, Imported):
            return Table(rows=found.rows, start=found.start, **common)
        rules, rehearsal = point._recipe
        # An id with a colon names a module, which a stored run must not import.
        can_be_made = point.id and ":" not in point.id and is_plain(options := plain(point.options))
        return Stepped(
            **{"id": point.id, "options": options} if can_be_made else {},
            observations=rules.numbering.written(),
            actions=rules.actions,
            action_mask=rules.has_masks,
            reward_range=point.reward_range,
            behaviour=rehearsal.behaviour,
            **common,
        )

    @cached_property
    def _table_or_why_not(self) -> Imported | str:
        for name in ("stepped", "action_mask", "bins", "bounds"):
            if getattr(self, name):
                return f"it is given {name}"
        found = self._once(self._import, "table")
        if isinstance(found, Imported) and found.odd_truncations and self.limit is None:
            return (
                "it truncates episodes itself, and not always after the same number of steps (as after "
                f"{brief(list(found.odd_truncations))}), which a table cannot say. A `limit` would take its place"
            )
        return found

    def _import(self) -> Imported | str:
        make = cast(Maker, lambda: self.env) if is_instance(self.env) else self._maker()
        try:
            return import_table(make)
        except StudyError as reason:
            return str(reason)

    @cached_property
    def _recipe(self) -> Recipe:
        return self._once(self._rehearsed, "recipe", self.bins, self.bounds, self.action_mask, self.limit)

    def _rehearsed(self) -> Recipe:
        pickled(make := self._maker())
        with closing(make()) as env:
            actions, numbering = (
                actions_of(env.action_space),
                numbering_of(env.observation_space, self.bins, self.bounds),
            )
            limit = time_limit(env) if self.limit is None else self.limit
        rules = Rules(make, numbering, actions, bool(self.action_mask), limit)
        check_repeatable(rules, rehearsal := rehearse(rules))
        return Recipe(rules, rehearsal)

    def _maker(self) -> Maker:
        return self.read_once(lambda: maker(self.id, self.options, self.env), "maker", self.id, self.options, self.env)

    def _once[T](self, read: Callable[[], T], purpose: str, *sources: object) -> T:
        with blaming(self._source()):
            return self.read_once(read, purpose, self.id, self.options, self.env, *sources)

    def _source(self) -> str:
        if is_instance(self.env):
            return type(self.env.unwrapped).__name__
        return self.id or getattr(self.env, "__name__", self.name).replace("<lambda>", self.name)
