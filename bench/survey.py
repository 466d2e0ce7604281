"""Every agent and kind of env, on a small and a large input: `python -m bench.survey [WORD ...]`.

These inputs differ from those of `cases`. Each runs through Python and the command line, beside a plain Numba loop.
Where there is none for that very study, the loop is of the nearest simpler one, which is named.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
from numba import njit

from bench.baselines import bandits, explorers, linear, plain_numba, tabular
from bench.scaling import seconds
from bench.test_throughput import simulate
from fastrl import Study
from fastrl.envs.models import Stages

FLOOR = 3
SECONDS = 0.3  # that a study is lengthened to take, or a baseline given trials for
Q = {"kind": "q_learning"}


@dataclass(frozen=True)
class Row:
    name: str
    env: dict
    agent: dict
    trials: int
    baseline: Callable[[Study], Callable[[int, int], object]]  # gives a function of the trials and steps
    simpler: str = ""
    least_steps: int = 2000


@cache
def for_arms(name: str, arms: int) -> Callable:
    """The number of arms is compiled into these loops."""
    if hasattr(plain_numba, name):
        return partial(getattr(plain_numba, name), arms=arms)
    bandits.K = arms
    job = njit(parallel=True, fastmath=True)(getattr(bandits, name).py_func)
    job(1, 1)
    return job


def bandit_rows(arms: int, trials: int) -> Iterator[Row]:
    gaussian, greedy = {"kind": "bandit", "arms": arms}, {"kind": "epsilon_greedy", "alpha": 0.1}
    coins, random = gaussian | {"rewards": "bernoulli"}, np.random.default_rng(arms)

    def row(name: str, env: dict, agent: dict, loop: str, is_simpler: bool = False) -> Row:
        simpler = loop.replace("testbed", "epsilon_greedy") if is_simpler else ""
        return Row(f"{name}, {arms} arms", env, agent, trials, lambda _: for_arms(loop, arms), simpler, 20 * arms)

    yield row("epsilon_greedy", gaussian, greedy, "testbed")
    yield row("ucb", gaussian, {"kind": "ucb", "c": 2}, "ucb")
    yield row("thompson, Gaussian", gaussian, {"kind": "thompson"}, "gaussian_thompson")
    for kind in (
        "random",
        "softmax",
        "gradient",
        "moss",
        "explore_then_commit",
        "discounted_ucb",
        "sliding_window_ucb",
    ):
        yield row(kind, gaussian, {"kind": kind}, kind)
    for kind in ("thompson", "exp3", "ucb_tuned", "kl_ucb"):
        yield row(kind, coins, {"kind": kind}, kind)
    yield row("top_two_thompson", coins, {"kind": "top_two_thompson"}, "thompson", True)
    for kind in ("uniform_rotation", "successive_rejects"):
        yield row(kind, gaussian, {"kind": kind}, "explore_then_commit", True)
    yield row("drift", gaussian | {"drift": 0.01}, greedy, "drifting")
    log = [{"arm": k % arms, "reward": reward} for k, reward in enumerate(random.normal(size=30 * arms).tolist())]
    for name, env in {
        "batch": gaussian | {"batch": 50},
        "delay": gaussian | {"delay": 7},
        "random delay": gaussian | {"delay": {"exponential": 20}},
        "segments": {"kind": "segmented_bandit", "means": random.random((7, arms)).tolist()},
        "a log": {"kind": "empirical_bandit", "rows": log},
    }.items():
        yield row(name, env, greedy, "testbed", True)


def segment_row(segments: int, arms: int, trials: int) -> Row:
    env = {"kind": "segmented_bandit", "means": np.random.default_rng(0).random((segments, arms)).tolist()}
    name, agent = f"{segments} segments, {arms} arms", {"kind": "epsilon_greedy", "alpha": 0.1}
    return Row(name, env, agent, trials, lambda _: for_arms("testbed", arms), "epsilon_greedy")


def linear_rows(arms: int, features: int, trials: int) -> Iterator[Row]:
    env, loop = {"kind": "linear_bandit", "arms": arms, "features": features}, linear.lin_ucb
    for kind in ("lin_ucb", "lin_thompson", "lin_epsilon_greedy"):
        name, simpler = f"{kind}, {arms} arms of {features}", "" if kind == "lin_ucb" else "lin_ucb"
        yield Row(name, env, {"kind": kind}, trials, lambda _: lambda *run: loop(*run, arms, features), simpler, 200)


def on_table(job: Callable, study: Study, is_general: bool = True) -> Callable:
    model = study.problems[0].env.model
    model = model.stages[0] if isinstance(model, Stages) else model
    rest = (np.flatnonzero(model.start), model.gamma, model.limit or 0) if is_general else ()
    arguments = *tabular.tables(model), *rest
    return lambda trials, steps: job(trials, steps, *arguments)


def planning(study: Study) -> Callable:
    (setting,) = study.settings
    inputs, kind = setting.agent.inputs(setting.problem.env.model), getattr(explorers, setting.agent.kind.upper())
    scale = {name: max(inputs[name], -1e300) for name in ("going", "ending")}
    job = partial(explorers.planner, kind=kind, m=inputs.get("m", 1), prior=inputs.get("prior_sd", 1.0), **scale)
    return on_table(job, study)


def grid_rows(side: int, trials: int) -> Iterator[Row]:
    """With the start, discount and limit that the loops of `tabular` assume."""
    lines = ["S" + "." * (side - 1), *["." * side] * (side - 2), "." * (side - 1) + "G"]
    env = {"kind": "gridworld", "map": "\n".join(lines), "slip": 0.13, "gamma": tabular.GAMMA, "limit": tabular.LIMIT}
    special = {kind: getattr(tabular, kind) for kind in ("sarsa", "expected_sarsa", "double_q", "dyna_q")}
    special |= {
        "q_lambda": partial(tabular.traces, watkins=True),
        "sarsa_lambda": partial(tabular.traces, watkins=False),
    }
    general = {kind: getattr(explorers, kind) for kind in ("ucb_q", "differential_q", "dyna_q_plus")}
    baselines = {kind: partial(on_table, job, is_general=False) for kind, job in special.items()}
    baselines |= {kind: partial(on_table, job) for kind, job in (general | {"q_learning": tabular.q_learning}).items()}
    for kind, baseline in (baselines | dict.fromkeys(("r_max", "ucbvi", "psrl"), planning)).items():
        yield Row(f"{kind}, {side} × {side} grid", env, {"kind": kind}, trials, baseline, least_steps=1000)


def table_rows() -> Iterator[Row]:
    for name, env, trials in (
        ("blackjack", {"kind": "blackjack"}, 200),
        ("cliff_walking", {"kind": "cliff_walking"}, 70),
        ("noisy_grid", {"kind": "noisy_grid"}, 70),
        ("access_control", {"kind": "access_control"}, 200),
        ("deep_sea of 40", {"kind": "deep_sea", "size": 40}, 200),
        ("shortcut_maze", {"kind": "shortcut_maze"}, 70),
        ("garnet, 12 × 3", {"kind": "garnet", "states": 12, "actions": 3}, 70),
        ("garnet, 200 × 9", {"kind": "garnet", "states": 200, "actions": 9, "branching": 3}, 200),
        ("garnet, 150 × 50", {"kind": "garnet", "states": 150, "actions": 50, "branching": 3}, 200),
        ("garnet at γ = 0.999", {"kind": "garnet", "states": 1500, "branching": 4, "gamma": 0.999}, 70),
        ("deterministic garnet", {"kind": "garnet", "states": 800, "branching": 1}, 70),
        ("garnet, 20,000 × 3", {"kind": "garnet", "states": 20_000, "actions": 3, "branching": 3}, 200),
    ):
        yield Row(f"q_learning, {name}", env, Q, trials, partial(on_table, tabular.q_learning))


ROWS = [
    *bandit_rows(3, 70),
    *bandit_rows(37, 300),
    *bandit_rows(700, 200),
    segment_row(300, 3, 200),
    *linear_rows(3, 2, 70),
    *linear_rows(40, 35, 100),
    *grid_rows(5, 70),
    *grid_rows(23, 200),
    *table_rows(),
]


def best(job: Callable[[], object]) -> float:
    return min(seconds(job) for _ in range(3))


def lengthened(row: Row) -> Study:
    study = Study(env=row.env, agent=row.agent, steps=row.least_steps, trials=row.trials)
    while min(seconds(partial(simulate, study)) for _ in range(2)) < SECONDS / 2:  # the first may compile
        study = study.replace(steps=2 * study.horizons[0])
    return study


def measure(row: Row, file: Path) -> tuple[float, str]:
    study = lengthened(row)
    steps, loop, trials = study.horizons[0], row.baseline(study), 2
    ours = best(partial(simulate, study))
    loop(1, 1)
    while seconds(partial(loop, trials, steps)) < SECONDS / 2:
        trials *= 2
    ratio = best(partial(loop, trials, steps)) / trials * row.trials / ours
    file.write_text(study.to_toml())
    command = seconds(partial(subprocess.check_output, [sys.executable, "-m", "fastrl", "run", file]))
    speed, size = steps * row.trials / ours / 1e6, f"{row.trials} × {steps:,}"
    return ratio, f"{row.name:36}{size:>18}{speed:9.3g}{command - ours:9.2f} s{ratio:9.1f}  {row.simpler}"


def main() -> int:
    print(f"     {'study':36}{'trials × steps':>18}{'M/s':>9}{'CLI adds':>11}{'× Numba':>9}  of")
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        for row in ROWS:
            if not sys.argv[1:] or any(word in row.name for word in sys.argv[1:]):
                ratio, line = measure(row, Path(folder, "study.toml"))
                print("ok  " if ratio >= FLOOR else "MISS", line, flush=True)
                missed |= ratio < FLOOR
    return missed


if __name__ == "__main__":
    sys.exit(main())
