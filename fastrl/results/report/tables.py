"""The report's tables, as text."""

import math
from collections.abc import Iterator
from typing import NamedTuple, cast

import polars as pl

from fastrl.results.report.pictures import MOST_PICTURED_PROBLEMS
from fastrl.results.suite import standing_if_any
from fastrl.solver.mdp import Mdp
from fastrl.stats import tables
from fastrl.stats.analysis import Analysis
from fastrl.stats.suite.overall import Standing

MOST_ROWS = 60
MOST_PROBLEM_COLUMNS = 4
MOST_EACH = 20  # of one problem's settings


class Table(NamedTuple):
    title: str
    note: str
    columns: list[tuple[str, bool]]  # each one's name, and whether it holds numbers
    rows: list[tuple[str, ...]]


def report_tables(result: Analysis, metric: str | None) -> Iterator[Table]:
    if standing := standing_if_any(result, metric):
        yield from _suite_tables(result, standing, metric)
    yield best_table(result, metric, MOST_ROWS)
    leaders = result.leaders(metric)["setting"].head(MOST_ROWS)
    for name in result.grid.swept if len(result.study.problems) > 1 else ():
        frame = result.optimum(name, metric).drop(set(result.study.agent_columns[1:]) - {f"{name}_formula"})
        yield _table(result, f"The best {name}", "From low to high are its values in the tied settings.", frame)
    top = result.top(metric, MOST_ROWS, MOST_EACH)["setting"]
    problems = [result.study.settings[setting].problem for setting in top]
    if len(top := top.filter([isinstance(p.env.model, Mdp) and result.hollow_return(p) is None for p in problems])):
        frame = top.to_frame().join(tables.convergence(result, top.sort().to_numpy()), "setting", maintain_order="left")
        note = f"The share that converged for good, and the median {result.study.unit}. ∞ is later than the horizon."
        yield _table(result, "Convergence", note, result.grid.lead(frame))
    if len(stopped := tables.stopped(result)):
        note = "Each is kept, with its metrics as they stood, and counts against its setting."
        yield _table(result, "Trials that stopped early", note, result.grid.lead(stopped))
    summary = result.grid.lead(tables.summary(result, leaders.head(MOST_PICTURED_PROBLEMS).sort().to_numpy()))
    title = "Every metric of the leaders"
    if len(result.study.problems) == 1:
        title = f"Every metric of {result.grid.agent_name(leaders[0])}"
        summary = summary.drop(result.study.table.columns)
    yield _table(result, title, "From low to high is the mean's 95% interval.", summary.drop(tables.FAILURES))


def opening_table(result: Analysis, rows: int) -> Table:
    standing = standing_if_any(result, None)
    return _overall_table(result, standing, rows) if standing else best_table(result, None, rows)


def _overall_table(result: Analysis, standing: Standing, rows: int) -> Table:
    top = standing.table().head(rows).drop("metric")
    shown = f"{len(top):,} of {standing.suite.all_configs:,} configs. " * (len(top) < standing.suite.all_configs)
    note = f"{shown}A trial scores the share of all configs' trials on its problem that it beats. "
    note += "From low to high is the mean score's 95% interval, and worst is the mean on the config's worst problem."
    top = result.grid.lead_configs(top if top["failed"].sum() else top.drop("failed"))
    return _table(result, f"Best over the suite, by {standing.suite.metric_names}", note, top)


def _suite_tables(result: Analysis, standing: Standing, metric: str | None) -> Iterator[Table]:
    yield _overall_table(result, standing, MOST_EACH)
    costs = result.grid.lead(result.costs_of(standing, standing.leader, metric)).drop(result.study.agent_columns)
    note = "The cost is how far its mean is behind that of the problem's best setting, from low to high."
    yield _table(result, "What the overall winner costs on each problem", note, costs)
    if standing.totals.n.min() > 1 and len(result.study.agents) < len(result.study.agent_points):
        note = (
            "Each block's score when tuned for each problem, and with one fixed config. Low and high are of their gap."
        )
        shown = "agent", "block", "per_problem", "fixed", "sensitivity", "low", "high"
        yield _table(result, "Sensitivity", note, result.sensitivity(metric).select(shown))


def best_table(result: Analysis, metric: str | None, rows: int) -> Table:
    top = result.named_by_statistic(result.top(metric, rows, MOST_EACH))
    shown = f"{len(top):,} of {len(result.study.settings):,} settings. " * (len(top) < len(result.study.settings))
    note = f"{shown}From low to high is the mean's 95% interval. Ties are judged on paired trials, not on overlap."
    if "quantile" in top.columns:
        note = f"{shown}From low to high is the quantile's 95% interval."
    top = top if top["failed"].sum() else top.drop("failed")
    metrics = top["metric"].unique(maintain_order=True)
    top = top.drop("metric") if len(metrics) == 1 else top
    return _table(result, f"Best by {' or '.join(metrics)}", note, result.grid.lead(top))


def _table(result: Analysis, title: str, note: str, frame: pl.DataFrame) -> Table:
    """Text for a table's first rows, without the leading columns that are the same in all of the study."""
    leading = result.study.table.columns[1:]
    constant = set(leading) - set(result.varying) - {frame.columns[0]}
    hidden = [column.name for column in frame if column.name in constant or column.null_count() == len(frame)]
    if len(frame) > MOST_ROWS:
        note = f"The first {MOST_ROWS} of {len(frame):,} rows. {note}"
    frame = frame.drop(hidden).head(MOST_ROWS)
    of_problem = [name for name in result.study.problem_columns if name in frame.columns]
    if "env" in of_problem and len(of_problem) > MOST_PROBLEM_COLUMNS:  # most would be empty in any one row
        names = pl.Series("problem", [result.grid.problem_name(setting) for setting in frame["setting"]], pl.String)
        frame = frame.select("setting", names, pl.exclude("setting", *of_problem))

    columns = [_cells(result, column, aligned="metric" not in frame.columns) for column in frame]
    return Table(
        title, note, [(column.name, column.dtype.is_numeric()) for column in frame], list(zip(*columns, strict=True))
    )


def _cells(result: Analysis, column: pl.Series, aligned: bool) -> list[str]:
    """A column as text. Where `aligned`, its numbers share a unit, and so their decimal places."""
    if column.dtype == pl.Boolean:
        return ["yes" if value else "" for value in column]
    is_aligned = aligned and column.dtype.is_float()
    largest = cast(float | None, column.filter(column.is_finite()).abs().max()) if is_aligned else None
    whole = column.dtype.is_numeric() and (column == column.round()).all()

    def cell(value: float | str | None) -> str:
        if value is None or isinstance(value, str) or column.name in ("setting", "best_setting", "config"):
            return "" if value is None else str(value)
        if column.name in result.study.table.columns:
            return result.grid.text(column.name, value)
        if not math.isfinite(value):
            return "∞" if value > 0 else "−∞"
        size = abs(value) if largest is None or abs(value) < largest / 1000 else largest
        places = 0 if whole or not size else max(0, (4 if size >= 1 else 2) - math.floor(math.log10(size)))
        return f"{value:,.{places}f}" if places < 9 and size < 1e12 else f"{value:.4g}"

    return [cell(value) for value in column]
