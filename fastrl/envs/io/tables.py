"""The one reader of tables, whether they are delimited text, workbooks, Parquet, a data frame, rows or columns."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np
import polars as pl

from fastrl.envs.io import workbooks
from fastrl.envs.io.delimited import read_delimited
from fastrl.envs.io.files import as_utf8, read_bytes
from fastrl.envs.io.layouts import Layout
from fastrl.envs.io.numerals import without_formats
from fastrl.envs.io.sheet import Sheet
from fastrl.envs.limits import MAX_OUTCOMES, at_most
from fastrl.errors import StudyError
from fastrl.schema import Axis, brief

Columns = Mapping[object, Collection[object]] | Mapping[str, Collection[object]]


def by_column(table: object) -> Columns:
    """Validate a `rows` parameter: a data frame, a mapping of columns or a list of rows. Nothing is copied yet."""
    if hasattr(table, "collect"):
        table = table.collect()
    if hasattr(table, "columns"):
        frame = cast(pl.DataFrame, table)  # or another library's
        at_most(len(frame), MAX_OUTCOMES, "rows")
        table = {name: frame[name] for name in frame.columns}
    if isinstance(table, Mapping) and all(np.iterable(x) and not isinstance(x, str) for x in table.values()):
        columns = {name: cells if isinstance(cells, Collection) else list(cells) for name, cells in table.items()}
        if len(set(map(len, columns.values()))) > 1:
            raise ValueError("must have columns of one length")
        return columns
    if isinstance(table, list | tuple) and all(isinstance(row, Mapping) for row in table):
        return {name: [row.get(name) for row in table] for name in {name: 0 for row in table for name in row}}
    raise ValueError(f"must be a list of mappings, a mapping of columns or a DataFrame, not {brief(table)}")


def used_columns(table: Columns | Axis, layouts: Iterable[Layout]) -> Columns | Axis:
    """A copy of `rows`, without the columns that all these layouts would ignore: they may be private."""
    layouts = list(layouts)
    if isinstance(table, Axis):
        return Axis(used_columns(each, layouts) for each in table)
    used = set(range(len(table)))
    with suppress(StudyError):  # which reading the table will raise
        used = {place for layout in layouts for place in layout.find(list(table)).values()}
    return {
        name: cells.to_list() if hasattr(cells, "to_list") else list(cells)
        for place, (name, cells) in enumerate(table.items())
        if place in used
    }


def read_table(source: Path | Columns, layout: Layout, worksheet: str | None = None) -> Sheet:
    sheet, separator = (
        _read_file(source, layout, worksheet) if isinstance(source, Path) else (_typed(source, layout), "")
    )
    if not len(sheet.places):
        raise StudyError("the table has no rows")
    at_most(len(sheet.places), MAX_OUTCOMES, "rows")
    return without_formats(replace(sheet, headings=layout.headings()), layout, separator)


def _read_file(path: Path, layout: Layout, worksheet: str | None) -> tuple[Sheet, str]:
    """With the separator, if it has one."""
    data = read_bytes(path)
    if data.startswith(workbooks.SIGNATURES):
        return workbooks.read_workbook(data, layout, worksheet), ""
    if worksheet is not None:
        raise StudyError("sheet picks a worksheet, but this is no workbook; remove it")
    if data.startswith(b"PAR1"):
        return _parquet(data, layout), ""
    if not data.isascii():
        data = as_utf8(data)
    return read_delimited(data, layout)


def _parquet(data: bytes, layout: Layout) -> Sheet:
    try:
        frame = pl.scan_parquet(data)
        at_most(frame.select(pl.len()).collect().item(), MAX_OUTCOMES, "rows")
        found = layout.find(frame.collect_schema().names())
        used = frame.select(pl.nth(list(found.values()))).collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise StudyError(f"this Parquet file cannot be read: {str(error).splitlines()[0]}") from None
    return Sheet(dict(zip(found, used.get_columns(), strict=True)), np.arange(1, len(used) + 1))


def _typed(table: Columns, layout: Layout) -> Sheet:
    given = list(table.values())
    if not any(given):
        return Sheet({}, np.arange(0))
    columns = {name: cast(list[object], given[place]) for name, place in layout.find(list(table)).items()}
    return Sheet(columns, np.arange(1, len(given[0]) + 1))
