"""A component is one class: an agent, an env, a metric, or a part of one of those.

It declares its memory (`lanes.memory`) beside its kernel functions. Those are static, and are handed `me`, which holds
the memory and the inputs, and calls the other functions, as in `me.estimates(s)`.
"""

import inspect
from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from types import FunctionType
from typing import TYPE_CHECKING, ClassVar, cast

from fastrl.errors import StudyError
from fastrl.lanes.layout import Field, Group
from fastrl.lanes.memory import Input, Link
from fastrl.lanes.symbolic import Place
from fastrl.schema import Spec

Hooks = Mapping[str, tuple[str, ...]]  # the functions that fastrl calls, each with the arguments that follow `me`

if TYPE_CHECKING:

    def compiled[Function: Callable[..., object]](function: Function) -> Function:
        """`staticmethod`, spelt so that a type checker takes `me` for an instance of the class."""
else:
    compiled = staticmethod


def per_class[Function: Callable[..., object]](function: Function) -> Function:
    """Remember its answers, since they are asked for each setting."""
    return cast(Function, lru_cache(maxsize=256)(function))


class Component:
    """All kernel code gets the compiler's checks. At run time its indices, whole numbers and long loops are checked
    too, unless each of its classes is declared `verified=True`: known by tests to need no such checks.
    """

    # Whole-number inputs that size nothing and steer no `if` or `range`. Settings that differ in them run together.
    per_lane: ClassVar[tuple[str, ...]] = ()

    t = Link[int]("t")  # the step, from 1

    _checked = Input[bool]()
    _role: ClassVar[str] = "component"
    _verified: ClassVar[bool] = True
    _arrays_per_lane: ClassVar[bool] = False
    _real: ClassVar[str] = "real"  # the type of its real numbers: the kernel's, or "float64"
    _frame: ClassVar[type | None] = None

    def __init_subclass__(cls, verified: bool = False) -> None:
        super().__init_subclass__()
        if verified:
            cls._verified = True  # read from a class's own attributes, so never inherited
        else:
            _check_members(cls)

    @classmethod
    def _hooks(cls) -> Hooks:
        return {}

    @classmethod
    def _complete(cls, entries: dict[str, object]) -> None:
        """Add to a bound component's entries, or raise `StudyError` if they do not go together."""


@per_class
def unverified(cls: type) -> tuple[type, ...]:
    """Those of a component's classes that call for checks at run time."""
    bases = (base for base in cls.__mro__[:-1] if issubclass(base, Component) or _has_kernel_code(base))
    return tuple(base for base in bases if not vars(base).get("_verified"))


@per_class
def has_unverified_code(cls: type) -> bool:
    return any(map(_has_kernel_code, unverified(cls)))


def _has_kernel_code(cls: type) -> bool:
    return any(isinstance(member, staticmethod) for member in vars(cls).values())


@per_class
def holds_for(cls: type, promise: str) -> bool:
    """Whether a class attribute that describes code can be trusted: a parent's may not hold for new code."""
    return not has_unverified_code(cls) or any(promise in vars(base) for base in unverified(cls))


def _check_members(cls: type[Component]) -> None:
    """Catch slips in how a class is written, as it is defined."""
    family = next(base for base in reversed(cls.__mro__) if getattr(base, "_role", None) == cls._role)
    links = {name for base in cls.__mro__[1:] for name, member in vars(base).items() if isinstance(member, Link)}
    parameters = family.parameters() if issubclass(family, Spec) else ()
    reserved = {*dir(family), *links, "given", "vars"}.difference(cls._hooks(), parameters)
    annotated = inspect.get_annotations(cls)
    for name, member in {**dict.fromkeys(annotated), **vars(cls)}.items():
        is_memory = isinstance(member, Field | Group)
        is_parameter = name in annotated and "ClassVar" not in str(annotated[name])
        if name in reserved and (is_memory or is_parameter or isinstance(member, staticmethod) or name in links):
            raise StudyError(
                f"{cls.__name__} cannot have its own {name!r}, because every {cls._role} has one; rename it"
            )
        if name in cls._hooks() and (is_memory or is_parameter):
            raise StudyError(f"{cls.__name__}.{name} must be a function, because the loop calls it; rename it")
        if is_memory and is_parameter:
            raise StudyError(f"{cls.__name__}.{name} has a type, which would make it a parameter; remove the type")
        if name == "__init__" and isinstance(member, FunctionType) and "super" not in member.__code__.co_names:
            reason = 'declare parameters in the class, as `c: Number = 2`, and memory as `q = Table("actions")`'
            raise _mistake(member, f"{cls.__name__} needs no __init__; {reason}")


def check_functions(cls: type[Component], required: Mapping[str, str]) -> None:
    """Refuse a class whose functions cannot be called. `required` says what each of those returns."""
    for name, returns in required.items():
        if not hasattr(cls, name):
            raise StudyError(f"{cls.__name__} needs a static method {name}, which returns {returns}")
    hooks = cls._hooks()
    for name in (*hooks, *(name for base in unverified(cls) for name in vars(base))):
        member = inspect.getattr_static(cls, name, None)
        function = getattr(member, "__func__", member)
        if not isinstance(function, FunctionType):
            continue
        if not isinstance(member, staticmethod) and (name in hooks or function.__code__.co_varnames[:1] == ("me",)):
            raise _mistake(function, f"{cls.__name__}.{name} needs @staticmethod, and `me` in place of `self`")
        if name in hooks:
            try:
                inspect.signature(function).bind("me", *hooks[name])
            except TypeError:
                arguments = ", ".join(("me", *hooks[name]))
                raise _mistake(function, f"{cls.__name__}.{name} must take ({arguments})") from None


def check_called(cls: type[Component], named: Collection[str]) -> None:
    """A function that nothing calls is most likely a hook under the wrong name."""
    for name, member in vars(unverified(cls)[0]).items():
        is_called = name in cls._hooks() or name in named or any(hasattr(base, name) for base in cls.__bases__)
        if isinstance(member, staticmethod) and not is_called and not name.startswith("_"):
            hooks = ", ".join(cls._hooks())
            raise _mistake(
                member.__func__, f"nothing calls {cls.__name__}.{name}; the loop calls {hooks}. Rename it or remove it"
            )


def _mistake(function: Callable[..., object], reason: str) -> StudyError:
    return StudyError(Place.of(function).tell(reason))
