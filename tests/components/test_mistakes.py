"""Slips in a user's env or metric get the line, or the trial, and the mend."""

import textwrap

import pytest

from fastrl import Study, StudyError, agents, envs
from fastrl.kernel.batches import batch_of
from fastrl.kernel.checkpoints import measure
from fastrl.kernel.trial import tell_metrics
from fastrl.lanes.compiler import frontend
from fastrl.lanes.symbolic import KernelError
from tests.kernel.test_own_agents import cell

ENV = """
from fastrl import envs
class Mine(envs.Simulator):
    first: Number = 0
    following: Number = 0
    index: Number = 0
    pay: Number = 1
    size: Number = 1
    seen = Table("states")
    x = Variable(int)

    def sizes(self):
        return {sizes}

    @staticmethod
    def reset(me):
        {reset}

    @staticmethod
    def step(me, a):
        {step}
"""
METRIC = """
from fastrl import Metric
class Mine(Metric):
    {better}
    reach: Number = 0
    count = Variable()

    @staticmethod
    def step(me, s, a, r, s2, done):
        {step}

    @staticmethod
    def value(me):
        {value}
"""
STEP = "me.seen[integer(me.index)] = me.x = integer(me.size) * 65536; return integer(me.following), 1 / me.pay, False"


def env(sizes="3, 2", reset="return integer(me.first)", step=STEP, more=""):
    return cell(ENV.format(sizes=sizes, reset=reset, step=step) + textwrap.indent(more, " " * 4))


def metric(step="me.count += r", value="return me.count", better='better = "lower"'):
    return cell(METRIC.format(step=step, value=value, better=better))


def without_the_agent(trial, budget):
    s, noise = trial.env.observe()
    r, s2, done = trial.env.respond(s, trial.fault, noise)
    tell_metrics(trial, "step", s, trial.fault, r, s2, done)
    return 0


def measuring(trial, budget):
    without_the_agent(trial, budget)
    measure(trial)
    return 0


def complaint(function, **keys):
    study = Study(**{"steps": 1, "trials": 1} | keys)
    with pytest.raises(KernelError) as caught:
        frontend.translate(function, batch_of(study, 0).program.layout(4))
    return str(caught.value)


@pytest.mark.parametrize(
    ("parts", "mend", "line"),
    [
        ({"step": "return me.x, 1.0"}, "three things", "def step"),
        ({"step": "return 1.5, 1, False"}, "as a whole number", "def step"),
        ({"step": "return me.x, False, me.pay"}, "in that order", "def step"),
        ({"step": "return me.x, me.seen, False"}, "the reward, as one number", "def step"),
        ({"reset": "me.x = 0"}, "reset must return the state", "def reset"),
        ({"step": "return me.y, 1, False"}, "y = Variable()", "return me.y"),
        ({"step": "return 0, 1 if me.x else 0, False"}, "where(condition, x, y)", "return 0, 1 if"),
        ({"reset": "me.pay = 0; return 0"}, "cannot be changed", "me.pay = 0"),
    ],
)
def test_a_slip_in_an_envs_code_is_shown_with_its_line(parts, mend, line):
    message = complaint(without_the_agent, env=env(**parts)(), agent=agents.Random())
    assert mend in message
    assert message.startswith("<cell") and message.splitlines()[-1].strip().startswith(line)


@pytest.mark.parametrize(
    ("parts", "mend", "line"),
    [
        ({"step": "me.agent.q[a] = r"}, "changes the agent, which other code may only read", "me.agent.q[a]"),
        ({"step": "me.count = me.env.random.uniform()"}, "changes the env", "me.count ="),
        ({"step": "me.cuont += r"}, "Did you mean count?", "me.cuont"),
        ({"step": "me.count = me.agent.total"}, "there is no 'total'", "me.count ="),
        ({"value": "return me.agent.q"}, "value must return one number", "def value"),
        ({"value": "me.count"}, "value must return one number", "def value"),
    ],
)
def test_a_slip_in_a_metrics_code_is_shown_with_its_line(parts, mend, line):
    message = complaint(measuring, env=envs.Bandit(arms=4), agent=agents.Softmax(), record=metric(**parts))
    assert mend in message
    assert message.startswith("<cell") and message.splitlines()[-1].strip().startswith(line)


@pytest.mark.parametrize(
    ("stray", "message"),
    [
        ({"following": 3}, r"Mine \(setting 1, trial 0\) returned a state outside 0 to 2 from step"),
        ({"following": -1}, "a state outside 0 to 2 from step"),
        ({"first": 3}, "a state outside 0 to 2 from reset"),
        ({"index": 3}, r"Mine \(setting 1, trial 0\) used an index outside me.seen"),
        ({"pay": 0}, "a reward that is not a finite number"),
        ({"size": 2**15}, r"Mine: <cell \d+>, line \d+: a whole number is too large"),
    ],
)
def test_an_env_that_strays_as_it_runs_is_stopped(stray, message):
    (name, value), *_ = stray.items()
    cls = env()
    sweep = cls(**{name: [cls.parameters()[name].default, value]})
    with pytest.raises(StudyError, match=message):
        Study(env=sweep, agent=agents.Random(), steps=3, trials=2).run()


def test_a_metric_that_strays_in_the_agents_table_is_named():
    own = metric(step="me.count = me.agent.q[integer(me.reach)]")(reach=4)
    with pytest.raises(StudyError, match=r"Mine \(setting 0, trial 0\) used an index outside me.agent.q"):
        Study(env=envs.Bandit(arms=4), agent=agents.Softmax(), steps=3, trials=2, record=own).run()


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"sizes": "3"}, "sizes must return the numbers of states and actions"),
        ({"sizes": "3, 0"}, "sizes must return"),
        ({"sizes": "10**7, 2"}, "up to 1,000,000"),
        ({"more": "def reset(self):\n    return 0"}, r"line \d+: Mine.reset needs @staticmethod"),
        ({"more": "@staticmethod\ndef step(me, s, a):\n    pass"}, r"Mine.step must take \(me, a\)"),
        ({"more": "@staticmethod\ndef begin(me):\n    pass"}, "nothing calls Mine.begin"),
        ({"more": "t = Variable()"}, "own 't', because every env has one"),
        ({"more": "start: Whole = 0"}, "Mine.start must be a function"),
        ({"more": "states: Count = 4"}, "me.states is the number that sizes gives"),
    ],
)
def test_a_slip_in_an_envs_class_is_refused_before_compiling(parts, message, monkeypatch):
    monkeypatch.delattr(frontend, "translate")
    with pytest.raises(StudyError, match=message):
        Study(env=env(**parts)(), agent=agents.Random(), steps=1, trials=1).run()


def test_a_metric_must_say_which_way_is_better():
    with pytest.raises(StudyError, match="must say which values win"):
        Study(env=envs.Bandit(), agent=agents.Random(), steps=1, trials=1, record=metric(better=""))


@pytest.mark.parametrize("declared", ["", ", verified=True"])
def test_the_compilers_checks_hold_wherever_the_code_lives(declared):
    source = f"""
class Mine(BanditAgent{declared}):
    @staticmethod
    def act(me):
        if anyof(me.random.uniform() < 0.1):
            return me.random.below(2)
        return 0
"""
    namespace = {"__name__": "fastrl.agents"}
    exec(
        compile("from fastrl.agents import *\nfrom fastrl.lanes import *" + source, agents.__file__, "exec"), namespace
    )
    with pytest.raises(StudyError, match="depends on anyof"):
        Study(env=envs.Bandit(), agent=namespace["Mine"](), steps=1, trials=1).run()
