"""A study's `env` and `agent` blocks: from dicts to objects, and back."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from operator import methodcaller
from typing import cast

from fastrl import agents, envs
from fastrl.errors import StudyError
from fastrl.schema import Axis, Spec, brief, suggestion
from fastrl.schema.plain import plain
from fastrl.study.imports import names_a_class
from fastrl.study.keys import KEYS


def kinds(role: str) -> Mapping[str, type[Spec]]:
    return envs.KINDS if role == "env" else agents.KINDS


def read_blocks[S: Spec](role: str, given: object, base: type[S]) -> tuple[S, ...]:
    """One block or a list of them, each an object or a dict with a `kind`."""
    blocks = given if isinstance(given, list | tuple) else [given]
    if given is None or not blocks:
        example = "bandit" if role == "env" else "epsilon_greedy"
        raise StudyError(f'the study needs an {role}, such as [{role}] with kind = "{example}"')
    specs = []
    for index, block in enumerate(blocks):
        with naming(role, index, blocks):
            specs.append(block if isinstance(block, base) else cast(S, _from_dict(role, block)))
    return tuple(specs)


def read_env(env: object) -> envs.Env:
    """One env, given as an object or as its dict."""
    with naming("env", 0, [env]):
        return env if isinstance(env, envs.Env) else cast(envs.Env, _from_dict("env", env))


def expand[S: Spec](role: str, blocks: Sequence[S]) -> tuple[S, ...]:
    """Every block's points, end to end."""
    points: list[S] = []
    for index, block in enumerate(blocks):
        with naming(role, index, blocks):
            points += block.points()
    return tuple(points)


def by_block[S: Spec](blocks: Sequence[S], points: Sequence[S]) -> list[list[S]]:
    """The inverse of `expand`."""
    remaining = iter(points)
    return [list(islice(remaining, block.point_count)) for block in blocks]


def for_each[S: Spec](role: str, blocks: Sequence[S], points: Sequence[S], check: Callable[[S], object]) -> None:
    """Check each of the blocks' points."""
    for index, own in enumerate(by_block(blocks, points)):
        with naming(role, index, blocks):
            for point in own:
                check(point)


def write_block(spec: Spec, kind_of: Callable[[Spec], str] = methodcaller("kind_name")) -> dict[str, object]:
    def written(value: object) -> object:
        if isinstance(value, Axis) or (isinstance(value, tuple) and value and isinstance(value[0], Spec)):
            return list(map(written, value))
        return write_block(value, kind_of) if isinstance(value, Spec) else plain(value)

    return {"kind": kind_of(spec), **{name: written(value) for name, value in spec.arguments().items()}}


@contextmanager
def naming(role: str, index: int, blocks: Sequence[object]) -> Iterator[None]:
    """Say which block an error is about, in the words that `--set` takes."""
    try:
        yield
    except StudyError as error:
        raise StudyError(f"{role}{f'.{index}' if len(blocks) > 1 else ''}: {error}") from None


def _from_dict(role: str, block: object) -> Spec:
    known = kinds(role)
    if isinstance(block, type) and issubclass(block, Spec):
        raise StudyError(f"{block.__name__} is a class; write {block.__name__}()")
    if not isinstance(block, Mapping) or not all(isinstance(key, str) for key in block):
        raise StudyError(f"must be an object from fastrl.{role}s or a table with a kind, not {brief(block)}")
    arguments = dict(block)
    kind = arguments.pop("kind", None)
    refuse_class_names(kind)
    cls = known.get(kind) if isinstance(kind, str) else kind
    if not isinstance(cls, type):
        fault = "kind is missing" if kind is None else f"unknown kind {brief(kind)}"
        raise StudyError(f"{fault}. {suggestion(kind or '', known)}")
    if not issubclass(cls, Spec) or not issubclass(cls, envs.Env if role == "env" else agents.Agent):
        raise StudyError(f"{cls.__name__} is not an {role}; derive it from a class of fastrl.{role}s")
    for key in arguments:
        if key in KEYS and key not in cls.parameters():
            raise StudyError(
                f"{key} belongs to the study, not to {cls.kind_name()}; in a file, move it above the first [table]"
            )
    return cls(**arguments)


def refuse_class_names(kind: object) -> None:
    if names_a_class(kind):
        raise StudyError(
            f"only a study file can name a class as {brief(kind)}; in Python, import it and pass an object"
        )
