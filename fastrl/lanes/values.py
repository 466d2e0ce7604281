"""A vector of trials as one value, one lane for each trial, and its arithmetic."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeIs, cast, overload

import numpy as np
from llvmlite import ir

from fastrl.lanes.symbolic import KernelError, Symbolic, builder, intrinsic, primitive

# In the order of promotion.
LLVM_TYPES = {
    "bool": ir.IntType(1),
    "int32": ir.IntType(32),
    "uint32": ir.IntType(32),
    "int64": ir.IntType(64),
    "float32": ir.FloatType(),
    "float64": ir.DoubleType(),
}
_RANK = {dtype: rank for rank, dtype in enumerate(LLVM_TYPES)}
_PYTHON_TYPES = {bool: "bool", int: "int64", float: "float64"}
BRANCH_ADVICE = (
    "a lane value holds many trials at once, so `if`, `while`, `and`, `or` and `not` cannot test it. "
    "Write where(condition, x, y) to choose, &, | and ~ to combine conditions, or `if anyof(condition):` to skip work"
)


class Vector(NamedTuple):
    """How many lanes a kernel's values have, and the precision of its real numbers."""

    width: int
    real: str

    @property
    def is_wide(self) -> bool:
        """As only AVX-512's are, which has mask registers and shuffles large pieces cheaply."""
        return self.width >= 32


def _operator(name: str, reflected: bool = False) -> Callable[..., Symbolic]:
    def method(*operands: object) -> Symbolic:
        return OPERATIONS[name](*(operands[::-1] if reflected else operands))

    return method


class Arithmetic[Operand, Outcome](Symbolic):
    """Python's operators, for lane values and for rows of them."""

    if TYPE_CHECKING:

        def __add__(self, other: Operand) -> Outcome: ...
        def __neg__(self) -> Outcome: ...

        __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = __pow__ = __add__
        __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = __rmod__ = __rpow__ = __add__
        __and__ = __or__ = __xor__ = __lshift__ = __rshift__ = __add__
        __rand__ = __ror__ = __rxor__ = __rlshift__ = __rrshift__ = __add__
        __lt__ = __le__ = __gt__ = __ge__ = __add__
        __eq__ = __ne__ = __add__  # type: ignore[assignment]
        __invert__ = __abs__ = __neg__
    else:
        __add__, __radd__ = _operator("+"), _operator("+", True)
        __sub__, __rsub__ = _operator("-"), _operator("-", True)
        __mul__, __rmul__ = _operator("*"), _operator("*", True)
        __truediv__, __rtruediv__ = _operator("/"), _operator("/", True)
        __floordiv__, __rfloordiv__ = _operator("//"), _operator("//", True)
        __mod__, __rmod__ = _operator("%"), _operator("%", True)
        __pow__, __rpow__ = _operator("**"), _operator("**", True)
        __and__, __rand__ = _operator("&"), _operator("&", True)
        __or__, __ror__ = _operator("|"), _operator("|", True)
        __xor__, __rxor__ = _operator("^"), _operator("^", True)
        __lshift__, __rlshift__ = _operator("<<"), _operator("<<", True)
        __rshift__, __rrshift__ = _operator(">>"), _operator(">>", True)
        __lt__, __le__, __gt__, __ge__ = _operator("<"), _operator("<="), _operator(">"), _operator(">=")
        __eq__, __ne__ = _operator("=="), _operator("!=")
        __neg__, __invert__, __abs__ = _operator("neg"), _operator("~"), _operator("abs")

    __array_ufunc__ = None  # or a NumPy array would apply the operator to each of its entries

    def __bool__(self) -> bool:
        raise KernelError(BRANCH_ADVICE)


class Lanes(Arithmetic["Value", "Lanes"]):
    """One number for each trial of a vector; or, with no `vector`, one number for them all."""

    value: ir.Value
    dtype: str
    vector: Vector | None

    @property
    def is_float(self) -> bool:
        return self.dtype.startswith("float")

    def like(self, value: ir.Value, dtype: str | None = None) -> Lanes:
        return Lanes(value, dtype or self.dtype, self.vector)

    def view(self, dtype: str) -> Lanes:
        """The same bits, read as another type of the same size."""
        return self.like(builder().bitcast(self.value, llvm_type(dtype, self.vector)), dtype)

    if TYPE_CHECKING:

        def __index__(self) -> int:
            """Outside primitives, a single whole number is a plain int."""


type Value = Lanes | float  # and so an int or a bool too
type Index = Lanes | int


class Mappable[Outcome](Protocol):
    """A row, to which a function of lane values applies entry by entry."""

    def mapped(self, function: Callable[..., Lanes], operands: tuple[object, ...]) -> Outcome: ...


def is_row(x: object) -> TypeIs[Mappable[Symbolic]]:
    return hasattr(type(x), "mapped")


class Elementwise(Protocol):
    @overload
    def __call__(self, *operands: Value) -> Lanes: ...
    @overload
    def __call__[Outcome](self, *operands: Value | Mappable[Outcome]) -> Outcome: ...


@lru_cache(maxsize=256)
def llvm_type(dtype: str, vector: Vector | None) -> ir.Type:
    return ir.VectorType(LLVM_TYPES[dtype], vector.width) if vector else LLVM_TYPES[dtype]


def mangled(x: Lanes) -> str:
    """How LLVM spells this value's type in an intrinsic's name."""
    return (f"v{x.vector.width}" if x.vector else "") + LLVM_TYPES[x.dtype].intrinsic_name


def shuffle(x: ir.Value, y: ir.Value, order: list[int]) -> ir.Value:
    return builder().shuffle_vector(x, y, _shuffle_mask(tuple(order)))


@lru_cache(maxsize=1024)
def _shuffle_mask(order: tuple[int, ...]) -> ir.Constant:
    """Made once, since llvmlite is slow to build and to print a vector of constants."""
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
    return mask if any(order) else _Splat(mask.type, [ir.IntType(32)(0)])


class _Splat(ir.Constant):
    """A vector whose lanes all hold the one constant that is listed."""

    def __init__(self, vector_type: ir.VectorType, constant: list[ir.Constant]) -> None:
        self.type, self.constant = vector_type, constant

    def _get_reference(self) -> str:
        return f"splat ({self.constant[0]})"


def in_pairs(x: Lanes) -> Lanes:
    """32-bit lanes as half as many of 64 bits, each with an even lane in its low half."""
    assert x.vector
    vector = x.vector._replace(width=x.vector.width // 2)
    return Lanes(builder().bitcast(x.value, llvm_type("int64", vector)), "int64", vector)


def lift(x: object) -> Lanes:
    """A Python number as a symbolic one."""
    if isinstance(x, Lanes):
        return x
    if isinstance(x, int) and not -(2**63) <= x < 2**63:
        raise KernelError(f"whole numbers have at most 64 bits, too few for {x:,}; write it as a float")
    for kind, dtype in _PYTHON_TYPES.items():
        if isinstance(x, kind):
            return Lanes(ir.Constant(LLVM_TYPES[dtype], kind(x)), dtype, None)
    raise KernelError(_why_no_number(x))


def _why_no_number(x: object) -> str:
    if advice := getattr(type(x), "advice", ""):
        return advice
    if x is None:
        return "this is None, where a number is needed; does a function lack its `return`?"
    if callable(x):
        return "this is a function, where a number is needed; call it, with brackets"
    if hasattr(x, "__len__") and not isinstance(x, str):
        return f"kernel code cannot reckon with a {type(x).__name__}; return it from inputs() as an array"
    return f"{type(x).__name__} is not a number"


def convert(x: Value, dtype: str, vector: Vector | None = None) -> Lanes:
    """`x` in another type, and spread over the lanes of `vector` if it is a single number."""
    if type(x) is int and dtype.endswith("int32") and not -(2**31) <= x < 2**32:
        raise KernelError(f"whole numbers have 32 bits here, too few for {x:,}; write {float(x):g}")
    if vector and (type(x) is int or (type(x) is float and dtype.startswith("float"))) and dtype != "bool":
        return _spread(repr(x), dtype, vector)
    x, emit = lift(x), builder()
    source, target = LLVM_TYPES[x.dtype], llvm_type(dtype, x.vector)
    signed = x.dtype not in ("bool", "uint32")
    if source == LLVM_TYPES[dtype]:
        x = x.like(x.value, dtype)
    elif dtype == "bool":
        x = x != 0
    elif dtype.startswith("float"):
        resize = emit.fpext if dtype == "float64" else emit.fptrunc
        x = x.like((resize if x.is_float else emit.sitofp if signed else emit.uitofp)(x.value, target), dtype)
    elif x.dtype == "bool" and dtype == "int32" and x.vector and x.vector.is_wide:
        x = where(x, opaque(convert(1, dtype, x.vector)), 0)  # so that adding it is one masked instruction
    elif x.is_float:
        x = x.like(emit.fptosi(x.value, target), dtype)
    else:
        resize = emit.trunc if source.width > LLVM_TYPES[dtype].width else emit.sext if signed else emit.zext
        x = x.like(resize(x.value, target), dtype)
    if vector is None or x.vector is not None:
        return x
    single = emit.insert_element(ir.Constant(llvm_type(dtype, vector), ir.Undefined), x.value, ir.IntType(32)(0))
    return Lanes(shuffle(single, single, [0] * vector.width), dtype, vector)


@lru_cache(maxsize=1024)
def _spread(number: str, dtype: str, vector: Vector) -> Lanes:
    """A constant in every lane. It comes as text, which tells -0.0 from 0.0."""
    with np.errstate(over="ignore"):
        value = np.dtype(dtype).type(float(number)).item() if dtype.startswith("float") else int(number)
    return Lanes(_Splat(llvm_type(dtype, vector), [LLVM_TYPES[dtype](value)]), dtype, vector)


def common_type(operands: tuple[Value, ...], least: str = "bool") -> tuple[str, Vector | None]:
    """The type that these meet in. A single number adapts to lanes, as a Python number does to a NumPy array."""
    lifted = [lift(x) for x in operands]
    vector = next((x.vector for x in lifted if x.vector), None)
    firm = [x for x in lifted if x.vector] or [x for x in operands if isinstance(x, Lanes)] or lifted
    dtype = max((x.dtype for x in firm), key=_RANK.__getitem__)
    wanted = max(least, *(x.dtype for x in lifted), key=_RANK.__getitem__)
    if wanted.startswith("float") and not dtype.startswith("float"):
        dtype = vector.real if vector else "float64"
    elif wanted != "bool" and dtype == "bool":
        dtype = "int32" if vector else "int64"
    return dtype, vector


def promote(*operands: Value, least: str = "bool") -> list[Lanes]:
    dtype, vector = common_type(operands, least)
    return [convert(x, dtype, vector) for x in operands]


def elementwise(function: Callable[..., Value]) -> Elementwise:
    """Make a primitive on lane values apply to rows too, entry by entry."""

    @wraps(function)
    def apply(*operands: object) -> Symbolic | Value:
        for operand in operands:
            if is_row(operand):
                return operand.mapped(cast(Callable[..., Lanes], function), operands)
        return function(*operands)

    return cast(Elementwise, primitive(apply))


def _binary(on_floats: str | None, on_integers: str, least: str = "int32") -> Elementwise:
    def operation(x: Value, y: Value) -> Lanes:
        x, y = promote(x, y, least=least)
        name = on_floats if x.is_float else on_integers
        if name is None:
            raise KernelError("&, |, ^ and shifts need conditions or integers: bracket each test, as (x > 0) & (y > 0)")
        return x.like(getattr(builder(), "lshr" if name == "ashr" and x.dtype == "uint32" else name)(x.value, y.value))

    return elementwise(operation)


def _comparison(symbol: str) -> Elementwise:
    def operation(x: Value, y: Value) -> Lanes:
        (x, y), emit = promote(x, y), builder()
        if x.is_float:
            compare = emit.fcmp_unordered if symbol == "!=" else emit.fcmp_ordered
        else:
            compare = emit.icmp_signed if x.dtype.startswith("int") else emit.icmp_unsigned
        return x.like(compare(symbol, x.value, y.value), "bool")

    return elementwise(operation)


@elementwise
def where(condition: Value, x: Value, y: Value) -> Lanes:
    """`x` in the lanes where the condition holds, and `y` in the others."""
    condition = convert(condition, "bool")
    dtype, vector = common_type((x, y))
    if vector is None and condition.vector:
        dtype, vector = common_type((x, y, condition))
    x, y = convert(x, dtype, vector), convert(y, dtype, vector)
    return x.like(builder().select(condition.value, x.value, y.value))


def float_intrinsic(name: str, *operands: Value) -> Lanes:
    first, *others = promote(*operands, least="float32")
    values = [x.value for x in (first, *others)]
    return first.like(intrinsic(f"llvm.{name}.{mangled(first)}", first.value.type, *values))


def opaque(x: Lanes) -> Lanes:
    """The same 32-bit integers, at no cost, but hidden from rewrites by LLVM that would make their use slower."""
    return (
        float_intrinsic("arithmetic.fence", x.view("float32")).view(x.dtype) if x.vector and x.vector.width > 1 else x
    )


@elementwise
def _floor_divide(x: Value, y: Value) -> Lanes:
    x, y = promote(x, y, least="int32")
    if x.is_float:
        return float_intrinsic("floor", x / y)
    # Vectors have no integer division, and a double holds this quotient exactly enough. Nor can it trap.
    quotient = float_intrinsic("floor", convert(x, "float64") / convert(y, "float64"))
    quotient = where(y == 0, 0.0, quotient)
    return convert(convert(quotient, "int64") if x.dtype == "uint32" else quotient, x.dtype)


@elementwise
def _negate(x: Lanes) -> Lanes:
    return x.like(builder().fneg(x.value)) if x.is_float else 0 - x


@elementwise
def _absolute(x: Lanes) -> Lanes:
    return float_intrinsic("fabs", x) if x.is_float else where(x < 0, -x, x)


# `maths` adds "**".
OPERATIONS: dict[str, Callable[..., Symbolic]] = {
    "+": _binary("fadd", "add"),
    "-": _binary("fsub", "sub"),
    "*": _binary("fmul", "mul"),
    "/": _binary("fdiv", "", least="float32"),
    "//": _floor_divide,
    "%": lambda x, y: x - x // y * y,
    "&": _binary(None, "and_", least="bool"),
    "|": _binary(None, "or_", least="bool"),
    "^": _binary(None, "xor", least="bool"),
    "<<": _binary(None, "shl"),
    ">>": _binary(None, "ashr"),
    "neg": _negate,
    "abs": _absolute,
    "~": elementwise(lambda x: x ^ (True if x.dtype == "bool" else -1)),
    **{symbol: _comparison(symbol) for symbol in ("<", "<=", ">", ">=", "==", "!=")},
}
