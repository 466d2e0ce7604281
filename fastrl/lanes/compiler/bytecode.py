"""What a function's bytecode names."""

import dis
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType
from typing import NamedTuple

_ATTRIBUTES = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR")
_GLOBALS = ("LOAD_GLOBAL", "LOAD_NAME")
_ME = "me"
UNNAMED = ""  # stands for a local variable, an item or a call's result, which could be any object that is passed on


class Usage(NamedTuple):
    globals: list[str]
    attributes: set[tuple[str, str]]  # ("np", "sqrt") for `np.sqrt`
    passed_on: set[str]  # the globals and attributes that are used other than to read an attribute of theirs


@lru_cache(maxsize=4096)
def usage(code: CodeType) -> Usage:
    """That of the code and of the functions inside it."""
    read, attributes, passed_on = set(), set(), {_ME}
    owner = UNNAMED
    for step in _instructions(code):
        if step.opname in _ATTRIBUTES:
            attributes |= {(owner, step.argval), (UNNAMED if step.is_jump_target else owner, step.argval)}
            owner = step.argval
        elif step.opname != "EXTENDED_ARG":
            passed_on.add(owner)
            last = step.argval[-1] if "FAST" in step.opname and isinstance(step.argval, tuple) else step.argval
            if step.opname in _GLOBALS:
                read.add(last)
            # `me` is no object of the user's, so `me.t` is no reason to look for a `t` in those.
            is_me = ("FAST" in step.opname or step.opname == "LOAD_DEREF") and last == _ME
            owner = last if step.opname in _GLOBALS or is_me else UNNAMED
    return Usage(sorted(read), attributes, passed_on)


def arguments(code: CodeType) -> tuple[str, ...]:
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]


def outline(code: CodeType) -> list[str]:
    """Which names, numbers and operators the code has. Unlike its bytecode, that is the same in every Python."""
    words = {*usage(code).globals, *(name for _, name in usage(code).attributes)}
    for step in _instructions(code):
        if step.opname in ("LOAD_CONST", "LOAD_SMALL_INT", "RETURN_CONST"):
            words.update(map(repr, _numbers(step.argval)))
        elif step.opname == "COMPARE_OP":
            words.add(step.argval)
        elif step.opname == "BINARY_OP" and step.argrepr != "[]":
            words.add(step.argrepr)
    return [*arguments(code), *sorted(words)]


def has_outline(code: CodeType) -> bool:
    """Not with a `def` or `class` inside, whose annotations and line numbers only some Pythons put in the bytecode."""
    return not any(isinstance(inner, CodeType) and inner.co_name.isidentifier() for inner in code.co_consts)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _numbers(constant: object) -> Iterator[object]:
    """Without 0, 1 and -1, which like text and None each Python adds or leaves out in its own places."""
    if isinstance(constant, slice):
        yield from _numbers((constant.start, constant.stop, constant.step))
    elif isinstance(constant, tuple | frozenset):
        yield from (number for member in constant for number in _numbers(member))
    elif type(constant) is float or (type(constant) is int and abs(constant) > 1):
        yield constant
