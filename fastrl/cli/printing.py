"""What the subcommands print."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from fastrl import agents, envs
from fastrl.metrics.catalogue import BUILT_IN
from fastrl.results.phrases import extent
from fastrl.results.terminal import paragraph, table, width
from fastrl.schema import Spec, brief
from fastrl.solver.horizon import start_value
from fastrl.solver.mdp import Mdp
from fastrl.stats.grid import Grid
from fastrl.study import Design
from fastrl.study.room import in_bytes
lazy from fastrl.execution.forecast import Forecast

_ARROWS = {"up": "↑", "down": "↓", "left": "←", "right": "→"}
_TIME_UNITS = (("days", 86_400), ("hours", 3_600), ("minutes", 60))


def forecast(study: Design, forecast: Forecast, out: Path | None) -> None:
    stored = len(study.settings) * study.trials - forecast.trials
    print(paragraph(extent(study)))
    lines = {
        "settings": f"{forecast.settings:,}",
        "trials": f"{forecast.trials:,}" + (f" to go; {stored:,} are stored" if stored else ""),
        **({} if forecast.episodes is None else {"episodes": f"{forecast.episodes:,}"}),
        "steps": f"{'at most ' * (study.unit == 'episode')}{forecast.steps:,}",
        "memory": f"about {in_bytes(forecast.memory)}",
        "disk": f"about {in_bytes(forecast.disk)}" + ("" if out else ", with --out"),
        "time": f"about {_duration(forecast.seconds)} on this machine",
    }
    for name, line in lines.items():
        print(f"{name:<10}{line}")


def solution(env: envs.Env, swept: Collection[str], solved: envs.Solved, rows: int) -> None:
    name = ", ".join([env.name, *(f"{name} = {brief(getattr(env, name))}" for name in swept)])
    if not isinstance(env.model, Mdp):
        print(paragraph(f"{name}: the best mean is {solved.v[0]:.6g}."))
        _first_rows(pl.DataFrame({"arm": solved.actions, "mean": solved.q[0], "optimal": solved.optimal[0]}), rows)
        return
    gain = "" if solved.gain is None else f" The gain, the best reward per step in the long run, is {solved.gain:.6g}."
    print(paragraph(f"{name}: V* at the start is {start_value(env.model, solved.v):.6g}.{gain}"))
    best = [[str(solved.actions[action]) for action in np.flatnonzero(optimal)] for optimal in solved.optimal]
    if (grid := env.model.grid) and 2 * len(grid[0]) <= width():
        marks = [_ARROWS[best[s][0]] if solved.reachable[s] else mark for s, mark in enumerate("".join(grid))]
        for row in np.reshape(marks, (len(grid), -1)):
            print(*row)
    values = {f"Q* {action}": q for action, q in zip(solved.actions, solved.q.T, strict=True)}
    columns = {"state": solved.states, "V*": solved.v, "optimal": [", ".join(names) for names in best], **values}
    _first_rows(pl.DataFrame(columns, nan_to_null=True).filter(solved.reachable), rows)


def trace(study: Design, setting: int, steps: pl.DataFrame, rows: int) -> None:
    grid = Grid(study)
    print(paragraph(f"{grid.agent_name(setting)} on {grid.problem_name(setting)}"))
    _first_rows(steps.drop(study.table.columns, strict=False), rows)


def catalogue() -> None:
    sections: dict[str, Sequence[type[Spec]]] = {
        "Envs": [kind for name, kind in envs.KINDS.items() if name != "stepped"],  # which only stored runs write
        "Agents": list(agents.KINDS.values()),
    }
    for title, kinds in sections.items():
        print(title)
        for kind in kinds:
            _entry(kind.kind, _defaults(kind))
        print()
    print("Metrics")
    for better in dict.fromkeys(map(BUILT_IN.better, BUILT_IN.of_trials)):
        _entry(f"{better} is better", ", ".join(name for name in BUILT_IN.of_trials if BUILT_IN.better(name) == better))


def _entry(name: str, text: str) -> None:
    print(paragraph(f"  {name:<23}{text}", indent=" " * 25))


def _defaults(kind: type[Spec]) -> str:
    def written(name: str, default: object) -> str:
        if default is None or default is ...:
            return name
        return f"{name}={default:.4g}" if isinstance(default, float) else f"{name}={str(default).lower()}"

    return "  ".join(written(name, parameter.default) for name, parameter in kind.parameters().items())


def _first_rows(frame: pl.DataFrame, rows: int) -> None:
    print()
    print(table(frame.head(rows)))
    if len(frame) > rows:
        print(f"… and {len(frame) - rows:,} more; --rows shows them.")
    print()


def _duration(seconds: float) -> str:
    unit, length = next(((unit, length) for unit, length in _TIME_UNITS if seconds >= 2 * length), ("seconds", 1))
    return f"{float(f'{seconds / length:.2g}'):,g} {unit}"
