"""This process's GPU: the kernels that it has loaded, and its memory, which tasks on several threads share."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fastrl.execution.cuda.driver import Driver, Kernel
from fastrl.execution.cuda.kernel import compile_ptx
from fastrl.execution.pacing import SECONDS_PER_CALL
from fastrl.kernel.program import Program

_MOST_TENANTS = 4  # enough to fill the GPU while one task copies, or runs its last few warps
_USABLE = 0.9  # of the free memory; the driver needs some for each thread's stack


class Device:
    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        self._kernels: dict[str, Kernel] = {}
        self._passed: set[str] = set()
        self._loading, self._checking = threading.Lock(), threading.Lock()
        self._room = threading.Condition()
        self._tenants = 0

    def load(self, program: Program) -> None:
        if program.key not in self._kernels:
            with self._loading:
                if program.key not in self._kernels:
                    self._kernels[program.key] = self.driver.load(compile_ptx(program))

    def kernel(self, program: Program, check: Callable[[Kernel], None]) -> Kernel:
        """The program's kernel. The first time, it must pass `check`."""
        self.load(program)
        with self._checking:
            if program.key not in self._passed:
                check(self._kernels[program.key])
                self._passed.add(program.key)
        return self._kernels[program.key]

    @contextmanager
    def memory(self, least: int, wanted: int, waiting: Callable[[], None]) -> Iterator[tuple[int, int]]:
        """An address, and how many bytes are there. A task gets less than it wants only if it has the GPU to itself."""
        with self._room:
            while self._tenants >= _MOST_TENANTS or (self._tenants and wanted > self._usable()):
                self._room.wait(SECONDS_PER_CALL)
                waiting()
            size = max(least, min(wanted, self._usable()))
            address = self.driver.allocate(size)
            self._tenants += 1
        try:
            yield address, size
        finally:
            try:
                self.driver.release(address)
            finally:
                with self._room:
                    self._tenants -= 1
                    self._room.notify()

    def _usable(self) -> int:
        return int(_USABLE * self.driver.free_bytes())


_device: Device | None = None
_opening = threading.Lock()


def open_device() -> Device:
    global _device
    with _opening:
        _device = _device or Device(Driver())
        return _device
