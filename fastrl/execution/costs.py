"""How much work some trials are, and how much memory and disk their results take."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from fastrl.envs.observations import STATE
from fastrl.store.records import Rectangle
from fastrl.study import Design


class Size(NamedTuple):
    work: int  # steps, or episodes where the study counts those
    memory: int
    disk: int


# Typical bytes for a trial, and for a checkpoint of a setting in one task.
_BANDIT_TRIAL, _BANDIT_CHECKPOINT = Size(0, 100, 67), Size(0, 220, 150)
_MDP_TRIAL, _MDP_CHECKPOINT = Size(0, 166, 126), Size(0, 385, 280)
_OWN_TRIAL, _OWN_CHECKPOINT = 8, 24  # for each metric of the user's


def size(design: Design, rectangles: Sequence[Rectangle], task_trials: int) -> Size:
    """`task_trials` is how many of a setting's trials one task holds; each task has its own curves."""
    work = memory = disk = 0
    for settings, trials in rectangles:
        for problem, count in Counter(design.settings[number].problem for number in settings).items():
            on_mdp = problem.env.observation is STATE
            trial, checkpoint = (_MDP_TRIAL, _MDP_CHECKPOINT) if on_mdp else (_BANDIT_TRIAL, _BANDIT_CHECKPOINT)
            checkpoints = len(problem.checkpoints) * math.ceil(len(trials) / task_trials)
            kept = len(trials[: max(design.measures.keep_curves - trials.start, 0)]) * len(problem.checkpoints)
            checkpoints += kept // 2  # a kept trial has one number where a task has three, but more keys
            work += count * len(trials) * problem.horizon
            own = len(design.measures.own) * (len(trials) * _OWN_TRIAL + checkpoints * _OWN_CHECKPOINT)
            memory += count * (len(trials) * trial.memory + checkpoints * checkpoint.memory + own)
            disk += count * (len(trials) * trial.disk + checkpoints * checkpoint.disk + own)
    return Size(work, memory, disk)
