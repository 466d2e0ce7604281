"""What all environments share: a spec that builds its model once, and can write itself down."""

import operator
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, TypeVar

from pydantic import AfterValidator

from fastrl.envs.limits import MAX_REWARD
from fastrl.envs.mdps.dynamics import table_dynamics
from fastrl.envs.models import Arms, Model, is_solved
from fastrl.envs.observations import NOTHING, STATE, Observation
from fastrl.errors import StudyError
from fastrl.forking import refuse_if_forked
from fastrl.lanes.parts import Part
from fastrl.schema import Bounds, FilePath, Probability, Spec, Whole, axes_of
from fastrl.schema.plain import plain
from fastrl.solver import solve
from fastrl.solver.mdp import Mdp, Solution

T = TypeVar("T")

Reward = Annotated[float, Bounds(-MAX_REWARD, MAX_REWARD)]
Spread = Annotated[float, Bounds(0, MAX_REWARD)]
File = Annotated[Path, FilePath, AfterValidator(lambda path: path.expanduser())]
Limit = Annotated[Whole | None, AfterValidator(lambda steps: steps or 0)]  # TOML has no null, so 0 says "none"


class Env(Spec):
    """An environment. A subclass has parameters, and gives its `model` to Python and its `dynamics` to the loop."""

    observation: ClassVar[Observation] = NOTHING

    _loaded: list[tuple[Any, Any]]  # on a point: the sources that it and the rest of its sweep have read

    def build(self) -> Model:
        """This point's model."""
        raise NotImplementedError

    def dynamics(self) -> Part:
        """A `Dynamics` with this point's inputs."""
        raise NotImplementedError

    def runnable(self) -> None:
        """Raise `StudyError` if its code lacks what a kernel needs."""

    def implied(self) -> dict[str, Any]:
        """The values of this point's parameters whose defaults depend on the others."""
        return {}

    def inlined(self) -> dict[str, Any]:
        """What `frozen` writes in place of this point's files and objects. None drops a key."""
        return {}

    def points(self) -> Iterator[Self]:
        loaded = self.__dict__.get("_loaded", [])  # so each new study reads its files afresh
        for point in super().points():
            point.__dict__["_loaded"] = loaded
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

    def frozen(self) -> dict[str, Any]:
        """A JSON-able dict that gives this very model, with no file or object, whatever defaults later become."""
        point = self._point
        written = {"kind": self.kind, "label": self.label} | point.values() | point.inlined()
        return {key: plain(v) if isinstance(v, tuple | Spec) else v for key, v in written.items() if v is not None}

    def read_once(self, read: Callable[[], T], *sources: object) -> T:
        """Read a source once for all the points of a sweep, so that they see the same data even if it changes."""
        for known, content in reversed(self._loaded):
            if all(map(operator.is_, known, sources)):
                return content
        refuse_if_forked()
        self._loaded.append((sources, content := read()))
        return content

    def one_of(self, *names: str, required: bool = True) -> None:
        """Refuse two of these parameters at once, and none of them if one is required."""
        found = [name for name in names if getattr(self, name) is not None]
        if len(found) > 1:
            raise StudyError(f"{self.kind} has both {found[0]} and {found[1]}; remove one")
        if required and not found:
            raise StudyError(f"{self.kind} needs {' or '.join(names)}")

    @cached_property
    def _point(self) -> Self:
        for name in axes_of(self):
            raise StudyError(f"{self.name} sweeps {name}, so it is several problems; give {name} one value")
        return next(self.points())


class MdpEnv(Env):
    """An environment with states. Reaching `limit` steps restarts the episode, but only `done` ends its value."""

    observation = STATE

    gamma: Probability = 0.99
    limit: Limit = None

    def dynamics(self) -> Part:
        return self._tables

    @cached_property
    def _tables(self) -> Part:
        assert isinstance(self.model, Mdp)
        return table_dynamics(self.model, self.solution)
