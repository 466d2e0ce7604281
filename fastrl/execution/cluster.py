"""Running tasks on a Dask cluster. Workers need the same fastrl, but no shared disk and none of the user's code."""

import itertools
import pickle
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import TYPE_CHECKING

lazy import cloudpickle

from fastrl.errors import StudyError
from fastrl.execution.task import Task
from fastrl.execution.threads import run_tasks
from fastrl.kernel.outcome import Outcome
from fastrl.study.software import software

BUNDLE_SECONDS = 0.4  # short tasks travel together, as each message to Dask costs some milliseconds
BUNDLE_TASKS = 64
# An adaptive cluster asks for a thread for each 5 seconds of work that it sees, so this many bundles let it triple.
_QUEUED_EACH = 40
_MOST_QUEUED_BYTES = 2**28


if TYPE_CHECKING:
    from distributed import Client, Future

type Ran = tuple[list[Outcome], float]  # a bundle's outcomes, and its seconds


def _distributed() -> ModuleType:
    try:
        import distributed
    except ImportError:
        raise StudyError("Dask is not installed; install fastrl with its dask extra") from None
    return distributed


@contextmanager
def connect(address: str) -> Iterator[Client]:
    """A client of the scheduler at this address."""
    distributed = _distributed()
    try:
        client = distributed.Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise StudyError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        yield client


class Cluster:
    def __init__(self, client: Client) -> None:
        if not isinstance(client, _distributed().Client):
            raise StudyError(f"executor must be a dask.distributed.Client, not {type(client).__name__}")
        self._client = client
        for worker, theirs in client.run(software, on_error="return").items():
            if isinstance(theirs, BaseException):
                raise StudyError(f"the worker {worker} cannot load fastrl ({theirs}); install it there")
            _compare(f"the worker {worker}", theirs, software())

    @property
    def threads(self) -> int:
        """At least 1: a queue's workers may start only once there is work."""
        return max(1, sum(self._client.nthreads().values()))

    def run(self, tasks: Iterable[Task], on_work: Callable[[int], object] | None = None) -> Iterator[Outcome]:
        """Outcomes as they finish. Dask itself runs a lost worker's tasks again."""
        distributed, tasks = _distributed(), iter(tasks)
        finishing = distributed.as_completed()
        pending: dict[Future[Ran], tuple[int, int]] = {}  # each bundle's work and bytes
        size, reserve = 1, 0
        try:
            while True:
                threads = self.threads
                least, queued_bytes = 2 * threads + 2, sum(packed for _, packed in pending.values())
                while len(pending) < least + (reserve if queued_bytes < _MOST_QUEUED_BYTES else 0) and (
                    bundle := list(itertools.islice(tasks, size))
                ):
                    packed = _pack(bundle)
                    future = self._client.submit(_run_bundle, software(), packed, pure=False)
                    pending[future] = sum(task.work for task in bundle), len(packed)
                    queued_bytes += len(packed)
                    finishing.add(future)
                if not pending:
                    return
                # More workers help only if we wait for them. Otherwise a long queue would pile results up in memory.
                reserve = max(reserve - 1, 0) if finishing.has_ready() else min(2 * reserve + 8, _QUEUED_EACH * threads)
                future = next(finishing)
                outcomes, seconds = _result(future)
                size = max(1, min(int(BUNDLE_SECONDS / seconds * len(outcomes)), 2 * size, BUNDLE_TASKS))
                work, _ = pending.pop(future)
                future.release()
                if on_work:
                    on_work(work)
                yield from outcomes
        finally:
            for future in pending:
                future.release()


def _result(future: Future[Ran]) -> Ran:
    distributed = _distributed()
    try:
        return future.result()
    except (distributed.KilledWorker, distributed.CancelledError, distributed.comm.CommClosedError) as error:
        raise StudyError(f"the cluster lost a task: {error}") from None


def _pack(bundle: list[Task]) -> bytes:
    """Pickled here, so that only a worker opens it, and only once its versions are known to match."""
    return cloudpickle.dumps(bundle)


def _run_bundle(expected: dict[str, str], packed: bytes) -> tuple[list[Outcome], float]:
    _compare("a worker", software(), expected)  # again, for a worker that joined late
    distributed = _distributed()
    state = distributed.get_worker().state.tasks[distributed.worker.thread_state.key]

    def stop_if_unwanted(_work: int) -> None:
        if state.state == "cancelled":
            raise distributed.Reschedule

    started = time.perf_counter()
    outcomes = list(run_tasks(pickle.loads(packed), 1, stop_if_unwanted))
    return outcomes, time.perf_counter() - started


def _compare(who: str, theirs: dict[str, str], ours: dict[str, str]) -> None:
    if changes := [f"{name} {theirs.get(name)}, not {ours[name]}" for name in ours if theirs.get(name) != ours[name]]:
        raise StudyError(f"{who} has {'; '.join(changes)}. Install the same versions everywhere")
