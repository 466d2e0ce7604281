"""Excel and OpenDocument workbooks."""

import io
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
lazy from python_calamine import CalamineError, CalamineWorkbook

from fastrl.envs.io import cells
from fastrl.envs.io.layouts import HEADER_WITHIN, Layout, listed
from fastrl.envs.io.sheet import Sheet
from fastrl.errors import StudyError

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # of .xlsx and .ods, and of .xls

Rows = list[tuple[int, Sequence[object]]]  # each with its number


def read_workbook(data: bytes, layout: Layout, name: str | None) -> Sheet:
    """The named worksheet, or else the one that has the columns."""
    worksheets = _worksheets(data)
    if name is not None and name not in worksheets:
        raise StudyError(f"sheet: there is no worksheet {name!r} among {listed(list(worksheets))}")
    headers = {key: _header(rows, layout) for key, rows in worksheets.items() if rows and name in (None, key)}
    if not headers:
        raise StudyError("the file is empty" if name is None else f"the worksheet {name!r} is empty")
    most = max(likeness[0] for likeness, _ in headers.values())
    chosen, *others = (key for key, (likeness, _) in headers.items() if likeness[0] == most)
    if others and most:
        raise StudyError(f'the worksheets {listed([chosen, *others])} all fit; pick one, as in sheet = "{chosen}"')
    (_, header), *rows = worksheets[chosen][headers[chosen][1] :]
    rows = [(number, row) for number, row in rows if not _is_remark(row)]
    columns = {key: [row[place] for _, row in rows] for key, place in layout.find(header).items()}
    return Sheet(columns, np.array([number for number, _ in rows]), is_typed_in=True)


def _worksheets(data: bytes) -> dict[str, Rows]:
    """Without their blank rows."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        grids = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in book.sheet_names
        }
    except CalamineError as error:
        raise StudyError(f"this cannot be read as a workbook: {error}") from None
    return {
        name: [(number, row) for number, row in enumerate(grid, 1) if not all(map(cells.is_blank, row))]
        for name, grid in grids.items()
    }


def _header(rows: Rows, layout: Layout) -> tuple[tuple[int, int], int]:
    """Its likeness, and its place among the rows."""
    opening = [row for _, row in rows[:HEADER_WITHIN]]
    likenesses = [layout.likeness(row, following) for row, following in pairwise([*opening, []])]
    return max(likenesses), likenesses.index(max(likenesses))


def _is_remark(row: Sequence[object]) -> bool:
    return str(row[0]).startswith("#") and all(map(cells.is_blank, row[1:]))
