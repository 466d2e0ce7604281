"""Every published value that fastrl must reproduce. The tests and docs/published.md both come from this table."""

from operator import sub, truediv

from experiments.published.readings import Experiment, Reading, curve, first_episode_under, paired, winning

BOOK = "Sutton and Barto"
# The book's testbed figures average 2,000 runs.
ON_REWARD, ON_SHARE = 0.04, 3
NAMES = {"q_learning": "Q-learning", "sarsa": "Sarsa", "expected_sarsa": "Expected Sarsa", "double_q": "Double Q"}


def final_reward(text: str, value: float, **setting: object) -> Reading:
    return Reading(f"final reward, {text}", curve("recent_reward", 1000, **setting), value, ON_REWARD)


def final_optimal(text: str, percent: float, **setting: object) -> Reading:
    return Reading(f"final % optimal, {text}", curve("recent_optimal", 1000, scale=100, **setting), percent, ON_SHARE)


def mean_reward(text: str, value: float, **setting: object) -> Reading:
    return Reading(f"mean reward, {text}", curve("reward", 1000, **setting), value, ON_REWARD)


def cliff(episodes: int, agent: str, alpha: float, value: float) -> Reading:
    measure = curve("episode_return", episodes, agent=agent, alpha=alpha)
    return Reading(f"mean return, {NAMES[agent]}, α = {alpha}", measure, value, 0.3)


def left(agent: str, episode: int, percent: float) -> Reading:
    measure = curve("recent_start_optimal", episode, scale=-100, offset=100, agent=agent)
    return Reading(f"% left at episode {episode}, {NAMES[agent]}", measure, percent, 1)


def settled(planning: int, episode: int) -> Reading:
    """The plot's axis runs to 800 steps, so "near 16" is taken as under 32, and "about" as a fifth or one episode."""
    text = f"first episode under 32 steps, {planning} planning steps"
    return Reading(text, first_episode_under(32, planning=planning), episode, max(1, episode / 5))


def regret(name: str, agent: str, step: int, value: float) -> Reading:
    return Reading(f"regret at step {step:,}, {name}", curve("regret", step, agent=agent), value, 0.1)


def start_value(omega: float, value: float) -> Reading:
    measure = curve("q_bias", 10_000, offset=0.362656, agent="q_learning, choosing first", omega=omega)
    return Reading(f"max Q(start), Q-learning that chooses first, ω = {omega}", measure, value, 0.05)


def batched(env: str, batch: int, value: float) -> Reading:
    """The paper's 100 runs have a standard error of about half a percent, and four of those are allowed."""
    measure = curve("regret", 10**6, env=env, env_batch=batch)
    return Reading(f"regret, feedback every {batch:,}, items {env}", measure, value, round(value / 50), True)


TABLE_1 = {1: 9105, 10: 9049, 100: 11_550, 316: 21_594, 1000: 59_256}
WITH_FEEDBACK = "renewed with the feedback"

EXPERIMENTS = [
    Experiment(
        "figure_2_2",
        f"{BOOK}, Figure 2.2",
        {"trials": 10_000},
        [
            final_reward("ε = 0", 1.05, epsilon=0),
            final_reward("ε = 0.01", 1.31, epsilon=0.01),
            final_reward("ε = 0.1 (replications: 1.36–1.38)", 1.41, epsilon=0.1),
            final_optimal("ε = 0", 36, epsilon=0),
            final_optimal("ε = 0.01 (replications' value; the book's plot reads 54)", 60, epsilon=0.01),
            final_optimal("ε = 0.1", 82, epsilon=0.1),
        ],
    ),
    Experiment(
        "figure_2_3",
        f"{BOOK}, Figure 2.3",
        {"trials": 10_000},
        [final_optimal("greedy from Q = 5", 86, agent="optimistic"), final_optimal("ε = 0.1", 74, agent="realistic")],
    ),
    Experiment(
        "figure_2_4",
        f"{BOOK}, Figure 2.4",
        {"trials": 10_000},
        [
            final_reward("UCB, c = 2", 1.48, agent="ucb"),
            Reading("reward at step 11, UCB (exact)", curve("recent_reward", 11, agent="ucb"), 1.0881, 0.00005),
        ],
    ),
    Experiment(
        "figure_2_5",
        f"{BOOK}, Figure 2.5",
        {"trials": 10_000},
        [
            final_optimal("α = 0.1", 85, alpha=0.1, baseline=True),
            final_optimal("α = 0.4", 74, alpha=0.4, baseline=True),
            final_optimal("α = 0.1, no baseline", 48, alpha=0.1, baseline=False),
            final_optimal("α = 0.4, no baseline", 28, alpha=0.4, baseline=False),
        ],
    ),
    Experiment(
        "figure_2_6",
        f"{BOOK}, Figure 2.6",
        {"trials": 4000},
        [
            mean_reward("ε = 1/16", 1.32, epsilon=1 / 16),
            mean_reward("gradient, α = 1/4", 1.38, agent="gradient", alpha=0.25),
            mean_reward("gradient, α = 2", 1.12, agent="gradient", alpha=2),
            mean_reward("UCB, c = 1", 1.47, c=1),
            mean_reward("greedy from Q = 1, α = 0.1", 1.44, agent="optimistic", q0=1),
        ],
    ),
    Experiment(
        "exercise_2_11",
        f"{BOOK}, Exercise 2.11",
        {"trials": 16},
        [
            Reading(
                "reward over the last half, α = 0.1 less α = 1/n, at ε = 1/16",
                paired(
                    "final_reward",
                    sub,
                    *({"agent": name, "epsilon": 1 / 16} for name in ("constant", "sample average")),
                ),
                0,
                None,
            )
        ],
    ),
    Experiment(
        "figure_6_3_interim",
        f"{BOOK}, Figure 6.3, first 100 episodes",
        {"trials": 1000},
        [
            cliff(100, "q_learning", 0.1, -149.8),
            cliff(100, "sarsa", 0.1, -139.3),
            cliff(100, "expected_sarsa", 0.1, -134.0),
            cliff(100, "q_learning", 0.5, -80.6),
            cliff(100, "sarsa", 0.5, -71.2),
            cliff(100, "expected_sarsa", 0.5, -56.1),
        ],
    ),
    Experiment(
        "figure_6_3_asymptotic",
        f"{BOOK}, Figure 6.3, 100,000 episodes",
        {"trials": 4},
        [
            cliff(100_000, agent, alpha, value)
            for agent, value in [("q_learning", -50.8), ("expected_sarsa", -20.6)]
            for alpha in (0.1, 0.5, 0.9)
        ],
    ),
    Experiment(
        "figure_6_5",
        f"{BOOK}, Figure 6.5",
        {"trials": 20_000},
        [
            left("q_learning", 21, 93.8),
            left("q_learning", 100, 46.8),
            left("q_learning", 295, 12.1),
            left("double_q", 100, 9.6),
            left("double_q", 295, 6.7),
        ],
    ),
    Experiment(
        "figure_8_2",
        f"{BOOK}, Figure 8.2",
        {"trials": 500},
        [
            Reading("steps in episode 1 (exact)", curve("recent_episode_steps", 1, planning=0), 868.7, 0.05),
            settled(0, 25),
            settled(5, 5),
            settled(50, 3),
        ],
    ),
    Experiment(
        "garivier_cappe_2011",
        "Garivier and Cappé 2011",
        {"trials": 2000},
        [
            regret("KL-UCB", "kl_ucb", 1000, 7.65),
            regret("KL-UCB", "kl_ucb", 20_000, 17.55),
            regret("UCB-Tuned", "ucb_tuned", 1000, 8.83),
            regret("UCB-Tuned", "ucb_tuned", 20_000, 21.28),
            regret("UCB, c = √½", "ucb", 1000, 12.89),
            regret("UCB, c = √½", "ucb", 20_000, 36.23),
        ],
    ),
    Experiment(
        "audibert_bubeck_munos_2010",
        "Audibert, Bubeck and Munos 2010, experiment 1",
        {"trials": 5000},
        [
            Reading(
                "% wrong, uniform (exact)",
                curve("converged", 2000, scale=-100, offset=100, agent="uniform_rotation"),
                43.58,
                0.005,
            ),
            Reading(
                "share right, successive rejects less uniform",
                paired(
                    "converged",
                    lambda x, y: x.cast(float) - y,
                    {"agent": "successive_rejects"},
                    {"agent": "uniform_rotation"},
                ),
                0.1,
                None,
            ),
        ],
    ),
    Experiment(
        "chapelle_li_2011",
        "Chapelle and Li 2011, Table 1",
        {"steps": 50_000, "trials": 32, "env": {"batch": [1, 1000], "renew_every": [1, 1000]}},
        [
            *(batched(WITH_FEEDBACK, batch, value) for batch, value in TABLE_1.items()),
            *(batched("renewed at any step", batch, TABLE_1[batch]) for batch in (100, 1000)),
            Reading(
                "regret with feedback every 1,000 over that with every 1 (the paper has 6.5)",
                paired("regret", truediv, {"env": WITH_FEEDBACK, "env_batch": 1000}, {"env_batch": 1}),
                5,
                None,
            ),
        ],
    ),
    Experiment(
        "van_hasselt_2010", "van Hasselt 2010", {"trials": 1000}, [start_value(1, 15.31), start_value(0.8, 7.33)]
    ),
    Experiment(
        "even_dar_mansour_one_state",
        "Even-Dar and Mansour 2003, one state",
        {},
        [
            Reading(f"Q after {step:,} steps (exact)", curve("q_bias", step), value, 0.000005)
            for step, value in [(10**3, 0.52104), (10**5, 0.32880), (10**7, 0.20746)]
        ],
    ),
    Experiment(
        "even_dar_mansour_random_mdp",
        "Even-Dar and Mansour 2003, random MDP",
        # A tenth of the states and steps: as many visits to each.
        {"steps": 10**6, "trials": 3, "env": {"states": 10}},
        [
            Reading("the ω with least Q error", winning("omega", "q_error"), 0.85, 0.1),
            Reading(
                "Q error at ω = 1 over that at 0.85", paired("q_error", truediv, {"omega": 1}, {"omega": 0.85}), 2, None
            ),
        ],
    ),
]
