"""Numba's contexts, knowing only ranges, tuples and plain numbers, which is all that a rewritten function leaves it.

Its usual ones first import its whole library, and SciPy's linear algebra, which would delay a first answer.
"""

from importlib import import_module

from numba.core import cpu, typing
from numba.core.typing import templates


class _Typing(typing.BaseContext):
    def refresh(self) -> None:
        """It has all that it needs from the start."""

    def init(self) -> None:
        import_module("numba.core.typing.builtins")
        known, own = templates.builtin_registry, templates.Registry()
        # Those that are written in Python would have the usual contexts compile them.
        own.functions = [each for each in known.functions if not hasattr(each, "_get_target_registry")]
        own.globals = [(value, kind) for value, kind in known.globals if value is range]
        self.install_registry(own)


class _Target(cpu.CPUContext):
    def load_additional_registries(self) -> None:
        for name in ("builtins", "iterators", "numbers", "rangeobj", "tupleobj"):
            import_module(f"numba.cpython.{name}")

    def post_lowering(self, module: object, library: object) -> None:
        """Kernels allocate nothing, so they link to no runtime."""


typing_context = _Typing()
target_context = _Target(typing_context)
