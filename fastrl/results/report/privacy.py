"""A report is for sharing, so it holds no observations and no local paths."""

import copy
import re
from collections.abc import Mapping, Sized
from pathlib import PureWindowsPath
from typing import cast

import polars as pl

from fastrl.envs import EmpiricalBandit
from fastrl.stats.analysis import Analysis
from fastrl.study import Design, files

# The folders of an absolute path, in a text of its own or in a JSON string.
_FOLDERS = re.compile(r'(?:^|(?<="))(?:[A-Za-z]:|~)?(?:[/\\]+[^/\\"]+)*[/\\]+(?=[^/\\"])')


def shareable(result: Analysis) -> Analysis:
    """The same result, whose settings name a file without its folder, and a table by number."""
    table = pl.DataFrame([_column(column) for column in result.study.table])
    if table.equals(result.study.table):
        return result
    study = copy.copy(result.study)
    vars(study)["table"] = table
    shared = Analysis(study, result.records)
    shared.objectives, shared.raced, shared.raced_overall = result.objectives, result.raced, result.raced_overall
    return shared


def _column(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String or column.name in ("env", "agent") or column.name.endswith("_formula"):
        return column
    names: dict[str, str] = {}
    for number, text in enumerate(column.drop_nulls().unique(maintain_order=True), 1):
        name = f"table {number}" if column.name == "env_rows" else _text(column.name.removeprefix("env_"), text)
        names[text] = f"{name} ({number})" if name in names.values() else name
    return column.replace(names)


def _text(key: str, text: str) -> str:
    return PureWindowsPath(text).name if key == "path" else _FOLDERS.sub("", text)  # which splits at either slash


def study_file(study: Design) -> str:
    """A log that was given as rows, or is stored with the run, becomes a file for the reader to supply."""
    written = study.to_dict()
    for number, block in enumerate(files.blocks_of(written, "env"), 1):
        if block["kind"] == EmpiricalBandit.kind and (rows := block.pop("rows", None)) is not None:
            names = [f"log_{number}_{k}.csv" for k in range(1, len(cast(Sized, rows)) + 1)]
            block["path"] = names if isinstance(rows, list) else f"log_{number}.csv"
    return files.write_study({key: _without_folders(key, value) for key, value in written.items()})


def _without_folders(key: str, value: object) -> object:
    if key in ("label", "rows", "map"):
        return value
    if isinstance(value, Mapping):
        return {name: _without_folders(name, item) for name, item in value.items()}
    if isinstance(value, list):
        return [_without_folders(key, item) for item in value]
    return _text(key, value) if isinstance(value, str) else value
