"""The loop passes on whatever an env shows, so a new kind of observation needs no change to it."""

from fastrl import Study, envs
from fastrl.agents import Agent, Table, Variable
from fastrl.envs.bandits.dynamics import arm_inputs
from fastrl.envs.dynamics import Dynamics
from fastrl.envs.observations import Observation
from fastrl.lanes import where
from fastrl.lanes.parts import part

FEATURES = Observation("problems with features", "one with features", "Follower", ("s",), ("s", "a", "r"))


class Hints(Dynamics):
    episode_ends = False
    features = Table("actions")

    @staticmethod
    def start(me):
        pass

    @staticmethod
    def observe(me):
        for a in range(me.actions):
            me.features[a] = me.random.normal()
        return me.features, None

    @staticmethod
    def respond(me, s, a, noise):
        return where(s[a] == s.max(), 1.0, 0.0), 0, False


class Hinted(envs.BanditSimulator):
    observation = FEATURES

    def sizes(self):
        return 5

    def runnable(self):
        pass

    def dynamics(self):
        return part(Hints, arm_inputs(self.model))


class Follower(Agent):
    observes = (FEATURES,)
    total = Variable()

    @staticmethod
    def act(me, s):
        return s.argmax(me.random.bits())

    @staticmethod
    def learn(me, s, a, r):
        me.total += s[a]


def test_an_agent_can_act_on_a_row_of_features():
    trials = Study(env=Hinted(), agent=Follower(), steps=400, trials=100, record="agent.total").run().trials
    assert (trials["reward"] == 1).all()
    expected_largest_of_5, its_sd = 1.16296, 0.669
    assert abs(trials["agent_total"].mean() / 400 - expected_largest_of_5) < 4.5 * its_sd / 200
