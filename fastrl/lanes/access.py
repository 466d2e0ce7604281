"""Loads and stores of lane values: side by side, scattered, or as short rows that are transposed."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched

from llvmlite import ir

from fastrl.lanes.symbolic import Symbolic, builder, intrinsic
from fastrl.lanes.values import LLVM_TYPES, Lanes, Value, Vector, convert, in_pairs, lift, llvm_type, shuffle

POINTER = ir.PointerType()
_I32, _I64 = ir.IntType(32), ir.IntType(64)
_PIECE_BYTES = 16  # x86 and ARM shuffle cheaply within pieces of this size


class _WholeStore(ir.StoreInstr):
    """Volatile, or LLVM turns a load, a blend and a store into a masked store, which AMD's AVX2 does slowly."""

    def descr(self, buffer: list[str]) -> None:
        super().descr(buffer)
        buffer[-1] = buffer[-1].replace("store", "store volatile", 1)


class Pointer(Symbolic):
    """The address of numbers of one type. Pointers with different `region`s never overlap, and LLVM is told so."""

    address: ir.Value
    dtype: str
    region: str

    @property
    def itemsize(self) -> int:
        return 8 if self.dtype.endswith("64") else 4

    def __add__(self, offset: Value) -> Pointer:
        if isinstance(offset, int) and offset == 0:
            return self
        steps = convert(offset, "int64").value
        address = builder().gep(self.address, [steps], inbounds=True, source_etype=LLVM_TYPES[self.dtype])
        return Pointer(address, self.dtype, self.region)

    def load(self, vector: Vector | None = None) -> Lanes:
        """One number, or neighbouring ones as the lanes of a vector."""
        loaded = builder().load(self.address, typ=llvm_type(self.dtype, vector), align=self.itemsize)
        return Lanes(self._tagged(loaded), self.dtype, vector)

    def store(self, x: Lanes, may_be_blend: bool = True) -> None:
        store = self._tagged(builder().store(x.value, self.address, align=self.itemsize))
        if may_be_blend and x.vector and x.vector.width > 1:
            store.__class__ = _WholeStore

    def gather(self, offsets: Lanes) -> Lanes:
        gathered = ir.Constant(llvm_type(self.dtype, offsets.vector), ir.Undefined)
        for lane, pointer in enumerate(self._each(offsets)):
            gathered = builder().insert_element(gathered, pointer.load().value, _I32(lane))
        return offsets.like(gathered, self.dtype)

    def scatter(self, offsets: Lanes, x: Lanes) -> None:
        for lane, pointer in enumerate(self._each(offsets)):
            pointer.store(Lanes(builder().extract_element(x.value, _I32(lane)), x.dtype, None))

    def rows(self, offsets: Lanes, count: int, is_padded: bool) -> list[Lanes]:
        """Each lane's `count` numbers from its own offset, a lane value for each. Only padding is read beyond them."""
        assert offsets.vector
        piece = Vector(4 if offsets.vector.is_wide and count > 2 else _PIECE_BYTES // self.itemsize, self.dtype)
        if offsets.vector.width == 1 or (count < piece.width and not is_padded):
            return [(self + k).gather(offsets) for k in range(count)]
        # The last piece overlaps the one before.
        starts = [max(min(k, count - piece.width), 0) for k in range(0, count, piece.width)]
        is_halves = piece.width * self.itemsize > _PIECE_BYTES

        def transposed(rows: Iterable[Pointer]) -> list[ir.Value]:
            pieces, columns = [[(row + start).load(piece).value for start in starts] for row in rows], list[ir.Value]()
            for start, of_lanes in zip(starts, zip(*pieces, strict=True), strict=True):
                columns[start:] = _transpose_halves(of_lanes) if is_halves else _transpose(of_lanes, piece.width)
            return columns[:count]

        groups = batched(self._each_by_pairs(offsets), 8 if is_halves else offsets.vector.width, strict=True)
        return [offsets.like(_join(column), self.dtype) for column in zip(*map(transposed, groups), strict=True)]

    def prefetch(self, offsets: Lanes) -> None:
        for pointer in self._each(offsets):
            intrinsic("llvm.prefetch.p0", ir.VoidType(), pointer.address, _I32(0), _I32(3), _I32(1))

    def clear(self, size: Value) -> None:
        """Zero this many bytes."""
        arguments = self.address, ir.IntType(8)(0), lift(size).value, ir.IntType(1)(0)
        intrinsic("llvm.memset.p0.i64", ir.VoidType(), *arguments)

    def _each(self, offsets: Lanes) -> Iterator[Pointer]:
        offsets = convert(offsets, "uint32")
        assert offsets.vector
        lanes = (builder().extract_element(offsets.value, _I32(lane)) for lane in range(offsets.vector.width))
        return (self + Lanes(lane, "uint32", None) for lane in lanes)

    def _each_by_pairs(self, offsets: Lanes) -> Iterator[Pointer]:
        """Quicker where each offset is used just once. The empty `asm` keeps LLVM from parting the pairs again."""
        emit, pairs = builder(), in_pairs(convert(offsets, "uint32")).value
        for k in range(pairs.type.count):
            pair = emit.asm(ir.FunctionType(_I64, [_I64]), "", "=r,0", [emit.extract_element(pairs, _I32(k))], False)
            pair.attributes.add("readnone")
            pair.attributes.add("nounwind")
            yield self + Lanes(emit.trunc(pair, _I32), "uint32", None)
            yield self + Lanes(emit.lshr(pair, _I64(32)), "int64", None)

    def _tagged(self, access: ir.Instruction) -> ir.Instruction:
        module, zero = builder().module, ir.IntType(64)(0)
        tags = vars(module).setdefault("region_tags", {})  # llvmlite is slow to find metadata that it already has
        if self.region not in tags:
            region = module.add_metadata([self.region, module.add_metadata(["fastrl"]), zero])
            tags[self.region] = module.add_metadata([region, region, zero])
        access.set_metadata("tbaa", tags[self.region])
        return access


def on_stack(x: Lanes) -> Pointer:
    """A copy in memory that lasts until the calling primitive returns. Conditions become whole numbers."""
    x = convert(x, "int32") if x.dtype == "bool" else x
    (pointer := room_for(x.dtype, x.vector)).store(x, may_be_blend=False)
    return pointer


def room_for(dtype: str, vector: Vector | None) -> Pointer:
    """On the stack."""
    with builder().goto_entry_block():
        room = builder().alloca(llvm_type(dtype, vector))
    room.type = POINTER
    return Pointer(room, dtype, "stack")


def _join(pieces: Sequence[ir.Value]) -> ir.Value:
    while len(pieces) > 1:
        order = list(range(2 * pieces[0].type.count))
        pieces = [shuffle(x, y, order) for x, y in zip(pieces[::2], pieces[1::2], strict=True)]
    return pieces[0]


def _transpose(pieces: Sequence[ir.Value], size: int) -> list[ir.Value]:
    """From a piece of `size` numbers for each lane, to `size` vectors with a number for each lane."""
    width = len(pieces)
    if width < size:
        joined = _join(pieces)
        return [shuffle(joined, joined, list(range(k, width * size, size))) for k in range(size)]
    # Each size × size square is transposed in place, by the interleaving shuffles that processors have.
    vectors = [_join(pieces[k::size]) for k in range(size)]
    half = size // 2
    for _ in range(size.bit_length() - 1):
        vectors = [
            shuffle(x, y, [i // size * size + start + i % size // 2 + i % 2 * width for i in range(width)])
            for x, y in zip(vectors[:half], vectors[half:], strict=True)
            for start in (0, half)
        ]
    return vectors


def _transpose_halves(pieces: Sequence[ir.Value]) -> list[ir.Value]:
    """`_transpose` for eight lanes of four doubles, each half of an AVX-512 register. No shuffle needs a table."""
    a, b, c, d = (_join([pieces[lane], pieces[lane + 2]]) for lane in (0, 1, 4, 5))
    even, odd = (
        [shuffle(x, y, [k + i // 2 * 2 + i % 2 * 8 for i in range(8)]) for x, y in ((a, b), (c, d))] for k in (0, 1)
    )
    return [shuffle(x, y, [k + i // 2 * 4 + i % 2 for i in range(8)]) for k in (0, 2) for x, y in (even, odd)]
