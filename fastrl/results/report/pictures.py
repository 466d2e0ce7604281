"""Which pictures suit a study, drawn as inline SVG."""

import io
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from markupsafe import Markup
lazy from matplotlib import rc_context
lazy from matplotlib.figure import Figure

from fastrl.errors import StudyError
from fastrl.results.suite import standing_if_any
from fastrl.solver.mdp import Mdp
from fastrl.stats.analysis import Analysis
lazy from fastrl.results.plots import Plots
lazy from fastrl.results.plots.canvas import SIZE, spread
lazy from fastrl.results.plots.maps import is_grid
lazy from fastrl.results.plots.trials import curve_of

MOST_PICTURED_PROBLEMS = 3
MOST_PICTURED_AGENTS = 2
MOST_OWN_CURVES = 4
MOST_REPLAYED_STEPS = 20_000_000  # for the picture of a grid

# It takes `ax`. In a NamedTuple's own annotation, `Figure` would import matplotlib at once.
type Drawing = Callable[..., Figure]


class Picture(NamedTuple):
    caption: str
    draw: Drawing


def galleries(result: Analysis, metric: str | None) -> Iterator[tuple[str, list[tuple[str, Markup]]]]:
    """Headings, each with its captions and pictures: the problems side by side, then a few one at a time."""
    leaders = result.leaders(metric)["setting"]
    several = len(result.study.problems) > 1
    if several:
        yield "", _drawn(_overview(result, metric))
    for leader in leaders[spread(len(leaders), MOST_PICTURED_PROBLEMS)]:
        yield (
            f"On {result.grid.problem_name(leader)}" * several,
            _drawn(_pictures(result, leader, result.metric(metric, leader))),
        )


def _overview(result: Analysis, metric: str | None) -> Iterator[Picture]:
    """The pictures that may set the problems side by side."""
    plot = Plots(result)
    if standing := standing_if_any(result, metric):
        yield Picture("The best configs over the suite, with 95% intervals.", partial(plot.overall, metric))
        yield Picture("How a config’s scores spread over all problems and trials.", partial(plot.profiles, metric))
        labels = result.study.table["agent"][standing.suite.configs[standing.order]].unique(maintain_order=True)
        for label in labels.head(MOST_PICTURED_AGENTS):
            draw = partial(plot.heatmap, metric=metric, where={"agent": label}, overall=True)
            yield Picture(f"The score of {label} over the suite.", draw)
        if 1 < len(result.study.agents) < len(result.study.agent_points):
            yield Picture("What tuning for each problem gains, with 95% intervals.", partial(plot.sensitivity, metric))
    if len(result.study.envs) > 1 and len(result.study.problems) > len(result.study.envs) * MOST_PICTURED_PROBLEMS:
        return  # such problems lie along no one axis
    for name in result.grid.swept[:4]:
        draw = partial(plot.optimum, name, metric=metric)
        yield Picture(f"How the best {name} moves with the problem.", draw)
    for name in result.study.problem_columns:
        if name in result.varying:
            yield Picture(
                f"{_statistic(result, result.metric(metric))} against {name}, with 95% bands.",
                partial(plot.parameter, name, metric),
            )


def _pictures(result: Analysis, leader: int, metric: str) -> Iterator[Picture]:
    """The pictures that may suit the leader's problem."""
    plot, study, problem = Plots(result), result.study, result.study.settings[leader].problem
    where = np.flatnonzero(result.grid.problems == problem.number)
    alike = (study.table["agent"][where] == study.table["agent"][leader]).to_numpy()
    labels = study.table["agent"][where]
    largest = (labels == labels.filter(labels.is_in(labels.mode().implode()))[0]).to_numpy()
    for agent in (alike, largest) if (alike != largest).any() else (alike,):
        caption = f"{_statistic(result, metric)} over the grid{f' of {labels.filter(agent)[0]}' * (not agent.all())}."
        yield Picture(caption, partial(plot.heatmap, metric=metric, where=where[agent]))
    for name in result.grid.swept[:2] if alike.all() else [None]:
        draw = partial(plot.parameter, name, metric, where)
        yield Picture(f"{_statistic(result, metric)} against {name or 'each agent’s parameter'}, with 95% bands.", draw)
    own = [each.name for each in study.measures.own[:MOST_OWN_CURVES]]
    for curve in dict.fromkeys(
        [
            curve_of(result, metric, leader),
            "recent_episode_return" if study.unit == "episode" else "recent_optimal",
            *own,
        ]
    ):
        span = "since the previous checkpoint" if curve.startswith("recent_") else "as learning goes on"
        yield Picture(
            f"The mean of “{curve.removeprefix('recent_')}” {span}, with 95% bands.",
            partial(plot.curves, curve, where=where, rank_by=metric),
        )
    yield Picture(
        f"How {result.of_trial(metric)} varies from trial to trial.", partial(plot.distribution, metric, where)
    )
    if isinstance(problem.env.model, Mdp) and result.hollow_return(problem) is None:
        yield Picture(
            "Trials that have converged for good, with 95% bands.",
            partial(plot.convergence, where=where, rank_by=metric),
        )
    steps = problem.likely_steps
    if is_grid(result, leader) and steps <= MOST_REPLAYED_STEPS:
        draw = partial(plot.grid, leader, min(32, MOST_REPLAYED_STEPS // steps))
        yield Picture("What was learned. An arrow’s length is the share of trials that choose it.", draw)


def _statistic(result: Analysis, metric: str) -> str:
    return f"The {metric}" if result.quantile(metric) else f"Mean {metric}"


def _drawn(pictures: Iterable[Picture]) -> list[tuple[str, Markup]]:
    return [(picture.caption, svg) for picture in pictures if (svg := _svg(picture))]


def _svg(picture: Picture) -> Markup | None:
    """The picture as inline SVG, whose text stays text; None if this study has nothing to show in it."""
    style = rc_context(
        {"svg.fonttype": "none", "svg.hashsalt": "fastrl", "svg.image_inline": True, "text.usetex": False}
    )
    with style, warnings.catch_warnings(), io.StringIO() as text:
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # the browser's fonts draw them
        figure = Figure(SIZE, layout="constrained")
        try:
            picture.draw(ax=figure.add_subplot())
        except StudyError:
            return None
        figure.savefig(text, format="svg", dpi=150, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
        return Markup(text.getvalue()[text.getvalue().index("<svg") :])
