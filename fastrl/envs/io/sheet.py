"""A table's cells by column, and their conversion to numbers, flags and labels."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastrl.arrays import Flags, Floats, Integers, Label
from fastrl.envs.io import cells
from fastrl.envs.limits import MAX_REWARD
from fastrl.errors import StudyError
from fastrl.schema import brief


@dataclass(frozen=True)
class Sheet:
    columns: Mapping[str, list[Any]]
    places: Sequence[int]  # each row's number, as its author would count
    is_text: bool = False  # from a text file, which cannot show whether 01 is a number or a name

    def refusal(self, row: int, name: str, complaint: str) -> StudyError:
        cell = self.columns[name][row]
        return StudyError(f"{self._place(row)}: {name}{'' if cells.is_blank(cell) else ' ' + brief(cell)} {complaint}")

    def require(self, fine: Flags, name: str, complaint: str) -> None:
        if not fine.all():
            raise self.refusal(int(fine.argmin()), name, complaint)

    def numbers(self, name: str, default: float | None = None) -> Floats:
        with suppress(KeyError, TypeError, ValueError, OverflowError):  # the quick way, for a column of plain numbers
            column = self.columns[name]
            if self.is_text:
                column = [cell.replace(",", ".").replace("_", "?") for cell in column]  # Python reads 1_0 as 10
            values = np.fromiter(map(float, column), np.float64)
            if (np.abs(values) <= MAX_REWARD).all():
                return values
        return np.array(self._converted(name, cells.number, default), np.float64)

    def flags(self, name: str) -> Flags:
        return np.array(self._converted(name, cells.flag, False), np.bool_)

    def labels(self, *names: str) -> tuple[tuple[Label, ...], list[Integers]]:
        """The labels that these columns share, and each column as indices into them."""
        texts = {name: self._converted(name, cells.label) for name in names}
        distinct: dict[str, str] = {}
        for name, column in texts.items():
            distinct |= {text: name for text in column if text not in distinct}
        spellings: dict[Label, str] = {}
        for text, name in distinct.items() if self.is_text else ():
            if (other := spellings.setdefault(cells.likeness(text), text)) != text:
                complaint = f"may or may not be the same as {other!r}; spell them alike, or give them different names"
                raise self.refusal(texts[name].index(text), name, complaint)
        labels = cells.ordered(distinct)
        index = {text: number for number, text in enumerate(labels)}
        return tuple(labels.values()), [np.array(list(map(index.get, column))) for column in texts.values()]

    def _converted(self, name: str, convert: Callable[[Any], Any], default: Any = None) -> list[Any]:
        if name not in self.columns:
            return [default] * len(self.places)
        known: dict[Any, Any] = {}
        values = []
        for row, cell in enumerate(self.columns[name]):
            try:
                if cell not in known:
                    known[cell] = default if cells.is_blank(cell) else convert(cell)
                    if known[cell] is None:
                        raise ValueError("is empty; fill it in")
            except ValueError as error:
                raise self.refusal(row, name, str(error)) from None
            except TypeError:
                raise self.refusal(row, name, "is not a single value") from None
            values.append(known[cell])
        return values

    def _place(self, row: int) -> str:
        return f"{'line' if self.is_text else 'row'} {self.places[row]}"
