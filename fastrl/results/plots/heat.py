"""A metric in colour, over two swept parameters."""

import numpy as np
import polars as pl
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import Collection
from matplotlib.colors import Colormap, LogNorm, Normalize
from matplotlib.figure import Figure

from fastrl.arrays import Floats, Integers
from fastrl.errors import StudyError
from fastrl.metrics.base import Better
from fastrl.results.plots import canvas
from fastrl.results.plots.axes import Places, log_ticks, value_of
from fastrl.results.plots.sweeps import chosen_axes
from fastrl.results.symbols import symbol
from fastrl.stats.analysis import OVERALL, Analysis
from fastrl.stats.grid import Selection
from fastrl.stats.objectives import MetricLike


def heatmap(
    self: canvas.Plotter,
    x: str | None = None,
    y: str | None = None,
    metric: MetricLike = None,
    where: Selection | None = None,
    ax: Axes | None = None,
    overall: bool | str = False,
) -> Figure:
    """A metric over two parameters, brighter where better, with the best setting and those tied with it marked.

    Where other parameters vary too, a cell shows the best setting among them. Formulas get cells beyond the numbers.
    Values that make no grid are drawn as dots. With `overall`, the colour is the score over the whole suite.
    """
    return _coloured(
        self.result, x, y, canvas.standings(self.result, metric, where, scale=canvas.scale_of(overall)), ax, False
    )


def scatter(
    self: canvas.Plotter,
    x: str | pl.Expr | None = None,
    y: str | pl.Expr | None = None,
    metric: MetricLike = None,
    where: Selection | None = None,
    ax: Axes | None = None,
    overall: bool | str = False,
) -> Figure:
    """A dot for each setting, coloured by `metric`. Each of `x` and `y` is a parameter, or a metric's mean.

    With `overall`, a dot is a config, and each metric is its score over the whole suite.
    """
    result = self.result
    rows = canvas.standings(result, metric, where, scale=canvas.scale_of(overall))
    given = {"x": x, "y": y}
    parameters = {
        k: v for k, v in given.items() if v is None or (isinstance(v, str) and v in result.study.table.columns)
    }
    if len(parameters) == len(given):
        return _coloured(result, parameters["x"], parameters["y"], rows, ax, True)
    if x is None or y is None:
        raise StudyError("with a metric on one axis, give both x and y.")
    names, labels = {}, []
    for key, column in given.items():
        if key in parameters:
            (names[key],) = chosen_axes(result, rows, {key: parameters[key]})
            rows = rows.filter(value_of(names[key], rows).is_not_null())
            labels.append(symbol(names[key]))
        else:
            means = canvas.standings(result, column, None, scale=canvas.scale_of(overall))
            rows = rows.join(means.select("setting", pl.col("mean").alias(f"_{key}")), "setting", maintain_order="left")
            labels.append(f"{OVERALL} by " * bool(overall) + symbol(result.metric(column)))
    if rows.is_empty():
        raise StudyError(f"no setting here has both {labels[0]} and {labels[1]}.")
    for panel, part in canvas.panels(result, rows, canvas.panel_columns(result, list(names.values())), ax):
        xs, ys = (
            Places(panel, key, part, names[key])(part, names[key]) if key in names else canvas.finite(part[f"_{key}"])
            for key in given
        )
        _dots(result, panel, part, xs, ys, symbol(part["metric"][0]))
        figure = canvas.finish(panel, *labels)
    return figure


def _coloured(
    result: Analysis, x: str | None, y: str | None, rows: pl.DataFrame, ax: Axes | None, as_dots: bool
) -> Figure:
    y, x = chosen_axes(result, rows, {"y": y, "x": x})
    x_value, y_value = value_of(x, rows), value_of(y, rows)
    drawn = rows.filter(x_value.is_not_null(), y_value.is_not_null())
    drawn = drawn.filter(x_value.n_unique().over("agent") > 1, y_value.n_unique().over("agent") > 1)
    if drawn.is_empty():
        raise StudyError(f"no agent here is run at several values of both {x} and {y}. Name others as x and y.")
    for panel, part in canvas.panels(result, drawn, canvas.panel_columns(result, [x, y], by_agent=True), ax):
        cells = part.filter(pl.struct(x=x_value, y=y_value).is_first_distinct())
        xs, ys = Places(panel, "x", cells, x)(cells, x), Places(panel, "y", cells, y)(cells, y)
        label = symbol(part["metric"][0]) + " (best over other parameters)" * (len(cells) < len(part))
        (_dots if as_dots or canvas.is_scattered(cells, x_value, y_value) else _mesh)(
            result, panel, cells, xs, ys, label
        )
        canvas.name_absent_winner(result, panel, rows, part)
        figure = canvas.finish(panel, symbol(x), symbol(y))
    return figure


def _mesh(result: Analysis, ax: Axes, cells: pl.DataFrame, xs: Floats, ys: Floats, label: str) -> None:
    (columns, x_edges), (lines, y_edges) = _cells(ax, "x", xs), _cells(ax, "y", ys)
    means = np.full((len(y_edges) - 1, len(x_edges) - 1), np.nan)
    means[lines, columns] = canvas.finite(cells["mean"])
    colours, norm = _colouring(canvas.better(result, cells["metric"][0]), means[np.isfinite(means)])
    is_large = 8 * means.size > canvas.MOST_VECTOR_SHAPES
    mesh = ax.pcolormesh(x_edges, y_edges, means, cmap=colours, norm=norm, rasterized=is_large)
    if not is_large:  # or a viewer shows seams between the cells
        mesh.set(edgecolor="face", linewidth=0.3)
    _colour_bar(ax, mesh, label)
    ax.set(xlim=x_edges[[0, -1]], ylim=y_edges[[0, -1]])
    _mark(ax, cells, xs, ys, size=min(9.0, 130 / max(means.shape)), fill="white")


def _dots(result: Analysis, ax: Axes, rows: pl.DataFrame, xs: Floats, ys: Floats, label: str) -> None:
    """The rows are best first, and the best are drawn on top."""
    means, size = canvas.finite(rows["mean"]), float(np.clip(130 / np.sqrt(len(rows)), 2, 11))
    colours, norm = _colouring(canvas.better(result, rows["metric"][0]), means[np.isfinite(means)])
    is_large = 8 * len(rows) > canvas.MOST_VECTOR_SHAPES
    dots = ax.scatter(xs[::-1], ys[::-1], size**2, means[::-1], cmap=colours, norm=norm, plotnonfinite=True)
    dots.set(linewidth=0, rasterized=is_large)
    _colour_bar(ax, dots, label)
    _mark(ax, rows, xs, ys, size=1.25 * size, fill="none")


def _colour_bar(ax: Axes, drawn: Collection, label: str) -> None:
    bar = ax.figure.colorbar(drawn, ax=ax, label=canvas.wrapped(label, 44))
    if bar.solids:
        bar.solids.set(rasterized=False, edgecolor="face")
    if isinstance(drawn.norm, LogNorm):
        log_ticks(bar.ax.yaxis, *bar.ax.get_ylim())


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


def _mark(ax: Axes, cells: pl.DataFrame, x: Floats, y: Floats, size: float, fill: str) -> None:
    tied, leads = pl.col("tied_with_best"), pl.col("leads")
    for label, marker, scale, chosen in (
        ("best", "*", 1.9, leads),
        ("tied with best", "o", 0.8, tied & ~leads),
        ("has failed trials", "x", 0.8, pl.col("failed") > 0),
    ):
        if (marked := cells.select(chosen).to_series().to_numpy()).any():
            width, edge = (np.clip(size, 7, 9) if marker == "*" else max(size, 2)) * scale, min(1, size / 7)
            ax.plot(
                x[marked],
                y[marked],
                marker,
                color="black",
                mfc="white" if marker == "*" else fill,
                ms=width,
                mew=edge,
                zorder=2 + scale,
                label=label,
            )
