"""Keeping each call of a kernel so short that progress and Ctrl-C are prompt."""

import time
from collections.abc import Iterator

SECONDS_PER_CALL = 0.05
_FASTEST_GROWTH = 4


def budgets() -> Iterator[int]:
    """The steps to allow each call, judged by the time that has passed since the last were asked for."""
    budget = 1
    while True:
        started = time.perf_counter()
        yield budget
        growth = SECONDS_PER_CALL / max(time.perf_counter() - started, SECONDS_PER_CALL / _FASTEST_GROWTH)
        budget = max(1, int(budget * growth))
