"""Sorting settings into batches, each of which one program runs: its settings may share a vector of lanes."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, cast

import numpy as np

from fastrl.agents.interface import abilities, agent_part
from fastrl.agents.precision import precision
from fastrl.arrays import Floats, Integers
from fastrl.envs.models import is_simulated, is_solved
from fastrl.envs.observations import STATE
from fastrl.kernel.measuring import Measuring
from fastrl.kernel.program import Program
from fastrl.kernel.routing import Routing
from fastrl.kernel.trial import Trial
from fastrl.lanes.binding import bind
from fastrl.lanes.layout import Alias, Group
from fastrl.lanes.parts import Form, Part, part
from fastrl.study import Design, Setting

_MOST_TABLE_BYTES = 2**24  # of a batch's problems together, since each of its tasks carries them all
_SHORT_ROW = 8  # actions. Longer rows of an MDP's table overflow the registers of a wide vector.


class Batch(NamedTuple):
    program: Program
    settings: Integers
    numbers: Floats  # [setting, input]


@dataclass
class _Gathered:
    leader: Setting
    measuring: Measuring
    agent: Form
    real: str
    problems: list[Part] = field(default_factory=list)
    table_bytes: int = 0
    # For each setting. Its numbers lie end to end, since a list for each would keep the garbage collector busy.
    settings: list[int] = field(default_factory=list)
    places: list[int] = field(default_factory=list)  # in `problems`
    numbers: list[float] = field(default_factory=list)


def batches(design: Design, settings: Iterable[int], is_traced: bool = False) -> tuple[int, Iterator[Batch]]:
    """How many there are, and the batches."""
    settings = sorted(settings)
    envs = dict.fromkeys(design.settings[number].problem.env for number in settings)
    for _, (first, *others) in itertools.groupby(envs, type):
        first.prepare([first, *others])
    gathered = _gather(design, settings, is_traced)
    leaders = [each.leader for each in gathered]
    for component in {id(x): x for setting in leaders for x in (setting.agent, setting.problem.env)}.values():
        component.runnable()
    return len(gathered), (_batch(design, each) for each in gathered)


def batch_of(design: Design, setting: int, is_traced: bool = False) -> Batch:
    return next(batches(design, [setting], is_traced)[1])


def _gather(design: Design, settings: list[int], is_traced: bool) -> list[_Gathered]:
    gathered: list[_Gathered] = []
    open_batches: dict[object, _Gathered] = {}
    measurings: dict[object, Measuring] = {}
    problem, surroundings = None, dict[object, tuple[Measuring, Part]]()
    for number in settings:
        setting = design.settings[number]
        if setting.problem is not problem:
            problem, surroundings = setting.problem, {}
            model, routing = problem.env.model, Routing.of(problem.env)
        agent, inputs = setting.agent, setting.agent.inputs(model)
        if (able := abilities(agent, model)) not in surroundings:
            if (
                kind := (type(problem.env), is_solved(model), problem.has_episodes, problem.horizon, able)
            ) not in measurings:
                measurings[kind] = Measuring(design, problem, able, is_traced)
            surroundings[able] = measurings[kind], measurings[kind].of_problem(problem)
        measuring, around = surroundings[able]
        real = precision(agent, model, problem.horizon, inputs)
        own = agent_part(agent, model, routing.shortcuts(agent) | inputs, problem.max_steps)
        key = measuring, around.form, type(agent), own.form, real, routing
        batch = open_batches.get(key)
        if batch is None or batch.problems[-1] is not around:
            size = sum([array.nbytes for array in around.arrays])
            if batch is None or batch.table_bytes + size > _MOST_TABLE_BYTES:
                gathered.append(batch := _Gathered(setting, measuring, own.form, real))
                open_batches[key] = batch
            batch.problems.append(around)
            batch.table_bytes += size
        batch.settings.append(number)
        batch.places.append(len(batch.problems) - 1)
        batch.numbers += own.numbers
    return gathered


def _batch(design: Design, gathered: _Gathered) -> Batch:
    measuring, problems, count = gathered.measuring, gathered.problems, len(gathered.settings)
    problem, agent = gathered.leader.problem, gathered.leader.agent
    declared_env = Alias(("env", "simulator") if is_simulated(problem.env.model) else ("env",))
    routing = Routing.of(problem.env)
    inputs = {"agent": Part(gathered.agent, (), ()), "real": gathered.real, "declared_env": declared_env}
    rest = part(Trial, inputs | routing.parts(problem.max_steps))
    form = Form(Trial, (*measuring.common.form.inputs, *problems[0].form.inputs, *rest.form.inputs))
    known = [*measuring.common.numbers, *problems[0].numbers] if len(design.env_points) == 1 else []
    binding = bind(form, [[*measuring.common.arrays, *each.arrays] for each in problems], known)
    binding.root = Group({**binding.root.entries, **routing.adapted(binding), "input_paths": tuple(binding.inputs)})
    by_problem = np.array([[*measuring.common.numbers, *each.numbers] for each in problems], float)
    by_agent = np.reshape(gathered.numbers, (count, len(gathered.numbers) // count))
    widest = cast(int, binding.root.child("agent").entries["widest"])
    has_long_rows = problem.env.observation is STATE and problem.env.model.actions > _SHORT_ROW
    program = Program(
        agent=agent.name,
        env=problem.env.name,
        binding=binding,
        real=gathered.real,
        widest=min(widest, 16) if has_long_rows else widest,
        step_cost=agent.step_cost(problem.env.model),
        measuring_cost=measuring.cost(problem),
        horizon=problem.horizon,
        max_steps=problem.max_steps,
        checkpoints=problem.checkpoints,
        catalogue=design.catalogue,
        curves=measuring.curves,
        reported=measuring.reported,
        keep_curves=measuring.keep_curves,
    )
    numbers = np.hstack([by_problem[gathered.places], by_agent, binding.first_rows[gathered.places]])
    return Batch(program, np.array(gathered.settings), numbers)
