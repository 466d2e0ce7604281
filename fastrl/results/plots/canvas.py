"""What all plots share: panels, colours, scales and legends."""

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import TypedDict

import numpy as np
import polars as pl
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy
from numpy.typing import ArrayLike
lazy from matplotlib import pyplot

from fastrl.arrays import Floats
from fastrl.errors import StudyError
from fastrl.metrics.base import Better
from fastrl.results.plots.names import config_name, telling_apart
from fastrl.schema import brief
from fastrl.stats.analysis import OVERALL, Analysis
from fastrl.stats.grid import Selection
from fastrl.stats.objectives import MetricLike

SIZE = (5.8, 4.5)  # of a panel, in inches
MOST_PANELS = 9
MOST_VECTOR_SHAPES = 20_000  # more cells or line segments than this are drawn as an image, to keep a file small


class Faint(TypedDict):
    color: str
    linewidth: float
    zorder: float


# Okabe and Ito's palette without its yellow, which is faint on white. Dashes repeat what the colours say.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#882255")
DASHES = ("-", "--", "-.", ":", (0, (6, 1.5)), (0, (3, 1, 1, 1, 1, 1)), (0, (2, 2)), (0, (8, 2, 1, 2)))
MOST_LINES = len(COLOURS)
BANDS = {"interval": "", "standard_error": " (bands: ± 1 standard error)"}  # what each adds to the axis label
FAINT: Faint = {"color": "0.82", "linewidth": 0.5, "zorder": 0.8}


class PaperFigure(Figure):
    """Saves its text in TrueType fonts, since many journals refuse matplotlib's usual Type 3."""

    savefig = rc_context({"pdf.fonttype": 42, "ps.fonttype": 42})(Figure.savefig)


class Plotter:
    def __init__(self, result: Analysis) -> None:
        self.result = result


def literal(text: str) -> str:
    """Text that matplotlib will not take for mathematics."""
    return text.replace("$", r"\$")


def wrapped(text: str, width: int = 60, lines: int = 4) -> str:
    return literal(
        textwrap.fill(text, width, max_lines=lines, placeholder="…").replace("\xa0", " ")
    )  # which has kept a name with its value


def plain_number(value: float, _position: object = None) -> str:
    for size, letter in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if max(size, 1e4) <= abs(value) < 1e12:
            return f"{value / size:.4g}{letter}"
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e4 else f"{value:.3g}"


def spread(size: int, most: int) -> list[int]:
    """At most this many positions, evenly spaced from the first to the last."""
    return np.linspace(0, size - 1, min(size, most)).round().astype(int).tolist()


def standings(
    result: Analysis, metric: MetricLike, where: Selection | None, rank_by: MetricLike = None, scale: str | None = None
) -> pl.DataFrame:
    """The rows of `best` that `where` picks and that have a value of `metric`, with who `leads`.

    With a `scale`, they are the rows of `overall`, each as its config's setting on the first problem.
    """
    if scale:
        rows = result.overall_ranking(result.standing(metric, scale)).with_columns(failed=0)  # those are in the score
    else:
        rows = result.ranking(metric if rank_by is None else rank_by)
    rows = rows.with_columns(leads=pl.col("group").is_first_distinct())
    if not scale:
        rows = rows.filter(pl.col("setting").is_in(result.ranking(metric).drop_nulls("mean")["setting"].implode()))
    if where is not None:
        picked = result.grid.pick(where, "where")
        if (
            scale
            and isinstance(where, Mapping)
            and not set(where).isdisjoint(["problem", *result.study.problem_columns])
        ):
            raise StudyError("where: a score over the suite is of all its problems, so choose only among configs.")
        rows = rows.filter(pl.col("setting").is_in((picked % result.study.shape[2] if scale else picked).tolist()))
    if rows.is_empty():
        raise StudyError(f"where: none of these settings has a value of {result.metric(metric)!r}.")
    return result.grid.lead(rows)


def scale_of(overall: bool | str) -> str | None:
    """The scale that a plot's argument `overall` asks for, if any."""
    return overall if isinstance(overall, str) else "rank" if overall else None


def better(result: Analysis, metric: str) -> Better:
    return "higher" if metric == OVERALL else result.better(metric)


def is_scattered(rows: pl.DataFrame, x: pl.Expr, y: pl.Expr) -> bool:
    """Whether these two fill no more than half of the grid of their values, as when they are sampled or zipped."""
    pairs = rows.select(x=x, y=y)
    return 2 * pairs.n_unique() <= pairs["x"].n_unique() * pairs["y"].n_unique()


def new_axes(count: int = 1) -> list[Axes]:
    across = math.ceil(math.sqrt(count)) if count != 3 else 3
    down = math.ceil(count / across)
    figure = pyplot.figure(figsize=(SIZE[0] * across, SIZE[1] * down), layout="constrained", FigureClass=PaperFigure)
    return [figure.add_subplot(down, across, place + 1) for place in range(count)]


def figure_of(ax: Axes) -> Figure:
    return ax.figure.figure  # the top figure, also from within a subfigure


def panel_columns(result: Analysis, drawn: Sequence[str] = (), by_agent: bool = False) -> list[str]:
    """The columns that tell panels apart, given those that are on the axes."""
    columns = [*result.study.problem_columns, *(["agent"] if by_agent else [])]
    return [column for column in result.varying if column in columns and column not in drawn]


def panels(
    result: Analysis, rows: pl.DataFrame, keys: Sequence[str], ax: Axes | None
) -> Iterator[tuple[Axes, pl.DataFrame]]:
    """Titled axes for each combination of the keys, with its rows."""
    parts = rows.partition_by(*keys, "metric")
    parts.sort(key=lambda part: part["setting"].to_numpy().min())
    if ax is not None and len(parts) > 1:
        differing = " and ".join(key for key in keys if rows[key].n_unique() > 1) or "the problem"
        raise StudyError(f"ax: these settings need {len(parts)} panels. Fix {differing} with `where`, or leave out ax.")
    shown = spread(len(parts), MOST_PANELS)
    axes = new_axes(len(shown)) if ax is None else [ax]
    if len(shown) < len(parts):
        figure_of(axes[0]).suptitle(f"{len(shown)} of {len(parts):,} panels: choose others with `where`")
    if rows["metric"][0] == OVERALL:
        keys = [key for key in keys if key not in result.study.problem_columns]
    among = (rows if len(parts) > 1 else result.study.table)["setting"]
    for panel, place in zip(axes, shown, strict=True):
        if title := telling_apart(result, parts[place]["setting"][0], among, keys):
            panel.set_title(wrapped(title, 48), fontsize="medium")
        yield panel, parts[place]


def line(ax: Axes, place: int, x: ArrayLike, rows: pl.DataFrame, label: str, **style: object) -> None:
    """The `place`-th named line through `mean`, with a band from `low` to `high`. Infinite values leave gaps."""
    colour = COLOURS[place % MOST_LINES]
    mean, low, high = (finite(rows[name]) for name in ("mean", "low", "high"))
    style = {"color": colour, "linestyle": DASHES[place % MOST_LINES], "zorder": 3 - place / 100} | style
    (drawn,) = ax.plot(x, mean, label=wrapped(label), marker="o" if len(mean) == 1 else None, color=colour)
    drawn.update(style)
    step = "post" if style.get("drawstyle") == "steps-post" else None
    ax.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0, step=step)  # type: ignore[arg-type]


def points(ax: Axes, place: int, x: ArrayLike, rows: pl.DataFrame, label: str | None = None) -> None:
    """Like `line`, for values that do not join up."""
    mean, low, high = (finite(rows[name]) for name in ("mean", "low", "high"))
    colour = COLOURS[place % MOST_LINES]
    ax.plot(
        x,
        mean,
        "os^Dv<>P"[place % MOST_LINES],
        color=colour,
        label=label and wrapped(label),
        ms=6 if len(mean) <= 30 else 3,
    )
    ax.vlines(x, low, high, color=colour)


def name_absent_winner(result: Analysis, ax: Axes, rows: pl.DataFrame, drawn: pl.DataFrame) -> None:
    """Say in the legend if a panel of one problem has no place for that problem's best setting."""
    winners = rows.filter("leads", pl.col("group").is_in(drawn["group"].implode()))["setting"]
    if len(winners) == 1 and winners[0] not in drawn["setting"]:
        ax.plot(
            [],
            [],
            " ",
            label=wrapped(f"not shown, and best: {config_name(result, winners[0], result.study.table['setting'])}"),
        )


def check_band(band: str) -> None:
    if not isinstance(band, str) or band not in BANDS:
        raise StudyError(f'band must be "interval" or "standard_error", not {brief(band)}.')


def banded(rows: pl.DataFrame, band: str) -> pl.DataFrame:
    """With `low` and `high` as the `band` asks. For standard errors, the rows have `sd` and `n`."""
    error = pl.col("sd") / pl.col("n").sqrt()
    return rows if band == "interval" else rows.with_columns(low=pl.col("mean") - error, high=pl.col("mean") + error)


def finite(column: pl.Series) -> Floats:
    values = column.cast(pl.Float64).to_numpy()
    return np.where(np.isfinite(values), values, np.nan)


def finish(ax: Axes, x: str, y: str) -> Figure:
    """Name the axes, and put the legend under them, where it hides nothing."""
    ax.set(xlabel=wrapped(x, 56), ylabel=wrapped(y, 40))
    ax.spines[["top", "right"]].set_visible(False)
    # Matplotlib names its own artists "_child0" and so on; a user's label may start with an underscore too.
    handles = [artist for artist in ax.lines if not str(artist.get_label()).startswith(("_child", "_nolegend"))]
    labels = [str(artist.get_label()) for artist in handles]
    if handles:
        columns = max(1, min(4, 60 // (max(len(line) for label in labels for line in label.split("\n")) + 6)))
        extra = max((tick.get_text().count("\n") for tick in ax.get_xticklabels()), default=0)
        extra += ax.get_xlabel().count("\n")
        below = offset_copy(ax.transAxes, figure_of(ax), y=-32 - 12 * extra, units="points")
        legend = ax.legend(handles, labels, ncols=columns, loc="upper center", frameon=False, fontsize="small")
        legend.set_bbox_to_anchor((0.5, 0), transform=below)
    return figure_of(ax)
