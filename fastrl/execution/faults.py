"""What checked code did wrong while it ran, in words."""

import numpy as np

from fastrl.arrays import Floats, Integers
from fastrl.errors import StudyError
from fastrl.kernel.program import Program
from fastrl.lanes.faults import (
    NOT_A_NUMBER,
    STRAY_ACTION,
    STRAY_INDEX,
    STRAY_MEAN,
    STRAY_REWARD,
    STRAY_START,
    STRAY_STATE,
)
from fastrl.lanes.layout import Path

_OF_AGENTS = {
    NOT_A_NUMBER: "has a formula whose value is not a number, as with sqrt or log of a negative, or 0 / 0; "
    "guard that part with max",
    STRAY_ACTION: "chose an action that its state does not have",
}
_OF_ENVS = {
    STRAY_STATE: "returned a state outside 0 to {last} from step. Clip it, or have sizes give more; one that ends an "
    "episode counts too",
    STRAY_START: "returned a state outside 0 to {last} from reset. Clip it, or have sizes give more",
    STRAY_REWARD: "gave a reward that is not a finite number",
    STRAY_MEAN: "gave a mean that is not a finite number",
}
_CLIP_FIRST = "Both sides of a `where` are worked out, so clip the index first"


def raise_faults(program: Program, faults: Floats, settings: Integers, trials: range) -> None:
    """`faults` has an entry for each setting and trial."""
    for lane in np.flatnonzero(faults)[:1]:
        culprit, reason = _explain(program, int(faults[lane]))
        setting, trial = divmod(lane, len(trials))
        raise StudyError(f"{culprit} (setting {settings[setting]}, trial {trials[trial]}) {reason}")


def _explain(program: Program, fault: int) -> tuple[str, str]:
    layout, names = program.layout(1), program.binding.names
    if fault in _OF_AGENTS:
        return program.agent, _OF_AGENTS[fault]
    if fault in _OF_ENVS:
        culprit = names.get(("env", "rewards"), program.env)
        return culprit, _OF_ENVS[fault].format(last=layout.size(("env", "states"), "states") - 1)
    owner, table = divmod(fault - STRAY_INDEX, len(layout.component_fields))
    reader, path = layout.components[owner], layout.component_fields[table]
    culprit = next((name for own, name in names.items() if own[0] == reader), program.agent)
    return (
        program.agent if reader == "agent" else culprit,
        f"used an index outside {_as_written(reader, path)}. {_CLIP_FIRST}",
    )


def _as_written(reader: str, path: Path) -> str:
    if reader == "agent":
        return f"me.{path[1]}"
    return f"me.{path[-1]}" if reader == path[0] else f"me.{path[0]}.{path[-1]}"
