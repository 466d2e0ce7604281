"""A log of rewards: each arm's observations, with no spreadsheet's summary rows among them."""

import re
from typing import Any

import numpy as np

from fastrl.arrays import Floats, Integers, Label
from fastrl.envs.io.sheet import Sheet
from fastrl.envs.io.tables import Layout
from fastrl.envs.limits import MAX_ARMS, MAX_OUTCOMES, at_most

LAYOUT = Layout(
    required=("arm", "reward"),
    optional=("count",),
    numeric=("reward", "count"),
    whole=("count",),
    doubtful=re.compile(
        r"n|n(obs|rows)|len|size|counts|count(of|star).*|(row|record|user)count|num|numberof.*|freq(uency)?|weights?"
        r"|occurrences|times|impressions|pulls|trials|users|visitors"
    ),
)
_TOTALS = r"(?:grand |sub ?)?totals?"
_SUMMARIES = rf"(?:{_TOTALS}|sum|summary|mean|average|avg|count|result|all|overall)"


class StoredLog(dict[str, list[Any]]):
    """Columns from a stored run, which opens as it ran, whatever its arms are called."""


def by_arm(sheet: Sheet, refuse_summaries: bool = True) -> dict[Label, Floats]:
    labels, (arm,) = sheet.labels("arm")
    at_most(len(labels), MAX_ARMS, "arms")
    if refuse_summaries and (row := _summary_row(sheet, labels, arm)) is not None:
        raise sheet.refusal(row, "arm", "looks like a summary of other rows; remove that line, or rename the arm")
    rewards = sheet.numbers("reward")
    if "count" in sheet.columns:
        counts = sheet.numbers("count")
        sheet.require((counts >= 0) & (counts % 1 == 0), "count", "is not a whole number of 0 or more")
        sheet.require(np.bincount(arm, counts)[arm] > 0, "arm", "has no observations, since its counts are all 0")
        at_most(int(counts.sum()), MAX_OUTCOMES, "observations")
        arm, rewards = arm.repeat(counts.astype(int)), rewards.repeat(counts.astype(int))
    ends = np.bincount(arm).cumsum()[:-1]
    return dict(zip(labels, np.split(rewards[arm.argsort(kind="stable")], ends), strict=True))


def as_columns(observed: dict[Label, Floats]) -> dict[str, list[Any]]:
    """A table that reads back as these observations, in their order. It has counts if they make it much shorter."""
    arm = np.arange(len(observed)).repeat([len(rewards) for rewards in observed.values()])
    rewards, labels = np.concatenate([*observed.values()]), list(observed)
    firsts = np.flatnonzero(np.append(True, (arm[1:] != arm[:-1]) | (rewards[1:] != rewards[:-1])))
    is_shorter = 2 * len(firsts) < len(arm)
    rows = firsts if is_shorter else slice(None)
    columns = {"arm": [labels[k] for k in arm[rows].tolist()], "reward": rewards[rows].tolist()}
    return columns | ({"count": np.diff(firsts, append=len(arm)).tolist()} if is_shorter else {})


def _summary_row(sheet: Sheet, labels: tuple[Label, ...], arm: Integers) -> int | None:
    """The first row that is a total or a subtotal, by its label or by its reward."""
    names, sizes = [" ".join(re.findall(r"[^\W_]+", str(label).casefold())) for label in labels], np.bincount(arm)
    firsts, known = np.unique(arm, return_index=True)[1], set(names)
    for k in np.argsort(firsts):
        name, row = names[k], int(firsts[k])
        of_arm = re.fullmatch(rf"(.+?) {_SUMMARIES}", name) or re.fullmatch(rf"{_SUMMARIES} (?:of |for )?(.+)", name)
        if of_arm and of_arm[1] in known and (sizes[k] == 1 or _sums_rows_above(sheet, arm, row)):
            return row
        if re.fullmatch(_TOTALS, name) and sizes[k] < len(labels):
            return row
        if re.fullmatch(_SUMMARIES, name) and sizes[k] == 1 and (row == len(arm) - 1 or sizes.max() > 1):
            return row
        # In any language, a subtotal names the arm above it and adds up its rows.
        names_arm_above = row and f" {names[arm[row - 1]]} " in f" {name} " and sizes[arm[row - 1]] > 1
        if names_arm_above and sizes[k] == 1 and _sums_rows_above(sheet, arm, row):
            return row
    return None


def _sums_rows_above(sheet: Sheet, arm: Integers, row: int) -> bool:
    """Whether this row's reward is the sum, other than 0, of the run of one arm's rows just above it."""
    first = int(np.flatnonzero(np.append(True, arm[:row] != arm[row - 1]))[-1])
    part = Sheet({"reward": sheet.columns["reward"][first : row + 1]}, sheet.places[first:], sheet.is_text)
    *above, own = part.numbers("reward")
    return len(above) > 1 and own != 0 and bool(np.isclose(sum(above), own))
