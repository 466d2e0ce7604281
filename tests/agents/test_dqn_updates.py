"""DQN step by step, beside a NumPy one that is given the same first weights and the same batches."""

from functools import cache

import numpy as np
import pytest

from fastrl import Study, agents
from fastrl.agents import replay
from fastrl.lanes.frames import one_lane
from fastrl.lanes.layout import shared
from fastrl.lanes.parts import part
from tests.reference import environments, replaying
from tests.reference.problems import RAGGED
from tests.reference.simulation import build

STEPS, ROWS, UNITS = 900, 12, 80
# State 5 comes only every 400 steps, so the row of its own feature sleeps and wakes.
ENDLESS = RAGGED | {"start": {5: 1}, "limit": 400, "rows": [row | {"done": False} for row in RAGGED["rows"]]}
FEATURES = [[1, 0, 0.5, 0], [0, -2, 0.5, 0], [0.3, 0, 0, 0], [1, 1, 0, 0], [-1, 0.2, 2, 0], [0, 0, 1, 1]]
CASES = {
    "float64": {"features": FEATURES, "alpha": "0.03 / n^0.3", "replay": 30, "target_every": 7, "double": True},
    "float32": {"alpha": 0.002, "replay": 0, "target_every": 0, "hidden": 70},  # in two vectors
}
COMMON = {"hidden": 11, "batch": 5}


class NotedMemory(replay.ReplayMemory):
    count = agents.Variable(int)

    @staticmethod
    def recall(me, k):
        s, a, r, s2, done = replay.ReplayMemory.recall(me, k)
        row = me.log[me.count]
        row[0], row[1], row[2], row[3], row[4] = s, a, r, s2, done
        me.count += 1
        return s, a, r, s2, done


class Spy(agents.DQN):
    """Writes down its batches, and its weights and Adam's momentum at every step."""

    def inputs(self, model):
        inputs = super().inputs(model)
        memory = {name: value for name, _, value in inputs["replay_memory"].form.inputs}
        return inputs | {
            "replay_memory": part(NotedMemory, memory | {"log": shared(self.batches, *self.batches.shape)}),
            "log": shared(self.log, *self.log.shape),
        }

    @staticmethod
    def start(me):
        agents.DQN.start(me)
        note_network(one_lane(me, 0))

    @staticmethod
    def learn(me, s, a, r, s2, done):
        target = agents.DQN.learn(me, s, a, r, s2, done)
        note_network(one_lane(me, 0))
        return target


def note_network(me):
    for row in range(me.net.rows):
        for unit in range(me.net.hidden):
            me.log[me.t, 0, row, unit] = me.net.online.entries[row, unit]
            me.log[me.t, 1, row, unit] = me.net.adam.mean.entries[row, unit]


def layers(table, features, hidden):
    """W₁, b₁, W₂ and b₂ of one trial, for 3 actions."""
    units = table[None, :, :hidden]
    return [units[:, 5 : 5 + features], units[:, :1], units[:, 1:4].mT, table[None, 4:5, :3]]


def columns(batch):
    return [column[None].astype(kind) for column, kind in zip(batch.T, (int, int, float, int, bool), strict=True)]


@cache
def observed(case):
    """A trace; the weights and momenta at each step; the batches; and a way to make the reference at any weights."""
    options, env = COMMON | CASES[case], ENDLESS if case == "float64" else RAGGED
    Spy.log, Spy.batches = np.zeros((STEPS + 1, 2, ROWS, UNITS)), np.zeros((STEPS * COMMON["batch"], 5))
    trace = Study(env=env, agent=Spy(**options), steps=STEPS, trials=1).trace(0, 0)
    width = len(options.get("features", np.eye(6))[0])
    weights, momenta = ([layers(table, width, options["hidden"]) for table in Spy.log[:, k]] for k in (0, 1))

    def reference(weights):
        rng = np.random.default_rng(0)
        return replaying.DQN(build(environments.KINDS, env, 1, rng), STEPS, rng, weights=list(weights), **options)

    return trace, weights, momenta, Spy.batches.reshape(STEPS, -1, 5), reference


def test_every_update_matches_numpy():
    trace, weights, _, batches, reference = observed("float64")
    gaps = np.diff(np.flatnonzero((batches[..., 0] == 5).any(1)))
    assert gaps.max() > 256, "no row slept and woke"
    agent, batch = reference(weights[0]), iter(batches)
    agent.recall = lambda: columns(next(batch))
    expected = list(replaying.follow(agent, trace))
    assert np.allclose(trace.select("q_before", "q_after"), expected, rtol=0, atol=1e-8)
    for ours, theirs in zip(weights[-1], agent.weights, strict=True):
        assert np.allclose(ours, theirs, rtol=0, atol=1e-8)


def test_float32_updates_on_the_latest_transitions_match_numpy():
    trace, weights, *_, reference = observed("float32")
    expected = list(replaying.follow(reference(weights[0]), trace[:200]))
    assert np.allclose(trace[:200].select("q_before", "q_after"), expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize("step", [1, 8, 50, 603])
def test_gradients_match_finite_differences(step):
    _, weights, momenta, batches, reference = observed("float64")
    s, a, r, s2, done = columns(batches[step - 1])
    agent = reference(weights[step - 1])
    agent.frozen = reference(weights[(step - 1) // 7 * 7]).q
    targets, nudged = agent.targets(r, s2, done), [layer.copy() for layer in weights[step - 1]]

    def loss(layer, index, nudge):
        layer[index] += nudge
        q = replaying.forward(nudged, agent.x[s])[1]
        layer[index] -= nudge
        return ((np.take_along_axis(q, a[..., None], 2)[..., 0] - targets) ** 2).mean()

    # The loss is piecewise quadratic in each weight, so a central difference errs only by the loss's own rounding.
    rounding = 1e-14 * (1 + (targets**2).max()) / 1e-6
    for layer, momentum, earlier in zip(nudged, momenta[step], momenta[step - 1], strict=True):
        slopes = [(loss(layer, index, 1e-6) - loss(layer, index, -1e-6)) / 2e-6 for index in np.ndindex(layer.shape)]
        assert np.abs(slopes).max() > 1e-3
        assert np.allclose(((momentum - 0.9 * earlier) / 0.1).ravel(), slopes, rtol=0, atol=rounding)


def test_batches_are_drawn_evenly_from_the_last_transitions():
    trace, _, _, batches, _ = observed("float64")
    moves = trace.select("state", "action", "reward", "next_state", "done").to_numpy()
    ages = []
    for t, batch in enumerate(batches):
        matches = (batch[:, None] == moves[t::-1][:30]).all(2)
        assert matches.any(1).all()
        ages += [row.argmax() for row in matches if t >= 30 and row.sum() == 1]
    assert set(ages) == set(range(30))
    assert np.mean(ages) == pytest.approx(14.5, abs=5 * np.std(ages) / len(ages) ** 0.5)
