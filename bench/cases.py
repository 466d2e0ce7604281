"""The table of cases: a study, and the baselines that fastrl must beat on it.

Sizes give a few tenths of a second per round on two cores. Speeds are compared per step, so sizes may differ.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
from llvmlite.binding import get_host_cpu_features

from bench.baselines import bandits, explorers, native, plain_numba, replay, tabular
from fastrl import Study

Job = Callable[..., object]
WIDE = bool(get_host_cpu_features().get("avx512f"))


@dataclass(frozen=True)
class Baseline:
    """`job(trials, horizon, *tables)` returns the mean total regret, or on an MDP the mean total reward."""

    peer: str
    job: Job
    trials: int
    floor: float | None = None
    horizon: int | None = None  # if not the study's
    any_mdp: bool = False  # whether it is also given the starts, discount and limit


@dataclass(frozen=True)
class Case:
    env: dict
    agent: dict
    trials: int
    steps: int | None
    baselines: list[Baseline]
    keys: dict = field(default_factory=dict)  # the study's others
    alike: bool = True  # whether the baselines should reach the study's own mean
    rounds: int = 5

    @cached_property
    def study(self) -> Study:
        horizon = {"steps": self.steps} if self.steps else {}
        return Study.from_dict({"env": self.env, "agent": self.agent, "trials": self.trials, **horizon, **self.keys})


def c(name: str, trials: int, floor: float | None = None) -> Baseline:
    return Baseline("C", partial(native.call, name), trials, floor)


def ceiling(name: str, trials: int, floor: float) -> list[Baseline]:
    """Written by hand for one agent and one problem, in x86's vectors."""
    baseline = Baseline("ceiling", partial(native.call, f"ceiling_{name}"), trials, floor)
    return [baseline] if get_host_cpu_features().get("avx2") else []


def numba(job: Job, trials: int, floor: float | None = None, **options: object) -> Baseline:
    return Baseline("Numba", job, trials, floor, **options)


def jax(name: str, trials: int, floor: float | None = None, horizon: int | None = None) -> Baseline:
    def job(trials: int, steps: int, *tables: np.ndarray) -> float:
        from jax.random import key

        from bench.baselines import jax_scan

        return float(getattr(jax_scan, name)(trials, steps, key(0), *tables))

    return Baseline("JAX", job, trials, floor, horizon)


# Floors. Narrower vectors than AVX-512 get lower ones against C, and for the single agents.
HEADLINE = 4 if WIDE else 2.5
SHARE = 1 if WIDE else 0.6
AGENT, WITH_MEMORY = 8 * SHARE, 4 * SHARE
MANY, FEW = 3, 0.8  # for a shape with 64 or more trials in all, and with fewer

TESTBED = {"kind": "bandit", "arms": 10}
COINS = TESTBED | {"rewards": "bernoulli"}
LAKE = {"kind": "frozen_lake", "size": 8, "gamma": 0.99, "limit": 200}
# The lake's size, start, discount and limit, so that its baselines run here too.
CORRIDOR = {
    "kind": "gridworld",
    "map": "\n".join(["S.......", "#######.", "........", ".#######", "........", "#######.", "G.......", "########"]),
    "gamma": 0.99,
    "limit": 200,
}
FIELD = {"kind": "gridworld", "map": "\n".join(["S" + "." * 99, *["." * 100] * 98, "." * 99 + "G"]), "gamma": 0.99}
GREEDY = {"kind": "epsilon_greedy", "epsilon": 0.1, "alpha": 0.1}
Q = {"kind": "q_learning"}


def sweep(side: int) -> dict:
    return GREEDY | {"epsilon": {"linspace": [0, 0.3, side]}, "alpha": {"geomspace": [0.01, 1, side]}}


def bandit_agent(kind: str, env: dict, trials: int, plain_trials: int, floor: float = AGENT) -> dict[str, Case]:
    return {kind: Case(env, {"kind": kind}, trials, 1000, [numba(getattr(bandits, kind), plain_trials, floor)])}


def mdp_agent(kind: str, job: Job, trials: int, plain_trials: int, floor: float = AGENT) -> dict[str, Case]:
    return {kind: Case(LAKE, {"kind": kind}, trials, 50_000, [numba(job, plain_trials, floor)])}


def arms(count: int, trials: int, plain_trials: int) -> Case:
    plain = numba(partial(plain_numba.testbed, arms=count), plain_trials, MANY)
    return Case(TESTBED | {"arms": count}, GREEDY, trials, max(1000, 10 * count), [plain])


def large_mdp(env: dict, trials: int, steps: int, plain_trials: int) -> Case:
    return Case(env, Q, trials, steps, [numba(tabular.q_learning, plain_trials, MANY, any_mdp=True)])


PLAIN_TESTBED = numba(plain_numba.testbed, 8192, MANY)

HEADLINES = {
    "testbed": Case(
        TESTBED,
        GREEDY,
        131_072,
        1000,
        [
            c("testbed", 32_768, HEADLINE),
            Baseline("vector C", partial(native.call, "vector_testbed"), 131_072),
            *ceiling("testbed", 131_072, 0.95),
            PLAIN_TESTBED,
            jax("testbed", 16_384),
        ],
    ),
    "sweep": Case(
        TESTBED,
        sweep(20),
        2000,
        1000,
        [c("testbed", 32_768, HEADLINE), *ceiling("sweep", 320_000, 0.95)],
        alike=False,
        rounds=3,
    ),
    "lake": Case(
        LAKE,
        Q,
        1024,
        50_000,
        [
            c("lake", 512, HEADLINE),
            *ceiling("lake", 1024, 0.9),
            numba(plain_numba.lake, 128, MANY),
            jax("lake", 1024, horizon=5000),
        ],
    ),
    "converging": Case(CORRIDOR, Q, 1024, 50_000, [c("lake", 512, HEADLINE), numba(plain_numba.lake, 128, MANY)]),
    "ucb": Case(
        TESTBED, {"kind": "ucb", "c": 2}, 65_536, 1000, [c("ucb", 16_384, 5 * SHARE), numba(plain_numba.ucb, 8192)]
    ),
    "thompson": Case(
        COINS, {"kind": "thompson"}, 8192, 1000, [c("thompson", 2048, 4 * SHARE), numba(plain_numba.thompson, 512)]
    ),
    "dqn": Case(LAKE, {"kind": "dqn", "epsilon": 0.1}, 256, 1000, [jax("dqn", 64, 4)]),
}

AGENTS = {
    **bandit_agent("random", TESTBED, 131_072, 32_768),
    **bandit_agent("softmax", TESTBED, 32_768, 4096),
    **bandit_agent("gradient", TESTBED, 32_768, 4096),
    **bandit_agent("exp3", COINS, 32_768, 4096),
    **bandit_agent("explore_then_commit", TESTBED, 131_072, 16_384),
    **bandit_agent("ucb_tuned", COINS, 32_768, 4096),
    **bandit_agent("kl_ucb", COINS, 8192, 128),
    **bandit_agent("moss", TESTBED, 65_536, 8192),
    **bandit_agent("discounted_ucb", TESTBED, 32_768, 4096),
    **bandit_agent("sliding_window_ucb", TESTBED, 32_768, 4096, WITH_MEMORY),
    "gaussian_thompson": Case(
        TESTBED, {"kind": "thompson"}, 32_768, 1000, [numba(bandits.gaussian_thompson, 2048, AGENT)]
    ),
    **mdp_agent("sarsa", tabular.sarsa, 1024, 128),
    **mdp_agent("expected_sarsa", tabular.expected_sarsa, 1024, 128),
    **mdp_agent("double_q", tabular.double_q, 512, 64),
    **mdp_agent("q_lambda", partial(tabular.traces, watkins=True), 256, 64, WITH_MEMORY),
    **mdp_agent("sarsa_lambda", partial(tabular.traces, watkins=False), 256, 64, WITH_MEMORY),
    **mdp_agent("dyna_q", tabular.dyna_q, 256, 32, WITH_MEMORY),
    "replay": Case(
        LAKE, Q | {"replay": 1000, "batch": 32, "target_every": 100}, 256, 10_000, [numba(replay.q_learning, 64)]
    ),
}

RIVER = {"kind": "river_swim", "limit": 20}  # all its trials plan at the same steps, and the lake's do not
MODEL_FREE, PLANNER = 6 * SHARE, 3 * SHARE
# The scale that fastrl takes from each env, for the baselines.
ON_LAKE = {"going": 0.0, "ending": 1.0, "m": 22, "prior": 0.01}
ON_RIVER = {"going": 3000.0, "ending": -1e300, "m": 233, "prior": 3000.0}


def explorer(kind: str, env: dict, job: Job, trials: int, plain_trials: int, steps: int, floor: float) -> Case:
    return Case(env, {"kind": kind}, trials, steps, [numba(job, plain_trials, floor, any_mdp=True)], rounds=3)


def planner(kind: str, env: dict, scale: dict, trials: int, plain_trials: int, steps: int) -> Case:
    job = partial(explorers.planner, kind=getattr(explorers, kind.upper()), **scale)
    case = explorer(kind, env, job, trials, plain_trials, steps, PLANNER)
    if kind == "psrl":
        textbook = partial(explorers.textbook_psrl, prior=scale["prior"])
        case.baselines.append(Baseline("textbook", textbook, plain_trials // 2, PLANNER, any_mdp=True))
    return case


EXPLORERS = {
    "ucb_q": explorer("ucb_q", LAKE, explorers.ucb_q, 1024, 128, 50_000, MODEL_FREE),
    "differential_q": explorer("differential_q", LAKE, explorers.differential_q, 1024, 128, 50_000, MODEL_FREE),
    "dyna_q_plus": explorer("dyna_q_plus", LAKE, explorers.dyna_q_plus, 256, 32, 50_000, PLANNER),
    "r_max": planner("r_max", LAKE, ON_LAKE, 64, 16, 50_000),
    "ucbvi": planner("ucbvi", LAKE, ON_LAKE, 64, 16, 10_000),
    "psrl": planner("psrl", LAKE, ON_LAKE, 64, 16, 2000),
    "r_max_river": planner("r_max", RIVER, ON_RIVER, 2048, 512, 10_000),
    "ucbvi_river": planner("ucbvi", RIVER, ON_RIVER, 512, 128, 10_000),
    "psrl_river": planner("psrl", RIVER, ON_RIVER, 256, 64, 10_000),
}

SHAPES = {
    "2_arms": arms(2, 131_072, 8192),
    "100_arms": arms(100, 16_384, 2048),
    "1000_arms": arms(1000, 512, 32),
    "1_trial": Case(TESTBED, GREEDY, 1, 4_000_000, [numba(plain_numba.testbed, 1, FEW)]),
    "8_trials": Case(TESTBED, GREEDY, 8, 1_000_000, [numba(plain_numba.testbed, 8, FEW)]),
    "1_lake_trial": Case(LAKE, Q, 1, 3_000_000, [numba(plain_numba.lake, 1, FEW)]),
    "8_lake_trials": Case(LAKE, Q, 8, 1_000_000, [numba(plain_numba.lake, 8, FEW)]),
    "1e6_trials": Case(TESTBED, GREEDY, 1_000_000, 100, [numba(plain_numba.testbed, 65_536, MANY)]),
    "10_steps": Case(TESTBED, GREEDY, 1_000_000, 10, [numba(plain_numba.testbed, 262_144, MANY)]),
    "1e8_steps": Case(TESTBED, GREEDY, 1, 10**8, [numba(plain_numba.testbed, 1, FEW, horizon=5_000_000)], rounds=1),
    "10000_settings": Case(TESTBED, sweep(100), 5, 1000, [PLAIN_TESTBED], alike=False),
    "formulas": Case(
        TESTBED,
        GREEDY | {"epsilon": "min(1, 100 / t)", "alpha": "1 / n^0.8"},
        65_536,
        1000,
        [numba(bandits.decaying, 4096, MANY)],
    ),
    "drift": Case(TESTBED | {"drift": 0.01}, GREEDY, 16_384, 1000, [numba(bandits.drifting, 2048, MANY)]),
    "all_checkpoints": Case(TESTBED, GREEDY, 32_768, 1000, [PLAIN_TESTBED], {"checkpoints": "all"}),
    "episodes": Case(
        LAKE, Q, 1024, None, [numba(tabular.q_learning_episodes, 128, MANY, any_mdp=True)], {"episodes": 1000}
    ),
    # Shifting the means and q0 alike leaves regret as it is, but needs float64.
    "float64": Case(TESTBED | {"prior": {"normal": [1e6, 1]}}, GREEDY | {"q0": 1e6}, 65_536, 1000, [PLAIN_TESTBED]),
    "taxi": large_mdp({"kind": "gymnasium", "id": "Taxi-v4"}, 256, 100_000, 64),
    "100x100_grid": large_mdp(FIELD, 64, 500_000, 16),
    "garnet": large_mdp({"kind": "garnet", "states": 1000, "actions": 20, "branching": 5}, 64, 200_000, 16),
}

CASES = HEADLINES | AGENTS | EXPLORERS | SHAPES
