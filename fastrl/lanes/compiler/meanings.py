"""What Python's syntax and well-known functions mean in kernel code, and what to write for those with no meaning."""

import math
import operator
from collections.abc import Callable, Hashable, Mapping, MutableMapping
from contextvars import ContextVar
from types import FunctionType, MethodType
from typing import cast

import numpy as np

from fastrl.lanes import maths
from fastrl.lanes.compiler.origins import is_library, unwrapped
from fastrl.lanes.effects import JOINT_DRAW, checked_component, note
from fastrl.lanes.frames import Frame
from fastrl.lanes.layout import Path
from fastrl.lanes.overflow import Checked, as_stored
from fastrl.lanes.rows import Row
from fastrl.lanes.streams import Distributions, JointStream, SeparateStream
from fastrl.lanes.symbolic import KernelError, Symbolic, emitter
from fastrl.lanes.tables import TableView
from fastrl.lanes.values import BRANCH_ADVICE, Arithmetic, Lanes, Value, convert, lift, where

# The status to give if the operation at hand overflows. It is 0 in a verified component's code.
on_overflow: ContextVar[int] = ContextVar("on_overflow", default=0)
_CAN_WRAP = {
    *(getattr(operator, name) for name in ("add", "sub", "mul", "floordiv", "mod", "neg", "lshift", "rshift")),
    *(getattr(operator, name) for name in ("and_", "or_", "xor", "lt", "le", "gt", "ge", "eq", "ne")),
    *(abs, where, maths.maximum, maths.minimum, maths.clip, maths.integer),
}

_DRAWS = "me.random has uniform(), normal(), below(n), bits(), gamma(shape), beta(a, b) and dirichlet(row)"
_MEMORY = 'declare what a trial keeps in the class, as `q = Table("actions")` or `total = Variable()`'
_INSTEAD = {
    "print": "Look at study.trace or study.inspect",
    "super": "Name the class, as in EpsilonGreedy.learn(me, a, r)",
    "round": "Write floor(x + 0.5)",
    "ceil": "Write -floor(-x)",
    "any": "Write row.sum() > 0",
    "all": "Write row.sum() == row.choices",
    **dict.fromkeys(("enumerate", "zip", "reversed"), "Write `for a in range(me.actions):` and index the rows"),
    **dict.fromkeys(("zeros", "ones", "full", "empty", "array", "zeros_like", "list"), f"Instead, {_MEMORY}"),
}


def _apply(function: Callable[..., object], *operands: object, **keywords: object) -> object:
    if (status := on_overflow.get()) and operands:
        if getattr(function, "__name__", "") == "below":  # the function, or a stream's method
            as_stored(cast(Value, operands[-1]), status)
        elif function in _CAN_WRAP and not keywords and any(isinstance(x, Arithmetic) for x in operands):
            return Checked(cast(Callable[..., Lanes], function))(*operands, status)
    return function(*operands, **keywords)


def _storable(table: object, value: object) -> object:
    is_whole = isinstance(table, TableView) and table.field.dtype == "int32"
    return as_stored(cast(Value, value), status) if is_whole and (status := on_overflow.get()) else value


def _truth(x: object) -> Lanes:
    if isinstance(x, Row) or (isinstance(x, Lanes) and x.vector):
        raise KernelError(BRANCH_ADVICE)
    return convert(lift(x), "bool")


def _reduction(name: str, of_values: Callable[..., object] | None = None) -> Callable[..., object]:
    def reduce(*operands: object) -> object:
        if len(operands) == 1 and isinstance(operands[0], Row):
            return getattr(operands[0], name)()
        if len(operands) > 1 and of_values:
            return _apply(of_values, *operands)
        raise KernelError(f"{name} takes a row here, such as me.q or me.q[s]")

    return reduce


def _item(container: object, index: object) -> object:
    if isinstance(container, Lanes):
        raise KernelError("this is one number for each trial, so it takes no index")
    if isinstance(container, Symbolic) or (isinstance(container, tuple) and isinstance(index, int)):
        return cast(Mapping[object, object], container)[index]
    raise KernelError(
        "a tuple, or a global list or array, takes only a constant index. Return it from inputs() as an array"
    )


def _note_change(path: Path) -> None:
    """A trial would otherwise depend on which metrics watch it."""
    if checked_component() not in (None, path[0]):
        raise KernelError(f"this changes the {path[0]}, which other code may only read. Keep a copy in `me`")
    note(path)


def set_item(container: object, index: object, value: object) -> None:
    if isinstance(container, TableView):
        _note_change(container.path)
    elif isinstance(container, Row):
        raise KernelError("only a Table's entries can be changed. Write where(row.index == a, x, row)")
    elif not isinstance(container, Symbolic) or isinstance(container, Lanes):
        raise KernelError(f"only a Table's entries can be changed: {_MEMORY}")
    cast(MutableMapping[object, object], container)[index] = _storable(container, value)


def in_place(operation: Callable[..., object], x: object, y: object) -> object:
    """`x += y` for a variable x. If it names part of a table, the table changes, as a NumPy array would."""
    if not isinstance(x, TableView):
        return _apply(operation, x, y)
    set_item(x, (), _apply(operation, x, y))
    return x


def check_range(*ends: object) -> None:
    """Numba would round a real number down, where Python refuses it."""
    if any(isinstance(x, float) or (isinstance(x, Lanes) and x.is_float and not x.vector) for x in ends):
        raise KernelError("range needs whole numbers: divide with //, or write integer(x)")


def get_attribute(owner: object, name: str) -> object:
    try:
        return getattr(owner, name)
    except AttributeError, KernelError:
        if isinstance(owner, Distributions):
            raise KernelError(f"there is no {name!r} here; {_DRAWS}") from None
        if isinstance(owner, SeparateStream):
            raise KernelError(f"a Stream must be told which trials want a draw: .only(wanted).{name}()") from None
        if isinstance(owner, Row) and not hasattr(Row, name):
            raise KernelError(
                f"a row has no {name!r}; it has max(), min(), sum(), mean(), argmax(bits), choose(bits), "
                "sample(uniform), index and choices"
            ) from None
        if isinstance(owner, Lanes):
            raise KernelError(f"this is one number for each trial, and not a row, so it has no {name!r}") from None
        raise


def set_attribute(owner: object, name: str, value: object) -> None:
    if not isinstance(owner, Frame):
        raise KernelError(f"kernel code changes only what belongs to `me`: {_MEMORY}")
    _note_change(path := (*owner._path, name))
    is_field = path in owner._cursor.layout.fields
    setattr(owner, name, _storable(owner._cursor.view(path), value) if is_field else value)


def _refusal(advice: str) -> Callable[..., object]:
    def refuse(*_: object) -> object:
        raise KernelError(advice)

    return refuse


_MEANINGS: dict[object, Callable[..., object]] = {
    bool: _truth,
    operator.not_: lambda x: ~_truth(x),
    operator.pos: lambda x: x,
    operator.getitem: _item,
    operator.contains: _refusal("kernel code has no `in`; write (x == 1) | (x == 2)"),
    float: maths.real,
    int: maths.integer,
    len: lambda x: x.choices if isinstance(x, Row) else len(x),
    sum: _reduction("sum"),
    max: _reduction("max", maths.maximum),
    min: _reduction("min", maths.minimum),
    np.where: where,
    **dict.fromkeys((abs, np.abs, math.fabs), abs),
    **dict.fromkeys((pow, np.power, math.pow), maths.power),
    **{getattr(np, name): _reduction(name) for name in ("sum", "mean", "max", "min", "argmax")},
    **{getattr(np, name): getattr(maths, name) for name in ("maximum", "minimum", "clip")},
    **{
        getattr(module, name): getattr(maths, name)
        for module in (math, np)
        for name in ("sqrt", "log", "exp", "floor", "isfinite")
    },
}


def invoke(function: object, *arguments: object, **keywords: object) -> object:
    if isinstance(function, Lanes | Row | int | float):
        raise KernelError(
            "this is a value, so it cannot be called; remove the brackets. "
            "Only Exploration, StepSize, LearningRate and Temperature parameters are called"
        )
    if isinstance(stream := getattr(function, "__self__", None), JointStream | SeparateStream):
        _note_change(stream._path)
        note(*[JOINT_DRAW] * isinstance(stream, JointStream))
    if isinstance(function, MethodType) and isinstance(function.__self__, Symbolic):
        return _apply(function, *arguments, **keywords)
    if isinstance(function, Symbolic):
        if not callable(function):
            raise KernelError(f"this cannot be called; {_DRAWS}")
        return function(*arguments, **keywords)
    function = unwrapped(function)
    if isinstance(function, Hashable) and function in _MEANINGS:
        return _apply(_MEANINGS[function], *arguments, **keywords)
    if callable(function) and (hasattr(function, "is_primitive") or getattr(function, "__module__", "") == "_operator"):
        return _apply(function, *arguments, **keywords)
    if isinstance(function, FunctionType) and not is_library(function):
        return emitter().call(function, *arguments, **keywords)
    raise KernelError(_why_not(function))


def _why_not(function: object) -> str:
    module, name = getattr(function, "_origin_", None) or (
        getattr(function, "__module__", ""),
        getattr(function, "__name__", type(function).__name__),
    )
    if "random" in str(module):
        return f"kernel code cannot call {name}, since each trial has its own random numbers: {_DRAWS}"
    instead = _INSTEAD.get(name, "It has the functions of fastrl.lanes, me.random, and your own plain functions")
    return f"kernel code cannot call {name}. {instead}"
