"""Reading the transition table that a Gymnasium environment publishes."""

from typing import NamedTuple, cast

from fastrl.envs.gym.making import Maker, time_limit, wrappers
from fastrl.envs.gym.table_probe import Rows, probe
from fastrl.envs.mdps.arrays import NESTED_COLUMNS, keyed, nested_rows
from fastrl.errors import StudyError

# Wrappers that leave states, actions and rewards as the table has them.
_HARMLESS = {
    *("TimeLimit", "OrderEnforcing", "PassiveEnvChecker", "RecordEpisodeStatistics"),
    *("RecordVideo", "RenderCollection", "HumanRendering"),
}


class Imported(NamedTuple):
    rows: Rows
    start: dict[str, float]
    limit: int | None
    odd_truncations: tuple[int, ...] = ()  # the lengths of episodes that it truncated by no rule that a table has


def import_table(make: Maker) -> Imported:
    """Raises `StudyError` unless it has a table that tells the whole truth."""
    outermost = make()
    env = outermost.unwrapped
    rows, start = _rows(env), _start(env)
    for name in (type(wrapper).__name__ for wrapper in wrappers(outermost)):
        if name not in _HARMLESS:
            raise StudyError(f"the wrapper {name} may change what its table says")
    if getattr(env, "fickle_passenger", False):
        raise StudyError("fickle_passenger changes the destination in a way that its table leaves out")
    if (rows, start) != (_rows(twin := make().unwrapped), _start(twin)):
        raise StudyError(
            "it has another table each time that it is made. Fix its map, as with the option desc = "
            "generate_random_map(seed=0) for a lake, or pass one object as `env`"
        )
    return Imported(rows, start, *probe(env, rows, start, time_limit(outermost)))


def _rows(env: object) -> Rows:
    try:
        columns = nested_rows({} if (P := getattr(env, "P", None)) is None else P)
        rows = {name: list(map(kind, columns[name])) for name, kind in NESTED_COLUMNS.items()}
    except TypeError, ValueError:
        raise StudyError("its `P[state][action]` must list (probability, next state, reward, done)") from None
    if not rows["state"]:
        raise StudyError("it has no transition table `P`")
    return rows


def _start(env: object) -> dict[str, float]:
    chances = getattr(env, "initial_state_distrib", getattr(env, "isd", None))
    if chances is None:
        raise StudyError("it does not say where episodes start; give it an array `initial_state_distrib`")
    return {str(state): float(cast(float, chance)) for state, chance in keyed(chances) if chance}
