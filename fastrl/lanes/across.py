"""Operations across the lanes of a value, and the branches and loops that they steer."""

from collections.abc import Callable
from functools import reduce
from typing import TYPE_CHECKING, cast

from llvmlite import ir

from fastrl.lanes.symbolic import arrive, builder, emitter, intrinsic, merge, primitive
from fastrl.lanes.values import Index, Lanes, Value, convert, lift, llvm_type, mangled, shuffle

_UNROLL_UP_TO = 3

if TYPE_CHECKING:

    class Single(int, Lanes):  # type: ignore[misc]
        """One number for all the lanes. A primitive sees it as `Lanes`, and kernel code as a plain number."""

        def __and__(self, other: Value) -> Single: ...
        def __add__(self, other: int) -> Single: ...  # type: ignore[override]
else:
    Single = Lanes


@primitive
def anyof(condition: Value) -> Lanes:
    """Whether the condition holds in some lane. Unlike the condition itself, this can steer an `if` or `while`."""
    condition = convert(condition, "bool")
    if condition.vector is None:
        return condition
    found = intrinsic(f"llvm.vector.reduce.or.{mangled(condition)}", ir.IntType(1), condition.value)
    return Lanes(found, "bool", None)


@primitive
def pick(x: Value, lane: Value = 0) -> Single:
    """One lane of a value, as a single number: in kernel code, a plain int, float or bool."""
    x = lift(x)
    return cast(Single, Lanes(builder().extract_element(x.value, lift(lane).value), x.dtype, None) if x.vector else x)


@primitive
def lane_mask(condition: Lanes) -> Single:
    """A single whole number, whose bit k says whether the condition holds in lane k."""
    if not condition.vector:
        return pick(convert(condition, "int64"))
    bits, word = builder().bitcast(condition.value, ir.IntType(condition.vector.width)), ir.IntType(64)
    return pick(Lanes(builder().zext(bits, word), "int64", None))


@primitive
def in_mask(mask: Value, like: Lanes) -> Lanes:
    """The inverse of `lane_mask`, with as many lanes as another value."""
    if not like.vector:
        return lift(mask) & 1 != 0
    bits = builder().trunc(lift(mask).value, ir.IntType(like.vector.width))
    return like.like(builder().bitcast(bits, llvm_type("bool", like.vector)), "bool")


@primitive
def lowest_lane(mask: Value) -> Lanes:
    """Of a mask that is not 0."""
    mask = lift(mask)
    return mask.like(builder().cttz(mask.value, ir.IntType(1)(1)))


@primitive
def across(combine: Callable[[Lanes, Lanes], Lanes], x: Value) -> Single:
    """Combine all the lanes of a value into a single number, half against half."""
    x = lift(x)
    while x.vector and x.vector.width > 1:
        half = x.vector._replace(width=x.vector.width // 2)
        low, high = (shuffle(x.value, x.value, [start + i for i in range(half.width)]) for start in (0, half.width))
        x = combine(Lanes(low, x.dtype, half), Lanes(high, x.dtype, half))
    return pick(x)


def branch[T](condition: Lanes | bool, then: Callable[[], T], otherwise: Callable[[], T]) -> T:
    """An `if` at run time, for use in primitives. Both sides must give values of one form."""
    emit, arrivals = builder(), []
    with emit.if_else(lift(condition).value) as sides:
        for side, body in zip(sides, (then, otherwise), strict=True):
            with side:
                arrivals.append((body(), emit.block))
    return merge(arrivals)[0]


def fold[T](start: Index, stop: Index, step: Callable[[T, Index], T], state: T) -> T:
    """A `for` at run time, for use in primitives: `state = step(state, k)` for each k in the range."""
    if isinstance(start, int) and isinstance(stop, int) and stop - start <= _UNROLL_UP_TO:
        return reduce(step, range(start, stop), state)
    emit = builder()
    before, (test, body, after) = emit.block, (emit.append_basic_block(name) for name in ("test", "body", "after"))
    emit.branch(test)
    emit.position_at_end(test)
    (k, state), phis = merge([((lift(start), state), before)])
    emit.cbranch((k < stop).value, body, after)
    emit.position_at_end(body)
    arrive(phis, (k + 1, step(state, k)), emit.block)
    emit.branch(test)
    emit.position_at_end(after)
    return state


@primitive
def accumulate(step: Callable[..., Lanes], start: Value, count: int, *arguments: object) -> Lanes:
    """`state = step(state, k, *arguments)` for each k below `count`. Unlike a `for`, it unrolls a small fixed count."""

    def call(state: Value, k: Value) -> Lanes:
        return emitter().call(step, state, lift(k), *arguments)

    return fold(1, count, call, call(start, 0))
