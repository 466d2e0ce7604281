"""The way from a study to launches and back: tasks, memory, progress, the first-use check, stores and clusters."""

import itertools
import threading

import cloudpickle
import numpy as np
import pytest

from fastrl import Study, StudyError, agents, envs
from fastrl.execution import cutting, pacing
from fastrl.execution.cuda import task as gpu_task
from fastrl.execution.cuda.launch import launch
from fastrl.execution.cutting import cut_into_tasks
from fastrl.execution.threads import run_tasks
from tests.gpu.cases import TESTBED, WinStay, assert_same, study
from tests.reference.problems import COINS


def gpu_tasks(design, threads=1):
    return list(cut_into_tasks(design, range(len(design.settings)), range(design.trials), threads, "cuda"))


def test_tasks_are_large_whatever_the_threads_and_cover_the_study_once():
    grid = agents.EpsilonGreedy(epsilon=np.linspace(0, 1, 20), alpha=np.linspace(0.1, 1, 20))
    tasks = gpu_tasks(Study(env=TESTBED, agent=grid, steps=10_000, trials=10_000), threads=64)
    assert all(2**17 <= task.lanes <= 2**20 and task.trials == range(10_000) for task in tasks)
    assert np.concatenate([task.settings for task in tasks]).tolist() == list(range(400))

    tasks = gpu_tasks(Study(env=TESTBED, agent=agents.EpsilonGreedy(), steps=10**7, trials=10**6))
    assert all(10**5 <= task.lanes <= 2**17 for task in tasks)
    assert list(itertools.chain(*(task.trials for task in tasks))) == list(range(10**6))


def test_tables_too_large_for_a_warp_are_refused():
    class Hoarder(WinStay):
        hoard = agents.Table(10**8)

    with pytest.raises(StudyError, match="on a GPU the limit is 128 MB"):
        gpu_tasks(Study(env=COINS, agent=Hoarder(), steps=10, trials=1))


@pytest.mark.parametrize("trials", [1, 32, 33])
def test_any_number_of_trials(gpu, trials):
    design = study("q_learning", trials=trials, checkpoints="all", steps=40)
    assert_same(design.run(device="cuda"), design.run())


def test_a_task_too_large_for_the_memory_runs_in_parts(gpu):
    design = study("q_learning", trials=500)
    whole = design.run(device="cuda")
    gpu.capacity, gpu.launches = gpu.peak // 3, []
    assert_same(design.run(device="cuda"), whole)
    assert 1 < max(warps for warps, _ in gpu.launches) < 32 / 3


@pytest.mark.parametrize("room_for", [0.7, 1.5, 100])
def test_threads_share_the_memory(gpu, monkeypatch, room_for):
    monkeypatch.setattr(cutting, "_MOST_GPU_LANES", 128)
    design = study("q_learning", trials=500)
    gpu_tasks(design)[0].run()
    gpu.capacity = int(gpu.peak * room_for)
    assert_same(design.run(threads=6, device="cuda"), design.run())


@pytest.mark.parametrize("kind", ["epsilon_greedy", "double_q"])
def test_a_step_at_a_time_gives_the_same_and_reports_all_its_work(gpu, monkeypatch, kind):
    (task,) = gpu_tasks(study(kind))
    expected, told = task.run(), []
    monkeypatch.setattr(pacing, "SECONDS_PER_CALL", 1e-9)
    gpu.launches.clear()
    assert task.run(told.append).trials.equals(expected.trials)
    assert {budget for _, budget in gpu.launches} == {1}
    assert sum(told) == task.work and min(told) >= 0 and max(told) < task.work / 4


def test_an_endless_run_stops_when_told_and_frees_its_memory(gpu):
    def interrupt(work):
        if len(gpu.launches) > 4:
            raise KeyboardInterrupt

    endless = Study(env=TESTBED, agent=agents.EpsilonGreedy(alpha=0.1), steps=100_000, trials=20_000)
    tasks, threads = gpu_tasks(endless), threading.active_count()
    gpu_tasks(endless.replace(steps=1, trials=64))[0].run()  # past the first-use check
    gpu.launches.clear()
    with pytest.raises(KeyboardInterrupt):
        list(run_tasks(tasks, 2, interrupt))
    assert len(gpu.launches) == 5 and threading.active_count() <= threads


def test_a_kernel_is_checked_once_and_briefly(gpu, monkeypatch):
    steps = []
    monkeypatch.setattr(gpu_task.cpu, "launch", lambda *given, launch=gpu_task.cpu.launch: (
        steps.append(given[3]["max_steps",]) or launch(*given)))  # fmt: skip
    for keys in ({"steps": 10**9}, {"seed": 5}):
        with pytest.raises(ZeroDivisionError):
            gpu_tasks(study("q_learning", **keys))[0].run(lambda work: 1 / 0)
    assert steps == [gpu_task.CHECKED_STEPS]


def test_an_endless_step_is_stopped_on_the_device_too(gpu):
    def interrupt(work):
        if gpu.launches:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(run_tasks(gpu_tasks(study("dyna_q").replace(agent=agents.DynaQ(planning=10**9))), 1, interrupt))
    assert len(gpu.launches) == 1


@pytest.mark.parametrize(("name", "word"), [("out_regret", "regret"), ("moments", "curves")])
def test_a_gpu_that_disagrees_is_refused_every_time(gpu, monkeypatch, name, word):
    def slightly_wrong(device, kernel, program, values, pulse):
        launch(device, kernel, program, values, pulse)
        numbers = values[(name,)].reshape(-1)
        numbers[1] = np.nextafter(numbers[1], np.inf) if name == "out_regret" else numbers[1] + 1e-5

    monkeypatch.setattr(gpu_task, "launch", slightly_wrong)
    for _ in range(2):
        with pytest.raises(StudyError, match=f"on the stand-in, .* differ from the CPU's in {word}\\."):
            study("epsilon_greedy").run(device="cuda")


def test_a_stray_index_is_reported(gpu):
    with pytest.raises(StudyError, match="index outside me"):
        Study(env=COINS, agent=WinStay(reach=5), steps=50, trials=75).run(device="cuda")


def test_curves_keep_their_spread_beside_a_large_mean(gpu):
    env = envs.Bandit(arms=3, prior={"normal": [1e9, 1]}, rewards="student_t")
    result = Study(env=env, agent=agents.Random(), steps=10, trials=200, checkpoints=1).run(device="cuda")
    assert result.curves.filter(metric="reward")["sd"].item() == pytest.approx(result.trials["reward"].std(), rel=1e-6)


def test_a_stored_run_goes_from_one_device_to_the_other(gpu, tmp_path):
    for trials, device in [(40, "cuda"), (75, "cpu"), (130, "cuda")]:
        result = study("epsilon_greedy", trials=trials).run(tmp_path, device=device)
    assert_same(result, study("epsilon_greedy", trials=130).run())


def test_a_task_travels(gpu):
    (task,) = gpu_tasks(study("own"))
    assert cloudpickle.loads(cloudpickle.dumps(task)).run().trials.equals(task.run().trials)


def test_on_a_cluster(gpu):
    distributed, design = pytest.importorskip("distributed"), study("epsilon_greedy")
    local = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.Client(processes=False, n_workers=1, threads_per_worker=2, **local) as client:
        assert_same(design.run(device="cuda", executor=client), design.run())
    assert gpu.launches
