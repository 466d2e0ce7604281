"""A row: a lane value for each action. Arithmetic on rows is lazy, and a reduction makes one pass over it."""

import math
import operator
from collections.abc import Callable, Sequence
from types import EllipsisType
from typing import cast, overload

from fastrl.lanes.abandon import OVERFLOW
from fastrl.lanes.across import anyof, branch, fold
from fastrl.lanes.draws import below, require_bits
from fastrl.lanes.maths import integer, maximum, minimum
from fastrl.lanes.overflow import Checked
from fastrl.lanes.symbolic import KernelError
from fastrl.lanes.values import Arithmetic, Index, Lanes, Value, convert, elementwise, lift, opaque, where

# Up to this many actions, ties are so common and so cheap that testing for them costs more than breaking them.
_FEW = 6
_RUN = 4  # entries that one load fetches from a lane's row
_COUNT_SHIFT = 25
_ONE_WINNER = 1 << _COUNT_SHIFT  # more than any row's length


type Subscript = Value | EllipsisType | tuple[Value | EllipsisType, ...]


class Row(Arithmetic["Value | Row", "Row"]):
    """A view, like a NumPy slice: it reads its tables when it is reduced or indexed, not when it is made."""

    advice = "this is a whole row, where one number is needed: index it, or take its max(), sum() or argmax(bits)"

    @property
    def size(self) -> Index:
        """How many entries there are. A Python integer if that is fixed at compile time; then loops unroll."""
        raise NotImplementedError

    @property
    def length(self) -> Lanes | None:
        """How many of the entries count in each lane, where states differ in their actions."""
        raise NotImplementedError

    @property
    def rank(self) -> int:
        """How many indices it takes. Above 1 it is a whole table, which serves for arithmetic but not reductions."""
        return 1

    def at(self, k: Value) -> Lanes:
        raise NotImplementedError

    def could_have(self, size: Index) -> bool:
        """Whether its size is that one, as far as can be told at compile time."""
        ours, theirs = (each if isinstance(each, int) else None for each in (self.size, size))
        return ours == theirs

    def unrolled(self) -> tuple[Lanes, ...]:
        return tuple(self.at(k) for k in range(self.size))

    def run(self, start: Index, count: int) -> tuple[Lanes, ...]:
        """Some neighbouring entries."""
        return tuple(self.at(start + k) for k in range(count))

    @property
    def prefers_runs(self) -> bool:
        """Whether a `run` is read sooner than its entries one by one."""
        return False

    @overload
    def __getitem__(self, index: Row) -> Row: ...
    @overload
    def __getitem__(self, index: Value) -> Lanes: ...
    def __getitem__(self, index: Value | Row) -> Lanes | Row:
        if isinstance(index, Row):
            if lift(index.at(0)).dtype == "bool":
                raise KernelError("a row of conditions is not an index; write where(conditions, row, other)")
            return index.mapped(self.at, (index,))
        entry: Row | Lanes = self
        for k in leading_indices(index):
            entry = cast(Row, entry).at(k)
        return entry

    def mapped(self, function: Callable[..., Lanes], operands: tuple[object, ...]) -> Row:
        for x in operands:
            if not isinstance(x, Row):
                lift(x)  # refuses what is no number
        sizes = {x.size for x in operands if isinstance(x, Row) and x.rank == 1 and isinstance(x.size, int)}
        if len(sizes) > 1:
            raise KernelError(f"these rows differ in size: {' and '.join(map(str, sorted(sizes)))}")
        return Mapped(function, cast(tuple[Value | Row, ...], operands))

    @property
    def index(self) -> Row:
        """The row 0, 1, 2, ..."""
        return Indices(self)

    @property
    def choices(self) -> Index:
        """How many actions there are to choose from."""
        return self.size if self.length is None else self.length

    def scan[T](
        self, step: Callable[[T, Index, Lanes], T], start: Callable[[Lanes], T], neutral: Value | None = None
    ) -> T:
        """`state = step(state, k, entry)` along the row. Entries past its length read as `neutral`."""
        length, neutral = (None, 0) if neutral is None else (self.length, neutral)

        def visit(state: T, k: Index, entry: Lanes) -> T:
            return step(state, k, entry if length is None else where(k < length, entry, neutral))

        def visit_run(state: T, number: Index) -> T:
            first = 1 + number * _RUN
            for k, entry in enumerate(self.run(first, _RUN)):
                state = visit(state, first + k, entry)
            return state

        if not isinstance(self.size, int):
            # A loop's state keeps one form, so the first entry takes that of the masked ones.
            first = self.at(0) if length is None else where(length > 0, self.at(0), neutral)
            state, visited = start(first), lift(1)
            if self.prefers_runs and self.length is None:  # ragged rows are slower in runs
                runs = (self.size - 1) // _RUN
                state, visited = fold(0, runs, visit_run, state), 1 + runs * _RUN
            return fold(visited, self.size, lambda state, k: visit(state, k, self.at(k)), state)
        self.refresh()
        first, *others = self.unrolled()
        state = start(first)
        for k, entry in enumerate(others, 1):
            state = visit(state, k, entry)
        return state

    def max(self) -> Lanes:
        return self._extreme(maximum, -math.inf)

    def min(self) -> Lanes:
        return self._extreme(minimum, math.inf)

    def sum(self, *, wraps: bool = False) -> Lanes:
        """Whole numbers that overflow abandon the kernel, unless the sum is a hash that `wraps`."""
        if wraps or self.at(0).dtype == "bool":
            return self._reduce(operator.add, False, lambda x: integer(x) if x.dtype == "bool" else x)
        return self._reduce(lambda x, y: Checked(operator.add).of_values(x, y, OVERFLOW), False, lambda x: x)

    def mean(self) -> Lanes:
        return self.sum() / self.choices

    def argmax(self, bits: Lanes | None = None) -> Lanes:
        """The index of the largest entry. The random `bits` break ties uniformly."""
        if bits is None:
            raise KernelError("argmax breaks ties at random: write argmax(me.random.bits())")
        require_bits(bits)
        row = self.held()
        best = row.max()
        if isinstance(self.size, int) and self.size <= _FEW:
            return (row == best).choose(bits)
        # One sum has the number of winners in its upper bits, and the index of a lone one in its lower.

        def add(total: Lanes, k: Index, wins: Lanes) -> Lanes:
            more = total + (k + _ONE_WINNER)
            return where(wins, more if isinstance(self.size, int) else minimum(more, 2 * _ONE_WINNER), total)

        total = (row == best).scan(add, lambda wins: where(wins, convert(_ONE_WINNER, "int32", bits.vector), 0), False)
        index = total - _ONE_WINNER
        alone = convert(index, "uint32") < _ONE_WINNER

        def break_ties() -> Lanes:
            winners = row >= best  # not ==, or LLVM would save the tests above for this rare case
            count = total >> _COUNT_SHIFT if isinstance(self.size, int) else winners.sum()
            # Beside a NaN the two tests can differ, and a lane must not depend on whether another has a tie.
            return where(alone, index, winners._passing(opaque(below(bits, count, self.size))))

        return branch(anyof(~alone), break_ties, lambda: index)

    def choose(self, bits: Lanes) -> Lanes:
        """In a row of conditions, the index of one that holds, picked uniformly; 0 if none does."""
        row = self.held()
        if row.at(0).dtype != "bool":
            raise KernelError("choose takes a row of conditions; for weights, write row.sample(me.random.uniform())")
        return row._passing(opaque(below(bits, row.sum(), self.size)))

    def sample(self, uniform: Lanes) -> Lanes:
        """In a row of weights, an index drawn in proportion to them."""
        if not lift(uniform).is_float:
            raise KernelError("sample takes a number between 0 and 1: write row.sample(me.random.uniform())")
        row = self.held()
        return row._passing(uniform * row.sum())

    def held(self) -> Row:
        """This row, worked out once for several passes, where it is short enough to hold."""
        self.refresh()
        return Held(self.unrolled(), self.length) if isinstance(self.size, int) else self

    def refresh(self) -> None:
        """Called before each pass."""

    def _passing(self, level: Lanes) -> Lanes:
        """The first index at which the running sum exceeds `level`; 0 if it never does."""

        def step(state: tuple[Lanes, Lanes], _: Index, entry: Lanes) -> tuple[Lanes, Lanes]:
            total, index = state
            return total + entry, index + (total <= level)

        def start(entry: Lanes) -> tuple[Lanes, Lanes]:
            return convert(entry, level.dtype, level.vector), convert(0, "int32", level.vector)

        total, index = self.scan(step, start, False)
        return where(total > level, index, 0)

    def _extreme(self, better: Callable[..., Lanes], worst: float) -> Lanes:
        neutral = None
        if self.length is not None:
            neutral = worst if self.at(0).is_float else int(math.copysign(2**31 - 1, worst))
        return self._reduce(better, neutral, lambda x: x)

    def _reduce(self, combine: Callable[..., Lanes], neutral: Value | None, start: Callable[[Lanes], Lanes]) -> Lanes:
        if not isinstance(self.size, int) or self.length is not None or self.at(0).vector:
            return self.scan(lambda total, _, entry: combine(total, entry), start, neutral)
        # Single numbers go in pairs, since one chain of them would leave the processor waiting.
        entries = [start(entry) for entry in self.unrolled()]
        while len(entries) > 1:
            entries = [*entries[2:], combine(*entries[:2])]
        return entries[0]


def leading_indices(index: Subscript) -> tuple[Value, ...]:
    """Kernel code's `:` arrives as an ellipsis, and may only come last."""
    given = index if isinstance(index, tuple) else (index,)
    leading = tuple(k for k in given if k is not ...)
    if any(k is ... for k in given[: len(leading)]):
        raise KernelError("a table has rows but no columns; put the index that you know first, or loop over the rows")
    return leading


class Mapped(Row):
    function: Callable[..., Lanes]
    operands: tuple[Value | Row, ...]

    @property
    def size(self) -> Index:
        first, *_ = (x.size for x in self.operands if isinstance(x, Row))  # each refuses if it is a whole table
        return first

    @property
    def rank(self) -> int:
        return max(x.rank for x in self.operands if isinstance(x, Row))

    @property
    def length(self) -> Lanes | None:
        lengths = (x.length for x in self.operands if isinstance(x, Row))
        return next((length for length in lengths if length is not None), None)

    def refresh(self) -> None:
        for operand in self.operands:
            if isinstance(operand, Row):
                operand.refresh()

    def at(self, k: Value) -> Lanes:
        """As in NumPy, a row meets each of a table's rows."""
        rank = self.rank
        entries = (x.at(k) if isinstance(x, Row) and x.rank == rank else x for x in self.operands)
        return cast(Lanes, elementwise(self.function)(*entries))  # or a row, if this is a whole table

    def unrolled(self) -> tuple[Lanes, ...]:
        size: int = self.size  # type: ignore[assignment]
        columns = [x.unrolled() if isinstance(x, Row) else [x] * size for x in self.operands]
        return tuple(self.function(*entries) for entries in zip(*columns, strict=True))

    def run(self, start: Index, count: int) -> tuple[Lanes, ...]:
        columns = [x.run(start, count) if isinstance(x, Row) else [x] * count for x in self.operands]
        return tuple(elementwise(self.function)(*entries) for entries in zip(*columns, strict=True))

    @property
    def prefers_runs(self) -> bool:
        return any(x.prefers_runs for x in self.operands if isinstance(x, Row))


class Held(Row):
    entries: tuple[Lanes, ...]
    lengths: Lanes | None

    @property
    def size(self) -> int:
        return len(self.entries)

    @property
    def length(self) -> Lanes | None:
        return self.lengths

    def at(self, k: Value) -> Lanes:
        return self.entries[k] if isinstance(k, int) else select(self.entries, k)


def select(entries: Sequence[Lanes], index: Value) -> Lanes:
    """Each lane's own entry, by a tree of blends on the index's bits."""
    index = convert(index, "int32")
    for bit in range((len(entries) - 1).bit_length()):
        odd = opaque(index << 31 - bit) < 0
        paired = [where(odd, y, x) for x, y in zip(entries[::2], entries[1::2], strict=False)]
        entries = [*paired, *entries[2 * len(paired) :]]
    return entries[0]


class Indices(Row):
    row: Row

    @property
    def size(self) -> Index:
        return self.row.size

    @property
    def length(self) -> Lanes | None:
        return self.row.length

    def at(self, k: Value) -> Lanes:
        return lift(k)


class Leading(Row):
    """A row of which only the first `count` entries count."""

    row: Row
    count: Lanes

    @property
    def size(self) -> Index:
        return self.row.size

    @property
    def length(self) -> Lanes:
        return self.count

    def refresh(self) -> None:
        self.row.refresh()

    def at(self, k: Value) -> Lanes:
        return self.row.at(k)

    def unrolled(self) -> tuple[Lanes, ...]:
        return self.row.unrolled()
