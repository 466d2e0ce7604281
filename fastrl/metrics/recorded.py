"""A variable of the agent's or the env's, as a metric."""

from typing import Literal

from fastrl.lanes import Lanes, Value
from fastrl.lanes.components import compiled
from fastrl.lanes.layout import Alias, Field
from fastrl.lanes.memory import Input
from fastrl.metrics.base import Metric, Scope


class Recorded(Metric, verified=True):
    better = "higher"

    owner: Literal["agent", "env"]
    variable: str

    source = Input[Lanes]()

    @property
    def name(self) -> str:
        return f"{self.owner}_{self.variable}"

    def applies(self, scope: Scope) -> bool:
        return self.variable in variables_of(scope.agent.cls if self.owner == "agent" else type(scope.env))

    def inputs(self, scope: Scope) -> dict[str, object]:
        owner = ("agent",) if self.owner == "agent" else ("env", "simulator")
        return {"source": Alias((*owner, self.variable))}

    @compiled
    def value(me) -> Value:
        return me.source


def variables_of(cls: type) -> list[str]:
    members = ((name, getattr(cls, name)) for name in dir(cls))
    return [
        name for name, member in members if isinstance(member, Field) and member.place == "lane" and not member.dims
    ]
