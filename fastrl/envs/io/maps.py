"""The text of a grid map, as people type or export it."""

import re

from fastrl.envs.limits import MAX_STATES, at_most
from fastrl.errors import StudyError

_LEGEND = "A map has S (start), G (goal), # (wall), . or F (free), H (hole) and C (cliff)"
_SEPARATOR = re.compile(r" *[,;\t] *| ")
_STRAY = re.compile(r"[^SG#.FHCsgfhc]")


def parse_map(text: str) -> tuple[str, ...]:
    """The rows, in capitals and with `.` for every free cell. Blank lines and indentation mean nothing."""
    lines = {number: row for number, line in enumerate(text.splitlines(), 1) if (row := line.strip().rstrip(",; \t"))}
    if not lines:
        raise StudyError(f"the map is empty. {_LEGEND}")
    at_most(sum(map(len, lines.values())) // 3, MAX_STATES, "cells")  # before any slow work; exactly, below
    # Only if every row is spaced out: a lone space may well have been meant as a free cell.
    spaced = {number: _SEPARATOR.split(row) for number, row in lines.items()}
    if all(len(cell) == 1 for cells in spaced.values() for cell in cells):
        lines = {number: "".join(cells) for number, cells in spaced.items()}
    for number, row in lines.items():
        if stray := _STRAY.search(row):
            raise StudyError(f"line {number} has {stray[0]!r} as cell {stray.start() + 1}. {_LEGEND}")
    first, width = next((number, len(row)) for number, row in lines.items())
    for number, row in lines.items():
        if len(row) != width:
            raise StudyError(f"line {number} has {len(row)} cells, but line {first} has {width}; make them equal")
    at_most(width * len(lines), MAX_STATES, "cells")
    rows = tuple(row.upper().replace("F", ".") for row in lines.values())
    if not any("S" in row for row in rows):
        hint = " (a map is one string with a line for each row; a list sweeps maps)" if len(rows) == 1 else ""
        raise StudyError(f"the map has no start; mark a cell with S{hint}")
    return rows
