"""The settings table: one row per setting, with the columns that every result table starts with."""

import json
from collections.abc import Sequence
from os import PathLike

import polars as pl

from fastrl.errors import StudyError
from fastrl.metrics.catalogue import BUILT_IN
from fastrl.schema import Formula, Formulaic, Spec, axes_of
from fastrl.schema.plain import digest, plain

RESERVED = frozenset(
    (
        *("setting", "env", "agent", "steps", "episodes", "trial", "status", "metric", "step", "episode", "problem"),
        *("mean", "sd", "low", "high", "n", "median", "q05", "q95", "diverged", "unfinished", "failed"),
        *("tied_with_best", "on_edge", "baseline_setting", "diff", "p", "value", "share", "median_low", "median_high"),
        *BUILT_IN.names,
    )
)
NUMBERINGS = ("problem", "config")  # the last of the leading columns
_LONGEST_CELL = 80


def column_name(role: str, parameter: str) -> str:
    """An env's parameters are prefixed. An agent's are bare, unless a result column has that name."""
    bare = (
        role == "agent"
        and parameter not in RESERVED
        and parameter not in NUMBERINGS
        and not parameter.startswith("env_")
    )
    return parameter if bare else f"{role}_{parameter}"


def parameter_columns(envs: Sequence[Spec], agents: Sequence[Formulaic]) -> set[str]:
    """All that the parameters could take."""
    names = [
        column_name(role, name)
        for role, blocks in (("env", envs), ("agent", agents))
        for block in blocks
        for name in block.parameters()
    ]
    return {name + suffix for name in names for suffix in ("", "_formula", "_text")}.union(
        *(agent.vars for agent in agents)
    )


def check_vars(agents: Sequence[Formulaic]) -> None:
    parameters = {name for agent in agents for name in agent.parameters()}
    for name in (name for agent in agents for name in agent.vars):
        if name in RESERVED | parameters or name.startswith(("env_", "agent_")) or name.endswith(("_formula", "_text")):
            raise StudyError(f"vars: {name!r} collides with a column of the result tables; rename it")


def describe(role: str, blocks: Sequence[Spec], points: Sequence[Spec]) -> pl.DataFrame:
    """A row for each point: its name, its scalar parameters, and any others that tell points apart."""
    names = [point.name for point in points]
    columns = [pl.Series(role, names, pl.String)]
    swept = {name for block in blocks for name in axes_of(block)}
    parameters = {name: parameter for block in blocks for name, parameter in block.parameters().items()}
    for name, parameter in parameters.items():
        cells = [vars(point)[name] if name in point.parameters() else None for point in points]
        if parameter.number_type or name in swept or _is_shown(cells, names):
            columns += split_by_type(column_name(role, name), cells, parameter.number_type)
    for name in dict.fromkeys(name for block in blocks for name in getattr(block, "vars", ())):
        values = [vars(point)["vars"].get(name) for point in points]
        columns.append(pl.Series(column_name(role, name), values, pl.Float64))
    return pl.DataFrame(columns)


def split_by_type(name: str, cells: Sequence[object], number_type: type | None = None) -> list[pl.Series]:
    """One parameter's columns. Numbers keep its name; beside them formulas and other values get their own."""
    types = set(map(type, cells)) - {type(None)}
    if types == {bool}:
        return [pl.Series(name, cells, pl.Boolean)]
    numeric, others = types & {int, float}, types - {int, float, Formula}
    columns = []
    if numeric or number_type or not others:
        whole = numeric == {int} if numeric else number_type is int
        numbers = [cell if type(cell) in numeric else None for cell in cells]
        columns.append(pl.Series(name, numbers, pl.Int64 if whole else pl.Float64, strict=False))
    if Formula in types:
        formulas = [cell.text if type(cell) is Formula else None for cell in cells]
        columns.append(pl.Series(f"{name}_formula", formulas, pl.String))
    if others:
        distinct = {id(cell): cell for cell in cells if type(cell) in others}
        texts = {key: _text(cell) for key, cell in distinct.items()}
        columns.append(pl.Series(f"{name}_text" if columns else name, [texts.get(id(c)) for c in cells], pl.String))
    return columns


def _is_shown(cells: Sequence[object], names: Sequence[str]) -> bool:
    distinct = {(name, id(cell)): cell for name, cell in zip(names, cells, strict=True)}
    if any(_is_scalar(cell) or isinstance(cell, Spec) for cell in distinct.values()):
        return True
    namesakes = len(set(names))
    return len(distinct) > namesakes and len({(name, digest(c)) for (name, _), c in distinct.items()}) > namesakes


def _is_scalar(value: object) -> bool:
    return isinstance(value, int | float | Formula | PathLike) or (isinstance(value, str) and "\n" not in value)


def _text(value: object) -> str:
    if _is_scalar(value):
        return str(value)
    if isinstance(value, Spec):
        arguments = ", ".join(f"{name}={_text(item)}" for name, item in value.values().items())
        return value.label or value.kind_name() + f"({arguments})" * bool(arguments)
    text = (
        " / ".join(value.split())
        if isinstance(value, str)
        else json.dumps(plain(value), default=str, ensure_ascii=False)
    )
    return text if len(text) <= _LONGEST_CELL else f"{text[:30]}… {digest(value)[:6]}"
