"""Delimited text. The header and the separator are found here, and polars reads the rows."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

import polars as pl

from fastrl.envs.io.layouts import HEADER_WITHIN, Layout
from fastrl.envs.io.sheet import Sheet
from fastrl.envs.limits import MAX_OUTCOMES, at_most
from fastrl.errors import StudyError

_SEPARATORS = ",;\t|"
_END = "\0end"
_SPARE = 2  # columns past the header's, in which a cell shows that a row is too long


class Record(NamedTuple):
    first_line: int
    last_line: int
    cells: list[str]


def read_delimited(data: bytes, layout: Layout) -> tuple[Sheet, str]:
    """From UTF-8, the table and its separator."""
    if b"\r" in data and data.count(b"\r") != data.count(b"\r\n"):  # polars knows the other two line endings
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    at_most(data.count(b"\n") - HEADER_WITHIN, MAX_OUTCOMES, "rows")
    separator, header = _header(data[: csv.field_size_limit()].decode(errors="ignore"), layout)
    found = layout.find(header.cells)
    width = max(place for place, heading in enumerate(header.cells) if heading.strip()) + 1
    body = io.BytesIO(data)  # which copies nothing
    title = b"".join(islice(body, header.last_line))
    if not (is_simple := _is_simply_quoted(data, len(title), separator)):
        data = title + _requoted(body.read(), separator, header.last_line)
    frame = _scan(data, separator, header.last_line, width, may_span_lines=not is_simple)
    rows = _rows(frame, width, layout, found)
    lines = rows["line"].to_numpy()
    for line in lines[rows["is_long"].to_numpy()][:1]:
        raise StudyError(
            f"line {line} has more cells than the header; put quotes around a value that has a {separator!r}"
        )
    return Sheet({name: rows[str(place)] for name, place in found.items()}, lines, "line", is_typed_in=True), separator


def _header(opening: str, layout: Layout) -> tuple[str, Record]:
    """The separator and the record that look most like it. Whatever is above that is a title."""
    candidates = [
        (layout.likeness(record.cells, following.cells), separator, record)
        for separator in _SEPARATORS
        for record, following in pairwise([*islice(_filled(opening, separator), HEADER_WITHIN), Record(0, 0, [])])
    ]
    if not candidates:
        raise StudyError("the file is empty")
    return max(candidates, key=lambda candidate: candidate[0])[1:]


def _filled(text: str, separator: str) -> Iterator[Record]:
    return (record for record in _records(text, separator) if "".join(record.cells).strip())


def _records(text: str, separator: str, lines_above: int = 0) -> Iterator[Record]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    line = lines_above + 1
    try:
        for cells in reader:
            yield Record(line, lines_above + reader.line_num, cells)
            line = lines_above + reader.line_num + 1
    except csv.Error as error:
        raise StudyError(f"line {line} cannot be read ({error}); look for a quote that is not closed") from None


def _is_simply_quoted(data: bytes, start: int, separator: str) -> bool:
    """Whether every quote is as RFC 4180 has it, which polars requires, and closes on its own line."""
    inside = rf"[^{re.escape(separator)}\r\n]"
    quoted = rf'(?<!{inside})"[^"\n]*+(?:""[^"\n]*+)*+"(?!{inside})'
    return b'"' not in data or bool(re.compile(rf'(?:[^"]*+{quoted})*+[^"]*+'.encode()).fullmatch(data, start))


def _requoted(data: bytes, separator: str, lines_above: int) -> bytes:
    """As RFC 4180 has it. People also type 5" nail, and put spaces around quotes."""
    writer = csv.writer(text := io.StringIO(), delimiter=separator, lineterminator="\n")
    # A quote that is never closed swallows every later row, and with them this last one.
    for record in _records(f"{data.decode()}\n{_END}", separator, lines_above):
        if record.cells == [_END]:
            return text.getvalue().encode()
        writer.writerow(record.cells)
    raise StudyError(f"line {record.first_line} has a quote that is never closed")


def _scan(data: bytes, separator: str, lines_above: int, width: int, may_span_lines: bool) -> pl.LazyFrame:
    """Each row's `line`, and its cells as text, in columns that are named by their places."""
    names = list(map(str, range(width + _SPARE)))
    frame = pl.scan_csv(
        data,
        has_header=False,
        separator=separator,
        schema=dict.fromkeys(names, pl.String),
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
        raise_if_empty=False,
        skip_lines=lines_above,
        row_index_name="line",
        row_index_offset=lines_above + 1,
    )
    breaks = pl.sum_horizontal(pl.col(names).str.count_matches("\n", literal=True))
    return frame.with_columns(pl.col("line") + breaks.cum_sum() - breaks) if may_span_lines else frame


def _rows(frame: pl.LazyFrame, width: int, layout: Layout, found: dict[str, int]) -> pl.DataFrame:
    """Those that are neither blank nor remarks, with just the columns that were found, and `is_long`."""

    def is_filled(start: int) -> pl.Expr:
        return pl.any_horizontal(f"has {k}" for k in range(start, width + _SPARE))

    cells = pl.col(map(str, range(width + _SPARE)))
    frame = frame.with_columns(cells.str.strip_chars().ne("").fill_null(False).name.prefix("has "))
    is_remark = pl.col("0").str.starts_with("#").fill_null(False) & ~is_filled(len(layout.required) - 1)
    used = [pl.col(str(k)).cast(pl.Categorical if name in layout.labels else pl.String) for name, k in found.items()]
    frame = frame.filter(is_filled(0) & ~is_remark).select("line", *used, is_long=is_filled(width))
    return frame.collect(engine="streaming")
