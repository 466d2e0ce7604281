"""What all bandits share: their rewards may reach the agent late, and in batches."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, NamedTuple

from fastrl.envs.base import Env
from fastrl.schema import Bounds, Count, ReadBy, brief
from fastrl.schema.limits import MAX_STEPS

_STEPS = Bounds(0, MAX_STEPS, whole=True)


class Timing(NamedTuple):
    """When an agent is told its rewards. By default, each at once."""

    batch: int = 1
    delay: float = 0
    is_random: bool = False  # if so, `delay` is the mean


def _delay(value: object) -> int | dict[str, float]:
    try:
        if isinstance(value, Mapping) and list(value) == ["exponential"]:
            return {"exponential": Bounds(0, MAX_STEPS, above=True)(value["exponential"])}
        return int(_STEPS(value))
    except ValueError:
        raise ValueError(f"must be {_STEPS}, or {{ exponential = mean }} above 0, not {brief(value)}") from None


class BanditEnv(Env):
    """A reward arrives `delay` steps after its pull. After every `batch` steps, the agent is told those that have."""

    batch: Count = 1
    delay: Annotated[int | dict[str, float], _STEPS, ReadBy(_delay)] = 0

    # Stored runs may lack these, so one that is at its default is no part of what identifies a problem.
    _optional_in_stores: ClassVar[tuple[str, ...]] = ("batch", "delay")

    def frozen(self) -> dict[str, object]:
        defaults = {name: self.parameters()[name].fallback for name in self._optional_in_stores}
        return {name: x for name, x in super().frozen().items() if name not in defaults or x != defaults[name]}


def timing_of(env: Env) -> Timing:
    if not isinstance(env, BanditEnv):
        return Timing()
    if isinstance(env.delay, Mapping):
        return Timing(env.batch, env.delay["exponential"], is_random=True)
    return Timing(env.batch, env.delay)
