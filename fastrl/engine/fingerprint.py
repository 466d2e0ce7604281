"""A hash of code as it is loaded now, which follows every function and global value that the code names."""

import contextlib
import dataclasses
import dis
import hashlib
from collections.abc import Iterator, Mapping
from functools import lru_cache
from operator import attrgetter
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from fastrl.lanes.layout import Field
from fastrl.lanes.origins import is_library

_PACKAGE = Path(__file__).parent.parent
# The compiler is not loaded unless it is needed, so it and all that it runs are hashed as source.
_BY_SOURCE = ("fastrl.lanes", "fastrl.engine.kernel")
SOURCES = ("lanes/**/*.py", "engine/kernel/*.py", "engine/transitions.py", "metrics.py", "schema/*.py")
_SOURCE = hashlib.sha256(
    b"".join(path.read_bytes() for pattern in SOURCES for path in sorted(_PACKAGE.glob(pattern)))
).hexdigest()
_PLAIN = (str, int, float, type(None), complex, bytes, range, slice, np.generic)
_WRAPPED = ("__func__", "py_func", "fget", "func")
_compared_parts = attrgetter(*(field.name for field in dataclasses.fields(Field) if field.compare))


def fingerprint(value: Any) -> str:
    """For the compile cache: it also changes with fastrl's own kernel code and compiler."""
    return Survey((_SOURCE, value), _BY_SOURCE).digest()


def code_fingerprint(cls: type) -> str:
    """For stored runs: it covers a class's own code, and not what it takes from fastrl."""
    return Survey(cls).digest()


class Survey:
    """All that a value leads to, as `words`. Libraries' code, and that of the `closed` modules, is only named."""

    def __init__(self, value: Any, closed: tuple[str, ...] = ("fastrl.",)) -> None:
        self.words: list[str] = []
        self.names: set[str] = set()  # every name and attribute in the code
        self._closed = closed
        self._seen: dict[int, tuple[int, Any]] = {}
        self._owners: list[tuple[Any, set[str]]] = []
        self._visit(value)
        self._open_owners()

    def digest(self) -> str:
        return hashlib.sha256("\0".join(self.words).encode()).hexdigest()[:32]

    def _visit(self, x: Any) -> None:
        if type(x) is Field:  # most of a program, and a sweep over envs has a program for each
            self.words += _field_words(*_compared_parts(x))
        elif isinstance(x, _PLAIN):
            self.words.append(repr(x))
        elif isinstance(x, (FunctionType, type)):
            if (x.__module__ or "").startswith(self._closed) or is_library(x):
                self.words.append(f"{x.__module__}.{x.__qualname__}")
            elif self._is_new(x):
                self._visit(tuple(self._parts_of_function(x) if isinstance(x, FunctionType) else _parts_of_class(x)))
        else:
            self.words.append(f"{type(x).__name__}(")
            for part in self._parts(x):
                self._visit(part)
            self.words.append(")")

    def _is_new(self, x: Any) -> bool:
        if id(x) in self._seen:
            self.words.append(f"#{self._seen[id(x)][0]}")
            return False
        self._seen[id(x)] = len(self._seen), x  # held, so that its id is not used again
        return True

    def _parts(self, x: Any) -> Any:
        if isinstance(x, (tuple, list)):
            return (*x, *getattr(x, "_fields", ()))
        if isinstance(x, Mapping):
            return [part for item in x.items() for part in item]
        if dataclasses.is_dataclass(x) and type(x).__module__.startswith("fastrl."):
            return [getattr(x, field.name) for field in dataclasses.fields(x) if field.compare]
        if isinstance(x, CodeType):
            arguments = x.co_varnames[: x.co_argcount + x.co_kwonlyargcount]
            return x.co_code, x.co_consts, x.co_names, arguments
        if isinstance(x, set | frozenset):
            return sorted(map(repr, x))
        if isinstance(x, np.ndarray):
            return x.shape, x.dtype.name, x.tolist() if x.dtype == object else hashlib.sha256(x.tobytes()).hexdigest()
        if callable(x) or hasattr(type(x), "__get__"):
            for name in _WRAPPED:
                if hasattr(x, name):
                    return [getattr(x, name)]
        if not (isinstance(x, ModuleType) and is_library(x)) and self._is_new(x):
            self._owners.append((x, set()))
        return [x.__name__] if isinstance(x, ModuleType) or (callable(x) and hasattr(x, "__name__")) else []

    def _parts_of_function(self, function: FunctionType) -> Iterator[Any]:
        reads, names = _names(function.__code__)
        self.names |= names
        yield function.__code__, function.__defaults__, function.__kwdefaults__, vars(function)
        yield from (function.__globals__[name] for name in sorted(reads) if name in function.__globals__)
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):  # not assigned yet
                yield cell.cell_contents

    def _open_owners(self) -> None:
        """Of each module or object of settings, whichever attributes some function might be naming."""
        while any(len(opened) < len(self.names) for _, opened in self._owners):
            for owner, opened in self._owners:
                names = self.names - opened
                opened |= names
                for name in sorted(names.intersection(dir(owner))):
                    try:
                        value = getattr(owner, name)
                    except Exception:  # a user's property; if kernel code does name it, compiling says so
                        continue
                    # A package gains submodules as they are imported, so those leave no word of their own.
                    if isinstance(value, ModuleType):
                        self._owners += [] if is_library(value) or self._owns(value) else [(value, set())]
                    elif not callable(value) or isinstance(value, FunctionType | type) or isinstance(owner, ModuleType):
                        self._visit((name, value))

    def _owns(self, x: Any) -> bool:
        return any(owner is x for owner, _ in self._owners)


@lru_cache(maxsize=1024)
def _field_words(*parts: Any) -> list[str]:
    return ["Field(", *Survey(parts).words[1:]]


@lru_cache(maxsize=4096)
def _names(code: CodeType) -> tuple[set[str], set[str]]:
    """The globals that the code reads, and all its names. The attribute in `me.t` is not a script's variable `t`."""
    reads = {step.argval for step in dis.get_instructions(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    names = set(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            inner_reads, inner_names = _names(constant)
            reads, names = reads | inner_reads, names | inner_names
    return reads, names


def _parts_of_class(cls: type) -> Iterator[Any]:
    yield cls.__bases__
    for name, member in sorted(vars(cls).items()):
        if not name.startswith("__") or isinstance(member, FunctionType):
            yield name, member
