"""A user's outcomes, with their labels."""

from dataclasses import dataclass

from fastrl.arrays import Label
from fastrl.envs.mdps.outcomes import Outcomes


@dataclass(frozen=True)
class Listing:
    """Outcomes as they were given, with their labels."""

    listed: Outcomes
    states: tuple[Label, ...]
    actions: tuple[Label, ...]

    def columns(self) -> dict[str, list[object]]:
        """A table that reads back as this listing."""
        columns = {name: column.tolist() for name, column in self.listed._asdict().items()}
        for name, labels in (("state", self.states), ("next_state", self.states), ("action", self.actions)):
            columns[name] = [labels[index] for index in columns[name]]
        return columns
