"""Cutting settings and trials into tasks, and choosing how many lanes run together."""

import math
import os
from collections.abc import Iterator, Sequence

import numpy as np

from fastrl.errors import StudyError
from fastrl.execution.cuda.task import CHECKED_TRIALS, GpuTask
from fastrl.execution.hosting import HostedTask, recipe_of
from fastrl.execution.task import Task, curve_bytes
from fastrl.kernel.batches import batches
from fastrl.kernel.program import Program
from fastrl.lanes.compiler.native import full_width
from fastrl.lanes.warps import WARP
from fastrl.schema import brief
from fastrl.study import Design

WIDTHS = (1, 2, 4, 8, 16, 32, 64)
MOST_ARENA_BYTES = 2**32  # lanes address their tables in 32 bits
_ROOMY_ARENA_BYTES = 2**26
_MOST_LANES = 2**17
_MOST_CURVE_BYTES = 2**24
_TASKS_PER_THREAD = 4
_SHARING_SETTINGS = 8
_EVEN_VECTORS = 8
# In steps. Below the least, a task's overhead shows; above the most, an interrupted run would lose too much.
_LEAST_WORK, _BRIEF_WORK, _MOST_WORK = 2 * 10**6, 10**8, 10**9
# For envs that Python steps: the least and the most in a task, and a study that repays starting processes.
_LEAST_SECONDS, _MOST_SECONDS, _LONG_SECONDS = 0.25, 20, 1.5
# Large GPUs run some 70,000 of these threads at once.
_LEAST_GPU_LANES, _MOST_GPU_LANES = 2**17, 2**19
_MOST_GPU_WORK = 10**11
_MOST_GPU_CURVE_BYTES = 2**27


def cut_into_tasks(
    design: Design, settings: Sequence[int], trials: range, threads: int, device: str = "cpu"
) -> Iterator[Task]:
    if device not in ("cpu", "cuda"):
        raise StudyError(f'device must be "cpu" or "cuda", not {brief(device)}')
    count, found = batches(design, settings)
    share = math.ceil(threads / max(count, 1))  # with enough batches, each thread can take whole ones
    for program, chosen, numbers in found if trials else ():
        steps = design.settings[chosen[0]].problem.likely_steps
        if recipe := recipe_of(program):
            if device == "cuda":
                raise StudyError(f'{program.env} is stepped in Python, which a GPU cannot do. Use device "cpu"')
            seconds = len(chosen) * len(trials) * steps * recipe.step_seconds
            yield from _cut_hosted(program, chosen, numbers, trials, seconds, threads, seconds * count > _LONG_SECONDS)
        elif device == "cuda":
            yield from _cut_for_gpu(program, chosen, numbers, trials, steps)
        else:
            yield from _cut(program, chosen, numbers, trials, steps, threads, share)


def _cut(
    program: Program, settings: np.ndarray, numbers: np.ndarray, trials: range, steps: int, threads: int, share: int
) -> Iterator[Task]:
    lanes = len(settings) * len(trials)
    width = choose_width(program, math.ceil(lanes / share), program.trial_cost(steps))
    work = lanes * program.trial_cost(steps)
    # One task for each thread will do if it is short, and has enough vectors to come out even.
    is_brief = work < threads * _BRIEF_WORK and lanes >= threads * width * _EVEN_VECTORS
    rounds = 1 if is_brief else _TASKS_PER_THREAD
    count = max(min(threads * rounds, work // _LEAST_WORK), work / _MOST_WORK, lanes / _MOST_LANES, 1)
    count = count if count == 1 else math.ceil(count / threads) * threads
    for some, run in _rectangles(program, len(settings), trials, count, width, _MOST_CURVE_BYTES):
        yield Task(program, width, settings[some], numbers[some], run)


def _cut_hosted(
    program: Program,
    settings: np.ndarray,
    numbers: np.ndarray,
    trials: range,
    seconds: float,
    threads: int,
    is_long: bool,
) -> Iterator[Task]:
    """Python's steps take all the time, so idle lanes cost nothing, and the tasks need only be even."""
    count = max(min(threads * _TASKS_PER_THREAD, seconds / _LEAST_SECONDS), seconds / _MOST_SECONDS)
    count, width = math.ceil(count / threads) * threads if is_long else 1, choose_width(program, 1)
    for some, run in _rectangles(program, len(settings), trials, count, 1, _MOST_CURVE_BYTES):
        yield HostedTask(program, width, settings[some], numbers[some], run, is_long)


def _cut_for_gpu(
    program: Program, settings: np.ndarray, numbers: np.ndarray, trials: range, steps: int
) -> Iterator[Task]:
    """Tasks that fill any GPU. One that does not fit in a GPU's memory is run there in parts."""

    cpu_width = choose_width(program, 2 * CHECKED_TRIALS)
    if (size := program.layout(1, WARP).arena_bytes()) > MOST_ARENA_BYTES:
        raise StudyError(
            f"one trial of {program.agent} on this env needs {size / WARP / 2**20:,.0f} MB; on a GPU the limit is "
            f'{MOST_ARENA_BYTES // WARP // 2**20} MB. Use device "cpu"'
        )
    lanes_each = min(max(_MOST_GPU_WORK // program.trial_cost(steps), _LEAST_GPU_LANES), _MOST_GPU_LANES)
    count = math.ceil(len(settings) * len(trials) / lanes_each)
    for some, run in _rectangles(program, len(settings), trials, count, WARP, _MOST_GPU_CURVE_BYTES):
        yield GpuTask(program, WARP, settings[some], numbers[some], run, cpu_width)


def _rectangles(
    program: Program, settings: int, trials: range, count: float, width: int, most_curve_bytes: int
) -> Iterator[tuple[slice, range]]:
    """About `count` pieces of like size, each some of the settings and a run of the trials."""
    most_settings = most_curve_bytes // curve_bytes(program, min(program.keep_curves, len(trials)))
    size = math.ceil(settings * len(trials) / count / width) * width
    settings_each = max(1, min(math.ceil(size / len(trials)), most_settings))
    runs = math.ceil(len(trials) / size)
    # Settings that run the same trials in one task share their draws, so it pays to cut the trials instead.
    together = math.ceil(settings / max(1, settings // _SHARING_SETTINGS))
    if settings_each < _SHARING_SETTINGS and together <= min(most_settings, size // width):
        settings_each, runs = together, math.ceil(len(trials) * together / size)
    trials_each = math.ceil(len(trials) / runs / width) * width
    for first in range(0, settings, settings_each):
        for start in range(0, len(trials), trials_each):
            yield slice(first, first + settings_each), trials[start : start + trials_each]


def choose_width(program: Program, lanes_per_thread: int, trial_cost: int = 0) -> int:
    """A width that keeps the processor busy and the threads fed."""
    if forced := os.environ.get("FASTRL_WIDTH"):
        if forced not in map(str, WIDTHS):
            raise StudyError(f"FASTRL_WIDTH must be one of {', '.join(map(str, WIDTHS))}, not {brief(forced)}")
        width = int(forced)
    else:
        width = min(full_width(program.real), program.widest)
        # Each width is a kernel of its own, which a short run would not repay.
        if width * trial_cost > _LEAST_WORK / 2:
            width = min(width, 1 if lanes_per_thread <= 2 else 1 << (lanes_per_thread - 1).bit_length())
    while (size := program.layout(width).arena_bytes()) > _ROOMY_ARENA_BYTES and width > 1:
        width //= 2
    if size > MOST_ARENA_BYTES:
        raise StudyError(
            f"one trial of {program.agent} on this env needs {size / 2**30:,.1f} GB; the limit is "
            f"{MOST_ARENA_BYTES // 2**30} GB. Use smaller tables or, for a large MDP, a lower gamma"
        )
    return width
