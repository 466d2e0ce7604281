"""What all environments share: a spec that builds its model once, and can write itself down."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, ClassVar, NamedTuple, Self, cast

from pydantic import AfterValidator

from fastrl.envs.interfaces import Interface
from fastrl.envs.limits import MAX_REWARD
from fastrl.envs.mdps.dynamics import table_dynamics
from fastrl.envs.models import Arms, Model, is_solved
from fastrl.envs.observations import NOTHING, STATE, Observation
from fastrl.errors import StudyError
from fastrl.forking import refuse_if_forked
from fastrl.lanes.parts import Part
from fastrl.schema import Bounds, FilePath, Probability, Spec, Whole, axes_of
from fastrl.schema.plain import plain
from fastrl.solver import solve, solve_together
from fastrl.solver.mdp import Mdp, Solution

Reward = Annotated[float, Bounds(-MAX_REWARD, MAX_REWARD)]
Spread = Annotated[float, Bounds(0, MAX_REWARD)]
File = Annotated[Path, FilePath, AfterValidator(lambda path: path.expanduser())]
Limit = Annotated[Whole | None, AfterValidator(lambda steps: steps or 0)]  # TOML has no null, so 0 says "none"


class _Sweep(NamedTuple):
    """What the points of one sweep share."""

    sources: list[tuple[tuple[object, ...], object]]  # each with what was read from it
    models: dict[tuple[int, ...], tuple[object, Mdp]]


class Env(Spec):
    """An environment. A subclass has parameters, and gives its `model` to Python and its `dynamics` to the loop."""

    observation: ClassVar[Observation] = NOTHING

    _sweep: _Sweep  # on a point

    def build(self) -> Model:
        """This point's model."""
        raise NotImplementedError

    def dynamics(self) -> Part:
        """A `Dynamics` with this point's inputs."""
        raise NotImplementedError

    @classmethod
    def prepare(cls, points: Sequence[Env]) -> None:
        """Called before their `dynamics` are asked for, in case those are made sooner together."""

    def runnable(self) -> None:
        """Raise `StudyError` if its code lacks what a kernel needs."""

    def interface(self) -> Interface | None:
        """None if the real env's observations and actions are just the model's labels."""
        return None

    def implied(self) -> dict[str, object]:
        """The values of this point's parameters whose defaults depend on the others."""
        return {}

    def inlined(self) -> dict[str, object]:
        """What `frozen` writes in place of this point's files and objects. None drops a key."""
        return {}

    def points(self) -> Iterator[Self]:
        sweep = self.__dict__.get("_sweep") or _Sweep([], {})  # so each new study reads its files afresh
        for point in super().points():
            point.__dict__.update(_sweep=sweep, _is_point=True)
            point.__dict__.update(point.implied())
            yield point

    @cached_property
    def model(self) -> Model:
        return self._point.build()

    @cached_property
    def solution(self) -> Solution:
        if isinstance(self.model, Arms) and is_solved(self.model):
            raise StudyError(f"{self.name} is a bandit, whose solution is each trial's means; use fastrl.solve")
        if not isinstance(self.model, Mdp):
            raise StudyError(f"{self.name} is a simulator, so it has no exact solution")
        return solve(self.model)

    def frozen(self) -> dict[str, object]:
        """A JSON-able dict that gives this very model, with no file or object, whatever defaults later become."""
        point = self._point
        written = {"kind": self.kind, "label": self.label} | point.values() | point.inlined()
        return {key: plain(v) if isinstance(v, tuple | Spec) else v for key, v in written.items() if v is not None}

    def read_once[T](self, read: Callable[[], T], *sources: object) -> T:
        """Read a source once for all the points of a sweep, so that they see the same data even if it changes."""
        for known, content in reversed(self._sweep.sources):
            if all(map(operator.is_, known, sources, strict=False)):
                return cast(T, content)
        refuse_if_forked()
        self._sweep.sources.append((sources, content := read()))
        return cast(T, content)

    def one_of(self, *names: str, required: bool = True) -> None:
        """Refuse two of these parameters at once, and none of them if one is required."""
        found = [name for name in names if getattr(self, name) is not None]
        if len(found) > 1:
            raise StudyError(f"{self.kind} has both {found[0]} and {found[1]}; remove one")
        if required and not found:
            raise StudyError(f"{self.kind} needs {' or '.join(names)}")

    @property
    def _point(self) -> Self:
        return self if "_is_point" in vars(self) else self._only_point

    @cached_property
    def _only_point(self) -> Self:
        for name in axes_of(self):
            raise StudyError(f"{self.name} sweeps {name}, so it is several problems; give {name} one value")
        return next(self.points())


class MdpEnv(Env):
    """An environment with states. Reaching `limit` steps restarts the episode, but only `done` ends its value."""

    observation = STATE

    gamma: Probability = 0.99
    limit: Limit = None

    @cached_property
    def model(self) -> Model:
        """Points of a sweep that differ only in `gamma` share their tables."""
        point = self._point
        key = tuple([id(value) for name, value in point.values().items() if name != "gamma"])
        if (known := point._sweep.models.get(key)) is not None:
            return replace(known[1], gamma=point.gamma)
        if isinstance(model := point.build(), Mdp):
            point._sweep.models[key] = point.values(), model  # with the values, so that no id is used again
        return model

    def dynamics(self) -> Part:
        if "_tables" not in vars(self):
            self.prepare([self])
        return vars(self)["_tables"]

    @classmethod
    def prepare(cls, points: Sequence[Env]) -> None:
        points = [point for point in points if "_tables" not in vars(point) and isinstance(point.model, Mdp)]
        parts = table_dynamics([cast(Mdp, point.model) for point in points], [point.solution for point in points])
        for point, tables in zip(points, parts, strict=True):
            vars(point)["_tables"] = tables


def solve_small_mdps(points: Sequence[Env]) -> None:
    """Many are solved far sooner together than each would be when it is first asked."""
    solutions = solve_together(point.model for point in points if isinstance(point.model, Mdp))
    for point in points:
        if isinstance(point.model, Mdp) and point.model in solutions:
            vars(point)["solution"] = solutions[point.model]
