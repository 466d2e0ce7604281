"""How a component's class declares what is in `me`. Memory starts as zeros.

Each declaration is typed as what kernel code reads there, so a type checker follows `me.q[s, a]`.
"""

from typing import TYPE_CHECKING, Protocol, Self, cast, overload

from fastrl.errors import StudyError
from fastrl.lanes.layout import Alias, Field, Place
from fastrl.lanes.rows import Row
from fastrl.lanes.streams import JointStream, SeparateStream, separate_stream, stream
from fastrl.lanes.tables import Filling, TableView
from fastrl.lanes.values import Lanes, Value

type Size = str | int
type Dtype = type | str
type Entries = TableView[Lanes]
type Rows = TableView[Entries]

_DTYPES: dict[Dtype, str] = {float: "real", int: "int32", bool: "bool", "bits": "uint32"}
_DTYPES |= {"float32": "float32", "float64": "float64"}


class Memory[T](Protocol):
    def __get__(self, me: object, owner: type | None = None) -> T: ...
    def __set__(self, me: object, value: Value | Row | Filling) -> None: ...


@overload
def Table(size: Size, /, *, dtype: Dtype = float) -> Memory[Entries]: ...
@overload
def Table(rows: Size, size: Size, /, *, dtype: Dtype = float, interleaved: bool = False) -> Memory[Rows]: ...
@overload
def Table(tables: Size, rows: Size, size: Size, /, *more: Size, dtype: Dtype = float) -> Memory[TableView[Rows]]: ...
def Table(*dims: Size, dtype: Dtype = float, interleaved: bool = False) -> object:
    """A table for each trial. A dimension is "states", "actions", a whole-number parameter's name, or a size.

    One that is `interleaved` is much faster where all trials use the same indices, as in a loop over a matrix.
    """
    if not all(isinstance(size, str) or (type(size) is int and size > 0) for size in dims):
        raise StudyError(f'a table\'s dimensions are names or positive sizes, as in Table("states", 4), not {dims}')
    return Field(dims, _stored_as(dtype), interleaved=interleaved)


def Variable(dtype: Dtype = float, *, cold: bool = False) -> Memory[Lanes]:
    """A number for each trial. A `cold` one is not used in most steps, so a GPU keeps it out of its registers."""
    return cast(Memory[Lanes], Field((), _stored_as(dtype), is_cold=cold))


def Stream(seeded_as: str | None = None) -> SeparateStream:
    """A random stream besides `me.random`, for draws whose number varies: `me.retry.only(wanted).uniform()`.

    Its numbers follow from its name, as in "agent.retry". `seeded_as` keeps them the same under another.
    """
    return cast(SeparateStream, separate_stream(seeded_as))


def Random(also_alone: bool = False) -> JointStream:
    """A stream from which all lanes draw together."""
    return cast(JointStream, stream(also_alone))


def Counter() -> Memory[int]:
    """One whole number for all the lanes that run together."""
    return cast(Memory[int], Field((), "int64", "common"))


@overload
def Scratch(size: Size, /, *, dtype: type[float] = float) -> TableView[float]: ...
@overload
def Scratch(size: Size, /, *, dtype: str) -> TableView[int]: ...
@overload
def Scratch(rows: Size, size: Size, /) -> TableView[TableView[float]]: ...
@overload
def Scratch(tables: Size, rows: Size, size: Size, /, *, dtype: Dtype = float) -> TableView[Rows]: ...
def Scratch(*dims: Size, dtype: Dtype = float) -> object:
    """A table that lanes use in turn, of float64 or of "int32" or "int64". It is not zeroed."""
    return Field(dims, dtype if isinstance(dtype, str) else "float64", "common")


class _ReadOnly[T]:
    if TYPE_CHECKING:

        @overload
        def __get__(self, me: None, owner: type) -> Self: ...
        @overload
        def __get__(self, me: object, owner: type) -> T: ...
        def __get__(self, me: object, owner: type) -> object: ...


class Input[T](_ReadOnly[T]):
    """A value that the host gives, of the type in brackets. Declaring one is needed only for a type checker."""


class Array[T](_ReadOnly[T]):
    """An array that the host gives, in its own dtype. Unless `dims` name its length, that may differ by lane.

    One that is not `per_lane` is shared by the lanes that run together, so its entries can steer an `if` or a `range`.
    """

    def __init__(self, *dims: Size, per_lane: bool = True) -> None:
        self.dims, self.per_lane = dims, per_lane


class FromTask[T](_ReadOnly[T]):
    """A number or an array that each task gives, of the type in brackets."""

    def __new__(cls, *dims: Size, dtype: str = "int64", place: Place = "shared") -> Self:
        return cast(Self, Field(dims, dtype, place))


class Link[T](_ReadOnly[T]):
    """A read-only name for something of another component's, by its path from the loop."""

    def __init__(self, *path: str) -> None:
        self.alias = Alias(path)


def _stored_as(dtype: Dtype) -> str:
    if dtype not in _DTYPES:
        raise StudyError(f"a table's dtype is float, int, bool, 'bits', 'float32' or 'float64', not {dtype!r}")
    return _DTYPES[dtype]
