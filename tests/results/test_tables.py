import numpy as np
import polars as pl
import pytest
from hypothesis import given as for_all
from hypothesis import settings, strategies
from polars.testing import assert_frame_equal
from scipy import stats

from fastrl import StudyError
from fastrl.results import Result
from fastrl.stats import batches, tables
from fastrl.stats.intervals import share_interval
from fastrl.store.memory import MemoryRecords
from tests.results.given import design, given, has_nan, margin, noise, outcome

INF, NULL = np.inf, np.nan


def test_summary_matches_numpy_and_scipy():
    regret = 10 + noise(3, 41)
    summary = given(design(3, 41, env={"kind": "bandit", "means": [0, 1]}), regret=regret).summary()
    mean, error = regret.mean(axis=1), stats.sem(regret, axis=1)
    low, high = mean - margin(error, mean, 41), mean + margin(error, 100 - mean, 41)
    expected = {"mean": regret.mean(axis=1), "sd": regret.std(axis=1, ddof=1), "low": low, "high": high, "n": [41] * 3}
    expected |= dict(zip(("median", "q05", "q95"), np.quantile(regret, [0.5, 0.05, 0.95], axis=1), strict=True))
    assert summary["metric"].to_list() == ["regret"] * 3
    for name, values in expected.items():
        np.testing.assert_allclose(summary[name], values, rtol=1e-12)


def test_tables_lead_with_the_setting_and_hold_plain_text():
    result = given(regret=noise(3, 4))
    names = pl.DataFrame({"agent": ["epsilon_greedy"], "env": ["bandit"], "cost": [1]})
    for table in (result.trials, result.curves, result.summary(), result.best()):
        assert table.columns[: result.study.table.width] == result.study.table.columns
        assert_frame_equal(table[result.study.table.columns], result.study.table[table["setting"]])
        assert len(table.join(names, on=["agent", "env"])) == len(table)
    assert (
        result.trials["status"].dtype == result.curves["metric"].dtype == result.summary()["metric"].dtype == pl.String
    )


def test_infinite_values_and_single_trials_give_no_nan():
    row = given(policy_loss=[[0, 1, 2, INF, INF]]).summary().row(0, named=True)
    assert [row[name] for name in ("mean", "sd", "low", "high", "median", "q05", "q95")] == [*[INF] * 4, 2, 0.2, INF]
    row = given(regret=[[3.0]]).summary().row(0, named=True)
    assert [row[name] for name in ("mean", "sd", "low", "high", "median", "n")] == [3, None, None, None, 3, 1]


def test_summary_counts_stopped_trials_and_keeps_a_null_row_for_an_agent_without_the_metric():
    status = [["ok", "diverged", "diverged"], ["unfinished", "ok", "ok"]]
    summary = given(q_error=[[1, INF, INF], [NULL] * 3], status=status).summary()
    assert summary["mean", "n", "diverged", "unfinished"].rows() == [(INF, 3, 2, 0), (None, 0, 0, 1)]


def test_curves_count_only_trials_with_a_value():
    values = np.array([[[NULL, NULL, NULL], [5, NULL, NULL], [1, 2, 6], [1, 2, INF]]])
    curves = given(regret=[[0, 0, 0]], curves={"regret": values}).curves
    assert curves["step", "mean", "sd", "low", "high", "n"].rows() == [
        (1, None, None, None, None, 0),
        (2, 5, None, None, None, 1),
        pytest.approx((3, 3, np.sqrt(7), 0, 3 + stats.t.ppf(0.975, 2) * np.sqrt(7 / 3), 3)),
        (4, INF, INF, INF, INF, 3),
    ]


@pytest.mark.parametrize("successes", [0, 7, 20])
def test_a_shares_interval_is_clopper_and_pearsons_at_the_ends_and_wider_between(successes):
    converged = (np.arange(20) < successes)[None]
    result = given(
        converged=converged, converged_step=np.where(converged, 5, NULL), curves={"converged": converged[None]}
    )
    expected = stats.binomtest(successes, 20).proportion_ci()
    shares = (
        result.curves,
        result.summary().filter(metric="converged"),
        result.convergence(),
        result.best("converged"),
    )
    for table in shares:
        low, high = table["low", "high"].row(0)
        if successes == 7:
            assert 0 < low < expected.low and expected.high < high < 1
        else:
            assert (low, high) == pytest.approx(tuple(expected), abs=1e-12)


def test_trials_that_never_converge_are_later_than_the_horizon():
    times = np.tile(np.arange(1.0, 101), (4, 1))
    times[1, 55:] = times[2, 40:] = times[3] = NULL
    converged = np.isfinite(times) * 1.0
    converged[3] = NULL  # an agent with no value estimates
    result = given(converged=converged, converged_step=times)
    # Of 100 values, the 40th and the 61st bracket the median with probability 0.965.
    assert result.convergence()["share", "n", "median", "median_low", "median_high"].rows() == [
        (1, 100, 50.5, 40, 61),
        (0.55, 100, 50.5, 40, INF),
        (0.4, 100, INF, 40, INF),
    ]
    summary = result.summary().filter(metric="converged_step")
    assert summary["mean", "median", "n"].rows() == [
        (50.5, 50.5, 100),
        (INF, 50.5, 100),
        (INF, INF, 100),
        (None, None, 0),
    ]


@pytest.mark.parametrize(("time", "status"), [(1, "unfinished"), (NULL, "ok")])
def test_a_trial_that_stopped_early_or_met_the_criterion_only_at_the_end_has_not_converged(time, status):
    result = given(converged=[[1, 1]], converged_step=[[1, time]], status=[["ok", status]])
    assert result.convergence()["share", "median", "median_low", "median_high"].row(0) == (0.5, INF, 0, INF)


@settings(max_examples=15, derandomize=True, deadline=None)
@for_all(
    strategies.lists(strategies.integers(0, 2), min_size=5, max_size=5),
    strategies.integers(1, 11),
    strategies.randoms(),
)
def test_any_chunking_gives_the_same_tables(owners, cut, random):
    values = 1e6 + noise(5, 3, 12)
    values[0, 0, :7], values[1, 1, 3] = NULL, INF
    chunks = [
        outcome(chosen, span.start, {"reward": values[chosen, :, span]}, reward=values[chosen, -1, span])
        for chosen in (np.flatnonzero(np.equal(owners, owner)) for owner in set(owners))
        for span in ([slice(0, cut), slice(cut, 12)] if random.random() < 0.5 else [slice(0, 12)])
    ]
    random.shuffle(chunks)
    whole = given(reward=values[:, -1], curves={"reward": values})
    pieces = Result(whole.study, MemoryRecords(chunks))
    assert_frame_equal(pieces.trials, whole.trials, check_exact=True)
    assert_frame_equal(pieces.curves, whole.curves, rel_tol=1e-8)
    assert not has_nan(pieces.curves)
    assert_frame_equal(pieces.records.moments([1, 4]), whole.records.moments().filter(pl.col("setting").is_in([1, 4])))
    assert_frame_equal(pieces.records.trials([1, 4], ["reward"]), pl.DataFrame({"reward": values[[1, 4], -1].ravel()}))


def test_statistics_read_in_batches_and_agree_with_one_read(monkeypatch):
    regret = noise(9, 10)
    curves = {"regret": noise(9, 2, 10), "episode_return": np.where(noise(9, 2, 10) > 1.5, NULL, 1)}
    whole, batched = given(regret=regret, curves=curves), given(regret=regret, curves=curves)
    expected = whole.summary(), whole.best(), whole.compare(4), whole.curves
    for module in (tables, batches):
        monkeypatch.setattr(module, "BATCH_ROWS", 25)
    read, sizes = batched.records.trials, []
    batched.records.trials = lambda *arguments: sizes.append(len(frame := read(*arguments))) or frame
    for table, other in zip(
        (batched.summary(), batched.best(), batched.compare(4), batched.curves), expected, strict=True
    ):
        assert_frame_equal(table, other)
    assert max(sizes) == 20


def test_a_run_with_no_trials_says_so():
    result = Result(design(2, 5), MemoryRecords([]))
    assert result.trials.is_empty() and result.curves.is_empty() and result._repr_html_() is None
    with pytest.raises(StudyError, match="no finished trials"):
        result.summary()


@pytest.mark.parametrize("trials", [2, 10, 30, 100, 2000])
def test_a_shares_interval_covers_every_true_share(trials):
    counts, truths = np.arange(trials + 1), np.geomspace(1e-5, 0.5, 2000)[:, None]
    low, high = share_interval(counts / trials, np.array([trials]))
    assert (stats.binom.pmf(counts, trials, truths) * ((low <= truths) & (truths <= high))).sum(axis=1).min() > 0.945


def test_each_checkpoint_allows_for_the_worst_trial_so_far():
    study = design(2, 50, env={"kind": "bandit", "means": [[0, 1], [0, 3]]}, steps=3, checkpoints="all")
    curves = given(study, regret=np.zeros((4, 50)), curves={"regret": np.zeros((4, 3, 50))}).curves
    np.testing.assert_allclose(curves["high"], np.outer([1, 1, 3, 3], [1, 2, 3]).ravel() * (1 - 0.025 ** (1 / 50)))
