"""Functions of lane values. They use only exactly rounded operations, so every machine gives the same bits."""

import math
import operator
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from fastrl.lanes.symbolic import primitive
from fastrl.lanes.values import OPERATIONS, Lanes, Value, convert, elementwise, float_intrinsic, lift, promote, where


class _Format(NamedTuple):
    integer: str  # the type of the same size
    mantissa: int
    bias: int
    log_terms: int
    exp_terms: int


_FORMATS = {"float32": _Format("int32", 23, 127, 5, 8), "float64": _Format("int64", 52, 1023, 10, 14)}
# ln 2 in two parts, the first so short that its product with any exponent is exact.
_LN2_HIGH, _LN2_LOW = 0.693359375, -2.1219444005469058e-4


@elementwise
def real(x: Value) -> Lanes:
    """A condition or an integer as a real number."""
    return promote(x, least="float32")[0]


@elementwise
def integer(x: Value) -> Lanes:
    """A condition or a real number as an integer, rounded toward zero. NaN becomes the least that there is."""
    x = lift(x)
    if x.is_float:  # LLVM leaves what does not fit undefined
        end = 2.0**31 if x.vector else 2.0**63
        x = clip(x, -end, end * (1 - 2.0 ** -(_FORMATS[x.dtype].mantissa + 1)))
    return convert(x, "int32" if x.vector else "int64")


@elementwise
def sqrt(x: Value) -> Lanes:
    return float_intrinsic("sqrt", x)


@elementwise
def floor(x: Value) -> Lanes:
    return float_intrinsic("floor", x)


@elementwise
def fma(x: Value, y: Value, z: Value) -> Lanes:
    """x * y + z in one instruction, rounded once."""
    return float_intrinsic("fma", x, y, z)


@primitive
def divided(x: Lanes, count: Value) -> Lanes:
    """x / count in float64. A count that lanes share takes one division in all: Markstein's step mends the rounding."""
    x, count = convert(x, "float64"), convert(count, "float64")
    if count.vector:
        return x / count
    rough = x * (1 / count)
    return where(abs(rough) < math.inf, fma(fma(-count, rough, x), 1 / count, rough), rough)


@elementwise
def maximum(*operands: Value) -> Lanes:
    """The largest operand; the last one if any test meets a NaN."""
    return reduce(lambda x, y: where(x > y, x, y), promote(*operands))


@elementwise
def minimum(*operands: Value) -> Lanes:
    return reduce(lambda x, y: where(x < y, x, y), promote(*operands))


@elementwise
def clip(x: Value, low: Value, high: Value) -> Lanes:
    """`x` brought into [low, high]. NaN becomes `low`."""
    return minimum(maximum(x, low), high)


@elementwise
def isfinite(x: Value) -> Lanes:
    return abs(real(x)) < math.inf


def polynomial(x: Lanes, coefficients: Sequence[float]) -> Lanes:
    """The coefficients run from the constant term up."""
    return reduce(lambda total, coefficient: fma(total, x, coefficient), reversed(coefficients))  # type: ignore


@primitive
def log_of_normal_number(x: Lanes) -> Lanes:
    """The logarithm, without the cost of caring for zero, denormals or infinity."""
    form = _FORMATS[x.dtype]
    root_half = convert(math.sqrt(0.5), x.dtype).view(form.integer)
    offset = x.view(form.integer) - root_half
    m = ((offset & (1 << form.mantissa) - 1) + root_half).view(x.dtype)  # x = m 2^e, with m within √2 of 1
    if x.dtype == "float64":  # AVX2 cannot convert, or shift the sign of, a 64-bit integer
        e = convert(convert(offset >> 32, "int32") >> 20, x.dtype)
    else:
        e = convert(offset >> form.mantissa, x.dtype)
    s = (m - 1) / (m + 1)
    return fma(e, math.log(2), s * polynomial(s * s, [2 / (2 * k + 1) for k in range(form.log_terms)]))


@elementwise
def log(x: Value) -> Lanes:
    x = real(x)
    denormal = x < 2.0 ** (1 - _FORMATS[x.dtype].bias)
    y = log_of_normal_number(where(denormal, x * 2.0**64, x))
    y = where(denormal, y - 64 * math.log(2), y)
    return where(x > 0, where(x < math.inf, y, x), where(x == 0, convert(-math.inf, x.dtype, x.vector), math.nan))


@elementwise
def exp(x: Value) -> Lanes:
    """e^x. It gives 0 where the result would be denormal, and infinity from 0.7 of the largest number up."""
    x = real(x)
    form = _FORMATS[x.dtype]
    # Adding this leaves the nearest integer, biased as an exponent, in the low bits.
    magic = 1.5 * 2.0**form.mantissa + form.bias
    x = minimum((form.bias + 1) * math.log(2), maximum(-form.bias * math.log(2), x))
    shifted = fma(x, 1 / math.log(2), magic)
    k = shifted - magic
    rest = fma(k, -_LN2_LOW, fma(k, -_LN2_HIGH, x))
    scale = (shifted.view(form.integer) << form.mantissa).view(x.dtype)
    return polynomial(rest, [1 / math.factorial(n) for n in range(form.exp_terms)]) * scale


@elementwise
def power(x: Value, y: Value) -> Lanes:
    """Always a real number, because a count's powers soon outgrow 32 bits."""
    if type(y) in (int, float) and y in (1, 2, 3, 4):
        return reduce(operator.mul, [real(x)] * int(y))
    if type(y) is float and y == 0.5:
        return sqrt(x)
    has_integer = not (lift(x).is_float and lift(y).is_float)
    x, y = promote(x, y, least="float32")
    size = where((y == 1) | (abs(x) == 1), abs(x), exp(y * log(abs(x))))
    if has_integer:  # so that t == 2**k can hold
        size = where((floor(x) == x) & (floor(y) == y) & (y > 0), floor(size + 0.5), size)
    signed = where(floor(y) != y, math.nan, where(floor(y * 0.5) != y * 0.5, -size, size))
    return where(y == 0, 1.0, where(x < 0, signed, size))


OPERATIONS["**"] = power
