"""A user's envs, reward distributions and metrics in a manifest.

Each class is known by its name and its code's fingerprint. A run opens without it, since opening imports nothing.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, ClassVar, cast

from fastrl.envs import KINDS, BanditSimulator, Rewards, Simulator
from fastrl.envs.bandits.bandit import DrawnBandit
from fastrl.envs.bandits.rewards import NAMED
from fastrl.envs.models import is_solved
from fastrl.envs.simulated import SimulatedEnv
from fastrl.errors import StudyError
from fastrl.lanes.compiler.hashes import class_fingerprints
from fastrl.lanes.components import Component
from fastrl.metrics import Metric
from fastrl.metrics.recorded import Recorded
from fastrl.schema import Nested, Spec
from fastrl.schema.plain import digest, is_plain, plain
from fastrl.store.entries import ClassEntry, Fingerprints
from fastrl.study import Design
from fastrl.study.software import software

Described = dict[str, ClassEntry]  # by the class's name
# Each with the class attributes that the tables and intervals depend on.
_BASES: dict[type[Spec], tuple[str, ...]] = {
    Simulator: ("reward_range",),
    BanditSimulator: ("reward_range",),
    Rewards: ("has_sd", "support", "prior", "reach"),
    Metric: ("better", "bounds"),
}
_AS_STORED = Annotated[object, Nested(32)]  # so that no list is taken for a sweep


class Code(Fingerprints):
    """How a user's class is known."""

    @classmethod
    def of(cls, own: type) -> Code:
        return (
            vars(own)["_code"]
            if getattr(own, "_is_absent", False)
            else cls(*class_fingerprints(own), digest(software()))
        )

    def matches(self, other: Code) -> bool:
        return self.portable == other.portable and (self.software != other.software or self.exact == other.exact)


class Absent:
    """Stands in for a class that this process lacks: it has the parameters, but cannot run."""

    _is_absent = True
    kind: ClassVar[str]
    _sizes: ClassVar[dict[str, list[int]]]
    _is_solved: ClassVar[bool]
    _stored_parameters: ClassVar[list[str]]  # its base may have gained others since

    def sizes(self) -> list[int]:
        return self._sizes[_point_name(cast(Spec, self), self._stored_parameters)]

    def _has_means(self) -> bool:
        return self._is_solved

    def inputs(self, *_: object) -> dict[str, object]:
        raise StudyError(
            f"the stored run's class {self.kind} is not defined here; define it, unchanged, before fastrl.load"
        )

    def runnable(self) -> None:
        """`inputs` refuses, once it is asked to run."""


def _own_points(design: Design) -> list[Spec]:
    envs = [env for env in design.env_points if isinstance(env, SimulatedEnv) and type(env) not in KINDS.values()]
    rewards = [
        env.rewards for env in design.env_points if isinstance(env, DrawnBandit) and isinstance(env.rewards, Rewards)
    ]
    return [*envs, *rewards, *(metric for metric in design.measures.own if not isinstance(metric, Recorded))]


def own_classes(design: Design) -> dict[str, type[Spec]]:
    classes: dict[str, type[Spec]] = {}
    for point in _own_points(design):
        name = point.kind_name()
        if classes.setdefault(name, type(point)) is not type(point) or name in (*KINDS, *NAMED):
            raise StudyError(f"two classes are called {name}, which a stored run could not tell apart; rename one")
        for parameter, value in point.values().items():
            if not is_plain(plain(value)):
                raise StudyError(f"{point.name}: to be stored, {parameter} must be made of numbers, text and lists")
    return classes


def role_of(cls: type) -> str:
    return cast(type[Component], cls)._role


def describe_classes(design: Design) -> Described:
    described: Described = {
        name: {
            "base": _base_of(cls).__name__,
            "code": Code.of(cls),
            "parameters": list(cls.parameters()),
            "traits": {trait: _written(getattr(cls, trait)) for trait in _BASES[_base_of(cls)]},
        }
        for name, cls in own_classes(design).items()
    }
    for env in _own_points(design):
        if isinstance(env, SimulatedEnv):
            sizes = [env.model.states] * isinstance(env, Simulator) + [env.model.actions]
            described[env.kind_name()].setdefault("sizes", {})[_point_name(env, env.parameters())] = sizes
            described[env.kind_name()]["is_solved"] = is_solved(env.model)
    return described


def check_unchanged(stored: Described, design: Design) -> None:
    for name, cls in own_classes(design).items():
        if name in stored and not Code.of(cls).matches(Code(*stored[name]["code"])):
            raise StudyError(f"{role_of(cls)} {name}: its code has changed")


def revive_class(name: str, described: ClassEntry, may_be_defined: bool) -> type:
    base = {each.__name__: each for each in _BASES}[described["base"]]
    code = Code(*described["code"])
    # A base's parameters come first. One that is stored elsewhere was the class's own, before the base had it.
    inherited = list(base.parameters())
    added = described["parameters"][len(inherited) * (described["parameters"][: len(inherited)] == inherited) :]
    for cls in subclasses(base) if may_be_defined else ():
        if (
            cls.kind_name() == name
            and Code.of(cls).matches(code)
            and {*cls.parameters()} == {*base.parameters(), *added}
        ):
            return cls
    members = {
        **dict.fromkeys(added),
        **{trait: _read(x) for trait, x in described["traits"].items()},
        "__annotations__": dict.fromkeys(added, _AS_STORED),
        "kind": name,
        "_code": code,
        "_stored_parameters": described["parameters"],
        "_sizes": described.get("sizes"),
        "_is_solved": described.get("is_solved"),
    }
    return type(name, (Absent, base), members, verified=True)


def with_classes(value: object, classes: Mapping[str, type]) -> object:
    """A stored block, or a list of them, with each of these classes in place of its name."""
    if isinstance(value, list):
        return [with_classes(item, classes) for item in value]
    if not isinstance(value, dict) or "kind" not in value:
        return value
    rewards = (
        {"rewards": with_classes(value["rewards"], classes)}
        if value["kind"] in ("bandit", "segmented_bandit") and "rewards" in value
        else {}
    )
    return value | {"kind": classes.get(value["kind"], value["kind"])} | rewards


def subclasses[S](base: type[S]) -> Iterator[type[S]]:
    """The latest first, since a notebook keeps a class's earlier versions."""
    for subclass in reversed(base.__subclasses__()):
        if not getattr(subclass, "_is_absent", False):
            yield subclass
            yield from subclasses(subclass)


def _written(trait: object) -> object:
    """JSON has no infinity, so that is text."""
    if isinstance(trait, tuple | list):
        return [_written(x) for x in trait]
    return str(trait) if trait in (math.inf, -math.inf) else trait


def _read(trait: object) -> object:
    if isinstance(trait, list):
        return tuple(map(_read, trait))
    return float(trait) if trait in ("inf", "-inf") else trait


def _base_of(cls: type) -> type[Spec]:
    return next(base for base in _BASES if issubclass(cls, base))


def _point_name(point: Spec, parameters: Iterable[str]) -> str:
    return digest(sorted((name, plain(getattr(point, name))) for name in parameters))
