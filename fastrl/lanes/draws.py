"""From 32 random bits in each lane to a draw from a distribution."""

from fastrl.lanes.maths import fma, log_of_normal_number, polynomial, sqrt
from fastrl.lanes.symbolic import KernelError, builder, primitive
from fastrl.lanes.values import Lanes, Value, convert, elementwise, in_pairs, lift

# 2^32 over the golden ratio: no multiplier spreads neighbouring integers more evenly.
GOLDEN = 0x9E3779B9
_LOW_HALF = 2**32 - 1
# Chebyshev fits in x² of sin(πx) / x and cos(πx) for |x| ≤ 1/2, good to 5e-8.
_SINE = [3.14159264, -5.16771008, 2.55007752, -0.598291286, 0.0776576603]
_COSINE = [0.999999953, -4.93479283, 4.05841135, -1.33187657, 0.219689611]


def wide_product(x: Lanes, y: Value) -> tuple[Lanes, Lanes]:
    """The high and low halves of a 32 × 32-bit product."""
    y = convert(y, "uint32")
    if not x.vector or x.vector.width == 1:
        return convert(convert(x, "int64") * convert(y, "int64") >> 32, "uint32"), x * y
    # Even and odd lanes are multiplied where they lie, which needs no shuffles.
    xs, ys = in_pairs(x), in_pairs(convert(y, "uint32", x.vector))
    even, odd = ((xs >> shift & _LOW_HALF) * (ys >> shift & _LOW_HALF) for shift in (0, 32))
    return x.like(builder().bitcast((even >> 32 & _LOW_HALF | odd & ~_LOW_HALF).value, x.value.type), "uint32"), x * y


def require_bits(bits: object) -> None:
    if not isinstance(bits, Lanes) or (bits.dtype != "uint32" and bits.vector):
        raise KernelError("this takes random bits: pass me.random.bits()")


@primitive
def below(bits: Lanes, n: Value, at_most: Value | None = None) -> Lanes:
    """A whole number from 0 to n - 1. It is cheaper if n, or a bound on n, is known to be small."""
    require_bits(bits)
    if lift(n).is_float:
        raise KernelError("below takes a whole number: write integer(n)")
    at_most = n if at_most is None else at_most
    if isinstance(at_most, int) and at_most <= 32:
        return convert((bits >> 5) * n >> 27, "int32")
    return convert(wide_product(bits, n)[0], "int32")


@primitive
def unit(bits: Lanes, dtype: str | None = None) -> Lanes:
    """A real number strictly between 0 and 1, in steps of 2^-31 as far as the precision allows."""
    require_bits(bits)
    dtype = dtype or (bits.vector.real if bits.vector else "float64")
    # The largest integers round up to 2^31 in float32, so a slightly smaller scale keeps the result below 1.
    scale = 2.0**-31 * (1 - 2.0**-24 if dtype == "float32" else 1)
    return fma(convert(convert(bits >> 1, "int32"), dtype), scale, 2.0**-32)


@primitive
def remix(bits: Lanes) -> Lanes:
    """Bits that stay uniform given any range of the original ones, so that one draw can serve two small choices."""
    require_bits(bits)
    return bits * GOLDEN


def normal_radius(bits: Lanes) -> Lanes:
    """Box and Muller's radius. Normals are float32 at every precision, so that all settings see the same noise."""
    return sqrt(log_of_normal_number(unit(bits, "float32")) * -2.0)


def on_circle(radius: Lanes, angular: Lanes) -> tuple[Lanes, Lanes]:
    """A point at a random angle. At a `normal_radius`, its coordinates are independent standard normals."""
    turn = convert(convert(angular, "int32"), "float32") * 2.0**-32  # of π, within ±1/2; the last bit picks the side
    square = turn * turn
    cosine = (radius * polynomial(square, _COSINE)).view("uint32") ^ angular << 31
    return radius * turn * polynomial(square, _SINE), cosine.view("float32")


@elementwise
def scramble(x: Value) -> Lanes:
    """A one-to-one hash of 32 bits: MurmurHash3's finaliser."""
    x = convert(x, "uint32")
    x = (x ^ x >> 16) * 0x85EBCA6B
    x = (x ^ x >> 13) * 0xC2B2AE35
    return x ^ x >> 16
