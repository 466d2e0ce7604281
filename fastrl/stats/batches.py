"""Reading a run a few settings at a time, so that memory stays bounded."""

from collections.abc import Iterator

import numpy as np

from fastrl.arrays import Integers

BATCH_ROWS = 1 << 20


def batches(counts: Integers, settings: Integers) -> Iterator[Integers]:
    """Positions in `settings`, a batch at a time. A batch's settings have equally many trials, at least one."""
    sizes = counts[settings]
    for size in np.unique(sizes[sizes > 0]):
        positions = np.flatnonzero(sizes == size)
        step = max(1, BATCH_ROWS // size)
        for start in range(0, len(positions), step):
            yield positions[start : start + step]
