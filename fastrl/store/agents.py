"""Agents in a manifest. A user's own class is known by its code's fingerprint, and a run opens without it."""

from typing import ClassVar, cast

from fastrl.agents import KINDS, Agent
from fastrl.envs.models import Model
from fastrl.errors import StudyError
from fastrl.schema import Axis, axes_of, sampling
from fastrl.schema.plain import is_plain, plain
from fastrl.schema.sampling import Sampled
from fastrl.store.classes import Code, subclasses
from fastrl.store.entries import AgentEntry, Block


class AbsentAgent(Agent, verified=True):
    """Stands in for a user's class that this process lacks: it has the parameters, but cannot run."""

    _code: ClassVar[Code]
    _is_absent = True

    def __init__(self, block: Block, described: AgentEntry) -> None:
        def read(values: dict[str, object]) -> dict[str, object]:
            axes = {
                name: Axis(cast(list[object], value)) for name, value in values.items() if name in described["swept"]
            }
            drawn = described.get("drawn", {})
            return (
                values
                | axes
                | {
                    name: Sampled.of(drawn[name], cast(dict[str, list[float]], values[name]))
                    for name in values.keys() & drawn
                }
            )

        given = {name: value for name, value in block.items() if name in self.parameters()}
        self.__dict__.update(read(described["defaults"] | given))
        self.__dict__.update(
            label=block.get("label"), given=frozenset(given), vars=read(cast(Block, block.get("vars", {})))
        )
        self.__dict__.update({f"_{key}": block.get(key) for key in described.get("pairing", ())})

    def check(self) -> None:
        """It was checked before it was stored."""

    def suit(self, model: Model) -> None:
        """It was checked before it was stored."""

    def runnable(self) -> None:
        if self._code.portable is None:
            raise StudyError(
                f"the stored run has format 1, so its agent {self.kind} must be checked first: run its study again "
                "with the same `out`, which computes only a sample of what is stored"
            )
        raise StudyError(
            f"the stored run's agent {self.kind} is not defined here; define that class, unchanged, before fastrl.load"
        )


def own_code(agent: type[Agent]) -> Code | None:
    """A built-in class has none: it is judged by its results."""
    if KINDS.get(agent.kind_name()) is agent:
        return None
    return Code.of(agent)


def describe_agent(agent: Agent) -> AgentEntry:
    """What a block leaves unsaid."""
    for name, value in agent.values().items():
        if not is_plain(plain(value)):
            raise StudyError(f"agent {agent.name}: to be stored, {name} must be made of numbers, text and lists")
    defaults = {name: plain(value) for name, value in agent.values().items() if name not in agent.arguments()}
    described: AgentEntry = {"code": own_code(type(agent)), "defaults": defaults, "swept": list(axes_of(agent))}
    if pairing := [key for key in sampling.KEYS if key in agent.arguments() and key not in agent.parameters()]:
        drawn = {name: list(axis) for name, axis in axes_of(agent).items() if isinstance(axis, Sampled)}
        described |= {"pairing": pairing, "drawn": drawn}
    return described


def stored_code(described: AgentEntry) -> Code | None:
    return Code(*described["code"]) if described["code"] else None


def revive_agent(block: Block, described: AgentEntry) -> Agent:
    kind, arguments = str(block["kind"]), {name: value for name, value in block.items() if name != "kind"}
    code, not_parameters = stored_code(described), ("label", "vars", *described.get("pairing", ()))
    for agent in subclasses(Agent) if code else [KINDS[kind]]:
        if agent.kind_name() == kind and (not code or ((own := own_code(agent)) and own.matches(code))):
            now = {name: plain(p.fallback) for name, p in agent.parameters().items() if not p.required}
            changed = {name: value for name, value in described["defaults"].items() if now.get(name, ...) != value}
            if not code or (changed | arguments).keys() <= {*agent.parameters(), *not_parameters}:
                return agent(**changed | arguments)
    names = [name for name in arguments | described["defaults"] if name not in not_parameters]
    members = {"kind": kind, "_code": code, "__annotations__": dict.fromkeys(names, object)}
    return type(kind, (AbsentAgent,), members, verified=True)(block, described)
