"""An MDP's outcomes as alias tables, from which a lane draws in constant time."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from fastrl.arrays import Flags, Floats, Integers
from fastrl.lanes.layout import aligned_zeros
from fastrl.solver.mdp import Mdp

DONE = -(2**31)  # the bit of a next state that marks the episode's end
# Tables may grow to this many slots, or else by half, if that makes drawing from them simpler.
_SMALL = 4096
_CACHED = 2**15  # slots that stay in a processor's cache


Tables = dict[str, object]


def alias_tables(mdps: Sequence[Mdp], gaps: Sequence[Floats]) -> list[Tables]:
    """For each MDP: each (state, action), and last the start, gets a run of equally likely slots.

    Tables are *regular* if all pairs have the same number of slots. Those are laid out [state, slot, action], so that a
    lane knows its cache line before its action. In even tables a slot is one outcome: its next state, reward, gap and
    the reward's sd. In *uneven* ones it has a second outcome, for when 31 random bits reach its threshold, and points
    into `payoffs` and `reward_sds`.
    """
    alike = defaultdict(list)  # small MDPs whose outcomes lie alike are worked on together
    for number, mdp in enumerate(mdps):
        is_small = len(mdp.done) <= _SMALL
        alike[(mdp.actions, mdp.first.tobytes(), (mdp.start > 0).tobytes()) if is_small else number].append(number)
    found: dict[int, Tables] = {}
    for members in alike.values():
        step = max(1, _CACHED // len(mdps[members[0]].done))
        for some in (np.array(members[first : first + step]) for first in range(0, len(members), step)):
            counts = _even_slots([mdps[number] for number in some])
            for count in np.unique(counts):
                same = some[counts == count].tolist()
                found.update(zip(same, _tables([mdps[k] for k in same], [gaps[k] for k in same], count), strict=True))
    return [found[number] for number in range(len(mdps))]


def _room(mdp: Mdp) -> float:
    """The most slots for each pair."""
    return max(_SMALL, 1.5 * len(mdp.done)) / (len(mdp.first) - 1)


def _even_slots(mdps: Sequence[Mdp]) -> Integers:
    """For each, the fewest slots of which every outcome fills a whole number; or 0."""
    odds, counts = np.array([mdp.probability for mdp in mdps]), np.zeros(len(mdps), np.int64)
    tried = np.arange(np.diff(mdps[0].first).max(), min(int(_room(mdps[0])), 100) + 1)
    is_likely = _are_whole(tried[:, None, None] * odds[:, :4])  # a few outcomes rule out most counts
    for count, candidates in zip(tried[is_likely.any(axis=1)], is_likely[is_likely.any(axis=1)], strict=True):
        rows = np.flatnonzero(candidates & (counts == 0))
        counts[rows[_are_whole(odds[rows] * count)]] = count
    return counts


def _are_whole(numbers: Floats) -> Flags:
    return np.abs(numbers - np.maximum(np.round(numbers), 1)).max(axis=-1) < 1e-12


def _tables(mdps: Sequence[Mdp], gaps: Sequence[Floats], even_slots: int) -> list[Tables]:
    """Each array has a row for each MDP, and counts the starts as outcomes."""
    example = mdps[0]
    starts, sizes = np.flatnonzero(example.start), np.diff(example.first)

    def rows(of_outcomes: ArrayLike, of_starts: ArrayLike) -> np.ndarray:
        return np.hstack([of_outcomes, np.broadcast_to(of_starts, (len(mdps), len(starts)))])

    odds = rows([mdp.probability for mdp in mdps], np.array([mdp.start for mdp in mdps])[:, starts])
    repeats = np.ones(odds.shape, np.int64)
    if even_slots:
        repeats[:, : -len(starts)] = np.round(odds[:, : -len(starts)] * even_slots)
    elif sizes.max() <= _room(example):
        repeats[:, example.first[:-1]] += sizes.max() - sizes
    own = np.arange(odds.size).repeat(repeats.ravel()).reshape(len(mdps), -1)  # each slot's outcome
    first = np.append(0, repeats[0].cumsum())[example.first]
    slots, shares = np.diff(first), (odds / repeats).take(own)
    kept, other = np.empty(own.shape), np.empty_like(own)
    for columns, runs in ((np.s_[:, : first[-1]], slots), (np.s_[:, first[-1] :], [len(starts)])):
        mass, alias = _alias(shares[columns].ravel(), np.tile(runs, len(mdps)))
        kept[columns], other[columns] = mass.reshape(len(mdps), -1), own[columns].take(alias).reshape(len(mdps), -1)

    regular, order = bool((slots == slots[0]).all()), np.arange(own.shape[1])
    if regular:
        order[: first[-1]] = order[: first[-1]].reshape(example.states, example.actions, -1).swapaxes(1, 2).ravel()
    targets, done = (np.array([getattr(mdp, name) for mdp in mdps]) for name in ("next_state", "done"))
    next_states = rows(targets + DONE * done, starts).astype(np.int32)
    reward, sd = (rows([getattr(mdp, name) for mdp in mdps], 0) for name in ("reward", "reward_sd"))
    gap = rows(np.reshape(gaps, (len(mdps), -1)).repeat(sizes, axis=1), 0)
    payoffs, is_uneven = np.stack([reward, gap], axis=2).reshape(-1, 2), np.abs(kept - 1).max(axis=1) > 1e-12

    if is_uneven.any():
        codes, paying = _shared_rows(own, other, (reward, gap, sd))
        table = aligned_zeros(16 * own.size).view(np.int32).reshape(len(mdps), -1, 4)
        thresholds = np.clip(np.round(kept * 2**31), 0, 2**31 - 1)
        entries: list[np.ndarray] = [thresholds, next_states.take(own), next_states.take(other), codes]
        for column, values in enumerate(entries):
            table[..., column] = values.take(order, axis=1)
    common = {
        **({"slots_each": int(slots[0])} if regular else {"first_slots": first.astype(np.int32)}),
        "regular": regular,
        "first_start_slot": int(first[-1]),
        "start_slots": len(starts),
        "only_start": int(starts[0]),
    }
    prefetches = regular and example.actions <= 4 and own.shape[1] > _CACHED

    def of_mdp(k: int) -> Tables:
        if not is_uneven[k]:
            records, ordered = aligned_zeros(32 * own.shape[1]).view(np.float64).reshape(-1, 4), own[k].take(order)
            records.view(np.int64)[:, 0] = next_states.take(ordered)
            for column, values in enumerate((reward, gap, sd), 1):
                records[:, column] = values.take(ordered)
            return {"slots": records, "uneven": False, "prefetches": False}
        paid = {"payoffs": payoffs.take(paying[k], axis=0)} | ({"reward_sds": sd.take(paying[k])} if noisy[k] else {})
        return {"slots": table[k], "uneven": True, "prefetches": prefetches, **paid}

    noisy = (sd.max(axis=1) > 0).tolist()
    return [of_mdp(k) | {"noisy": noisy[k]} | common for k in range(len(mdps))]


def _shared_rows(own: Integers, other: Integers, payoffs: Sequence[Floats]) -> tuple[Integers, list[Integers]]:
    """The slots' codes, and each MDP's rows of payoffs with few repeats, since a large MDP's steps wait on the cache.

    A slot's code is twice the row of its own outcome, plus 1 if its other pays differently, and so has the row after.
    """
    changes = np.any([np.diff(column.ravel()) != 0 for column in payoffs], axis=0)
    kinds = np.append(0, changes.cumsum())  # outcomes of one kind pay alike
    own_kind, other_kind = kinds.take(own), kinds.take(other)
    is_new, differs = np.ones(own.shape, np.bool_), own_kind != other_kind
    is_new[:, 1:] = (own_kind[:, 1:] != own_kind[:, :-1]) | (other_kind[:, 1:] != other_kind[:, :-1])
    ends = (is_new * (1 + differs)).cumsum(axis=1)
    paying = np.stack([own, other], axis=2)[np.stack([is_new, is_new & differs], axis=2)]
    return 2 * (ends - 1 - differs) + differs, np.split(paying, ends[:-1, -1].cumsum())


def _alias(odds: Floats, sizes: Integers) -> tuple[Floats, Integers]:
    """The share of each outcome's slot that it keeps, and the outcome that fills the rest; for all runs at once."""
    first = np.append(0, sizes.cumsum())
    if sizes.min() == sizes.max():
        rising = (odds.reshape(len(sizes), -1).argsort(kind="stable") + first[:-1, None]).ravel()
    else:
        rising = np.lexsort((odds, np.arange(len(sizes)).repeat(sizes)))
    mass, alias = odds * sizes.repeat(sizes), np.arange(len(odds))
    low, high = first[:-1][sizes > 1], first[1:][sizes > 1] - 1
    while len(low):
        # The largest outcome tops up the smallest. Once it has given too much, the next largest tops it up in turn.
        spent = mass[rising[high]] < 1
        taker, giver = rising[np.where(spent, high, low)], rising[high - spent]
        alias[taker] = giver
        mass[giver] -= 1 - mass[taker]
        low, high = low + ~spent, high - spent
        low, high = low[low < high], high[low < high]
    return mass, alias
