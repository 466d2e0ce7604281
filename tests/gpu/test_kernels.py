"""Every agent's GPU code: that it gives the vector path's bits, rounds exactly, and assembles."""

import re
import subprocess
from importlib import metadata

import numpy as np
import pytest

from fastrl import agents
from tests.gpu.cases import MARKED_KINDS, assert_same, study
from tests.gpu.interpreter import Kernel


def assemble(code, folder):
    """What `ptxas`, from NVIDIA's wheel, reports of this PTX on an H100."""
    try:
        (ptxas,) = (file.locate() for file in metadata.files("nvidia-cuda-nvcc") if file.stem == "ptxas")
    except metadata.PackageNotFoundError:
        pytest.skip("NVIDIA's ptxas is not installed")
    (folder / "kernel.ptx").write_bytes(code)
    done = subprocess.run([ptxas, "-v", "-arch=sm_90", "kernel.ptx"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


@pytest.mark.parametrize("kind", MARKED_KINDS)
def test_agent(kind, gpu, tmp_path):
    design = study(kind)
    assert_same(design.run(device="cuda"), design.run())

    (code,) = gpu.loaded
    instructions = set(re.findall(r"^\s+(?:@\S+\s+)?([a-z][\w.]+)", code.decode(), re.MULTILINE))
    # Without `.rn`, ptxas may fuse a product and a sum.
    inexact = r"(add|sub|mul|div|rcp|sqrt|fma|mad)\.(?!rn\.).*f(32|64)|.*\.(approx|ftz|full)\b"
    assert "add.rn.f64" in instructions
    assert not [name for name in instructions if re.match(inexact, name)]
    # So nothing that a thread holds has stayed on its stack, and no access has to look for its memory.
    assert not [name for name in instructions if re.match(r"call|(ld|st|atom)\.(?!.*(global|param))", name)]
    assert "Compiling entry function 'run'" in assemble(code, tmp_path)


def test_a_wide_network_has_about_as_little_code_as_a_narrow_one(gpu):
    """The time to assemble grows faster than the code does."""
    for hidden in (32, 1024):
        design = study("dqn", steps=5, trials=1).replace(agent=agents.DQN(hidden=hidden))
        assert_same(design.run(device="cuda"), design.run())
    narrow, wide = (code.count(b";") for code in gpu.loaded)
    assert wide < 3 * narrow


@pytest.mark.parametrize("kind", ["epsilon_greedy", "q_learning", "double_q"])
def test_the_ptx_itself_gives_the_same_bits(kind, gpu, monkeypatch):
    def interpret(twin, warps, header, arenas, budget):
        kernel.run(warps, [x.tobytes() for x in (header, np.int64(arenas), np.int64(budget))], gpu.block_of(arenas))

    design = study(kind, **{"episodes": 4} if kind == "double_q" else {"steps": 20}, checkpoints=2)
    design.run(device="cuda")  # the first-use check need not be interpreted too
    kernel = Kernel(gpu.loaded[0])
    monkeypatch.setattr(gpu, "run", interpret)
    assert_same(design.run(device="cuda"), design.run())
    assert kernel.counts["atom"] and (kernel.counts["shfl"] or design.unit == "episode")
