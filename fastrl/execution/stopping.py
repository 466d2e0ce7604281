"""Stopping kernels in the middle of a step, and saying why one has given up."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from fastrl.errors import StudyError
from fastrl.kernel.program import Program
from fastrl.lanes.abandon import NUMBAS_ERROR, STOPPED, place_of

_OVERFLOW = (
    "a whole number is too large. One that differs between trials has 32 bits, and so ends near 2.1e9; random bits "
    "cannot go below 0. Reckon with real(n), and remember that both sides of a `where` are worked out"
)


class Stop:
    """A flag that the kernels of some threads poll."""

    def __init__(self) -> None:
        self.flag = np.zeros(2, np.int64)  # as `lanes.abandon` reads it
        self._copiers: list[Callable[[], None]] = []
        self._lock = threading.Lock()

    @property
    def is_set(self) -> bool:
        return bool(self.flag[1])

    def adopt(self) -> None:
        """Make it this thread's."""
        _current.set(self)

    def set(self) -> None:
        with self._lock:
            self.flag[1] = 1
            for copy in self._copiers:
                copy()

    @contextmanager
    def passed_on(self, copy: Callable[[], None]) -> Iterator[None]:
        """Meanwhile `copy` takes the flag, once it is set, to a device that cannot read it here."""
        with self._lock:
            self._copiers.append(copy)
            if self.is_set:
                copy()
        try:
            yield
        finally:
            with self._lock:
                self._copiers.remove(copy)


_current: ContextVar[Stop] = ContextVar("stop")


def current_stop() -> Stop:
    return _current.get(None) or Stop()


def raise_if_abandoned(program: Program, status: int) -> None:
    if status == STOPPED:
        raise CancelledError
    if status == NUMBAS_ERROR:
        raise StudyError(f"{' or '.join(program.binding.code)} has a range whose step is 0")
    if status:
        for name, code in program.binding.code.items():
            if place := place_of(status, code):
                raise StudyError(f"{name}: {place.tell(_OVERFLOW)}")
        unplaced = "a row's sum, or the count `n` of a formula, has passed 2.1e9, the largest whole number of 32 bits"
        raise StudyError(f"{' or '.join(program.binding.code) or program.agent}: {unplaced}")
