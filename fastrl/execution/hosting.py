"""Tasks whose env Python steps."""

import ctypes
import threading
import traceback
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from fastrl.envs.gym.rehearsal import UNREPEATABLE
from fastrl.envs.hosted import IDLE, START, Answer, Player, Recipe, mailboxes, read_recipe
from fastrl.envs.io.files import blaming
from fastrl.errors import StudyError
from fastrl.execution.task import Task
from fastrl.kernel.program import Program
from fastrl.lanes.callbacks import Callback
from fastrl.lanes.layout import Buffers
from fastrl.lanes.symbolic import Place

_LEAST_TWIN_STEPS, _TWIN_SHARE = 2000, 0.02

_one_at_a_time = threading.Lock()  # users' envs need not be safe for threads, which would not speed them up anyway


def recipe_of(program: Program) -> Recipe | None:
    env = program.root.child("env")
    return read_recipe(env.given("recipe")) if "recipe" in env.entries else None


@dataclass(frozen=True, eq=False)
class HostedTask(Task):
    is_long: bool = False  # whether its study is worth starting processes for
    allowed: dict[int, list[int]] = field(default_factory=dict, init=False)  # by state, as its env shows masks

    @property
    def can_pause(self) -> bool:
        """It holds a lock, or its work goes on in another process."""
        return False

    def check_here(self) -> None:
        with blaming(self.program.env):
            _check(self.program.root.child("env").given("recipe").tobytes())

    def launch(self, values: Buffers, pulse: Callable[[float], None]) -> None:
        with _one_at_a_time, closing(_Host(self)) as host:

            def pulse_or_raise(share: float) -> None:
                if host.failure:
                    raise StudyError(host.failure)
                pulse(share)

            callback = Callback(host.answer)
            address = ctypes.cast(callback, ctypes.c_void_p).value
            super().launch(values | {("env", "callback"): np.array(address)}, pulse_or_raise)


@lru_cache(maxsize=16)
def _check(recipe: bytes) -> None:
    try:
        loaded = read_recipe(np.frombuffer(recipe, np.uint8))
    except Exception as error:
        raise StudyError(f"another process cannot load it ({error!r}); run with threads = 1") from None
    loaded.check()


class _Host:
    """Answers a kernel's calls. It cannot raise through the kernel, so it keeps its first failure and then idles."""

    def __init__(self, task: HostedTask) -> None:
        recipe = recipe_of(task.program)
        assert recipe is not None
        self._task, self._recipe = task, recipe
        seed = int(task.program.root.given("seed")) % 2**64
        self._first_seed = int(np.random.SeedSequence(seed).generate_state(1)[0])
        self._playing: list[tuple[int, Player, Callable[..., None]]] = []
        self._lane = self._step = 0
        self.failure = ""

    def answer(self, question: int, requests: int, answers: int) -> None:
        if self.failure:
            return
        try:
            if question == START:
                return self._start(requests, answers)
            self._step += 1
            actions = self._requests
            for lane, player, reply in self._playing:
                if (action := actions[lane]) != IDLE:
                    self._lane = lane
                    reply(*player.step(action))
        except BaseException as error:
            setting, trial = self._task.settings[self._cells[self._lane]], self._trials[self._lane]
            when = f"step {self._step}" if self._step else "at the start"
            self.failure = f"{self._task.program.env} (setting {setting}, trial {trial}, {when}): {_told(error)}"

    def close(self) -> None:
        for _, player, _ in self._playing:
            with suppress(Exception):  # its trial is over
                player.close()
        self._playing.clear()

    def _start(self, requests: int, answers: int) -> None:
        self.close()
        width, self._step = self._task.width, 0
        self._requests, replies = mailboxes(requests, answers, width)
        self._cells, self._trials = self._requests[:width].tolist(), self._requests[width:].tolist()
        for lane in (lane for lane, cell in enumerate(self._cells) if cell != IDLE):
            self._lane = lane
            player = self._player(trial := self._trials[lane])
            if trial == self._cells[lane] == 0:
                player = _Twins(player, self._player(trial), max(_LEAST_TWIN_STEPS, _TWIN_SHARE * self._task.work))
            self._playing.append((lane, player, replies[lane]))
            replies[lane](*player.start())

    def _player(self, trial: int) -> Player:
        return self._recipe.player((self._first_seed + trial) % 2**31, self._task.allowed)


class _Twins:
    """Two instances in step, for a while. A learner goes where the random actions of a rehearsal do not."""

    def __init__(self, player: Player, twin: Player, steps: float) -> None:
        self._player, self._twin, self._steps = player, twin, steps

    def start(self) -> Answer:
        return _same(self._player.start(), self._twin.start())

    def step(self, slot: int) -> Answer:
        self._steps -= 1
        answer = self._player.step(slot)
        return _same(answer, self._twin.step(slot)) if self._steps > 0 else answer

    def close(self) -> None:
        self._player.close()
        self._twin.close()


def _same(answer: Answer, other: Answer) -> Answer:
    if answer != other:
        raise StudyError(UNREPEATABLE)
    return answer


def _told(error: BaseException) -> str:
    if isinstance(error, StudyError):
        return str(error)
    places = [Place(frame.filename, frame.lineno or 1) for frame in traceback.extract_tb(error.__traceback__)]
    outside = [place for place in places if place.is_users]
    own = [place for place in outside if "site-packages" not in place.filename] or outside
    reason = f"{type(error).__name__}: {error}".removesuffix(": ")
    return own[-1].tell(reason) if own else reason
