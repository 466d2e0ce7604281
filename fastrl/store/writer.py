"""Gathering outcomes into chunks, on a thread of its own so that the disk never holds up the kernels."""

import itertools
import queue
import threading
import time
from collections.abc import Callable, Iterable

from fastrl.kernel.outcome import Outcome

CHUNK_ROWS = 500_000
SHORTEST_WAIT, LONGEST_WAIT = 0.5, 60.0  # seconds that a finished outcome may go unwritten
SHARE_AT_RISK = 0.02  # between those, of the time run so far: a long run makes few files, and a crash costs little


def write_in_chunks(outcomes: Iterable[Outcome], write: Callable[[list[Outcome], int], None], serial: int) -> None:
    """Call `write(some outcomes, serial number)` until all are written. On Ctrl-C, write those that have finished."""
    waiting: queue.Queue[Outcome | None] = queue.Queue(maxsize=4)
    failures: list[BaseException] = []
    started = time.monotonic()

    def drain() -> None:
        for number in itertools.count(serial):
            wait = min(max(SHARE_AT_RISK * (time.monotonic() - started), SHORTEST_WAIT), LONGEST_WAIT)
            batch, ended = _gather(waiting, wait)
            try:
                if batch and not failures:
                    write(batch, number)
            except BaseException as failure:  # raised again below, on the caller's thread
                failures.append(failure)
            if ended:
                return

    thread = threading.Thread(target=drain, name="fastrl-store")
    thread.start()
    try:
        for outcome in outcomes:
            if failures:
                break
            waiting.put(outcome)
    finally:
        waiting.put(None)
        thread.join()
    if failures:
        raise failures[0]


def _gather(waiting: queue.Queue[Outcome | None], wait: float) -> tuple[list[Outcome], bool]:
    """The next chunk's outcomes, and whether they are the last."""
    batch: list[Outcome] = []
    rows = 0
    outcome = waiting.get()
    due = time.monotonic() + wait
    while outcome is not None:
        batch.append(outcome)
        rows += len(outcome.trials) + outcome.n.size + (0 if outcome.kept is None else outcome.kept.size)
        if rows >= CHUNK_ROWS:
            return batch, False
        try:
            outcome = waiting.get(timeout=max(0, due - time.monotonic()))
        except queue.Empty:
            return batch, False
    return batch, True
