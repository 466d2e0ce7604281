"""The columns of a kind of table, and finding them among a user's headings."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from fastrl.errors import StudyError
from fastrl.schema import brief, suggestion

# From our names to the user's headings. False says that the table has no such column.
type Renaming = Mapping[str, str | list[str] | Literal[False]]

HEADER_WITHIN = 100  # rows
REMARKS = re.compile(r"|notes?|comments?|remarks?|description|id|index|row|unnamed\d*")


@dataclass(frozen=True)
class Layout:
    """An unknown column may be meant as an optional one that is absent, and is then refused."""

    required: tuple[str, ...]
    optional: tuple[str, ...]
    labels: tuple[str, ...]  # the others hold numbers
    whole: tuple[str, ...] = ()
    # For optional columns: the unknown headings that may be meant as one.
    doubtful: Mapping[str, re.Pattern[str]] = field(default_factory=dict)
    otherwise: str = ""  # what else may help where a column is missing
    renamed: Renaming = field(default_factory=dict)

    def read_renaming(self, columns: object) -> Renaming:
        """Validate a `columns` parameter."""
        names = self.required + self.optional
        if not isinstance(columns, Mapping):
            raise ValueError(f'must map our names to yours, as in {{ reward = "profit" }}, not {brief(columns)}')
        for name, heading in columns.items():
            if name not in names:
                turned = f' Ours come first, as in {{ {heading} = "{name}" }}.' if heading in names else ""
                raise ValueError(f"has the name {brief(name)}.{turned or ' ' + suggestion(name, names)}")
            headings = heading if name == "arm" and isinstance(heading, list | tuple) and heading else [heading]
            if not all(isinstance(each, str) for each in headings) and not (heading is False and name in self.optional):
                raise ValueError(f"must give {name} a heading, as text, not {brief(heading)}")
        return {name: list(x) if isinstance(x, tuple) else x for name, x in columns.items()}

    def likeness(self, row: Sequence[object], following: Sequence[object]) -> tuple[int, int]:
        """How much a row looks like the header. If none names a column, the fullest is the best guess."""
        wanted = {plain(self.renamed.get(name, name)) for name in self.required}
        return len(wanted.intersection(map(plain, row))), sum(map(bool, map(plain, row)))

    def find(self, header: Sequence[object]) -> dict[str, int]:
        """Where each column is. Letter case, spaces and punctuation do not matter."""
        found = self.places(header, self.required + self.optional)
        if missing := [name for name in self.required if name not in found]:
            keys = ", ".join(f'{name} = "..."' for name in missing)
            raise StudyError(
                f"there is no {missing[0]} column among {listed(header)}; "
                f"say which is which with columns = {{ {keys} }}{self.otherwise}"
            )
        self.refuse_doubtful(header, found)
        return found

    def places(self, header: Sequence[object], names: Sequence[str]) -> dict[str, int]:
        """Of those of these columns that the table has."""
        found = {name: place_of(header, str(self.renamed[name]), name) for name in names if self.renamed.get(name)}
        if len(set(found.values())) < len(found):
            raise StudyError("columns gives two names the same heading; give each its own")
        taken = set(found.values())
        for name in (name for name in names if name not in self.renamed):
            places = [k for k, heading in enumerate(header) if plain(heading) == plain(name) and k not in taken]
            if len(places) > 1:
                raise StudyError(f"there are two {name} columns; remove one")
            if places:
                found[name] = places[0]
        return found

    def refuse_doubtful(self, header: Sequence[object], found: Mapping[str, int]) -> None:
        absent = [name for name in self.doubtful if name not in found and name not in self.renamed]
        for place, heading in enumerate(header):
            if place in found.values() or REMARKS.fullmatch(word := plain(heading)):
                continue
            if meant := [name for name in absent if self.doubtful[name].fullmatch(word)]:
                ignoring = ", ".join(f"{name} = false" for name in meant)
                raise StudyError(
                    f"the column {brief(heading)} may be meant as {' or '.join(meant)}; if so give "
                    f'columns = {{ {meant[0]} = "{heading}" }}, and if not columns = {{ {ignoring} }}'
                )

    def headings(self) -> dict[str, str]:
        return {name: heading for name, heading in self.renamed.items() if isinstance(heading, str)}


def place_of(header: Sequence[object], heading: str, name: str) -> int:
    """Of a heading that `columns` gives for `name`. An exact match comes before a likeness."""
    exact = [k for k, each in enumerate(header) if str(each).strip() == heading.strip()]
    places = exact or [k for k, each in enumerate(header) if plain(each) == plain(heading) != ""]
    if len(places) != 1:
        fault = "there are two such columns" if places else f"there is no such column among {listed(header)}"
        raise StudyError(f"columns gives {name} the heading {brief(heading)}, but {fault}")
    return places[0]


def plain(heading: object) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFC", str(heading)).casefold())


def listed(header: Sequence[object]) -> str:
    return ", ".join(map(brief, header[:20])) + ", ..." * (len(header) > 20)
