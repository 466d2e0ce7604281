"""Where a kernel's named values live, and the buffers that the host hands it.

A kernel sees two buffers. The *arena* holds the state of one vector of lanes, and starts as zeros. The *header* holds
an int64 for each value, array address and table offset that is known only at run time.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from dataclasses import field as dataclass_field
from functools import cached_property
from typing import Literal, cast

import numpy as np
from numpy.typing import ArrayLike

from fastrl.lanes.values import Lanes, Vector

Path = tuple[str, ...]
# lane: in the arena, one for each trial. common: in the arena, one for all the lanes that run together.
# shared: given by the host, one for all. column: the host's array with an entry for each trial.
Place = Literal["lane", "common", "shared", "column"]

ALIGNMENT = 64
type Buffers = dict[Path, np.ndarray]  # what the host gives for fields that are shared or columns


@dataclass(frozen=True)
class Field:
    """A number or a table. A dimension is a size, or the name of an integer in the same group."""

    dims: tuple[str | int, ...] = ()
    dtype: str = "real"
    place: Place = "lane"
    lengths: str | None = None  # the name of a table that gives each row's length, where rows are ragged
    # What the host gives. Compiled code does not depend on it.
    value: np.ndarray | None = dataclass_field(default=None, compare=False)
    kept: bool = False  # whether a lane's table outlasts its trial, in place of starting as zeros
    is_input: bool = False  # whether a lane's number comes from its setting, and so is read-only
    is_cold: bool = False  # whether it is used too rarely to be worth a GPU's registers
    # Where the tables of several problems lie end to end: the name of the number that gives a lane's first row.
    first_row: str | None = None
    interleaved: bool = False  # whether a lane's table of several dimensions lies as one of a single dimension does
    # Where a lane has several copies of a field, along its first dimension: the number that says which is in view.
    copy_in_view: Path | None = None

    @property
    def lane_by_lane(self) -> bool:
        """Lanes look at different rows, so each keeps its rows together. Other tables interleave the lanes."""
        return self.place == "lane" and len(self.dims) > 1 and not self.interleaved


def shared(value: ArrayLike, *dims: str | int, lengths: str | None = None) -> Field:
    """A number or an array from the host. With no `dims`, the kernel knows an array's shape but for its length."""
    value = np.asarray(value)
    dtype = value.dtype.name if value.ndim else {"b": "bool", "f": "float64"}.get(value.dtype.kind, "int64")
    return Field(dims or (0, *value.shape[1:])[: value.ndim], dtype, "shared", lengths, value)


@dataclass(frozen=True)
class Alias:
    """A read-only name for an entry elsewhere."""

    path: Path


@dataclass(frozen=True, eq=False)
class Group:
    """Named fields, groups, aliases, constants and functions. Kernels see it as a `Frame`, or a subclass of it."""

    entries: Mapping[str, object]
    frame: type | None = None
    seeded_as: str | None = None  # a stream's name, if that is not its path

    def child(self, name: str) -> Group:
        entry = self.entries[name]
        assert isinstance(entry, Group)
        return entry

    def given(self, name: str) -> np.ndarray:
        """What the host gives for one of its fields."""
        entry = self.entries[name]
        assert isinstance(entry, Field) and entry.value is not None
        return entry.value

    def walk(self, path: Path = ()) -> Iterator[tuple[Path, object]]:
        for name, entry in self.entries.items():
            yield (*path, name), entry
            if isinstance(entry, Group):
                yield from entry.walk((*path, name))


def pitch[Count: int | Lanes](entries: Count) -> Count:
    """The distance between lanes' tables: with room to read past the end, and off the cache's power-of-two stride."""
    return cast(Count, (entries + 15 >> 4 << 4) + 8)


class Layout:
    """A root group, laid out for `stride` lanes to an arena. One CPU thread runs them all; a GPU thread runs one."""

    address_space = 0  # LLVM's number for the memory that holds the host's arrays

    def __init__(self, root: Group, vector: Vector, stride: int | None = None, taped: int = 0) -> None:
        # Of `streams.Batched`. A single lane draws too little at a time for batches or a tape to pay.
        sizes: dict[str, object] = {"draws_ahead": 2, "taped": 0, "tape_size": 2}
        if vector.width > 1:
            sizes = {"draws_ahead": 16, "taped": shared(taped), "tape_size": shared(taped + 16 + 5)}
        signals = {"stop": shared(np.zeros(2, np.int64)), "abandoned": shared(np.zeros(1, np.int64))}  # of `abandon`
        root = Group({**root.entries, **sizes, **signals, "width": vector.width})
        self.vector, self.stride = vector, stride or vector.width
        self.entries: dict[Path, object] = {(): root} | dict(root.walk())
        self.fields = {path: entry for path, entry in self.entries.items() if isinstance(entry, Field)}
        self.offsets: dict[Path, int] = {}
        self.slots: dict[Path, int] = {}
        self._fixed_bytes = 0
        for path, field in self.fields.items():
            if field.place in ("lane", "common") and all(isinstance(size, int) for size in field.dims):
                self.offsets[path] = self._fixed_bytes
                self._fixed_bytes += self._bytes(field, math.prod(field.dims))  # type: ignore[arg-type]
            else:
                self.slots[path] = len(self.slots)

    def group(self, path: Path) -> Group:
        entry = self.entries[path]
        assert isinstance(entry, Group)
        return entry

    def resolve(self, path: Path) -> Path:
        while isinstance(entry := self.entries.get(path), Alias):
            path = entry.path
        return path

    @cached_property
    def component_fields(self) -> list[Path]:
        """The same list for every width and device."""
        return [path for path in self.fields if len(path) > 1]

    @cached_property
    def components(self) -> list[str]:
        return [name for name, entry in self.group(()).entries.items() if isinstance(entry, Group)]

    def dtype(self, field: Field) -> str:
        return self.vector.real if field.dtype == "real" else field.dtype

    def storage(self, field: Field) -> np.dtype:
        """The NumPy type of a field's entries in memory."""
        return np.dtype("int32" if field.dtype == "bool" else self.dtype(field))

    def arena_bytes(self) -> int:
        return self._own_plan.arena_bytes

    def plan(self, values: Mapping[Path, ArrayLike]) -> Plan:
        """The header and arrays, given the values of the fields that came without one or are to have another."""
        own = self._own_plan
        return self._filled(Plan(own.header.copy(), dict(own.arrays), own.arena_bytes, own.zeroed_bytes), values)

    @cached_property
    def _own_plan(self) -> Plan:
        header, end, zeroed = self._place_tables()
        values = {path: field.value for path, field in self.fields.items() if field.value is not None}
        return self._filled(Plan(header, {}, end, zeroed), values)

    def _filled(self, plan: Plan, values: Mapping[Path, ArrayLike]) -> Plan:
        for path in values.keys() & self.slots.keys():
            field, slot = self.fields[path], self.slots[path]
            if field.place == "column" or field.dims:
                plan.arrays[slot] = np.ascontiguousarray(values[path], self.storage(field))
            else:
                plan.header.view(np.float64 if "float" in self.dtype(field) else np.int64)[slot] = values[path]
        return plan

    def _place_tables(self) -> tuple[np.ndarray, int, int]:
        """A header with the tables' offsets, the arena's size, and where its scratch space begins."""
        header, ends = np.zeros(len(self.slots), np.int64), [self._fixed_bytes]
        for scratch in (False, True):
            end = ends[-1]
            for path, slot in self.slots.items():
                field = self.fields[path]
                if field.place in ("lane", "common") and scratch == (field.kept or field.place == "common"):
                    header[slot] = end
                    end += self._bytes(field, math.prod(self.size(path, size) for size in field.dims))
            ends.append(end)
        return header, ends[2], ends[1]

    def size(self, table: Path, size: str | int) -> int:
        """Of a dimension, or of any whole number beside this table."""
        entry = size if isinstance(size, int) else self.entries[self.resolve((*table[:-1], size))]
        return int(cast(int, entry.value if isinstance(entry, Field) else entry))

    def _bytes(self, field: Field, entries: int) -> int:
        copies = self.stride if field.place == "lane" else self.stride // self.vector.width
        size = (pitch(entries) if field.lane_by_lane else entries) * copies * self.storage(field).itemsize
        return -(-size // ALIGNMENT) * ALIGNMENT


@dataclass(frozen=True, eq=False)
class Plan:
    header: np.ndarray  # complete, but for the addresses of arrays
    arrays: dict[int, np.ndarray]  # by header slot; one that was already of the right type is not a copy
    arena_bytes: int
    zeroed_bytes: int  # the rest of the arena is scratch space

    def on_host(self) -> np.ndarray:
        """Complete the header for a kernel in this process, and give it an arena."""
        for slot, array in self.arrays.items():
            self.header[slot] = array.ctypes.data
        return aligned_zeros(self.arena_bytes)


def aligned_zeros(size: int) -> np.ndarray:
    """This many bytes, from the start of a cache line."""
    memory = np.zeros(size + ALIGNMENT, np.uint8)
    return memory[-memory.ctypes.data % ALIGNMENT :][:size]
