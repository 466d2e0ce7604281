import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from bench.calibration.studies import epsilon_alpha
from fastrl import Study, StudyError
from fastrl.execution.racing import tune
from fastrl.results import Result, finding
from fastrl.store.memory import MemoryRecords
from tests.results.given import design, noise, outcome


@pytest.fixture(scope="module")
def study():
    agent = {"kind": "epsilon_greedy", "epsilon": [0, 0.1, 0.5, 1], "alpha": [0.01, 0.2]}
    return Study(env={"kind": "bandit", "arms": 10, "sd": [0.5, 1]}, agent=agent, steps=300, trials=500)


@pytest.fixture(scope="module")
def full(study):
    return study.run()


@pytest.mark.parametrize("metric", ["regret", "final_optimal", "q_error"])
def test_a_race_gives_each_problems_winner_with_the_full_grids_own_trials(study, full, metric):
    raced = study.tune(metric)
    assert_frame_equal(raced.leaders(None), full.leaders(metric))
    assert_frame_equal(
        raced.trials, full.trials.join(raced.trials, ["setting", "trial"], "semi", maintain_order="left")
    )
    assert len(raced.trials) < len(full.trials) / 2
    assert raced.best().filter("tied_with_best")["n"].min() == 500
    assert metric in finding(raced) and "incomplete" not in finding(raced)


def test_a_race_on_the_testbed_takes_a_tenth_of_the_steps():
    assert epsilon_alpha().tune().counts.sum() <= 400 * 2000 / 10


def test_a_raced_result_can_be_ranked_by_another_metric(study, full):
    assert study.tune().leaders("q_error")["setting"].to_list() == full.leaders("q_error")["setting"].to_list()


def test_confirm_runs_the_winners_on_the_next_trials(study, full):
    confirmed = full.confirm(trials=100)
    later = study.replace(trials=600).run().trials.filter(pl.col("trial") >= 500)
    assert confirmed["setting"].to_list() == full.leaders("regret")["setting"].to_list()
    for row in confirmed.iter_rows(named=True):
        assert (
            row["low"] < row["mean"] == pytest.approx(later.filter(setting=row["setting"])["regret"].mean(), rel=1e-12)
        )
        assert row["n"] == 100


def test_a_bad_metric_is_refused(study):
    with pytest.raises(StudyError, match="Did you mean 'regret'"):
        study.tune("regrets")


def test_a_leader_gets_all_its_trials_before_any_setting_is_dropped():
    """Setting 0 looks far the best for 100 trials, and then fails now and then."""
    regret, outcomes = np.array([[1.0] * 100 + ([1] * 9 + [1000]) * 30, [10] * 400, [600] * 400]), []

    def grow(rectangles):
        outcomes.extend(outcome(s, span.start, regret=regret[s, span.start : span.stop]) for s, span in rectangles)
        return MemoryRecords(outcomes)

    study = design(3, 400, env={"kind": "bandit", "means": [0, 10]})
    assert Result(study, tune(study, "regret", grow), "regret").best()["setting", "n", "tied_with_best"].rows() == [
        (1, 400, True),
        (0, 400, False),
        (2, 100, False),
    ]


def test_an_interrupted_race_calls_no_setting_worse_for_its_lack_of_trials(study):
    outcomes = [outcome(range(16), regret=noise(16, 100)), outcome([0, 8], 100, regret=noise(2, 400))]
    result = Result(study, MemoryRecords(outcomes), raced="regret")
    assert result.best()["tied_with_best"].all()
    assert "incomplete: 14 settings" in finding(result)
