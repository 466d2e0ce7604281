"""The user's classes that a study file names, as in `kind = "my_file.py:Queue"`. Nothing else imports their code."""

import linecache
import re
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import TypeGuard
from weakref import WeakKeyDictionary

from fastrl.errors import StudyError
from fastrl.lanes.symbolic import Place
from fastrl.schema import Spec, suggestion
from fastrl.schema.plain import digest

_sources: WeakKeyDictionary[type, str] = WeakKeyDictionary()


def names_a_class(kind: object) -> TypeGuard[str]:
    return isinstance(kind, str) and bool(re.fullmatch(r".+\.py:\w*", kind))


def written_kind(spec: Spec) -> str:
    """As a study file would name it."""
    return _sources.get(type(spec), spec.kind_name())


class Importer:
    """It runs each file once, and afresh for each study, so that an edit counts."""

    def __init__(self) -> None:
        self._modules: dict[Path, ModuleType] = {}

    def __call__(self, kind: str, folder: Path) -> type[Spec]:
        file, _, name = kind.rpartition(":")
        path = (folder / Path(file).expanduser()).resolve()
        if path not in self._modules:
            self._modules[path] = _run(path)
        members = vars(self._modules[path])
        classes = {key: x for key, x in members.items() if isinstance(x, type) and issubclass(x, Spec)}
        if name not in classes:
            own = [key for key, cls in classes.items() if not cls.__module__.startswith("fastrl.")]
            raise StudyError(
                f"{path} has no env, agent or metric called {name!r}. {suggestion(name, own) if own else ''}"
            )
        _sources[classes[name]] = f"{path}:{name}"
        return classes[name]


def _run(path: Path) -> ModuleType:
    try:
        source = path.read_bytes()
    except OSError as error:
        raise StudyError(f"cannot read {path}: {error.strerror}") from None
    # Under a name of its own, since a file called queue.py must not replace Python's.
    module = ModuleType(f"{path.stem}_{digest(str(path))}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    search_path = sys.path
    sys.path = [*search_path, str(path.parent)]  # so that it can import its neighbours
    linecache.checkcache(str(path))
    try:
        exec(compile(source, path, "exec"), vars(module))
    except StudyError:
        raise
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        line = lines[-1] if lines else getattr(error, "lineno", None)
        raise StudyError(
            Place(str(path), line or 1).tell(f"{type(error).__name__}: {getattr(error, 'msg', error)}")
        ) from None
    finally:
        sys.path = search_path
    return module
