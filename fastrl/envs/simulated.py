"""What the simulators share: an env that is a component, whose own kernel functions step it."""

from collections.abc import Sequence
from typing import ClassVar

from fastrl.envs.base import Env
from fastrl.envs.limits import MAX_OUTCOMES, MAX_REWARD, at_most
from fastrl.errors import StudyError
from fastrl.lanes.components import Component, compiled
from fastrl.lanes.layout import Field
from fastrl.lanes.memory import Random
from fastrl.lanes.parts import Part, part, row_size
from fastrl.schema import Bounds, brief
from fastrl.schema.plain import plain


class SimulatedEnv(Env, Component, verified=True):
    # The least and the greatest reward, if it knows them. Intervals then allow for a trial that earns only the least.
    reward_range: ClassVar[tuple[float, float] | None] = None

    random = Random(also_alone=True)

    _role = "env"
    _arrays_per_lane = True

    def sizes(self) -> int | Sequence[int]:
        raise StudyError(f"{type(self).__name__} needs a method sizes(self), which returns {self._sizes_are}")

    def inputs(self) -> dict[str, object]:
        """What `me` holds besides memory: the parameters, unless a subclass derives others from them."""
        return self.values()

    def frozen(self) -> dict[str, object]:
        values = {name: x for name, x in plain(self._point.values()).items() if x is not None or name in self.given}
        return {"kind": self.kind_name(), **({"label": self.label} if self.label else {}), **values}

    @compiled
    def start(me) -> None:
        """Prepare a trial. All memory is zero beforehand."""

    _sizes_are: ClassVar[str]

    def _read_sizes(self, *limits: int) -> list[int]:
        given = self.sizes()
        try:
            listed = given if isinstance(given, tuple | list) else [given]
            sizes = [int(Bounds(1, limit, whole=True)(size)) for size, limit in zip(listed, limits, strict=True)]
        except ValueError:
            most = " and ".join(f"{limit:,}" for limit in limits)
            raise StudyError(
                f"{type(self).__name__}.sizes must return {self._sizes_are}, from 1 up to {most}, not {brief(given)}"
            ) from None
        at_most(sizes[0] * sizes[-1] if len(sizes) > 1 else 1, MAX_OUTCOMES, "states × actions")
        return sizes

    def _read_range(self) -> tuple[float, float] | None:
        match self.reward_range:
            case None:
                return None
            case (int() | float() as low, int() | float() as high) if -MAX_REWARD <= low < high <= MAX_REWARD:
                return float(low), float(high)
        raise StudyError(
            f"{type(self).__name__}.reward_range must be (least, greatest), not {brief(self.reward_range)}"
        )

    def _part(self, **added: object) -> Part:
        inputs, model = self._point.inputs(), self.model
        for name, size in (("states", model.states), ("actions", model.actions)):
            if inputs.get(name, size) != size or isinstance(getattr(type(self), name, None), Field):
                raise StudyError(f"{type(self).__name__}: me.{name} is the number that sizes gives; rename your own")
        return part(type(self), inputs | {"states": model.states, "actions": row_size(model.actions)} | added)
