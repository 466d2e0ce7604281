"""The agents of docs/stability.md, with no shortcuts. Every array's first axis is the trial."""

import numpy as np

from tests.reference.choosing import draw, greedy, scheduled
from tests.reference.mdp_agents import QLearning


class Replaying(QLearning):
    def start(self, replay=0, batch=1, target_every=0):
        self.replay, self.batch, self.target_every = replay, batch, target_every
        self.history, self.frozen = [], self.table().copy()

    def recall(self):
        """s, a, r, s2 and done, each as [trial, place in the batch]."""
        held = [np.stack(column, 1) for column in zip(*self.history[-(self.replay or self.batch) :], strict=True)]
        if not self.replay:
            return held
        slots = self.rng.integers(held[0].shape[1], size=(len(self.i), self.batch))
        return [np.take_along_axis(column, slots, 1) for column in held]

    def future(self, s2):
        return (self.frozen if self.target_every else self.table())[self.i, s2].max(1)

    def train(self, *batch):
        for transition in zip(*(column.T for column in batch), strict=True):
            super().learn(*transition, cut=False)

    def learn(self, s, a, r, s2, done, cut):
        self.history.append((s, a, r, s2, done))
        self.train(*self.recall())
        if self.target_every and self.t % self.target_every == 0:
            self.frozen = self.table().copy()


def forward(weights, x):
    """The hidden layer and the outputs, for inputs [trial, example, feature]."""
    w1, b1, w2, b2 = weights
    h = np.maximum(x @ w1 + b1, 0)
    return h, h @ w2 + b2


class DQN(Replaying):
    """`q` holds the network's outputs, as of its latest update."""

    def __init__(self, *arguments, **given):
        defaults = {"epsilon": "min(1, 30 / n)", "alpha": 0.001, "replay": 1000, "batch": 32, "target_every": 100}
        super().__init__(*arguments, **defaults | given)

    def start(self, hidden=32, features=None, double=False, weights=None, **options):
        trials, states, actions = self.q.shape
        self.x, self.double = np.eye(states) if features is None else np.array(features, float), double
        self.weights = weights or [
            part
            for inputs, outputs in ((self.x.shape[1], hidden), (hidden, actions))
            for part in (self.rng.normal(0, inputs**-0.5, (trials, inputs, outputs)), np.zeros((trials, 1, outputs)))
        ]
        self.m, self.v = [0] * 4, [0] * 4
        self.evaluate()
        super().start(**options)

    def evaluate(self):
        self.q = np.where(self.q == -np.inf, -np.inf, forward(self.weights, self.x)[1])

    def future(self, s2):
        if self.double and self.target_every:
            return self.frozen[self.i, s2, draw(self.rng, greedy(self.q[self.i, s2]))]
        return super().future(s2)

    def targets(self, r, s2, done):
        return r + np.where(done, 0, self.gamma * np.stack([self.future(column) for column in s2.T], 1))

    def gradients(self, s, a, targets):
        h, q = forward(self.weights, self.x[s])
        dq = 2 * (q - targets[..., None]) * np.eye(q.shape[2])[a] / s.shape[1]
        dh = dq @ self.weights[2].mT * (h > 0)
        return self.x[s].mT @ dh, dh.sum(1, keepdims=True), h.mT @ dq, dq.sum(1, keepdims=True)

    def train(self, s, a, r, s2, done):
        alpha = np.reshape(scheduled(self.alpha, t=self.t, n=self.t, episode=self.episode), (-1, 1, 1))
        for k, g in enumerate(self.gradients(s, a, self.targets(r, s2, done))):
            self.m[k] = 0.9 * self.m[k] + 0.1 * g
            self.v[k] = 0.999 * self.v[k] + 0.001 * g**2
            m, v = self.m[k] / (1 - 0.9**self.t), self.v[k] / (1 - 0.999**self.t)
            self.weights[k] = self.weights[k] - alpha * m / (np.sqrt(v) + 1e-8)
        self.evaluate()


def follow(agent, trace):
    """Let one reference trial learn from a trace's transitions. Yields its Q(s, a) before and after each."""
    for t, s, a, *rest in trace.select("step", "state", "action", "reward", "next_state", "done").iter_rows():
        agent.t, agent.episode, before = t, 1, agent.q[0, s, a]
        agent.learn(*(np.array([x]) for x in (s, a, *rest)), cut=False)
        yield before, agent.q[0, s, a]
