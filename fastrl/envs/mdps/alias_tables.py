"""An MDP's outcomes as alias tables, from which a lane draws in constant time."""

from typing import Any

import numpy as np

from fastrl.arrays import Floats, Integers
from fastrl.lanes.layout import aligned_zeros
from fastrl.solver.mdp import Mdp

DONE = -(2**31)  # the bit of a next state that marks the episode's end
# Tables may grow to this many slots, or else by half, if that makes drawing from them simpler.
_SMALL = 4096
_CACHED = 2**15  # slots that stay in a processor's cache


def alias_tables(mdp: Mdp, gaps: Floats) -> dict[str, Any]:
    """Each (state, action), and last the start, gets a run of equally likely slots.

    Tables are *regular* if all pairs have the same number of slots. Those are laid out [state, slot, action], so that a
    lane knows its cache line before its action. In even tables, slot k has `next_states[k]` and row k of `payoffs`.
    In *uneven* ones a slot has a second outcome, for when 31 random bits reach its threshold.
    """
    starts, sizes = np.flatnonzero(mdp.start), np.diff(mdp.first)
    room = max(_SMALL, 1.5 * len(mdp.probability)) / len(sizes)
    odds = np.append(mdp.probability, mdp.start[starts])
    repeats = np.ones(len(odds), np.int64)
    even_slots = next((n for n in range(sizes.max(), min(int(room), 100) + 1) if _whole(mdp.probability * n)), None)
    if even_slots:
        repeats[: -len(starts)] = np.round(mdp.probability * even_slots)
    elif sizes.max() <= room:
        repeats[mdp.first[:-1]] += sizes.max() - sizes
    own = np.arange(len(odds)).repeat(repeats)
    first = np.append(0, np.cumsum(repeats))[np.append(mdp.first, len(odds))]
    kept, alias = _alias((odds / repeats)[own], first)
    uneven = not np.allclose(kept, 1, rtol=0, atol=1e-12)
    next_states = np.append(mdp.next_state + DONE * mdp.done, starts)[own].astype(np.int32)
    of_outcomes = np.column_stack([mdp.reward, gaps.ravel().repeat(sizes), mdp.reward_sd])
    payoffs = np.pad(of_outcomes, ((0, len(starts)), (0, 0)))[own]
    slots = np.diff(first)
    regular, order = bool((slots[:-1] == slots[0]).all()), np.arange(len(own))
    if regular:
        order[: first[-2]] = order[: first[-2]].reshape(mdp.states, mdp.actions, -1).swapaxes(1, 2).ravel()
    if uneven:
        payoffs, codes = _shared_rows(payoffs, payoffs[alias])
        thresholds = np.clip(np.round(kept * 2**31), 0, 2**31 - 1)
        table = aligned_zeros(16 * len(own)).view(np.int32).reshape(-1, 4)
        table[:] = np.column_stack([thresholds, next_states, next_states[alias], codes])[order]
        outcomes = {"slots": table}
    else:
        payoffs, outcomes = payoffs[order], {"next_states": next_states[order]}
    noisy = bool(mdp.reward_sd.any())
    return outcomes | {
        "payoffs": payoffs[:, :2].copy(),  # the reward and the gap
        **({"reward_sds": payoffs[:, 2].copy()} if noisy else {}),
        **({"slots_each": slots[0]} if regular else {"first_slots": first.astype(np.int32)}),
        "noisy": noisy,
        "uneven": uneven,
        "regular": regular,
        "prefetches": regular and uneven and mdp.actions <= 4 and len(own) > _CACHED,
        "first_start_slot": first[-2],
        "start_slots": slots[-1],
        "only_start": starts[0],
    }


def _shared_rows(firsts: Floats, seconds: Floats) -> tuple[Floats, Integers]:
    """The slots' two payoffs with few repeats, since a large MDP's steps wait on the cache.

    A slot's code is twice the row of its first, plus 1 if its second differs, and so has the row after.
    """
    both = np.stack([firsts, seconds], axis=1)
    new = np.append(True, (both[1:] != both[:-1]).any(axis=(1, 2)))
    differs = (firsts != seconds).any(axis=1)
    written = np.column_stack([new, new & differs])
    return both[written], 2 * (written.sum(axis=1).cumsum() - 1 - differs) + differs


def _whole(numbers: Floats) -> bool:
    return bool(np.abs(numbers - np.maximum(np.round(numbers), 1)).max() < 1e-12)


def _alias(odds: Floats, first: Integers) -> tuple[Floats, Integers]:
    """The share of each outcome's slot that it keeps, and the outcome that fills the rest; for all runs at once."""
    sizes = np.diff(first)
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
