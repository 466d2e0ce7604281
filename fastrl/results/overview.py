"""A result as plain text, for `print(result)` and the command line."""

from collections.abc import Sequence

import polars as pl

from fastrl.results.finding import finding
from fastrl.results.phrases import extent
from fastrl.results.terminal import paragraph, table
from fastrl.stats.analysis import Analysis


def overview(result: Analysis, metric: str | None = None, rows: int = 10, notes: Sequence[str] = ()) -> str:
    """The best few settings of each problem, and the finding."""
    top = result.top(metric, rows, most_each=rows)
    metrics = top["metric"].unique(maintain_order=True)
    scores = ["mean", "low", "high", *["n"] * bool(result.raced), *["failed"] * bool(top["failed"].sum())]
    leading = _parameters_of(result, top["setting"])
    shown = top.select(
        "setting", *leading, *["metric"] * (len(metrics) > 1), *scores, tied="tied_with_best", edge="on_edge"
    )
    alike = [column.name for column in leading if column.n_unique() == 1]
    spare = [*alike, "edge", "n", "low high", *(column.name for column in reversed(leading))]
    which = f"the best {len(top)}" if len(top) < len(result.study.settings) else "ranked"
    heading = f"{extent(result.study, bool(result.raced))}; {which} by {' or '.join(metrics)}:"
    closing = "\n".join([*notes, finding(result, metric)])
    return "\n\n".join([paragraph(heading), table(shown, spare), paragraph(closing)])


def _parameters_of(result: Analysis, settings: pl.Series) -> list[pl.Series]:
    """As text, the parameters that take several values in the study. Numbers and formulas share a column."""
    columns: dict[str, pl.Series] = {}
    for name in result.varying:
        parameter = name.removesuffix("_formula")
        both = [column for column in result.study.table if column.name in (parameter, f"{parameter}_formula")]
        if sum(column.drop_nulls().n_unique() for column in both) < 2:
            continue
        texts = [
            None if value is None else result.grid.text(name, value) for value in result.study.table[name][settings]
        ]
        column = pl.Series(parameter, texts, pl.String)
        columns[column.name] = column.fill_null(columns.get(column.name, column))
    return [column for column in columns.values() if column.count()]
