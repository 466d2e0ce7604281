"""Where a study's trials run: on this machine's threads, or on a cluster."""

import itertools
from collections.abc import Generator, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from fastrl.errors import StudyError
from fastrl.execution import costs
from fastrl.execution.cutting import cut_into_tasks
from fastrl.execution.progress import progress_bar
from fastrl.execution.task import Task
from fastrl.execution.threads import run_tasks, thread_count
from fastrl.forking import refuse_if_forked
from fastrl.kernel.outcome import Outcome
from fastrl.store.records import Rectangle
from fastrl.study import Design
from fastrl.study.room import check_disk, check_memory
lazy from fastrl.execution.cluster import Cluster

if TYPE_CHECKING:
    from distributed import Client

type Executor = Client  # an alias is looked up only when asked for, so a signature can be shown without Dask
Folder = str | PathLike[str]


class Runner:
    """Both ways cut the work into the same tasks, which run through the same code."""

    def __init__(
        self,
        design: Design,
        out: Folder | None,
        threads: int | None,
        device: str,
        executor: Executor | None,
        progress: bool | None,
    ) -> None:
        refuse_if_forked()
        self.design, self.device, self.progress = design, device, progress
        self.folder = None if out is None else read_folder(out)
        self.threads = thread_count(threads)
        self.cluster = None
        if executor is not None:
            self.cluster = Cluster(executor)

    def __call__(self, rectangles: Sequence[Rectangle]) -> Generator[Outcome]:
        size, tasks = self.plan(rectangles)
        with progress_bar(size.work, self.progress) as on_work:
            if self.cluster:
                yield from self.cluster.run(tasks, on_work)
            else:
                yield from run_tasks(tasks, self.threads, on_work)

    def plan(self, rectangles: Sequence[Rectangle]) -> tuple[costs.Size, Iterator[Task]]:
        """What these trials take, and their tasks, once they are known to fit."""
        tasks = self.tasks(rectangles)
        first = list(itertools.islice(tasks, 1))
        longest = max((len(trials) for _, trials in rectangles), default=1)
        is_cut = first and len(first[0].trials) < len(rectangles[0][1])
        size = costs.size(self.design, rectangles, len(first[0].trials) if is_cut else longest)
        if self.folder:
            check_disk(size.disk, self.folder)
        else:
            mend = "Store them in a folder, with out= or --out, or use fewer trials, settings or checkpoints"
            check_memory(size.memory, "the results", mend)
        return size, itertools.chain(first, tasks)

    def tasks(self, rectangles: Sequence[Rectangle]) -> Iterator[Task]:
        threads, largest = self.cluster.threads if self.cluster else self.threads, 0
        for settings, trials in rectangles:
            for task in cut_into_tasks(self.design, settings, trials, threads, self.device):
                if not self.cluster and task.memory > largest:
                    largest, at_once = task.memory, min(threads, len(settings) * len(trials))
                    check_memory(at_once * largest, "the running trials", "Use fewer threads or checkpoints")
                yield task


def read_folder(out: Folder) -> Path:
    if not isinstance(out, str | PathLike) or out == "":
        raise StudyError(f"out must be a folder's path, not {out!r}")
    return Path(out).expanduser()
