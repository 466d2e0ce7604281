"""A table's cells by column, and their conversion to numbers, flags and labels.

A column from a file is a polars series. One from Python is a list, whose cells may be of any types.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np
import polars as pl

from fastrl.arrays import Flags, Floats, Integers, Label
from fastrl.envs.io import cells
from fastrl.envs.limits import MAX_REWARD
from fastrl.errors import StudyError
from fastrl.schema import brief

type Column = pl.Series | list[object]


@dataclass(frozen=True)
class Sheet:
    columns: Mapping[str, Column]
    places: Integers  # each row's number, as its author would count
    unit: str = "row"
    is_typed_in: bool = False  # from text or a workbook, where two spellings may be meant as one label
    headings: Mapping[str, str] = field(default_factory=dict)  # the user's, for columns that go by another name

    def take(self, rows: Integers) -> Sheet:
        columns = {
            name: column[rows] if isinstance(column, pl.Series) else [column[row] for row in rows.tolist()]
            for name, column in self.columns.items()
        }
        return replace(self, columns=columns, places=self.places[rows])

    def refusal(self, row: int, name: str, complaint: str) -> StudyError:
        cell = self.columns[name][row]
        subject = self.headings.get(name, name) + ("" if cells.is_blank(cell) else f" {brief(cell)}")
        return StudyError(f"{self.unit} {self.places[row]}: {subject} {complaint}")

    def require(self, fine: Flags, name: str, complaint: str) -> None:
        if not fine.all():
            raise self.refusal(int(fine.argmin()), name, complaint)

    def blanks(self, name: str, marks: tuple[str, ...] = ()) -> Flags:
        """The cells that are empty, or that have one of these marks in any letter case."""
        if not isinstance(column := self.columns[name], pl.Series) or column.dtype.is_nested():
            return np.array([cells.is_blank(cell) or str(cell).strip().lower() in marks for cell in column], np.bool_)
        return (
            column.cast(pl.String).str.strip_chars().str.to_lowercase().is_in(["", *marks]).fill_null(True).to_numpy()
        )

    def texts(self, name: str) -> pl.Series | None:
        """The cells that are text, with nulls for the others. None if there are none."""
        column = self.columns[name]
        if isinstance(column, pl.Series):
            return column if column.dtype == pl.String else None
        if not any(issubclass(kind, str) for kind in set(map(type, column))):
            return None
        return pl.Series(
            [cell.encode(errors="replace").decode() if isinstance(cell, str) else None for cell in column],
            dtype=pl.String,
        )

    def numbers(
        self, name: str, default: float | None = None, convert: Callable[[object], float] = cells.number
    ) -> Floats:
        if name not in self.columns:
            return np.full(len(self.places), default)
        values = _plain_numbers(self.columns[name])
        if len(others := np.flatnonzero(~(np.abs(values) <= MAX_REWARD))):
            rest = (
                self if len(others) == len(values) else replace(self, columns={name: self.columns[name]}).take(others)
            )
            converted, codes = rest._converted(name, convert, default)
            values[others] = np.array(converted, np.float64)[codes]
        return values

    def flags(self, name: str) -> Flags:
        if name not in self.columns:
            return np.zeros(len(self.places), np.bool_)
        converted, codes = self._converted(name, cells.flag, False)
        return np.array(converted, np.bool_)[codes]

    def labels(self, *names: str) -> tuple[tuple[Label, ...], list[Integers]]:
        """The labels that these columns share, and each column as indices into them."""
        converted = {name: self._converted(name, cells.label) for name in names}
        spellings: dict[Label, str] = {}
        for name, (texts, codes) in converted.items() if self.is_typed_in else ():
            for code, text in enumerate(texts):
                if (other := spellings.setdefault(cells.likeness(text), text)) != text:
                    mend = "spell them alike, or give them different names"
                    raise self.refusal(_first(codes, code), name, f"may or may not be the same as {other!r}; {mend}")
        labels = cells.ordered(dict.fromkeys(text for texts, _ in converted.values() for text in texts))
        index = {text: number for number, text in enumerate(labels)}
        indices = [np.array([index[text] for text in texts], np.int64)[codes] for texts, codes in converted.values()]
        return tuple(labels.values()), indices

    def _converted[T](
        self, name: str, convert: Callable[[object], T], default: T | None = None
    ) -> tuple[list[T], Integers]:
        """What each distinct cell means, in the order of their first rows; and which of them each row has."""
        distinct, codes = self._distinct(name)
        values = []
        for code, cell in enumerate(distinct):
            try:
                if (value := default if cells.is_blank(cell) else convert(cell)) is None:
                    raise ValueError("is empty; fill it in, or remove the row")
            except ValueError as error:
                raise self.refusal(_first(codes, code), name, str(error)) from None
            values.append(value)
        return values, codes

    def _distinct(self, name: str) -> tuple[list[object], Integers]:
        if isinstance(column := self.columns[name], pl.Series) and not column.dtype.is_nested():
            distinct = column.unique(maintain_order=True)
            codes = column.to_physical().replace_strict(
                distinct.to_physical(), np.arange(len(distinct), dtype=np.int32)
            )
            return distinct.to_list(), codes.to_numpy()
        known: dict[object, int] = {}
        listed: list[int] = []
        try:
            listed.extend(known.setdefault(cell, len(known)) for cell in column)
        except TypeError:
            raise self.refusal(len(listed), name, "is not a single value") from None
        return list(known), np.array(listed, np.int32)


def _first(codes: Integers, code: int) -> int:
    return int((codes == code).argmax())


def _plain_numbers(column: Column) -> Floats:
    """The quick way. It gives NaN for a cell that needs a closer look."""
    if isinstance(column, pl.Series):
        if column.dtype == pl.String:
            numbers = column.cast(pl.Float64, strict=False)
            is_untidy = numbers.has_nulls() and column.str.contains("[0-9]").any()  # unlike TRUE and FALSE
            column = column.str.strip_chars().str.replace(",", ".", literal=True) if is_untidy else numbers
        if column.dtype.is_numeric() or column.dtype in (pl.String, pl.Boolean):
            return column.cast(pl.Float64, strict=False).to_numpy(writable=True)
    else:
        with suppress(TypeError, ValueError, OverflowError):
            return np.fromiter(map(float, cast(list[float], column)), np.float64)
    return np.full(len(column), np.nan)
