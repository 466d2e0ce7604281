"""What a manifest holds, as JSON. docs/scaling.md describes the format."""

from collections.abc import Sequence
from typing import NamedTuple, NotRequired, TypedDict

type Block = dict[str, object]  # an env or an agent, with the keys of a study file


class Fingerprints(NamedTuple):
    portable: str | None  # None in format 1, whose fingerprint held for one Python only
    exact: str
    software: str  # under which `exact` can be compared


class AgentEntry(TypedDict):
    """What an agent's block leaves unsaid."""

    code: Fingerprints | None  # None for a built-in class
    defaults: dict[str, object]
    swept: list[str]
    pairing: NotRequired[list[str]]  # which of `samples` and `zip` it has
    drawn: NotRequired[dict[str, list[float]]]


class ClassEntry(TypedDict):
    """A user's env, reward distribution or metric."""

    base: str
    code: Fingerprints
    parameters: list[str]
    traits: dict[str, object]
    sizes: NotRequired[dict[str, list[int]]]  # by a digest of an env point's parameters
    is_solved: NotRequired[bool]


class Entries(TypedDict):
    fastrl_format: int
    store: str
    software: dict[str, str]
    raced: str | None
    raced_overall: NotRequired[bool]
    metrics: Sequence[str]
    study: dict[str, object]
    envs: list[list[Block]]  # each block's points, frozen
    agents: list[AgentEntry]
    classes: dict[str, ClassEntry]
    ids: list[int]
    table: dict[str, tuple[str, list[object]]]  # each column's type and cells
