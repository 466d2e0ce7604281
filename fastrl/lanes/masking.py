"""Calling a kernel function in just the lanes that want it, as if the others did not exist."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

from fastrl.lanes.across import anyof, branch, lane_mask, lowest_lane
from fastrl.lanes.effects import HAS_LOOP, checking, noting
from fastrl.lanes.frames import Frame, Method
from fastrl.lanes.layout import Group, Path
from fastrl.lanes.streams import JointStream
from fastrl.lanes.symbolic import emitter, primitive
from fastrl.lanes.tables import TableView
from fastrl.lanes.values import Lanes, Value, lift, where


@primitive
def only_where(wanted: Lanes, function: Callable[[], None]) -> None:
    """`function` is a component's, as in `me.restart`. Its draws from `me.random` advance in those lanes alone.

    If it has no loop and changes only single numbers, it runs in all lanes, and the others get their numbers back.
    Otherwise it runs for one lane at a time.
    """
    method = cast(Method, function)
    cursor = replace(method.frame._cursor, is_alone=True)
    in_all_lanes = Method(method.function, Frame(cursor, method.frame._path))
    with noting() as effects:
        branch(lift(False), in_all_lanes, lambda: None)  # only to learn its effects
    paths = sorted({_held_in(method.frame, path) for path in effects if isinstance(path, tuple)} | {("fault",)})
    if HAS_LOOP in effects or not all(_is_small(method.frame, path) for path in paths):
        return emitter().call(one_at_a_time, wanted, method)

    def run_and_restore() -> None:
        views = [cursor.view(path) for path in paths]
        before = [[view[index] for index in _indices(view)] for view in views]
        in_all_lanes()
        for view, values in zip(views, before, strict=True):
            for index, value in zip(_indices(view), values, strict=True):
                view[index] = where(wanted, view[index], value)

    with checking(None):
        branch(anyof(wanted), run_and_restore, lambda: None)


def one_at_a_time(wanted: Lanes, method: Method) -> None:
    waiting = lane_mask(wanted)
    while waiting != 0:
        in_lane(method, lowest_lane(waiting))()
        waiting &= waiting - 1


@primitive
def in_lane(method: Method, lane: Value) -> Method:
    """In a vector of one lane, code means just what it does in all of them."""
    cursor = method.frame._cursor
    cursor = replace(cursor, lane=cursor.lane + lane, vector=cursor.layout.vector._replace(width=1), is_alone=True)
    return Method(method.function, Frame(cursor, method.frame._path))


def _held_in(frame: Frame, path: Path) -> Path:
    """The field that holds what was changed: for a stream, its state."""
    entry = frame._cursor.layout.entries[path]
    if isinstance(entry, Group):
        return (*path, "for_one", "state") if entry.frame is JointStream else (*path, "state")
    return path


def _is_small(frame: Frame, path: Path) -> bool:
    field = frame._cursor.layout.fields[path]
    return field.place == "lane" and field.dims in ((), (4,))  # a stream's state has four words


def _indices(view: TableView[Lanes]) -> list[Any]:
    return list(range(cast(int, view.size))) if view.rank else [()]
