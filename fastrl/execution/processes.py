"""Worker processes, for what threads would only take turns at: stepping envs in Python, and compiling.

A worker is a fresh interpreter that never imports the user's script, so that needs no `if __name__` guard.
"""

import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from typing import IO

from fastrl.envs.gym.making import pickled
from fastrl.errors import StudyError
from fastrl.execution.hosting import HostedTask
from fastrl.execution.stopping import current_stop
from fastrl.execution.task import Task
from fastrl.kernel.outcome import Outcome

_GARBAGE = 500_000  # objects that a compiling worker lets pile up, which is a few kernels' worth
# The pipes are set aside before anything is imported, so that whatever an env prints goes to the standard error.
_WORKER = """
import os, signal
signal.signal(signal.SIGINT, signal.SIG_IGN)
tasks, replies = open(os.dup(0), "rb"), open(os.dup(1), "wb")
os.dup2(os.open(os.devnull, os.O_RDONLY), 0), os.dup2(2, 1)
from fastrl.execution.processes import serve
serve(tasks, replies)
"""


class Workers:
    def __init__(self) -> None:
        self._processes: list[subprocess.Popen[bytes]] = []
        self._idle: list[subprocess.Popen[bytes]] = []

    def run(self, task: HostedTask, pulse: Callable[[int], None]) -> Outcome:
        try:
            process = self._idle.pop()
        except IndexError:
            process = self._start()
        stop = current_stop()
        assert process.stdin and process.stdout
        try:
            with stop.passed_on(process.kill):
                _send(process.stdin, pickled(partial(_run, task)))
                while isinstance(reply := pickle.load(process.stdout), int):
                    pulse(reply)
        except EOFError, OSError, pickle.UnpicklingError:
            if stop.is_set:
                raise CancelledError from None
            status, settings = process.wait(), ", ".join(map(str, task.settings[:3]))
            raise StudyError(
                f"{task.program.env} (setting {settings}{', …' * (len(task.settings) > 3)}, trials {task.trials[0]} to "
                f"{task.trials[-1]}) ended its process, with {signal.strsignal(-status) if status < 0 else status}"
            ) from None
        self._idle.append(process)
        if isinstance(reply, StudyError):
            raise reply
        return reply

    def compile(self, tasks: Sequence[Task]) -> None:
        """Into the cache, in a process of their own, without waiting. Whatever fails there is compiled here later."""

        def hand_over() -> None:
            with suppress(OSError, ValueError):  # it has been closed
                assert process.stdin
                _send(process.stdin, job)

        with suppress(StudyError, OSError):
            job, process = pickled(partial(_compile, tasks)), self._start()
            threading.Thread(target=hand_over, daemon=True).start()

    def close(self) -> None:
        for process in self._processes:
            with suppress(OSError), process:
                process.kill()

    def _start(self) -> subprocess.Popen[bytes]:
        # Each has one core, so its libraries need no threads.
        serial = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), "1")
        process = subprocess.Popen(
            [sys.executable, "-u", "-P", "-c", _WORKER],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=serial | os.environ | {"PYTHONPATH": os.pathsep.join(path or os.curdir for path in sys.path)},
        )
        self._processes.append(process)
        return process


def serve(jobs: IO[bytes], replies: IO[bytes]) -> None:
    """Reply to each job with the work as it is done, and then the result. It ends when its parent does."""
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        while True:
            job = pickle.load(jobs)
            try:
                _send(replies, _loaded(job)(partial(_send, replies)))
            except StudyError as error:
                _send(replies, error)
    os._exit(0)


def _loaded(job: bytes) -> Callable[[Callable[[int], None]], object]:
    try:
        return pickle.loads(job)
    except Exception as error:
        raise StudyError(f"another process cannot load the study ({error!r}); run with threads = 1") from None


def _run(task: HostedTask, pulse: Callable[[int], None]) -> Outcome:
    task.check_here()
    return task.run(pulse)


def _compile(tasks: Sequence[Task], pulse: object) -> None:
    gc.set_threshold(_GARBAGE)
    for task in tasks:
        task.prepare()


def _send(pipe: IO[bytes], message: object) -> None:
    pickle.dump(message, pipe)
    pipe.flush()
