"""A validated study, and the grid that it expands to."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property, partial
from operator import methodcaller
from os import PathLike
from typing import Literal, Self, cast

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from fastrl.agents import Agent
from fastrl.arrays import Integers
from fastrl.envs import Env
from fastrl.envs.base import solve_small_mdps
from fastrl.envs.models import is_simulated, is_solved
from fastrl.envs.observations import STATE
from fastrl.errors import StudyError
from fastrl.forking import refuse_if_forked
from fastrl.metrics import Metric
from fastrl.metrics.catalogue import BUILT_IN, FOR_SIMULATORS, Catalogue
from fastrl.schema import Axis, axes_of, brief, suggestion
from fastrl.schema.limits import MAX_SETTINGS
from fastrl.schema.plain import digest, is_plain, plain
from fastrl.solver.mdp import Mdp
from fastrl.study import files, keys
from fastrl.study.blocks import by_block, expand, for_each, naming, read_blocks, write_block
from fastrl.study.imports import written_kind
from fastrl.study.measures import Measures, check_names, read_record
from fastrl.study.room import check_memory
from fastrl.study.settings import Problem, Setting
from fastrl.study.table import check_vars, column_name, describe, parameter_columns, split_by_type

# One number, or a sweep: a list, a range, an array, or a mapping such as {"geomspace": [10, 1000, 3]}.
type Counts = ArrayLike | Mapping[str, Sequence[float]]
type Entry = str | Metric | type[Metric] | Mapping[str, object]  # of `record`


class Design:
    """Every env point, at every horizon, with every agent point: settings are numbered in that order."""

    def __init__(
        self,
        env: Env | Mapping[str, object] | Sequence[Env | Mapping[str, object]] | None = None,
        agent: Agent | Mapping[str, object] | Sequence[Agent | Mapping[str, object]] | None = None,
        *,
        steps: Counts | None = None,
        episodes: Counts | None = None,
        max_steps: int | None = None,
        trials: int | None = None,
        seed: int = 0,
        checkpoints: Counts | Literal["all", "log"] = 100,
        window: float = 0.1,
        converged: Mapping[str, object] | None = None,
        record: Entry | Sequence[Entry] = (),
        keep_curves: int = 0,
        **unknown: object,
    ) -> None:
        for key in unknown:
            raise StudyError(f"a study has no key {brief(key)}. {suggestion(key, keys.KEYS)}")
        self.envs = read_blocks("env", env, Env)
        self.agents = read_blocks("agent", agent, Agent)
        check_vars(self.agents)
        self.unit, horizon = keys.read_horizon(steps, episodes, max_steps)
        self.horizons: tuple[int, ...] = horizon if isinstance(horizon, Axis) else (horizon,)
        self.max_steps: int | None = None if max_steps is None else keys.GUARD.validate(max_steps)
        if trials is None:
            raise StudyError("the study needs trials, such as trials = 1000")
        self.trials: int = keys.TRIALS.validate(trials)
        self.seed: int = keys.SEED.validate(seed)
        self.checkpoints = keys.read_checkpoints(checkpoints, max(self.horizons))
        self.window: float = keys.WINDOW.validate(window)
        owners: dict[str, set[type]] = {"env": set(map(type, self.envs)), "agent": set(map(type, self.agents))}
        criterion, kept = keys.read_criterion(converged), keys.KEEP_CURVES.validate(keep_curves)
        self.measures = Measures(*read_record(record, owners), criterion, kept)
        check_names(self.measures.own, parameter_columns(self.envs, self.agents))
        self._check_size()
        self.env_points = expand("env", self.envs)
        self.agent_points = expand("agent", self.agents)
        self._expand()
        self._check_fit()
        self._sealed = True

    @classmethod
    def from_dict(cls, study: Mapping[str, object]) -> Self:
        """The study that a dict describes, with the keys of a study file."""
        if not isinstance(study, Mapping):
            raise StudyError(f"a study must be a mapping of keys such as env, agent and trials, not {brief(study)}")
        return cast(Callable[..., Self], cls)(**{str(key): value for key, value in study.items()})

    @classmethod
    def from_file(cls, path: str | PathLike[str], overrides: Sequence[str] = ()) -> Self:
        """The study in a TOML file, after any overrides such as "agent.epsilon=[0, 0.1]"."""
        return cls.from_dict(files.read_study(path, overrides))

    def replace(self, **changes: object) -> Self:
        """A copy with some keys changed, such as `study.replace(trials=10_000)`."""
        kept = self.own_keys() | {"env": self.envs, "agent": self.agents, "record": self.measures.record}
        for key in changes:
            keys.drop_rivals(kept, key)
        return self.from_dict(kept | changes)

    def own_keys(self) -> dict[str, object]:
        """Every key but `env` and `agent`, defaults filled in."""
        return {
            f"{self.unit}s": list(self.horizons) if isinstance(self.horizons, Axis) else self.horizons[0],
            **({} if self.max_steps is None else {"max_steps": self.max_steps}),
            "trials": self.trials,
            "seed": self.seed,
            "checkpoints": plain(self.checkpoints),
            "window": self.window,
            "converged": asdict(self.measures.criterion),
            "record": self.measures.written_record(methodcaller("kind_name")),
            **({"keep_curves": self.measures.keep_curves} if self.measures.keep_curves else {}),
        }

    def to_dict(self) -> dict[str, object]:
        """The study as `from_dict` takes it. An env given as a Gymnasium object becomes its table."""
        envs, write = [], partial(write_block, kind_of=written_kind)
        for written, own in zip(map(write, self.envs), by_block(self.envs, self.env_points), strict=True):
            envs += [written] if is_plain(written) else [point.frozen() for point in own]
        return self.own_keys() | {
            "record": self.measures.written_record(written_kind),
            "env": envs,
            "agent": list(map(write, self.agents)),
        }

    def to_toml(self) -> str:
        """The study as `from_file` reads it."""
        return files.write_study(self.to_dict())

    @cached_property
    def table(self) -> pl.DataFrame:
        """One row per setting, with the columns that every result table starts with."""
        problems = pl.Series([setting.problem.number for setting in self.settings], dtype=pl.Int64)
        return self.parameter_table.with_columns(problem=problems, config=pl.col("setting") % len(self.agent_points))

    @cached_property
    def parameter_table(self) -> pl.DataFrame:
        """`table` without `problem` and `config`."""
        refuse_if_forked()
        numbers = np.arange(len(self.settings))
        env, horizon, agent = np.unravel_index(numbers, self.shape)
        envs = describe("env", self.envs, self.env_points)[env]
        agents = describe("agent", self.agents, self.agent_points)[agent]
        columns = [pl.Series("setting", numbers), envs["env"], *agents, *envs.drop("env")]
        if isinstance(self.horizons, Axis):
            columns.append(pl.Series(f"{self.unit}s", np.array(self.horizons)[horizon]))
        return pl.DataFrame(columns)

    @cached_property
    def env_blocks(self) -> Integers:
        """The block of each env point."""
        return np.repeat(np.arange(len(self.envs)), [block.point_count for block in self.envs])

    @cached_property
    def agent_blocks(self) -> Integers:
        """The block of each agent point."""
        return np.repeat(np.arange(len(self.agents)), [block.point_count for block in self.agents])

    @cached_property
    def catalogue(self) -> Catalogue:
        """The metric columns of its tables."""
        simulators = {(type(env), is_solved(env.model)): env for env in self.env_points if is_simulated(env.model)}
        some = [metric for metric in FOR_SIMULATORS if any(metric.suits(env) for env in simulators.values())]
        return BUILT_IN.with_columns(column for metric in (*some, *self.measures.own) for column in metric.columns())

    @property
    def shape(self) -> tuple[int, int, int]:
        """How many env points, horizons and agent points there are."""
        return len(self.env_points), len(self.horizons), len(self.agent_points)

    @property
    def problem_columns(self) -> list[str]:
        """The columns of `table` that describe a problem, `env` first."""
        return [name for name in self.table.columns if name in ("env", "steps", "episodes") or name.startswith("env_")]

    @property
    def agent_columns(self) -> list[str]:
        """The columns of `table` that describe an agent, `agent` first."""
        return self.parameter_table.drop("setting", *self.problem_columns).columns

    def groups(self) -> Iterator[Integers]:
        """The settings of each env block with each agent block."""
        numbers = np.arange(len(self.settings)).reshape(self.shape)
        env_ends, agent_ends = (np.cumsum([b.point_count for b in blocks])[:-1] for blocks in (self.envs, self.agents))
        for rows in np.split(numbers, env_ends):
            yield from (group.ravel() for group in np.split(rows, agent_ends, axis=2))

    def setting(self, number: int) -> Setting:
        return self.settings[keys.read_index("setting", number, len(self.settings))]

    def axes(self, setting: int | Setting) -> Mapping[str, Sequence[object]]:
        """The values that this setting's agent block sweeps, by column."""
        number = setting.number if isinstance(setting, Setting) else setting
        return self._axes[number % len(self._axes)]

    @cached_property
    def _axes(self) -> list[dict[str, list[object]]]:
        blocks = [
            {
                column.name: column.drop_nulls().to_list()
                for name, values in axes_of(agent).items()
                for column in split_by_type(column_name("agent", name), values)
                if column.count()
            }
            for agent in self.agents
        ]
        return [axes for axes, agent in zip(blocks, self.agents, strict=True) for _ in range(agent.point_count)]

    def _check_size(self) -> None:
        envs, agents = (sum(block.point_count for block in blocks) for blocks in (self.envs, self.agents))
        if (size := envs * len(self.horizons) * agents) > MAX_SETTINGS:
            raise StudyError(
                f"the grid has {size:,} settings; the limit is {MAX_SETTINGS:,}. "
                "Sweep fewer values, then refine around the best"
            )

    def _expand(self) -> None:
        most = keys.place_checkpoints(self.checkpoints, max(self.horizons)).nbytes
        check_memory(most * len(self.horizons), "the checkpoints", "Use fewer of them, or fewer horizons")
        checkpoints = {horizon: keys.place_checkpoints(self.checkpoints, horizon) for horizon in self.horizons}
        problems: dict[tuple[str, int], Problem] = {}
        rows = []
        for env in self.env_points:
            # Points that are written twice share a problem.
            name = digest([env.kind_name(), env.label, env.values()]) if len(self.env_points) > 1 else ""
            for horizon in self.horizons:
                if (name, horizon) not in problems:
                    problems[name, horizon] = self._problem(len(problems), env, horizon, checkpoints[horizon])
                rows.append(problems[name, horizon])
        self.problems: Sequence[Problem] = tuple(problems.values())
        pairs = enumerate(itertools.product(rows, self.agent_points))
        self.settings: Sequence[Setting] = tuple(Setting(number, *pair) for number, pair in pairs)

    def _problem(self, number: int, env: Env, horizon: int, checkpoints: Integers) -> Problem:
        max_steps = horizon if self.unit == "step" else self.max_steps or keys.default_max_steps(horizon)
        window_start = horizon - max(1, round(self.window * horizon))
        return Problem(number, env, self.unit, horizon, max_steps, checkpoints, window_start)

    def _check_fit(self) -> None:
        """Refuse an env that cannot be built, then an agent that cannot run on it, then an MDP with no solution."""
        self._check_models_fit()
        for_each("env", self.envs, self.env_points, self._check_model)
        for env in self.env_points:
            for_each("agent", self.agents, self.agent_points, partial(_check_pair, env))
        solve_small_mdps(self.env_points)
        for_each("env", self.envs, self.env_points, lambda env: isinstance(env.model, Mdp) and env.solution)

    def _check_models_fit(self) -> None:
        """Judged by each block's first point, before the others are built."""
        rest = 0
        for index, (first, *others) in enumerate(by_block(self.envs, self.env_points)):
            with naming("env", index, self.envs):
                rest += len(others) * sum(getattr(part, "nbytes", 0) for part in vars(first.model).values())
        check_memory(rest, "the envs' tables", "Sweep fewer or smaller envs in one study")

    def _check_model(self, env: Env) -> None:
        if env.model and env.observation is not STATE and self.unit == "episode":
            raise StudyError("a bandit has no episodes; give the study steps")

    def __setattr__(self, name: str, value: object) -> None:
        if "_sealed" in vars(self):
            raise AttributeError(f"a study is immutable; use study.replace({name}=...) for a changed copy")
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        arguments = {"env": list(self.envs), "agent": list(self.agents), **self.own_keys()}
        return f"{type(self).__name__}({', '.join(f'{key}={value!r}' for key, value in arguments.items())})"


def _check_pair(env: Env, agent: Agent) -> None:
    if (given := env.observation) not in agent.observes:
        ours = " or ".join(each.problems for each in agent.observes)
        raise StudyError(
            f"{agent.name} is an agent for {ours}, but the env is {given.problem}; try {given.example_agent}"
        )
    agent.suit(env.model)
