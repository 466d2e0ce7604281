"""What one GPU thread does in one launch: the loop's own `advance`, for one lane."""

from fastrl.kernel.loop import advance, finished
from fastrl.kernel.program import Program
from fastrl.kernel.trial import Trial, clock
from fastrl.lanes.across import pick
from fastrl.lanes.compiler import ptx
from fastrl.lanes.layout import Field, Group
from fastrl.lanes.memory import FromTask
from fastrl.lanes.tables import TableView
from fastrl.lanes.warps import WarpLayout, enter, leave, pool
lazy from fastrl.lanes.compiler import frontend

_CPU_ONLY = ("period", "progress", "zeroed_bytes")


class Launch(Trial, verified=True):
    """What a launch adds to the loop's state."""

    arena_bytes = FromTask[int]()
    first_vector = FromTask[int]()
    work_left = FromTask[TableView[float]](1, dtype="float64")


def run_thread(launch: Launch, budget: int) -> int:
    trial = enter(launch, launch.arena_bytes, launch.first_vector)
    if pick(trial.cell) >= 0 and not finished(trial):
        advance(trial, budget)
        leave(trial)
        if not finished(trial):
            pool(trial.work_left, 0, max(trial.horizon - pick(clock(trial)), 1))
    return 0


def warp_layout(program: Program) -> WarpLayout:
    entries = {name: entry for name, entry in program.root.entries.items() if name not in _CPU_ONLY}
    added = {name: member for name, member in vars(Launch).items() if isinstance(member, Field)}
    return WarpLayout(Group(entries | added), program.real)


def translate(program: Program) -> str:
    return str(frontend.translate(run_thread, warp_layout(program)))


def compile_ptx(program: Program) -> bytes:
    return program.code(ptx.TARGET, lambda: ptx.emit(translate(program), len(warp_layout(program).slots)))
