"""Parameter values as plain data, for files, table cells and comparisons."""

import hashlib
import json
from collections.abc import Mapping
from os import PathLike
from typing import overload

import numpy as np

from fastrl.schema.formula import Formula
from fastrl.schema.spec import Spec


@overload
def plain[Key](value: Mapping[Key, object]) -> dict[Key, object]: ...
@overload
def plain(value: Spec) -> dict[str, object]: ...
@overload
def plain(value: object) -> object: ...
def plain(value: object) -> object:
    """The value in lists, dicts, numbers and text. An object with no such form is left as it is."""
    if isinstance(value, Formula | PathLike):
        return str(value)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if hasattr(value, "to_dicts"):  # a data frame
        return value.to_dicts()
    if isinstance(value, Spec):
        return {"kind": value.kind_name(), **plain(value.values())}
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value


def is_plain(value: object) -> bool:
    try:
        json.dumps(value)
    except TypeError:
        return False
    return True


def digest(value: object) -> str:
    """A short name for the content of a value, the same in every process."""
    return hashlib.blake2b(json.dumps(value, default=_content).encode(), digest_size=8).hexdigest()


def _content(value: object) -> object:
    if isinstance(value, np.ndarray):
        return [value.dtype.str, value.shape, hashlib.blake2b(value.tobytes()).hexdigest()]
    converted = plain(value)
    return f"object {id(value)}" if converted is value else converted
