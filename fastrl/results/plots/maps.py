"""What a setting learned, drawn on its grid."""

from functools import partial

import numpy as np
import polars as pl
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from fastrl.envs.mdps.grids import ACTIONS, STEPS, cells_of
from fastrl.errors import StudyError
from fastrl.execution.observing import inspect
from fastrl.results.phrases import count
from fastrl.results.plots import canvas
from fastrl.results.plots.names import config_name
from fastrl.solver.mdp import Mdp, Solution
from fastrl.stats.analysis import Analysis
from fastrl.study.keys import TRIALS

# Sized in cells.
_arrows = partial(Axes.quiver, angles="xy", scale_units="xy", scale=1, units="xy", width=0.06)
_arrows = partial(_arrows, headwidth=3.5, headlength=3, headaxislength=2.8, minshaft=1.7)


def is_grid(result: Analysis, setting: int) -> bool:
    model = result.study.settings[setting].problem.env.model
    return isinstance(model, Mdp) and model.grid is not None


def grid(self: canvas.Plotter, setting: int | None = None, trials: int = 32, ax: Axes | None = None) -> Figure:
    """A setting's learned values and greedy actions, by default the best one's, found by rerunning its first trials.

    An arrow's length is the share of trials that choose it. It is white if optimal, and black if not.
    """
    result = self.result
    if setting is None:
        leaders = result.leaders(None)["setting"]
        setting = next((leader for leader in leaders if is_grid(result, leader)), leaders[0])
    env = result.study.setting(setting).problem.env
    if not isinstance(env.model, Mdp) or env.model.grid is None:
        raise StudyError(f"setting {setting} is on {env.name}, which has no map to draw.")
    trials = min(TRIALS.validate(trials), result.study.trials)
    learned = inspect(result.study, setting, range(trials))
    if learned["q"].null_count() == len(learned):
        raise StudyError(f"setting {setting} has no value estimates to draw.")
    ax = ax or canvas.new_axes()[0]
    _draw(ax, env.model.grid, env.solution, learned)
    ax.set_title(canvas.wrapped(config_name(result, setting, result.study.table["setting"]), 48), fontsize="medium")
    return canvas.finish(ax, f"mean of {count(trials, 'trial')}", "")


def _draw(ax: Axes, rows: tuple[str, ...], solution: Solution, learned: pl.DataFrame) -> None:
    cells = cells_of(rows).reshape(len(rows), -1)
    cell_points = 250 / max(cells.shape[1], cells.shape[0] * 1.2)
    learned = learned.filter(solution.reachable[learned["state"]])
    in_trial = ("trial", "state")
    states = learned.group_by(in_trial).agg(pl.col("q").max()).group_by("state").agg(pl.col("q").mean())
    values = np.full(cells.shape, np.nan)
    values.flat[states["state"].to_numpy()] = canvas.finite(states["q"])
    # Without viridis's darkest and brightest, both colours of arrow show on every cell.
    image = ax.imshow(values, cmap=ListedColormap(colormaps["viridis"](np.linspace(0.25, 0.9, 256))))
    ax.imshow(np.where(cells == "#", 1, np.nan), cmap=ListedColormap(["0.3"]))
    ax.figure.colorbar(image, ax=ax, label="learned value, max Q", shrink=min(1, 0.2 + len(rows) / len(rows[0])))

    chosen = learned.with_columns(share=pl.col("greedy") / pl.col("greedy").sum().over(in_trial))
    arrows = chosen.group_by("state", "action").agg(pl.col("share").fill_nan(0).mean()).filter(pl.col("share") > 0.05)
    state, action = arrows["state"].to_numpy(), np.array([ACTIONS.index(name) for name in arrows["action"]], int)
    steps = STEPS[action] * (0.1 + 0.37 * arrows["share"].to_numpy())[:, None]
    for optimal, colour, label in ((True, "white", "optimal action"), (False, "black", "other action")):
        kind = (solution.gap[state, action] == 0) == optimal
        row, column = np.divmod(state[kind], cells.shape[1])
        _arrows(
            ax,
            column,
            row,
            steps[kind, 1],
            steps[kind, 0],
            color=colour,
            rasterized=len(row) > canvas.MOST_VECTOR_SHAPES // 8,
        )
        ax.plot([], [], ">", color=colour, markeredgecolor="black", label=label)

    if cell_points >= 8:
        for row, column in np.argwhere(~np.isin(cells, (".", "#"))):
            shift = 0.32 * np.isfinite(values[row, column])  # into the corner, where there are arrows
            size = min(14, cell_points * (0.3 if shift else 0.55))
            ax.text(column - shift, row - shift, rows[row][column], ha="center", va="center", size=size, weight="bold")
    ax.set(xticks=[], yticks=[], facecolor="0.92")
