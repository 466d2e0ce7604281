"""Gymnasium environments that publish their transition table."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from pydantic import StrictStr

from fastrl.envs.base import MdpEnv
from fastrl.envs.io.files import blaming
from fastrl.envs.mdps.gym_probe import probe
from fastrl.envs.mdps.table import Table
from fastrl.errors import StudyError
from fastrl.schema import brief
from fastrl.solver.mdp import Mdp

# Wrappers that leave states, actions and rewards as the table has them.
_HARMLESS = {
    *("TimeLimit", "OrderEnforcing", "PassiveEnvChecker", "RecordEpisodeStatistics"),
    *("RecordVideo", "RenderCollection", "HumanRendering"),
}
_FIELDS = ("state", "action", "probability", "next_state", "reward", "done")


class _Imported(NamedTuple):
    rows: dict[str, list[Any]]
    start: dict[str, float]
    limit: int | None
    odd_truncations: tuple[int, ...] = ()  # the lengths of episodes that it truncated by no rule that a table has


class Gymnasium(MdpEnv):
    """The table `P` of a Gymnasium environment, given by its `id` and `options` or as the object `env`."""

    kind = "gymnasium"

    id: StrictStr | None = None
    options: dict[str, Any] | None = None
    env: Any = None

    def __init__(self, env: Any = None, /, **given: Any) -> None:
        super().__init__(**given, **({} if env is None else {"id" if isinstance(env, str) else "env": env}))

    def check(self) -> None:
        self.one_of("id", "env")
        self.one_of("options", "env", required=False)

    def implied(self) -> dict[str, Any]:
        if self.limit is not None:
            return {}
        if lengths := self._imported().odd_truncations:
            raise StudyError(
                f"{self._source()} truncates episodes itself, and not always after the same number of steps (as after "
                f"{brief(list(lengths))}), which a table cannot say. Give `limit` in its place, or 0 for none"
            )
        return {"limit": self._imported().limit}

    def inlined(self) -> dict[str, Any]:
        return dict.fromkeys(self.parameters()) | self._table().frozen()

    def build(self) -> Mdp:
        with blaming(self._source()):
            return self._table()._point.build()

    def _table(self) -> Table:
        rows, start, *_ = self._imported()
        return Table(rows=rows, start=start, gamma=self.gamma, limit=self.limit, label=self.name)

    def _source(self) -> str:
        return self.id or type(getattr(self.env, "unwrapped", self.env)).__name__

    def _imported(self) -> _Imported:
        with blaming(self._source()):
            return self.read_once(self._import, self.id, self.options, self.env)

    def _import(self) -> _Imported:
        try:
            import gymnasium
        except ImportError:
            raise StudyError("Gymnasium is not installed; install fastrl with its gymnasium extra") from None
        env = self.env if self.id is None else self._made(gymnasium.make)
        if not isinstance(env, gymnasium.Env):
            raise StudyError(f"env must be a Gymnasium environment, not {brief(env)}")
        limits = [env.spec.max_episode_steps] if env.spec and env.spec.max_episode_steps else []
        while isinstance(env, gymnasium.Wrapper):
            if type(env).__name__ not in _HARMLESS:
                raise StudyError(f"the wrapper {type(env).__name__} may change what the table says; remove it")
            if isinstance(env, gymnasium.wrappers.TimeLimit):
                limits.append(env._max_episode_steps)
            env = env.env
        if getattr(env, "fickle_passenger", False):
            raise StudyError("fickle_passenger changes the destination in a way that the table leaves out; turn it off")
        rows, start = _rows(env), _start(env)
        if self.id is not None and (rows, start) != (_rows(twin := self._made(gymnasium.make).unwrapped), _start(twin)):
            raise StudyError(
                "it has another table each time that it is made, so no seed could repeat the study. Fix its map, as "
                "with the option desc = generate_random_map(seed=0) for a lake, or pass one object as `env`"
            )
        return _Imported(rows, start, *probe(env, rows, start, min(limits, default=None)))

    def _made(self, make: Callable[..., Any]) -> Any:
        try:
            with warnings.catch_warnings(action="ignore"):  # they repeat the error, or are about rendering
                return make(self.id, **self.options or {})
        except Exception as error:
            raise StudyError(f"Gymnasium cannot make it: {error}") from None


def _items(container: Any) -> Any:
    return container.items() if isinstance(container, Mapping) else enumerate(container)


def _rows(env: Any) -> dict[str, list[Any]]:
    if getattr(env, "P", None) is None:
        raise StudyError("it has no transition table `P`, so it cannot be solved exactly; write it as a table")
    try:
        rows = [
            (int(state), int(action), float(probability), int(next_state), float(reward), bool(done))
            for state, actions in _items(env.P)
            for action, listed in _items(actions)
            for probability, next_state, reward, done in listed
        ]
        return {name: list(column) for name, column in zip(_FIELDS, zip(*rows, strict=True), strict=True)}
    except (TypeError, ValueError):
        raise StudyError("its `P[state][action]` must list (probability, next state, reward, done)") from None


def _start(env: Any) -> dict[str, float]:
    chances = getattr(env, "initial_state_distrib", getattr(env, "isd", None))
    if chances is None:
        raise StudyError("it does not say where episodes start; give it an array `initial_state_distrib`")
    return {str(state): float(chance) for state, chance in _items(chances) if chance}
