"""The one reader of tables, whether they are delimited text, Parquet, a data frame, rows or columns."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from fastrl.envs.io.files import decode, read_bytes
from fastrl.envs.io.sheet import Sheet
from fastrl.envs.limits import MAX_OUTCOMES, at_most
from fastrl.errors import StudyError
from fastrl.schema import brief

Columns = dict[Any, list[Any]]

_SEPARATORS = ",;\t|"
_END = "\0end"
_HEADER_WITHIN = 100  # lines
_REMARKS = re.compile(r"|notes?|comments?|remarks?|description|id|index|row|unnamed\d*")
_MAYBE_THOUSANDS = re.compile(r"\s*[-+−]?[1-9]\d{0,2}[.,]\d{3}\s*%?\s*")


@dataclass(frozen=True)
class Layout:
    """The columns of a kind of table. An unknown one may be meant as an optional one that is absent, and is refused."""

    required: tuple[str, ...]
    optional: tuple[str, ...]
    numeric: tuple[str, ...]
    whole: tuple[str, ...] = ()
    doubtful: re.Pattern[str] = re.compile(".*")  # the unknown headings that this is true of

    def used_columns(self, table: Any) -> Columns:
        """A copy, by column, without those that would be ignored: they may be private."""
        columns = _columns(table)
        with suppress(StudyError):  # which reading the table will raise
            used = self.find(list(columns)).values()
            return {name: cells for place, (name, cells) in enumerate(columns.items()) if place in used}
        return columns

    def find(self, header: Sequence[Any]) -> dict[str, int]:
        """Where each column is. Letter case, spaces and punctuation do not matter."""
        known = {_plain(name): name for name in self.required + self.optional}
        found: dict[str, int] = {}
        for place, heading in enumerate(header):
            if (name := known.get(_plain(heading))) and found.setdefault(name, place) != place:
                raise StudyError(f"there are two {name} columns; remove one")
        for name in self.required:
            if name not in found:
                raise StudyError(
                    f"there is no {name} column among {brief(list(header))}; the table needs {', '.join(self.required)}"
                )
        for heading in header if len(found) < len(known) else ():
            if (
                (word := _plain(heading)) not in known
                and self.doubtful.fullmatch(word)
                and not _REMARKS.fullmatch(word)
            ):
                absent = " or ".join(name for name in self.optional if name not in found)
                raise StudyError(
                    f"the column {brief(heading)} is unknown; name it {absent}, or notes to have it ignored"
                )
        return found


def _plain(heading: Any) -> str:
    return re.sub(r"[\W_]", "", str(heading).casefold())


def _columns(table: Any) -> Columns:
    """A copy, by column, of a data frame, a mapping of columns or a list of rows."""
    if hasattr(table, "collect"):
        table = table.collect()
    if hasattr(table, "columns"):
        at_most(len(table), MAX_OUTCOMES, "rows")
        table = {name: table[name] for name in table.columns}
    if isinstance(table, Mapping) and all(
        np.iterable(cells) and not isinstance(cells, str) for cells in table.values()
    ):
        columns = {name: cells.to_list() if hasattr(cells, "to_list") else list(cells) for name, cells in table.items()}
        if len(set(map(len, columns.values()))) > 1:
            raise ValueError("must have columns of one length")
        return columns
    if isinstance(table, list | tuple) and all(isinstance(row, Mapping) for row in table):
        return {name: [row.get(name) for row in table] for name in {name: 0 for row in table for name in row}}
    raise ValueError(f"must be a list of mappings, a mapping of columns or a DataFrame, not {brief(table)}")


def read_table(source: Path | Columns, layout: Layout) -> Sheet:
    if isinstance(source, Path):
        data = read_bytes(source)
        sheet = _typed(_parquet(data), layout) if data.startswith(b"PAR1") else _delimited(decode(data), layout)
    else:
        sheet = _typed(source, layout)
    if not sheet.places:
        raise StudyError("the table has no rows")
    at_most(len(sheet.places), MAX_OUTCOMES, "rows")
    return sheet


def _parquet(data: bytes) -> Columns:
    import polars as pl

    try:
        frame = pl.scan_parquet(data)
        at_most(frame.select(pl.len()).collect().item(), MAX_OUTCOMES, "rows")
        return _columns(frame)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise StudyError(f"this Parquet file cannot be read: {str(error).splitlines()[0]}") from None


def _typed(table: Columns, layout: Layout) -> Sheet:
    given = list(table.values())
    if not any(given):
        return Sheet({}, ())
    columns = {name: given[place] for name, place in layout.find(list(table)).items()}
    sheet = Sheet(columns, range(1, len(given[0]) + 1))
    _check_decimal_marks(sheet, layout, ",")
    return sheet


def _delimited(text: str, layout: Layout) -> Sheet:
    at_most(text.count("\n") - _HEADER_WITHIN, MAX_OUTCOMES, "rows")
    separator, header_line, header = _header(text, layout)
    found = layout.find(header)
    width = max(place for place, heading in enumerate(header) if heading.strip()) + 1
    flat: list[str] = []  # a list for each row would keep the garbage collector busy
    lines = []
    # A quote that is never closed swallows every later row, and with them this last one.
    for line, row in _records(f"{text}\n{_END}", separator):
        if row[0] == _END:
            break
        is_remark = row[0].startswith("#") and not "".join(row[len(layout.required) - 1 :]).strip()
        if line <= header_line or is_remark:
            continue
        if len(row) != width:
            if "".join(row[width:]).strip():
                raise StudyError(
                    f"line {line} has more cells than the header; put quotes around a value that has a {separator!r}"
                )
            row = row[:width] + [""] * (width - len(row))
        flat += row
        lines.append(line)
    else:
        raise StudyError(f"line {line} has a quote that is never closed")
    sheet = Sheet({name: flat[place::width] for name, place in found.items()}, lines, is_text=True)
    _check_decimal_marks(sheet, layout, separator)
    return sheet


def _records(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that has anything in it, with the line that it starts on."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            if "".join(row).strip():
                yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise StudyError(f"line {line} cannot be read ({error}); look for a quote that is not closed") from None


def _header(text: str, layout: Layout) -> tuple[str, int, list[str]]:
    """The separator, line and cells that name the most columns. Whatever is above them is a title."""
    required, opening = set(map(_plain, layout.required)), text[: csv.field_size_limit()]
    candidates = [(s, line, row) for s in _SEPARATORS for line, row in islice(_records(opening, s), _HEADER_WITHIN)]
    if not candidates:
        raise StudyError("the file is empty")
    return max(candidates, key=lambda candidate: len(required.intersection(map(_plain, candidate[2]))))


def _check_decimal_marks(sheet: Sheet, layout: Layout, separator: str) -> None:
    """Refuse a table in which a point or a comma might group thousands. Every one that is left marks decimals."""
    sure: dict[str, tuple[int, str]] = {}
    unsure: dict[str, tuple[int, str]] = {}
    for name in layout.numeric:
        for row, cell in enumerate(sheet.columns.get(name, ())):
            if isinstance(cell, str) and ("." in cell) != ("," in cell):
                mark = "." if "." in cell else ","
                if name in layout.whole and _MAYBE_THOUSANDS.fullmatch(cell):
                    raise sheet.refusal(row, name, f"is ambiguous; write it with no {mark!r}")
                if mark not in sure:
                    (unsure if _MAYBE_THOUSANDS.fullmatch(cell) else sure).setdefault(mark, (row, name))
    if len(sure) == 2:
        raise sheet.refusal(*max(sure.values()), "has another decimal mark than the numbers before it; use just one")
    for mark, place in unsure.items():
        if mark not in sure and (sure or mark == "," or separator == ";"):
            raise sheet.refusal(*place, f"is ambiguous; remove a {mark!r} that marks thousands, or add a 0 to decimals")
