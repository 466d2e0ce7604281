"""How good the agent's values and its greedy policy are at each checkpoint, and whether they have converged."""

import math
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from fastrl.agents.interface import estimates, preferences
from fastrl.envs.bandits.dynamics import BanditDynamics
from fastrl.envs.models import Stages
from fastrl.lanes import Lanes, Value, anyof, isfinite, maximum, where
from fastrl.lanes.across import in_mask, lane_mask, lowest_lane, pick
from fastrl.lanes.components import compiled
from fastrl.lanes.frames import as_lanes, one_lane, part_count, part_of
from fastrl.lanes.memory import Input, Link, Variable
from fastrl.lanes.parts import Shared, part
from fastrl.lanes.symbolic import out_of_line
from fastrl.lanes.tables import first_row
from fastrl.metrics.base import Column, Metric, Scope
from fastrl.metrics.policy_loss.evaluation import Method, PolicyLoss, policy_loss
from fastrl.metrics.policy_loss.iteration import LEAST_LOSS
from fastrl.metrics.policy_loss.optimality import Optimality
from fastrl.metrics.policy_loss.scheduled import ScheduledLoss, scheduled_loss
from fastrl.metrics.q_error import ErrorByState, ErrorOfTable, largest_error
from fastrl.solver.mdp import Mdp, Solution

_TOGETHER_UP_TO = 5000  # states. On a larger MDP, lanes' policies go different ways.
_ROUNDING = 1e-9
_MULTIPLICATIONS_IN_A_STEP, _ENTRIES_IN_A_STEP = 32, 16  # that take as long as a plain step does
_COLUMNS = [
    Column("q_error", "lower", "q_error"),
    Column("q_bias", "nearer zero", "q_bias"),
    Column("policy_loss", "lower", "policy_loss"),
    Column("converged", "higher", "converged", dtype=bool),
    Column("converged_step", "lower", "converged_step", in_curves=False, dtype=int),
]


class Convergence(Metric, verified=True):
    """One component gives all of these columns, because they share their work."""

    ceiling, by_error, within = Input[Lanes](), Input[bool](), Input[float]()
    horizon, checkpoint_time = Link[int]("horizon"), Link[Lanes]("next_stop")
    is_cut_short = Link[Lanes]("is_cut_short")

    error, bias, loss = Variable(cold=True), Variable(cold=True), Variable(cold=True)
    diverged = Variable(bool, cold=True)
    since = Variable(int, cold=True)  # the checkpoint from which it has been converged, or 0

    if TYPE_CHECKING:

        def assess(me, is_last: bool) -> tuple[Value, Value, Value]:
            """The error in Q, which is not finite if a value is not; its bias; and the greedy policy's loss."""

    def columns(self) -> list[Column]:
        return _COLUMNS

    def columns_in(self, scope: Scope) -> list[Column]:
        if scope.agent.has_estimates:
            return _COLUMNS
        return _COLUMNS[2:3] if scope.criterion.metric == "q_error" else _COLUMNS[2:]

    def inputs(self, scope: Scope) -> dict[str, object]:
        by_error, within = Shared(scope.criterion.metric == "q_error"), Shared(float(scope.criterion.within))
        return {"ceiling": float(scope.agent.ceiling), "by_error": by_error, "within": within}

    @compiled
    def checkpoint(me, is_last: bool) -> None:
        error, bias, loss = me.assess(is_last)
        diverged = me.diverged | ~(error < me.ceiling)
        converged = ~diverged & (where(me.by_error, error, loss) <= me.within)
        me.since = where(converged, where(me.since == 0, me.checkpoint_time, me.since), 0)
        me.error, me.bias = where(diverged, math.inf, error), where(diverged, math.inf, bias)
        me.loss, me.diverged = loss, diverged

    @compiled
    def q_error(me) -> Value:
        return me.error

    @compiled
    def q_bias(me) -> Value:
        return me.bias

    @compiled
    def policy_loss(me) -> Value:
        return me.loss

    @compiled
    def converged(me) -> Value:
        return me.since > 0

    @compiled
    def converged_step(me) -> Value:
        since = as_lanes(me, me.since, "float64")
        return where((since > 0) & (5 * since <= 4 * me.horizon) & ~me.is_cut_short, since, math.nan)


class ArmConvergence(Convergence, verified=True):
    arms = Link[BanditDynamics]("env")

    def applies(self, scope: Scope) -> bool:
        return scope.agent.has_policy and scope.is_solved and not scope.has_states

    @compiled
    def checkpoint(me, is_last: bool) -> None:
        for number in range(part_count(me)):
            Convergence.checkpoint(part_of(me, number), is_last)

    @compiled
    def assess(me, is_last: bool) -> tuple[Value, Value, Value]:
        """With segments: the largest of their errors, and the other two by their shares."""
        if not me.arms.has_segments:
            return me.assess_arms(0)
        largest: Value = 0.0
        mean_bias: Value = 0.0
        mean_loss: Value = 0.0
        for s in range(me.states):
            error, bias, loss = me.assess_arms(s)
            largest = maximum(largest, where(isfinite(error), error, math.inf))
            mean_bias, mean_loss = mean_bias + me.arms.shares[s] * bias, mean_loss + me.arms.shares[s] * loss
        return largest, mean_bias, mean_loss

    @compiled
    def assess_arms(me, s: int) -> tuple[Value, Value, Value]:
        q, liking, best = estimates(me.agent, s), preferences(me.agent, s), me.arms.best_value(s)
        top, highest = liking.max(), q[0]
        error: Value = 0.0
        total: Value = 0.0
        ties: Value = 0
        shortfall: Value = 0.0
        for a in range(me.actions):  # one pass for all, because checkpoints can be as common as steps
            mean, chosen = me.arms.true_value(s, a), ~(liking[a] < top)
            error, total, highest = maximum(abs(q[a] - mean), error), total + q[a], maximum(q[a], highest)
            ties += chosen
            shortfall += where(chosen, best - mean, 0.0)
        return where(isfinite(total), error, math.nan), highest - best, shortfall / ties


class StateConvergence(Convergence, verified=True):
    reads_model = True

    errors, optimality, policy = Input[ErrorByState | ErrorOfTable](), Input[Optimality](), Input[PolicyLoss]()
    is_scheduled, scheduled = Input[bool](), Input[ScheduledLoss]()
    needs_loss, by_lane = Input[bool](), Input[bool]()
    cell = Link[Lanes]("cell")
    largest_error, mean_bias, greedy_loss = Variable(cold=True), Variable(cold=True), Variable(cold=True)

    def applies(self, scope: Scope) -> bool:
        return scope.agent.has_policy and scope.is_solved and scope.has_states

    def columns_in(self, scope: Scope) -> list[Column]:
        """The policy's loss is dear, so by default it is worked out only at the end."""
        columns = super().columns_in(scope)
        if "policy_loss" in scope.requested:
            return columns
        return [_LOSS_AT_END if column.name == "policy_loss" else column for column in columns]

    def _cost_in_steps(self, scope: Scope, checkpoints: int) -> float:
        multiplications = _method(scope).cost * (checkpoints if _needs_loss(scope) else 1)
        entries = checkpoints * scope.model.states * scope.model.actions
        return multiplications / _MULTIPLICATIONS_IN_A_STEP + entries / _ENTRIES_IN_A_STEP

    def inputs(self, scope: Scope) -> dict[str, object]:
        model, (mdp, solution), needs_loss = scope.model, _solved(scope), _needs_loss(scope)
        scheduled = scheduled_loss(mdp, solution) if needs_loss and mdp is model else None
        errors = largest_error(solution, model.states, scope.agent)
        return super().inputs(scope) | {
            "errors": errors,
            "policy": _method(scope).part,
            "optimality": part(Optimality, {"states": mdp.states}),
            "is_scheduled": scheduled is not None,
            "scheduled": scheduled,
            "needs_loss": Shared(needs_loss),
            "by_lane": model.states > _TOGETHER_UP_TO,
        }

    @compiled
    def start(me) -> None:
        me.errors.start()

    @compiled
    def step(me, s: Lanes, a: Lanes, r: Lanes, s2: Lanes, done: Lanes) -> None:
        me.errors.visit(s)

    @compiled
    def assess(me, is_last: bool) -> tuple[Value, Value, Value]:
        """A loss that is above 0, and not needed, is given as infinity, which is far cheaper to establish."""
        waiting = lane_mask(me.cell >= 0)
        while waiting != 0:
            lane = lowest_lane(waiting)
            if me.by_lane:
                one_lane(me, lane).assess_problem(1, is_last)
                waiting &= waiting - 1
            else:
                problem = first_row(me.policy.gaps)
                lanes = waiting & lane_mask(as_lanes(me, problem == pick(problem, lane), "bool"))
                me.assess_problem(lanes, is_last)
                waiting &= ~lanes
        return me.largest_error, me.mean_bias, me.greedy_loss

    @compiled
    def assess_problem(me, lanes: int, is_last: bool) -> None:
        """In these lanes, a bit for each, which all have the same tables."""
        example, wanted = one_lane(me, lowest_lane(lanes)), in_mask(lanes, me.cell)
        mdp = example.policy
        bias: Value = 0.0
        for k in range(mdp.start_count()):
            s = mdp.start_state(k)
            bias += mdp.start_odds[s] * (estimates(me.agent, s - mdp.offset).max() - mdp.v_star[s])
        is_optimal = in_mask(me.optimality.optimal_among(lanes, mdp), me.cell)
        is_known = where(is_optimal, not mdp.may_idle, not (is_last or me.needs_loss))
        loss = as_lanes(me, where(is_optimal, 0.0, math.inf), "real")
        if me.is_scheduled and not is_last and anyof(wanted & ~is_known):
            loss = where(is_known, loss, me.scheduled.value(example.scheduled, mdp))
            # Its last digits are not those of the other method, so they must not decide `converged`.
            is_known |= abs(loss - me.within) > _ROUNDING * me.within + LEAST_LOSS
        me.mean_bias, me.greedy_loss = where(wanted, bias, me.mean_bias), where(wanted, loss, me.greedy_loss)
        unknown = lane_mask(~is_known)
        while lanes != 0:
            one = one_lane(me, lowest_lane(lanes))
            one.largest_error = one.errors.value()
            if unknown & lanes & -lanes != 0:
                one.greedy_loss = out_of_line(PolicyLoss.value, one.policy)
            lanes &= lanes - 1
        me.greedy_loss = where(wanted & ~is_optimal, maximum(me.greedy_loss, LEAST_LOSS), me.greedy_loss)


_LOSS_AT_END = _COLUMNS[2]._replace(in_curves=False)
_methods: WeakKeyDictionary[Mdp, Method] = WeakKeyDictionary()


def _solved(scope: Scope) -> tuple[Mdp, Solution]:
    if isinstance(model := scope.model, Stages):
        return model.stacked, model.stacked_solution
    assert isinstance(model, Mdp)
    return model, scope.env.solution


def _method(scope: Scope) -> Method:
    mdp, solution = _solved(scope)
    if mdp not in _methods:
        _methods[mdp] = policy_loss(mdp, solution, scope.model.states)
    return _methods[mdp]


def _needs_loss(scope: Scope) -> bool:
    """At every checkpoint."""
    return "policy_loss" in scope.requested or (scope.criterion.metric == "policy_loss" and scope.criterion.within > 0)
