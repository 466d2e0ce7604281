"""A metric in colour, over two swept parameters."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, LogNorm, Normalize
from matplotlib.figure import Figure

from fastrl.envs.models import Floats
from fastrl.errors import StudyError
from fastrl.metrics import better
from fastrl.results.grid import Selection
from fastrl.results.plots import canvas
from fastrl.results.plots.sweeps import chosen_axes, swept

if TYPE_CHECKING:
    from fastrl.results.plots import Plots


def heatmap(
    self: "Plots",
    x: str | None = None,
    y: str | None = None,
    metric: str | None = None,
    where: Selection | None = None,
    ax: Axes | None = None,
) -> Figure:
    """A metric over two parameters, brighter where better, with the best setting and those tied with it marked.

    Where other parameters vary too, a cell shows the best setting among them.
    """
    result = self.result
    metric = result.metric(metric)
    rows = canvas.standings(result, metric, where)
    widest = max(rows.partition_by("agent"), key=lambda part: len(swept(result, part)))
    y, x = chosen_axes(result, widest, {"y": y, "x": x})
    rows = rows.drop_nulls([x, y])
    rows = rows.filter(pl.col(x).n_unique().over("agent") > 1, pl.col(y).n_unique().over("agent") > 1)
    if rows.is_empty():
        raise StudyError(f"no agent here is run at several values of both {x} and {y}. Name others as x and y.")
    for panel, part in canvas.panels(result, rows, canvas.panel_columns(result, [x, y], by_agent=True), ax):
        cells = part.unique([x, y], keep="first", maintain_order=True)
        (columns, x_edges), (lines, y_edges) = _cells(panel, "x", cells[x]), _cells(panel, "y", cells[y])
        means = np.full((len(y_edges) - 1, len(x_edges) - 1), np.nan)
        means[lines, columns] = canvas.finite(cells["mean"])
        colours, norm = _colouring(metric, means[np.isfinite(means)])
        mesh = panel.pcolormesh(x_edges, y_edges, means, cmap=colours, norm=norm, rasterized=True)
        panel.set(xlim=x_edges[[0, -1]], ylim=y_edges[[0, -1]])
        note = " (best over other parameters)" if len(cells) < len(part) else ""
        bar = panel.figure.colorbar(mesh, ax=panel, label=f"{metric}{note}")
        if isinstance(norm, LogNorm):
            canvas.log_ticks(bar.ax.yaxis, *bar.ax.get_ylim())
        _mark(panel, cells, x, y, size=min(9.0, 130 / max(means.shape)))
        figure = canvas.finish(panel, x, y)
    return figure


def _cells(ax: Axes, which: str, column: pl.Series) -> tuple[np.ndarray, Floats]:
    """Each row's cell along one axis, and the cells' edges, halfway between values on the axis's own scale."""
    values, cells = np.unique(column.to_numpy().astype(float), return_inverse=True)
    canvas.scale_axis(ax, which, values)
    axis = getattr(ax, f"{which}axis")
    centres = axis.get_transform().transform(values)
    padded = np.pad(centres, 1, mode="reflect", reflect_type="odd") if len(values) > 1 else centres + np.arange(-1, 2)
    return cells, axis.get_transform().inverted().transform((padded[1:] + padded[:-1]) / 2)


def _colouring(metric: str, means: Floats) -> tuple[Colormap, Normalize]:
    least, most = (means.min(), means.max()) if len(means) else (0, 1)
    if better(metric) == "nearer zero":
        name, norm = "RdBu_r", Normalize(-max(-least, most), max(-least, most))
    elif better(metric) == "higher":
        name, norm = "viridis", Normalize(least, most)
    else:
        # Costs span orders of magnitude, and it is the differences among the low ones that matter.
        name, norm = "viridis_r", LogNorm(least, most) if 0 < 2.5 * least < most else Normalize(least, most)
    return colormaps[name].with_extremes(bad="0.85"), norm


def _mark(ax: Axes, cells: pl.DataFrame, x: str, y: str, size: float) -> None:
    tied, leads = pl.col("tied_with_best"), pl.col("leads")
    for label, marker, scale, chosen in (
        ("best", "*", 1.9, leads),
        ("tied with best", "o", 0.8, tied & ~leads),
        ("has failed trials", "x", 0.8, pl.col("failed") > 0),
    ):
        if len(marked := cells.filter(chosen)):
            width, edge = max(size, 7 if marker == "*" else 2) * scale, min(1, size / 7)
            ax.plot(marked[x], marked[y], marker, color="black", mfc="white", ms=width, mew=edge, label=label)
