"""A log of rewards, with a row for each observation or a column for each arm."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fastrl.arrays import Floats, Integers, Label
from fastrl.envs.io import cells
from fastrl.envs.io.layouts import REMARKS, Layout, Renaming, listed, place_of, plain
from fastrl.envs.io.sheet import Sheet
from fastrl.envs.io.summaries import SUMMARIES, TOTALS, summary_row, words
from fastrl.envs.limits import MAX_ARMS, MAX_OUTCOMES, at_most
from fastrl.errors import StudyError

_COUNTS = (
    r"n|n(obs|rows)|len|size|counts|count(of|star).*|(row|record|user)count|num|numberof.*|freq(uency)?|weights?"
    r"|occurrences|times|impressions|pulls|trials|users|visitors"
)
LAYOUT = Layout(
    required=("arm", "reward"),
    optional=("count", "segment"),
    labels=("arm", "segment"),
    whole=("count",),
    doubtful={"count": re.compile(_COUNTS)},
    otherwise=", or give wide = true if each arm has a column of rewards",
)
_MISSING = ("na", "n/a", "#n/a", "nan", "<na>", "null")
_PICK_ARMS = 'list the arms\' columns, as in columns = { arm = ["A", "B"] }'
_FEWEST_TO_COUNT = 4  # rows, before a column that goes up by ones is taken for their numbers


class StoredLog(dict[str, list[object]]):
    """Columns from a stored run, which opens as it ran, whatever its arms are called."""


class Log(NamedTuple):
    arms: tuple[Label, ...]
    segments: tuple[Label, ...]  # none if it has no such column
    observations: tuple[Floats, ...]  # of each arm, segment by segment

    def columns(self) -> dict[str, list[object]]:
        """A table that reads back as this log, in its order. It has counts if they make it much shorter."""
        cell = np.arange(len(self.observations)).repeat(list(map(len, self.observations)))
        rewards = np.concatenate(self.observations)
        firsts = np.flatnonzero(np.append(True, (cell[1:] != cell[:-1]) | (rewards[1:] != rewards[:-1])))
        is_shorter = 2 * len(firsts) < len(cell)
        rows = firsts if is_shorter else slice(None)
        segment, arm = np.divmod(cell[rows], len(self.arms))
        columns = {"arm": [self.arms[k] for k in arm.tolist()], "reward": rewards[rows].tolist()}
        if self.segments:
            columns["segment"] = [self.segments[k] for k in segment.tolist()]
        return columns | ({"count": np.diff(firsts, append=len(cell)).tolist()} if is_shorter else {})


@dataclass(frozen=True)
class WideLayout(Layout):
    """Every column is an arm, unless `columns` lists them. A sheet has each under its heading."""

    def likeness(self, row: Sequence[object], following: Sequence[object]) -> tuple[int, int]:
        """The header has the most words, of the rows that have a number just below."""
        named = len(set(map(plain, self._listed)).intersection(map(plain, row)))
        words = sum(bool(plain(cell)) and not _is_reward(cell) for cell in row)
        return named or words * any(map(_is_reward, following)), words

    def find(self, header: Sequence[object]) -> dict[str, int]:
        found = self.places(header, self.optional)
        places = [place_of(header, heading, "arm") for heading in self._listed] or self._unlisted(header, found)
        for place in places:
            if found.setdefault(heading := _heading(header[place]), place) != place or heading in self.optional:
                raise StudyError(f"there are two columns {heading!r}; rename one")
        self.refuse_doubtful(header, found)
        return found

    @property
    def _listed(self) -> list[str]:
        return [arms] if isinstance(arms := self.renamed.get("arm", []), str) else arms or []

    def _unlisted(self, header: Sequence[object], found: dict[str, int]) -> list[int]:
        places = [k for k, cell in enumerate(header) if k not in found.values() and not REMARKS.fullmatch(plain(cell))]
        headings = [header[place] for place in places]
        if {"arm", "reward"} <= set(map(plain, headings)):
            raise StudyError("the table has the columns arm and reward, so it is not wide; remove wide")
        if all(isinstance(heading, str) and _is_reward(heading) and not heading.isalpha() for heading in headings):
            raise StudyError(f"{listed(header)} may be rewards and not the arms' names; add a header, or {_PICK_ARMS}")
        for heading in headings:
            if re.fullmatch(SUMMARIES, words(heading)) or re.fullmatch(_COUNTS, plain(heading)):
                raise StudyError(f"the column {heading!r} does not look like an arm; {_PICK_ARMS}")
        return places


def layout_of(columns: Renaming | None, wide: bool) -> Layout:
    renamed = columns or {}
    if wide and "reward" in renamed:
        raise StudyError("with wide, each arm's column holds its rewards; remove reward from columns")
    if not wide and isinstance(renamed.get("arm"), list):
        raise StudyError("columns lists several headings for arm; give wide = true if each arm has its own column")
    return replace(WideLayout(**vars(LAYOUT)) if wide else LAYOUT, renamed=renamed)


def read_log(sheet: Sheet, layout: Layout, refuse_summaries: bool = True) -> Log:
    if isinstance(layout, WideLayout):
        arms, arm, rewards, rows = _wide_rows(sheet, is_listed="arm" in layout.renamed)
    else:
        arms, arm, rewards, rows = *_long_rows(sheet, refuse_summaries), slice(None)
    segments: tuple[Label, ...] = ()
    cell = arm
    if "segment" in sheet.columns:
        segments, (segment,) = sheet.labels("segment")
        is_total = np.array([refuse_summaries and bool(re.fullmatch(TOTALS, words(each))) for each in segments])
        sheet.require(~is_total[segment], "segment", "looks like a summary of other rows; remove that line")
        cell = segment[rows] * len(arms) + arm
    at_most(size := len(arms) * max(len(segments), 1), MAX_ARMS, "segments × arms" if segments else "arms")
    if "count" in sheet.columns:
        counts = sheet.numbers("count")
        sheet.require((counts >= 0) & (counts % 1 == 0), "count", "is not a whole number of 0 or more")
        at_most(int(counts[rows].sum()), MAX_OUTCOMES, "observations")
        times = counts[rows].astype(int)
        cell, rewards = cell.repeat(times), rewards.repeat(times)
    sizes = np.bincount(cell, minlength=size)
    for empty in np.flatnonzero(sizes == 0)[:1]:
        segment_number, arm_number = divmod(int(empty), len(arms))
        if not segments:
            raise StudyError(f"arm {arms[arm_number]!r} has no observations; remove it")
        raise StudyError(
            f"arm {arms[arm_number]!r} has no observations in segment {segments[segment_number]!r}; "
            "merge or remove that segment, or ignore them all with columns = { segment = false }"
        )
    order = cell.astype(np.min_scalar_type(size)).argsort(kind="stable")  # small types get a radix sort
    return Log(arms, segments, tuple(np.split(rewards[order], sizes.cumsum()[:-1])))


def _long_rows(sheet: Sheet, refuse_summaries: bool) -> tuple[tuple[Label, ...], Integers, Floats]:
    arms, (arm,) = sheet.labels("arm")
    at_most(len(arms), MAX_ARMS, "arms")
    rewards = sheet.numbers("reward", convert=cells.number_or_flag)
    if refuse_summaries and (row := summary_row(arms, arm, rewards)) is not None:
        raise sheet.refusal(row, "arm", "looks like a summary of other rows; remove that line, or rename the arm")
    return arms, arm, rewards


def _wide_rows(sheet: Sheet, is_listed: bool) -> tuple[tuple[Label, ...], Integers, Floats, Integers | slice]:
    """Also the row of each observation. A missing cell is none."""
    labels = cells.ordered([name for name in sheet.columns if name not in LAYOUT.optional])
    rows = [np.flatnonzero(~sheet.blanks(name, _MISSING)) for name in labels]
    at_most(sum(map(len, rows)), MAX_OUTCOMES, "observations")
    rewards = [_wide_column(sheet, name, own, is_listed) for name, own in zip(labels, rows, strict=True)]
    is_total = all(
        len(x) > 2 and own[-1] == len(sheet.places) - 1 and np.isclose(x[:-1].sum(), x[-1])
        for own, x in zip(rows, rewards, strict=True)
    )
    if is_total and any(np.count_nonzero(x) > 2 for x in rewards):
        raise StudyError(f"{sheet.unit} {sheet.places[-1]} has the sums of the rows above it; remove it")
    arm = np.arange(len(labels)).repeat(list(map(len, rows)))
    return tuple(labels.values()), arm, np.concatenate(rewards), np.concatenate(rows)


def _wide_column(sheet: Sheet, name: str, rows: Integers, is_listed: bool) -> Floats:
    try:
        rewards = (
            replace(sheet, columns={name: sheet.columns[name]}).take(rows).numbers(name, None, cells.number_or_flag)
        )
    except StudyError as error:
        raise StudyError(f"{error}" + f". If that column is no arm, {_PICK_ARMS}" * (not is_listed)) from None
    if not is_listed and len(rewards) >= _FEWEST_TO_COUNT and (np.diff(rewards) == 1).all():
        raise StudyError(f"the column {name!r} numbers the rows, so it does not look like an arm; {_PICK_ARMS}")
    return rewards


def _heading(cell: object) -> str:
    return cells.label(cell if isinstance(cell, str | float) else str(cell))


def _is_reward(cell: object) -> bool:
    try:
        cells.number_or_flag(cell)
    except ValueError:
        return False
    return True
