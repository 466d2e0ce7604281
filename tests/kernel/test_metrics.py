"""Every metric, worked out again with plain NumPy from `trace` and `inspect`."""

from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastrl import Study, envs, solve
from fastrl.execution.cutting import cut_into_tasks
from fastrl.kernel.batches import batch_of
from fastrl.solver.mdp import Mdp
from tests.reference.problems import COLUMNS, RAGGED
from tests.reference.returns import discounted_returns

TRIALS = 6
RECORD = ["policy_changes", "policy_loss"]
Q_LEARNING = {"kind": "q_learning", "epsilon": 0.3, "alpha": 0.2}


def greedy(q):
    return q == np.nanmax(q, axis=-1, keepdims=True)


def exact_loss(env, q):
    """V* less the value of q's greedy policy, by a dense solve. Rows of q are NaN where nothing acts."""
    mdp = env.model
    policy = greedy(np.where(np.isnan(q).all(1, keepdims=True), np.eye(1, mdp.actions), q))
    policy = policy / policy.sum(1, keepdims=True)
    s, a = np.divmod(np.arange(q.size).repeat(np.diff(mdp.first)), mdp.actions)
    odds, moves = policy[s, a] * mdp.probability, np.zeros((mdp.states,) * 2)
    np.add.at(moves, (s, mdp.next_state), odds * ~mdp.done)
    v = np.linalg.solve(np.eye(mdp.states) - mdp.gamma * moves, np.bincount(s, odds * mdp.reward, mdp.states))
    return mdp.start @ (env.solution.v - v)


def learned(study, trials):
    """[trial, state, action], for envs whose labels are their numbers."""
    model, table = study.problems[0].env.model, study.inspect(0, range(trials))
    q = np.full((trials, model.states, model.actions), np.nan)
    actions = [getattr(model, "action_labels", range(model.actions)).index(a) for a in table["action"]]
    q[table["trial"], table["state"], actions] = table["q"]
    return q


def mean_of(x):
    return x.mean() if len(x) else np.nan


def replay(study, trial):
    """A trial's row of `trials`, its values at each checkpoint, and its last Q."""
    env, (problem,), trace = study.problems[0].env, study.problems, study.trace(0, trial)
    s, a, r, done, q_after = (trace[name].to_numpy() for name in ("state", "action", "reward", "done", "q_after"))
    episodic, q_star = isinstance(env.model, Mdp), solve(env, study.seed, trial).q
    q = np.where(env.solution.reachable[:, None], 0 * q_star, np.nan) if episodic else 0 * q_star
    gaps = np.nanmax(q_star, 1)[s] - q_star[s, a]
    optimal = gaps < 1e-9

    bounds, tables, changes = [0], [q], [0]
    for t in range(len(trace)):
        if episodic and (done[t] or t + 1 - bounds[-1] == env.model.limit):
            bounds.append(t + 1)
        assert trace["q_before"][t] == tables[-1][s[t], a[t]]
        tables.append(tables[-1].copy())
        tables[-1][s[t], a[t]] = q_after[t]
        changes.append(changes[-1] + (greedy(tables[-1][s[t]]) != greedy(tables[-2][s[t]])).any())
    firsts, ends = np.array(bounds[:-1], int), np.array(bounds[1:], int)

    def steps_at(clock):
        return clock if problem.unit == "step" else bounds[clock] if clock < len(bounds) else len(trace)

    def means(since, until, prefix=""):
        values, ended = {"reward": r[since:until], "optimal": optimal[since:until]}, (ends > since) & (ends <= until)
        if episodic:
            values["episode_return"] = np.array([r[i:j].sum() for i, j in zip(firsts, ends, strict=True)])[ended]
            values |= {"episode_steps": (ends - firsts)[ended], "start_optimal": optimal[firsts][ended]}
        return {prefix + name: mean_of(x) for name, x in values.items()}

    def measured(t):
        q, start = tables[t], env.model.start if episodic else np.ones(1)
        values = {
            "q_error": np.nanmax(np.abs(q - q_star)),
            "q_bias": start[start > 0] @ (np.nanmax(q[start > 0], 1) - np.nanmax(q_star[start > 0], 1)),
            "policy_loss": exact_loss(env, q) if episodic else (q_star.max() - q_star[greedy(q)]).mean(),
        }
        converged = values[study.measures.criterion.metric] <= study.measures.criterion.within + 1e-9
        return values | means(0, t) | {"regret": gaps[:t].sum(), "policy_changes": changes[t], "converged": converged}

    times = [0, *map(steps_at, problem.checkpoints)]
    curve = [measured(t) | means(before, t, "recent_") for before, t in pairwise(times)]
    finished = problem.unit == "step" or len(ends) == problem.horizon
    lasting = [at for k, at in enumerate(problem.checkpoints) if all(point["converged"] for point in curve[k:])]
    since = lasting[0] if finished and lasting and lasting[0] <= 0.8 * problem.horizon else np.nan
    opens = problem.horizon - round(study.window * problem.horizon)
    window = means(steps_at(opens), len(trace), "final_")
    if episodic:
        history = r[:, None], np.isin(np.arange(len(r)) + 1, ends)[:, None]
        returns = discounted_returns(problem.unit, *history, env.gamma, problem.checkpoints, opens)
        window["final_discounted_return"] = returns.pop("final_discounted_return").item()
        curve = [point | {name: x[k].item() for name, x in returns.items()} for k, point in enumerate(curve)]
    return curve[-1] | window | {"converged_step": since}, finished, curve, tables[-1]


CASES = {
    "bandit": {"env": {"kind": "bandit", "arms": 4}, "agent": {"kind": "epsilon_greedy"}, "steps": 150},
    "bandit, every step": {
        "env": {"kind": "bandit", "arms": 4},
        "agent": {"kind": "epsilon_greedy", "epsilon": 1},
        "steps": 70,
        "checkpoints": "all",
        "window": 1,
        "converged": {"metric": "q_error", "within": 0.45},
    },
    "steps": {"steps": 300, "checkpoints": [1, 2, 3, 50, 100, 150, 240, 241], "window": 0.31},
    "several episodes to a span": {"steps": 1003, "checkpoints": 37, "window": 0.13},
    "episodes longer than spans": {"env": RAGGED | {"limit": None}, "steps": 130, "checkpoints": "all"},
    "steps, within": {"steps": 300, "converged": {"metric": "policy_loss", "within": 1.2}},
    "episodes": {"episodes": 100, "checkpoints": 20},
    "some unfinished": {"episodes": 40, "max_steps": 170, "checkpoints": "all", "window": 0.25},
    "cut before the window": {"episodes": 40, "max_steps": 30, "checkpoints": 4},
    "myopic": {"env": RAGGED | {"gamma": 0}, "steps": 200, "record": ["policy_changes"]},
}


@pytest.mark.parametrize("name", CASES)
def test_every_metric_follows_from_the_trace(name):
    usual = {"env": RAGGED, "agent": Q_LEARNING, "trials": TRIALS, "checkpoints": 10, "record": RECORD}
    study = Study.from_dict(usual | CASES[name])
    result, tolerance = study.run(), 1e-5 if "bandit" in name else 1e-9  # the bandits run in float32
    rows, finished, curves, tables = zip(*(replay(study, trial) for trial in range(TRIALS)), strict=True)

    assert result.trials["status"].to_list() == ["ok" if ended else "unfinished" for ended in finished]
    assert len(set(finished)) == (2 if name == "some unfinished" else 1)
    for column in result.trials[:, result.trials.columns.index("status") + 1 :]:
        expected = [float(row.get(column.name, np.nan)) for row in rows]
        assert_allclose(column.cast(float).to_numpy(), expected, tolerance, tolerance, err_msg=column.name)

    checkpoints = study.problems[0].checkpoints.tolist()
    assert set(result.curves["metric"]) == set(curves[0][0]) - ({"policy_loss"} if name == "myopic" else set())
    for at, metric, mean, sd, n in result.curves.select(study.unit, "metric", "mean", "sd", "n").iter_rows():
        x = np.array([curve[checkpoints.index(at)][metric] for curve in curves], float)
        x = x[~np.isnan(x)]
        assert n == len(x), (at, metric)
        assert mean == (pytest.approx(x.mean(), tolerance, tolerance) if n else None), (at, metric)
        assert sd == (pytest.approx(x.std(ddof=1), tolerance, tolerance) if n > 1 else None), (at, metric)

    assert_array_equal(learned(study, TRIALS), tables)
    table, trace = study.inspect(0, 2), study.trace(0, 2)
    assert table["greedy"].to_list() == greedy(tables[2][table["state"]])[range(len(table)), table["action"]].tolist()
    assert table["visits"].to_list() == [
        len(trace.filter(state=s, action=a)) for s, a in table["state", "action"].rows()
    ]


def field(rows, **keys):
    return envs.Gridworld(map="\n".join(rows), **keys)


def linked_at_random(gamma, *more_outcomes):
    """Every step costs, and one in 200 ends the episode."""
    random = np.random.default_rng(0)
    outcomes = [
        (s, a, int(s2), 0.995 / 3 if k else 0.005, -random.random(), 0.0, k == 0)
        for s, a in np.ndindex(300, 2)
        for k, s2 in enumerate(random.integers(300, size=4))
    ]
    rows = [dict(zip(COLUMNS, row, strict=True)) for row in (*outcomes, *more_outcomes)]
    return envs.Table(rows=rows, start=0, gamma=gamma)


LARGE = {
    "by iteration": envs.Garnet(states=500, actions=4, branching=3, gamma=0.8),
    "mixes quickly": envs.Garnet(states=150, actions=4, branching=2, gamma=0.9999),
    "hardly mixes": envs.Garnet(states=150, actions=4, branching=1, gamma=0.99999),
    "seldom ends": linked_at_random(0.999),
    "seldom ends, undiscounted": linked_at_random(1),
    "holes and cliffs": field(["S" + "." * 12, *["..#..H..#..C."] * 10, "." * 12 + "G"], gamma=0.97),
    "undiscounted": field(["S" + "." * 19, *[".H" * 10, "." * 20] * 6, "." * 19 + "G"], gamma=1),
    "few states reached": field(["S" + "." * 24, *["." * 25] * 20, "." * 24 + "G"], slip=0, gamma=0.99),
    "separate rooms": field(["S.........#.........S", *["..........#.........."] * 9, "G.........#.........G"]),
}
DENSE = ("mixes quickly", "hardly mixes", "seldom ends", "seldom ends, undiscounted")
METHODS = {"by iteration": ("iteration",)} | dict.fromkeys(DENSE, ("iteration", "elimination"))


def methods_of(study):
    entries = batch_of(study, 0).program.layout(1).entries
    scratch = {"iteration": "terms", "elimination": "matrix"}
    return tuple(method for method, table in scratch.items() if ("StateConvergence", "policy", table) in entries)


@pytest.mark.parametrize("name", LARGE)
def test_policy_loss_agrees_with_a_dense_solve(name):
    study = Study(env=LARGE[name], agent=Q_LEARNING, steps=2000, trials=TRIALS)
    (env,) = (problem.env for problem in study.problems)
    assert methods_of(study) == METHODS.get(name, ("elimination",))
    expected = [exact_loss(env, q) for q in learned(study, TRIALS)]
    assert min(expected) > 0.01
    assert_allclose(study.run().trials["policy_loss"], expected, rtol=1e-9)


def test_iteration_does_not_overlook_an_endless_loop_that_is_seldom_entered():
    pit = 300
    ways_in = [(0, 2, 1, 1.0, -1.0, 0.0, False), (0, 2, pit, 1e-200, 0.0, 0.0, False)]
    env = linked_at_random(1, *ways_in, (pit, 0, pit, 1.0, -1.0, 0.0, False), (pit, 1, pit, 1.0, -1.0, 0.0, True))
    study = Study(env=env, agent={"kind": "q_learning", "alpha": 0, "q0": {pit: [1, 0]}}, steps=1, trials=2)
    assert methods_of(study) == ("iteration", "elimination")
    assert study.run().trials["policy_loss"].to_list() == [np.inf] * 2


def test_short_trials_are_shared_among_threads_if_their_scores_are_dear():
    def count(states):
        study = Study(env=envs.Garnet(states=states), agent=Q_LEARNING, steps=100, trials=256)
        return len(list(cut_into_tasks(study, [0], range(256), threads=4)))

    assert count(10) == 1 and count(3000) >= 4


@pytest.mark.parametrize(
    "env", [*(envs.Garnet(states=3, actions=n, branching=2) for n in (33, 48, 50)), envs.Gambler(goal=70)]
)
def test_long_rows_give_the_true_q_error_and_the_same_trials_in_one_lane(env, monkeypatch):
    study = Study(env=env, agent=Q_LEARNING, steps=2000, trials=40, checkpoints=1)
    trials, errors = study.run().trials, study.inspect(0, range(40))
    worst = errors.group_by("trial", maintain_order=True).agg((pl.col("q") - pl.col("q_star")).abs().max())
    assert_allclose(trials["q_error"], worst["q"], rtol=1e-12)
    monkeypatch.setenv("FASTRL_WIDTH", "1")
    assert study.run().trials.equals(trials)


def test_a_large_map_keeps_its_q_error_up_to_date():
    env = field(["S" + "." * 79, *["." * 80, ".#" * 40] * 40, "." * 79 + "G"], goal_reward=0, step_reward=1, limit=10)
    agent = Q_LEARNING | {"q0": {s: [10] * 4 for s in range(1, 80 * 82)}}  # so the worst errors are where it learns
    study = Study(env=env, agent=agent, steps=300, trials=20, checkpoints=3)
    entries = batch_of(study, 0).program.layout(1).entries
    assert entries["StateConvergence", "errors", "has_patches"] and entries["env", "prefetches"]
    result = study.run()
    curve = result.curves.filter(metric="q_error")
    assert curve["mean"].n_unique() == 3
    for step, mean in curve["step", "mean"].rows():
        errors = study.replace(steps=step, checkpoints=1).inspect(0, range(20))
        worst = errors.group_by("trial").agg((pl.col("q") - pl.col("q_star")).abs().max())
        assert mean == pytest.approx(worst["q"].mean(), rel=1e-12)


@pytest.mark.parametrize(("step_reward", "loss"), [(-1, np.inf), (0, 10)])
def test_a_far_loop_on_a_large_map_at_gamma_1(step_reward, loss):
    """It goes right along the top row and down the last column, and turns back just short of the goal."""
    env = field(["S" + "." * 19, *["." * 20] * 18, "." * 19 + "G"], slip=0, gamma=1, step_reward=step_reward)
    q0 = {s: [0, 0, 0, 1] for s in range(19)} | {s: [0, 1, 0, 0] for s in range(19, 379, 20)} | {379: [1, 0, 0, 0]}
    result = Study(env=env, agent={"kind": "q_learning", "alpha": 0, "q0": q0}, steps=10, trials=2).run()
    assert result.trials["policy_loss"].to_list() == pytest.approx([loss] * 2)


@pytest.mark.parametrize(
    ("wait", "q0", "loss"),
    [
        (-1, {0: [1, 0], 1: [1, 0]}, np.inf),
        (-1, {0: [0, 1], 1: [1, 0]}, np.inf),  # it reaches the loop only half of the time
        (-1, {0: [0, 1], 1: [1, 1]}, 0.5),  # a tie leaves the loop after one wait, on average
        (0, {0: [1, 0], 1: [1, 0]}, 2.5),
        (0, {0: [0, 1], 1: [1, 0]}, 1.5),
        (0, {0: [1, 1], 1: [1, 1]}, 0),
    ],
)
def test_a_policy_that_loops_at_gamma_1_loses_everything_or_what_it_forgoes(wait, q0, loss):
    outcomes = [
        (0, 0, 0, 1.0, wait, 0.0, False),
        (0, 1, 1, 0.5, 0.0, 0.0, False),
        (0, 1, 1, 0.5, 2.0, 0.0, True),
        (1, 0, 1, 1.0, wait, 0.0, False),
        (1, 1, 1, 1.0, 3.0, 0.0, True),
    ]
    env = {"kind": "table", "rows": [dict(zip(COLUMNS, row, strict=True)) for row in outcomes], "start": 0, "gamma": 1}
    result = Study(env=env, agent={"kind": "q_learning", "alpha": 0, "q0": q0}, steps=10, trials=2).run()
    assert result.trials["policy_loss"].to_list() == pytest.approx([loss] * 2)
    assert result.trials["converged_step"].to_list() == [None if loss else 1] * 2


@pytest.mark.parametrize("states", [20, 900], ids=["by elimination", "by iteration"])
def test_a_loss_too_small_for_float64_is_still_a_loss(states):
    """Nothing pays, but two steps of chance 1e-200 lead to a state where the greedy action costs 1 for ever."""
    targets, brink, pit = np.random.default_rng(0).integers(states, size=(states, 4)), states, states + 1
    outcomes = [(s, 0, int(s2), 0.25, 0.0) for s in range(states) for s2 in targets[s]]
    outcomes += [(0, 0, brink, 1e-200, 0.0), (brink, 0, 0, 1.0, 0.0), (brink, 0, pit, 1e-200, 0.0)]
    outcomes += [(pit, 0, pit, 1.0, -1.0), (pit, 1, pit, 1.0, 0.0)]
    env = envs.Table(rows=[dict(zip(COLUMNS, row, strict=False)) for row in outcomes], gamma=0.8)
    study = Study(env=env, agent={"kind": "q_learning", "q0": {pit: [1, 0]}}, steps=10, trials=2)
    assert methods_of(study) == ("iteration" if states == 900 else "elimination",)
    trials = study.run().trials
    assert trials["policy_loss"].is_between(0, 1e-290, closed="none").all()
    assert not trials["converged"].any()
