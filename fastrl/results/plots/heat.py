"""A metric in colour, over two swept parameters."""

import numpy as np
import polars as pl
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, LogNorm, Normalize
from matplotlib.figure import Figure

from fastrl.arrays import Floats, Integers
from fastrl.errors import StudyError
from fastrl.metrics.base import Better
from fastrl.results.plots import canvas
from fastrl.results.plots.axes import Places, log_ticks, value_of
from fastrl.results.plots.sweeps import chosen_axes
from fastrl.stats.grid import Selection


def heatmap(
    self: canvas.Plotter,
    x: str | None = None,
    y: str | None = None,
    metric: str | None = None,
    where: Selection | None = None,
    ax: Axes | None = None,
) -> Figure:
    """A metric over two parameters, brighter where better, with the best setting and those tied with it marked.

    Where other parameters vary too, a cell shows the best setting among them. Formulas get cells beyond the numbers.
    """
    result = self.result
    rows = canvas.standings(result, metric, where)
    y, x = chosen_axes(result, rows, {"y": y, "x": x})
    x_value, y_value = value_of(x, rows), value_of(y, rows)
    drawn = rows.filter(x_value.is_not_null(), y_value.is_not_null())
    drawn = drawn.filter(x_value.n_unique().over("agent") > 1, y_value.n_unique().over("agent") > 1)
    if drawn.is_empty():
        raise StudyError(f"no agent here is run at several values of both {x} and {y}. Name others as x and y.")
    for panel, part in canvas.panels(result, drawn, canvas.panel_columns(result, [x, y], by_agent=True), ax):
        cells, metric = part.filter(pl.struct(x=x_value, y=y_value).is_first_distinct()), part["metric"][0]
        xs, ys = Places(panel, "x", cells, x)(cells, x), Places(panel, "y", cells, y)(cells, y)
        (columns, x_edges), (lines, y_edges) = _cells(panel, "x", xs), _cells(panel, "y", ys)
        means = np.full((len(y_edges) - 1, len(x_edges) - 1), np.nan)
        means[lines, columns] = canvas.finite(cells["mean"])
        colours, norm = _colouring(result.better(metric), means[np.isfinite(means)])
        mesh = panel.pcolormesh(x_edges, y_edges, means, cmap=colours, norm=norm, rasterized=True)
        panel.set(xlim=x_edges[[0, -1]], ylim=y_edges[[0, -1]])
        note = " (best over other parameters)" if len(cells) < len(part) else ""
        bar = panel.figure.colorbar(mesh, ax=panel, label=f"{metric}{note}")
        if isinstance(norm, LogNorm):
            log_ticks(bar.ax.yaxis, *bar.ax.get_ylim())
        _mark(panel, cells, xs, ys, size=min(9.0, 130 / max(means.shape)))
        canvas.name_absent_winner(result, panel, rows, part)
        figure = canvas.finish(panel, x, y)
    return figure


def _cells(ax: Axes, which: str, places: Floats) -> tuple[Integers, Floats]:
    """Each row's cell along one axis, and the cells' edges, halfway between values on the axis's own scale."""
    values, cells = np.unique(places, return_inverse=True)
    axis = getattr(ax, f"{which}axis")
    centres = axis.get_transform().transform(values)
    padded = np.pad(centres, 1, mode="reflect", reflect_type="odd") if len(values) > 1 else centres + np.arange(-1, 2)
    return cells, axis.get_transform().inverted().transform((padded[1:] + padded[:-1]) / 2)


def _colouring(better: Better, means: Floats) -> tuple[Colormap, Normalize]:
    least, most = (means.min(), means.max()) if len(means) else (0, 1)
    if better == "nearer zero":
        name, norm = "RdBu_r", Normalize(-max(-least, most), max(-least, most))
    elif better == "higher":
        name, norm = "viridis", Normalize(least, most)
    else:
        # Costs span orders of magnitude, and it is the differences among the low ones that matter.
        name, norm = "viridis_r", LogNorm(least, most) if 0 < 2.5 * least < most else Normalize(least, most)
    return colormaps[name].with_extremes(bad="0.85"), norm


def _mark(ax: Axes, cells: pl.DataFrame, x: Floats, y: Floats, size: float) -> None:
    tied, leads = pl.col("tied_with_best"), pl.col("leads")
    for label, marker, scale, chosen in (
        ("best", "*", 1.9, leads),
        ("tied with best", "o", 0.8, tied & ~leads),
        ("has failed trials", "x", 0.8, pl.col("failed") > 0),
    ):
        if (marked := cells.select(chosen).to_series().to_numpy()).any():
            width, edge = max(size, 7 if marker == "*" else 2) * scale, min(1, size / 7)
            ax.plot(x[marked], y[marked], marker, color="black", mfc="white", ms=width, mew=edge, label=label)
