"""The bandit agents of docs/agents.md. `q` and `n` are [trial, arm]."""

import numpy as np
from scipy.special import rel_entr

from tests.reference.choosing import column, draw, epsilon_greedy, greedy, rate, scheduled, softmax

ROOT_2 = np.sqrt(2)


class Agent:
    """Keeps each arm's mean reward. `policy` gives the probabilities of this step's pull."""

    scored_on = "values"

    def __init__(self, problem, horizon, rng, **parameters):
        self.problem, self.horizon, self.rng, self.i = problem, horizon, rng, problem.i
        self.q, self.n = np.zeros(problem.means.shape), np.zeros(problem.means.shape)
        self.arms = self.q.shape[1]
        self.start(**parameters)

    def start(self):
        pass

    def act(self, s, t, episode):
        self.t = t
        self.pi = self.policy()
        return draw(self.rng, self.pi)

    def learn(self, s, a, r, s2, done, cut):
        self.update(a, r)

    def update(self, a, r):
        self.n[self.i, a] += 1
        self.q[self.i, a] += self.step_size(self.n[self.i, a]) * (r - self.q[self.i, a])

    def step_size(self, n):
        return 1 / n

    def table(self):
        return self.q[:, None]


class Estimating(Agent):
    def start(self, alpha="1/n", q0=0.0):
        self.alpha = alpha
        self.q += q0[0] if isinstance(q0, dict) else q0

    def step_size(self, n):
        return rate(self.alpha, t=self.t, n=n)


class EpsilonGreedy(Estimating):
    def start(self, epsilon=0.1, **rest):
        self.epsilon = epsilon
        super().start(**rest)

    def policy(self):
        return epsilon_greedy(self.q, rate(self.epsilon, t=self.t, n=self.t))


class Softmax(Estimating):
    def start(self, temperature=1.0, **rest):
        self.temperature = temperature
        super().start(**rest)

    def policy(self):
        return softmax(self.q, scheduled(self.temperature, t=self.t, n=self.t))


class Index(Agent):
    def policy(self):
        return greedy(np.where(self.n == 0, np.inf, self.index(np.where(self.n == 0, 1, self.n))))


class Bounded(Agent):
    """Learns from rewards clipped into a range."""

    def start(self, reward_range=None):
        self.low, self.high = reward_range or self.problem.bounds

    def learn(self, s, a, r, s2, done, cut):
        self.update(a, np.clip(r, self.low, self.high))

    def unit(self, r):
        return np.clip((r - self.low) / (self.high - self.low), 0, 1)


class UCB(Index):
    def start(self, c=ROOT_2):
        self.c = c

    def elapsed(self):
        return self.t

    def index(self, n):
        return self.q + self.c * np.sqrt(np.log(self.elapsed()) / n)


class DiscountedUCB(UCB):
    def start(self, c=ROOT_2, discount=0.99):
        self.c, self.discount = c, discount

    def elapsed(self):
        return np.maximum(column(self.n.sum(1)), 1)

    def update(self, a, r):
        self.n *= self.discount
        super().update(a, r)


class SlidingWindowUCB(UCB):
    def start(self, c=ROOT_2, window=100):
        self.c, self.window = c, window
        self.history, self.totals = [], np.zeros(self.q.shape)

    def elapsed(self):
        return min(self.t, self.window)

    def update(self, a, r):
        self.history.append((a, r))
        self.n[self.i, a] += 1
        self.totals[self.i, a] += r
        if len(self.history) > self.window:
            a, r = self.history.pop(0)
            self.n[self.i, a] -= 1
            self.totals[self.i, a] -= r
        self.q = np.where(self.n == 0, 0, self.totals / np.maximum(self.n, 1))


class UCBTuned(Index, Bounded):
    def start(self, **range_):
        super().start(**range_)
        self.squares = np.zeros(self.q.shape)

    def index(self, n):
        x, width = self.unit(self.q), np.log(self.t) / n
        variance = np.maximum(self.squares / n - x**2, 0)
        return x + np.sqrt(width * np.minimum(0.25, variance + np.sqrt(2 * width)))

    def update(self, a, r):
        self.squares[self.i, a] += self.unit(r) ** 2
        super().update(a, r)


class KLUCB(Index, Bounded):
    def start(self, c=0.0, **range_):
        self.c = c
        super().start(**range_)

    def index(self, n):
        budget = (np.log(self.t) + self.c * np.log(max(1, np.log(self.t)))) / n
        p = self.unit(self.q)
        low, high = p, np.ones(p.shape)
        for _ in range(16):
            q = (low + high) / 2
            inside = rel_entr(p, q) + rel_entr(1 - p, 1 - q) <= budget
            low, high = np.where(inside, q, low), np.where(inside, high, q)
        return low


class MOSS(Index):
    def start(self, sd=None):
        self.sd = sd or self.problem.noise

    def index(self, n):
        return self.q + 2 * self.sd * np.sqrt(np.maximum(0, np.log(self.horizon / (self.arms * n))) / n)


class Thompson(Index):
    def start(self, sd=None):
        self.sd, self.beta = sd or self.problem.noise, self.problem.rewards == "bernoulli"

    def index(self, n):
        return self.rng.normal(self.q, self.sd / np.sqrt(n))

    def wins(self):
        return np.round(self.q * self.n)

    def policy(self):
        return greedy(self.rng.beta(1 + self.wins(), 1 + self.n - self.wins())) if self.beta else super().policy()

    def table(self):
        return ((1 + self.wins()) / (2 + self.n) if self.beta else self.q)[:, None]


class Gradient(Agent):
    scored_on = "preferences"

    def start(self, alpha=0.1, baseline=True):
        self.alpha, self.baseline, self.earned = alpha, baseline, 0.0

    def policy(self):
        return softmax(self.q)

    def update(self, a, r):
        self.earned += r
        advantage = r - self.baseline * self.earned / self.t
        alpha = max(0, scheduled(self.alpha, t=self.t, n=self.t))
        self.q += alpha * column(advantage) * (np.eye(self.arms)[a] - self.pi)


class Exp3(Bounded):
    scored_on = "preferences"

    def start(self, epsilon=0.1, **range_):
        self.epsilon = epsilon
        super().start(**range_)

    def policy(self):
        self.mixing = rate(self.epsilon, t=self.t, n=self.t)
        return (1 - self.mixing) * softmax(self.q) + self.mixing / self.arms

    def update(self, a, r):
        self.q[self.i, a] += self.mixing * self.unit(r) / (self.arms * self.pi[self.i, a])


class ExploreThenCommit(Agent):
    def start(self, m=10):
        self.exploring = m * self.arms

    def act(self, s, t, episode):
        self.t = t
        if t <= self.exploring:
            return np.full(len(self.i), (t - 1) % self.arms)
        if t == self.exploring + 1:
            self.committed = draw(self.rng, greedy(self.q))
        return self.committed

    def update(self, a, r):
        if self.t <= self.exploring:
            super().update(a, r)


class Random(Agent):
    scored_on = None

    def policy(self):
        return np.ones(self.q.shape)


KINDS = {
    "epsilon_greedy": EpsilonGreedy,
    "softmax": Softmax,
    "ucb": UCB,
    "ucb_tuned": UCBTuned,
    "kl_ucb": KLUCB,
    "moss": MOSS,
    "thompson": Thompson,
    "gradient": Gradient,
    "exp3": Exp3,
    "explore_then_commit": ExploreThenCommit,
    "discounted_ucb": DiscountedUCB,
    "sliding_window_ucb": SlidingWindowUCB,
    "random": Random,
}
