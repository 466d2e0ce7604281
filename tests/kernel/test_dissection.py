"""Fronts hold all that a state is linked to by the time of its removal."""

import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fastrl.metrics.policy_loss.dissection import dissect


def lattice(side):
    cells = np.arange(side * side).reshape(side, side)
    return np.append(cells[:-1], cells[:, :-1]), np.append(cells[1:], cells[:, 1:])


@given(st.integers(100, 300), st.floats(0, 3), st.sampled_from([2, 10, 300]), st.booleans(), st.integers(0, 99))
def test_removing_a_front_touches_only_its_members(states, degree, reach, hub, seed):
    random = np.random.default_rng(seed)
    present = random.random(states) < 0.9
    sources = random.integers(states, size=int(degree * states))
    targets = (sources + random.integers(reach, size=len(sources))) % states
    if hub:
        targets[::3] = 0
    sources, targets = (ends[present[sources] & present[targets]] for ends in (sources, targets))
    fronts = dissect(present, sources, targets, math.inf)

    linked = np.zeros((states, states), bool)
    linked[sources, targets] = linked[targets, sources] = True
    members, left = np.split(fronts.members, fronts.first_members[1:-1]), present.copy()
    for front in reversed(range(len(members))):
        is_own = fronts.front_of[members[front]] == front
        own, boundary = members[front][is_own], members[front][~is_own]
        assert left[members[front]].all()
        assert is_own.tolist() == sorted(is_own)
        left[own] = False
        assert set(np.flatnonzero(linked[own].any(axis=0) & left)) <= set(boundary)
        linked[np.ix_(boundary, boundary)] = True
        above = np.flatnonzero(fronts.depths[:front] < fronts.depths[front])
        assert set(boundary) <= set(members[above[-1]] if len(above) else ())
    assert not left.any()


def test_a_map_takes_far_less_work_than_its_band_would():
    side = 60
    present, links = np.ones(side * side, bool), lattice(side)
    assert dissect(present, *links, budget=side**4 / 2) is not None
    assert dissect(present, *links, budget=side**3) is None
