"""A snapshot of a user's whole class, ordinary methods included, by which a stored run knows it. It is never run."""

from dataclasses import dataclass
from types import FunctionType, ModuleType

from fastrl.lanes.compiler.origins import is_installed, is_library
from fastrl.lanes.compiler.snapshots import Copier, is_reference

_WRAPPED = {"__func__", "__self__", "__wrapped__", "fget", "func", "args", "keywords"}


@dataclass(frozen=True)
class Name:
    """Stands for a function or class of another package."""

    text: str


class ClassCopier(Copier[type]):
    """It stays out of other packages, whose insides are vast and change as they run."""

    def __init__(self, cls: type) -> None:
        self._own_packages = {base.__module__.partition(".")[0] for base in cls.__mro__} - {"fastrl", "builtins"}
        super().__init__(cls)

    def _new(self, x: object, name: str, depth: int) -> object:
        if is_reference(x) or (isinstance(x, FunctionType | type) and self._is_others(x.__module__ or "")):
            return Name(x.__name__)
        return super()._new(x, name, depth)

    def _wanted(self, x: object, copy: object) -> set[str]:
        if isinstance(x, ModuleType) and (is_library(x) or self._is_others(x.__name__)):
            return set()
        wanted = super()._wanted(x, copy)
        if isinstance(x, type) and not is_library(x):
            return wanted | {"__bases__", *(name for name, member in vars(x).items() if _is_written(x, name, member))}
        is_wrapper = not isinstance(copy, FunctionType) and (callable(x) or hasattr(type(x), "__get__"))
        return wanted | _WRAPPED if is_wrapper else wanted

    def _is_others(self, module: str) -> bool:
        package = module.partition(".")[0]
        return package == "fastrl" or (package not in self._own_packages and is_installed(module))


def _is_written(cls: type, name: str, member: object) -> bool:
    """Whether a member is in the class's source. What Python and `dataclass` add differs between versions."""
    if name.startswith("_") and name.endswith("_"):
        return isinstance(member, FunctionType) and member.__code__.co_qualname == f"{cls.__qualname__}.{name}"
    return True
