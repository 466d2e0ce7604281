"""Machine code for this processor: making it, and calling it without the GIL."""

import ctypes
from collections.abc import Callable
from functools import cache

import llvmlite
from llvmlite import binding

from fastrl.lanes.layout import Layout
from fastrl.lanes.values import Value
lazy from fastrl.lanes.compiler import frontend

_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p, *[ctypes.c_int64] * 3)


@cache
def processor() -> tuple[str, str, str, str]:
    """All that decides whether machine code made earlier is still good."""
    features = binding.get_host_cpu_features().flatten()
    return binding.get_process_triple(), binding.get_host_cpu_name(), features, llvmlite.__version__


def has_avx512() -> bool:
    return "+avx512f" in processor()[2].split(",")


def full_width(real: str) -> int:
    """A step is a chain of dependent operations, so it takes several registers of lanes to keep the processor busy."""
    if has_avx512():
        return 64 if real == "float32" else 32
    return 16


def target_machine() -> binding.TargetMachine:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    triple, name, features, _ = processor()
    target = binding.Target.from_triple(triple)
    # The loader may put code and constants gigabytes apart, which a smaller code model cannot reach across.
    relocation = "static" if target.name.startswith("x86") else "default"
    return target.create_target_machine(name, features, opt=2, reloc=relocation, codemodel="jitdefault", jit=True)


def compile_object(function: Callable[..., Value], layout: Layout) -> bytes:
    module, machine = frontend.translate(function, layout), target_machine()
    frontend.optimise(module, machine)
    return machine.emit_object(module)


class NativeKernel:
    """Loaded object code, to call as `kernel(header address, arena address, vector, thread, budget)`."""

    def __init__(self, code: bytes) -> None:
        self._engine = binding.create_mcjit_compiler(binding.parse_assembly(""), target_machine())
        self._engine.add_object_file(binding.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        self._function = _SIGNATURE(self._engine.get_function_address("kernel"))

    def __call__(self, header: int, arena: int, vector: int, thread: int, budget: int) -> int:
        return self._function(header, arena, vector, thread, budget)
