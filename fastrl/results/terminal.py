"""Tables and paragraphs that fit a terminal. A user's text is never read as markup or as a terminal's codes."""

import re
import shutil
import textwrap
from collections.abc import Sequence

import polars as pl

_GAP = "  "
_WIDEST_TEXT = 28


def width() -> int:
    return shutil.get_terminal_size((100, 24)).columns


def paragraph(text: str, indent: str = "") -> str:
    wrapper = textwrap.TextWrapper(max(width(), 40), subsequent_indent=indent, break_on_hyphens=False)
    return "\n".join(wrapper.fill(printable(line)) for line in text.splitlines())


def table(frame: pl.DataFrame, spare: Sequence[str] = ()) -> str:
    """Where the frame is too wide, each group of `spare` columns goes in turn, and then the last columns."""
    columns = {column.name: _column(column) for column in frame}
    for names in [*map(str.split, spare), *([name] for name in reversed(frame.columns[1:]))]:
        if len(_GAP.join(lines[0] for lines in columns.values())) > width():
            columns = {name: lines for name, lines in columns.items() if name not in names}
    lines = [_GAP.join(line).rstrip() for line in zip(*columns.values(), strict=True)]
    if left_out := [name for name in frame.columns if name not in columns]:
        lines.append(paragraph(f"(No room for {', '.join(left_out)}.)"))
    return "\n".join(lines)


def _cell(value: object) -> str:
    if value is None or isinstance(value, bool):
        return "yes" if value else ""
    if isinstance(value, float):
        return f"{value:.0f}" if 1e5 <= abs(value) < 1e10 else f"{value:#.5g}".removesuffix(".")
    return str(value)


def _column(column: pl.Series) -> list[str]:
    lines = [printable(line) for line in (column.name, *map(_cell, column))]
    lines = [line if len(line) <= _WIDEST_TEXT else f"{line[: _WIDEST_TEXT - 1]}…" for line in lines]
    size = max(map(len, lines))
    return [line.rjust(size) if column.dtype.is_numeric() else line.ljust(size) for line in lines]


def printable(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)
