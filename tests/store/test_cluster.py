import itertools
import os
import shutil
import signal
import sys
import time
from contextlib import closing
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import pytest
from polars.testing import assert_frame_equal

from fastrl import Study, StudyError, envs, load
from fastrl.cli import main
from fastrl.execution import cluster
from fastrl.execution.cutting import cut_into_tasks
from fastrl.store.memory import MemoryRecords

distributed = pytest.importorskip("distributed")

HELPER = "def moved(q, r, pull):\n    return q + pull * (r - q)\n"
AGENT = """
from fastrl import agents
from only_here_helper import moved

class Shipped(agents.EpsilonGreedy):
    pull: agents.Probability = 0.5

    @staticmethod
    def learn(me, a, r):
        me.q[a] = moved(me.q[a], r, me.pull)
"""


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """A scheduler and two worker processes on loopback, whose compile cache starts empty."""
    cold = {"FASTRL_CACHE_DIR": str(tmp_path_factory.mktemp("cache"))}
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    impatient = import_module("dask").config.set({"distributed.comm.timeouts.connect": "5s"})  # with a killed worker
    with impatient, distributed.LocalCluster(env=cold, **options) as local, distributed.Client(local) as client:
        yield client


def test_workers_with_a_cold_cache_give_the_local_bits(client, study, tmp_path):
    study = study.replace(trials=20_000)
    result, expected = study.run(out=tmp_path, executor=client), study.run()
    assert_frame_equal(result.trials, expected.trials, check_exact=True)
    assert_frame_equal(result.curves, expected.curves, rel_tol=1e-9, abs_tol=1e-9)


def test_packages_may_come_from_outside_site_packages(client, study, monkeypatch):
    monkeypatch.setattr("site.getsitepackages", list)  # as if all were on PYTHONPATH
    assert_frame_equal(study.run(executor=client).trials, study.run().trials, check_exact=True)


def test_own_agents_and_tables_travel_with_the_tasks(client, tmp_path, monkeypatch):
    (tmp_path / "only_here_helper.py").write_text(HELPER)
    (tmp_path / "only_here.py").write_text(AGENT)
    (table := tmp_path / "observed.csv").write_text("arm,reward\na,0\na,1\nb,0.25\nb,1\n")
    monkeypatch.syspath_prepend(tmp_path)
    agent = import_module("only_here").Shipped(pull=[0.1, 0.5])
    study = Study(env=envs.EmpiricalBandit(path=table), agent=agent, steps=50, trials=64)
    table.unlink()
    assert_frame_equal(study.run(executor=client).trials, study.run().trials, check_exact=True)


def test_a_files_own_classes_travel_too_and_confirm_uses_the_cluster(client, tmp_path, monkeypatch):
    shutil.copy(Path(__file__).parents[1] / "components/own.py", tmp_path)
    keys = 'steps = 50\ntrials = 64\nkeep_curves = 2\nrecord = "own.py:Switches"\nagent.kind = "random"\n'
    (file := tmp_path / "study.toml").write_text(keys + 'env.kind = "own.py:Adverts"')
    study = Study.from_file(file)
    expected = study.run()
    confirmed = expected.confirm()
    monkeypatch.setattr("fastrl.execution.runner.run_tasks", None)
    result = study.run(executor=client)
    assert_frame_equal(result.trial_curves, expected.trial_curves, check_exact=True)
    assert_frame_equal(result.confirm(executor=client), confirmed, check_exact=True)


def test_the_shell_reaches_a_scheduler(client, study, tmp_path, monkeypatch):
    (tmp_path / "study.toml").write_text(study.to_toml())
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("fastrl.execution.runner.run_tasks", None)
    monkeypatch.setattr(sys, "argv", f"fastrl tune study.toml --out out --scheduler {client.scheduler.address}".split())
    with pytest.raises(SystemExit, match="0"):
        main()
    assert load("out").counts.tolist() == [64] * 4


def test_a_worker_with_other_versions_is_refused(client, study, monkeypatch):
    connected = cluster.Cluster(client)
    monkeypatch.setitem(cluster.software(), "numba", "0.1")
    with pytest.raises(StudyError, match=r"the worker .* has numba .*, not 0\.1"):
        study.run(executor=client)
    with pytest.raises(StudyError, match="a worker has numba"):
        next(connected.run(cut_into_tasks(study, [0], range(1), 1)))


def test_an_executor_must_be_a_client(study):
    with pytest.raises(StudyError, match=r"must be a dask\.distributed\.Client"):
        study.run(executor="tcp://127.0.0.1:8786")


def test_an_abandoned_run_frees_the_workers(client, study):
    def busy():
        return any(client.run(lambda dask_worker: dask_worker.state.executing_count).values())

    (short,) = cut_into_tasks(study, [0], range(64), 1)
    endless = replace(
        short, trials=range(10**6), program=next(cut_into_tasks(study.replace(steps=20_000), [0], range(64), 1)).program
    )
    outcomes = cluster.Cluster(client).run([short, endless])
    next(outcomes)
    while not busy():
        time.sleep(0.01)
    outcomes.close()
    while busy():
        time.sleep(0.01)
    finished = client.run(lambda dask_worker: [event[1:4] for event in dask_worker.state.log])
    assert any(event[:2] == ("cancelled", "rescheduled") for log in finished.values() for event in log), finished


def test_an_adaptive_cluster_sees_enough_work_to_grow(client, study):
    (task,) = cut_into_tasks(study.replace(steps=30_000), [0], range(64), 1)
    task = replace(task, trials=range(4096))
    targets = []
    with closing(cluster.Cluster(client).run(itertools.repeat(task))) as outcomes:
        for _ in itertools.islice(outcomes, 20):
            queued = client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))
            targets.append(queued * cluster.BUNDLE_SECONDS / 5)  # threads, as Dask reckons them
            if targets[-1] > 2 * sum(client.nthreads().values()):
                return
    pytest.fail(f"Dask would ask for {max(targets)} threads")


def test_a_scheduler_that_does_not_answer_is_named():
    with (
        pytest.raises(StudyError, match="cannot reach a Dask scheduler at nonsense://"),
        cluster.connect("nonsense://"),
    ):
        pass


def test_a_worker_killed_midway_changes_no_bits(client, study):
    study = study.replace(steps=1000, trials=20_000)
    outcomes = cluster.Cluster(client).run(cut_into_tasks(study, range(4), range(study.trials), 8))
    first = next(outcomes)
    os.kill(min(client.run(os.getpid).values()), signal.SIGKILL)
    trials = MemoryRecords([first, *outcomes]).trials()
    assert_frame_equal(trials, study.run().records.trials(), check_exact=True)
