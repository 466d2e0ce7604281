"""Whose code something is: a library's, which kernels neither compile nor hash, or fastrl's or the user's."""

import sys
from functools import cache
from pathlib import Path
from types import FunctionType, ModuleType

_LIBRARIES = {*sys.stdlib_module_names, "numpy", "numba", "llvmlite", "pydantic", "polars", "scipy"}
_HEAP_TYPE = 1 << 9


def is_library(thing: FunctionType | ModuleType | type) -> bool:
    """A name is not enough: a user's file may be called signal.py, and a class made by `exec` claims `builtins`."""
    name = (thing.__name__ if isinstance(thing, ModuleType) else thing.__module__) or ""
    top = name.split(".")[0]
    if top not in _LIBRARIES or top not in sys.modules:
        return False
    if top == "builtins":
        return isinstance(thing, ModuleType) or (isinstance(thing, type) and not thing.__flags__ & _HEAP_TYPE)
    file = getattr(sys.modules[top], "__file__", None)
    return top not in sys.stdlib_module_names or file is None or file.startswith(sys.base_prefix)


def is_installed(name: str) -> bool:
    """Whether this module lies among installed packages, which on a cluster may be any folder of PYTHONPATH."""
    file = getattr(sys.modules.get(name), "__file__", None)
    depth = name.count(".") + (Path(file or "").stem == "__init__")
    return file is not None and any(map(_holds_packages, Path(file).parents[depth : depth + 1]))


@cache
def _holds_packages(folder: Path) -> bool:
    return any(folder.glob("*.dist-info"))


def unwrapped(x: object) -> object:
    """The plain function, if this is one that `numba.njit` has wrapped."""
    return vars(x)["py_func"] if hasattr(type(x), "targetdescr") else x
