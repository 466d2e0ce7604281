"""DQN (Mnih and others, 2015) and Double DQN (van Hasselt, Guez and Silver, 2016), with a network for each trial."""

from typing import Annotated

from pydantic import StrictBool

from fastrl.agents.base import MdpAgent
from fastrl.agents.deep import scales
from fastrl.agents.deep.features import FeatureChoice, features_of
from fastrl.agents.deep.network import Network, network
from fastrl.agents.policies import epsilon_greedy
from fastrl.agents.replay import BatchSize, Capacity, ReplayMemory, replay_memory
from fastrl.envs.models import WithStates
from fastrl.lanes import Lanes, Row, Value, where
from fastrl.lanes.across import pick
from fastrl.lanes.components import compiled
from fastrl.lanes.frames import lane_count, one_lane
from fastrl.lanes.memory import Entries, Input, Stream, Table, Variable
from fastrl.lanes.packed import PackedRows
from fastrl.schema import Bounds, Exploration, LearningRate, Whole


class DQN(MdpAgent, verified=True):
    """Q-learning with a network of one layer of `hidden` ReLU units, trained by Adam at the rate `alpha`.

    It acts ε-greedily. Each step learns from a `batch` drawn from the last `replay` steps, and bootstraps from a copy
    of the network that is renewed every `target_every` steps. `features` are the network's inputs for each state.
    """

    kind = "dqn"
    entries = ()
    lookbacks = ("replay",)
    # Its vectors run across one trial's hidden units, so lanes can only take turns.
    widest = 1
    per_lane = ("gamma",)

    epsilon: Exploration = "min(1, 30 / n)"  # at a constant ε, a small memory keeps flipping close actions
    alpha: LearningRate = 0.001
    hidden: Annotated[int, Bounds(1, 1024, whole=True)] = 32
    features: FeatureChoice = "one_hot"
    replay: Capacity = 1000
    batch: BatchSize = 32
    target_every: Whole = 100
    double: StrictBool = False

    # A network's values in a state are worked out when needed, and kept while its weights stay at that version.
    q, target_q = Table("states", "actions"), Table("states", "actions")
    q_version, target_q_version = Table("states", dtype=int), Table("states", dtype=int)
    version, target_version = Variable(int), Variable(int)

    # A batch, as its distinct pairs (s, a): how often each occurs, and the sum of its targets.
    pairs = Table("batch", 2, dtype=int)
    repeats, target_sums = Table("states", "actions", dtype=int), Table("states", "actions")

    latest_target = Variable()
    ties = Stream()
    net, replay_memory, has_target = Input[Network](), Input[ReplayMemory](), Input[bool]()

    def inputs(self, model: WithStates) -> dict[str, object]:
        inputs = self.values()
        del inputs["features"]
        features = features_of(self.features, model)
        return inputs | {
            "net": network(features, self.hidden, model.actions, scales.precision(model, features, self.alpha)),
            "replay_memory": replay_memory(self.replay > 0),
            "has_target": self.target_every > 0,
        }

    def ceiling(self, model: WithStates) -> float:
        return scales.ceiling(model, features_of(self.features, model))

    def step_cost(self, model: WithStates) -> int:
        return (self.batch + 32) * (self.hidden + 16) // 24

    @compiled
    def start(me) -> None:
        me.net.initialise()
        me.version = me.target_version = 1
        for lane in range(lane_count(me)):
            one_lane(me, lane).net.freeze()

    @compiled
    def estimates(me, s: Lanes) -> Row:
        for lane in range(lane_count(me)):
            online_values(one_lane(me, lane), pick(s, lane))
        return me.q[s]

    @compiled
    def act(me, s: Lanes) -> Lanes:
        return epsilon_greedy(me.estimates(s), me.epsilon(s), me.random.bits())

    @compiled
    def learn(me, s: Lanes, a: Lanes, r: Lanes, s2: Lanes, done: Lanes) -> Lanes:
        me.replay_memory.store(s, a, r, s2, done)
        alpha = me.alpha()
        for lane in range(lane_count(me)):
            one = one_lane(me, lane)
            one.latest_target = bootstrap(one, pick(r, lane), pick(s2, lane), pick(done, lane))
            differentiate(one)
            one.net.descend(pick(alpha, lane))
            if me.has_target and me.t % me.target_every == 0:
                one.net.freeze()
                one.target_version += 1
        me.version += 1
        return me.latest_target


# From here on, `me` is one lane.


def differentiate(me: DQN) -> None:
    """The gradient of a batch's mean squared TD error. Each distinct (s, a) takes one pass through the network."""
    net, size = me.net, me.replay_memory.batch_size()
    distinct: Value = 0
    for k in range(size):
        s, a, r, s2, done = me.replay_memory.recall(k)
        me.pairs[distinct, 0], me.pairs[distinct, 1] = s, a
        distinct += me.repeats[s, a] == 0
        me.repeats[s, a] += 1
        me.target_sums[s, a] += bootstrap(me, r, s2, done)
    for k in range(pick(distinct)):
        s, a = me.pairs[k].unrolled()
        net.activate(net.online, s)
        error = me.repeats[s, a] * net.output(net.online, a) - me.target_sums[s, a]
        net.backpropagate(s, a, error * (2 / size))
        me.repeats[s, a], me.target_sums[s, a] = 0, 0.0


def bootstrap(me: DQN, r: Lanes, s2: Lanes, done: Lanes) -> Lanes:
    if not me.has_target:
        future = online_values(me, s2).max()
    elif me.double:
        future = target_values(me, s2)[online_values(me, s2).argmax(me.ties.only(True).bits())]
    else:
        future = target_values(me, s2).max()
    return where(done, r, r + me.gamma * future)


def online_values(me: DQN, s: Lanes) -> Row:
    if me.q_version[s] != me.version:
        me.q_version[s] = me.version
        evaluate(me, me.net.online, s, me.q[s])
    return me.q[s]


def target_values(me: DQN, s: Lanes) -> Row:
    if me.target_q_version[s] != me.target_version:
        me.target_q_version[s] = me.target_version
        evaluate(me, me.net.target, s, me.target_q[s])
    return me.target_q[s]


def evaluate(me: DQN, w: PackedRows, s: Lanes, values: Entries) -> None:
    me.net.activate(w, s)
    for a in range(me.actions):
        values[a] = me.net.output(w, a)
