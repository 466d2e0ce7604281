"""The one binder: from components with their inputs to the groups of fields that a kernel is compiled from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from types import CodeType
from typing import cast

import numpy as np

from fastrl.arrays import Floats
from fastrl.errors import StudyError
from fastrl.lanes.across import anyof
from fastrl.lanes.compiler.class_snapshots import ClassCopier
from fastrl.lanes.compiler.snapshots import Copier
from fastrl.lanes.components import Component, check_called, has_unverified_code, per_class, unverified
from fastrl.lanes.layout import Alias, Field, Group, Path, aligned_zeros, shared
from fastrl.lanes.masking import only_where
from fastrl.lanes.memory import Array, Link
from fastrl.lanes.parts import WHOLE, Fixed, Form, PerLane, PerLaneArray, Shared, SharedArray, row_size
from fastrl.lanes.streams import stream
from fastrl.schema import Spec

# Every program has much verified code of these packages, and taking a snapshot of it would slow a short run.
_HASHED_AS_SOURCE = ("fastrl.envs.", "fastrl.metrics.", "fastrl.kernel.", "fastrl.execution.")


@dataclass
class Binding:
    """A form, bound to the arrays of some problems."""

    root: Group = field(init=False)
    # The fields that take a lane's own numbers: the part's `numbers`, and then a row of `first_rows`. An empty
    # path takes none.
    inputs: list[Path] = field(default_factory=list)
    first_rows: Floats = field(init=False)  # [problem, array]
    names: dict[Path, str] = field(default_factory=dict)  # of the components that are checked at run time
    code: dict[str, list[CodeType]] = field(default_factory=dict)  # all that each of those may run, by its name
    mixes_lanes: list[str] = field(default_factory=list)  # those that use `anyof`


def bind(form: Form, arrays: Sequence[Sequence[np.ndarray]], known: Sequence[float] = ()) -> Binding:
    """`arrays` has the `Part.arrays` of each problem.

    If there is only ever one, `known` has its numbers, which are the part's first. Verified code then takes its whole
    numbers and tables as shared, which is quicker. Other code must mean the same however many there are.
    """
    binder = _Binder(iter(zip(*arrays, strict=True)), known)
    binding = binder.binding
    binding.root = binder.group(form, ())
    binding.inputs += binder.first_rows
    binding.first_rows = np.reshape(list(binder.first_rows.values()), (len(binder.first_rows), len(arrays))).T
    return binding


class _Binder:
    def __init__(self, arrays: Iterator[tuple[np.ndarray, ...]], known: Sequence[float]) -> None:
        self.binding, self._arrays, self._known = Binding(), arrays, known
        self.first_rows: dict[Path, np.ndarray] = {}

    def group(self, form: Form, path: Path) -> Group:
        cls, is_checked = form.cls, bool(unverified(form.cls))
        is_source = not is_checked and cls.__module__.startswith(_HASHED_AS_SOURCE)
        own, parts = dict(_members_of_source(cls) if is_source else _members(cls)), {}
        for name, kind, value in form.inputs:
            if is_checked and isinstance(getattr(cls, name, None), Link):
                raise StudyError(f"{cls.__name__} cannot have its own {name!r}, because me.{name} is taken; rename it")
            if isinstance(value, Form):
                parts[name] = self.group(value, (*path, name))
            elif value is WHOLE and not is_checked and len(self.binding.inputs) < len(self._known):
                own[name] = shared(int(self._known[len(self.binding.inputs)]))
                self.binding.inputs.append(())
            elif isinstance(value, PerLane):
                own[name] = Field((), cls._real if value.dtype == "real" else value.dtype, is_input=True)
                self.binding.inputs.append((*path, name))
            elif isinstance(value, PerLaneArray | SharedArray):
                own |= self._array(cls, path, name, value)
            else:
                own[name] = _number(cast(int | Shared | Fixed, value)) if kind in (int, Shared, Fixed) else value
        copier = Copier({} if is_source else own)
        entries = own | copier.copy | parts | {"_checked": is_checked}
        if "random" in entries and _names(copier, only_where):
            entries["random"] = stream(also_alone=True)
        _check_tables(cls, entries)
        cls._complete(entries)
        if is_checked:
            self._look_over(cls, path, copier)
        return Group(entries, cls._frame)

    def _array(
        self, cls: type[Component], path: Path, name: str, form: PerLaneArray | SharedArray
    ) -> dict[str, object]:
        entries: dict[str, object] = {}
        first_row = None
        if isinstance(form, SharedArray):
            array, shape = form.array, form.array.shape
            dtype = form.key[0] if isinstance(form.key, tuple) else array.dtype.name
        elif self._known and isinstance(getattr(cls, name, None), Array):
            (dtype, shape), (array,) = form, next(self._arrays)
        else:
            (dtype, shape), first_row = form, f"_{name}_first_row"
            array, self.first_rows[(*path, first_row)] = _end_to_end(next(self._arrays))
            entries[first_row] = Field((), "int32", is_input=True)
        if isinstance(declared := getattr(cls, name, None), Array):
            dims = declared.dims or (0, *shape[1:])
        else:
            sizes = {f"_{name}_size{axis}": size for axis, size in enumerate((*shape[:-1], row_size(shape[-1])))}
            dims, entries = tuple(sizes), entries | {key: _number(size) for key, size in sizes.items()}
        dtype = cls._real if dtype == "real" else dtype
        return entries | {name: Field(dims, dtype, "shared", value=array, first_row=first_row)}

    def _look_over(self, cls: type[Component], path: Path, copier: Copier) -> None:
        name = self.binding.names[path] = cls.kind_name() if issubclass(cls, Spec) else cls.__name__
        self.binding.code[name] = [function.__code__ for function in copier.functions]
        if has_unverified_code(cls):
            check_called(cls, set().union(*copier.attributes.values(), *ClassCopier(cls).attributes.values()))
            if _names(copier, anyof):
                self.binding.mixes_lanes.append(name)


def _names(copier: Copier, function: object) -> bool:
    """Whether the code names this function, or another of its module."""
    return any(getattr(x, "__module__", "") == function.__module__ for x in copier.references)


def _members(cls: type[Component]) -> dict[str, object]:
    """The class's kernel functions, its memory, its links and its own constants."""
    members: dict[str, object] = {}
    parameters = cls.parameters() if issubclass(cls, Spec) else {}
    declared = {name: member for base in cls.__mro__[-2::-1] for name, member in vars(base).items()}
    for name, member in sorted(item for item in declared.items() if not item[0].startswith("__")):
        if isinstance(member, staticmethod):
            members[name] = member.__func__
        elif isinstance(member, Link):
            members[name] = member.alias
        elif isinstance(member, Field) and member.dtype == "real":
            members[name] = member if cls._real == "real" else replace(member, dtype=cls._real)
        elif isinstance(member, Field | Group) or (_is_constant(name, member) and name not in parameters):
            members[name] = member
    return members


_members_of_source = per_class(_members)


def _is_constant(name: str, member: object) -> bool:
    is_plain = isinstance(member, bool | int | float | np.generic | str | tuple)
    return is_plain and name != "kind" and not hasattr(Component, name)


def _number(value: int | Fixed | Shared) -> float | Field:
    return value.number if isinstance(value, Fixed) else shared(value.number if isinstance(value, Shared) else value)


def _end_to_end(arrays: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """One array, and the row of it at which each of these starts. One that is given twice is held once."""
    distinct = {id(array): array for array in arrays}
    if len(distinct) == 1:
        return arrays[0], np.zeros(len(arrays))
    starts = dict(zip(distinct, np.cumsum([0, *map(len, distinct.values())]).tolist(), strict=False))
    dtype = np.result_type(*{array.dtype for array in distinct.values()})
    joined = aligned_zeros(dtype.itemsize * sum(array.size for array in distinct.values())).view(dtype)
    joined = np.concatenate(list(distinct.values()), out=joined.reshape(-1, *arrays[0].shape[1:]))
    return joined, np.array([starts[id(array)] for array in arrays])


def _check_tables(cls: type[Component], entries: dict[str, object]) -> None:
    for name, entry in entries.items():
        for size in entry.dims if isinstance(entry, Field) and entry.place == "lane" else ():
            if isinstance(size, int) or isinstance(entries.get(size), Alias):
                continue
            number = entries.get(size)
            if isinstance(number, Field) and number.dtype == "int64" and not number.dims:
                number = np.asarray(number.value).item()
            if type(number) is not int:
                mend = 'use "states", "actions" or a whole-number parameter that is not per_lane'
                raise StudyError(f"{cls.__name__}.{name} has the dimension {size!r}; {mend}")
            if number < 1:
                raise StudyError(f"{cls.__name__}.{name} has the dimension {size}, which must be 1 or more")
