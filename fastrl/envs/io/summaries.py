"""Telling a spreadsheet's totals and subtotals from observations."""

import re

import numpy as np
import polars as pl

from fastrl.arrays import Floats, Integers, Label

TOTALS = r"(?:grand |sub ?)?totals?"
SUMMARIES = rf"(?:{TOTALS}|sum|summary|mean|average|avg|count|result|all|overall)"


def words(label: object) -> str:
    return " ".join(re.findall(r"[^\W_]+", str(label).casefold()))


def summary_row(labels: tuple[Label, ...], arm: Integers, rewards: Floats) -> int | None:
    """The first row that is a total or a subtotal, by its label or by its reward."""
    names, sizes = list(map(words, labels)), np.bincount(arm)
    known = set(names)
    for row in pl.Series(arm).arg_unique():
        name = names[k := arm[row]]
        of_arm = re.fullmatch(rf"(.+?) {SUMMARIES}", name) or re.fullmatch(rf"{SUMMARIES} (?:of |for )?(.+)", name)
        if of_arm and of_arm[1] in known and (sizes[k] == 1 or _sums_rows_above(rewards, arm, row)):
            return row
        if re.fullmatch(TOTALS, name) and sizes[k] < len(labels):
            return row
        if re.fullmatch(SUMMARIES, name) and sizes[k] == 1 and (row == len(arm) - 1 or sizes.max() > 1):
            return row
        # In any language, a subtotal names the arm above it and adds up its rows.
        names_arm_above = row and f" {names[arm[row - 1]]} " in f" {name} " and sizes[arm[row - 1]] > 1
        if names_arm_above and sizes[k] == 1 and _sums_rows_above(rewards, arm, row):
            return row
    return None


def _sums_rows_above(rewards: Floats, arm: Integers, row: int) -> bool:
    """Whether this row's reward is the sum, other than 0, of the run of one arm's rows just above it."""
    first = int(np.flatnonzero(np.append(True, arm[:row] != arm[row - 1]))[-1])
    above, own = rewards[first:row], rewards[row]
    return len(above) > 1 and own != 0 and bool(np.isclose(above.sum(), own))
