"""What the compiler keeps track of besides values: the side effects of code, and whose code it is."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

JOINT_DRAW = "a draw that advances every lane's stream"
HAS_LOOP = "a loop"
MAY_ABANDON = "a way out of the kernel"

_noted: ContextVar[set[Hashable] | None] = ContextVar("effects", default=None)
_checked: ContextVar[str | None] = ContextVar("checked", default=None)


def note(*effects: Hashable) -> None:
    if (noted := _noted.get()) is not None:
        noted.update(effects)


@contextmanager
def noting() -> Iterator[set[Hashable]]:
    """Collect the effects of some code. They are also those of the code around it."""
    effects: set[Hashable] = set()
    token = _noted.set(effects)
    try:
        yield effects
    finally:
        _noted.reset(token)
        note(*effects)


def checked_component() -> str | None:
    """The name of the component whose code is being compiled, if that code gets checks at run time."""
    return _checked.get()


@contextmanager
def checking(component: str | None) -> Iterator[None]:
    token = _checked.set(component)
    try:
        yield
    finally:
        _checked.reset(token)
