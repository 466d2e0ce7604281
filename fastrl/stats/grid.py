"""A study's grid as the statistics see it: its groups, its edges, and the names of its settings."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from numbers import Integral, Real
from typing import Literal

import numpy as np
import polars as pl

from fastrl.arrays import Flags, Integers
from fastrl.errors import StudyError
from fastrl.schema import linked_axes, suggestion
from fastrl.study import Design
from fastrl.study.table import NUMBERINGS, column_name

Selection = int | Iterable[int] | Mapping[str, object]
_EDGE_PARTS = 20


def _assignment(column: str, text: str) -> str:
    return f"{column.removesuffix('_formula').removesuffix('_text')} = {text}"


class Grid:
    def __init__(self, study: Design) -> None:
        self.study = study
        self.table = study.table

    def lead(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Put each row's setting and parameters in front. A constant column costs no memory until it is read."""
        rows = frame["setting"].cast(pl.get_index_type()) if self._changing else frame["setting"]
        leading = [
            column[rows] if column.name in self._changing else self._constants[column.name]
            for column in self.table.get_columns()[1:]
        ]
        # A parameter gives way to a statistic of the same name, such as `score`.
        names = [f"agent_{name}" if name in frame.columns else name for name in self.table.columns[1:]]
        named = (column.alias(name) for column, name in zip(leading, names, strict=True))
        return frame.with_columns(named)["setting", *names, *frame.drop("setting").columns]

    def lead_configs(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Put each row's agent and its parameters after its `config`."""
        agents = self.table[self.study.agent_columns][frame["config"]]
        agents = agents.rename({name: f"agent_{name}" for name in agents.columns if name in frame.columns})
        return pl.concat([frame.select("config"), agents, frame.drop("config")], how="horizontal")

    @cached_property
    def _constants(self) -> dict[str, pl.Expr]:
        return {column.name: pl.lit(column[0], column.dtype).alias(column.name) for column in self.table}

    @cached_property
    def _changing(self) -> set[str]:
        return {*self.varying(), *(name for name in NUMBERINGS if self.table[name].max())}

    def varying(self, settings: Integers | None = None) -> list[str]:
        """The labels and parameters in which these settings differ."""
        table = (self.table if settings is None else self.table[settings]).drop(NUMBERINGS)
        return [column.name for column in table.get_columns()[1:] if len(column) > 1 and column.n_unique() > 1]

    @cached_property
    def problems(self) -> Integers:
        """Each setting's problem number."""
        return self.table["problem"].to_numpy()

    def groups(self, by: Sequence[str]) -> Integers:
        """For each setting, a number shared by those of its problem that agree in the `by` columns."""
        if not by:
            return self.problems
        columns = (column for name in by for column in (self.column(name, "by"), self.formulas(name)))
        keys = [column.alias(str(place)) for place, column in enumerate(columns)]
        table = pl.DataFrame([self.table["setting"], *keys]).with_columns(problem=self.problems)
        return table.select(pl.col("setting").min().over(table.columns[1:])).to_series().to_numpy()

    def column(self, name: str, key: str) -> pl.Series:
        """The leading column that the argument `key` names."""
        if name not in self.table.columns:
            raise StudyError(f"{key}: this study has no column {name!r}. {suggestion(name, self.table.columns)}")
        return self.table[name]

    def check_swept(self, name: str, by: Sequence[str] = ()) -> None:
        """Refuse all but an agent's numeric parameter that takes several values within a group."""
        self.column(name, "parameter")
        swept = [other for other in self.swept if other not in by]
        if name not in swept:
            mend = f"Choose from: {', '.join(swept)}." if swept else "Give one a list of values."
            raise StudyError(f"parameter: {name!r} is not a numeric parameter that an agent sweeps. {mend}")

    def has(self, name: str) -> Flags:
        """Whether each setting has this parameter, as a number or a formula."""
        return (self.table[name].is_not_null() | self.formulas(name).is_not_null()).to_numpy()

    def formulas(self, name: str) -> pl.Series:
        """A parameter's formulas, by setting; null where it is a number, or absent."""
        nothing = pl.repeat(None, len(self.table), dtype=pl.String, eager=True)
        return self.table.get_column(f"{name}_formula", default=nothing)

    @cached_property
    def swept(self) -> list[str]:
        """The agents' numeric parameters that are axes of the grid, or that are a number here and a formula there."""
        mixed = [name for name in self.study.agent_columns if self.table[name].count() and self.formulas(name).count()]
        return list(dict.fromkeys([*self.edges, *mixed]))

    @cached_property
    def families(self) -> Integers:
        """For each config, a number shared by its agent block. Namesakes that each make a block alone share one too."""
        blocks, firsts = self.study.agent_blocks, dict[object, int]()
        alone = np.bincount(blocks)[blocks] == 1
        points = zip(self.study.agent_points, blocks.tolist(), alone, strict=True)
        return np.array([firsts.setdefault((type(x), x.name) if single else k, k) for x, k, single in points])

    @cached_property
    def edges(self) -> dict[str, Integers]:
        """For each numeric axis of an agent, by setting: -1 at its least value, 1 at its greatest, else 0.

        Of many values that lie on no grid, the outer twentieth at each end are on the edge.
        """
        edges: dict[str, Integers] = {}
        for configs in self._members_of_families():
            linked = self.linked(configs[0])
            for name in self._numeric_axes(configs):
                own = self.table[name][configs].cast(pl.Float64).to_numpy()
                numbers = np.unique(own[own == own])
                if len(numbers) > 1:
                    inner = len(numbers) // _EDGE_PARTS * (name in linked)
                    sides = edges.setdefault(name, np.zeros(len(self.families), np.int64))
                    sides[configs] = (own >= numbers[-1 - inner]) * 1 - (own <= numbers[inner])
        return {name: np.resize(sides, len(self.table)) for name, sides in edges.items()}

    def _members_of_families(self) -> list[Integers]:
        order = np.argsort(self.families, kind="stable")
        return [x for x in np.split(order, np.flatnonzero(np.diff(self.families[order])) + 1) if len(x) > 1]

    def _numeric_axes(self, configs: Integers) -> list[str]:
        names = self.study.axes(int(configs[0])) or self.study.agent_columns
        return [name for name in names if name in self.table.columns and self.table[name].dtype.is_numeric()]

    def linked(self, setting: int) -> Collection[str]:
        """The columns whose values make no grid in this setting's family: sampled, zipped, or listed agent by agent."""
        block = self.study.agents[self.study.agent_blocks[setting % len(self.families)]]
        if block.point_count == 1:
            return self.study.agent_columns[1:]
        return [column_name("agent", name) for name in linked_axes(block)]

    def neighbour(self, setting: int, name: str) -> int:
        """The setting of the same problem and agent block that differs only in having the nearest other value here."""
        config = setting % len(self.families)
        rows = self.table[setting - config + np.flatnonzero(self.families == self.families[config])]
        own = self.table.row(int(setting), named=True)
        same = [pl.col(other).eq_missing(own[other]) for other in self.study.agent_columns if other != name]
        rows = rows.filter(pl.col(name) != own[name], *same)
        return rows.sort((pl.col(name) - own[name]).abs())["setting"][0]

    def on_edge(self, by: Sequence[str] = ()) -> Flags:
        """Whether each setting is at an end of an axis, other than those that it is grouped by."""
        ends = [sides for name, sides in self.edges.items() if name not in by]
        return np.any([np.zeros(len(self.table)), *ends], axis=0)

    def pick(self, selection: Selection, key: str) -> Integers:
        """The rising numbers of some settings, given by number or by a mapping of columns to values."""
        if isinstance(selection, Mapping):
            fits = np.ones(len(self.table), bool)
            for name, value in selection.items():
                fits &= self._fits(name, value, key)
            if not fits.any():
                raise StudyError(f"{key}: no setting has all of {dict(selection)}.")
            return np.flatnonzero(fits)
        numbers = list(selection) if isinstance(selection, Iterable) and not isinstance(selection, str) else [selection]
        if not numbers or not all(isinstance(number, Integral) and 0 <= number < len(self.table) for number in numbers):
            raise StudyError(
                f"{key}: give a setting's number, from 0 to {len(self.table) - 1}, or a mapping like"
                f" {{'epsilon': 0.1}}, not {selection!r}."
            )
        return np.unique(np.array(numbers, np.int64))

    def _fits(self, name: str, value: object, key: str) -> Flags:
        if isinstance(value, str) and f"{name}_formula" in self.table.columns:
            name = f"{name}_formula"
        column = self.column(name, key)
        if column.dtype.is_float() and isinstance(value, Real):
            # A grid's 0.1 may be 0.09999999999999999.
            fits = np.isclose(column.to_numpy(), float(value), rtol=1e-9, atol=0)
        elif name.endswith("_formula"):
            fits = (column.str.replace_all(" ", "") == str(value).replace(" ", "")).fill_null(False).to_numpy()
        else:
            fits = np.array([entry == value for entry in column])
        if not fits.any():
            known = column.drop_nulls().unique(maintain_order=True).to_list()
            if column.dtype.is_numeric() and isinstance(value, Real) and known:
                mend = f"The nearest is {min(known, key=lambda entry: abs(entry - value))!r}."
            else:
                mend = suggestion(value, map(str, known[:20]))
            raise StudyError(f"{key}: no setting has {name} = {value!r}. {mend}")
        return fits

    def describe(
        self, setting: int, columns: Sequence[str], assignment: Callable[[str, str], str] = _assignment
    ) -> str:
        """A setting by those of these columns that it has, as in "ucb (c = 2)" or "epsilon = 0.1, alpha = 1/n"."""
        row = self.table.row(int(setting), named=True)
        labels = " on ".join(" ".join(row[name].split()) for name in ("agent", "env") if name in columns)
        values = ", ".join(
            assignment(name, self.text(name, row[name]))
            for name in columns
            if name not in ("agent", "env") and row[name] is not None
        )
        return f"{labels} ({values})" if labels and values else labels or values

    def text(self, name: str, value: object) -> str:
        """A value of a column: to three digits, or as many more as tell the column's values apart."""
        if isinstance(value, float):
            others = self.table[name].drop_nulls().unique().to_numpy()
            nearest = np.abs(others[others != value] - value).min(initial=np.inf)
            digits = next((d for d in range(3, 17) if abs(float(f"{value:.{d}g}") - value) < nearest / 4), 17)
            return f"{float(f'{value:.{digits}g}'):.{max(digits, 6)}g}"
        text = " ".join(str(value).split())
        return text if len(text) <= 60 else f"{text[:59]}…"

    def agent_name(self, setting: int, brief: bool = False) -> str:
        """The agent's label, and whatever tells this setting from others with it. If brief, no label that all share."""
        columns = self.telling(setting, "agent")
        return self.describe(
            setting, columns if brief and columns and "agent" not in self._changing else ["agent", *columns]
        )

    def problem_name(self, setting: int) -> str:
        """The env's label, and whatever tells this setting's problem from others with it."""
        return self.describe(setting, ["env", *self.telling(setting, "env")])

    def telling(self, setting: int, role: Literal["agent", "env"]) -> list[str]:
        """The columns of its agent, or its problem, in which a setting differs from others of the same label."""
        columns = self.study.agent_columns if role == "agent" else self.study.problem_columns
        namesakes = (self.table[role] == self.table[role][int(setting)]).to_numpy()
        return [column for column in self.varying(np.flatnonzero(namesakes)) if column in columns]
