"""Ctrl-C stops a kernel wherever it is, even in the middle of a step."""

import signal
import threading

import pytest

from fastrl import Study, agents, envs
from fastrl.execution import cpu
from fastrl.execution.cutting import cut_into_tasks
from fastrl.execution.threads import run_tasks
from fastrl.lanes.abandon import STOPPED
from tests.envs.helpers import open_field
from tests.kernel.test_own_agents import cell

ENDLESS = """
def spin(x):
    {loop}
        x = x * 0.5 + 1
    return x

class Mine(BanditAgent):
    q = Table("actions")

    @staticmethod
    def act(me):
        me.q[0] = spin(me.q[0])
        return 0
"""


def endless(loop="while anyof(x < 3):"):
    return Study(env=envs.Bandit(arms=2), agent=cell(ENDLESS.format(loop=loop))(), steps=1, trials=1)


@pytest.fixture
def interrupted(monkeypatch):
    """Sends Ctrl-C soon after a kernel is first called. Gives a check that a job stops within that call."""
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts out ignoring it
    native_kernel, statuses = cpu.native_kernel, []

    timer = threading.Timer(0.05, signal.pthread_kill, (threading.main_thread().ident, signal.SIGINT))
    first = iter([timer.start])

    def watched(program, width):
        if threading.current_thread() is not threading.main_thread():  # which only compiles
            next(first, list)()
        return native_kernel(program, width)

    def check(job):
        with pytest.raises(KeyboardInterrupt):
            job()
        assert statuses[-1] == STOPPED
        assert not any(thread.name.startswith("fastrl") for thread in threading.enumerate())

    raise_if_abandoned = cpu.raise_if_abandoned
    monkeypatch.setattr(cpu, "native_kernel", watched)
    monkeypatch.setattr(cpu, "raise_if_abandoned", lambda p, s: statuses.append(s) or raise_if_abandoned(p, s))
    yield check
    signal.signal(signal.SIGINT, handler)


@pytest.mark.parametrize("loop", ["while anyof(x < 3):", "for _ in range(10**15):"])
def test_a_users_endless_loop(interrupted, loop):
    interrupted(lambda: endless(loop).trace(0, 0))


def test_endless_planning(interrupted):
    interrupted(Study(env=envs.DynaMaze(), agent=agents.DynaQ(planning=10**9), steps=100, trials=16).run)


@pytest.mark.parametrize("env", [envs.Gridworld(map=open_field(300)), envs.Garnet(states=50_000, gamma=0.9)])
def test_the_policy_loss_of_a_large_problem(interrupted, env):
    interrupted(Study(env=env, agent=agents.QLearning(), steps=1, trials=32).run)


def test_one_very_long_trial(request):
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    study = Study(env=envs.Bandit(means=[0.1, 0.3]), agent=agents.EpsilonGreedy(), steps=2 * 10**9, trials=1)
    (task,) = cut_into_tasks(study, [0], range(1), 1)
    done, before = [], threading.active_count()

    def interrupt(work):
        done.append(work)
        if len(done) == 20:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        list(run_tasks([task], 1, interrupt))
    assert sum(done) < task.work / 4
    assert threading.active_count() == before
