"""An agent's inputs, sorted into what a block's lanes must have in common and the numbers in which they may differ."""

import contextlib
import hashlib
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from fastrl.agents import Agent
from fastrl.envs.models import Arms, Mdp
from fastrl.errors import StudyError
from fastrl.schema import Formula, Shape, brief, schedules_of


class Scheduled(NamedTuple):
    """A parameter that may be a formula, without its constants."""

    shape: Shape
    constant_count: int
    counts: bool


class Array(NamedTuple):
    digest: bytes


_CONSTANT = Scheduled(0, 1, False)


def split_inputs(agent: Agent, model: Arms | Mdp) -> tuple[tuple[Any, ...], list[float]]:
    """What is common is the class, the ceiling, and each input as (name, type, value); a float has no value there."""
    schedules = schedules_of(agent)
    common: list[Any] = [agent.variant(model), agent.ceiling(model)]
    numbers: list[float] = []
    for name, value in agent.inputs(model).items():
        if name in schedules and isinstance(value, Formula):
            shape, constants = value.bind(agent.vars)
            common.append((name, Scheduled, Scheduled(shape, len(constants), "n" in value.names)))
            numbers += constants
        elif name in schedules and value is not None:
            common.append((name, Scheduled, _CONSTANT))
            numbers.append(value)
        elif isinstance(value, (float, np.floating)):
            common.append((name, float, None))
            numbers.append(float(value))
        elif isinstance(value, (np.ndarray, list)):
            array = as_array(agent, name, value)
            digest = hashlib.sha256(f"{array.dtype}{array.shape}".encode() + array.tobytes()).digest()
            common.append((name, Array, Array(digest)))
        elif isinstance(value, Hashable):
            common.append((name, type(value), value))
        else:
            raise StudyError(f"{agent.name}: kernel code cannot use {name}; turn it into an array in inputs()")
    return tuple(common), numbers


def as_array(agent: Agent, name: str, value: Any) -> np.ndarray:
    with contextlib.suppress(ValueError):  # rows of unequal length
        array = np.ascontiguousarray(value)
        if array.size and (array.dtype.kind in "bf" or (array.dtype.kind in "iu" and np.abs(array).max() < 2**31)):
            return array
    raise StudyError(f"{agent.name}: {name} must be an array of real or 32-bit whole numbers, not {brief(value)}")
