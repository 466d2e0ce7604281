"""What stands between a bandit and its agent: nothing, a copy for each segment, late feedback, or both."""

from typing import NamedTuple

from fastrl.agents.base import Agent
from fastrl.envs.bandits.base import Timing, timing_of
from fastrl.envs.bandits.segmented import SegmentedArms
from fastrl.envs.base import Env
from fastrl.kernel.copies import Copies, with_copies
from fastrl.kernel.feedback import feedback_part, with_delays, with_rings
from fastrl.lanes.binding import Binding
from fastrl.lanes.components import unverified
from fastrl.lanes.layout import Group
from fastrl.lanes.leader import leader
from fastrl.lanes.parts import Part, part


class Routing(NamedTuple):
    timing: Timing
    has_copies: bool

    @classmethod
    def of(cls, env: Env) -> Routing:
        return cls(timing_of(env), isinstance(env.model, SegmentedArms) and not env.model.pooled)

    @property
    def is_delayed(self) -> bool:
        return self.timing != Timing()

    def parts(self, steps: int) -> dict[str, Part]:
        """The components that the loop gains."""
        parts = {"copies": part(Copies, {})} if self.has_copies else {}
        return parts | ({"feedback": feedback_part(self.timing, steps)} if self.is_delayed else {})

    def shortcuts(self, agent: Agent) -> dict[str, Part]:
        """Inputs for an agent whose tables stay the same through a batch."""
        is_steady = self.timing.batch > 1 and not self.has_copies and not unverified(type(agent))
        return leader(agent._greedy_in) if is_steady and agent._greedy_in else {}

    def adapted(self, binding: Binding) -> dict[str, Group]:
        """The agent and the env, with the memory that those components need of them."""
        groups = {name: binding.root.child(name) for name in ("agent", "env")}
        if self.is_delayed:
            groups["agent"] = with_delays(groups["agent"])
        if self.has_copies:
            groups["agent"] = with_copies(groups["agent"], binding)
        if self.is_delayed:
            groups = {name: with_rings(group, binding.names.get((name,), name)) for name, group in groups.items()}
        return groups
