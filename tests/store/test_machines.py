"""Machines as users have them: other processors, the limits of a job, and forked workers."""

import os
import subprocess
import sys

import pytest
from polars.testing import assert_frame_equal

from fastrl import Study, StudyError, agents, envs, load
from fastrl.execution.threads import thread_count
from fastrl.study import quotas

MACHINES = [
    {"OPENBLAS_CORETYPE": "Nehalem", "OPENBLAS_NUM_THREADS": "1"},
    {"OPENBLAS_CORETYPE": "Sandybridge", "OPENBLAS_NUM_THREADS": "2"},
]


@pytest.mark.skipif(sys.platform != "linux", reason="chooses among OpenBLAS's kernels")
def test_a_run_finished_under_another_blas_has_the_bits_of_an_unbroken_one(tmp_path):
    # Solved by a dense inverse, sparse factors and iteration, in turn.
    problems = envs.Garnet(states=[100, 300, 1000], gamma=0.99)
    study = Study(env=problems, agent=agents.QLearning(), steps=200, trials=32)
    (tmp_path / "study.toml").write_text(study.to_toml())
    for trials, machine in zip((16, 32), MACHINES, strict=True):
        command = [sys.executable, "-m", "fastrl", "run", "study.toml", "--out", "out", "--set", f"trials={trials}"]
        finished = subprocess.run(command, cwd=tmp_path, env=os.environ | machine, capture_output=True, text=True)
        assert finished.returncode == 0, finished.stderr
    assert_frame_equal(load(tmp_path / "out").trials, study.run().trials, check_exact=True)


V2 = {"job/memory.max": 10**9, "job/step/memory.max": "max", "job/cpu.max": "300000 100000", "cpu.max": "50000 100000"}
V1 = {
    "memory/job/memory.limit_in_bytes": 10**9,
    "memory/job/step/memory.limit_in_bytes": 2**63 - 4096,
    **{"cpu/job/step/cpu.cfs_quota_us": -1, "cpu/job/step/cpu.cfs_period_us": 100_000},
    **{"cpu/job/cpu.cfs_quota_us": 50_000, "cpu/job/cpu.cfs_period_us": 100_000},
}


@pytest.mark.parametrize(
    ("membership", "files"), [("0::/job/step", V2), ("4:memory:/job/step\n3:cpu,cpuacct:/job/step\n0::/", V1)]
)
def test_the_limits_of_a_nested_control_group_are_kept(tmp_path, monkeypatch, membership, files):
    for name, content in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(quotas, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(quotas, "GROUPS", tmp_path)
    assert (quotas.memory_limit(), quotas.cpu_quota(), thread_count(None)) == (10**9, 0.5, 1)
    with pytest.raises(StudyError, match="of memory"):
        Study(env=envs.Bandit(), agent=agents.Random(), steps=1, trials=2 * 10**7).run()


FORKS = """
import multiprocessing
from fastrl import Study, StudyError, agents, envs

def attempt(job):
    try:
        eval(job)
        return "works"
    except StudyError as error:
        return "refused" if '"spawn"' in str(error) else str(error)

def forked(*jobs):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(*pool.map_async(attempt, jobs).get(60))

study = Study(env=envs.Bandit(arms=10), agent=agents.EpsilonGreedy(epsilon=[0.1, 0.3], alpha=0.1), steps=9, trials=64)
forked("study.run().best()")
result = study.run()
result.best()
forked("study.run()", "result.summary()", "study.replace(seed=1).table", "study.trace(0, 0)")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks by default")
def test_a_forked_worker_works_or_fails_at_once():
    printed = subprocess.run([sys.executable, "-c", FORKS], capture_output=True, text=True, check=True).stdout
    assert printed.split() == ["works"] + ["refused"] * 4
