"""Where a parameter's values lie along an axis: numbers on a fitting scale, and formulas in places beyond them."""

import math

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator, NullFormatter
from numpy.typing import ArrayLike

from fastrl.arrays import Floats
from fastrl.results.plots.canvas import plain_number, wrapped
from fastrl.results.symbols import in_greek

LOG_TICKS = {0.8: (1, 1.5, 2, 3, 4, 5, 7), 1.8: (1, 2, 5), 3: (1, 3), math.inf: (1,)}  # by the decades spanned
_MOST_IN_A_GRID = 12
MOST_TICK_GAPS = {"x": 6.5, "y": 13}


def value_of(name: str, rows: pl.DataFrame) -> pl.Expr:
    """A parameter's number or formula, as text. Null where a setting lacks it."""
    formula = [f"{name}_formula"] * (f"{name}_formula" in rows.columns)
    return pl.coalesce(pl.col(name).cast(pl.String), *formula)


class Places:
    """Making one scales and ticks the axis, for the values that these rows have in any of the named columns."""

    def __init__(self, ax: Axes, which: str, rows: pl.DataFrame, *names: str) -> None:
        numbers = np.unique(np.concatenate([rows[name].drop_nulls().to_numpy() for name in names])).astype(float)
        texts = [rows[f"{name}_formula"].drop_nulls() for name in names if f"{name}_formula" in rows.columns]
        formulas = sorted({formula for column in texts for formula in column})
        axis = getattr(ax, f"{which}axis")
        _scale_axis(ax, which, numbers)
        self._formulas: dict[str, float] = {}
        if formulas:
            scale = axis.get_transform()
            centres = scale.transform(numbers) if len(numbers) else np.zeros(1)
            gap = np.ptp(centres) / np.clip(len(centres) - 1, 1, MOST_TICK_GAPS[which]) or 1.0
            places = scale.inverted().transform(centres[-1] + gap * np.arange(1, len(formulas) + 1))
            self._formulas = dict(zip(formulas, places, strict=True))
            ticks = axis.get_major_locator().tick_values(numbers[0], numbers[-1]) if len(numbers) > 1 else numbers
            ticks = [tick for tick in ticks if numbers[0] <= tick <= numbers[-1]]
            axis.set_ticks(
                [*ticks, *places], [*map(plain_number, ticks), *(wrapped(in_greek(text), 10) for text in formulas)]
            )
            axis.set_ticks([], minor=True)

    def __call__(self, rows: pl.DataFrame, name: str) -> Floats:
        numbers = rows[name].cast(pl.Float64)
        if f"{name}_formula" in rows.columns and self._formulas:
            numbers = numbers.fill_null(rows[f"{name}_formula"].replace_strict(self._formulas, default=None))
        return numbers.to_numpy()


def _scale_axis(ax: Axes, which: str, values: ArrayLike) -> None:
    """Use a logarithmic scale where it spaces the values more evenly, and tick each value if there is room."""
    values = np.unique(values)
    if not len(values):
        return
    positive = values[values > 0]
    # With 0 among them, two close values would be spaced evenly on any scale.
    if len(values) > 2 and (values[0] > 0 or (values[0] == 0 and values[-1] >= 8 * values[1])):
        steps, ratios = np.diff(values), np.diff(np.log(positive))
        is_even_in_log = ratios.max() / ratios.min() < steps.max() / steps.min() / 1.5
        if len(values) > _MOST_IN_A_GRID:  # sampled values have gaps of every size, but a telling median
            middle = np.median(positive)
            is_even_in_log = middle < (positive[0] + positive[-1]) / 4 + math.sqrt(positive[0] * positive[-1]) / 2
            is_even_in_log &= positive[-1] > 3 * positive[0]
        if is_even_in_log:
            use_log(ax, which, positive[0], positive[-1], zero=values[0] == 0)
    axis = getattr(ax, f"{which}axis")
    places = axis.get_transform().transform(values.astype(float))
    labels = [plain_number(value) for value in values]
    if (np.diff(places) * MOST_TICK_GAPS[which] >= np.ptp(places)).all() and len(set(labels)) == len(labels):
        axis.set_ticks(values, labels)
        axis.set_ticks([], minor=True)


def use_log(ax: Axes, which: str, least: float, most: float, zero: bool = False) -> None:
    options = {"value": "symlog", "linthresh": least, "linscale": 0.4} if zero else {"value": "log"}
    getattr(ax, f"set_{which}scale")(**options)
    ax.autoscale(axis=which)  # type: ignore[arg-type]
    log_ticks(getattr(ax, f"{which}axis"), least, most, zero)


def log_ticks(axis: Axis, least: float, most: float, zero: bool = False) -> None:
    """Plain numbers, as many to a decade as there is room for."""
    decades = math.log10(most / least)
    locator = LogLocator(subs=next(subs for span, subs in LOG_TICKS.items() if decades < span))
    if zero:
        ticks = [tick for tick in locator.tick_values(least, most) if least * 0.999 <= tick <= most * 1.001]
        axis.set_ticks([0, *ticks])
    else:
        axis.set_major_locator(locator)
    axis.set_major_formatter(plain_number)
    axis.set_minor_formatter(NullFormatter())
