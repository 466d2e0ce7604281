"""Checking what an env's functions return: its type as the kernel compiles, and its value as it runs."""

from typing import cast

from fastrl.lanes import Lanes, Row, isfinite
from fastrl.lanes.effects import JOINT_DRAW, noting
from fastrl.lanes.faults import STRAY_REWARD, STRAY_START, STRAY_STATE
from fastrl.lanes.frames import Method, as_lanes, kept_below, report
from fastrl.lanes.symbolic import KernelError, Place, primitive
from fastrl.lanes.values import Index, lift


@primitive
def reward_from(function: object, r: object) -> Lanes:
    method = cast(Method, function)
    reward = as_lanes(method.frame, _number(method, r, "the reward, as one number"), "real")
    if method.frame._checked:
        report(method.frame, STRAY_REWARD, ~isfinite(reward))
    return reward


@primitive
def state_from(function: object, s: object, fault: int = STRAY_START) -> Lanes:
    """One that is out of range is reported and replaced."""
    method = cast(Method, function)
    if (number := _number(method, s, "the state, as one whole number")).is_float:
        raise _mistake(method, "the state as a whole number: write integer(x), or keep it in a Variable(int)")
    if method.frame._checked:
        number = kept_below(method.frame, fault, number, cast(Index, method.frame.states))
    return as_lanes(method.frame, number, "int32")


@primitive
def transition_from(function: object, returned: object) -> tuple[Lanes, Lanes, Lanes]:
    method = cast(Method, function)
    if type(returned) is not tuple or len(returned) != 3:
        raise _mistake(method, "three things: the next state, the reward, and whether the episode is done")
    s2, r, done = returned
    if (ends := _number(method, done, "a condition for done")).is_float:
        raise _mistake(method, "the next state, the reward and done, in that order; done is a condition, such as False")
    return state_from(method, s2, STRAY_STATE), reward_from(method, r), as_lanes(method.frame, ends, "bool")


@primitive
def means_from(function: object) -> Row:
    if isinstance(function, Row):  # a table
        return function
    method = cast(Method, function)
    with noting() as effects:
        row = method()
    if JOINT_DRAW in effects:
        raise _mistake(method, "the means without drawing; draw them in start or step, and keep them in a table")
    if not isinstance(row, Row) or row.rank != 1 or not row.could_have(cast(Index, method.frame.actions)):
        raise _mistake(method, 'a row with an entry for each arm, such as a Table("actions")')
    return row


def _number(method: Method, x: object, wanted: str) -> Lanes:
    if not isinstance(x, Lanes | int | float):
        raise _mistake(method, wanted)
    return lift(x)


def _mistake(method: Method, wanted: str) -> KernelError:
    return KernelError(f"{method.function.__name__} must return {wanted}", Place.of(method.function))
