"""George's nested dissection: an order of removing an MDP's states that links few of the others.

Each connected part is cut in two, and its pieces in turn. A part's *front* is its cut, which is removed after the
pieces, and its boundary, the states of earlier cuts that it touches.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
lazy from scipy.sparse import csgraph, csr_array

from fastrl.arrays import Flags, Integers

WHOLE_UP_TO = 128  # states; smaller problems are not worth importing SciPy for
_SMALLEST_CUT = 32  # a part of up to this many states is removed whole


@dataclass(frozen=True, eq=False)
class Fronts:
    """In depth-first order."""

    depths: Integers  # from 1
    members: Integers  # each front's boundary, and then its own states
    first_members: Integers  # [front], and one more
    front_of: Integers  # [state]
    cost: float  # in multiplications, if a policy reaches every state


@lru_cache(maxsize=16)
def undissected(present: bytes) -> Fronts:
    """One front of all the states whose flags these are."""
    states = np.flatnonzero(np.frombuffer(present, np.bool_))
    ends = np.array([0, len(states)])
    return Fronts(np.ones(1, int), states, ends, np.zeros(len(present), int), len(states) ** 3 / 3)


def dissect(present: Flags, sources: Integers, targets: Integers, budget: float) -> Fronts | None:
    """The fronts of these linked states, or None if removing them takes more multiplications than the budget."""
    left = np.flatnonzero(present)
    states = len(present)
    links = csr_array((np.ones(len(sources), bool), (sources, targets)), shape=(states, states))
    links, front_of = links + links.T, np.zeros(states, int)
    lineages, boundaries = [], []  # for each round: its fronts' ancestors; and their boundaries, as front × states + s
    lineage, part_of, fronts, cost = np.empty((1, 0), int), np.zeros(len(left), int), 0, 0.0
    while len(left):
        outward = links[left]
        inward = outward[:, left]
        count, part = csgraph.connected_components(inward, directed=False)
        parents = np.zeros(count, int)
        parents[part] = part_of
        lineage = np.column_stack([lineage[parents], fronts + np.arange(count)])
        outside = ~np.isin(outward.indices, left, kind="table")
        boundary = np.unique(
            part.astype(int).repeat(np.diff(outward.indptr))[outside] * states + outward.indices[outside]
        )
        cut = _cut(inward, part)
        own, kept = np.bincount(part[cut]).astype(float), np.bincount(boundary // states, minlength=count)
        cost += (own * (kept * (kept + own) + own**2 / 3)).sum()
        if cost > budget:
            return None
        front_of[left[cut]] = fronts + part[cut]
        lineages.append(lineage)
        boundaries.append(boundary + fronts * states)
        left, part_of, fronts = left[~cut], part[~cut], fronts + count
    return _depth_first(lineages, np.concatenate(boundaries), front_of, np.flatnonzero(present), cost)


def _cut(links: csr_array, part: Integers) -> Flags:
    """In each part, the states that are half way from one of its far ends and lead further; or all, if it is small."""
    sizes = np.bincount(part)
    ends = sizes.cumsum()
    rising = part.argsort(kind="stable")
    for _ in range(2):
        level = csgraph.dijkstra(links, indices=rising[ends - 1], unweighted=True, min_only=True)
        rising = np.lexsort((level, part))
    farthest = level[rising[ends - 1]]
    middle = np.minimum(level[rising[ends - 1 - sizes // 2]], farthest - 1)[part]
    return ((sizes <= _SMALLEST_CUT) | (farthest < 2))[part] | ((level == middle) & (links @ (level > middle)))


def _depth_first(
    lineages: list[Integers], boundaries: Integers, front_of: Integers, present: Integers, cost: float
) -> Fronts:
    padded = np.vstack([np.pad(x, ((0, 0), (0, len(lineages) - x.shape[1])), constant_values=-1) for x in lineages])
    order = np.lexsort(padded.T[::-1])
    number = order.argsort()
    bounded, boundary = np.divmod(boundaries, len(front_of))
    fronts = number[np.append(bounded, front_of[present])]
    members = np.append(boundary, present)[fronts.argsort(kind="stable")]
    depths, first_members = (padded[order] >= 0).sum(axis=1), np.append(0, np.bincount(fronts).cumsum())
    return Fronts(depths, members, first_members, number[front_of], cost)
