"""The loop's inputs but for the env and the agent: its clock, and the metrics that apply."""

import numpy as np

from fastrl.agents.interface import Abilities
from fastrl.kernel.trial import Trace, Trial
from fastrl.lanes.components import unverified
from fastrl.lanes.layout import Field
from fastrl.lanes.memory import FromTask
from fastrl.lanes.parts import Fixed, Part, part
from fastrl.metrics.base import Metric, Scope
from fastrl.metrics.catalogue import ALWAYS, BUILT_IN, FOR_SIMULATORS
from fastrl.schema.limits import NEVER
from fastrl.study import Design, Problem


class Measuring:
    """It serves every problem of one horizon whose env is of the same class, and is as well solved."""

    def __init__(self, design: Design, problem: Problem, agent: Abilities, is_traced: bool = False) -> None:
        self._design, self._agent = design, agent
        self._span_ends = problem.span_ends
        scope, catalogue = self._scope(problem), design.catalogue
        metrics = {_entry(metric): metric for metric in design.measures.metrics if metric.applies(scope)}
        self._by_problem = {name: m for name, m in metrics.items() if m.reads_model or unverified(type(m))}
        columns = {
            column.name: (column, name) for name, metric in metrics.items() for column in metric.columns_in(scope)
        }
        ordered = [columns[name] for name in catalogue.names if name in columns]
        curves = tuple((column.name, name, column.function) for column, name in ordered if column.in_curves)
        self.curves = tuple(name for name, *_ in curves)
        self.reported = (*(column.name for column, _ in ordered if column.in_trials), "status", "_fault")
        self.keep_curves = 0 if is_traced else design.measures.keep_curves
        self.inputs: dict[str, object] = {
            **{name: _part(metric, scope) for name, metric in metrics.items() if name not in self._by_problem},
            "metrics": tuple(metrics),
            "agent_watchers": tuple(name for name, m in metrics.items() if m._watches_agent or unverified(type(m))),
            "curves": curves,
            "at_end": tuple((column.name, name, column.function) for column, name in ordered if not column.in_curves),
            "curve_count": Fixed(len(curves)),
            "latest": Field((len(curves),), "float64", is_cold=True),
            "may_lack_values": scope.has_states or bool(design.measures.own),
            "first_lacking": Fixed(0 if scope.has_states else sum(name in BUILT_IN.names for name in self.curves)),
            "reported": self.reported,
            **{f"out_{name}": FromTask(dtype="float64", place="column") for name in self.reported},
            **_clock(problem, scope.has_states),
            "seed": int(np.uint64(design.seed).view(np.int64)),
            "is_traced": is_traced,
            "keeps_curves": self.keep_curves > 0,
        }
        if is_traced:
            self.inputs["trace"] = part(Trace, {"has_estimates": agent.has_estimates, "has_policy": agent.has_policy})
        if self.keep_curves:
            self.inputs["kept_row"] = FromTask(dtype="int32", place="column")
            self.inputs["kept_curves"] = FromTask(0, "checkpoint_count", "curve_count", dtype="float64")
        self.common = part(Trial, self.inputs)

    def of_problem(self, problem: Problem) -> Part:
        """The env, and the metrics whose inputs depend on it."""
        inputs = {"env": problem.env.dynamics()}
        if self._by_problem:
            scope = self._scope(problem)
            inputs |= {name: _part(metric, scope) for name, metric in self._by_problem.items()}
        return part(Trial, inputs)

    def cost(self, problem: Problem) -> int:
        """Of a trial's values, in plain steps."""
        scope, checkpoints = self._scope(problem), len(problem.checkpoints)
        return int(sum(metric._cost_in_steps(scope, checkpoints) for metric in self._by_problem.values()))

    def _scope(self, problem: Problem) -> Scope:
        measures = self._design.measures
        return Scope(problem.env, self._agent, self._span_ends, measures.criterion, measures.requested)


def _entry(metric: Metric) -> str:
    """Its name in the loop. A built-in one goes by its class's, so that another can link to it."""
    return type(metric).__name__ if metric in (*ALWAYS, *FOR_SIMULATORS) else f"metric {metric.name}"


def _part(metric: Metric, scope: Scope) -> Part:
    return part(type(metric), metric.inputs(scope))


def _clock(problem: Problem, has_episodes: bool) -> dict[str, object]:
    return ({} if has_episodes else {"episode": Fixed(1)}) | {
        "horizon": problem.horizon,
        "by_episode": problem.unit == "episode",
        "max_steps": problem.max_steps,
        "window_start": problem.window_start,
        "checkpoints": np.append(problem.checkpoints, NEVER),
        "checkpoint_count": len(problem.checkpoints),
    }
