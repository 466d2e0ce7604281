"""Statistics, loading and the report on ten million stored trials, and ranking twenty million in memory."""

import numpy as np
import polars as pl
import pytest

import fastrl
from bench.calibration.pools import outcome_of
from bench.calibration.studies import epsilon_alpha
from fastrl.metrics.catalogue import BUILT_IN
from fastrl.results import Result
from fastrl.store.memory import MemoryRecords


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("results") / "run"
    epsilon_alpha(40, 25).replace(steps=20, checkpoints=10, trials=10_000).run(out=out, progress=False)
    return out


JOBS = {
    "load": lambda result, folder: result.counts,
    "summary": lambda result, folder: result.summary(),
    "best": lambda result, folder: result.best(),
    "report": lambda result, folder: result.report(folder.parent / "report.html"),
}


@pytest.mark.parametrize("job", JOBS)
def test_stored_results(timed, folder, job):
    timed(f"{job}_1e7_rows", "fastrl", lambda: JOBS[job](fastrl.load(folder), folder), rounds=2)


def test_ranking(timed):
    study, random = epsilon_alpha(100, 100), np.random.default_rng(0)
    settings = np.arange(len(study.settings))
    regret = random.normal(size=(len(settings), study.trials)) + np.linspace(0, 1, len(settings))[:, None]
    trials = pl.DataFrame({"setting": settings.repeat(study.trials), "regret": regret.ravel()})
    trials = trials.with_columns(
        trial=pl.int_range(pl.len()) % study.trials, status=pl.lit("ok", BUILT_IN.trials_schema["status"])
    )
    records = MemoryRecords([outcome_of(settings, trials, BUILT_IN)])
    best = timed("rank_10000_settings", "fastrl", lambda: Result(study, records).best(), ceiling=1.0, rounds=3)
    assert best["setting"][0] == regret.mean(axis=1).argmin()
