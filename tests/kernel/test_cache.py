"""When a kernel is compiled again, and when it is not."""

import os
import runpy
import subprocess
import sys
import time
import zlib

import pytest

from fastrl import Study, StudyError, agents, envs
from fastrl.agents.deep import adam
from fastrl.execution.cutting import cut_into_tasks
from fastrl.lanes.compiler import native
from fastrl.lanes.compiler.hashes import fingerprint
from fastrl.lanes.compiler.snapshots import Copier
from fastrl.store.agents import own_code

ARMS = envs.Bandit(arms=4)


def programs(agent, env=ARMS, **keys):
    study = Study(env=env, agent=agent, **{"steps": 100, "trials": 64} | keys)
    return [task.program for task in cut_into_tasks(study, range(len(study.settings)), range(study.trials), 1)]


def keys_of(agent, env=ARMS, **keys):
    return {program.key for program in programs(agent, env, **keys)}


def test_new_numbers_need_no_new_kernel():
    assert len(keys_of(agents.EpsilonGreedy(epsilon=[0, 0.37, 1], alpha=[0.01, 1], q0=[0, 5]))) == 1
    formulas = agents.EpsilonGreedy(epsilon=["min(1, k / t)", "min(0.5, (k + 2) / t)"], alpha="1 / n^w", vars={
        "k": [1, 50], "w": [0.5, 1]})  # fmt: skip
    assert len(keys_of(formulas)) == 1
    measures = {"steps": 999, "seed": 5, "checkpoints": "log", "converged": {"metric": "q_error", "within": 1}}
    assert keys_of(formulas, envs.Bandit(arms=4, sd=2), **measures) == keys_of(formulas)
    lakes = envs.FrozenLake(size=[4, 8], gamma=[0.5, 0.9])
    assert len(keys_of(agents.QLearning(epsilon=[0.1, 0.2], alpha=[1e-6, 1]), lakes)) == 1


SCRIPT = """
import collections, dataclasses, enum, types
import numba, numpy as np, polars as pl
import helpers
from fastrl.agents import BanditAgent, Table

NUMBER, LIST, ARRAY, DICT = 101, [102], np.array([103.0]), {"k": 104}
PAIR = collections.namedtuple("Pair", "x y")(105, 0)
NESTED = types.SimpleNamespace(inner=types.SimpleNamespace(k=106), unused=901)
q, t = 902, 903

@dataclasses.dataclass(slots=True)
class Slotted:
    k: float = 107

class Plain:
    k = 108

    @property
    def derived(self):
        return 109

class Kind(enum.Enum):
    ONE = 110

class Lookup:
    def __init__(self, **values):
        self._values = values

    def __getattr__(self, name):
        return self._values[name]

class Level(enum.IntEnum):
    HIGH = 123

class Endless:
    def __getattr__(self, name):
        return Endless()

SERIES, LOOKUP, ENDLESS = pl.Series([121.0]), Lookup(k=122, unused=906), Endless()
CHOICE = types.SimpleNamespace(f=(np.abs, np.negative)[124 < 100], kind=Kind.ONE)
ORDERED = collections.OrderedDict(k=collections.deque([125]))
SLOTTED, PLAIN, PASSED = Slotted(), Plain(), Slotted(111)

def closing(k):
    def inner(x=112):
        return x + k
    return inner

closed = closing(113)

def reads(settings):
    return settings.k + deeper()

@numba.njit
def deeper():
    return 114

class Base(BanditAgent):
    constant = 115

    @staticmethod
    def bonus(me):
        return 116

class Mine(Base):
    q = Table("actions")

    @staticmethod
    def act(me):
        # 904
        me.q[0] = NUMBER + LIST[0] + ARRAY[0] + DICT["k"] + PAIR.x + NESTED.inner.k + SLOTTED.k + PLAIN.k + me.t
        me.q[1] = PLAIN.derived + Kind.ONE.value + reads(PASSED) + closed() + me.constant + me.bonus() + 117
        me.q[2] = helpers.helper() + helpers.OTHER + SERIES[0] + LOOKUP.k + Level.HIGH + CHOICE.f(me.q[3] - 62 * 2)
        if CHOICE.kind == Kind.ONE and ENDLESS.a.b is not None:
            me.q[3] = ORDERED["k"][0]
        return 0
"""
HELPERS = "LIMIT, OTHER, UNUSED = 118, 119, 905\n\ndef helper():\n    return LIMIT + 120\n"


def edited(number, monkeypatch, module=None):
    """The script's class, with that number changed. With no module name, it is made as `exec` alone would make it."""
    helpers, namespace = type(sys)("helpers"), {"__name__": module} if module else {}
    exec(HELPERS.replace(str(number), "7"), vars(helpers))
    monkeypatch.setitem(sys.modules, "helpers", helpers)
    exec(SCRIPT.replace(str(number), "7"), namespace)
    return namespace["Mine"]


@pytest.mark.parametrize("module", ["__main__", None])
def test_editing_anything_that_a_kernel_uses_recompiles_and_nothing_else_does(module, monkeypatch):
    def hashes(number):
        cls = edited(number, monkeypatch, module)
        return *keys_of(cls()), *own_code(cls)[:2]

    original = hashes(999)
    assert [number for number in range(101, 126) if set(hashes(number)) & set(original)] == []
    assert [number for number in range(901, 907) if hashes(number) != original] == []


def test_kernel_code_reads_all_of_those_values(monkeypatch):
    study = Study(env=ARMS, agent=edited(999, monkeypatch, "__main__")(), steps=1, trials=1)
    assert study.inspect(0, 0)["q"].sum() == sum(range(101, 126)) + 1


READER = """
import dataclasses, os, polars as pl
from fastrl.agents import BanditAgent, Table

@dataclasses.dataclass
class Unhashable:
    k: int

FRAME, ONE, OTHER = pl.DataFrame({"k": [1.0]}), Unhashable(1), Unhashable(1)

class Mine(BanditAgent):
    q = Table("actions")

    @staticmethod
    def act(me):
        me.q[0] = %s
        return 0
"""


def value_read(expression):
    exec(READER % expression, namespace := {})
    return Study(env=ARMS, agent=namespace["Mine"](), steps=1, trials=1).inspect(0, 0)["q"][0]


def test_a_value_in_a_librarys_module_is_in_the_key_too(monkeypatch):
    for value in (1, 2):
        monkeypatch.setenv("BONUS", str(value))
        assert value_read('float(os.environ["BONUS"])') == value


@pytest.mark.parametrize(
    ("expression", "cause"),
    [('FRAME["k"][0]', "cannot index a DataFrame"), ("ONE == OTHER", "cannot compare"), ("ONE.c", "no attribute 'c'")],
)
def test_what_is_not_in_the_key_is_refused(expression, cause):
    with pytest.raises(StudyError, match=f"line 16: .*{cause}"):
        value_read(expression)


def test_a_constant_changed_in_a_built_in_agents_module_recompiles(monkeypatch):
    before = keys_of(agents.DQN(), envs.FrozenLake())
    monkeypatch.setattr(adam, "BETA1", 0.5)
    assert keys_of(agents.DQN(), envs.FrozenLake()) != before


def test_a_users_file_may_have_a_standard_modules_name(tmp_path, monkeypatch):
    def hashed(number):
        (file := tmp_path / "wave.py").write_text(f"def helper():\n    return {number}")
        module = type(sys)("wave")
        vars(module).update(runpy.run_path(str(file), run_name="wave"))
        monkeypatch.setitem(sys.modules, "wave", module)
        return fingerprint(Copier(module.helper).copy)

    assert hashed(1) != hashed(22)


@pytest.mark.parametrize("damage", [lambda code: b"", lambda code: code[:-3], lambda code: code[:9] + b"?" + code[10:]])
def test_a_damaged_entry_is_made_again(damage, tmp_path, monkeypatch):
    monkeypatch.setenv("FASTRL_CACHE_DIR", str(tmp_path))
    (program,), code = programs(agents.Random()), bytes(range(256))
    assert program.code("target", lambda: code) == program.code("target", pytest.fail) == code
    (entry,) = tmp_path.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert program.code("target", lambda: b"again") == zlib.decompress(entry.read_bytes()) == b"again"
    assert program.code("another processor", lambda: b"other") == b"other"


def test_a_cache_that_cannot_be_written_costs_only_a_compile(tmp_path, monkeypatch):
    (tmp_path / "file").touch()  # unlike permissions, this stops root too
    monkeypatch.setenv("FASTRL_CACHE_DIR", str(tmp_path / "file" / "cache"))
    assert programs(agents.Random())[0].code("target", lambda: b"code") == b"code"


RUN = """
import sys
import time
from fastrl import Study, agents, envs
study = Study(env=envs.Bandit(arms=2), agent=agents.EpsilonGreedy(epsilon=float(sys.argv[1])), steps=50, trials=40)
print(study.run().trials["regret"].sum(), "numba" in sys.modules)
assert "scipy.linalg" not in sys.modules  # as Numba's own contexts would import
"""


def test_two_processes_fill_a_cold_cache_and_a_third_needs_no_compiler(tmp_path):
    def start(epsilon):
        env = os.environ | {"FASTRL_CACHE_DIR": str(tmp_path)}
        return subprocess.Popen([sys.executable, "-c", RUN, epsilon], env=env, stdout=subprocess.PIPE, text=True)

    processes = [start("0.1"), start("0.1")]
    first, second = (process.communicate()[0].split() for process in processes)
    assert [process.returncode for process in processes] == [0, 0]
    assert first[0] == second[0]
    assert "True" in (first[1], second[1])
    assert [entry.suffix for entry in tmp_path.iterdir()] == [".kernel"]
    regret, compiled = start("0.9").communicate()[0].split()
    assert float(regret) > float(first[0])
    assert compiled == "False"


def test_another_process_compiles_a_studys_later_kernels(tmp_path, monkeypatch):
    def wait_for_the_others(*arguments):
        compiled.append(arguments)
        deadline = time.monotonic() + 120
        while len(list(tmp_path.glob("*.kernel"))) < 2 and time.monotonic() < deadline:
            time.sleep(0.05)
        return compile_object(*arguments)

    compiled, compile_object = [], native.compile_object
    monkeypatch.setenv("FASTRL_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("fastrl.execution.threads.LEAST_KERNELS", 3)
    monkeypatch.setattr("fastrl.execution.cpu._loaded", {})
    monkeypatch.setattr(native, "compile_object", wait_for_the_others)
    trials = Study(env=envs.Bandit(means=[[1], [1, 1], [1, 1, 1]], sd=0), agent=agents.Random(), steps=5, trials=1)
    assert trials.run(threads=2).trials["reward"].to_list() == [1, 1, 1]
    assert len(compiled) == 1
