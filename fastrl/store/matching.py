"""Finding a stored study's settings in a new one. Only more trials, more grid values and labels may differ."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from fastrl.agents import Agent
from fastrl.arrays import Flags, Integers
from fastrl.errors import StudyError
from fastrl.schema import brief
from fastrl.schema.plain import digest, plain
from fastrl.store.agents import own_code
from fastrl.store.classes import Code
from fastrl.study import Design
from fastrl.study.keys import MEASURING_KEYS

_CODE = "its code"

Point = dict[str, object]
Codes = dict[type[Agent], Code | None]


def match(stored: Design, codes: Sequence[Code | None], ids: Integers, held: Flags, design: Design) -> Integers:
    """An id for each of `design`'s settings: the stored one where there is one. Raises with what differs.

    `codes` has one for each stored agent block. `held` says which stored settings have trials. A grid value with
    none, such as one that failed to run, may go.
    """
    old, new = stored.own_keys(), design.own_keys()
    if changes := [_change(key, old.get(key), new.get(key)) for key in MEASURING_KEYS if old.get(key) != new.get(key)]:
        raise StudyError("; ".join(changes))
    used = [np.unique(indices) for indices in held.reshape(stored.shape).nonzero()]
    # A class that matches a stored code goes by that, so that the two compare equal.
    then = dict(zip([type(agent) for agent in stored.agents], codes, strict=True))
    now = {cls: _stored_code(cls, then) or own_code(cls) for cls in {type(agent) for agent in design.agents}}
    axes = zip(("env", "", "agent"), _axes(stored, then), used, _axes(design, now), strict=True)
    places = [_places(*axis) for axis in axes]
    matched = np.full(design.shape, -1)
    matched[np.ix_(*places)] = ids.reshape(stored.shape)[np.ix_(*used)]
    unmatched = matched < 0
    matched[unmatched] = np.setdiff1d(np.arange(matched.size), matched)[: unmatched.sum()]
    return matched.ravel()


def _stored_code(cls: type[Agent], stored: Codes) -> Code | None:
    """Format 1 cannot say whether a user's code has changed, so that is left to a rerun of some of its trials."""
    own = own_code(cls)
    alike = (code for other, code in stored.items() if code and other.kind_name() == cls.kind_name())
    return own and next((code for code in alike if not code.portable or own.matches(code)), None)


def _axes(design: Design, code: Codes) -> tuple[list[Point], list[Point], list[Point]]:
    """All that decides the trials of each env point, horizon and agent point."""
    return (
        [{key: value for key, value in env.frozen().items() if key != "label"} for env in design.env_points],
        [{f"{design.unit}s": horizon} for horizon in design.horizons],
        [{"kind": a.kind_name(), _CODE: code[type(a)], **plain(a.values()), **a.vars} for a in design.agent_points],
    )


def _places(role: str, stored: Sequence[Point], used: Integers, points: Sequence[Point]) -> list[int]:
    places, names = {name: place for place, name in enumerate(_names(points))}, _names(stored)
    for index in used:
        if names[index] not in places:
            raise StudyError(_explain(role, stored[index], points))
    return [places[names[index]] for index in used]


def _names(points: Sequence[Point]) -> list[tuple[str, int]]:
    """A point's content, and how many like it came before."""
    seen: Counter[str] = Counter()
    names = []
    for point in points:
        name = digest(sorted(point.items()))
        names.append((name, seen[name]))
        seen[name] += 1
    return names


def _explain(role: str, lost: Point, points: Sequence[Point]) -> str:
    """How the nearest of the new points differs from a stored one."""
    subject = f"{role} {lost['kind']}: " if role else ""
    alike = [point for point in points if point.get("kind") == lost.get("kind")]
    if not alike:
        return f"{subject}it is stored, but is not in this study"

    def differing(point: Point) -> list[str]:
        return [key for key in lost | point if digest(lost.get(key)) != digest(point.get(key))]

    nearest = min(alike, key=lambda point: len(differing(point)))
    changes = [_change(key, plain(lost.get(key)), plain(nearest.get(key))) for key in differing(nearest)]
    return subject + ("; ".join(changes) or "it is stored more times than this study has it")


def _change(key: str, old: object, new: object) -> str:
    if key == _CODE:
        return "its code has changed"
    if key == "rows" and isinstance(old, dict) and isinstance(new, dict):
        changed = [name for name in old | new if old.get(name) != new.get(name)]
        return f"its table has changed, in the column {changed[0]}" if changed else "its table has changed"
    if key == "map":
        return "its map has changed"
    before, after = ("not given" if value is None else brief(value) for value in (old, new))
    return f"{key} was {before}, and is {after}"
