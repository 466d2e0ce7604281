import io
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot

from fastrl import Study, StudyError, solve
from tests.results.given import design, given, noise

matplotlib.use("agg")
EPSILONS, ALPHAS = np.linspace(0, 0.3, 20), np.geomspace(0.01, 1, 20)
GRID = {"kind": "epsilon_greedy", "epsilon": EPSILONS, "alpha": ALPHAS}
BOWL = 10.0 + (np.arange(20)[:, None] - 5) ** 2 + (np.arange(20) - 12) ** 2


@pytest.fixture(scope="module")
def sweep():
    regret = BOWL.reshape(-1, 1) + 0.1 * noise(400, 300)
    regret[5 * 20 + 13] = regret[5 * 20 + 12]
    curves = {"regret": regret[:, None] * np.linspace(0.1, 1, 10)[:, None]}
    return given(design(1, 300, agent=GRID, steps=10), regret=regret, curves=curves)


@pytest.fixture(scope="module")
def drifting():
    """The best α moves up by two places of the grid from each problem to the next."""
    env, agent = {"kind": "bandit", "drift": [0, 0.01, 0.1]}, {"kind": "epsilon_greedy", "alpha": ALPHAS}
    means = (np.arange(20) - np.array([[4], [6], [8]])) ** 2
    return given(design(1, 30, env=env, agent=agent), regret=means.reshape(-1, 1) + 0.1 * noise(60, 30))


def lines(figure):
    return {line.get_label(): line for line in figure.axes[0].lines}


def test_the_heatmap_shows_the_means_and_marks_the_best_and_its_ties(sweep):
    figure = sweep.plot.heatmap()
    ax = figure.axes[0]
    assert (ax.get_xlabel(), ax.get_xscale(), ax.get_ylabel(), ax.get_yscale()) == ("α", "log", "ε", "linear")
    np.testing.assert_allclose(ax.collections[0].get_array(), BOWL, atol=1.1)
    np.testing.assert_allclose(lines(figure)["best"].get_xydata(), [[ALPHAS[12], EPSILONS[5]]])
    np.testing.assert_allclose(lines(figure)["tied with best"].get_xydata(), [[ALPHAS[13], EPSILONS[5]]])


def test_of_400_curves_only_a_few_are_named(sweep):
    figure = sweep.plot.curves()
    names = [text.get_text() for text in figure.axes[0].get_legend().get_texts()]
    assert names[0] == "#1 by regret: ε = 0.0789, α = 0.183" and len(names) <= 8
    np.testing.assert_allclose(lines(figure)[names[0]].get_ydata(), sweep.curves.filter(setting=112)["mean"])


def test_a_parameter_study_follows_the_best_of_the_other_parameters(sweep):
    (line,) = lines(sweep.plot.parameter("epsilon")).values()
    np.testing.assert_allclose(line.get_xydata(), np.c_[EPSILONS, BOWL.min(axis=1)], atol=0.1)
    (line,) = lines(sweep.plot.parameter(where={"epsilon": 0})).values()
    np.testing.assert_allclose(line.get_xydata(), np.c_[ALPHAS, BOWL[0]], atol=0.1)


def test_the_optimum_is_drawn_against_the_problem(drifting):
    figure = drifting.plot.optimum("alpha", "env_drift")
    np.testing.assert_allclose(figure.axes[0].lines[0].get_xydata(), np.c_[[0, 0.01, 0.1], ALPHAS[[4, 6, 8]]])
    assert (figure.axes[0].get_xscale(), figure.axes[0].get_yscale()) == ("symlog", "log")


def test_trials_that_fail_or_never_converge_stay_in_the_denominator():
    times, status = [[10, 30, np.nan, np.nan]], [["ok", "ok", "ok", "diverged"]]
    result = given(regret=[[3, 1, 2, 0]], converged=np.isfinite(times), converged_step=times, status=status)
    assert result.plot.distribution().axes[0].lines[0].get_xydata().tolist() == [[1, 0], [1, 0.25], [2, 0.5], [3, 0.75]]
    shares = result.plot.convergence().axes[0].lines[0].get_ydata()
    assert shares[[8, 9, 29, 99]].tolist() == [0, 0.25, 0.5, 0.5]


def test_each_problem_gets_a_panel_and_one_ax_takes_one(drifting):
    assert [ax.get_title() for ax in drifting.plot.parameter().axes] == [f"drift = {drift}" for drift in (0, 0.01, 0.1)]
    figure, ax = pyplot.subplots()
    with pytest.raises(StudyError, match="Fix env_drift with `where`"):
        drifting.plot.curves(ax=ax)
    assert drifting.plot.curves(where={"env_drift": 0.1}, ax=ax) is figure


@pytest.mark.parametrize("label", ['<b>$x_1$ & "y"', r"$\nonsense$", "_private", r"\$5"])
def test_labels_are_drawn_as_typed(label):
    result = given(design(1, 3, agent={"kind": "epsilon_greedy", "label": label}), regret=noise(1, 3))
    with matplotlib.rc_context({"svg.fonttype": "none"}), io.StringIO() as svg:
        result.plot.curves().savefig(svg, format="svg")
        assert label in ElementTree.fromstring(svg.getvalue()).itertext()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda plot: plot.curves("final_reward"), "curves have no 'final_reward'"),
        (lambda plot: plot.heatmap(x="agent"), "not a number"),
        (lambda plot: plot.heatmap(where={"epsilon": 0}), "needs 2 swept"),
        (lambda plot: plot.parameter("gamma"), "no column 'gamma'"),
        (lambda plot: plot.distribution(where=[400]), "from 0 to 399"),
        (lambda plot: plot.optimum(against="env_df"), "no setting here has both"),
        (lambda plot: plot.grid(), "no map"),
    ],
)
def test_a_plot_that_cannot_be_drawn_says_why_and_leaves_no_figure(sweep, call, message):
    with pytest.raises(StudyError, match=message):
        call(sweep.plot)
    assert not pyplot.get_fignums()


def test_the_grid_shows_learned_values_and_the_way_to_the_goal():
    env = {"kind": "gridworld", "map": "S.#\n#..\n##G", "slip": 0}
    result = Study(env=env, agent={"kind": "q_learning", "epsilon": 1, "alpha": 1}, steps=2000, trials=4).run()
    ax = result.plot.grid().axes[0]
    free = [0, 1, 4, 5]
    np.testing.assert_allclose(ax.images[0].get_array().ravel()[free], solve(env).v[free])
    optimal, other = ax.collections
    arrows = {
        (x, y, np.sign(u), np.sign(v)) for x, y, u, v in zip(optimal.X, optimal.Y, optimal.U, optimal.V, strict=True)
    }
    assert arrows == {(0, 0, 1, 0), (1, 0, 0, 1), (1, 1, 1, 0), (2, 1, 0, 1)} and other.N == 0


@pytest.fixture(scope="module")
def formula_wins():
    agent = {"kind": "epsilon_greedy", "epsilon": [0.1, 0.2], "alpha": [0.01, 0.1, 1, "1/n"]}
    return given(
        design(1, 30, agent=agent), regret=np.array([[5], [4], [6], [1], [7], [8], [9], [3]]) + 0.1 * noise(8, 30)
    )


def label_at(axis, place):
    return next(tick.get_text() for tick in axis.get_ticklabels() if place in tick.get_position())


def test_a_winning_formula_has_a_place_in_every_plot(formula_wins):
    figure = formula_wins.plot.heatmap()
    ((x, y),) = lines(figure)["best"].get_xydata()
    assert (label_at(figure.axes[0].xaxis, x), y) == ("1/n", 0.1)
    np.testing.assert_allclose(figure.axes[0].collections[0].get_array(), [[5, 4, 6, 1], [7, 8, 9, 3]], atol=0.1)

    (ax,) = formula_wins.plot.parameter("alpha").axes
    x, y = min((point for line in ax.lines for point in line.get_xydata()), key=lambda point: point[1])
    assert (label_at(ax.xaxis, x), round(y)) == ("1/n", 1)

    (ax,) = formula_wins.plot.optimum("alpha", "epsilon").axes
    assert [label_at(ax.yaxis, y) for y in ax.lines[0].get_ydata()] == ["1/n", "1/n"]
    (ax,) = formula_wins.plot.optimum("epsilon", "alpha").axes
    assert [label_at(ax.xaxis, x) for x in ax.lines[0].get_xdata()] == ["0.01", "0.1", "1", "1/n"]


def test_the_default_heatmap_is_of_the_main_sweep_and_names_a_winner_from_elsewhere():
    side = {
        "kind": "epsilon_greedy",
        "label": "side",
        "epsilon": "k / t",
        "alpha": "n^-w",
        "vars": {"k": [1, 2], "w": [0.5, 1]},
    }
    result = given(design(1, 5, agent=[side, GRID]), regret=np.arange(404)[:, None] + 0.1 * noise(404, 5))
    ax = result.plot.heatmap().axes[0]
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.collections[0].get_array().shape) == ("α", "ε", (20, 20))
    assert "not shown, and best: side (k = 1, w = 0.5)" in lines(ax.figure)


def test_shares_that_are_all_zero_lie_along_the_bottom():
    never = np.zeros((1, 500))
    result = given(regret=never, converged=never, converged_step=never + np.nan, curves={"converged": never[None]})
    for figure in (result.plot.convergence(), result.plot.curves("converged")):
        assert figure.axes[0].get_ylim() == (-0.02, 1.02)


def test_standard_errors_are_drawn_on_request_and_labelled(sweep):
    where = {"epsilon": 0, "alpha": 1}
    row = sweep.curves.filter(setting=19).row(-1, named=True)
    for figure in (
        sweep.plot.curves(where=where, band="standard_error"),
        sweep.plot.parameter("alpha", None, {"epsilon": 0}, band="standard_error"),
    ):
        x, y = figure.axes[0].collections[0].get_paths()[0].vertices.T
        assert np.ptp(y[x == x.max()]) == pytest.approx(2 * row["sd"] / np.sqrt(300))
        assert figure.axes[0].get_ylabel() == "regret (bands: ± 1 standard error)"
    with pytest.raises(StudyError, match="band must be"):
        sweep.plot.curves(band="se")
