"""A copy of a component's code and of all that it can read, made of a few plain types.

The compiler is handed only this copy, and the cache's key is a hash of all of it. So whatever is left out of the copy
cannot make a kernel stale: code that reads it is refused.
"""

import builtins
import sys
from collections import ChainMap, defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import replace
from types import CellType, EllipsisType, FunctionType, LazyImportType, ModuleType, NoneType, NotImplementedType
from typing import SupportsFloat, SupportsIndex, TypeGuard, cast

import numpy as np

from fastrl.errors import StudyError
from fastrl.lanes.compiler.bytecode import UNNAMED, usage
from fastrl.lanes.compiler.origins import is_library, unwrapped
from fastrl.lanes.layout import Alias, Field, Group
from fastrl.lanes.symbolic import KernelError

SCALARS = {str, int, float, bool, complex, bytes, range, slice, NoneType, EllipsisType, NotImplementedType}
_MOST_OBJECTS, _DEEPEST = 20_000, 30  # some objects make up any attribute that is asked for, without end


class Snapshot:
    """Stands for a module, class or other object, with those of its attributes that the code names."""

    _origin_: tuple[str, str]  # its module and name, for messages only

    def __getattr__(self, name: str) -> object:
        owner = vars(self).get("_origin_", ("", "this"))[1]
        raise AttributeError(f"{owner} has no attribute {name!r} that kernel code can read")


class Plain(Snapshot):
    """Of an object that is neither a number, text nor a container. Its truth and equality are copied too."""

    advice = "this is an object, where a number is needed; return its numbers from inputs()"
    _truth = True
    _equality: int | None = None  # the same number for equal objects; None if that cannot be told

    def __bool__(self) -> bool:
        return self._truth

    def __eq__(self, other: object) -> bool:
        if self is other or not isinstance(other, Plain):
            return self is other
        if self._equality is None or other._equality is None:
            raise KernelError(f"kernel code cannot compare a {self._origin_[1]}; compare its attributes")
        return self._equality == other._equality

    def __hash__(self) -> int:
        return id(self) if self._equality is None else self._equality

    def __getitem__(self, key: object) -> None:
        raise KernelError(f"kernel code cannot index a {self._origin_[1]}; use a list, a dict or a NumPy array")


class _Int(Snapshot, int): ...


class _Float(Snapshot, float): ...


class _Str(Snapshot, str): ...


class _List(Snapshot, list[object]): ...


class _Tuple(Snapshot, tuple[object, ...]): ...


class _Dict(Snapshot, dict[object, object]): ...


_WITH_CONTENT: dict[type, type] = {int: _Int, float: _Float, str: _Str, list: _List, tuple: _Tuple, dict: _Dict}


class Copier[T]:
    """`copy` is the value's snapshot."""

    def __init__(self, value: T) -> None:
        self.references: list[object] = []  # the functions and classes that it holds as they are
        self.functions: list[FunctionType] = []  # the copies
        self.attributes: defaultdict[str, set[str]] = defaultdict(set)  # that the code reads, by their owner's name
        self._copies: dict[int, tuple[object, object]] = {}  # the original is held, so that its id is not used again
        self._names: defaultdict[int, set[str]] = defaultdict(set)  # under which each object was found
        self._passed_on = {UNNAMED}
        self._owners: list[tuple[object, object, int, set[str]]] = []  # with its copy, depth and attributes tried
        self._equal: dict[object, int] = {}
        self._failed_imports: list[str] = []  # told at the end, since errors while copying are passed over
        self.copy = self._copied(value, UNNAMED, 0)
        while sum(self._copy_attributes(*owner) for owner in self._owners):
            pass
        if self._failed_imports:
            raise StudyError(self._failed_imports[0])

    def _copied[X](self, x: X, name: str, depth: int) -> X:
        """To kernel code, a copy is as good as its original."""
        return cast(X, self._copy_of(x, name, depth))

    def _copy_of(self, x: object, name: str, depth: int) -> object:
        if type(x) in SCALARS or type(x) is Field or type(x) is Alias:
            return x
        if isinstance(x, LazyImportType):
            return self._copied(self._imported(x, name), name, depth)
        if isinstance(x, np.generic):
            return self._copied(x.item(), name, depth) if x.dtype != np.longdouble else float(x)
        self._names[id(x)].add(name)
        if id(x) not in self._copies:
            self._copies[id(x)] = x, self._new(x, name, depth + 1)
        return self._copies[id(x)][1]

    def _imported(self, lazy: LazyImportType, name: str) -> object:
        try:
            return lazy.resolve()
        except Exception as error:
            self._failed_imports.append(f"the lazy import of {name} fails: {error}")
            return None

    def _new(self, x: object, name: str, depth: int) -> object:
        if is_reference(x):
            self.references.append(x)
            return x
        if isinstance(x, FunctionType) and not is_library(x):
            return self._function(x)
        if unwrapped(x) is not x:
            return self._copied(unwrapped(x), name, depth)
        if isinstance(x, Group):
            return replace(x, entries=self._copied(dict(x.entries), UNNAMED, depth))
        content = None
        with suppress(Exception):  # from the object's own methods
            content = self._content(x, depth) if depth < _DEEPEST and not isinstance(x, type | ModuleType) else None
        if type(content) is type(x) or isinstance(content, np.ndarray | frozenset):
            return content
        copy = self._plain(x) if content is None else _WITH_CONTENT[type(content)](content)
        named = x if isinstance(x, type | ModuleType) or _has(x, "__qualname__") else type(x)
        copy._origin_ = (
            str(getattr(named, "__module__", None) or type(getattr(x, "__self__", x))),
            getattr(named, "__name__", ""),
        )
        if depth < _DEEPEST and len(self._owners) < _MOST_OBJECTS:
            self._owners.append((x, copy, depth, set()))
        return copy

    def _content(self, x: object, depth: int) -> object:
        def members(values: Iterable[object]) -> list[object]:
            return [self._copied(value, UNNAMED, depth) for value in values]

        if isinstance(x, str):
            return str.__str__(x)
        if isinstance(x, Mapping) or hasattr(type(x), "keys"):
            mapping = cast(Mapping[object, object], x)
            if len(keys := list(mapping.keys())) > _MOST_OBJECTS and not isinstance(x, dict):
                return None  # such as a long column of pandas
            values = (self._copied(mapping[key], key if type(key) is str else UNNAMED, depth) for key in keys)
            self._passed_on.update(key for key in keys if type(key) is str)
            return dict(zip(members(keys), values, strict=True))
        if hasattr(type(x), "__array__") and hasattr(x, "dtype"):
            array = np.array(x)
            return members(array) if array.dtype.hasobject else array
        if isinstance(x, Sequence | Set):
            return (tuple if isinstance(x, tuple) else frozenset if isinstance(x, Set) else list)(members(x))
        return int(x) if isinstance(x, SupportsIndex) else float(x) if isinstance(x, SupportsFloat) else None

    def _plain(self, x: object) -> Plain:
        copy = Plain()
        with suppress(Exception):
            copy._truth = bool(x)
        with suppress(Exception):
            copy._equality = self._equal.setdefault(x, len(self._equal))
        return copy

    def _function(self, function: FunctionType) -> FunctionType:
        used, cells = usage(function.__code__), tuple(CellType() for _ in function.__closure__ or ())
        for owner, attribute in used.attributes:
            self.attributes[owner].add(attribute)
        self._passed_on |= used.passed_on
        copy = FunctionType(function.__code__, {"__name__": function.__module__}, function.__name__, None, cells)
        self._copies[id(function)] = function, copy  # now, since it may name itself
        self.functions.append(copy)
        scope = ChainMap(function.__globals__, vars(builtins))
        copy.__globals__.update({name: self._copied(scope[name], name, 0) for name in used.globals if name in scope})
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # not assigned yet
                cell.cell_contents = self._copied(original.cell_contents, UNNAMED, 0)
        copy.__defaults__ = self._copied(function.__defaults__, UNNAMED, 0)
        copy.__kwdefaults__ = self._copied(function.__kwdefaults__, UNNAMED, 0)
        if vars(function):
            self._owners.append((function, copy, 0, set()))
        return copy

    def _copy_attributes(self, x: object, copy: object, depth: int, tried: set[str]) -> bool:
        """Whether there were any left to try. Each may bring more code, which names more."""
        wanted = self._wanted(x, copy) - tried
        tried |= wanted
        for name in sorted(wanted):
            with suppress(Exception):  # a missing attribute, or a property that fails
                vars(copy)[name] = self._copied(getattr(x, name), name, depth)
        return bool(wanted)

    def _wanted(self, x: object, copy: object) -> set[str]:
        names = self._names[id(x)] | ({UNNAMED} if self._names[id(x)] & self._passed_on else set())
        wanted = {attribute for name in names for attribute in self.attributes[name]}
        return wanted & vars(x).keys() - {"is_primitive"} if isinstance(copy, FunctionType) else wanted


def is_reference(x: object) -> TypeGuard[FunctionType | type | np.ufunc]:
    """Whether a snapshot holds this function or class as it is, to be known by its name."""
    if not (isinstance(x, FunctionType | np.ufunc) or (callable(x) and _has(x, "__qualname__"))):
        return False
    name = str(getattr(x, "__module__", "numpy"))
    if name.startswith("fastrl.lanes."):
        return isinstance(x, FunctionType | type)
    module = sys.modules.get(name)
    return module is not None and is_library(module) and vars(module).get(getattr(x, "__name__", "")) is x


def content_of(snapshot: object) -> tuple[object, ...]:
    """All that code can learn from it."""
    attributes = sorted((name, value) for name, value in vars(snapshot).items() if name != "_origin_")
    for kind in _WITH_CONTENT:
        if isinstance(snapshot, kind):
            return kind(snapshot), attributes
    return (attributes,)


def _has(x: object, name: str) -> bool:
    try:
        return isinstance(getattr(x, name), str)
    except Exception:  # an object of settings may raise anything for a name that it lacks
        return False
