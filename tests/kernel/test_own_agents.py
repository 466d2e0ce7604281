"""A researcher's own agents, with the usual slips. Each works, or is refused with its line and the mend."""

import linecache
import re
import textwrap

import pytest
from polars.testing import assert_frame_equal

from fastrl import Study, StudyError, envs
from fastrl.agents import interface
from fastrl.kernel.batches import batch_of
from fastrl.lanes.compiler import frontend
from fastrl.lanes.symbolic import KernelError
from tests.reference.problems import RAGGED

PRELUDE = """
import math, random, statistics
import numpy as np
from fastrl.agents import *
from fastrl.lanes import anyof, exp, integer, where
RNG, PRIOR = np.random.default_rng(0), np.ones(4)
"""
BANDIT = """
class Mine(BanditAgent):
    epsilon: Exploration = 0.1
    alpha: StepSize = "1/n"
    c: Number = 2
    q = Table("actions")
    n = Table("actions", dtype=int)
    pairs = Table("actions", "actions")
    three = Table(3)
    total = Variable()
    retry = Stream()
    @staticmethod
    def act(me):
{act}
    @staticmethod
    def learn(me, a, r):
{learn}
"""
ACT = "return epsilon_greedy(me.q, me.epsilon(), me.random.bits())"
LEARN = "me.q[a] += me.alpha(a) * (r - me.q[a])"
ARMS = envs.Bandit(arms=4)


def cell(source):
    """Run source as a notebook does: it has no file, but `linecache` knows it. Gives its class `Mine`."""
    source, name = PRELUDE + textwrap.dedent(source), f"<cell {len(linecache.cache)}>"
    linecache.cache[name] = len(source), None, source.splitlines(True), name
    namespace = {}
    exec(compile(source, name, "exec"), namespace)
    return namespace["Mine"]


def bandit(act=ACT, learn=LEARN, more=""):
    act, learn = (textwrap.indent(body, " " * 8) for body in (act, learn))
    return cell(BANDIT.format(act=act, learn=learn) + textwrap.indent(more, " " * 4))


def run(agent, env=ARMS, **keys):
    trials = Study(env=env, agent=agent, **{"steps": 200, "trials": 64} | keys).run().trials
    return trials.select(trials.columns[trials.columns.index("status") :])


def agent_alone(trial, budget):
    interface.learn(trial.agent, 0, interface.act(trial.agent, 0), trial.env.best, 0, False)
    interface.estimates(trial.agent, 0)
    return 0


def complaint(cls):
    """What compiling the agent says. Without the rest of the loop, that takes a tenth of the time."""
    study = Study(env=ARMS, agent=cls(), steps=1, trials=1)
    with pytest.raises(KernelError) as caught:
        frontend.translate(agent_alone, batch_of(study, 0).program.layout(4))
    return str(caught.value)


# The line at fault is the last, or the one that is marked.
IN_ACT = [
    ("if me.random.uniform() < 0.1:  # here\n    return 0\nreturn 1", "where(condition, x, y)"),
    ("return 1 if me.total else 0", "where(condition, x, y)"),
    ("return integer(me.total > 0 and me.total < 1)", "&, | and ~"),
    ("return integer(me.total > 0 & me.total < 1)", "bracket each test"),
    ("if me.t == 1:\n    best = 2\nreturn best", "best may have no value"),
    ("count += 1  # here\nreturn 0", "as a Variable()"),
    ("return self.q.argmax(me.random.bits())", "write `me`"),
    ("return q.argmax(me.random.bits())", "write me.q"),
    ("return integer(sqrt(2))", "from fastrl.lanes import sqrt"),
    ("return me.qq.argmax(me.random.bits())", "Did you mean q?"),
    ("return np.argmax(me.q)", "argmax(me.random.bits())"),
    ("return me.q.argmax(0)", "me.random.bits()"),
    ("return me.q.argmax(me.random.uniform())", "me.random.bits()"),
    ("return exp(me.q).sample(me.random.bits())", "me.random.uniform()"),
    ("return me.q.choose(me.random.bits())", "sample"),
    ("return me.q.std()", "max(), min(), sum()"),
    ("return random.randrange(4)", "below(n)"),
    ("return integer(random.random())", "uniform()"),
    ("return np.random.randint(4)", "below(n)"),
    ("return RNG.integers(4)", "below(n)"),
    ("return me.random.integers(4)", "below(n)"),
    ("return me.retry.below(4)", ".only(wanted).below()"),
    ("return integer(me.random.uniform < 0.5)", "not supported"),
    ("return integer(me.total + me.q.max)", "call it"),
    ("return integer(statistics.mean(me.q))", "fastrl.lanes"),
    ("return round(me.total)", "floor(x + 0.5)"),
    ("return epsilon_greedy(me.q, me.epsilon, me.random.bits())", "so call it"),
    ("return integer(me.c())", "remove the brackets"),
    ("return [q + 1 for q in me.q][0]", "whole rows"),
    ("return (me.q + PRIOR).argmax(me.random.bits())", "inputs()"),
    ("return (PRIOR + me.q).argmax(me.random.bits())", "inputs()"),
    ("return (me.q + me.three).argmax(me.random.bits())", "differ in size: 3 and 4"),
    ("return me.q[1:].argmax(me.random.bits())", "row.index < k"),
    ("return me.pairs[:, 0].argmax(me.random.bits())", "no columns"),
    ("return me.pairs.argmax(me.random.bits())", "pick one first"),
    ("return me.q[me.n > 0].argmax(me.random.bits())", "where(conditions"),
    ("for q in me.q:  # here\n    me.total += q\nreturn 0", "range(me.actions)"),
    ("for a, q in enumerate(me.q):  # here\n    me.total += q\nreturn 0", "range(me.actions)"),
    ("for k in range(me.actions / 2):  # here\n    me.total += k\nreturn 0", "divide with //"),
    ("for k in range(1, me.t / 2):  # here\n    me.total += k\nreturn 0", "divide with //"),
    ("for k in range(me.n[0]):  # here\n    me.total += k\nreturn 0", "while anyof"),
    ("if anyof(me.total > 0):\n    return me.random.below(4)  # here\nreturn 0", "Stream()"),
    ("if anyof(me.total > 0):\n    return 0\nreturn me.random.below(4)", "Stream()"),
    ("more = anyof(me.total > 0)\nwhile more:\n    more = anyof(me.random.normal() > 0)  # here\nreturn 0", "Stream()"),
]
IN_LEARN = [
    ("me.count += 1", "count = Variable()"),
    ("me.epsilon = 0", "cannot be changed"),
    ("me.q[r] = 1", "integer(x)"),
    ("me.q[a, a] = 1", "and no more"),
    ("me.q[-1] = 1", "counts from the start"),
    ("me.n[a] += 0.5", "whole numbers"),
    ("me.n[a] = where(r > 0, 10**10, 0)", "32 bits"),
    ("me.total = r * 2**63", "as a float"),
    ("me.total = me.q", "whole row"),
    ("me.total[a] = r", "Table"),
    ("me.total = PRIOR[a]", "inputs()"),
    ("me.total = (1, 2)[a]", "inputs()"),
    ("me.q = np.zeros(4)", 'Table("actions")'),
    ("me.q = me.q[me.n]", "another table"),
    ("me.pairs -= me.pairs[0]", "another table"),
    ("w = exp(me.q)\nw[a] = 0", "row.index == a"),
    ("pi = exp(me.q)\nme.q[a] += r  # here\nme.q -= pi", "pi is worked out from q only when it is used"),
    ("me.q[a] = (1 - me.alpha(a)) * me.q[a] + me.alpha(a) * r", "call it once"),
    ("me.q[a] += me.alpha * r", "so call it"),
    ("me.q[a] += me.alpha(a, a) * r", "one argument for each of: actions"),
    ("x, y = me.q", "only a tuple"),
    ("print(r)", "study.trace"),
    ("assert me.t > 0", "`return` only"),
]


@pytest.mark.parametrize(
    ("function", "body", "mend"), [("act", *case) for case in IN_ACT] + [("learn", *case) for case in IN_LEARN]
)
def test_a_slip_in_a_line_is_shown_with_its_mend(function, body, mend):
    message = complaint(bandit(**{function: body}))
    line = next((line for line in body.splitlines() if "# here" in line), body.splitlines()[-1])
    assert mend in message
    assert re.match(r"<cell \d+>, line \d+: ", message)
    assert message.endswith(line.strip())


@pytest.mark.parametrize(
    ("parts", "function", "mend"),
    [
        ({"act": "me.q.argmax(me.random.bits())"}, "act", "must return the action"),
        ({"act": "return me.q.max()"}, "act", "whole number"),
        ({"act": "if me.t > 1:\n    return 0"}, "act", "on every path"),
        ({"learn": "return me.q + r"}, "learn", "in place"),
        ({"more": "@staticmethod\ndef estimates(me):\n    return me.total"}, "estimates", "return a row"),
        ({"more": "@staticmethod\ndef estimates(me):\n    return me.three"}, "estimates", "for each action"),
        ({"more": "@staticmethod\ndef estimates(me):\n    return me.q + me.random.normal()"}, "estimates", "not draw"),
    ],
)
def test_a_function_that_gives_the_wrong_thing_is_named(parts, function, mend):
    message = complaint(bandit(**parts))
    assert mend in message
    assert message.splitlines()[-1].strip().startswith(f"def {function}(")


@pytest.mark.parametrize(
    ("more", "mend"),
    [
        ("def act(self):\n    return 0", r"line \d+: Mine.act needs @staticmethod"),
        ("def bonus(me):\n    return 0", r"line \d+: Mine.bonus needs @staticmethod"),
        ("@staticmethod\ndef learn(me, s, a, r):\n    pass", r"line \d+: Mine.learn must take \(me, a, r\)"),
        ("@staticmethod\ndef update(me, a, r):\n    pass", r"line \d+: nothing calls Mine.update"),
        ("def __init__(self, c=1):\n    self.c = c", r"line \d+: Mine needs no __init__"),
        ('values = Table("actions")', "own 'values'.*rename"),
        ("t = Variable()", "own 't'.*rename"),
        ("count: int = Variable(int)", "remove the type"),
        ('seen = Table("arms")', "dimension 'arms'"),
        ('size: Whole = 0\nseen = Table("size")', "must be 1 or more"),
        ("q = Variable()", r'read Mine.q as a Table\("actions"\)'),
        ('def inputs(self, model):\n    return self.values() | {"w": []}', "w must be an array"),
        ('def inputs(self, model):\n    return self.values() | {"w": {1: 2}}', "turn it into an array"),
    ],
)
def test_a_slip_in_the_class_is_refused_before_compiling(more, mend, monkeypatch):
    monkeypatch.delattr(frontend, "translate")
    with pytest.raises(StudyError, match=mend):
        run(bandit(more=more)())


def test_a_function_that_calls_itself_or_a_row_that_a_loop_changes_is_refused():
    assert "calls itself" in complaint(bandit(act="return me.act()"))
    assert "in a Table" in complaint(bandit(learn="w = me.q\nfor k in range(3):\n    w = w * r\nme.q = w"))


def test_an_agent_may_name_a_table_schedules():
    plain = run(bandit()())
    assert_frame_equal(run(bandit(more='schedules = Table("actions")')()), plain, check_exact=True)


def test_a_parameter_needs_a_type():
    with pytest.raises(StudyError, match="width needs a type to be a parameter"):
        bandit(more="width = 2")(width=[1, 2])


def test_a_run_reports_a_mistake_as_a_study_error():
    with pytest.raises(StudyError, match=r"Mine does not compile: <cell \d+>, line 20: a lane value holds many"):
        run(bandit(act="return 1 if me.total else 0")())


STRAYS = """
class Mine(MdpAgent):
    action: Number = 0
    index: Number = 0
    state: Number = 0
    seen = Table("states", "actions")

    @staticmethod
    def act(me, s):
        me.seen[s + integer(me.index * 1e9), 0] = me.action_count(s + integer(me.state * 1e9))
        return integer(me.action)
"""


@pytest.mark.parametrize(
    ("stray", "message"),
    [
        ({"action": 2}, "an action that its state does not have"),
        ({"action": -1}, "an action that its state does not have"),
        ({"action": 1e9}, "an action that its state does not have"),
        ({"index": 1}, "an index outside me.seen"),
        ({"index": -2}, "an index outside me.seen"),
        ({"state": 2}, "an index outside me.choices"),
    ],
)
def test_strays_are_reported_and_touch_no_memory(stray, message):
    (name, value), *_ = stray.items()
    with pytest.raises(StudyError, match=rf"Mine \(setting 1, trial 0\) .*{message}"):
        run(cell(STRAYS)(**{name: [0, value]}), RAGGED)


def test_a_store_that_depends_on_other_trials_is_refused_and_a_masked_one_is_not():
    learn = "big = r > 2\nif anyof(big):\n    me.q[a] += where(big | (me.c > 0), 0.1 * (r - me.q[a]), 0)"
    assert run(bandit(learn=learn)(c=0))["regret"].n_unique() > 30
    with pytest.raises(StudyError, match="depends on the other trials"):
        run(bandit(learn=learn)(c=1))


IDIOMS = """
class Settings:
    start = 0.5

SETTINGS = Settings()

def step_toward(x, target, rate=0.5):
    return x + rate * (target - x)

class Mine(QLearning):
    "Q-learning, the long way round."

    flag: bool = False
    shape, style = (2, 3), "plain"
    z = Table("states", "actions")
    scratch = Table("actions")

    def inputs(self, model):
        return super().inputs(model) | {"zeros": [0.0] * model.actions}

    @staticmethod
    def start(me):
        me.q[:] = me.zeros
        me.q += 7 if me.style != "plain" else me.shape[0] * SETTINGS.start - 1

    @staticmethod
    def learn(me, s, a, r, s2, done):
        future = np.maximum(np.max(me.q[s2, :]), float("-inf"))
        target = where(~me.flag, r + me.gamma * future * (1 - done), math.nan)
        row = me.z[s]
        row += row.index == a
        me.q += me.alpha(s, a) * (target - me.q[s][a]) * me.z
        me.z *= 0
        return step_toward(target, target=target)

    @staticmethod
    def estimates(me, s):
        me.scratch = me.q[s]
        return me.scratch

    @staticmethod
    def act(me, s):
        return QLearning.choose(me, me.q[s], me.epsilon(s), me.random.bits())
"""


def test_numpys_idioms_give_the_built_in_agents_bits():
    keys = {"env": RAGGED, "record": ["policy_changes", "policy_loss"]}
    ours = run(cell(IDIOMS)(alpha="1/n"), **keys)
    assert_frame_equal(ours, run({"kind": "q_learning", "alpha": "1/n"}, **keys), check_exact=True)


SPOILING = """
class Mine(MdpAgent):
    state: Number = 0
    action: Number = 0
    q = Table("states", "actions")

    @staticmethod
    def act(me, s):
        me.q[integer(me.state), integer(me.action)] = math.nan
        return 0
"""


def test_a_nan_in_q_counts_only_where_an_agent_can_act():
    agent = cell(SPOILING)(state=[0, 2, 5], action=[0, 2, 0], zip=["state", "action"])
    trials = Study(env=RAGGED, agent=agent, steps=3, trials=1).run().trials
    assert trials["status"].to_list() == ["diverged", "ok", "ok"]  # an action that state 2 lacks; an unreachable state
    assert trials["q_error"][1] == trials["q_error"][2] < trials["q_error"][0] == float("inf")


def test_own_code_runs_in_float64_unless_it_allows_float32():
    def chosen(cls):
        return Study(env=ARMS, agent=cls(), steps=100, trials=1).settings[0].precision

    assert chosen(bandit()) == "float64"
    assert chosen(bandit(more="allows_float32 = True")) == "float32"
    assert chosen(cell("class Mine(EpsilonGreedy):\n    epsilon = 0.3")) == "float32"


def test_a_subclass_does_not_inherit_a_promise_to_learn_locally():
    source = "class Mine(QLearning):\n    @staticmethod\n    def learn(me, s, a, r, s2, done):\n        me.q[s2, 0] = r"
    study = Study(env=RAGGED, agent=cell(source)(), steps=1, trials=1, record="policy_changes")
    assert not batch_of(study, 0).program.layout(1).entries["PolicyChanges", "learns_locally"]


def test_a_variant_supplies_the_functions():
    other = bandit()
    cls = bandit(more="def variant(self, model):\n    return self.others[0]")
    cls.others = [other]
    study = Study(env=ARMS, agent=cls(), steps=1, trials=1)
    act = batch_of(study, 0).program.root.entries["agent"].entries["act"]
    assert act.__code__ is other.act.__code__
