"""The loop's own state, which is the root of every kernel's frames."""

from fastrl.agents.base import Agent
from fastrl.envs.dynamics import Dynamics
from fastrl.kernel.copies import Copies
from fastrl.kernel.feedback import Feedback
from fastrl.lanes import Lanes
from fastrl.lanes.components import Component
from fastrl.lanes.frames import has
from fastrl.lanes.memory import Array, Counter, Entries, FromTask, Input, Link, Variable
from fastrl.lanes.symbolic import primitive
from fastrl.lanes.tables import TableView

LOGGED = ("state", "action", "reward", "next_state", "done", "target", "q_before", "q_after")
Numbers = TableView[TableView[TableView[float]]]


class Trace(Component, verified=True):
    """The tables that `tracing` fills."""

    states, actions = Link[int]("env", "states"), Link[int]("env", "actions")
    has_estimates, has_policy = Input[bool](), Input[bool]()
    rows = FromTask[int]()
    log = FromTask[TableView[TableView[float]]](0, len(LOGGED), dtype="float64")
    visits = FromTask[Numbers](0, "states", "actions", dtype="float64")  # by trial, as are the next three
    learned = truth = chosen = visits


class Trial(Component, verified=True):
    """A vector of trials. Its lanes step together, so `t` is one number.

    Each has its own `next_stop` on the study's clock, which counts steps or episodes.
    """

    env, agent = Input[Dynamics[object]](), Input[Agent]()
    copies, feedback = Input[Copies](), Input[Feedback]()  # on bandits with segments, and with late rewards
    states, actions = Link[int]("env", "states"), Link[int]("env", "actions")
    metrics = Input[tuple[str, ...]]()  # each is a part under its name
    agent_watchers = Input[tuple[str, ...]]()  # those of them whose `step` may read the agent
    # Each is (column, metric, function): first for `curves`, and then for those that only `trials` has.
    curves, at_end = Input[tuple[tuple[str, str, str], ...]](), Input[tuple[tuple[str, str, str], ...]]()
    reported, curve_count = Input[tuple[str, ...]](), Input[int]()

    seed, horizon, max_steps, window_start = Input[int](), Input[int](), Input[int](), Input[int]()
    by_episode, has_episodes = Input[bool](), Link[bool]("env", "has_episodes")
    checkpoints, checkpoint_count = Array[TableView[int]](per_lane=False), Input[int]()
    is_traced, trace, keeps_curves = Input[bool](), Input[Trace](), Input[bool]()
    # From this curve on, some lanes of a vector may have NaN, and are then left out of it.
    may_lack_values, first_lacking = Input[bool](), Input[int]()
    width, real = Input[int](), Input[str]()

    t = Counter()
    episode = Variable(int)  # from 1
    episode_start = Variable(int)  # the steps taken before it
    next_stop, checkpoint = Variable(int), Variable(int, cold=True)
    is_cut_short, fault = Variable(bool, cold=True), Variable(int)
    latest = Input[Entries]()  # the values of `curves`

    number = FromTask[Lanes](dtype="int32", place="column")  # the trial's
    cell = FromTask[Lanes](dtype="int32", place="column")  # which of the task's settings; -1 in lanes that only pad
    setting_inputs = FromTask[TableView[float]](0, dtype="float64")  # [cell, input], flattened
    input_paths = Input[tuple[tuple[str, ...], ...]]()
    tallies = FromTask[bool](dtype="bool")
    moments = FromTask[TableView[Numbers]](0, "checkpoint_count", "curve_count", 4, dtype="float64")
    # With `keep_curves`: a row for each kept trial. A lane that is not kept has -1.
    kept_row, kept_curves = Input[Lanes](), Input[Numbers]()

    vectors = FromTask[int]()
    period = FromTask[int]()
    zeroed_bytes = FromTask[int]()
    progress = FromTask[TableView[int]](2)  # vectors finished, and the clock of the one under way


@primitive
def clock(trial: Trial) -> Lanes | int:
    return trial.episode - 1 if trial.by_episode else trial.t


@primitive
def tell_metrics(trial: Trial, hook: str, *arguments: object) -> None:
    """Call this function of each metric that has it."""
    for name in trial.metrics:
        if has(metric := getattr(trial, name), hook):
            getattr(metric, hook)(*arguments)


@primitive
def tell_step(trial: Trial, has_learned: bool, *transition: object) -> None:
    """Metrics that may read the agent hear of a step after it has learned, and the others before."""
    for name in trial.metrics:
        if (name in trial.agent_watchers) == has_learned and has(metric := getattr(trial, name), "step"):
            metric.step(*transition)
