"""Calling a kernel function in just the lanes that want it, as if the others did not exist."""

from collections.abc import Callable
from dataclasses import replace
from typing import cast

from fastrl.lanes.access import on_stack
from fastrl.lanes.across import anyof, branch, fold, lane_mask, lowest_lane
from fastrl.lanes.effects import HAS_LOOP, checking, note, noting
from fastrl.lanes.frames import Frame, Method
from fastrl.lanes.layout import Group, Path
from fastrl.lanes.streams import JointStream
from fastrl.lanes.symbolic import KernelError, builder, primitive
from fastrl.lanes.tables import TableView
from fastrl.lanes.values import Lanes, Value, convert, lift, where


@primitive
def only_where(wanted: Value, function: Callable[..., None], *arguments: Value) -> None:
    """Call one of `me`'s functions in just the trials where `wanted` holds: `only_where(me.episode_ends, me.plan)`.

    The others spend no time on it, and their memory and `me.random` stay as they were.
    """
    if not isinstance(function, Method):
        raise KernelError("only_where takes a function of the class, without brackets: only_where(wanted, me.plan, s)")
    method, cursor = function, replace(function.frame._cursor, is_alone=True)
    wanted, given = convert(wanted, "bool", cursor.vector), tuple(map(lift, arguments))

    def in_all_lanes() -> None:
        if Method(method.function, Frame(cursor, method.frame._path))(*given) is not None:
            raise KernelError("only_where cannot hand back what the function returns; keep that in a Variable()")

    with noting() as effects:
        branch(lift(False), in_all_lanes, lambda: None)  # only to learn its effects
    paths = sorted({_held_in(method.frame, path) for path in effects if isinstance(path, tuple)} | {("fault",)})
    if HAS_LOOP in effects or not all(_is_small(method.frame, path) for path in paths):
        with checking(None):
            return one_at_a_time(wanted, method, given)

    def run_and_restore() -> None:
        """Where there is no loop and only single numbers change, it is quicker to undo the others' changes."""
        views = [cursor.view(path) for path in paths]
        before = [[view[index] for index in _indices(view)] for view in views]
        in_all_lanes()
        for view, values in zip(views, before, strict=True):
            for index, value in zip(_indices(view), values, strict=True):
                view[index] = where(wanted, view[index], value)

    with checking(None):
        branch(anyof(wanted), run_and_restore, lambda: None)


@primitive
def one_at_a_time(wanted: Lanes, function: Callable[..., object], arguments: tuple[Value, ...] = ()) -> None:
    """`only_where` for work that is known to be heavy. It compiles sooner.

    In a vector of one lane, code means just what it does in all of them.
    """
    method, given = cast(Method, function), tuple(map(lift, arguments))
    cursor, vector = method.frame._cursor, method.frame._cursor.layout.vector._replace(width=1)
    note(HAS_LOOP)

    def in_each_lane() -> None:
        # To pick a lane from registers, a CPU would store them anew for each lane, and wait for that.
        stored = {k: on_stack(x) for k, x in enumerate(given) if x.vector and x.vector.width > 1}

        def in_lowest(waiting: Lanes, _: Value) -> Lanes:
            lane = lowest_lane(waiting)
            frame = Frame(replace(cursor, lane=cursor.lane + lane, vector=vector, is_alone=True), method.frame._path)
            own = (convert((stored[k] + lane).load(vector), x.dtype) if k in stored else x for k, x in enumerate(given))
            Method(method.function, frame)(*own)
            return waiting & waiting - 1

        fold(0, mask.like(builder().ctpop(mask.value)), in_lowest, lift(mask))

    branch((mask := lane_mask(wanted)) != 0, in_each_lane, lambda: None)


def _held_in(frame: Frame, path: Path) -> Path:
    """The field that holds what was changed: for a stream, its state."""
    entry = frame._cursor.layout.entries[path]
    if isinstance(entry, Group):
        return (*path, "for_one", "state") if entry.frame is JointStream else (*path, "state")
    return path


def _is_small(frame: Frame, path: Path) -> bool:
    field = frame._cursor.layout.fields[path]
    return field.place == "lane" and field.dims in ((), (4,))  # a stream's state has four words


def _indices(view: TableView[Lanes]) -> list[int | tuple[()]]:
    return list(range(cast(int, view.size))) if view.rank else [()]
