"""Hashes of programs and of components' code. Anything of the user's has to be a snapshot, or it is not accepted."""

import hashlib
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import fields
from functools import lru_cache
from itertools import chain
from operator import attrgetter
from pathlib import Path
from types import CodeType, FunctionType
from typing import TypeGuard

import numpy as np

from fastrl.lanes.compiler.bytecode import arguments, has_outline, outline, usage
from fastrl.lanes.compiler.class_snapshots import ClassCopier, Name
from fastrl.lanes.compiler.snapshots import SCALARS, Snapshot, content_of, is_reference
from fastrl.lanes.layout import Alias, Field, Group

_PACKAGE = Path(__file__).parents[2]
# The compiler is not loaded unless it is needed, so it and all that snapshots only refer to are hashed as source.
_SOURCES = ("schema", "lanes", "envs", "agents", "metrics", "kernel", "execution/cuda")
_SOURCE = hashlib.sha256(
    b"".join(path.read_bytes() for part in _SOURCES for path in sorted((_PACKAGE / part).rglob("*.py")))
).hexdigest()
_COMPILED_IN = attrgetter(*(field.name for field in fields(Field) if field.compare))


def fingerprint(value: object) -> str:
    """It changes with anything that could change the compiled code, fastrl's own compiler included."""
    return _Words((_SOURCE, value)).digest()


def class_fingerprints(cls: type) -> tuple[str, str]:
    """Of a user's class, without what it takes from other packages: one that is portable, and one that is exact.

    The first is the same in every Python, and so is blind to some edits, such as swapping two lines. Stored runs hold
    it: a change to what goes into it needs a new format.
    """
    snapshot = ClassCopier(cls).copy
    return _Words(snapshot, portable=True).digest(), _Words(snapshot).digest()


class _Words:
    def __init__(self, value: object, portable: bool = False) -> None:
        self._portable = portable
        self._words: list[str] = []
        self._seen: dict[int, int] = {}
        self._waiting: list[object] = []
        self._add(value)
        for x in self._waiting:  # breadth first, since chains of objects can be long
            self._add(tuple(self._parts_of_function(x)) if isinstance(x, FunctionType) else content_of(x))

    def digest(self) -> str:
        return hashlib.sha256("\0".join(self._words).encode()).hexdigest()[:32]

    def _add(self, x: object) -> None:
        if type(x) in SCALARS or isinstance(x, np.generic):
            self._words.append(repr(x))
        elif type(x) is Field:
            self._words.append("Field" if self._portable else _word(_COMPILED_IN(x)))
        elif type(x) is Alias:
            self._words.append(f"Alias(path={x.path})")
        elif isinstance(x, Name):
            self._words.append(x.text)
        elif _is_fastrls_own(x):
            self._words.append(f"{x.__module__}.{x.__qualname__}")
        elif callable(x) and is_reference(x):
            self._words.append(".".join(getattr(x, part, "") for part in ("__module__", "__name__")))
        elif isinstance(x, Snapshot | FunctionType):
            if id(x) not in self._seen:
                self._seen[id(x)] = len(self._waiting)
                self._waiting.append(x)
            self._words.append(f"#{self._seen[id(x)]}")
        else:
            self._words.append(f"{type(x).__name__}(")
            for part in self._parts(x):
                self._add(part)
            self._words.append(")")

    def _parts(self, x: object) -> Iterable[object]:
        if isinstance(x, tuple | list):
            return x
        if isinstance(x, dict):
            return chain.from_iterable(x.items())
        if isinstance(x, frozenset):
            return sorted(x, key=lambda member: _Words(member, self._portable).digest())
        if isinstance(x, Group):
            return () if self._portable else (" ".join(x.entries), x.frame, x.seeded_as, *x.entries.values())
        if isinstance(x, np.ndarray):
            return x.shape, str(x.dtype), hashlib.sha256(x.tobytes()).hexdigest()
        if isinstance(x, CodeType):
            return outline(x) if self._portable else (x.co_code, x.co_consts, repr((x.co_names, arguments(x))))
        raise TypeError(f"a {type(x).__name__} cannot be hashed; take a snapshot of it first")

    def _parts_of_function(self, function: FunctionType) -> Iterable[object]:
        if self._portable and not has_outline(function.__code__):
            return
        yield from (function.__code__, function.__defaults__, function.__kwdefaults__, sorted(vars(function).items()))
        scope = function.__globals__
        yield {name: scope[name] for name in usage(function.__code__).globals if name in scope}
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # not assigned yet
                yield cell.cell_contents


@lru_cache(maxsize=1024)
def _word(parts: tuple[object, ...]) -> str:
    return repr(parts)


def _is_fastrls_own(x: object) -> TypeGuard[FunctionType | type]:
    """Whether this is one of fastrl's functions or classes itself, and not a snapshot of it."""
    if not isinstance(x, FunctionType | type) or not str(x.__module__).startswith("fastrl."):
        return False
    return isinstance(x, type) or x.__globals__ is vars(sys.modules[x.__module__])
