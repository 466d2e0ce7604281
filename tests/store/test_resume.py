import errno
import os

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from fastrl import Study, StudyError, agents, envs, load
from fastrl.store import format_1
from fastrl.store import stored_records as records
from fastrl.store.manifest import Manifest
from tests.store.files import assert_same, contents, edit_sealed, grown_in_three


def test_a_stored_run_is_the_run(study, tmp_path):
    expected = study.run()
    assert_same(study.run(out=tmp_path), expected)
    assert_same(load(tmp_path), expected)
    assert load(tmp_path).study.to_dict() == study.to_dict()
    assert_frame_equal(load(tmp_path).confirm(), expected.confirm())


def test_a_folder_may_have_any_name(study, tmp_path):
    assert_same(study.run(out=tmp_path / "ε=[0, 1] *" / "trial=3"), study.run())


def test_a_finished_run_computes_nothing_again(study, tmp_path, computed):
    study.run(out=tmp_path)
    computed.clear()
    study.run(out=tmp_path)
    load(tmp_path).study.run(out=tmp_path)
    assert computed == []


def test_more_trials_and_grid_values_compute_only_what_is_new(study, tmp_path, computed, monkeypatch):
    monkeypatch.setattr(records, "_UNMERGED_ROWS", 10)
    earlier = study.run(out=tmp_path)
    agent = agents.EpsilonGreedy(epsilon=[0.3, 0, 0.1, 0.1], alpha=[0.1, 0.5], label="renamed")
    larger = study.replace(env=envs.Bandit(arms=10, sd=[2, 1]), agent=agent, steps=[50, 100], trials=70)
    computed.clear()
    result = larger.run(out=tmp_path)
    assert len(set(computed)) == len(computed) == 32 * 70 - 4 * 64
    expected = larger.run()
    assert_same(result, expected)
    assert_same(load(tmp_path), expected)
    assert_same(earlier, study.run())

    plain = pl.scan_parquet(tmp_path / "settings.parquet").join(pl.scan_parquet(tmp_path / "trials"), on="setting")
    plain = plain.select("trial", "epsilon", "regret", setting="setting_in_study").sort("setting", "trial").collect()
    assert_frame_equal(plain, expected.trials[plain.columns], check_exact=True)


@pytest.mark.parametrize("writes", range(5))
def test_a_full_disk_loses_nothing(study, tmp_path, monkeypatch, writes):
    study.replace(trials=16).run(out=tmp_path)
    allowed = iter(range(writes))

    def fsync(_descriptor):
        if next(allowed, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(StudyError, match="No space left on device"):
            study.run(out=tmp_path)
    assert load(tmp_path).counts.tolist() == [16] * 4
    assert_same(study.run(out=tmp_path), study.run())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seed": 1}, "seed was 0, and is 1"),
        ({"steps": 200}, "steps was 100, and is 200"),
        ({"checkpoints": 6, "window": 0.5}, "checkpoints was 5, and is 6; window was 0.1, and is 0.5"),
        ({"record": "policy_changes"}, "record was"),
        ({"trials": 10}, "already reached 64"),
        ({"env": envs.Bandit(arms=10, sd=2)}, "env bandit: sd was 1.0, and is 2.0"),
        ({"agent": agents.EpsilonGreedy(epsilon=[0.1, 0.2], alpha=[0.1, 0.5])}, "epsilon was 0.3"),
        ({"agent": agents.Random()}, "agent epsilon_greedy: it is stored, but is not in this study"),
    ],
)
def test_a_different_study_is_refused_and_changes_nothing(study, tmp_path, changes, message):
    study.run(out=tmp_path)
    before = contents(tmp_path)
    with pytest.raises(StudyError, match=message):
        study.replace(**changes).run(out=tmp_path)
    assert contents(tmp_path) == before


def test_a_table_is_stored_with_its_run_and_must_not_change(tmp_path):
    table, out = tmp_path / "observed.csv", tmp_path / "out"
    rows = "arm,reward\n" + "".join(f"arm {row % 10},{row / 7}\n" for row in range(300))
    table.write_text(rows)

    def run():
        env = envs.EmpiricalBandit(path=table, bootstrap=[True, False])
        return Study(env=env, agent=agents.EpsilonGreedy(alpha=0.1), steps=50, trials=64).run(out=out)

    expected = run()
    table.write_text(rows + "arm 0,5\n")
    with pytest.raises(StudyError, match="its table has changed"):
        run()
    table.unlink()
    assert_same(load(out), expected)
    assert_frame_equal(load(out).confirm(), expected.confirm())
    assert len(list((out / "inputs").iterdir())) == 1


def from_older_software(folder):
    edit_sealed(folder / "manifest.json", {'"numba": "': '"numba": "older '})


def test_new_software_with_the_same_results_goes_on(study, tmp_path):
    grown_in_three(study, tmp_path)[0].unlink()
    from_older_software(tmp_path)
    wider = study.replace(agent=[agents.EpsilonGreedy(alpha=0.3), *study.agents])
    assert_same(wider.run(out=tmp_path), wider.run())


def test_new_software_with_other_results_is_refused(study, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(
            "fastrl.execution.task.nullable", lambda name, x: pl.Series(name, x * (1 + 2**-52), nan_to_null=True)
        )
        study.replace(trials=16).run(out=tmp_path)
    from_older_software(tmp_path)
    with pytest.raises(StudyError, match=r"results have changed \(numba older .* → .*had regret"):
        study.run(out=tmp_path)


@pytest.mark.parametrize("name", ["manifest.json", "settings.parquet", "trials/mine.parquet"])
def test_a_name_that_is_taken_is_left_alone(study, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text('{"mine": 1}')
    before = contents(tmp_path)
    with pytest.raises(StudyError, match="leaves it alone"):
        study.run(out=tmp_path)
    assert contents(tmp_path) == before


def test_other_files_survive_a_repair(study, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    os.truncate(grown_in_three(study, tmp_path)[0], 10)
    (tmp_path / "trials/000001-mine.parquet").write_text("mine")
    assert_same(study.run(out=tmp_path), study.run())
    assert (tmp_path / "notes.txt").read_text() == (tmp_path / "trials/000001-mine.parquet").read_text() == "mine"


@pytest.mark.parametrize(("text", "message"), [('{"fastrl_format": 4}', "upgrade"), ('{"fastrl_for', "damaged")])
def test_an_unreadable_manifest_is_never_replaced(study, tmp_path, text, message):
    study.run(out=tmp_path)
    (tmp_path / "manifest.json").write_text(text)
    for use in (load, study.run):
        with pytest.raises(StudyError, match=message):
            use(tmp_path)
    assert (tmp_path / "manifest.json").read_text() == text


@pytest.mark.parametrize(
    "changes",
    [
        {"trials": 2 * 10**9, "agent": agents.EpsilonGreedy(epsilon=[0.1, 0.3], alpha={"linspace": [0.1, 0.5, 401]})},
        {"device": "abacus"},
    ],
    ids=["too large", "no such device"],
)
def test_a_refused_run_changes_nothing_on_disk(study, tmp_path, changes):
    study.run(out=tmp_path / "old")
    before, changes = (contents(tmp_path), sorted(tmp_path.rglob("*"))), changes.copy()
    device = changes.pop("device", "cpu")
    for folder in ("old", "new/deeper"):
        with pytest.raises(StudyError):
            study.replace(**changes).run(out=tmp_path / folder, device=device)
    assert (contents(tmp_path), sorted(tmp_path.rglob("*"))) == before


def test_a_grid_value_that_failed_to_run_can_be_taken_out_again(study, tmp_path):
    study.replace(trials=16).run(out=tmp_path)
    broken = agents.EpsilonGreedy(epsilon="log(50 - t)", alpha=0.1)
    with pytest.raises(StudyError, match="not a number"):
        study.replace(agent=[*study.agents, broken]).run(out=tmp_path, threads=1)
    mended = study.replace(agent=[agents.EpsilonGreedy(epsilon=0.7, alpha=0.1), *study.agents])
    assert_same(mended.run(out=tmp_path), mended.run())


def test_a_run_goes_on_with_the_metrics_that_it_began_with(tmp_path, monkeypatch):
    study = Study(env=envs.FrozenLake(), agent=agents.QLearning(), steps=300, trials=4, checkpoints=2)
    with monkeypatch.context() as patch:
        patch.setattr("fastrl.store.store.Manifest", lambda *given: Manifest(*given[:5], format_1.METRICS))
        study.run(out=tmp_path)
    result, expected = study.replace(trials=8).run(out=tmp_path), study.replace(trials=8).run()
    assert_frame_equal(result.trials, expected.trials.with_columns(pl.col("^.*discounted.*$") + None))
    assert_frame_equal(result.curves, expected.curves.filter(~pl.col("metric").str.contains("discounted")))
    assert result.best()["metric", "n", "failed"].row(0) == ("episode_return", 8, 0)
    with pytest.raises(StudyError, match="is older than 'discounted_return'"):
        study.tune("discounted_return", out=tmp_path)


def test_a_stored_race_resumes_and_can_be_filled_in(study, tmp_path, computed):
    study = study.replace(agent=agents.EpsilonGreedy(epsilon=[0.1, 0.12, 0.9], alpha=0.1), trials=300)
    expected = study.tune()
    assert_same(study.tune(out=tmp_path), expected)
    min((tmp_path / "trials").iterdir()).unlink()
    computed.clear()
    assert_same(study.tune(out=tmp_path), expected)
    assert len(computed) == 3 * 100
    assert load(tmp_path).raced == "regret"
    assert_same(study.run(out=tmp_path), study.run())
    with pytest.raises(StudyError, match="it is a full run"):
        study.tune(out=tmp_path)
