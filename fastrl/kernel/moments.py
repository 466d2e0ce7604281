"""Adding trials to the curves. For each setting, checkpoint and metric, a cell holds four sums."""

import math
import operator

import numpy as np

from fastrl.arrays import Floats, Integers
from fastrl.kernel.trial import Trial
from fastrl.lanes import Lanes, anyof, integer, isfinite, maximum, where
from fastrl.lanes.across import across, pick
from fastrl.lanes.frames import lane_count
from fastrl.lanes.tables import TableView
from fastrl.lanes.warps import claim, pool

# Deviations are taken from the cell's first value, so that a variance survives a mean that is far larger.
COUNT, ORIGIN, SUM, SQUARES = range(4)


def tally(trial: Trial, checkpoint: int) -> None:
    # A vector's lanes hold its settings in rising order, and then any padding, whose cell is -1.
    lane, cell, last_cell = 0, pick(trial.cell), across(maximum, trial.cell)
    if lane_count(trial) > 1 and anyof(trial.cell != cell):
        while cell <= last_cell:
            members = trial.cell == cell
            size = across(operator.add, integer(members))
            add(trial, trial.moments[cell, checkpoint], members, lane, size)
            lane, cell = lane + size, cell + 1
    else:
        add(trial, trial.moments[cell, checkpoint], True, 0, lane_count(trial))


def add(trial: Trial, cells: TableView[TableView[float]], members: Lanes | bool, first_lane: int, size: int) -> None:
    for metric in range(trial.curve_count):
        x, sums = trial.latest[metric], cells[metric]
        example, present, count = pick(x, first_lane), members, size
        if trial.may_lack_values and metric >= trial.first_lacking and anyof(x != x):  # as where no episode has ended
            present = members & (x == x)
            example, count = across(maximum, where(present, x, -math.inf)), across(operator.add, integer(present))
            if count == 0:
                continue
        deviation = where(present, x - claim(sums, ORIGIN, where(isfinite(example), example, 0.0)), 0.0)
        pool(sums, COUNT, count)
        pool(sums, SUM, across(operator.add, deviation))
        pool(sums, SQUARES, across(operator.add, deviation * deviation))


def central_moments(cells: Floats) -> tuple[Integers, Floats, Floats]:
    """On the host: each cell's count, mean and summed squared deviations from the mean."""
    n, origin, total, squares = np.moveaxis(cells, -1, 0)
    if n.size and (n == n.flat[0]).all():  # as is usual, and then they take no memory
        counts, n = np.broadcast_to(np.int64(n.flat[0]), n.shape), n.flat[0]
    else:
        counts = n.astype(np.int64)
    with np.errstate(invalid="ignore", over="ignore"):
        mean = total / np.maximum(n, 1)  # the rest is in place, since fresh memory costs more than the arithmetic
        m2 = mean * total
        np.maximum(np.subtract(squares, m2, out=m2), 0, out=m2)
    m2[np.isnan(m2)] = np.inf
    return counts, np.add(mean, origin, out=mean), m2
