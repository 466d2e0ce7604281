"""What a kernel needs to judge an MDP's values and policies: its tables, its scratch space and its methods."""

import math
from typing import Any

import numpy as np

from fastrl.engine.dissection import Fronts, dissect
from fastrl.engine.kernel.accuracy import PATCH_BITS
from fastrl.engine.kernel.elimination import FIRST_STATE, pitch_of
from fastrl.engine.kernel.evaluation import TOLERANCE
from fastrl.envs.models import Flags, Mdp, Solution
from fastrl.lanes.layout import Alias, Field, all_shared, shared
from fastrl.lanes.vectors import PIECE

_LINK_COST = 8  # a sweep's time for one link, in elimination's multiplications
_PATCHES_ABOVE = 5000  # states


def judging_entries(model: Mdp, solution: Solution) -> dict[str, Any]:
    pair = np.arange(model.states * model.actions).repeat(np.diff(model.first))
    moves = solution.reachable[pair // model.actions] & ~model.done
    sweeps = math.log(TOLERANCE) / math.log(max(model.gamma, TOLERANCE)) if model.gamma < 1 else math.inf
    sweeps += 2 * math.sqrt(model.states)  # on a map, the only loss may be that far from the start
    budget = _LINK_COST * sweeps * len(pair) / model.actions
    fronts = dissect(solution.reachable, pair[moves] // model.actions, model.next_state[moves], budget)
    # At γ = 1 a policy can be optimal in every step, and yet wait for ever in place of collecting V*.
    expected, ends = (np.bincount(pair, model.probability * x, solution.gap.size) for x in (model.reward, model.done))
    free = (solution.gap.ravel()[pair] == 0) & (ends[pair] == 0) & (expected[pair] >= 0)
    return {
        "iterates": fronts is None,
        "has_patches": model.states > _PATCHES_ABOVE,
        **(_patches(solution.reachable) if model.states > _PATCHES_ABOVE else {}),
        **(_for_elimination(fronts, len(pair)) if fronts else _scratch("float64", model.states, "next_cost")),
        **_scratch("int32", model.states + 1, "order", "place", "first_pair", "row_start"),
        **_scratch("int32", len(pair), "link_to"),
        **_scratch("float64", model.states, "cost", "leak"),
        **_scratch("int32", solution.gap.size, "pairs"),
        **_scratch("float64", len(pair), "link_mass"),
        **all_shared(
            may_idle=model.gamma == 1 and (free & moves).any(),
            has_ends=model.done.any(),
            reachable=np.flatnonzero(solution.reachable).astype(np.int32),
            reachable_count=np.count_nonzero(solution.reachable),
            starts=np.flatnonzero(model.start),
            start_count=np.count_nonzero(model.start),
            gaps=solution.gap.ravel(),
            first=model.first.astype(np.int32),
            odds=model.probability,
            # At γ = 0 nothing after the first step counts, just as if it were done.
            successors=np.where(model.done | (model.gamma == 0), -1, model.next_state).astype(np.int32),
        ),
    }


def _patches(reachable: Flags) -> dict[str, Any]:
    sizes = np.bincount(np.flatnonzero(reachable) >> PATCH_BITS)
    return {
        "learns_locally": Alias(("learns_locally",)),
        "patch_errors": Field((1, "patch_count"), "float64"),  # two dimensions, so that a lane's lie together
        **all_shared(patch_count=len(sizes), first_of_patch=np.append(0, sizes.cumsum()).astype(np.int32)),
    }


def _for_elimination(fronts: Fronts, links: int) -> dict[str, Any]:
    largest = np.full(fronts.depths.max() + 1, FIRST_STATE)  # of the fronts at each depth
    np.maximum.at(largest, fronts.depths, FIRST_STATE + np.diff(fronts.first_members))
    return {
        **_scratch("float64", largest @ pitch_of(largest), "matrix"),
        **_scratch("int32", largest.sum() + PIECE, "listed", "above"),
        **_scratch("int64", len(largest) + 1, "front_base", "list_base", "front_size", "front_kept"),
        **_scratch("int32", len(fronts.front_of), "column"),
        **_scratch("int32", len(fronts.depths), "first_link"),
        **_scratch("int32", links, "link_from", "next_link"),
        **all_shared(
            front_count=len(fronts.depths),
            front_depths=np.append(fronts.depths, 1),
            members=fronts.members.astype(np.int32),
            first_members=fronts.first_members,
            front_of=fronts.front_of.astype(np.int32),
        ),
    }


def _scratch(dtype: str, size: Any, *names: str) -> dict[str, Field]:
    """Tables that a block's lanes use in turn."""
    length = f"{names[0]}_length"
    return {length: shared(size)} | dict.fromkeys(names, Field((length,), dtype, "crew"))
