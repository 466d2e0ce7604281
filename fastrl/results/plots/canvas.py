"""What all plots share: panels, colours, scales and legends."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

from fastrl.arrays import Floats
from fastrl.errors import StudyError
from fastrl.schema import brief
from fastrl.stats.analysis import Analysis
from fastrl.stats.grid import Selection

SIZE = (5.8, 4.5)  # of a panel, in inches
MOST_PANELS = 9
# Okabe and Ito's palette without its yellow, which is faint on white. Dashes repeat what the colours say.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#882255")
DASHES = ("-", "--", "-.", ":", (0, (6, 1.5)), (0, (3, 1, 1, 1, 1, 1)), (0, (2, 2)), (0, (8, 2, 1, 2)))
MOST_LINES = len(COLOURS)
BANDS = {"interval": "", "standard_error": " (bands: ± 1 standard error)"}  # what each adds to the axis label
FAINT: dict[str, Any] = {"color": "0.82", "linewidth": 0.5, "zorder": 0.8}


class Plotter:
    def __init__(self, result: Analysis) -> None:
        self.result = result


def literal(text: str) -> str:
    """Text that matplotlib will not take for mathematics."""
    return text.replace("$", r"\$")


def wrapped(text: str, width: int = 64) -> str:
    return literal(textwrap.fill(text, width))


def plain_number(value: float, _position: object = None) -> str:
    for size, letter in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if max(size, 1e4) <= abs(value) < 1e12:
            return f"{value / size:.4g}{letter}"
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e4 else f"{value:.3g}"


def spread(size: int, most: int) -> list[int]:
    """At most this many positions, evenly spaced from the first to the last."""
    return np.linspace(0, size - 1, min(size, most)).round().astype(int).tolist()


def standings(
    result: Analysis, metric: str | None, where: Selection | None, rank_by: str | None = None
) -> pl.DataFrame:
    """The rows of `best` that `where` picks and that have a value of `metric`, with who `leads`."""
    measured = result.ranking(metric).drop_nulls("mean")["setting"]
    rows = result.ranking(rank_by or metric).with_columns(leads=pl.col("group").is_first_distinct())
    rows = rows.filter(pl.col("setting").is_in(measured.implode()))
    if where is not None:
        rows = rows.filter(pl.col("setting").is_in(result.grid.pick(where, "where").tolist()))
    if rows.is_empty():
        raise StudyError(f"where: none of these settings has a value of {result.metric(metric)!r}.")
    return result.grid.lead(rows)


def new_axes(count: int = 1) -> list[Axes]:
    from matplotlib import pyplot

    across = math.ceil(math.sqrt(count)) if count != 3 else 3
    down = math.ceil(count / across)
    figure = pyplot.figure(figsize=(SIZE[0] * across, SIZE[1] * down), layout="constrained")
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
    for panel, place in zip(axes, shown, strict=True):
        if keys:
            panel.set_title(wrapped(result.grid.describe(parts[place]["setting"][0], keys), 56), fontsize="medium")
        yield panel, parts[place]


def line(ax: Axes, place: int, x: Any, rows: pl.DataFrame, label: str, **style: Any) -> None:
    """The `place`-th named line through `mean`, with a band from `low` to `high`. Infinite values leave gaps."""
    colour = COLOURS[place % MOST_LINES]
    mean, low, high = (finite(rows[name]) for name in ("mean", "low", "high"))
    style = {"color": colour, "linestyle": DASHES[place % MOST_LINES], "zorder": 3 - place / 100} | style
    ax.plot(x, mean, label=wrapped(label), marker=style.pop("marker", "o" if len(mean) == 1 else None), **style)
    step = "post" if style.get("drawstyle") == "steps-post" else None
    ax.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0, step=step)  # type: ignore[arg-type]


def points(ax: Axes, place: int, x: Any, rows: pl.DataFrame, label: str | None = None) -> None:
    """Like `line`, for values that do not join up."""
    mean, low, high = (finite(rows[name]) for name in ("mean", "low", "high"))
    colour = COLOURS[place % MOST_LINES]
    ax.plot(x, mean, "os^Dv<>P"[place % MOST_LINES], color=colour, label=label and wrapped(label))
    ax.vlines(x, low, high, color=colour)


def name_absent_winner(result: Analysis, ax: Axes, rows: pl.DataFrame, drawn: pl.DataFrame) -> None:
    """Say in the legend if a panel of one problem has no place for that problem's best setting."""
    winners = rows.filter("leads", pl.col("group").is_in(drawn["group"].implode()))["setting"]
    if len(winners) == 1 and winners[0] not in drawn["setting"]:
        ax.plot([], [], " ", label=wrapped(f"not shown, and best: {result.grid.agent_name(winners[0])}"))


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
    ax.set(xlabel=literal(x), ylabel=literal(y))
    ax.spines[["top", "right"]].set_visible(False)
    # Matplotlib names its own artists "_child0" and so on; a user's label may start with an underscore too.
    handles = [artist for artist in ax.lines if not str(artist.get_label()).startswith(("_child", "_nolegend"))]
    labels = [str(artist.get_label()) for artist in handles]
    if handles:
        columns = max(1, min(4, 60 // (max(map(len, labels)) + 6)))
        extra = max((tick.get_text().count("\n") for tick in ax.get_xticklabels()), default=0)
        below = offset_copy(ax.transAxes, figure_of(ax), y=-32 - 12 * extra, units="points")
        legend = ax.legend(handles, labels, ncols=columns, loc="upper center", frameon=False, fontsize="small")
        legend.set_bbox_to_anchor((0.5, 0), transform=below)
    return figure_of(ax)
