"""Random streams: xoshiro128++ in each lane, seeded by Philox4x32-10 of the seed, the trial and the stream's name."""

import zlib
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, cast

from fastrl.lanes import draws, gamma
from fastrl.lanes.across import branch, fold, pick
from fastrl.lanes.effects import checking
from fastrl.lanes.frames import Frame, cursor_of
from fastrl.lanes.layout import Alias, Field, Group
from fastrl.lanes.maths import exp, minimum
from fastrl.lanes.rows import Row
from fastrl.lanes.symbolic import KernelError, Symbolic, emitter, primitive
from fastrl.lanes.tables import Filling, TableView
from fastrl.lanes.values import Index, Lanes, Value, convert, lift, where

Words = tuple[Lanes, Lanes, Lanes, Lanes]
_STATE = {"state": Field((4,), "uint32")}


@primitive
def philox(counter: Words, key: tuple[Lanes, Lanes]) -> Words:
    def mix(words: Words, number: Value) -> Words:
        (a, b, c, d), k0, k1 = words, key[0] + number * 0x9E3779B9, key[1] + number * 0xBB67AE85
        (high0, low0), (high1, low1) = draws.wide_product(a, 0xD2511F53), draws.wide_product(c, 0xCD9E8D57)
        return high1 ^ b ^ k0, low1, high0 ^ d ^ k1, low0

    return fold(0, 10, mix, counter)


@primitive
def xoshiro(state: Words) -> tuple[Lanes, Words]:
    """The next output and the next state."""
    a, b, c, d = state
    output, c, d = _rotate(a + d, 7) + a, c ^ a, d ^ b
    return output, (a ^ d, b ^ c, c ^ b << 9, _rotate(d, 11))


def _rotate(x: Lanes, k: int) -> Lanes:
    return x << k | x >> 32 - k


class Generator(Frame):
    """One xoshiro sequence in each lane."""

    is_stream = True

    if TYPE_CHECKING:
        state: TableView[Lanes]

    @property
    def words(self) -> Words:
        return cast(Words, self.state.unrolled())

    def keep(self, state: Iterable[Lanes]) -> None:
        for k, word in enumerate(state):
            self.state[k] = word


class Batched(Generator):
    """It works ahead, in short loops that the processor overlaps and for which no step waits.

    Its `tape` keeps the first `taped` draws, for later vectors that run the same trials with other settings. Next comes
    room for one batch, which all further draws pass through, and last the state and the count where the taping stopped.
    """

    if TYPE_CHECKING:
        tape: TableView[Lanes]
        position: Lanes
        end: Index
        taped: Index
        draws_ahead: int

    def take(self, as_normals: bool) -> Lanes:
        position = self.position
        position = branch(position == self.end, lambda: self._refill(position, as_normals), lambda: position)
        self.position = position + 1
        return self.tape[position]

    def rewind(self, replays: Lanes) -> None:
        """On a freshly seeded generator: take up the tape, or wipe it."""

        def resume() -> None:
            self.keep(self.tape[self._footer + k] for k in range(4))
            self.end = pick(self.tape[self._footer + 4])

        branch(replays, resume, lambda: self._note(self.words, 0))

    @property
    def _has_tape(self) -> bool:
        return isinstance(self.taped, Lanes)

    @property
    def _footer(self) -> Index:
        return self.taped + self.draws_ahead

    def _note(self, state: Words, end: Value) -> None:
        for k, word in enumerate((*state, end)):
            self.tape[self._footer + k] = word

    def _refill(self, position: Lanes, as_normals: bool) -> Lanes:
        tape, start = self.tape, minimum(position, self.taped) if self._has_tape else 0

        def draw(state: Words, k: Index) -> Words:
            tape[start + k], state = xoshiro(state)
            return state

        def stretch(_: None, k: Index) -> None:
            tape[start + 2 * k] = draws.normal_radius(tape[start + 2 * k]).view("uint32")

        def turn(_: None, k: Index) -> None:
            pair = draws.on_circle(tape[start + 2 * k].view("float32"), tape[start + 2 * k + 1])
            tape[start + 2 * k], tape[start + 2 * k + 1] = (normal.view("uint32") for normal in pair)

        state = fold(0, self.draws_ahead, draw, self.words)
        self.keep(state)
        for stage in (stretch, turn) if as_normals else ():
            fold(0, self.draws_ahead // 2, stage, None)
        self.end = start + self.draws_ahead
        if self._has_tape:
            branch(start < self.taped, lambda: self._note(state, self.end), lambda: None)
        return convert(start, "int32")


class Distributions(Symbolic):
    def bits(self) -> Lanes:
        raise NotImplementedError

    def uniform(self) -> Lanes:
        return draws.unit(self.bits())

    def below(self, n: Value) -> Lanes:
        return draws.below(self.bits(), n)

    def normals(self) -> tuple[Lanes, Lanes]:
        """Two at once, for the price of one where lanes draw separately."""
        first, second = draws.on_circle(draws.normal_radius(self.bits()), self.bits())
        return _real(first), _real(second)

    def normal(self) -> Lanes:
        return self.normals()[0]

    def gamma(self, shape: Value) -> Lanes:
        """With a scale of 1. A shape of 0 gives 0, and a negative one NaN."""
        return self._draw(gamma.gamma, shape)

    def beta(self, a: Value, b: Value) -> Lanes:
        return self._draw(gamma.beta, a, b)

    def dirichlet(self, weights: Row | Value) -> Dirichlet:
        """To be assigned to a row of a table: `me.p = me.random.dirichlet(me.counts + 0.5)`."""
        return Dirichlet(self, weights)

    def _draw(self, function: Callable[..., Lanes], *shapes: Value) -> Lanes:
        if any(isinstance(shape, Row) for shape in shapes):
            raise KernelError("this draws one number; loop over the row's entries, or draw a dirichlet(row)")
        with checking(None):
            return emitter().call(function, self, *map(lift, shapes))


class Dirichlet(Filling):
    advice = "a Dirichlet draw is a whole row, so store it in one first: me.p = me.random.dirichlet(weights)"

    source: Distributions
    weights: Row | Value

    def fill(self, row: TableView) -> None:
        """By way of the Gammas' logarithms, since small weights' Gammas can all underflow."""
        weights = row.mapped(lambda _, weight: weight, (row, self.weights))  # refuses another size
        if row.rank != 1 or weights.rank != 1:
            raise KernelError("a Dirichlet draw fills one row from one row of weights; loop over the table's rows")

        def draw(_: None, k: Index) -> None:
            row[k] = self.source._draw(gamma.log_gamma, weights.at(k))

        fold(0, row.size, draw, None)
        row[()] = exp(row - row.max())
        row[()] = row / row.sum() if row.length is None else where(row.index < row.length, row / row.sum(), 0.0)


class JointStream(Frame, Distributions):
    """Bits and normals each have a sequence of their own, so the size of a batch changes no result."""

    if TYPE_CHECKING:
        for_bits: Batched
        for_normals: Batched
        for_one: SeparateStream

    def bits(self) -> Lanes:
        if self._cursor.is_alone:
            return self.for_one.only(True).bits()
        return self.for_bits.take(as_normals=False)

    def normal(self) -> Lanes:
        if self._cursor.is_alone:
            return self.for_one.only(True).normal()
        return _real(self.for_normals.take(as_normals=True).view("float32"))


class SeparateStream(Generator):
    def only(self, wanted: Value) -> PartialStream:
        """This stream, advancing only in the lanes that want a draw. For rejection sampling and other slow paths."""
        return PartialStream(self, wanted)


class PartialStream(Distributions):
    generator: Generator
    wanted: Value

    def bits(self) -> Lanes:
        state = self.generator.words
        bits, following = xoshiro(state)
        self.generator.keep(where(self.wanted, new, old) for new, old in zip(following, state, strict=True))
        return bits


def _real(x: Lanes) -> Lanes:
    return convert(x, x.vector.real if x.vector else "float64")


def stream(also_alone: bool = False) -> Group:
    """A stream from which all lanes draw together. If `also_alone`, a lane that runs alone has another sequence."""
    sizes = {name: Alias((name,)) for name in ("draws_ahead", "taped", "tape_size")}
    places = dict.fromkeys(("position", "end"), Field((), "int32", "common"))
    batched = Group(_STATE | sizes | places | {"tape": Field(("tape_size",), "uint32", kept=True)}, Batched)
    return Group(
        {"for_bits": batched, "for_normals": batched} | ({"for_one": separate_stream()} if also_alone else {}),
        JointStream,
    )


def separate_stream(seeded_as: str | None = None) -> Group:
    """A stream from which each lane draws as much as it needs."""
    return Group(_STATE, SeparateStream, seeded_as)


@primitive
def seed_streams(root: object, seed: int, trial: Lanes) -> None:
    """Seed every stream in a layout. A stream's numbers depend on its name, and not on which others exist."""
    key = convert(seed, "uint32"), convert(seed >> 32, "uint32")
    for path, entry in cursor_of(root).layout.entries.items():
        if isinstance(entry, Group) and entry.frame and issubclass(entry.frame, Generator):
            name = zlib.crc32((entry.seeded_as or ".".join(path)).encode())
            a, b, c, d = (convert(x, "uint32", trial.vector) for x in (trial, name, 0, 0))
            for k, word in enumerate(philox((a, b, c, d), key)):
                cast(Generator, cursor_of(root).read(path)).state[k] = word


@primitive
def rewind_streams(root: object, replays: Lanes) -> None:
    """After seeding. `replays` says that the previous vector ran these same trials."""
    for path, entry in cursor_of(root).layout.entries.items():
        if isinstance(entry, Group) and entry.frame is Batched:
            cast(Batched, cursor_of(root).read(path)).rewind(replays)
