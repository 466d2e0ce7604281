"""The package's shape: its layers, its imports, and the types of its kernel code."""

import ast
import graphlib
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
# Each imports only those before it.
LAYERS = (
    *("errors", "arrays", "forking", "schema", "lanes", "solver", "envs", "agents", "metrics", "study", "kernel"),
    *("store", "stats", "execution", "results", "api", "cli", "__main__"),
)


def modules_in(*packages):
    paths = (path.relative_to(ROOT) for package in packages for path in (ROOT / package).rglob("*.py"))
    return {".".join(path.with_suffix("").parts).removesuffix(".__init__"): ROOT / path for path in paths}


MODULES = modules_in("fastrl")


def imported_by(path):
    """Wherever the import stands: in a function, or only for a type checker."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else node.module for name in names)


IMPORTS = {name: set(imported_by(path)) for name, path in MODULES.items() if name != "fastrl"}


def test_imports_have_no_circle():
    graphlib.TopologicalSorter(IMPORTS).prepare()


def test_each_package_imports_only_the_layers_before_it():
    def layer(module):
        return LAYERS.index(module.split(".")[1])

    ours = [(name, other) for name, others in IMPORTS.items() for other in others if other.startswith("fastrl")]
    assert not [(name, other) for name, other in ours if other == "fastrl" or layer(other) > layer(name)]


def test_only_lanes_knows_the_compilers_insides():
    users = {name for name, others in IMPORTS.items() if any(x.startswith(("numba.", "llvmlite")) for x in others)}
    assert all(name.startswith("fastrl.lanes") for name in users)


def test_the_benchmarks_and_experiments_do_not_import_the_tests():
    imported = {name for path in modules_in("bench", "experiments").values() for name in imported_by(path)}
    assert not [name for name in imported if name.split(".")[0] == "tests"]


def test_kernel_code_has_no_any_in_its_signatures():
    functions = [
        node
        for name, path in MODULES.items()
        if name.startswith(("fastrl.agents", "fastrl.envs", "fastrl.metrics", "fastrl.kernel"))
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.FunctionDef) and node.args.args and node.args.args[0].arg in ("me", "trial")
    ]
    assert len(functions) > 200
    signatures = {node.name: f"{ast.unparse(node.args)} {ast.unparse(node.returns)}" for node in functions}
    assert not [name for name, signature in signatures.items() if "Any" in signature]


MISSPELT = """
from fastrl.agents import QLearning, compiled
from fastrl.kernel.trial import Trial
from fastrl.lanes import Lanes
from fastrl.metrics.steps import Reward

class Mine(QLearning):
    @compiled
    def learn(me, s: Lanes, a: Lanes, r: Lanes, s2: Lanes, done: Lanes) -> Lanes:
        me.qq = r
        return me.q[s2].mxa()

def measure(trial: Trial, me: Reward) -> None:
    me.rewrds.add(trial.nonsense)
    me.rewards.add(trial.env.state_of_mind)
"""


def test_mypy_rejects_a_misspelt_field(tmp_path):
    pytest.importorskip("mypy")
    (file := tmp_path / "misspelt.py").write_text(MISSPELT)
    output = subprocess.run([sys.executable, "-m", "mypy", file], cwd=ROOT, capture_output=True, text=True).stdout
    assert 'Trying to assign name "qq"' in output
    for name in ("mxa", "rewrds", "nonsense", "state_of_mind"):
        assert f'has no attribute "{name}"' in output
