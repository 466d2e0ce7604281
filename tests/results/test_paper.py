"""Figures and tables that go into a paper."""

import io
import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given as for_any
from hypothesis import settings
from hypothesis import strategies as st
from matplotlib import pyplot
from numpy.testing import assert_allclose

from fastrl import Study, StudyError, agents, envs
from fastrl.results import finding, latex
from fastrl.results.typesetting import escaped
from tests.results.given import design, given, noise
from tests.results.test_suites import bandits, suite

RANGES = {"kind": "epsilon_greedy", "epsilon": {"uniform": [0, 0.5]}, "alpha": {"loguniform": [0.01, 1]}}


@pytest.fixture(autouse=True)
def no_window():
    pyplot.switch_backend("agg")


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def bowl(study, centre=0.2):
    table = study.table
    means = (10 * (table["epsilon"] - centre)) ** 2 + (table["alpha"].log10() + 1) ** 2
    return given(study, regret=means.to_numpy()[:, None] + noise(len(table), study.trials) / 100)


@pytest.mark.parametrize("as_list", [False, True])
def test_sampled_agents_have_an_optimum_and_are_drawn_as_dots(as_list):
    study = design(0, 50, agent=RANGES | {"samples": 64})
    result = bowl(study.replace(agent=list(study.agent_points)) if as_list else study)
    best = result.best()
    assert result.optimum("epsilon")["value", "on_edge"].row(0) == (best["epsilon"][0], False)
    assert best["epsilon"][0] == pytest.approx(0.2, abs=0.05)
    assert 8 <= best["on_edge"].sum() <= 16
    ax = result.plot.heatmap().axes[0]
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "linear")
    assert_allclose(ax.collections[0].get_offsets()[::-1], best["alpha", "epsilon"])
    assert_allclose(ax.collections[0].get_array()[::-1], best["mean"])
    (dots,) = result.plot.parameter("epsilon").axes[0].lines
    assert dots.get_linestyle() == "None" and len(dots.get_xdata()) == 64


def test_a_winner_at_the_end_of_a_sampled_range_is_doubted_only_if_the_range_could_go_on():
    study = design(0, 50, agent=RANGES | {"samples": 64, "alpha": 0.1})
    assert "its epsilon is among the largest tried" in finding(bowl(study, centre=0.8))
    assert "edge" not in finding(bowl(study, centre=-0.3))


def test_zipped_lists_are_one_series():
    agent = {"kind": "epsilon_greedy", "epsilon": [0.1, 0.2, 0.3], "alpha": [1, 0.1, 0.01], "zip": ["epsilon", "alpha"]}
    result = bowl(design(0, 50, agent=agent))
    assert result.optimum("alpha")["value"].to_list() == [0.1]
    assert len(result.plot.parameter("alpha").axes[0].lines) == 1
    assert len(result.plot.heatmap().axes[0].collections[0].get_offsets()) == 3


def test_a_scatter_sets_two_metrics_against_each_other():
    regret, error = noise(2, 5, 20) + 5
    result = given(regret=regret, q_error=error)
    ax = result.plot.scatter("regret", pl.col("q_error") * 2).axes[0]
    assert_allclose(
        sorted(ax.collections[0].get_offsets().tolist()), sorted(zip(regret.mean(1), 2 * error.mean(1), strict=True))
    )
    assert result.plot.scatter("epsilon", "q_error").axes[0].get_ylabel() == "Q error"


@pytest.fixture(scope="module")
def graded():
    agent = {"kind": "epsilon_greedy", "epsilon": [0.1, 0.2, 0.3], "alpha": [0.1, 0.5]}
    return suite(noise(3, 6, 200) + np.arange(6)[:, None], design(6, 200, env=bandits(3), agent=agent))


def test_the_suites_plots_show_its_tables(graded):
    table = graded.overall()
    ax = graded.plot.overall().axes[0]
    assert ax.get_yticklabels()[0].get_text() == "1. ε = 0.1, α = 0.1"
    assert_allclose(np.concatenate([line.get_xdata() for line in ax.lines[1:]]), table["score"])
    ax = graded.plot.heatmap(overall=True).axes[0]
    assert not ax.get_title()
    assert_allclose(ax.collections[0].get_array().ravel(), table.sort("config")["score"])
    line = graded.plot.profiles(where={"epsilon": 0.1}).axes[0].lines[0]
    assert line.get_label() == "α = 0.1"
    assert np.trapezoid(line.get_ydata(), line.get_xdata()) == pytest.approx(table["score"][0], abs=0.005)
    point = graded.plot.sensitivity().axes[0].lines[0]
    assert_allclose(point.get_xydata(), graded.sensitivity()["sensitivity", "per_problem"])
    with pytest.raises(StudyError, match="choose only among configs"):
        graded.plot.overall(where={"env_sd": 1})
    with pytest.raises(StudyError, match="'env_sd' cannot be an axis"):
        graded.plot.parameter("env_sd", overall=True)
    assert graded.plot.heatmap(overall="range").axes[0].collections[0].get_array().max() == pytest.approx(1)


def test_titles_name_only_what_varies_and_wrap():
    long = "alpha team's " * 8
    result = suite(noise(4, 2, 5), design(2, 5, env=[bandits(2), bandits(2, label=long, drift=0.1)]))
    titles = [ax.get_title() for ax in result.plot.distribution().axes]
    assert titles[:2] == ["bandit (sd = 1)", "bandit (sd = 2)"]
    assert titles[2].startswith("alpha team's") and "drift" not in titles[2]
    assert max(map(len, titles[2].splitlines())) <= 48
    assert [ax.get_title() for ax in result.plot.distribution(where={"env": "bandit"}).axes] == ["sd = 1", "sd = 2"]


def test_a_pdf_is_all_vectors_with_truetype_fonts(graded):
    for figure in (graded.plot.heatmap(overall=True), graded.plot.scatter(overall=True)):
        figure.savefig(file := io.BytesIO(), format="pdf")
        assert b"/Subtype /Image" not in file.getvalue() and b"/Type3" not in file.getvalue()
        assert b"/CIDFontType2" in file.getvalue()


def test_bands_of_quantiles_and_single_trials_are_those_of_the_kept_curves():
    study = Study(env=envs.Bandit(), agent=agents.EpsilonGreedy(), steps=50, checkpoints=5, trials=64, keep_curves=20)
    result = study.run()
    kept = result.trial_curves.filter(metric="regret")["value"].to_numpy().reshape(20, 5)
    ax = result.plot.curves(band=(0.1, 0.9), trials=3).axes[0]
    band, singles = ax.collections
    assert_allclose(ax.lines[0].get_ydata(), np.median(kept, axis=0))
    assert_allclose(np.unique(band.get_paths()[0].vertices[:, 1]), np.unique(np.quantile(kept, [0.1, 0.9], axis=0)))
    assert_allclose([path[:, 1] for path in singles.get_segments()], kept[:3])
    assert "median of 20 trials" in ax.get_ylabel()
    for keys, message in (({"trials": 21}, "from 0 to 20"), ({"band": (0.6, 0.9)}, "around 0.5")):
        with pytest.raises(StudyError, match=message):
            result.plot.curves(**keys)
    with pytest.raises(StudyError, match="keep_curves"):
        given(regret=noise(2, 5)).plot.curves(band=(0.1, 0.9))


def test_a_table_has_what_varies_and_its_ties_in_bold():
    table = pl.DataFrame(
        {
            "config": [2, 0, 1],
            "agent": "ucb",
            "epsilon": [0.1, None, 1e-7],
            "epsilon_formula": [None, "1/n^omega", None],
        }
        | {"alpha": 0.5, "score": [0.71234, 0.7, -np.inf], "low": [0.69, 0.68, -np.inf], "high": [0.73, 0.72, -np.inf]}
        | {"tied_with_best": [True, True, False]}
    )
    assert latex(table).splitlines()[1:] == [
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"$\varepsilon$ & score \\",
        r"\midrule",
        r"0.1 & \textbf{0.712} [0.690, 0.730] \\",
        r"1/n\textasciicircum{}$\omega$ & \textbf{0.700} [0.680, 0.720] \\",
        r"1$\times 10^{-7}$ & $-$$\infty$ \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


def test_every_ranking_makes_a_table_with_a_line_for_each_row(graded):
    tables = [graded.best(), graded.best("median(regret)"), graded.overall(), graded.costs(), graded.sensitivity()]
    for table in (*tables, graded.optimum("alpha"), graded.compare({"config": 0}), graded.summary(), graded.best()[0]):
        rows = [line for line in latex(table).splitlines() if line.endswith(r"\\")]
        assert len(rows) == len(table) + 1 and len({row.count(" & ") for row in rows}) == 1
        assert "[" in rows[1]
    with pytest.raises(StudyError, match="takes a table with rows"):
        latex(graded)


@settings(max_examples=200, derandomize=True)
@for_any(st.text(st.sampled_from('\\{}$&#^_~%[]*\n<>|`"-αa '), max_size=12))
def test_users_text_holds_no_command_of_its_own(text):
    ours = r"\\(text(backslash|asciicircum|asciitilde|less|greater|bar)|`)\{\}|\\[&%$#_{}]|\{[\[*]?\}|\$\\alpha\$"
    assert not set(re.sub(ours + r"|\\texttt\{\\char34\}", "", escaped(text))) & set('\\{}$&#^_~%[*\n<>|`"')


def test_a_table_loses_neither_small_scales_nor_a_parameter_that_only_one_namesake_has():
    table = pl.DataFrame(
        {"agent": "q", "epsilon": [0.1, None, None], "temperature": [None, 2.0, 2.0]}
        | {"mean": [0.00123, 1234.0, 2345.0], "low": [0.001, 1200, 2300], "high": [0.002, 1300, 2400]}
    )
    assert latex(table).splitlines()[3:7:2] == [
        r"$\varepsilon$ & temperature & mean \\",
        r"0.1 &  & 0.00123 [0.00100, 0.00200] \\",
    ]
