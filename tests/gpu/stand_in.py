"""What stands in for `Driver` where there is no GPU. It runs a GPU thread's code on this processor."""

import ctypes
import inspect
import pickle
import random
import threading

import numpy as np
from llvmlite import binding

from fastrl.execution.cuda import kernel
from fastrl.lanes.compiler import frontend, native, ptx
from fastrl.lanes.warps import WARP, WARP_SUM

_ALONE = f"define double @{WARP_SUM}(ptr %address, double %x) {{ ret double %x }}"
_POISON, _MOAT = 0xA5, 4096


def compile_both(program):
    """In place of `compile_ptx`: the PTX and this processor's code, from one translation."""

    def both():
        text, machine = kernel.translate(program), native.target_machine()
        module = binding.parse_assembly(text)
        module.link_in(binding.parse_assembly(_ALONE))
        frontend.optimise(module, machine)
        return pickle.dumps((ptx.emit(text, len(kernel.warp_layout(program).slots)), machine.emit_object(module)))

    return program.code((inspect.getsource(compile_both), _ALONE, native.processor()), both)


class Memory:
    """Device memory that is limited, starts as rubbish, and notices a copy or a write beyond its ends."""

    def __init__(self, capacity=2**30):
        self.capacity, self.blocks, self.peak = capacity, {}, 0
        self._lock = threading.Lock()

    def free_bytes(self):
        return self.capacity - sum(len(block) for block, _ in list(self.blocks.values()))

    def allocate(self, size):
        with self._lock:
            assert size <= self.free_bytes()
            whole = np.full(size + 3 * _MOAT, _POISON, np.uint8)
            block = whole[_MOAT + -whole.ctypes.data % 256 :][:size]
            self.blocks[block.ctypes.data] = block, whole
            self.peak = max(self.peak, self.capacity - self.free_bytes())
            return block.ctypes.data

    def release(self, address):
        block, whole = self.blocks.pop(address)
        block[:] = _POISON
        assert (whole == _POISON).all()

    def block_of(self, address):
        return next(block for start, (block, _) in list(self.blocks.items()) if 0 <= address - start < len(block))

    def within(self, address, size):
        block = self.block_of(address)
        assert address + size <= block.ctypes.data + len(block)
        return address

    def zero(self, address, size):
        ctypes.memset(self.within(address, size), 0, size)

    def upload(self, address, array):
        ctypes.memmove(self.within(address, array.nbytes), array.ctypes.data, array.nbytes)

    def download(self, address, array):
        ctypes.memmove(array.ctypes.data, self.within(address, array.nbytes), array.nbytes)


class StandIn(Memory):
    name = "stand-in"

    def __init__(self, capacity=2**30):
        super().__init__(capacity)
        self.loaded, self.launches = [], []

    def load(self, both):
        code, twin = pickle.loads(both)
        self.loaded.append(code)
        return native.NativeKernel(twin)

    def run(self, kernel, warps, header, arenas, budget):
        self.launches.append((warps, budget))
        threads = [(warp, thread) for warp in range(warps) for thread in range(WARP)]
        random.Random(len(self.launches)).shuffle(threads)  # a GPU promises no order
        for warp, thread in threads:
            kernel(header.ctypes.data, arenas, warp, thread, budget)
