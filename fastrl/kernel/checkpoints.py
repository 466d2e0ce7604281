"""What happens when a trial reaches a checkpoint, the start of its final window, or its end.

These functions see lanes that are all at the same stop: a whole vector, or one lane where the study counts episodes.
"""

from fastrl.kernel import tracing
from fastrl.kernel.moments import tally
from fastrl.kernel.trial import Trial, clock, tell_metrics
from fastrl.lanes import Lanes, Value, anyof, where
from fastrl.lanes.across import pick
from fastrl.lanes.frames import has, lane_count, one_lane, part_count, part_of
from fastrl.lanes.symbolic import KernelError, Place, primitive
from fastrl.metrics.catalogue import STATUSES
from fastrl.schema.limits import NEVER

OK, DIVERGED, UNFINISHED = map(STATUSES.index, ("ok", "diverged", "unfinished"))


def schedule_stop(trial: Trial, now: int, checkpoint: int) -> int:
    stop = trial.checkpoints[checkpoint]
    return min(stop, trial.window_start) if now < trial.window_start else stop


def record(trial: Trial) -> None:
    checkpoint: int
    now, stop, checkpoint = pick(clock(trial)), pick(trial.next_stop), pick(trial.checkpoint)
    is_cut_short = trial.t == trial.max_steps and now < trial.horizon
    if stop == trial.window_start or (is_cut_short and stop < trial.window_start):
        tell_metrics(trial, "open_window")
    is_last = is_cut_short or now == trial.horizon
    if is_last or now == trial.checkpoints[checkpoint]:
        tell_metrics(trial, "checkpoint", is_last)
        # A trial that is cut short carries its last values to the checkpoints it did not reach.
        following = trial.checkpoint_count if is_last else checkpoint + 1
        for reached in range(checkpoint, following):
            for number in range(part_count(trial)):
                measure(part_of(trial, number))
            if trial.tallies:
                tally(trial, reached)
            if trial.keeps_curves:
                keep(trial, reached)
        checkpoint = following
        trial.checkpoint = checkpoint
    if is_last:
        trial.is_cut_short = is_cut_short
        conclude(trial)
        if trial.is_traced:
            tracing.conclude(trial)
    trial.next_stop = NEVER if is_last else schedule_stop(trial, now, checkpoint)


def keep(trial: Trial, checkpoint: int) -> None:
    if anyof(trial.kept_row >= 0):
        for lane in range(lane_count(trial)):
            one = one_lane(trial, lane)
            if one.kept_row >= 0:
                for curve in range(trial.curve_count):
                    trial.kept_curves[one.kept_row, checkpoint, curve] = one.latest[curve]


@primitive
def measure(trial: Trial) -> None:
    for place, (_, metric, function) in enumerate(trial.curves):
        trial.latest[place] = _value(trial, metric, function)


@primitive
def conclude(trial: Trial) -> None:
    values: dict[str, Value] = {column: trial.latest[place] for place, (column, *_) in enumerate(trial.curves)}
    values |= {column: _value(trial, metric, function) for column, metric, function in trial.at_end}
    status = where(trial.is_cut_short, UNFINISHED, OK)
    for metric in (getattr(trial, name) for name in trial.metrics):
        if not metric._checked and has(metric, "diverged"):
            status = where(metric.diverged, DIVERGED, status)
    values |= {"status": status, "_fault": trial.fault}
    for column in trial.reported:
        setattr(trial, f"out_{column}", values[column])


def _value(trial: Trial, metric: str, function: str) -> Lanes:
    method = getattr(getattr(trial, metric), function)
    if not isinstance(value := method(), Lanes):
        raise KernelError(
            f"{function} must return one number, such as me.count or me.agent.q.max()", Place.of(method.function)
        )
    return value
