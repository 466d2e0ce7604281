"""The solver against exact rational arithmetic, and on the problems that break solvers."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastrl import StudyError, envs
from fastrl.solver import linear, solve, sparse_lu
from tests.envs.helpers import open_field, table

ALMOST_ONE = 1 - Fraction(1, 10**40)  # its values are those of γ = 1, or else enormous


def exact_values(rows, policy, gamma):
    """Gauss-Jordan elimination on fractions."""
    n = len(policy)
    system = [[Fraction(i == j) for j in range(n + 1)] for i in range(n)]
    for s, a, target, p, r, done in rows:
        if policy[s] == a:
            system[s][n] += p * r
            system[s][target] -= 0 if done else gamma * p
    for i in range(n):
        system[i] = [x / system[i][i] for x in system[i]]
        for j in set(range(n)) - {i}:
            system[j] = [x - system[j][i] * y for x, y in zip(system[j], system[i], strict=True)]
    return [equation[n] for equation in system]


def brute_force(rows, gamma):
    """Q* from the best of all deterministic policies."""
    actions = [sorted({a for s, a, *_ in rows if s == state}) for state in range(rows[-1][0] + 1)]
    v = [max(each) for each in zip(*(exact_values(rows, p, gamma) for p in itertools.product(*actions)), strict=True)]
    q = {}
    for s, a, target, p, r, done in rows:
        q[s, a] = q.get((s, a), 0) + p * (r + (0 if done else gamma * v[target]))
    return v, q


@st.composite
def small_tables(draw):
    """Few distinct rewards and chances, so that ties and loops that pay nothing are common."""
    states = draw(st.integers(1, 4))
    rewards = draw(st.sampled_from([(0, 0, 1), (0, 0, -1), (-1, -2, -3), (0, 0, 0, 1, 2, 3, -1, -3)]))
    splits = st.sampled_from([(1,), (1,), (1, 1), (1, 1, 1), (1, 9)])
    outcome = st.tuples(st.integers(0, states - 1), st.sampled_from(rewards), st.sampled_from([False] * 3 + [True]))
    rows = []
    for s in range(states):
        for a in sorted(draw(st.sets(st.integers(0, 2), min_size=1, max_size=2))):
            split = draw(splits)
            for share in split:
                target, reward, done = draw(outcome)
                rows.append((s, a, target, Fraction(share, sum(split)), Fraction(reward, 10), done))
    return rows


@settings(max_examples=300, deadline=None, derandomize=True)
@given(small_tables(), st.sampled_from(["1", "1", "1", "0", "0.5", "0.9", "0.999999"]))
def test_agrees_with_brute_force(rows, gamma):
    env = table(*rows, gamma=float(gamma), start=0)
    v, q = brute_force(rows, min(Fraction(float(gamma)), ALMOST_ONE))
    reached = {0}
    for _ in v:
        reached |= {target for s, _, target, _, _, done in rows if s in reached and not done}
    if any(abs(v[s]) > 1e20 for s in reached):
        with pytest.raises(StudyError, match="no finite value"):
            envs.solved(env)
        return
    try:
        found = envs.solved(env)
    except StudyError as error:
        assert "never" in str(error)
        assert {-1, 1} <= {np.sign(r) for *_, r, done in rows if not done}, "only gains and losses can cancel"
        return
    assert set(np.flatnonzero(found.reachable)) == reached
    for (s, a), value in q.items():
        if s in reached:
            column, gap = found.actions.index(a), v[s] - value
            assert found.q[s, column] == pytest.approx(
                float(value), rel=1e-12, abs=1e-9 if gamma[-2:] == "99" else 1e-14
            )
            assert found.optimal[s, column] == (gap < 1e-25) or 1e-25 < gap < 1e-9


@pytest.mark.parametrize(("exit_reward", "q"), [(1, [1, 1]), (-1, [0, -1])])
def test_a_loop_that_pays_nothing_is_worth_nothing(exit_reward, q):
    env = table((0, "stay", 0, 1, 0), (0, "leave", 0, 1, exit_reward, True), gamma=1)
    assert envs.solved(env).q.tolist() == [q]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([("a", 0, "a", 1, 1e-9), ("a", 1, "a", 1, 5, True)], "state 'a'.*gain for ever"),
        ([("a", 0, "b", 1, 2), ("b", 0, "a", 1, -1), ("b", 1, "b", 1, 0, True)], "gain for ever"),
        ([("a", 0, "a", 1, 0, True), ("a", 1, "pit", 1, 0), ("pit", 0, "pit", 1, -1)], "state 'pit'.*never end"),
        ([("a", 0, "b", 1, 1), ("b", 0, "a", 1, -1), ("a", 1, "a", 1, -5, True)], "never settle"),
        ([("a", 0, "a", 1, -1), ("a", 0, "a", 1e-30, 0, True)], "too many steps"),
    ],
)
def test_values_that_are_not_finite_are_refused(rows, cause):
    with pytest.raises(StudyError, match=cause):
        envs.solved(table(*rows, gamma=1))


def test_an_endless_gain_is_found_on_a_large_grid():
    with pytest.raises(StudyError, match="gain for ever"):
        envs.solved(envs.Gridworld(map=open_field(50), step_reward=1, gamma=1))


def test_shaped_rewards_may_cancel_around_a_loop():
    env = table(("a", 0, "b", 1, 1), ("b", 0, "a", 1, -1), ("b", 1, "b", 1, 3, True), gamma=1)
    assert envs.solved(env).v.tolist() == [4, 3]


def test_a_state_worth_nothing_is_worth_exactly_nothing():
    rows = [(0, 0, 1, 0.1, 0.1), (0, 0, 0, 0.9, 0), (1, 0, 0, 0.1, 0, True), (1, 0, 1, 0.9, 0)]
    assert table(*rows, gamma=1).solution.v.tolist() == [pytest.approx(0.1, rel=1e-15), 0]


def test_a_pocket_that_cannot_be_reached_does_no_harm():
    found = envs.solved(envs.Gridworld(map="S.G#.", slip=0, gamma=1))
    np.testing.assert_equal(found.v, [9, 10, 0, 0, np.nan])
    assert not found.optimal[4].any()


def test_a_rare_way_out_is_taken_however_long_it_takes():
    env = table((0, "wait", 0, 1 - 1e-10, 0), (0, "wait", 0, 1e-10, 2, True), (0, "go", 0, 1, 1, True), gamma=1)
    assert envs.solved(env).q[0] == pytest.approx([2, 1], rel=1e-14)


@pytest.mark.parametrize(("length", "gamma"), [(100, 0.01), (5000, 0.9)])
def test_tiny_values_keep_their_digits_and_their_gaps(length, gamma):
    found = envs.solved(envs.Gridworld(map="S" + "." * (length - 1) + "G", slip=0, step_reward=0, gamma=gamma))
    np.testing.assert_allclose(found.v[:-1], 10 * gamma ** np.arange(length)[::-1], rtol=1e-12)
    assert (found.optimal[:-1] == [False, False, False, True]).all()


def test_gaps_far_from_the_goal_are_not_taken_for_ties():
    solution = envs.Gridworld(map="S" + "." * 289 + "G", slip=0).solution
    np.testing.assert_allclose(solution.gap[:-1, 0], 2 * 0.9 ** np.arange(290)[::-1], rtol=0.03)
    assert solution.gap[0, 0] < 2e-13


def test_small_gaps_between_large_values_are_not_taken_for_ties():
    solution = table((0, 0, 0, 1, 1), (0, 1, 0, 1, 1 - 1e-8), gamma=0.999999).solution
    assert solution.gap[0].tolist() == [0, pytest.approx(1e-8, rel=1e-6)]


@pytest.mark.parametrize("gamma", [0.9, 0.99, 1])
def test_mirrored_actions_tie_exactly(gamma):
    solution = envs.Gridworld(map=open_field(60), gamma=gamma).solution
    diagonal = solution.gap[: -1 : 60 + 1]
    assert (diagonal[:, [1, 3]] == 0).all()
    assert (diagonal[:, [0, 2]] > 0).all()


def test_the_same_sum_in_another_order_is_a_tie():
    rewards = np.random.default_rng(0).normal(1, 1, 1000)
    rows = [(0, a, 0, 0.001, r, True) for a, order in enumerate([rewards, np.sort(rewards)]) for r in order]
    assert table(*rows).solution.gap.tolist() == [[0, 0]]


@pytest.mark.parametrize(
    "limits", [{"_DENSE_STATES": 0}, {"_DENSE_STATES": 0, "_KRYLOV_STATES": 0}, {"_KRYLOV_STEPS": 1}]
)
def test_every_linear_solver_gives_the_same_values(limits, monkeypatch):
    states = 120 if "_DENSE_STATES" in limits else 500
    usual = envs.Garnet(states=states).solution
    for name, value in limits.items():
        monkeypatch.setattr(linear, name, value)
    np.testing.assert_allclose(envs.Garnet(states=states).solution.q, usual.q, rtol=1e-14)


def test_sparse_factors_have_the_same_bits_interpreted_compiled_and_in_slices(monkeypatch):
    found = []
    for interpreted, per_call in [(10**9, 10**9), (0, 10**9), (0, 100)]:
        monkeypatch.setattr(sparse_lu, "_INTERPRETED_WORK", interpreted)
        monkeypatch.setattr(sparse_lu, "_WORK_PER_CALL", per_call)
        found.append(solve(envs.Gridworld(map=open_field(14)).model).q.tobytes())
    assert len(set(found)) == 1


def test_a_state_that_every_other_leads_to_is_solved_like_the_rest():
    rows = [(s, 0, target, 0.5, 1) for s in range(300) for target in (0, (s + 1) % 300)]
    np.testing.assert_allclose(table(*rows, gamma=0.9).solution.v, 10, rtol=1e-14)


def test_a_large_random_mdp_satisfies_the_bellman_equation():
    env = envs.Garnet(states=5000, actions=5, gamma=0.999)
    mdp, solution = env.model, env.solution
    backed_up = np.add.reduceat(mdp.probability * (mdp.reward + 0.999 * solution.v[mdp.next_state]), mdp.first[:-1])
    np.testing.assert_allclose(backed_up.reshape(-1, 5).max(axis=1), solution.v, rtol=1e-14)


@pytest.mark.parametrize("states", [30, 500])
def test_a_discount_very_near_one_keeps_its_digits(states):
    env = envs.Garnet(states=states, reward_range=[1, 1], gamma=1 - 2**-40)
    np.testing.assert_allclose(env.solution.v, 2**40, rtol=1e-14)
    assert not env.solution.gap.any()
